"""Label documents from class names, keywords or a few examples, over one heterogeneous graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hetnet import ops as ops
    from hetnet.analysis.evaluation import Evaluation as Evaluation
    from hetnet.analysis.evaluation import evaluate as evaluate
    from hetnet.analysis.survey import inspect as inspect
    from hetnet.errors import HetnetError as HetnetError
    from hetnet.errors import InputError as InputError
    from hetnet.graph.hetgraph import HetGraph as HetGraph
    from hetnet.graph.taxonomy import Label as Label
    from hetnet.graph.taxonomy import Taxonomy as Taxonomy
    from hetnet.io.labels import read_labels as read_labels
    from hetnet.io.read import read as read
    from hetnet.io.tables import read_table as read_table
    from hetnet.io.write import write as write
    from hetnet.methods.auto import Auto as Auto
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
    from hetnet.text.encoder import SentenceEncoder as SentenceEncoder

# Imported on first use: torch takes seconds to load, and `hetnet --help` doesn't need it.
_HOMES = {
    "Auto": "methods.auto",
    "ConWea": "methods.conwea",
    "Evaluation": "analysis.evaluation",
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
    "SentenceEncoder": "text.encoder",
    "TaxoClass": "methods.taxoclass",
    "Taxonomy": "graph.taxonomy",
    "WeSHClass": "methods.weshclass",
    "WeSTClass": "methods.westclass",
    "XClass": "methods.xclass",
    "evaluate": "analysis.evaluation",
    "inspect": "analysis.survey",
    "load": "methods.base",
    "read": "io.read",
    "read_labels": "io.labels",
    "read_table": "io.tables",
    "write": "io.write",
    "Explanation": "methods.explain",
    "Update": "methods.update",
    "nearest": "analysis.queries",
    "profile": "analysis.queries",
    "crosstab": "analysis.queries",
    "report": "analysis.report",
    "to_pyg": "io.pyg",
    "from_pyg": "io.pyg",
    "to_networkx": "io.networks",
    "from_networkx": "io.networks",
    "write_graphml": "io.networks",
    "write_vectors": "io.vectors",
    "check_method": "analysis.contract",
    "Classifier": "analysis.estimator",
    "clear_cache": "text.cache",
    "compare": "analysis.comparison",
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
