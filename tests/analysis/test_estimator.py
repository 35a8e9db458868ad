"""The scikit-learn adapter, and Hugging Face datasets as input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from planted import CLASSES, planted, worded
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hetnet
from hetnet import Classifier
from hetnet.graph.keys import LABELLED
from hetnet.methods.baselines import NearestName

TEXTS = ["A late goal", "A rye loaf", "A guitar solo", "Lentil soup", "A tennis match", "A piano concert"]
NAMES = ["sport", "food", "music"]
NUMBERS = [0, 1, 2, 1, 0, 2]


@pytest.fixture(scope="module")
def numbers():
    return planted(0, size=120, signal=4)[1], np.arange(120) % 4


def test_pipeline_and_grid_search(numbers):
    pipeline = make_pipeline(StandardScaler(), Classifier())
    search = GridSearchCV(pipeline, {"classifier__method__rounds": [0, 2]}, cv=2, scoring="roc_auc_ovr")
    fitted = search.fit(*numbers).best_estimator_
    assert search.best_score_ > 0.95
    assert fitted[-1].model_.rounds == search.best_params_["classifier__method__rounds"]
    assert is_classifier(pipeline)
    assert pipeline[-1].method is None
    assert "Classifier" in fitted._repr_html_()
    with pytest.raises(NotFittedError):
        clone(fitted[-1]).predict(numbers[0])


def test_sparse_features():
    frame = worded(0, size=100)
    pipeline = make_pipeline(TfidfVectorizer(), Classifier(hetnet.Auto(rounds=2), shots=3))
    assert cross_val_score(pipeline, frame.text, frame.gold, cv=2).min() > 0.8
    assert pipeline.fit(frame.text, frame.gold)[-1].model_.graph_[LABELLED].num_edges == 15


@pytest.mark.parametrize(
    ("values", "missing", "dtype"),
    [
        ([7, 3, 10, 0], -1, np.int16),
        ([7.0, 3.0, 0.5, 0.0], np.nan, float),
        (["b", "B", "x > y", "c, d"], None, object),
        (["b", "a", "d", "c"], "-1", str),
        ([7, 3, 10, 0], None, object),
    ],
)
def test_predictions_have_the_types_of_y(numbers, values, missing, dtype):
    x, gold = numbers[0], np.array(values, dtype)[numbers[1]]
    y = np.array([*gold[:20], *[missing] * 100], dtype)
    classifier = Classifier(hetnet.Auto(rounds=1)).fit(x, y)
    assert classifier.classes_.tolist() == sorted(values)
    assert classifier.predict(x).dtype == (dtype if dtype in (np.int16, float) else classifier.classes_.dtype)
    assert (classifier.classes_[classifier.predict_proba(x).argmax(1)] == gold).mean() > 0.9
    assert classifier.score(x, y) == 1


@pytest.mark.parametrize(
    ("labels", "y", "expected"),
    [
        (NAMES, None, [NAMES[number] for number in NUMBERS]),
        (NAMES, [0, -1, -1, -1, -1, -1], NUMBERS),
        (NAMES, np.full(6, -1), NUMBERS),
        (NAMES, ["Sport", *[None] * 5], ["Sport", "food", "music", "food", "Sport", "music"]),
        ({5: "sport", 1: "food", 0: "music"}, [5, -1, -1, -1, -1, -1], [5, 1, 0, 1, 5, 0]),
        ({5: "sport", 1: "food", 0: "music"}, ["sport", *[None] * 5], [NAMES[number] for number in NUMBERS]),
    ],
)
def test_y_with_class_names(labels, y, expected):
    classifier = Classifier(labels=labels).fit(TEXTS, y)
    assert classifier.predict(TEXTS).tolist() == expected
    assert classifier.score(TEXTS, expected) == 1
    np.testing.assert_allclose(classifier.predict_proba(["", "Bread"]).sum(1), 1)


def test_scikit_learns_codes_never_permute_the_classes():
    y, numbered = np.array(NAMES)[NUMBERS], dict(enumerate(NAMES))
    with pytest.raises(hetnet.InputError, match=r"labels=\{0: 'sport'.*labels=\['food', 'music', 'sport'\]"):
        cross_val_predict(Classifier(labels=NAMES, shots=0), TEXTS, y, cv=2, method="predict_proba")
    for labels in (["art", *sorted(NAMES)], [{"id": id, "name": name} for id, name in zip("abc", NAMES, strict=True)]):
        with pytest.raises(hetnet.InputError, match="sorted"):
            VotingClassifier([("h", Classifier(labels=labels))]).fit(TEXTS, y)
    assert VotingClassifier([("h", Classifier(labels=sorted(NAMES), shots=0))]).fit(TEXTS, y).score(TEXTS, y) == 1
    assert Classifier(labels=numbered, shots=0).fit(TEXTS, np.array(NUMBERS)).predict(TEXTS).tolist() == NUMBERS


@pytest.mark.parametrize("shots", [0, 1])
@pytest.mark.parametrize(
    "run",
    [
        lambda own, x, y: VotingClassifier([("h", own)], voting="soft").fit(x, y).predict(x),
        lambda own, x, y: StackingClassifier([("h", own)], cv=2).fit(x, y).predict(x),
        lambda own, x, y: CalibratedClassifierCV(own, cv=2, ensemble=False).fit(x, y).predict(x),
        lambda own, x, y: np.unique(y)[cross_val_predict(own, x, y, cv=2, method="predict_proba").argmax(1)],
    ],
)
def test_numbered_classes_are_not_taken_for_the_codes_of_names(run, shots):
    x, y = TEXTS * 2, np.array(NAMES)[NUMBERS * 2]
    with pytest.raises(hetnet.InputError, match=r"mean 'sport', 'food', 'music', but.*'food', 'music', 'sport'"):
        run(Classifier(NearestName(), labels=dict(enumerate(NAMES)), shots=shots), x, y)
    ordered = Classifier(NearestName(), labels=dict(enumerate(sorted(NAMES))), shots=0)
    assert run(ordered, x, y).tolist() == y.tolist()


def test_numbers_keep_their_classes_in_an_ensemble():
    voting = VotingClassifier([("h", Classifier(NearestName(), labels=dict(enumerate(NAMES)), shots=0))])
    assert voting.fit(TEXTS, NUMBERS).score(TEXTS, NUMBERS) == 1
    without_food = [row for row, number in enumerate(NUMBERS) if number != 1]
    with pytest.raises(hetnet.InputError, match="read like 'sport', 'music'"):
        voting.fit([TEXTS[row] for row in without_food], [NUMBERS[row] for row in without_food])


def test_no_shots_ignores_the_labels_in_y():
    assert Classifier(labels=NAMES, shots=0).fit(TEXTS, NUMBERS[::-1]).predict(TEXTS).tolist() == NUMBERS


def test_a_shuffled_table_with_metadata_and_a_pickle():
    frame = pd.DataFrame({"id": range(10, 16), "body": TEXTS, "user": list("abcbac")}, index=[5, 3, 1, 0, 2, 4])
    classifier = Classifier(text="body", metadata="user").fit(frame, pd.Series(NUMBERS, frame.index, "category"))
    new = pd.DataFrame({"body": ["", "Onion soup"], "user": ["c", "z"]})
    saved = pickle.dumps(classifier)
    assert classifier.predict(new).tolist() == [2, 1]
    assert np.array_equal(pickle.loads(saved).predict_proba(new), classifier.predict_proba(new))
    assert b"Lentil soup" not in saved


def test_a_table_of_vectors_with_metadata(numbers):
    x, y = numbers
    frame = pd.DataFrame(x).add_prefix("x").assign(user=y)
    classifier = Classifier(hetnet.Auto(rounds=1), metadata="user", shots=5).fit(frame, y)
    assert classifier.n_features_in_ == 16
    assert classifier.predict((frame[:4] * 0).assign(user=[3, 2, 1, 0])).tolist() == [3, 2, 1, 0]


def test_errors(numbers):
    x, y = numbers
    for classifier, given, message in (
        (Classifier(), None, "no classes"),
        (Classifier(), y[:5], "one label for each of the 120"),
        (Classifier(labels=CLASSES), y + 1, "count the 4 classes from 0"),
        (Classifier(CLASSES), y, "labels="),
        (Classifier(shots=-1), y, "shots"),
    ):
        with pytest.raises(hetnet.InputError, match=message):
            classifier.fit(x, given)
    with pytest.raises(hetnet.InputError, match="vectors of 16"):
        Classifier().fit(x, y).predict(TEXTS)


def test_hugging_face_datasets():
    import datasets

    label = datasets.ClassLabel(names=NAMES)
    text = datasets.Value("string")
    features = datasets.Features(id=datasets.Value("int64"), text=text, label=label, tags=datasets.List(label))
    columns = {"id": range(2**60, 2**60 + 6), "text": TEXTS, "label": [*NUMBERS[:5], -1], "tags": [[0, 2], []] * 3}
    whole = datasets.Dataset.from_dict(columns, features)
    part = whole.select([5, 4, 1, 0]).with_format("torch", columns=["label"])
    for form in (part, whole.select([5, 4, 1, 0]).to_iterable_dataset()):
        table = hetnet.read_table(form)
        assert table.text.tolist() == [TEXTS[row] for row in (5, 4, 1, 0)]
        assert (table.label.tolist(), table.tags[1]) == ([None, "sport", "food", "sport"], ["sport", "music"])
    graph = hetnet.read(whole.shuffle(0), id="id", labels=NAMES, examples=part)
    assert graph[LABELLED].num_edges == 3
    model = hetnet.Auto().fit(graph)
    predictions = model.predict(whole.filter(lambda row: row["label"] in (0, 1)))
    assert list(predictions.ids) == [str(2**60 + row) for row in (0, 1, 3, 4)]
    assert hetnet.evaluate(predictions, whole)["accuracy"] == 1
    assert Classifier(labels=label.names).fit(whole, whole["label"]).predict(whole["text"]).tolist() == NUMBERS
    for use in (hetnet.read, model.predict, Classifier().fit):
        with pytest.raises(hetnet.InputError, match=r"dataset\['test'\]"):
            use(datasets.DatasetDict(test=whole))
