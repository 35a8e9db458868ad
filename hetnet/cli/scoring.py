"""The commands that score predictions and methods against gold labels."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.cli.options import column, separators_of
from hetnet.errors import InputError
from hetnet.methods import BASELINES, DEFAULT_METHODS, METHODS, check_method_name, method_class

if TYPE_CHECKING:
    import pandas as pd

METHODS_HELP = f"Of: {', '.join(METHODS | BASELINES)}. By default {', '.join(DEFAULT_METHODS)}."
SHOTS_HELP = "Draw N examples a class from the gold labels, anew for each seed. Takes a list too, as in 5,20,100."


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
    docs: Annotated[list[str], Argument(metavar="CORPUS...", help="Corpus folders and public corpora, or one file.")],
    gold: Annotated[Path | None, Option(metavar="FILE", help="A table of 'id' and 'label'. A file needs it.")] = None,
    method: Annotated[list[str] | None, Option("--method", "--methods", metavar="a,b,c", help=METHODS_HELP)] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="How many seeds.")] = 3,
    metric: Annotated[list[str] | None, Option(metavar="NAME", help="A score of `evaluate`. Repeatable.")] = None,
    labels: options.Labels = None,
    examples: options.Examples = None,
    target: options.Target = None,
    text: Annotated[list[str] | None, column("A column of text. Repeatable.")] = None,
    metadata: Annotated[list[str] | None, column("A column of metadata. Repeatable.")] = None,
    links: Annotated[str | None, column("The column of links.")] = None,
    id: Annotated[str | None, column("The column of ids.")] = None,
    separator: options.Separators = None,
    encoding: options.Encoding = None,
    shots: Annotated[list[str] | None, Option(metavar="N", help=SHOTS_HELP)] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Use a sample of a corpus's documents.")] = None,
    names_only: Annotated[bool, Option("--names-only", help="Leave out a corpus's keywords.")] = False,
    cached: Annotated[
        bool, Option("--cached", help="Use your encoder cache, and time only runs that have it.")
    ] = False,
    allow_pickle: options.AllowPickle = False,
    device: options.Device = None,
    out: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Write the table with its origin, or as .tex. Repeatable.")
    ] = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Score several methods and baselines on one or more corpora."""
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.storage.paths import as_path

    _check_outputs(out or [], [*docs, gold, labels, *(examples or ())])
    names, counts = list(dict.fromkeys(map(check_method_name, _listed(method)))), _counts(shots)
    if counts:
        _refuse({"examples": examples or None}, "can't be used with --shots, which draws the examples")
    own: dict[str, Any] = {"labels": labels, "examples": examples or None, "text": text, "links": links, "id": id}
    own["target"] = target
    if gold is None:
        if files := [name for name in docs if as_path(name).is_file()]:
            raise InputError(f"Scoring {files[0]} needs gold labels. Give a table of 'id' and 'label' (--gold).")
        own |= {"separator": separator or None, "encoding": encoding}
        _refuse(own, "goes with --gold. Without that, a corpus brings its own columns and classes")
        loading: dict[str, Any] = {"limit": limit, "keywords": not names_only, "metadata": metadata}
        loading |= {"examples": 0 if counts else None, "allow_pickle": allow_pickle}
        corpora: Any = {title: hetnet.datasets.load(name, **loading) for title, name in _titles(docs).items()}
        graph, truth = (corpora, None) if len(docs) > 1 else next(iter(corpora.values()))
    else:
        if len(docs) > 1:
            raise InputError(
                "--gold goes with one file of documents. To compare on several, make each a corpus folder."
            )
        _refuse({"limit": limit, "names-only": names_only or None}, "can't be used with --gold")
        steps.check_classes(Path(docs[0]), labels, examples)
        opening: dict[str, Any] = {"allow_pickle": allow_pickle, "encoding": encoding}
        found: Any = read_folder(gold, **opening) if is_folder(gold) else hetnet.read_examples(gold, encoding=encoding)
        graph = hetnet.read(docs[0], metadata=metadata or (), separators=separators_of(separator), **opening, **own)
        truth = found.gold(graph.taxonomy) if is_folder(gold) else found
    from hetnet.analysis.compare import DEFAULT_METRICS, sections  # This imports torch, so it comes late.

    models = {name: method_class(name)(device=device or "auto") for name in names or DEFAULT_METHODS}
    drawn = counts if len(counts) > 1 else next(iter(counts), None)
    table = hetnet.compare(graph, truth, models, seeds, shots=drawn, metrics=metric or DEFAULT_METRICS, cold=not cached)
    for path in out or ():
        _write(table, path)
    if as_json:
        printing.comparison(table, as_json)
    elif not quiet:
        for levels, section in sections(table):
            if levels:
                printing.heading(", ".join(f"{level}: {value}" for level, value in levels.items()))
            printing.comparison(section, as_json)


def _listed(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, and may hold commas."""
    return [item.strip() for items in values or () for item in items.split(",")]


def _counts(shots: list[str] | None) -> list[int]:
    if wrong := [item for item in _listed(shots) if not item.isdecimal()]:
        raise InputError(f"--shots has {wrong[0]!r}. It takes whole numbers from 0, as in 5 or 5,20,100.")
    return list(dict.fromkeys(map(int, _listed(shots))))


def _titles(corpora: list[str]) -> dict[str, str]:
    """The corpora by their folders' names, or as they were typed if those are alike."""
    if twice := [name for name in corpora if corpora.count(name) > 1]:
        raise InputError(f"The corpus {twice[0]!r} is listed twice. Remove one.")
    short = {Path(name).absolute().name: name for name in corpora}
    return short if len(short) == len(corpora) else {name: name for name in corpora}


def _check_outputs(outputs: list[Path], inputs: list[Path | str | None]) -> None:
    from hetnet.io.files import kind_of, same_file
    from hetnet.storage.atomic import check_writable

    for path in outputs:
        if kind_of(path) == ".tex":
            if any(same_file(path, Path(source)) for source in inputs if source):
                raise InputError(f"The output {path} is also an input, and would be lost. Name another file.")
            check_writable(path)
            continue
        steps.check_outputs(inputs, path)
        if kind_of(path) == ".txt":
            raise InputError(f"The comparison is a table. End {path} in .csv, .json, .parquet or .tex.")


def _write(table: "pd.DataFrame", path: Path) -> None:
    from hetnet.analysis.compare import sections
    from hetnet.io.files import kind_of, writing_text

    if kind_of(path) == ".tex":
        with writing_text(path) as file:
            file.write(hetnet.to_latex(table))
        return
    origins = [section.attrs["origin"] for _, section in sections(table)]
    by_row = [origin | {"methods": {name: own}} for origin in origins for name, own in origin["methods"].items()]
    hetnet.write(table.reset_index().assign(origin=list(map(json.dumps, by_row))), path)


def _refuse(values: dict[str, Any], reason: str) -> None:
    if given := [name for name, value in values.items() if value is not None]:
        raise InputError(f"--{given[0]} {reason}. Leave it out.")
