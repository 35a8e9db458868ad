"""What a method says before it starts to fit."""

import logging
from collections.abc import Iterator, Sequence

from hetnet.errors import listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, ANY_EDGE, LABELLED, LEVELS, WEAK
from hetnet.graph.table.layout import end_of
from hetnet.ops.base import Operator

logger = logging.getLogger("hetnet")

LONG_SECONDS = 100  # A fit that is expected to take this long is announced.


def note_ignored(method: str, ignores: Sequence[str], graph: HetGraph, steps: Sequence[Operator] = ()) -> None:
    """Warn of whatever the graph has that the method can't use."""
    labels, with_examples = graph.taxonomy.labels, graph[LABELLED].edge_index[1]
    has = {
        "metadata": graph.metadata_edges,
        "links": graph.schema.links,
        "hierarchy": graph.taxonomy.depth > 1,
        "second parents": any(len(parents) > 1 for parents in graph.taxonomy.parents),
        "catch-all class": any(
            label.catch_all and not (label.keywords or label.description or index in with_examples)
            for index, label in enumerate(labels)
        ),
        "vectors": graph.schema.vectors,
        "weak labels": WEAK in graph.edge_types,
    }
    if ignored := [*(what for what in ignores if has[what]), *_unused(graph, steps, "metadata" in ignores)]:
        logger.warning("%s makes no use of the %s.", method, ", ".join(ignored))


def _unused(graph: HetGraph, steps: Sequence[Operator], without_metadata: bool) -> Iterator[str]:
    """The parts of the graph beyond the documents' own columns that no step declares."""
    declared, layout = {key for s in steps for key in (*s.reads, *s.optional_reads, *s.writes)}, graph.schema.layout
    own = [column.name for edge, column in graph.schema.ordered.items() if edge[1] == "has"]
    if own and not without_metadata and LEVELS not in declared:
        yield f"order of the values in {listing(own)}"
    if layout is None:
        return
    passed = [hop[0] for hop in layout.source]
    further = [" ".join(r) for r in layout.relations if r not in (*dict(layout.columns), *passed)]
    if further and not {ANY_EDGE, *map(layout.edge_type, layout.relations)} & declared - {*graph.metadata_edges}:
        yield f"edges {listing(further)}"
    for attribute, what in (("text", "text"), ("features", "vectors")):
        gathered = end_of(layout.source) if what in layout.gathered else None
        types = [name for name, own_type in layout.types if attribute in graph[own_type] and name != gathered]
        if types := [name for name in types if not {(ANY, attribute), (layout.node_type(name), attribute)} & declared]:
            yield f"{what} of {listing(types)}"


def note_unknown(graph: HetGraph, fitted: Sequence[str]) -> None:
    """Warn of the graph's sources of weak labels that aren't among the `fitted` ones."""
    if unknown := sorted({*graph["labeller"].name} - {*fitted}):
        logger.warning("The model has learned nothing of these sources of weak labels: %s.", listing(unknown))


def note_time(method: str, steps: Sequence[Operator], graph: HetGraph) -> None:
    """Give an estimate of the time if the fit will be long on this CPU."""
    if graph.device.type == "cpu" and (seconds := sum(step.seconds(graph) for step in steps)) >= LONG_SECONDS:
        minutes = float(f"{seconds / 60:.2g}")
        logger.warning(
            "%s will take about %s on this CPU, or less if it has read these documents before.",
            method,
            f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours",
            extra={"reported": False},
        )
