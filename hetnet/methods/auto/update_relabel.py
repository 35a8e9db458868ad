"""The examples whose class an update has split or removed, as a sheet for the user to fill in."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import as_texts
from hetnet.graph.table.corpus import OPENING
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.base import Method
from hetnet.ops.finish.decode import MOST_CONFIDENT


def waiting_rows(model: Method) -> NDArray[np.int64]:
    """The fitted rows that wait for a new label."""
    return vars(model).get("relabel_", torch.zeros(0, dtype=torch.long)).cpu().numpy()


def set_waiting(model: Method, rows: NDArray[np.int64]) -> None:
    """Make the model remember that these rows wait for a new label."""
    if len(rows):
        vars(model)["relabel_"] = torch.as_tensor(rows, device=model.keys_.device)


def sheet(model: Method, rows: NDArray[np.int64], texts: NDArray[np.object_]) -> pd.DataFrame:
    """These rows in the columns of `suggest`, the least certain first. An example's guess lies within its class."""
    memory, taxonomy = remembered(model, LABELLED), model.taxonomy_
    given, results = memory[LABELLED].edge_index.cpu().numpy(), model.results_
    score = results["score"][rows].double().cpu().numpy() + 1e-30
    leaves = results["candidate"][rows].cpu().numpy() if "candidate" in results else np.array(taxonomy.leaves)
    leaves, inner = np.broadcast_to(leaves, score.shape), ~np.isin(given[1], taxonomy.leaves)
    for row, label in dict(given[:, inner & np.isin(given[0], rows)].T.tolist()).items():
        place = rows.searchsorted(row)
        if any(within := [label in taxonomy.ancestors[leaf] for leaf in leaves[place]]):
            score[place] *= within
    best = leaves[np.arange(len(rows)), score.argmax(1)]
    table = {
        "id": as_texts(memory["doc"].name[rows]),
        "text": [text[:OPENING] for text in texts[rows]],
        "guess": [taxonomy.ids[leaf] for leaf in best],
        "confidence": (score.max(1) / score.sum(1)).clip(max=MOST_CONFIDENT).round(4),
        "label": None,
    }
    return pd.DataFrame(table).sort_values("confidence", kind="stable", ignore_index=True)


def relabelling_first(model: Method, others: pd.DataFrame, texts: NDArray[np.object_], count: int) -> pd.DataFrame:
    """A sheet of `count` rows that begins with the waiting ones. If any text is at hand, theirs must be."""
    rows = waiting_rows(model)
    if not len(rows := rows[texts[rows] != ""] if any(texts) else rows):
        return others
    return pd.concat([sheet(model, rows, texts), others]).drop_duplicates("id", ignore_index=True).head(count)
