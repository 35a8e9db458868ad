"""The commands `audit` and `trend`, with a method whose saved model holds no ids."""

import json
from pathlib import Path

import pandas as pd
import pytest
from planted import TREE, lettered

import hetnet

DOCS = lettered(0, size=200, topical=0.25).assign(day=pd.date_range("2025-01-01", periods=200).strftime("%d/%m/%Y"))
DOCS.loc[100:, "text"] = DOCS.text[:100].to_numpy()  # Without ids, these are copies.
CLASSIFY = "classify", "docs.csv", "--labels", "labels.txt", "--method", "tfidf", "--out", "out.csv", "--save", "model"
DRAW = "audit", "model", "docs.csv", "--count", 120, "--out", "sheet.csv"


@pytest.fixture
def sheet(cli):
    hetnet.write(DOCS[["text", "day"]], "docs.csv")
    Path("labels.txt").write_text("\n".join(TREE))
    Path("examples.csv").write_text("id,text,label\n150,,food > bread\n,a tune,music\n")
    assert cli(*CLASSIFY, "--examples", "examples.csv").status == cli(*DRAW).status == 0
    drawn = pd.read_csv("sheet.csv")
    assert drawn.id.is_unique and drawn.text.tolist() == DOCS.text[drawn.id].tolist()
    return drawn.assign(label=DOCS.gold[drawn.id].to_numpy())


def figures(cli, *words):
    return json.loads(cli("audit", "model", "--json", *words).out)


def test_from_the_sheet_to_accepted_rows(cli, sheet, monkeypatch):
    text = sheet.rename(columns=str.title).assign(Label=sheet.label.str.upper()).to_csv(sep=";", index=False)
    Path("sheet.csv").write_text(text + ";;\n", "utf-8-sig", newline="\r\n")
    assert "may hold your answers" in cli(*DRAW).err
    found, right = figures(cli, "--answers", "sheet.csv"), pd.read_csv("out.csv").label == DOCS.gold
    assert (found["accuracy"], found["documents"]) == (right[sheet.id].mean(), 200) and figures(cli) == found
    assert "mark the accepted rows" in cli("audit", "model", "--precision", 0.7, "--recalibrate").out
    found = figures(cli)
    monkeypatch.setattr("hetnet.io.tables.BATCH_ROWS", 64)
    cli("predict", "model", "docs.csv", "--out", "streamed.csv")
    streamed = pd.read_csv("streamed.csv")
    assert streamed.accepted.equals(streamed.confidence >= found["threshold"])
    assert streamed.accepted.drop(150).mean() == found["coverage"] > 0
    cli(*CLASSIFY, "--examples", "examples.csv")  # A new fit on the same documents takes the audit over.
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), streamed)
    hetnet.write(DOCS[1:], "docs.csv")
    assert "would be lost" in cli(*CLASSIFY).err and figures(cli) == found


def test_bad_input_changes_nothing(cli, sheet):
    saved = Path("model/model.json").read_bytes()
    hetnet.write(DOCS[:50], "part.csv")
    for words, message in [
        (["docs.csv"], "--out"),
        (["--out", "new.csv"], "holds no text"),
        (["part.csv", "--out", "new.csv"], "missing or has changed"),
        (["--answers", "sheet.csv"], "None of the answers"),
        (["--precision", 95], "between 0 and 1"),
        (["--recalibrate"], "no answers"),
    ]:
        result = cli("audit", "model", *words)
        assert result.status == 2 and message in result.err
    assert Path("model/model.json").read_bytes() == saved and not Path("new.csv").exists()


def test_trend_writes_a_table_and_a_plot(cli, sheet):
    hetnet.write(sheet, "filled.csv")
    cli("audit", "model", "--answers", "filled.csv")
    words = "--date", "day", "--every", "month", "--level", 1, "--out", "shares.csv", "--plot", "shares.html"
    assert "Corrected by an audit of 120 answers" in cli("trend", "model", "docs.csv", *words).out
    table = pd.read_csv("shares.csv")
    assert table.period.unique().tolist() == [f"2025-0{month}-01" for month in range(1, 8)]
    assert table.label[:3].tolist() == ["food", "sport", "music"] and table.documents.sum() == 200
    assert "Class shares by month" in Path("shares.html").read_text(encoding="utf-8")
    assert "Choose from" in cli("trend", "model", "docs.csv", "--date", "day", "--every", "hour").err
