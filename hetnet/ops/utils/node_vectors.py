"""The vectors of a fitted graph's other nodes, for new documents that only name those nodes."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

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
