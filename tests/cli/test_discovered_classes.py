"""A labels file as `discover` writes it, with typical documents, goes through the audit, updates and the export."""

import json
from pathlib import Path

import pandas as pd
import pytest

import hetnet

TEXTS = {
    "football": ["The striker scored a late goal", "A penalty decided the cup final", "The goalkeeper was sent off"],
    "tennis": ["An ace won the tennis set", "A backhand volley at Wimbledon", "She broke serve with a new racket"],
    "food": ["Lentil soup with garlic", "How to bake rye bread", "Roast chicken recipe"],
    "music": ["The violin sonata was beautiful", "A new jazz album", "The choir sang a hymn"],
}
DOCS = pd.DataFrame([(text, name) for name, texts in TEXTS.items() for text in texts], columns=["text", "label"])
DOCS = DOCS.assign(id=list("abcdefghijkl"), day=["2025-01-15", "2025-02-15", "2025-03-15"] * 4)
CLASSES = [
    {"name": name, "keywords": texts[0].lower().split()[-2:], "documents": texts[:2]} for name, texts in TEXTS.items()
]
CLASSIFY = "classify", "docs.csv", "--id", "id", "--text", "text", "--out", "out.csv", "--save", "model", "--labels"


def labels_file(classes, name="edited.json"):
    Path(name).write_text(json.dumps(classes))
    return name


def figures(cli):
    return json.loads(cli("audit", "model", "--json").out)


@pytest.fixture
def audited(cli):
    hetnet.write(DOCS, "docs.csv")
    assert cli(*CLASSIFY, labels_file(CLASSES, "labels.json")).status == 0
    assert cli("audit", "model", "docs.csv", "--out", "sheet.csv").status == 0
    assert cli("audit", "model", "--answers", "docs.csv").status == 0


@pytest.mark.usefixtures("audited")
def test_typical_documents_are_exported_with_their_classes_and_never_as_examples(cli):
    Path("given.csv").write_text("id,label\nc,sport\n")
    cli("update", "model", "--merge", "football,tennis=sport", "--remove", "music", "--examples", "given.csv")
    result = cli("export", "model", "--labels", "new.yaml", "--examples", "new.csv", "--earlier-labels", "labels.json")
    assert "holds no text" not in result.err and Path("new.csv").read_text() == Path("given.csv").read_text()
    found = {label.id: list(label.documents) for label in hetnet.read_labels("new.yaml").labels}
    assert found == {"sport": TEXTS["football"][:2] + TEXTS["tennis"][:2], "food": TEXTS["food"][:2]}
    assert "6 of the classes' typical documents are left out" in cli("export", "model", "--labels", "bare.yaml").err


@pytest.mark.usefixtures("audited")
@pytest.mark.parametrize("command", [CLASSIFY, ("update", "model", "--out", "out.csv", "--labels")])
def test_answers_follow_classes_that_are_renamed_and_merged_in_the_file(cli, command):
    football, tennis, food, music = CLASSES
    merged = {name: football[name] + tennis[name] for name in ("keywords", "documents")}
    assert cli(*command, labels_file([football | merged, food | {"name": "cooking"}, music])).status == 0
    found = figures(cli)
    assert {row["label"]: row["answers"] for row in found["per_class"]} == {"football": 6, "cooking": 3, "music": 3}
    right = pd.read_csv("out.csv").label == DOCS.label.replace({"tennis": "football", "food": "cooking"})
    assert (found["accuracy"], found["undecided"]) == (right.mean(), 0)
    assert "answers of 'music'" in cli(*command, labels_file([football | merged, food | {"name": "cooking"}])).err


@pytest.mark.usefixtures("audited")
def test_a_class_that_was_split_under_frozen_labels_keeps_its_share(cli):
    cli("update", "model", "--split", "music=jazz,classical", "--freeze")
    words = "trend", "model", "docs.csv", "--date", "day", "--every", "month", "--out", "shares.csv"
    cli(*words)
    assert pd.read_csv("shares.csv").groupby("label").share.mean().to_dict() == dict.fromkeys(TEXTS, 0.25)
    assert "3 documents stop above" in cli(*words, "--level", 2).err


@pytest.mark.usefixtures("audited")
def test_a_trend_joins_files_that_overlap(cli):
    hetnet.write(DOCS[:8], "old.csv")
    hetnet.write(DOCS[5:].rename(columns=str.title), "new.csv")
    assert cli("trend", "model", "old.csv", "new.csv", "--date", "day", "--out", "shares.csv").status == 0
    assert pd.read_csv("shares.csv").documents.sum() == 12
