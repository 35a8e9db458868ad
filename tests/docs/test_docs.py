"""The docs' examples run."""

import re
import shlex

import pytest
from conftest import ROOT

import hetnet


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


PAGES = [
    page for page in ("README.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))) if blocks(page, "python")
]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_python_examples(page):
    scope = {"__name__": "example"}
    exec("\n".join(blocks(page, "python")), scope)
    assert scope["hetnet"] is hetnet


@pytest.mark.parametrize("page", ["docs/command-line.md", "docs/improving.md"])
def test_command_line_examples(cli, page):
    (script,) = blocks(page, "sh")
    for line in script.replace("\\\n", "").replace("$E", "datasets/repositories").splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0


@pytest.mark.parametrize(("language", "leaves"), [("json", 3), ("yaml", 5), ("text", 3)])
def test_labels_files(tmp_path, language, leaves):
    path = tmp_path / f"labels.{language.replace('text', 'txt')}"
    path.write_text(blocks("docs/classes.md", language)[0])
    taxonomy = hetnet.read_labels(path)
    assert len(taxonomy.leaves) == leaves
    assert sum(label.catch_all for label in taxonomy.labels) == 1
