"""The commands that question and improve a saved Auto model."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hetnet.cli.options import (
    AllowPickle,
    Device,
    Encoding,
    Examples,
    Model,
    Moved,
    Out,
    Quiet,
    Report,
    check_save,
    finish,
    finish_report,
    noting,
    open_model,
    pairs,
    start,
    start_report,
)
from hetnet.errors import InputError
from hetnet.storage.locking import lock
from hetnet.storage.manifest import MANIFEST, check_model

if TYPE_CHECKING:
    from hetnet.methods.auto import Auto


def explain(
    model: Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="The documents, for --id.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="A document of DOCS.")] = None,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="A new text.")] = None,
    label: Annotated[str | None, Option("--label", "--class", metavar="CLASS", help="A class.")] = None,
    top: Annotated[int, Option(metavar="N", help="How much evidence of each kind.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    encoder: Moved = None,
    device: Device = None,
    encoding: Encoding = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Show the evidence for a document or a class, or what is likely wrong."""
    from hetnet.cli import printing

    if docs is not None and id is None:
        raise InputError(f"Say which document of {docs} to explain (--id), or leave the file out.")
    fitted, table = _open_auto("explain", model, docs, device, encoder, allow_pickle, encoding)
    if id is None and text is None and label is None:
        printing.overview(fitted, as_json)
    else:
        printing.explanation(fitted.explain(id, doc=text, label=label, docs=table, top=top), as_json)


def suggest(
    model: Model,
    docs: Annotated[Path, Argument(metavar="DOCS", help="The fitted documents, for their text.")],
    out: Out,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many documents.")] = 100,
    device: Device = None,
    encoding: Encoding = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Write the documents most worth labelling, as an examples file to fill in."""
    from hetnet.cli import printing
    from hetnet.io.write import write

    start(out, [docs, model / MANIFEST], quiet=False)
    if out.exists():
        raise InputError(f"{out} exists, and may hold your answers. Name a new file, or delete it.")
    fitted, table = _open_auto("suggest", model, docs, device, None, allow_pickle, encoding)
    write(sheet := fitted.suggest(count, docs=table), out)
    printing.suggested(len(sheet), out, model)


def update(
    model: Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="New or edited documents.")] = None,
    examples: Examples = None,
    add: Annotated[
        list[str] | None, Option(metavar="CLASS", help="A new class, or 'Parent > Class'. Repeatable.")
    ] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="A new name, or a merge. Repeatable.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE|a,b,c", help="All the classes anew.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write all the documents' labels.")] = None,
    changes: Annotated[Path | None, Option(metavar="FILE", help="Where to write the labels that changed.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model here, and leave MODEL as it is.")] = None,
    encoder: Moved = None,
    device: Device = None,
    encoding: Encoding = None,
    allow_pickle: AllowPickle = False,
    report: Report = None,
    quiet: Quiet = False,
) -> None:
    """Give a saved model new documents, corrections or classes."""
    from hetnet.cli import printing
    from hetnet.io.labels import read_labels
    from hetnet.io.labels.examples import read_examples
    from hetnet.io.write import write

    if not (docs or examples or add or rename or labels):
        raise InputError("There is nothing to update with. Give documents, --examples, --add, --rename or --labels.")
    if out and changes and out.resolve() == changes.resolve():
        raise InputError(f"--out and --changes are both {out}. Change one.")
    if report and not docs:
        raise InputError("A saved model holds no text to report on. Give the documents too, or leave out --report.")
    check_model(model)
    inputs = [docs, labels, *(examples or ())]
    start_report(report, [*inputs, out, changes], [model, save])
    for path in (out, changes):
        start(path, [*inputs, model / MANIFEST], quiet)
        check_save(save or model, path)
    news: dict[str, Any] = {
        "examples": read_examples(examples, encoding=encoding) if examples else None,
        "labels": None if labels is None else read_labels(labels, encoding=encoding),
        "rename": pairs(rename, "--rename", "OLD=NEW"),
    }
    in_place = save is None or save.resolve() == model.resolve()
    with lock(model) if in_place else nullcontext(), noting() as notices:
        fitted, table = _open_auto("update", model, docs, device, encoder, allow_pickle, encoding)
        result = fitted.update(table, add=add or (), **news)
        if changes:
            write(result.changed, changes)
        if out:
            finish(result.predictions, out, quiet, fitted)
        fitted.save(save or model)  # last, so that a failed run can be repeated and still tell what changed
    if not quiet:
        printing.update(result, save or model)
    if docs:
        finish_report(report, fitted, table, None, docs.name, notices)


def _open_auto(
    command: str,
    model: Path,
    docs: Path | None,
    device: str | None,
    encoder: str | None,
    allow_pickle: bool,
    encoding: str | None,
) -> tuple["Auto", Any]:
    fitted, table = open_model(model, docs, device, encoder, allow_pickle, encoding)
    from hetnet.methods.auto import Auto

    if not isinstance(fitted, Auto):
        raise InputError(
            f"Only Auto can {command}, and {model} is a {type(fitted).__name__}. Fit it with --method auto."
        )
    return fitted, table
