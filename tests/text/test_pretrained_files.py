"""Pretrained models' files: incomplete ones are refused, and a copy counts as the model that it was made from."""

import hashlib
import json
import os
import shutil

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from test_encoder import TEXTS, tiny_model
from tiny import random_model, save

import hetnet
from hetnet import ops
from hetnet.errors import EncoderError
from hetnet.text import hub
from hetnet.text.encoders.contextual import ContextEncoder, MaskedModel
from hetnet.text.encoders.nli import Entailment
from hetnet.text.fingerprint import compute_fingerprint, folder_revision

COMMIT = "c0" * 20
NLI = {"head": "AutoModelForSequenceClassification", "id2label": {0: "contradiction", 1: "entailment"}}


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def drop_weights(folder, part):
    path = folder / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if part not in name}, path)


def drop_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


FAULTS = {
    "lack weights": lambda folder: drop_weights(folder, "layer.1.output.dense.bias"),
    "no tokenizer": drop_tokenizer,
    "code of its own": lambda folder: change(
        folder / "config.json", auto_map={"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("dense", [False, True], ids=["own BERT", "library"])
def test_an_incomplete_sentence_encoder_is_refused(tmp_path, fault, dense):
    tiny_model(tmp_path, dense=dense)
    for folder in (tmp_path / "model", tmp_path / "base"):
        FAULTS[fault](folder)
        with pytest.raises(EncoderError, match=fault):
            hetnet.SentenceEncoder(folder).encode(TEXTS)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("opens", [ContextEncoder, MaskedModel, Entailment])
def test_an_incomplete_transformer_is_refused(tmp_path, fault, opens):
    save(random_model(**NLI) if opens is Entailment else random_model(), tmp_path)
    FAULTS[fault](tmp_path)
    with pytest.raises(EncoderError, match=fault):
        opens(tmp_path).check()


def test_a_pooler_may_be_absent_only_where_it_is_unused(tmp_path):
    model = tiny_model(tmp_path)
    drop_weights(tmp_path / "model", "pooler")
    vectors = hetnet.SentenceEncoder(tmp_path / "model", device="cpu", precision="float32").encode(TEXTS).vectors
    torch.testing.assert_close(
        vectors, model.encode(TEXTS, convert_to_tensor=True, normalize_embeddings=True), atol=1e-3, rtol=0
    )
    save(random_model(**NLI), tmp_path / "nli")
    drop_weights(tmp_path / "nli", "pooler")
    with pytest.raises(EncoderError, match="no NLI head"):
        Entailment(tmp_path / "nli").check()
    drop_weights(tmp_path / "model" / "2_Dense", "bias")
    with pytest.raises(EncoderError, match="Can't load"):
        hetnet.SentenceEncoder(tmp_path / "model").encode(TEXTS)


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """A tiny model as if it had been downloaded under the name `some/model`."""
    tiny_model(tmp_path, dense=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (repo := tmp_path / "hub" / "models--some--model" / "refs").mkdir(parents=True)
    (repo / "main").write_text(COMMIT)
    return shutil.copytree(tmp_path / "model", repo.parent / "snapshots" / COMMIT)


def fitted(encoder, folder, fingerprint=True):
    """Save a model, and return a test of whether it predicts the same with an encoder in another place."""
    model = hetnet.Auto(encoder=str(encoder)).fit(hetnet.read(TEXTS, labels="food,sport"))
    expected = model.predict(["new"]).probabilities()
    if not fingerprint:  # as the first release saved it
        del model.step(ops.Encode).fingerprint_, model.step(ops.Encode).name_
    model.save(folder)
    return lambda place: hetnet.load(folder, encoder=place).predict(["new"]).probabilities().equals(expected)


def test_a_copy_stands_in_for_the_download_and_the_reverse(snapshot, tmp_path):
    opens, copy = fitted("some/model", tmp_path / "saved"), tmp_path / "model"
    (copy / "notes.txt").write_text("Copied for the server.")
    assert fitted(copy, tmp_path / "reverse")("some/model")
    shutil.rmtree(tmp_path / "hub")
    SentenceTransformer(str(copy)).save(str(tmp_path / "again"), create_model_card=False)
    assert opens(copy)
    assert opens(tmp_path / "again")
    tiny_model(tmp_path, seed=1, dense=False)
    with pytest.raises(EncoderError, match="another one"):
        opens(copy)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("config", {"num_attention_heads": 4}),
        ("config", {"hidden_act": "relu"}),
        ("1_Pooling/config", {"pooling_mode": "cls"}),
        ("1_Pooling/config", {"include_prompt": False}),
        ("config_sentence_transformers", {"prompts": {"query": "ask "}}),
        ("sentence_bert_config", {"max_seq_length": 9}),
        ("tokenizer_config", {"do_lower_case": False}),
        ("tokenizer", {"model": {"vocab": {"a": 0}}}),
    ],
)
def test_other_settings_make_another_model(snapshot, tmp_path, file, settings):
    assert hub.obtain(str(tmp_path / "model"), COMMIT).folder == tmp_path / "model"
    change(tmp_path / "model" / f"{file}.json", **settings)
    with pytest.raises(EncoderError, match="another one"):
        hub.obtain(str(tmp_path / "model"), COMMIT)


def test_a_model_that_holds_only_a_commit_opens_with_a_copy_that_can_be_checked(snapshot, tmp_path):
    opens, copy = fitted("some/model", tmp_path / "saved", fingerprint=False), tmp_path / "model"
    assert opens(copy)
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(EncoderError, match=f"hf download NAME --revision {COMMIT}"):
        opens(copy)
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        record = copy / ".cache/huggingface/download" / f"{path.relative_to(copy)}.metadata"
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{COMMIT}\n{hashlib.sha256(path.read_bytes()).hexdigest()}\n0\n")
    assert opens(copy)
    change(copy / "config.json", hidden_act="relu")
    with pytest.raises(EncoderError, match="Can't tell"):
        opens(copy)


def test_a_copy_of_the_default_encoder_is_known_without_the_hubs_cache(tmp_path, monkeypatch):
    source = hub.obtain(hub.DEFAULT_ENCODER)
    for sentences in (True, False):
        assert compute_fingerprint(source.folder, sentences) == hub.FINGERPRINTS[source.revision, sentences]
    SentenceTransformer(str(source.folder)).save(str(tmp_path / "copy"), create_model_card=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    assert hub.obtain(str(tmp_path / "copy"), source.revision).folder == tmp_path / "copy"


def test_notes_beside_a_model_are_no_change_of_it(tmp_path):
    save(random_model(), tmp_path)
    (old := tmp_path / "trainer_state.json").write_text("{}")
    os.utime(old, (0, 0))
    revisions = folder_revision(tmp_path), folder_revision(tmp_path, [old])
    for name in ("notes.txt", "README.md", "results.json"):
        (tmp_path / name).write_text("[]")
    assert [hub.obtain(str(tmp_path), revision, "bare").revision for revision in revisions] == [revisions[0]] * 2
