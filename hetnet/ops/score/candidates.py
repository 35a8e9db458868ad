"""A few likely leaves for each document, so that nothing later is shaped [docs, leaves]."""

import logging

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, WEAK, Key
from hetnet.graph.sparse import Sparse, chosen_products
from hetnet.ops.base import Operator
from hetnet.ops.maths import sigma_points
from hetnet.ops.score.first_scores import MatchNames
from hetnet.ops.utils.examples import allowed_leaves, weak_leaves, with_examples
from hetnet.ops.utils.hierarchy import leaf_vectors, top_catch_alls, unnamed_leaves
from hetnet.ops.utils.knn import ivf_index, nearest
from hetnet.ops.utils.score_layout import Candidates
from hetnet.ops.utils.segments import ranks_within
from hetnet.runtime import progress

DEFAULT_CANDIDATES = 32
MOST_DENSE_PAIRS = 20_000_000  # Up to this many documents times leaves, all are scored. Four words count as a document.
DOCUMENTS_AT_ONCE = 65_536
IVF_PROBES = 32


class PickCandidates(Operator):
    """On a large input, write each document's likeliest leaves to `doc.candidate`. Later steps score only those.

    A leaf is represented by its name and its examples. The leaves of a document's own labels, weak ones too, and a
    top-level catch-all class are always candidates.

    Args:
        most: The number of candidates. By default 32, and only if documents times leaves exceeds 20 million.
        exact: With more leaves than this, the search is approximate and uses an inverted file (IVF).
        scorer: The `MatchNames` whose options score the leaves.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["A rye loaf", "A goal"], labels="food,sport,art"))
        >>> hetnet.ops.PickCandidates(most=2)(hetnet.ops.Centre()(graph))["doc"].candidate.shape
        torch.Size([2, 2])
    """

    most: int | None = None
    exact: int = 20_000
    scorer: MatchNames = MatchNames()

    optional_reads = (WEAK, *MatchNames.optional_reads)
    writes = (CANDIDATES,)  # Earlier candidates are replaced or removed.

    @property
    def reads(self) -> tuple[Key, ...]:
        return LABELLED, *self.scorer.reads

    def learn(self, graph: HetGraph) -> None:
        leaves, h = len(graph.leaves), graph["doc"].h
        self.unnamed_ = unnamed_leaves(graph)
        self.most_ = max(self.most or DEFAULT_CANDIDATES, 2 + int((top_catch_alls(graph) | self.unnamed_).sum()))
        self.match_: MatchNames | None = None
        pairs = (graph.num_docs + graph["word"].num_nodes / 4) * leaves
        if leaves > self.most_ and (self.most or pairs > MOST_DENSE_PAIRS):
            logging.getLogger("hetnet").info("Scoring each document against its %d likeliest classes.", self.most_)
            vectors = with_examples(graph, leaf_vectors(graph, self.scorer.ancestors, self.scorer.relatives))
            self.match_ = self.scorer.clone().fit_classes(graph, F.normalize(vectors), sigma_points(h))
            self.vectors_ = torch.cat([self.match_.vectors_, self.match_.bias_[:, None]], 1)
            self.vectors_ -= self.vectors_.mean(0)
            self.cells_ = ivf_index(self.vectors_, self.exact, IVF_PROBES)
            # A word may be in thousands of names. It only proposes the leaves in whose names it weighs most.
            named = self.match_.named_.T
            self.leads_ = named.where(ranks_within(named.row, named.weight) < self._quota)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        if self.match_ is None:
            docs.candidate = None
            return
        words, (rows, allowed) = self.match_.tfidf_(graph), allowed_leaves(graph)
        own = Sparse(rows[allowed.row], allowed.col, None, (graph.num_docs, allowed.shape[1]))
        weak = own.entries(rows[:0])
        if WEAK in graph.edge_types:
            rows, _, allowed = weak_leaves(graph)
            weak = Sparse(rows[allowed.row], allowed.col, None, own.shape).merged()
        catch_alls, parts = (top_catch_alls(graph) | self.unnamed_).nonzero().T, []
        spare = min(2 * self._quota, self.most_ - self._quota - catch_alls.shape[1])
        with progress("Picking candidates", graph.num_docs) as bar:
            for part in torch.arange(graph.num_docs, device=graph.device).split(DOCUMENTS_AT_ONCE):
                h = F.pad(docs.h[part], (0, 1), value=1)
                given = [
                    self._best_allowed(h, own.rows(part), self._quota),
                    self._best_allowed(h, weak.rows(part), spare),
                ]
                forced = torch.cat([*given, catch_alls.expand(len(part), -1)], 1)
                parts.append(graph.leaves[self._pick(self.match_, h, words.rows(part), forced)].int())
                bar.update(len(part))
        docs.candidate = torch.cat(parts)

    @property
    def _quota(self) -> int:
        return max(self.most_ // 4, 1)

    def _best_allowed(self, h: Tensor, allowed: Sparse, most: int) -> Tensor:
        """Each document's best few leaves among those that its labels allow, which an inner class makes many."""
        pairs = zip(allowed.row.split(DOCUMENTS_AT_ONCE), allowed.col.split(DOCUMENTS_AT_ONCE), strict=True)
        scores = torch.cat([chosen_products(h[row], self.vectors_, col[:, None])[:, 0] for row, col in pairs])
        return _best(allowed.weighted(scores), most)

    def _pick(self, match: MatchNames, h: Tensor, words: Sparse, forced: Tensor) -> Tensor:
        near = (self.cells_.nearest if self.cells_ else nearest)(h, self.vectors_, self.most_)[1]
        pool = torch.cat([forced, _best(words @ self.leads_, self._quota), near], 1)
        pool, order = pool.sort(dim=1, stable=True)  # Among duplicates, the forced one stays first.
        choices = Candidates(len(self.vectors_), pool.clamp_min(0))
        score = choices.products(h, self.vectors_) + match.words * choices.through(words, match.named_.T)
        score.masked_fill_(order < forced.shape[1], torch.inf)
        score.masked_fill_(pool == F.pad(pool[:, :-1], (1, 0), value=-1), -torch.inf)
        return choices.leaf.gather(1, score.topk(self.most_, dim=1).indices.sort(dim=1).values)


def _best(scores: Sparse, most: int) -> Tensor:
    """The columns of each row's highest entries, filled up with -1."""
    rank = ranks_within(scores.row, scores.weight)
    kept = rank < most
    best = scores.col.new_full((scores.shape[0], int(rank[kept].max()) + 1 if len(rank) else 0), -1)
    return best.index_put_((scores.row[kept], rank[kept]), scores.col[kept])
