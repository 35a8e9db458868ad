"""What every method promises. A method is enrolled by its entry in `METHODS`."""

import json
import random

import numpy as np
import pytest
import torch
from sklearn.base import clone
from tiny import small_options

import hetnet
from hetnet import ops
from hetnet.analysis.checks import ContractError
from hetnet.analysis.checks.toy_corpus import trial_graph, trial_tables
from hetnet.errors import FormatError, OperatorError
from hetnet.io.recipes import read_recipe
from hetnet.methods import METHODS, method_class
from hetnet.ops.utils.examples import example_leaves
from hetnet.storage.manifest import FORMAT


@pytest.fixture(scope="module")
def graph():
    return trial_graph(trial_tables()[0], vectors=False)


@pytest.mark.parametrize("name", METHODS)
def test_contract(name, device, tiny, graph, tmp_path):
    method = method_class(name)(device=device, **small_options(name, tiny))
    model = hetnet.check_method(method)
    assert not hasattr(method, "steps_")
    assert graph.device.type == "cpu"

    # Ours promise a little more.
    predictions = model.predict(graph)
    frame, table = predictions.to_frame(), predictions.probabilities()
    assert list(frame.columns) == ["id", "label", "name", "labels", "confidence", "top", "source"]
    assert torch.equal(predictions.score, model.graph_["doc"].score.cpu())
    np.testing.assert_allclose(table["food"], table[["bread", "soup"]].sum(axis=1), atol=1e-5)
    for row in frame.itertuples():
        assert row.top[0] == {"label": row.label, "score": pytest.approx(row.confidence, abs=2e-4)}
    assert list(predictions.top(1).label) == list(frame.label)
    rows = [{"text": " ", "author": "nobody"}, {"text": None, "author": "soup-fan-1"}]
    blank, owned = model.predict(rows).to_frame().itertuples()
    assert (blank.label, blank.name, blank.labels, blank.confidence, blank.top) == (None, None, [], 0, [])
    assert (owned.label is None) == ("metadata" in model.ignores or isinstance(model, hetnet.LTRN))  # a text model
    model.save(tmp_path)
    assert hetnet.load(tmp_path, device=device).get_params() == clone(model).get_params()
    if name == "auto" and device != "cpu":  # it has no atomic additions
        assert torch.equal(clone(model).fit(graph).predict(graph).score, predictions.score)


class Centroids(ops.Operator):
    """Right, unless it is given a fault."""

    fault: str = ""

    reads = (("doc", "x"), ("doc", "labelled", "label"))
    writes = (("doc", "score"),)
    sharpness = 1.0

    def learn(self, graph):
        x, (rows, allowed) = graph["doc"].x, example_leaves(graph)
        self.centres_ = allowed.float().T @ x[rows] / 20
        match self.fault:
            case "in place":
                x *= 2
            case "torch":
                self.centres_ += torch.rand(1, device=x.device)
            case "seeds":
                torch.manual_seed(0)
            case "numpy":
                np.random.rand()
            case "python":
                random.random()
            case "unseeded":
                self.centres_ *= 1 + np.random.default_rng().random()
            case "unsaved":
                self.sharpness = 3.0
            case "unsavable":
                self.array_ = np.zeros(3)
            case "text":
                self.texts_ = list(graph["doc"].text)
        self.attach(graph)

    def attach(self, graph):
        x = graph["doc"].x
        if self.fault == "in attach" and graph.num_docs < 10:
            x *= 2
        logit = self.sharpness * (x - x.mean(0) if self.fault == "batch" else x) @ self.centres_.T
        score = logit.softmax(1) * (x.any(1, keepdim=True) | (self.fault == "blank"))
        graph["doc"].score = logit if self.fault == "logits" else score


class Faulty(hetnet.Method):
    fault: str = ""

    def steps(self):
        return [Centroids(fault=self.fault)]


def test_a_sound_method_passes_and_the_caller_keeps_its_random_state():
    state = torch.get_rng_state()
    assert isinstance(hetnet.check_method(Faulty, vectors=True), Faulty)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(hetnet.InputError, match="takes a method"):
        hetnet.check_method(Centroids())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("batch", "depends on its batch"),
        ("in place", r"Centroids.learn changes its input: doc\.x"),
        ("in attach", r"Centroids.attach changes its input: doc\.x"),
        ("torch", "Centroids.learn changes torch's global random state"),
        ("seeds", "Centroids.learn changes torch's global random state"),
        ("numpy", "NumPy's global random state"),
        ("python", "Python's global random state"),
        ("unseeded", "Two fits with one seed differ"),
        ("unsaved", "State is lost in saving"),
        ("unsavable", "after saving and loading.*ndarray"),
        ("text", "holds documents' text"),
        ("blank", "row of zeros"),
        ("logits", "isn't probabilities"),
    ],
)
def test_a_fault_is_named(fault, message):
    with pytest.raises(ContractError, match=message):
        hetnet.check_method(Faulty(fault=fault, device="cpu"), vectors=True)


@pytest.fixture(scope="module")
def model():
    return Faulty().fit(trial_graph(trial_tables()[0], vectors=True))


def test_saving_again_leaves_two_files(model, tmp_path):
    model.save(tmp_path)
    model.save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.glob("[!.]*")) == [".json", ".safetensors"]
    assert json.loads((tmp_path / "model.json").read_text())["format"] == FORMAT


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("*.safetensors", lambda content: content[:-8], "damaged"),
        ("*.json", lambda content: content[:-8], "damaged"),
        ("*.json", lambda content: content.replace(b'"soup"', b'"suop"'), "damaged"),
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
