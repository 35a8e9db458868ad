"""The documents whose labels would teach a model the most."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.table.corpus import OPENING, join_text, opening_keys
from hetnet.methods.base import Documents, Method
from hetnet.ops import Propagate, Remember
from hetnet.ops.maths import evenly

POOL = 4096  # documents that stand for the corpus
OWN = 0.125  # the power of a pick's own doubt: an answer that was expected teaches little


def suggest(model: Method, count: int, docs: Documents | None) -> pd.DataFrame:
    """As `Auto.suggest`."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"Ask for at least one document, not {count!r}.")
    memory, results, h = model.step(Remember), model.results_, model.step(Propagate).vectors_
    examples = memory.examples_[0].unique()
    waiting = (results["label"] >= 0).index_fill(0, examples, False)
    texts = _texts(model, docs)
    if docs is not None and model.schema_.text:
        waiting &= torch.as_tensor(texts != "", device=waiting.device)
    order = model.keys_.argsort()  # by hash: the rows' order doesn't matter
    pool = evenly(order[waiting[order]], max(POOL, 4 * count))
    best = results["score"][pool].amax(1)
    covered = (h[pool] @ h[evenly(examples, POOL)].T).amax(1).clamp_min(0) if len(examples) else torch.zeros_like(best)
    rows = pool[_cover(h[pool], (1 - best) ** 2 + 1e-6, covered, count)].cpu()
    table = {
        "id": memory.ids_[rows.numpy()],
        "text": [text[:OPENING] for text in texts[rows.numpy()]],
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


def _texts(model: Method, docs: Documents | None) -> NDArray[np.object_]:
    """The fitted documents' texts, blank where they aren't at hand."""
    if docs is None or not model.schema_.text:
        return model.graph_["doc"].text if hasattr(model, "graph_") else np.full(len(model.keys_), "", object)
    corpus, wanted = model.corpus_of(docs, vectors=False), model.step(Remember).openings_.tolist()
    texts = join_text(corpus.table, corpus.schema)
    text_of = dict(zip(opening_keys(texts).tolist(), texts, strict=True))
    found = np.array([text_of.get(key, "") for key in wanted], object)
    if not any(found):
        raise InputError("These aren't the documents that the model was fitted on. Give those, or update it first.")
    return found
