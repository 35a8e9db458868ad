"""What the sweep times. A group calls `timed(name, function, *arguments)`, so making the arguments isn't counted."""

import copy
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import yaml

import hetnet
from benchmarks.scale.sweep_corpus import Corpus
from hetnet import ops, plot
from hetnet.runtime import pick_device

Timed = Callable[..., Any]


def readers(corpus: Corpus, timed: Timed) -> None:
    """Tables of documents."""
    for kind in ("csv", "csv.gz", "tsv", "json", "jsonl", "parquet", "xlsx", "txt"):
        path = corpus.folder / f"docs.{kind}"
        if kind == "txt":
            path.write_text("\n".join(corpus.table["text"]))
        elif kind == "xlsx":  # which is slow to make
            corpus.table[: len(corpus.table) // 4].to_excel(path, index=False)
        else:
            hetnet.write(corpus.table, path)
        timed(f"read {kind}{', a quarter' * (kind == 'xlsx')}", hetnet.read_table, path)


def labels(corpus: Corpus, timed: Timed) -> None:
    """Files of classes."""
    taxonomy, nested = hetnet.read_labels(corpus.labels), {}
    for leaf in taxonomy.leaves:
        branch = nested
        for step in taxonomy.path(leaf):
            branch = branch.setdefault(taxonomy.ids[step], {})
    texts = {
        "json": json.dumps(corpus.labels),
        "csv": "id,parents\n" + "".join(f"{one['id']},{';'.join(one['parents'])}\n" for one in corpus.labels),
        "txt": "\n".join(map(taxonomy.path_name, taxonomy.leaves)),
        "yaml": yaml.safe_dump(nested),
    }
    for kind, text in texts.items():
        (path := corpus.folder / f"labels.{kind}").write_text(text)
        timed(f"read_labels {kind}", hetnet.read_labels, path)


def graph(corpus: Corpus, timed: Timed) -> None:
    """From a table to a graph, and what looks at either."""
    timed("inspect", hetnet.inspect, corpus.table)
    corpus.graph = timed("build the graph", corpus.read)
    timed("build its words", corpus.graph.get_node_store, "word")
    timed("plot.schema", plot.schema, corpus.graph)
    timed("plot.neighbourhood of a graph's hub", plot.neighbourhood, corpus.graph, "document", "d0")


def operators(corpus: Corpus, timed: Timed, steps: list[ops.Operator] | None = None) -> None:
    """Auto's, one by one."""
    result = copy.copy(corpus.graph).to(pick_device(corpus.device))
    for step in steps or [*hetnet.Auto(encoder=None).steps(), ops.Decode()]:
        result = timed(type(step).__name__, step.fit_transform, result)


def spreading(corpus: Corpus, timed: Timed) -> None:
    """The operators that follow a hub's edges and need no neighbours, whose search would take most of the time."""
    operators(corpus, timed, [ops.Remember(), ops.Centre(), ops.Propagate()])


def auto(corpus: Corpus, timed: Timed) -> None:
    """All that Auto does. New documents are a tenth as many as the fitted ones."""
    model = corpus.model = timed("fit", hetnet.Auto(encoder=None, device=corpus.device).fit, corpus.graph)
    corpus.predictions = timed("predict the fitted", model.predict, corpus.graph)
    timed("predict new", model.predict, corpus.new, vectors=corpus.new_vectors)
    timed("predict one", model.predict, corpus.new[:1], vectors=corpus.new_vectors[:1])
    timed("explain a document", model.explain, corpus.table["id"].iloc[-1])
    timed("explain a class", model.explain, label="class 1")
    timed("suggest", model.suggest, 20)
    timed("save", model.save, corpus.folder / "model")
    loaded = timed("load", hetnet.load, corpus.folder / "model", device=corpus.device)
    timed("update", loaded.update, corpus.new, vectors=corpus.new_vectors)


def writers(corpus: Corpus, timed: Timed) -> None:
    """Predictions to a table and to files."""
    timed("to_frame", corpus.predictions.to_frame)
    for kind in ("csv", "csv.gz", "tsv", "json", "jsonl", "parquet"):
        timed(f"write {kind}", hetnet.write, corpus.predictions, corpus.folder / f"out.{kind}")


def evaluation(corpus: Corpus, timed: Timed) -> None:
    """Of predictions and of their file, with its plots and the notebook's summaries."""
    result = timed("evaluate", hetnet.evaluate, corpus.predictions, corpus.gold)
    hetnet.write(corpus.predictions, path := corpus.folder / "scored.csv")
    timed("evaluate a file", hetnet.evaluate, path, corpus.gold)
    for draw in (plot.confusion, plot.reliability):
        timed(f"plot.{draw.__name__}", draw, result)
    shown = corpus.graph, corpus.graph.taxonomy, corpus.model, corpus.predictions, result
    timed("the notebook's summaries", lambda: [value._repr_html_() for value in shown])


def queries(corpus: Corpus, timed: Timed) -> None:
    """The first pays for the space, which the later ones reuse."""
    model = corpus.model
    timed("nearest", hetnet.nearest, model, to=("class", "class 1"))
    timed("nearest again", hetnet.nearest, model, to=corpus.table["text"].iloc[0])
    timed("profile of the hub", hetnet.profile, model, "site", "hub")
    timed("crosstab", hetnet.crosstab, model, "user")


def plots(corpus: Corpus, timed: Timed) -> None:
    """Those of a model, as far as their JSON, and the report."""
    model = corpus.model
    for draw in (plot.map, plot.taxonomy, plot.history, plot.usefulness):
        timed(f"plot.{draw.__name__}", lambda draw=draw: draw(model).to_json())
    timed("plot.neighbourhood of the hub", plot.neighbourhood, model, "site", "hub")
    timed("report", hetnet.report, model, corpus.folder / "report.html")


def exchange(corpus: Corpus, timed: Timed) -> None:
    """Other libraries' graphs. networkx holds Python objects for each edge, so it goes without the words."""
    timed("from_pyg", hetnet.from_pyg, timed("to_pyg", hetnet.to_pyg, corpus.graph))
    timed("from_networkx", hetnet.from_networkx, timed("to_networkx", hetnet.to_networkx, corpus.graph, words=False))
    timed("write_graphml", hetnet.write_graphml, corpus.graph, corpus.folder / "graph.graphml", words=False)
    timed("write_vectors", hetnet.write_vectors, corpus.graph, corpus.folder / "vectors.vec", "doc", attribute="x")


def cli(corpus: Corpus, timed: Timed) -> None:
    """Whole processes, with their imports and a tiny encoder."""
    for name in ("table", "new", "gold", "examples"):
        hetnet.write(getattr(corpus, name), corpus.folder / f"{name}.csv")
    (corpus.folder / "labels.json").write_text(json.dumps(corpus.labels))
    columns, device = "--id id --metadata user --metadata tags --metadata site --links cites", corpus.device
    commands = [
        "inspect table.csv",
        f"classify table.csv {columns} --labels labels.json --examples examples.csv --out all.csv --save saved "
        f"--report all.html --encoder {corpus.folder.joinpath(corpus.encoder).name} --device {device}",
        "evaluate all.csv gold.csv --labels labels.json",
        f"predict saved new.csv --out some.csv --device {device}",
        f"explain saved table.csv --id d1 --device {device}",
        f"suggest saved table.csv --out sheet.csv --device {device}",
        f"update saved new.csv --device {device}",
    ]
    run = partial(subprocess.run, cwd=corpus.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    for words in map(str.split, commands):
        timed(f"hetnet {words[0]}", run, [sys.executable, "-m", "hetnet", *words])


WHOLE = ("documents", "classes", "edges")
# For each group, the sizes that its cost may depend on.
GROUPS: dict[Callable[[Corpus, Timed], None], tuple[str, ...]] = {
    readers: ("documents",),
    labels: ("classes",),
    graph: (*WHOLE, "hub"),
    operators: WHOLE,
    spreading: ("hub",),
    auto: WHOLE,
    writers: ("documents", "classes"),
    evaluation: ("documents", "classes"),
    queries: WHOLE,
    plots: WHOLE,
    exchange: ("documents", "classes"),
    cli: ("documents",),
}
