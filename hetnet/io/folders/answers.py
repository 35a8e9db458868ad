"""`out.txt`, the predictions as the original implementations write them: a line for each document."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.cells import as_list
from hetnet.io.folders.lines import ROOT, line_by_line

TESTED = "test.txt:"  # how the ids of LOTClass's test documents begin. Its file has only those
NO_NUMBER = "-1"


def answer_lines(frame: pd.DataFrame, path: Path) -> list[str]:
    """The ids on each document's path, between tabs. That is a number wherever a folder numbers flat classes."""
    if not {"id", "labels", "confidence"} <= set(frame.columns):
        raise InputError(f"Only predictions can be written as plain text. End {path} in .csv, .json or .parquet.")
    paths = [as_list(cell, "") for cell in frame["labels"].iloc[_answered(list(map(str, frame["id"])))]]
    nothing = NO_NUMBER if all(id.isdecimal() for found in paths for id in found) else ROOT
    return ["\t".join(" ".join(id.split()) for id in found) or nothing for found in paths]


def read_answers(path: Path, ids: Sequence[str]) -> pd.DataFrame:
    """The table of predictions in an `out.txt` for these documents."""
    found = line_by_line(path, [ids[row] for row in _answered(ids)])
    paths = [[id for id in cells if id not in (ROOT, NO_NUMBER)] for cells in found.values()]
    return pd.DataFrame({"id": list(found), "label": [cells[-1:] for cells in paths], "labels": paths}, dtype=object)


def _answered(ids: Sequence[str]) -> list[int]:
    return [row for row, id in enumerate(ids) if id.startswith(TESTED)] or list(range(len(ids)))
