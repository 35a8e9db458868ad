"""A file that is read, labelled and written in batches gives what it gives in one piece."""

import gzip
import json
import logging
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from planted import TREE, lettered

import hetnet
from hetnet.graph.table.cells import as_text
from hetnet.io.streaming.notices import Notices, held_back
from hetnet.io.write import write_batches

DOCS = lettered(1, size=23).drop(columns="gold")


@pytest.fixture
def small(monkeypatch):
    """Batches of 10 rows, from blocks of a line or two."""
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 10)
    monkeypatch.setattr("hetnet.io.files.BLOCK_BYTES", 24)


@pytest.fixture(scope="module")
def model(tiny):
    graph = hetnet.read(lettered(0, size=60), id="id", metadata="author", labels=TREE)
    return hetnet.Auto(encoder=tiny, precision="float32", device="cpu").fit(graph)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cells(table):
    return [(name, list(map(as_text, column))) for name, column in table.items()]


FILES = {
    "title.csv": 'Export\n\nid;text;text;\n1;"a\nb";x;\n\n;;;\n2;"c ""d""";y\n3;é;z;late\n4;e\n5;f\n6;g\n'.encode(
        "utf-16"
    ),
    "late.csv": ("id,text\r\n" + "1,plain\r\n" * 9 + "2,café\r\n").encode("cp1252"),
    "joined.csv": b"id,text\r\r\n1,a\r\r\n\r\r\n2,b\r\r\n" * 3 + b"Total,6\r\r\n",
    "mac.csv": b"id,text\r" + b"1,plain\r" * 9,
    "late.tsv": b'id\ttext\n1\t"quoted"\n' + b"2\tplain\n" * 9 + b'3\t"Hi" she said\n',
    "blank.txt": b"one\n\n\n" + b"two \n" * 9 + b"\n" * 90 + b"three\n \n" + b"\n" * 90,
    "keys.jsonl": lines([{"a": 1}, {"a": 2**60}, "bare", {"b": [1], "a": 0.5}, {"a": None}]).encode(),
    "spread.jsonl": "".join(json.dumps({"text": "é" * n, "n": [n]}, indent=1) for n in range(30)).encode(),
    "pages.json": lines({"data": [{"text": str(n)}] * 2} for n in range(25)).encode(),
    "array.json": json.dumps([{"text": str(n)} for n in range(25)], indent=1).encode(),
    "python.json.gz": gzip.compress(b"{'text': 'a'}\n\n" * 9),
}


@pytest.mark.parametrize("name", FILES)
def test_the_size_of_batches_changes_no_value(tmp_path, monkeypatch, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    whole = cells(hetnet.read_table(path, encoding="cp1252"))
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 2)
    monkeypatch.setattr("hetnet.io.files.BLOCK_BYTES", 8)
    assert len(list(hetnet.read_batches(path, encoding="cp1252"))) > 1
    assert cells(hetnet.read_table(path, encoding="cp1252")) == whole


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n" + '1,"a\nb"\n\n' * 20 + "2,b,c\n", "Line 62 .* 3 cells"),
        ("a.csv", "id,text,user\n" + "1,a,b\n" * 8 + "2,one\ntwo,bob\n", "Lines 10 and 11"),
        ("a.csv", "id,text\n" + "1,a\n" * 25 + '2,"b\n3,c\n', "Line 27 .* quote"),
        ("a.jsonl", '{"text": "a"}\n\n' * 20 + '{"text": }\n{"text": "b"}\n', "line 41, column 10"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"text": "b', "line 21, column 10"),
        ("a.json", "{'text': 'a'}\n" * 20 + "{'text'\n", "Line 21 "),
    ],
    ids=lambda value: value[:8],
)
def test_a_late_fault_is_named_by_its_line(tmp_path, small, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read_table(tmp_path / name)


def test_shards_are_one_table_in_the_order_of_their_numbers(tmp_path):
    for name, value in {"y=1/p-10": 0.5, "y=1/p-9": 2**60 + 1, "y=2/p-0": "x", "_hidden": 0, "_temporary/p": 0}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pd.DataFrame({"n": [value]}).to_parquet(tmp_path / f"{name}.parquet")
    for source in (tmp_path, *(tmp_path / pattern for pattern in ("y=*/*.parquet", "*", "**/**/*.parquet"))):
        assert hetnet.read_table(source).to_dict("list") == {"n": [2**60 + 1, 0.5, "x"], "y": ["1", "1", "2"]}


def test_no_shard_is_skipped_or_misread(tmp_path):
    (tmp_path / "later").mkdir()
    pd.DataFrame({"text": ["a"]}).to_parquet(tmp_path / "first.parquet")
    pd.DataFrame({"Text": ["b"]}).to_parquet(tmp_path / "later" / "second.parquet")
    assert hetnet.read_table(tmp_path).to_dict("list") == {"text": ["a", "b"]}
    pd.DataFrame({"text": ["c"]}).to_parquet(tmp_path / "000000_0")
    with pytest.raises(hetnet.InputError, match="000000_0 holds Parquet"):
        hetnet.read_table(tmp_path)
    (tmp_path / "part-1.csv").write_text("id,text\n1,a\n")
    for headless in ("2,b\n3,c\n", "2,b\n"):
        (tmp_path / "part-2.csv").write_text(headless)
        with pytest.raises(hetnet.InputError, match=r"part-2.csv has none of the columns"):
            hetnet.read_table(tmp_path / "part-*.csv")


def test_a_stream_passes_over_the_same_rows_and_says_so_once(tmp_path, small, model, caplog):
    part = "id,text,author\n" + "".join(f"%s{n},café,x\n\n" for n in range(8))
    (path := tmp_path / "d.csv").write_bytes((part.replace("%s", "a") + part.replace("%s", "b")).encode("cp1252"))
    hetnet.predict_file(model, path, tmp_path / "o.csv", keep="text", encoding="cp1252")
    assert caplog.text.count("repeat its header") == 1
    hetnet.write(model.predict(hetnet.read_table(path, encoding="cp1252"), keep="text"), tmp_path / "whole.csv")
    for name in ("o.csv", "whole.csv"):
        table = hetnet.read_table(tmp_path / name)
        assert (list(table.id), set(table.text)) == ([f"{c}{n}" for c in "ab" for n in range(8)], {"café"})
    path.write_text("text\na\n\nb\n\n")
    hetnet.predict_file(model, path, tmp_path / "o.csv", keep="text")
    assert hetnet.read_table(tmp_path / "o.csv")[["id", "text"]].to_numpy().tolist() == [
        ["0", "a"],
        ["1", ""],
        ["2", "b"],
    ]


@pytest.mark.parametrize("docs", ["d.csv", "d.tsv", "d.json", "d.jsonl", "d.parquet", "d.xlsx", "zero.csv", "zero.txt"])
def test_no_documents_give_an_output_without_rows(tmp_path, model, docs):
    if (docs := tmp_path / docs).stem == "zero":
        docs.touch()
    elif docs.suffix == ".xlsx":
        DOCS[:0].to_excel(docs, index=False)
    else:
        hetnet.write(DOCS[:0], docs)
    for out in ("o.csv", "o.tsv.gz", "o.json", "o.jsonl", "o.txt", "o.parquet"):
        assert len(hetnet.predict_file(model, docs, tmp_path / out, keep="text")) == 0
        assert len(hetnet.read_table(tmp_path / out)) == 0
    hetnet.predict_file(model, DOCS, tmp_path / "full.parquet", keep="text")
    empty, full = (pq.read_schema(tmp_path / name) for name in ("o.parquet", "full.parquet"))
    assert list(hetnet.read_table(tmp_path / "o.csv")) == empty.names == full.names
    assert empty.types[:-1] == full.types[:-1]
    assert pa.types.is_string(empty.types[-1]) or pa.types.is_large_string(empty.types[-1])


def test_one_document_without_a_header_is_not_an_empty_file(tmp_path, model):
    (tmp_path / "d.csv").write_text("Great match\n")
    with pytest.raises(hetnet.InputError, match="no header"):
        hetnet.predict_file(model, tmp_path / "d.csv", tmp_path / "o.csv")


def test_an_update_of_a_sample_without_ids_replaces_no_document():
    texts = [f"{word} number {number}" for number in range(20) for word in ("bread", "tennis")]
    graph = hetnet.read(texts, labels=["bread", "tennis"], sample=10)
    sampled = list(graph["doc"].name)
    ids = hetnet.Auto().fit(graph).update([f"rye {number}" for number in range(30)]).predictions.ids
    assert (list(ids[:10]), len(set(ids))) == (sampled, 40)
    assert sorted(map(int, hetnet.Auto().fit(graph).update(texts).predictions.ids)) == list(range(40))


def test_dates_and_times_in_one_column_lose_nothing(tmp_path):
    times = pd.Series([date(2020, 1, 1), datetime(2020, 1, 1, 5)], dtype=object)
    hetnet.write(pd.DataFrame({"when": times}), tmp_path / "out.parquet")
    assert "05:00" in str(hetnet.read_table(tmp_path / "out.parquet").when[1])


@pytest.mark.parametrize(
    ("docs", "out"),
    [("d.csv", "o.json"), ("d.tsv.gz", "o.parquet"), ("d.jsonl", "o.csv"), ("d.txt", "o.jsonl"), ("shards", "o.txt")],
)
def test_a_stream_writes_what_the_whole_file_gives(tmp_path, small, model, caplog, docs, out):
    docs, keep = tmp_path / docs, "author" if docs != "d.txt" else "text"
    if docs.name == "shards":
        docs.mkdir()
        for start in (0, 3, 6):
            DOCS.iloc[start : start + 3 if start < 6 else None].to_parquet(docs / f"{start}.parquet")
    elif docs.name == "d.txt":
        docs.write_text("\n".join(DOCS.text))
    elif docs.name == "d.jsonl":  # without ids, and with a column that begins late
        docs.write_text(lines([*DOCS[["text"]][:12].to_dict("records"), *DOCS[12:].iloc[:, 1:].to_dict("records")]))
    else:
        hetnet.write(DOCS, docs)
    caplog.set_level(logging.INFO, "hetnet")
    model.predict(DOCS)  # fills the cache
    caplog.clear()
    hetnet.write(whole := model.predict(hetnet.read_table(docs), keep=keep), tmp_path / f"whole-{out}")
    said = list(caplog.messages)
    caplog.clear()
    tally = hetnet.predict_file(model, docs, tmp_path / out, keep=keep)
    assert cells(hetnet.read_table(tmp_path / out)) == cells(hetnet.read_table(tmp_path / f"whole-{out}"))
    assert (len(tally), caplog.messages) == (23, said)
    pd.testing.assert_frame_equal(tally.sizes(), whole.sizes(), atol=1e-4)


@pytest.mark.parametrize(
    ("ids", "keep", "message"),
    [
        ([*range(20), 3, 3, 1], None, "duplicate ids: '3', '1'[.]"),
        ([*range(12), *range(11)], None, "'0', '1', '2', '3', '4' and 6 more"),
        ([*range(22), None], None, "Document 23 has no id"),
        ([None] * 12 + [*range(11)], None, "Document 1 has no id"),
        (range(23), "autor", "Did you mean 'author'"),
    ],
)
def test_a_fault_anywhere_is_found_before_any_work(tmp_path, small, model, monkeypatch, ids, keep, message):
    records = [{"text": "a", "author": "b"} | ({} if id is None else {"id": id}) for id in ids]
    (tmp_path / "d.jsonl").write_text(lines(records))
    with pytest.raises(hetnet.InputError, match=message):
        model.predict(records, keep=keep)
    monkeypatch.setattr(model, "predict", None)
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.predict_file(model, tmp_path / "d.jsonl", tmp_path / "o.csv", keep=keep)


@pytest.mark.parametrize("out", ["o.csv", "o.parquet"])
def test_a_failure_in_the_last_batch_leaves_the_old_output(tmp_path, small, model, monkeypatch, out):
    monkeypatch.setattr("hetnet.graph.table.corpus.MAX_CHARS", 1000)
    (tmp_path / out).write_text("old")
    with pytest.raises(hetnet.InputError, match="Document 24 has over"):
        hetnet.predict_file(model, [*DOCS.text, "a" * 1001], tmp_path / out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_output_may_not_be_or_become_a_shard(tmp_path, model):
    DOCS.to_parquet(tmp_path / "0.parquet")
    for docs in (tmp_path, tmp_path / "*.parquet", tmp_path / "**" / "*.parquet"):
        for out in ("0.parquet", "new.parquet"):
            with pytest.raises(hetnet.InputError, match=r"also an input|one of the shards"):
                hetnet.predict_file(model, docs, tmp_path / out)
    with pytest.raises(hetnet.InputError, match="one of the shards"):
        hetnet.predict_file(model, tmp_path, tmp_path / "year=2026" / "new.parquet")


def test_a_kept_column_may_change_its_type(tmp_path):
    columns = {
        "late": [None, None, "a"],
        "number": [1, 0.5, 2],
        "digits": [2**60 + 1, 1, 0.5],
        "mixed": [1, "a", [2]],
        "lists": [[], ["a"], None],
        "objects": [{"a": 1}, None, {"b": "c"}],
    }
    table = pd.DataFrame(columns, dtype=object)
    hetnet.write(table, tmp_path / "whole.parquet")
    write_batches((table[row : row + 1] for row in range(3)), tmp_path / "parts.parquet")
    pd.testing.assert_frame_equal(*(hetnet.read_table(tmp_path / f"{name}.parquet") for name in ("whole", "parts")))


def test_counts_in_notices_are_summed_and_others_said_once(caplog):
    logger, notices = logging.getLogger("hetnet"), Notices()
    for cut in (600, 0, 700):
        with held_back() as held:
            logger.warning("No cache in %s.", Path("x"))
            if cut:
                logger.warning("%s of %s documents were cut at %d words.", f"{cut:,}", "1,000", 50)
        notices.add(held)
    notices.show(3000)
    assert caplog.messages == ["No cache in x.", "1,300 of 3,000 documents were cut at 50 words."]


def test_a_sample_is_uniform_holds_the_examples_and_ignores_the_batches(monkeypatch):
    docs = pd.DataFrame({"text": [f"text {row}" for row in range(1000)]})
    examples = [{"id": "999", "label": "a"}, {"text": "text 500", "label": "b"}, {"text": "new", "label": "b"}]
    graph = hetnet.read(docs, examples=examples, sample=200)
    rows = graph["doc"].row[:-1].tolist()
    assert list(graph["doc"].name[:-1]) == [str(row) for row in rows] == [text[5:] for text in graph["doc"].text[:-1]]
    assert sorted(graph["doc"].row[graph["labelled"].edge_index[0]].tolist()) == [-1, 500, 999]
    assert 200 <= len(rows) <= 202
    assert np.histogram(rows, 4)[0].min() > 30
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 70)
    assert hetnet.read(docs, examples=examples, sample=200)["doc"].row[:-1].tolist() == rows
    assert hetnet.read(docs, examples=examples, sample=200, seed=1)["doc"].row[:-1].tolist() != rows


def test_a_sample_labels_the_same_copies_of_an_example_as_a_whole_read(small):
    docs = pd.DataFrame({"text": [f"text {row % 50}" for row in range(150)], "user": ["ann"] * 100 + ["bo"] * 50})

    def labelled(examples, **options):
        graph = hetnet.read(docs, examples=examples, labels=["a", "b"], **options)
        return list(graph["doc"].name[graph["labelled"].edge_index[0].numpy()])

    by_text = [{"text": "text 7", "label": "a"}]
    assert labelled(by_text, sample=2) == labelled(by_text) == ["7", "57", "107"]
    assert labelled([{"id": 57, **by_text[0]}], sample=2) == ["57"]
    for sample in (None, 2):
        with pytest.raises(hetnet.InputError, match="could be any of '7', '57', '107'"):
            labelled(by_text, metadata="user", sample=sample)


def test_classify_fits_on_a_sample_and_labels_all(cli, small, tiny):
    hetnet.write(pd.DataFrame({"text": [*DOCS.text, *[DOCS.text[0]] * 2]}), "docs.jsonl")
    Path("examples.csv").write_text("id,label\n23,music\n24,sport\n")  # twins, told apart only by their rows
    options = ["--labels", "food,sport,music", "--examples", "examples.csv", "--encoder", tiny, "--sample", 12]
    run = cli("classify", "docs.jsonl", *options, "--set", "precision=float32", "--save", "m", "--out", "o.csv")
    assert "of the 25 documents" in run.err
    assert "Wrote 25 rows" in run.out
    assert 12 <= len(hetnet.load("m").keys_) <= 14
    table = hetnet.read_table("o.csv")
    assert list(table.id) == [str(row) for row in range(25)]
    assert table[["label", "confidence"]][23:].to_numpy().tolist() == [["music", "1.0"], ["sport", "1.0"]]


def test_predictions_with_candidates_are_never_documents_by_classes(tmp_path, monkeypatch):
    taxonomy = hetnet.Taxonomy(hetnet.Label(f"c{n}", f"c{n}") for n in range(5000))
    candidate, score = torch.tensor([[4999, 7, -1]] * 3), torch.tensor([[0.25, 0.75, 0]] * 3)
    label, ids = candidate[:, 1], np.array(list("abc"), object)
    found = hetnet.Predictions(ids, taxonomy, pd.DataFrame(), label, score[:, 1], label[:, None], score, candidate)
    hetnet.write(found, tmp_path / "o.jsonl")
    top = [{"label": "c7", "score": 0.75}, {"label": "c4999", "score": 0.25}]
    assert hetnet.read_table(tmp_path / "o.jsonl").top[2] == found.to_frame().top[2] == top
    assert found.sizes().iloc[0].tolist() == ["c7", 3, 0.75]
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 50_000}))
    assert [len(part.probabilities()) for part in found.split(2)] == [2, 1]
    with pytest.raises(hetnet.InputError, match="3 documents for 5,000 classes"):
        found.probabilities()
