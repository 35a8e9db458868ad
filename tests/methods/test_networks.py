"""Auto on graphs of several tables: what it learns from, and new nodes, explanations and updates."""

import copy
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from planted import CLASSES, planted

import hetnet
from hetnet import ops
from hetnet.analysis.checks.declarations import undeclared
from hetnet.graph.context import shown_texts

PAPERS = ROOT / "datasets" / "papers"
AUTHORS = 200


def tables(signal=0.0, hops=2, seed=0):
    """Authors whose papers' vectors have this much signal. Only the venues, `hops` away, keep to a class."""
    rng, gold = np.random.default_rng(seed), np.arange(AUTHORS) % 4
    writer = np.arange(2 * AUTHORS) % AUTHORS
    own = np.arange(len(writer))
    vectors = rng.normal(size=(len(own), 8)) + signal * np.eye(8)[gold[writer]]
    nodes = {"author": None, "paper": {"table": pd.DataFrame({"id": own}), "vectors": vectors}}
    edges = [{"table": pd.DataFrame({"a": writer, "p": own}), "from": "author", "to": "paper"}]
    kinds = [*["paper", "talk", "session"][: hops - 1], "venue"]
    for source, target in pairwise(kinds):
        ends = 3 * gold[writer] + rng.integers(3, size=len(own)) if target == "venue" else own
        nodes[target] = None
        edges.append({"table": pd.DataFrame({"a": own, "b": ends}), "from": source, "to": target})
    return {"nodes": nodes, "edges": edges}, pd.Series(np.array(CLASSES)[gold]).rename(index=str)


def fitted(spec, gold, examples=None, **options):
    examples = gold[:40].to_dict() if examples is None else examples
    graph = hetnet.read(spec, target="author", labels=CLASSES, examples=examples, **options)
    return hetnet.Auto(device="cpu").fit(graph)


def labels(predictions):
    return predictions.to_frame().set_index("id").label


def accuracy(model, gold):
    return (labels(model.predict(model.graph_))[gold.index] == gold).mean()


@pytest.mark.parametrize("hops", [2, 4])
def test_hubs_decide_at_any_depth(hops):
    spec, gold = tables(hops=hops)
    model = fitted(spec, gold)
    assert accuracy(model, gold) > 0.97
    path = " > ".join(["author", *list(spec["nodes"])[1:]])
    assert model.usefulness_[path] > 0.3 and model.usefulness_["doc has paper"] == 0
    del spec["nodes"]["venue"], spec["edges"][-1]
    assert accuracy(fitted(spec, gold), gold[40:]) < 0.5


def test_features_count_by_what_they_tell():
    spec, gold = tables(signal=4)
    rng = np.random.default_rng(1)
    spec["nodes"]["author"] = {"table": pd.DataFrame({"id": gold.index}), "vectors": rng.normal(size=(AUTHORS, 30))}
    spec["nodes"]["venue"] = {"table": pd.DataFrame({"id": range(12)}), "vectors": 1000 * rng.normal(size=(12, 3))}
    spec["edges"][1]["table"]["b"] = rng.integers(12, size=2 * AUTHORS)
    model = fitted(spec, gold)
    step = model.step(ops.JoinFeatures)
    assert accuracy(model, gold) > 0.97
    assert (
        step.weights_["doc", "has", "paper"] == 1 > 3 * max(step.own_, step.weights_.get(("doc", "path_1", "venue"), 0))
    )


def test_edge_weights_count():
    """Each author also has a paper of the next class, which only its weight tells from the author's own."""
    spec, gold = tables(signal=5)
    del spec["nodes"]["venue"], spec["edges"][1]
    own = np.arange(AUTHORS)
    writes = pd.DataFrame({"a": [*own, *own], "p": [*own, *(AUTHORS + np.random.default_rng(0).permutation(own))]})
    spec["edges"][0]["table"] = writes
    plain = accuracy(fitted(spec, gold), gold[40:])
    spec["edges"][0] |= {"table": writes.assign(w=np.repeat([500, 20], AUTHORS)), "weight": "w"}
    assert accuracy(fitted(spec, gold), gold[40:]) > 0.95 > 0.8 > plain


def test_labels_on_other_types():
    spec, gold = tables(signal=3)
    on_papers = pd.DataFrame({"type": "paper", "id": range(20), "label": gold[:20].to_numpy()})
    model = fitted(spec, gold, on_papers)
    output = model.predict(model.graph_).to_frame()
    assert len(output) == AUTHORS and accuracy(model, gold) > 0.95 and output.confidence.max() < 1
    assert list(model.labellers_.source) == ["examples of paper"]
    both = pd.concat([on_papers, pd.DataFrame({"type": ["paper"], "id": AUTHORS, "label": "a"})])
    assert "0" in set(fitted(spec, gold, both).examples_.id) - set(model.examples_.id)
    on_venues = pd.DataFrame({"venue": range(12), "label": np.repeat(CLASSES, 3)})
    model = fitted(spec, gold, weak_labels=on_venues)
    assert model.labellers_.iloc[0].tolist()[:2] == ["weak of venue", AUTHORS]
    with pytest.raises(hetnet.InputError, match="row 2 of the table names the paper '999'"):
        fitted(spec, gold, pd.DataFrame({"type": "paper", "id": [0, 999], "label": "a"}))


def test_the_walks_of_a_hub_are_bounded():
    spec, _ = tables()
    spec["edges"][1]["table"]["b"] = 0
    spec["nodes"]["member"] = None
    spec["edges"].append({"table": pd.DataFrame({"v": 0, "m": range(2000)}), "from": "venue", "to": "member"})
    graph = hetnet.read(spec, target="author", labels=CLASSES)
    followed = ops.FollowMetapaths(least_walks=0)(graph)
    assert AUTHORS <= followed["doc", "path_2", "member"].num_edges <= 0.25 * (2000 + 4 * AUTHORS)
    assert ops.FollowMetapaths()(graph).sizes()["doc path_2 member"] == 2000 * AUTHORS


def test_tables_that_repeat_columns_give_the_single_tables_graph():
    frame, vectors = planted(0, size=200)
    frame["cites"] += frame.outside
    given = {"labels": CLASSES, "examples": dict(zip(frame.id[:20], frame.gold[:20], strict=True))}
    one = hetnet.read(frame, id="id", metadata=["author", "noise"], links="cites", vectors=vectors, **given)
    authors = pd.DataFrame({"id": ["idle", *frame.author.unique()]})
    cites = frame[["id", "cites"]].explode("cites").drop_duplicates()
    spec = {
        "nodes": {"paper": {"table": frame, "metadata": "noise", "vectors": vectors}, "author": authors},
        "edges": [
            {"table": frame, "from": "author", "to": "paper", "columns": ["author", "id"]},
            {"table": cites[cites.id != cites.cites], "from": "paper", "to": "paper"},
        ],
    }
    several = hetnet.read(spec, target="paper", **given)
    assert set(one.edge_types) == set(several.edge_types)
    assert all(torch.equal(one[edge].edge_index, several[edge].edge_index) for edge in one.edge_types)
    assert torch.equal(*(hetnet.Auto(device="cpu").fit(graph).results_["score"] for graph in (one, several)))


def test_numbers_are_ordered(tmp_path):
    """The class is a band of prices. The vectors say little, and most prices have no example."""
    rng = np.random.default_rng(0)
    price = np.repeat(np.arange(45), 3) * 10.5
    gold = np.array(CLASSES)[(price // 120).astype(int)]
    vectors = rng.normal(size=(len(price), 8)) + np.eye(8)[(price // 120).astype(int)]
    given = {"labels": CLASSES, "vectors": vectors, "examples": {row: gold[row] for row in range(0, len(gold), 6)}}
    scores = {}
    for role in ("global", None):  # A column that is declared global keeps its values apart.
        model = hetnet.Auto(device="cpu").fit(
            hetnet.read(pd.DataFrame({"price": price}), metadata={"price": role}, **given)
        )
        scores[role] = (labels(model.predict(model.graph_)) == gold).mean()
    assert scores[None] > max(0.85, scores["global"] + 0.1)
    model.save(tmp_path)
    unseen = hetnet.load(tmp_path).predict(pd.DataFrame({"price": [-7, 181, 299, 1e6]}), vectors=np.zeros((4, 8)))
    assert labels(unseen).tolist() == CLASSES


def test_edges_that_are_added_by_hand_are_followed():
    frame, vectors = planted(0, size=200)
    graph = hetnet.read(frame, id="id", metadata="unique", vectors=vectors, examples=frame.set_index("id").gold[:20])
    place = graph.names("unique").get_indexer(frame.unique)
    graph["unique", "in", "school"].edge_index = torch.tensor(np.stack([place, np.arange(200) % 8]))
    model = hetnet.Auto(device="cpu").fit(graph)
    assert (labels(model.predict(graph)) == frame.gold.to_numpy()).mean() > 0.97
    assert model.usefulness_["doc > unique > school"] > 0.2 and model.usefulness_["doc has unique"] == 0


@pytest.fixture(scope="module")
def papers():
    return {name: pd.read_csv(PAPERS / f"{name}.csv", dtype=str) for name in ("papers", "writes", "gold")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    graph = hetnet.read(PAPERS / "graph.yaml", target="author", labels=PAPERS / "labels.txt")
    (model := hetnet.Auto(device="cpu").fit(graph)).save(folder := tmp_path_factory.mktemp("authors"))
    return model, folder


def more(papers, writes):
    """New tables, which may name fitted nodes by their ids alone."""
    papers = pd.DataFrame(papers, columns=["id", "title", "venue"])
    nodes = {"paper": {"table": papers, "text": "title", "metadata": "venue"}, "author": None, "venue": None}
    return {"nodes": nodes, "edges": [{"table": pd.DataFrame(writes), "from": "author", "to": "paper"}]}


def venue_of(papers, title):
    return papers["papers"].set_index("title").venue_id[title]


def test_names_reach_authors_through_papers_and_venues(saved, papers):
    model, gold = saved[0], papers["gold"].set_index("id").label
    assert accuracy(model, gold) > 0.9
    assert model.usefulness_["author > paper > venue"] > 3 * model.usefulness_["author > paper > year"]
    assert b"Fuzzing firmware" not in b"".join(path.read_bytes() for path in saved[1].iterdir())
    titles = papers["writes"].merge(papers["papers"], left_on="paper_id", right_on="id").groupby("author_id").title
    assert set(shown_texts(model.graph_)[0].split("\n")) == set(titles.get_group("a01"))


def test_new_nodes(saved, papers):
    model, robotics = hetnet.load(saved[1]), venue_of(papers, "Small steps")
    old = papers["papers"].set_index("title").id["Tracing ransomware payments"]
    rows = [("q1", "Some remarks", robotics), ("q2", "Query optimisation for SQL joins", None)]
    writes = [("x", "q1"), ("y", "q2"), ("z", old)]
    together = model.predict(more(rows, writes))
    assert labels(together).to_dict() == {"x": "robotics", "y": "databases", "z": "computer security"}
    torch.testing.assert_close(model.predict(more(rows[:1], writes[:1])).score, together.score[:1], atol=0.02, rtol=0)
    assert labels(model.predict([{"id": "z", "paper": [old]}])).item() == "computer security"
    assert labels(model.predict(["A robot arm that grasps cups"])).item() == "robotics"
    assert torch.equal(model.predict(hetnet.read_tables(PAPERS / "graph.yaml")).score, saved[0].results_["score"])
    with pytest.raises(hetnet.InputError, match=r"Row 1 of .* names the paper 'q9'"):
        model.predict(more(rows, [("x", "q9")]))


def test_an_edit_two_hops_away_is_noticed(saved, papers):
    model, graph = saved[0], copy.copy(saved[0].graph_)
    edges = graph["paper", "appears_in", "venue"]
    edges.edge_index = torch.stack([edges.edge_index[0], torch.zeros_like(edges.edge_index[1])])
    assert (model.predict(graph).label != model.results_["label"]).sum() > 3


def test_explanations(saved, papers):
    model, tables = hetnet.load(saved[1]), hetnet.read_tables(PAPERS / "graph.yaml")
    paper = papers["papers"].set_index("title").loc["Small steps"]
    author = papers["writes"].set_index("paper_id").author_id[[paper.id]].iloc[0]
    evidence = model.explain(author, docs=tables).evidence
    assert evidence[evidence.kind == "paper"].item.str.match(r"p\d+: \w").all() and "paper" in set(evidence.kind)
    evidence = model.explain(label="robotics").evidence
    assert paper.venue_id in evidence[evidence.kind == "author > paper > venue"].item.head(2).tolist()
    sheet = model.suggest(3, docs=tables)
    assert set(sheet.text[0].split("\n")[:1]) < set(papers["papers"].title)
    model.update(examples=sheet.assign(label="robotics"))
    assert set(model.examples_.id) == set(sheet.id)


@pytest.mark.parametrize("loaded", [True, False])
def test_an_update_adds_to_what_an_author_has(saved, papers, loaded):
    model = hetnet.load(saved[1]) if loaded else copy.copy(saved[0])
    rows = [("q1", "Robot arms that fold laundry", "v1"), ("q2", "Indexes for joins", "v2")]
    writes = [("a01", "q1"), ("new", "q2"), ("new", "p001")]
    assert model.update(more(rows, writes), examples={"a02": "robotics"}).added == 1
    table = papers["papers"].rename(columns={"venue_id": "venue"})[["id", "title", "venue"]]
    whole = more([*table.to_numpy(), *rows], [*map(tuple, papers["writes"].to_numpy()), *writes])
    whole = ops.Encode()(hetnet.read(whole, target="author", labels=PAPERS / "labels.txt"))
    ours = model.graph_
    assert ours["doc", "has", "paper"].num_edges == whole["doc", "has", "paper"].num_edges
    assert ours["paper", "appears_in", "venue"].num_edges == 122
    assert ours["doc"].x[0, :384] @ whole["doc"].x[0] > 0.999 > saved[0].graph_["doc"].x[0, :384] @ whole["doc"].x[0]
    model.update(
        hetnet.read_tables(PAPERS / "graph.yaml"), examples=pd.DataFrame({"venue": ["v1"], "label": "robotics"})
    )
    assert model.graph_["doc", "has", "paper"].num_edges == ours["doc", "has", "paper"].num_edges
    assert list(model.examples_.id) == ["a02"] and list(model.labellers_.source) == ["examples of venue"]


def test_steps_declare_what_they_use(papers):
    faults = []

    class Traced(hetnet.Auto):
        def steps(self):
            steps = super().steps()
            for step in steps[: [*map(type, steps)].index(ops.Propagate) + 1]:
                undeclared(step, faults)
            return steps

    model = Traced(device="cpu").fit(hetnet.read(PAPERS / "graph.yaml", target="author", labels=PAPERS / "labels.txt"))
    model.predict(more([("q1", "Some remarks", "v1")], [("x", "q1")]))
    assert not set(faults)


def test_other_methods_name_what_they_cannot_use(caplog):
    spec, gold = tables()
    spec["nodes"]["venue"] = {"table": pd.DataFrame({"id": range(12)}), "vectors": np.eye(12)}

    class Nearest(hetnet.Method):
        def steps(self):
            return [ops.Encode(), ops.MatchPrototypes()]

    Nearest().fit(hetnet.read(spec, target="author", labels=CLASSES, examples=gold[:40].to_dict()))
    assert "no use of the edges 'paper to venue', vectors of 'venue'" in caplog.text
