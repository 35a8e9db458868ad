"""The contextual, masked-LM and NLI passes and the fine-tuning loop, against plain transformers."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from tiny import PIECES, random_model, save

from hetnet.errors import EncoderError, InputError
from hetnet.internals.precision import convert, cpu_features, shallow_clone
from hetnet.text.cache import Cache
from hetnet.text.encoders.contextual import ContextEncoder, MaskedModel
from hetnet.text.encoders.nli import Entailment
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.finetuning.pooling import pooled, restored
from hetnet.text.finetuning.trainer import Tuner
from hetnet.text.passages import Passages, spans
from hetnet.text.words import tokenise

TEXTS = ["Bread, soup and xyz.", "", "tennis", "!?", "music wb food", "tennis"]
KINDS = ["bert", "distilbert", "roberta", "deberta-v2", "mpnet"]
NLI = {"head": "AutoModelForSequenceClassification", "id2label": {0: "CONTRADICTION", 1: "ENTAILMENT", 2: "NEUTRAL"}}
needs_int8 = pytest.mark.skipif(not cpu_features().get("avx2"), reason="needs AVX2")


def vectors_of(encoder, texts, length=200):
    return torch.cat([vectors for _, vectors in encoder.stream(Passages.of(texts, length))]).cpu()


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from(" a1.漢é½´İ"), max_size=20)))
def test_spans_are_the_words_that_tokenise_finds(texts):
    passages = Passages.of(texts, 3)
    text, start, end = spans(passages.texts)
    found = tokenise([passages.texts[row][a:b] for row, a, b in zip(text, start, end, strict=True)])
    whole = tokenise(texts)
    expected = whole.where(whole.positions() < 3)
    assert text.tolist() == expected.text.tolist() == passages.tokens.text.tolist()
    assert found.vocabulary[found.word].tolist() == expected.vocabulary[expected.word].tolist()
    assert passages.cut == (whole.positions() == 3).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_word_vectors_and_substitutes_match_plain_transformers(kind, tmp_path, device):
    plain = random_model(kind, initializer_range=0.2)
    model = MaskedModel(save(plain, tmp_path), device=device, precision="float32")
    inputs = {"input_ids": model.tokenizer(TEXTS[0], return_tensors="pt").input_ids}
    states = plain.base_model(**inputs)[0][0].detach()
    expected = torch.stack([states[1], states[3], states[4:7].mean(0), states[7:10].mean(0)])
    vectors = vectors_of(model, TEXTS)
    assert len(vectors) == 9
    torch.testing.assert_close(vectors[:4], expected, atol=0.02, rtol=0)
    ((_, best),) = model.substitutes(Passages.of(TEXTS, 200), 10)
    assert len(set(best[0].tolist()) & set(plain(**inputs).logits[0, 1].topk(10).indices.tolist())) >= 9
    assert (best[2] == -1).all()  # a stop word


@needs_int8
@pytest.mark.parametrize("kind", KINDS[:4])
def test_int8_layers_match_float32(kind):
    exact = random_model(kind, "AutoModel", initializer_range=0.2).requires_grad_(False)
    fast = shallow_clone(exact)
    assert convert(fast, "int8")
    ids = torch.randint(5, 200, (3, 40), generator=torch.Generator().manual_seed(0))
    mask = torch.arange(40) < torch.tensor([[40], [17], [17]])
    ours, theirs = (model(input_ids=ids, attention_mask=mask.long())[0][mask] for model in (fast, exact))
    assert 0 < (ours - theirs).norm() < 0.05 * theirs.norm()


def test_a_long_text_is_read_in_windows_and_chunks_change_nothing(tiny, cold_cache, monkeypatch):
    texts = ["food soup music " * 60, *TEXTS]
    encoder = ContextEncoder(tiny, precision="float32")
    whole = vectors_of(encoder, texts)
    assert len(whole) == 189
    assert torch.cosine_similarity(whole[:3], whole[177:180]).min() > 0.95
    monkeypatch.setattr("hetnet.text.encoders.contextual.CHUNK_WORDS", {"cpu": 2, "cuda": 2})
    monkeypatch.setattr(encoder, "_encode", None)  # all is in the cache
    assert max(len(vectors) for _, vectors in encoder.stream(Passages.of(TEXTS, 200))) == 4
    assert torch.equal(vectors_of(encoder, texts), whole)


def test_words_of_many_pieces_are_all_read(tiny):
    assert vectors_of(ContextEncoder(tiny), ["xyz" * 15 + " " + "zyx " * 40]).any(1).all()


def test_a_special_token_in_a_premise_is_text(tmp_path):
    model = Entailment(save(random_model(**NLI), tmp_path))
    assert model.tokenizer.sep_token_id not in model._split(["a [SEP] b"], 20)[0]


def test_substitutes_are_whole_words(tiny):
    words = dict(zip(PIECES, MaskedModel(tiny).words, strict=True))
    assert (words["bread"], words["##a"], words["."], words["[MASK]"]) == ("bread", "", "", "")


@pytest.mark.parametrize("kind", ["bert", "deberta-v2"])
def test_entailment_matches_plain_transformers_and_is_cached(kind, tmp_path, device, monkeypatch):
    plain = random_model(kind, initializer_range=0.2, **NLI)
    model = Entailment(save(plain, tmp_path), device=device, precision="float32")
    premises, hypotheses = ["bread soup", "tennis wb wc", "bread soup", "music " * 99], ["food", "a sport", "x", "food"]
    inputs = model.tokenizer([*premises[:3], "music " * 9], hypotheses, padding=True, return_tensors="pt")
    logits = model.logits(premises, hypotheses, 9)
    torch.testing.assert_close(logits.cpu(), plain(**inputs).logits[:, [1, 2, 0]].detach(), atol=1e-3, rtol=0)
    monkeypatch.setattr(model, "_compute", None)
    assert torch.equal(model.logits(premises[::-1], hypotheses[::-1], 9), logits.flip(0))


def test_a_model_without_the_needed_head_is_refused(tmp_path, tiny):
    state = torch.get_rng_state()
    with pytest.raises(EncoderError, match="no masked-LM head"):
        MaskedModel(save(random_model(head="AutoModel"), tmp_path / "bare")).check()
    with pytest.raises(EncoderError, match="no NLI head"):
        Entailment(tiny).check()
    with pytest.raises(EncoderError, match="no label 'entailment'"):
        Entailment(save(random_model(head=NLI["head"]), tmp_path / "other")).check()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("kind", "layers", "precision"),
    [
        *((kind, 1, "auto") for kind in KINDS),
        ("bert", 0, "float32"),
        ("bert", None, "auto"),
        ("bert", 5, "bfloat16"),
        ("albert", 1, "float32"),
    ],
)
def test_fine_tuning_learns_and_leaves_the_pretrained_model_alone(kind, layers, precision, tmp_path, device):
    base = Transformer(save(random_model(kind), tmp_path), device=device, precision=precision)
    before = {name: weight.clone() for name, weight in base.exact.state_dict().items()}
    ids = base.sequences([f"{word} {'wb ' * count}" for count in range(4) for word in ("bread", "tennis")])
    gold = torch.arange(8, device=device) % 2
    tuner = Tuner(base, layers, "mean", 2, seed=0)
    tuner.standardise(ids)

    def loss(logits, rows):
        return torch.nn.functional.cross_entropy(logits, gold[rows], reduction="none")

    tuner.train(ids, ((rows, loss) for rows in tuner.shuffled(np.arange(8), 4)), steps=20, rate=1e-3, head_rate=0.1)
    assert torch.equal(tuner.logits(ids).argmax(1), gold)
    trained, weight, bias = tuner.state()
    again = pooled(base, restored(base, trained), ids, "mean") @ weight.T + bias
    torch.testing.assert_close(again, tuner.logits(ids), atol=1e-3, rtol=0)
    assert any(not torch.equal(value.cpu(), base.exact.get_parameter(name)) for name, value in trained.items()) == (
        layers != 0
    )
    assert all(torch.equal(weight, before[name]) for name, weight in base.exact.state_dict().items())


def store(cache, key, size):
    """How many entries had to be computed."""
    entries, computed = cache.fill({key: None}, lambda _: [(0, bytes(size))])
    assert entries == {key: bytes(size)}
    return computed


def test_entries_of_any_length_come_back_under_their_keys(cold_cache):
    items = {str(number).encode(): bytes([number]) * (number % 7) + b"\0" * (number % 2) for number in range(200)}
    some, asked = dict(list(items.items())[::3]), []

    def compute(missing):
        asked.append(missing)
        return reversed(list(enumerate(missing)))

    results = [Cache({}).fill(part, compute) for part in (some, items, items, {})]
    assert results == [(some, 67), (items, 133), (items, 0), ({}, 0)]
    assert asked[0] == list(some.values())


def test_a_full_cache_drops_the_files_used_longest_ago(cold_cache, monkeypatch):
    monkeypatch.setenv("HETNET_CACHE_GB", "0.0025")
    first, second, third = (Cache({"number": number}) for number in range(3))
    for cache in (first, second):
        store(cache, b"key", 1_000_000)
    (cold_cache / "mine.sqlite").write_bytes(bytes(3_000_000))
    assert store(first, b"key", 1_000_000) == 0
    store(third, b"key", 1_000_000)
    assert [cache.path.exists() for cache in (first, second, third)] == [True, False, True]
    assert (cold_cache / "mine.sqlite").exists()
    assert [store(third, b"large", 2_000_000) for _ in range(2)] == [1, 1]
    monkeypatch.setenv("HETNET_CACHE_GB", "lots")
    with pytest.raises(InputError, match="HETNET_CACHE_GB"):
        store(third, b"other", 0)
