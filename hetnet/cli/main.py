"""The commands. Each imports what it needs as late as it can, so help and errors come at once."""

import gc
import logging
import os
import re
import signal
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from hetnet import __version__
from hetnet.cli.cache import cache
from hetnet.cli.compare import compare
from hetnet.cli.improve import explain, suggest, update
from hetnet.cli.label import classify, predict
from hetnet.cli.startup import defer_slow_imports
from hetnet.cli.study import evaluate, inspect
from hetnet.errors import HetnetError, InputError
from hetnet.storage.paths import as_path

HOME = re.compile(r"^(--[\w-]+=|)~(?=[/\\])")  # which a shell leaves in --out=~/file, and in quotes


class Command(TyperCommand):
    """Refuses what Click would let pass: an option's second value, which replaces its first, and remote paths."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {count} times, but takes one value. Keep one.")
        rest = super().parse_args(ctx, args)
        for option in self.params:
            if option.type.name == "path" and (value := ctx.params.get(str(option.name))):
                for path in value if option.multiple else [value]:
                    as_path(path)
        return rest


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (classify, predict, explain, suggest, update, evaluate, compare, inspect, cache):
    app.command(cls=Command)(command)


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
    logger.addHandler(logging.StreamHandler())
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
