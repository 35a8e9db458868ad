"""Label documents from class names, keywords or a few examples, over one heterogeneous graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from hetnet import ops as ops
    from hetnet.analysis import plot as plot
    from hetnet.analysis.checks import check_method as check_method
    from hetnet.analysis.compare import compare as compare
    from hetnet.analysis.estimator import Classifier as Classifier
    from hetnet.analysis.evaluation import Evaluation as Evaluation
    from hetnet.analysis.evaluation import evaluate as evaluate
    from hetnet.analysis.inspect import inspect as inspect
    from hetnet.analysis.queries import crosstab as crosstab
    from hetnet.analysis.queries import nearest as nearest
    from hetnet.analysis.queries import profile as profile
    from hetnet.analysis.report import report as report
    from hetnet.errors import HetnetError as HetnetError
    from hetnet.errors import InputError as InputError
    from hetnet.graph.hetgraph import HetGraph as HetGraph
    from hetnet.graph.taxonomy import Label as Label
    from hetnet.graph.taxonomy import Taxonomy as Taxonomy
    from hetnet.io import datasets as datasets
    from hetnet.io.convert.networkx import from_networkx as from_networkx
    from hetnet.io.convert.networkx import to_networkx as to_networkx
    from hetnet.io.convert.networkx import write_graphml as write_graphml
    from hetnet.io.convert.pyg import from_pyg as from_pyg
    from hetnet.io.convert.pyg import to_pyg as to_pyg
    from hetnet.io.labels import read_labels as read_labels
    from hetnet.io.labels.examples import read_examples as read_examples
    from hetnet.io.read import read as read
    from hetnet.io.streaming.predict import predict_file as predict_file
    from hetnet.io.tables import read_batches as read_batches
    from hetnet.io.tables import read_table as read_table
    from hetnet.io.vectors import write_vectors as write_vectors
    from hetnet.io.write import write as write
    from hetnet.methods.auto import Auto as Auto
    from hetnet.methods.auto.explain import Explanation as Explanation
    from hetnet.methods.auto.update import Update as Update
    from hetnet.methods.base import Method as Method
    from hetnet.methods.base import load as load
    from hetnet.methods.conwea import ConWea as ConWea
    from hetnet.methods.himecat import HIMECat as HIMECat
    from hetnet.methods.lotclass import LOTClass as LOTClass
    from hetnet.methods.ltrn import LTRN as LTRN
    from hetnet.methods.metacat import MetaCat as MetaCat
    from hetnet.methods.predictions import Predictions as Predictions
    from hetnet.methods.taxoclass import TaxoClass as TaxoClass
    from hetnet.methods.weshclass import WeSHClass as WeSHClass
    from hetnet.methods.westclass import WeSTClass as WeSTClass
    from hetnet.methods.xclass import XClass as XClass
    from hetnet.storage.locking import lock as lock
    from hetnet.text.cache import clear_cache as clear_cache
    from hetnet.text.encoders.sentence import SentenceEncoder as SentenceEncoder

# Imported on first use: torch takes seconds to load, and `hetnet --help` doesn't need it.
_HOMES = {
    "Auto": "methods.auto",
    "Classifier": "analysis.estimator",
    "ConWea": "methods.conwea",
    "Evaluation": "analysis.evaluation",
    "Explanation": "methods.auto.explain",
    "HIMECat": "methods.himecat",
    "HetGraph": "graph.hetgraph",
    "HetnetError": "errors",
    "InputError": "errors",
    "LOTClass": "methods.lotclass",
    "LTRN": "methods.ltrn",
    "Label": "graph.taxonomy",
    "MetaCat": "methods.metacat",
    "Method": "methods.base",
    "Predictions": "methods.predictions",
    "SentenceEncoder": "text.encoders.sentence",
    "TaxoClass": "methods.taxoclass",
    "Taxonomy": "graph.taxonomy",
    "Update": "methods.auto.update",
    "WeSHClass": "methods.weshclass",
    "WeSTClass": "methods.westclass",
    "XClass": "methods.xclass",
    "check_method": "analysis.checks",
    "clear_cache": "text.cache",
    "compare": "analysis.compare",
    "crosstab": "analysis.queries",
    "evaluate": "analysis.evaluation",
    "from_networkx": "io.convert.networkx",
    "from_pyg": "io.convert.pyg",
    "inspect": "analysis.inspect",
    "load": "methods.base",
    "lock": "storage.locking",
    "nearest": "analysis.queries",
    "predict_file": "io.streaming.predict",
    "profile": "analysis.queries",
    "read": "io.read",
    "read_batches": "io.tables",
    "read_examples": "io.labels.examples",
    "read_labels": "io.labels",
    "read_table": "io.tables",
    "report": "analysis.report",
    "to_networkx": "io.convert.networkx",
    "to_pyg": "io.convert.pyg",
    "write": "io.write",
    "write_graphml": "io.convert.networkx",
    "write_vectors": "io.vectors",
}
_MODULES = {"datasets": "io.datasets", "errors": "errors", "ops": "ops", "plot": "analysis.plot"}
__all__ = [*_HOMES, "datasets", "ops", "plot"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hetnet.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'hetnet' has no attribute {name!r}")
    return getattr(import_module(f"hetnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
