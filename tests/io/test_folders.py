"""The folders of the original implementations."""

import gzip
import json
import pickle

import pandas as pd
import pytest

import hetnet
from hetnet.graph.keys import LABELLED
from hetnet.io.folders import read_folder

TEXTS = ["bake the rye loaf, hot", "a late goal won", "oven and flour for bread", "the striker scored a goal"]
LINES = "\n".join(TEXTS) + "\n"
TREE = "ROOT\tfood\tsport\nfood\t$Rye-Baking\tsoup\nsport\tfootball\n"
PATHS = [["food", "$Rye-Baking"], ["sport", "football"]] * 2
NAMES = ["baking", "football"] * 2


def records(**columns):
    columns |= {"text": TEXTS, "user": [["ann"], ["bo"]] * 2, "tags": [["rye"], [], ["rye", "oven"], ["goal"]]}
    return pd.DataFrame(columns).to_json(orient="records", lines=True)


# For each layout: its files, and then its leaves' names, gold labels, examples and metadata roles.
FOLDERS = {
    "westclass": (
        {
            "dataset.csv": "".join(f'"{row % 2 + 1}","{text}",""\n' for row, text in enumerate(TEXTS)),
            "classes.txt": "0:baking\n1:football\n",
            "keywords.txt": "0:oven,plain flour\n1:goal\n",
            "doc_id.txt": "0:0\n1:1\n",
        },
        (["baking", "football"], ["0", "1"], 2, {}),
    ),
    "lotclass": (
        {
            "train.txt": "\n".join(TEXTS[:2]),
            "test.txt": "\n".join(TEXTS[2:]),
            "label_names.txt": "baking oven\nfootball goal\n",
            "test_labels.txt": "0\n1\n",
        },
        (["baking oven", "football goal"], ["0", "1"], 0, {}),
    ),
    "xclass": (
        {"dataset.txt": LINES, "classes.txt": "baking\nfootball\n", "labels.txt": "0\n1\n0\n1\n"},
        (["baking", "football"], ["0", "1", "0", "1"], 0, {}),
    ),
    "weshclass": (
        {
            "dataset.txt": LINES,
            "label_hier.txt": TREE,
            "keywords.txt": "$Rye-Baking\toven flour\nfootball\tgoal\nsoup\thot\n",
            "doc_id.txt": "$Rye-Baking\t0\n",
            "labels_sub.txt": "football\t1 3\n",
            "notes.json": '{"text": "not the corpus"}',
        },
        (["Rye Baking", "soup", "football"], ["football", "football"], 1, {}),
    ),
    "taxoclass": (
        {
            "test/labels.txt": "0\tfood\n1\trye_bread\n2\tsport\n3\tsports_drink\n",
            "label_hierarchy.txt": "0\t1\n0\t3\n2\t3\n",
            "train/corpus.txt.gz": f"0\t{TEXTS[0]}\n1\t{TEXTS[1]}\n",
            "test/corpus.txt": f"0\t{TEXTS[2]}\n1\t{TEXTS[3]}\n",
            "test/doc2labels.txt": "0\t0,1\n1\t2,3\n",
        },
        (["rye bread", "sports drink"], [["0", "1"], ["2", "3"]], 0, {}),
    ),
    "metacat": (
        {
            "metacat.json": records(label=[0, 1, 0, 1], label_name=["$Rye-Baking", "Five_a_side"] * 2),
            "meta_dict.json": '{"global": ["user"], "local": ["tags"]}',
            "doc_id.txt": "0:0\n1:1\n",
            "dataset.csv": '0,"derived"\n',
        },
        (["Rye Baking", "Five a side"], ["0", "1"], 2, {"user": "global", "tags": "local"}),
    ),
    "metacat-csv": (
        {
            "dataset.csv": "".join(f'{row % 2},"{text} $TAGS_t{row % 2}"\n' for row, text in enumerate(TEXTS)),
            "doc_id.txt": "0:0\n1:1\n",
        },
        (["0", "1"], ["0", "1"], 2, {"tags": "local"}),
    ),
    "himecat": (
        {
            "any name.json": records(id=list("abcd"), labels=PATHS),
            "meta_dict.json": '{"metadata": ["user", "tags"]}',
            "label_hier.txt": TREE.replace("\t", " "),
            "doc_id.txt": "$Rye-Baking 0 2\n",
            "dataset.txt": "derived\n",
        },
        (["Rye Baking", "soup", "football"], ["football", "football"], 2, {"user": "global", "tags": "local"}),
    ),
    "ltrn": (
        {
            "train_docs.csv": f'ID,text\n007,"{TEXTS[0]}"\nd1,{TEXTS[1]}\n',
            "train_labels.csv": "ID,label\n007,baking\n",
            "train_metadata.jsonl": '{"ID": "007", "metadata": ["rye"]}\n{"ID": "d1", "metadata": {"goal": 2.0}}\n',
            "test_docs.csv": f"ID,text,label\nd2,{TEXTS[2]},baking\nd3,{TEXTS[3]},football\n",
            "label_list.txt": "baking\nfootball\n",
        },
        (["baking", "football"], ["baking", "football"], 1, {"attribute": "local"}),
    ),
    "hetnet": (
        {"docs.jsonl.gz": records(id=list("abcd"), labels=NAMES), "labels.json": '["baking", "football"]'},
        (["baking", "football"], NAMES, 0, {"user": "global", "tags": "local"}),
    ),
}


def make(root, layout, change=lambda text: text, **files):
    for name, text in (FOLDERS[layout][0] | files).items():
        path = root / layout / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = change(text).encode()
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return root / layout


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("layout", FOLDERS)
def test_a_folder_is_read_as_it_is(tmp_path, layout, windows):
    folder = make(tmp_path, layout, lambda text: f"\ufeff{text}\n\n".replace("\n", "\r\n") if windows else text)
    names, truth, examples, roles = FOLDERS[layout][1]
    graph, gold = hetnet.datasets.load(folder)
    assert list(graph["doc"].text) == TEXTS
    assert [graph.taxonomy.labels[leaf].name for leaf in graph.taxonomy.leaves] == names
    assert list(gold) == truth
    assert set(gold.index) <= set(graph["doc"].name)
    assert graph[LABELLED].num_edges == examples
    assert {column.name: column.role for column in graph.schema.metadata} == roles
    assert not {"label", "labels", "label_name"} & set(graph.table)
    assert hetnet.read(folder)["doc"].key.equal(graph["doc"].key)


def test_keywords_follow_the_files_syntax(tmp_path):
    assert hetnet.read(make(tmp_path, "westclass")).taxonomy.labels[0].keywords == ("oven", "plain flour")
    assert hetnet.read(make(tmp_path, "weshclass")).taxonomy.labels[2].keywords == ("oven", "flour")


def test_gold_labels_are_neither_opened_nor_offered_as_a_column(tmp_path):
    folder = make(tmp_path, "xclass", **{"labels.txt": "0\n"})
    assert hetnet.read(folder).num_docs == 4
    with pytest.raises(hetnet.InputError, match="1 lines for 4 documents"):
        hetnet.datasets.load(folder)
    with pytest.raises(hetnet.InputError, match="no column 'label'"):
        hetnet.read(make(tmp_path, "metacat"), metadata="label")


def test_arguments_replace_the_folders_own(tmp_path, caplog):
    folder = make(tmp_path, "metacat")
    assert not hetnet.read(folder, examples={})[LABELLED].edge_index.numel()
    assert hetnet.read(folder, examples={3: "1"})[LABELLED].edge_index.tolist() == [[3], [1]]
    graph = hetnet.read(folder, labels=["tennis", "rye baking"], metadata="tags")
    assert graph[LABELLED].edge_index.tolist() == [[0], [1]]
    assert graph.metadata_edges == [("doc", "has", "tags")]
    assert "left out" in caplog.text


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_is_opened_only_when_allowed(tmp_path, cli):
    (tmp_path / "seedwords.json").write_text('{"baking": ["oven"], "football": ["goal"]}')
    (tmp_path / "df.pkl").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    for command in (["classify", ".", "--out", "out.txt"], ["inspect", "."], ["evaluate", "out.txt", "."]):
        assert "--allow-pickle" in cli(*command).err
    assert not (tmp_path / "ran").exists()
    pd.DataFrame({"sentence": TEXTS, "label": NAMES}, index=[9, 7, 5, 3]).to_pickle(tmp_path / "df.pkl")
    graph, gold = hetnet.datasets.load(tmp_path, allow_pickle=True)
    assert graph.taxonomy.labels[0].keywords == ("oven",)
    assert gold.to_dict() == dict(zip("0123", NAMES, strict=True))


@pytest.mark.parametrize(
    ("layout", "lines"),
    [
        ("westclass", ["0", "1", "0", "1"]),
        ("lotclass", ["0", "1"]),
        ("weshclass", ["food\t$Rye-Baking", "sport\tfootball"] * 2),
    ],
)
def test_out_txt_is_written_and_scored(tmp_path, cli, layout, lines):
    folder = make(tmp_path, layout)
    for out in (folder / "out.txt", folder / "out.txt", folder / "out.json"):
        assert cli("classify", folder, "--method", "tfidf", "--out", out).status == 0
        result = json.loads(cli("evaluate", out, folder, "--json").out)
        assert (result["accuracy"], result["documents"]) == (1, 2)
    assert (folder / "out.txt").read_text().splitlines() == lines


def test_a_document_without_a_label_keeps_its_line(tmp_path):
    for labels, text in (([["1"], []], "1\n-1\n"), ([["food", "soup"], []], "food\tsoup\nROOT\n")):
        hetnet.write(pd.DataFrame({"id": [0, 1], "labels": labels, "confidence": 0}), tmp_path / "out.txt")
        assert (tmp_path / "out.txt").read_text() == text


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("xclass", "labels.txt"),
        ("xclass", "doc_id.txt"),
        ("himecat", "any name.json"),
        ("taxoclass", "test/corpus.txt"),
    ],
)
def test_no_output_replaces_or_becomes_an_input(tmp_path, cli, layout, name):
    folder = make(tmp_path, layout)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert "also an input" in cli("classify", folder, "--out", folder / name).err
    if name.endswith(".txt"):
        with pytest.raises(hetnet.InputError, match="also an input"):
            hetnet.write(pd.DataFrame(), folder / name)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("layout", "name", "text", "message"),
    [
        ("westclass", "doc_id.txt", "0:0,4", "from 0 to 3"),
        ("westclass", "keywords.txt", "2:oven", "keywords.txt, '2'"),
        ("westclass", "dataset.csv", "Bake it,hot\n", "Row 1"),
        ("westclass", "classes.txt", "0:baking\n0:football", "number of its own"),
        ("xclass", "dataset.txt", "\n", "no documents"),
        ("taxoclass", "label_hierarchy.txt", "0\t9", "'9'"),
        ("metacat", "meta_dict.json", '{"globals": ["user"]}', "'global'"),
        ("himecat", "second.json", records(), "Any of"),
        ("ltrn", "train_labels.csv", "ID,label\n7,baking", "'7'"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, layout, name, text, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read(make(tmp_path, layout, **{name: text}))


def test_an_incomplete_folder_is_told_what_it_lacks(tmp_path):
    (tmp_path / "train.txt").write_text(LINES)
    with pytest.raises(hetnet.InputError, match=r"label_names\.txt for the LOTClass"):
        hetnet.read(tmp_path)


def test_the_encoding_applies_to_all_files_of_a_folder_that_are_not_utf_8(tmp_path):
    files = {"dataset.txt": "Późny gol\nChleb żytni\n", "labels.txt": "piłka\nżywność\n"}
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode("cp1250"))
    (tmp_path / "classes.txt").write_text(files["labels.txt"], encoding="utf-8")
    source = read_folder(tmp_path, encoding="cp1250")
    assert (list(source.table.text), list(source.gold())) == (["Późny gol", "Chleb żytni"], ["0", "1"])
    with pytest.raises(hetnet.InputError, match="--encoding"):
        read_folder(tmp_path)


def test_a_blank_row_of_dataset_csv_keeps_its_number(tmp_path):
    files = {"dataset.csv": "1,goal\n\n2,loaf\n\n", "classes.txt": "sport\nfood\n", "doc_id.txt": "1:2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    source = read_folder(tmp_path)
    assert (list(source.table.text), source.examples) == (["goal", "", "loaf"], {"2": ["1"]})


def test_inspect_sums_up_a_folder(tmp_path, cli):
    out = cli("inspect", make(tmp_path, "metacat")).out
    assert "user, tags" in out
    assert "hetnet classify" in out


@pytest.mark.parametrize(
    ("layout", "docs", "gold", "labels", "before"),
    [
        ("xclass", "dataset.txt", "labels.txt", "0\n1\n0\n", 0),
        ("weshclass", "dataset.txt", "labels_sub.txt", "football\t2\n", 0),
        ("lotclass", "test.txt", "test_labels.txt", "0\n1\n0\n\n", 2),
    ],
)
@pytest.mark.parametrize("extra", ["", "\n"])
def test_a_blank_last_document_counts(tmp_path, layout, docs, gold, labels, before, extra):
    graph, truth = hetnet.datasets.load(make(tmp_path, layout, **{docs: f"a goal\nbread\n\n{extra}", gold: labels}))
    assert list(graph["doc"].text[before:]) == ["a goal", "bread", ""]
    assert truth.index[-1] == graph["doc"].name[-1]


@pytest.mark.parametrize(
    ("layout", "paths", "text"),
    [
        ("westclass", [["0"], ["1"], ["none"], ["1"]], "0\n1\n-2\n1\n"),
        ("weshclass", [["none"], ["sport", "football", "food", "soup"]] * 2, "none\nsport\tfootball\tfood\tsoup\n" * 2),
    ],
)
def test_out_txt_scores_as_a_table_does(tmp_path, cli, layout, paths, text):
    folder, label = make(tmp_path, layout), [path[:2][-1] for path in paths]
    for name in ("o.txt", "o.csv"):
        hetnet.write(pd.DataFrame({"id": range(4), "label": label, "labels": paths, "confidence": None}), name)
    assert (tmp_path / "o.txt").read_text() == text
    plain, table = (json.loads(cli("evaluate", name, folder, "--json").out) for name in ("o.txt", "o.csv"))
    assert plain == table
    assert ("0 (baking)" in cli("evaluate", "o.txt", folder).out) == (layout == "westclass")


def test_scoring_by_the_users_own_classes(tmp_path, cli):
    folder = make(tmp_path, "westclass")
    (tmp_path / "mine.txt").write_text("football\nbaking\n")
    (tmp_path / "o.txt").write_text("baking\nfootball\nnone\nfootball\n")
    assert json.loads(cli("evaluate", "o.txt", folder, "--labels", "mine.txt", "--json").out)["accuracy"] == 0.5


def test_a_saved_model_takes_a_folder(tmp_path, cli):
    folder, other = make(tmp_path, "westclass"), make(tmp_path, "lotclass")
    cli("classify", folder, "--save", "model", "--out", "fitted.csv")
    cli("predict", "model", folder, "--out", "again.csv")
    assert hetnet.read_table("again.csv").equals(hetnet.read_table("fitted.csv"))
    cli("predict", "model", other, "--out", "out.txt")
    assert json.loads(cli("evaluate", "out.txt", other, "--json").out)["accuracy"] == 1
    assert json.loads(cli("explain", "model", folder, "--id", "3", "--json").out)["label"] == "1"
    cli("suggest", "model", folder, "--out", "ask.csv")
    assert set(hetnet.read_table("ask.csv").text) == set(TEXTS[2:])
    assert "New documents: 0" in cli("update", "model", folder).out


def test_a_split_without_the_folders_examples(tmp_path, caplog):
    graph, gold = hetnet.datasets.load(make(tmp_path, "ltrn"), split="test")
    assert (graph.num_docs, graph[LABELLED].num_edges, len(gold)) == (2, 0, 2)
    assert "left out" in caplog.text


def test_metacat_keeps_classes_without_names_or_examples(tmp_path, caplog):
    derived = make(tmp_path, "metacat-csv", **{"dataset.csv": "0,rye\n1,goal\n2,song\n"})
    folder = make(tmp_path, "metacat", **{"metacat.json": records(label=[0, 1, 2, 2])})
    for path in (derived, folder):
        caplog.clear()
        assert hetnet.read(path).taxonomy.ids == ["0", "1", "2"]
        assert "the classes '2'." in caplog.text
    (folder / "doc_id.txt").unlink()
    assert hetnet.datasets.load(folder, examples=1).graph.taxonomy.ids == ["0", "1", "2"]
    (folder / "metacat.json").write_text(records())
    assert hetnet.read(folder, labels="baking,football").num_docs == 4
    with pytest.raises(hetnet.InputError, match="label_name"):
        hetnet.read(folder)
