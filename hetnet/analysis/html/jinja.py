"""What the notebook summaries and the report share: the templates, and what any method can tell of itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hetnet.errors import OperatorError

if TYPE_CHECKING:
    from hetnet.methods.base import Method


def shortened(value: object, length: int) -> str:
    """On one line, and at most that long."""
    text = " ".join(str(value)[: 4 * length].split())
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def counted(count: float, one: str, many: str = "") -> str:
    """`1 class`, `1,200 classes`."""
    return f"{count:,.0f} {one if count == 1 else many or one + ('es' if one.endswith('s') else 's')}"


TEMPLATES = Environment(
    loader=PackageLoader("hetnet.analysis.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"shortened": shortened, "counted": counted, "number": "{:,}".format}


def flags(model: "Method") -> list[dict[str, Any]]:
    """The rows of `flags_`. Other methods than Auto have none, nor has an Auto that an early release saved."""
    try:
        return model.flags_.to_dict("records") if hasattr(model, "flags_") else []
    except OperatorError:
        return []


def changed_options(model: "Method") -> str:
    """The options that aren't at their defaults, as in a call. Of a folder, only the name: pages get shared."""
    changed = [
        f"{name}={shortened(repr(Path(value).name if _is_absolute(value) else value), 60)}"
        for name, value in model.get_params().items()
        if repr(value) != repr(getattr(type(model), name, ...))
    ]
    return ", ".join(changed)


def _is_absolute(value: object) -> bool:
    return isinstance(value, str | Path) and Path(value).is_absolute()


def column_names(model: "Method") -> dict[str, str]:
    """The user's name for each edge type of `usefulness_`."""
    names = {f"doc has {column.node_type}": column.name for column in model.schema_.metadata}
    if links := model.schema_.links:
        names |= {"doc links doc": links.name, "doc links outside": f"{links.name} (outside the corpus)"}
    return names


def usefulness(model: "Method") -> dict[str, float]:
    """`usefulness_` by the names of the user's columns, the most useful first."""
    names, found = column_names(model), getattr(model, "usefulness_", {})
    return {names.get(edge, edge): found[edge] for edge in sorted(found, key=found.__getitem__, reverse=True)}
