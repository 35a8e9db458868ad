"""The examples in the docs and in the docstrings run, and the docs name only files that exist."""

import doctest
import importlib
import inspect
import re
import shlex

import pytest
from conftest import ROOT

import hetnet
from hetnet import ops


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


PAGES = ["README.md", *(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_python_examples(page):
    scope = {"__name__": "example"}
    exec("\n".join(blocks(page, "python")), scope)
    assert scope["hetnet"] is hetnet


@pytest.mark.parametrize(
    "page",
    [f"docs/guide/{name}.md" for name in ("audit", "command-line", "discover", "graphs", "improving", "maintaining")],
)
def test_command_line_examples(cli, page):
    (script,) = blocks(page, "sh")
    for line in script.replace("\\\n", "").replace("$E", "datasets/repositories").splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0


@pytest.mark.parametrize(("language", "leaves"), [("json", 3), ("yaml", 5), ("text", 3)])
def test_labels_files(tmp_path, language, leaves):
    path = tmp_path / f"labels.{language.replace('text', 'txt')}"
    path.write_text(blocks("docs/guide/classes.md", language)[0])
    taxonomy = hetnet.read_labels(path)
    assert len(taxonomy.leaves) == leaves
    assert sum(label.catch_all for label in taxonomy.labels) == 1


@pytest.mark.parametrize("page", ["docs/internals/architecture.md", "CONTRIBUTING.md"])
def test_source_files_that_are_named_exist(page):
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / page).read_text(encoding="utf-8"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "hetnet" / path).exists()] == []


MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("hetnet/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    module = importlib.import_module(name)
    # Under another name, the operators that an example defines aren't registered as hetnet's own.
    result = doctest.testmod(
        module,
        extraglobs={"__name__": "example"},
        optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS,
        verbose=False,
    )
    assert result.attempted and not result.failed


def test_every_operator_has_an_example():
    kinds = [
        kind for kind in map(vars(ops).get, ops.__all__) if inspect.isclass(kind) and issubclass(kind, ops.Operator)
    ]
    assert ops.Decode in kinds
    assert [kind.__name__ for kind in kinds if not re.search(r"Example:\n\s+>>> ", kind.__doc__)] == []
