"""Where graphs of several tables meet the graph neural networks, the teacher and the commands."""

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from planted import CLASSES

import hetnet
from hetnet import ops
from hetnet.methods.baselines import GraphSAGE

PAPERS = ROOT / "datasets" / "papers"
GRAPH, LABELS = PAPERS / "graph.yaml", PAPERS / "labels.txt"


def tables(prefix, telling, shift=0, width=8):
    """Eighty authors with a paper each, of which only the vector or only the venue tells the class."""
    rng, gold = np.random.default_rng(len(prefix)), (np.arange(80) + shift) % 4
    ids = [f"{prefix}{number}" for number in range(80)]
    papers = pd.DataFrame({"id": ids, "venue": gold * (telling == "venue")})
    vectors = rng.normal(size=(80, width)) + 8 * np.eye(width)[gold] * (telling == "vector")
    nodes = {
        "author": {"table": papers[["id"]], "vectors": np.ones((80, 2))},
        "paper": {"table": papers, "vectors": vectors, "metadata": "venue"},
        "venue": {"table": pd.DataFrame({"id": range(4)}), "vectors": np.eye(4)},
    }
    edges = [{"table": pd.DataFrame({"a": ids, "p": ids}), "from": "author", "to": "paper"}]
    return {"nodes": nodes, "edges": edges}, pd.Series(np.array(CLASSES)[gold], ids)


@pytest.mark.parametrize("telling", ["vector", "venue"])
def test_a_network_labels_new_authors_by_their_new_papers(telling, tmp_path):
    spec, gold = tables("old", telling)
    graph = hetnet.read(spec, target="author", labels=CLASSES, examples=gold.to_dict())
    GraphSAGE(device="cpu", least_steps=40, rate=0.02).fit(graph).save(tmp_path / "model")
    model = hetnet.load(tmp_path / "model", device="cpu")
    for prefix in ("newer", "old"):  # What the new tables say of a fitted paper counts too.
        new, truth = tables(prefix, telling, shift=1)
        found = model.predict(new)
        assert (found.to_frame().label == truth.to_numpy()).mean() > 0.9
    new["edges"][0]["table"] = new["edges"][0]["table"][:1]
    assert torch.allclose(model.predict(new).score[0], found.score[0], atol=1e-5)
    named = {"table": pd.DataFrame({"a": ["x"], "p": ["old2"]}), "from": "author", "to": "paper"}
    nodes = {"author": {"table": pd.DataFrame({"id": ["x"]}), "vectors": np.ones((1, 2))}}
    nodes["paper"] = {"table": pd.DataFrame({"id": ["other"]})}
    assert model.predict({"nodes": nodes, "edges": [named]}).to_frame().label[0] == gold["old2"]
    with pytest.raises(hetnet.errors.InputError, match="'paper' have 9 dimensions"):
        model.predict(tables("wide", telling, width=9)[0])


def test_a_network_reads_each_papers_own_text():
    graph = hetnet.read(GRAPH, target="author", labels=LABELS, examples={"a01": "robotics"})
    model = GraphSAGE(device="cpu", least_steps=1, epochs=1).fit(graph)
    assert torch.equal(model.step(ops.TrainGnn).frozen_.given_["paper"], model.graph_["paper"].encoded)


def test_a_teacher_describes_from_the_texts_that_a_reader_sees():
    graph = hetnet.read(GRAPH, target="author", labels=LABELS)
    texts = ops.Describe(show=48).requests(graph)[0]["documents"]
    assert len(texts) == 48 and not any("\f" in text for text in texts)


def test_commands_take_a_graph_file(cli):
    given = GRAPH, "--target", "author", "--labels", LABELS
    run = cli("compare", *given, "--gold", PAPERS / "gold.csv", "--methods", "tfidf", "--shots", 2, "--out", "c.csv")
    assert run.status == 0 and pd.read_csv("c.csv").accuracy[0] > 0.3
    assert cli("classify", *given, "--out", "o.csv", "--save", "model").status == 0
    assert cli("audit", "model", GRAPH, "-n", 48, "--out", "sheet.csv").status == 0
    assert "Deanonymising users of onion routing" in pd.read_csv("sheet.csv").set_index("id").text["a01"]
    venue = pd.read_csv(PAPERS / "venues.csv").set_index("id").name["v8"]
    assert f"v8: {venue}" in cli("explain", "model", GRAPH, "--id", "a01").out
    assert cli("update", "model", "--freeze", "--earlier", GRAPH, "--keep", "name", "--out", "u.csv").status == 0
    assert pd.read_csv("u.csv").set_index("id").input_name["a01"] == "Dmitri Dunmarrow"
