"""What `hetnet inspect` prints for a folder of tables and for a graph file."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from hetnet.cli.printing import print_table, say
from hetnet.errors import InputError

if TYPE_CHECKING:
    from hetnet.analysis.inspect_tables import Proposal
    from hetnet.graph.network.spec import Tables


def proposal(found: "Proposal", out: Path | None) -> None:
    """Print what each table seems to hold and the graph file, and write that if it was asked for."""
    from hetnet.io.files import writing_text
    from hetnet.io.graph_file import is_graph

    if out and (out.exists() or not is_graph(out)):
        raise InputError(f"Can't write the graph file to {out}. Name a new file that ends in .yaml.")
    print_table(
        ["file", ">rows", "looks like"], [(file, f"{rows:,}", use) for file, rows, use in found.tables.itertuples()]
    )
    say(text := found.to_yaml(out and out.parent))
    if out:
        with writing_text(out) as file:
            file.write(text)
    path = out or found.folder / "graph.yaml"
    say(f"Wrote this to {path}. Check it." if out else f"Check this and save it as {path}, as --out FILE does.")
    _try(path, list(found.spec["nodes"]))


def sizes(tables: "Tables", path: Path) -> None:
    """Check a graph file's tables, and print how many nodes and edges they have."""
    from hetnet.graph.network.checks import check_tables

    network = check_tables(tables, tables.target or next(iter(tables.nodes))).network
    rows = [
        (name, f"{len(n.ids):,}", "" if n.texts is None else "yes", "" if n.vectors is None else n.vectors.shape[1])
        for name, n in network.nodes.items()
    ]
    print_table(["nodes", ">", "text", ">vectors"], rows)
    print_table(["edges", ">"], [(" ".join(relation), f"{edges.nnz:,}") for relation, edges in network.edges.items()])
    _try(path, list(tables.nodes))


def _try(path: Path, types: list[str]) -> None:
    command = ["hetnet", "classify", str(path), "--target", types[0], "--labels", "first class,second class"]
    say(f"Try, with your own classes and any of these types as the target: {', '.join(types)}")
    say(f"  {shlex.join([*command, '--out', 'labelled.csv'])}")
