"""The plot of a taxonomy, with the size of each class."""

import textwrap
from collections import Counter

import pandas as pd
import plotly.graph_objects as go

import hetnet
from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import colour_of, plain
from hetnet.analysis.views.corpus_view import best_paths, check_model, fitted_predictions
from hetnet.errors import InputError
from hetnet.graph.keys import LABELLED
from hetnet.graph.taxonomy import Taxonomy

Path = tuple[int, ...]

MOST_BARS = 45
MOST_DRAWN = 2000  # bars or tiles


def taxonomy(source: "hetnet.Method | hetnet.Predictions | hetnet.HetGraph | Taxonomy") -> go.Figure:
    """Plot the classes with their sizes.

    A taxonomy of over 45 classes becomes a treemap that opens on a click, and a longer flat list can be dragged. A
    class with several parents appears under each parent that documents reached it through. At most 2,000 are drawn.

    Args:
        source: A fitted model or predictions to count documents, a graph to count its examples, or a bare taxonomy.
    """
    classes, direct, noun = _paths(source)
    sizes: Counter[Path] = Counter({tuple(classes.path(label)): 0 for label in range(len(classes))})
    for path, count in direct.items():
        for end in range(len(path)):
            sizes[path[: end + 1]] += count
    used, total = {path[-1] for path, size in sizes.items() if size}, direct.total()
    facts = [counted(len(classes), "class"), *[counted(total, noun)] * bool(total)]
    if total and (empty := len(set(classes.leaves) - used)):
        facts.append(f"{counted(empty, 'class')} without any")
    if unlabelled := direct[()]:
        facts.append(f"{counted(unlabelled, noun)} without a label")
    if len(sizes) > MOST_DRAWN:
        facts.append(f"the {MOST_DRAWN:,} {'largest' if used else 'uppermost'} are drawn")
        sizes, direct = _largest(sizes)
    as_bars = bool(used) and (len(sizes) <= MOST_BARS or classes.depth == 1)
    if as_bars and len(sizes) > MOST_BARS:
        facts.append("drag upwards for the smaller ones")
    # Depth first, and the larger of two siblings first.
    order = sorted(sizes, key=lambda path: [(-sizes[path[: end + 1]], label) for end, label in enumerate(path)])
    order = [path for path in order if sizes[path] or path[-1] not in used or not as_bars]
    tops = {label: place for place, label in enumerate(c for c, parents in enumerate(classes.parents) if not parents)}
    colours = [colour_of(tops[path[0]] if classes.depth > 1 else 0) for path in order]
    hover = [
        f"<b>{' › '.join(plain(classes.labels[label].name) for label in path)}</b><br>{counted(sizes[path], noun)}"  # noqa: RUF001
        + (f" ({sizes[path] / total:.1%})" if total else "")
        for path in order
    ]
    names, counts = [plain(classes.labels[path[-1]].name) for path in order], [sizes[path] for path in order]
    inner, heading = {path[:-1] for path in order}, ("Classes", " · ".join(facts))
    written = [f"{count:,}" if used else "" for count in counts]
    if as_bars:
        marker = {"color": [_tint(colour, len(path)) for colour, path in zip(colours, order, strict=True)]}
        texts = {"text": written, "hovertext": hover, "hoverinfo": "text"}
        bars = go.Bar(x=counts, orientation="h", marker=marker, textposition="outside", **texts)
        ticks = [f"<b>{name}</b>" if path in inner else name for name, path in zip(names, order, strict=True)]
        xaxis = {"title": {"text": f"{noun}s"}, "range": [0, 1.1 * max(counts)], "fixedrange": True}
        rows = min(len(order), MOST_BARS)
        yaxis = style.named_axis(ticks, range=[rows - 0.5, -0.5], minallowed=-0.5, maxallowed=len(order) - 0.5)
        return style.figure([bars], *heading, 150 + 20 * rows, bargap=0.25, dragmode="pan", xaxis=xaxis, yaxis=yaxis)
    by_size = noun == "document" and used  # a few examples would hide most classes
    shades = [
        _tint(colour, len(path) if path in inner else max(len(path) + 1, 3))
        for colour, path in zip(colours, order, strict=True)
    ]
    undrawn = total - unlabelled - sum(sizes[path] for path in order if len(path) == 1)
    small = len(order) <= MOST_BARS
    labels = [name if small or path in inner else _stacked(name) for name, path in zip(names, order, strict=True)]
    inks = ["white" if len(path) == 1 and path in inner else style.INK for path in order]
    nested = {  # each list begins with the root
        "ids": ["()", *map(str, order)],
        "parents": ["", *(str(path[:-1]) for path in order)],
        "labels": ["all classes", *labels],
        "values": [undrawn if by_size else 0, *(direct[path] if by_size else int(path not in inner) for path in order)],
        "text": ["", *written],
        "hovertext": [facts[0], *hover],
        "marker": {"colors": [style.FAINT, *shades], "line": {"color": "white", "width": 1}},
        "textfont": {"color": [style.INK, *inks]},
        "textinfo": "label+text",
        "hoverinfo": "text",
    }
    if small:
        tree = go.Icicle(textposition="middle left", sort=False, **nested)
        return style.figure([tree], *heading, 120 + 28 * len(classes.leaves))
    tiles = go.Treemap(maxdepth=4, tiling={"pad": 1}, marker_pad={"t": 18, "l": 2, "r": 2, "b": 2}, **nested)
    return style.figure([tiles], *heading, 680, uniformtext={"minsize": 9, "mode": "hide"})


def _largest(sizes: Counter[Path]) -> tuple[Counter[Path], Counter[Path]]:
    """Keep the largest paths. Return their sizes, and each one's count outside its children that are drawn."""
    drawn = Counter({path: sizes[path] for path in sorted(sizes, key=lambda p: (-sizes[p], len(p)))[:MOST_DRAWN]})
    rest = drawn.copy()
    for path, size in drawn.items():
        rest[path[:-1]] -= size
    return drawn, rest


def _paths(source: object) -> tuple[Taxonomy, Counter[Path], str]:
    """Return the taxonomy, the count for each path, and the noun for what was counted."""
    match source:
        case hetnet.Method():
            check_model(source)
            return _paths(fitted_predictions(source))
        case hetnet.Predictions():
            counts = pd.DataFrame(best_paths(source)).value_counts(sort=False)
            pairs = zip(counts.index.tolist(), counts.tolist(), strict=True)
            return source.taxonomy, Counter({tuple(c for c in path if c >= 0): n for path, n in pairs}), "document"
        case hetnet.HetGraph():
            given = source[LABELLED].edge_index[1].tolist()
            return source.taxonomy, Counter(tuple(source.taxonomy.path(label)) for label in given), "example"
        case Taxonomy():
            return source, Counter(), "example"
    raise InputError(f"Can't plot the classes of {type(source).__name__}. Pass a model, predictions or a graph.")


def _stacked(name: str) -> str:
    """Wrap a name over short lines, since plotly hides a name that is wider than its tile."""
    return "<br>".join(textwrap.wrap(name, 11, break_long_words=False))


def _tint(colour: str, depth: int) -> str:
    white = 1 - 0.72 ** (depth - 1)
    return "#" + "".join(f"{round(part + white * (255 - part)):02x}" for part in bytes.fromhex(colour[1:]))
