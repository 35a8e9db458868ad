"""Tables in the shape of the public author benchmarks, where every type's ids are numbers from 0."""

import pandas as pd
import pytest

import hetnet
from hetnet.errors import InputError

TERMS = ["query", "index", "join", "table", "robot", "arm", "gait", "sensor"]


@pytest.fixture
def spec():
    nodes = {
        "author": {"table": pd.DataFrame({"author_id": [1, 0], "name": ["Bo Lee", "Al Kim"]}), "text": "name"},
        "paper": {"table": pd.DataFrame({"paper_id": [0, 1]})},
        "term": {"table": pd.DataFrame({"term_id": range(8), "term": TERMS}), "text": "term"},
    }
    uses = pd.DataFrame({"paper_id": [0] * 4 + [1] * 4, "term_id": range(8)})
    writes = pd.DataFrame({"paper_id": [0, 1, 1], "author_id": [0, 0, 1]})
    edges = [{"table": writes, "from": "author", "to": "paper"}, {"table": uses, "from": "paper", "to": "term"}]
    return {"nodes": nodes, "edges": edges}


def read(spec, **options):
    return hetnet.read(spec, target="author", labels="databases,robotics", **options)


def test_columns_are_known_by_their_types_names_and_terms_outweigh_a_name(spec):
    docs = read(spec)["doc"]
    assert docs.name.tolist() == ["1", "0"]
    assert [set(text.split()) for text in docs.text] == [{"Bo", "Lee", *TERMS[4:]}, {"Al", "Kim", *TERMS}]


def test_an_edge_file_without_a_header_is_refused(spec, tmp_path):
    (path := tmp_path / "writes.tsv").write_text("0\t1\n1\t1\n0\t0\n")
    spec["edges"][0] = {"file": path, "from": "author", "to": "paper"}
    with pytest.raises(InputError, match=r"first line of .*writes.tsv .* look like ids"):
        read(spec)
    spec["edges"][0]["columns"] = [0, 1]
    assert read(spec)["doc", "has", "paper"].edge_index.shape == (2, 2)


def test_a_column_of_examples_ids_is_not_called_unread(spec, caplog):
    graph = read(spec, examples=pd.DataFrame({"paper_id": [0], "label": ["databases"]}))
    assert graph["labeller"].name.tolist() == ["examples of paper"] and "aren't read" not in caplog.text


def test_inspect_proposes_terms_as_text(spec, cli, tmp_path):
    for name, entry in [*spec["nodes"].items(), *zip(("writes", "uses"), spec["edges"], strict=True)]:
        entry["table"].to_csv(tmp_path / f"{name}.csv", index=False)
    assert "term: {file: term.csv, id: term_id, text: [term]}" in cli("inspect", ".").out
