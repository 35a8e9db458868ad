import copy

import pytest
import torch
from planted import planted, planted_graph
from torch_geometric.transforms import Compose

import hetnet
from hetnet import ops
from hetnet.errors import OperatorError
from hetnet.graph.keys import ACCURACY, LINKS, SIMILAR, SIMILAR_FITTED, of_metadata
from hetnet.ops.utils.aggregation import Relation

# The planted graph has no text to encode, no rating scale and no weak labels.
NOT_WRITTEN = {
    ("doc", "cut"),
    *of_metadata("x"),
    *(("label", name) for name in ("subjects", "non_answers", "level")),
    ACCURACY,
}


@pytest.fixture
def graph(device):
    return planted_graph(*planted(0, size=200), metadata=["author"], links="cites").to(device)


def tensors(graph):
    stores = [*graph.node_items(), *graph.edge_items()]
    return {(name, key): value for name, store in stores for key, value in store.items() if torch.is_tensor(value)}


def test_each_step_writes_what_it_declares_and_shares_the_rest(graph):
    graph.get_node_store("word")  # Building the words on first use is no step's doing.
    for step in [*hetnet.Auto().steps(), ops.Decode()]:
        before = tensors(graph)
        values = {key: value.clone() for key, value in before.items()}
        result = step.fit(graph)(graph)
        assert tensors(graph).keys() == before.keys()
        assert all(tensors(graph)[key] is before[key] and torch.equal(before[key], values[key]) for key in before)
        changed = {key for key, value in tensors(result).items() if value is not before.get(key)}
        foreign = isinstance(step, ops.EncodeForeign)
        # There is no catch-all and no weak label, and there are few classes.
        idle = isinstance(step, ops.MatchRest | ops.WeighLabellers | ops.PickCandidates)
        expected = set(() if idle else step.writes) - NOT_WRITTEN - ({("doc", "x")} if foreign else set())
        assert {key if isinstance(key[0], str) else key[0] for key in changed} == expected
        graph = result


def test_a_wrong_order_fails_before_any_step_runs(graph):
    class Explode(ops.Operator):
        def attach(self, graph):
            raise AssertionError

    class Backwards(hetnet.Method):
        def steps(self):
            return [Explode(), ops.LinkNeighbours(), ops.Centre()]

    with pytest.raises(OperatorError, match=r"LinkNeighbours reads .*'h'.* Centre"):
        Backwards().fit(graph)
    with pytest.raises(OperatorError, match="Centre"):
        ops.LinkNeighbours()(graph)


def test_neighbours_are_the_nearest_and_compose(graph):
    linked = Compose([ops.Centre(), ops.LinkNeighbours(k=5)])(graph)
    nearest = (linked["doc"].h @ linked["doc"].h.T).fill_diagonal_(-1).topk(5).indices
    assert torch.equal(linked[SIMILAR].edge_index[1].view(-1, 5), nearest)


def test_new_documents_attach_to_fitted_ones_only(graph, device):
    centre = ops.Centre().fit(graph)
    link = ops.LinkNeighbours(k=5).fit(centre(graph))
    restored = ops.LinkNeighbours(k=5).load_state_dict(link.state_dict())
    new = restored(centre(planted_graph(*planted(1, size=40)).to(device)))
    assert SIMILAR not in new.edge_types
    assert new[SIMILAR_FITTED].edge_index[1].max() >= 40


def test_relations_leave_the_document_itself_out():
    rows = [
        {"id": "a", "text": "x", "user": "ann", "cites": ["b", "later"]},
        {"id": "b", "text": "x", "user": "ann"},
        {"id": "c", "text": "x", "user": "ann"},
        {"id": "d", "text": "x", "user": "bob"},
    ]
    options = {"id": "id", "metadata": "user", "links": "cites", "labels": "p,q"}
    graph, values = hetnet.read(rows, **options), torch.tensor([[1.0], [2.0], [4.0], [8.0]])
    new = hetnet.read([{"id": "later", "text": "x", "user": ["ann", "eve"], "cites": ["d", "unknown"]}], **options)
    for edge, among, towards in [(("doc", "has", "user"), [3, 2.5, 1.5, 0], 7 / 3), (LINKS, [2, 1, 0, 0], 4.5)]:
        relation = Relation(edge=edge).fit(graph, torch.ones(4, dtype=torch.bool))
        assert relation.among_fitted(values)[0].flatten().tolist() == pytest.approx(among)
        assert relation.from_new(new, values)[0].item() == pytest.approx(towards)


def test_decoding_a_ragged_dag_with_sparse_scores(device):
    classes = [
        {"id": "toys"},
        {"id": "baby"},
        {"id": "games", "parents": ["toys"]},
        {"id": "chess", "parents": ["games"]},
        {"id": "rattle", "parents": ["toys", "baby"]},
        {"id": "bottle", "parents": ["baby"]},
        {"id": "books"},
    ]
    graph = hetnet.read(list("abcdefg"), labels=classes, examples={5: "games", 6: ["chess", "rattle"]}).to(device)
    scored = copy.copy(graph)
    scored["doc"].candidate = torch.tensor([[4, 3], [4, 5], [6, 3], [6, 3], [3, 4], [3, 4], [3, 4]], device=device)
    scored["doc"].score = torch.tensor([[0.6, 0.4]] * 3 + [[0.3, 0.7], [0, 0], [1, 0], [0.5, 0.5]], device=device)
    docs = ops.Decode()(scored)["doc"]
    paths = [" ".join(graph.taxonomy.ids[step] for step in path if step >= 0) for path in docs.path.tolist()]
    assert paths == [
        "toys rattle", "baby rattle", "books", "toys games chess", "", "toys games", "toys games chess rattle",
    ]  # fmt: skip
    assert docs.label.tolist() == [4, 4, 6, 3, -1, 2, 3]
    assert docs.confidence.tolist() == pytest.approx([0.6, 0.6, 0.6, 0.7, 0, 1, 1])


def test_a_users_operator_gets_predict_and_save_for_free(tmp_path, device):
    class NearestMean(ops.Operator):
        sharpness: float = 10.0

        reads = (("doc", "x"),)
        writes = (("doc", "score"),)

        def learn(self, graph):
            self.means_ = graph.matrix(("doc", "labelled", "label")).T.normalised() @ graph["doc"].x
            self.attach(graph)

        def attach(self, graph):
            graph["doc"].score = (self.sharpness * graph["doc"].x @ self.means_.T).softmax(1)

    class Mine(hetnet.Method):
        def steps(self):
            return [NearestMean(sharpness=1)]

    Mine(device=device).fit(planted_graph(*planted(0, signal=6))).save(tmp_path)
    frame, vectors = planted(1, signal=6)
    assert (hetnet.load(tmp_path).predict(frame, vectors=vectors).to_frame().label == frame.gold).mean() > 0.95


def test_many_documents_find_nearly_the_same_neighbours_in_cells(device):
    frame, vectors = planted(0, size=3000)
    vectors[::50], vectors[1:40:2] = 0, vectors[1]  # blank documents, and copies
    centred = ops.Centre()(planted_graph(frame, vectors).to(device))
    exact, rough = (ops.LinkNeighbours(exact=most).fit(centred) for most in (10**6, 100))
    found, wanted = (set(map(tuple, op(centred)["similar"].edge_index[:, 600:].T.tolist())) for op in (rough, exact))
    assert len(found & wanted) > 0.8 * len(wanted)  # of pure noise; texts cluster, and do better
    assert not any(row == col or row % 50 == 0 or col % 50 == 0 for row, col in found)
    queries = centred["doc"].h[[2, 50, 4]]
    together, alone = (rough.cells_.nearest(part, rough.vectors_, 5)[1] for part in (queries, queries[2:]))
    assert together[2].tolist() == alone[0].tolist()
    assert together[0, 0] == 2
