"""Compare several methods, each with several seeds, on one graph."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

import hetnet
from hetnet.analysis.evaluation import evaluate
from hetnet.errors import HetnetError, InputError, suggest
from hetnet.graph.table.schema import Names, as_names
from hetnet.io.labels.examples import Labelled
from hetnet.methods import BASELINES

logger = logging.getLogger("hetnet")

Entry: TypeAlias = "str | hetnet.Method | type[hetnet.Method]"

DEFAULT_METHODS = ("auto", *BASELINES)
DEFAULT_METRICS = ("accuracy", "macro_f1")


def compare(
    graph: "hetnet.HetGraph",
    gold: Labelled | Sequence[Any],
    methods: "Entry | Iterable[Entry] | Mapping[str, Entry]" = DEFAULT_METHODS,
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
    from hetnet.analysis import trials
    from hetnet.runtime import pick_device, quietly

    if not isinstance(graph, hetnet.HetGraph):
        raise InputError(f"`compare` takes a graph, not {type(graph).__name__}. Build one with hetnet.read.")
    seeds, metrics, models = _check_seeds(seeds), as_names(metrics), trials.by_title(methods)
    for model, seed in product(models.values(), seeds):
        model.clone().set_params(seed=seed).check_params()
        pick_device(model.device)
    # Scoring a constant answer finds what is wrong with the gold labels before any method has run.
    ids = graph["doc"].name[~graph["doc"].extra.cpu().numpy()]
    constant = pd.DataFrame({"id": ids, "label": graph.taxonomy.ids[0], "confidence": 0.5}, graph.frame_index)
    constant["source"] = np.where(constant["id"].isin(trials.example_ids(graph)), "example", "model")
    checked = evaluate(constant, gold, labels=graph.taxonomy)
    if unknown := [name for name in metrics if name not in checked]:
        raise InputError(f"There is no metric {unknown[0]!r}. {suggest(unknown[0], checked)}")

    rows, runs, descriptions = {}, [], {}
    for title, model in models.items():
        logger.info("Running %s.", title)
        if model.seed != type(model).seed and seeds != [model.seed]:
            message = "%s runs with the seeds %s, not its own. Give seeds=[%s] for that."
            logger.warning(message, title, seeds, model.seed)
        method_runs, note, descriptions[title] = [], "", trials.describe_method(model)
        try:
            for fitted, predictions, seconds in trials.trials(model, graph, seeds, cold):
                with quietly():
                    scores = evaluate(predictions, gold)
                method_runs.append({"method": title, "seed": fitted.seed, "seconds": seconds, **scores})
                descriptions[title] = trials.describe_method(fitted)
        except HetnetError as error:
            method_runs, note = [], str(error)
        rows[title] = _summary(method_runs, metrics, cold) | {"note": note}
        runs += method_runs
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    setting = {"scored": checked.documents, "seeds": seeds, "cold": cold, "methods": descriptions}
    table.attrs = {"origin": {"hetnet": hetnet.__version__, **trials.describe_setting(graph), **setting}, "runs": runs}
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
