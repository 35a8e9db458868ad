"""The entry point. Commands import heavy modules as late as they can, so help and errors appear at once."""

import gc
import logging
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

import hetnet
from hetnet.cli import graphs, options, printing
from hetnet.cli.audit import audit
from hetnet.cli.classify import classify, predict
from hetnet.cli.discover import discover
from hetnet.cli.improve import explain, suggest
from hetnet.cli.maintain import export, update
from hetnet.cli.scoring import compare, evaluate
from hetnet.cli.trend import trend
from hetnet.errors import HetnetError, InputError
from hetnet.internals.lazy_imports import defer_slow_imports
from hetnet.storage.paths import check_local

HOME = re.compile(r"^(--[\w-]+=|)~(?=[/\\])")  # A shell doesn't expand ~ in --out=~/file, or in quotes.


class Command(TyperCommand):
    """A command that refuses a second value for an option that takes one, where Click would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {count} times, but takes one value. Keep one.")
        return super().parse_args(ctx, args)


class Unrepeated(logging.Filter):
    """Lets each log message through once, although a command may load or fit several times."""

    def __init__(self) -> None:
        self.counts = Counter[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        self.counts[record.getMessage()] += 1
        return self.counts[record.getMessage()] == 1


def _with_common_steps(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that it first refuses remote paths such as s3://bucket, and applies --quiet."""

    @wraps(command)
    def wrapped(**given: Any) -> None:
        for value in given.values():
            if isinstance(value, Path):
                check_local(value)
        if given.get("quiet"):
            logging.getLogger("hetnet").setLevel(logging.WARNING)
        command(**given)

    return wrapped


def inspect(
    docs: options.Docs,
    out: Annotated[
        Path | None, Option(metavar="FILE.yaml", help="For a folder of tables: write its graph file.")
    ] = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Show a file's columns, its graph and a command to try. For a folder of tables, propose a graph file."""
    from hetnet.analysis.inspect import Survey
    from hetnet.analysis.inspect_tables import tables_in
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.graph_file import is_graph, read_tables

    if not (several := tables_in(docs)) and out:
        raise InputError(
            f"--out writes the graph file for a folder of several tables, which {docs} isn't. Leave it out."
        )
    if is_graph(docs):
        graphs.sizes(read_tables(docs, encoding=encoding), docs)
        return
    if is_folder(docs) and not several:
        printing.folder(read_folder(docs, allow_pickle, encoding=encoding), docs, allow_pickle)
        return
    logging.getLogger("hetnet").setLevel(logging.WARNING)
    if isinstance(found := hetnet.inspect(docs, encoding=encoding), Survey):
        printing.survey(found, docs)
    else:
        graphs.proposal(found, out)


def cache(clear: Annotated[bool, Option("--clear", help="Delete the cached encoder outputs.")] = False) -> None:
    """Show where encoder outputs are cached, and how much."""
    from hetnet.text.cache import cache_files, cache_folder, cache_limit, clear_cache

    if clear:
        typer.echo(f"Freed {clear_cache() / 1e6:,.1f} MB.")
    size = sum(stat.st_size for stat in cache_files(cache_folder()).values())
    typer.echo(f"{cache_folder()} holds {size / 1e6:,.1f} MB, of at most {cache_limit() / 1e6:,.0f}.")


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    classify, predict, discover, explain, suggest, update, export, audit, trend, evaluate, compare, inspect, cache
):  # fmt: skip
    app.command(cls=Command)(_with_common_steps(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hetnet {hetnet.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Label documents from class names, keywords or a few examples. Start with `hetnet inspect DOCS`."""


def main() -> None:
    """Run a command. Bad input exits with 2 and a message."""
    # Importing torch and transformers makes millions of objects that stay alive, so garbage collection is wasted.
    gc.set_threshold(200_000, 50, 100)
    defer_slow_imports()
    logger, handler = logging.getLogger("hetnet"), logging.StreamHandler()
    handler.addFilter(Unrepeated())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # A clean exit writes the cache.
    try:
        app([HOME.sub(lambda m: m[1] + os.path.expanduser("~"), word) for word in sys.argv[1:]], prog_name="hetnet")
    except HetnetError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: The memory ran out. Fit on part of the documents, and predict the rest.", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # This skips the last garbage collection, at exit.
