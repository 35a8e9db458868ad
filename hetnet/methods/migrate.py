"""Saved state of an earlier format, as the present one would hold it."""

from typing import Any

import torch


def migrated(node: Any, version: int, device: torch.device) -> Any:
    """The packed state, brought up from that format. Predictions stay the same."""
    if isinstance(node, list):
        return [migrated(item, version, device) for item in node]
    if not isinstance(node, dict) or "$index" in node:
        return node
    node = {key: migrated(item, version, device) for key, item in node.items()}
    if version < 2 and "$component" in node:
        _from_1(node["$component"], node["params"], node["state"], device)
    return node


def _from_1(component: str, params: dict[str, Any], state: dict[str, Any], device: torch.device) -> None:
    if component == "hetnet.SelfTrain":
        params |= {"neighbours": 0.0, "metadata_doubt": 1.0, "skew": 0.0, "softness": 0.5}
    match component if state else None:
        case "hetnet.MatchExamples":
            state["bias_"] = 0 * state["trust_"]
        case "hetnet.Calibrate":
            state |= {"powers_": [state.pop("power_")] * 2, "slope_": 1.0, "intercepts_": torch.zeros(1, device=device)}
        case "hetnet.SelfTrain":
            reliance, voters = state.pop("reliance_"), zip(state["voters_"], state.pop("spreads_"), strict=True)
            state["scales_"] = [reliance * voter["params"]["weight"] / spread for voter, spread in voters]
            state["gain_"] = 3 / float(state.pop("spread_"))
            state["offset_"] = params["priors"] * state["shares_"].log()
            state["closed_"], state["correction_"] = state["shares_"] < 0, None
