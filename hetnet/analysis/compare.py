"""Compare several methods on one graph, by timed fits with several seeds."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import product
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
import xxhash

import hetnet
from hetnet.analysis.evaluation import evaluate
from hetnet.analysis.html.jinja import changed_options
from hetnet.cache_folders import cache_in
from hetnet.errors import HetnetError, InputError, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, WEAK
from hetnet.graph.table.schema import Names, as_names
from hetnet.graph.taxonomy import check_classes_given
from hetnet.io.labels.examples import Labelled
from hetnet.methods import BASELINES, check_method_name, method_class
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions
from hetnet.ops.component import pack
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import pick_device, quietly

logger = logging.getLogger("hetnet")

Entry = str | Method | type[Method]

DEFAULT_METHODS = ("auto", *BASELINES)
DEFAULT_METRICS = ("accuracy", "macro_f1")


def compare(
    graph: HetGraph,
    gold: Labelled | Sequence[Any],
    methods: Entry | Iterable[Entry] | Mapping[str, Entry] = DEFAULT_METHODS,
    seeds: int | Iterable[int] = 3,
    *,
    metrics: Names = DEFAULT_METRICS,
    cold: bool = True,
) -> pd.DataFrame:
    """Fit each method with each seed, and score it on the documents that aren't examples.

    Args:
        graph: The documents, classes and examples. Every method gets the same graph.
        gold: The true labels, in any form that `evaluate` takes.
        methods: Method names or unfitted methods, which are copied. In a dictionary, the keys are the rows' titles.
        seeds: The seeds, or how many to use, counting from 0. They replace each method's own seed.
        metrics: The names of the scores of `evaluate` to report.
        cold: Whether each method begins with an empty encoder cache, so that none gains from another's work.
            If false, all methods use your cache, and the table has no column `seconds`.

    Returns:
        A row for each method, with each metric's mean and standard deviation (`accuracy`, `accuracy_std`), the
            `seconds` of the first fit and prediction, the mean `cached_seconds` of the later ones, and a `note` if the
            method couldn't run. `attrs["runs"]` lists every run, and `attrs["origin"]` records the options, the
            versions and a hash of the data.
    """
    if not isinstance(graph, HetGraph):
        raise InputError(f"`compare` takes a graph, not {type(graph).__name__}. Build one with hetnet.read.")
    check_classes_given(graph.taxonomy)
    seeds, metrics, models = _check_seeds(seeds), as_names(metrics), _by_title(methods)
    for model, seed in product(models.values(), seeds):
        model.clone().set_params(seed=seed).check_params()
        pick_device(model.device)
    # Scoring a constant answer finds what is wrong with the gold labels before any method has run.
    ids = graph["doc"].name[~graph["doc"].extra.cpu().numpy()]
    constant = pd.DataFrame({"id": ids, "label": graph.taxonomy.ids[0], "confidence": 0.5}, graph.frame_index)
    examples = graph[LABELLED].edge_index[0].unique().cpu().numpy()
    constant["source"] = np.where(constant["id"].isin(graph["doc"].name[examples]), "example", "model")
    checked = evaluate(constant, gold, labels=graph.taxonomy)
    if unknown := [name for name in metrics if name not in checked]:
        raise InputError(f"There is no metric {unknown[0]!r}. {suggest(unknown[0], checked)}")

    rows, runs, descriptions = {}, [], {}
    for title, model in models.items():
        logger.info("Running %s.", title)
        if model.seed != type(model).seed and seeds != [model.seed]:
            message = "%s runs with the seeds %s, not its own. Give seeds=[%s] for that."
            logger.warning(message, title, seeds, model.seed)
        method_runs, note, descriptions[title] = [], "", _describe_method(model)
        try:
            for fitted, predictions, seconds in _trials(model, graph, seeds, cold):
                with quietly():
                    scores = evaluate(predictions, gold)
                method_runs.append({"method": title, "seed": fitted.seed, "seconds": seconds, **scores})
                descriptions[title] = _describe_method(fitted)
        except HetnetError as error:
            method_runs, note = [], str(error)
        rows[title] = _summary(method_runs, metrics, cold) | {"note": note}
        runs += method_runs
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    data: tuple[Any, ...] = graph["doc"].key.tolist(), graph[LABELLED].edge_index.tolist(), graph.taxonomy.to_list()
    if WEAK in graph.edge_types:
        data += graph[WEAK].edge_index.tolist(), graph[WEAK].labeller.tolist()
    origin = {
        "hetnet": hetnet.__version__,
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "data": xxhash.xxh3_64_hexdigest(repr(data).encode()),
        "documents": graph.num_docs,
        "examples": len(examples),
    }
    setting = {"scored": checked.documents, "seeds": seeds, "cold": cold, "methods": descriptions}
    table.attrs = {"origin": origin | setting, "runs": runs}
    return table


def _summary(runs: list[dict[str, Any]], metrics: Sequence[str], cold: bool) -> dict[str, float]:
    table = pd.DataFrame(runs, columns=[*metrics, "seconds"], dtype=float)
    row: dict[str, float] = {}
    seconds = table["seconds"]
    for name in metrics:
        row |= {name: table[name].mean(), f"{name}_std": table[name].std()}
    if cold:
        row["seconds"] = seconds[:1].mean()
    return row | {"cached_seconds": (seconds[1:] if cold or len(seconds) > 1 else seconds).mean()}


def _check_seeds(seeds: int | Iterable[int]) -> list[int]:
    found = list(seeds) if isinstance(seeds, Iterable) else list(range(seeds)) if isinstance(seeds, Integral) else []
    if not found or not all(isinstance(seed, Integral) for seed in found):
        raise InputError(f"The seeds are {seeds!r}. Give how many, from 1, or a list of whole numbers.")
    return list(dict.fromkeys(map(int, found)))


def _by_title(methods: Any) -> dict[str, Method]:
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


def _trials(
    model: Method, graph: HetGraph, seeds: list[int], cold: bool
) -> Iterator[tuple[Method, Predictions, float]]:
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


def _describe_method(model: Method) -> dict[str, Any]:
    """Record a method's class, its options and, once it is fitted, the revisions of its pretrained models."""
    steps = [vars(step) for step in getattr(model, "steps_", ())]
    encoders = {step["source_"]: step.get("revision_") for step in steps if isinstance(step.get("source_"), str)}
    options = {name: pack(value) for name, value in model.get_params().items() if name != "seed"}
    return {"class": type(model).__name__, "options": options, "encoders": encoders}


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
