"""The markers of classes and metadata values on the map, and the names that there is room to write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.map_layout import Layout, Points, densest
from hetnet.analysis.plot.style import class_names, plain
from hetnet.analysis.views.corpus_view import Nodes
from hetnet.analysis.views.vector_space import Space

SYMBOLS = ("diamond", "square", "triangle-up", "cross", "star", "triangle-down")
LEAST_COHERENCE = 0.2  # If the mean of a value's document vectors is shorter, they are scattered and it has no marker.
MAX_CLASS_NAMES, MAX_VALUE_NAMES = 45, 18
MOST_MARKED = 1000  # This many of the largest classes get a marker.
CANVAS_PIXELS = (640, 600)  # The points have this much room on a narrow page.
HALO = "0 0 2px white, 0 0 2px white, 0 0 3px white, 0 0 3px white, 0 0 4px white, 0 0 5px white"


@dataclass(frozen=True)
class Marks:
    """The markers of one node type, with the most important first. Their names are already escaped."""

    kind: str
    names: Sequence[str]
    counts: NDArray[np.int64]
    points: Points
    marker: dict[str, Any]

    @property
    def hover(self) -> list[str]:
        """The hover text of each marker."""
        pairs = zip(self.names, self.counts, strict=True)
        return [f"{self.kind}: <b>{name}</b><br>{counted(count, 'document')}" for name, count in pairs]


def class_marks(nodes: Nodes, label: NDArray[np.int64], points: Points) -> Marks:
    """Mark the largest classes amid their documents. `label` and `points` may cover only a sample of them."""
    counts, by_class = np.bincount(nodes.label[nodes.label >= 0]), np.argsort(label, kind="stable")
    found = np.unique(label[label >= 0])
    found = found[np.argsort(-counts[found], kind="stable")[:MOST_MARKED]]
    names, size = class_names(nodes.taxonomy), 8 if len(found) <= 100 else 4
    spans = np.c_[label[by_class].searchsorted(found), label[by_class].searchsorted(found + 1)]
    at = np.array([densest(points[by_class[start:end]]) for start, end in spans.tolist()], np.complex64)
    marker = {"size": size, "color": style.INK, "line": {"color": "white", "width": size / 8}}
    return Marks("class", [names[own] for own in found], counts[found], at, marker)


def value_marks(space: Space, layout: Layout, most: int) -> Iterator[Marks]:
    """For each metadata column, mark the values whose documents are most alike, at the values' own vectors."""
    nodes = space.nodes
    for number, column in enumerate(nodes.schema.metadata):
        has = space.has(column.node_type)
        counts = np.bincount(has.indices, minlength=has.shape[1])
        shared = np.flatnonzero(counts > 1)
        # The squared length of a sum of n unrelated unit vectors is about n.
        sums = has[:, shared].T @ space["doc"]
        alike = np.einsum("ij,ij->i", sums, sums) / counts[shared]
        placed = np.flatnonzero((alike > 1) & (alike / counts[shared] > LEAST_COHERENCE**2))
        if len(chosen := shared[placed[np.argsort(-alike[placed], kind="stable")[:most]]]):
            names = [plain(name, 30) for name in nodes.names(column.node_type)[chosen]]
            line = {"color": style.INK, "width": 1}
            marker = {"symbol": SYMBOLS[number % len(SYMBOLS)], "size": 7, "color": "white", "line": line}
            at = layout.place(space.vectors(column.node_type, chosen))
            yield Marks(plain(column.name), names, nodes.counts(column.node_type)[chosen], at, marker)


def written(classes: Marks, values: Sequence[Marks], points: Points) -> list[dict[str, Any]]:
    """Write names that don't overlap: first the largest classes, then one value of each column in turn."""
    across, up = np.array(CANVAS_PIXELS) / np.ptp([points.real, points.imag], axis=1).clip(1e-6)
    in_turn = sorted(((own, marks) for marks in values for own in range(len(marks.names))), key=lambda pair: pair[0])
    kinds = (
        ([(own, classes) for own in range(len(classes.names))], MAX_CLASS_NAMES, "b", 11, (12, -12, 27, -27)),
        (in_turn, MAX_VALUE_NAMES, "i", 10, (11, -11)),
    )
    boxes: list[tuple[float, float, float]] = []
    notes = []
    for candidates, most, tag, size, shifts in kinds:
        end = len(boxes) + most
        for own, marks in candidates:
            name, point = marks.names[own], marks.points[own]
            x, half = point.real * across, 0.33 * size * len(name) + 5
            for shift in shifts[: None if len(classes.names) <= MAX_CLASS_NAMES else 2] if len(boxes) < end else ():
                y = point.imag * up + shift
                if all(abs(x - box[0]) > half + box[2] or abs(y - box[1]) > 15 for box in boxes):
                    boxes.append((x, y, half))
                    note = style.note(point, f"<{tag}>{name}</{tag}>", size=size, shadow=HALO)
                    notes.append(note | {"yshift": shift, "borderpad": 0, "bgcolor": "rgba(255,255,255,0.3)"})
                    break
    return notes
