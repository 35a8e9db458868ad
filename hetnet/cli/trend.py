"""The command that counts the classes' shares over time or by a column."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, steps
from hetnet.cli.options import column
from hetnet.cli.printing import CLASSES_SHOWN, print_table, say
from hetnet.errors import InputError

if TYPE_CHECKING:
    from hetnet import Trend

COLUMNS_SHOWN, ROWS_SHOWN = 6, 48


def trend(
    model: options.Model,
    docs: Annotated[list[Path], Argument(metavar="DOCS", help="The documents, fitted or new, in any number of files.")],
    date: Annotated[str | None, column("The column of dates.")] = None,
    every: Annotated[
        str | None, Option(metavar="PERIOD", help="day, week, month, quarter or year; by default what suits.")
    ] = None,
    by: Annotated[str | None, column("A column whose values to compare.")] = None,
    top: Annotated[int, Option(metavar="N", help="How many of its commonest values to show.")] = 12,
    level: Annotated[int | None, Option(metavar="N", help="The taxonomy's level, from 1; by default leaves.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 03/04/2025, if no date settles it.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the table, with its intervals.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.html", help="Write the plot.")] = None,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
    quiet: options.Quiet = False,
) -> None:
    """Show the classes' shares over time or by a column."""
    from hetnet.io.files import kind_of, writing_text

    steps.check_outputs(docs, out, report=plot, model=model, encoder=encoder)
    if out and kind_of(out) == ".txt":
        raise InputError(f"The shares are a table. End {out} in .csv, .json or .parquet.")
    from hetnet.analysis.trends import check_options  # This imports torch, so it comes late.

    chosen: dict[str, Any] = {"date": date, "every": every, "by": by, "top": top, "level": level}
    check_options(**chosen)
    fitted, table = steps.open_model(model, docs[0], device, encoder, allow_pickle, encoding)
    more = [steps.read_documents(fitted, path, allow_pickle, encoding) for path in docs[1:]]
    result = hetnet.trend(fitted, [table, *more], day_first=day_first, **chosen)
    if out:
        days = {"period": result.table["period"].dt.date} if date else {}
        hetnet.write(result.table.assign(**days), out)
    if plot:
        with writing_text(plot) as file:
            file.write(hetnet.plot.trend(result).to_html(config={"displaylogo": False}))
    if not quiet:
        _print(result)
        for path in filter(None, (out, plot)):
            say(f"Wrote {path}")


def _print(result: "Trend") -> None:
    """Print the largest classes' shares, and then the changes that are clear."""
    shares, table = result.shares(), result.table
    largest, totals = shares.mean().nlargest(COLUMNS_SHOWN).index, table["total"][:: shares.shape[1]]
    keys = shares.index.to_frame().astype(str).to_numpy()
    rows = [
        (*key, f"{total:,}", *(f"{share:.1%}" if total else "" for share in row))
        for key, total, row in zip(keys[:ROWS_SHOWN], totals, shares[largest].to_numpy(), strict=False)
    ]
    print_table([*filter(None, [result.by, result.every]), ">documents", *(f">{id}" for id in largest)], rows)
    if len(rows) < len(shares) or len(largest) < shares.shape[1]:
        say(f"--out writes all {len(shares):,} rows and {shares.shape[1]:,} classes.")
    if result.every:
        clear = result.changes[result.changes["verdict"] != "no clear change"]
        clear = clear.sort_values("change", key=abs, ascending=False).drop(columns="name")
        rows = [(*key, f"{100 * change:+.1f}", verdict) for *key, change, verdict in clear[:CLASSES_SHOWN].to_numpy()]
        if rows:
            print_table([*filter(None, [result.by]), "class", ">change in points", "verdict"], rows)
        say(f"No {'other ' * bool(rows)}class shows a clear change." if len(rows) == len(clear) else "And others.")
    say(f"{result.basis} --out and --plot have the intervals.")
