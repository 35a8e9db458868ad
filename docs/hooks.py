"""MkDocs hooks: publish the repository's other pages, fill in the reference, and turn equations into MathML.

The Markdown is written to be read on GitHub, so its links follow the repository's folders and not the site's.
"""

import html
import inspect
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import hetnet
from hetnet.graph import keys
from hetnet.methods import BASELINES, METHODS, method_class

ROOT = Path(__file__).parent.parent
OUTSIDE = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "datasets/**/*.md", "notebooks/*.ipynb")
    for path in ROOT.glob(pattern)
]


def site_path(path: str) -> str:
    """Where a file of the repository is in the site."""
    return "index.md" if path == "README.md" else path.removeprefix("docs/")


def on_files(files: Files, config: Any) -> Files:
    """Add the files that the docs link to outside their own folder."""
    for path in OUTSIDE:
        files.append(File.generated(config, site_path(path), abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Point the links at the site's files, and replace each `<!-- generated: NAME -->` by its content."""
    folder = Path(page.file.abs_src_path).parent.relative_to(ROOT).as_posix()

    def relink(link: re.Match[str]) -> str:
        target = site_path(posixpath.normpath(f"{folder}/{link[2]}"))
        return link[1] + posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    markdown = re.sub(r'(\]\(|<img src=")([\w./-]+)(?=[#)"])', relink, markdown)
    return re.sub(r"(?s)<!-- generated: (\w+) -->.*?<!-- end -->", lambda found: GENERATED[found[1]](), markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Render the equations now, so that the site needs no script or font for them."""

    def render(found: re.Match[str]) -> str:
        return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")

    return re.sub(r'(?s)<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', render, content)


def entries(module: str, names: Iterable[str], **options: Any) -> str:
    """The instructions for mkdocstrings to document these names."""
    return "\n".join(f"::: {module}.{name}\n    options: {options}\n" for name in names)


def public(module: Any) -> list[str]:
    """The names in a module's `__all__`, or else the public classes and functions that it defines."""
    own = (name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__)
    return list(getattr(module, "__all__", None) or (name for name in own if not name.startswith("_")))


def top_level() -> str:
    """All of `hetnet` but the modules, the methods and the errors, which have their own pages."""
    found = {name: getattr(hetnet, name) for name in sorted(hetnet.__all__)}
    classes = [name for name, value in found.items() if inspect.isclass(value)]
    classes = [name for name in classes if not issubclass(found[name], hetnet.Method | Exception)]
    functions = [name for name, value in found.items() if callable(value) and not inspect.isclass(value)]
    parts = {"Functions": functions, "Classes": classes}
    return "\n".join(f"## {title}\n\n{entries('hetnet', names, heading_level=3)}" for title, names in parts.items())


def methods() -> str:
    """`Method`, the built-in methods, the bases that hold their shared options, and the baselines."""
    kinds = [base for name in METHODS | BASELINES for base in method_class(name).__mro__]
    kinds = [kind for kind in kinds if issubclass(kind, hetnet.Method)]
    return "\n".join(
        entries("hetnet" if kind.__name__ in hetnet.__all__ else kind.__module__, [kind.__name__])
        for kind in dict.fromkeys([hetnet.Method, *kinds])
    )


def operators() -> str:
    """All of `hetnet.ops`, grouped by the folder that defines it."""
    titles = {
        "base": "The contract", "link": "Linking", "embed": "Embedding", "supervise": "Supervision", "score": "Scoring",
        "self_train": "Self-training", "train": "Training", "finish": "Finishing", "cluster": "Clustering",
        "other": "Other components",
    }  # fmt: skip
    groups: dict[str, list[str]] = {folder: [] for folder in titles}
    for name in hetnet.ops.__all__:
        folder = getattr(getattr(hetnet.ops, name), "__module__", "").removeprefix("hetnet.ops.").split(".")[0]
        groups.get(folder, groups["other"]).append(name)
    return "\n".join(
        f"## {titles[folder]}\n\n{entries('hetnet.ops', names, heading_level=3)}"
        for folder, names in groups.items()
        if names
    )


def attributes() -> str:
    """The table of node attributes."""
    rows = (f"| `{'.'.join(key)}` | `{shape}` | {meaning} |" for key, (shape, meaning) in keys.ATTRIBUTES.items())
    return "\n".join(["| Attribute | Shape | Meaning |", "| --- | --- | --- |", *rows])


def edges() -> str:
    """The table of edge types."""
    rows = (f"| `{' '.join(edge)}` | {meaning} |" for edge, meaning in keys.EDGES.items())
    return "\n".join(["| Edge type | Meaning |", "| --- | --- |", *rows])


GENERATED = {
    "hetnet": top_level,
    "methods": methods,
    "ops": operators,
    "attributes": attributes,
    "edges": edges,
    "plot": lambda: entries(hetnet.plot.__name__, public(hetnet.plot)),
    "datasets": lambda: entries(hetnet.datasets.__name__, public(hetnet.datasets)),
    "errors": lambda: entries("hetnet.errors", (name for name in public(hetnet.errors) if name.endswith("Error"))),
}
