"""The commands. Each imports what it needs as late as it can, so help and errors come at once."""

import gc
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hetnet import __version__
from hetnet.errors import HetnetError, InputError
from hetnet.methods import METHODS, check_method_name, method_class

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
    examples: Annotated[Path | None, Option(metavar="FILE", help="A table of 'label' and 'id' or text.")] = None,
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
    from hetnet.storage.manifest import check_destination

    _start(out, [docs, labels, examples, recipe], quiet)
    if save:
        check_destination(save)
        if save.resolve().is_relative_to(out.resolve()) or out.resolve() == save.resolve() / "model.json":
            raise InputError(f"--out {out} and --save {save} would overwrite each other. Change one.")
    method = check_method_name(method)
    options = (read_recipe(recipe, method) if recipe else {}) | parse_settings(settings or [])
    options |= {k: v for k, v in {"encoder": encoder, "seed": seed, "device": device}.items() if v is not None}
    if both := set(global_ or []) & set(local or []):
        raise InputError(f"The column {both.pop()!r} is given as --global and as --local. Choose one.")
    roles: dict[str, Any] = dict.fromkeys(metadata or [])
    roles |= dict.fromkeys(global_ or [], "global") | dict.fromkeys(local or [], "local")
    graph = read(docs, text=text, metadata=roles, labels=labels, examples=examples, id=id, links=links, keep=keep or ())
    model = method_class(method)().set_params(**options).fit(graph)
    if save:
        model.save(save)
    _finish(model.predict(graph), out, quiet)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The folder that --save wrote.")],
    docs: Docs,
    out: Out,
    keep: Keep = None,
    encoder: Annotated[str | None, Option(metavar="FOLDER", help="Where the model's encoder is now.")] = None,
    device: Device = None,
    quiet: Quiet = False,
) -> None:
    """Label new documents with a saved model."""
    from hetnet.io.files import check_readable
    from hetnet.io.tables import read_table
    from hetnet.storage.manifest import MANIFEST, check_model

    _start(out, [docs, model / MANIFEST], quiet)
    check_model(model)
    check_readable(docs)
    from hetnet.methods.base import load

    fitted = load(model, device=device or "auto", encoder=encoder)
    _finish(fitted.predict(read_table(docs, fitted.schema_.columns), keep=keep), out, quiet)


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


def _start(out: Path, inputs: list[Path | str | None], quiet: bool) -> None:
    from hetnet.io.write import check_output

    check_output(out, [Path(path) for path in inputs if path])
    if quiet:
        logging.getLogger("hetnet").setLevel(logging.WARNING)


def _finish(predictions: Any, out: Path, quiet: bool) -> None:
    from hetnet.cli import printing
    from hetnet.io.write import write

    write(predictions, out)
    if not quiet:
        printing.summary(predictions, out)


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
