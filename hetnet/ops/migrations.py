"""Bring the state of a model that an earlier release saved into today's form, so that it predicts as it did."""

from collections.abc import Callable
from typing import Any

import torch

from hetnet.ops.utils.sentence_encoder import prefix_of

Packed = dict[str, Any]  # a component as `pack` leaves it: its class's name, its `params` and its `state`


def migrated(value: Any, saved_format: int) -> Any:
    """Packed components of that format, in the present one."""
    if saved_format > 3 or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [migrated(item, saved_format) for item in value]
    value = {key: item if key == "$index" else migrated(item, saved_format) for key, item in value.items()}
    if change := FROM_FORMAT_3.get(value.get("$component", "")):
        change(value)
    return value


def _encode(step: Packed) -> None:
    if state := step["state"]:
        second = step["$component"] == "hetnet.Enrich"
        prefix = prefix_of(state["source_"] or "") if second else ""
        state.update(prefix_=prefix, brief_=second, shared_=[])


def _neighbours(step: Packed) -> None:
    if state := step["state"]:
        state["copies_"] = torch.ones_like(state["vectors_"][:, 0])


def _self_train(step: Packed) -> None:
    """All the evidence of the text was multiplied by a gain."""
    if state := step["state"]:
        gain = state.pop("gain_")
        state["anchor_"], state["scales_"] = gain * step["params"]["anchor"], [gain * s for s in state["scales_"]]
        state["own_"] = _times(state["own_"], gain)


def _word_centroids(voter: Packed) -> None:
    if isinstance(table := voter["state"].get("centroids_"), torch.Tensor):
        zeros = {"totals_": table.new_zeros(len(table), 1), "usual_": table.new_zeros(table.shape[1])}
        state = {"weights_": table, "members_": None, **zeros}
        voter["state"]["centroids_"] = [{"$component": "hetnet.Centroids", "params": {}, "state": state}]


def _correction(part: Packed) -> None:
    """The kernel's two terms had factors of their own, and without candidates all examples counted as near."""
    params, state = part["params"], part["state"]
    size = len(state["vectors_"])
    scale, near = size / (size + 7) / params["softness"], 8 if "sums_" in state else size
    sums = state["sums_"] if "sums_" in state else state["weights_"].T @ state["vectors_"]
    state.update(sums_=scale * params["linear"] * sums, cells_=state.get("cells_"))
    state["weights_"] = _times(state["weights_"], scale * params["cubic"])
    part.update({"$component": "hetnet.Correction", "params": {"near": near}})


def _times(table: Any, factor: float) -> Any:
    match table:
        case {"$sparse": [row, col, weight, shape]}:
            return {"$sparse": [row, col, factor * weight, shape]}
    return None if table is None else factor * table


FROM_FORMAT_3: dict[str, Callable[[Packed], None]] = {
    "hetnet.Calibrate": lambda step: step["params"].update(first=0),
    "hetnet.Correction": _correction,
    "hetnet.Encode": _encode,
    "hetnet.Enrich": _encode,
    "hetnet.GaugeFit": lambda step: step["state"].update(judged_=True),
    "hetnet.LinkNeighbours": _neighbours,
    "hetnet.PickCandidates": lambda step: step["state"].update(unnamed_=False),
    "hetnet.Propagate": lambda step: step["params"].update(pseudo_count=3),
    "hetnet.Relation": lambda part: part["params"].update(pseudo_count=2),
    "hetnet.SelfTrain": _self_train,
    "hetnet.SparseCentroids": lambda part: part.update({"$component": "hetnet.Centroids"}),
    "hetnet.SparseCorrection": _correction,
    "hetnet.WordCentroids": _word_centroids,
}
