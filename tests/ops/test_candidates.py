"""Candidates, sparse products and the approximate search, against their dense and exact counterparts."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.overrides import TorchFunctionMode

import hetnet
from hetnet import ops
from hetnet.graph.sparse import Sparse, chosen_products
from hetnet.ops.maths import sigma_points
from hetnet.ops.score import candidates
from hetnet.ops.self_train import example_correction as correction
from hetnet.ops.utils.knn import Cells, nearest
from hetnet.text import words

LEAVES, FAMILIES = 60, 6


def corpus(size, leaves=LEAVES, noise=1.3):
    """Documents around their leaves, with telling words and authors and a useless column."""
    rng, gold = np.random.default_rng(0), np.arange(size) % leaves
    vectors = rng.normal(size=(leaves, 24))[gold] + noise * rng.normal(size=(size, 24))
    said = np.where(rng.random((size, 6)) < 0.25, gold[:, None], leaves + rng.integers(40, size=(size, 6)))
    frame = pd.DataFrame({"id": [f"d{row}" for row in range(size)], "gold": [f"c{leaf}" for leaf in gold]})
    frame["text"] = [" ".join(f"w{word}" for word in row) for row in said]
    frame["author"] = [f"a{a}" for a in np.where(rng.random(size) < 0.6, gold, rng.integers(leaves, size=size))]
    frame["source"] = rng.choice(["web", "phone"], size)
    return frame, vectors


def graph_of(frame, vectors, leaves=LEAVES, shots=2, examples=(), **options):
    labels = [{"id": f"f{family}", "name": f"f{family}"} for family in range(FAMILIES)]
    labels += [
        {"id": f"c{leaf}", "name": f"c{leaf}", "parents": [f"f{leaf % FAMILIES}", f"f{leaf // 7 % FAMILIES}"]}
        for leaf in range(leaves)
    ]
    given = dict(zip(frame.id[: shots * leaves], frame.gold, strict=False)) | dict(examples)
    return hetnet.read(
        frame, id="id", metadata=["author", "source"], labels=labels, examples=given, vectors=vectors, **options
    )


def as_sparse(dense):
    row, col = dense.nonzero().T
    order = torch.randperm(len(row), generator=torch.Generator().manual_seed(0))
    return Sparse(row[order], col[order], dense[row, col][order], dense.shape)


@pytest.fixture(scope="module")
def fitted(device):
    frame, vectors = corpus(1300)
    graph = graph_of(frame[:1200], vectors[:1200], examples={"d700": "f2"}, allow_none=True)
    return frame, vectors, graph, hetnet.Auto(encoder=None, candidates=8, device=device).fit(graph)


@pytest.mark.parametrize("rows", [0, 7, 9000])
def test_chosen_entries_of_products_are_the_dense_ones(rows, device):
    generator = torch.Generator().manual_seed(rows)
    left, right = (torch.randn(shape, generator=generator).to(device) for shape in ((rows, 12), (12, 70)))
    left *= left > 0
    right *= right.abs() < torch.linspace(0, 4, 12, device=device)[:, None]  # from an empty row to a full one
    columns = torch.randint(70, (rows, 4), generator=generator).to(device)  # with repeats
    product = left @ right
    torch.testing.assert_close(as_sparse(left).times_at(as_sparse(right), columns), product.gather(1, columns))
    torch.testing.assert_close(chosen_products(left, right.T, columns), product.gather(1, columns))
    torch.testing.assert_close((as_sparse(left) @ as_sparse(right)).dense(), product)
    row = torch.arange(rows, device=device)[:, None]
    torch.testing.assert_close(as_sparse(product).at(row, columns), product.gather(1, columns))


def test_sigma_points_have_the_mean_and_covariance_of_the_documents(device):
    x = (torch.randn(500, 9, generator=torch.Generator().manual_seed(0)) * torch.arange(9) + 1).to(device)
    points = sigma_points(x)
    torch.testing.assert_close(points.mean(0), x.mean(0))
    torch.testing.assert_close(points.T.cov(correction=0), x.T.cov(correction=0), atol=1e-3, rtol=1e-3)


def test_cells_that_are_all_probed_find_the_exact_neighbours(device, monkeypatch):
    vectors = torch.nn.functional.normalize(torch.tensor(corpus(400)[1], dtype=torch.float32, device=device))
    own = torch.arange(400, device=device)
    cosine, row = Cells(probes=40).fit(vectors, own).nearest(vectors, vectors, 5, own)
    exact = nearest(vectors, vectors, 5, own)
    torch.testing.assert_close(cosine, exact[0])
    assert (row == exact[1]).float().mean() > 0.999
    monkeypatch.setattr("hetnet.ops.utils.knn.COMPILED_FROM", 0)
    torch.testing.assert_close(nearest(vectors, vectors, 5, own), exact)


def test_candidates_give_nearly_the_labels_of_all_leaves(fitted, device):
    frame, vectors, graph, _ = fitted  # With two examples a leaf, it takes 16 candidates to include the right one.
    model, every = (hetnet.Auto(encoder=None, candidates=most, device=device).fit(graph) for most in (16, None))
    assert model.results_["score"].shape == (1200, 16) and "candidate" not in every.results_
    for docs, x in ((frame[:1200], vectors[:1200]), (frame[1200:], vectors[1200:])):
        few, full = (m.predict(docs, vectors=x).to_frame() for m in (model, every))
        accuracy, whole = ((answer.label.to_numpy() == docs.gold.to_numpy()).mean() for answer in (few, full))
        assert whole > 0.7 and accuracy > whole - 0.04
        assert few.confidence.mean() == pytest.approx(full.confidence.mean(), abs=0.06)
    assert model.usefulness_ == pytest.approx(every.usefulness_, abs=0.1)
    assert model.usefulness_["doc has source"] < 0.02


def test_examples_and_the_catch_all_are_always_candidates(fitted):
    frame, _, graph, model = fitted
    candidate, ids = model.results_["candidate"].cpu(), np.array(graph.taxonomy.ids)
    assert (candidate.sort().values.diff() > 0).all()
    assert (ids[candidate] == "none").any(1).all()
    assert (ids[candidate[:120]] == frame.gold[:120].to_numpy(str)[:, None]).any(1).all()
    assert model.predict(graph).probabilities().loc["d700", "f2"] == pytest.approx(1)


def test_a_model_with_candidates_saves_and_labels_each_document_on_its_own(fitted, tmp_path, device):
    frame, vectors, _, model = fitted
    model.save(tmp_path / "model")
    together = model.predict(frame[1200:], vectors=vectors[1200:]).probabilities()
    alone = hetnet.load(tmp_path / "model", device=device).predict(frame[1205:1206], vectors=vectors[1205:1206])
    np.testing.assert_allclose(alone.probabilities(), together[5:6], atol=1e-4)


def test_a_model_with_candidates_explains_suggests_and_updates(fitted, tmp_path, device):
    frame, vectors, _, model = fitted
    evidence = model.explain(label="c5").evidence.groupby("kind").item.first()
    assert (evidence["word"], evidence["author"]) == ("w5", "a5")
    row = frame[200:1200].query("gold == 'c5' and author == 'a5'").index[0]
    explanation = model.explain(frame.id[row])
    assert explanation.label == "c5" and "a5" in explanation.evidence.item.tolist()
    absent = next(leaf for leaf in model.taxonomy_.leaves if leaf not in model.results_["candidate"][row])
    with pytest.raises(hetnet.HetnetError, match="8 candidates"):
        model.explain(frame.id[row], label=model.taxonomy_.ids[absent])
    assert len(model.suggest(5)) == 5
    model.save(tmp_path / "model")
    update = hetnet.load(tmp_path / "model", device=device).update(frame[1200:], vectors=vectors[1200:])
    assert update.added == 100 and update.predictions.score.shape == (1300, 8)


def test_a_large_input_makes_nothing_as_large_as_documents_by_leaves(monkeypatch, device):
    class Largest(TorchFunctionMode):
        size = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.untyped_storage().nbytes() if isinstance(result, torch.Tensor) else 0)
            return result

    frame, vectors = corpus(3000, leaves=1000, noise=0.5)
    graph = graph_of(frame, vectors, leaves=1000, shots=1)
    monkeypatch.setattr(candidates, "MOST_DENSE_PAIRS", 1000)
    monkeypatch.setattr(correction, "EXACT", 100)
    monkeypatch.setattr("hetnet.ops.utils.knn.PRODUCTS_AT_ONCE", {device: 1000})
    monkeypatch.setattr("hetnet.ops.utils.knn.CROWD_SAMPLE", 100)
    monkeypatch.setattr("hetnet.ops.self_train.voters.SAMPLE_SCORES", 1000)
    monkeypatch.setattr("hetnet.graph.sparse.GPU_GATHER_SIZE", 100_000)

    class TopDown(hetnet.Auto):
        def steps(self):
            return [ops.PickCandidates(exact=100) if type(s) is ops.PickCandidates else s for s in super().steps()]

    with Largest() as largest:
        model = TopDown(encoder=None, device=device, rounds=2, multi_label=True, parent_below=0.01).fit(graph)
    assert model.step(ops.PickCandidates).cells_ and largest.size < 3000 * 1000
    assert (model.predict(graph).to_frame().label == frame.gold).mean() > 0.9


def test_words_counted_in_parts_are_those_counted_at_once(monkeypatch):
    texts = ["", *corpus(50)[0].text, "Café, CAFÉ! 東京 e\u0301"]
    whole = words.count_words(texts)
    monkeypatch.setattr(words, "PART", 7)
    parts = words.count_words(texts)
    assert whole[0].tolist() == parts[0].tolist() == sorted(whole[0])
    assert {"café", "東", "京", "é"} <= set(whole[0])
    assert sorted(zip(*whole[1], whole[2], strict=True)) == sorted(zip(*parts[1], parts[2], strict=True))


def test_classes_with_few_documents_survive_a_coarse_column_and_examples_of_some():
    kinds = ["boat", "chair", "wallet", "mirror", "lamp", "guitar", "kettle", "jacket", "bicycle", "clock"]
    sorts = ["steel", "green", "cotton", "cheap", "electric", "antique", "folding", "wooden", "tiny", "red"]
    rng = np.random.default_rng(0)
    kind, sort = (pd.Series(rng.choice(names, 400)) for names in (kinds, sorts))
    frame = pd.DataFrame({"label": kind + " > " + sort + " " + kind, "shop": kind + rng.choice(["0", "1"], 400)})
    frame["text"] = rng.choice(["Selling my ", "Wanted: ", "For sale, a nice "], 400) + sort + " " + kind
    labels = {kind: [f"{sort} {kind}" for sort in sorts] for kind in kinds}
    graph = hetnet.read(frame, labels=labels, metadata="shop", examples=frame.label[:12])
    assert (hetnet.Auto().fit(graph).predict(graph).to_frame().label == frame.label).mean() > 0.85
