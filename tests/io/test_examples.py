"""Examples as annotation tools export them, and the documents that they mean."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import hetnet
from hetnet.graph.table.corpus import join_text, make_corpus, opening_keys
from hetnet.graph.table.examples import add_examples
from hetnet.graph.table.label_cells import answered
from hetnet.graph.table.schema import infer_schema
from hetnet.io.labels.examples import classes_of, read_examples

GOAL, SOUP, BANK = "A late goal", "Lentil soup", "Bank rates"
DOCS = pd.DataFrame({"id": ["3", "1", "2"], "text": [GOAL, SOUP, BANK]})
CLASSES = "sport,food,finance"
EXPECTED = {("3", "sport"), ("1", "food"), ("1", "finance")}


def corpus_of(docs=DOCS, labels=CLASSES, **columns):
    return make_corpus(docs, infer_schema(docs, **{"id": "id", "text": "text", **columns}), hetnet.read_labels(labels))


def pairs(sources, corpus=None, docs=DOCS):
    corpus = add_examples(corpus or corpus_of(), read_examples(sources), docs)
    return {(corpus.ids[row], corpus.taxonomy.ids[label]) for row, label in corpus.examples}


def lines(*records):
    return "\n".join(map(json.dumps, records))


def saved(folder, name, content):
    (folder / name).write_text(content)
    return folder / name


def task(number, text, *results, cancelled=False):
    annotations = [{"result": [{"value": value} for value in results], "was_cancelled": cancelled}]
    guess = [{"result": [{"value": {"choices": ["sport"]}}]}]
    return {"id": number, "data": {"text": text}, "annotations": annotations * bool(results), "predictions": guess}


FLAT = {"annotation_id": 9, "annotator": 1, "lead_time": 2.5}
OPTIONS = [{"id": number, "text": name} for number, name in enumerate(CLASSES.split(","))]
NAMED = {
    "prodigy.jsonl": lines(
        {"text": GOAL, "accept": ["sport"], "answer": "accept"},
        {"text": SOUP, "accept": [1, 2], "options": OPTIONS, "answer": "accept"},
        {"text": BANK, "accept": ["food"], "answer": "ignore"},
        {"text": BANK, "label": "sport", "answer": "reject"},
    ),
    "studio.json": json.dumps(
        [
            task(1, GOAL, {"choices": ["sport"]}),
            task(2, SOUP, {"taxonomy": [["food"], ["finance"]]}),
            task(3, BANK, {"choices": ["food"]}, cancelled=True),
            task(4, BANK),
        ]
    ),
    "studio-min.json": json.dumps(
        [
            {"id": 1, "text": GOAL, "topic": "sport", **FLAT},
            {"id": 2, "text": SOUP, "topic": {"choices": ["food", "finance"]}, **FLAT},
        ]
    ),
    "studio.csv": f"annotation_id,annotator,id,lead_time,text,topic\n9,1,1,2.5,{GOAL},sport\n"
    f'9,1,2,2.5,{SOUP},"{{""choices"": [""food"", ""finance""]}}"\n',
    "doccano.jsonl": lines(
        {"id": 1, "text": GOAL, "label": ["sport"], "Comments": []},
        {"id": 2, "text": SOUP, "label": ["food", "finance"], "Comments": []},
    ),
    "doccano.csv": f"id,text,label,Comments\n1,{GOAL},sport,\n2,{SOUP},food#finance,\n",
    "fasttext.txt": f"__label__sport {GOAL}\n\n__label__food __label__finance {SOUP}\n",
    "fasttext.train": f"{GOAL} __label__sport\n__label__food __label__finance {SOUP}\n",
    "spacy.jsonl": lines(
        {"text": GOAL, "cats": {"sport": 1.0, "food": 0.0}}, {"text": SOUP, "cats": {"food": 1, "finance": 1}}
    ),
    "status.csv": "id,label,Review status\n3,sport,done\n1,food; finance,\n2,food,Rejected\n",
    "correct.csv": "id,label,is_correct\n3,sport,yes\n1,food; finance,\n2,food,FALSE\n",
    "both.csv": "id,label,labels\n3,,sport\n1,food,food; finance\n2,,\n",
    "binary.jsonl": lines(
        *({"text": t, "label": c, "answer": "accept"} for t, c in [(GOAL, "sport"), (SOUP, "food"), (SOUP, "finance")])
    ),
    "object.json": json.dumps({"3": ["sport", "sport"], "1": ["food", "finance"]}),
}
MARKED = {
    "marks.jsonl": lines({"id": 3, "label": [1, 0, 0]}, {"id": 1, "label": [0, 1.0, 1]}, {"id": 2, "label": None}),
    "marks.csv": "id,labels\n3,[1 0 0]\n1,[0. 1. 1.]\n2,\n",
    "columns.csv": "id,finance,Food,sport\n3,0,0,1\n1,x,TRUE,\n2,,,\n",
}


@pytest.mark.parametrize("name", NAMED)
def test_exports_of_annotation_tools(tmp_path, name, caplog):
    path = saved(tmp_path, name, NAMED[name])
    assert pairs(path) == EXPECTED
    assert "aren't read" not in caplog.text
    assert classes_of(read_examples(path)).ids == ["sport", "food", "finance"]


@pytest.mark.parametrize("name", MARKED)
def test_marks_need_the_classes(tmp_path, name):
    path = saved(tmp_path, name, MARKED[name])
    assert pairs(path) == pairs(path, corpus_of(labels=hetnet.read_labels(CLASSES).with_catch_all())) == EXPECTED
    with pytest.raises(hetnet.InputError, match=f"{name}.*--labels"):
        classes_of(read_examples(path))


def test_files_of_different_forms_add_up(tmp_path):
    files = [saved(tmp_path, "a.csv", "ID,Labels\n3,sport\n"), saved(tmp_path, "b.txt", f"__label__food {SOUP}")]
    files.append(saved(tmp_path, "c.csv", "id,sport,food,finance\n2,0,0,1\n"))
    assert pairs(files) == {("3", "sport"), ("1", "food"), ("2", "finance")}
    with pytest.raises(hetnet.InputError, match=r"row 2 of .*d\.csv, 'sprot'"):
        pairs([*files, saved(tmp_path, "d.csv", "id,label\n3,sport\n3,sprot\n")])


def judged(column, value):
    return [{"id": "3", "label": "sport"}, {"id": "1", "label": "food", column: value}]


@pytest.mark.parametrize(
    "mark", [("review_status", "Not approved"), ("verified", "FALSE"), ("last_action", "rejected")]
)
def test_rejected_rows_are_counted_unless_the_column_describes_the_documents(caplog, mark):
    assert pairs(judged(*mark)) == {("3", "sport")}
    assert f"{mark[0]!r} marks 1 of the examples" in caplog.text
    assert len(pairs(judged(*mark), docs=DOCS.assign(**{mark[0]: "x"}))) == 2


@pytest.mark.parametrize("mark", [("order_status", "cancelled"), ("quality", "bad"), ("use", 0), ("new_label", "food")])
def test_other_columns_are_named_and_reject_nothing(caplog, mark):
    assert list(answered(read_examples(judged(*mark)), None, "gold labels")) == ["sport", "food"]
    assert not caplog.text
    assert len(pairs(judged(*mark))) == 2
    assert f"aren't read: {mark[0]!r}" in caplog.text


@pytest.mark.parametrize(
    ("mark", "counts"),
    [
        (("verified", False), True),
        (("accepted", 0), True),
        (("is_rejected", "yes"), True),
        (("review_status", "Not approved"), True),
        (("answer", "reject"), False),
        (("was_cancelled", True), False),
        (("last_action", "skipped"), False),
        (("Verdict", "wrong"), False),
    ],
)
def test_only_a_tool_or_a_verdict_rejects_a_gold_label(mark, counts):
    predictions = pd.DataFrame({"id": ["3", "1"], "label": "sport"})
    assert hetnet.evaluate(predictions, judged(*mark))["accuracy"] == (0.5 if counts else 1)
    assert list(answered(read_examples(judged(*mark)), None, "examples")) == ["sport", None]


def test_a_column_of_marks_without_a_class_is_named(caplog):
    assert pairs([{"id": "3", "is_sport": 1, "food": 0, "fiance": 1}]) == {("3", "sport")}
    assert "aren't read: 'fiance'." in caplog.text


def test_in_an_output_only_the_label_counts(caplog):
    assert pairs([{"id": "3", "label": "food", "labels": ["sport"], "confidence": 0.5}]) == {("3", "food")}
    assert not caplog.text


def test_zero_and_one_may_be_ids():
    two, three = corpus_of(labels="0,1"), corpus_of(labels="0,1,other (catch-all)")
    assert pairs({3: [0, 1], 1: None}, three) == pairs({3: "0; 1"}, two) == {("3", "0"), ("3", "1")}
    assert pairs({3: [0, 1], 1: [1, 1]}, two) == {("3", "1"), ("1", "0"), ("1", "1")}
    with pytest.raises(hetnet.InputError, match="Write '0; 1'"):
        pairs({3: [0, 1]}, two)


def test_ids_beside_comments_count_if_the_texts_agree():
    corpus = corpus_of(pd.DataFrame({"id": ["1", "2"], "text": "Thanks"}))
    assert pairs([{"id": 2, "text": "Thanks", "label": "food", "Comments": ""}], corpus) == {("2", "food")}


def test_an_example_of_a_blank_document_is_warned_of(caplog):
    pairs({3: "sport", 1: "food"}, corpus_of(DOCS.assign(text=[GOAL, "", BANK])))
    assert "blank documents: '1'." in caplog.text


def test_an_underscore_in_a_label_matches_a_space():
    assert pairs({3: "fine_dining"}, corpus_of(labels="fine dining,sport")) == {("3", "fine dining")}


def test_a_longer_text_is_not_matched_by_its_opening_alone():
    text = "word " * 400 + "goal"
    corpus = replace(corpus_of(pd.DataFrame({"id": ["a"], "text": [None]})), openings=opening_keys([text]))
    assert pairs([{"text": text[:2000], "label": "food"}], corpus) == {("a", "food")}
    with pytest.raises(hetnet.InputError, match="Give its id"):
        pairs([{"text": text[:2000] + "soup", "label": "food"}], corpus)


def test_an_empty_list_is_none_and_a_blank_is_no_answer(tmp_path, caplog):
    path = saved(tmp_path, "a.csv", "id,label\n3,sport\n1,[]\n2,\n")
    with_none = corpus_of(labels=hetnet.read_labels(CLASSES).with_catch_all())
    assert pairs(path, with_none) == pairs({3: "sport", 1: [], 2: None}, with_none) == {("3", "sport"), ("1", "none")}
    assert pairs(path) == {("3", "sport")}
    assert "1 of the examples have an empty list of labels, and are left out" in caplog.text


@pytest.mark.parametrize(
    "contents",
    [
        {"a.csv": "id,label\n3,food\n3,sport\n"},
        {"a.json": '{"3": "food", "3": "sport"}'},
        {"a.csv": "text,label\nNew text,food\nNew text,sport\n"},
        {"a.csv": "id,label\n3,food\n", "b.csv": f"text,label\n{SOUP},food\n{GOAL},sport\n"},
    ],
)
def test_a_contradiction_names_its_rows(tmp_path, contents):
    with pytest.raises(hetnet.InputError, match=r"row 1 of .*a\..*row 2 of .*'food; sport' in one row"):
        pairs([saved(tmp_path, name, content) for name, content in contents.items()])


def test_a_parent_or_a_repeat_is_no_contradiction():
    rows = [{"id": "3", "label": label} for label in ("sport", "golf", "golf", "golf; food")]
    assert pairs(rows, corpus_of(labels="sport > golf,sport > polo,food")) == {("3", "sport > golf"), ("3", "food")}


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([{"text": GOAL, "label": "food", "answer": a} for a in ("accept", "reject")], "row 1.*accepts.*row 2"),
        (judged("status", "Rejected - wrong class"), "'status' says 'rejected - wrong class' in row 2"),
        ([{"id": "3", "label": "food", "labels": "sport"}], "contradict"),
        ([{"id": "3", "label": [1, 0]}], "2 marks for 3 classes"),
        ([{"text": GOAL, "label": [[0, 6, "sport"]]}], "spans"),
        ([{"text": GOAL, "topic": "sport", "user": "ann", **FLAT}], "Label Studio.*'topic', 'user'"),
        ([{"text": GOAL, "topic": "sport"}], "need a column 'label'.*'text', 'topic'"),
        ([{"id": "3", "sport": "maybe", "food": 0}], "'maybe'. Write 1 or 0"),
    ],
)
def test_other_forms_are_named(examples, message):
    with pytest.raises(hetnet.InputError, match=message):
        pairs(examples)


def test_a_text_that_several_documents_have():
    docs = pd.DataFrame({"id": list("abc"), "text": "Thanks", "user": ["ann", "bob", "ann"]})
    example = {"text": "Thanks", "label": "food"}
    assert pairs([example | {"user": "ann"}], corpus_of(docs, metadata="user")) == {("a", "food"), ("c", "food")}
    with pytest.raises(hetnet.InputError, match="any of 'a', 'b', 'c'"):
        pairs([example], corpus_of(docs, metadata="user"))


def test_an_opening_that_several_documents_have():
    opening = "word " * 400
    corpus = corpus_of(pd.DataFrame({"id": list("ab"), "text": [opening + "goal", opening + "soup"]}))
    assert pairs([{"text": opening + "soup", "label": "food"}], corpus) == {("b", "food")}
    assert pairs([{"text": opening + "rye", "label": "food"}], corpus) == {(" example 1", "food")}
    with pytest.raises(hetnet.InputError, match="any of 'a', 'b'"):
        pairs([{"text": opening, "label": "food"}], corpus)


def test_an_id_does_not_overrule_the_text():
    corpus = corpus_of(pd.DataFrame({"id": ["1", "2"], "text": ["Not good", "good"]}))
    with pytest.raises(hetnet.InputError, match="text of the document '2'"):
        pairs([{"id": 1, "text": "good", "label": "food"}], corpus)
    openings = opening_keys(join_text(corpus.table, corpus.schema))
    without_text = replace(corpus, table=corpus.table.assign(text=None), openings=openings)
    assert pairs([{"id": 1, "text": "Not good", "label": "food"}], without_text) == {("1", "food")}
    with pytest.raises(hetnet.InputError, match="reads otherwise"):
        pairs([{"id": 1, "text": SOUP, "label": "food"}], without_text)
