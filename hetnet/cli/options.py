"""The options and steps that several commands have."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hetnet.errors import InputError
from hetnet.storage.manifest import MANIFEST, TENSORS, check_destination, check_model


def column(help: str, *names: str) -> Any:
    """An option that names a column."""
    return Option(*names, metavar="COL", help=help)


Docs = Annotated[
    Path,
    Argument(metavar="DOCS", help="CSV, TSV, JSON, JSON Lines, Parquet or its shards, xlsx, text or a corpus folder."),
]
Out = Annotated[Path, Option(metavar="FILE", help="Where to write: .csv, .tsv, .json, .jsonl, .parquet or .txt.")]
Labels = Annotated[str | None, Option(metavar="FILE|a,b,c", help="The classes: a labels file, or their names.")]
Keep = Annotated[list[str] | None, column("A column to copy to the output. Repeatable.")]
Device = Annotated[str | None, Option(metavar="D", help="auto (the default), cpu, cuda or cuda:N.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="The folder that --save wrote.")]
Moved = Annotated[str | None, Option("--encoder", metavar="FOLDER", help="Where the model's encoder is now.")]
Examples = Annotated[list[Path] | None, Option(metavar="FILE", help="A table of 'label' and 'id' or text. Repeatable.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of files that aren't UTF-8, such as cp1252.")
]
Separators = Annotated[
    list[str] | None,
    Option("--separator", metavar="COL=SEP", help="What separates a column's values, or COL=none. Repeatable."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a report. It holds the documents' text.")]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Open a folder's pickle, which can run any code.")]
Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Encode and predict with Ray's workers.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]


def pairs(given: list[str] | None, option: str, form: str) -> dict[str, str]:
    """The `KEY=VALUE` arguments of a repeatable option. No key may have two values."""
    found: dict[str, str] = {}
    for pair in given or ():
        key, _, value = pair.partition("=")
        if not (key and value):
            raise InputError(f"Write {option} as {form}, not {pair!r}.")
        if found.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key!r} both {found[key]!r} and {value!r}. Keep one.")
    return found


def separators_of(given: list[str] | None) -> dict[str, str | None]:
    """The arguments of --separator, as `read` takes them."""
    named = {"none": None, "space": " ", "tab": "\t", "newline": "\n"}
    return {name: named.get(mark.lower(), mark) for name, mark in pairs(given, "--separator", "COL=SEP").items()}


def start(out: Path | None, inputs: list[Path | str | None], quiet: bool) -> None:
    """Check the output before any slow work, and set how much is logged."""
    from hetnet.io.write import check_output

    if out:
        check_output(out, [Path(path) for path in inputs if path])
    if quiet:
        logging.getLogger("hetnet").setLevel(logging.WARNING)


def check_beside_encoder(encoder: str | None, *targets: Path | None) -> None:
    """Raise if a target lies in the encoder's folder, where it would replace its files or change its hash."""
    for target in filter(None, targets) if encoder and os.path.isdir(encoder) else ():
        if os.path.realpath(target.parent) == os.path.realpath(str(encoder)):
            raise InputError(f"{target} is in the encoder's folder, which must stay as it is. Choose another place.")


def check_save(save: Path, out: Path | None) -> None:
    """Raise unless the model can be saved there, beside the output."""
    check_destination(save)
    if out and (save.resolve().is_relative_to(out.resolve()) or out.resolve() == save.resolve() / MANIFEST):
        raise InputError(f"The output {out} and the model {save} would overwrite each other. Change one.")


def start_report(report: Path | None, files: list[Path | str | None], models: list[Path | None]) -> None:
    """Check that the report can be written, and would replace none of the command's files or models."""
    from hetnet.analysis.report import check_report

    if report:
        saved = [path for model in filter(None, models) for path in (model / MANIFEST, *model.glob(TENSORS))]
        check_report(report, [*(Path(path) for path in files if path), *saved])


@contextmanager
def noting() -> Iterator[list[str]]:
    """Collect the warnings that are logged, for the report, but for those with `reported=False`."""
    notices: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and getattr(record, "reported", True):
            notices.append(record.getMessage())
        return True

    logger = logging.getLogger("hetnet")
    logger.addFilter(note)
    try:
        yield notices
    finally:
        logger.removeFilter(note)


def finish_report(path: Path | None, model: Any, docs: Any, predictions: Any, name: str, notices: list[str]) -> None:
    """Write the report, if one was asked for."""
    from hetnet.analysis.report import report

    if path:
        report(model, path, docs, predictions=predictions, title=f"Labels for {name}", notices=notices)
        logging.getLogger("hetnet").info("Wrote the report to %s", path)


def open_model(
    model: Path,
    docs: Path | None,
    device: str | None,
    encoder: str | None,
    allow_pickle: bool,
    encoding: str | None,
    whole: bool = True,
) -> tuple[Any, Any]:
    """A saved model, and the documents' table if there are any; unless they are wanted `whole`, files stay a path.

    A corpus folder gives only its documents.
    """
    from hetnet.io.files import check_readable
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.tables import read_table
    from hetnet.io.tables.shards import files_of

    check_model(model)
    source = read_folder(docs, allow_pickle, encoding=encoding) if docs and is_folder(docs) else None
    if docs and not source:
        check_readable(files_of(docs)[0])
    from hetnet.methods.base import load

    fitted = load(model, device=device or "auto", encoder=encoder)
    if source:
        return fitted, source.table_for(fitted.schema_)
    return fitted, read_table(docs, fitted.schema_.columns, encoding=encoding) if docs and whole else docs


def finish(predictions: Any, out: Path, quiet: bool, model: Any = None) -> None:
    """Write the predictions, and sum them up."""
    from hetnet.cli import printing
    from hetnet.io.write import write

    write(predictions, out)
    if not quiet:
        printing.summary(predictions, out, model)
