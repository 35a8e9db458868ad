"""`compare` with several corpora and drawn examples, and its LaTeX."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLE
from planted import CLASSES, planted, planted_graph

import hetnet
from hetnet.graph.keys import LABELLED
from hetnet.methods.baselines import NearestName

NEAREST = NearestName(encoder=None)


def corpus(seed, size=80):
    frame, vectors = planted(seed, size=size)
    return planted_graph(frame, vectors), frame.set_index("id").gold


def test_each_seed_draws_examples_that_all_methods_share_and_none_is_scored_on(monkeypatch):
    (graph, gold), seen, fit = corpus(0), [], NearestName.fit
    monkeypatch.setattr(NearestName, "fit", lambda self, graph: seen.append(graph) or fit(self, graph))
    table = hetnet.compare(graph, gold, {"a": NEAREST, "b": NEAREST}, seeds=2, shots=3)
    drawn = [own[LABELLED].edge_index.tolist() for own in seen]
    assert drawn[0] == drawn[2] != drawn[1] == drawn[3]
    for (rows, labels), own, run in zip(drawn, list(seen), table.attrs["runs"], strict=True):
        assert sorted(labels) == sorted([0, 1, 2, 3] * 3)
        assert list(gold.iloc[rows]) == [CLASSES[label] for label in labels]
        hits = fit(NEAREST.clone(), own).predict(own).to_frame().label.to_numpy() == gold.to_numpy()
        assert run["accuracy"] == pytest.approx(np.delete(hits, rows).mean())
    assert list(table.index) == ["a", "b"] and (table.accuracy_std > 0).all()
    assert [table.attrs["origin"][name] for name in ("shots", "examples", "scored")] == [3, 12, 68]
    assert graph[LABELLED].num_edges == 40
    for other in (gold[::-1], list(gold)):
        assert hetnet.compare(graph, other, [NEAREST], seeds=2, shots=3).accuracy.item() == table.accuracy["a"]


def test_several_corpora_and_numbers_of_examples():
    corpora = {"z": corpus(0), "a": corpus(1, size=60)}
    table = hetnet.compare(corpora, methods={"near": NEAREST}, seeds=1, shots=[100, 0])
    assert list(table.index) == [(name, shots, "near") for name in "za" for shots in (100, 0)]
    assert list(table.note != "") == [False, True, False, True]
    assert table.accuracy.iloc[2] == hetnet.compare(*corpora["a"], [NEAREST], seeds=1, shots=100).accuracy.item()
    settings = json.loads(json.dumps(table.attrs))["origin"]["settings"]
    assert [own["scored"] for own in settings] == [40, 80, 32, 60]
    assert len({own["data"] for own in settings}) == 4


def test_bad_input_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(hetnet.Method, "fit", None)
    graph, gold = corpus(0)
    for arguments, shots, message in [
        ([graph], None, "needs the gold"),
        ([graph, gold], -1, "'shots'"),
        ([graph, gold], [], "'shots'"),
        ([graph, gold], [5, None], "'shots'"),
        ([graph, gold[40:44]], 1, "no examples can be drawn"),
        ([{"a": graph}], None, "'a' must be a pair"),
        ([{"a": (graph, gold)}, ["auto"]], None, "methods="),
        ([{"a": (graph, gold), "b": (graph, {"d50": "chess"})}], None, "chess"),
    ]:
        with pytest.raises(hetnet.InputError, match=message):
            hetnet.compare(*arguments, shots=shots)


def test_latex_has_the_best_in_bold_and_names_as_text():
    methods = [r"[a] \input{x} & 5% <b--c>", "tie", "failed"]
    index = pd.MultiIndex.from_product([["my_data #1"], [5], methods], names=["corpus", "shots", "method"])
    scores = {"accuracy": [0.9001, 0.9, None], "accuracy_std": [0.012, None, None], "ece": [0.2, 0.1, None]}
    table = pd.DataFrame(scores | {"ece_std": np.nan, "seconds": [3, 2, None]}, index)
    name = r"{[}a{]} \textbackslash{}input\{x\} \& 5\% \textless{}b-{}-c\textgreater{}"
    assert hetnet.to_latex(table).splitlines() == [
        r"\begin{tabular}{lcc}",
        r"\toprule",
        r" & \multicolumn{2}{c}{my\_data \#1} \\",
        r"\cmidrule(lr){2-3}",
        r" & \multicolumn{2}{c}{5-shot} \\",
        r"\cmidrule(lr){2-3}",
        r"Method & Accuracy & ECE \\",
        r"\midrule",
        name + r" & \textbf{90.0} $\pm$ 1.2 & 20.0 \\",
        r"tie & \textbf{90.0} & \textbf{10.0} \\",
        r"failed & -- & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert r"tie & 90.00 & \textbf{2.00} \\" in hetnet.to_latex(table, ["accuracy", "seconds"], digits=2)
    with pytest.raises(hetnet.InputError, match="Did you mean 'accuracy'"):
        hetnet.to_latex(table, "acuracy")


def test_the_command_takes_several_corpora_and_writes_latex(cli):
    Path("other_one").symlink_to(EXAMPLE)
    options = ["--method", "tfidf", "--seeds", "1", "--shots", "1,2", "--out", "t.tex", "--out", "t.csv"]
    result = cli("compare", EXAMPLE, "other_one", *options)
    assert "corpus: other_one, shots: 2" in result.out
    rows = hetnet.read_table("t.csv")
    assert list(rows.corpus) == ["repositories"] * 2 + ["other_one"] * 2
    assert [json.loads(origin)["examples"] for origin in rows.origin] == [12, 24, 12, 24]
    assert r"\multicolumn{4}{c}{other\_one}" in Path("t.tex").read_text()
    files = [EXAMPLE / "repos.csv", "--id", "id", "--text", "description", "--labels", EXAMPLE / "labels.json"]
    result = cli("compare", *files, "--gold", EXAMPLE / "gold.csv", *options[:6], "--json")
    assert [(row["shots"], row["method"]) for row in json.loads(result.out)["methods"]] == [(1, "tfidf"), (2, "tfidf")]
    for words, message in [
        ([EXAMPLE, "--shots", "five"], "whole numbers"),
        ([EXAMPLE, EXAMPLE], "twice"),
        ([*files, "other_one", "--gold", "t.csv"], "one file"),
        ([*files, "--gold", "t.csv", "--shots", "1", "--examples", "t.csv"], "--examples can't"),
        (["t.tex", "--gold", "t.csv", "--out", "t.tex"], "also an input"),
    ]:
        result = cli("compare", *words)
        assert result.status == 2 and message in result.err
