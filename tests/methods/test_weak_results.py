"""What becomes of weak labels in a model: its output, its record of the sources, updates and explanations."""

import json

import pandas as pd
import pytest
import torch
from conftest import ENCODER, FIXTURES
from planted import weak_labels_in
from torch.nn import functional as F

import hetnet
from hetnet import InputError, Label, ops
from hetnet.graph.hetgraph import positions
from hetnet.graph.keys import ACCURACY, SCORE, TEXT, WEAK
from hetnet.methods import method_class

STATED = {"llm": 0.9, "old": 0.6, "tag=ball": 0.7, "regex=soup": 0.8}


class AddVotes(ops.Operator):
    """Scores by the sources' stated accuracies alone, and prefers the first leaf where they are silent."""

    reads, optional_reads, writes = (TEXT,), (WEAK,), (SCORE, ACCURACY)

    def learn(self, graph):
        self.names_ = graph.names("labeller") if WEAK in graph.edge_types else pd.Index([])
        self.accuracy_ = torch.tensor([STATED.get(name, 0.5) for name in self.names_])
        if WEAK in graph.edge_types:
            graph["labeller"].accuracy = self.accuracy_
        self.attach(graph)

    def attach(self, graph):
        logit = torch.zeros(graph.num_docs, len(graph.leaves))
        logit[:, 0] = 0.01
        if WEAK in graph.edge_types:
            row, label = graph[WEAK].edge_index
            weight = F.pad(self.accuracy_, (0, 1))[positions(self.names_, graph["labeller"].name)][graph[WEAK].labeller]
            logit.index_add_(0, row, weight[:, None] * graph.ancestry().dense()[graph.leaves].T[label])
        graph["doc"].score = (50 * logit).softmax(1)


class Voting(hetnet.Auto):
    def steps(self):
        return [ops.Encode(encoder=ENCODER, remember=True), ops.Remember(), AddVotes()]


DOCS = pd.DataFrame(
    {
        "id": [*"abcdef"],
        "text": ["Rye loaf", "Lentil soup", "A late goal", "Soup at half time", "Toast", "A match"],
        "tag": ["oven", "pot", "ball", "ball", "oven", "net"],
    }
)
LABELS = [
    Label("food", "food"),
    Label("bread", "bread", ("food",)),
    Label("soup", "soup", ("food",), rules=[{"regex": "soup"}]),
    Label("sport", "sport", rules=[{"tag": "ball"}]),
]
VOTES = pd.DataFrame(
    [
        ("a", "food", "old"),
        ("b", "soup", "old"),
        ("b", "soup", "llm"),
        ("c", "bread", "old"),
        ("f", "sport", "llm"),
        ("f", "soup", "old"),
        ("f", "bread", "old"),
    ],
    columns=["id", "label", "source"],
)
SOURCES = ["old", "llm", "tag=ball", "regex=soup", "model", "example"]
NEW = pd.DataFrame({"id": [*"xyz"], "text": ["Cold SOUP", "A corner", "Buns"], "tag": ["pot", "Ball", "oven"]})


def read(docs=DOCS, **options):
    given = {"labels": LABELS, "weak_labels": VOTES, "examples": {"f": "sport"}} | options
    return hetnet.read(docs, id="id", metadata="tag", **given)


@pytest.fixture
def fitted():
    return Voting(device="cpu").fit(read())


@pytest.fixture
def loaded(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return hetnet.load(tmp_path / "model", device="cpu")


def answers(predictions):
    return list(predictions.to_frame()[["label", "source"]].itertuples(index=False, name=None))


def test_the_output_names_the_most_accurate_source_that_agrees(fitted, loaded):
    for predictions in (fitted.predict(fitted.graph_), loaded.predict(DOCS)):
        frame = predictions.to_frame()
        assert list(frame["source"]) == SOURCES
        assert list(frame["label"]) == ["bread", "soup", "sport", "soup", "bread", "sport"]
        assert list(frame["confidence"] == 1) == [False] * 5 + [True]
        assert list(predictions.rows(slice(2, 4)).to_frame()["source"]) == SOURCES[2:4]
        assert hetnet.evaluate(frame, dict.fromkeys(DOCS["id"], "soup"), labels=LABELS).documents == 5


def test_each_source_has_a_record_that_is_saved(fitted, loaded):
    record = {"source": ["old", "llm", "regex=soup", "tag=ball"], "documents": [4, 2, 2, 2]}
    record |= {"accuracy": [0.6, 0.9, 0.8, 0.7], "overruled": [2, 0, 0, 1]}
    for model in (fitted, loaded):
        pd.testing.assert_frame_equal(model.labellers_, pd.DataFrame(record), check_dtype=False)


def test_a_step_need_not_estimate_accuracies(monkeypatch):
    learn = AddVotes.learn
    monkeypatch.setattr(AddVotes, "learn", lambda self, graph: (learn(self, graph), graph["labeller"].pop("accuracy")))
    model = Voting(device="cpu").fit(read())
    assert model.labellers_["accuracy"].isna().all() and answers(model.predict(DOCS))[1] == ("soup", "old")


def test_a_method_that_reads_no_weak_labels_says_so_and_credits_none(caplog):
    model = method_class("nearest")(encoder=ENCODER).fit(read())
    assert "makes no use of the" in caplog.text and "weak labels." in caplog.text
    assert {*model.predict(DOCS).to_frame()["source"]} == {"model", "example"} and model.labellers_.empty


def test_rules_fire_for_new_documents(loaded, tmp_path):
    expected = [("soup", "regex=soup"), ("sport", "tag=ball"), ("bread", "model")]
    assert answers(loaded.predict(NEW)) == expected
    hetnet.predict_file(loaded, pd.concat([NEW, DOCS]), tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")["source"]) == [source for _, source in expected] + SOURCES


def test_a_graph_of_new_documents_brings_its_weak_labels_by_name(loaded, caplog):
    votes = [{"id": "x", "label": "sport", "source": "stranger"}, {"id": "z", "label": "sport", "source": "llm"}]
    graph = read(NEW, labels=["sport", "soup"], weak_labels=votes, examples=None)
    assert answers(loaded.predict(graph)) == [("soup", "regex=soup"), ("sport", "tag=ball"), ("sport", "llm")]
    assert "learned nothing of these sources of weak labels: 'stranger'" in caplog.text


@pytest.mark.parametrize("which", ["fitted", "loaded"])
def test_an_update_gives_the_weak_labels_of_a_fresh_fit(which, request):
    model = request.getfixturevalue(which)
    later = pd.DataFrame({"id": [*"fcz"], "label": ["sport", None, "bread"], "source": ["old", "old", "new"]})
    model.update(NEW, weak_labels=later)
    model.update(examples=pd.DataFrame({"text": ["Pea soup"], "label": "soup"}))
    model.update(DOCS[:1].assign(id="w"))
    docs, votes = pd.concat([DOCS, NEW, DOCS[:1].assign(id="w")]), pd.concat([VOTES.iloc[[0, 1, 2, 4]], later])
    fresh = read(docs, weak_labels=votes, examples=pd.DataFrame({"text": ["Pea soup"], "label": "soup"}))
    assert weak_labels_in(model.graph_) == weak_labels_in(fresh)


def test_a_new_text_loses_its_weak_labels_and_new_metadata_keeps_them(loaded, caplog):
    loaded.update(pd.DataFrame({"id": [*"ab"], "text": ["Rye loaf", "A header"], "tag": "ball"}))
    found = [vote for vote in weak_labels_in(loaded.graph_) if vote[0] in "ab"]
    assert found == [("a", "food", "old"), ("a", "sport", "tag=ball"), ("b", "sport", "tag=ball")]
    assert "lose their weak labels: 'b'" in caplog.text


def test_merged_classes_keep_their_weak_labels_and_rules(loaded):
    loaded.update(rename={"soup": "bread", "sport": "games"})
    found = weak_labels_in(loaded.graph_)
    assert [vote for vote in found if vote[0] in "df"] == [
        ("d", "bread", "regex=soup"),
        ("d", "games", "tag=ball"),
        ("f", "bread", "old"),
        ("f", "games", "llm"),
    ]
    assert answers(loaded.predict(NEW))[0] == ("bread", "regex=soup")


def test_an_update_that_would_lose_weak_labels_is_refused(loaded):
    with pytest.raises(InputError, match="has weak labels of 'soup', which the new classes lack"):
        loaded.update(labels=hetnet.read_labels([*LABELS[:2], LABELS[3]]))
    with pytest.raises(InputError, match="takes no weak labels from a graph"):
        loaded.update(read(examples=None))
    with pytest.raises(InputError, match=r"use hetnet\.read_weak_labels"):
        loaded.update(weak_labels="votes.csv")
    with pytest.raises(InputError, match="no column 'user' is read"):
        loaded.update(add=Label("music", "music", rules={"user": "ann"}))
    assert list(loaded.predict(DOCS).to_frame()["source"]) == SOURCES


def test_a_new_regex_needs_the_earlier_texts_and_a_dropped_rule_leaves_nothing(loaded, caplog):
    def added():
        return [(id, source) for id, label, source in weak_labels_in(loaded.graph_) if label == "toast"]

    toast = Label("toast", "toast", rules=[{"regex": "toast|^$"}, {"tag": "net"}])
    loaded.update(labels=hetnet.read_labels([*LABELS[:3], "sport", toast]))
    assert added() == [("f", "tag=net")] and "tag=ball" not in list(loaded.labellers_["source"])
    assert "can't be applied to 6 earlier documents: 'regex=toast|^$'" in caplog.text
    loaded.update(DOCS)
    assert added() == [("e", "regex=toast|^$"), ("f", "tag=net")]


def test_a_model_of_format_3_takes_weak_labels():
    model = hetnet.load(FIXTURES / "format-3" / "auto", device="cpu")
    assert model.labellers_.empty
    model.update(weak_labels={"d20": "music"})
    assert weak_labels_in(model.graph_) == [("d20", "music", "weak")]


def test_an_explanation_weighs_each_weak_label(loaded):
    evidence = loaded.explain("a", docs=DOCS).evidence
    assert evidence[["kind", "item", "label"]].to_numpy().tolist() == [["weak label", "old", "food"]]
    evidence = loaded.explain(doc={"id": "x", "text": "Cold soup", "tag": "pot"}).evidence
    assert list(evidence["item"]) == ["regex=soup"] and evidence["weight"].item() == pytest.approx(40, abs=0.1)


def test_the_commands_read_and_show_weak_labels(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(hetnet.Auto, "steps", Voting.steps)
    DOCS.to_csv("docs.csv", index=False)
    for name, votes in VOTES.groupby("source"):
        votes[["id", "label"]].to_csv(f"{name}.csv", index=False)
    (tmp_path / "labels.json").write_text(json.dumps(hetnet.read_labels(LABELS).to_list()))
    command = "classify docs.csv --id id --metadata tag --labels labels.json --weak-labels old.csv --device cpu"
    run = cli(*f"{command} --weak-labels llm.csv --save model --out first.csv --report report.html".split())
    assert ["old", "4", "0.60", "2"] in map(str.split, run.out.splitlines()), run.err
    assert list(pd.read_csv("first.csv")["source"])[:5] == SOURCES[:5]
    assert "<td>tag=ball</td><td>2</td><td>0.70</td><td>1</td>" in (tmp_path / "report.html").read_text("utf-8")
    run = cli("update", "model", "--weak-labels", "first.csv", "--device", "cpu")
    assert ["first", "6", "0.50", "0"] in map(str.split, run.out.splitlines()), run.err
    assert len(json.loads(cli("explain", "model", "--json").out)["labellers"]) == 5
    assert "also an input" in cli(*command.split(), "--out", "old.csv").err
