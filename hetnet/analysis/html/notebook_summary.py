"""The summaries that Jupyter shows. Each reads only what is already computed, and has a bounded number of rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import hetnet
from hetnet.analysis.html.jinja import TEMPLATES, counted, flags, options_text, usefulness
from hetnet.analysis.views.corpus_view import fitted_predictions
from hetnet.errors import HetnetError

ROWS = 12  # The most rows in a table of classes or documents.
LONG_ROWS = 24  # The most rows in a table of a taxonomy, of node or edge types, or of evidence.
FLAGS_SHOWN = 3


@dataclass(frozen=True)
class Table:
    """In `header`, a name that begins with `>` is aligned right, and `|` heads shares that are drawn as bars."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    total: int = 0  # The full number of rows, if some are left out.


@dataclass(frozen=True)
class Summary:
    """A heading of facts, lines of text, tables side by side, and warnings."""

    facts: Sequence[str]
    tables: Sequence[Table] = ()
    lines: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def summary(value: object) -> str | None:
    """Render a value as HTML without scripts or text colours, which suits any theme. An unknown type gives None."""
    # Types are matched by name, so that showing a taxonomy or an evaluation doesn't import torch.
    build = next((SUMMARIES[kind.__name__] for kind in type(value).__mro__ if kind.__name__ in SUMMARIES), None)
    template = TEMPLATES.get_template("summary.html")
    return template.render(title=type(value).__name__, summary=build(value)) if build else None


def _graph(graph: "hetnet.HetGraph") -> Summary:
    nodes = [
        (kind, f"{store.num_nodes or 0:,}", store.get("role", ""), ", ".join(map(str, store.get("name", [])[:3])),
         ", ".join(name for name in store if name not in ("name", "num_nodes", "role", "key", "extra")))
        for kind, store in graph.node_items()
    ]  # fmt: skip
    edges = [(" ".join(kind), f"{store.num_edges:,}") for kind, store in graph.edge_items()]
    tables = [
        Table(["nodes", ">count", "role", "first few", "attributes"], nodes[:LONG_ROWS], len(nodes)),
        Table(["edges", ">count"], edges[:LONG_ROWS], len(edges)),
    ]
    if "doc" not in graph.node_types or not hasattr(graph, "taxonomy"):
        return Summary([], tables)
    lines = {"Text": ", ".join(graph.schema.text)}
    if "word" not in graph.node_types and graph.schema.text:
        lines["Words"] = "built on first use"
    return Summary([counted(graph.num_docs, "document"), *_shape(graph.taxonomy), f"on {graph.device}"], tables, lines)


def _shape(taxonomy: "hetnet.Taxonomy") -> list[str]:
    nested = [counted(len(taxonomy.leaves), "leaf", "leaves"), f"depth {taxonomy.depth}"]
    return [counted(len(taxonomy), "class"), *(nested if taxonomy.depth > 1 else ())]


def _taxonomy(taxonomy: "hetnet.Taxonomy") -> Summary:
    paths = [taxonomy.path(position) for position in range(len(taxonomy))]
    below = Counter(up for leaf in taxonomy.leaves for up in taxonomy.ancestors[leaf])
    rows = []
    paths.sort(key=lambda path: (len(path), -below[path[-1]]))
    for path in sorted(paths[:LONG_ROWS]):  # These are the largest upper classes, in depth-first order.
        label = taxonomy.labels[path[-1]]
        about = ["catch-all" if label.catch_all else "", ", ".join(label.keywords), label.description]
        id = "" if label.id.endswith(label.name) else label.id
        rows.append(((len(path) - 1, label.name), id, below[path[-1]] or "", " · ".join(filter(None, about))))
    multi_parent = sum(len(parents) > 1 for parents in taxonomy.parents)
    facts = [*_shape(taxonomy), f"{multi_parent:,} with several parents" if multi_parent else ""]
    return Summary(facts, [Table(["class", "id", ">leaves", "keywords and description"], rows, len(taxonomy))])


def _method(model: "hetnet.Method") -> Summary:
    lines = {"Options": options_text(model) or "the defaults"}
    if not hasattr(model, "steps_"):
        try:
            model.check_params()
            return Summary(["not fitted"], lines=lines | _steps(model.steps()))
        except (HetnetError, NotImplementedError) as error:
            return Summary(["not fitted"], lines=lines, warnings=[str(error)])
    fitted = fitted_predictions(model)
    useful = [(name, f"{value:.2f}", value) for name, value in usefulness(model).items()]
    messages = [flag["message"] for flag in flags(model)]
    if more := len(messages[FLAGS_SHOWN:]):
        messages[FLAGS_SHOWN:] = [f"{more:,} more in flags_."]
    state = "fitted" if hasattr(model, "graph_") else "loaded, fitted"
    facts = [f"{state} on {counted(len(fitted), 'document')}", *_shape(model.taxonomy_)]
    tables = [_sizes(fitted), Table(["column", ">usefulness", "|"], useful[:ROWS], len(useful))]
    return Summary(facts, tables, lines | _steps(model.steps_), messages)


def _steps(steps: Sequence[object]) -> dict[str, str]:
    return {"Steps": " → ".join(type(getattr(step, "step", step)).__name__ for step in steps)}


def _sizes(predictions: "hetnet.Predictions") -> Table:
    sizes = predictions.sizes()
    largest, ambiguous = max(sizes["documents"].max(), 1), sizes["name"].duplicated(keep=False)
    rows = [
        (id if ambiguous[id] else name, f"{count:,}", count / largest, f"{confidence:.2f}" if count else "")
        for id, name, count, confidence in sizes.head(ROWS).itertuples()
    ]
    return Table(["class", ">documents", "|", ">confidence"], rows, len(sizes))


def _predictions(predictions: "hetnet.Predictions") -> Summary:
    label, confidence = predictions.label.numpy(), predictions.confidence.numpy()
    known = np.flatnonzero(label >= 0)
    uncertain = [
        (predictions.ids[row], predictions.taxonomy.labels[label[row]].name, f"{confidence[row]:.2f}")
        for row in known[confidence[known].argsort(kind="stable")[:ROWS]]
    ]
    facts = [
        counted(len(predictions), "document"),
        f"{len(np.unique(label[known])):,} of {len(predictions.sizes()):,} classes used",
        f"mean confidence {confidence[known].mean():.2f}" if len(known) else "",
        f"{len(label) - len(known):,} without a label" if len(known) < len(label) else "",
    ]
    return Summary(facts, [_sizes(predictions), Table(["least certain", "class", ">confidence"], uncertain)])


def _evaluation(result: "hetnet.Evaluation") -> Summary:
    classes = result.per_class[result.per_class["support"] > 0].sort_values(["f1", "support"], ascending=[True, False])
    ambiguous = classes["name"].duplicated(keep=False)
    rows = [
        (id if ambiguous[id] else name, *(f"{score:.2f}" for score in scores), scores[-1], f"{gold:,}", f"{count:,}")
        for id, name, *scores, gold, count in classes.head(ROWS).itertuples()
    ]
    tables = [
        Table(["score", ">value", "|"], [(name, f"{value:.3f}", value) for name, value in result.items()]),
        Table(["weakest class", ">precision", ">recall", ">F1", "|", ">gold", ">predicted"], rows, len(classes)),
    ]
    return Summary([counted(result.documents, "document"), counted(len(classes), "gold class")], tables)


def _explanation(found: "hetnet.Explanation") -> Summary:
    kinds, largest = defaultdict(list), found.evidence["weight"].max()
    for kind, item, weight, label in found.evidence.itertuples(index=False):
        kinds[kind].append((item if pd.isna(label) else f"{item} ({label})", f"{weight:.3f}", weight / largest))
    tables = [Table([f" {kind}", ">weight", "|"], rows[:LONG_ROWS], len(rows)) for kind, rows in kinds.items()]
    scope = "in the whole corpus" if found.confidence is None else f"probability {found.confidence:.2f}"
    return Summary([found.label, scope, "" if kinds else "no single item matters"], tables)


def _update(result: "hetnet.Update") -> Summary:
    moves = result.changed[["before", "after"]].fillna("no label").value_counts()
    rows = [(*pair, f"{count:,}", count / moves.max()) for pair, count in moves.head(ROWS).items()]
    earlier = len(result.predictions) - result.added
    facts = [counted(result.added, "new document"), f"{len(result.changed):,} of {earlier:,} labels changed"]
    return Summary(facts, [Table(["from", "to", ">documents", "|"], rows, len(moves)), _sizes(result.predictions)])


def _audit(found: "hetnet.AuditFigures") -> Summary:
    classes, (low, high) = found.per_class.nlargest(ROWS, "share"), found.accuracy_interval
    rows = [
        (id, *(f"{row[f'{name}_low']:.1%} to {row[f'{name}_high']:.1%}" for name in ("precision", "recall", "share")))
        for id, row in classes.iterrows()
    ]
    safe = f"precision {found.precision:g} from confidence {found.threshold}, for {found.coverage:.0%} of the labels"
    facts = [counted(found.answers, "answer"), f"accuracy {low:.1%} to {high:.1%}", safe if found.coverage else ""]
    table = Table(["class", ">precision", ">recall", ">true share"], rows, len(found.per_class))
    return Summary(facts, [table], warnings=found.notes)


def _trend(result: "hetnet.Trend") -> Summary:
    shares = result.shares()
    largest, keys = shares.mean().nlargest(ROWS // 2).index, shares.index.to_frame().astype(str).to_numpy()
    cells = shares[largest][:LONG_ROWS].map("{:.1%}".format, na_action="ignore").fillna("").to_numpy()
    header = [*shares.index.names, *(f">{id}" for id in largest)]
    table = Table(header, [(*key, *row) for key, row in zip(keys, cells, strict=False)], len(shares))
    return Summary([result.title], [table], {"Shares": result.basis})


SUMMARIES: dict[str, Callable[[Any], Summary]] = {
    "HetGraph": _graph,
    "Taxonomy": _taxonomy,
    "Method": _method,
    "Predictions": _predictions,
    "Evaluation": _evaluation,
    "Explanation": _explanation,
    "Update": _update,
    "AuditFigures": _audit,
    "Trend": _trend,
}
