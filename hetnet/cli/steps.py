"""The steps that several commands share: checking outputs, opening a model, and writing results."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hetnet
from hetnet.cli import printing
from hetnet.errors import InputError
from hetnet.storage.manifest import MANIFEST, TENSORS, check_destination, check_model

logger = logging.getLogger("hetnet")


def check_outputs(
    inputs: Sequence[Path | str | None],
    *outputs: Path | None,
    report: Path | None = None,
    model: Path | None = None,
    save: Path | None = None,
    encoder: str | None = None,
) -> None:
    """Raise before any slow work if an output can't be written, or would replace an input or another output.

    `outputs` are the tables to write, `model` is the folder to load, and `save` is the folder to save to.
    """
    from hetnet.analysis.html import check_report
    from hetnet.io.write import check_output

    read, tables = [Path(path) for path in inputs if path], [path for path in outputs if path]
    for out in tables:
        check_output(out, [*read, model / MANIFEST] if model else read)
        # A new file in the encoder's folder could replace one of its files, and would change its hash.
        if encoder and os.path.isdir(encoder) and os.path.realpath(out.parent) == os.path.realpath(encoder):
            raise InputError(f"{out} is in the encoder's folder, which must stay as it is. Choose another place.")
    if report:
        saved = [path for folder in (model, save) if folder for path in (folder / MANIFEST, *folder.glob(TENSORS))]
        check_report(report, [*read, *tables, *saved])
    if save:
        check_destination(save)
        for out in tables:
            if save.resolve().is_relative_to(out.resolve()) or out.resolve() == save.resolve() / MANIFEST:
                raise InputError(f"The output {out} and the model {save} would overwrite each other. Change one.")


def check_classes(docs: Path, labels: str | None, examples: Sequence[Path] | None) -> None:
    """Raise, before torch is imported, if a fit would have no classes. A corpus folder brings its own."""
    from hetnet.graph.taxonomy import check_classes_given
    from hetnet.io.files import check_readable
    from hetnet.io.folders import is_folder
    from hetnet.io.tables.shards import files_of

    if labels is None and not examples and not is_folder(docs):
        check_readable(files_of(docs)[0])  # The path may be that of a folder, misspelt.
        check_classes_given(False)


def open_model(
    model: Path,
    docs: Path | None,
    device: str | None,
    encoder: str | None,
    allow_pickle: bool,
    encoding: str | None,
    in_memory: bool = True,
) -> tuple[Any, Any]:
    """Load a saved model, and read the documents' table. Without `in_memory`, a file is returned as its path."""
    from hetnet.io.files import check_readable
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.graph_file import read_for
    from hetnet.io.tables.shards import files_of

    check_model(model)
    source = read_folder(docs, allow_pickle, encoding=encoding) if docs and is_folder(docs) else None
    if docs and not source:
        check_readable(files_of(docs)[0])
    fitted = hetnet.load(model, device=device or "auto", encoder=encoder)
    if source:
        return fitted, source.table_for(fitted.schema_)
    return fitted, read_for(fitted, docs, encoding) if docs and in_memory else docs


def read_documents(model: "hetnet.Method", docs: Path, allow_pickle: bool, encoding: str | None) -> Any:
    """Read a file or a corpus folder as a table for a model that is open, or a graph file as its graph."""
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.graph_file import is_graph, read_for

    if is_graph(docs):
        return read_for(model, docs, encoding)
    if is_folder(docs):
        return read_folder(docs, allow_pickle, encoding=encoding).table_for(model.schema_)
    return hetnet.read_table(docs, model.schema_.columns, encoding=encoding)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Collect the logged warnings for the report, except those that are logged with `reported=False`."""
    notices: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and getattr(record, "reported", True):
            notices.append(record.getMessage())
        return True

    logger.addFilter(note)
    try:
        yield notices
    finally:
        logger.removeFilter(note)


def write_predictions(predictions: "hetnet.Predictions", out: Path, quiet: bool, model: Any = None) -> None:
    """Write the predictions, and print a summary of them."""
    hetnet.write(predictions, out)
    if not quiet:
        printing.summary(predictions, out, model)


def write_report(path: Path | None, model: Any, docs: Any, predictions: Any, name: str, notices: list[str]) -> None:
    """Write the report, if the user asked for one."""
    if path:
        hetnet.report(model, path, docs, predictions=predictions, title=f"Labels for {name}", notices=notices)
        logger.info("Wrote the report to %s", path)


def check_journal(journal: Path | None, save: Path | None) -> None:
    """Raise if the teacher's journal would keep the model from being saved to a new folder."""
    if journal and save and journal.resolve().is_relative_to(save.resolve()) and not (save / MANIFEST).exists():
        raise InputError(f"A new model needs an empty folder. Keep the journal {journal} outside {save}.")


def check_apart(outputs: dict[str, Path | None]) -> None:
    """Raise if two options name the same file."""
    first: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and first.setdefault(path.resolve(), option) != option:
            raise InputError(f"{first[path.resolve()]} and {option} are both {path}. Change one.")


def check_new_sheet(path: Path | None) -> None:
    """Raise if a sheet to fill in would replace a file."""
    if path and path.exists():
        raise InputError(f"{path} exists, and may hold your answers. Name a new file, or delete it.")
