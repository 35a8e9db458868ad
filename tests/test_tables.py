import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetnet
from hetnet.graph.cells import as_list, as_text
from hetnet.io.delimited import escape, unescape

FRAME = pd.DataFrame(
    {"id": ["007", "1234567890123456789"], "text": ['Café, "noir"\nto go', "second; one"], "user": ["NA", "null"]}
)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "tsv": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "json": lambda path: FRAME.to_json(path, orient="records"),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "parquet": lambda path: FRAME.to_parquet(path),
    "xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2),
}


def cells(table):
    return {name: [as_text(cell) for cell in table[name]] for name in table.columns}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_keeps_its_values(tmp_path, kind, zipped):
    path = tmp_path / f"docs.{kind}"
    WRITERS[kind](path)
    if zipped:
        content, path = path.read_bytes(), tmp_path / f"docs.{kind}.gz"
        path.write_bytes(gzip.compress(content))
    assert cells(hetnet.read_table(path)) == cells(FRAME)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("sep", [",", ";", "\t"])
@pytest.mark.parametrize("title", ["", "Export of May, 2026\n\n"])
def test_csv_as_spreadsheets_save_it(tmp_path, encoding, sep, title):
    text = title + FRAME.to_csv(index=False, sep=sep, lineterminator="\n") + f"{sep}{sep}\n\n"
    (tmp_path / "docs.csv").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cells(hetnet.read_table(tmp_path / "docs.csv")) == cells(FRAME)


@given(st.text(st.characters(min_codepoint=0xA1, codec="utf-8", exclude_characters="\ufeff"), min_size=1, max_size=12))
def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_text(f"a {text} goal", encoding="utf-8")
    assert hetnet.read_table(path).text.item() == f"a {text} goal"


def test_text_file_keeps_blank_lines_and_unicode_separators(tmp_path):
    (tmp_path / "docs.txt").write_text("one\n\nthree\u2028still three\n\n", encoding="utf-8")
    assert list(hetnet.read_table(tmp_path / "docs.txt").text) == ["one", "", "three\u2028still three"]


def test_plain_tsv_takes_quotes_as_text(tmp_path):
    (tmp_path / "docs.tsv").write_text('id\ttext\n1\t"Hi" she said\n2\t5" disk\n')
    assert list(hetnet.read_table(tmp_path / "docs.tsv").text) == ['"Hi" she said', '5" disk']


def test_long_ids_beside_missing_ones_keep_their_digits(tmp_path):
    rows = [{"text": "a", "reply": 1234567890123456789}, {"text": "b", "reply": None}]
    (tmp_path / "docs.json").write_text(json.dumps({"total": 2, "items": rows}))
    pd.DataFrame(rows, dtype=object).to_parquet(tmp_path / "docs.parquet")
    for name in ("docs.json", "docs.parquet"):
        assert cells(hetnet.read_table(tmp_path / name))["reply"] == ["1234567890123456789", ""]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("docs.csv", b"id,text\n1,one\n2,two, and more\n", "Line 3 .* 3 cells"),
        ("docs.csv", b'id,text\n1,"one\n2,two\n', "Line 2 .* quote"),
        ("docs.jsonl", b'{"text": "a"}\n{"text": }\n', "line 2"),
        ("docs.json", b"[" * 100_000, "nested too deeply"),
        ("docs.csv.gz", b"not gzip", "Can't read"),
        ("docs.xlsx", b"not a workbook", "readable .xlsx"),
        ("docs.parquet", b"not parquet", "readable .parquet"),
        ("docs.csv", b"id,text,user\n1,line one\nline two,bob\n", "Lines 2 and 3 .* one row"),
        ("docs.csv", "text\ncafé\n".encode() + b"\xe9", "mixes them"),
        ("docs.txt", "a goal".encode("utf-16-le"), "isn't text"),
        ("docs.txt", "Привет мир".encode("cp1251"), "isn't text"),
        ("docs.jsonl", b'{"data": [{"text": "a"}]}\n{"title": "Too Many Requests"}', "entry 2 .*Too Many"),
        ("docs.json", b"[" + b"1" * 5000 + b"]", "usable JSON"),
        ("docs.pdf", b"%PDF", "format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read_table(tmp_path / name)


@given(st.text("'=+-@ \t1a."))
def test_escaping_is_safe_and_reversible(text):
    assert unescape(escape(text)) == text
    assert not escape(text).startswith(("=", "+", "@", "\t"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        hetnet.write(pd.DataFrame({"id": ["a", Unprintable()]}), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "content", "column", "expected"),
    [
        ("a.tsv", 'id\ttext\n1\t"Start\n2\tmiddle\n3\tends at 5"\n', "text", ['"Start', "middle", 'ends at 5"']),
        ("a.csv", "review\ngood\ntext\nbad\n", "review", ["good", "text", "bad"]),
        ("a.csv", 'text\n"```python\nx"\n```\n', "text", ["```python\nx", "```"]),
        ("a.csv", "```csv\nid,text\n1,a\n```\n", "text", ["a"]),
        ("a.csv", "My survey\ntext\na\n", "text", ["a"]),
        ("a.csv", "Survey results, March\nid;text\n1;a\n", "text", ["a"]),
        ("a.jsonl", '{"meta": {}}\n{"data": [{"text": "a"}]}\n{"data": {"text": "b"}}', "text", ["a", "b"]),
        ("a.csv", "id;text;price, EUR\n1;tea;2,50\n", "price, EUR", ["2,50"]),
    ],
)
def test_look_alikes_lose_no_rows(tmp_path, name, content, column, expected):
    (tmp_path / name).write_text(content)
    assert list(hetnet.read_table(tmp_path / name)[column]) == expected


def test_windows_1252_with_many_accents(tmp_path):
    (tmp_path / "a.csv").write_bytes("id;text\n1;Hyvää päivää, äänenlaatu on hyvä".encode("cp1252"))
    assert hetnet.read_table(tmp_path / "a.csv").text.item().startswith("Hyvää päivää")


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        ("[0704.0010, 1.10, 1.1]", ["0704.0010", "1.10", "1.1"]),
        ("""["O'Neil" 'Bob']""", ["O'Neil", "Bob"]),
        ("AT&amp;T; IBM", ["AT&amp;T", "IBM"]),
    ],
)
def test_list_cells_keep_their_values(cell, values):
    assert as_list(cell) == values


def test_ids_that_pandas_wrote_as_floats_are_found_unless_they_lost_digits():
    docs = pd.DataFrame({"id": ["1", "2"], "text": ["a", "b"], "reply": ["", "1.0"]})
    graph = hetnet.read(docs, id="id", links="reply", labels="x,y", examples={"2.0": "x"})
    assert graph["doc", "links", "doc"].edge_index.tolist() == graph["labelled"].edge_index.tolist() == [[1], [0]]
    with pytest.raises(hetnet.InputError, match="lost digits"):
        hetnet.read(docs.assign(reply=[None, 1.2e18]), id="id", links="reply", labels="x,y")
