import weakref

import numpy as np
import pandas as pd
import pytest
from conftest import ENCODER, FIXTURES
from planted import TREE, lettered, planted, planted_graph, worded
from tiny import LANGUAGE_METHODS

import hetnet
from hetnet.methods import METHODS


@pytest.fixture(scope="module")
def corpus():
    frame, vectors = planted(0, size=240, signal=4)
    return frame.rename(columns={"author": "user.name", "noise": "label"}), vectors


@pytest.fixture(scope="module")
def model(corpus, device):
    graph = planted_graph(*corpus, metadata=["user.name", "label", "outside"], links="cites")
    return hetnet.Auto(encoder=None, device=device).fit(graph)


def test_the_users_nearest_to_a_class_write_in_it(model):
    found = hetnet.nearest(model, "user.name", to=("class", "c"), top=5)
    assert list(found.columns) == ["type", "name", "similarity", "documents", "text"]
    assert list(found.type) == ["user.name"] * 5
    assert found.name.str.startswith("u2-").all()
    assert found.similarity.is_monotonic_decreasing


def test_any_kind_is_near_any_kind_but_not_itself(model):
    found = hetnet.nearest(model, to=("document", "d1"), top=3).groupby("type").name.agg(list)
    assert set(found.index) == {"document", "class", "user.name", "label", "outside"}
    assert found["class"][0] == "b"
    assert all(id != "d1" and int(id[1:]) % 4 == 1 for id in found["document"])
    assert hetnet.nearest(model, "label", to=("user.name", "U0-1")).name.str.startswith("n").all()  # the column


def test_values_of_one_document_do_not_crowd_out_the_others(corpus):
    frame, vectors = corpus
    frame = frame.assign(user=frame["user.name"].where(np.arange(len(frame)) < 160, frame.unique))
    model = hetnet.Auto(encoder=None).fit(planted_graph(frame, vectors, metadata="user"))
    assert (hetnet.nearest(model, "user", to=("class", "a"), top=7).documents > 1).all()


def test_a_phrase_is_read_by_the_encoder():
    texts = ["Rye loaf", "Lentil soup", "Sourdough bread", "A late goal", "Tennis final", "The cup match"]
    model = hetnet.Auto().fit(hetnet.read(texts, labels=["food", "sport"]))
    found = hetnet.nearest(model, ["doc", "class"], to="Wimbledon", top=1)
    assert list(found.text) == ["Tennis final", "sport"]


def test_profile_and_crosstab_count_the_predictions(model, corpus):
    frame = corpus[0].assign(said=model.predict(model.graph_).to_frame().label)
    expected, table = pd.crosstab(frame.label, frame.said), hetnet.crosstab(model, "label")
    assert table.sum(axis=1).is_monotonic_decreasing
    assert table.sort_index().to_dict() == expected.to_dict()
    np.testing.assert_allclose(hetnet.crosstab(model, "label", top=3, shares=True).sum(axis=1), [1, 1, 1])
    profile, row = hetnet.profile(model, "label", "n3"), expected.loc["n3"]
    assert profile.documents.to_dict() == row[row > 0].to_dict()
    usual = frame.said.value_counts(normalize=True)
    np.testing.assert_allclose(profile.lift, (row / row.sum() / usual)[profile.index], atol=1e-3)


def test_a_loaded_auto_answers_alike_without_documents(model, tmp_path):
    model.save(tmp_path)
    loaded = hetnet.load(tmp_path)
    assert hetnet.nearest(loaded, to=("class", "a")).equals(hetnet.nearest(model, to=("class", "a")))
    assert hetnet.crosstab(loaded, "outside").equals(hetnet.crosstab(model, "outside"))


def test_answers_follow_an_update_and_keep_no_model_alive(corpus):
    frame, vectors = corpus
    model = hetnet.Auto(encoder=None).fit(planted_graph(frame[:100], vectors[:100], metadata="constant"))
    assert hetnet.crosstab(model, "constant").to_numpy().sum() == 100
    model.update(frame[100:], vectors=vectors[100:])
    assert hetnet.crosstab(model, "constant").to_numpy().sum() == 240
    alive = weakref.ref(model)
    del model
    assert alive() is None


@pytest.mark.parametrize("name", [name for name in METHODS if name != "auto"])
def test_every_saved_method_asks_for_documents_and_then_answers(name):
    model = hetnet.load(FIXTURES / "format-3" / name, encoder=ENCODER if name in LANGUAGE_METHODS else None)
    docs = (lettered if name in LANGUAGE_METHODS else worded)(0, size=50).assign(cites=None)
    with pytest.raises(hetnet.InputError, match="docs="):
        hetnet.nearest(model, to="music")
    assert hetnet.nearest(model, "author", to=docs.text[4], docs=docs).name[0].startswith("music")
    assert hetnet.plot.map(model, docs=docs).data
    assert hetnet.plot.history(model).layout.title.text  # these were saved before some histories were kept


def test_crosstab_by_level():
    model = hetnet.load(FIXTURES / "format-3" / "himecat")
    table = hetnet.crosstab(model, "author", level=1, docs=worded(0, size=50).assign(cites=None))
    assert list(table.columns) == list(dict.fromkeys(path.split(" > ")[0] for path in TREE))
    assert table.to_numpy().sum() == 50


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: hetnet.nearest(model, "user"), "Nearest to what"),
        (lambda model: hetnet.nearest(model, "username", to=("class", "a")), "Did you mean 'user.name'"),
        (lambda model: hetnet.nearest(model, to=("doc", "x")), "no document 'x'"),
        (lambda model: hetnet.nearest(model, to="unheard of"), "No word of"),
        (lambda model: hetnet.nearest(model, to=("class", "a"), top=0), "'top'"),
        (lambda model: hetnet.profile(model, "user.name", "u0_1"), "Did you mean 'u0-1'"),
        (lambda model: hetnet.crosstab(model, "word"), "not a metadata column"),
        (lambda model: hetnet.crosstab(model, "label", docs=model.graph_.table), "own vectors"),
        (lambda model: hetnet.crosstab(model.graph_, "label"), "fitted model"),
        (lambda model: hetnet.crosstab(model.clone(), "label"), "isn't fitted"),
    ],
)
def test_bad_questions(model, ask, message):
    with pytest.raises(hetnet.HetnetError, match=message):
        ask(model)
