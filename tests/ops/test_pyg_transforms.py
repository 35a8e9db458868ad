"""Operators among PyG's transforms; metapaths; pretrained word vectors."""

import gzip

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.transforms as T
from planted import TREE, accuracy, lettered, planted, planted_graph, worded
from tiny import small_options

import hetnet
from hetnet import ops
from hetnet.analysis.checks.side_effects import fingerprint
from hetnet.graph.keys import CONTAINS, LINKS, PARENT_OF, SIMILAR, to_fitted
from hetnet.io.recipes import parse_settings

AUTHOR = ("doc", "has", "author")
BACK = ("author", "rev_has", "doc")
SMALL = {"dim": 16, "filters": 4, "per_class": 20, "epochs": 1, "self_train_steps": 2}


@pytest.fixture(scope="module")
def graph():
    frame = lettered(0, size=60).assign(cites=[[f"d{row % 5}"] for row in range(60)])
    examples = dict(zip(frame.id[:10], frame.gold[:10], strict=True))
    labels = {"labels": TREE, "examples": examples, "weak_labels": {"d20": frame.gold[20]}}
    return hetnet.read(frame, id="id", metadata="author", links="cites", **labels)


def test_every_operator_works_in_compose(graph, tiny, tmp_path):
    (tmp_path / "words.txt").write_text("bread 1 0\nsoup 0 1\n")
    brief = {"least_steps": 1, "layers": 1}
    recipes = [
        hetnet.Auto(effort="best", encoder=tiny, second_encoder=tiny, rounds=1, multi_label=True).steps(),
        hetnet.WeSHClass(**SMALL).steps(),
        hetnet.MetaCat(word_vectors=tmp_path / "words.txt", **SMALL).steps(),
        hetnet.XClass(**small_options("xclass", tiny) | brief).steps(),
        hetnet.TaxoClass(**small_options("taxoclass", tiny) | brief).steps(),
        hetnet.LOTClass(**small_options("lotclass", tiny) | brief).steps()[:-1],
        hetnet.ConWea(**small_options("conwea", tiny) | {"rounds": 1}).steps(),
        [ops.LinkWords(), ops.PickKeywords(), ops.Retrieve(), ops.TrainGcn(epochs=1, rounds=1)],
        [ops.LinkWords(), ops.PickKeywords(), ops.EmbedWalks(dim=4, walks=1), ops.MatchPrototypes(vectors="z")],
        [ops.MinePhrases(), ops.PageRank(), ops.LinkMetapath(), ops.LoadWordVectors(path=tmp_path / "words.txt")],
    ]
    recipes[0].append(ops.Decode())
    vectors = [ops.Encode(encoder=tiny), ops.Centre(), ops.RemoveFacets(), ops.LinkNeighbours()]
    recipes.append(
        [*vectors, ops.Cluster(count=3), ops.MinePhrases(), ops.NameClusters(encoder=tiny), ops.GaugeCoverage()]
    )
    scoring = [ops.MatchNames(), ops.SelfTrain(rounds=1), ops.Decode()]
    ask = ops.Ask(teacher=lambda request: "music", steps=scoring, budget=1, rounds=1)
    describe = ops.Describe(teacher=lambda request: {"keywords": ["bread"]}, encoder=tiny)
    recipes.append([describe, *vectors, ask, ops.TrainGnn(least_steps=1, epochs=1)])
    mixed = T.Compose([T.ToUndirected(), T.AddMetaPaths([[AUTHOR, BACK]]), T.AddSelfLoops()])
    before = fingerprint(graph)
    optional = {("doc", "candidate"), ("doc", "margin"), ("label", "level")}
    optional |= {("label", "subjects"), ("label", "non_answers")}  # which `Encode` only writes with `contrast`
    for steps in recipes:
        result = T.Compose([mixed, *steps, T.ToDevice("cpu"), T.ToUndirected()])(graph)
        assert isinstance(result, hetnet.HetGraph)
        assert not any(step.state_dict() for step in steps)
        # What a step both writes and optionally reads, it may only be carrying over.
        for key in {key for step in steps for key in step.writes if key not in step.optional_reads} - optional:
            if not {"global", "local", "*"} & set(key):  # These stand for however many node types there are.
                assert key in result.edge_types or key[1] in result[key[0]], key
    assert fingerprint(graph) == before
    used = {type(inner) for steps in recipes for step in steps for inner in (step, getattr(step, "step", step))}
    public = {kind for kind in map(vars(ops).get, ops.__all__) if issubclass(kind, ops.Operator)}
    assert public - used == {ops.Operator, ops.Preparation}
    assert all(kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}(") for kind in public)


def test_fitted_operators_give_their_results_again(graph, repos):
    tagged = hetnet.read(repos[:60], text="description", metadata="topics", labels="a,b")
    for step, source in ((ops.LinkWords(min_count=3), graph), (ops.Encode(), tagged)):
        source.get_node_store("word")
        assert fingerprint(step.fit_transform(source)) == fingerprint(step(source))


def test_transforms_leave_the_taxonomy_and_the_embedding_right(graph):
    both_ways = T.Compose([T.ToUndirected(), T.AddSelfLoops()])(graph)
    assert torch.equal(both_ways.matrix(PARENT_OF).col, graph.matrix(PARENT_OF).col)
    embed = T.Compose([ops.WeighValues(), ops.EmbedNodes(edges={BACK: 1}, dim=4, samples=500)])
    assert torch.equal(embed(both_ways)["author"].z, embed(graph)["author"].z)
    with pytest.raises(hetnet.InputError, match="RemoveIsolatedNodes"):
        T.Compose([T.RemoveIsolatedNodes(), ops.LinkWords()])(hetnet.read(["Rye", "Goal"], labels="a,b"))
    with pytest.raises(hetnet.InputError, match="from_pyg"):
        ops.Centre()(hetnet.to_pyg(graph, encoder=None))


def dense(graph, edge):
    matrix = graph.matrix(edge)
    return matrix @ torch.eye(matrix.shape[1], device=graph.device)


@pytest.mark.parametrize("path", [("doc", "word", "doc"), ("doc", "doc", "author", "doc")])
def test_a_metapath_has_the_chances_of_a_walk(graph, path, device, monkeypatch):
    monkeypatch.setattr("hetnet.ops.link.metapath.WALKS_PER_CHUNK", 500)
    step, graph = ops.LinkMetapath(path=path, k=60), graph.clone().to(device)
    words, author = dense(graph, CONTAINS), dense(graph, AUTHOR)
    hops = [words, words.T] if "word" in path else [dense(graph, LINKS), author, author.T]
    chance = torch.linalg.multi_dot([torch.nn.functional.normalize(hop, p=1) for hop in hops]).fill_diagonal_(0)
    torch.testing.assert_close(dense(step(graph), step.edge), chance / chance.amax(1, keepdim=True).clamp_min(1e-9))


def test_a_hub_stays_small_and_new_documents_attach():
    frame = pd.DataFrame({"text": np.arange(3000).astype(str), "author": ["hub"] * 2998 + ["rare"] * 2})
    step = ops.LinkMetapath(path=("doc", "author", "doc"), k=5)
    edges = step.fit_transform(hetnet.read(frame, metadata="author", labels="a,b")).matrix(("doc", "via_author", "doc"))
    assert edges.lengths.tolist() == [5] * 2998 + [1] * 2
    assert len(edges.col.unique()) > 100
    new = pd.DataFrame({"text": list("xyz"), "author": ["rare", "nobody", "hub"]})
    together, alone = (step(hetnet.read(rows, metadata="author", labels="a,b")) for rows in (new, new[2:]))
    together, alone = together.matrix(to_fitted(step.edge)), alone.matrix(to_fitted(step.edge))
    assert together.lengths.tolist() == [2, 0, 5]
    assert together.col.tolist() == [2998, 2999, *alone.col.tolist()]


class AlongPaths(hetnet.Method):
    def steps(self):
        paths = [ops.LinkMetapath(path=path) for path in (("doc", "author", "doc"), (LINKS, AUTHOR, BACK))]
        paths.append(ops.LinkMetapath(path=(SIMILAR, SIMILAR)))
        first = [ops.Encode(encoder=None), ops.Centre(), ops.LinkNeighbours(), *paths]
        spread = ops.Propagate(edges=[path.edge for path in paths])
        return [*first, spread, ops.MatchNames(), ops.MatchExamples(), ops.SelfTrain(rounds=1)]


def test_a_method_over_metapaths_keeps_the_contract(device):
    assert len(hetnet.check_method(AlongPaths(device=device), vectors=True).step(ops.Propagate).weights_) == 3


def test_new_documents_are_embedded_along_a_metapath(graph):
    path = ops.LinkMetapath(path=("doc", "author", "doc"))
    embed = ops.EmbedNodes(edges={path.edge: 1}, dim=16)
    fitted = embed.fit_transform(path.fit_transform(graph))["doc"].z
    new = embed(path(hetnet.read([{"text": "x", "author": "music-fan-0"}], metadata="author", labels=TREE)))["doc"].z
    assert graph.table.author[int((fitted @ new[0]).argmax())] == "music-fan-0"


def test_vectors_travel_along_metapaths():
    frame, vectors = planted(0)
    graph = ops.Centre()(planted_graph(frame, vectors, metadata="author"))
    ours = [ops.LinkMetapath(path=("doc", "author", "doc")), ops.Propagate(edges=[("doc", "via_author", "doc")])]
    pyg = [T.ToUndirected(), T.AddMetaPaths([[AUTHOR, BACK]]), ops.Propagate(edges=[("doc", "metapath_0", "doc")])]
    right = [(T.Compose(s)(graph)["doc"].h[:, :4].argmax(1) == torch.arange(600) % 4).sum() for s in ([], ours, pyg)]
    assert right[0] + 30 < right[1] == right[2]


@pytest.mark.parametrize(
    ("path", "message"),
    [(("doc", "autor", "doc"), "Did you mean 'author'"), (("doc", "author"), "lead from"), ((AUTHOR, AUTHOR), "lead")],
)
def test_a_wrong_metapath(graph, path, message):
    with pytest.raises(hetnet.HetnetError, match=message):
        ops.LinkMetapath(path=path)(graph)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", b"Rye 9 9\nrye 1 2\n. . . 5 5\nLoaf 3 4\nLOAF 8 8\n"),
        ("word2vec.vec", b"\xef\xbb\xbf3 2\r\nrye 1 2 \r\n\xc3 0 1 \r\nloaf 3e0 4 \r\n\r\n"),
        ("ours.vec.gz", gzip.compress(b"3 2\nuser:goal 7 7\nword:rye 1 2\nword:loaf 3 4\n", mtime=0)),
    ],
)
def test_reading_word_vectors(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    step = ops.LoadWordVectors(path=tmp_path / name)
    words = step.fit_transform(hetnet.read(["Rye loaf", "Goal"], labels="rye,goal"))["word"]
    assert dict(zip(words.name, words.x.tolist(), strict=True)) == {"rye": [1, 2], "loaf": [3, 4], "goal": [0, 0]}
    (tmp_path / name).unlink()
    assert step(hetnet.read(["New loaf"], labels="new,loaf"))["word"].x.tolist() == [[3, 4], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "Line 1"),
        ("A rye loaf\n", "isn't numbers"),
        ("bread 1 2\nsoup 1\n", "Line 2.*2 numbers"),
        ("3 2\nbread 1 2\n", "whole file"),
        ("brot 1 2\n", "none of the documents' words"),
        (None, "Can't read"),
    ],
)
def test_bad_word_vectors(graph, content, message, tmp_path):
    if content is not None:
        (tmp_path / "words.txt").write_text(content)
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.WeSTClass(word_vectors=tmp_path / "words.txt").fit(graph)


def test_word_vectors_teach_what_a_small_corpus_cannot(tmp_path, device):
    frame, path = worded(0, size=60, topical=0.2), tmp_path / "words.vec"
    large = hetnet.read(worded(1, size=2000), labels=TREE)
    hetnet.write_vectors(ops.EmbedNodes(edges={CONTAINS: 1}, dim=24)(large), path, "word")
    graph, options = hetnet.read(frame, labels=TREE), SMALL | {"epochs": 10, "self_train": False, "device": device}
    plain = hetnet.WeSTClass(**options).fit(graph)
    taught = hetnet.WeSTClass(**options, **parse_settings([f"word_vectors={path}"])).fit(graph)
    assert accuracy(taught.predict(graph), frame.gold) > accuracy(plain.predict(graph), frame.gold) + 0.1
    with pytest.raises(hetnet.InputError, match="pretrained vectors"):
        hetnet.write_vectors(taught, path)
    taught.save(tmp_path / "model")
    path.unlink()
    assert hetnet.load(tmp_path / "model").predict(["tennis tennis3"]).to_frame().label.item() == "sport > tennis"
