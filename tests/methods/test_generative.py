"""That WeSTClass, WeSHClass, MetaCat and HIMECat learn what was planted."""

import numpy as np
import pytest
import torch
from planted import TREE, accuracy, worded
from scipy.stats import entropy

import hetnet
from hetnet import ops
from hetnet.analysis.checks.declarations import undeclared
from hetnet.errors import OperatorError
from hetnet.graph.keys import CONTAINS
from hetnet.io.recipes import read_recipe
from hetnet.methods import method_class
from hetnet.methods.baselines import MetaPath2Vec, NearestName, TextGCN

QUICK = {"dim": 32, "per_class": 200}


def graph_of(frame, given, **columns):
    """Unless they are what is given, the leaves' names are each other's, so using them would mislead."""
    names = [path.split(" > ")[-1] for path in TREE]
    classes = [{"id": "food"}, {"id": "food > soup", "parents": "food"}, {"id": "sport"}]
    for row, path in enumerate(TREE):
        name = names[row] if given in ("names", "all") else names[row - 1]
        keywords = [f"{names[row]}{number}" for number in (1, 2, 3)] if given == "keywords" else []
        classes.append({"id": path, "name": name, "parents": path.rpartition(" > ")[0], "keywords": keywords})
    examples = dict(zip(frame.id[:23], frame.gold[:23], strict=True)) if given in ("documents", "all") else None
    return hetnet.read(frame, id="id", labels=classes, examples=examples, **columns)


def scores(model, frame, given, **columns):
    """The accuracy on the fitted documents, and on new ones."""
    graph = graph_of(frame[:-100].sample(frac=1, random_state=0), given, **columns)
    model.fit(graph)
    return np.array([accuracy(model.predict(part), part.gold) for part in (frame[:-100], frame[-100:])])


@pytest.mark.parametrize("given", ["names", "keywords", "documents"])
@pytest.mark.parametrize("method", [hetnet.WeSTClass, hetnet.WeSHClass])
def test_each_kind_of_supervision_alone(method, given, device):
    assert scores(method(supervision=given, device=device, **QUICK), worded(0), given).min() > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "han", "epochs": 3, "self_train_steps": 50},
        {"generator": "lstm", "lstm_steps": 60},
        {"vmf": False},
        {"global_product": False},
        {"self_train": False},
        {"warm_start": False},
    ],
    ids=str,
)
def test_variants_and_ablations_learn(options, device):
    assert scores(hetnet.WeSHClass(device=device, **QUICK, **options), worded(1), "names").min() > 0.7


def test_self_training_helps():
    before, after = (
        scores(hetnet.WeSTClass(self_train=on, **QUICK), worded(2, size=3000, topical=0.2), "names")
        for on in (False, True)
    )
    assert after[0] > before[0]


@pytest.mark.parametrize(("seed", "shared"), [(0, True), (1, False)])
@pytest.mark.parametrize("method", [hetnet.MetaCat, hetnet.HIMECat])
def test_authors_alone_reveal_the_class(method, seed, shared, device):
    frame = worded(seed, topical=0)
    model = method(seed=seed, device=device)
    given = frame[:60] if shared else frame.drop_duplicates("author")
    graph = {"labels": TREE, "id": "id", "examples": dict(zip(given.id, given.gold, strict=True))}
    model.fit(hetnet.read(frame[:500], metadata="author", **graph))
    assert min(accuracy(model.predict(part), part.gold) for part in (frame[:500], frame[500:])) > (
        0.85 if shared else 0.75
    )
    assert accuracy(model.fit(hetnet.read(frame[:500], **graph)).predict(frame[500:]), frame.gold[500:]) < 0.4


@pytest.mark.parametrize("name", ["westclass", "weshclass", "metacat", "himecat"])
def test_the_papers_recipes_learn(name):
    options = read_recipe("paper", name) | {"samples": 2_000_000, "lstm_steps": 60, "self_train_steps": 200}
    model = method_class(name)()
    model.set_params(**{key: value for key, value in options.items() if key in model.get_params()})
    assert scores(model, worded(0), "all", metadata="author").mean() > (
        0.3 if name == "metacat" else 0.4
    )  # chance is 0.2


def test_blocking_stops_at_a_parent_whose_children_are_uncertain():
    graph = graph_of(worded(0), "names")
    free, blocked = (
        hetnet.WeSHClass(blocking=b, self_train=False, **QUICK).fit(graph).predict(graph) for b in (1.0, 0.8)
    )
    table, best = free.probabilities(), free.to_frame().label

    def uncertain(*children):
        return entropy(table[list(children)], base=2, axis=1) > 0.8

    expected = best.mask(best.isin(TREE[1:3]) & uncertain(*TREE[1:3]), "food > soup")
    expected = expected.mask(best.isin(TREE[:3]) & uncertain(TREE[0], "food > soup"), "food")
    assert 0 < (expected != best).mean() < 0.6
    assert (blocked.to_frame().label == expected).mean() > 0.97  # merged siblings may overtake another best leaf
    np.testing.assert_allclose(blocked.probabilities()["food"], table["food"], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hetnet.MetaCat(), "examples.*westclass"),
        (hetnet.HIMECat(), "examples.*weshclass"),
        (hetnet.WeSTClass(supervision="keywords"), "no keywords for 'food > bread'.*auto"),
        (hetnet.WeSHClass(supervision="documents"), "no documents for"),
    ],
)
def test_missing_supervision_names_a_method_that_would_do(model, message):
    with pytest.raises(hetnet.InputError, match=message):
        model.fit(graph_of(worded(0, size=10), "names"))


def test_what_a_method_cannot_use_is_noted(cli):
    worded(0, size=50).to_csv("docs.csv")
    words = ["--metadata", "author", "--labels", ",".join(TREE), "--method", "westclass", "--out", "out.csv"]
    run = cli("classify", "docs.csv", *words)
    assert run.status == 0
    assert "WeSTClass makes no use of the metadata, hierarchy" in run.err


@pytest.mark.parametrize("method", [hetnet.WeSTClass, hetnet.WeSHClass, hetnet.MetaCat, hetnet.HIMECat])
@pytest.mark.parametrize("texts", [["goal", "soup"], ["a late goal", "lentil soup", "", "🙂", "足球", "soup " * 5000]])
def test_tiny_corpora_a_dag_and_a_catch_all(method, texts, device):
    classes = [
        {"id": "p"},
        {"id": "q"},
        {"id": "goal", "parents": "p;q"},
        {"id": "soup", "parents": "p"},
        "rest (catch-all)",
    ]
    graph = hetnet.read(texts, labels=classes, examples={0: "goal", 1: "q"})
    model = method(device=device, **QUICK).fit(graph)
    for predictions in (model.predict(graph), model.predict([*texts[2:], "unheard of"])):
        assert np.isfinite(predictions.probabilities().to_numpy()).all()
    assert list(model.predict(graph).to_frame().label.isna()) == [not text for text in texts]


def test_names_alone_means_without_the_examples():
    model, frame = hetnet.WeSTClass(supervision="names", device="cpu", **QUICK), worded(0, size=200)
    alone, beside = (model.fit(graph_of(frame, given)).predict(frame[23:]).score for given in ("names", "all"))
    assert alone.equal(beside)


def test_greedy_choices_hold_where_a_leaf_is_listed_before_an_inner_class(monkeypatch):
    graph = hetnet.read(["a b c"], labels=["a", "x > b", "x > c"])
    model = hetnet.WeSHClass(device="cpu", global_product=False, self_train=False, dim=8, per_class=4, epochs=1).fit(
        graph
    )
    mass = torch.tensor([[0.4, 0.6, 0.35, 0.25]]), torch.tensor([-1])
    monkeypatch.setattr("hetnet.ops.nn.local_classifiers.Classifiers.probabilities", lambda *_, **__: mass)
    assert model.predict(["new"]).to_frame().label.item() == "x > b"


def swapped(method, kind, replacement):
    """A subclass of the method that runs the replacement in place of its step of that kind."""

    def steps(self):
        own = method.steps(self)
        [place] = [place for place, step in enumerate(own) if isinstance(getattr(step, "step", step), kind)]
        return [*own[:place], replacement.clone(), *own[place + 1 :]]

    return type(f"Swapped{method.__name__}", (method,), {"steps": steps, "__module__": __name__})


GENERATIVE = [hetnet.WeSTClass, hetnet.WeSHClass, hetnet.MetaCat, hetnet.HIMECat]
SWAPS = [
    *((method, ops.EmbedNodes, ops.EmbedNodes(objective="spherical")) for method in GENERATIVE),
    *((method, ops.LinkWords, ops.LinkWords()) for method in (hetnet.WeSTClass, hetnet.HIMECat, TextGCN)),
    (hetnet.MetaCat, ops.PlaceSpheres, ops.FitSpheres()),
    (hetnet.HIMECat, ops.PlaceSpheres, ops.FitSpheres()),
    (hetnet.WeSHClass, ops.FitSpheres, ops.PlaceSpheres()),
    (hetnet.MetaCat, ops.EmbedNodes, ops.EmbedNodes(edges={CONTAINS: 1}, centre=True)),
    (hetnet.WeSTClass, ops.Classify, ops.Retrieve()),
    (NearestName, ops.MatchPrototypes, ops.Retrieve()),
    (MetaPath2Vec, ops.MatchPrototypes, ops.Retrieve()),
    (MetaPath2Vec, ops.EmbedWalks, ops.EmbedNodes()),
]


@pytest.mark.parametrize(
    ("method", "kind", "replacement"), SWAPS, ids=[f"{m.__name__}-{k.__name__}-{type(r).__name__}" for m, k, r in SWAPS]
)
def test_a_step_can_be_swapped_for_one_that_writes_the_same(method, kind, replacement, tmp_path):
    frame, model = worded(0), swapped(method, kind, replacement)(device="cpu")
    if method in GENERATIVE:
        model.set_params(per_class=100, self_train_steps=50)
    assert scores(model, frame, "all", metadata="author").min() > 0.8
    model.save(tmp_path / "model")
    loaded, new = hetnet.load(tmp_path / "model", device="cpu"), frame[-100:]
    assert loaded.predict(new).score.equal(model.predict(new).score)
    as_graph = model.predict(graph_of(new, "names", metadata="author"))
    torch.testing.assert_close(as_graph.score, model.predict(new).score)


def test_a_swap_that_lacks_what_is_read_is_refused():
    model = swapped(hetnet.MetaCat, ops.EmbedNodes, ops.EmbedWalks())()
    with pytest.raises(OperatorError, match=r"PlaceSpheres reads \('word', 'z'\)"):
        model.fit(graph_of(worded(0, size=30), "all"))


def test_a_gcn_learns_from_scores_that_are_laid_out_by_candidates():
    graph = ops.Retrieve()(graph_of(worded(0, size=200), "names"))
    expected = ops.TrainGcn()(graph)["doc"].score
    graph["doc"].score, places = graph["doc"].score.sort(dim=1)
    graph["doc"].candidate = graph.leaves[places]
    result = ops.TrainGcn()(graph)["doc"]
    assert "candidate" not in result
    assert result.score.equal(expected)


@pytest.mark.parametrize(
    "model",
    [
        hetnet.WeSTClass(classifier="han", supervision="documents"),
        hetnet.WeSHClass(blocking=0.5, generator="lstm", lstm_steps=1, vmf=False, length=5),
        hetnet.MetaCat(balance=False, read_vectors=False),
        hetnet.HIMECat(self_train=True),
        swapped(hetnet.MetaCat, ops.EmbedNodes, ops.EmbedNodes(dim=8))(),
        swapped(hetnet.MetaCat, ops.WeighValues, ops.LinkMetapath(path=("doc", "author", "doc")))(),
        swapped(hetnet.MetaCat, ops.WeighValues, ops.LinkMetapath(path=("doc", "doc", "doc")))(),
        NearestName(),
        MetaPath2Vec(),
        TextGCN(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_steps_declare_all_that_they_use(model):
    frame = worded(0, size=60).assign(cites="d1;elsewhere", tags=["red;blue", "blue"] * 30)
    quick = {"per_class": 8, "epochs": 1, "self_train_steps": 1, "dim": 8}
    model.set_params(**{name: quick[name] for name in quick.keys() & model.get_params()})
    steps, faults = model.steps(), []
    for step in steps:
        undeclared(step, faults)
    graph = graph_of(frame[:50], "all", text="text", metadata=["author", "tags"], links="cites")
    model.refit([*steps, ops.Decode()], graph).predict(frame[50:])
    assert faults == []
