import logging
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from tiny import planted_model

import hetnet

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "datasets" / "repositories"
FIXTURES = ROOT / "tests" / "fixtures"
ENCODER = FIXTURES / "encoder"
COLUMNS = {"id": "id", "text": ["name", "description"], "metadata": ["owner", "topics"]}

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HETNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HETNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return planted_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def repos():
    return hetnet.read_table(EXAMPLE / "repos.csv")


@pytest.fixture(scope="session")
def new_repos():
    return hetnet.read_table(EXAMPLE / "new.csv")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in an empty folder."""
    from hetnet.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    logger = logging.getLogger("hetnet")
    monkeypatch.setattr(logger, "propagate", True)

    def run(*words):
        monkeypatch.setattr(logger, "handlers", [])
        monkeypatch.setattr(sys, "argv", ["hetnet", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit.value.code, out=out, err=err)

    yield run
    logger.setLevel(logging.NOTSET)
