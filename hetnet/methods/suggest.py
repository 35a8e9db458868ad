"""The documents whose labels would teach a model the most."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.methods.base import Documents, Method
from hetnet.ops import Propagate, Remember
from hetnet.ops.maths import evenly

POOL = 4096  # documents that stand for the corpus
OWN = 0.5  # the power of a pick's own doubt: an answer that was expected teaches little
SHOWN = 2000  # characters of each text


def suggest(model: Method, count: int, docs: Documents | None) -> pd.DataFrame:
    """As `Auto.suggest`."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"Ask for at least one document, not {count!r}.")
    memory, results, h = model.step(Remember), model.results_, model.step(Propagate).vectors_
    examples = memory.examples_[0].unique()
    waiting = (results["label"] >= 0).index_fill(0, examples, False)
    order = model.keys_.argsort()  # by hash: the rows' order doesn't matter
    pool = evenly(order[waiting[order]], max(POOL, 4 * count))
    best = results["score"][pool].amax(1)
    covered = (h[pool] @ h[evenly(examples, POOL)].T).amax(1).clamp_min(0) if len(examples) else torch.zeros_like(best)
    rows = pool[_cover(h[pool], 1 - best + 1e-6, covered, count)].cpu()
    table = {
        "id": memory.ids_[rows.numpy()],
        "text": _texts(model, docs, rows),
        "guess": [model.taxonomy_.ids[label] for label in results["label"][rows].tolist()],
        "confidence": results["confidence"][rows].double().cpu().numpy().round(4),
        "label": None,
    }
    return pd.DataFrame(table)


def _cover(h: Tensor, doubt: Tensor, covered: Tensor, count: int) -> list[int]:
    """Greedy facility location: each pick is the one that most raises the doubtful documents' cosine to a pick."""
    near = (h @ h.T).clamp_(min=0).fill_diagonal_(0)  # a loner teaches nothing
    gain, picks = doubt @ (near - covered[:, None]).clamp_(min=0), []
    for _ in range(min(count, len(h))):
        picks.append(pick := int((gain * doubt**OWN).argmax()))
        now = torch.maximum(covered, near[pick])
        now[pick] = 1
        rows = (now > covered).nonzero()[:, 0]
        gain -= doubt[rows] @ (near[rows].clamp(covered[rows, None], now[rows, None]) - covered[rows, None])
        covered, gain[pick] = now, -torch.inf
    return picks


def _texts(model: Method, docs: Documents | None, rows: Tensor) -> list[str]:
    """The openings of those fitted documents, blank where they aren't at hand."""
    graph = getattr(model, "graph_", None) if docs is None else docs
    if graph is None or not model.schema_.text:
        return [""] * len(rows)
    if not isinstance(graph, HetGraph) and model.schema_.id:
        corpus = model.corpus_of(graph, vectors=False)
        found = pd.Index(corpus.ids).get_indexer(model.step(Remember).ids_[rows.numpy()])
        texts = build_graph(corpus, apart=True)["doc"].text
    else:
        graph = graph if isinstance(graph, HetGraph) else build_graph(model.corpus_of(graph, vectors=False), apart=True)
        row_of = dict(zip(graph["doc"].key.tolist(), range(graph.num_docs), strict=True))
        found, texts = np.array([row_of.get(key, -1) for key in model.keys_[rows].tolist()], int), graph["doc"].text
    if docs is not None and len(found) and (found < 0).all():
        raise InputError("These aren't the documents that the model was fitted on. Give those, or update it first.")
    return [text[:SHOWN] for text in np.append(texts, "")[found]]
