"""The commands that score predictions and methods against gold labels."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.cli.options import column, separators_of
from hetnet.errors import InputError
from hetnet.methods import BASELINES, METHODS, check_method_name, method_class

METHODS_HELP = f"Of: {', '.join(METHODS | BASELINES)}. By default auto and the last four, which are baselines."


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What classify or predict wrote.")],
    gold: Annotated[
        Path, Argument(metavar="GOLD", help="A table of 'id' and 'label' or 'labels', or a corpus folder.")
    ],
    labels: options.Labels = None,
    examples: Annotated[list[Path] | None, Option(metavar="FILE", help="Leave these out too. Repeatable.")] = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
    as_json: options.AsJson = False,
) -> None:
    """Score predictions against gold labels."""
    from hetnet.io.files import kind_of
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.folders.out_txt import read_answers

    given: dict[str, Any] = {"predictions": predictions, "gold": gold, "labels": labels, "examples": examples or None}
    if is_folder(gold):
        source = read_folder(gold, allow_pickle, encoding=encoding)
        taxonomy = hetnet.read_labels(labels, encoding=encoding) if labels else source.taxonomy
        given = {"predictions": predictions, "gold": source.gold(taxonomy), "labels": taxonomy}
        given["examples"] = examples or source.examples or None
        if not len(given["gold"]):
            raise InputError(f"The folder {gold} has no gold labels. Give a table of 'id' and 'label' in its place.")
        if kind_of(predictions) == ".txt":
            given["predictions"] = answers = read_answers(predictions, list(source.table["id"]), taxonomy)
            given["gold"] = given["gold"].filter(items=answers["id"])
    elif kind_of(predictions) == ".txt":
        raise InputError(f"{predictions} has no ids, so it can only be scored against its corpus folder. Name that.")
    printing.evaluation(hetnet.evaluate(**given, encoding=encoding), as_json)


def compare(
    docs: Annotated[str, Argument(metavar="CORPUS", help="A corpus folder, a public corpus's name, or a file.")],
    gold: Annotated[Path | None, Option(metavar="FILE", help="A table of 'id' and 'label'. A file needs it.")] = None,
    method: Annotated[list[str] | None, Option("--method", "--methods", metavar="a,b,c", help=METHODS_HELP)] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="How many seeds.")] = 3,
    metric: Annotated[list[str] | None, Option(metavar="NAME", help="A score of `evaluate`. Repeatable.")] = None,
    labels: options.Labels = None,
    examples: options.Examples = None,
    text: Annotated[list[str] | None, column("A column of text. Repeatable.")] = None,
    metadata: Annotated[list[str] | None, column("A column of metadata. Repeatable.")] = None,
    links: Annotated[str | None, column("The column of links.")] = None,
    id: Annotated[str | None, column("The column of ids.")] = None,
    separator: options.Separators = None,
    encoding: options.Encoding = None,
    shots: Annotated[int | None, Option(metavar="N", help="Draw N examples a class from a corpus's gold.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Use a sample of a corpus's documents.")] = None,
    names_only: Annotated[bool, Option("--names-only", help="Leave out a corpus's keywords.")] = False,
    cached: Annotated[
        bool, Option("--cached", help="Use your encoder cache, and time only runs that have it.")
    ] = False,
    allow_pickle: options.AllowPickle = False,
    device: options.Device = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the table too, with its origin.")] = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Score several methods and baselines on one corpus."""
    from hetnet.io.files import kind_of
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.storage.paths import as_path

    steps.check_outputs([docs, gold, labels, *(examples or ())], out)
    if out and kind_of(out) == ".txt":
        raise InputError(f"The comparison is a table. End {out} in .csv, .json or .parquet.")
    listed = [name.strip() for names in method or () for name in names.split(",")]
    names = list(dict.fromkeys(map(check_method_name, listed)))
    own: dict[str, Any] = {"labels": labels, "examples": examples or None, "text": text, "links": links, "id": id}
    if gold is None:
        if as_path(docs).is_file():
            raise InputError(f"Scoring {docs} needs gold labels. Give a table of 'id' and 'label' (--gold).")
        own |= {"separator": separator or None, "encoding": encoding}
        _refuse(own, "goes with --gold. Without that, a corpus brings its own columns and classes")
        graph, truth = hetnet.datasets.load(
            docs, examples=shots, limit=limit, keywords=not names_only, metadata=metadata, allow_pickle=allow_pickle
        )
    else:
        _refuse({"shots": shots, "limit": limit, "names-only": names_only or None}, "can't be used with --gold")
        steps.check_classes(docs, labels, examples)
        opening: dict[str, Any] = {"allow_pickle": allow_pickle, "encoding": encoding}
        found: Any = read_folder(gold, **opening) if is_folder(gold) else hetnet.read_examples(gold, encoding=encoding)
        graph = hetnet.read(docs, metadata=metadata or (), separators=separators_of(separator), **opening, **own)
        truth = found.gold(graph.taxonomy) if is_folder(gold) else found
    from hetnet.analysis.compare import DEFAULT_METHODS, DEFAULT_METRICS  # This imports torch, so it comes late.

    models = {name: method_class(name)(device=device or "auto") for name in names or DEFAULT_METHODS}
    table = hetnet.compare(graph, truth, models, seeds, metrics=metric or DEFAULT_METRICS, cold=not cached)
    if out:
        origin = table.attrs["origin"]
        origins = [origin | {"methods": {name: origin["methods"][name]}} for name in table.index]
        hetnet.write(table.reset_index().assign(origin=list(map(json.dumps, origins))), out)
    if as_json or not quiet:
        printing.comparison(table, as_json)


def _refuse(values: dict[str, Any], reason: str) -> None:
    if given := [name for name, value in values.items() if value is not None]:
        raise InputError(f"--{given[0]} {reason}. Leave it out.")
