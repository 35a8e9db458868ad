"""Operators declare what they use, can be swapped for their like, and follow the graph that they are given."""

import copy
import re

import numpy as np
import pytest
import torch
from planted import CLASSES, planted, planted_graph

import hetnet
from hetnet import ops
from hetnet.graph import keys
from hetnet.graph.keys import CONTAINS, LABELLED, LINKS, SCORE
from hetnet.methods import BASELINES, METHODS, method_class
from hetnet.ops.maths import finished, present

HAS_AUTHOR = ("doc", "has", "author")
USES = {
    "reads ('doc', 'text')": lambda graph: graph["doc"].text,
    "reads ('doc', 'candidate')": lambda graph: graph["doc"].get("candidate"),
    "reads ('doc', 'h')": lambda graph: "h" in graph["doc"],
    "reads ('doc', 'labelled', 'label')": lambda graph: graph.matrix(LABELLED),
    "reads ('doc', 'contains', 'word')": lambda graph: graph[CONTAINS].edge_index,
    "reads ('doc', 'has', 'author')": lambda graph: copy.copy(graph).matrix(HAS_AUTHOR),
    "reads ('graph', 'table')": lambda graph: graph.table,
    "reads ('doc', 'similar', 'doc')": lambda graph: ("doc", "similar", "doc") in graph.edge_types,
    "writes ('doc', 'has', 'tags')": lambda graph: graph.__delitem__(("doc", "has", "tags")),
    "writes ('doc', '_state')": lambda graph: setattr(graph["doc"], "_state", 3),
    "writes ('author', 'name')": lambda graph: graph.add_nodes("author", graph["author"].name[::-1]),
    "writes ('doc', 'note')": lambda graph: graph["doc"].update({"note": graph["doc"].x}),
    "writes ('doc', 'twin', 'doc')": lambda graph: graph.add_edges(("doc", "twin", "doc"), [[0], [0]]),
}

HARMLESS = {
    "handling": lambda graph: (repr(graph), graph.clone().to("cpu"), graph.x_dict, graph.matrix(keys.PARENT_OF))
}


class Uniform(ops.Operator):
    use: str = ""
    declared: tuple = ()

    reads, writes = (("doc", "x"),), (SCORE,)
    optional_reads = property(lambda self: self.declared)

    def attach(self, graph):
        (USES | HARMLESS).get(self.use, id)(graph)
        x = graph["doc"].x
        graph["doc"].score = finished(graph, x.new_ones(len(x), len(graph.leaves)), present(x))


class Recipe(hetnet.Method):
    parts: tuple = ()

    def steps(self):
        return [part.clone() for part in self.parts]


@pytest.mark.parametrize("use", USES)
def test_an_undeclared_use_is_named(use):
    with pytest.raises(AssertionError, match=f"Uniform {re.escape(use)}, which it doesn't declare"):
        hetnet.check_method(Recipe(parts=(Uniform(use=use),)), vectors=True)


def test_an_optional_read_may_be_declared_by_role():
    step = Uniform(use="reads ('doc', 'has', 'author')", declared=ops.METADATA_EDGES)
    assert hetnet.check_method(Recipe(parts=(step,)), vectors=True).steps_


def test_copying_showing_and_the_taxonomy_need_no_declaration():
    assert hetnet.check_method(Recipe(parts=(Uniform(use="handling"),)), vectors=True).steps_


def test_every_key_that_an_operator_declares_is_listed():
    steps = [step for name in (*METHODS, *BASELINES) for step in method_class(name)().steps()]
    kinds = [kind for name in ops.__all__ if issubclass(kind := getattr(ops, name), ops.Operator)]
    steps += [kind() for kind in kinds if kind not in (ops.Prepare, ops.LinkMetapath, ops.LoadWordVectors)]
    declared = {key for step in steps for key in (*step.reads, *step.optional_reads, *step.writes)}
    listed = [*keys.ATTRIBUTES, *keys.EDGES]
    assert not [key for key in declared if keys.ANY not in key and not keys.is_among(key, listed, {})]


def test_new_scores_leave_no_margin_of_the_earlier_ones():
    graph = planted_graph(*planted(0, size=60))
    graph["doc"].margin = torch.ones(60)
    assert "margin" not in Uniform()(graph)["doc"]
    assert "margin" in graph["doc"]


def test_scoring_all_leaves_after_picking_candidates_leaves_none_behind():
    frame, vectors = planted(0, size=120)
    graph, first = planted_graph(frame[:100], vectors[:100]), (ops.Encode(encoder=None), ops.Centre())
    plain, picked = (
        Recipe(parts=(*first, *more, ops.MatchPrototypes())).fit(graph)
        for more in ((), (ops.PickCandidates(most=2), ops.MatchNames()))
    )
    assert "candidate" not in picked.graph_["doc"]
    assert picked.graph_["doc"].logit.shape == (100, len(CLASSES))
    assert picked.predict(frame, vectors=vectors).to_frame().equals(plain.predict(frame, vectors=vectors).to_frame())


@pytest.fixture(scope="module")
def corpus():
    frame, vectors = planted(0, size=300)
    graph = planted_graph(frame[:200], vectors[:200], metadata="author", links="cites")
    return frame, vectors, hetnet.Auto(encoder=None).fit(graph)


@pytest.mark.parametrize("rows", [slice(100, 200), slice(200, 300)], ids=["fitted", "new"])
def test_predict_follows_the_edges_of_the_graph(corpus, rows):
    frame, vectors, model = corpus
    graph = hetnet.read(frame[rows], id="id", metadata="author", links="cites", labels=CLASSES, vectors=vectors[rows])
    before = model.predict(graph).probabilities()
    np.testing.assert_allclose(before, model.predict(frame[rows], vectors=vectors[rows]).probabilities(), atol=0.02)
    row, author = graph[HAS_AUTHOR].edge_index
    graph[HAS_AUTHOR].edge_index = torch.stack([row, author.roll(1)])
    graph.add_edges(LINKS, [])
    edited = frame[rows].assign(author=np.roll(frame.author[rows], 1))
    edited["cites"] = [[id for id in ids if id not in set(edited.id)] for ids in edited.cites]
    after = model.predict(graph).probabilities()
    np.testing.assert_allclose(after, model.predict(edited, vectors=vectors[rows]).probabilities(), atol=1e-5)
    assert (after - before).abs().to_numpy().max() > 0.2
    assert list(graph.table.author) == list(frame.author[rows])


def test_predict_follows_edited_text():
    graph = hetnet.read(["rye bread", "tennis match", "bread and soup", "tennis final"], labels="bread,tennis")
    model = method_class("tfidf")().fit(graph)
    graph.get_node_store("word")
    graph["doc"].text = list(graph["doc"].text[[1, 1, 2, 3]])
    assert list(model.predict(graph).to_frame().label) == ["tennis", "tennis", "bread", "tennis"]


def test_new_documents_bring_the_attributes_that_a_step_reads():
    class Given(ops.Operator):
        reads, writes = (("doc", "hint"),), (SCORE,)

        def attach(self, graph):
            graph["doc"].score = torch.eye(2)[graph["doc"].hint]

    def hinted(texts, hints):
        graph = hetnet.read(texts, labels="a,b")
        graph["doc"].hint = torch.tensor(hints)
        return graph

    model = Recipe(parts=(Given(),)).fit(hinted(["one", "two"], [0, 1]))
    assert list(model.predict(hinted(["three", "one", "four"], [1, 0, 0])).to_frame().label) == ["b", "a", "a"]


def test_a_graph_that_binned_a_column_otherwise_is_read_with_the_models_bins():
    frame, vectors = planted(0, size=300)
    frame["size"] = np.arange(300) % 4 * 100 + np.random.default_rng(0).random(300)
    model = hetnet.Auto(encoder=None).fit(planted_graph(frame[:200], vectors[:200], metadata="size"))
    graph = hetnet.read(frame[200:], id="id", metadata="size", labels=CLASSES, vectors=vectors[200:])
    assert model.predict(graph).to_frame().equals(model.predict(frame[200:], vectors=vectors[200:]).to_frame())


def test_edited_weights_and_words_make_a_fitted_document_new_but_self_links_do_not():
    frame, vectors = planted(0, size=120)
    frame["text"] = [f"about {label}{row % 3}" for row, label in enumerate(frame.gold)]
    graph = planted_graph(frame, vectors, text="text", metadata="author", links="cites")
    model = hetnet.Auto(encoder=None).fit(graph)

    def changed_rows(edited):
        return (model.predict(edited).score != model.predict(graph).score).any(1).nonzero()[:, 0].tolist()

    looped, weighted, reworded = (copy.copy(graph) for _ in range(3))
    looped.add_edges(LINKS, torch.cat([graph[LINKS].edge_index, torch.arange(120).expand(2, -1)], 1))
    weighted[HAS_AUTHOR].edge_weight = torch.ones(120).index_fill(0, torch.tensor(70), 0.1)
    reworded[CONTAINS].edge_weight = reworded[CONTAINS].edge_weight.where(reworded[CONTAINS].edge_index[0] != 80, 5)
    assert [changed_rows(edited) for edited in (looped, weighted, reworded)] == [[], [70], [80]]


def test_an_update_keeps_the_fitted_edge_weights(tmp_path):
    graph = planted_graph(*planted(0, size=120), metadata="author")
    graph[HAS_AUTHOR].edge_weight = torch.linspace(0.1, 3, 120)
    hetnet.Auto(encoder=None).fit(graph).save(tmp_path)
    model = hetnet.load(tmp_path)
    before = model.predict(graph).probabilities()
    np.testing.assert_allclose(model.update().predictions.probabilities(), before, atol=1e-4)
