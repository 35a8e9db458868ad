"""Write a model's results as one self-contained HTML file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hetnet.errors import InputError, check_count
from hetnet.io.files import same_file, writing_text
from hetnet.storage.atomic import check_writable
from hetnet.storage.paths import PathLike, as_path

if TYPE_CHECKING:
    from hetnet.methods.base import Documents, Method
    from hetnet.methods.predictions import Predictions


def check_report(path: Path, others: Iterable[Path] = ()) -> None:
    """Raise unless a report can be written at `path` without replacing any of `others`, which needn't exist yet."""
    check_writable(path)
    for other in others:
        if same_file(path, other) or other.resolve().is_relative_to(path.resolve()):
            raise InputError(f"The report {path} would overwrite {other}. Name another file.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so it can't be written to {path}. End its name in .html.")


def report(
    model: "Method",
    path: PathLike,
    docs: "Documents | None" = None,
    *,
    predictions: "Predictions | None" = None,
    title: str = "Classification report",
    notices: Sequence[str] | None = None,
    characters: int = 24_000_000,
    most: int = 100_000,
) -> Path:
    """Write the class sizes, evidence, map, warnings and a searchable table of the documents, with their text.

    Args:
        model: A fitted method.
        path: The file to write, whose name ends in `.html`.
        docs: The documents, as `predict` takes them; by default the fitted graph. A loaded model needs them.
        predictions: The model's predictions for `docs`, if you have them already.
        title: The page's heading.
        notices: Warnings to show beside the model's flags; by default, how many documents were truncated.
        characters: The total text that the table holds. Beyond this limit, the longest documents are shortened.
        most: The most documents in the table. With more, it holds the least certain and a sample of the others.

    Returns:
        The path that was written.
    """
    from hetnet.analysis.report.page import page
    from hetnet.analysis.views.corpus_view import check_model

    check_model(model)
    check_count(characters, "characters")
    check_count(most, "most")
    check_report(path := as_path(path))
    notices = [notices] if isinstance(notices, str) else notices
    html = page(model, docs, predictions, title, notices, characters, most)
    with writing_text(path) as file:
        file.write(html)
    return path
