"""The commands. Each imports what it needs as late as it can, so help and errors come at once."""

import gc
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from hetnet import __version__
from hetnet.errors import HetnetError, InputError
from hetnet.methods import METHODS, check_method_name, method_class
from hetnet.storage.manifest import MANIFEST, check_destination, check_model

if TYPE_CHECKING:
    from hetnet.methods.auto import Auto

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _column(help: str, *names: str) -> Any:
    return Option(*names, metavar="COL", help=help)


Docs = Annotated[
    Path, Argument(metavar="DOCS", help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or text; may be gzipped.")
]
Out = Annotated[Path, Option(metavar="FILE", help="Where to write: .csv, .tsv, .json, .jsonl or .parquet.")]
Labels = Annotated[str | None, Option(metavar="FILE|a,b,c", help="The classes: a labels file, or their names.")]
Keep = Annotated[list[str] | None, _column("A column to copy to the output. Repeatable.")]
Device = Annotated[str | None, Option(metavar="D", help="auto (the default), cpu, cuda or cuda:N.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="The folder that --save wrote.")]
Moved = Annotated[str | None, Option("--encoder", metavar="FOLDER", help="Where the model's encoder is now.")]
Examples = Annotated[Path | None, Option(metavar="FILE", help="A table of 'label' and 'id' or text.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hetnet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Label documents from class names, keywords or a few examples. Start with `hetnet inspect DOCS`."""


@app.command()
def classify(
    docs: Docs,
    out: Out,
    labels: Labels = None,
    text: Annotated[list[str] | None, _column("A column of text. Repeatable; by default 'text'.")] = None,
    metadata: Annotated[list[str] | None, _column("A column such as user or tags. Repeatable.")] = None,
    global_: Annotated[list[str] | None, _column("Metadata that causes a document: user, product.", "--global")] = None,
    local: Annotated[list[str] | None, _column("Metadata that describes a document: tags.")] = None,
    links: Annotated[str | None, _column("The ids of the documents that each cites or answers.")] = None,
    id: Annotated[str | None, _column("The documents' ids; by default rows are numbered from 0.")] = None,
    keep: Keep = None,
    examples: Examples = None,
    allow_none: Annotated[bool, Option("--allow-none", help="Add the class 'none', for what fits no other.")] = False,
    multi_label: Annotated[bool, Option("--multi-label", help="List several paths where they apply.")] = False,
    parent_below: Annotated[
        float | None, Option(metavar="P", help="Give the parent of a class less likely than P.")
    ] = None,
    effort: Annotated[str | None, Option(metavar="fast|best", help="best adds a larger encoder to Auto.")] = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(METHODS)}.")] = "auto",
    recipe: Annotated[str | None, Option(metavar="paper|FILE", help="The method's options, as TOML.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One option. Repeatable.")] = None,
    encoder: Annotated[str | None, Option(metavar="NAME|FOLDER", help="The method's pretrained model.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For methods that draw random numbers.")] = None,
    device: Device = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model, for `hetnet predict`.")] = None,
    quiet: Quiet = False,
) -> None:
    """Fit a model to the documents and label them."""
    from hetnet.io.read import read
    from hetnet.io.recipes import parse_settings, read_recipe

    _start(out, [docs, labels, examples, recipe], quiet)
    if save:
        _check_save(save, out)
    method = check_method_name(method)
    options = (read_recipe(recipe, method) if recipe else {}) | parse_settings(settings or [])
    if effort is not None and method != "auto":
        logging.getLogger("hetnet").warning("Only Auto has an effort, so --effort is ignored.")
        effort = None
    named = {"encoder": encoder, "seed": seed, "device": device, "effort": effort, "parent_below": parent_below}
    options |= {k: v for k, v in (named | {"multi_label": multi_label or None}).items() if v is not None}
    if both := set(global_ or []) & set(local or []):
        raise InputError(f"The column {both.pop()!r} is given as --global and as --local. Choose one.")
    roles: dict[str, Any] = dict.fromkeys(metadata or [])
    roles |= dict.fromkeys(global_ or [], "global") | dict.fromkeys(local or [], "local")
    columns: dict[str, Any] = {"text": text, "metadata": roles, "id": id, "links": links, "keep": keep or ()}
    graph = read(docs, labels=labels, examples=examples, allow_none=allow_none, **columns)
    model = method_class(method)().set_params(**options).fit(graph)
    if save:
        model.save(save)
    _finish(model.predict(graph), out, quiet, model)


@app.command()
def predict(
    model: Model,
    docs: Docs,
    out: Out,
    keep: Keep = None,
    encoder: Moved = None,
    device: Device = None,
    quiet: Quiet = False,
) -> None:
    """Label new documents with a saved model."""
    _start(out, [docs, model / MANIFEST], quiet)
    fitted, table = _open(model, docs, device, encoder)
    _finish(fitted.predict(table, keep=keep), out, quiet)


@app.command()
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
) -> None:
    """Show the evidence for a document or a class, or what is likely wrong."""
    from hetnet.cli import printing

    if docs is not None and id is None:
        raise InputError(f"Say which document of {docs} to explain (--id), or leave the file out.")
    fitted, table = _open_auto("explain", model, docs, device, encoder)
    if id is None and text is None and label is None:
        printing.overview(fitted, as_json)
    else:
        printing.explanation(fitted.explain(id, doc=text, label=label, docs=table, top=top), as_json)


@app.command()
def suggest(
    model: Model,
    docs: Annotated[Path, Argument(metavar="DOCS", help="The fitted documents, for their text.")],
    out: Out,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many documents.")] = 100,
    device: Device = None,
) -> None:
    """Write the documents most worth labelling, as an examples file to fill in."""
    from hetnet.cli import printing
    from hetnet.io.write import write

    _start(out, [docs, model / MANIFEST], quiet=False)
    if out.exists():
        raise InputError(f"{out} exists, and may hold your answers. Name a new file, or delete it.")
    fitted, table = _open_auto("suggest", model, docs, device, None)
    write(sheet := fitted.suggest(count, docs=table), out)
    printing.suggested(len(sheet), out, model)


@app.command()
def update(
    model: Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="New or edited documents.")] = None,
    examples: Examples = None,
    add: Annotated[
        list[str] | None, Option(metavar="CLASS", help="A new class, or 'Parent > Class'. Repeatable.")
    ] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="A class's new name. Repeatable.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE|a,b,c", help="All the classes anew.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write all the documents' labels.")] = None,
    changes: Annotated[Path | None, Option(metavar="FILE", help="Where to write the labels that changed.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model here, and leave MODEL as it is.")] = None,
    encoder: Moved = None,
    device: Device = None,
    quiet: Quiet = False,
) -> None:
    """Give a saved model new documents, corrections or classes."""
    from hetnet.cli import printing
    from hetnet.io.labels import read_labels
    from hetnet.io.read import read_labelled
    from hetnet.io.write import write

    if not (docs or examples or add or rename or labels):
        raise InputError("There is nothing to update with. Give documents, --examples, --add, --rename or --labels.")
    if out and changes and out.resolve() == changes.resolve():
        raise InputError(f"--out and --changes are both {out}. Change one.")
    check_model(model)
    for path in (out, changes):
        _start(path, [docs, examples, labels, model / MANIFEST], quiet)
        _check_save(save or model, path)
    if unclear := [pair for pair in rename or () if pair.count("=") != 1]:
        raise InputError(f"Write --rename as OLD=NEW, not {unclear[0]!r}.")
    news: dict[str, Any] = {
        "examples": examples and read_labelled(examples),
        "labels": None if labels is None else read_labels(labels),
        "rename": dict(pair.split("=") for pair in rename or ()),
    }
    fitted, table = _open_auto("update", model, docs, device, encoder)
    result = fitted.update(table, add=add or (), **news)
    if changes:
        write(result.changed, changes)
    if out:
        _finish(result.predictions, out, quiet, fitted)
    fitted.save(save or model)  # last, so that a failed run can be repeated and still tell what changed
    if not quiet:
        printing.update(result, save or model)


@app.command()
def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What classify or predict wrote.")],
    gold: Annotated[Path, Argument(metavar="GOLD", help="A table of 'id' and 'label' or 'labels'.")],
    labels: Labels = None,
    examples: Annotated[Path | None, Option(metavar="FILE", help="Leave these documents out.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with scores between 0 and 1.")] = False,
) -> None:
    """Score predictions against gold labels."""
    from hetnet.analysis import evaluation
    from hetnet.cli import printing

    result = evaluation.evaluate(predictions, gold, labels=labels, examples=examples)
    (printing.evaluation_json if as_json else printing.evaluation)(result)


@app.command()
def inspect(docs: Docs) -> None:
    """Show a file's columns, its graph and a command to try."""
    from hetnet.analysis import survey
    from hetnet.cli import printing

    logging.getLogger("hetnet").setLevel(logging.WARNING)
    printing.survey(survey.inspect(docs), docs)


def _start(out: Path | None, inputs: list[Path | str | None], quiet: bool) -> None:
    from hetnet.io.write import check_output

    if out:
        check_output(out, [Path(path) for path in inputs if path])
    if quiet:
        logging.getLogger("hetnet").setLevel(logging.WARNING)


def _check_save(save: Path, out: Path | None) -> None:
    check_destination(save)
    if out and (save.resolve().is_relative_to(out.resolve()) or out.resolve() == save.resolve() / MANIFEST):
        raise InputError(f"The output {out} and the model {save} would overwrite each other. Change one.")


def _open(model: Path, docs: Path | None, device: str | None, encoder: str | None) -> tuple[Any, Any]:
    """A saved model, and the documents' table if there are any."""
    from hetnet.io.files import check_readable
    from hetnet.io.tables import read_table

    check_model(model)
    if docs:
        check_readable(docs)
    from hetnet.methods.base import load

    fitted = load(model, device=device or "auto", encoder=encoder)
    return fitted, read_table(docs, fitted.schema_.columns) if docs else None


def _open_auto(
    command: str, model: Path, docs: Path | None, device: str | None, encoder: str | None
) -> tuple["Auto", Any]:
    fitted, table = _open(model, docs, device, encoder)
    from hetnet.methods.auto import Auto

    if not isinstance(fitted, Auto):
        raise InputError(
            f"Only Auto can {command}, and {model} is a {type(fitted).__name__}. Fit it with --method auto."
        )
    return fitted, table


def _finish(predictions: Any, out: Path, quiet: bool, model: Any = None) -> None:
    from hetnet.cli import printing
    from hetnet.io.write import write

    write(predictions, out)
    if not quiet:
        printing.summary(predictions, out, model)


def main() -> None:
    """Run a command. Bad input exits with 2 and a message."""
    # Importing torch and transformers makes millions of objects that stay; collecting them is wasted.
    gc.set_threshold(200_000, 50, 100)
    logger = logging.getLogger("hetnet")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="hetnet")
    except HetnetError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # likewise at exit
