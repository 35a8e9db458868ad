"""The command that audits a saved model."""

import json
import logging
import shlex
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, steps
from hetnet.cli.printing import CLASSES_SHOWN, print_table, say
from hetnet.errors import FormatError, InputError
from hetnet.storage.manifest import check_model, read_manifest

if TYPE_CHECKING:
    from hetnet import AuditFigures, Method

logger = logging.getLogger("hetnet")


def audit(
    model: options.Model,
    docs: Annotated[
        list[Path] | None, Argument(metavar="DOCS", help="The fitted documents, for the sheet's text.")
    ] = None,
    count: Annotated[
        int | None,
        Option(
            "--count",
            "-n",
            metavar="N",
            min=1,
            help="The size of the sample; by default 200, or all that were answered.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="SHEET", help="Where to write the sheet to fill in.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="The seed of the first draw.")] = None,
    answers: Annotated[list[Path] | None, Option(metavar="SHEET", help="A filled sheet. Repeatable.")] = None,
    precision: Annotated[
        float | None, Option(metavar="P", help="The share of accepted labels that must be right; by default 0.9.")
    ] = None,
    recalibrate: Annotated[
        bool | None, Option(help="Fit the confidence to the answers, and mark accepted rows in outputs; or stop.")
    ] = None,
    as_json: options.AsJson = False,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Draw a random sheet to label, or measure the model by its answers."""
    from hetnet.io.files import kind_of

    if out is None and (count or seed is not None or (docs and not answers)):
        raise InputError("Say where to write the sheet (--out), or give a filled one (--answers).")
    if precision is not None and not 0 < precision < 1:
        raise InputError(f"--precision is {precision:g}. It takes a share between 0 and 1, such as 0.95.")
    check_model(model)
    steps.check_outputs([*(docs or ()), *(answers or ())], out, model=model)
    if out and kind_of(out) == ".txt":
        raise InputError(f"The sheet is a table. End {out} in .csv, .tsv or .jsonl.")
    steps.check_new_sheet(out)
    if out and not docs:
        raise InputError("A saved model holds no text for the sheet. Give the documents that it was fitted on too.")
    filled = hetnet.read_examples(answers, encoding=encoding) if answers else None
    changes = bool(out or answers or recalibrate is not None)
    with hetnet.lock(model) if changes else nullcontext():
        fitted = hetnet.load(model, device="cpu")
        auditing, found = hetnet.Audit(fitted), None
        if filled is not None:
            auditing.answer(filled)
        if recalibrate is False:
            auditing.decalibrate()
        if answers or not out or recalibrate:
            found = auditing.recalibrate(precision) if recalibrate else auditing.figures(precision)
        if out:
            tables = [steps.read_documents(fitted, path, allow_pickle, encoding) for path in docs or ()]
            sheet = auditing.draw(count, tables, seed=seed)
        if changes:
            fitted.save(model)  # The sheet comes after, since it is of no use unless the model knows it.
    if out:
        hetnet.write(sheet, out)
    if found is not None:
        print(json.dumps(found.to_dict())) if as_json else _print_figures(found, fitted)
    if out:
        blank = int(sheet["label"].isna().sum())
        (logger.info if as_json else say)(
            f"Wrote {len(sheet):,} documents to {out}. Fill in the {blank:,} blank labels from the top, and skip none: "
            "write none if no class fits, or ? if you can't tell. Then:\n"
            f"  {shlex.join(['hetnet', 'audit', str(model), '--answers', str(out)])}"
        )


def audited_model(folder: Path, graph: "hetnet.HetGraph") -> "Method | None":
    """The model in a folder that is to be saved over, if it has an audit. Raise if that would be lost."""
    audited = False
    with suppress(FormatError, LookupError):  # The manifest tells so without the cost of loading.
        audited = bool(read_manifest(folder)["state"]["state"]["audit_"])
    if not audited:
        return None
    from hetnet.methods.audit.upkeep import suits

    if not suits(earlier := hetnet.load(folder, device="cpu"), graph["doc"].key):
        raise InputError(
            f"The model in {folder} has an audit of other documents or columns, which would be lost. "
            "Save to another folder, delete that one, or use `hetnet update`."
        )
    return earlier


def save_over(model: "Method", folder: Path) -> None:
    """Save a new fit, which takes over the audit of the model that it replaces."""
    with hetnet.lock(folder):
        if (earlier := audited_model(folder, model.graph_)) is not None:
            hetnet.Audit(model).adopt(earlier)
            logger.info("The audit in %s now measures the new model.", folder)
        model.save(folder)


def _print_figures(found: "AuditFigures", model: "Method") -> None:
    def spelt(row: Any, name: str) -> str:
        value = getattr(row, name)
        low, high = (100 * getattr(row, f"{name}_{end}") for end in ("low", "high"))
        return f"{100 * value:.1f} ({low:.1f}-{high:.1f})" if value == value else ""

    if found.accuracy is not None:
        classes = found.per_class.sort_values("share", ascending=False, kind="stable")
        ambiguous = classes["name"].duplicated(keep=False)
        rows = [
            (row.Index if ambiguous[row.Index] else row.name, f"{row.answers:,}", spelt(row, "precision"),
             spelt(row, "recall"), f"{100 * row.predicted:.1f}", spelt(row, "share"))
            for row in classes.head(CLASSES_SHOWN).itertuples()
        ]  # fmt: skip
        print_table(["class", ">answers", ">precision %", ">recall %", ">predicted %", ">true share %"], rows)
        if more := len(classes) - len(rows):
            say(f"--json also lists the {more:,} smaller classes.")
        low, high = found.accuracy_interval
        say(
            f"Accuracy: {found.accuracy:.1%} ({low:.1%} to {high:.1%}), from {found.answers:,} answers about "
            f"{found.documents:,} documents. All intervals are of 95%."
        )
    if found.threshold is not None:
        say(
            f"Threshold: from a confidence of {found.threshold:g}, at least {100 * found.precision:g}% of the labels "
            f"are right. That covers {found.coverage:.1%} of them."
        )
    if (calibration := model.calibration) is not None:
        fate = "only examples as accepted" if calibration["threshold"] is None else "the accepted rows"
        say(f"The model is recalibrated for a precision of {calibration['precision']:g}. Its outputs mark {fate}.")
        if calibration["precision"] != found.precision:
            say(f"To change that to {found.precision:g}, add --recalibrate.")
    elif found.threshold is not None:
        say("To have the model's outputs mark those rows as accepted, add --recalibrate.")
    for note in found.notes:
        say(note)
