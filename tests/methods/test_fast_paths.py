"""The published methods' fast paths give what the plain ones do, and what can't fit is refused."""

import numpy as np
import pytest
import torch
from planted import TREE, accuracy, lettered
from tiny import random_model, save, small_options
from tokenizers import AddedToken

import hetnet
from hetnet import ops
from hetnet.graph.keys import CANDIDATE, PARENT_OF
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.methods import METHODS, method_class
from hetnet.ops.nn.class_matcher import Matcher, matching_loss
from hetnet.ops.nn.cnn_han import Cnn, Texts, initialised
from hetnet.ops.utils.hierarchy import along_paths
from hetnet.ops.utils.segments import ranks_in_runs, ranks_within, split_by_size
from hetnet.text.encoders.contextual import MaskedModel
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.finetuning.pooling import pooled, restored
from hetnet.text.finetuning.trainer import Tuner
from hetnet.text.inference.subwords import Subwords
from hetnet.text.passages import Passages

TEXTS = ["Bread,  soup and xyz.", "", " tennis\tsoup <mask> ", "!?", "a 漢字 b [MASK]", "music wb " * 20]


def deep_graph(device, docs=12):
    """Twelve levels of 50 classes, each with up to two parents, and random vectors."""
    rng = np.random.default_rng(0)
    parents = [() if n < 50 else tuple(map(str, (n // 50 - 1) * 50 + rng.integers(20, size=2))) for n in range(600)]
    labels = Taxonomy(Label(str(n), f"c{n}", above) for n, above in enumerate(parents))
    graph = hetnet.read([f"text {n}" for n in range(docs)], labels=labels)
    graph["doc"].x, graph["label"].x = (torch.tensor(rng.normal(size=(n, 8))).float() for n in (docs, 600))
    return graph.to(device)


def test_classes_are_added_below_ones_that_were_just_added():
    taxonomy = Taxonomy([Label("a", "a")]).extended(["a > x", "b", "B > y", "y > z", Label("c", "c", ("x",))])
    assert [taxonomy.path_name(leaf) for leaf in taxonomy.leaves] == ["b > y > z", "a > x > c"]
    with pytest.raises(hetnet.InputError, match="exists"):
        taxonomy.extended(["new", "NEW"])


def test_runs_are_ranked_and_cut():
    group = torch.repeat_interleave(torch.tensor([3, 0, 700, 1, 40]))
    score = torch.randint(9, group.shape, generator=torch.Generator().manual_seed(0)).float()
    assert torch.equal(ranks_in_runs(group, score), ranks_within(group, score))
    assert [part.tolist() for part in split_by_size(torch.tensor([2, 2, 9, 0, 1]), 4)] == [[0, 1], [2], [3, 4]]


@pytest.mark.parametrize("upwards", [False, True])
def test_values_pass_along_a_dag_in_one_sweep(upwards, device):
    graph = deep_graph(device)
    values, children = graph["label"].x, graph.matrix(PARENT_OF)
    total = along_paths(graph, values, 0.5, upwards)
    torch.testing.assert_close(total, values + 0.5 * ((children if upwards else children.T).normalised() @ total))


def test_the_beam_bounds_a_deep_search_however_the_work_is_cut(device, monkeypatch):
    graph = deep_graph(device)
    whole = ops.Explore(beam=3)(graph)[CANDIDATE]
    doc, label = whole.edge_index
    assert (doc * 12 + label // 50).bincount().max() == 3
    monkeypatch.setattr("hetnet.ops.supervise.taxonomy_search.DOCUMENTS", {"cpu": 5, "cuda": 5})
    monkeypatch.setattr("hetnet.ops.supervise.taxonomy_search.PAIRS", {"cpu": 40, "cuda": 40})
    parts = ops.Explore(beam=3)(graph)[CANDIDATE]
    assert torch.equal(parts.edge_index, whole.edge_index)
    torch.testing.assert_close(parts.lead, whole.lead, atol=1e-4, rtol=0)


def test_a_sample_of_classes_estimates_the_loss_over_all(device, monkeypatch):
    monkeypatch.setattr("hetnet.ops.nn.class_matcher.SAMPLED_CLASSES", 60)
    graph, generator = deep_graph(device), torch.Generator(device).manual_seed(0)
    matcher = initialised(lambda: Matcher(8, 600, gnn=True), generator)
    matcher.start(graph["label"].x / 30, graph.matrix(PARENT_OF).T, 0.0, generator)
    targets = (torch.arange(600, device=device) < 9).float().expand(12, -1)

    def loss():
        return float(matching_loss(matcher, graph["doc"].x @ matcher()[0].detach().T, targets).sum())

    exact, every, estimates = loss(), matcher()[0], []
    for _ in range(20):
        matcher.draw(targets[0])
        estimates.append(loss())
    assert np.mean(estimates) == pytest.approx(exact, rel=0.05)
    torch.testing.assert_close(matcher()[0], every[matcher.sample[0]], atol=1e-4, rtol=0)


def test_taxoclass_learns_from_samples_of_the_classes(tiny, device, monkeypatch):
    monkeypatch.setattr("hetnet.ops.nn.class_matcher.MOST_CLASSES", 6)
    monkeypatch.setattr("hetnet.ops.nn.class_matcher.SAMPLED_CLASSES", 6)
    frame = lettered(0, size=150)
    graph = hetnet.read(frame, id="id", labels=TREE, examples={"d0": "food"})
    model = hetnet.TaxoClass(device=device, **small_options("taxoclass", tiny)).fit(graph)
    assert accuracy(model.predict(graph), frame.gold) > 0.8


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"auto"}))
def test_what_cannot_fit_is_refused_before_any_work(name, tiny, monkeypatch):
    frame = lettered(0, size=20)
    graph = hetnet.read(frame, id="id", labels=TREE, examples=dict(zip(frame.id[:5], TREE, strict=True)))
    monkeypatch.setattr("hetnet.ops.utils.memory.memory", lambda _: 100)
    monkeypatch.setattr(ops.Operator, "fit_transform", None)
    with pytest.raises(hetnet.InputError, match=r"for 20 documents and 8 classes.*fewer documents"):
        method_class(name)(**small_options(name, tiny)).fit(graph)


def test_a_cnn_scores_alike_from_its_projected_table(device):
    generator = torch.Generator(device).manual_seed(0)
    cnn, table = initialised(lambda: Cnn(4, 3), generator), torch.randn(9, 4, generator=generator, device=device)
    tokens = torch.randint(-1, 8, (5, 7), generator=generator, device=device, dtype=torch.int32)
    texts = Texts(tokens, tokens < 0, table[:5, :0])
    torch.testing.assert_close(cnn(table, texts, cnn.project(table)), cnn(table, texts))


def test_reading_each_distinct_word_once_gives_the_same_subwords(tiny):
    tokenizer = Transformer(tiny).splitter
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    ours, plain = (vars(Subwords.of(tokenizer, TEXTS, word_by_word)) for word_by_word in (True, False))
    np.testing.assert_equal(ours, plain)


def test_a_large_pass_gives_the_same_without_the_cache(tiny, device, cold_cache, monkeypatch):
    monkeypatch.setattr("hetnet.text.encoders.contextual.CHUNK_WORDS", {"cpu": 4, "cuda": 4})
    model, passages = MaskedModel(tiny, device=device, precision="float32"), Passages.of(TEXTS, 200)

    def results():
        return [torch.cat([r for _, r in run]) for run in (model.stream(passages), model.substitutes(passages, 1))]

    with monkeypatch.context() as patch:
        patch.setattr(model, "caches", lambda _: False)
        vectors, best = results()
    assert not cold_cache.exists()
    cached = results()
    torch.testing.assert_close(vectors, cached[0], atol=0.03, rtol=0)
    assert (best == cached[1]).float().mean() > 0.9


def test_operators_share_one_converted_model(tiny):
    first, second = Transformer(tiny), Transformer(tiny)
    assert first.body is second.body


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_texts_that_are_scored_again_skip_the_frozen_layers(kind, tmp_path):
    base = Transformer(save(random_model(kind, initializer_range=0.2), tmp_path), device="cpu")
    tuner, ids = Tuner(base, 1, "mean", 2, seed=0), base.sequences(TEXTS)
    before = tuner.features(ids)
    tuner._frozen.lower = None
    for weight in tuner.trained.values():
        weight.data *= 1.1
    assert not torch.allclose(tuner.features(ids), before, atol=0.01)
    torch.testing.assert_close(tuner.pooled(ids), pooled(base, restored(base, tuner.trained), ids, "mean"))
