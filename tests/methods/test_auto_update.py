"""A saved Auto model takes new documents, corrections and classes, without the texts it was fitted on."""

import json
import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import COLUMNS, EXAMPLE
from planted import planted, planted_graph

import hetnet
from hetnet.errors import InputError

CLASSES = EXAMPLE / "labels.json"
GOLD = hetnet.read_table(EXAMPLE / "gold.csv").label
TEXTS = ["A late goal won the final", "Lentil soup with garlic", "The striker was injured", "Roast chicken recipe"]


@pytest.fixture
def saved(tmp_path, device):
    def fit_and_reload(graph):
        hetnet.Auto(device=device).fit(graph).save(tmp_path / "model")
        return hetnet.load(tmp_path / "model", device=device)

    return fit_and_reload


def labels_of(result):
    return result.predictions.to_frame().set_index("id").label


def test_new_documents_give_what_a_fit_on_all_would_and_only_they_are_encoded(repos, saved, cold_cache, caplog):
    model = saved(hetnet.read(repos[:250], labels=CLASSES, **COLUMNS))
    before = model.predict(repos[:250]).to_frame().set_index("id").label
    shutil.rmtree(cold_cache)
    with caplog.at_level(logging.INFO, "hetnet"):
        result = model.update(repos[200:])
    assert "Encoded 50 new texts" in caplog.text
    whole = hetnet.read(repos, labels=CLASSES, **COLUMNS)
    after = labels_of(result)
    assert (result.added, list(after.index)) == (50, list(repos.id))
    assert (after.to_numpy() == hetnet.Auto().fit(whole).predict(whole).to_frame().label).mean() > 0.98
    moved = before.index[before != after[:250]]
    assert result.changed[["id", "before", "after"]].to_numpy().tolist() == [[d, before[d], after[d]] for d in moved]
    assert model.predict(repos).to_frame().equals(result.predictions.to_frame())


@pytest.mark.parametrize("reloaded", [True, False])
def test_own_vectors_links_and_nothing_new(saved, reloaded):
    frame, vectors = planted(0, size=300)
    columns = {"metadata": "author", "links": "cites"}
    graph = planted_graph(frame[:200], vectors[:200], **columns)
    model = saved(graph) if reloaded else hetnet.Auto().fit(graph)
    before = model.predict(graph).probabilities()
    np.testing.assert_allclose(model.update().predictions.probabilities(), before, atol=1e-4)
    whole = planted_graph(frame, vectors, **columns)
    updated = model.update(frame[200:], vectors=vectors[200:]).predictions
    np.testing.assert_allclose(
        updated.probabilities(), hetnet.Auto().fit(whole).predict(whole).probabilities(), atol=1e-3
    )


def test_corrections_overrule_and_add_up_and_an_edited_document_keeps_its_place(repos, saved):
    own = [{"description": "Signs messages with a private key", "label": "cryptography"}, {"id": "r001", "label": "rl"}]
    model = saved(hetnet.read(repos[:100], labels=CLASSES, examples=own, **COLUMNS))
    result = model.update(repos[100:110], examples={"r001": "nlp", "r105": "backend"})
    assert ["r001", "rl", "nlp"] in result.changed[["id", "before", "after"]].to_numpy().tolist()
    edited = [{"id": "r003", "name": "spotter", "description": "Detects objects in photos and video frames"}]
    result = model.update(edited, examples=pd.DataFrame([{"description": "Trains agents by reward", "label": "rl"}]))
    assert (result.added, list(labels_of(result).index)) == (0, list(repos.id[:110]))
    assert list(labels_of(result)[["r001", "r105", "r003"]]) == ["nlp", "backend", "vision"]
    rows, classes = model.graph_["doc", "labelled", "label"].edge_index.tolist()
    assert [model.taxonomy_.ids[c] for row, c in zip(rows, classes, strict=True) if row >= 110] == [
        "cryptography",
        "rl",
    ]


def test_classes_are_added_and_renamed(saved):
    texts = [*TEXTS, "The violin sonata was played beautifully"]
    model = saved(hetnet.read(texts, labels=["fun > sport", "food"], examples={0: "sport"}))
    result = model.update(["Tennis semi-final"], add="fun > music", rename={"sport": "athletics", "food": "cooking"})
    assert result.changed[["id", "after"]].to_numpy().tolist() == [["4", "fun > music"]]
    assert list(labels_of(result)[["0", "1", "5"]]) == ["fun > athletics", "cooking", "fun > athletics"]
    assert result.predictions.confidence[0] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": hetnet.read_labels("games,food")}, "examples of 'sport'"),
        ({"labels": "sport,food"}, "read_labels"),
        ({"rename": {"sprt": "games"}}, "Did you mean"),
        ({"rename": {"sport": "food"}}, "two classes"),
        ({"rename": {"sport": "games", "Sport": "play"}}, "same class"),
        ({"add": "Food"}, "exists"),
        ({"add": "food > soup"}, "two or more"),
        ({"examples": {"z": "food"}}, "no document has"),
        ({"examples": "file.csv"}, "read_examples"),
        ({"docs": ["no id"]}, "need ids"),
    ],
)
def test_a_refused_update_leaves_the_model_as_it_was(change, message):
    graph = hetnet.read(
        pd.DataFrame({"id": list("abcd"), "text": TEXTS}), id="id", labels="sport,food", examples={"a": "sport"}
    )
    model = hetnet.Auto().fit(graph)
    steps = list(model.steps_)
    with pytest.raises(InputError, match=message):
        model.update(**change)
    assert model.steps_ == steps


def test_answers_find_their_documents_in_a_saved_model(saved, tmp_path):
    docs = pd.DataFrame({"id": ["001", "002", "@3", "004"], "text": [f"@you {text}" for text in TEXTS]})
    own = [{"text": "Chess openings", "label": "sport"}]
    model = saved(hetnet.read(docs, id="id", labels="sport,food", examples=own, keep="text"))
    hetnet.write(model.suggest(4, docs=docs[1:3]).assign(label="sport"), tmp_path / "sheet.csv")
    sheet = hetnet.read_table(tmp_path / "sheet.csv").replace({"002": "2"})  # as a spreadsheet saves it
    assert sorted(sheet.id) == ["2", "@3"]
    assert labels_of(model.update(examples=sheet))["002"] == "sport"
    for correction in (pd.DataFrame([own[0] | {"label": "food"}]), {"example 1": "food"}):
        model.update(examples=correction)
        assert model.graph_["doc", "labelled", "label"].edge_index.tolist() == [[1, 2, 4], [0, 0, 1]]
    with pytest.raises(InputError, match="text of the document '004'"):
        model.update(examples=pd.DataFrame([{"id": "001", "text": docs.text[3], "label": "food"}]))
    assert "text" in model.predict(docs).to_frame()


def test_without_ids_a_twin_is_new_but_a_repeated_file_is_not(saved):
    model = saved(hetnet.read(TEXTS, labels="sport,food"))
    weeks = [[*TEXTS, "Cake"], [TEXTS[0], "Penalty kick"], [TEXTS[0], "Penalty kick"]]
    assert [model.update(week, examples={}).added for week in weeks] == [1, 2, 0]


def test_none_stays_and_options_take_effect(saved):
    model = saved(hetnet.read(TEXTS, labels="sport,food", allow_none=True)).set_params(parent_below=1.0)
    result = model.update(labels=hetnet.read_labels(["sport", "food > soup", "food > meat"]))
    assert (model.taxonomy_.ids[-1], labels_of(result)["1"]) == ("none", "food")
    with pytest.raises(InputError, match="change the encoders"):
        model.set_params(effort="best").update()


def test_the_weekly_loop_on_the_command_line(cli, repos, tmp_path):
    docs, columns = (
        EXAMPLE / "repos.csv",
        ["--id", "id", "--text", "name", "--text", "description", "--metadata", "owner"],
    )
    run = cli("classify", docs, "--labels", CLASSES, *columns, "--allow-none", "--save", "m", "--out", "first.csv")
    assert "usefulness" in run.out
    assert cli("suggest", "m", docs, "-n", 12, "--out", "todo.csv").status == 0
    sheet = hetnet.read_table(tmp_path / "todo.csv")
    assert list(sheet.text) == list((repos.name + "\n" + repos.description).set_axis(repos.id)[sheet.id])
    hetnet.write(sheet.assign(label=list(GOLD.set_axis(repos.id)[sheet.id])), tmp_path / "todo.csv")
    assert "your answers" in cli("suggest", "m", docs, "--out", "todo.csv").err
    run = cli(
        "update", "m", EXAMPLE / "new.csv", "--examples", "todo.csv", "--out", "all.csv", "--changes", "changes.csv"
    )
    first, last, changes = (hetnet.read_table(tmp_path / name) for name in ("first.csv", "all.csv", "changes.csv"))
    assert list(changes.id) == list(first.id[first.label != last.label[:300]])
    assert f"New documents: 12. Changed labels: {len(changes)} of 300" in run.out
    found = json.loads(cli("explain", "m", EXAMPLE / "new.csv", "--id", "n01", "--json").out)
    assert found["label"] == last.label[300]
    assert {"word", "neighbour"} <= {row["kind"] for row in found["evidence"]}
    assert "owner" in cli("explain", "m", "--class", "vision").out
    assert "photos" in cli("explain", "m", "--text", "Finds cats in photos").out
    assert "owner" in cli("explain", "m").out
    for words in (["update", "m"], ["update", "m", "--rename", "nlp"], ["explain", "m", "--id", "r001"]):
        assert cli(*words).status == 2
