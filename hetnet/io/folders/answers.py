"""`out.txt`, the predictions as the original implementations write them: a line for each document."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.cells import as_list
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.io.folders.lines import ROOT, line_by_line

TESTED = "test.txt:"  # how the ids of LOTClass's test documents begin. Its file has only those
NO_NUMBER, NONE_NUMBER = "-1", "-2"  # among numbers: no label, and the class that `allow_none` adds


def answer_lines(frame: pd.DataFrame, path: Path) -> list[str]:
    """The ids on each document's path, between tabs. That is a number wherever a folder numbers flat classes."""
    if not {"id", "labels", "confidence"} <= set(frame.columns):
        raise InputError(f"Only predictions can be written as plain text. End {path} in .csv, .json or .parquet.")
    paths = [as_list(cell, "") for cell in frame["labels"].iloc[_answered(list(map(str, frame["id"])))]]
    numbers = all(id.isdecimal() or id == NONE.id for found in paths for id in found)
    spelled = {"": NO_NUMBER, NONE.id: NONE_NUMBER} if numbers else {"": ROOT}
    return ["\t".join(spelled.get(id) or " ".join(id.split()) for id in found or [""]) for found in paths]


def read_answers(path: Path, ids: Sequence[str], taxonomy: Taxonomy) -> pd.DataFrame:
    """The table of predictions in an `out.txt` for these documents."""
    found = line_by_line(path, [ids[row] for row in _answered(ids)])
    meant = {ROOT: "", NO_NUMBER: "", NONE_NUMBER: NONE.id}
    paths = [as_list([meant.get(id, id) for id in cells]) for cells in found.values()]
    labels = [_best(cells, taxonomy, f"A class in {path}") for cells in paths]
    return pd.DataFrame({"id": list(found), "label": labels, "labels": paths}, dtype=object)


def _best(ids: list[str], taxonomy: Taxonomy, what: str) -> list[str]:
    """The end of a line's first path, if it has one. Any further paths are less likely."""
    for id, following in pairwise(ids):
        if taxonomy.index(id, what) not in taxonomy.ancestors[taxonomy.index(following, what)]:
            return [id]
    return ids[-1:]


def _answered(ids: Sequence[str]) -> list[int]:
    return [row for row, id in enumerate(ids) if id.startswith(TESTED)] or list(range(len(ids)))
