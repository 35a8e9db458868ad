"""Plots of graphs, models and evaluations. Each returns a plotly `Figure`, which a notebook shows."""

from hetnet.analysis.plot.around import neighbourhood
from hetnet.analysis.plot.atlas import map
from hetnet.analysis.plot.quality import confusion, reliability
from hetnet.analysis.plot.sizes import taxonomy
from hetnet.analysis.plot.structure import schema
from hetnet.analysis.plot.training import history, usefulness

__all__ = ["confusion", "history", "map", "neighbourhood", "reliability", "schema", "taxonomy", "usefulness"]
