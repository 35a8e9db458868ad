"""Machines other than ours: idle GPUs, read-only folders, a hub that refuses, and libraries that have changed."""

import logging
import os

import pytest
import torch

from hetnet import runtime
from hetnet.errors import InputError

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
