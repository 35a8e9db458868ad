"""The methods: each is a short recipe of operators."""

from importlib import import_module
from typing import TYPE_CHECKING

from hetnet import errors

if TYPE_CHECKING:
    from hetnet.methods.base import Method

# The name on the command line, which is also the module's, and the class.
METHODS = {
    "auto": "Auto",
    "westclass": "WeSTClass",
    "weshclass": "WeSHClass",
    "metacat": "MetaCat",
    "himecat": "HIMECat",
    "conwea": "ConWea",
    "lotclass": "LOTClass",
    "xclass": "XClass",
    "taxoclass": "TaxoClass",
    "ltrn": "LTRN",
}


def check_method_name(name: str) -> str:
    """The name as `METHODS` spells it."""
    spelled = name.lower().replace("-", "")
    if spelled not in METHODS:
        raise errors.InputError(f"There is no method {name!r}. {errors.suggest(name, METHODS)}")
    return spelled


def method_class(name: str) -> "type[Method]":
    """Import the method of that name."""
    name = check_method_name(name)
    return getattr(import_module(f"hetnet.methods.{name}"), METHODS[name])
