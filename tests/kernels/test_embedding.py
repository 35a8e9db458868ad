import numpy as np
import pytest
import torch
from conftest import needs_cuda
from torch.nn import functional as F
from torch_geometric.data import HeteroData

import hetnet
from hetnet import ops
from hetnet.errors import OperatorError
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.kernels.embedding import cpu, cpu_threads
from hetnet.kernels.embedding.alias_tables import GROUP, NEGATIVES, SHARED, Pool, alias_table, parallel_alias_table

OBJECTIVES = ["euclidean", "spherical"]


def plain_update(table, sources, targets, negatives, rate, spherical):
    """One group's update as the papers state it, every gradient taken at the start."""
    result = table.clone()
    for i, (source, target) in enumerate(zip(sources, targets, strict=True)):
        u, v = table[source], table[target]
        drawn = [negatives[(i * NEGATIVES + k) % SHARED] for k in range(NEGATIVES)]
        drawn = [other for other in drawn if other not in (source, target)]
        if not spherical:
            rows = table.clone().requires_grad_()
            gain = F.logsigmoid(rows[source] @ rows[target]) + F.logsigmoid(-rows[drawn] @ rows[source]).sum()
            result += rate * torch.autograd.grad(gain, rows)[0]
        for other in drawn if spherical else ():
            n = table[other]
            f, h = u @ v, u @ n
            if f - h < 0.2:
                result[target] += rate * (1 - f) * (u - f * v)
                result[other] += 2 * rate * h * (h * n - u)
                result[source] += rate * (1 - f + h) * (v - n - (f - h) * u)
    return result


def random_table(rows, spherical):
    table = 0.3 * torch.randn(rows, 32, generator=torch.Generator().manual_seed(0))
    return F.normalize(table) if spherical else table


def relative_error(ours, expected, start):
    return (ours - expected).norm() / (expected - start).norm()


@pytest.mark.parametrize("spherical", [False, True])
def test_the_cpu_kernel_is_the_plain_update(spherical):
    start = random_table(100, spherical)
    sources, targets, negatives = list(range(GROUP)), list(range(GROUP, 2 * GROUP)), list(range(70, 70 + SHARED))
    negatives[3], negatives[7] = targets[0], negatives[8]  # one is its edge's target, one is drawn twice
    table = start.clone()
    cpu.update(table.numpy(), np.array([sources, targets]), np.array(negatives), np.float32(0.05), spherical)
    assert relative_error(table, plain_update(start, sources, targets, negatives, 0.05, spherical), start) < 1e-3


def pool_of(device, *arrays):
    return Pool(*(torch.as_tensor(array, device=device) for array in arrays))


@pytest.mark.parametrize(
    "weight", [[1], [0.1] * 10, [1, 2, 3, 2, 2, 0, 4], 1 / np.arange(1, 5000), np.arange(5000) % 7]
)
def test_the_parallel_alias_table_holds_the_weights_exactly(weight, device):
    weight, rows = torch.tensor(weight, dtype=torch.float64, device=device), torch.arange(len(weight), device=device)
    table = parallel_alias_table(weight, rows, rows + 1).long()
    own = table[:, 0].double() / (2**31 - 1)
    found = table[:, 1].bincount(own, len(rows)) + table[:, 3].bincount(1 - own, len(rows))
    torch.testing.assert_close(found / len(rows), weight / weight.sum(), atol=1e-8, rtol=0)
    assert torch.equal(table[:, [2, 4]], table[:, [1, 3]] + 1)


@needs_cuda
@pytest.mark.parametrize("spherical", [False, True])
def test_the_cuda_kernel_is_the_plain_update(spherical):
    from hetnet.kernels.embedding.cuda import Launcher

    start, rng = random_table(100, spherical), np.random.default_rng(0)
    pool = pool_of("cuda", rng.integers(50, size=80), rng.integers(50, 100, size=80), np.full(80, 1 / 80), np.ones(100))
    launch, table = Launcher(pool), start.cuda()
    launch.crowding.zero_()
    trace = torch.zeros(1, 3, GROUP, dtype=torch.long, device="cuda")
    launch(table, 1, 0.05, spherical, 7, trace)
    sources, targets, negatives = trace[0].tolist()
    assert relative_error(table.cpu(), plain_update(start, sources, targets, negatives, 0.05, spherical), start) < 5e-3


def test_draws_follow_the_weights(device):
    weight, rows = np.array([0.5, 0.25, 0.125, 0.1, 0.025]), np.arange(5)
    if device == "cpu":
        pairs = np.empty((2, 64_000), np.int64)
        cpu.draw(alias_table(weight, rows, rows + 5), np.uint64(1), pairs)
    else:
        from hetnet.kernels.embedding.cuda import Launcher

        trace = torch.zeros(2000, 3, GROUP, dtype=torch.long, device="cuda")
        launch = Launcher(pool_of(device, rows, rows + 5, weight, np.ones(10)))
        launch(random_table(10, False).cuda(), 2000, 0.0, False, 1, trace)
        pairs = trace[:, :2].transpose(0, 1).flatten(1).cpu().numpy()
    assert (pairs[1] == pairs[0] + 5).all()
    np.testing.assert_allclose(np.bincount(pairs[0]) / pairs.shape[1], weight, atol=0.01)


def communities(size=1500, seed=0):
    """Papers that cite, and are written by, their own community of three; the last paper is isolated."""
    generator, data = torch.Generator().manual_seed(seed), HeteroData()
    data["paper"].num_nodes, data["author"].num_nodes, data["venue"].num_nodes = size + 1, 900, 2
    papers = torch.arange(size).repeat_interleave(6)
    for edge, count in ((("paper", "by", "author"), 300), (("paper", "cites", "paper"), size // 3)):
        data[edge].edge_index = torch.stack(
            [papers, 3 * torch.randint(count, papers.shape, generator=generator) + papers % 3]
        )
    data["paper", "in", "venue"].edge_index = torch.zeros(2, 0, dtype=torch.long)
    return data


def purity(vectors, among):
    nearest = (F.normalize(vectors) @ F.normalize(among).T).topk(2).indices[:, 1].cpu()
    return (nearest % 3 == torch.arange(len(vectors)) % 3).float().mean()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("options", [{}, {"warm_start": False}, {"samples": 0}, {"turns": True, "negatives": "all"}])
def test_any_hetero_data_is_embedded(objective, options, device):
    data = communities().to(device)
    papers = ops.EmbedNodes(objective=objective, dim=20, **options)(data)["paper"].z
    assert "z" not in data["paper"]
    assert papers.shape == (1501, 20)
    assert not papers[-1].any()
    assert purity(papers[:-1], papers[:-1]) > 0.95


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_same_seed_gives_the_same_vectors_on_many_threads(objective, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    runs = [ops.EmbedNodes(objective=objective, dim=8, samples=500_000, seed=seed)(communities()) for seed in (1, 1, 2)]
    assert torch.equal(runs[0]["paper"].z, runs[1]["paper"].z)
    assert not torch.equal(runs[0]["paper"].z, runs[2]["paper"].z)


def test_threads_share_no_row_and_miss_no_edge(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    ends = np.random.default_rng(0).integers(4000, size=(2, 20_000))
    pool = pool_of("cpu", *ends, np.full(20_000, 1 / 20_000), np.ones(4000))
    rounds = cpu_threads.Trainer(torch.zeros(4000, 32), [pool], False).rounds
    assert len(rounds[0]) == 3
    assert sum(len(bucket.edges) for tasks in rounds for task in tasks for bucket in task) == 20_000
    for tasks in rounds:
        touched = [{row for b in task for table in (b.edges, b.noise) for row in table[:, 1:].flat} for task in tasks]
        assert sum(map(len, touched)) == len(set().union(*touched))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_new_nodes_are_folded_in(objective, device):
    by = ("paper", "by", "author")
    operator = ops.EmbedNodes(edges={by: 1}, objective=objective, dim=20)
    fitted = operator.fit_transform(communities().to(device))["paper"].z[:1500]
    grown = operator(communities(size=1800).to(device))["paper"].z
    torch.testing.assert_close(grown[:1500], fitted)
    assert purity(grown[1500:1800], fitted) > 0.95


def test_the_budget_follows_the_graph_and_a_weight_of_zero_leaves_edges_out():
    edges = {("author", "rev_by", "paper"): 0, ("paper", "cites", "paper"): 1}
    small, large = (ops.EmbedNodes(edges=edges, dim=4).fit(communities(size)) for size in (300, 900))
    assert large.samples_ == pytest.approx(3 * small.samples_, rel=0.05)
    assert not large.vectors_["author"].any()
    with pytest.raises(OperatorError, match="no edge type"):
        ops.EmbedNodes(edges={("paper", "likes", "author"): 1}).fit(communities())


@pytest.mark.parametrize("block", [3, 1 << 22])
def test_words_are_linked_within_their_window_and_document(block, monkeypatch, device):
    monkeypatch.setattr("hetnet.ops.link.words.TOKENS_PER_CHUNK", block)
    graph = hetnet.read(["a b. c a cut", "", "c c"], labels="x,y").to(device)
    graph = ops.LinkWords(length=4, window=2, contexts=1, subsample=0)(graph)
    words = graph["word"].name
    pairs = zip(map("".join, words[graph[NEAR].edge_index.T.cpu()]), graph[NEAR].edge_weight.tolist(), strict=True)
    assert dict(pairs) == {"ab": 2, "ba": 2, "ac": 2, "ca": 2, "bc": 1, "cb": 1, "cc": 2}
    assert ["".join(words[row[row >= 0].cpu().numpy()]) for row in graph["doc"].tokens] == ["abca", "", "cc"]
    assert graph["doc"].stops[0, :3].tolist() == [False, True, False]
    assert graph[CONTAINS].edge_weight.sum() == 6


def test_by_default_the_words_are_embedded_too():
    assert ops.EmbedNodes(dim=4)(hetnet.read(["a b", "b c"], labels="a,c"))["word"].z.any(1).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"edge_index": torch.tensor([[0], [900]])}, {}, "doesn't exist"),
        ({"edge_weight": -torch.ones(360)}, {}, "edge_weight"),
        ({}, {"edges": {"by": 1}}, "source, name, target"),
        ({}, {"edges": {}}, "no edges"),
        ({}, {"dim": 1}, "from 2 to"),
        ({}, {"rate": 1000.0}, "diverged"),
    ],
)
def test_bad_graphs_and_options_are_refused(change, options, message):
    data = communities(60)
    data["paper", "by", "author"].update(change)
    with pytest.raises(hetnet.HetnetError, match=message):
        ops.EmbedNodes(**options).fit(data)
