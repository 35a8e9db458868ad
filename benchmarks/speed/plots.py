"""Time each plot and query on a fitted Auto, and score the map's layout.

python -m benchmarks.speed.plots CORPORA amazon531 arxiv_citations --tsne

The calls run in this order, so the first map and the first query pay for what later ones reuse. The layout's score
is the share of a document's ten nearest points that have its gold class.
"""

import argparse
import logging
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn.manifold import TSNE

import hetnet
from benchmarks.accuracy.methods import Run, prepare
from benchmarks.corpora import hardware
from hetnet import plot
from hetnet.analysis.plot.map_layout import Layout
from hetnet.analysis.views.corpus_view import of_model
from hetnet.analysis.views.vector_space import space_of

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpora", type=Path)
parser.add_argument("names", nargs="+")
parser.add_argument("--tsne", action="store_true", help="compare with scikit-learn's t-SNE, which takes minutes")
args = parser.parse_args()
logging.getLogger("hetnet").setLevel(logging.ERROR)
print(hardware())
for corpus in args.names:
    graph, gold = prepare(args.corpora, corpus, Run(""), seed=0)
    model = hetnet.Auto().fit(graph)
    result, label = hetnet.evaluate(model.predict(graph), gold), graph.taxonomy.ids[-1]
    calls = [
        partial(plot.schema, graph),
        *(partial(draw, model) for draw in (plot.taxonomy, plot.map, plot.map, plot.history, plot.usefulness)),
        partial(plot.neighbourhood, model, "class", label),
        *(partial(draw, result) for draw in (plot.confusion, plot.reliability)),
        *(partial(hetnet.nearest, model, to=to) for to in (("class", label), "a free phrase")),
        *(partial(hetnet.crosstab, model, column.name) for column in graph.schema.metadata[:1]),
    ]
    for call in calls:
        start = time.perf_counter()
        made = call()
        seconds = time.perf_counter() - start
        print(f"{corpus:16} {call.func.__name__:14} {seconds:6.2f} s {len(made.to_json()) / 1e6:6.2f} MB", flush=True)
    vectors = space_of(of_model(model), linked=True)["doc"]
    classes = np.array([str(gold.get(id)) for id in graph["doc"].name])[vectors.any(1)]
    layouts = {"layout": lambda x: Layout(x).points.view(np.float32).reshape(-1, 2)}
    for name, lay_out in (layouts | ({"t-SNE": TSNE(random_state=0).fit_transform} if args.tsne else {})).items():
        start = time.perf_counter()
        points = lay_out(vectors[vectors.any(1)])
        seconds = time.perf_counter() - start
        same = (classes[KDTree(points).query(points, 11)[1][:, 1:]] == classes[:, None]).mean()
        print(f"{corpus:16} {name:14} {seconds:6.2f} s {100 * same:6.1f} % of one class", flush=True)
