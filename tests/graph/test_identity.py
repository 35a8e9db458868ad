"""A row is never taken for another: not by a pandas index, and not in an update."""

import numpy as np
import pandas as pd
import pytest
from planted import CLASSES, planted

import hetnet
from hetnet.errors import InputError
from hetnet.graph.keys import LABELLED

SPORT = ["A late goal won the final", "The striker was injured", "She won the tennis match", "A marathon record"]
FOOD = ["Lentil soup with garlic", "Roast chicken recipe", "Bake the bread", "Grilled salmon with rice"]
TEXTS = [*SPORT, *FOOD]
NEW = ["Whisk the eggs with sugar", "The goalkeeper saved a penalty"]
FRAME = pd.DataFrame({"text": TEXTS, "gold": ["sport"] * 4 + ["food"] * 4})
SHUFFLED = FRAME.iloc[[5, 2, 7, 0, 4, 1, 6, 3]]


def fit(docs, **options):
    return hetnet.Auto().fit(hetnet.read(docs, labels="sport,food", **options))


def reloaded(model, folder):
    model.save(folder)
    return hetnet.load(folder)


def examples_of(predictions):
    frame = predictions.to_frame()
    return frame.label[frame.source == "example"].to_dict()


@pytest.mark.parametrize("docs", [SHUFFLED, SHUFFLED.text, SHUFFLED.set_axis(list("hcfaebgd"))])
def test_a_pandas_index_goes_in_and_comes_out(docs):
    gold = SHUFFLED.gold.set_axis(docs.index)
    model = fit(docs, examples=gold.iloc[[3, 0]])
    for given in (model.graph_, docs, docs[::-1], docs[2:5]):
        labels = model.predict(given).to_frame().label
        assert labels.to_dict() == gold[labels.index].to_dict()
    assert examples_of(model.predict(docs)) == gold.iloc[[3, 0]].to_dict()
    assert [list(part.to_frame().index) for part in model.predict(docs).split(5)] == [
        list(docs.index[:5]),
        list(docs.index[5:]),
    ]


def test_a_sample_and_a_table_with_ids_keep_their_index():
    for options in ({"sample": 5}, {"id": "key"}):
        model = fit(SHUFFLED.assign(key=list("abcdefgh")), **options)
        labels = model.predict(model.graph_).to_frame().label
        assert labels.to_dict() == FRAME.gold[labels.index].to_dict()


def test_a_series_of_examples_is_not_taken_for_ids_that_count_from_one():
    docs = FRAME.assign(id=range(1, 9))
    with pytest.raises(InputError, match="pandas index"):
        fit(docs, id="id", examples=docs.gold[[1, 4]])
    model = fit(docs, id="id", examples=docs.set_index("id").gold[[4, 5]])
    assert examples_of(model.predict(docs)) == {3: "sport", 4: "food"}
    with pytest.raises(InputError, match="pandas index"):
        model.update(examples=docs.gold[[1, 4]])


def test_vectors_in_another_order_than_their_index_are_refused():
    frame, vectors = planted(0, size=8)
    with pytest.raises(InputError, match=r"vectors\.loc"):
        hetnet.read(frame[::-1], id="id", labels=CLASSES, vectors=pd.DataFrame(vectors))


@pytest.mark.parametrize("saved", [False, True])
def test_an_update_follows_the_fitted_index_and_that_of_new_documents(saved, tmp_path):
    model = reloaded(fit(SHUFFLED), tmp_path) if saved else fit(SHUFFLED)
    assert examples_of(model.update(examples=pd.Series({5: "food"})).predictions) == {5: "food"}
    with pytest.raises(InputError, match="pandas index"):
        model.update(examples=pd.DataFrame({"id": [5], "label": ["food"]}))
    more = pd.DataFrame({"text": NEW, "gold": ["food", "sport"]}, index=[9, 8])
    both = pd.concat([SHUFFLED, more]).assign(label=model.update(more).predictions.to_frame().label)
    assert list(both.label) == list(both.gold)


def test_an_update_keeps_absent_metadata_and_sees_a_change_at_the_end_of_a_long_text(tmp_path):
    notice = "This message is confidential. " * 80
    docs = FRAME.assign(id=list("abcdefgh"), user=list("xxxxyyyy"), text=notice + FRAME.text)
    model = reloaded(fit(docs, id="id", metadata="user", examples={"a": "sport", "b": "sport"}), tmp_path)
    result = model.update([{"id": "a", "text": notice + NEW[0]}, {"id": "b", "text": docs.text[1]}])
    assert examples_of(result.predictions) == {1: "sport"}
    assert model.graph_["doc", "has", "user"].num_edges == 8


@pytest.mark.parametrize(
    "docs",
    [
        ["An early goal won the final", *TEXTS[1:], NEW[0]],
        TEXTS[:3] + TEXTS[4:],
        TEXTS[::-1],
        [*NEW, *TEXTS],
        [*TEXTS[-2:], *NEW, "Pasta", "Chess"],
        TEXTS[2:3],
    ],
    ids=["edited", "row removed", "reordered", "new rows first", "overlap", "one row"],
)
def test_without_ids_a_changed_copy_of_the_file_is_refused(docs, tmp_path):
    with pytest.raises(InputError, match="--id"):
        reloaded(fit(TEXTS), tmp_path).update(docs)


def test_without_ids_the_numbers_of_examples_must_have_one_meaning(tmp_path):
    model = reloaded(fit(TEXTS), tmp_path)
    for docs, examples in ((NEW, {"0": "food"}), (pd.Series(NEW, [5, 6]), {5: "food"})):
        with pytest.raises(InputError, match="could be rows of the new documents"):
            model.update(docs, examples=examples)
    by_text = pd.DataFrame({"text": NEW[:1], "label": "food"})
    assert examples_of(model.update(NEW, examples=by_text).predictions) == {8: "food"}
    whole = model.update([*TEXTS, *NEW, "Chess"], examples={"0": "sport", "10": "sport"})
    assert examples_of(whole.predictions) == {0: "sport", 8: "food", 10: "sport"}


def test_a_replaced_text_is_no_example_but_new_metadata_changes_nothing(tmp_path, caplog):
    docs = FRAME.assign(id=list("abcdefgh"), user="ann")
    model = reloaded(fit(docs, id="id", metadata="user", examples={"a": "sport", "b": "sport"}), tmp_path)
    result = model.update([{"id": "a", "text": NEW[0], "user": "ann"}, {"id": "b", "text": TEXTS[1], "user": "bo"}])
    assert result.changed[["id", "after"]].to_numpy().tolist() == [["a", "food"]]
    assert examples_of(result.predictions) == {1: "sport"}
    assert "examples no more: 'a'" in caplog.text


def test_the_twin_of_an_example_is_no_example_in_a_sampled_run(cli, tmp_path):
    pd.DataFrame({"text": [*TEXTS, *[TEXTS[0]] * 40]}).to_csv(tmp_path / "docs.csv", index=False)
    (tmp_path / "examples.csv").write_text("id,label\n0,sport\n")
    options = ["--labels", "sport,food", "--examples", "examples.csv", "--sample", 12]
    assert cli("classify", "docs.csv", *options, "--out", "out.csv").status == 0
    out = pd.read_csv(tmp_path / "out.csv")
    assert np.flatnonzero(out.source == "example").tolist() == np.flatnonzero(out.confidence == 1).tolist() == [0]


def test_renaming_a_class_to_another_merges_them():
    graph = hetnet.read(TEXTS, labels="sport,soup,food", examples={"4": "soup", "5": "food"})
    result = hetnet.Auto().fit(graph).update(rename={"soup": "food"})
    assert result.predictions.taxonomy.ids == ["sport", "food"]
    assert examples_of(result.predictions) == {4: "food", 5: "food"}
    assert not len(result.changed)


@pytest.mark.parametrize("docs", [SHUFFLED.text.tolist(), SHUFFLED.text.to_numpy(), SHUFFLED.reset_index(drop=True)])
def test_a_shuffled_series_needs_documents_with_its_index(docs):
    with pytest.raises(InputError, match="reset_index"):
        hetnet.read(docs, examples=SHUFFLED.gold)
    assert hetnet.read(docs, examples=SHUFFLED.gold.reset_index(drop=True)).num_docs == 8


def test_integer_ids_that_may_be_the_index_are_refused():
    examples = pd.DataFrame({"id": [0, 5], "label": ["sport", "food"]})
    with pytest.raises(InputError, match="pandas index or their row numbers"):
        hetnet.read(SHUFFLED, examples=examples)
    assert hetnet.read(SHUFFLED, examples=examples.astype(str))[LABELLED].edge_index[0].tolist() == [0, 5]


def test_a_nameless_series_is_keyed_by_id():
    graph = hetnet.read(FRAME.assign(id=range(1, 9)), id="id", examples=pd.Series({1: "sport", 7: "food"}))
    assert graph[LABELLED].edge_index[0].tolist() == [0, 6]
