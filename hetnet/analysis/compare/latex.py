"""A comparison as a LaTeX table."""

import re
from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from hetnet.errors import InputError, check_count, suggest
from hetnet.graph.table.schema import Names, as_names

TIMES = ("seconds", "cached_seconds")
LOWER_IS_BETTER = ("ece", *TIMES)
ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a line's end or a rule, these would begin its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}


def to_latex(table: pd.DataFrame, metrics: Names | None = None, *, digits: int = 1) -> str:
    r"""Write the result of `compare` as a `tabular`, for a document that has `\usepackage{booktabs}`.

    There is a row for each method, and a column for each corpus, number of examples and metric. A cell has the mean
    and the standard deviation in percent, and the best mean of each column is bold.

    Args:
        table: What `compare` returned, or some of its rows.
        metrics: The columns to show, which may include `seconds` and `cached_seconds`. By default, all the scores.
        digits: The number of decimals. Means that are equal when rounded to these are all bold.
    """
    if not isinstance(table, pd.DataFrame) or table.index.names[-1] != "method" or table.empty:
        raise InputError("`to_latex` takes the table that `compare` returns, with a row for each method.")
    check_count(digits, "digits", 0)
    scores = [name for name in table.columns if f"{name}_std" in table]
    known, shown = [*scores, *(name for name in TIMES if name in table)], as_names(metrics or ()) or scores
    for name in shown:
        if name not in known:
            raise InputError(f"The table has no column {name!r}. {suggest(name, known)}")
    levels, rows = table.index.names[:-1], table.reset_index()
    methods, columns = rows["method"].unique(), {}
    for setting, part in rows.groupby(list(levels), sort=False) if levels else [((), rows)]:
        titles = [f"{value}-shot" if level == "shots" else value for level, value in zip(levels, setting, strict=True)]
        for name in shown:
            heading = (*titles, _title(name)) if len(shown) > 1 or not titles else tuple(titles)
            columns[heading] = _cells(part.set_index("method").reindex(methods), name, digits)
    body = (_line(_escaped(method), *cells) for method, *cells in zip(methods, *columns.values(), strict=True))
    opening = rf"\begin{{tabular}}{{l{'c' * len(columns)}}}"
    lines = [opening, r"\toprule", *_header(list(columns)), r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _cells(rows: pd.DataFrame, name: str, digits: int) -> list[str]:
    scale = 1 if name in TIMES else 100
    means, deviations = (scale * column for _, column in rows.reindex(columns=[name, f"{name}_std"]).items())
    best, cells = f"{means.min() if name in LOWER_IS_BETTER else means.max():.{digits}f}", []
    for mean, deviation in zip(means, deviations, strict=True):
        number = f"{mean:.{digits}f}"
        cell = rf"\textbf{{{number}}}" if number == best else number
        spread = "" if pd.isna(deviation) else rf" $\pm$ {deviation:.{digits}f}"
        cells.append("--" if pd.isna(mean) else cell + spread)
    return cells


def _header(headings: list[tuple[object, ...]]) -> Iterator[str]:
    for depth in range(1, len(headings[0])):
        cells, rules, start = [], [], 2
        for above, group in groupby(heading[:depth] for heading in headings):
            width = len(list(group))
            cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_escaped(above[-1])}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
            start += width
        yield from (_line("", *cells), " ".join(rules))
    yield _line("Method", *(_escaped(heading[-1]) for heading in headings))


def _title(metric: str) -> str:
    if metric in ("ece", "mrr"):
        return metric.upper()
    return metric.capitalize().replace("_f1", "-F1").replace("_", " ")


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(name: object) -> str:
    """The name on one line, without commands or ligatures such as `--`."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return re.sub(r"([-`'!?,])(?=[-`',])", r"\1{}", text.translate(str.maketrans(ESCAPES)))
