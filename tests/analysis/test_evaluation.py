import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

import hetnet

CLASSES = [{"id": "p"}, {"id": "q"}, *({"id": id, "parents": [up]} for id, up in ("ap", "bp", "cq"))]
PREDICTED = pd.DataFrame(
    {
        "id": ["1", "2", "3", "4"],
        "label": ["a", "a", "c", None],
        "labels": [["p", "a"], ["p", "a"], ["q", "c"], []],
        "top": [[{"label": label, "score": 0.3} for label in order] for order in ("abc", "abc", "cba", "")],
    }
)
GOLD = {1: "a", 2: "b", 3: "a", 4: "c"}


def test_scores_worked_by_hand():
    result = hetnet.evaluate(PREDICTED, GOLD, labels=CLASSES)
    assert dict(result) == pytest.approx(
        {
            "accuracy": 1 / 4,
            "micro_f1": 2 / 7,
            "macro_f1": (1 / 2) / 3,
            "overall_micro_f1": 6 / 14,
            "overall_macro_f1": (4 / 5 + 1 / 2) / 5,
            "example_f1": (1 + 1 / 2) / 4,
            "p@1": 2 / 4,
            "p@3": (1 + 1 + 1 / 2) / 4,
            "p@5": 3 / 4,
            "mrr": (1 + (1 + 1 / 2) / 2 + (1 / 3 + 1 / 4) / 2) / 4,
        }
    )
    assert result.per_class.loc["p", ["precision", "support", "predicted"]].tolist() == [1, 3, 2]


def test_flat_scores_are_scikit_learns():
    gold, said = np.random.default_rng(0).choice(list("abcd"), size=(2, 200), p=[0.6, 0.2, 0.1, 0.1])
    result = hetnet.evaluate(pd.DataFrame({"id": range(200), "label": said}), list(gold))
    assert result["accuracy"] == pytest.approx(result["micro_f1"]) == (gold == said).mean()
    assert result["macro_f1"] == pytest.approx(f1_score(gold, said, average="macro"))


def test_nesting_is_read_from_the_paths():
    gold = pd.DataFrame({"id": [1, 3], "labels": ['["p", "a"]', "p;a"]})
    result = hetnet.evaluate(PREDICTED, gold)
    assert (result["accuracy"], result["example_f1"], result.documents) == (0.5, 0.5, 2)


def test_a_shared_parent_is_not_a_right_answer():
    assert hetnet.evaluate(PREDICTED, {2: ["p", "b"]})["accuracy"] == 0


def test_gold_that_names_one_of_two_parents_means_that_one():
    classes = [*CLASSES[:2], {"id": "a", "parents": ["p", "q"]}, *CLASSES[3:]]
    assert hetnet.evaluate(PREDICTED, {1: ["p", "a"]}, labels=classes)["example_f1"] == 1


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
@pytest.mark.parametrize("y", [[0, 1, -1, 2], [[0], [1], [-1], [2]], [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]]])
def test_gold_numbers_count_the_leaves(form, y):
    assert hetnet.evaluate(PREDICTED, form(y), labels=CLASSES) == hetnet.evaluate(
        PREDICTED, {1: "a", 2: "b", 4: "c"}, labels=CLASSES
    )


def test_gold_numbers_that_are_classes_stay_so():
    predicted = pd.DataFrame({"id": [1, 2, 3], "label": ["1", "-1", "none"]})
    assert hetnet.evaluate(predicted, torch.tensor([1, -1, 1]), labels=["-1", "1"])["accuracy"] == 2 / 3
    assert hetnet.evaluate(predicted, {3: "none"}, labels=["-1", "1"])["accuracy"] == 1


def test_examples_can_be_left_out():
    assert hetnet.evaluate(PREDICTED, GOLD, labels=CLASSES, examples={1: "a", 2: ""}).documents == 3


def test_examples_are_left_out_by_their_source(caplog):
    marked = PREDICTED.assign(source=["example", "model", "model", "model"], confidence=1)
    with caplog.at_level("INFO", "hetnet"):
        result = hetnet.evaluate(marked, GOLD, labels=CLASSES)
    assert (result.documents, result.examples, result["accuracy"]) == (3, 1, 0)
    assert "Left out 1 documents" in caplog.text
    more = [{2: "b"}, pd.DataFrame({"id": [3, 4], "label": "a", "answer": ["accept", "reject"]})]
    assert hetnet.evaluate(marked, GOLD, labels=CLASSES, examples=more).documents == 1
    assert hetnet.evaluate(marked.assign(source="web"), GOLD, labels=CLASSES).documents == 4


def test_examples_without_ids_are_not_ignored_in_silence(caplog):
    examples = pd.DataFrame({"text": ["rye loaf", "late goal"], "label": ["a", "b"]})
    assert hetnet.evaluate(PREDICTED.assign(source="model"), GOLD, labels=CLASSES, examples=examples).documents == 4
    assert "2 examples have no id" in caplog.text
    with pytest.raises(hetnet.InputError, match="need their documents' ids"):
        hetnet.evaluate(PREDICTED, GOLD, labels=CLASSES, examples=examples)


def test_integer_ids_that_may_be_the_pandas_index_are_refused():
    frame = pd.DataFrame({"id": ["0", "1", "2"], "label": list("cab")}, index=[2, 0, 1])
    by_index = pd.DataFrame({"id": frame.index, "label": list("cab")})
    for gold in (by_index, by_index[:1], by_index.to_dict("records"), by_index.set_index("id").label):
        with pytest.raises(hetnet.InputError, match="pandas index"):
            hetnet.evaluate(frame, gold)
    with pytest.raises(hetnet.InputError, match="pandas index"):
        hetnet.evaluate(frame, frame, examples=by_index[:1])
    assert hetnet.evaluate(frame, frame)["accuracy"] == 1
    for index in ([0, 1, 2], [7, 8, 9], list("xyz")):
        assert hetnet.evaluate(frame.set_axis(index), by_index.assign(id=[0, 1, 2]))["accuracy"] == 1


def test_gold_as_tools_write_it():
    expected = hetnet.evaluate(PREDICTED, {1: "a", 2: "b"}, labels=CLASSES)
    marks = [{"id": 1, "label": [1, 0, 0]}, {"id": 2, "label": [0, 1, 0]}]
    judged = pd.DataFrame({"id": [1, 2, 3], "label": list("abc"), "answer": ["accept", "accept", "reject"]})
    assert hetnet.evaluate(PREDICTED, marks, labels=CLASSES) == hetnet.evaluate(PREDICTED, judged, labels=CLASSES)
    assert hetnet.evaluate(PREDICTED, marks, labels=CLASSES) == expected
    with pytest.raises(hetnet.InputError, match="doccano"):
        hetnet.evaluate(PREDICTED, [{"id": 1, "text": "x", "label": ["a"], "Comments": []}])


def test_a_gold_series_follows_the_documents_index():
    frame = pd.DataFrame({"id": ["0", "1", "2"], "label": list("cab")}, index=[2, 0, 1])
    gold = pd.Series(list("abc"))
    for same in (gold, gold[frame.index], gold[:2], list("cab"), frame.set_index("id").label):
        assert hetnet.evaluate(frame, same)["accuracy"] == 1
    with_ids = frame.assign(id=[1, 2, 3]).reset_index(drop=True)
    assert hetnet.evaluate(with_ids, with_ids.label).documents == 3
    assert hetnet.evaluate(with_ids, with_ids.label)["accuracy"] == 1
    for predicted, unclear in (
        (frame, gold.to_dict()),
        (frame.set_axis([0, 2, 4]), gold),
        (frame.set_axis([0, 0, 1]), gold),
        (frame.assign(id=[1, 2, 0]), gold),
    ):
        with pytest.raises(hetnet.InputError, match="pandas index"):
            hetnet.evaluate(predicted, unclear)


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"x": "a"}, "gold ids are 'x'"),
        ({1: "z"}, "'z'"),
        ([1, 2, 3, 1], "count the 3 classes from 0"),
        (["a"], "1 gold labels for 4"),
        ([{"id": 1}], "'label'"),
        ({1: ""}, "no gold label"),
    ],
)
def test_bad_gold(gold, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.evaluate(PREDICTED, gold, labels=CLASSES)
