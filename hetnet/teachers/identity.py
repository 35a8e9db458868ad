"""Tell Python teachers apart by their code and by the values that it reads, so that none gets another's answers."""

import dis
import functools
import hashlib
import json
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from types import CodeType, FunctionType, MethodType, ModuleType

PLAIN = (str, bytes, int, float, complex, type(None))
COLLECTING = {"append", "extend", "add", "write"}
LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def digest(*parts: object) -> str:
    """A 128-bit hash of JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def fingerprint(value: object) -> str:
    """A hash of a function or an object, which is the same in the next process unless either has changed."""
    return digest(*_parts(value, {}))


def _parts(value: object, seen: dict[int, object]) -> Iterator[object]:
    if isinstance(value, PLAIN):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield sorted(digest(*_parts(item, dict(seen))) for item in value)
    elif id(value) not in seen:
        seen[id(value)] = value  # which keeps it alive, and so its id its own
        yield type(value).__qualname__
        for part in _contents(value):
            yield from _parts(part, seen)
        yield "end"


def _contents(value: object) -> list[object]:
    """What an object's behaviour depends on. A library's code is known by its name alone."""
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return list(value.items())
        case ModuleType():
            return [value.__name__]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType():
            return _function_contents(value)
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case staticmethod() | classmethod():
            return [value.__func__]
        case type():
            own = (vars(base).items() for base in value.__mro__ if not _is_library(base.__module__))
            members = [item for items in own for item in items if item[0] == "__call__" or item[0][:2] != "__"]
            return [value.__module__, value.__qualname__, members]
    attributes: Mapping[str, object] = getattr(value, "__dict__", {})
    if "__wrapped__" in attributes:  # such as a function under functools.cache
        return [attributes["__wrapped__"]]
    if attributes and not _is_library(type(value).__module__):
        return [type(value), dict(attributes)]
    try:  # The pickle is only hashed.
        return [type(value), hashlib.sha256(pickle.dumps(value)).digest()]
    except Exception:  # A client that holds sockets or locks is known by its settings.
        settings = {name: item for name, item in attributes.items() if isinstance(item, str) and name[0] != "_"}
        return [type(value), settings, str(getattr(value, "base_url", ""))]


def _function_contents(function: FunctionType) -> list[object]:
    """Its code and the variables that it reads, but for those in which it counts or collects its calls."""
    reads: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            reads[name] = cell.cell_contents
    if _is_library(function.__module__):
        return [function.__module__, function.__qualname__, reads]
    written = set()
    for step, following in pairwise(_instructions(function.__code__)):
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
            reads[step.argval] = function.__globals__[step.argval]
        collects = following.opname == "LOAD_ATTR" and following.argval in COLLECTING
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF") or (collects and step.opname.startswith("LOAD_")):
            written.add(step.argval)
    kept = {name: item for name, item in reads.items() if name not in written}
    return [function.__code__, function.__defaults__, function.__kwdefaults__, kept]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return str(module).partition(".")[0] in {*sys.stdlib_module_names, "hetnet"} or file.startswith(LIBRARIES)
