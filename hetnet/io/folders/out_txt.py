"""`out.txt`, the predictions as the original implementations write them: a line for each document."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_list
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.io.folders.side_files import ROOT, line_by_line
from hetnet.io.tables.serialise import joined, json_cells, run_together

TEST_PREFIX = "test.txt:"  # LOTClass's out.txt holds only the test documents, whose ids begin like this.
CACHED_LINES = 1 << 17
NO_NUMBER, NONE_NUMBER = "-1", "-2"  # among numbers: no label, and the class that `allow_none` adds


def answer_lines(frames: Iterable[pd.DataFrame], path: Path) -> Iterator[str]:
    """Yield a line for each document with the class ids on its path, separated by tabs."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as paths:  # the last row may change every line
        tested, numbers = False, True
        for frame in frames:
            if not {"id", "labels", "confidence"} <= set(frame.columns):
                raise InputError(
                    f"Only predictions can be written as plain text. End {path} in .csv, .json or .parquet."
                )
            answered = frame["id"].astype("string").str.startswith(TEST_PREFIX, na=False).to_numpy(bool)
            if answered.any() and not tested:
                tested, numbers = True, True
                paths.truncate(paths.seek(0))
            cells = json_cells(frame["labels"][answered] if tested else frame["labels"])
            numbers &= all(id.isdecimal() or id == NONE.id for cell in cells.unique().to_pylist() for id in _ids(cell))
            paths.write(run_together(joined([cells, "\n"]), ""))
        spelled = {"": NO_NUMBER, NONE.id: NONE_NUMBER} if numbers else {"": ROOT}

        @lru_cache(CACHED_LINES)
        def line(cell: str) -> str:
            return "\t".join(spelled.get(id) or " ".join(id.split()) for id in _ids(cell) or [""]) + "\n"

        paths.seek(0)
        yield from map(line, paths)


def read_answers(path: Path, ids: Sequence[str], taxonomy: Taxonomy) -> pd.DataFrame:
    """The table of predictions in an `out.txt` for these documents."""
    found = line_by_line(path, [id for id in ids if id.startswith(TEST_PREFIX)] or list(ids))
    meant = {ROOT: "", NO_NUMBER: "", NONE_NUMBER: NONE.id}
    paths = [as_list([meant.get(id, id) for id in cells]) for cells in found.values()]
    labels = [_best(cells, taxonomy, f"A class in {path}") for cells in paths]
    return pd.DataFrame({"id": list(found), "label": labels, "labels": paths}, dtype=object)


def _ids(cell: str) -> list[str]:
    return as_list(json.loads(cell), "")


def _best(ids: list[str], taxonomy: Taxonomy, what: str) -> list[str]:
    """The end of a line's first path, if it has one. Any further paths are less likely."""
    for id, following in pairwise(ids):
        if taxonomy.index(id, what) not in taxonomy.ancestors[taxonomy.index(following, what)]:
            return [id]
    return ids[-1:]
