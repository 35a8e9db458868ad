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
from hetnet.ops.utils.questions import pick_questions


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
    vectors = fitted.h if "h" in fitted else fitted.x
    rows = pick_questions(vectors, results["score"], order[waiting[order]], examples, count).cpu()
    table = {
        "id": graph.names("doc")[rows.numpy()],
        "text": [text[:OPENING] for text in texts[rows.numpy()]],
        "guess": [model.taxonomy_.ids[label] for label in results["label"][rows].tolist()],
        "confidence": results["confidence"][rows].double().cpu().numpy().round(4),
        "label": None,
    }
    return relabelling_first(model, pd.DataFrame(table), texts, count)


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
