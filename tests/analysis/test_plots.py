"""The figures' data. What a browser makes of figures is tested with the report."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from planted import TREE, lettered, planted, planted_graph
from scipy.spatial import KDTree
from sklearn.metrics import confusion_matrix
from tiny import small_options

import hetnet
from hetnet import ops, plot
from hetnet.analysis.plot import map_layout as layout
from hetnet.analysis.views.vector_space import unit
from hetnet.methods import method_class

HOSTILE = '<script>x</script><a href="y">$z$ %{x} &lt;'


@pytest.fixture(scope="module")
def corpus():
    return planted(0, size=240, signal=4)


@pytest.fixture(scope="module")
def model(corpus, device):
    graph = planted_graph(*corpus, metadata=["author", "noise"], links="cites")
    return hetnet.Auto(encoder=None, device=device).fit(graph)


def by_name(figure):
    return {trace.name: trace for trace in figure.data}


def points(trace):
    return np.asarray(trace.x) + 1j * np.asarray(trace.y)


def bars(figure):
    return dict(zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True))


def test_the_layout_separates_clusters_beyond_its_landmarks_and_repeats(monkeypatch):
    monkeypatch.setattr(layout, "LANDMARKS", 300)
    monkeypatch.setattr("hetnet.ops.utils.knn.PRODUCTS_AT_ONCE", {"cpu": 1})
    cluster = np.arange(900) % 12
    vectors = unit(5 * np.eye(32)[cluster] + np.random.default_rng(0).normal(size=(900, 32)))
    found = layout.Layout(vectors).points
    plane = np.c_[found.real, found.imag]
    assert (cluster[KDTree(plane).query(plane, 6)[1][:, 1:]] == cluster[:, None]).mean() > 0.93
    assert (layout.Layout(vectors).points == found).all()


def test_the_map_puts_classes_and_authors_among_their_documents(model):
    traces = by_name(plot.map(model))
    assert {name: len(traces[name].x) for name in "abcd"} == model.predict(model.graph_).sizes().documents.to_dict()
    centres = np.array([points(traces[name]).mean() for name in "abcd"])
    for kind, own in (("class", "abcd".index), ("author", lambda name: int(name[1]))):
        names = [re.search("<b>(.*)</b>", text)[1] for text in traces[kind].hovertext]
        assert np.abs(points(traces[kind])[:, None] - centres).argmin(1).tolist() == list(map(own, names))


def test_the_map_by_column_by_confidence_and_as_a_sample(model, corpus):
    traces, counts = by_name(plot.map(model, colour="noise", values=0)), corpus[0].noise.value_counts()
    assert len(traces[counts.index[0]].x) == counts.iloc[0]
    assert len(traces["other or none"].x) == counts.iloc[12:].sum()
    assert len(plot.map(model, colour="confidence", most=50).data[0].marker.color) == 50


def test_schema_and_neighbourhood_show_the_graph(model, corpus):
    frame, notes = corpus[0], [note.text for note in plot.schema(model.graph_).layout.annotations]
    assert f"<b>author</b> <i>global</i><br>{frame.author.nunique()} nodes" in notes
    assert "labelled <b>40</b>" in notes
    around = by_name(plot.neighbourhood(model, "doc", "d50", top=9))
    assert set(around["links to"].text) == set(frame.cites[50]) - {"d50"}
    assert around["author"].text == (frame.author[50],)
    assert all(int(id[1:]) % 4 == 2 for id in around["similar"].text)
    around = by_name(plot.neighbourhood(model.graph_, "author", frame.author[0]))
    assert set(around["documents"].text) == set(frame.id[frame.author == frame.author[0]])


def test_autos_history_and_usefulness_are_its_own(model):
    assert list(plot.history(model).data[0].y) == model.step(ops.SelfTrain).changed_
    assert bars(plot.usefulness(model))["author"] == model.usefulness_["doc has author"]


@pytest.mark.parametrize(
    ("name", "options", "space", "curves"),
    [
        ("metacat", {"dim": 16, "per_class": 30, "self_train_steps": 100}, "embedding", ["Sharpen"]),
        ("himecat", {"dim": 16, "per_class": 30}, "embedding", []),
        ("conwea", {"rounds": 2, "epochs": 1, "classifier": "cnn"}, "words", ["Bootstrap"]),
        ("ltrn", {"rounds": 2}, "words", ["1. CoTraining", "2. CoTraining"]),
    ],
)
def test_other_methods(name, options, space, curves, tiny, device, tmp_path):
    frame = lettered(0, size=100, topical=0.8).assign(noise=np.random.default_rng(0).choice(list("xyz"), 100))
    examples = dict(zip(frame.id[:15], frame.gold[:15], strict=True))
    graph = hetnet.read(frame, id="id", metadata=["author", "noise"], labels=TREE, examples=examples)
    model = method_class(name)(device=device, **small_options(name, tiny) | options).fit(graph)
    assert space in plot.map(model).layout.title.subtitle.text
    useful = bars(plot.usefulness(model))
    assert useful["author"] > useful["noise"] + 0.3
    assert hetnet.nearest(model, "author", to="tennis").name[0].startswith("tennis")
    model.save(tmp_path)
    assert [trace.name for trace in plot.history(hetnet.load(tmp_path)).data] == curves


def test_a_users_own_method_with_hundreds_of_classes_in_a_dag():
    class Given(ops.Operator):
        writes = (("doc", "score"),)

        def attach(self, graph):
            graph["doc"].score = torch.eye(300)[torch.arange(graph.num_docs) % 290]

    class Own(hetnet.Method):
        def steps(self):
            return [Given()]

    leaves = [{"id": f"c{n}", "parents": [f"p{n % 5}", f"p{n % 3}"]} for n in range(300)]
    texts = [f"word{n % 290} text" for n in range(870)]
    model = Own(device="cpu").fit(hetnet.read(texts, labels=[{"id": f"p{n}"} for n in range(5)] + leaves))
    figure = plot.map(model)
    assert set(by_name(figure)) <= {"class", "p0", "p1", "p2", "p3", "p4"}
    assert len(figure.data[-1].x) == 290 > 45 >= len(figure.layout.annotations)
    figure = plot.taxonomy(model)
    assert sum(figure.data[0].values) == 870
    assert set(figure.data[0].parents) - {""} <= set(figure.data[0].ids)
    assert "10 classes without any" in figure.layout.title.subtitle.text
    result = hetnet.evaluate(model.predict(model.graph_), [f"c{n // 3}" for n in range(870)])
    figure = plot.confusion(result, top=20)
    assert figure.data[0].z.shape == (20, 21)
    np.testing.assert_allclose(figure.data[0].z.sum(1), 1, atol=1e-6)


def test_class_sizes_add_up_the_tree():
    graph = hetnet.read(list("abc"), labels=TREE, examples={0: "lentil", 1: "tomato", 2: "food"})
    sizes = bars(plot.taxonomy(graph))
    assert (sizes["<b>food</b>"], sizes["<b>soup</b>"], sizes["lentil"], sizes["music"]) == (3, 2, 1, 0)
    assert len(plot.taxonomy(graph.taxonomy).data[0].ids) == 1 + len(graph.taxonomy)


def test_confusion_is_scikit_learns():
    gold, said = np.random.default_rng(0).choice(list("abcd"), size=(2, 200))
    result = hetnet.evaluate(pd.DataFrame({"id": range(200), "label": said}), list(gold))
    np.testing.assert_allclose(plot.confusion(result).data[0].z, confusion_matrix(gold, said, normalize="true"), 1e-6)
    assert "ece" not in result
    with pytest.raises(hetnet.InputError, match="no confidences"):
        plot.reliability(result)


def test_reliability_worked_by_hand():
    said = {"label": ["lentil", "soup", "music", "bread", None], "confidence": [1, 0.9, 0.55, 0.55, 0]}
    gold = ["lentil", "tomato", "music", "tennis", "music"]
    result = hetnet.evaluate(pd.DataFrame({"id": range(5), **said}), gold, labels=TREE)
    np.testing.assert_allclose(result.reliability, [[0.5, 0.6, 2, 0.55, 0.5], [0.9, 1, 2, 0.95, 1]])
    assert result["ece"] == pytest.approx(0.05)
    assert list(plot.reliability(result).data[2].y) == [0.5, 1]
    assert plot.confusion(result).layout.xaxis.ticktext[-1] == "<i>no label</i>"


def test_users_text_stays_text_in_a_tiny_corpus():
    column, classes = f"c{HOSTILE}", [{"id": str(n), "name": f"{n}{HOSTILE}"} for n in range(2)]
    frame = pd.DataFrame({"id": [f"{n}{HOSTILE}" for n in range(10)], "text": HOSTILE, column: ["<u>", "$u$"] * 5})
    examples = {frame.id[n]: classes[n]["id"] for n in range(2)}
    vectors = np.eye(2)[[0, 1] * 5]
    graph = hetnet.read(frame, id="id", metadata=column, labels=classes, examples=examples, vectors=vectors)
    model = hetnet.Auto(encoder=None).fit(graph)
    result = hetnet.evaluate(model.predict(graph), [own["id"] for own in classes] * 5)
    figures = [plot.schema(graph), plot.taxonomy(model), plot.taxonomy(graph.taxonomy), plot.confusion(result)]
    figures += [plot.map(model), plot.map(model, colour=column), plot.usefulness(model)]
    figures += [plot.neighbourhood(model, "doc", frame.id[0]), plot.neighbourhood(graph, column, "<u>")]
    for figure in figures:
        text = json.dumps(json.loads(figure.to_json()))
        assert not re.search(r"<script|<a|<u|\$|%\{x", text)
        assert "<script>x</script>" in html.unescape(text)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plot.schema(model), "model.graph_"),
        (lambda model: plot.map(model.graph_), "fitted model"),
        (lambda model: plot.map(model, colour="autor"), "Did you mean 'author'"),
        (lambda model: plot.taxonomy("a,b"), "Pass a model"),
        (lambda model: plot.neighbourhood(model, "class", "z"), "not among the classes"),
        (lambda model: plot.confusion(model), "hetnet.evaluate"),
    ],
)
def test_bad_arguments(model, draw, message):
    with pytest.raises(hetnet.InputError, match=message):
        draw(model)
