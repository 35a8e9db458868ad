"""What is written is whole, reads back, and survives other runs and crashes."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from planted import planted, planted_graph

import hetnet
from hetnet.text.cache import Cache, content_key

CELLS = st.text(st.sampled_from(list("'\"=+-@ \t\n,;|1a.\\é日😀\x00\x1b\u2028\ufeff＝")), max_size=6)


@pytest.fixture(scope="module")
def models():
    graphs = [planted_graph(*planted(seed, size=80)) for seed in range(2)]
    return [hetnet.Auto(device="cpu").fit(graph) for graph in graphs]


def scores(model):
    return model.results_["score"].tolist()


@settings(max_examples=100)
@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), kind=st.sampled_from(["csv", "tsv"]))
def test_our_own_sheets_hold_no_formula_and_read_back_unchanged(tmp_path_factory, rows, kind):
    path = tmp_path_factory.getbasetemp() / f"sheet.{kind}"
    hetnet.write(pd.DataFrame(rows, columns=["id", "=text"]).assign(confidence=0.5), path)
    assert hetnet.read_table(path)[["id", "=text"]].to_numpy().tolist() == [list(row) for row in rows]
    raw = pd.read_csv(
        path, sep="," if kind == "csv" else "\t", dtype=str, header=None, na_filter=False, engine="python"
    )
    for cell in raw.to_numpy().flat:
        assert not cell.lstrip().startswith(("=", "+", "@", "＝"))
        assert not cell.lstrip().startswith("-") or float(cell) <= 0


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("after", [0, 1])
def test_a_save_that_fails_leaves_the_earlier_model_and_nothing_else(models, tmp_path, monkeypatch, failure, after):
    models[0].save(tmp_path)
    before, calls = sorted(tmp_path.iterdir()), []

    def sync(_):
        calls.append(_)
        if len(calls) > after:
            raise failure

    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises((hetnet.InputError, KeyboardInterrupt)):
        models[1].save(tmp_path)
    assert sorted(tmp_path.iterdir()) == before
    assert scores(hetnet.load(tmp_path, device="cpu")) == scores(models[0])


def test_what_a_killed_run_left_is_cleared_once_it_is_old(models, tmp_path):
    names = [".model.json.0123abcd.part", ".tensors-00.safetensors.0123abcd.part", "tensors-00.safetensors"]
    for name in [*names, ".notes.part", ".model.json.89abcdef.part"]:
        (tmp_path / name).touch()
    for name in [*names, ".notes.part"]:
        os.utime(tmp_path / name, (0, 0))
    models[0].save(tmp_path)
    assert len([path for path in tmp_path.iterdir() if path.name != ".lock"]) == 4
    assert not any((tmp_path / name).exists() for name in names)


def test_runs_share_a_private_cache(cold_cache, caplog):
    def run(start):
        cache = Cache({"model": "m"})
        for first in range(start, start + 100, 10):
            texts = {content_key(str(n)): str(n) for n in range(first, first + 20)}
            entries, _ = cache.fill(texts, lambda missing: enumerate(map(str.encode, missing)))
            assert entries == {key: text.encode() for key, text in texts.items()}
        return cache.path

    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(run, [0, 5, 50, 0]))
    assert not caplog.text
    assert [stat.S_IMODE(Path(p).stat().st_mode) for p in (path, cold_cache)] == [0o600, 0o700]


def test_clearing_the_cache_spares_other_files(cold_cache, cli):
    Cache({"model": "m"}).fill({b"key": None}, lambda _: [(0, bytes(10**6))])
    (cold_cache / "notes.sqlite").touch()
    assert "holds 1.0 MB" in cli("cache").out
    assert "Freed 1.0 MB" in cli("cache", "--clear").out
    assert [path.name for path in cold_cache.iterdir()] == ["notes.sqlite"]


def test_a_column_that_copies_the_labels_is_flagged(caplog):
    frame, vectors = planted(0, size=200)
    frame = frame.assign(code=frame.gold.map(dict(zip("abcd", "1234", strict=True))), answer=frame.gold.str.upper())
    frame.loc[40:, "answer"] = None
    graph = planted_graph(frame, vectors, metadata=["author", "noise", "constant", "unique", "code", "answer"])
    assert [message.split("'")[1] for message in caplog.messages] == ["code", "answer"]
    assert list(hetnet.Auto().fit(graph).flags_.kind).count("copied") == 2


@pytest.mark.parametrize("state", [{"$component": "os.system", "params": {}, "state": {}}, {"$tensor": "no"}, [], 1])
def test_a_model_that_was_rewritten_with_its_checksum_is_refused(models, tmp_path, state):
    from hetnet.storage.manifest import read_manifest, write_manifest

    models[0].save(tmp_path)
    write_manifest(tmp_path, {"tensors": read_manifest(tmp_path)["tensors"], "state": state})
    with pytest.raises(hetnet.errors.FormatError):
        hetnet.load(tmp_path)


def test_no_spelling_of_the_output_replaces_an_input_a_model_or_an_encoder(cli, models, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "d.csv").write_text("text\na\n")
    (tmp_path / "enc").mkdir()
    models[0].save(tmp_path / "m")
    options = ["--encoder enc --out enc/config.json", "--set word_vectors=glove.txt --out glove.txt"]
    for words in ["--out=~/d.csv", "--out m/model.json", *options]:
        run = cli("classify", "d.csv", "--labels", "x,y", *words.split())
        assert run.status == 2
        assert "would be lost" in run.err or "must stay" in run.err
