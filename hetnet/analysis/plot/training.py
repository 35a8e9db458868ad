"""How a fit went: its self-training, and what the metadata was worth."""

import numpy as np
import plotly.graph_objects as go
import torch

from hetnet.analysis.html.jinja import column_names
from hetnet.analysis.label_sets import leaf_scores
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import colour_of, plain
from hetnet.analysis.views.corpus_view import check_model, of_model, unsaved
from hetnet.methods.auto import fitted_graph
from hetnet.methods.base import Documents, Method
from hetnet.ops.self_train.self_train import agreement
from hetnet.ops.utils.aggregation import relations
from hetnet.ops.utils.score_layout import EVERY

SKETCH_DIMENSIONS = 64  # The probabilities of hundreds of classes are randomly projected to this many dimensions.


def history(model: Method) -> go.Figure:
    """The share of labels that each round of self-training changed or, for a fine-tuned model, each lesson's loss.

    Any operator shows here that keeps such shares in `changed_`.
    """
    check_model(model)
    curves = [
        (type(step).__name__, np.arange(len(step.changed_)) + 1, step.changed_)
        for step in model.steps_
        if len(getattr(step, "changed_", ()))
    ]
    if curves:
        title, subtitle = "Self-training", "It has settled when few labels change any more."
        xaxis = {"title": {"text": "round"}, "dtick": 1 + max(len(x) for _, x, _ in curves) // 15}
        yaxis, hover = {"title": {"text": "labels changed"}, "tickformat": ".1~%"}, "round %{x}: %{y:.2%}"
    else:
        start = 0
        for run in (run for step in model.steps_ for run in getattr(step, "losses_", ())):
            curves.append((f"{len(curves) + 1}. {run['lesson']}", start + np.array(run["steps"]), run["losses"]))
            start += run["steps"][-1]
        title, subtitle = "Fine-tuning", "Each lesson has its own targets, so compare losses only within one."
        xaxis, yaxis, hover = {"title": {"text": "step"}}, {"title": {"text": "loss"}}, "step %{x}: %{y:.3f}"
    if not curves:
        return style.notice("Self-training", f"This {plain(type(model).__name__)} recorded no rounds of self-training.")
    lines = [
        go.Scatter(
            x=x, y=y, name=plain(name), mode="lines+markers", line={"color": colour_of(number)},
            marker={"size": 7 if len(x) < 25 else 4}, hovertemplate=f"{hover}<extra></extra>", cliponaxis=False,
        )
        for number, (name, x, y) in enumerate(curves)
    ]  # fmt: skip
    yaxis |= {"rangemode": "tozero"}
    return style.figure(lines, title, subtitle, 380, xaxis=xaxis, yaxis=yaxis, showlegend=len(lines) > 1)


def usefulness(model: Method, *, docs: Documents | None = None) -> go.Figure:
    """For each metadata column and the links, how far the documents that they join are of one class: 0 to 1.

    For Auto these are the weights in `usefulness_`. If no step has such weights, the agreement is measured on the final
    probabilities of the fitted documents or of `docs`. A method that reads a column raises that column's figure.
    """
    check_model(model)
    title, names = "Usefulness of the metadata", {edge: plain(name) for edge, name in column_names(model).items()}
    if not names:
        return style.notice(title, "The documents were read without metadata or links.")
    if found := fitted_graph.usefulness(model):
        subtitle = "How far a column's votes agree with the text."
    else:
        found, subtitle = _measured(model, docs), "How far documents with a value in common got the same class."
    order = sorted(found, key=lambda edge: -found[edge])
    bars = go.Bar(
        x=[found[edge] for edge in order],
        orientation="h",
        marker={"color": style.BLUE},
        text=[f"{found[edge]:.2f}" for edge in order],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    ends = {"tickvals": [0, 0.25, 0.5, 0.75, 1], "ticktext": ["0: chance", "0.25", "0.5", "0.75", "1: fully"]}
    yaxis = style.named_axis([names.get(edge, plain(edge)) for edge in order], range=[len(order) - 0.5, -0.5])
    height = 125 + 34 * len(order)
    return style.figure([bars], title, subtitle, height, xaxis={"range": [0, 1.06], **ends}, yaxis=yaxis, bargap=0.35)


def _measured(model: Method, docs: Documents | None) -> dict[str, float]:
    nodes = of_model(model, docs)
    assert nodes.predictions is not None
    if nodes.graph is None:
        raise unsaved(model)
    graph, leaves = nodes.graph, nodes.taxonomy.leaves
    sparse = leaf_scores(nodes.predictions, 2 * SKETCH_DIMENSIONS)[:, leaves]
    if len(leaves) > 2 * SKETCH_DIMENSIONS:  # The agreement is a ratio of dot products, which a projection keeps.
        projection = np.random.default_rng(0).standard_normal((len(leaves), SKETCH_DIMENSIONS), np.float32)
        dense = sparse @ projection / SKETCH_DIMENSIONS**0.5
    else:
        dense = sparse.toarray()
    score = torch.from_numpy(np.pad(dense, ((0, graph.num_docs - len(nodes)), (0, 0)))).to(graph.device)
    informed, found = score.any(1), {}
    for relation in relations(graph, informed):
        mean, support = relation.among_fitted(score)
        found[" ".join(relation.edge)] = agreement(
            score, mean, support * informed[:, None], EVERY, score[informed].mean(0)
        )
    return found
