import json
import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

import hetnet
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, LABELLED, LINKS, LINKS_OUTSIDE, PARENT_OF
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.schema import Schema, infer_schema
from hetnet.text.words import tokenise

DOCS = pd.DataFrame(
    {
        "key": [7, 8, 9],
        "text": ["Rye bread, rye loaf", "Late goal", None],
        "user": ["ann", None, "ann"],
        "tags": [["oven", "rye"], [], ["rye"]],
        "cites": ["8; book", "book", "9"],
    }
)
CLASSES = ["food > bread", "food > soup", "sport"]


def pairs(graph, edge):
    source, target = graph[edge].edge_index.cpu().numpy()
    return set(zip(graph[edge[0]].name[source], graph[edge[2]].name[target], strict=True))


def column_graph(cells, name="value", role=None):
    frame = pd.DataFrame({"text": "x", name: pd.Series(cells, dtype=object)})
    return hetnet.read(frame, labels="a,b", metadata={name: role})


def test_nodes_and_edges(device):
    graph = hetnet.read(DOCS, id="key", metadata=["user", "tags"], links="cites", labels=CLASSES, examples={7: "bread"})
    assert isinstance(graph, HeteroData)
    assert "word" not in graph.node_types
    graph = graph.to(device)
    assert pairs(graph, ("doc", "has", "user")) == {("7", "ann"), ("9", "ann")}
    assert pairs(graph, ("doc", "has", "tags")) == {("7", "oven"), ("7", "rye"), ("9", "rye")}
    assert (graph["user"].role, graph["tags"].role) == ("global", "local")
    assert pairs(graph, LINKS) == {("7", "8")}
    assert pairs(graph, LINKS_OUTSIDE) == {("7", "book"), ("8", "book")}
    assert pairs(graph, PARENT_OF) == {("food", "food > bread"), ("food", "food > soup")}
    assert pairs(graph, LABELLED) == {("7", "food > bread")}
    assert pairs(graph, CONTAINS) == {("7", "rye"), ("7", "bread"), ("7", "loaf"), ("8", "late"), ("8", "goal")}
    assert graph[CONTAINS].edge_weight.sum() == 6
    assert ("food > soup", "soup") in pairs(graph, DESCRIBED_BY)
    assert {store.edge_index.device.type for store in graph.edge_stores} == {device}
    assert graph.validate()


def test_only_the_named_columns_enter_the_graph():
    graph = hetnet.read(DOCS.assign(gold="secret"), labels=CLASSES)
    assert list(graph.table.columns) == ["text"]
    assert list(graph["doc"].name) == ["0", "1", "2"]


def test_any_column_name_works():
    names = ["label", "doc", "user.name", "user name", "a__b", "2024", "taxonomy"]
    rows = [{"text": "x", "user": {"name": "ann"}} | {name: "v" for name in names if name != "user.name"}]
    graph = hetnet.read(rows, labels="a,b", metadata=names)
    types = [edge[2] for edge in graph.metadata_edges]
    assert len(set(types)) == len(names)
    assert all(name.isidentifier() and "__" not in name for name in types)
    assert (list(graph["label"].name), list(graph["user_name"].name)) == (["a", "b"], ["ann"])


@pytest.mark.parametrize(
    "spell",
    [
        list,
        np.array,
        str,
        lambda v: str(tuple(v)),
        lambda v: "{" + ",".join(v) + "}",
        ";".join,
        " | ".join,
        ", ".join,
        lambda v: str(np.array(v)),
    ],
)
def test_list_spellings_agree(spell):
    graph = column_graph([spell(["nlp", "bert"]), spell(["bert"]), spell(["go", "nlp"])])
    assert pairs(graph, graph.metadata_edges[0]) == {
        ("0", "nlp"),
        ("0", "bert"),
        ("1", "bert"),
        ("2", "go"),
        ("2", "nlp"),
    }


@pytest.mark.parametrize(
    "cells",
    [
        ["Smith, J.", "Doe, A."],
        ["smith, j.", "jones, j.", "smith, a."],
        ["Paris, France", "Lyon, France", "Paris"],
        ["New York, New York", "Austin, Texas"],
        ["1,200", "200,000"],
        ["2,5", "5,2"],
        ["auth0|123", "auth0|456", "ann"],
        ["auth0|123", "google-oauth2|1077", "github|abc9f"],
        ["Doe, Jane", "Lee, Ann"],
    ],
)
def test_commas_and_bars_inside_a_value_do_not_split_it(cells, caplog):
    caplog.set_level("INFO", "hetnet")
    assert set(column_graph(cells)["value"].name) == set(cells)
    assert re.search(r"To split it: --separator (value=,|'value=\|')", caplog.text)


@pytest.mark.parametrize(
    "cells", [["Action|Comedy", "Adventure|Drama"], ["nlp, bert", "go"], ["Al B, Cy D", "Ed, Fy, Gu", "Hu, Io, Jo, Ky"]]
)
def test_lists_are_split_though_no_item_recurs(cells):
    assert set(column_graph(cells)["value"].name) == {item for cell in cells for item in re.split(r"\||, ", cell)}


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["libc6 (>= 2.3), zlib | libz", "perl"], ["libc6 (>= 2.3)", "perl", "zlib | libz"]),
        (" and ", ["Doe, J. and Sand, A."], ["Doe, J.", "Sand, A."]),
        ("::", ["a:b::c;d"], ["a:b", "c;d"]),
        (".", ["a.b", '["c.d"]'], ["a", "b", "c.d"]),
        (None, ["a;b", "b|a", "[a, b]", ["c", "d"]], ["[a, b]", "a;b", "b|a", "c", "d"]),
    ],
)
def test_a_stated_separator_is_the_only_one_and_is_saved(separator, cells, values):
    table = pd.DataFrame({"text": "x", "id": range(len(cells)), "value": cells, "cites": cells})
    stated = {"Value": separator, "cites": separator}
    schema = infer_schema(table, id="id", metadata="value", links="cites", separators=stated)
    assert Schema.from_dict(json.loads(json.dumps(asdict(schema)))) == schema
    assert [list(column.values(table.value).names) for column in (*schema.metadata, schema.links)] == [values] * 2


@pytest.mark.parametrize(("stated", "message"), [({"text": ","}, "isn't metadata or links"), ({"tags": ""}, "=none")])
def test_a_separator_that_cannot_apply_is_refused(stated, message):
    with pytest.raises(hetnet.InputError, match=message):
        infer_schema(DOCS, metadata="tags", separators=stated)


def test_links_are_not_split_at_a_mark_that_ids_hold():
    docs = pd.DataFrame({"id": ["a|1", "a|2"], "text": "x", "cites": ["a|2", "a|1, b|3"]})
    assert pairs(hetnet.read(docs, id="id", links="cites", labels="a,b"), LINKS) == {("a|1", "a|2"), ("a|2", "a|1")}


def test_one_value_in_several_types_is_one_node():
    assert list(column_graph([7, "7", 7.0, " 7 ", float("nan"), ""])["value"].name) == ["7"]


@pytest.mark.parametrize(
    "cells",
    [
        np.linspace(0, 9, 320),
        np.arange(320) * 7,
        pd.date_range("2020", periods=320),
        pd.date_range("2020", periods=320).strftime("%d/%m/%Y"),
        pd.date_range("2020", periods=320).strftime("%a %b %d %H:%M:%S +0000 %Y"),
    ],
)
def test_many_numbers_or_dates_are_binned_in_order(cells):
    graph = column_graph(list(cells))
    nodes = graph[graph.metadata_edges[0]].edge_index[1]
    assert graph["value"].num_nodes == len(nodes.unique_consecutive()) == 16


@pytest.mark.parametrize("options", [{"name": "user_id"}, {"name": "ownerId"}, {"role": "global"}])
def test_numeric_ids_are_not_binned(options):
    graph = column_graph(range(300), **options)
    assert graph[graph.metadata_edges[0][2]].num_nodes == 300


def test_examples_may_bring_their_own_text_and_metadata():
    examples = [
        {"text": "Lentil soup", "user": "bob", "label": "soup"},
        {"text": "Late goal", "label": "Sport"},
        {"id": "7", "label": "food; sport"},
        {"id": "9", "label": ""},
    ]
    graph = hetnet.read(DOCS, id="key", metadata="user", labels=CLASSES, examples=examples)
    assert graph["doc"].extra.tolist() == [False, False, False, True]
    assert pairs(graph, LABELLED) == {(" example 1", "food > soup"), ("8", "sport"), ("7", "food"), ("7", "sport")}
    assert (" example 1", "bob") in pairs(graph, ("doc", "has", "user"))


def test_without_labels_the_examples_give_the_classes():
    assert hetnet.read(DOCS, examples={0: "food", 1: "sport"}).taxonomy.ids == ["food", "sport"]


@pytest.mark.parametrize(
    ("docs", "options", "message"),
    [
        (DOCS, {"text": "txet"}, "'txet'.*Did you mean 'text'"),
        (DOCS, {"metadata": ["owner"]}, "'owner'.*'user'"),
        (DOCS, {"links": "cites"}, "id column"),
        (DOCS.assign(key=[1, "1", 2]), {"id": "key"}, "duplicate ids: '1'"),
        (DOCS.assign(key=["a", "", "b"]), {"id": "key"}, "Document 2 has no id"),
        (DOCS.assign(key=[1.2e18, 2.0, 3.0]), {"id": "key"}, "lost digits"),
        (DOCS[:0], {}, "no documents"),
        (DOCS, {"labels": ["food > bread"]}, "two classes"),
        (DOCS, {"examples": {"0": "sprot"}}, "'sprot'.*Did you mean 'sport'"),
        (DOCS, {"examples": {"44": "sport"}}, "'44'"),
        (DOCS.rename(columns={"key": "id"}), {"examples": {"1": "sport"}}, "--id id"),
        (DOCS, {"examples": [{"id": 0, "text": "Late goal", "label": "sport"}]}, "but that document reads"),
        (DOCS, {"vectors": np.zeros((2, 4))}, "each of the 3 documents"),
        (DOCS, {"vectors": np.full((3, 4), np.nan)}, "finite"),
        ([{"text": "x", "user": {"login": "ann"}}], {"metadata": "user"}, "user.login"),
    ],
)
def test_bad_input_names_culprit_and_remedy(docs, options, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read(docs, **{"labels": CLASSES} | options)


def test_words_in_any_script():
    tokens = tokenise(["Ça  va? ÇA_va!", "", "机器 ＡＩ 🙂 हिन्दी"])
    assert list(tokens.vocabulary[tokens.word]) == ["ça", "va", "ça", "va", "机", "器", "ai", "हिन्दी"]
    assert tokens.text.tolist() == [0, 0, 0, 0, 2, 2, 2, 2]


def test_sparse_agrees_with_dense(device):
    generator = torch.Generator().manual_seed(0)
    dense = (torch.rand(9, 7, generator=generator) - 0.6).relu().index_fill(0, torch.tensor([0, 8]), 0).to(device)
    col, row = dense.T.nonzero().T
    sparse, rows = Sparse(row, col, dense[row, col], (9, 7)), torch.tensor([3, -1, 3, 0, 5], device=device)
    torch.testing.assert_close(sparse @ dense.T, dense @ dense.T)
    torch.testing.assert_close(sparse.T @ dense, dense.T @ dense)
    torch.testing.assert_close(sparse.rows(rows) @ dense.T, dense[rows] @ dense.T)
    torch.testing.assert_close(sparse.times_sparse(sparse.T), dense @ dense.T)


def test_examples_follow_a_shuffled_frame():
    frame = pd.DataFrame({"text": ["goal", "loaf", "soup"], "y": ["sport", "bread", "soup"]}).iloc[[2, 0, 1]]
    graph = hetnet.read(frame, examples=frame.y)
    assert pairs(graph, LABELLED) == {("0", "soup"), ("1", "sport"), ("2", "bread")}
    with pytest.raises(hetnet.InputError, match="index or their row numbers"):
        hetnet.read(frame, examples=frame.y.to_dict())
    with pytest.raises(hetnet.InputError, match="--id key"):
        hetnet.read(DOCS.assign(key=[1, 2, 3]), examples={1: "a", 2: "b"})


def test_a_subgraph_takes_its_table_along():
    part = hetnet.read(DOCS, labels=CLASSES).subgraph({"doc": torch.tensor([1, 0])})
    assert list(part.table.text) == list(part["doc"].text) == list(DOCS.text[[1, 0]])
    assert part["contains"].num_edges == 5
