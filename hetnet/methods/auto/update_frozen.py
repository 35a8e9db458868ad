"""Give frozen documents their earlier results back after a refit, in the terms of the classes as they are now."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.base import Method
from hetnet.ops.utils.hierarchy import leaves_below

logger = logging.getLogger("hetnet")

ENTRIES_AT_ONCE = 1 << 22  # how many scores are carried over together


@dataclass(frozen=True)
class Published:
    """A model's results for its documents before an update, and which of those are frozen."""

    taxonomy: Taxonomy
    results: dict[str, Tensor]
    labellers: list[str]
    frozen: Tensor

    @classmethod
    def of(cls, model: Method, count: int, freeze: bool | None) -> "Published":
        """The results of the first `count` rows. `freeze` is as in `Auto.update`."""
        if not isinstance(freeze, bool | np.bool_ | None):
            raise InputError(f"`freeze` takes True or False, not {freeze!r}.")
        frozen = torch.arange(count if freeze else 0, device=model.keys_.device)
        frozen = vars(model).get("frozen_", frozen) if freeze is None else frozen
        results = {name: value[:count] for name, value in model.results_.items()}
        return cls(model.taxonomy_, results, list(model.labellers_["source"]), frozen)

    def restore(self, model: Method, moved: NDArray[np.int64], released: NDArray[np.bool_]) -> int:
        """Overwrite the refitted model's results for the rows that stay frozen, and count those."""
        graph, new = model.graph_, dict(model.results_)
        rows = self.frozen[~torch.as_tensor(released, device=graph.device)[self.frozen]]
        classes, before = rows.new_tensor([*moved.tolist(), -1]), self.results["label"][rows]
        if (homeless := (before >= 0) & (classes[before] < 0)).any():
            logger.warning("%s frozen documents are labelled anew, as their class is gone.", f"{homeless.sum():,}")
        if not len(rows := rows[~homeless]):
            return 0
        old = {name: value[rows] for name, value in self.results.items()}
        kept = {"label": classes[old["label"]], "confidence": old["confidence"], "path": old["path"]}
        if np.array_equal(moved, np.arange(len(moved))) and self.taxonomy.parents == graph.taxonomy.parents:
            same_layout = old["score"].shape[1] == new["score"].shape[1] and ("candidate" in old) == (
                "candidate" in new
            )
        else:
            same_layout, kept["path"] = False, _paths(old["label"], old["path"], self.taxonomy, graph.taxonomy, moved)
        if same_layout:
            kept |= {name: old[name] for name in ("score", "candidate") if name in old}
        else:
            parts = rows.split(ENTRIES_AT_ONCE // new["score"].shape[1] + 1)
            scores = [self._scores(graph, part, classes) for part in parts]
            kept |= {name: torch.cat([part[name] for part in scores]) for name in ("score", "candidate") if name in new}
        if "labeller" in new:
            sources = rows.new_tensor([*pd.Index(model.labellers_["source"]).get_indexer(self.labellers).tolist(), -1])
            kept["labeller"] = sources[old.get("labeller", torch.full_like(rows, -1))]
        width = max(kept["path"].shape[1], new["path"].shape[1])
        for results in (kept, new):
            results["path"] = F.pad(results["path"], (0, width - results["path"].shape[1]), value=-1)
        new |= {name: new[name].index_copy(0, rows, value.to(new[name].dtype)) for name, value in kept.items()}
        graph["doc"].update({name: value for name, value in new.items() if name != "labeller"})
        model.results_, vars(model)["frozen_"] = new, rows
        return len(rows)

    def _scores(self, graph: HetGraph, rows: Tensor, classes: Tensor) -> dict[str, Tensor]:
        """The earlier probabilities over the new leaves. Those of a split class are shared as the new fit has them."""
        docs = graph["doc"]
        old = _as_matrix(self.results["score"], self.results.get("candidate"), rows, self.taxonomy)
        new = _as_matrix(docs.score, docs.get("candidate"), rows, graph.taxonomy)
        below = leaves_below(graph).rows(classes[old.col])  # a row for each earlier score
        row, leaf = old.row[below.row], graph.leaves[below.col]
        weight = old.weight[below.row] * below.weighted(new.at(row, leaf) + 1e-9).normalised().weight
        # The new candidates join with no weight, so that every row has enough of them.
        entries = torch.cat([row, new.row]), torch.cat([leaf, new.col]), torch.cat([weight, 0 * new.weight])
        found = Sparse(*entries, new.shape).merged()
        found = found.entries(found.weight.argsort(descending=True, stable=True))
        rank = torch.arange(len(found.col), device=graph.device) - found.starts[found.row]
        found = found.where(rank < docs.score.shape[1]).merged().normalised()
        return {"score": found.weight.view(len(rows), -1), "candidate": found.col.view(len(rows), -1)}


def _as_matrix(score: Tensor, candidate: Tensor | None, rows: Tensor, taxonomy: Taxonomy) -> Sparse:
    """The scores of these rows, shaped [rows, classes]."""
    classes = rows.new_tensor(taxonomy.leaves).expand(len(rows), -1) if candidate is None else candidate[rows].long()
    row = torch.arange(len(rows), device=rows.device).repeat_interleave(score.shape[1])
    return Sparse(row, classes.flatten(), score[rows].flatten(), (len(rows), len(taxonomy)))


def _paths(label: Tensor, path: Tensor, old: Taxonomy, new: Taxonomy, moved: NDArray[np.int64]) -> Tensor:
    """The paths to the same classes in the new taxonomy, by the same parents wherever those are still parents."""
    distinct, kind = np.unique(torch.cat([label[:, None], path], 1).cpu().numpy(), axis=0, return_inverse=True)
    found = []
    for first, *steps in distinct.tolist():
        steps = [step for step in steps if step >= 0]
        above, passed = {up for step in steps for up in old.ancestors[step]}, set(moved[steps].tolist())
        walked: list[int] = []
        for end in [first, *(step for step in steps if step not in above)]:
            upwards = [int(moved[end])] if end >= 0 and moved[end] >= 0 else []
            while upwards and (parents := new.parents[upwards[-1]]):
                upwards.append(next((parent for parent in parents if parent in passed), parents[0]))
            walked += upwards[::-1]
        found.append(list(dict.fromkeys(walked)))
    width = max(map(len, found))
    return path.new_tensor([steps + [-1] * (width - len(steps)) for steps in found])[torch.as_tensor(kind.ravel())]
