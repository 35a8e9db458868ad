"""The `documents` of a class join the graph as examples that have their own text, and get no output."""

import logging

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.corpus import Corpus, select_columns

PREFIX = " class document "  # No id of a user's begins with a space.


def are_class_documents(graph: HetGraph) -> NDArray[np.bool_]:
    """Mark the documents that came from a class's `documents`."""
    found = graph["doc"].extra.cpu().numpy().copy()
    found[found] = [name.startswith(PREFIX) for name in graph["doc"].name[found]]
    return found


def illustrated(graph: HetGraph) -> set[int]:
    """The classes whose documents are in the graph."""
    row, label = graph[LABELLED].edge_index.cpu().numpy()
    return set(label[are_class_documents(graph)[row]].tolist())


def add_class_documents(graph: HetGraph) -> None:
    """Add a node for each of the classes' documents, unless their class has such nodes already."""
    labels, schema = graph.taxonomy.labels, graph.schema
    done = illustrated(graph) if any(label.documents for label in labels) else set()
    if not (pairs := [(text, own) for own, label in enumerate(labels) if own not in done for text in label.documents]):
        return
    if schema.vectors or not schema.text:
        logging.getLogger("hetnet").info("The classes' documents are left out, since hetnet encodes no text here.")
        return
    docs, size = graph["doc"], graph.num_docs
    last = max((int(name.removeprefix(PREFIX)) for name in docs.name[are_class_documents(graph)]), default=0)
    ids = np.array([f"{PREFIX}{last + 1 + place}" for place in range(len(pairs))], object)
    table = select_columns(pd.DataFrame({schema.text[0]: [text for text, _ in pairs]}, dtype=object), schema)
    added = build_graph(Corpus(table, schema, graph.taxonomy, ids, extra=len(ids)))["doc"]
    graph.drop_words()
    for name, value in docs.items():
        if isinstance(value, torch.Tensor) and value.shape[:1] == (size,):
            blank = value.new_full((len(ids), *value.shape[1:]), -1 if name in ("row", "earlier") else 0)
            docs[name] = torch.cat([value, added.get(name, blank).to(value.device)])
        elif isinstance(value, np.ndarray | list) and len(value) == size:
            docs[name] = np.concatenate([np.asarray(value, object), added.get(name, np.full(len(ids), None))])
    docs.num_nodes = size + len(ids)
    edges = torch.tensor([[size + place, label] for place, (_, label) in enumerate(pairs)], device=graph.device)
    graph.add_edges(LABELLED, torch.cat([graph[LABELLED].edge_index, edges.T], 1))
    graph.table = pd.concat([graph.table.astype(object), table], ignore_index=True)
