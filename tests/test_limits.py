"""Input that is too large or too deep is refused before it is unpacked, and a GPU's memory may run out."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch
from openpyxl import Workbook
from planted import TREE, lettered
from tiny import small_options

import hetnet
from hetnet.methods import method_class
from hetnet.runtime import Budget

LONG = "a" * 20_000


def far_cell(path):
    book = Workbook()
    book.active["A1"], book.active["XFD1"], book.active["A1000000"] = "text", "x", "y"
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("docs.txt.gz", lambda path: path.write_bytes(gzip.compress(b"a" * 10**7))),
        ("docs.parquet", lambda path: pd.DataFrame({"text": [LONG] * 500}).to_parquet(path)),
        ("rows.parquet", lambda path: pd.DataFrame({"text": np.zeros(10**6, bool)}).to_parquet(path)),
        ("docs.xlsx", lambda path: pd.DataFrame({"text": [LONG] * 500}).to_excel(path)),
        ("far.xlsx", far_cell),
    ],
)
def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr("hetnet.limits.UNPACKED", 10**6)
    write(tmp_path / name)
    with pytest.raises(hetnet.InputError, match="unpacks to over"):
        hetnet.read_table(tmp_path / name)


def test_real_text_may_unpack_to_any_size(tmp_path, monkeypatch, repos):
    monkeypatch.setattr("hetnet.limits.UNPACKED", 0)
    for name, write in {"a.csv.gz": repos.to_csv, "a.parquet": repos.to_parquet, "a.xlsx": repos.to_excel}.items():
        write(tmp_path / name, index=False)
        assert list(hetnet.read_table(tmp_path / name).description) == list(repos.description)


def test_yaml_aliases_may_repeat_a_list_but_not_without_end(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &both [x, y]\nb: *both\n")
    assert len(hetnet.read_labels(tmp_path / "a.yaml").leaves) == 4
    levels = [f"n{n}: &n{n} {{{', '.join(f'{key}: *n{n - 1}' for key in 'abcdefghi')}}}" for n in range(1, 30)]
    (tmp_path / "a.yaml").write_text("\n".join(["n0: &n0 [x]", *levels]))
    with pytest.raises(hetnet.InputError, match="aliases"):
        hetnet.read_labels(tmp_path / "a.yaml")


def chain(depth):
    return [{"id": f"c{n}", "parents": [f"c{n - 1}"] if n else []} for n in range(depth)]


def test_depth_and_length(tmp_path, monkeypatch):
    assert hetnet.read_labels(chain(100)).depth == 100
    for deep in (chain(5000), [" > ".join("a" * 100_000)]):
        with pytest.raises(hetnet.InputError, match="over 100 levels"):
            hetnet.read_labels(deep)
    (tmp_path / "docs.jsonl").write_text('{"text": "a", "tags": %s"b"%s}' % ("[" * 500, "]" * 500))  # noqa: UP031
    with pytest.raises(hetnet.InputError, match="over 100 levels"):
        hetnet.read(tmp_path / "docs.jsonl", metadata="tags", labels="x,y")
    monkeypatch.setattr("hetnet.graph.corpus.DOCUMENT", 10_000)
    (tmp_path / "docs.json").write_text(json.dumps(["short", LONG]))
    with pytest.raises(hetnet.InputError, match="Document 2 has over 10,000"):
        hetnet.read(tmp_path / "docs.json", labels="x,y")


def test_a_budget_shrinks_for_good_and_gives_up_at_one():
    tried, budget = [], Budget(16)

    def work(size, most):
        tried.append(size)
        if size > most:
            raise torch.OutOfMemoryError
        return size

    assert [budget.run(lambda size: work(size, 5)) for _ in range(2)] == [4, 4]
    with pytest.raises(torch.OutOfMemoryError):
        budget.run(lambda size: work(size, 0))
    assert tried == [16, 8, 4, 4, 4, 2, 1]


@pytest.mark.parametrize("name", ["auto", "lotclass", "westclass"])
def test_running_out_of_memory_shrinks_the_batch_and_changes_nothing(name, tiny, tmp_path, monkeypatch, device):
    graph = hetnet.read(lettered(0, size=100), labels=TREE)
    options = {"auto": {"encoder": tiny}, "westclass": {"dim": 8, "filters": 4}}.get(name) or small_options(name, tiny)
    options |= {} if name == "westclass" else {"precision": "float32"}

    def probabilities(cache):
        monkeypatch.setenv("HETNET_CACHE", str(tmp_path / cache))
        return method_class(name)(device=device, **options).fit(graph).predict(graph).probabilities()

    refused = []

    def scarce(module, inputs, _):
        kind = type(module).__name__
        scoring = kind == "Classifier" and not torch.is_grad_enabled() and len(inputs[1]) > 50
        if scoring or (kind == "BertOutput" and inputs[0].shape[:2].numel() > 400):
            refused.append(module)
            raise torch.OutOfMemoryError

    expected = probabilities("roomy")
    with torch.nn.modules.module.register_module_forward_hook(scarce):
        found = probabilities("scarce")
    assert refused
    np.testing.assert_allclose(found, expected, atol=0.02 if device == "cpu" else 0.5)
