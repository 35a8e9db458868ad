"""That Auto learns. The example corpus is synthetic, so its scores only guard against breakage."""

import numpy as np
import pytest
from conftest import COLUMNS, EXAMPLE
from planted import accuracy, planted, planted_graph

import hetnet
from hetnet.io.recipes import read_recipe

CLASSES = EXAMPLE / "labels.json"
GOLD = hetnet.read_table(EXAMPLE / "gold.csv").label


def fitted(graph, **options):
    return hetnet.Auto(**options).fit(graph).predict(graph)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("columns", [{"metadata": "author"}, {"links": "cites"}, {"links": "outside"}])
def test_the_graph_resolves_vague_documents(seed, columns, device):
    frame, vectors = planted(seed, size=800)
    scores = []
    for used in ({}, columns):
        graph = planted_graph(frame[:600], vectors[:600], **used)
        model = hetnet.Auto(device=device).fit(graph)
        new = model.predict(frame[600:], vectors=vectors[600:])
        scores.append([accuracy(model.predict(graph), frame.gold[:600]), accuracy(new, frame.gold[600:])])
    assert (np.diff(scores, axis=0) > 0.1).all()


@pytest.mark.parametrize("seed", range(3))
def test_useless_columns_get_no_weight(seed):
    frame, vectors = planted(seed)
    graph = planted_graph(frame, vectors, metadata=["noise", "constant", "unique"])
    model = hetnet.Auto().fit(graph)
    assert max(model.usefulness_.values()) < 0.05
    assert (
        accuracy(model.predict(graph), frame.gold) > accuracy(fitted(planted_graph(frame, vectors)), frame.gold) - 0.02
    )


def test_self_training_and_metadata_each_help(repos, device):
    text_only = hetnet.read(repos, text=COLUMNS["text"], labels=CLASSES)
    first = accuracy(fitted(text_only, rounds=0, device=device), GOLD)
    trained = accuracy(fitted(text_only, device=device), GOLD)
    full = accuracy(fitted(hetnet.read(repos, labels=CLASSES, **COLUMNS), device=device), GOLD)
    assert 0.6 < first <= trained < full - 0.05


def test_each_class_may_have_its_own_kind_of_supervision(repos):
    chosen = GOLD.isin(["nlp", "containers", "cryptography", "frontend"])
    classes = [
        {"id": "nlp", "name": "natural_language_processing"},
        {"id": "containers", "name": "C2", "keywords": ["docker", "kubernetes"]},
        {"id": "cryptography", "name": "C3", "description": "Ciphers, keys and signatures"},
        {"id": "frontend", "name": "C4"},
    ]
    examples = dict.fromkeys(repos.id[GOLD == "frontend"][:4], "frontend")
    scores = hetnet.evaluate(
        fitted(hetnet.read(repos[chosen], labels=classes, examples=examples, **COLUMNS)), list(GOLD[chosen])
    )
    assert scores.per_class.f1.min() > 0.8


def test_a_catch_all_takes_what_fits_nowhere(repos):
    chosen = GOLD.isin(["nlp", "vision", "frontend"])
    classes = ["natural language processing", "computer vision", {"name": "text and images", "catch_all": True}]
    frame = fitted(hetnet.read(repos[chosen], labels=classes, **COLUMNS)).to_frame()
    assert (frame.label[(GOLD[chosen] == "frontend").to_numpy()] == "text and images").mean() > 0.7
    assert (frame.label[(GOLD[chosen] != "frontend").to_numpy()] == "text and images").mean() < 0.2


def test_an_example_of_a_parent_stays_below_it(repos):
    example = repos.id[GOLD == "nlp"].iloc[0]
    frame = fitted(hetnet.read(repos, labels=CLASSES, examples={example: "web"}, **COLUMNS)).to_frame()
    row = frame.set_index("id").loc[example]
    assert (row.label, row.labels) == ("web", ["web"])
    assert {entry["label"] for entry in row.top} == {"frontend", "backend", "static-sites"}


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_tiny_corpora(size, device):
    texts = ["A late goal won the final", "Lentil soup with garlic", "The striker was injured"] * 2
    model = hetnet.Auto(device=device).fit(graph := hetnet.read(texts[:size], labels="sport,food"))
    assert list(model.predict(graph).to_frame().label) == (["sport", "food", "sport"] * 2)[:size]
    assert list(model.predict(["Roast chicken recipe", "Tennis semi-final"]).to_frame().label) == ["food", "sport"]


def test_odd_documents_keep_their_rows_and_cuts_are_counted(caplog):
    texts = ["", "goal", "goal", "🙂", "足球比赛", "soup " * 100_000, "\ud83d broken"]
    frame = fitted(hetnet.read(texts, labels="sport,food,sports")).to_frame()
    assert list(frame.label.isna()) == [True] + [False] * 6
    assert frame.label[5] == "food"
    assert "1 of 7 documents were cut" in caplog.text


@pytest.mark.parametrize("same_space", [True, False])
def test_own_vectors_work_with_names(repos, same_space):
    vectors = hetnet.SentenceEncoder().encode(list(repos.name + "\n" + repos.description)).vectors.cpu().numpy()
    if not same_space:
        vectors = vectors @ np.random.default_rng(0).normal(size=(384, 384))
    assert accuracy(fitted(hetnet.read(repos, labels=CLASSES, vectors=vectors, **COLUMNS)), GOLD) > 0.8


def test_vectors_without_text_need_examples():
    frame, vectors = planted(0)
    with pytest.raises(hetnet.InputError, match="examples of 'b'"):
        fitted(hetnet.read(frame, id="id", vectors=vectors, labels="a,b", examples={"d0": "a"}))


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_the_names_of_ids_barely_matter(repos, seed):
    shuffled = repos.sample(frac=1, random_state=seed).assign(id=range(len(repos)))
    plain, other = (fitted(hetnet.read(docs, labels=CLASSES, **COLUMNS)) for docs in (repos, shuffled))
    assert (plain.label[shuffled.index.to_list()] == other.label).float().mean() > 0.98


def test_the_recipe_holds_the_defaults():
    assert hetnet.Auto(**read_recipe("paper", "auto")).get_params() == hetnet.Auto().get_params()
