"""The class names that don't name a topic: `other`, negations and rating scales."""

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Preparation
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.ops.utils.names import read_by_contrast
from hetnet.text.class_names import ratings


class ReadNames(Preparation):
    """Correct `label.x` for the names that an encoder would take too literally.

    An encoder puts `not sport` next to `sport`, and `other` next to vague texts. Such a leaf, and `neutral`, get a
    vector of zeros unless they have keywords or a description, and so take what the other leaves don't. The steps of a
    rating scale are put on the line from its lowest step to its highest, at their `label.level`.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["A rye loaf", "A late goal"], labels="sport,not sport"))
        >>> hetnet.ops.ReadNames()(graph)["label"].x.any(1).tolist()
        [True, False]
    """

    reads = (("label", "x"),)
    writes = (("label", "x"), ("label", "level"))

    def learn(self, graph: HetGraph) -> None:
        labels, x = leaf_labels(graph), graph["label"].x.clone()
        names = [label.phrase for label in labels]
        unnamed = read_by_contrast(graph.taxonomy)
        steps = [place for place, label in enumerate(labels) if not (unnamed[place] or label.catch_all)]
        if steps:
            x[graph.leaves[torch.tensor(unnamed, device=graph.device)]] = 0
        if numbers := ratings([names[place] for place in steps]):
            rows, level = graph.leaves[steps], x.new_tensor(numbers)
            level = 2 * (level - level.min()) / (level.max() - level.min()) - 1
            axis = F.normalize((level - level.mean()) @ x[rows], dim=0)
            x[rows] = axis * torch.where(level < 0, -1, 1)[:, None]
            graph["label"].level = x.new_zeros(len(x)).index_put_((rows,), level)
        graph["label"].x = x
