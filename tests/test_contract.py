"""What every method promises. A method is enrolled by its entry in `METHODS`."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import COLUMNS, EXAMPLE
from sklearn.base import clone
from tiny import small_options

import hetnet
from hetnet.errors import FormatError, OperatorError
from hetnet.io.recipes import read_recipe
from hetnet.methods import METHODS, method_class
from hetnet.storage.manifest import FORMAT


@pytest.fixture(scope="module")
def graph(repos):
    cites = [[f"r{row % 40 + 1:03}", f"outside{row % 7}"] for row in range(len(repos))]
    docs = repos.assign(cites=cites, empty=None)
    columns = COLUMNS | {"metadata": ["owner", "topics", "empty"], "links": "cites"}
    return hetnet.read(docs, labels=EXAMPLE / "labels.json", examples=EXAMPLE / "examples.csv", **columns)


@pytest.fixture(scope="module")
def new(new_repos):
    return new_repos.assign(cites=[["r001", "n02", "outside1"]] * len(new_repos), empty=None)


@pytest.fixture(scope="module", params=METHODS)
def model(request, graph, device, tiny):
    return method_class(request.param)(device=device, **small_options(request.param, tiny)).fit(graph)


def test_one_consistent_row_for_each_document(model, graph, repos):
    predictions = model.predict(graph)
    frame, table, taxonomy = predictions.to_frame(), predictions.probabilities(), graph.taxonomy
    assert list(frame.columns) == ["id", "label", "name", "labels", "confidence", "top"]
    assert list(frame.id) == list(repos.id)
    np.testing.assert_allclose(table.iloc[:, taxonomy.leaves].sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(table["ml"], table[["nlp", "vision", "rl"]].sum(axis=1), atol=1e-5)
    for row in frame.itertuples():
        assert row.labels == [taxonomy.ids[step] for step in taxonomy.path(taxonomy.index(row.label))]
        assert row.top[0] == {"label": row.label, "score": pytest.approx(row.confidence, abs=2e-4)}
    assert list(predictions.top(1).label) == list(frame.label)


def test_examples_keep_their_labels(model, graph):
    examples = hetnet.read_table(EXAMPLE / "examples.csv")
    rows = model.predict(graph).to_frame().set_index("id").loc[examples.id]
    assert list(rows.label) == list(examples.label)
    assert (rows.confidence == 1).all()


def test_fitted_documents_get_the_fitted_scores_in_any_company(model, graph, new):
    assert torch.equal(model.predict(graph).score, model.graph_["doc"].score.cpu())
    mixed = model.predict(pd.concat([new[:3], graph.table[::-7]])).probabilities()[3:]
    assert mixed.equals(model.predict(graph).probabilities()[::-7])


def test_fitting_leaves_the_graph_and_global_state_alone(model, graph):
    state = torch.get_rng_state(), np.random.get_state()[1].copy(), torch.get_num_threads()
    again = clone(model).fit(graph)
    assert torch.equal(state[0], torch.get_rng_state())
    assert (state[1] == np.random.get_state()[1]).all()
    assert state[2] == torch.get_num_threads()
    assert "score" not in graph["doc"]
    assert graph.device.type == "cpu"
    if model.device == "cpu" or isinstance(model, hetnet.Auto):  # atomic additions land in any order
        assert torch.equal(again.predict(graph).score, model.predict(graph).score)


def test_a_prediction_does_not_depend_on_its_batch(model, new, cold_cache, monkeypatch):
    together = model.predict(new).probabilities()
    shutil.rmtree(cold_cache, ignore_errors=True)
    monkeypatch.setattr("hetnet.methods.base.CHUNK", 1)
    np.testing.assert_allclose(model.predict(new[::-1]).probabilities()[::-1], together, atol=0.02)


def test_a_new_graph_predicts_as_its_table_does(model, new):
    columns = COLUMNS | {"metadata": ["owner", "topics", "empty"], "links": "cites"}
    as_graph = model.predict(hetnet.read(new, labels="other,classes", **columns))
    assert as_graph.probabilities().equals(model.predict(new).probabilities())


def test_nothing_to_go_on_keeps_its_row(model, repos):
    rows = [{"name": " ", "owner": "nobody", "topics": "never-seen"}, {"name": None, "owner": repos.owner[0]}]
    blank, owned = model.predict(rows).to_frame().itertuples()
    assert (blank.label, blank.name, blank.labels, blank.confidence, blank.top) == (None, None, [], 0, [])
    assert (owned.label is None) == ("metadata" in model.ignores or isinstance(model, hetnet.LTRN))  # a text model


def test_save_and_load_change_nothing(model, graph, new, tmp_path):
    model.save(tmp_path)
    model.save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
    assert json.loads((tmp_path / "model.json").read_text())["format"] == FORMAT
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(text.encode() in saved for text in graph.table.description)
    loaded = hetnet.load(tmp_path, device=model.device)
    assert loaded.get_params() == model.get_params()
    for docs in (graph, new):
        assert loaded.predict(docs).to_frame().equals(model.predict(docs).to_frame())
    on_cpu = hetnet.load(tmp_path, device="cpu").predict(new)
    np.testing.assert_allclose(on_cpu.probabilities(), model.predict(new).probabilities(), atol=0.1)


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("*.safetensors", lambda content: content[:-8], "damaged"),
        ("*.json", lambda content: content[:-8], "damaged"),
        ("*.json", lambda content: content.replace(b'"nlp"', b'"npl"'), "damaged"),
        ("*.json", lambda content: content.replace(b'"format": %d' % FORMAT, b'"format": 99'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, tmp_path, pattern, change, message):
    model.save(tmp_path)
    path = next(tmp_path.glob(pattern))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(FormatError, match=message):
        hetnet.load(tmp_path)


def test_saving_spares_a_folder_of_other_things(model, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(hetnet.InputError, match="other files"):
        model.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize("name", METHODS)
def test_options(name, graph):
    method = method_class(name)
    method(**read_recipe("paper", name)).check_params()
    with pytest.raises(TypeError):
        method(0)
    with pytest.raises(OperatorError, match="fit"):
        method().predict(graph)
    with pytest.raises(hetnet.InputError, match=r"'seed'.*whole number"):
        method(seed="x").fit(graph)
