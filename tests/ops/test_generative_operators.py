"""The operators between the embedding and the scores."""

import math

import pytest
import torch
from scipy import special
from torch.nn import functional as F

import hetnet
from hetnet import ops
from hetnet.graph.keys import KEYWORD
from hetnet.ops.maths import sharpened
from hetnet.ops.nn.cnn_han import Classifier, Texts, _ConvolveAndPool, initialised
from hetnet.ops.nn.lstm_generator import continue_words, train_language_model
from hetnet.ops.vmf import fit_mixture, fit_vmf, log_normaliser, sample_vmf


@pytest.fixture
def rng(device):
    return torch.Generator(device).manual_seed(0)


def drawn(axis, kappa, dim, rng, count=3000):
    mean = torch.eye(dim, device=rng.device)[axis].expand(count, -1)
    return sample_vmf(mean, torch.full((count,), float(kappa), device=rng.device), rng)


@pytest.mark.parametrize(("dim", "kappa"), [(8, 5), (100, 120), (768, 5000)])
def test_vmf_draws_have_the_right_mean_and_fit_back(rng, dim, kappa):
    vectors = drawn(0, kappa, dim, rng)
    assert vectors[:, 0].mean().item() == pytest.approx(
        special.ive(dim / 2, kappa) / special.ive(dim / 2 - 1, kappa), abs=0.015
    )
    mean, fitted = fit_vmf(vectors, torch.ones(1, len(vectors), device=rng.device))
    assert mean[0, 0] > 0.99
    assert fitted.item() == pytest.approx(kappa, rel=0.06)
    order = dim / 2 - 1
    exact = order * math.log(kappa) - dim / 2 * math.log(2 * math.pi) - math.log(special.ive(order, kappa)) - kappa
    assert log_normaliser(torch.tensor(kappa), dim).item() == pytest.approx(exact, abs=0.01)


def test_a_single_vector_in_768_dimensions_does_not_overflow(rng):
    vector = drawn(0, 10, 768, rng, count=1)
    mean, kappa, share = fit_mixture(vector, torch.ones(2, 1, device=rng.device))
    assert torch.isfinite(torch.cat([kappa, share])).all()
    assert (sample_vmf(mean, kappa, rng) @ vector.T).min() > 0.95


def test_a_mixture_finds_its_components(rng):
    vectors = torch.cat([drawn(0, 100, 16, rng, 300), drawn(1, 30, 16, rng, 100)])
    rough = (torch.arange(400, device=rng.device) < 200).float()
    mean, kappa, share = fit_mixture(vectors, torch.stack([rough, 1 - rough]))
    assert mean.argmax(1).tolist() == [0, 1]
    assert kappa.tolist() == pytest.approx([100, 30], rel=0.15)
    assert share.tolist() == pytest.approx([0.75, 0.25], abs=0.01)


def test_the_pooled_convolution_is_torchs(rng):
    table = F.pad(torch.randn(30, 6, generator=rng, device=rng.device), (0, 0, 1, 0))
    tokens = torch.randint(-1, 30, (4, 9), generator=rng, device=rng.device).int()
    filters = torch.randn(6, 5, 8, generator=rng, device=rng.device, requires_grad=True)
    windows = F.pad(table[tokens + 1], (0, 0, 0, 5)).unfold(1, 5, 1)
    results = _ConvolveAndPool.apply(filters, table, tokens), torch.einsum("btdk,dkf->btf", windows, filters).amax(1)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), filters)[0] for result in results))


@pytest.mark.parametrize("kind", ["cnn", "han"])
def test_padding_and_company_change_no_score(rng, kind):
    table = F.pad(torch.randn(30, 6, generator=rng, device=rng.device), (0, 0, 1, 0))
    tokens = torch.randint(30, (3, 100), generator=rng, device=rng.device).int()
    tokens[1, 7:], tokens[2] = -1, -1
    texts, network = Texts(tokens, tokens == 3, table[:3, :0]), initialised(lambda: Classifier(kind, 6, 4, 0, 3), rng)
    for row, width in ((1, 7), (2, 1)):
        alone = network(table, texts.take(torch.tensor([row]), width))
        torch.testing.assert_close(alone[0], network(table, texts)[row], atol=1e-3, rtol=0)


def test_the_language_model_learns_word_order(rng, monkeypatch):
    monkeypatch.setattr("hetnet.ops.nn.lstm_generator.TOP_WORDS", 4)
    vectors, stream = torch.eye(6, device=rng.device), torch.tensor([0, 1, 2, 3, 5] * 20, device=rng.device)
    model = train_language_model(vectors, stream, 8, 80, rng)
    words = continue_words(model, vectors, stream.bincount().float(), stream[:1].repeat(50), 6, rng)
    assert (words == stream[:6]).float().mean() > 0.9


def test_sharpening_is_the_papers():
    target = sharpened(torch.tensor([[0.8, 0.2], [0.4, 0.6]]))
    assert target[0, 0].item() == pytest.approx((0.64 / 1.2) / (0.64 / 1.2 + 0.04 / 0.8))


def keywords(graph):
    label, word = graph[KEYWORD].edge_index
    return {id: set(graph["word"].name[word[label == row].numpy()]) for row, id in enumerate(graph.taxonomy.ids)}


def test_keywords_come_from_whatever_a_class_has():
    texts = ["the bread and pastry", "the visualisation", "the offside goal", "the violin", "the kitten and"]
    texts += ["the and"] * 5
    classes = ["bread_and_pastry", "visualization", "K3", {"id": "K4", "keywords": ["violin", "zzz"]}, "cat"]
    graph = ops.LinkWords()(hetnet.read(texts, labels=classes, examples={2: "K3"}))
    found = keywords(ops.PickKeywords()(graph))
    assert "kitten" in found.pop("cat")
    assert list(found.values()) == [{"bread", "pastry"}, {"visualisation"}, {"offside", "goal"}, {"violin"}]


def test_expansion_stops_where_the_lists_would_meet():
    graph = ops.PickKeywords()(ops.LinkWords()(hetnet.read(list("abcdefg"), labels="a,g")))
    angle = torch.tensor([0, 0.1, 0.2, 0.75, 1.3, 1.4, 1.5])
    graph["word"].z = torch.stack([angle.cos(), angle.sin()], 1)
    assert keywords(ops.ExpandKeywords(least=1)(graph)) == {"a": set("abc"), "g": set("efg")}
    assert keywords(ops.ExpandKeywords(least=1, most=2)(graph)) == {"a": set("ab"), "g": set("fg")}
