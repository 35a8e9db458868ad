"""A model's results as one HTML file that needs nothing else."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hetnet.errors import InputError, check_count
from hetnet.io.files import PathLike, as_path, same_file, writing_text
from hetnet.storage.atomic import check_writable

if TYPE_CHECKING:
    from hetnet.methods.base import Documents, Method
    from hetnet.methods.predictions import Predictions

CHARACTERS, ROWS = 24_000_000, 100_000


def check_report(path: Path, others: Iterable[Path] = ()) -> None:
    """Raise unless a report could be written there, without harm to the other files, which needn't exist yet."""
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
    characters: int = CHARACTERS,
    most: int = ROWS,
) -> Path:
    """Write the class sizes, evidence, map, warnings and a searchable table of the documents, with their text.

    Args:
        model: a fitted method.
        path: the file, which ends in `.html`.
        docs: what to report on, as for `predict`; by default the fitted graph. A loaded model needs them.
        predictions: the model's for `docs`, if you have them already.
        title: the page's heading.
        notices: warnings to show beside the model's flags; by default, how many documents were cut.
        characters: how much text the table holds in all. Beyond it, the longest documents are shortened.
        most: how many documents the table holds. Of more, it has the least certain and a sample of the others.

    Returns:
        The path that was written.
    """
    from hetnet.analysis.report.page import page
    from hetnet.analysis.views.corpus_view import check_model

    check_model(model)
    check_count(characters, "characters")
    check_count(most, "most")
    check_report(path := as_path(path))
    said = [notices] if isinstance(notices, str) else notices
    html = page(model, docs, predictions, title, said, characters, most)
    with writing_text(path) as file:
        file.write(html)
    return path
