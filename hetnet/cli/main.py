"""The commands. Each imports what it needs as late as it can, so help and errors come at once."""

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
from typing import Annotated, Any, TextIO

import typer
from typer import Option
from typer.core import TyperCommand

from hetnet import __version__
from hetnet.cli.cache import cache
from hetnet.cli.classify import classify, predict
from hetnet.cli.compare import compare
from hetnet.cli.evaluate import evaluate
from hetnet.cli.improve import explain, suggest, update
from hetnet.cli.inspect import inspect
from hetnet.errors import HetnetError, InputError
from hetnet.internals.lazy_imports import defer_slow_imports
from hetnet.storage.paths import check_local

HOME = re.compile(r"^(--[\w-]+=|)~(?=[/\\])")  # which a shell leaves in --out=~/file, and in quotes


class Command(TyperCommand):
    """Refuses a second value for an option that takes one. Click would drop the first without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {count} times, but takes one value. Keep one.")
        return super().parse_args(ctx, args)


class Notices(logging.StreamHandler[TextIO]):
    """Prints each message once, though a command may load, fit or compare several times."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.shown:
            self.shown.add(message)
            super().emit(record)


def with_local_paths(command: Callable[..., None]) -> Callable[..., None]:
    """The command, which first checks that none of its paths is an address such as s3://bucket."""

    @wraps(command)
    def checked(**options: Any) -> None:
        for value in options.values():
            if isinstance(value, Path):
                check_local(value)
        command(**options)

    return checked


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (classify, predict, explain, suggest, update, evaluate, compare, inspect, cache):
    app.command(cls=Command)(with_local_paths(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hetnet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Label documents from class names, keywords or a few examples. Start with `hetnet inspect DOCS`."""


def main() -> None:
    """Run a command. Bad input exits with 2 and a message."""
    # Importing torch and transformers makes millions of objects that stay; collecting them is wasted.
    gc.set_threshold(200_000, 50, 100)
    defer_slow_imports()
    logger = logging.getLogger("hetnet")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the cache is written
    try:
        app([HOME.sub(lambda m: m[1] + os.path.expanduser("~"), word) for word in sys.argv[1:]], prog_name="hetnet")
    except HetnetError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: The memory ran out. Fit on part of the documents, and predict the rest.", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # likewise at exit
