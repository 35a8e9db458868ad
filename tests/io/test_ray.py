"""Real Ray workers on loopback. Starting them takes most of the time."""

import ipaddress
import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from planted import TREE, lettered

import hetnet
from hetnet.errors import InputError
from hetnet.io.distributed.session import session
from hetnet.io.streaming import predict as stream
from hetnet.versions import TESTED

pytest.importorskip("ray")


def listening():
    """The addresses on which this process and those that it started listen."""
    found = set()
    for process in (me := psutil.Process(), *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            found |= {end.laddr.ip for end in process.net_connections() if end.status == psutil.CONN_LISTEN}
    return {ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in found}


def test_two_workers_of_which_one_is_killed_give_the_local_result(cli, tiny, tmp_path, monkeypatch):
    docs, encoder = lettered(1, size=400), shutil.copytree(tiny, tmp_path / "encoder")
    Path("shards").mkdir()
    for number, start in enumerate(range(0, 400, 35)):
        docs[start : start + 35].to_parquet(f"shards/part-{number}.parquet")
    Path("labels.txt").write_text("\n".join(TREE))
    options = ["--labels", "labels.txt", "--metadata", "author", "--keep", "id", "--sample", 150, "--device", "cpu"]
    options += ["--encoder", encoder, "--set", "precision=float32"]
    assert cli("classify", "shards", *options, "--out", "local.parquet").status == 0

    labeller, ship, seen = stream.Labeller, stream.with_model, {}
    (marks := tmp_path / "marks").mkdir()

    def mortal(*settings):
        label = labeller(*settings)

        def work(model, batch):
            result = label(model, batch)
            (marks / str(os.getpid())).touch()
            for _ in range(600):  # until the other worker is at work too
                if len(list(marks.iterdir())) > 1:
                    break
                time.sleep(0.1)
            if batch[0] >= 200 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return work

    def ship_and_remove(*arguments):
        prepare = ship(*arguments)
        shutil.rmtree(encoder)  # as if the workers were on other machines
        return prepare

    add = stream.Tally.add

    def look_around(tally, *counts):
        seen.update(addresses=listening(), processes=psutil.Process().children(recursive=True))
        seen["commands"] = seen.get("commands", "") + " ".join(map(command_of, seen["processes"]))
        return add(tally, *counts)

    before = set(psutil.Process().children(recursive=True))
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    monkeypatch.setenv("HETNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("hetnet.io.distributed.model_transfer.MIN_TEXTS", 150)
    monkeypatch.setattr(stream, "Labeller", mortal)
    monkeypatch.setattr(stream, "with_model", ship_and_remove)
    monkeypatch.setattr(stream.Tally, "add", look_around)
    run = cli("classify", "shards", *options, "--ray", "local", "--out", "ray.parquet")
    assert run.status == 0, run.err
    assert "room for 2 workers" in run.err
    assert (tmp_path / "killed").exists()
    assert len(list(marks.iterdir())) >= 2

    local, spread = hetnet.read_table("local.parquet"), hetnet.read_table("ray.parquet")
    assert list(spread.id) == [str(row) for row in range(400)]
    assert list(spread.input_id) == list(docs.id)
    assert list(spread.label) == list(local.label)
    np.testing.assert_allclose(spread.confidence, local.confidence, atol=0.02)

    assert seen["addresses"]
    assert all(address.is_loopback for address in seen["addresses"])
    assert "dashboard.py" not in seen["commands"]
    assert not [p for p in psutil.wait_procs(set(seen["processes"]) - before, timeout=10)[1] if command_of(p)]
    assert not Path(seen["commands"].partition("--temp_dir=")[2].split()[0]).exists()


def command_of(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def test_a_wrong_address_is_refused_at_once(cli):
    Path("docs.txt").write_text("a\n")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, message in {f"127.0.0.1:{deaf.getsockname()[1]}": "No Ray cluster", "lokal": "HOST:PORT"}.items():
            run = cli("classify", "docs.txt", "--labels", "a,b", "--ray", address, "--out", "out.csv")
            assert (run.status, message in run.err) == (2, True)


@pytest.mark.parametrize("gone", [None, "node.Node.start_api_server", "ray_constants.ENABLE_RAY_CLUSTER"])
def test_a_ray_that_cannot_be_kept_off_the_network_is_not_started(monkeypatch, gone):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    if gone:
        monkeypatch.delattr(f"ray._private.{gone}")
    else:
        monkeypatch.setitem(TESTED, "ray", ((1, 0), (1, 9)))
    environment = dict(os.environ)
    with pytest.raises(InputError, match="off the network"), session("local"):
        pass
    assert dict(os.environ) == environment
