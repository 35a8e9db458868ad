"""Notice when a step changes its input graph or the process's global state."""

import copy
import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
import xxhash

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Operator


def global_state() -> dict[str, Any]:
    """What a method must leave as it found it."""
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {
        "torch's global random state": [state.tolist() for state in (torch.get_rng_state(), *cuda)],
        "NumPy's global random state": pickle.dumps(np.random.get_state()),
        "Python's global random state": random.getstate(),
        "torch's global settings": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
    }


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Seed the global generators, and put the caller's back afterwards."""
    python, numpy, threads = random.getstate(), np.random.get_state(), torch.get_num_threads()
    with torch.random.fork_rng(range(torch.cuda.device_count())), torch.set_grad_enabled(torch.is_grad_enabled()):
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.manual_seed(seed)
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
            torch.set_num_threads(threads)


def fingerprint(graph: HetGraph) -> dict[str, Any]:
    """A hash of each attribute of the graph, by its name."""
    graph.get_node_store("word")  # building the words is no change
    found = {"table": _digest(graph.table), "taxonomy": graph.taxonomy.to_list()}
    for key, store in (*graph.node_items(), *graph.edge_items()):
        name = key if isinstance(key, str) else " ".join(key)
        found |= {f"{name}.{attribute}": _digest(value) for attribute, value in store.items()}
    return found


def watched(call: Callable[[HetGraph], Any], who: str, faults: list[str]) -> Callable[[HetGraph], Any]:
    """`call`, noting in `faults` what it changes and no call within it has been blamed for."""

    def run(graph: HetGraph) -> Any:
        content, state, known = fingerprint(graph), global_state(), len(faults)
        result = call(graph)
        if len(faults) > known:
            return result
        after = fingerprint(graph)
        if changed := [name for name in content | after if content.get(name) != after.get(name)]:
            faults.append(
                f"{who} changes its input: {', '.join(changed)}. "
                "Assign new tensors to the graph that `learn` and `attach` get, and change none in place."
            )
        if changed := [name for name, value in global_state().items() if value != state[name]]:
            faults.append(
                f"{who} changes {' and '.join(changed)}. Draw from a generator of its own, "
                "such as torch.Generator(graph.device).manual_seed(self.seed), and put settings back."
            )
        return result

    return run


def watch_step(step: Operator, faults: list[str]) -> None:
    """Have the step note in `faults` what it changes while it learns or attaches."""
    name, attach = type(step).__name__, step.attach
    on_copy = watched(lambda graph: attach(copy.copy(graph)), f"{name}.attach", faults)

    def twice(graph: HetGraph) -> None:
        if getattr(step, "fitted_", False):
            on_copy(graph)
        attach(graph)

    step.__dict__.update(fit_transform=watched(step.fit_transform, f"{name}.learn", faults), attach=twice)


def _digest(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        content = value.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
        digest = value.numel() and xxhash.xxh3_64_digest(content.view(torch.uint8).numpy().data)
        return value.device, value.shape, digest
    if isinstance(value, np.ndarray | pd.DataFrame):
        return xxhash.xxh3_64_digest(repr(np.asarray(value).tolist()).encode())
    return value if isinstance(value, str | int) else id(value)
