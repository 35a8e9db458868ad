"""Machines other than ours: idle GPUs, read-only folders, a hub that refuses, and libraries that have changed."""

import logging
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numba
import pytest
import torch
from huggingface_hub import constants

import hetnet
from hetnet import runtime, versions
from hetnet.errors import EncoderError, InputError
from hetnet.internals import lazy_imports
from hetnet.kernels import jit
from hetnet.kernels.embedding.alias_tables import Pool
from hetnet.kernels.embedding.train import train_edges
from hetnet.text import hub
from hetnet.text.encoders.contextual import MaskedModel

CPU = torch.device("cpu")


@pytest.fixture
def idle_gpu(monkeypatch):
    """The driver reports a GPU, and torch sees none."""
    monkeypatch.setattr("subprocess.check_output", lambda *_, **__: "NVIDIA T4, 470.82\n")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr(runtime, "_cuda_error", lambda: "The NVIDIA driver on your system is too old")
    monkeypatch.setattr(runtime, "_unusable_gpu", runtime._unusable_gpu.__wrapped__)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(("build", "reason"), [(None, "built without CUDA"), ("13.0", "too old.*Update the driver")])
def test_a_gpu_that_torch_cannot_use_is_reported(idle_gpu, monkeypatch, caplog, build, reason):
    monkeypatch.setattr("torch.version.cuda", build)
    with pytest.raises(InputError, match=f"NVIDIA T4.*{reason}"):
        runtime.pick_device("cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)  # as with a GPU that the build has no kernels for
    with caplog.at_level(logging.INFO, "hetnet"):
        runtime.announce(runtime.pick_device("auto"), "auto")
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING"]
    assert "Running on the CPU" in caplog.text
    assert "NVIDIA T4" in caplog.text


@pytest.mark.parametrize(("asked", "visible"), [("cpu", "0"), ("auto", ""), ("auto", "-1")])
def test_a_gpu_that_the_user_turned_down_is_not_mentioned(idle_gpu, monkeypatch, caplog, asked, visible):
    monkeypatch.setitem(os.environ, "CUDA_VISIBLE_DEVICES", visible)
    runtime.announce(CPU, asked)
    assert "GPU" not in caplog.text


@pytest.mark.parametrize("opens", [hetnet.SentenceEncoder, MaskedModel])
@pytest.mark.parametrize(("status", "advice"), [(401, "Log in"), (403, "Ask for access"), (429, "wait")])
def test_the_hubs_refusal_is_explained(tmp_path, monkeypatch, request, opens, status, advice):
    class Refusing(BaseHTTPRequestHandler):
        def refuse(self):
            self.send_response(status)
            self.end_headers()

        do_GET = do_HEAD = refuse  # noqa: N815

    server = HTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    for name, value in {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda _: None)  # the hub's client waits between its tries
    with pytest.raises(EncoderError, match=f"answered {status}.*{advice}"):
        opens("some/model")


@pytest.mark.parametrize("writable", ["cache", "temporary", "nothing"])
def test_a_kernel_compiles_where_numbas_own_folders_are_read_only(tmp_path, monkeypatch, writable):
    (blocked := tmp_path / "file").touch()  # not even root can make a folder in it
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HETNET_CACHE", str(tmp_path if writable == "cache" else blocked))
    monkeypatch.setattr(
        "hetnet.cache_folders._temporary_folder", lambda: blocked if writable == "nothing" else tmp_path
    )
    assert jit.compiled(lambda number: number + 1)(1) == 2
    assert bool(list(tmp_path.rglob("*.nbi"))) == (writable != "nothing")


def test_a_model_is_found_in_hetnets_cache_where_the_hubs_is_read_only(tmp_path, cold_cache, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (snapshot := cold_cache / "models" / "models--some--model" / "snapshots" / ("c0" * 20)).mkdir(parents=True)
    (snapshot / "config.json").touch()
    assert MaskedModel("some/model", revision=snapshot.name).source.folder == snapshot


class OnCuda(torch.Tensor):
    is_cuda = True


class WithoutCompiler:
    width = staticmethod(lambda dim: 32)

    def __init__(self, table, *_):
        self.table = table

    def sweep(self, *_):
        self.table.zero_()
        raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize("kernel", [None, SimpleNamespace(Trainer=WithoutCompiler)], ids=["Triton", "compiler"])
def test_without_triton_or_a_compiler_the_cpus_kernel_is_used(monkeypatch, caplog, tmp_path, kernel):
    monkeypatch.setenv("TRITON_HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "hetnet.kernels.embedding.cuda", kernel)
    monkeypatch.delattr("hetnet.kernels.embedding.cuda", raising=False)
    start, rows, even = torch.eye(8), torch.arange(8), torch.full((8,), 1 / 8, dtype=torch.float64)
    options = {"pools": [Pool(rows, rows.roll(1), even, even)], "samples": 5000, "rate": 0.1, "spherical": False}
    table = train_edges(start.as_subclass(OnCuda), **options, seed=0)
    assert torch.equal(table, train_edges(start, **options, seed=0))
    assert caplog.text.count("Using the CPU's instead") == 1


@pytest.mark.parametrize(("last", "deferred"), [((99, 0), True), ((1, 0), False)])
def test_imports_are_deferred_only_in_tested_releases(monkeypatch, last, deferred):
    for package in ("torch", "torch-geometric"):
        monkeypatch.setitem(versions.TESTED, package, ((0, 0), last))
    assert (lazy_imports._Finder.find_spec("torch_geometric") is not None) == deferred


def test_an_unreadable_home_folder_means_no_login(monkeypatch):
    def unreadable():
        raise PermissionError

    monkeypatch.setattr("hetnet.text.hub.get_token", unreadable)
    monkeypatch.setattr(hub, "_transformer", lambda *_, **options: options)
    assert hub.load_model("some/model", None, "bare")["token"] is False
