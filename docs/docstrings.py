"""A Griffe extension that adds to the reference the options of each component, and what it reads and writes."""

import dataclasses
import importlib
import re
from typing import Any

import griffe

from hetnet.ops.component import Component

DECLARATIONS = {"reads": "Reads", "optional_reads": "Reads if present", "writes": "Writes"}
# These are described once, on the base class, and not again on each operator that overrides them.
HOOKS = {*DECLARATIONS, "learn", "attach", "check", "seconds", "relocate", "steps", "takes_any_graph"}


class Components(griffe.Extension):
    """Complete the documentation of each object from the imported package."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Griffe only takes `Examples:` for doctests. It lists one parameter an entry, so `a, b: text` becomes two."""
        if obj.docstring:
            text = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
            obj.docstring.value = re.sub(r"(?m)^    (\w+(?:, \w+)+):(.*(?:\n {8}.*)*)", _one_each, text)

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        """Give a component the constructor that it builds from its annotations, and list its declarations."""
        if not cls.module.path.startswith(("hetnet.ops", "hetnet.methods")):
            return
        kind = getattr(importlib.import_module(cls.module.path), cls.name, None)
        if not (isinstance(kind, type) and issubclass(kind, Component) and dataclasses.is_dataclass(kind)):
            return
        options = [_parameter(cls, field) for field in dataclasses.fields(kind)]
        cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*options)))
        if Component not in kind.__bases__:
            for name in HOOKS & set(cls.members):
                cls.del_member(name)
        if cls.docstring and all(option.default is not None for option in options):
            summary, _gap, rest = cls.docstring.value.partition("\n\n")
            cls.docstring.value = "\n\n".join(filter(None, [summary, _declarations(kind()), rest]))


def _one_each(entry: re.Match[str]) -> str:
    return "\n".join(f"    {name}:{entry[2]}" for name in entry[1].split(", "))


def _parameter(cls: griffe.Class, field: dataclasses.Field[Any]) -> griffe.Parameter:
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return griffe.Parameter(
        field.name,
        kind=griffe.ParameterKind.keyword_only,
        annotation=getattr(cls.all_members.get(field.name), "annotation", None),
        default=None if default is dataclasses.MISSING else repr(default),
    )


def _declarations(component: Component) -> str:
    lines = []
    for name, title in DECLARATIONS.items():
        keys = dict.fromkeys(("." if len(key) == 2 else " ").join(key) for key in getattr(component, name, ()))
        if keys:
            lines.append(f"- **{title}:** " + ", ".join(f"`{key}`" for key in keys))
    return "\n".join(lines)
