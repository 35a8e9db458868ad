"""Models that a release saved must open in every later one, and predict the same.

Run this file to add the fixture of a new method. It leaves the existing ones alone.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from planted import TREE, lettered, worded
from tiny import LANGUAGE_METHODS, planted_model, small_options

import hetnet
from hetnet.methods import METHODS, method_class

FIXTURES = Path(__file__).resolve().parent / "fixtures" / "format-1"
ENCODER = FIXTURES / "encoder"


@pytest.mark.parametrize("name", METHODS)
def test_format_1_opens_and_predicts_the_same(name, device):
    case = json.loads((FIXTURES / f"{name}.json").read_text())
    model = hetnet.load(FIXTURES / name, device=device, encoder=ENCODER if name in LANGUAGE_METHODS else None)
    predictions = model.predict(case["docs"], vectors=case["vectors"])
    np.testing.assert_allclose(predictions.probabilities(), case["probabilities"], atol=2e-3)


def add_fixture(name):
    """Fit on 50 documents, and record the predictions for two of them and five new ones."""
    frame = (lettered if name in LANGUAGE_METHODS else worded)(0, size=55)
    frame = frame.assign(cites=[[f"d{row % 5}", f"book{row % 3}"] for row in range(55)])
    examples = dict(zip(frame.id[:10], frame.gold[:10], strict=True))
    vectors = np.random.default_rng(0).normal(np.eye(8)[np.arange(55) % 5], 0.5).round(2) if name == "auto" else None
    fitted, new = (None, None) if vectors is None else (vectors[:50], vectors[48:].tolist())
    graph = hetnet.read(
        frame[:50], id="id", metadata="author", links="cites", labels=TREE, examples=examples, vectors=fitted
    )
    options = {"encoder": None} if name == "auto" else {"dim": 8, "filters": 4}
    if name in LANGUAGE_METHODS:
        options = small_options(name, ENCODER.name) | {"precision": "float32"}
    model = method_class(name)(device="cpu", **options).fit(graph)
    for step in model.steps_ if name in LANGUAGE_METHODS else ():
        step.relocate(ENCODER.name)  # and not its full path
    model.save(FIXTURES / name)
    docs = frame[48:].drop(columns="gold").to_dict("records")
    probabilities = model.predict(docs, vectors=new).probabilities().astype(float).round(5).to_numpy().tolist()
    (FIXTURES / f"{name}.json").write_text(json.dumps({"docs": docs, "vectors": new, "probabilities": probabilities}))


if __name__ == "__main__":
    os.chdir(FIXTURES)
    if not ENCODER.exists():
        planted_model(ENCODER)
    for name in METHODS:
        if not (FIXTURES / name).exists():
            add_fixture(name)
