"""Defer the slow parts of PyTorch Geometric, which imports torch's compiler and transformers along with itself.

While the package is imported, lazy modules take the place of those parts, and each loads the real one on first use.
Only the command line does this, and only with tested releases of both libraries.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from hetnet.versions import is_tested

PACKAGE, PARTS = "torch_geometric", ("datasets", "explain", "nn", "profile")


class _LazyModule(ModuleType):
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
        import torch  # noqa: F401  (it must be fully imported before its compiler is deferred)

        names = {"torch._dynamo", *(f"{PACKAGE}.{part}" for part in PARTS)} - sys.modules.keys()
        sys.modules.update(placeholders := {name: _LazyModule(name) for name in names})
        try:
            super().exec_module(module)
        finally:
            for placeholder in placeholders.values():
                placeholder.withdraw()
        for part in PARTS:  # torch itself imports `_dynamo` on demand
            vars(module).setdefault(part, _LazyModule(f"{PACKAGE}.{part}"))


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        deferrable = name == PACKAGE and is_tested("torch") and is_tested("torch-geometric")
        spec = PathFinder.find_spec(name) if deferrable else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def defer_slow_imports() -> None:
    """Install the import hook, unless the package is imported already."""
    if PACKAGE not in sys.modules:
        sys.meta_path.insert(0, _Finder)
