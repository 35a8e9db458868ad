"""`TrainGnn`, its sampler, and the baselines that are built on it."""

import copy

import numpy as np
import pytest
import torch
from planted import CLASSES, accuracy, planted, planted_graph
from torch_geometric.nn import HANConv

import hetnet
from hetnet import ops
from hetnet.errors import OperatorError, SupervisionError
from hetnet.graph.keys import LABELLED, LINKS, PSEUDO_LABELLED, WEAK
from hetnet.graph.sparse import Sparse
from hetnet.methods import method_class
from hetnet.ops.train import gnn
from hetnet.ops.utils.frozen_graph import FrozenGraph
from hetnet.ops.utils.sampling import Neighbourhood, pick

QUICK = {"dim": 16, "epochs": 0, "least_steps": 20, "rate": 0.03, "dropout": 0.1}
UNTRAINED = QUICK | {"least_steps": 1}


class Recipe(hetnet.Method):
    parts: tuple = ()

    def steps(self):
        return [part.clone() for part in self.parts]


class PlainHan(ops.TrainGnn):
    """Its semantic attention is a mean over the batch."""

    def network(self, metadata, classes):
        return HANConv(-1, classes, metadata)


def right(graph, rows=slice(40, None)):
    return float((graph["doc"].score.argmax(1).cpu() == torch.arange(graph.num_docs) % 4)[rows].float().mean())


def test_a_sample_is_distinct_uniform_and_keeps_short_rows_whole():
    matrix = Sparse(torch.tensor([0] * 7 + [2] * 2), torch.arange(9), None, (3, 9))
    rows, generator = torch.tensor([2, 1, *[0] * 2000]), torch.Generator().manual_seed(0)
    drawn = pick(matrix, rows, 3, generator).dense()
    assert drawn[:2].nonzero().tolist() == [[0, 7], [0, 8]]
    assert drawn.max() == 1 and (drawn[2:].sum(1) == 3).all()
    np.testing.assert_allclose(drawn[2:, :7].mean(0), 3 / 7, atol=0.04)
    assert len(pick(matrix, rows[2:], 3).dense().unique(dim=0)) == 1


def test_the_network_sees_the_users_graph_and_no_labels():
    frame, vectors = planted(0, size=80)
    frame = frame.assign(text="some words", type=frame.author, empty=None)
    weak = dict(zip(frame.id, frame.gold, strict=True))
    graph = planted_graph(frame, vectors, text="text", metadata=["type", "empty"], links="cites", weak_labels=weak)
    graph.add_edges(PSEUDO_LABELLED, graph[LABELLED].edge_index)
    assert graph["word"].num_nodes and WEAK in graph.edge_types
    sample = Neighbourhood(FrozenGraph().fit(graph, None), torch.arange(80), 2, 80).to_pyg()
    assert sample.node_types == ["doc", "type1"]  # A module can't be called `type`.
    assert {edge[1] for edge in sample.edge_types} == {"self", "has", "rev_has", "links", "rev_links"}
    assert sample[LINKS].edge_index.unique(dim=1).equal(graph[LINKS].edge_index.unique(dim=1))
    doc, value = sample["has"].edge_index
    torch.testing.assert_close(sample["type1"].x[0], sample["doc"].x[doc[value == 0]].mean(0))


@pytest.mark.parametrize("name", ["graphsage", "han", "hgt"])
def test_a_baseline_learns_from_nodes_two_hops_away(name, device):
    """Only a venue's features tell the class, and no two documents share a paper."""
    frame = planted(0, size=120)[0]
    graph, papers = planted_graph(frame, np.ones((120, 2))), torch.arange(120)
    graph.add_nodes("paper", list(frame.unique))
    graph.add_nodes("venue", list("abcdefghi"))
    graph["paper"].x, graph["venue"].x = torch.ones(120, 1), 1000 + torch.eye(4, 5)[torch.arange(9) % 4]
    graph["venue"].x[8] = torch.nan
    graph.add_edges(("paper", "written by", "doc"), papers.repeat(2, 1))
    graph.add_edges(("paper", "in", "venue"), torch.stack([papers, papers % 8]))
    graph.add_edges(("venue", "follows", "venue"), [])
    model = method_class(name)(encoder=None, device=device, **QUICK).fit(graph)
    assert right(model.graph_) > 0.95
    assert not model.step(ops.TrainGnn).alone_
    assert right(method_class(name)(encoder=None, hops=1, **UNTRAINED).fit(graph).graph_) < 0.5


def test_the_contract(device):
    method = method_class("graphsage")(encoder=None, device=device, neighbours=2, **QUICK | {"least_steps": 3})
    assert hetnet.check_method(method, vectors=True).step(ops.TrainGnn).weights_


def test_a_network_that_mixes_its_batch_keeps_the_contract_too():
    model = hetnet.check_method(Recipe(parts=(PlainHan(**QUICK | {"least_steps": 3, "rate": 0.3}),)), vectors=True)
    assert model.step(PlainHan).alone_


@pytest.mark.parametrize("columns", [{"metadata": "author"}, {"links": "cites"}, {"links": "outside"}])
def test_new_documents_attach_to_the_fitted_graph_alone(columns):
    frame, vectors = planted(0, size=240, signal=3)
    step = ops.TrainGnn(predict_neighbours=3, **QUICK)
    model = Recipe(parts=(step,)).fit(planted_graph(frame[:200], vectors[:200], **columns))
    together = model.predict(frame[200:], vectors=0 * vectors[200:])
    assert accuracy(together, frame.gold[200:]) > 0.8
    backwards = model.predict(frame[:229:-1], vectors=0 * vectors[230:])
    torch.testing.assert_close(backwards.score.flip(0), together.score[30:])
    strangers = frame[200:202].assign(id=["p", "q"], author="new", cites=[["q"], ["p"]], outside="unheard-of")
    assert not model.predict(strangers, vectors=0 * vectors[:2]).score.any()


def test_new_documents_follow_an_earlier_steps_edges():
    frame, vectors = planted(0, size=240, signal=3)
    parts = ops.Centre(), ops.LinkMetapath(path=("doc", "author", "doc")), ops.TrainGnn(**UNTRAINED)
    model = Recipe(parts=parts).fit(planted_graph(frame[:200], vectors[:200], metadata="author"))
    new = model.steps_[1](hetnet.read(frame[200:], id="id", metadata="author", labels=CLASSES, vectors=vectors[200:]))
    senders = model.steps_[2].frozen_.attach(new).relations["doc", "rev_via_author", "doc"]
    assert senders.lengths.any()
    assert list(frame.author[senders.col.tolist()]) == list(frame.author[(200 + senders.row).tolist()])


def test_a_graph_without_any_features():
    frame = planted(0, size=120)[0].assign(text="the same", author=[f"u{row % 8}" for row in range(120)])
    model = Recipe(parts=(ops.TrainGnn(**QUICK),)).fit(planted_graph(frame, None, text="text", metadata="author"))
    assert right(model.graph_) == accuracy(model.predict(frame.assign(id=frame.unique)), frame.gold) == 1


def test_confident_labels_are_enough_and_a_lack_of_labels_is_named():
    frame, vectors = planted(0, size=120, signal=4)
    graph = hetnet.read(frame, id="id", labels=CLASSES, vectors=vectors)
    with pytest.raises(SupervisionError, match="SelectConfident"):
        ops.TrainGnn()(graph)
    graph["doc"].score = graph["doc"].x[:, :4].softmax(1)
    graph = ops.SelectConfident()(graph)
    assert right(ops.TrainGnn(**QUICK)(graph)) > 0.85
    with pytest.raises(SupervisionError, match="Give examples"):
        ops.TrainGnn(pseudo_labels=False).check(graph)


def test_small_samples_give_the_same_scores_and_a_refit_forgets_its_network(monkeypatch):
    graph = planted_graph(*planted(0, size=60), metadata="author", links="cites")
    step = ops.TrainGnn(predict_neighbours=2, **UNTRAINED)
    whole = step.fit_transform(graph)["doc"].score
    monkeypatch.setattr(gnn, "SAMPLE_SIZE", 200)
    torch.testing.assert_close(step.fit_transform(graph)["doc"].score, whole)
    assert not step.set_params(seed=1).fit_transform(graph)["doc"].score.allclose(whole)


def test_mistakes_are_named():
    class TooWide(ops.TrainGnn):
        def network(self, metadata, classes):
            return super().network(metadata, classes + 1)

    graph = planted_graph(*planted(0, size=60), metadata="author")
    with pytest.raises(OperatorError, match=r"TooWide must give logits shaped \[documents, classes\]"):
        TooWide()(graph)
    with pytest.raises(hetnet.InputError, match="multiple of the 4"):
        ops.TrainGnn(architecture="hgt", dim=10)(graph)
    short = copy.copy(graph)
    short["author"].x = torch.ones(3, 2)
    with pytest.raises(hetnet.InputError, match=r"author\.x"):
        ops.TrainGnn()(short)
