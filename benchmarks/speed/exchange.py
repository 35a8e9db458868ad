"""CPU time and peak memory of the exports and of metapaths on one corpus.

python -m benchmarks.speed.exchange CORPUS_FOLDER --metadata author --metadata year --links reference
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hetnet
from hetnet import ops


def timed(name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Print the call's CPU time, and the process's peak memory after it."""
    start = time.process_time()
    result = call(*arguments, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name:32} {time.process_time() - start:6.1f} s  {peak:5.2f} GB", flush=True)
    return result


def main() -> None:
    """Run each on the corpus that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--metadata", action="append", default=[])
    parser.add_argument("--links")
    args = parser.parse_args()
    columns = {"id": "id", "text": "text", "metadata": args.metadata, "links": args.links}
    graph = hetnet.read(args.folder / "docs.jsonl.gz", labels=args.folder / "labels.json", **columns)
    graph = timed("Encode", ops.Encode(), graph)
    for node_type in (*(edge[2] for edge in graph.metadata_edges), "word"):
        timed(f"doc-{node_type}-doc", ops.LinkMetapath(path=("doc", node_type, "doc")), graph)
    timed("from_pyg", hetnet.from_pyg, timed("to_pyg", hetnet.to_pyg, graph))
    with tempfile.TemporaryDirectory() as folder:
        timed("write_vectors", hetnet.write_vectors, graph, Path(folder, "nodes.vec"))
        timed("write_graphml", hetnet.write_graphml, graph, Path(folder, "graph.graphml"))
    timed("from_networkx", hetnet.from_networkx, timed("to_networkx, no words", hetnet.to_networkx, graph, words=False))


if __name__ == "__main__":
    main()
