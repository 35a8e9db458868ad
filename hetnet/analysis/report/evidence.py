"""What a class's documents have and the others lack, for many classes in one pass over the edges."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from hetnet.analysis.nodes import Nodes
from hetnet.analysis.pages import usefulness
from hetnet.analysis.rows import Indices, Rows
from hetnet.text.words import stop_words

TOP = 10
LIFT = 1.1  # at least, so that what nearly all documents have marks no class
USELESS = 0.05  # a column that Auto weighs less than this only marks a class by chance

Evidence = dict[str, list[tuple[str, float]]]  # the items and weights of each column, and under "" the words


def distinctive(nodes: Nodes, classes: Indices) -> dict[int, Evidence]:
    """Words, values and links by p log(p / q), of the shares of documents inside and outside the class."""
    labelled = Rows.of_padded(nodes.label[:, None]).matrix(len(nodes.taxonomy)).astype(np.float32)
    members, known = csr_array(labelled[:, classes].T), labelled.sum(1)
    sizes = np.diff(members.indptr)
    evidence: dict[int, Evidence] = defaultdict(dict)
    for node_type, kind in _kinds(nodes).items():
        has, names = nodes.has(node_type), nodes.names(node_type).to_numpy(object)
        counts, total = (members @ has).sorted_indices(), known @ has
        usable = (total > 1) & (~stop_words(names) if node_type == "word" else True)
        for position, size, (start, end) in zip(classes.tolist(), sizes, pairwise(counts.indptr), strict=True):
            item, count = counts.indices[start:end], counts.data[start:end]
            inside, outside = count / size, (total[item] - count + 1) / (labelled.nnz - size + 1)
            weight = inside * np.log(inside / outside) * usable[item] * (count >= min(2, size))
            marking = np.flatnonzero((weight > 0) & (inside > LIFT * outside))
            if len(best := marking[np.argsort(-weight[marking], kind="stable")[:TOP]]):
                evidence[position][kind] = list(zip(names[item[best]], weight[best].tolist(), strict=True))
    return evidence


def _kinds(nodes: Nodes) -> dict[str, str]:
    """The heading for each node type that can be evidence."""
    assert nodes.model is not None
    useful, links = usefulness(nodes.model), nodes.schema.links
    kinds = {c.node_type: c.name for c in nodes.schema.metadata if useful.get(c.name, 1) >= USELESS}
    return {"word": "", **kinds, **({"outside": links.name} if links else {})}
