"""`predict` warns once when new documents are unlike the fitted ones, and not otherwise."""

import numpy as np
import pytest
from planted import TREE, lettered, planted, planted_graph

import hetnet

FRAME, VECTORS = planted(0, size=4000, signal=6)
VECTORS[3::4] *= np.where(np.arange(16) == 3, 1, 2)  # The class `d` is more diffuse than the others.


@pytest.fixture(scope="module")
def model():
    return hetnet.Auto(encoder=None, device="cpu").fit(planted_graph(FRAME[:1000], VECTORS[:1000]))


def warnings(caplog):
    return [message for message in caplog.messages if "no longer look like" in message]


@pytest.mark.parametrize("rows", [slice(1000, 1001), slice(1000, 1020), slice(1000, None), slice(1003, None, 4)])
def test_documents_like_the_fitted_ones_raise_no_warning(model, caplog, rows):
    model.predict(FRAME[rows], vectors=VECTORS[rows])
    assert not warnings(caplog)


def test_an_unseen_class_is_noticed_even_among_fitted_documents(model, caplog, tmp_path):
    vectors = VECTORS[:1300].copy()
    vectors[1000::5] = np.roll(vectors[1000::5], 8, 1)
    model.save(tmp_path)
    hetnet.load(tmp_path).predict(FRAME[:1300], vectors=vectors)
    (message,) = warnings(caplog)
    assert "of the 300 new ones" in message


def test_a_stream_is_judged_as_a_whole(tiny, caplog, monkeypatch, tmp_path):
    model = hetnet.Auto(encoder=tiny, precision="float32", device="cpu").fit(hetnet.read(lettered(0), labels=TREE))
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 10)
    hetnet.predict_file(model, lettered(1, size=30, topical=0).text.tolist(), tmp_path / "out.csv")
    (message,) = warnings(caplog)
    assert "of the 30 new ones" in message
