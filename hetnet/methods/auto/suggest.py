"""The documents whose labels would teach a model the most."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.corpus import OPENING, join_text, opening_keys
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.auto.update_relabel import relabelling_first
from hetnet.methods.base import Documents, Method
from hetnet.ops.maths import evenly

POOL_DOCUMENTS = 4096  # The suggestions come from a sample of this size.
UNCERTAINTY_POWER = 0.125  # A pick's own uncertainty counts a little, since an expected answer teaches nothing.


def suggest(model: Method, count: int, docs: Documents | None) -> pd.DataFrame:
    """As `Auto.suggest`."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"Ask for at least one document, not {count!r}.")
    graph, results = remembered(model, LABELLED, ("doc", "x"), ("doc", "h")), model.results_
    fitted, examples = graph["doc"], graph[LABELLED].edge_index[0].unique()
    waiting = (results["label"] >= 0).index_fill(0, examples, False)
    texts = _texts(model, docs, fitted.opening)
    if docs is not None and model.schema_.text:
        waiting &= torch.as_tensor(texts != "", device=waiting.device)
    order = model.keys_.argsort()  # By hash, so that row order doesn't matter.
    pool = evenly(order[waiting[order]], max(POOL_DOCUMENTS, 4 * count))
    best = results["score"][pool].amax(1)
    vectors = fitted.h if "h" in fitted else fitted.x
    h, taught = vectors[pool].float(), vectors[evenly(examples, POOL_DOCUMENTS)].float()
    covered = (h @ taught.T).amax(1).clamp_min(0) if len(examples) else torch.zeros_like(best)
    rows = pool[_cover(h, (1 - best) ** 2 + 1e-6, covered, count)].cpu()
    table = {
        "id": graph.names("doc")[rows.numpy()],
        "text": [text[:OPENING] for text in texts[rows.numpy()]],
        "guess": [model.taxonomy_.ids[label] for label in results["label"][rows].tolist()],
        "confidence": results["confidence"][rows].double().cpu().numpy().round(4),
        "label": None,
    }
    return relabelling_first(model, pd.DataFrame(table), texts, count)


def _cover(h: Tensor, uncertainty: Tensor, covered: Tensor, count: int) -> list[int]:
    """Greedy facility location: each pick is the one that most raises the uncertain documents' cosine to a pick."""
    near = (h @ h.T).clamp_(min=0).fill_diagonal_(0)  # A document without neighbours teaches nothing.
    gain, picks = uncertainty @ (near - covered[:, None]).clamp_(min=0), []
    for _ in range(min(count, len(h))):
        picks.append(pick := int((gain * uncertainty**UNCERTAINTY_POWER).argmax()))
        now = torch.maximum(covered, near[pick])
        now[pick] = 1
        rows = (now > covered).nonzero()[:, 0]
        gain -= uncertainty[rows] @ (near[rows].clamp(covered[rows, None], now[rows, None]) - covered[rows, None])
        covered, gain[pick] = now, -torch.inf
    return picks


def _texts(model: Method, docs: Documents | None, openings: Tensor) -> NDArray[np.object_]:
    """The fitted documents' texts, blank where they aren't at hand."""
    if docs is None or not model.schema_.text:
        return model.graph_["doc"].text if hasattr(model, "graph_") else np.full(len(model.keys_), "", object)
    corpus = model.corpus_of(docs, vectors=False)
    texts = join_text(corpus.table, corpus.schema)
    text_of = dict(zip(opening_keys(texts).tolist(), texts, strict=True))
    found = np.array([text_of.get(key, "") for key in openings.tolist()], object)
    if not any(found):
        raise InputError("These aren't the documents that the model was fitted on. Give those, or update it first.")
    return found
