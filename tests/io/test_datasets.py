"""Public corpora, from a server and a fetcher of our own."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pandas as pd
import pytest
from conftest import EXAMPLE, ROOT

import hetnet
from hetnet.graph.keys import LABELLED
from hetnet.io.datasets import public

NEWS = b'"2","Late goal","The striker\\scored"\n"3","Shares up","Worth \\$5"\n'


@pytest.fixture
def serve(tmp_path, monkeypatch, cold_cache):
    """Put a file on a loopback server, in place of a corpus's real one."""
    site = tmp_path / "site"
    site.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def put(name, content):
        (site / name).write_bytes(content)
        url, digest = f"http://127.0.0.1:{server.server_port}/{name}", hashlib.sha256(content).hexdigest()
        monkeypatch.setattr(public, name, replace(getattr(public, name), url=url, sha256=digest))
        return site / name

    yield put
    server.shutdown()
    server.server_close()


def test_a_corpus_is_downloaded_once_and_again_if_damaged(serve, cold_cache):
    served, cached = serve("AGNEWS", NEWS), cold_cache / "datasets" / "agnews-test.csv"
    graph, gold = hetnet.datasets.load("agnews")
    assert list(graph["doc"].text) == ["Late goal\nThe striker scored", "Shares up\nWorth $5"]
    assert gold.to_dict() == {"0": "sports", "1": "business"}
    cached.write_bytes(NEWS[:-9])
    assert hetnet.datasets.load("agnews").gold.equals(gold)
    served.unlink()
    assert hetnet.datasets.load("agnews").gold.equals(gold)


def test_a_wrong_or_failed_download_leaves_nothing(serve, cold_cache):
    served = serve("AGNEWS", NEWS)
    served.write_bytes(b"<html>Please log in</html>")
    with pytest.raises(hetnet.InputError, match="SHA-256"):
        hetnet.datasets.load("agnews")
    served.unlink()
    with pytest.raises(hetnet.InputError, match=r"404.*save it as"):
        hetnet.datasets.load("agnews")
    assert not list((cold_cache / "datasets").iterdir())


def test_the_curators_columns_stay_out_of_the_graph(serve):
    rows = {
        "category": ["nlp", "nlp", "web", "gis"],
        "_repopath": ["ann/parse", "Ann/Parse", "bo/serve", "bo/blank"],
        "_reponame": ["parse", "Parse", "serve", "blank"],
        "_organization": ["ann", "Ann", "bo", "bo"],
        "_github_description": ["Splits words", "Splits words", "Answers requests", None],
        "_github_topics": [["text"], ["text"], [], []],
        "_language": ["Python", "Python", None, None],
        "_topics": [["leak"]] * 4,
        "_description": ["leak"] * 4,
    }
    serve("REPOSITORIES", pd.DataFrame(rows).to_parquet())
    graph, gold = hetnet.datasets.load("github_python")
    assert gold.to_dict() == {"ann/parse": "nlp", "bo/serve": "web"}
    assert list(graph["tag"].name) == ["text"]
    assert "leak" not in graph.table.to_csv()


def test_newsgroups_have_authors_and_no_telling_headers(monkeypatch):
    post = (
        "From: Ann@x.edu (Doe, Ann)\nNewsgroups: sci.space\nSubject: A new\n orbit\nOrganization: Rockets, Inc.\n\n"
        "Archive-name: space/faq\n> Newsgroups: sci.space\nIt flew.\n"
    )
    posts = SimpleNamespace(data=[post, "Subject: Pucks\n\nIce"], target=[1, 0])
    posts.target_names = ["rec.sport.hockey", "sci.space"]
    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", lambda *, data_home, subset: posts)
    graph, gold = hetnet.datasets.load("20news", split="test")
    assert list(graph["doc"].text) == ["A new orbit\n\nIt flew.", "Pucks\n\nIce"]
    assert (list(graph["author"].name), list(graph["organization"].name)) == (["ann@x.edu"], ["Rockets, Inc."])
    assert gold.to_dict() == {"test-0": "sci.space", "test-1": "rec.sport.hockey"}
    assert (len(graph.taxonomy), len(graph.taxonomy.leaves)) == (26, 20)


def test_examples_are_drawn_by_seed_and_leave_the_gold():
    truth = hetnet.datasets.load(EXAMPLE).gold
    (graph, gold), again, other = (hetnet.datasets.load(EXAMPLE, examples=2, seed=seed) for seed in (1, 1, 2))
    rows, labels = graph[LABELLED].edge_index
    assert list(truth[graph["doc"].name[rows]]) == [graph.taxonomy.ids[label] for label in labels]
    assert (len(rows), len(gold)) == (24, 276)
    assert not set(graph["doc"].name[rows]) & set(gold.index)
    assert gold.equals(again.gold)
    assert not gold.equals(other.gold)


def test_a_sample_keeps_its_ids_and_its_folders_examples(tmp_path):
    (tmp_path / "dataset.txt").write_text("\n".join(f"text {row}" for row in range(50)))
    (tmp_path / "classes.txt").write_text("even\nodd")
    (tmp_path / "labels.txt").write_text("0\n1\n" * 25)
    (tmp_path / "doc_id.txt").write_text("0:48\n1:49")
    graph, gold = hetnet.datasets.load(tmp_path, limit=10)
    assert list(graph["doc"].text) == [f"text {id}" for id in graph["doc"].name]
    assert graph[LABELLED].edge_index.tolist() == [[8, 9], [0, 1]]
    assert gold.to_dict() == {id: str(int(id) % 2) for id in graph["doc"].name[:8]}


def test_keywords_and_metadata_can_be_left_out():
    graph = hetnet.datasets.load(EXAMPLE, keywords=False, metadata=[]).graph
    assert not graph.metadata_edges
    assert not any(label.keywords or label.description for label in graph.taxonomy.labels)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("ag_news", {}, "Did you mean 'agnews'"), (EXAMPLE, {"limit": 0}, "'limit'"), (EXAMPLE, {"split": "x"}, "split")],
)
def test_bad_options(name, options, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.datasets.load(name, **options)


def test_each_public_corpus_has_a_card():
    cards = {name: (ROOT / "datasets" / f"{name}.md").read_text(encoding="utf-8") for name in hetnet.datasets.NAMES}
    for name, remote in (("agnews", public.AGNEWS), ("github_python", public.REPOSITORIES)):
        assert remote.url in cards[name]
        assert remote.sha256 in cards[name]
