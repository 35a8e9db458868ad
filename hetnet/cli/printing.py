"""The tables and messages that the commands print."""

import json
import shlex
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from hetnet import Auto, Discovery, Evaluation, Explanation, Method, Predictions, Update
    from hetnet.analysis.inspect import Survey
    from hetnet.io.folders.source import Source
    from hetnet.methods.predictions import Tally

CLASSES_SHOWN = 30
KEYWORDS_SHOWN = 4
BAR_CHARACTERS = 20
SCORE_NAMES = {
    "accuracy": "accuracy",
    "micro_f1": "leaf micro F1",
    "macro_f1": "leaf macro F1",
    "overall_micro_f1": "overall micro F1",
    "overall_macro_f1": "overall macro F1",
    "example_f1": "Example-F1",
}


def summary(predictions: "Predictions | Tally", out: Path, model: Any = None) -> None:
    """Print the size of each class and, if the model knows it, the worth of each column and weak source."""
    sizes, total = predictions.sizes(), len(predictions)
    block = "#" if _console().options.ascii_only else "█"
    largest = max(sizes["documents"].max(), 1)
    ambiguous = sizes["name"].duplicated(keep=False)
    rows = []
    for id, name, count, confidence in sizes.head(CLASSES_SHOWN).itertuples():
        numbers = f"{count:,}", f"{count / max(total, 1):.1%}", f"{confidence:.2f}" if count else ""
        rows.append((id if ambiguous[id] else name, *numbers, block * round(BAR_CHARACTERS * count / largest)))
    print_table(["class", ">documents", ">share", ">confidence", ""], rows)
    if len(rest := sizes.iloc[CLASSES_SHOWN:]):
        empty = (rest["documents"] == 0).sum()
        say(f"{len(rest):,} more classes ({empty:,} of them empty) hold {rest['documents'].sum():,} documents.")
    if unlabelled := total - sizes["documents"].sum():
        say(f"Without a label, for lack of text and known metadata: {unlabelled:,}.")
    if hasattr(model, "usefulness_"):
        _usefulness(model)
    if model is not None:
        labellers(model)
    say(f"Wrote {total:,} {'row' if total == 1 else 'rows'} to {out}")


def overview(model: "Auto", as_json: bool) -> None:
    """Print the usefulness of each column, and the model's warnings about likely mistakes."""
    if as_json:
        found = {"usefulness": model.usefulness_, "flags": model.flags_.to_dict("records")}
        if len(sources := model.labellers_):
            found["labellers"] = json.loads(sources.to_json(orient="records", double_precision=4))
        print(json.dumps(found))
        return
    _usefulness(model)
    labellers(model)
    say("\n".join(model.flags_["message"]) or "Nothing looks wrong.")


def explanation(found: "Explanation", as_json: bool) -> None:
    """Print the evidence for a document or a class, grouped by kind."""
    evidence = found.evidence.astype(object).where(found.evidence.notna(), None)
    if as_json:
        records = evidence.to_dict("records")
        print(json.dumps({"label": found.label, "confidence": found.confidence, "evidence": records}))
        return
    say(found.label if found.confidence is None else f"{found.label}, with probability {found.confidence:.2f}")
    rows = [
        (kind, item if label is None else f"{item} ({label})", f"{weight:.2f}")
        for _, group in evidence.groupby("kind", sort=False)
        for kind, item, weight, label in group.itertuples(index=False)
    ]
    print_table(["evidence", "", ">weight"], rows)


def discovery(found: "Discovery", out: Path) -> None:
    """List the proposed classes, each indented below its parent, and tell the user how to go on."""
    taxonomy, sizes, rows = found.taxonomy, found.sizes, []
    for position in map(taxonomy.index, found.new):
        label, depth = taxonomy.labels[position], len(taxonomy.path(position)) - 1
        rows.append(("  " * depth + label.name, f"{sizes[label.id]:,}", ", ".join(label.keywords[:KEYWORDS_SHOWN])))
    if rows:
        print_table(["class", ">documents", "keywords"], rows)
    else:
        say("No class is missing: each group of similar documents has one.")
    say(f"Wrote {len(taxonomy):,} classes to {out}. Edit them as you like.")
    say(f"Then run hetnet classify with the same columns and --labels {shlex.quote(str(out))}")


def suggested(count: int, out: Path, model: Path) -> None:
    """Tell the user how to go on with the file of suggested documents."""
    command = shlex.join(["hetnet", "update", str(model), "--examples", str(out)])
    say(f"Wrote {count:,} documents to {out}. Fill in 'label' for as many as you like, from the top, then:")
    say(f"  {command}")


def update(result: "Update", model: Path, sheet: Path | None) -> None:
    """Print how many documents moved between each pair of classes, and how to go on with any to relabel."""
    moves = result.changed[["before", "after"]].fillna("").value_counts().head(CLASSES_SHOWN)
    if len(moves):
        print_table(["from", "to", ">documents"], [(*pair, f"{count:,}") for pair, count in moves.items()])
    earlier = len(result.predictions) - result.added
    say(f"New documents: {result.added:,}. Changed labels: {len(result.changed):,} of {earlier:,}. Saved to {model}")
    if result.frozen:
        say(f"Frozen labels: {result.frozen:,}. They stay as they are until --unfreeze.")
    if len(result.withdrawn):
        say(f"Examples withdrawn: {len(result.withdrawn):,}.")
    if sheet:
        suggested(len(result.relabel), sheet, model)
    elif len(result.relabel):
        say(f"Examples to relabel: {len(result.relabel):,}. `hetnet suggest` offers them first.")


def wrote(count: int, what: str, out: Path) -> None:
    """Tell the user what a file now holds."""
    say(f"Wrote {out}. {what}: {count:,}.")


def labellers(model: "Method") -> None:
    """Print each source of weak labels with its estimated accuracy."""
    from hetnet.analysis.html.jinja import labeller_rows

    rows, more = labeller_rows(model)
    if rows:
        print_table(["weak labels", ">documents", ">accuracy", ">overruled"], rows)
    if more:
        say(f"{more:,} more sources label fewer documents.")


def _usefulness(model: "Auto") -> None:
    from hetnet.analysis.html.jinja import usefulness

    if found := usefulness(model):
        print_table(["column", ">usefulness"], [(name, f"{value:.2f}") for name, value in found.items()])


def evaluation(result: "Evaluation", as_json: bool) -> None:
    """Print the table of classes and then the scores, in percent."""
    if as_json:
        classes = result.per_class.reset_index().to_dict("records")
        print(json.dumps({"documents": result.documents, "examples": result.examples, **result, "per_class": classes}))
        return
    rows = [
        (id if id.endswith(name) else f"{id} ({name})", *(f"{100 * score:.1f}" for score in scores),
         f"{support:,}", f"{predicted:,}")
        for id, name, *scores, support, predicted in result.per_class.itertuples()
        if support or predicted
    ]  # fmt: skip
    print_table(["class", ">precision", ">recall", ">F1", ">gold", ">predicted"], rows)
    scores = [(SCORE_NAMES.get(name, name.upper()), f"{100 * value:.1f}") for name, value in result.items()]
    print_table([f"{result.documents:,} documents", ">%"], scores)


def comparison(table: "pd.DataFrame", as_json: bool) -> None:
    """Print the scores of each method that ran, in percent, and why the others didn't run."""
    if as_json:
        rows = table.astype(object).where(table.notna(), None).reset_index().to_dict("records")
        print(json.dumps({"methods": rows, **table.attrs}))
        return
    origin, ran = table.attrs["origin"], table[table["note"] == ""].dropna(axis=1, how="all")
    metrics = [name for name in ran if f"{name}_std" in table]
    times = [name for name in ("seconds", "cached_seconds") if name in ran]

    def score(row: "pd.Series", name: str) -> str:
        deviation = f" +/- {100 * row[f'{name}_std']:.1f}" if f"{name}_std" in row else ""
        return f"{100 * row[name]:.1f}{deviation}"

    header = ["method", *(f">{SCORE_NAMES.get(name, name.replace('_', ' '))}" for name in (*metrics, *times))]
    cells = [(m, *(score(row, n) for n in metrics), *(f"{row[n]:.1f}" for n in times)) for m, row in ran.iterrows()]
    print_table(header, cells)
    for method, note in table["note"][table["note"] != ""].items():
        say(f"{method} didn't run: {note}")
    say(f"Scored: {origin['scored']:,}. Examples, not scored: {origin['examples']:,}. Seeds: {len(origin['seeds'])}.")


def heading(text: str) -> None:
    """Print the title of the table that follows."""
    say(f"\n{text}")


def folder(source: "Source", path: Path, allow_pickle: bool) -> None:
    """Print what a corpus folder holds, and a command to try."""
    rows = [
        ("documents", f"{len(source.table):,}"),
        ("classes", f"{len(source.taxonomy):,}"),
        ("leaves", f"{len(source.taxonomy.leaves):,}"),
        ("classes with keywords", f"{sum(bool(label.keywords) for label in source.taxonomy.labels):,}"),
        ("examples", f"{len(source.examples):,}"),
        ("gold labels", f"{len(source.gold()):,}"),
        ("metadata and links", ", ".join(filter(None, [*source.metadata, source.links])) or "none"),
    ]
    print_table([str(path), ">"], rows)
    command = ["hetnet", "classify", str(path), *["--allow-pickle"] * allow_pickle, "--out", "labelled.csv"]
    say(f"Try:\n  {shlex.join(command)}")


def survey(found: "Survey", docs: Path) -> None:
    """Print a table's columns, the size of its graph, and a command to try."""
    say(f"{docs}: {found.rows:,} documents\n")
    rows = [
        (name, use, f"{filled:.0%}", f"{distinct:,}", example[:32])
        for name, use, filled, distinct, example in found.columns.itertuples()
    ]
    print_table(["column", "looks like", ">filled", ">distinct", "example"], rows)
    sizes = [(name, f"{nodes:,}", f"{edges:,}" if edges else "") for name, nodes, edges in found.graph.itertuples()]
    print_table(["graph", ">nodes", ">edges to documents"], sizes)
    options = {
        "--id": found.named("id"),
        "--text": found.named("text") or ["COLUMN"],
        "--metadata": found.named("global", "local"),
        "--links": found.named("links")[:1],
    }
    words = [word for option, names in options.items() for name in names for word in (option, name)]
    command = ["hetnet", "classify", str(docs), *words, "--labels", "first class,second class"]
    say(f"Try, with your own classes:\n  {shlex.join([*command, '--out', 'labelled.csv'])}")


@cache
def _console() -> "Console":
    """Create the console. It never reads users' text as markup, and doesn't wrap short lines for a pipe."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def say(text: str) -> None:
    _console().print("\n".join(map(_printable, text.split("\n"))), soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A column whose name in `header` begins with `>` is aligned right."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name.lstrip(">"), justify="right" if name[:1] == ">" else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_printable(str(cell)) for cell in row))
    _console().print(table, "")


def _printable(text: str) -> str:
    """Replace control characters, and characters that the terminal can't encode."""
    encoding = _console().encoding
    return "".join(c if c.isprintable() else " " for c in text).encode(encoding, "replace").decode(encoding)
