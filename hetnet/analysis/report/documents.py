"""The rows of the report's table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetnet.analysis.class_scores import likeliest, some
from hetnet.analysis.html.jinja import shortened
from hetnet.analysis.label_sets import Indices
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.cells import as_text
from hetnet.graph.table.columns import Values
from hetnet.methods.predictions import DIGITS, Predictions

TOP_CLASSES = 3
KEPT_CELL_CHARACTERS = 200


def longest_text(lengths: NDArray[np.int64], characters: int) -> int:
    """Find the greatest length to cut texts at, so that together they fit in `characters`."""
    lengths = np.sort(lengths)
    room = (characters - (lengths.cumsum() - lengths)) // np.arange(len(lengths), 0, -1)
    return int(min(room.max(), lengths[-1]))


def chosen(confidence: NDArray[np.float32], named: Sequence[int], most: int) -> Indices:
    """Choose up to `most` rows: half are the least certain, then come the `named` rows, then a random sample."""
    rank = 3 + np.random.default_rng(0).random(len(confidence))
    rank[np.array(named, int)] = 2
    rank[np.argsort(confidence, kind="stable")[: most // 2]] = 1
    return np.sort(np.argsort(rank, kind="stable")[:most])


def table(graph: HetGraph, predictions: Predictions, rows: Indices, length: int) -> dict[str, Any]:
    """Build the data that `documents.js` reads: a list for each attribute, with classes as indices."""
    predictions, cells, schema = some(predictions, rows), graph.table.iloc[rows], graph.schema
    columns = {c.name: _lists(c.values(cells[c.name]), len(rows)) for c in schema.linked}
    for name in predictions.kept.columns.difference([*columns, *schema.text, schema.id], sort=False):
        kept = (
            shortened(as_text(cell), KEPT_CELL_CHARACTERS) for cell in predictions.kept[name].to_numpy(dtype=object)
        )
        columns[name] = [[cell] if cell else [] for cell in kept]
    best, score = likeliest(predictions, TOP_CLASSES)
    ranked = zip(best.tolist(), score.astype(float).round(2).tolist(), strict=True)
    return {
        "id": predictions.ids.tolist(),
        "text": [text if len(text) <= length else f"{text[:length]}…" for text in graph["doc"].text[rows]],
        "label": predictions.label.tolist(),
        "path": [[step for step in path if step >= 0] for path in predictions.path.tolist()],
        "confidence": predictions.confidence.double().numpy().round(DIGITS).tolist(),
        "top": [[pair for pair in zip(*row, strict=True) if pair[0] >= 0] for row in ranked],
        "columns": list(columns.items()),
    }


def _lists(values: Values, size: int) -> list[list[str]]:
    names = values.names[values.code].tolist()
    return [names[start:end] for start, end in pairwise(np.searchsorted(values.row, np.arange(size + 1)).tolist())]
