"""What operators and methods share: options that are only stored, and learned state that saves."""

import copy
import math
import os
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from types import UnionType
from typing import Any, ClassVar, Literal, Self, Union, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import torch

from hetnet.errors import FormatError, InputError, listing, suggest
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy


@dataclass_transform(kw_only_default=True, eq_default=False)
class Component:
    """Annotated class attributes become keyword-only options, as in a dataclass.

    What is learned goes in attributes that end in an underscore. Those may be tensors, JSON values,
    `pd.Index`, `Sparse`, other components, and lists or dictionaries of these.
    """

    registry: ClassVar[dict[str, type["Component"]]] = {}
    unsaved: ClassVar[tuple[str, ...]] = ()  # options and learned attributes that are left out of a saved model
    bounds: ClassVar[dict[str, tuple[float, float]]] = {}  # the least and greatest value of numeric options

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, kw_only=True, eq=False)
        Component.registry[_public_name(cls)] = cls

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's options by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        """Change options for the next `fit`."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"{type(self).__name__} has no option {name!r}. {suggest(name, known)}")
            setattr(self, name, value)
        return self

    def check_params(self) -> None:
        """Raise if an option isn't of its annotated type, or is out of bounds."""
        hints = get_type_hints(type(self))
        for name, value in self.get_params().items():
            if not _fits(value, hints[name]):
                wanted = getattr(hints[name], "__name__", "") if isinstance(hints[name], type) else hints[name]
                wanted = {"int": "a whole number from 0", "float": "a number from 0", "bool": "true or false"}.get(
                    wanted, listing(get_args(wanted)) if get_origin(wanted) is Literal else wanted
                )
                raise InputError(f"The option {name!r} of {type(self).__name__} is {value!r}. It takes {wanted}.")
            low, high = {"seed": (0, 2**32), **self.bounds}.get(name, (None, None))
            if low is not None and not low <= value <= high:
                limit = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"The option {name!r} of {type(self).__name__} is {value!r}. It must be {limit}.")

    def clone(self) -> Self:
        """Return an unfitted component with the same options."""
        return type(self)(**copy.copy(self.get_params()))

    def state_dict(self) -> dict[str, Any]:
        """Return what was learned: the attributes whose names end in an underscore."""
        learned = (name for name in vars(self) if name.endswith("_") and not name.startswith("_"))
        return {name: getattr(self, name) for name in learned if name not in self.unsaved}

    def load_state_dict(self, state: dict[str, Any]) -> Self:
        """Take over what another component of this kind has learned."""
        vars(self).update(state)
        return self


def pack(value: Any) -> Any:
    """Components and what they hold, as nested tensors and JSON values."""
    match value:
        case Component():
            params = {name: own for name, own in value.get_params().items() if name not in value.unsaved}
            content = {"params": params, "state": value.state_dict()}
            return {"$component": _public_name(type(value)), **pack(content)}
        case pd.Index():
            return {"$index": value.tolist()}
        case Sparse():
            return {"$sparse": [value.row, value.col, value.weight, value.shape]}
        case Taxonomy():
            # A class's documents may be quoted from the corpus, so they are kept only as examples are: without text.
            return {"$taxonomy": [{k: v for k, v in label.items() if k != "documents"} for label in value.to_list()]}
        case Schema():
            return {"$schema": asdict(value)}
        case dict() if not all(isinstance(key, str) for key in value):
            return {"$items": pack(list(value.items()))}
        case dict():
            return {key: pack(item) for key, item in value.items()}
        case list():
            return [pack(item) for item in value]
        case tuple():
            return {"$tuple": [pack(item) for item in value]}
        case np.generic():
            return value.item()
        case torch.device() | os.PathLike():
            return str(value)
    return value


def unpack(value: Any) -> Any:
    """The inverse of `pack`. Only classes that are already imported can be built."""
    match value:
        case {"$component": name, "params": params, "state": state}:
            if name not in Component.registry:
                raise FormatError(f"The model uses {name}. Import the code that defines it, or upgrade hetnet.")
            return Component.registry[name](**unpack(params)).load_state_dict(unpack(state))
        case {"$index": names}:
            return pd.Index(names, dtype=object)
        case {"$sparse": [row, col, weight, [rows, columns]]}:
            return Sparse(row, col, weight, (rows, columns))
        case {"$taxonomy": labels}:
            return Taxonomy.from_list(labels)
        case {"$schema": schema}:
            return Schema.from_dict(schema)
        case {"$items": items}:
            return dict(unpack(items))
        case {"$tuple": items}:
            return tuple(map(unpack, items))
        case dict():
            return {key: unpack(item) for key, item in value.items()}
        case list():
            return [unpack(item) for item in value]
    return value


def _fits(value: Any, hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType):
        return any(_fits(value, option) for option in get_args(hint))
    if get_origin(hint) is Literal:
        return value in get_args(hint)
    if hint in (int, float):
        number = isinstance(value, Integral if hint is int else Real) and not isinstance(value, bool)
        return number and 0 <= value < math.inf
    kind = get_origin(hint) or hint
    return hint is Any or not isinstance(kind, type) or isinstance(value, kind)


def _public_name(cls: type) -> str:
    """The name that a class is saved under. It has no module path, so files can move, and users' can't shadow ours."""
    return f"hetnet.{cls.__name__}" if cls.__module__.startswith("hetnet.") else cls.__name__
