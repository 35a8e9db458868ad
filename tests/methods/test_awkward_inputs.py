"""What users of these methods and their peers report going wrong, for all ten methods."""

import logging
import socket

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.transforms as T
from planted import accuracy, lettered, planted, planted_graph
from tiny import small_options

import hetnet
from hetnet import ops
from hetnet.methods import METHODS, method_class
from hetnet.ops.link import senses

DEEP = "food > soup > lentil"
CLASSES = [
    {"id": "food"},
    {"id": "soup", "parents": ["food"]},
    {"id": "food > bread", "name": "bread_and_breadb", "parents": ["food"]},  # a phrase, with underscores
    {"id": DEEP, "name": "lentil", "parents": ["soup"], "keywords": ["lentilb", "nowhere"]},  # ragged, three deep
    {"id": "music", "name": "musics"},  # never occurs
    {"id": "sport > tennis", "name": "Tennis"},
    {"id": "twin", "name": "the tennis"},  # nearly the same name, and no documents
    {"id": "empty", "name": "astronomy"},
]
HUGE = "bread breadb and more. " * 220_000  # 5 MB
ODD = ["", "bread", "bread", "😀😀", "足球比赛", HUGE, "the", "tennis tennisb", "\ud83d tennis", "bread, breadb"]


@pytest.fixture(params=METHODS)
def method(request, tiny, device):
    quick = {"auto": {"encoder": tiny}, "conwea": {"classifier": "cnn", "rounds": 2}}.get(request.param, {})
    options = small_options(request.param, tiny) | quick or {"dim": 16, "per_class": 100, "self_train": False}
    return method_class(request.param)(device=device, **options)


def test_awkward_classes_examples_and_metadata(method, monkeypatch):
    frame = lettered(0, size=300)
    frame = frame[frame.gold.isin([label["id"] for label in CLASSES])].assign(nothing=None)
    frame.loc[::3, "author"] = None  # isolated documents
    bread = frame.id[frame.gold == "food > bread"]
    examples = dict.fromkeys(bread[:12], "food > bread") | {"d1": DEEP, "d3": "sport > tennis", "d4": "music"}
    shuffled = frame.sample(frac=1, random_state=0)
    graph = hetnet.read(shuffled, id="id", labels=CLASSES, examples=examples, metadata=["author", "nothing"])
    levels = {name: logging.getLogger(name).level for name in ("", "hetnet", "transformers")}
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("One device needs no port."))

    predictions = method.fit(graph).predict(graph)
    labels = predictions.to_frame().set_index("id").label
    assert labels[list(examples)].to_dict() == examples
    assert predictions.score.isfinite().all()
    assert accuracy(predictions, shuffled.gold) > 0.5
    assert (labels == "empty").mean() < 0.15
    new = method.predict(frame[:5].assign(id=list("abcde"), author="never seen", nothing="now something"))
    np.testing.assert_allclose(new.score.sum(1), 1, atol=1e-4)
    assert levels == {name: logging.getLogger(name).level for name in levels}
    assert not torch.distributed.is_initialized()


def test_ten_odd_documents_keep_their_rows(method, caplog):
    docs = pd.DataFrame({"id": list("9876543210"), "text": pd.Series(ODD, dtype=object)})
    graph = hetnet.read(docs, id="id", labels="bread,tennis", examples={"0": "bread", "2": "tennis"})
    frame = method.fit(graph).predict(graph).to_frame()
    assert list(frame.id) == list(docs.id)
    assert frame.label.notna().tolist() == [False, *[True] * 9]
    assert "1 of 10 documents" in caplog.text  # the long one isn't cut without notice
    assert method.predict([" ", "!", "zzz"]).to_frame().label.notna().tolist() == [False, True, True]
    assert method.predict([""]).to_frame().label.item() is None
    if "encoder" in method.get_params() and not isinstance(method, hetnet.ConWea):  # which has nothing to learn from
        scores = [method.predict([{"id": "x", "text": text}]).score for text in ("bread", "tennis")]
        assert not scores[0].equal(scores[1]), "The cache gave the result for this id's earlier text."


@pytest.mark.parametrize("seed", range(2))
def test_self_training_does_not_decay(seed):
    frame, vectors = planted(seed, size=1000)
    graph = planted_graph(frame, vectors)
    usual, long = (accuracy(hetnet.Auto(rounds=n).fit(graph).predict(graph), frame.gold) for n in (8, 60))
    assert long > usual - 0.02


def test_a_frequent_word_is_held_and_clustered_by_a_fixed_sample(tiny, monkeypatch):
    held, cluster = [], senses._senses
    monkeypatch.setattr(senses, "_senses", lambda vectors, *rest: held.append(vectors.shape) or cluster(vectors, *rest))
    for count in (20, 400):
        graph = hetnet.read([f"bread tennis {'bread ' * (n % 30)}" for n in range(count)], labels="bread,tennis")
        T.Compose([ops.LinkWords(), ops.PickKeywords(), ops.SplitSenses(encoder=tiny)])(graph)
    assert held[0] == held[1]
