"""The summaries, as IPython's formatter asks for them."""

import re

import numpy as np
import pytest
from conftest import FIXTURES
from IPython.core.formatters import DisplayFormatter
from planted import planted, planted_graph
from tiny import LANGUAGE_METHODS

import hetnet
from hetnet.methods import METHODS, method_class

TAGS = {"div", "p", "strong", "table", "thead", "tbody", "tr", "th", "td"}


def shown(value):
    """The summary's text, once it is known to have only our own tags."""
    html = DisplayFormatter().format(value)[0]["text/html"]
    assert set(re.findall(r"</?([^\s>]+)", html)) <= TAGS
    assert len(html) < 20_000
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_each_object_tells_its_facts():
    frame, vectors = planted(0, size=200)
    graph = planted_graph(frame, vectors, metadata="author", links="cites")
    model = hetnet.Auto(encoder=None).fit(graph)
    predictions = model.predict(graph)
    largest, doubtful = predictions.sizes().iloc[0], predictions.ids[predictions.confidence.argmin()]
    result = hetnet.evaluate(predictions, list(frame.gold))
    assert "doc has author 200" in shown(graph)
    assert "doc similar doc" in shown(model.graph_)
    assert "4 classes" in shown(graph.taxonomy)
    assert f"author {model.usefulness_['doc has author']:.2f}" in shown(model)
    assert "encoder=None" in shown(model)
    assert f"{largest['name']} {largest['documents']}" in shown(predictions)
    assert f"confidence {doubtful} " in shown(predictions)
    assert f"macro_f1 {result['macro_f1']:.3f}" in shown(result)
    assert "u0-" in shown(model.explain(label="a"))
    assert "probability" in shown(model.explain("d50"))
    assert "of 200 labels changed" in shown(model.update(examples={"d50": "a"}))


def test_a_graph_is_shown_without_building_its_words():
    graph = hetnet.read(["rye loaf", "late goal"], labels=["food", "sport"])
    assert "2 documents" in shown(graph)
    assert "word" not in graph.node_types
    assert shown(hetnet.HetGraph()) == "HetGraph"


@pytest.mark.parametrize("name", METHODS)
def test_every_method_unfitted_and_loaded(name):
    assert "not fitted Options: seed=3 Steps:" in shown(method_class(name)(seed=3))
    model = hetnet.load(
        FIXTURES / "format-3" / name, encoder=FIXTURES / "encoder" if name in LANGUAGE_METHODS else None
    )
    assert "loaded, fitted on 50 documents" in shown(model)


def test_a_bad_option_is_told_rather_than_raised():
    assert "It takes" in shown(hetnet.Auto(effort="most"))


def test_many_classes_stay_small_and_markup_stays_text():
    names = [f"<script>{number}</script><!--" for number in range(500)]
    rows = [{"id": f"<b>{row}", "<i>": "<img src=x onerror=alert(1)>"} for row in range(500)]
    examples = {row["id"]: name for row, name in zip(rows, names, strict=True)}
    vectors = np.random.default_rng(0).normal(size=(500, 8))
    labels = [{"name": name} for name in names]
    graph = hetnet.read(rows, id="id", metadata="<i>", labels=labels, examples=examples, vectors=vectors)
    model = hetnet.Auto(encoder=None, rounds=1).fit(graph)
    predictions = model.predict(graph)
    for value in (
        graph,
        graph.taxonomy,
        model,
        predictions,
        hetnet.evaluate(predictions.to_frame().assign(source="model"), examples),
    ):
        assert "&lt;script&gt;" in shown(value)
    assert "and 476 more" in shown(graph.taxonomy)
