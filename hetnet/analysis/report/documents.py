"""The rows of the report's table."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetnet.analysis.pages import shortened
from hetnet.analysis.report.classes import full_names, short_names
from hetnet.graph.cells import as_text
from hetnet.graph.columns import Values
from hetnet.graph.hetgraph import HetGraph
from hetnet.methods.predictions import Predictions

RANKED = 3
KEPT_LENGTH = 200


def longest_text(lengths: NDArray[np.int64], characters: int) -> int:
    """The greatest length at which all the texts together fit in that many characters."""
    lengths = np.sort(lengths)
    room = (characters - (lengths.cumsum() - lengths)) // np.arange(len(lengths), 0, -1)
    return int(min(room.max(), lengths[-1]))


def table(graph: HetGraph, predictions: Predictions, length: int) -> dict[str, Any]:
    """What `documents.js` reads: a list for each attribute of the documents, with classes as positions."""
    size, taxonomy, schema = len(predictions), predictions.taxonomy, graph.schema
    position = {id: place for place, id in enumerate(taxonomy.ids)}
    frame = predictions.to_frame(top=RANKED)
    columns = {c.name: _lists(c.values(graph.table[c.name]), size) for c in (*schema.metadata, schema.links) if c}
    for name in predictions.kept.columns.difference([*columns, *schema.text, schema.id], sort=False):
        cells = (shortened(as_text(cell), KEPT_LENGTH) for cell in predictions.kept[name].to_numpy(dtype=object))
        columns[name] = [[cell] if cell else [] for cell in cells]
    return {
        "classes": [
            {"name": name, "full": full} for name, full in zip(short_names(taxonomy), full_names(taxonomy), strict=True)
        ],
        "id": predictions.ids.tolist(),
        "text": [text if len(text) <= length else f"{text[:length]}…" for text in graph["doc"].text[:size]],
        "label": predictions.label.tolist(),
        "path": [[position[id] for id in path] for path in frame["labels"]],
        "confidence": frame["confidence"].tolist(),
        "top": [[(position[one["label"]], round(one["score"], 2)) for one in top] for top in frame["top"]],
        "columns": list(columns.items()),
    }


def _lists(values: Values, size: int) -> list[list[str]]:
    names = values.names[values.code].tolist()
    return [names[start:end] for start, end in pairwise(np.searchsorted(values.row, np.arange(size + 1)).tolist())]
