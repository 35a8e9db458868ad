"""To and from PyG and networkx, and the files for other tools."""

import gzip
from urllib.parse import unquote

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.transforms as T
from planted import CLASSES, TREE, accuracy, planted, worded
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import SAGEConv, to_hetero

import hetnet
from hetnet import ops
from hetnet.graph.keys import LABELLED, LINKS, LINKS_OUTSIDE
from hetnet.io.vectors import read_vectors
from hetnet.ops.component import Component

COLUMNS = {"id": "id", "metadata": ["author", "empty"], "links": "cites"}
ROUTES = {
    "pyg": lambda source, **options: hetnet.from_pyg(hetnet.to_pyg(source, encoder=None, **options).clone().to("cpu")),
    "networkx": lambda source, **options: hetnet.from_networkx(hetnet.to_networkx(source, **options).copy()),
}


@pytest.fixture(scope="module")
def frame():
    return worded(0, size=100).assign(cites=[[f"d{row % 5}", f"book{row % 3}"] for row in range(100)], empty=None)


def read(frame, **options):
    examples = dict(zip(frame.id[:20], frame.gold[:20], strict=True)) | {"d20": "food"}
    return hetnet.read(frame, labels=TREE, examples=examples, **COLUMNS, **options)


@pytest.fixture(scope="module")
def graph(frame):
    return read(frame, vectors=np.random.default_rng(0).normal(np.eye(8)[np.arange(100) % 5], 0.5))


@pytest.fixture(scope="module")
def models(frame, graph):
    small = {"dim": 8, "filters": 2, "per_class": 10, "epochs": 1, "self_train": False, "device": "cpu"}
    return hetnet.Auto(encoder=None, device="cpu").fit(graph), hetnet.MetaCat(**small).fit(read(frame))


def assert_same(first, second):
    assert type(first) is type(second)
    assert (first.taxonomy.labels, first.schema) == (second.taxonomy.labels, second.schema)
    assert first.table.equals(second.table)
    assert first.metadata() == second.metadata()
    for key in (*first.node_types, *first.edge_types):
        assert set(first[key]) == set(second[key]), key
        for name, value in first[key].items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(second[key][name], value, rtol=0, atol=0)
            elif not isinstance(value, Component):
                assert np.array_equal(value, second[key][name]), (key, name)


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_round_trip(route, words, graph, models):
    for model in models:
        assert_same(model.graph_, ROUTES[route](model, words=words))
    back = ROUTES[route](graph, words=words)
    assert torch.equal(models[0].clone().fit(back).predict(back).score, models[0].predict(graph).score)


def test_an_export_saves_and_holds_only_tensors(models, tmp_path):
    data = hetnet.to_pyg(models[1], encoder=None)
    assert type(data) is HeteroData
    assert data.validate()
    assert all(torch.is_tensor(v) for store in data.stores[1:] for key, v in store.items() if key != "num_nodes")
    torch.save(data, tmp_path / "data.pt")
    assert b"hetnet.graph" not in (tmp_path / "data.pt").read_bytes()
    assert_same(models[1].graph_, hetnet.from_pyg(torch.load(tmp_path / "data.pt", weights_only=False)))


class Gnn(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), 16), SAGEConv((-1, -1), 5)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def test_a_stock_gnn_learns_from_the_export(frame, device):
    data = hetnet.to_pyg(read(frame), encoder=None).to(device)
    docs = data["doc"]
    assert LABELLED not in data.edge_types
    assert (docs.train_mask.sum(), docs.y[20]) == (20, -1)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        gnn = to_hetero(Gnn(), data.metadata()).to(device)
        optimiser = torch.optim.Adam(gnn.parameters(), lr=0.02)
        for _ in range(15):
            optimiser.zero_grad()
            out = gnn(data.x_dict, data.edge_index_dict)["doc"]
            torch.nn.functional.cross_entropy(out[docs.train_mask], docs.y[docs.train_mask]).backward()
            optimiser.step()
    assert (np.array(data.leaf_ids)[out.argmax(1).cpu()] == frame.gold).mean() > 0.9


def test_changes_to_a_pyg_export_come_back(graph, frame):
    data = hetnet.to_pyg(graph)
    docs = data["doc"]
    docs.z, docs.y = torch.arange(100.0), torch.tensor([data.leaf_ids.index(label) for label in frame.gold])
    docs.train_mask[[0, 50]] = torch.tensor([False, True])
    back = hetnet.from_pyg(data.subgraph({"doc": torch.tensor([0, 1, 20, 50, 51])}))
    assert list(back["doc"].name) == list(back.table.id) == ["d0", "d1", "d20", "d50", "d51"]
    assert back["doc"].z.tolist() == [0, 1, 20, 50, 51]
    rows, classes = back[LABELLED].edge_index
    assert (rows.tolist(), list(back["label"].name[classes])) == ([1, 2, 3], [frame.gold[1], "food", frame.gold[50]])
    assert list(hetnet.from_pyg(data.subgraph({"doc": torch.tensor([7])}))["doc"].name) == ["d7"]
    with pytest.raises(hetnet.InputError, match="label nodes"):
        hetnet.from_pyg(data.subgraph({"label": torch.tensor([0, 1])}))
    with pytest.raises(hetnet.InputError, match="ToSparseTensor"):
        hetnet.from_pyg(T.ToSparseTensor()(data))
    with pytest.raises(hetnet.InputError, match="Leave `labels` out"):
        hetnet.from_pyg(data, labels="a,b")


def test_changes_to_a_networkx_export_come_back(graph):
    network = hetnet.to_networkx(graph, words=False)
    network.remove_node(("doc", "d0"))
    network.add_edge(("doc", "d1"), ("doc", "d9"), type="answers", weight=2)
    nx.set_node_attributes(network, dict(network.degree), "degree")
    back = hetnet.from_networkx(network)
    assert (back.num_docs, back[LABELLED].num_edges, back.table.id[0]) == (99, 20, "d1")
    assert back["doc", "answers", "doc"].edge_index.tolist() == [[0], [8]]
    assert back["doc"].degree[0] == network.degree["doc", "d1"]
    network.add_edge(("doc", "d1"), ("venue", "ICML"), type="has")
    nx.set_node_attributes(network, 1700000001.5, "time")
    back = hetnet.from_networkx(network)
    assert (back["doc"].time[0].item(), back.table.venue[0]) == (1700000001.5, "ICML")
    for node_type in ("doc", "author", "word"):
        grown = network.copy()
        grown.add_edge(("doc", "d1"), (node_type, "new"), type="has")
        with pytest.raises(hetnet.InputError, match=f"'{node_type}' nodes have no node_id"):
            hetnet.from_networkx(grown)


def test_removed_edges_stay_removed(graph):
    data, has = hetnet.to_pyg(graph), ("doc", "has", "author")
    data[has].edge_index, data[has].edge_weight = data[has].edge_index[:, :10], data[has].edge_weight[:10]
    del data[LINKS]
    back = hetnet.from_pyg(data.subgraph({"doc": torch.arange(5, 100)}))
    model = hetnet.Auto(encoder=None, rounds=1).fit(back)
    assert torch.equal(
        hetnet.read(back.table, **COLUMNS, labels=TREE, vectors=back["doc"].x)["doc"].key, model.keys_.cpu()
    )
    assert hetnet.crosstab(model, "author", docs=back).to_numpy().sum() == 5
    model.update(examples={"d50": "music"})
    assert [model.graph_[edge].num_edges for edge in (has, LINKS, LINKS_OUTSIDE)] == [5, 0, 95]
    assert graph.table.author.map(len).all()


def test_links_can_be_added_and_a_column_of_text_stays(frame, graph, tmp_path):
    options = {"text": ["text", "author"], "metadata": "author", "examples": dict(enumerate(frame.gold[:20]))}
    data = hetnet.to_pyg(hetnet.read(frame.drop(columns="id"), labels=TREE, vectors=graph["doc"].x, **options))
    data[LINKS].edge_index = torch.tensor([[7, 0], [2, 5]])
    del data["doc", "has", "author"]
    back = hetnet.from_pyg(data)
    assert list(back.table.author) == list(frame.author)
    hetnet.Auto(encoder=None, rounds=1).fit(back).save(tmp_path)
    model = hetnet.load(tmp_path)
    model.update(examples={50: "music"})
    assert model.graph_[LINKS].edge_index.tolist() == [[0, 7], [5, 2]]
    assert not model.graph_["doc", "has", "author"].num_edges


@pytest.fixture
def papers():
    frame, vectors = planted(0, size=200)
    author, names = pd.factorize(frame.author)
    data = HeteroData()
    data["paper"].update({"x": torch.tensor(vectors), "y": torch.arange(200) % 4, "train_mask": torch.arange(200) < 20})
    data["author"].x, data["school"].num_nodes = torch.ones(len(names) + 1, 3), 2
    data["author", "writes", "paper"].edge_index = torch.stack([torch.tensor(author), torch.arange(200)])
    data["author", "at", "school"].edge_index = torch.tensor([[0, 11], [1, 0]])
    data["paper", "cites", "paper"].edge_index = torch.stack([torch.arange(4, 200), torch.arange(196)])
    return T.ToUndirected()(data)


def test_a_researchers_own_graph(papers):
    graph = hetnet.from_pyg(papers, labels=CLASSES)
    assert graph.metadata_edges == [("doc", "has", "author")]
    for ours, theirs in (
        (("doc", "has", "author"), "rev_writes"),
        (LINKS, "cites"),
        (("author", "at", "school"), "at"),
    ):
        assert sorted(graph[ours].edge_index.T.tolist()) == sorted(papers[theirs].edge_index.T.tolist())
    assert graph["author"].features.shape == papers["author"].x.shape
    assert graph[LABELLED].edge_index.tolist() == [list(range(20)), [0, 1, 2, 3] * 5]
    model = hetnet.Auto().fit(graph)
    assert accuracy(model.predict(graph), CLASSES * 50) > 0.9
    new = model.predict([{"id": "new", "author": 2, "links": ["2"]}], vectors=np.zeros((1, 16)))
    assert new.to_frame().label.item() == "c"


def test_own_names_features_and_masks_come_back(papers):
    papers["paper"].val_mask, papers["school"].x = torch.arange(200) % 7 == 0, torch.eye(2)
    papers["author", "reviews", "paper"].edge_index = torch.tensor([[3, 1], [9, 5]])
    papers["author", "reviews", "paper"].update({"edge_weight": torch.tensor([2.0, 3]), "time": torch.tensor([7, 8])})
    papers["paper", "seen_by", "author"].edge_index = torch.tensor([[9, 5], [3, 1]])
    papers["paper", "seen_by", "author"].edge_weight = torch.tensor([2.0, 3])
    papers["paper", "answers", "paper"].edge_index = torch.tensor([[1, 4], [0, 2]])
    graph = hetnet.from_pyg(papers, labels=CLASSES)
    data = hetnet.to_pyg(graph, words=False)
    assert data.validate()
    for edge, store in papers.edge_items():
        assert sorted(data[edge].edge_index.T.tolist()) == sorted(store.edge_index.T.tolist()), edge
    assert all(torch.equal(data[kind].x, papers[kind].x.float()) for kind in papers.node_types)
    assert all(torch.equal(data["paper"][mask], papers["paper"][mask]) for mask in ("train_mask", "val_mask"))
    reviews = data["reviews"]
    assert (reviews.edge_index[0].tolist(), reviews.edge_weight.tolist(), reviews.time.tolist()) == (
        [1, 3],
        [3, 2],
        [8, 7],
    )
    assert torch.equal(hetnet.from_pyg(data)["doc"].key, graph["doc"].key)
    del data["author", "at", "school"]
    assert not hetnet.from_pyg(data).sizes()["author at school"]
    assert "doc" in hetnet.to_pyg(graph, own_names=False).node_types


def test_a_target_without_features(papers):
    papers["paper"].num_nodes = len(papers["paper"].pop("x"))
    del papers["author"].x
    papers["author"].num_nodes = 41
    graph = hetnet.from_pyg(papers, labels=CLASSES)
    assert accuracy(hetnet.Auto().fit(graph).predict(graph), CLASSES * 50) > 0.9


def test_a_metapath_follows_the_relations_that_exist(papers):
    papers["author", "at", "school"].edge_index = torch.tensor([[0, 11], [1, 1]])
    graph, step = hetnet.from_pyg(papers), ops.LinkMetapath(path=("doc", "author", "school", "author", "doc"), k=200)
    row, col = papers["writes"].edge_index
    assert set(step(graph)[step.edge].edge_index.flatten().tolist()) == set(col[(row == 0) | (row == 11)].tolist())


def test_labels_outside_the_mask_are_never_read(papers):
    before = hetnet.from_pyg(papers)
    papers["paper"].y[20:] = 99
    papers["label"].num_nodes, papers["paper", "is", "label"].edge_index = 1, torch.tensor([[50], [0]])
    assert_same(before, hetnet.from_pyg(papers))
    del papers["paper"].train_mask
    assert not hetnet.from_pyg(papers, labels=CLASSES)[LABELLED].edge_index.numel()
    with pytest.raises(hetnet.InputError, match="train_mask"):
        hetnet.from_pyg(papers)


def test_a_graph_of_one_node_type(papers):
    store = papers["paper"]
    y = torch.nn.functional.one_hot(store.y).float()
    graph = hetnet.from_pyg(Data(store.x, papers["cites"].edge_index, y=y, train_mask=store.train_mask))
    assert (graph.taxonomy.ids, graph[LINKS].num_edges, graph[LABELLED].num_edges) == (list("0123"), 392, 20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"docs": "papers"}, "Did you mean 'paper'"),
        ({"docs": "school"}, "There are no classes"),
        ({"text": "title"}, "no attribute 'title'"),
        ({"labels": "a,b"}, "count the 2 classes from 0"),
        ({"mask": "x"}, "one split"),
    ],
)
def test_own_graph_errors(papers, options, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.from_pyg(papers, **options)


def test_a_researchers_own_network():
    network = nx.Graph()
    network.add_node("Ann; Lee", kind="user")
    network.add_node("p1", kind="post", name="Rye loaf", topic="food", seen=True, year=2020)
    network.add_node("p2", kind="post", name="Late goal", topic="sport", year=2021)
    network.add_node("p3", kind="post", name="Soup")
    network.add_node("Bo", kind="user")
    network.add_edges_from([("Ann; Lee", "p1"), ("p2", "Bo"), ("p3", "Ann; Lee"), ("p1", "p3")])
    options = {"text": "name", "y": "topic", "mask": "seen", "metadata": ["user", "year"], "type": "kind"}
    graph = hetnet.from_networkx(network, "post", labels="food,sport", **options)
    assert list(graph["doc"].name) == ["p1", "p2", "p3"]
    assert list(graph["doc"].text) == ["Rye loaf", "Late goal", "Soup"]
    assert list(graph["user"].name[graph["doc", "has", "user"].edge_index[1]]) == ["Ann; Lee", "Bo", "Ann; Lee"]
    assert list(graph["year"].name) == ["2020", "2021"]
    assert (graph[LABELLED].edge_index.tolist(), graph[LINKS].edge_index.tolist()) == ([[0], [0]], [[0], [2]])


@pytest.fixture(scope="module")
def awkward():
    users = ["a b", "a_b", "a%20b", "a\x01b", "a\x02b", "rye", 'a\n"<&']
    texts = ["rye \x00\x0b\ufffe </data> & a\r\nb", *["rye loaf"] * 6]
    return hetnet.read(pd.DataFrame({"text": texts, "user": users}), metadata="user", labels="rye,loaf")


def test_graphml(awkward, models, tmp_path):
    hetnet.write_graphml(awkward, tmp_path / "g.graphml")
    network, expected = nx.read_graphml(tmp_path / "g.graphml"), hetnet.to_networkx(awkward)
    assert (len(network), network.size()) == (len(expected), expected.size())
    assert network.nodes["doc:0"]["text"] == "rye \ufffd\ufffd\ufffd </data> & a\r\nb"
    assert network.edges["doc:1", "word:rye"] == {"type": "contains", "weight": 1}
    hetnet.write_graphml(models[0], tmp_path / "g.graphml.gz", words=False)
    assert nx.read_graphml(tmp_path / "g.graphml.gz").nodes["doc:d0"]["predicted"] == TREE[0]
    with pytest.raises(hetnet.InputError, match=r"\.graphml"):
        hetnet.write_graphml(awkward, tmp_path / "docs.csv")


def test_vectors_keep_their_names_and_values(awkward, tmp_path):
    graph = ops.EmbedNodes(dim=4, samples=100)(awkward)
    hetnet.write_vectors(graph, tmp_path / "all.vec.gz")
    header, *lines = gzip.decompress((tmp_path / "all.vec.gz").read_bytes()).decode().splitlines()
    assert header == f"{len(lines)} 4"
    assert {len(line.split()) for line in lines} == {5}
    table = read_vectors(tmp_path / "all.vec.gz").rename(index=unquote)
    for key in ("doc", "user", "word", "label"):
        assert np.array_equal(table.loc[[f"{key}:{name}" for name in graph[key].name]], graph[key].z)
    for _ in range(2):
        hetnet.write_vectors(graph, tmp_path / "words.txt", "word")
    assert list(read_vectors(tmp_path / "words.txt").index) == list(graph["word"].name)

    (tmp_path / "docs.txt").write_text("A rye loaf\n")
    with pytest.raises(hetnet.InputError, match="would be lost"):
        hetnet.write_vectors(graph, tmp_path / "docs.txt")
    with pytest.raises(hetnet.InputError, match=r"no vectors.*ops\.EmbedNodes"):
        hetnet.write_vectors(awkward, tmp_path / "none.vec")
