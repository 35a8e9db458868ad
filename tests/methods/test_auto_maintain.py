"""An update edits the classes, takes examples back, freezes labels and keeps columns; and the model is written out."""

import copy
import logging

import numpy as np
import pandas as pd
import pytest
from conftest import COLUMNS, EXAMPLE, FIXTURES
from planted import weak_labels_in

import hetnet
from hetnet import Label
from hetnet.errors import InputError
from hetnet.methods.auto.update_classes import revised

TOPICS = {
    "football": ["The striker scored a late goal", "A penalty decided the cup final", "The goalkeeper was sent off"],
    "tennis": ["An ace won the tennis set", "A backhand volley at Wimbledon", "She broke serve with a new racket"],
    "food": ["Lentil soup with garlic", "How to bake rye bread", "Roast chicken recipe"],
    "music": ["The violin sonata was beautiful", "A new jazz album", "The choir sang a hymn"],
}
DOCS = pd.DataFrame(
    [(f"{topic[:3]}{n}", text, topic) for topic, texts in TOPICS.items() for n, text in enumerate(texts)],
    columns=["id", "text", "topic"],
).assign(id=list("abcdefghijkl"), ticket=range(2**60, 2**60 + 12))
OWN = pd.DataFrame({"text": ["A hat-trick in the derby", "Tomato salad with basil"], "label": ["sport", "food"]})
GIVEN = pd.concat([pd.DataFrame({"id": list("adgj"), "label": ["sport", "sport", "food", "music"]}), OWN])
NEW = pd.DataFrame({"id": ["m"], "text": ["A piano concerto"], "ticket": [7]})
TREE = "a > x,a > y,b > y,b > z,c"
DAG = [Label("a", "a"), Label("b", "b"), Label("x", "x", ("a",)), Label("y", "y", ("a", "b")), Label("c", "c")]


def edited(classes, labels=None, **edits):
    none = dict.fromkeys(["rename", "merge", "split", "describe", "keywords"]) | {"remove": (), "add": ()}
    return revised(hetnet.read_labels(classes), labels, **none | edits)


def examples_in(model):
    return dict(model.examples_.groupby("id", sort=False).label.agg("; ".join))


def frame_of(result):
    return result.predictions.to_frame().set_index("id")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    weak = {"b": "sport", "k": "music"}
    graph = hetnet.read(DOCS, id="id", labels="sport,food,music", examples=GIVEN, weak_labels=weak, keep="ticket")
    hetnet.Auto().fit(graph).save(path := tmp_path_factory.mktemp("maintain") / "model")
    return path


@pytest.fixture
def model(folder):
    return hetnet.load(folder)


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "again")
        return hetnet.load(tmp_path / "again")

    return save_and_load


@pytest.mark.parametrize(
    ("classes", "edits", "ids", "moved"),
    [
        ("a,b,c", {"merge": {"d": ["a", "c"]}}, "d,b", [0, 1, 0]),
        ("a,b,c", {"merge": {"b": "a"}}, "b,c", [0, 0, 1]),
        (["a, b", "c", "d"], {"merge": {"e": "a, b,c"}}, "e,d", [0, 0, 1]),
        (TREE, {"merge": {"d": "a,b"}}, "d,d > x,d > y,d > z,c", [0, 1, 2, 0, 2, 3, 4]),
        (TREE, {"merge": {"a": "x,a > y"}}, "a,b,b > y,b > z,c", [0, 0, 0, 1, 2, 3, 4]),
        (TREE, {"merge": {"b > w": "x,z"}}, "a,a > y,b,b > y,b > w,c", [0, 4, 1, 2, 3, 4, 5]),
        ("a > b > c,a > d,e", {"merge": {"c": "a"}}, "c > b,c,c > d,e", [1, 0, 1, 2, 3]),
        (DAG, {"merge": {"d": "a,b"}}, "d,x,y,c", [0, 0, 1, 2, 3]),
        (TREE, {"remove": "a"}, "b,b > y,b > z,c", [-1, -1, -1, 0, 1, 2, 3]),
        (TREE, {"remove": ["x", "a > y"]}, "a,b,b > y,b > z,c", [0, 0, 0, 1, 2, 3, 4]),
        (DAG, {"remove": "a"}, "b,y,c", [-1, 0, -1, 1, 2]),
        (DAG, {"remove": "y"}, "a,b,x,c", [0, 1, 2, 1, 3]),
        ("a,b", {"split": {"a": "x,y"}}, "a,b,a > x,a > y", [0, 1]),
        ("a,b", {"rename": {"a": "c"}, "split": {"a": ["x", Label("7", "y")]}}, "c,b,c > x,7", [0, 1]),
        ("a,b,c", {"remove": "a", "add": "a"}, "b,c,a", [-1, 0, 1]),
    ],
)
def test_where_classes_go(classes, edits, ids, moved):
    revision = edited(classes, **edits)
    assert (",".join(revision.taxonomy.ids), revision.moved.tolist()) == (ids, moved)


def test_a_merge_keeps_all_that_was_said_of_its_classes():
    first = Label("1", "soup", (), ("broth",), "Hot.", rules=["regex=soup"], documents=("Miso",))
    second = Label("2", "rye_bread", (), ("loaf",), "Baked.", rules=["regex=rye"], documents=("Toast",))
    classes = [first, second, Label("3", "music"), Label("4", "rest", catch_all=True)]
    words, rules = ("broth", "soup", "rye bread", "loaf"), ["regex=soup", "regex=rye"]
    found = edited(classes, merge={"food": ["1", "2"]}).taxonomy.labels[0]
    assert found == Label("food", "food", (), words, "Hot. Baked.", rules=rules, documents=("Miso", "Toast"))
    assert edited(classes, merge={"rest": "music"}).taxonomy.labels[2] == classes[3]


def test_descriptions_are_replaced_and_keywords_added():
    classes = [Label("a", "a", (), ("p",), "Old."), Label("b", "b", (), ("q",), "Kept.")]
    found = edited(classes, describe={"a": "New.", "b": {"keywords": ["r"]}}, keywords={"a": "P, s"}).taxonomy
    assert [(c.keywords, c.description) for c in found.labels] == [(("p", "s"), "New."), (("r",), "Kept.")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"merge": {"play": "sport"}}, "two or more"),
        ({"merge": ["sport", "food"]}, "takes {new name"),
        ({"merge": {"all": "sport,food,music"}}, "two classes"),
        ({"split": {"sport": "tennis"}}, "two or more"),
        ({"split": {"sport": hetnet.read_labels("sport > a,sport > b,food")}}, "--labels"),
        ({"remove": "sprt"}, "Did you mean"),
        ({"remove": "sport", "rename": {"sport": "food"}}, "this update removes"),
        ({"describe": {"sport": {"keyword": "goal"}}}, "Did you mean 'keywords'"),
        ({"withdraw": "b"}, "Can't withdraw 'b'"),
        ({"withdraw": ["a", "zz"]}, "Can't withdraw 'zz'"),
        ({"freeze": "no"}, "True or False"),
        ({"keep": "ticket"}, "--earlier"),
        ({"earlier": NEW}, "none of the model's documents"),
    ],
)
def test_refusals_leave_the_model_as_it_was(model, change, message):
    state = model.state_dict()
    with pytest.raises(InputError, match=message):
        model.update(**change)
    assert all(value is state[name] for name, value in model.state_dict().items())


def test_a_split_offers_the_examples_until_they_are_answered(model, reloaded):
    result = model.update(split={"sport": ["football", "tennis"]}, earlier=[DOCS, OWN])
    sheet, labels = result.relabel.set_index("id"), frame_of(result).label
    assert dict(sheet.guess) == {"a": "sport > football", "d": "sport > tennis", "example 5": "sport > football"}
    assert (sheet.text["a"], sheet.text["example 5"]) == (DOCS.text[0], OWN.text[0])
    assert list(labels[list("abde")]) == ["sport", "sport > football", "sport", "sport > tennis"]
    model = reloaded(model)
    offered = model.suggest(4, docs=DOCS)
    assert (sorted(offered.id[:2]), len(offered), offered.id.is_unique) == (["a", "d"], 4, True)
    answers = sheet.assign(label=sheet.guess).drop("d").reset_index()
    assert list(model.update(NEW, examples=answers).relabel.id) == ["d"]
    assert examples_in(model)["example 5"] == "sport > football"
    assert model.update(examples={"d": "sport"}).relabel.empty  # The user stands by the broad class.


def test_a_removed_class_takes_its_labels_along_and_says_so(model, caplog):
    result = model.update(remove="sport")
    assert result.withdrawn.to_numpy().tolist() == [[id, "sport", "class removed"] for id in ("a", "d", "example 5")]
    assert "'a', 'd', 'example 5'" in caplog.text and "take their weak labels with them: 1" in caplog.text
    assert examples_in(model) == {"g": "food", "j": "music", "example 6": "food"}
    assert (model.graph_.num_docs, weak_labels_in(model.graph_)) == (13, [("k", "music", "weak")])
    assert (sorted(result.relabel.id), list(result.changed.id)) == (["a", "d"], list("abcdef"))


def test_merged_classes_keep_their_documents_and_labels(model):
    result = model.update(merge={"leisure": ["sport", "music"]})
    assert result.changed.empty and result.moved.tolist() == [0, 1, 0]
    assert {examples_in(model)[id] for id in "adj"} == {label for _, label, _ in weak_labels_in(model.graph_)}


@pytest.mark.parametrize("own", ["example 5", OWN.text[0], OWN[:1]])
def test_a_withdrawn_example_leaves_no_trace(model, own):
    result = model.update(withdraw=["d", own])
    assert examples_in(model) == {"a": "sport", "g": "food", "j": "music", "example 6": "food"}
    assert (list(result.withdrawn.id), frame_of(result).source["d"]) == (["d", "example 5"], "model")
    assert model.graph_.num_docs == 13
    model.update(examples=pd.DataFrame({"text": ["Opera tickets"], "label": ["music"]}))
    assert list(examples_in(model))[-2:] == ["example 6", "example 7"]


def test_only_the_rejection_of_its_own_label_withdraws_an_example(model):
    rows = [("a", "sport", "reject"), ("d", "food", "reject"), ("g", "food", "ignore"), ("zz", "food", "reject")]
    export = [dict(zip(("id", "label", "answer"), row, strict=True)) for row in rows]
    result = model.update(examples=hetnet.read_examples([*export, {**OWN.iloc[1], "answer": "reject"}]))
    assert result.withdrawn.to_numpy().tolist() == [["a", "sport", "rejected"], ["example 6", "food", "rejected"]]
    model.update(examples={"j": "music; food"})
    both = [{"id": "j", "label": "food", "answer": "reject"}, {"id": "h", "label": "food", "answer": "accept"}]
    model.update(examples=hetnet.read_examples(both))
    assert examples_in(model) == {"d": "sport", "g": "food", "h": "food", "j": "music", "example 5": "sport"}


def test_withdrawing_a_weak_label_is_no_cause_for_a_warning(model, caplog):
    model.update(weak_labels={"b": None})
    assert weak_labels_in(model.graph_) == [("k", "music", "weak")]
    assert "give no document" not in caplog.text
    model.update(weak_labels={"b": None})
    assert "give no document a label, and withdraw none: 'weak'" in caplog.text


def test_frozen_rows_stay_as_published_until_they_are_released(model, reloaded):
    published = model.predict(DOCS, keep=()).to_frame()
    assert model.update(NEW, freeze=True, weak_labels=[{"i": "food"}], keep=()).frozen == 12
    model = reloaded(model)
    result = model.update(add="baking bread", keep=())
    assert result.changed.empty and result.frozen == 12
    pd.testing.assert_frame_equal(model.predict(DOCS, keep=()).to_frame(), published)
    assert model.explain("h", docs=DOCS).label == "food"
    assert model.predict([{"id": "n", "text": "Baking a loaf"}]).to_frame().label.item() == "baking bread"
    edit = pd.DataFrame({"id": ["c"], "text": ["Cheese cake recipe"]})
    result = model.update(edit, examples={"l": "food"})
    assert (list(result.changed.id), result.frozen) == (["c", "l"], 10)
    assert copy.copy(model).fit(hetnet.read(DOCS[:5], labels="a,b")).update().frozen == 0
    result = model.update(freeze=False)
    assert (frame_of(result).label["h"], result.frozen) == ("baking bread", 0)


@pytest.mark.parametrize("options", [{}, {"candidates": 4, "multi_label": True}])
def test_frozen_labels_follow_their_classes(repos, options, device):
    graph = hetnet.read(repos[:60], labels=EXAMPLE / "labels.json", **COLUMNS)
    model = hetnet.Auto(device=device, **options).fit(graph)
    before = model.predict(graph)
    edits = {"merge": {"infra": "web"}, "split": {"nlp": "translation,parsing"}, "remove": "rl"}
    result = model.update(repos[60:70], freeze=True, **edits)
    old, new = before.to_frame(), result.predictions.to_frame()[:60]
    held = (old.label != "rl").to_numpy()
    assert 0 < held.sum() == result.frozen < 60 and list(result.changed.id) == list(old.id[~held])
    assert new[held][["label", "confidence"]].equals(old[held][["label", "confidence"]])
    for was, now in zip(old.labels[held], new.labels[held], strict=True):
        assert {*now} == {"infra" if id == "web" else id for id in was} - {"rl"}
    was, now = before.probabilities()[held], result.predictions.probabilities()[:60][held]
    np.testing.assert_allclose(now.nlp, was.nlp / (1 - was.rl), atol=0.02 if options else 1e-4)
    np.testing.assert_allclose(now.infra, (was.infra + was.web) / (1 - was.rl), atol=0.02 if options else 1e-4)
    assert model.predict(repos[:80]).to_frame()[:70].equals(result.predictions.to_frame())


def test_kept_columns_come_from_the_tables_at_hand(model, caplog):
    assert list(frame_of(model.update(NEW)).ticket) == [None] * 12 + [7]
    assert "12 documents have blanks in 'ticket'" in caplog.text
    caplog.clear()
    assert list(frame_of(model.update(earlier=DOCS[::-1])).ticket) == [*DOCS.ticket, 7]
    assert list(frame_of(model.update(add="art")).ticket) == [*DOCS.ticket, 7]
    assert "blanks" not in caplog.text


def test_without_ids_twins_keep_their_own_columns(reloaded):
    docs = pd.DataFrame({"text": ["Thanks", "Rye bread", "Thanks", "A goal"], "name": list("pqrs")})
    graph = hetnet.read(docs, text="text", labels="food,sport", keep="name")
    fitted, new = hetnet.Auto().fit(graph), pd.DataFrame({"text": ["Soup", "Thanks", "Tennis"], "name": list("tuv")})
    for earlier in (docs, fitted.predict(graph).to_frame()):
        assert "".join(frame_of(reloaded(fitted).update(new, earlier=earlier)).input_name) == "pqrstuv"
    assert "".join(frame_of(fitted.update(new)).input_name) == "pqrstuv"


@pytest.mark.parametrize(("labels", "examples"), [("l.yaml", "e.csv"), ("l.csv", "e.parquet"), ("l.json", "e.jsonl")])
def test_exported_files_read_back(model, reloaded, tmp_path, labels, examples):
    model.update(add="art; crafts", examples={"k": ["music", "art; crafts"], "l": "music; food"}, withdraw="a")
    model = reloaded(model)
    hetnet.write_labels(model.taxonomy_, tmp_path / labels)
    assert hetnet.write_examples(model, tmp_path / examples, earlier=GIVEN) == 7
    graph = hetnet.read(DOCS, id="id", labels=tmp_path / labels, examples=tmp_path / examples)
    assert graph.taxonomy.labels == model.taxonomy_.labels
    assert graph["doc", "labelled", "label"].edge_index.equal(model.step(hetnet.ops.Remember).examples_.cpu())
    assert list(graph["doc"].text[12:]) == list(OWN.text)


def test_an_export_tells_of_the_texts_that_it_lacks(model, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        hetnet.write_examples(model, tmp_path / "e.csv")
    assert "lack theirs: 'example 5', 'example 6'" in caplog.text
    with pytest.raises(InputError, match="example 5"):
        hetnet.read(DOCS, id="id", labels=model.taxonomy_, examples=tmp_path / "e.csv")


def test_the_command_line(cli, folder, tmp_path):
    back = pd.DataFrame({"id": ["g", "h"], "label": ["food", None]})  # The row left blank never was an example.
    for name, table in {"docs.csv": DOCS, "new.csv": NEW, "own.csv": OWN, "back.csv": back}.items():
        hetnet.write(table, tmp_path / name)
    edits = ["--split", "sport=football,tennis", "--keywords", "food=soup", "--keywords", "food=cake,pie"]
    edits += ["--describe", "tennis=Rackets, and x=1.", "--withdraw", "j", "--withdraw-file", "back.csv"]
    outputs = ["--earlier", "docs.csv", "--out", "all.csv", "--keep", "text", "--relabel", "todo.csv", "--save", "m"]
    run = cli("update", folder, "new.csv", "--freeze", *edits, *outputs)
    assert "Frozen labels: 10" in run.out and "Examples withdrawn: 2" in run.out and "1 rows of todo.csv" in run.err
    assert list(hetnet.read_table("all.csv").text) == [*DOCS.text, *NEW.text]
    hetnet.write((sheet := hetnet.read_table("todo.csv")).assign(label=sheet.guess), "todo.csv")
    assert "your answers" in cli("update", "m", "--unfreeze", "--relabel", "todo.csv").err
    assert cli("update", "m", "--examples", "todo.csv", "--merge", "food,music=culture", "--unfreeze").status == 0
    files = ["--labels", "l.yaml", "--examples", "e.csv"]
    assert "Examples: 4" in cli("export", "m", *files, "--earlier", "own.csv").out
    assert "exists" in cli("export", "m", *files).err
    assert cli("classify", "docs.csv", "--id", "id", *files, "--out", "again.csv", "--save", "n").status == 0
    first, second = hetnet.load("m"), hetnet.load("n")
    assert first.taxonomy_.labels == second.taxonomy_.labels
    assert list(first.examples_.label) == list(second.examples_.label)
    assert first.taxonomy_.labels[1].keywords == ("soup", "cake", "pie", "food", "music")
    for words in (["--freeze", "--unfreeze"], ["--freeze", "--keep", "text"], ["--merge", "a,b"], ["--split", "x"]):
        assert cli("update", "m", *words).status == 2


@pytest.mark.parametrize("format", [3, 4])
def test_saved_formats_can_be_frozen_and_edited(format):
    model = hetnet.load(FIXTURES / f"format-{format}" / "auto")
    before, leaf = model.results_["confidence"], model.taxonomy_.ids[model.taxonomy_.leaves[0]]
    result = model.update(freeze=True, split={leaf: "one,two"})
    assert result.changed.empty and result.predictions.confidence.equal(before[: result.frozen].cpu())
