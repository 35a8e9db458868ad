"""X-Class, LOTClass, ConWea, TaxoClass and LTRN learn, and bear what their originals fail on."""

import logging

import numpy as np
import pytest
import torch
from conftest import COLUMNS, EXAMPLE
from planted import TREE, accuracy, lettered
from tiny import LANGUAGE_METHODS, NAMES, small_options

import hetnet
from hetnet import ops
from hetnet.analysis.checks.declarations import undeclared
from hetnet.errors import EncoderError, SupervisionError
from hetnet.graph.keys import CANDIDATE, CORE, INDICATES, PSEUDO_LABELLED, VOCABULARY
from hetnet.io.recipes import read_recipe
from hetnet.methods import method_class
from hetnet.text.hub import DEFAULT_ENCODER

FRAME = lettered(0, size=400)
FITTED, NEW = FRAME[:300], FRAME[300:]


def read(name, frame=FITTED, labels=TREE, **columns):
    examples = dict(zip(frame.id[:10], frame.gold[:10], strict=True)) if name == "ltrn" else None
    if name == "conwea" and labels is TREE:
        leaves = {path: path.split()[-1] for path in TREE}
        labels = [{"id": path, "name": leaf, "keywords": [f"{leaf}c", f"{leaf}k"]} for path, leaf in leaves.items()]
    return hetnet.read(frame, id="id", labels=labels, examples=examples, **columns)


def fit(name, graph, tiny, **options):
    return method_class(name)(**small_options(name, tiny) | options).fit(graph)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xclass", {}),
        ("xclass", {"stop": "rep"}),
        ("xclass", {"stop": "align"}),
        ("xclass", {"stop": "align", "nested": False}),
        ("lotclass", {}),
        ("lotclass", {"self_train": False}),
        ("conwea", {}),
        ("conwea", {"senses": 1, "patience": 1, "epochs": 3, "keep": False}),
        ("conwea", {"expand": False}),
        ("taxoclass", {}),
        ("taxoclass", {"self_train": False, "gnn": False}),
        ("taxoclass", {"zero_shot": True}),
        ("ltrn", {}),
        ("ltrn", {"share_features": False, "nominees": 10, "graph_threshold": 0.5}),
    ],
    ids=str,
)
def test_each_variant_learns_and_labels_new_documents_after_loading(name, options, tiny, device, tmp_path):
    frame = lettered(0, size=400, topical=0.8) if name == "conwea" else FRAME  # It learns its word vectors from these.
    graph = read(name, frame[:300], metadata="author")
    method = method_class(name)(**small_options(name, tiny) | options, device=device)
    steps, faults = method.steps(), []
    for step in steps:
        undeclared(step, faults)
    method.steps = lambda: steps
    method.fit(graph).save(tmp_path)
    assert not faults
    model = hetnet.load(tmp_path, device=device)
    assert accuracy(model.predict(graph), frame.gold[:300]) > 0.8
    assert accuracy(model.predict(frame[300:]), frame.gold[300:]) > 0.8


def test_what_lotclass_learned_is_in_the_graph(tiny):
    graph = fit("lotclass", read("lotclass"), tiny).graph_
    vocabulary, indicates = graph.matrix(VOCABULARY), graph[INDICATES]
    words = graph["word"].name[vocabulary.col[vocabulary.row == graph.taxonomy.index("tennis")].cpu().numpy()]
    assert len(words) >= 5
    assert all(word.startswith("tennis") for word in words)
    doc, label = indicates.edge_index.cpu().numpy()
    assert (np.array(graph.taxonomy.ids)[label] == FITTED.gold[doc]).mean() > 0.9
    found = {FITTED.text[row].split()[place] for row, place in zip(doc, indicates.place.tolist(), strict=True)}
    assert found >= set(words)


def test_what_taxoclass_and_xclass_learned_is_in_the_graph(tiny):
    graph = fit("taxoclass", read("taxoclass"), tiny).graph_
    assert 0 < graph[CORE].num_edges < graph[CANDIDATE].num_edges
    pseudo = fit("xclass", read("xclass"), tiny).graph_[PSEUDO_LABELLED].edge_index.cpu().numpy()
    assert 150 <= pseudo.shape[1] <= 155
    assert (np.array(graph.taxonomy.ids)[pseudo[1]] == FITTED.gold[pseudo[0]]).mean() > 0.95


def test_ltrn_gains_from_authors_where_the_text_is_vague(tiny):
    frame = lettered(1, size=400, topical=0.15)
    graph = read("ltrn", frame.assign(author=frame.gold), metadata="author")
    alone, both = (fit("ltrn", graph, tiny, rounds=n, neighbours=50, least_steps=60, phrases=0) for n in (1, 3))
    assert accuracy(both.predict(graph), frame.gold) > accuracy(alone.predict(graph), frame.gold) + 0.05


def test_ltrn_needs_examples_and_says_which_classes_rest_on_their_names(tiny, caplog):
    with pytest.raises(SupervisionError, match="no examples for 'a', 'b'"):
        fit("ltrn", hetnet.read(["x", "y"], labels="a,b"), tiny)
    graph = hetnet.read(FITTED, id="id", labels=TREE, examples={"d0": "food", "d3": "tennis", "d4": "music"})
    with pytest.raises(SupervisionError, match="no examples for 'food > bread'"):
        fit("ltrn", graph, tiny, names=False)
    assert accuracy(fit("ltrn", graph, tiny).predict(graph), FITTED.gold) > 0.7
    assert "rest on their names" in caplog.text


@pytest.mark.parametrize("extra", [{"id": "music"}, {"id": "other", "catch_all": True}], ids=str)
def test_taxoclass_gives_little_to_a_class_without_documents(extra, tiny):
    frame = FITTED[FITTED.gold.isin(["food > bread", "sport > tennis"])]
    graph = hetnet.read(frame, labels=[{"id": "bread"}, {"id": "tennis"}, extra])
    assert fit("taxoclass", graph, tiny).predict(graph).sizes().documents[extra["id"]] < 0.1 * len(frame)


@pytest.mark.parametrize("name", ["xclass", "taxoclass"])
def test_own_vectors_are_not_asked_for_where_prediction_reads_only_text(name, tiny):
    vectors = np.eye(5)[np.arange(300) % 5]
    assert accuracy(fit(name, read(name, vectors=vectors), tiny).predict(NEW), NEW.gold) > 0.7
    examples = dict(zip(FITTED.id[:5], TREE, strict=True))
    without_text = hetnet.read(FITTED[["id"]], id="id", vectors=vectors, labels=TREE, examples=examples)
    with pytest.raises(hetnet.InputError, match="No text was read"):
        fit(name, without_text, tiny, **({"zero_shot": True} if name == "taxoclass" else {}))


def test_lessons_must_agree_on_the_outputs(tiny):
    lessons = [hetnet.ops.Sharpening(), hetnet.ops.MultiLabelSharpening()]
    with pytest.raises(hetnet.InputError, match="all be multi-label"):
        hetnet.ops.FineTune(encoder=tiny, lessons=lessons).fit(read("xclass"))


@pytest.mark.parametrize("name", LANGUAGE_METHODS[:4])
def test_phrases_absent_names_twins_and_empty_classes(name, tiny):
    labels = [
        {"id": "food > bread", "name": "bread_and_breadb"},
        {"id": "sport > tennis", "name": "Tennis", "keywords": ["tennisb", "nowhere"]},
        {"id": "music", "name": "musics"},
        {"id": "twin", "name": "the tennis"},
        {"id": "empty", "name": "astronomy"},
        {"id": "rest", "catch_all": True},
    ]
    frame = FITTED[FITTED.gold.isin([label["id"] for label in labels])]
    graph = read(name, frame, labels)
    predictions = fit(name, graph, tiny).predict(graph)
    assert predictions.score.isfinite().all()
    # A name that never occurs stands in for the nearest words, which in LOTClass may be bread's.
    right = ["food > bread", "empty"] if name == "lotclass" else ["food > bread"]
    assert predictions.to_frame().label.isin(right).to_numpy()[frame.gold == "food > bread"].mean() > 0.5


@pytest.mark.parametrize("name", ["lotclass", "taxoclass"])
def test_self_training_acts_on_a_small_corpus(name, tiny):
    graph = read(name, FITTED[:40])
    before, after = (fit(name, graph, tiny, self_train=on).predict(graph) for on in (False, True))
    assert after.confidence.mean() > before.confidence.mean()


def test_many_leaves_keep_only_their_best_scores(tiny, monkeypatch):
    graph = read("ltrn")
    dense = fit("taxoclass", graph, tiny).predict(NEW)
    monkeypatch.setattr("hetnet.ops.train.fine_tune.MOST_LEAVES", 4)
    monkeypatch.setattr("hetnet.ops.train.fine_tune.KEPT_LEAVES", 3)
    sparse = fit("taxoclass", graph, tiny).predict(NEW)
    assert sparse.score.shape == (100, 3)
    assert torch.equal(sparse.label, dense.label)


def test_a_long_run_on_a_cpu_is_announced_first(tiny, caplog, monkeypatch):
    monkeypatch.setattr("hetnet.runtime._seconds_per_operation", lambda: 1e-6)
    monkeypatch.setattr("hetnet.ops.AverageContexts.learn", None)
    with caplog.at_level(logging.WARNING), pytest.raises(TypeError):
        fit("xclass", read("xclass"), tiny, device="cpu")
    assert "XClass will take about" in caplog.text


def test_an_unsuitable_model_or_template_fails_before_any_work(tiny):
    with pytest.raises(EncoderError, match="no masked-LM head"):
        hetnet.LOTClass(encoder=DEFAULT_ENCODER).fit(read("lotclass"))
    with pytest.raises(hetnet.InputError, match="no place for the name"):
        fit("taxoclass", read("taxoclass"), tiny, relevance="nli", template="About it")


@pytest.mark.parametrize("name", LANGUAGE_METHODS)
def test_the_papers_recipe_runs_from_the_command_line(name, tiny, cli):
    FITTED[:60].to_csv("docs.csv")
    FITTED[:10].rename(columns={"gold": "label"})[["id", "label"]].to_csv("examples.csv", index=False)
    small = {"classifier": tiny, "most_steps": 2, "relevance": "embedding", "graph_steps": 2, "rounds": 2}
    small = {"epochs": 1, "rounds": 3, "dim": 8} if name == "conwea" else small
    settings = [f"--set={k}={v}" for k, v in small.items() if k in read_recipe("paper", name) or k == "most_steps"]
    words = f"docs.csv --id id --examples examples.csv --method {name} --recipe paper --out out.csv".split()
    assert cli("classify", *words, "--labels", ",".join(TREE), "--encoder", tiny, *settings).status == 0
    assert hetnet.read_table("out.csv").label.notna().sum() == 60


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xclass", {"least_steps": 10, "layers": 1}),
        ("lotclass", {"least_steps": 10, "layers": 1, "classifier": DEFAULT_ENCODER}),
        ("conwea", {"rounds": 3}),
        ("taxoclass", {"least_steps": 10, "relevance": "shortlist", "shortlist": 2}),
        ("ltrn", {"least_steps": 10}),
    ],
    ids=str,
)
def test_a_real_model_tells_the_top_classes_apart(name, options, repos, device):
    examples = EXAMPLE / "examples.csv"
    graph = hetnet.read(repos, labels=EXAMPLE / "labels.json", examples=examples, **COLUMNS)
    said = method_class(name)(device=device, **options).fit(graph).predict(graph).to_frame().set_index("id").labels
    gold = hetnet.read_table(EXAMPLE / "gold.csv").set_index("id").label
    taxonomy = graph.taxonomy
    right = [said[id][0] == taxonomy.ids[taxonomy.path(taxonomy.index(label))[0]] for id, label in gold.items()]
    # Chance is about a quarter. ConWea has only these 300 short texts to learn its word vectors from.
    assert np.mean(right) > {"conwea": 0.38, "lotclass": 0.45}.get(name, 0.55)


@pytest.mark.parametrize("name", ["xclass", "conwea"])
def test_the_default_model_follows_the_language(name, tiny, monkeypatch):
    monkeypatch.setattr(
        "hetnet.ops.utils.language_model.AUTOMATIC", dict.fromkeys(["auto", "auto-mlm"], ("./absent", tiny))
    )
    texts = ["Der Stürmer hat im Spiel zwei Tore geschossen", "Die Suppe wird mit Knoblauch und Salz gekocht"] * 20
    options = {"stop": "rep"} if name == "xclass" else {"rounds": 1, "dim": 8}
    model = method_class(name)(**options).fit(hetnet.read(texts, labels="Spiel,Suppe"))
    assert {step.source_ for step in model.steps_ if hasattr(step, "source_")} == {tiny}


class WithoutLeads(ops.Preparation):
    """Writes candidates with weights alone, as a user's own search would."""

    reads, writes = (("doc", "x"), ("label", "x")), (CANDIDATE,)

    def learn(self, graph):
        cosine, leaf = (graph["doc"].x @ graph["label"].x[graph.leaves].T).max(1)
        graph.add_edges(CANDIDATE, torch.stack([torch.arange(len(leaf)), graph.leaves[leaf]]), cosine)


class StaticVectors(ops.Preparation):
    """Writes word vectors of another size than the encoder's: one axis for each class."""

    writes = (("word", "x"),)

    def learn(self, graph):
        axes = [[word.startswith(name) for name in NAMES] for word in graph["word"].name]
        graph["word"].x = torch.tensor(axes).float()


@pytest.mark.parametrize(
    ("name", "place", "others"),
    [
        ("xclass", 2, lambda tiny: [StaticVectors()]),
        ("xclass", 4, lambda tiny: [ops.Prepare(step=ops.Retrieve())]),
        ("xclass", 4, lambda tiny: [ops.Encode(encoder=tiny), ops.Explore(greedy=True)]),
        ("lotclass", 2, lambda tiny: [ops.AverageContexts(encoder=tiny), ops.GrowClasses(most=6, nested=True)]),
        ("taxoclass", 1, lambda tiny: [WithoutLeads()]),
    ],
    ids=["static vectors", "retrieved scores", "scores of candidates", "grown vocabularies", "plain candidates"],
)
def test_a_step_can_be_swapped_for_others_that_write_the_same(name, place, others, tiny):
    method = method_class(name)(**small_options(name, tiny), device="cpu")
    steps = method.steps()
    steps[place : place + 1] = others(tiny)
    method.steps = lambda: steps
    assert accuracy(method.fit(read(name)).predict(NEW), NEW.gold) > 0.8


def test_words_found_beyond_the_classifiers_length_are_not_masked(tiny):
    graph = hetnet.read(["bread soup wb", "tennis wc wd"], labels="x,y")
    tune = ops.FineTune(encoder=tiny, length=2, lessons=[ops.MaskedCategories(least_steps=3)])
    scores = []
    for docs, labels, places in (([0, 1], [0, 1], [0, 0]), ([0, 1, 0], [0, 1, 1], [0, 0, 2])):
        graph.add_edges(INDICATES, [docs, labels])
        graph[INDICATES].place = torch.tensor(places)
        scores.append(tune(graph)["doc"].score)
    assert torch.equal(*scores)
