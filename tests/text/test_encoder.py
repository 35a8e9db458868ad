import json
import random
import shutil
import sqlite3
import string
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoConfig, AutoModel, AutoTokenizer, BertTokenizer

import hetnet
from hetnet.errors import EncoderError
from hetnet.internals.bert import read_bert
from hetnet.internals.int8 import Int8Linear
from hetnet.internals.precision import cpu_features
from hetnet.kernels import int8
from hetnet.text import language_id
from hetnet.text.encoders import sentence_model
from hetnet.text.hub import DEFAULT_ENCODER, obtain
from hetnet.text.inference.batching import Batcher, rust_side

TEXTS = ["a rye loaf", "late goal in the final", "x", "word " * 400, "tea"]
needs_int8 = pytest.mark.skipif(not cpu_features().get("avx2"), reason="needs AVX2")


def tiny_tokenizer():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    return BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})


def tiny_model(folder, kind="bert", seed=0, prompts=None, dense=True, **pooling):
    torch.manual_seed(seed)
    tokenizer = tiny_tokenizer()
    if kind == "static":
        parts = [modules.StaticEmbedding(tokenizer, embedding_dim=16)]
    else:
        sizes = {"vocab_size": 57, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = AutoConfig.for_model(kind, **sizes, intermediate_size=32)
        base = AutoModel.from_config(config)
        for weight in () if dense else base.parameters():  # so that attention and biases matter
            weight.data += 0.3 * torch.randn_like(weight)
        if kind == "mpnet":
            torch.nn.init.normal_(base.encoder.relative_attention_bias.weight, std=3)
        base.save_pretrained(folder / "base")
        tokenizer.save_pretrained(folder / "base")
        body = modules.Transformer(str(folder / "base"), max_seq_length=32)
        parts = [body, modules.Pooling(16, **pooling), modules.Dense(16, 8) if dense else modules.Normalize()]
    model = SentenceTransformer(modules=parts, prompts=prompts, device="cpu")
    model.save(str(folder / "model"), create_model_card=False)
    return model


@pytest.mark.parametrize(
    "options",
    [
        {"pooling_mode": "cls"},
        {"kind": "distilbert", "pooling_mode": "max"},
        {"prompts": {"query": "ask ", "document": "tell me "}, "include_prompt": False},
        {"kind": "static", "prompts": {"query": "ask ", "document": "tell me "}},
    ],
)
def test_a_model_keeps_its_own_pooling_and_prompts(tmp_path, cold_cache, device, options):
    model = tiny_model(tmp_path, **options)
    encoder = hetnet.SentenceEncoder(tmp_path / "model", device=device, precision="float32")
    for role, encode in (("document", model.encode_document), ("query", model.encode_query)):
        expected = encode(TEXTS, normalize_embeddings=True)
        np.testing.assert_allclose(encoder.encode(TEXTS, role).vectors.cpu(), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("file", "change", "plain"),
    [
        ("config_sentence_transformers", {"prompts": {"query": "ask "}}, True),
        ("1_Pooling/config", {"pooling_mode": "cls"}, True),
        ("tokenizer_config", {"do_lower_case": False}, True),
        ("sentence_bert_config", {"max_seq_length": 9}, True),
        ("1_Pooling/config", {"pooling_mode": ["mean", "max"]}, False),
        ("config", {"hidden_act": "relu"}, False),
        ("config_sentence_transformers", {"truncate_dim": 4}, False),
        ("tokenizer_config", {"truncation_side": "left"}, False),
    ],
)
def test_a_plain_bert_is_read_as_the_library_reads_it(tmp_path, cold_cache, device, file, change, plain):
    tiny_model(tmp_path, dense=False)
    folder, texts = tmp_path / "model", [*TEXTS, "Tea [SEP] café"]
    path = folder / f"{file}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert (read_bert(folder) is not None) == plain
    expected = SentenceTransformer(str(folder), device="cpu").encode_query(texts, normalize_embeddings=True)
    vectors = hetnet.SentenceEncoder(folder, device=device, precision="float32").encode(texts, "query").vectors
    np.testing.assert_allclose(vectors.cpu(), expected, atol=1e-3)


def test_word_by_word_tokenising_gives_the_librarys_pieces():
    bits = [*"  \t\n\0\xa0\u200b\u0301\u3000.,'#éİΣß中文😀", "[SEP]", "[MASK", "##ing", "Unbelievably", "x" * 60]
    draw = random.Random(0)
    texts = ["".join(draw.choices(bits, k=draw.randrange(40))) for _ in range(1000)]
    library = AutoTokenizer.from_pretrained(folder := obtain(DEFAULT_ENCODER).folder)
    batcher, expected = Batcher(read_bert(folder)[1], 0, 24, 500), library(texts, truncation=True, max_length=24)
    assert batcher.word_by_word
    for batch in batcher(texts) + batcher(texts[:7]):
        for row, ids, mask in zip(batch.rows, batch.input_ids, batch.attention_mask, strict=True):
            assert ids[mask].tolist() == expected["input_ids"][row]


def test_many_chunks_and_writes_keep_every_row_in_place(tmp_path, cold_cache, device, monkeypatch):
    monkeypatch.setitem(sentence_model.CHUNK_TEXTS, device, 70)
    monkeypatch.setitem(sentence_model.TOKEN_BUDGET, device, 200)
    monkeypatch.setattr("hetnet.text.cache.ROWS_AT_ONCE", 64)
    monkeypatch.setattr("hetnet.text.encoders.sentence.GATHER_ROWS", 50)
    model, draw = tiny_model(tmp_path, dense=False), random.Random(0)
    texts = ["".join(draw.choices("abcdef ", k=draw.randrange(1, 40))) + "g" for _ in range(400)]
    encoder = hetnet.SentenceEncoder(tmp_path / "model", device=device, precision="float32")
    some, whole, again = (encoder.encode(part) for part in (texts[::3], texts, texts[::-1]))
    np.testing.assert_allclose(whole.vectors.cpu(), model.encode(texts), atol=1e-3)
    assert (some.computed + whole.computed, again.computed) == (len(set(map(str.strip, texts))), 0)
    assert torch.equal(again.vectors.flip(0), whole.vectors)


@pytest.mark.parametrize("precision", ["auto", "bfloat16", pytest.param("int8", marks=needs_int8)])
def test_fast_precisions_reproduce_the_real_model(repos, cold_cache, device, precision):
    texts = list(repos.description[:40])
    expected = SentenceTransformer(DEFAULT_ENCODER, device="cpu").encode(texts, convert_to_tensor=True)
    encoder = hetnet.SentenceEncoder(device="cpu" if precision == "int8" else device, precision=precision)
    assert (encoder.encode(texts).vectors.cpu() * expected).sum(1).min() > 0.995


@needs_int8
def test_int8_is_exactly_independent_of_the_batch(repos, cold_cache, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)  # so that batches run side by side
    encoder, texts = hetnet.SentenceEncoder(device="cpu", precision="int8"), list(repos.description)
    threads = torch.get_num_threads()
    together = encoder.encode(texts).vectors
    assert torch.get_num_threads() == threads
    shutil.rmtree(cold_cache)
    for row in (0, 5, 77):
        torch.testing.assert_close(encoder.encode([texts[row]]).vectors[0], together[row], atol=2e-4, rtol=0)


@needs_int8
def test_mpnet_keeps_its_relative_positions_in_int8(tmp_path, cold_cache):
    model = tiny_model(tmp_path, "mpnet")
    vectors = hetnet.SentenceEncoder(tmp_path / "model", device="cpu", precision="int8").encode(TEXTS).vectors
    np.testing.assert_allclose(vectors, model.encode(TEXTS, normalize_embeddings=True), atol=0.03)


@needs_int8
def test_int8_products_never_saturate():
    layer = torch.nn.Linear(64, 32)
    torch.nn.init.uniform_(layer.weight, 0.5, 1, generator=torch.Generator().manual_seed(0))
    layer.weight.data[::2] *= -1
    linear = Int8Linear(layer)
    np.testing.assert_allclose(linear(np.full((5, 64), 255, np.uint8))[0], 255 * linear.affine[0], rtol=1e-5)


def test_plain_english_needs_no_identifier(monkeypatch):
    english = ["The train to the coast is late and full."] * 9
    dutch = ["Het was de laatste trein, en we weten niet of hij vol is."] * 3
    assert language_id.foreign_language(english[:4] + dutch) == "nl"
    assert language_id.foreign_language(dutch) == "nl"
    monkeypatch.setattr(language_id, "_identifier", None)
    assert language_id.foreign_language(english) is None


def test_gelu_kernel_is_close_to_exact():
    x = torch.linspace(-30, 30, 6001)
    ours = torch.tensor([int8._gelu(value) for value in x.numpy()])
    torch.testing.assert_close(ours, torch.nn.functional.gelu(x), atol=4e-4, rtol=0)


def test_a_precision_that_distorts_the_model_is_not_used(tmp_path, cold_cache, monkeypatch):
    model = tiny_model(tmp_path)

    def ruin(model, precision):
        for weight in model.parameters() if precision != "float32" else ():
            weight.data = weight.data * torch.nan
        return True

    monkeypatch.setattr("hetnet.internals.precision.convert", ruin)
    vectors = hetnet.SentenceEncoder(tmp_path / "model").encode(TEXTS).vectors.cpu()
    np.testing.assert_allclose(vectors, model.encode(TEXTS, normalize_embeddings=True), atol=1e-3)


@pytest.mark.parametrize(
    ("broken", "precision", "notice"),
    [
        ("internals.precision.convert", "bfloat16", "Using float32"),
        pytest.param("internals.int8.Int8Stack.forward", "int8", "Using float32", marks=needs_int8),
        pytest.param("internals.int8.Int8Linear.__init__", "auto", "Using float32", marks=needs_int8),
        ("internals.bert.Bert.forward", "float32", "Using sentence-transformers"),
        ("text.inference.batching.Batcher.__call__", "float32", "Using that of sentence-transformers"),
    ],
)
def test_a_fast_path_that_raises_gives_way(tmp_path, cold_cache, monkeypatch, caplog, broken, precision, notice):
    model = tiny_model(tmp_path, dense=False)
    monkeypatch.setattr("hetnet.internals.precision.cpu_features", lambda: {"avx2": True})
    monkeypatch.setattr(f"hetnet.{broken}", lambda: None)  # as if a library had changed a signature
    encoding = hetnet.SentenceEncoder(tmp_path / "model", device="cpu", precision=precision).encode(TEXTS)
    np.testing.assert_allclose(encoding.vectors, model.encode(TEXTS), atol=1e-3)
    assert encoding.cut.tolist() == [False, False, False, True, False]
    assert notice in caplog.text


def test_batches_are_sorted_within_budget_and_cut_like_the_tokenizer():
    tokenizer = tiny_tokenizer()
    texts = ["a " * count for count in (3, 14, 15, 1, 900, 7)] + ["a" + " " * 500 + "b c"]
    batches = Batcher(rust_side(tokenizer), 0, limit=16, budget=40)(texts)
    assert all(batch.input_ids.numel() <= 40 for batch in batches)
    lengths = torch.cat([batch.attention_mask.sum(1) for batch in batches]).tolist()
    assert len(lengths) == len(texts)
    assert lengths == sorted(lengths, reverse=True)
    for batch in batches:
        for row, ids, mask, cut in zip(batch.rows, batch.input_ids, batch.attention_mask, batch.cut, strict=True):
            assert ids[mask].tolist() == tokenizer(texts[row], truncation=True, max_length=16)["input_ids"]
            assert cut == (row in (2, 4))


def test_each_text_is_encoded_once(tmp_path, cold_cache):
    tiny_model(tmp_path)
    encoder = hetnet.SentenceEncoder(tmp_path / "model")
    first = encoder.encode([*TEXTS, "tea", " "])
    again = hetnet.SentenceEncoder(tmp_path / "model").encode([*TEXTS, "coffee"])
    assert (first.computed, again.computed) == (5, 1)
    assert torch.equal(first.vectors[:5], again.vectors[:5])
    assert first.cut.tolist()[:5] == again.cut.tolist()[:5] == [False, False, False, True, False]
    assert not first.vectors[-1].any()
    assert not any(b"rye loaf" in path.read_bytes() for path in cold_cache.iterdir())


def test_the_cache_does_not_go_stale(tmp_path, cold_cache):
    tiny_model(tmp_path)
    before = hetnet.SentenceEncoder(tmp_path / "model")
    before.encode(TEXTS)
    assert hetnet.SentenceEncoder(tmp_path / "model", precision="float32").encode(TEXTS).computed == 5
    tiny_model(tmp_path, seed=1)
    assert hetnet.SentenceEncoder(tmp_path / "model").encode(TEXTS).computed == 5
    with pytest.raises(EncoderError, match="has changed"):
        hetnet.SentenceEncoder(tmp_path / "model", revision=before.source.revision)


def test_an_interrupted_run_keeps_what_it_encoded(tmp_path, cold_cache, monkeypatch):
    tiny_model(tmp_path)
    encoder, stream = hetnet.SentenceEncoder(tmp_path / "model"), sentence_model.SentenceModel.stream
    encoder.encode(["load the model"])

    def interrupted(self, texts, role):
        yield from stream(self, texts[:2], role)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sentence_model.SentenceModel, "stream", interrupted)
        encoder.encode(TEXTS)
    assert encoder.encode(TEXTS).computed == 3


def test_a_damaged_cache_costs_only_time(tmp_path, cold_cache, caplog):
    tiny_model(tmp_path)
    encoder = hetnet.SentenceEncoder(tmp_path / "model")
    expected = encoder.encode(TEXTS).vectors
    next(cold_cache.iterdir()).write_bytes(b"garbage" * 100)
    assert torch.equal(encoder.encode(TEXTS).vectors, expected)
    assert "without the cache" in caplog.text


def test_a_damaged_block_is_computed_again(tmp_path, cold_cache):
    tiny_model(tmp_path, dense=False)
    encoder = hetnet.SentenceEncoder(tmp_path / "model")
    expected = encoder.encode(TEXTS).vectors
    with closing(sqlite3.connect(next(cold_cache.iterdir()))) as db, db:
        db.execute("UPDATE block SET rows = zeroblob(length(rows))")
    again = encoder.encode(TEXTS)
    assert torch.equal(again.vectors, expected)
    assert (again.computed, encoder.encode(TEXTS).computed) == (5, 0)


def test_a_saved_model_follows_its_encoder(tmp_path, monkeypatch):
    tiny_model(tmp_path)
    monkeypatch.chdir(tmp_path)
    model = hetnet.Auto(encoder="model").fit(hetnet.read(TEXTS, labels="food,sport"))
    model.save("saved")
    expected = model.predict(["new"]).probabilities()
    monkeypatch.chdir(tmp_path / "base")
    assert hetnet.load(tmp_path / "saved").predict(["new"]).probabilities().equals(expected)
    (tmp_path / "model").rename(tmp_path / "moved")
    with pytest.raises(EncoderError, match="neither a folder"):
        hetnet.load(tmp_path / "saved").predict(["new"])
    assert hetnet.load(tmp_path / "saved", encoder=tmp_path / "moved").predict(["new"]).probabilities().equals(expected)
