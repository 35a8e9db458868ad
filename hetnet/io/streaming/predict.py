"""Label a file of any length, a batch at a time."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.table.cells import as_texts
from hetnet.graph.table.corpus import join_text
from hetnet.graph.table.schema import Names
from hetnet.io.distributed.model_transfer import with_model
from hetnet.io.distributed.workers import Cluster, connected
from hetnet.io.streaming.notices import Notice, Notices, held_back
from hetnet.io.streaming.validate import Scan, scan
from hetnet.io.tables import Table
from hetnet.io.write import check_output, write_batches
from hetnet.methods import drift
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions, Tally
from hetnet.ops.finish.decode import MOST_CONFIDENT
from hetnet.runtime import progress
from hetnet.storage.paths import PathLike, as_path


def predict_file(
    model: Method,
    docs: Table,
    out: PathLike,
    *,
    keep: Names | None = None,
    ray: str | None = None,
    encoding: str | None = None,
) -> Tally:
    """Label a file of any length in batches, in memory that doesn't grow with the file.

    The result is that of `write(model.predict(read_table(docs)), out)`. All rows are checked before any is labelled.

    Args:
        model: A fitted method.
        docs: Anything that `read_table` takes, usually a file, a folder of Parquet shards or a glob pattern.
        out: The file to write. It is replaced only once all rows are labelled.
        keep: The columns to copy to the output. The default is those that the model was fitted with.
        ray: `local`, or the address of a Ray cluster, whose workers then do the labelling.
        encoding: The encoding of any files that aren't UTF-8.

    Returns:
        A tally whose length is the number of documents, and whose `sizes()` counts them by class.
    """
    if not hasattr(model, "schema_"):
        raise InputError(f"Give a fitted model, as from fit or hetnet.load, not {str(model)[:60]}.")
    check_output(out := as_path(out), [as_path(docs)] if isinstance(docs, str | os.PathLike) else [])
    found = scan(docs, model.schema_, keep, encoding=encoding)
    with connected(ray, model.device) as cluster:
        return write_labels(model, found, out, cluster)


def write_labels(
    model: Method, found: Scan, out: Path, cluster: Cluster | None = None, sample: NDArray[np.int64] | None = None
) -> Tally:
    """Label documents that were scanned. `sample` holds the rows among them that the model was fitted on."""
    label, tally, notices = Labeller(found.schema.keep, sample), Tally(model.taxonomy_), Notices()
    unusual = model.drift()
    if not found.rows:  # the output still gets its header, and the readers' notices are shown
        empty = pd.DataFrame(columns=found.schema.columns, dtype="string")
        results = (label(model, batch) for batch in [*found.batches(), (0, empty)])
    elif cluster:
        results = cluster.run(with_model(model, label), found.batches, found.rows)
    else:
        results = (label(model, batch) for batch in found.batches())

    def frames() -> Iterator[pd.DataFrame]:
        with progress("Labelling", found.rows) as bar:
            for result in results:
                notices.add(result.notices)
                tally.add(result.label, result.confidence)
                unusual.add(torch.tensor(result.label), result.near)
                bar.update(len(result.label))
                yield result.frame
        notices.show(found.rows)
        unusual.warn()

    with closing(results):
        write_batches(frames(), out)
    return tally


class LabelledBatch(NamedTuple):
    """A batch's output rows, and what the summary needs of them."""

    frame: pd.DataFrame
    label: NDArray[np.int64]
    confidence: NDArray[np.float32]
    near: Tensor | None
    notices: list[Notice]


@dataclass(frozen=True)
class Labeller:
    """Labels one batch, in this process or on a cluster's worker."""

    keep: tuple[str, ...]
    sample: NDArray[np.int64] | None

    def __call__(self, model: Method, batch: tuple[int, pd.DataFrame]) -> LabelledBatch:
        start, table = batch
        try:
            with held_back() as notices:
                found = model.predict(table, keep=self.keep)
        except InputError:
            join_text(table, model.schema_, start)  # which names a document that is too long by its row in the file
            raise
        if not model.schema_.id:
            found = replace(found, ids=as_texts(np.arange(start, start + len(table))))
            self._restore_duplicates(model, found, start, table)
        notices = [notice for notice in notices if notice.message != drift.MESSAGE]  # The file is judged as a whole.
        frame = found.to_frame(arrow=True)
        return LabelledBatch(frame, found.label.numpy(), found.confidence.numpy(), found.near, notices)

    def _restore_duplicates(self, model: Method, found: Predictions, start: int, table: pd.DataFrame) -> None:
        """Give identical fitted documents their own results back by row, since one of them may be an example."""
        if self.sample is not None:  # All examples are in the sample, so any other row only looks like one.
            found.confidence.clamp_(max=MOST_CONFIDENT)
        rows = np.arange(len(model.keys_)) if self.sample is None else self.sample
        places = np.arange(*rows.searchsorted([start, start + len(table)]))
        if len(places) and (self.sample is not None or (start and len(places) == len(table))):
            own = rows[places] - start
            keys = build_graph(model.corpus_of(table.iloc[own]), apart=True)["doc"].key
            if torch.equal(keys, model.keys_[places].cpu()):
                results: dict[str, Any] = {
                    name: v[places].cpu() for name, v in model.results_.items() if name != "near"
                }
                fitted = replace(found, **results).calibrated(model.calibration)
                for name in results:
                    getattr(found, name)[own] = getattr(fitted, name)
