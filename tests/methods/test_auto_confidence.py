"""What Auto tells a user about its own labels, and what the user can ask of it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import COLUMNS, EXAMPLE
from planted import accuracy, planted, planted_graph

import hetnet
from hetnet import ops
from hetnet.errors import InputError
from hetnet.text.hub import DEFAULT_ENCODER

CLASSES = EXAMPLE / "labels.json"
GOLD = hetnet.read_table(EXAMPLE / "gold.csv").label


@pytest.fixture(scope="module")
def model(repos, device):
    return hetnet.Auto(device=device).fit(hetnet.read(repos, labels=CLASSES, **COLUMNS))


def without_classes(*ids):
    return [
        label
        for label in hetnet.read_labels(CLASSES).to_list()
        if label["id"] not in ids and not set(label["parents"]) & set(ids)
    ]


def fit(graph, **options):
    return hetnet.Auto(**options).fit(graph)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_class_is_not_split_among_small_and_empty_ones(seed, device):
    frame, vectors = planted(seed, size=4000, signal=2.5)
    kept = ((frame.gold == "a") | (frame.index < 160)).to_numpy()
    graph = planted_graph(frame[kept].reset_index(drop=True), vectors[kept])
    predictions = fit(graph, device=device).predict(graph)
    assert accuracy(predictions, frame.gold[kept]) > 0.92
    assert (predictions.sizes().documents > 15).all()


def test_confidence_ranks_and_is_near_the_accuracy(device):
    frame, vectors = planted(0, size=2000, signal=2)
    graph = planted_graph(frame, vectors)
    rows = fit(graph, device=device).predict(graph).to_frame()[40:]
    wrong = rows.label != frame.gold[40:]
    assert abs(rows.confidence.mean() - (1 - wrong.mean())) < 0.15
    assert wrong[rows.confidence > rows.confidence.median()].mean() < wrong.mean() / 2


def test_none_takes_the_documents_of_missing_classes(repos, device):
    hidden = GOLD.isin(["frontend", "backend", "static-sites"]).to_numpy()
    graph = hetnet.read(repos, labels=without_classes("web"), allow_none=True, **COLUMNS)
    model = fit(graph, device=device)
    said = (model.predict(graph).to_frame().label == "none").to_numpy()
    assert said[hidden].mean() > 0.5
    assert said[~hidden].mean() < 0.1
    new = model.predict([{"description": "Lentil soup with garlic"}, {"description": "Finds objects in photos"}])
    assert list(new.to_frame().label) == ["none", "vision"]


def test_none_beside_one_class_and_as_an_example():
    texts = ["A late goal won the final", "The striker was injured", "Tennis semi-final", "Lentil soup with garlic"]
    graph = hetnet.read(texts, labels=["sport"], examples={3: "none"}, allow_none=True)
    assert list(fit(graph).predict(graph).to_frame().label) == ["sport", "sport", "sport", "none"]
    with pytest.raises(InputError, match="already"):
        hetnet.read(texts, labels="sport,None", allow_none=True)


@pytest.mark.parametrize("sparse", [False, True])
def test_decoding_stops_at_parents_and_lists_close_leaves(sparse, device):
    graph = hetnet.read(list("abcde"), labels=["food > bread", "food > soup", "sport > golf"]).to(device)
    score = [[0.9, 0.05, 0.05], [0.45, 0.4, 0.15], [0.55, 0.05, 0.4], [0.3, 0.3, 0.4], [0, 0, 0]]
    graph["doc"].score = graph["doc"].key.new_tensor(score, dtype=float).float()
    if sparse:
        graph["doc"].score, graph["doc"].candidate = graph["doc"].score.flip(1), graph.leaves.flip(0).expand(5, -1)

    def decoded(**options):
        docs, names = ops.Decode(**options)(graph)["doc"], [label.name for label in graph.taxonomy.labels]
        return [" ".join(names[step] for step in path if step >= 0) for path in docs.path.tolist()], docs

    paths, docs = decoded(parent_below=0.5)
    assert paths == ["food bread", "food", "food bread", "sport", ""]
    assert docs.confidence.tolist() == pytest.approx([0.9, 0.85, 0.55, 0.4, 0])
    assert docs.label.tolist() == [1, 0, 1, 3, -1]
    assert decoded(multi_label=True)[0][:3] == ["food bread", "food bread soup", "food bread sport golf"]
    assert decoded(multi_label=True, parent_below=0.5)[0][1:3] == ["food", "food bread sport golf"]


def test_several_paths_survive_examples_saving_and_evaluation(repos, new_repos, tmp_path):
    graph = hetnet.read(repos, labels=CLASSES, examples={"r001": ["nlp", "frontend"]}, **COLUMNS)
    model = fit(graph, multi_label=True, parent_below=0.3)
    frame = model.predict(graph).to_frame()
    assert frame.labels[0] == ["ml", "nlp", "web", "frontend"]
    blends = repos.assign(description=repos.description + " " + repos.description[::-1].to_numpy(), owner="", topics="")
    assert (model.predict(blends).to_frame().labels.map(len) > 2).sum() > 5
    assert (
        hetnet.evaluate(frame, list(GOLD))["example_f1"]
        == hetnet.evaluate(frame, list(GOLD), labels=CLASSES)["example_f1"]
    )
    model.save(tmp_path)
    assert hetnet.load(tmp_path).predict(new_repos).to_frame().equals(model.predict(new_repos).to_frame())


def test_a_clean_run_has_no_flags(model):
    assert list(model.flags_.message) == []


def flags_of(repos, classes, **options):
    return dict(list(fit(hetnet.read(repos, labels=classes, **COLUMNS, **options)).flags_.groupby("kind")))


def test_empty_and_twin_classes_are_flagged(repos, caplog):
    of = flags_of(repos, [*without_classes(), {"id": "bakery"}, {"id": "cv", "name": "computer vision"}])
    assert ["bakery"] in list(of["empty"].classes)
    assert ["vision", "cv"] in list(of["confused"].classes)
    assert "'bakery' may be empty" in caplog.text


def test_wrong_examples_are_flagged_far_more_often_than_right_ones(repos):
    right = dict(zip(repos.id[100:200], GOLD[100:200], strict=True))
    wrong = {id: other for id, gold, other in zip(repos.id[:12], GOLD, GOLD[50:], strict=False) if other != gold}
    flagged = set(flags_of(repos, CLASSES, examples=right | wrong)["mislabelled"].documents.sum())
    assert len(flagged & set(wrong)) >= 0.4 * len(wrong)
    assert len(flagged & set(right)) <= 0.05 * len(right)


def test_a_cluster_without_a_class_is_flagged_with_its_words(repos):
    dishes = product(["Lentil", "Onion", "Carrot", "Bean", "Leek", "Fish"], ["soup", "stew", "pie", "curry", "salad"])
    added = [{"id": f"x{row}", "description": f"{a} {b}, a recipe for dinner"} for row, (a, b) in enumerate(dishes)]
    (flag,) = flags_of(pd.concat([repos, pd.DataFrame(added)], ignore_index=True), CLASSES)["unfit"].itertuples()
    assert all(id.startswith("x") for id in flag.documents)
    assert {"recipe", "dinner"} <= set(flag.words)


@pytest.mark.parametrize("count", [3, 10])
def test_corrections_alone_do_not_discredit_the_names(repos, count):
    top = GOLD.map({label["id"]: (label["parents"] or [None])[0] for label in without_classes()})
    docs, gold = repos[top.isin(["ml", "web"])], top[top.isin(["ml", "web"])].to_numpy()
    classes = [{"id": "ml", "name": "machine learning"}, {"id": "web", "name": "web development"}]
    before = fit(hetnet.read(docs, labels=classes, **COLUMNS))
    least_sure = before.predict(before.graph_).to_frame().nsmallest(count, "confidence")
    corrections = dict(zip(least_sure.id, least_sure.label.map({"ml": "web", "web": "ml"}), strict=True))
    after = fit(hetnet.read(docs, labels=classes, examples=corrections, **COLUMNS))
    right = after.predict(after.graph_).to_frame().label.to_numpy() == gold
    assert right[~docs.id.isin(corrections)].mean() > 0.93


def test_codes_for_names_leave_it_to_the_examples(repos):
    codes = {gold: f"LABEL_{number}" for number, gold in enumerate(GOLD.unique())}
    examples = GOLD.set_axis(repos.id).groupby(GOLD.to_numpy()).head(3).map(codes).to_dict()
    model = fit(hetnet.read(repos, examples=examples, **COLUMNS))
    assert not model.step(ops.MatchExamples).trust_.any()
    assert accuracy(model.predict(model.graph_), GOLD.map(codes)) > 0.7


def test_removing_the_top_evidence_costs_more_than_removing_other(model, new_repos):
    falls = []
    for doc in new_repos.to_dict("records")[:6]:
        found = model.explain(doc=doc)
        tags = doc["topics"].split(";")
        less = [doc | {"topics": [other for other in tags if other != tag]} for tag in tags]
        after = pd.Series([model.predict([d]).probabilities()[found.label].item() for d in less], tags)
        helping = after[after < found.confidence - 1e-3].sort_values()
        assert list(found.evidence.item[found.evidence.kind == "topics"])[: len(helping)] == list(helping.index)
        words, top = doc["description"].lower().split(), set(found.evidence.item[found.evidence.kind == "word"][:2])
        texts = [[w for w in words if w.strip(".,") not in top], words[: -len(top)]]
        less = [doc | {"description": " ".join(text)} for text in texts]
        falls.append([found.confidence - model.predict([d]).probabilities()[found.label].item() for d in less])
    top, other = np.mean(falls, 0)
    assert top > max(other, 0)


def test_a_fitted_document_is_not_its_own_evidence(device):
    frame, vectors = planted(0, size=200)
    model = fit(planted_graph(frame, vectors, metadata=["author", "unique"], links="cites"), device=device)
    row = model.predict(model.graph_).to_frame().iloc[77]
    found = model.explain("d77")
    assert (found.label, round(found.confidence, 4)) == (row.label, row.confidence)
    assert {"author", "cites"} <= set(found.evidence.kind) <= {"author", "cites", "neighbour"}
    assert "d77" not in set(found.evidence.item)


def test_a_class_is_explained_by_its_words_tags_and_users(model, repos):
    evidence = model.explain(label="cryptography", top=3).evidence
    own = repos[GOLD == "cryptography"]
    assert evidence.groupby("kind").size().to_dict() == {"word": 3, "owner": 3, "topics": 3}
    for kind, item in zip(evidence.kind, evidence.item, strict=True):
        column = {"word": "description"}.get(kind, kind)
        assert (
            own[column].str.lower().str.contains(item).mean() > 3 * repos[column].str.lower().str.contains(item).mean()
        )
    assert model.explain("r001", label="security").label == "security"


def test_a_loaded_model_explains_with_the_documents(model, repos, tmp_path):
    model.save(tmp_path)
    loaded = hetnet.load(tmp_path, device=model.device)
    pd.testing.assert_frame_equal(loaded.explain("r002", docs=repos).evidence, model.explain("r002").evidence)
    for call, message in [({"id": "r002"}, "no text"), ({"id": "x", "docs": repos}, "No document"), ({}, "Say what")]:
        with pytest.raises(InputError, match=message):
            loaded.explain(**call)


def test_suggestions_are_doubtful_distinct_and_valid_examples(model, repos, tmp_path):
    sheet = model.suggest(20)
    assert sheet.id.is_unique
    assert sheet.confidence.mean() < model.results_["confidence"].mean()
    hetnet.write(sheet.assign(label=[*GOLD.set_axis(repos.id)[sheet.id[:15]], *[None] * 5]), tmp_path / "sheet.csv")
    again = fit(hetnet.read(repos, labels=CLASSES, examples=tmp_path / "sheet.csv", **COLUMNS))
    assert again.graph_["doc", "labelled", "label"].num_edges == 15
    assert set(again.suggest(1000).id) == set(repos.id) - set(sheet.id[:15])


def test_a_long_document_is_read_beyond_its_opening():
    text = "The meeting was moved to another day again. " * 28 + "Simmer the lentils with garlic for the soup. " * 60
    encoder = hetnet.SentenceEncoder()
    soup = encoder.encode(["lentil soup"]).vectors[0]
    opening, whole = (encoder.encode([text, "short"], windows=windows).vectors for windows in (1, 3))
    assert whole[0] @ soup > opening[0] @ soup + 0.2
    assert whole[1].equal(opening[1])


def test_best_effort_adds_an_encoder_that_saves_and_updates(repos, new_repos, tmp_path, device):
    graph = hetnet.read(repos, labels=CLASSES, **COLUMNS)
    model = fit(graph, effort="best", second_encoder=DEFAULT_ENCODER, device=device)
    assert model.graph_["doc"].h.shape[1] == 768
    assert accuracy(model.predict(graph), GOLD) > 0.85
    model.save(tmp_path)
    loaded = hetnet.load(tmp_path, device=device)
    assert loaded.predict(new_repos).to_frame().equals(model.predict(new_repos).to_frame())
    assert len(loaded.update(new_repos).changed) < 10
