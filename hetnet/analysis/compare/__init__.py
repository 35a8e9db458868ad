"""Compare several methods on one or more corpora, by timed fits with several seeds."""

import copy
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import product
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch

import hetnet
from hetnet.analysis.compare.entries import Entries, by_title
from hetnet.analysis.compare.settings import Corpora, Setting, settings_of
from hetnet.analysis.evaluation import evaluate
from hetnet.cache_folders import cache_in
from hetnet.errors import HetnetError, InputError, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.schema import Names, as_names
from hetnet.io.labels.examples import Labelled
from hetnet.methods import DEFAULT_METHODS
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions
from hetnet.ops.component import pack
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import pick_device, quietly

logger = logging.getLogger("hetnet")

DEFAULT_METRICS = ("accuracy", "macro_f1")


def compare(
    graph: HetGraph | Corpora,
    gold: Labelled | Sequence[Any] | None = None,
    methods: Entries = DEFAULT_METHODS,
    seeds: int | Iterable[int] = 3,
    *,
    shots: int | Iterable[int] | None = None,
    metrics: Names = DEFAULT_METRICS,
    cold: bool = True,
) -> pd.DataFrame:
    """Fit each method with each seed, and score it on the documents that aren't examples.

    Args:
        graph: The documents, classes and examples; or several corpora, as `{name: (graph, gold)}`.
        gold: The true labels of a single graph, in any form that `evaluate` takes.
        methods: Method names or unfitted methods, which are copied. In a dictionary, the keys are the rows' titles.
        seeds: The seeds, or how many to use, counting from 0. They replace each method's own seed.
        shots: How many documents of each leaf class become the examples in place of the graph's own, though never more
            than half of them; or a list of such numbers. Each seed draws its own from the gold labels, and every
            method gets the same ones.
        metrics: The names of the scores of `evaluate` to report.
        cold: Whether each row begins with an empty encoder cache, so that none gains from another's work.
            If false, all methods use your cache, and the table has no column `seconds`.

    Returns:
        A row for each method, with each metric's mean and standard deviation (`accuracy`, `accuracy_std`), the
            `seconds` of the first fit and prediction, the mean `cached_seconds` of the later ones, and a `note` if the
            method couldn't run. Several corpora add the level `corpus` to the index, and a list of shots adds `shots`.
            `attrs["runs"]` lists every run, and `attrs["origin"]` records the options, the versions and a hash of the
            data. If the index has several levels, what differs between them is listed in the origin's `settings`.
    """
    seeds, metrics, models = _check_seeds(seeds), as_names(metrics), by_title(methods)
    for model, seed in product(models.values(), seeds):
        model.clone().set_params(seed=seed).check_params()
        pick_device(model.device)
    settings, origins = list(settings_of(graph, gold, shots, seeds)), list[dict[str, Any]]()
    for setting in settings:
        checked = setting.trial_scores()
        if unknown := [name for name in metrics if name not in checked]:
            raise InputError(f"There is no metric {unknown[0]!r}. {suggest(unknown[0], checked)}")
        origins.append(setting.levels | setting.origin() | {"scored": checked.documents, "methods": {}})
    for title, model in models.items():
        if model.seed != type(model).seed and seeds != [model.seed]:
            message = "%s runs with the seeds %s, not its own. Give seeds=[%s] for that."
            logger.warning(message, title, seeds, model.seed)

    rows, runs = [], []
    for (setting, origin), (title, model) in product(zip(settings, origins, strict=True), models.items()):
        logger.info("Running %s%s.", title, "".join(f", {name} {value}" for name, value in setting.levels.items()))
        row, own_runs, note = setting.levels | {"method": title}, [], ""
        origin["methods"][title] = _describe_method(model)
        try:
            for fitted, predictions, seconds in _trials(model, setting, cold):
                with quietly():
                    scores = evaluate(predictions, setting.gold)
                own_runs.append(row | {"seed": fitted.seed, "seconds": seconds, **scores})
                origin["methods"][title] = _describe_method(fitted)
        except HetnetError as error:
            own_runs, note = [], str(error)
        rows.append(row | _summary(own_runs, metrics, cold) | {"note": note})
        runs += own_runs
    table = pd.DataFrame(rows).set_index([*settings[0].levels, "method"])
    shared = {
        "hetnet": hetnet.__version__,
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "seeds": seeds,
        "cold": cold,
    }
    table.attrs = {"origin": shared | ({"settings": origins} if settings[0].levels else origins[0]), "runs": runs}
    return table


def sections(table: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Split a comparison by corpus and shots, into tables with a row for each method and with their own origin."""
    shared, levels = dict(table.attrs["origin"]), list(table.index.names[:-1])
    for origin in shared.pop("settings", [{}]):
        section = table
        for level in levels:
            section = section.xs(origin[level], level=level)
        section = section.copy()
        section.attrs = {"origin": shared | origin}
        yield {level: origin[level] for level in levels}, section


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


def _trials(model: Method, setting: Setting, cold: bool) -> Iterator[tuple[Method, Predictions, float]]:
    """For each seed, yield a fitted copy of the model, its predictions, and the seconds that both took.

    If `cold`, the first fit finds the encoder's cache empty. Otherwise a lone seed is fitted once before it is timed.
    """
    (seed, graph), *others = setting.graphs.items()
    with TemporaryDirectory(prefix="hetnet-") as empty, cache_in(empty) if cold else nullcontext():
        _load_encoders(model, graph)
        if not cold and not others:
            with quietly():
                model.clone().set_params(seed=seed).fit(graph)
        for position, (seed, graph) in enumerate(setting.graphs.items()):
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


def _load_encoders(model: Method, graph: HetGraph) -> None:
    """Load the sentence encoders before the timing, or the first method to use one would pay for loading it."""
    for step in model.steps():
        if isinstance(step, UsesEncoder):
            step, moved = step.clone(), copy.copy(graph).to(pick_device(model.device))
            step.start(moved)
            if step.source_:
                step.open(moved).encode(["."])
