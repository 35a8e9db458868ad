"""The operators of the language-model methods, each against a result that can be worked out."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

import hetnet
from hetnet import ops
from hetnet.graph.keys import CANDIDATE, CORE, KEYWORD, MENTIONS, PSEUDO_LABELLED, REACHES, VOCABULARY
from hetnet.graph.sparse import Sparse
from hetnet.ops.embed.orient import align
from hetnet.ops.link.senses import _senses
from hetnet.ops.nn.cnn_han import Han, Texts, initialised
from hetnet.ops.train.bootstrap import _expanded, _word_scores
from hetnet.ops.train.multi_label_lessons import _targets
from hetnet.ops.utils.hierarchy import along_paths
from hetnet.ops.utils.segments import ranks_within


def named(graph, edge):
    source, target = graph[edge].edge_index.cpu().numpy()
    return set(zip(graph[edge[0]].name[source], graph[edge[2]].name[target], strict=True))


class Table(ops.Relevance):
    values: torch.Tensor

    def score(self, graph, doc, label):
        return self.values.to(doc.device)[doc, label]


def test_ranks_within_groups():
    assert ranks_within(torch.tensor([1, 0, 1, 1, 0]), torch.tensor([2, 5, 7, 2, 9])).tolist() == [1, 1, 0, 2, 0]


def test_a_class_grows_by_its_nearest_words_until_they_are_not_its_own():
    graph = ops.PickKeywords()(ops.LinkWords(window=0)(hetnet.read(["aa bb cc dd ee"], labels="aa,ee")))
    angles = torch.tensor([0, 10, 25, 80, 90]).deg2rad()
    graph["word"].x = torch.stack([angles.cos(), angles.sin()], 1)
    grown = ops.GrowClasses()(graph)
    assert named(grown, VOCABULARY) == {("aa", "aa"), ("aa", "bb"), ("aa", "cc"), ("ee", "ee"), ("ee", "dd")}
    weights = torch.tensor([1, 1 / 2, 1 / 3])
    torch.testing.assert_close(grown["label"].x[0], weights @ graph["word"].x[:3] / weights.sum())
    assert len(named(ops.GrowClasses(most=1)(graph), VOCABULARY)) == 2


def test_the_mixture_is_scikit_learns(device):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(3, 10))
    x = centres[rng.choice(3, 900, p=[0.6, 0.3, 0.1])] + rng.normal(size=(900, 10)) * np.linspace(1, 4, 10)
    allowed = torch.ones(900, 3, dtype=torch.bool, device=device)
    inputs = (torch.tensor(part, device=device) for part in (x, centres))
    weight, bias = align(*inputs, allowed, dim=6, rounds=100, even=False)
    pca = PCA(6).fit(x)
    theirs = GaussianMixture(3, covariance_type="tied", means_init=pca.transform(centres), random_state=0, tol=1e-5)
    ours = (torch.tensor(x).float() @ weight.cpu().T + bias.cpu()).softmax(1)
    assert np.abs(ours.numpy() - theirs.fit(pca.transform(x)).predict_proba(pca.transform(x))).mean() < 0.01


def test_the_mixture_bears_an_empty_class_and_identical_documents():
    weight, bias = align(torch.ones(40, 768), torch.eye(768)[:3], torch.ones(40, 3) > 0, dim=64, rounds=9, even=False)
    assert weight.isfinite().all()
    assert bias.isfinite().all()


def test_saturated_probabilities_are_ranked_by_their_log_odds():
    graph = hetnet.read(list("abcde"), labels="x,y")
    graph["doc"].update({"score": torch.eye(2)[[0, 0, 0, 0, 1]], "margin": torch.tensor([90.0, 200, 95, 300, 1])})
    assert named(ops.SelectConfident()(graph), PSEUDO_LABELLED) == {("1", "x"), ("3", "x"), ("4", "y")}


def test_senses_split_only_where_the_centres_differ(device):
    noise = 0.05 * torch.randn(4, 24, 16, generator=torch.Generator().manual_seed(0))
    sense = torch.stack([torch.zeros(24), torch.arange(24) % 2, torch.arange(24) % 3, torch.arange(24) == 0]).long()
    vectors = torch.nn.functional.normalize(torch.eye(16)[sense] + noise, dim=2)
    vectors[1, 12:] = 0  # a rarer word
    centres = _senses(vectors.to(device), 4, 0.7).cpu()
    assert centres.any(2).sum(1).tolist() == [1, 2, 3, 1]
    assert sorted(centres[2, :3].argmax(1).tolist()) == [0, 1, 2]


def test_senses_are_word_nodes_and_a_keyword_has_them_all(tiny, monkeypatch):
    def stream(self, passages):
        tokens = passages.tokens
        river = np.array(["river" in text for text in passages.texts])[tokens.text]
        axis = np.where(tokens.vocabulary[tokens.word] == "bank", 1 + river, 0)
        yield slice(0, len(axis)), torch.eye(32)[axis].to(self.device)

    monkeypatch.setattr("hetnet.text.encoders.contextual.ContextEncoder.stream", stream)
    graph = hetnet.read(["The river bank. Fish", "the bank loan"] * 6, labels="bank,fish,loan")
    split = ops.SplitSenses(encoder=tiny)
    fitted = split.fit_transform(ops.PickKeywords()(ops.LinkWords(window=0)(graph)))
    assert set(fitted["word"].name) == {"river", "bank$0", "bank$1", "fish", "loan"}
    assert {word for label, word in named(fitted, KEYWORD) if label == "bank"} == {"bank$0", "bank$1"}
    assert fitted["doc"].stops[0, :2].tolist() == [False, True]
    new = split(hetnet.read(["bank", "a river bank"], labels="x,y"))["doc"].tokens
    assert (new[0, 0], new[1, 1]) == (fitted["doc"].tokens[1, 0], fitted["doc"].tokens[0, 1])


def test_expansion_scores_words_and_gives_each_to_one_class():
    counts = torch.zeros(30, 4)
    counts[:10, 0], counts[:16, 1], counts[10:20, 2], counts[:3, 3] = 2, 1, 1, 9
    row, col = counts.nonzero().T
    said = torch.eye(3)[torch.arange(30) // 10]
    scores = _word_scores(Sparse(row, col, counts[row, col], (30, 4)), said)
    assert scores[0][1, 1] == pytest.approx(6 / 16 * np.log(30 / 16) * np.tanh(0.6))
    before = Sparse(torch.arange(3), torch.full((3,), 3), None, (3, 4))
    after = _expanded(before, None, scores, said, 5)
    assert list(zip(after.row.tolist(), after.col.tolist(), strict=True)) == [(0, 0), (0, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize("both_ways", [False, True])
def test_the_han_reads_a_document_alike_in_any_batch(both_ways, device):
    generator = torch.Generator(device).manual_seed(0)
    han, table = (
        initialised(lambda: Han(4, both_ways), generator),
        torch.randn(9, 4, device=device, generator=generator),
    )
    tokens = torch.tensor([[1, 2, 3, -1, -1], [-1] * 5, [4, 5, 6, 7, 0]], device=device)
    texts = Texts(tokens, tokens == 5, torch.zeros(3, 0, device=device))
    alone = [han(table, texts.take(torch.tensor([row]), width)) for row, width in enumerate((3, 1, 5))]
    torch.testing.assert_close(han(table, texts), torch.cat(alone), atol=1e-3, rtol=0)
    last = table[tokens[2, 2:] + 1]
    plain = han.words.project(han.words.gru(last)[0])
    expected = (han.words.attend(plain).softmax(0) * plain).sum(0)
    ours = han.words(torch.cat([table[:2], last]), torch.tensor([0, 0, 1, 1, 1], device=device), 2)[1]
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


def explore_plainly(taxonomy, values):
    """The paper's search for one document."""
    kept, found = {None: 1.0}, set()
    for level in range(taxonomy.depth):
        proposed = {}
        for parent, score in kept.items():
            below = [c for c, ups in enumerate(taxonomy.parents) if (parent in ups or (parent is None and not ups))]
            for child in sorted(below, key=lambda c: -values[c])[: level + 2]:
                proposed[child] = max(proposed.get(child, 0), score * values[child])
        kept = dict(sorted(proposed.items(), key=lambda item: -item[1])[: max((level + 1) ** 2, 2)])
        found |= kept.keys()
    return found


def test_exploration_is_the_papers_search(device, monkeypatch):
    rng = np.random.default_rng(0)
    labels = [{"id": f"c{n}", "parents": []} for n in range(4)]
    labels += [{"id": f"c{n}", "parents": [f"c{p}" for p in rng.choice(n // 3, 1 + n % 2)]} for n in range(4, 90)]
    graph = hetnet.read([f"text {n}" for n in range(30)], labels=labels).to(device)
    values = torch.tensor(rng.uniform(0.1, 1, (30, 90)), dtype=torch.float32)
    monkeypatch.setattr("hetnet.ops.supervise.taxonomy_search.PAIRS", {"cpu": 50, "cuda": 50})
    candidates = ops.Explore(relevance=Table(values=values))(graph).matrix(CANDIDATE)
    for doc in range(30):
        assert set(candidates.col[candidates.row == doc].tolist()) == explore_plainly(
            graph.taxonomy, values[doc].tolist()
        )


def test_core_classes_lead_their_relatives_by_more_than_usual():
    graph = hetnet.read(list("pqrs"), labels=["a > x", "a > y", "b"], examples={"3": "a > y"})
    assert graph.taxonomy.ids == ["a", "a > x", "a > y", "b"]
    values = torch.tensor([[0.5, 0.9, 0.1, 0.2], [0.9, 0.3, 0.2, 0.1], [0.1, 0.3, 0.2, 0.8], [0.5, 0.9, 0.1, 0.9]])
    explored = ops.Explore(relevance=Table(values=values))(graph)
    assert explored[CANDIDATE].lead[:4].tolist() == pytest.approx([0.3, 0.4, -0.8, -0.3])
    assert {label for doc, label in named(explored, CANDIDATE) if doc == "3"} == {"a", "a > y"}
    core = named(ops.PickCoreClasses(positive=False)(explored), CORE)
    assert core == {("0", "a > x"), ("1", "a"), ("2", "a > y"), ("2", "b"), ("3", "a > y")}
    assert named(ops.PickCoreClasses(most=1)(explored), CORE) == core - {("2", "a > y")}
    greedy = ops.Decode()(ops.Explore(relevance=Table(values=values), greedy=True)(graph))
    assert greedy["doc"].label.tolist() == [1, 1, 3, 2]


def test_ten_thousand_classes_are_explored_without_scoring_every_pair():
    paths = [f"a{n // 500} > b{n // 20} > c{n}" for n in range(10_000)]
    graph = hetnet.read([f"text {n}" for n in range(50)], labels=paths)
    generator = torch.Generator().manual_seed(0)
    graph["label"].x = along_paths(graph, torch.randn(len(graph.taxonomy), 64, generator=generator))
    gold = graph.leaves[::200]
    graph["doc"].x = graph["label"].x[gold] / 14
    explore = ops.Explore()
    candidates = explore.fit_transform(graph).matrix(CANDIDATE)
    assert explore.pairs_ == 50 * (20 + 2 * 25 + 4 * 20)
    assert (candidates.col == gold[candidates.row]).sum() >= 48
    shortlist = ops.Explore(relevance=ops.Shortlist(fast=ops.Cosine(), slow=ops.Cosine(), k=4)).fit(graph)
    assert shortlist.pairs_ == 50 * 4 * (1 + 2 + 4)


def test_a_clone_of_a_shortlist_is_fitted_apart(tiny):
    first, second = (ops.Encode(encoder=tiny)(hetnet.read(["bread", "soup"], labels=c)) for c in ("bread,soup", "x,y"))
    explore = ops.Explore(relevance=ops.Shortlist(fast=ops.Cosine(), slow=ops.Cosine(), k=1)).fit(first)
    new = ops.Encode(encoder=tiny)(hetnet.read(["soup soup"], labels="bread,soup"))
    before = explore(new)[CANDIDATE].edge_weight
    explore.clone().fit(second)
    assert torch.equal(explore(new)[CANDIDATE].edge_weight, before)


def test_ancestors_are_positive_and_descendants_are_left_out():
    graph = hetnet.read(["text"], labels=["a > b > c > d", "e"])
    positive, counted = _targets(Sparse(torch.tensor([0]), torch.tensor([2]), None, (1, 5)), graph.ancestry())
    assert (positive.tolist(), counted.tolist()) == ([[1, 1, 1, 0, 0]], [[1, 1, 1, 0, 1]])


def test_phrases_are_frequent_runs_within_a_sentence_and_class_names():
    texts = [f"the neural network of item{n}. Rare thing" for n in range(5)] + [f"filler{n} of it" for n in range(200)]
    graph = ops.MinePhrases(per_document=10)(hetnet.read([*texts, *["The Who"] * 3], labels="the_who,other"))
    assert set(graph["mined_phrase"].name) == {
        *("neural", "network", "neural network", "rare", "thing", "rare thing", "the who")
    }
    assert ("205", "the who") in named(graph, MENTIONS)


def test_pagerank_is_networkxs_in_any_batch(device, monkeypatch):
    rng = np.random.default_rng(0)
    tags = [[f"t{n}" for n in rng.choice(8, 2, replace=False)] for _ in range(40)] + [[]]
    frame = pd.DataFrame(
        {"id": range(41), "text": "x", "tag": tags, "cites": [[str((n + 1) % 40)] for n in range(40)] + [[]]}
    )
    graph = hetnet.read(frame, id="id", metadata="tag", links="cites", labels="a,b").to(device)
    network = nx.Graph([(n, other) for n in range(40) for other in (*tags[n], (n + 1) % 40)])
    reaches = ops.PageRank(k=5, tolerance=1e-7)(graph).matrix(REACHES)
    exact = nx.pagerank(network, 0.85, {7: 1}, tol=1e-10, max_iter=500)
    ours = dict(zip(reaches.col[reaches.row == 7].tolist(), reaches.weight[reaches.row == 7].tolist(), strict=True))
    assert ours == pytest.approx({n: exact[n] for n in sorted(range(40), key=exact.get)[-5:]}, abs=1e-4)
    assert reaches.col[reaches.row == 40].tolist() == [40]
    monkeypatch.setattr("hetnet.ops.link.pagerank.RESIDUALS", {"cpu": 200, "cuda": 200})
    torch.testing.assert_close(ops.PageRank(k=5, tolerance=1e-7)(graph).matrix(REACHES).sums(), reaches.sums())
