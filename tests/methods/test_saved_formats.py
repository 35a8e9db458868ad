"""Models that a release saved must open in every later one, and predict the same.

To add fixtures in the present format, run this file with `PYTHONPATH=tests` and the methods' names.
It leaves the existing ones alone. The name `candidates` is an Auto that scores only some of the leaves.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import ENCODER, FIXTURES
from planted import TREE, lettered, worded
from tiny import LANGUAGE_METHODS, small_options

import hetnet
from hetnet.methods import BASELINES, METHODS, method_class
from hetnet.storage.manifest import FORMAT

CASES = sorted(str(path.relative_to(FIXTURES).with_suffix("")) for path in FIXTURES.glob("format-*/*.json"))


@pytest.mark.parametrize("case", CASES)
def test_saved_models_open_and_predict_the_same(case, device):
    recorded, reads = json.loads((FIXTURES / f"{case}.json").read_text()), Path(case).name in LANGUAGE_METHODS
    model = hetnet.load(FIXTURES / case, device=device, encoder=ENCODER if reads else None)
    predictions = model.predict(recorded["docs"], vectors=recorded["vectors"])
    np.testing.assert_allclose(predictions.probabilities(), recorded["probabilities"], atol=2e-3)


def test_every_method_has_a_fixture():
    assert {Path(case).name for case in CASES} >= {*METHODS, *BASELINES}


@pytest.mark.parametrize("case", ["format-3/auto", "format-3/candidates"])
def test_a_saved_auto_can_be_explained_updated_and_saved_again(case, tmp_path):
    model, recorded = hetnet.load(FIXTURES / case), json.loads((FIXTURES / f"{case}.json").read_text())
    assert str(model.explain(doc=recorded["docs"][-1], vectors=recorded["vectors"][-1:]))
    assert len(model.suggest(3)) == 3
    assert len(model.update(examples={"d20": model.taxonomy_.ids[-1]}).predictions) == 50
    model.save(tmp_path)
    assert hetnet.load(tmp_path).results_["label"].equal(model.results_["label"])


def add_fixture(name, folder):
    """Fit on 50 documents, and record the predictions for two of them and five new ones."""
    frame = (lettered if name in LANGUAGE_METHODS else worded)(0, size=55)
    frame = frame.assign(cites=[[f"d{row % 5}", f"book{row % 3}"] for row in range(55)])
    examples = dict(zip(frame.id[:10], frame.gold[:10], strict=True))
    networks = {name: {"encoder": None, "dim": 8, "dropout": 0.1} for name in ("graphsage", "han", "hgt")}
    own = name in ("auto", "candidates", "nearest", *networks)
    vectors = np.random.default_rng(0).normal(np.eye(8)[np.arange(55) % 5], 0.5).round(2) if own else None
    fitted, new = (None, None) if vectors is None else (vectors[:50], vectors[48:].tolist())
    graph = hetnet.read(
        frame[:50], id="id", metadata="author", links="cites", labels=TREE, examples=examples, vectors=fitted
    )
    options = {"encoder": None} if own else {"dim": 8, "filters": 4}
    options = {"tfidf": {}, "metapath2vec": {"dim": 8}, "textgcn": {"dim": 8}, **networks}.get(name, options)
    if name in LANGUAGE_METHODS:
        options = small_options(name, ENCODER.name) | {"precision": "float32"}
    kind = partial(hetnet.Auto, candidates=3) if name == "candidates" else method_class(name)
    model = kind(device="cpu", **options).fit(graph)
    for step in model.steps_ if name in LANGUAGE_METHODS else ():
        step.relocate(ENCODER.name)  # and not its full path
        if isinstance(step, hetnet.ops.Prepare):
            step.step = step.step.clone()
    model.save(folder / name)
    docs = frame[48:].drop(columns="gold").to_dict("records")
    probabilities = model.predict(docs, vectors=new).probabilities().astype(float).round(5).to_numpy().tolist()
    (folder / f"{name}.json").write_text(json.dumps({"docs": docs, "vectors": new, "probabilities": probabilities}))


if __name__ == "__main__":
    folder = FIXTURES / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    os.chdir(ENCODER.parent)
    for name in sys.argv[1:]:
        if not (folder / name).exists():
            add_fixture(name, folder)
