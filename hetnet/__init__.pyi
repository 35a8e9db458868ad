# The public names. `__init__.py` reads this list, and imports each name when it is first used.
from . import errors as errors, ops as ops
from .analysis import plot as plot
from .analysis.audit import Audit as Audit
from .analysis.audit.figures import AuditFigures as AuditFigures
from .analysis.checks import check_method as check_method
from .analysis.compare import compare as compare
from .analysis.compare.latex import to_latex as to_latex
from .analysis.discovery import Discovery as Discovery, discover as discover
from .analysis.estimator import Classifier as Classifier
from .analysis.evaluation import Evaluation as Evaluation, evaluate as evaluate
from .analysis.inspect import inspect as inspect
from .analysis.queries import crosstab as crosstab, nearest as nearest, profile as profile
from .analysis.report import report as report
from .analysis.trends import Trend as Trend, trend as trend
from .errors import HetnetError as HetnetError, InputError as InputError
from .graph.hetgraph import HetGraph as HetGraph
from .graph.taxonomy import Label as Label, Taxonomy as Taxonomy
from .io import datasets as datasets
from .io.convert.networkx import (
    from_networkx as from_networkx,
    to_networkx as to_networkx,
    write_graphml as write_graphml,
)
from .io.convert.pyg import from_pyg as from_pyg, to_pyg as to_pyg
from .io.export import classes_of as classes_of, write_examples as write_examples
from .io.graph_file import read_tables as read_tables
from .io.labels import read_labels as read_labels
from .io.labels.examples import read_examples as read_examples
from .io.labels.weak_labels import read_weak_labels as read_weak_labels
from .io.labels.write import write_labels as write_labels
from .io.read import read as read
from .io.streaming.predict import predict_file as predict_file
from .io.tables import read_batches as read_batches, read_table as read_table
from .io.vectors import write_vectors as write_vectors
from .io.write import write as write
from .methods.auto import Auto as Auto
from .methods.auto.explain import Explanation as Explanation
from .methods.auto.update import Update as Update
from .methods.base import Method as Method, load as load
from .methods.conwea import ConWea as ConWea
from .methods.himecat import HIMECat as HIMECat
from .methods.lotclass import LOTClass as LOTClass
from .methods.ltrn import LTRN as LTRN
from .methods.metacat import MetaCat as MetaCat
from .methods.predictions import Predictions as Predictions
from .methods.taxoclass import TaxoClass as TaxoClass
from .methods.weshclass import WeSHClass as WeSHClass
from .methods.westclass import WeSTClass as WeSTClass
from .methods.xclass import XClass as XClass
from .storage.locking import lock as lock
from .teachers.base import Teacher as Teacher
from .teachers.command import CommandTeacher as CommandTeacher
from .teachers.function import FunctionTeacher as FunctionTeacher
from .teachers.local import LocalTeacher as LocalTeacher
from .teachers.openai import OpenAITeacher as OpenAITeacher
from .text.cache import clear_cache as clear_cache
from .text.encoders.sentence import SentenceEncoder as SentenceEncoder

__version__: str
