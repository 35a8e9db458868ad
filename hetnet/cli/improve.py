"""The commands that explain and improve a saved Auto model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.errors import InputError
from hetnet.storage.manifest import check_model


def explain(
    model: options.Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="The documents, for --id.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="A document of DOCS.")] = None,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="A new text.")] = None,
    label: Annotated[str | None, Option("--label", "--class", metavar="CLASS", help="A class.")] = None,
    top: Annotated[int, Option(metavar="N", help="How much evidence of each kind.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Show the evidence for a document or a class, or what is likely wrong."""
    if docs is not None and id is None:
        raise InputError(f"Say which document of {docs} to explain (--id), or leave the file out.")
    fitted, table = steps.open_model(model, docs, device, encoder, allow_pickle, encoding)
    _require_auto(fitted, model, "explain")
    if id is None and text is None and label is None:
        printing.overview(fitted, as_json)
    else:
        printing.explanation(fitted.explain(id, doc=text, label=label, docs=table, top=top), as_json)


def suggest(
    model: options.Model,
    docs: Annotated[Path, Argument(metavar="DOCS", help="The fitted documents, for their text.")],
    out: options.Out,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many documents.")] = 100,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Write the documents most worth labelling, as an examples file to fill in."""
    steps.check_outputs([docs], out, model=model)
    if out.exists():
        raise InputError(f"{out} exists, and may hold your answers. Name a new file, or delete it.")
    fitted, table = steps.open_model(model, docs, device, None, allow_pickle, encoding)
    _require_auto(fitted, model, "suggest")
    hetnet.write(sheet := fitted.suggest(count, docs=table), out)
    printing.suggested(len(sheet), out, model)


def update(
    model: options.Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="New or edited documents.")] = None,
    examples: options.Examples = None,
    weak_labels: options.WeakLabels = None,
    add: Annotated[
        list[str] | None, Option(metavar="CLASS", help="A new class, or 'Parent > Class'. Repeatable.")
    ] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="A new name, or a merge. Repeatable.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE|a,b,c", help="All the classes anew.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write all the documents' labels.")] = None,
    changes: Annotated[Path | None, Option(metavar="FILE", help="Where to write the labels that changed.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model here, and leave MODEL as it is.")] = None,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Give a saved model new documents, corrections or classes."""
    if not (docs or examples or weak_labels or add or rename or labels):
        raise InputError(
            "There is nothing to update with. Give documents, --examples, --weak-labels, --add, --rename or --labels."
        )
    if out and changes and out.resolve() == changes.resolve():
        raise InputError(f"--out and --changes are both {out}. Change one.")
    if report and not docs:
        raise InputError("A saved model holds no text to report on. Give the documents too, or leave out --report.")
    check_model(model)
    target = save or model
    inputs = [docs, labels, *(examples or ()), *(weak_labels or ())]
    steps.check_outputs(inputs, out, changes, report=report, model=model, save=target)
    updates: dict[str, Any] = {
        "examples": hetnet.read_examples(examples, encoding=encoding) if examples else None,
        "weak_labels": hetnet.read_weak_labels(weak_labels, encoding=encoding) if weak_labels else None,
        "labels": None if labels is None else hetnet.read_labels(labels, encoding=encoding),
        "rename": options.pairs(rename, "--rename", "OLD=NEW"),
    }
    in_place = target.resolve() == model.resolve()
    with hetnet.lock(model) if in_place else nullcontext(), steps.collected_warnings() as notices:
        fitted, table = steps.open_model(model, docs, device, encoder, allow_pickle, encoding)
        _require_auto(fitted, model, "update")
        result = fitted.update(table, add=add or (), **updates)
        if changes:
            hetnet.write(result.changed, changes)
        if out:
            steps.write_predictions(result.predictions, out, quiet, fitted)
        fitted.save(target)  # Saving comes last, so that a failed run can be repeated and still report what changed.
    if not quiet:
        if not out:  # The summary of the output has shown them otherwise.
            printing.labellers(fitted)
        printing.update(result, target)
    if docs:
        steps.write_report(report, fitted, table, None, docs.name, notices)


def _require_auto(fitted: object, model: Path, command: str) -> None:
    if not isinstance(fitted, hetnet.Auto):
        kind = type(fitted).__name__
        raise InputError(f"Only Auto can {command}, and {model} is a {kind}. Fit it with --method auto.")
