"""Weak labels from tables and from rules become edges that know their source."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from planted import weak_labels_in
from torch_geometric.transforms import ToUndirected

import hetnet
from hetnet import InputError, Label
from hetnet.graph.edits import with_edits
from hetnet.graph.keys import WEAK

DOCS = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "text": ["Rye loaf", "Lentil soup, refunded", "A late goal", "Prefund the match"],
        "tag": ["Oven;home", "home", "ball", "ball;home"],
        "user": ["ann", "bob", "ann", "bob"],
    }
)
LABELS = [Label("food", "food"), Label("bread", "bread", ("food",)), Label("soup", "soup", ("food",)), "sport"]


def read(weak=None, labels=LABELS, docs=DOCS, **options):
    options = {"id": "id", "metadata": ["tag", "user"]} | options
    return hetnet.read(docs, labels=labels, weak_labels=weak, **options)


def ruled(rules, **options):
    return read(labels=[{"name": "food", "rules": rules}, "sport"], **options)


def test_a_graph_without_weak_labels_has_neither_their_edges_nor_their_nodes():
    graph = read(docs=DOCS.assign(labeller="x"), metadata="labeller")
    assert WEAK not in graph.edge_types and "labeller" not in graph.node_types
    graph = read({"a": "bread"}, docs=DOCS.assign(labeller="x"), metadata="labeller")
    assert list(graph["labeller"].name) == ["weak"] and list(graph["labeller_value"].name) == ["x"]


def test_rows_abstain_repeat_and_name_inner_or_several_classes(tmp_path):
    rows = "id,label,source\na,food,llm\na,food,llm\na,sport,\nb,soup; sport,llm\nc,,llm\nd,-1,llm\nd,-1.0,llm\n"
    (tmp_path / "votes.csv").write_text(rows)
    graph = read(tmp_path / "votes.csv")
    expected = [("a", "food", "llm"), ("a", "sport", "votes"), ("b", "soup", "llm"), ("b", "sport", "llm")]
    assert weak_labels_in(graph) == expected
    assert graph[WEAK].labeller.dtype == torch.long and not graph["doc", "labelled", "label"].num_edges


def test_minus_one_is_a_label_where_a_class_has_that_id():
    votes = pd.DataFrame({"id": ["a", "b"], "label": np.array([-1, 1])})
    assert weak_labels_in(read(votes, {0: "food", 1: "sport"})) == [("b", "1", "weak")]
    signed = [Label("-1", "bad"), Label("1", "good")]
    assert weak_labels_in(read(votes, signed)) == [("a", "-1", "weak"), ("b", "1", "weak")]


def test_each_part_of_a_list_is_a_source(tmp_path):
    for folder in "xy":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "run.json").write_text('{"d": "sport"}')
    (tmp_path / "example.txt").write_text("__label__bread Rye loaf\n")
    files = [tmp_path / "x" / "run.json", tmp_path / "y" / "run.json", tmp_path / "example.txt"]
    parts = [{"a": "soup"}, pd.Series({"b": "soup"}), *files]
    graph = read(parts)
    assert list(graph["labeller"].name) == ["weak", "weak 2", *map(str, files[:2]), "example (file)"]
    assert ("a", "bread", "example (file)") in weak_labels_in(graph)
    assert weak_labels_in(read(hetnet.read_weak_labels(parts))) == weak_labels_in(graph)
    assert weak_labels_in(read([{"a": "soup"}, {"a": "soup"}])) == [("a", "soup", "weak"), ("a", "soup", "weak 2")]
    assert weak_labels_in(read([{"id": "a", "label": "soup", "Source": 7}])) == [("a", "soup", "7")]


def test_an_earlier_output_is_one_source_and_its_examples_another(tmp_path, caplog):
    old = {"id": [*"abc"], "label": ["bread", "soup", "sport"], "name": "a class", "labels": "[]", "confidence": 0.5}
    old = pd.DataFrame(old | {"top": "[]", "source": ["example", "model", "tag=ball"]})
    old.to_csv(tmp_path / "old.csv", index=False)
    graph = read(tmp_path / "old.csv", docs=DOCS.rename(columns={"text": "name"}), text="name")
    assert weak_labels_in(graph) == [("a", "bread", "old:example"), ("b", "soup", "old"), ("c", "sport", "old")]
    assert list(read(old[["id", "label", "source"]])["labeller"].name) == ["weak:example", "weak:model", "tag=ball"]
    assert not caplog.records


@pytest.mark.parametrize(
    ("weak", "message"),
    [
        ({"z": "soup"}, "weak labels name ids that no document has: 'z'.*row 1"),
        ({"a": "soup", "b": "suop"}, "row 2 of the table, 'suop', is not among the classes. Did you mean 'soup'"),
        ([{"text": "Unheard of", "label": "soup"}], "texts that no document has: 'Unheard of'"),
        ([{"id": "a", "text": "A late goal", "label": "soup"}], "The weak label 'a' .* reads 'A late goal'"),
        (pd.DataFrame({"id": ["a"], "guess": ["soup"]}), "weak labels need a column 'label'.*have 'id', 'guess'\\."),
        (pd.DataFrame({"label": ["soup"]}), "weak labels need a column 'id'"),
    ],
)
def test_faulty_rows_are_refused(weak, message):
    with pytest.raises(InputError, match=message):
        read(weak)


def test_a_series_follows_the_documents_index():
    docs = DOCS.drop(columns="id").set_axis([9, 8, 7, 0])
    assert weak_labels_in(read(pd.Series({0: "sport"}), docs=docs, id=None)) == [("3", "sport", "weak")]
    with pytest.raises(InputError, match="weak labels' keys could be"):
        read({0: "sport"}, docs=docs, id=None)


@pytest.mark.parametrize("id", ["id", None])
def test_a_sample_counts_the_labels_outside_it_and_refuses_unknown_ids(id, caplog):
    docs = pd.DataFrame({"text": [f"text {row}" for row in range(50)]} | ({"id": range(50)} if id else {}))
    weak = dict.fromkeys(range(50), "soup")
    graph = read(weak, docs=docs, id=id, metadata=(), sample=10)
    assert weak_labels_in(graph) == sorted((str(row), "soup", "weak") for row in graph["doc"].row.tolist())
    assert "40 of the weak labels are for documents outside the sample" in caplog.text
    with pytest.raises(InputError, match="no document has: '50'"):
        read(weak | {50: "soup"}, docs=docs, id=id, metadata=(), sample=10)


@pytest.mark.parametrize(
    ("rule", "name", "matched"),
    [
        ({"TAG": "oven"}, "TAG=oven", "a"),
        ({"tag": ["oven", "ball"]}, "tag=oven|ball", "acd"),
        ({"tag": "home", "user": "bob"}, "tag=home & user=bob", "bd"),
        ({"regex": r"\bREFUND"}, r"regex=\bREFUND", "b"),
        ({"regex": "(?-i)L"}, "regex=(?-i)L", "b"),
        ({"regex": ["rye", "refund"], "user": "bob"}, "regex=rye|refund & user=bob", "bd"),
    ],
)
def test_a_rule_is_a_source_and_its_name_spells_it(rule, name, matched):
    for spelling in ([rule], rule, json.dumps([rule]), name):
        assert weak_labels_in(ruled(spelling)) == [(id, "food", name) for id in matched]


def test_rules_are_read_from_every_kind_of_labels_file(tmp_path):
    expected = hetnet.Taxonomy([Label("food", "food", rules=[{"tag": ["oven", "pot"]}, {"regex": r"\bsoup"}])]).rules
    files = {
        "l.yaml": "food:\n  rules:\n    - tag: [oven, pot]\n    - regex: '\\bsoup'\nsport:\n",
        "l.json": r'[{"name": "food", "rules": [{"tag": ["oven", "pot"]}, {"regex": "\\bsoup"}]}, {"name": "sport"}]',
        "l.csv": "name,Rules\nfood,tag=oven|pot; regex=\\bsoup\nsport,\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    pd.DataFrame(json.loads(files["l.json"])).to_parquet(tmp_path / "l.parquet")
    for name in (*files, "l.parquet"):
        taxonomy = hetnet.read_labels(tmp_path / name)
        assert taxonomy.rules == expected and len(taxonomy) == 2
        assert hetnet.Taxonomy.from_list(json.loads(json.dumps(taxonomy.to_list()))).labels == taxonomy.labels


def test_classes_and_fields_that_only_resemble_rules_stay_what_they_were():
    assert len(hetnet.read_labels({"Sport": {"Rules": "Offside", "Rulers": "Kings"}}).leaves) == 2
    assert len(hetnet.read_labels([{"name": "food", "roles": "cook"}])) == 1


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"tags": "oven"}, r"'food' has the rule 'tags=oven'.*--metadata tags.*Did you mean 'tag'"),
        ({"regex": "(soup"}, r"'food' has the regex '\(soup'.*RE2"),
        ({"regex": "(?<=a)b"}, "no lookarounds"),
        ({"regex": "\brefund"}, "backspace"),
        ("anything about cooking", "'food' has the rule .* can't be read"),
        ({"tag": []}, "can't be read"),
        ({"tag": {"not": "oven"}}, "can't be read"),
        ('[{"tag": ', "can't be read"),
        ("tag=oven & tag=home", "names 'tag' twice"),
    ],
)
def test_faulty_rules_are_refused(rules, message):
    with pytest.raises(InputError, match=message):
        ruled(rules)


def test_rules_that_cannot_apply_are_refused():
    years = pd.DataFrame({"text": "t", "year": np.arange(100) + 0.5})
    with pytest.raises(InputError, match=r"cut into ranges.*--global year"):
        ruled({"year": 3.5}, docs=years, id=None, metadata="year")
    with pytest.raises(InputError, match="have no text"):
        ruled({"regex": "a"}, docs=DOCS.drop(columns="text"), vectors=np.eye(4))
    with pytest.raises(InputError, match="both called 'tag=oven'"):
        ruled("tag=oven", weak=[{"id": "a", "label": "food", "source": "tag=oven"}])


def test_a_rule_without_matches_is_reported_and_a_pathological_one_ends(caplog):
    graph = ruled({"regex": "^(a+)+$"}, docs=DOCS.assign(text="a" * 50_000 + "!"))
    assert not graph[WEAK].num_edges and len(graph["labeller"].name) == 1
    assert "match no document: 'regex=^(a+)+$'" in caplog.text and "'food'" in caplog.text


@pytest.fixture
def mixed():
    return ruled(["tag=home", "regex=goal"], weak={"b": "sport", "c": "sport"})


def test_weak_labels_survive_exports_and_transforms(mixed):
    network = hetnet.to_networkx(mixed)
    network.remove_nodes_from([node for node in nx.isolates(network) if node[0] != "label"])
    data = hetnet.to_pyg(mixed, encoder=None)
    for graph in (hetnet.from_networkx(network), hetnet.from_pyg(data), with_edits(ToUndirected()(mixed))):
        assert weak_labels_in(graph) == weak_labels_in(mixed) and graph.taxonomy.rules == mixed.taxonomy.rules
    assert b"hetnet.graph" not in pickle.dumps(data)
    part = hetnet.from_pyg(data.subgraph({"doc": torch.tensor([1, 2])}))
    assert weak_labels_in(part) == [vote for vote in weak_labels_in(mixed) if vote[0] in "bc"]


def test_subgraphs_keep_each_edge_with_its_labeller(mixed):
    assert weak_labels_in(mixed.subgraph({"doc": torch.tensor([2])})) == [
        ("c", "food", "regex=goal"),
        ("c", "sport", "weak"),
    ]
    assert weak_labels_in(mixed.subgraph({"labeller": torch.tensor([2])})) == [("c", "food", "regex=goal")]


def test_rules_follow_edits_and_an_edge_without_a_labeller_is_refused(mixed):
    mixed["doc"].text = np.array(["An own goal", "Soup", "Nil all", "Prefund the match"], object)
    tags = mixed["doc", "has", "tag"]
    tags.edge_index = tags.edge_index[:, tags.edge_index[0] != 1]
    assert weak_labels_in(with_edits(mixed)) == [
        ("a", "food", "regex=goal"),
        ("a", "food", "tag=home"),
        ("b", "sport", "weak"),
        ("c", "sport", "weak"),
        ("d", "food", "tag=home"),
    ]
    mixed.add_edges(WEAK, [[0], [1]])
    with pytest.raises(InputError, match="needs a `labeller`"):
        with_edits(mixed)
