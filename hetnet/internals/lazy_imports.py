"""Spare a command the seconds that PyTorch Geometric takes to import parts that few commands use.

The package imports all of its parts, and with them torch's compiler and transformers. While it does, stand-ins take
their place, and each becomes the real one when it is used. A program that imports hetnet gets none of this,
nor does a release of either library that this wasn't tested with.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from hetnet.versions import is_tested

PACKAGE, PARTS = "torch_geometric", ("datasets", "explain", "nn", "profile")


class _StandIn(ModuleType):
    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # which `inspect` asks of every module
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(self.__name__), name)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        import torch  # noqa: F401  (it must be whole before its compiler has a stand-in)

        names = {"torch._dynamo", *(f"{PACKAGE}.{part}" for part in PARTS)} - sys.modules.keys()
        sys.modules.update(stand_ins := {name: _StandIn(name) for name in names})
        try:
            super().exec_module(module)
        finally:
            for stand_in in stand_ins.values():
                stand_in.withdraw()
        for part in PARTS:  # torch itself imports `_dynamo` on demand
            vars(module).setdefault(part, _StandIn(f"{PACKAGE}.{part}"))


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        spec = (
            PathFinder.find_spec(name)
            if name == PACKAGE and is_tested("torch") and is_tested("torch-geometric")
            else None
        )
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def defer_slow_imports() -> None:
    """Take effect when the package is first imported."""
    if PACKAGE not in sys.modules:
        sys.meta_path.insert(0, _Finder)
