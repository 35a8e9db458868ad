"""Plots of graphs, models and evaluations. Each returns a plotly `Figure`, which a notebook shows."""

from hetnet.analysis.plot.document_map import map
from hetnet.analysis.plot.evaluation import confusion, reliability
from hetnet.analysis.plot.graphs import neighbourhood, schema
from hetnet.analysis.plot.taxonomy_tree import taxonomy
from hetnet.analysis.plot.training import history, usefulness
from hetnet.analysis.plot.trends import trend

__all__ = ["confusion", "history", "map", "neighbourhood", "reliability", "schema", "taxonomy", "trend", "usefulness"]
