"""The taxonomy, with the size of each class."""

import textwrap
from collections import Counter
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from hetnet.analysis.nodes import best_paths
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import colour_of, counted, plain
from hetnet.analysis.sources import check_model, fitted_predictions
from hetnet.errors import InputError
from hetnet.graph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.methods.base import Method
    from hetnet.methods.predictions import Predictions

Path = tuple[int, ...]

MOST_BARS = 45


def taxonomy(source: "Method | Predictions | HetGraph | Taxonomy") -> go.Figure:
    """The classes with their documents, or a graph's with their examples.

    Up to 45 classes are bars, and more are nested tiles that open on a click. A class with several parents
    stands under each one that documents reached it through.
    """
    classes, paths, noun = _paths(source)
    sizes: Counter[Path] = Counter({tuple(classes.path(label)): 0 for label in range(len(classes))})
    for path, count in Counter(map(tuple, paths)).items():
        sizes.update({path[:end]: count for end in range(1, len(path) + 1)})
    used = {path[-1] for path, size in sizes.items() if size}
    facts = [counted(len(classes), "class"), *[counted(len(paths), noun)] * bool(paths)]
    if paths and (empty := len(set(classes.leaves) - used)):
        facts.append(f"{counted(empty, 'class')} without any")
    if unlabelled := paths.count([]):
        facts.append(f"{counted(unlabelled, noun)} without a label")
    # Depth first, and the larger of two siblings first.
    order = sorted(sizes, key=lambda path: [(-sizes[path[: end + 1]], label) for end, label in enumerate(path)])
    order = [path for path in order if sizes[path] or path[-1] not in used or len(sizes) > MOST_BARS]
    tops = [label for label, parents in enumerate(classes.parents) if not parents]
    colours = [colour_of(tops.index(path[0]) if classes.depth > 1 or len(order) > MOST_BARS else 0) for path in order]
    hover = [
        f"<b>{' › '.join(plain(classes.labels[label].name) for label in path)}</b><br>{counted(sizes[path], noun)}"  # noqa: RUF001
        + (f" ({sizes[path] / len(paths):.1%})" if paths else "")
        for path in order
    ]
    names, counts = [plain(classes.labels[path[-1]].name) for path in order], [sizes[path] for path in order]
    inner = {path[:-1] for path in order}
    if used and len(order) <= MOST_BARS:
        bars = go.Bar(
            x=counts,
            orientation="h",
            marker={"color": colours, "opacity": [max(1.4 - 0.4 * len(path), 0.35) for path in order]},
            text=[f"{count:,}" for count in counts],
            textposition="outside",
            cliponaxis=False,
            hovertext=hover,
            hoverinfo="text",
        )
        ticks = [f"<b>{name}</b>" if path in inner else name for name, path in zip(names, order, strict=True)]
        axes = {
            "xaxis": {"title": {"text": f"{noun}s"}, "range": [0, 1.08 * max(counts)]},
            "yaxis": style.named_axis(ticks, range=[len(order) - 0.5, -0.5]),
        }
        return style.figure([bars], "Classes", " · ".join(facts), 140 + 22 * len(order), bargap=0.25, **axes)
    by_size = noun == "document" and bool(used)  # a few examples would hide most classes
    own = Counter(map(tuple, paths))
    tiles = go.Treemap(
        ids=[str(path) for path in order],
        parents=[str(path[:-1]) if len(path) > 1 else "" for path in order],
        labels=[name if path in inner else _stacked(name) for name, path in zip(names, order, strict=True)],
        values=[own[path] if by_size else int(path not in inner) for path in order],
        text=[f"{count:,}" if used else "" for count in counts],
        marker={
            "colors": [
                _tint(colour, len(path) + (path not in inner)) for colour, path in zip(colours, order, strict=True)
            ],
            "line": {"color": "white", "width": 1},
            "pad": {"t": 18, "l": 2, "r": 2, "b": 2},
        },
        hovertext=hover,
        hoverinfo="text",
        textinfo="label+text",
        textfont={"color": [style.INK if len(path) > 1 or path not in inner else "white" for path in order]},
        maxdepth=3,
        tiling={"pad": 1},
    )
    return style.figure(
        [tiles],
        "Classes",
        " · ".join(facts),
        680 if len(order) > MOST_BARS else 420,
        uniformtext={"minsize": 9, "mode": "hide"},
    )


def _paths(source: object) -> tuple[Taxonomy, list[list[int]], str]:
    """The classes, the path of everything that is counted, and what that is."""
    from hetnet.graph.hetgraph import LABELLED, HetGraph
    from hetnet.methods.base import Method
    from hetnet.methods.predictions import Predictions

    match source:
        case Method():
            check_model(source)
            return _paths(fitted_predictions(source))
        case Predictions():
            return source.taxonomy, best_paths(source), "document"
        case HetGraph():
            return (
                source.taxonomy,
                [source.taxonomy.path(own) for own in source[LABELLED].edge_index[1].tolist()],
                "example",
            )
        case Taxonomy():
            return source, [], "example"
    raise InputError(f"Can't plot the classes of {type(source).__name__}. Pass a model, predictions or a graph.")


def _stacked(name: str) -> str:
    """On short lines, as plotly hides a name that is wider than its tile."""
    return "<br>".join(textwrap.wrap(name, 11, break_long_words=False))


def _tint(colour: str, depth: int) -> str:
    white = 1 - 0.72 ** (depth - 1)
    return "#" + "".join(f"{round(part + white * (255 - part)):02x}" for part in bytes.fromhex(colour[1:]))
