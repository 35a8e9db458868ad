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
# What the methods are compared with. All are in one module, and have no recipe.
BASELINES = {"nearest": "NearestName", "tfidf": "TfIdfRetrieval", "metapath2vec": "MetaPath2Vec", "textgcn": "TextGCN"}
DEFAULT_METHODS = ("auto", *BASELINES)  # What `compare` runs unless it is told otherwise. None needs examples.
BASELINES |= {"graphsage": "GraphSAGE", "han": "HAN", "hgt": "HGT"}


def check_method_name(name: str) -> str:
    """The name as `METHODS` or `BASELINES` spells it."""
    spelled = name.lower().replace("-", "")
    if spelled not in METHODS | BASELINES:
        raise errors.InputError(f"There is no method {name!r}. {errors.suggest(name, METHODS | BASELINES)}")
    return spelled


def method_class(name: str) -> "type[Method]":
    """Import the method of that name. The baselines come along, so that `load` knows them too."""
    name, baselines = check_method_name(name), import_module("hetnet.methods.baselines")
    if name in BASELINES:
        return getattr(baselines, BASELINES[name])
    return getattr(import_module(f"hetnet.methods.{name}"), METHODS[name])
