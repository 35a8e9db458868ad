import gzip
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st
from openpyxl import Workbook

import hetnet
from hetnet.graph.table.cells import as_list, as_text
from hetnet.io.folders import read_folder
from hetnet.io.tables.delimited import escape, unescape
from hetnet.storage.paths import as_path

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
    assert cells(hetnet.read_table(tmp_path / "docs.csv", encoding="cp1252")) == cells(FRAME)


@given(st.text(st.characters(min_codepoint=0xA1, codec="utf-8", exclude_characters="\ufeff"), min_size=1, max_size=12))
def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_text(f"a {text} goal", encoding="utf-8")
    for encoding in (None, "cp1252", "utf-16-le"):
        assert hetnet.read_table(path, encoding=encoding).text.item() == f"a {text} goal"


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
        (
            "docs.csv",
            "text\ncafé\n".encode() + b"\xe9",
            "Line 3 .* isn't UTF-8 text: it has the byte 0xe9.*--encoding cp1252",
        ),
        ("docs.txt", "a goal".encode("utf-16-le"), "zero byte.*--encoding"),
        ("docs.txt", "Привет мир".encode("cp1251"), "Line 1 .*--encoding"),
        ("docs.csv", b"id,text\n1,a\ntext,id\nb,2\n", "another order"),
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


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1250", "Późny gol"), ("cp1252", "Hyvää päivää"), ("shift_jis", "決勝点"), ("utf-16-le", "é")],
)
@pytest.mark.parametrize(("name", "form"), [("a.csv", "text\n%s\n"), ("a.txt", "%s"), ("a.jsonl", '{"text": "%s"}')])
def test_another_encoding_is_read_only_if_it_is_named(tmp_path, encoding, text, name, form):
    (path := tmp_path / name).write_bytes((form % text).encode(encoding))
    assert hetnet.read_table(path, encoding=encoding).text.item() == text
    with pytest.raises(hetnet.InputError, match="--encoding"):
        hetnet.read_table(path)
    for unknown in ("ansi-ish", "hex", ""):
        with pytest.raises(hetnet.InputError, match=f"no encoding called '{unknown}'"):
            hetnet.read_table(path, encoding=unknown)


def save(path, rows):
    if path.suffix == ".xlsx":
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        joint, end = "\t" if path.suffix == ".tsv" else ",", "\r\r\n" if path.stem == "windows" else "\n"
        path.write_bytes("".join(joint.join(map(str, row)) + end for row in rows).encode())
    return path


def documents(path, **options):
    docs = hetnet.read(path, labels="a,b", **options)["doc"]
    return dict(zip(docs.name, docs.text, strict=True))


SHEETS = ["docs.csv", "docs.tsv", "docs.xlsx", "windows.csv"]


@pytest.mark.parametrize("name", SHEETS)
@pytest.mark.parametrize("width", [1, 2])
def test_blank_rows_keep_their_numbers_but_need_no_id(tmp_path, monkeypatch, name, width):
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 2)
    monkeypatch.setattr("hetnet.io.files.BLOCK_BYTES", 3)
    rows = [["text", "key"], ["goal", "x"], [], ["", ""], ["loaf", "y"], ["", ""], []]
    path = save(tmp_path / name, [row[:width] for row in rows])
    for sample in (None, 9):
        assert documents(path, sample=sample) == {"0": "goal", "1": "", "2": "", "3": "loaf"}
        assert width == 1 or documents(path, id="key", sample=sample) == {"x": "goal", "y": "loaf"}


@pytest.mark.parametrize("name", SHEETS)
def test_titles_repeated_headers_and_totals_are_no_documents(tmp_path, caplog, name):
    caplog.set_level("INFO", "hetnet")
    header = ["text", "stars"]
    rows = [["Reviews"], [], header, ["Total", 1], [], ["\ufefftext", "Stars"], ["stars", 2], [], ["Total", 3]]
    assert documents(save(tmp_path / name, rows)) == {"0": "Total", "1": "stars"}
    assert [word in caplog.text for word in ("'Reviews', above", "repeat its header", "'Total 3'")] == [True] * 3
    assert documents(save(tmp_path / name, [header, ["Total", "wreck"]])) == {"0": "Total"}


@pytest.mark.parametrize("name", SHEETS[:3])
@pytest.mark.parametrize("first", [["Great match"], ["Goal"], ["決勝点"], ["1", "Great match"]])
def test_a_first_row_that_may_be_a_document_is_not_taken_for_the_header(tmp_path, name, first):
    path = save(tmp_path / name, [first, ["2", "Rye loaf"][-len(first) :]])
    with pytest.raises(hetnet.InputError, match="add a first line"):
        documents(path)
    with pytest.raises(hetnet.InputError, match="add a first line"):
        documents(path, text="text")
    assert documents(path, text=first[-1]) == {"0": "Rye loaf"}


def test_the_only_column_is_the_text_if_it_surely_has_a_name(tmp_path):
    for header in ("Review", "user_query"):
        assert documents(save(tmp_path / "a.csv", [[header], ["goal"]])) == {"0": "goal"}
    assert documents(pd.DataFrame({"Great match": ["goal"]})) == {"0": "goal"}


@pytest.mark.parametrize("batch", [1, 2, 9])
def test_keys_match_in_any_letter_case(tmp_path, monkeypatch, batch):
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", batch)
    records = [{"text": "a", "by": {"name": "x"}}, {"Text": "b", "BY": {"Name": "y"}}, {"TEXT ": "c"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    for docs, sample in [(records, None), (tmp_path / "a.jsonl", None), (tmp_path / "a.jsonl", 9)]:
        graph = hetnet.read(docs, metadata="by.name", labels="a,b", sample=sample)
        assert (list(graph["doc"].text), list(graph["by_name"].name)) == (["a", "b", "c"], ["x", "y"])


def test_keys_that_one_record_has_in_two_cases_stay_apart():
    table = hetnet.read_table([{"id": "1", "ID": "x"}, {"ID": "y"}])
    assert cells(table) == {"id": ["1", "y"], "ID": ["x", "y"]}


@pytest.mark.parametrize("kind", [pa.binary(), pa.binary(16)])
def test_parquet_maps_and_binary_ids(tmp_path, kind):
    ids = [bytes([last]).rjust(16, b"\0") for last in (9, 10, 0xFE, 0xFF)]
    attrs = pa.array([[("colour", "red")], [("size", "S")], [], None], pa.map_(pa.string(), pa.string()))
    texts = ["café\n".encode()] * 4
    pq.write_table(pa.table({"id": pa.array(ids, kind), "text": texts, "attrs": attrs}), tmp_path / "a.parquet")
    assert documents(tmp_path / "a.parquet", id="id") == {id.hex(): "café" for id in ids}
    graph = hetnet.read(tmp_path / "a.parquet", metadata="attrs.colour", labels="a,b")
    assert list(graph["attrs_colour"].name) == ["red"]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"])
def test_a_table_with_a_log_of_deletions_is_refused(tmp_path, log):
    for path in (tmp_path / "table" / log, part := tmp_path / "table" / "data" / "0.parquet"):
        path.parent.mkdir(parents=True)
        path.write_text("{}")
    FRAME.to_parquet(part)
    for name in ("", "table", "table/data", "table/*/*.parquet", "**/*.parquet", part):
        with pytest.raises(hetnet.InputError, match="Export its current rows"):
            documents(tmp_path / name)
    with pytest.raises(hetnet.InputError, match="is a table of"):
        hetnet.write(FRAME, part.with_name("1.parquet"))


@pytest.mark.parametrize("address", ["s3://bucket/a.csv", "https://example.invalid/a.csv", "file:///a.csv"])
def test_an_address_is_neither_read_nor_written(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    for use in (hetnet.read_table, hetnet.inspect, read_folder, lambda path: hetnet.write(FRAME, path)):
        for path in (address, Path(address)):
            with pytest.raises(hetnet.InputError, match="only local paths"):
                use(path)
    assert not list(tmp_path.iterdir())
    assert [as_path(path) for path in ("C:/a.csv", "12:30.csv")] == [Path("C:/a.csv"), Path("12:30.csv")]


def test_inspect_proposes_an_id_and_only_useful_columns():
    rows = [
        {
            "address": f"https://example.invalid/{n}",
            "path": f"team{n % 40}/tool{n}",
            "short": f"tool{n % 198}",
            "blurb": f"A small tool that does job {n} well",
            "long_blurb": f"tool{n}: A small tool that does job {n} well",
            "remark": f"This one was moved to another place {n}" if n < 3 else None,
            "team": f"team{n % 40}",
            "team_number": 1000 + n % 40,
            "avatar": f"https://example.invalid/team{n % 30}.png",
            "tags": [f"t{n % 7}", f"u{n % 9}"],
            "all_tags": [f"t{n % 7}", f"u{n % 9}", f"v{n % 2}"],
            "stars": n * n % 173,
            "issue_count": n % 11,
            "rating": n % 3,
            "archived": n == 0,
            "__index_level_0__": n,
        }
        for n in range(200)
    ]
    found = hetnet.inspect(rows)
    assert found.named("id", "text", "global", "local") == ["path", "long_blurb", "team", "all_tags", "rating"]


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


def test_missing_texts_at_the_end_of_a_file_are_rows(tmp_path):
    for name in ("a-1.csv", "a-2.csv"):
        pd.DataFrame({"text": ["a", "b", None, None]}).to_csv(tmp_path / name, index=False)
    assert list(hetnet.read_table(tmp_path / "a-*.csv").text) == ["a", "b", "", ""] * 2


@pytest.mark.parametrize("header", ["Customer comment", "Kommentar"])
def test_a_short_line_above_longer_ones_is_the_header(tmp_path, header):
    (path := tmp_path / "a.csv").write_text(f"{header}\nA late goal won it\nBake the bread slowly\n")
    assert len(documents(path)) == 2
    path.write_text("Great match\nA late goal\nBake the bread\n")
    with pytest.raises(hetnet.InputError, match="a document or a header"):
        documents(path)


@pytest.mark.parametrize("encoding", ["iso2022_jp", "utf-7", "utf-16-le"])
def test_a_named_encoding_applies_to_ascii_bytes(tmp_path, encoding):
    for text, saved in (("Привет мир", encoding), ("a goal", "ascii")):
        (tmp_path / "a.txt").write_text(text, encoding=saved)
        assert hetnet.read_table(tmp_path / "a.txt", encoding=encoding).text.item() == text
