"""The commands that change a saved Auto model, and write out what it has been given."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.cli.improve import require_auto
from hetnet.errors import InputError
from hetnet.storage.manifest import check_model
from hetnet.teachers.specs import SHOWN_DOCUMENTS, check_teaching

logger = logging.getLogger("hetnet")


def _repeatable(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} Repeatable.")


def update(
    model: options.Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="New or edited documents.")] = None,
    examples: options.Examples = None,
    weak_labels: options.WeakLabels = None,
    teacher: options.Teacher = None,
    ask: options.Ask = 0,
    agree: options.Agree = None,
    show: options.Show = SHOWN_DOCUMENTS,
    journal: options.Journal = None,
    withdraw: Annotated[list[str] | None, _repeatable("ID", "An example to take back, by its id or its text.")] = None,
    withdraw_file: Annotated[list[Path] | None, _repeatable("FILE", "A table of examples to take back.")] = None,
    add: Annotated[list[str] | None, _repeatable("CLASS", "A new class, or 'Parent > Class'.")] = None,
    rename: Annotated[list[str] | None, _repeatable("OLD=NEW", "A class's new name.")] = None,
    merge: Annotated[list[str] | None, _repeatable("A,B=NEW", "Merge classes into another, or a new one.")] = None,
    split: Annotated[list[str] | None, _repeatable("CLASS=A,B", "A leaf's parts: names, or a labels file.")] = None,
    remove: Annotated[list[str] | None, _repeatable("CLASS", "Remove a class, its subclasses and examples.")] = None,
    describe: Annotated[list[str] | None, _repeatable("CLASS=TEXT", "A class's new description.")] = None,
    keywords: Annotated[list[str] | None, _repeatable("CLASS=A,B", "Keywords to add to a class.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE|a,b,c", help="All the classes anew.")] = None,
    freeze: Annotated[bool, Option("--freeze", help="Fix the earlier documents' labels from now on.")] = False,
    unfreeze: Annotated[bool, Option("--unfreeze", help="Let frozen labels change again.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write all the documents' labels.")] = None,
    keep: options.Keep = None,
    earlier: Annotated[list[Path] | None, _repeatable("FILE", "Fitted documents, for --keep and --relabel.")] = None,
    changes: Annotated[Path | None, Option(metavar="FILE", help="Where to write the labels that changed.")] = None,
    relabel: Annotated[Path | None, Option(metavar="FILE", help="Where to write the examples to relabel.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model here, and leave MODEL as it is.")] = None,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Give a saved model new documents, corrections or classes."""
    edits = [add, rename, merge, split, remove, describe, keywords, labels]
    check_teaching(teacher, ask, agree, show)
    if not any([docs, examples, weak_labels, withdraw, withdraw_file, freeze, unfreeze, teacher, *edits]):
        raise InputError(
            "There is nothing to update with. Give documents, --examples, --weak-labels, --teacher, --withdraw or "
            "--freeze, or edit the classes with --add, --rename, --merge, --split, --remove, --describe, --keywords or "
            "--labels."
        )
    if freeze and unfreeze:
        raise InputError("--freeze and --unfreeze contradict each other. Keep one.")
    if keep and not out:
        raise InputError("--keep copies columns to the output. Name its file (--out), or leave out --keep.")
    if report and not docs:
        raise InputError("A saved model holds no text to report on. Give the documents too, or leave out --report.")
    steps.check_apart({"--out": out, "--changes": changes, "--relabel": relabel, "--journal": journal})
    steps.check_new_sheet(relabel)
    check_model(model)
    target, parts = save or model, options.pairs(split, "--split", "CLASS=A,B")
    steps.check_journal(journal, save)
    inputs = [docs, labels, *parts.values(), *(examples or ()), *(weak_labels or ()), *(withdraw_file or ())]
    steps.check_outputs([*inputs, *(earlier or ())], out, changes, relabel, report=report, model=model, save=target)
    updates: dict[str, Any] = {
        "examples": hetnet.read_examples(examples, encoding=encoding) if examples else None,
        "weak_labels": hetnet.read_weak_labels(weak_labels, encoding=encoding) if weak_labels else None,
        "withdraw": [*(withdraw or ()), *(hetnet.read_examples(f, encoding=encoding) for f in withdraw_file or ())],
        "labels": None if labels is None else hetnet.read_labels(labels, encoding=encoding),
        "rename": options.pairs(rename, "--rename", "OLD=NEW"),
        "merge": _grouped(merge, "--merge", "A,B=NEW", by_value=True),
        "split": {key: hetnet.read_labels(names, encoding=encoding) for key, names in parts.items()},
        "describe": options.pairs(describe, "--describe", "CLASS=TEXT"),
        "keywords": {key: ",".join(words) for key, words in _grouped(keywords, "--keywords", "CLASS=A,B").items()},
        "freeze": freeze if freeze or unfreeze else None,
        "keep": keep if out else (),
    }
    updates |= {"teacher": teacher, "ask": ask, "agree": agree, "show": show, "journal": journal}
    in_place = target.resolve() == model.resolve()
    with hetnet.lock(model) if in_place else nullcontext(), steps.collected_warnings() as notices:
        fitted, table = steps.open_model(model, docs, device, encoder, allow_pickle, encoding)
        require_auto(fitted, model, "update")
        given = (steps.read_documents(fitted, path, allow_pickle, encoding) for path in earlier or ())
        tables = [docs.table if isinstance(docs, hetnet.HetGraph) else docs for docs in given]
        result = fitted.update(table, add=add or (), remove=remove or (), earlier=tables, **updates)
        if changes:
            hetnet.write(result.changed, changes)
        if out:
            steps.write_predictions(result.predictions, out, quiet, fitted)
        if relabel:
            hetnet.write(result.relabel, relabel)
            if fitted.schema_.text and (blank := (result.relabel["text"] == "").sum()):
                logger.warning(
                    "%s rows of %s lack their text, which a saved model doesn't hold. `hetnet suggest` writes them "
                    "with it.", f"{blank:,}", relabel,
                )  # fmt: skip
        fitted.save(target)  # Saving comes last, so that a failed run can be repeated and still report what changed.
    if not quiet:
        if not out:  # The summary of the output has shown them otherwise.
            printing.labellers(fitted)
        printing.update(result, target, relabel)
    if docs:
        steps.write_report(report, fitted, table, None, docs.name, notices)


def export(
    model: options.Model,
    labels: Annotated[Path | None, Option(metavar="FILE", help="For the classes: .yaml, .json or .csv.")] = None,
    examples: Annotated[Path | None, Option(metavar="FILE", help="For the examples: .csv or another table.")] = None,
    earlier: Annotated[list[Path] | None, _repeatable("FILE", "Earlier examples with their own text.")] = None,
    earlier_labels: Annotated[
        Path | None, Option(metavar="FILE", help="The earlier labels file, for the classes' typical documents.")
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Write a saved model's classes and examples, as files for `classify`."""
    from hetnet.io.labels.write import check_labels_output

    if not (labels or examples):
        raise InputError("Say what to write: --labels FILE, --examples FILE or both.")
    steps.check_apart({"--labels": labels, "--examples": examples})
    for path in filter(None, [labels, examples]):
        if path.exists():
            raise InputError(f"{path} exists, and may hold what the model doesn't. Name a new file, or delete it.")
    if labels:
        check_labels_output(labels)
    steps.check_outputs(earlier or (), examples, model=model)
    tables = [hetnet.read_examples(path, encoding=encoding) for path in earlier or ()]
    classes = hetnet.read_labels(earlier_labels, encoding=encoding) if earlier_labels else None
    fitted, _ = steps.open_model(model, None, "cpu", None, False, None)
    if examples:
        require_auto(fitted, model, "export its examples")
        printing.wrote(hetnet.write_examples(fitted, examples, earlier=tables), "Examples", examples)
    if labels:
        hetnet.write_labels(hetnet.classes_of(fitted, classes), labels)
        printing.wrote(len(fitted.taxonomy_), "Classes", labels)


def _grouped(given: list[str] | None, option: str, form: str, by_value: bool = False) -> dict[str, list[str]]:
    """Parse `KEY=VALUE` arguments that add up: each key's values or, `by_value`, each value's keys."""
    found: dict[str, list[str]] = {}
    for argument in given or ():
        for pair in options.pairs([argument], option, form).items():
            key, value = pair[::-1] if by_value else pair
            found.setdefault(key, []).append(value)
    return found
