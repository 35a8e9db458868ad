"""The notebooks run, and show what is saved in them. `notebooks/refresh.py` saves it anew."""

import ast
import builtins
import re

import nbformat
import pandas as pd
import plotly.io
import pytest
from conftest import EXAMPLE, ROOT
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from traitlets.config import Config

import hetnet
from hetnet.ops.component import Component

FOLDER = ROOT / "notebooks"
NAMES = [
    "1-names-to-labels",
    "2-taxonomy",
    "3-your-own-method",
    "4-metadata",
    "5-several-tables",
    "6-discover-to-audit",
]
PLOT = "application/vnd.plotly.v1+json"


def cells(name, kind="code"):
    return [cell for cell in nbformat.read(FOLDER / f"{name}.ipynb", as_version=4).cells if cell.cell_type == kind]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a notebook's cells in this process, since a kernel is slow to start. Returns its variables."""
    monkeypatch.chdir(FOLDER)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(plotly.io.renderers, "default", "plotly_mimetype")
    for name in ("__IPYTHON__", "display"):  # the shell would leave these behind
        monkeypatch.setattr(builtins, name, None, raising=False)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.display_trap.hook = lambda value: value is None or display(value)  # a cell's last value, as in Jupyter

    def run(name, start=""):
        code, printed = cells(name), []
        for cell in code[next(at for at, cell in enumerate(code) if start in cell.source) :]:
            with capture_output() as shown:
                shell.run_cell(cell.source).raise_error()
            # IPython only prints a formatter's error, and goes on without that format.
            formats = [{"image/png" if kind == PLOT else kind for kind in out.data} for out in shown.outputs]
            saved = [set(out.data) for out in cell.outputs if "data" in out]
            assert [kinds | {"text/plain"} for kinds in formats] == saved, f"{cell.source}\n{shown.stdout}"
            assert all(out.data[PLOT]["data"] for out in shown.outputs if PLOT in out.data), "A plot is empty."
            printed.append(shown.stdout)
        return shell.user_ns | {"printed": "".join(printed)}

    yield run
    for name in [name for name, kind in Component.registry.items() if kind.__module__ == "__main__"]:
        del Component.registry[name]
    pd.reset_option("display.max_colwidth")
    shell.cleanup()
    InteractiveShell.clear_instance()


def test_names_to_labels(run):
    found = run("1-names-to-labels")
    before, after = found["results"].values()
    assert before.documents == after.documents == 280
    assert set(found["sheet"]["id"]).isdisjoint(found["rest"].index)
    assert min(before["accuracy"], after["accuracy"]) > 0.9
    again = run("1-names-to-labels", start=".suggest(")
    assert [result.documents for result in again["results"].values()] == [260, 260]


def test_taxonomy(run):
    found = run("2-taxonomy")
    accuracy = found["scores"]["accuracy"]
    assert {result.documents for result in found["results"].values()} == {300 - 3 * 12}
    assert accuracy["HIMECat, examples"] > 0.8
    assert accuracy["TaxoClass, names"] > 0.45
    assert sum(found["search"]["core"]) == 1
    assert len(found["moved"]) and set(found["moved"]["parent"]) <= {label.id for label in found["top"]}


def test_your_own_method(run):
    found = run("3-your-own-method")
    accuracy = found["scores"]["accuracy"]
    assert accuracy.notna().all()
    assert accuracy["Borrower, weight 1"] > accuracy["Borrower, weight 0"] + 0.15
    assert "depends on its batch" in found["printed"]


def test_metadata(run):
    found = run("4-metadata")
    accuracy = found["scores"].pivot(index="metadata", columns="method", values="accuracy")
    gain = accuracy - accuracy.loc["text alone"]
    assert gain.loc["with all", "MetaCat"] > gain.loc["with all", "Auto"] > 0.1
    assert set(gain.drop("text alone").idxmin()) == {"with language"}
    assert set(found["closest"]["type"]) == {"word", "owner", "topics", "language"}


def test_several_tables(run):
    accuracy = run("5-several-tables")["accuracy"]
    assert accuracy["with venues"] > max(0.9, accuracy["titles alone"] + 0.1)


def test_discover_to_audit(run):
    found = run("6-discover-to-audit")
    low, high = found["figures"].accuracy_interval
    assert low < found["checks"].accuracy["fitted"] < high and found["checks"].right["fitted"] >= 0.9
    changes = found["shares"].changes
    assert list(changes.name[changes.verdict == "rising"]) == [found["planted"]]
    assert found["result"].changed.empty and found["again"].documents == 300


@pytest.mark.parametrize("name", [name for name in NAMES if name != "5-several-tables"])
def test_one_variable_names_the_corpus(name, repos):
    first, *rest = cells(name)
    assert first.source == 'CORPUS = "../datasets/repositories"'
    labels = hetnet.read_labels(EXAMPLE / "labels.json").labels
    own = {"owner", "topics", "language", *repos.id, *(text for label in labels for text in (label.id, label.name))}
    nodes = ast.walk(ast.parse("\n".join(cell.source for cell in rest)))
    assert own.isdisjoint(node.value for node in nodes if isinstance(node, ast.Constant))


@pytest.mark.parametrize("name", NAMES)
def test_reads_well_as_saved(name):
    path = FOLDER / f"{name}.ipynb"
    assert path.stat().st_size < 700_000
    assert not re.search(r'<script|"stderr"|site-packages|iopub', path.read_text(encoding="utf-8"))
    links = re.findall(r"\]\(([^)#]+)", "".join(cell.source for cell in cells(name, "markdown")))
    assert links and all((FOLDER / link).exists() for link in links)


def test_every_notebook_is_tested():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == NAMES
