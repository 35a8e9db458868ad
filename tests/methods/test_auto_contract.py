"""Auto's steps declare what they use, and a user's own step can take the place of any of them."""

import numpy as np
import pytest
import torch
from conftest import ENCODER
from planted import TREE, worded

import hetnet
from hetnet import ops, plot
from hetnet.analysis.checks.declarations import undeclared
from hetnet.graph.keys import CONTAINS, LABELLED, LINK_EDGES, SIMILAR, SIMILAR_FITTED
from hetnet.methods.auto.fitted_graph import remembered

FRAME = worded(0, size=130).assign(cites=[[f"d{row % 7}", f"book{row % 3}"] for row in range(130)])
VECTORS = np.random.default_rng(0).normal(np.eye(8)[FRAME.gold.factorize()[0]], 0.2)


def read(own=True):
    options = {
        "examples": dict(zip(FRAME.id[:40], FRAME.gold, strict=False)),
        "vectors": VECTORS[:120] if own else None,
    }
    return hetnet.read(FRAME[:120], id="id", metadata="author", links="cites", labels=TREE, **options)


class ThreeNearest(ops.Operator):
    reads, writes = (("doc", "h"),), (SIMILAR, ("doc", "near"))

    def learn(self, graph):
        self.h_ = graph["doc"].h
        self.link(graph, SIMILAR, (self.h_ @ self.h_.T).fill_diagonal_(-1))

    def attach(self, graph):
        graph["fitted"].num_nodes = len(self.h_)
        self.link(graph, SIMILAR_FITTED, graph["doc"].h @ self.h_.T)

    def link(self, graph, edge, cosine):
        best = cosine.topk(3)
        sources = torch.arange(len(cosine), device=graph.device).repeat_interleave(3)
        graph.add_edges(edge, torch.stack([sources, best.indices.flatten()]))
        graph["doc"].near = best.values.mean(1)

    def restore(self, graph, key):
        if key == ("doc", "h"):
            graph["doc"].h = self.h_


class Halve(ops.Operator):
    reads = writes = (("doc", "h"),)

    def attach(self, graph):
        graph["doc"].h = graph["doc"].h / 2


class Softmax(ops.Operator):
    reads, writes = (("doc", "logit"),), (("doc", "score"),)

    def attach(self, graph):
        graph["doc"].score = graph["doc"].logit.softmax(1)


class Opinionated(Softmax):
    def evidence(self, leaves, node_type):
        return (["nobody"], torch.ones(1)) if node_type == "author" else None

    def usefulness(self):
        return {"doc has author": 0.25}


SWAPS = {
    "neighbours": {ops.LinkNeighbours: ThreeNearest},
    "propagation": {ops.Propagate: Halve},
    "training": {ops.SelfTrain: Softmax},
    "all": {ops.LinkNeighbours: ThreeNearest, ops.Propagate: Halve, ops.SelfTrain: Softmax},
    "hooks": {ops.SelfTrain: Opinionated},
}


class Swapped(hetnet.Auto):
    swap: str = "all"

    def steps(self):
        return [SWAPS[self.swap].get(type(step), step.clone)() for step in super().steps()]


@pytest.mark.parametrize("options", [{}, {"candidates": 3}, {"effort": "best", "second_encoder": ENCODER}])
def test_auto_keeps_the_contract(options):
    hetnet.check_method(hetnet.Auto(**options))


@pytest.mark.parametrize(
    "options",
    [{"encoder": None}, {"encoder": ENCODER, "effort": "best", "second_encoder": ENCODER, "candidates": 3}],
)
def test_steps_declare_what_they_use_in_a_fit_an_explanation_and_an_update(options, monkeypatch):
    faults, own, refit = [], options["encoder"] is None, hetnet.Auto.refit

    def traced(model, steps, graph):
        for step in steps:
            vars(step).pop("learn", None), vars(step).pop("attach", None)  # A step that is carried over is a copy.
            undeclared(step, faults)
        return refit(model, steps, graph)

    monkeypatch.setattr(hetnet.Auto, "refit", traced)
    model = hetnet.Auto(multi_label=True, parent_below=0.3, **options).fit(read(own))
    model.explain("d50")
    assert model.update(FRAME[120:], vectors=VECTORS[120:] if own else None).added == 10
    assert not set(faults)


def test_candidates_are_picked_as_the_recipe_matches_names():
    steps = {type(step): step for step in hetnet.Auto(constants={"literal": 2}).steps()}
    assert steps[ops.PickCandidates].scorer.words == steps[ops.MatchNames].words != ops.MatchNames.words
    graph = hetnet.Auto(encoder=None).fit(read()).graph_
    assert ops.PickCandidates(most=2, scorer=ops.MatchNames(words=0)).fit(graph).match_.words == 0


def test_a_loaded_model_restores_the_fitted_edges(tmp_path):
    graph, edges = read(), [LABELLED, ("doc", "has", "author"), *LINK_EDGES]
    hetnet.Auto(encoder=None, device="cpu").fit(graph).save(tmp_path)
    again = remembered(hetnet.load(tmp_path, device="cpu"), CONTAINS, *edges)
    assert all(torch.equal(again[edge].edge_index, graph[edge].edge_index) for edge in edges)
    assert torch.equal(again.matrix(CONTAINS).dense(), graph.matrix(CONTAINS, again.names("word")).dense())


@pytest.mark.parametrize("swap", ["neighbours", "propagation", "training", "all"])
def test_a_users_own_steps_are_explained_updated_and_plotted(swap, tmp_path):
    Swapped(encoder=None, swap=swap).fit(read()).save(tmp_path)
    model, label = hetnet.load(tmp_path), FRAME.gold[50]
    explanation = model.explain("d50", docs=FRAME[:120])
    assert explanation.label == label and "neighbour" in set(explanation.evidence.kind)
    word = model.explain(label=label).evidence.query("kind == 'word'").item.iloc[0]
    assert FRAME.gold[[word in text.split() for text in FRAME.text]].mode()[0] == label
    assert len(model.suggest(3)) == 3
    closest = hetnet.nearest(model, "document", to=("document", "d50"), top=3).name
    assert set(FRAME.set_index("id").gold[closest]) == {label}
    assert "120 documents" in str(plot.map(model).layout)
    assert "similar" in [trace.name for trace in plot.neighbourhood(model, "document", "d50").data]
    update = model.update(FRAME[120:], vectors=VECTORS[120:])
    assert update.added == 10 and (update.predictions.to_frame().label == FRAME.gold).mean() > 0.85
    assert len(plot.usefulness(model).data[0].x) == 3


def test_a_users_own_step_supplies_evidence_and_usefulness():
    model = Swapped(encoder=None, swap="hooks").fit(read())
    assert model.explain(label=FRAME.gold[50]).evidence.item.tolist() == ["nobody"]
    assert model.usefulness_ == {"doc has author": 0.25} and plot.usefulness(model).data[0].x == (0.25,)
