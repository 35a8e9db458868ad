"""Whether the classes' names say anything about the documents."""

from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.taxonomy import Taxonomy
from hetnet.ops.maths import exceeds, mean_of_present, present, sigma_points
from hetnet.ops.utils.hierarchy import leaf_labels, leaf_vectors
from hetnet.text.class_names import are_codes, means_middle, means_other, negations

SALIENT_VARIANCE = 3  # times that along an average direction


def read_by_contrast(taxonomy: Taxonomy) -> list[bool]:
    """Mark the leaves that only a name such as `other`, `neutral` or `not spam` describes."""
    denials, several = negations([label.phrase for label in taxonomy.labels]), len(taxonomy.leaves) > 2
    return [
        (denials[leaf] or means_other(label.phrase) or (several and means_middle(label.phrase)))
        and not (label.keywords or label.description)
        for leaf in taxonomy.leaves
        for label in [taxonomy.labels[leaf]]
    ]


def coded_names(graph: HetGraph) -> bool:
    """Whether the leaves are only called `0` and `1`, `class A` or the like."""
    return are_codes([f"{label.words} {label.description}" for label in leaf_labels(graph) if not label.catch_all])


def meaningful_names(graph: HetGraph) -> float:
    """The probability that most names mean something: that documents vary along their differences more than usual."""
    if coded_names(graph):
        return 0.0
    vectors, h = leaf_vectors(graph, 0), sigma_points(graph["doc"].h)
    apart = vectors[present(vectors)] - mean_of_present(vectors)
    variances = (h @ F.normalize(apart).T).square().mean(0) / h.square().mean()
    return float(exceeds(variances.median().nan_to_num(), SALIENT_VARIANCE))
