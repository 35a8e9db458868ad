"""The vectors of a fitted graph's other nodes, for new documents that only name those nodes."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.layout import end_of
from hetnet.ops.component import Component
from hetnet.ops.maths import present


class KeptVectors(Component):
    """Vectors by their nodes' names, in half precision."""

    def fit(self, names: pd.Index, vectors: Tensor) -> "KeptVectors":
        """Keep these."""
        self.names_, self.vectors_ = names, vectors.half()
        return self

    @staticmethod
    def filled(kept: "KeptVectors | None", names: pd.Index, given: Tensor | None) -> Tensor:
        """A vector for each name: the given one, or else the kept one, or else zeros. `given` may be too short."""
        if given is not None:
            given = F.pad(given, (0, 0, 0, len(names) - len(given))).half().float()
        if kept is None or not len(kept.names_):
            assert given is not None
            return given
        place = torch.as_tensor(kept.names_.get_indexer(names), device=kept.vectors_.device)
        known = kept.vectors_[place].float() * (place >= 0)[:, None]
        return known if given is None else given.where(present(given)[:, None], known)


def source_type(graph: HetGraph) -> str | None:
    """The type next to the documents from whose nodes' texts or vectors `doc.x` is made, if there is one."""
    layout = graph.schema.layout
    if layout is None or len(layout.source) != 1 or graph.schema.vectors != ("vectors" in layout.gathered):
        return None
    kind = layout.node_type(end_of(layout.source))
    return kind if layout.edge_along(layout.source)[2] == kind else None
