"""Plots of graphs, models and evaluations. Each returns a plotly `Figure`, which a notebook shows."""

from hetnet.analysis.plot.atlas import map
from hetnet.analysis.plot.sizes import taxonomy
from hetnet.analysis.plot.training import history, usefulness

__all__ = ["history", "map", "taxonomy", "usefulness"]
