"""Runs that save to one folder, or load from it meanwhile, lose no change and break no model."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from planted import planted, planted_graph

import hetnet

FRAME, VECTORS = planted(0, size=90)


@pytest.fixture(scope="module")
def models():
    return [hetnet.Auto(device="cpu").fit(planted_graph(FRAME[:size], VECTORS[:size])) for size in (80, 81)]


def add(model, row):
    model.update(FRAME[row : row + 1], vectors=VECTORS[row : row + 1])
    return model


def ids_in(folder):
    return set(hetnet.load(folder).step(hetnet.ops.Remember).ids_)


def test_two_update_commands_at_once_keep_both_documents(tiny, tmp_path):
    docs = [{"id": f"d{row}", "text": text} for row, text in enumerate(["food bread", "sport tennis", "bread"])]
    hetnet.Auto(encoder=tiny).fit(hetnet.read(docs, id="id", labels="food,sport")).save(tmp_path / "model")
    runs = []
    with hetnet.lock(tmp_path / "model"):  # so that both are ready to start at the same moment
        for id in "ab":
            (tmp_path / f"{id}.csv").write_text(f"id,text\n{id},soup\n")
            command = [sys.executable, "-m", "hetnet", "update", "model", f"{id}.csv"]
            runs.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
        assert all("Waiting for another run" in run.stderr.readline() for run in runs)
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert ids_in(tmp_path / "model") == {"d0", "d1", "d2", "a", "b"}


def test_updates_under_the_lock_take_turns(models, tmp_path):
    def update(row):
        with hetnet.lock(tmp_path):
            add(hetnet.load(tmp_path), row).save(tmp_path)

    models[0].save(tmp_path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(update, [80, 81, 82]))
    assert ids_in(tmp_path) == set(FRAME.id[:83])


def test_an_update_of_an_outdated_model_is_refused_without_the_lock(models, tmp_path):
    models[0].save(folder := tmp_path / "model")
    first, second, untouched = (hetnet.load(folder) for _ in range(3))
    add(first, 80).save(folder)
    add(first, 81).save(folder)
    add(second, 82).save(tmp_path / "copy")
    with pytest.raises(hetnet.InputError, match="Another run has saved"):
        second.save(folder)
    assert ids_in(folder) == set(FRAME.id[:82])
    untouched.save(folder)  # Putting an earlier model back is no update.
    assert ids_in(folder) == set(FRAME.id[:80])


def test_saves_and_loads_at_once_always_find_a_whole_model(models, tmp_path):
    def save(model):
        for _ in range(25):
            model.save(tmp_path)

    models[0].save(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        saving = [pool.submit(save, model) for model in models]
        while not all(run.done() for run in saving):
            assert len(ids_in(tmp_path)) in (80, 81)
    assert [run.result() for run in saving] == [None, None]
    assert len(list(tmp_path.glob("[!.]*"))) == 2


def test_a_load_that_a_save_overtakes_reads_the_new_model(models, tmp_path, monkeypatch):
    from hetnet.storage.manifest import read_manifest

    def overtaken(folder):
        monkeypatch.undo()
        manifest = read_manifest(folder)
        models[1].save(folder)
        return manifest

    models[0].save(tmp_path)
    monkeypatch.setattr("hetnet.storage.state.read_manifest", overtaken)
    assert len(ids_in(tmp_path)) == 81


def test_loading_writes_nothing(models, tmp_path):
    models[0].save(tmp_path)
    (tmp_path / ".lock").unlink(missing_ok=True)
    before = os.listdir(tmp_path)
    hetnet.load(tmp_path)
    assert os.listdir(tmp_path) == before
