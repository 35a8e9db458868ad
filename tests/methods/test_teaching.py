"""A teacher's part in a fit: describing the classes, and labelling the documents that teach most."""

import json
import logging
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import EXAMPLE
from planted import CLASSES, accuracy, planted

import hetnet
from hetnet import ops
from hetnet.analysis.views.corpus_view import fitted_predictions
from hetnet.graph.class_documents import are_class_documents
from hetnet.methods.baselines import NearestName
from hetnet.ops.utils.questions import pick_questions

REPLIES = {
    "bread": {
        "description": "Loaves and other baked goods made from dough.",
        "keywords": ["sourdough", "baguette", "bakery"],
        "documents": ["A crusty wholemeal loaf from the oven", "Knead the dough and let it rise"],
    },
    "football": {
        "description": "Matches, goals and clubs in soccer.",
        "keywords": ["striker", "penalty kick", "goalkeeper"],
        "documents": ["The striker scored twice in the cup final", "The referee gave a penalty"],
    },
    "music": {
        "description": "Songs, concerts and instruments.",
        "keywords": ["guitar", "orchestra", "album"],
        "documents": ["The band played a long concert", "A sonata for piano and violin"],
    },
}
TEXTS = ["A rye loaf", "A late goal", "A violin solo", "Fresh buns with butter", "The keeper saved it", "A new song"]


class Recorder:
    """A teacher that knows these replies and labels, and keeps the requests that it got."""

    def __init__(self, labels=None, replies=None, fail_after=None):
        self.requests = []

        def reply(request):
            self.requests.append(request)
            if request["ask"] == "describe":
                return (replies or {}).get(request["class"]["id"], {})
            if fail_after is not None and len(self.asked) > fail_after:
                raise RuntimeError("out of credit")
            return labels.get(request["document"]["text"])

        self.teacher = hetnet.FunctionTeacher(reply, identity=json.dumps([labels, replies]))

    @property
    def asked(self):
        return [request["document"]["text"] for request in self.requests if request["ask"] == "label"]


@pytest.fixture(autouse=True)
def own_journals(tmp_path, monkeypatch):
    monkeypatch.setattr("hetnet.teachers.journal.journal_folder", lambda: tmp_path / "journals")


def corpus(size=600, signal=2.0):
    """Vectors whose classes one example each can't tell, and the teacher's labels by text."""
    frame, vectors = planted(0, size=size, signal=signal)
    frame["text"] = "note " + frame.id
    examples = dict(zip(frame.id[:4], frame.gold[:4], strict=True))
    graph = hetnet.read(frame, id="id", text="text", vectors=vectors, labels=CLASSES, examples=examples)
    return graph, frame.gold, dict(zip(frame.text, frame.gold, strict=True))


def test_descriptions_fill_in_what_the_user_left_out(tmp_path):
    labels = [{"name": "bread", "keywords": ["rye"]}, {"name": "football", "description": "Mine."}, "music", "other"]
    graph, recorder = hetnet.read(TEXTS, labels=labels), Recorder(replies=REPLIES)
    model = hetnet.Auto().fit(graph, teacher=recorder.teacher, show=2)
    bread, football, music, other = model.taxonomy_.labels
    assert (bread.keywords, bread.description) == (("rye",), REPLIES["bread"]["description"])
    assert (football.description, football.keywords) == ("Mine.", tuple(REPLIES["football"]["keywords"]))
    assert music.documents == tuple(REPLIES["music"]["documents"]) and other == graph.taxonomy.labels[3]
    assert [len(request["documents"]) for request in recorder.requests] == [2, 2, 2] and not recorder.asked
    assert graph.num_docs == len(model.predict(graph)) == 6 == are_class_documents(model.graph_).sum()
    assert not graph.taxonomy.labels[2].keywords and model.examples_.empty
    model.save(tmp_path / "model")
    assert "crusty wholemeal" not in (tmp_path / "model" / "model.json").read_text()
    assert hetnet.load(tmp_path / "model").predict(["A drum kit"]).to_frame().label.item() == "music"


def test_descriptions_of_other_classes_are_left_out():
    names = list(REPLIES)
    swapped = dict(zip(names, [REPLIES[name] for name in names[1:] + names[:1]], strict=True))
    graph = hetnet.read(TEXTS, labels=names)
    assert ops.Describe(teacher=Recorder(replies=swapped).teacher)(graph).taxonomy.labels == graph.taxonomy.labels
    strayed = REPLIES | {"music": REPLIES["music"] | {"keywords": ["guitar", "orchestra", "toast and rolls"]}}
    described = ops.Describe(teacher=Recorder(replies=strayed).teacher)(graph)
    assert described.taxonomy.labels[2].keywords == ("guitar", "orchestra")


def test_a_classs_documents_decide_for_any_method_and_outlast_an_update(tmp_path):
    labels = [
        {"name": f"class {code}", "documents": r["documents"]} for code, r in zip("ABC", REPLIES.values(), strict=True)
    ]
    graph, expected = hetnet.read(TEXTS, labels=labels), ["class A", "class B", "class C"] * 2
    nearest = NearestName().fit(graph)
    assert nearest.predict(graph).to_frame().label.tolist() == expected
    hetnet.Auto().fit(graph).save(tmp_path / "model")
    model = hetnet.load(tmp_path / "model")
    assert model.update(["A brioche"]).predictions.to_frame().label.tolist() == [*expected, "class A"]
    result = model.update(remove="class C", describe={"class A": {"documents": ["Toast"]}})
    assert result.withdrawn.empty and are_class_documents(model.graph_).sum() == 3


def test_answers_teach_the_graph_within_the_budget(device, tmp_path):
    graph, gold, labels = corpus()
    plain, recorder = accuracy(hetnet.Auto(encoder=None).fit(graph).predict(graph), gold), Recorder(labels)
    model = hetnet.Auto(encoder=None, device=device).fit(graph, teacher=recorder.teacher, ask=60)
    output = model.predict(graph).to_frame()
    assert len(set(recorder.asked)) == len(recorder.asked) == 60
    assert not {f"note d{row}" for row in range(4)} & {*recorder.asked}
    unasked = ~("note " + output.id).isin(recorder.asked)
    assert (output.label == gold)[unasked].mean() > plain + 0.05
    assert (output.source == "teacher").sum() > 50 and not (output.source[unasked] == "teacher").any()
    assert output.confidence[4:].max() < 1
    again = hetnet.Auto(encoder=None, device=device).fit(graph, teacher=recorder.teacher, ask=60)
    assert len(recorder.asked) == 60 and torch.equal(again.results_["label"], model.results_["label"])
    model.save(tmp_path / "model")
    assert hetnet.load(tmp_path / "model").predict(graph).to_frame().source.equals(output.source)


def test_a_teacher_that_answers_at_random_changes_next_to_nothing():
    graph, _, labels = corpus(signal=4)
    guesses = dict(zip(labels, np.random.default_rng(0).choice(CLASSES, len(labels)).tolist(), strict=True))
    plain = hetnet.Auto(encoder=None).fit(graph).results_["label"]
    model = hetnet.Auto(encoder=None).fit(graph, teacher=Recorder(guesses).teacher, ask=120)
    assert (model.results_["label"] != plain).float().mean() < 0.01
    assert model.labellers_.accuracy.item() < 0.35 and model.labellers_.overruled.item() > 70


def test_a_teacher_that_stops_leaves_a_model_from_its_answers(caplog):
    graph, _, labels = corpus()
    model = hetnet.Auto(encoder=None).fit(graph, teacher=Recorder(labels, fail_after=20).teacher, ask=60)
    assert model.labellers_.documents.item() == 20
    assert "stopped after" in caplog.text and "out of credit" in caplog.text


@pytest.mark.parametrize(("agree", "ask", "reached"), [(0.6, 500, True), (0.9, 1500, True), (0.95, 150, False)])
def test_asking_ends_once_the_agreement_is_shown(agree, ask, reached, caplog):
    graph, gold, labels = corpus(size=1500, signal=2.5)
    caplog.set_level(logging.INFO, "hetnet")
    model = hetnet.Auto(encoder=None).fit(graph, teacher=(recorder := Recorder(labels)).teacher, ask=ask, agree=agree)
    found = model.step(ops.Ask).agreement_
    assert found["reached"] == reached == (len(recorder.asked) < ask)
    assert ("with 95% confidence" if reached else "The budget ended before an agreement of 95%") in caplog.text
    if reached:
        assert accuracy(model.predict(graph), gold) >= found["bound"] >= agree


def test_an_update_asks_about_the_documents_whose_text_is_at_hand(tmp_path):
    hetnet.Auto().fit(hetnet.read(TEXTS, labels=list(REPLIES))).save(tmp_path / "model")
    model = hetnet.load(tmp_path / "model")
    recorder = Recorder(dict(zip([*TEXTS, "A brioche"], [*REPLIES] * 2 + ["bread"], strict=True)), REPLIES)
    with pytest.raises(hetnet.InputError, match="no text to ask"):
        model.update(teacher=recorder.teacher, ask=3)
    model.update(["A brioche"], teacher=recorder.teacher, ask=3)
    assert recorder.asked == ["A brioche"] and all(label.keywords for label in model.taxonomy_.labels)
    model.save(tmp_path / "model")
    recorder.requests.clear()
    model = hetnet.load(tmp_path / "model")
    model.update(earlier=pd.DataFrame({"text": [*TEXTS, "A brioche"]}), teacher=recorder.teacher, ask=10)
    assert sorted(recorder.asked) == sorted(TEXTS) and len(recorder.requests) == 6
    assert model.labellers_.documents.item() == 7


def test_questions_show_tags_but_no_owners_and_shorten_a_long_list(repos, caplog):
    labels = [*hetnet.read_labels(EXAMPLE / "labels.json").labels, *(f"filler {n}" for n in range(100))]
    graph = hetnet.read(repos[:80], text="description", metadata=["owner", "topics"], labels=labels)
    caplog.set_level(logging.INFO, "hetnet")
    hetnet.Auto().fit(graph, teacher=(recorder := Recorder({})).teacher, ask=4, show=0)
    assert caplog.messages[0].startswith("Sending to") and "and no document" in caplog.messages[0]
    questions = [request for request in recorder.requests if request["ask"] == "label"]
    assert {column for question in questions for column in question["document"]["metadata"]} == {"topics"}
    assert [len(question["classes"]) for question in questions] == [32] * 4
    assert "labelled 0 of the 4" in caplog.text


def test_the_questions_lie_among_uncertain_documents_or_are_the_most_uncertain():
    h = torch.eye(3)[[0] * 10 + [1] * 10 + [2]]
    best = torch.tensor([0.99] * 10 + [0.6] * 10 + [0.5])
    score, rows = torch.stack([best, 1 - best], 1), torch.arange(21)
    assert 10 <= pick_questions(h, score, rows, rows[:0], 1).item() < 20
    assert pick_questions(h, score, rows, rows[:0], 1, reach=0).item() == 20
    assert sorted(pick_questions(h, score, rows, rows[:0], 99).tolist()) == rows.tolist()


def test_the_command_line_consults_a_program_and_writes_its_descriptions(cli, tmp_path):
    (tmp_path / "docs.txt").write_text("\n".join(TEXTS))
    (tmp_path / "teacher.py").write_text(
        f"import json, sys\nfor request in map(json.loads, sys.stdin):\n"
        f"    reply = {REPLIES}[request['class']['id']] if 'class' in request else {{'label': 'bread'}}\n"
        f"    print(json.dumps(reply), flush=True)"
    )
    command = ["classify", "docs.txt", "--labels", ",".join(REPLIES), "--out", "out.csv"]
    taught = [*command, "--teacher", f"command:{sys.executable} teacher.py", "--write-labels", "labels.yaml"]
    run = cli(*taught, "--ask", 2)
    assert run.status == 0 and run.err.startswith("Sending to") and "labelled 2 of the 2" in run.err
    assert hetnet.read_labels(tmp_path / "labels.yaml").labels[0].documents == tuple(REPLIES["bread"]["documents"])
    assert cli(*taught[:-1], "model/labels.yaml", "--save", "model").status == 0
    for words, cause in [
        (taught, "may hold your edits"),
        ([*taught[:-2], "--journal", "docs.txt"], "not a teacher's journal"),
        ([*taught[:-2], "--journal", "new/journal", "--save", "new"], "outside new"),
        ([*command, "--ask", 5], "nobody to ask"),
        ([*command, "--teacher", "local", "--agree", 0.9], "needs a budget"),
        ([*command, "--teacher", "local", "--ask", 9, "--agree", 90], "between 0 and 1"),
        ([*command, "--teacher", "gpt-5"], "Unknown kind of teacher"),
    ]:
        assert (run := cli(*words)).status == 2 and cause in run.err


def test_nothing_is_sent_for_a_fit_that_would_be_refused():
    graph, recorder = hetnet.read(TEXTS, labels=[*REPLIES]), Recorder({}, REPLIES)
    for method, cause in [
        (hetnet.Auto(parent_below=3), "parent_below"),
        (hetnet.Auto(encoder=None), "need vectors"),
        (hetnet.Auto(encoder="./nowhere"), "neither a folder"),
    ]:
        with pytest.raises(hetnet.HetnetError, match=cause):
            method.fit(graph, teacher=recorder.teacher)
    with pytest.raises(hetnet.InputError, match="no keywords for 'not music'"):
        hetnet.WeSTClass(supervision="keywords").fit(
            hetnet.read(TEXTS, labels=[*REPLIES, "not music"]), teacher=recorder.teacher
        )
    fitted = hetnet.Auto().fit(graph).graph_
    for options, cause in [({"steps": [ops.Decode()], "agree": 90}, "between 0 and 1"), ({}, "ending with Decode")]:
        with pytest.raises(hetnet.InputError, match=cause):
            ops.Ask(teacher=recorder.teacher, budget=2, **options)(fitted)
    assert not recorder.requests


def test_an_update_claims_agreement_only_for_what_it_could_check(tmp_path, caplog):
    graph, _, labels = corpus(size=300, signal=4)
    hetnet.Auto(encoder=None).fit(graph, teacher=Recorder(labels).teacher, ask=250).save(tmp_path / "model")
    frame, vectors = planted(1, size=20, signal=4)
    frame = frame.assign(id="new" + frame.id, text="new " + frame.id)
    model = hetnet.load(tmp_path / "model")
    said = model.predict(frame, vectors=vectors).to_frame().label
    wrong = Recorder({text: CLASSES[CLASSES.index(own) - 1] for text, own in zip(frame.text, said, strict=True)})
    model.update(frame, vectors=vectors, teacher=wrong.teacher, ask=50, agree=0.8)
    found = model.step(ops.Ask).agreement_
    output = model.predict(frame, vectors=vectors).to_frame()
    assert found["documents"] == 20 and found["estimate"] == pytest.approx((output.source == "teacher").mean())
    with pytest.raises(hetnet.InputError, match="Frozen labels"):
        model.update(teacher=wrong.teacher, ask=50, agree=0.8, freeze=True)


def test_agreement_is_counted_once_all_documents_are_answered(caplog):
    graph, gold, labels = corpus(size=80)
    caplog.set_level(logging.INFO, "hetnet")
    model = hetnet.Auto(encoder=None).fit(graph, teacher=Recorder(labels).teacher, ask=100_000, agree=0.9)
    found, agreeing = model.step(ops.Ask).agreement_, (model.predict(graph).to_frame().label == gold)[4:].mean()
    assert found["reached"] and found["bound"] == pytest.approx(agreeing) and "teacher's 76 answers" in caplog.text


def test_the_notices_count_the_documents_that_there_are(caplog):
    graph, recorder = hetnet.read(TEXTS * 2, labels=[*REPLIES]), Recorder(dict(zip(TEXTS, [*REPLIES] * 2, strict=True)))
    caplog.set_level(logging.INFO, "hetnet")
    hetnet.Auto().fit(graph, teacher=recorder.teacher, ask=12)
    assert len(recorder.asked) == 6 and "The journal had" not in caplog.text
    hetnet.Auto().fit(graph, teacher=recorder.teacher, ask=100_000)
    assert "up to 100,000" not in caplog.text and "The journal had 9 " in caplog.text


def test_a_classs_documents_are_shown_as_no_documents_or_examples(tmp_path, caplog):
    labels = [{"name": name, "documents": reply["documents"]} for name, reply in REPLIES.items()]
    graph = hetnet.read(TEXTS, labels=labels, examples={0: "bread"})
    model = hetnet.Auto().fit(graph)
    evidence = pd.concat([model.explain(row).evidence for row in range(1, 6)])
    assert not evidence["item"].str.contains("class document").any()
    data = hetnet.to_pyg(model)
    assert (data["doc"].num_nodes, data["doc"].train_mask.sum()) == (6, 1)
    assert torch.equal(hetnet.Auto().fit(hetnet.from_pyg(data)).results_["label"], model.results_["label"])
    model.save(tmp_path / "model")
    hetnet.write_examples(hetnet.load(tmp_path / "model"), tmp_path / "examples.csv")
    assert (tmp_path / "examples.csv").read_text().split() == ["id,label", "0,bread"] and "lack" not in caplog.text
    NearestName().fit(graph).save(tmp_path / "nearest")
    assert len(fitted_predictions(hetnet.load(tmp_path / "nearest"))) == 6
