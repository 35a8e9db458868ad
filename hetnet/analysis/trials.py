"""Timed fits of a method under several seeds, and a record of what was fitted."""

import copy
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from tempfile import TemporaryDirectory
from typing import Any

import torch
import xxhash

from hetnet.analysis.html.jinja import changed_options
from hetnet.cache_folders import cache_in
from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.methods import check_method_name, method_class
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions
from hetnet.ops.component import pack
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import pick_device, quietly


def by_title(methods: Any) -> dict[str, Method]:
    """Build the methods, keyed by title: a method's name, or its class and changed options, without the seed."""
    if not isinstance(methods, Mapping):
        entries = list(methods) if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        titles = Counter(map(_title, entries))
        if twice := [title for title, count in titles.items() if count > 1]:
            raise InputError(f"The method {twice[0]!r} is listed twice. Remove one; `seeds` repeats it.")
        methods = dict(zip(titles, entries, strict=True))
    if not methods:
        raise InputError("There are no methods to compare. Name at least one.")
    return {str(title): _instance(entry) for title, entry in methods.items()}


def trials(model: Method, graph: HetGraph, seeds: list[int], cold: bool) -> Iterator[tuple[Method, Predictions, float]]:
    """For each seed, yield a fitted copy of the model, its predictions, and the seconds that both took.

    If `cold`, the first fit finds the encoder's cache empty. Otherwise a lone seed is fitted once before it is timed.
    """
    with TemporaryDirectory(prefix="hetnet-") as empty, cache_in(empty) if cold else nullcontext():
        _load_encoders(model, graph)
        if not cold and len(seeds) == 1:
            with quietly():
                model.clone().set_params(seed=seeds[0]).fit(graph)
        for position, seed in enumerate(seeds):
            with quietly() if position else nullcontext():
                start = time.perf_counter()
                fitted = model.clone().set_params(seed=seed).fit(graph)
                predictions = fitted.predict(graph)
                seconds = time.perf_counter() - start
            yield fitted, predictions, seconds


def describe_method(model: Method) -> dict[str, Any]:
    """Record a method's class, its options and, once it is fitted, the revisions of its pretrained models."""
    steps = [vars(step) for step in getattr(model, "steps_", ())]
    encoders = {step["source_"]: step.get("revision_") for step in steps if isinstance(step.get("source_"), str)}
    options = {name: pack(value) for name, value in model.get_params().items() if name != "seed"}
    return {"class": type(model).__name__, "options": options, "encoders": encoders}


def describe_setting(graph: HetGraph) -> dict[str, Any]:
    """Record what else the scores and times depend on. `data` is a hash of the documents, examples and classes."""
    given = graph["doc"].key.tolist(), graph[LABELLED].edge_index.tolist(), graph.taxonomy.to_list()
    return {
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "data": xxhash.xxh3_64_hexdigest(repr(given).encode()),
        "documents": graph.num_docs,
        "examples": len(example_ids(graph)),
    }


def example_ids(graph: HetGraph) -> list[str]:
    """Return the ids of the documents that are labelled in the graph."""
    return list(graph["doc"].name[graph[LABELLED].edge_index[0].unique().cpu().numpy()])


def _instance(entry: Any) -> Method:
    model = method_class(entry) if isinstance(entry, str) else entry
    model = model() if isinstance(model, type) and issubclass(model, Method) else model
    if not isinstance(model, Method):
        raise InputError(f"{entry!r} isn't a method. Give a name such as 'auto', or a method such as Auto().")
    return model


def _title(entry: Any) -> str:
    if isinstance(entry, str):
        return check_method_name(entry)
    model = _instance(entry)
    changed = (f"{name}={value!r}" for name, value in changed_options(model).items() if name != "seed")
    return f"{type(model).__name__}({', '.join(changed)})"


def _load_encoders(model: Method, graph: HetGraph) -> None:
    """Load the sentence encoders before the timing, or the first method to use one would pay for loading it."""
    for step in model.steps():
        if isinstance(step, UsesEncoder):
            step, moved = step.clone(), copy.copy(graph).to(pick_device(model.device))
            step.start(moved)
            if step.source_:
                step.open(moved).encode(["."])
