"""Evaluation, queries, plots and the report where documents keep only candidates, and where not all can be shown."""

import numpy as np
import pandas as pd
import pytest
from test_report import no_plotly_script, table_of, text_of  # noqa: F401

import hetnet
from hetnet import ops, plot
from hetnet.methods.predictions import Predictions

SIZE, LEAVES = 360, 24
LABELS = [
    *({"id": f"p{n}"} for n in range(4)),
    *({"id": f"c{n}", "parents": [f"p{n % 4}", f"p{n % 3}"]} for n in range(LEAVES)),
]


@pytest.fixture(scope="module")
def corpus():
    random, own = np.random.default_rng(0), np.arange(SIZE) % LEAVES
    frame = pd.DataFrame(
        {
            "id": [f"d{row}" for row in range(SIZE)],
            "text": [f"topic{label} filler{random.integers(30)}" for label in own],
            "user": [f"u{label}-{random.integers(2)}" for label in own],
            "noise": random.choice(list("xyz"), SIZE),
            "gold": [f"c{label}" for label in own],
        }
    )
    return frame, random.normal(4 * np.eye(32)[own])


@pytest.fixture(scope="module")
def graph(corpus):
    frame, vectors = corpus
    examples = dict(zip(frame.id[:72], frame.gold[:72], strict=True))
    return hetnet.read(frame, id="id", metadata=["user", "noise"], labels=LABELS, examples=examples, vectors=vectors)


@pytest.fixture(scope="module")
def model(graph, device):
    model = hetnet.Auto(encoder=None, candidates=8, multi_label=True, device=device).fit(graph)
    assert model.predict(graph).candidate.shape == (SIZE, 8)
    return model


@pytest.fixture(autouse=True)
def no_table_of_all_classes(monkeypatch):
    monkeypatch.setattr(Predictions, "probabilities", lambda self: pytest.fail("documents by classes"))


def test_predictions_score_as_their_table_does_in_any_blocks(model, graph, corpus, monkeypatch):
    predictions, gold = model.predict(graph), [*corpus[0].gold[:200], *corpus[0].gold[199:-1]]
    expected = hetnet.evaluate(predictions.to_frame(), gold, labels=LABELS)
    monkeypatch.setattr("hetnet.analysis.evaluation.DOCS_PER_BATCH", 100)
    for result in (hetnet.evaluate(predictions, gold), hetnet.evaluate(predictions, gold, labels=LABELS[::-1])):
        assert result["accuracy"] == expected["accuracy"] == pytest.approx((200 - 72) / (SIZE - 72), abs=0.03)
        assert result["example_f1"] == pytest.approx(expected["example_f1"])
    assert dict(hetnet.evaluate(predictions, gold)) == pytest.approx(dict(expected))


def test_a_large_crosstab_is_sparse_and_holds_the_same(model, monkeypatch):
    expected = [hetnet.crosstab(model, "user", shares=shares) for shares in (False, True)]
    monkeypatch.setattr("hetnet.analysis.queries.MOST_CELLS", 10)
    for shares, dense in enumerate(expected):
        pd.testing.assert_frame_equal(hetnet.crosstab(model, "user", shares=bool(shares)).sparse.to_dense(), dense)


def test_a_map_of_a_sample_counts_all_documents_and_marks_the_largest_classes(model, graph, monkeypatch):
    monkeypatch.setattr("hetnet.analysis.plot.document_map.MOST_DRAWN", 100)
    monkeypatch.setattr("hetnet.analysis.plot.document_map.MOST_MARKED", 5)
    figure, predictions = plot.map(model, most=100, colour="confidence"), model.predict(graph)
    label, largest = predictions.to_frame().set_index("id").label, predictions.sizes().iloc[0]
    assert figure.layout.title.subtitle.text.startswith("100 of 360 documents")
    assert len(figure.data[-1].x) == 5
    assert figure.data[-1].hovertext[0].endswith(f"<b>{largest['name']}</b><br>{largest.documents} documents")
    drawn = figure.data[0]
    ids, at = [text.split(" · ")[1].split("<")[0] for text in drawn.hovertext], drawn.x + 1j * drawn.y
    closest = np.abs(at[:, None] - at).argsort(1)[:, 1]
    assert (label[ids].to_numpy() == label[ids].to_numpy()[closest]).mean() > 0.4


def test_classes_that_are_not_drawn_count_for_their_parents(model, monkeypatch):
    monkeypatch.setattr("hetnet.analysis.plot.taxonomy_tree.MOST_DRAWN", 10)
    monkeypatch.setattr("hetnet.analysis.plot.taxonomy_tree.MOST_BARS", 5)
    figure = plot.taxonomy(model)
    tiles = figure.data[0]
    assert (len(tiles.ids), sum(tiles.values)) == (11, SIZE)
    assert set(tiles.parents) - {""} <= set(tiles.ids)
    assert "the 10 largest are drawn" in figure.layout.title.subtitle.text


def test_candidates_place_documents_and_weigh_columns_without_vectors(model, graph, monkeypatch):
    class Given(ops.Operator):
        writes = (("doc", "score"),)

        def attach(self, graph):
            graph["doc"].update({name: model.results_[name].to(graph.device) for name in ("score", "candidate")})

    class Own(hetnet.Method):
        def steps(self):
            return [Given()]

    monkeypatch.setattr("hetnet.analysis.plot.training.SKETCH_DIMENSIONS", 8)
    own = Own(device=model.device).fit(graph)
    assert all(int(id[1:]) % LEAVES == 5 for id in hetnet.nearest(own, "doc", to=("class", "c5"), top=5).name)
    user, noise = plot.usefulness(own).data[0].x
    assert user > 0.8 > 0.2 > noise


@pytest.mark.usefixtures("no_plotly_script")
def test_a_report_that_cannot_hold_everything_says_so(model, graph, tmp_path, monkeypatch):
    predictions = model.predict(graph)
    flags = [{"kind": "unfit", "classes": [], "documents": [f"d{n}"], "message": f"flag {n}."} for n in range(5)]
    monkeypatch.setattr("hetnet.analysis.html.jinja.flags", lambda model: flags)
    monkeypatch.setattr("hetnet.analysis.report.contents.MOST_FLAGS", 2)
    monkeypatch.setattr("hetnet.analysis.report.contents.MOST_LISTED", 3)
    monkeypatch.setattr(hetnet.Auto, "predict", lambda *_, **__: pytest.fail("predicted again"))
    path = hetnet.report(model, tmp_path / "r.html", graph, predictions=predictions, most=40)
    table, text, frame = table_of(path), text_of(path), predictions.to_frame(top=3).set_index("id")
    assert len(table["id"]) == 40
    assert {"d0", "d1", *frame.index[predictions.confidence.numpy().argsort(kind="stable")[:20]]} <= set(table["id"])
    rows, ids = frame.loc[table["id"]], model.taxonomy_.ids
    assert [[ids[label] for label, _ in top] for top in table["top"]] == [[o["label"] for o in t] for t in rows.top]
    assert [[ids[label] for label in path] for path in table["path"]] == list(rows.labels)
    assert dict(table["columns"])["user"] == [[user] for user in graph.table.set_index("id").user[table["id"]]]
    assert "holds 40 of the 360 documents" in text
    assert "the 3 largest; 21 more" in text
    assert "3 unfit" in text
    assert "flag 2." not in text
    assert f"topic{predictions.sizes().index[0][1:]} " in text.split("Top words")[1].split("user")[0]
    assert "noise" not in text.split("Top words")[1]


def test_the_classifier_predicts_from_candidates(corpus):
    frame, vectors = corpus
    vectors = np.vstack([vectors, np.zeros(32)])
    fitted = hetnet.Classifier(hetnet.Auto(encoder=None, candidates=8), shots=3).fit(vectors[:-1], frame.gold)
    said = fitted.predict(vectors)
    assert (said[:-1] == frame.gold).mean() > 0.8
    assert said[-1] == fitted.classes_[fitted.class_prior_.argmax()]
    np.testing.assert_allclose(fitted.class_prior_, 1 / LEAVES, atol=0.02)


def test_inspect_counts_words_alike_in_blocks(corpus, graph, monkeypatch):
    monkeypatch.setattr("hetnet.analysis.inspect.TEXTS_PER_BATCH", 100)
    found = hetnet.inspect(corpus[0]).graph
    assert found.loc["word"].tolist() == [LEAVES + 30, graph["doc", "contains", "word"].num_edges]
