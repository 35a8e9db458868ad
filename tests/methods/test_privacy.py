"""No saved model lets a sentence be read back. Each test plants one and tries to rebuild it from the files."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from conftest import FIXTURES
from planted import TREE, lettered, worded
from safetensors.numpy import load_file
from tiny import LANGUAGE_METHODS, small_options

import hetnet
from hetnet.methods import BASELINES, METHODS, method_class

# Two sentences of 50 words, in which no word recurs and none is in any other document.
WORDS = ["".join(letters) for letters in np.random.default_rng(0).choice(list("aeioumnprstvz"), (100, 7))]
ONCE, REPEATED = WORDS[:50], WORDS[50:]


def contents(folder):
    """Every list of strings and every tensor in the files."""

    def lists(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        if strings := [child for child in (node if isinstance(node, dict) else children) if isinstance(child, str)]:
            yield strings
        for child in children:
            yield from lists(child)

    (tensors,) = folder.glob("*.safetensors")
    return list(lists(json.loads((folder / "model.json").read_text()))), list(load_file(tensors).values())


def attempts(folder, sentence):
    """Orders of the sentence's words that the files suggest."""
    lists, tensors = contents(folder)
    for strings in lists:
        yield [word for string in strings for word in string.lower().split() if word in sentence]
        rows = [row for row, word in enumerate(strings) if word in sentence]
        for tensor in tensors if len(rows) > len(sentence) // 2 else ():
            if tensor.dtype.kind == "i" and tensor.size:  # It may hold the documents' words by their place in the list.
                yield [strings[row] for row in tensor[np.isin(tensor, rows)][: len(rows)]]
            elif tensor.ndim == 2 and len(tensor) >= len(strings):  # It may hold a vector for each word.
                yield from ([strings[rows[step]] for step in walk] for walk in walks(tensor[rows].astype(float)))


def walks(vectors):
    """From each word, go on to the nearest one that is left. Also sort the words along their main axis."""
    distance = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    for start in range(len(vectors)):
        walk = [start]
        while len(walk) < len(vectors):
            walk.append(min(set(range(len(vectors))) - set(walk), key=distance[walk[-1]].__getitem__))
        yield walk
    yield np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, 0].argsort(kind="stable")


def recovered(folder, sentence):
    """In the best attempt, the share of neighbouring words that stand within two places in the sentence.

    That is 8% by chance, and about 25% for the luckiest of many attempts.
    """
    places = ([sentence.index(word) for word in attempt] for attempt in attempts(folder, sentence))
    return max(sum(0 < abs(a - b) <= 2 for a, b in pairwise(found)) for found in places) / (len(sentence) - 1)


def planted_graph(sentences):
    frame = lettered(0, size=60)
    private = pd.DataFrame([{"id": f"p{row}", "text": " ".join(words)} for row, words in enumerate(sentences)])
    examples = dict(zip(frame.id[:10], frame.gold[:10], strict=True))
    return hetnet.read(pd.concat([private, frame]), id="id", metadata="author", labels=TREE, examples=examples)


@pytest.mark.parametrize("name", [*METHODS, *BASELINES])
def test_a_planted_sentence_cannot_be_rebuilt(name, tiny, tmp_path):
    options = {"encoder": tiny} if name in ("auto", "nearest") else {}
    options = small_options(name, tiny) if name in LANGUAGE_METHODS else options
    if name in ("westclass", "weshclass", "metacat", "himecat"):
        options = {"per_class": 20, "epochs": 1, "self_train_steps": 5}
    if name in ("graphsage", "han", "hgt"):
        options = {"encoder": tiny, "epochs": 1, "least_steps": 1}
    method_class(name)(device="cpu", **options).fit(planted_graph([ONCE, *[REPEATED] * 6])).save(tmp_path)
    assert recovered(tmp_path, ONCE) < 0.35
    assert recovered(tmp_path, REPEATED) < 0.35


def test_nor_after_an_update(tiny, tmp_path):
    hetnet.Auto(encoder=tiny).fit(planted_graph([])).save(tmp_path)
    model = hetnet.load(tmp_path)
    model.update([{"id": id, "text": " ".join(REPEATED)} for id in "ab"])
    model.save(tmp_path)
    assert any(REPEATED[0] in strings for strings in contents(tmp_path)[0])
    assert recovered(tmp_path, REPEATED) < 0.35


def test_the_attempts_succeed_on_format_3_until_an_update_clears_it(tmp_path):
    first = list(dict.fromkeys(worded(0, size=55).text[0].rstrip(".").split()))
    assert recovered(FIXTURES / "format-3" / "auto", first) > 0.9
    model = hetnet.load(FIXTURES / "format-3" / "auto")
    model.update()
    model.save(tmp_path)
    assert recovered(tmp_path, first) < 0.6
