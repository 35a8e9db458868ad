"""Clusters are found, counted and nested from the vectors and the metadata."""

import numpy as np
import pandas as pd
import pytest
import torch
from planted import planted
from sklearn.metrics import adjusted_rand_score

import hetnet
from hetnet import ops


def embedded(frame, vectors, device="cpu", **columns):
    graph = hetnet.read(frame, vectors=vectors, **columns).to(torch.device(device))
    graph["doc"].x = torch.nn.functional.normalize(graph["doc"].x)
    return ops.Propagate()(ops.Centre()(graph))


def clusters(graph, **options):
    return ops.Cluster(**options)(ops.LinkNeighbours()(graph))


def agreement(graph, gold):
    return adjusted_rand_score(gold, graph["doc"].cluster.cpu())


def blobs(centres, sizes, noise=1.0):
    gold = np.repeat(np.arange(len(sizes)), sizes)
    vectors = centres[gold] + noise * np.random.default_rng(0).normal(size=(len(gold), centres.shape[1]))
    return pd.DataFrame({"id": [f"d{row}" for row in range(len(gold))]}), vectors, gold


@pytest.mark.parametrize("sizes", [[150, 100], [200, 100, 60, 40, 40], [50] * 11])
def test_the_number_is_found_and_the_largest_comes_first(sizes, device):
    frame, vectors, gold = blobs(7 * np.eye(32), sizes)
    graph = clusters(embedded(frame, vectors, device, id="id"))
    assert graph["doc"].cluster.bincount().tolist() == sizes
    assert agreement(graph, gold) == 1


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_given_number_is_kept(count):
    frame, vectors, _ = blobs(7 * np.eye(32), [60] * 5)
    graph = clusters(embedded(frame, vectors, id="id"), count=count)
    assert graph["doc"].cluster.unique().tolist() == list(range(count)) == list(range(graph["cluster"].num_nodes))


@pytest.mark.parametrize("columns", [{"metadata": "author"}, {"links": "cites"}])
def test_metadata_and_links_reveal_what_the_vectors_blur(columns):
    frame, vectors = planted(0, signal=2)
    alone, joined = (
        agreement(clusters(ops.RemoveFacets()(embedded(frame, vectors, id="id", **given)), count=4), frame.gold)
        for given in ({}, columns)
    )
    assert joined > alone + 0.2


def test_a_tree_joins_related_clusters(device):
    family = np.arange(9) // 3
    frame, vectors, gold = blobs(7 * np.eye(32)[:9] + 9 * np.eye(32)[20 + family], [50] * 9)
    graph = clusters(embedded(frame, vectors, device, id="id"), tree=True)
    parent = graph["cluster"].parent.cpu()
    assert agreement(graph, gold) == 1
    assert adjusted_rand_score(family[gold], parent[graph["doc"].cluster.cpu()]) == 1
    assert parent[9:].tolist() == [-1] * 3


def test_order_copies_and_blanks_change_nothing():
    frame, vectors, gold = blobs(7 * np.eye(32), [90, 60, 40])
    vectors = np.vstack([vectors, np.tile(vectors[0], (60, 1)), np.zeros((5, 32))])
    frame = pd.DataFrame({"id": [f"d{row}" for row in range(len(vectors))]})
    order = np.random.default_rng(0).permutation(len(frame))
    found = clusters(embedded(frame, vectors, id="id"))["doc"].cluster
    shuffled = clusters(embedded(frame.iloc[order].reset_index(drop=True), vectors[order], id="id"))["doc"].cluster
    assert found.tolist() == [*gold, *[0] * 60, *[-1] * 5]
    assert shuffled.tolist() == found[order].tolist()


def test_a_column_that_cuts_across_the_topics_is_removed(device):
    topic, shop = np.divmod(np.arange(12), 4)
    frame, vectors, cell = blobs(6 * np.eye(32)[topic] + 9 * np.eye(32)[10 + shop], [40] * 12)
    graph = embedded(frame.assign(shop=[f"s{own}" for own in shop[cell]]), vectors, device, id="id", metadata="shop")
    assert agreement(clusters(graph, count=3), topic[cell]) < 0.1
    assert agreement(clusters(ops.RemoveFacets()(graph)), topic[cell]) > 0.95


def test_a_column_whose_values_have_their_own_topics_stays():
    shop = np.arange(9) // 3
    frame, vectors, topic = blobs(6 * np.eye(32)[:9] + 6 * np.eye(32)[10 + shop], [40] * 9)
    graph = embedded(frame.assign(shop=[f"s{own}" for own in shop[topic]]), vectors, id="id", metadata="shop")
    assert ops.RemoveFacets().fit(graph).facets_ == []
