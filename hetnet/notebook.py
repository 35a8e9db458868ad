"""How an object shows itself in Jupyter."""

from importlib import import_module


class Displayed:
    """Gives a class an HTML summary. This is the one place that imports upwards, and only when asked to display."""

    def _repr_html_(self) -> str | None:
        return import_module("hetnet.analysis.html.notebook_summary").summary(self)
