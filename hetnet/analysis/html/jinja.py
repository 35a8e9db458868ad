"""The Jinja environment and the descriptions of a model, which the report and the notebook summaries share."""

import math
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import hetnet
from hetnet.errors import OperatorError

LABELLERS_SHOWN = 30


def shortened(value: object, length: int) -> str:
    """Put a value on one line of at most `length` characters."""
    text = " ".join(str(value)[: 4 * length].split())
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def counted(count: float, one: str, many: str = "") -> str:
    """Write a count with its noun, such as `1 class` or `1,200 classes`."""
    return f"{count:,.0f} {one if count == 1 else many or one + ('es' if one.endswith('s') else 's')}"


TEMPLATES = Environment(
    loader=PackageLoader("hetnet.analysis.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"shortened": shortened, "counted": counted, "number": "{:,}".format}


def flags(model: "hetnet.Method") -> list[dict[str, Any]]:
    """Return the rows of `flags_`, or none if the model has no `Diagnose` step."""
    try:
        return model.flags_.to_dict("records") if hasattr(model, "flags_") else []
    except OperatorError:
        return []


def changed_options(model: "hetnet.Method") -> dict[str, Any]:
    """Return the options that differ from their defaults."""
    return {name: v for name, v in model.get_params().items() if repr(v) != repr(getattr(type(model), name, ...))}


def options_text(model: "hetnet.Method") -> str:
    """Write the changed options as in a call. Pages get shared, so an absolute path shows only its last part."""
    options = changed_options(model)
    options |= {key: Path(v).name for key, v in options.items() if isinstance(v, str | Path) and Path(v).is_absolute()}
    return ", ".join(f"{name}={shortened(repr(value), 60)}" for name, value in options.items())


def column_names(model: "hetnet.Method") -> dict[str, str]:
    """Map each edge type in `usefulness_` to the name of the user's column."""
    names = {f"doc has {column.node_type}": column.name for column in model.schema_.metadata}
    if links := model.schema_.links:
        names |= {"doc links doc": links.name, "doc links outside": f"{links.name} (outside the corpus)"}
    if layout := model.schema_.layout:
        names |= {" ".join(layout.edge_along(path)): layout.title(path) for path in layout.paths if len(path) == 1}
    return names


def usefulness(model: "hetnet.Method") -> dict[str, float]:
    """Return `usefulness_` keyed by the user's column names, with the most useful column first."""
    names, found = column_names(model), getattr(model, "usefulness_", {})
    return {names.get(edge, edge): found[edge] for edge in sorted(found, key=found.__getitem__, reverse=True)}


def labeller_rows(model: "hetnet.Method") -> tuple[list[tuple[str, ...]], int]:
    """Format the rows of `labellers_` for the sources with the most documents, and count the other sources."""
    table = model.labellers_.sort_values("documents", ascending=False, kind="stable")
    rows: list[tuple[str, ...]] = [
        (shortened(source, 80), f"{count:,}", "" if math.isnan(accuracy) else f"{accuracy:.2f}", f"{overruled:,}")
        for source, count, accuracy, overruled in table.head(LABELLERS_SHOWN).itertuples(index=False)
    ]
    return rows, len(table) - len(rows)
