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
        # These unpack to fewer bytes than the limit, but their many small values would take more memory.
        ("rows.csv.gz", lambda path: path.write_bytes(gzip.compress(b"text\n" + b"ab\n" * 50_000))),
        ("rows.txt.gz", lambda path: path.write_bytes(gzip.compress(b"ab\n" * 50_000))),
        ("rows.jsonl.gz", lambda path: path.write_bytes(gzip.compress(b'{"text": "ab"}\n' * 20_000))),
        ("lists.json.gz", lambda path: path.write_bytes(gzip.compress(b'{"text": [' + b"[]," * 50_000 + b"1]}"))),
        ("line.csv.gz", lambda path: path.write_bytes(gzip.compress(b"text\n" + b"ab," * 50_000))),
        ("few.parquet", lambda path: pd.DataFrame({"text": ["ab"] * 50_000}).to_parquet(path)),
        ("docs.parquet", lambda path: pd.DataFrame({"text": [LONG] * 500}).to_parquet(path)),
        ("rows.parquet", lambda path: pd.DataFrame({"text": np.zeros(10**6, bool)}).to_parquet(path)),
        ("docs.xlsx", lambda path: pd.DataFrame({"text": [LONG] * 500}).to_excel(path)),
        ("far.xlsx", far_cell),
    ],
)
def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr("hetnet.limits.MAX_BYTES", 10**6)
    write(tmp_path / name)
    with pytest.raises(hetnet.InputError, match="unpacks to over"):
        hetnet.read_table(tmp_path / name)


def test_a_packed_file_is_refused_before_any_of_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("hetnet.limits.MAX_BYTES", 10**8)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a goal\n" * 10**6) * 20)
    with pytest.raises(hetnet.InputError, match="unpacks to over"):
        next(hetnet.read_batches(tmp_path / "a.txt.gz"))


def test_a_file_too_large_for_the_memory_is_still_read_in_batches(tmp_path, monkeypatch):
    for name, value in {"MAX_BYTES": 0, "BATCH_BYTES": 10**5, "total_memory": lambda: 10**6}.items():
        monkeypatch.setattr(f"hetnet.limits.{name}", value)
    monkeypatch.setattr("hetnet.io.files.BLOCK_BYTES", 1000)
    (tmp_path / "a.csv").write_text("text\n" + f"{LONG}\n" * 100)
    with pytest.raises(hetnet.InputError, match=r"over half of .*--sample"):
        hetnet.read_table(tmp_path / "a.csv")
    assert sum(map(len, hetnet.read_batches(tmp_path / "a.csv"))) == 100


def test_a_line_may_be_longer_than_a_document_only_in_json(tmp_path, monkeypatch):
    monkeypatch.setattr("hetnet.limits.MAX_CHARS", 1000)
    monkeypatch.setattr("hetnet.io.files.BLOCK_BYTES", 100)
    for name in ("a.txt", "a.csv", "a.json"):
        (tmp_path / name).write_text(json.dumps([LONG]))
        with pytest.raises(hetnet.InputError, match="a line of over 1,000"):
            hetnet.read_table(tmp_path / name)
    monkeypatch.setattr("hetnet.io.tables.parquet.MAX_CHARS", 1000)
    pd.DataFrame({"text": ["a", LONG]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(hetnet.InputError, match="a text of over 1,000"):
        hetnet.read_table(tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps(["a goal"] * 1000))
    assert len(hetnet.read_table(tmp_path / "a.json")) == 1000


def test_real_text_may_unpack_to_any_size(tmp_path, monkeypatch, repos):
    monkeypatch.setattr("hetnet.limits.MAX_BYTES", 0)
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
    monkeypatch.setattr("hetnet.graph.table.corpus.MAX_CHARS", 10_000)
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
