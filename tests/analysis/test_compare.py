"""`compare`, and the baselines."""

import json
import os

import numpy as np
import pytest
from conftest import EXAMPLE
from planted import TREE, accuracy, lettered

import hetnet
from hetnet.methods import DEFAULT_METHODS, method_class
from hetnet.methods.baselines import NearestName, TextGCN, TfIdfRetrieval

GRAPH_BASELINES = {"metapath2vec": {"walks": 5, "dim": 16}, "textgcn": {"epochs": 15}}


@pytest.fixture(scope="module")
def frame():
    frame = lettered(0, size=200)
    return frame.assign(cites=[[f"d{(row + 5) % 200}"] for row in range(200)])


@pytest.fixture(scope="module")
def graph(frame):
    examples = dict(zip(frame.id[:5], frame.gold[:5], strict=True))
    return hetnet.read(frame, id="id", metadata="author", links="cites", labels=TREE, examples=examples)


@pytest.mark.parametrize("name", DEFAULT_METHODS[1:])
def test_a_baseline_learns_predicts_new_documents_and_saves(name, frame, graph, tiny, device, tmp_path):
    options = GRAPH_BASELINES.get(name, {"encoder": tiny} if name == "nearest" else {})
    model = method_class(name)(device=device, **options).fit(graph)
    new = lettered(1, size=40).assign(id=range(40), cites=None)
    assert accuracy(model.predict(graph), frame.gold) > 0.8
    together = model.predict(new)
    assert accuracy(together, new.gold) > 0.8
    np.testing.assert_allclose(model.predict(new[7:8]).score, together.score[7:8], atol=0.02)
    model.save(tmp_path)
    assert hetnet.load(tmp_path, device=device).predict(new).to_frame().equals(together.to_frame())
    assert model.predict([" "]).to_frame().label.item() is None
    if name in GRAPH_BASELINES:
        clues = [{"author": "tennis-fan-0"}, {"cites": ["d3"]}]
        assert set(model.predict([{"text": ""} | clue for clue in clues]).to_frame().label) == {"sport > tennis"}


def test_means_deviations_and_origin(frame, graph):
    gold, given = frame.set_index("id").gold, TextGCN(epochs=2, rounds=1)
    table = hetnet.compare(graph, gold, ["tfidf", given], seeds=[3, 4])
    assert list(table.index) == ["tfidf", "TextGCN(epochs=2, rounds=1)"]
    fits = [TextGCN(epochs=2, rounds=1, seed=seed).fit(graph).predict(graph) for seed in (3, 4)]
    scores = [hetnet.evaluate(predictions, gold[5:])["accuracy"] for predictions in fits]
    assert list(table.iloc[1][["accuracy", "accuracy_std"]]) == pytest.approx([np.mean(scores), np.std(scores, ddof=1)])
    assert table[["seconds", "cached_seconds"]].notna().all(axis=None)
    origin = json.loads(json.dumps(table.attrs))["origin"]
    assert (origin["scored"], origin["examples"], origin["seeds"]) == (195, 5, [3, 4])
    assert origin["methods"]["tfidf"]["options"]["feedback"] == TfIdfRetrieval.feedback
    assert not hasattr(given, "steps_")


def test_ece_and_a_methods_own_seed(frame, graph, caplog):
    table = hetnet.compare(graph, list(frame.gold), [TfIdfRetrieval(seed=4)], seeds=1, metrics="ece")
    assert 0 < table.ece["TfIdfRetrieval()"] < 1
    assert "seeds=[4]" in caplog.text


def test_a_method_without_its_supervision_gets_a_note(frame, graph):
    table = hetnet.compare(graph, list(frame.gold), [hetnet.WeSTClass(supervision="keywords"), "tfidf"], seeds=1)
    assert "keywords" in table.note.iloc[0]
    assert list(table.accuracy.isna()) == [True, False]


@pytest.mark.parametrize(("cold", "encoded"), [(True, ["200", "200"]), (False, ["0", "0"])])
def test_no_method_is_timed_on_anothers_cache(frame, graph, tiny, cold_cache, caplog, cold, encoded):
    caplog.set_level("INFO", "hetnet")
    table = hetnet.compare(graph, list(frame.gold), dict.fromkeys("ab", NearestName(encoder=tiny)), 1, cold=cold)
    assert [message.split()[1] for message in caplog.messages if message.startswith("Encoded")] == encoded
    assert ("seconds" in table) == cold
    assert os.environ["HETNET_CACHE"] == str(cold_cache)
    assert table.attrs["origin"]["methods"]["a"]["encoders"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["auto", "tfdif"]}, "Did you mean 'tfidf'"),
        ({"methods": ["auto", TextGCN(dim=-1)]}, "'dim'"),
        ({"methods": ["auto", "Auto"]}, "twice"),
        ({"seeds": 0}, "seeds"),
        ({"metrics": "f1"}, "no metric"),
        ({"gold": {"d9": "chess"}}, "chess"),
    ],
)
def test_bad_input_is_refused_before_any_fit(frame, graph, monkeypatch, options, message):
    monkeypatch.setattr(hetnet.Method, "fit", None)
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.compare(graph, **{"gold": list(frame.gold)} | options)


def test_the_command_takes_a_corpus_or_files(cli):
    result = cli("compare", EXAMPLE, "--methods", "tfidf", "--shots", "2", "--seeds", "2", "--out", "scores.csv")
    assert "+/- " in result.out and "+/- 0.0" not in result.out  # The method draws nothing, but the examples differ.
    assert json.loads(hetnet.read_table("scores.csv").origin[0])["examples"] == 24
    files = [EXAMPLE / "repos.csv", "--id", "id", "--text", "description", "--examples", EXAMPLE / "examples.csv"]
    result = cli("compare", *files, "--gold", EXAMPLE / "gold.csv", "--method", "tfidf", "--seeds", "1", "--json")
    assert json.loads(result.out)["origin"]["scored"] == 276
    assert "--gold" in cli("compare", *files).err
