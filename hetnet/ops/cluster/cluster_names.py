"""Names, keywords, descriptions and typical documents for clusters."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import itemgetter
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import HAS_LOCAL, MENTIONS, TEXT
from hetnet.graph.table.cells import fold
from hetnet.ops.maths import evenly
from hetnet.ops.utils.characteristic import characteristic, incidence
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.text.class_names import means_other
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from hetnet.text.words import stop_words, tokenise

CANDIDATE_PHRASES, CANDIDATE_DOCUMENTS = 40, 24  # of each cluster, which are encoded
MOST_NAME_WORDS, LEAST_GAIN = 4, 0.06  # A name gets a second phrase if that raises its cosine by this much.
FREQUENCY_POWER = 0.15  # how far a phrase's being characteristic counts beside its meaning
DESCRIBED_PHRASES = 6
EXCERPT_CHARACTERS = 200
SPELLING_DOCUMENTS = 100  # in which a phrase's usual spelling is looked up
WORDLIKE = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]")
ADDRESS = re.compile(r"\b(?:https?://|www\.)\S+|\S{1,64}@\S+\.\w\S*")


class NameClusters(UsesEncoder):
    """Give each `cluster` node a `name`, `keywords`, a `description` and typical `documents`.

    The candidates are the mined phrases, and the tags with an `x`, that are most characteristic of the
    cluster. They are ranked by their cosine with its mean `doc.h`. The name is the best one, or the two that together
    come closest, and differs from all other names and the graph's classes. The typical documents are excerpts that
    kernel herding picks, so that they cover the cluster. Documents of the cluster -1 only serve as contrast.

    With your own vectors, phrases are ranked by how characteristic they are, and documents by `doc.centrality`.
    `UsesEncoder` has further options, which must be those that `doc.x` was encoded with.

    Args:
        encoder: A sentence-transformers model or folder, `auto`, or None.
        keywords: How many keywords each cluster gets.
        documents: How many typical documents it gets.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Rye bread", "Wheat bread", "Fresh bread", "A late goal", "An own goal"])
        >>> for step in ops.Encode(), ops.Centre(), ops.LinkNeighbours(k=1), ops.Cluster(), ops.MinePhrases(least=2):
        ...     graph = step(graph)
        >>> ops.NameClusters()(graph)["cluster"].name.tolist()
        ['bread', 'goal']
    """

    encoder: str | os.PathLike[str] | None = DEFAULT_ENCODER
    keywords: int = 10
    documents: int = 5

    by_language = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)
    reads = (TEXT, ("doc", "h"), ("doc", "cluster"), ("doc", "centrality"), ("cluster", "parent"), MENTIONS)
    optional_reads = (("doc", "earlier"), HAS_LOCAL, ("local", "x"))
    writes = tuple(("cluster", name) for name in ("name", "keywords", "description", "documents"))

    def check(self, graph: HetGraph) -> None:
        self.start(graph)

    def attach(self, graph: HetGraph) -> None:
        pass

    def learn(self, graph: HetGraph) -> None:
        docs, nodes = graph["doc"], graph["cluster"]
        cluster, parent = docs.cluster.cpu().numpy(), nodes.parent.cpu().numpy()
        above, inner = np.append(parent, -1)[cluster], np.unique(parent[parent >= 0])
        found = [*_candidates(graph, cluster, np.arange(len(parent) - len(inner))), *_candidates(graph, above, inner)]
        vectors = self._encoded(graph, [phrase for phrases in found for phrase in phrases], "query")
        parts = (vectors - vectors.mean(0)).split(list(map(len, found)))  # All phrases share a direction.
        order = docs.key.argsort()
        order = order[docs.centrality[order].argsort(descending=True, stable=True)].cpu().numpy()
        taken = {fold(text) for label in graph.taxonomy.labels for text in (label.id, label.name)}
        names = nodes.name.copy()
        keywords, descriptions, documents = (np.empty(len(parent), object) for _ in range(3))
        for node, (weights, part) in enumerate(zip(found, parts, strict=True)):
            rows = order[(cluster[order] == node) | (above[order] == node)]
            target, texts = F.normalize(docs.h[rows].sum(0), dim=0), self.prepared(docs.text[rows].tolist())
            texts = [text.removeprefix(self.prefix_) for text in texts]
            phrases = _Phrases(list(weights), part.new_tensor(list(weights.values())), F.normalize(part), target)
            sample = "\n".join(text[: 5 * EXCERPT_CHARACTERS] for text in texts[:SPELLING_DOCUMENTS])
            options = (" and ".join(_spelled(phrase, sample) for phrase in name) for name in phrases.names())
            numbered = (f"group {number + 1}" for number in range(node, node + len(taken) + 1))
            names[node] = next(name for some in (options, numbered) for name in some if fold(name) not in taken)
            taken.add(fold(names[node]))
            best = [_spelled(phrase, sample) for phrase in phrases.best(max(self.keywords, DESCRIBED_PHRASES))]
            keywords[node], descriptions[node] = tuple(best[: self.keywords]), _description(best)
            documents[node] = () if node in inner else self._typical(graph, texts, target)
        nodes.update({"name": names, "keywords": keywords, "description": descriptions, "documents": documents})

    def _encoded(self, graph: HetGraph, texts: Sequence[str], role: Literal["document", "query"]) -> Tensor:
        """The texts in the space of `doc.h`, or zeros if that isn't the encoder's."""
        if self.source_ is None or graph.schema.vectors or not texts:
            return graph["doc"].h.new_zeros(len(texts), graph["doc"].h.shape[1])
        return self.open(graph).encode([self.prefix_ + text for text in texts], role).vectors

    def _typical(self, graph: HetGraph, texts: Sequence[str], target: Tensor) -> tuple[str, ...]:
        """Excerpts of some of the texts, which come with the most central first."""
        central = evenly(torch.arange(max(len(texts) // 2, min(len(texts), CANDIDATE_DOCUMENTS))), CANDIDATE_DOCUMENTS)
        excerpts = [*dict.fromkeys(_excerpt(texts[row]) for row in central.tolist())]
        excerpts = [text for text in excerpts if WORDLIKE.search(text)]
        vectors, chosen = self._encoded(graph, excerpts, "document"), list[int]()
        for _ in range(min(self.documents, len(excerpts))):
            cosine = F.normalize(vectors + vectors[chosen].sum(0)) @ target
            cosine[chosen] = -torch.inf
            chosen.append(int(cosine.argmax()))
        return tuple(excerpts[place] for place in chosen)


@dataclass
class _Phrases:
    """A cluster's candidate phrases, with how characteristic each is, their unit vectors, and the cluster's."""

    texts: list[str]
    weights: Tensor
    vectors: Tensor
    target: Tensor

    def ranked(self, beside: Tensor | float = 0) -> list[int]:
        """The phrases by their cosine with the cluster, after `beside` is added to each, and by their weight."""
        cosine = F.normalize(self.vectors + beside) @ self.target
        gain = cosine - (beside * self.target).sum()
        return (gain.clamp_min(1e-6) * self.weights**FREQUENCY_POWER).argsort(descending=True, stable=True).tolist()

    def best(self, count: int) -> list[str]:
        """The best phrases, without any that is only another form of a better one."""
        forms = {_stems(self.texts[place]): self.texts[place] for place in self.ranked()[::-1]}
        return [text for place in self.ranked() if forms[_stems(text := self.texts[place])] == text][:count]

    def names(self) -> Iterator[tuple[str, ...]]:
        """Names of one phrase or two, the best first."""
        for first in self.ranked():
            text, vector = self.texts[first], self.vectors[first]
            pairs = [
                (second, other)
                for second in self.ranked(vector)
                if not _overlap(text, other := self.texts[second]) and len(f"{text} {other}".split()) <= MOST_NAME_WORDS
            ]
            both = [self._joined(text, other) for _, other in pairs[:1]]
            joint = F.normalize(vector + self.vectors[pairs[0][0]], dim=0) if pairs else vector
            alone = vector.any() and (joint - vector) @ self.target < LEAST_GAIN
            yield from [(text,), *both] if alone else [*both, (text,)]

    def _joined(self, first: str, second: str) -> tuple[str, ...]:
        """Two phrases, or one if the texts have them side by side."""
        whole = (phrase for phrase in (f"{first} {second}", f"{second} {first}") if phrase in self.texts)
        return next(((phrase,) for phrase in whole), (first, second))


def _candidates(graph: HetGraph, group: NDArray[np.int64], chosen: NDArray[np.int64]) -> list[dict[str, float]]:
    """For each chosen group, its most characteristic phrases and meaningful tags, with their weights."""
    found = [defaultdict[str, float](float) for _ in chosen]
    group = np.where(group < 0, group.max() + 1, group)
    tags = [("doc", "has", column) for column, role in graph.roles.items() if role == "local" and "x" in graph[column]]
    for edge in (MENTIONS, *tags) if len(chosen) else ():
        has, names = incidence(graph.matrix(edge), graph.num_docs), graph.names(edge[2])
        best = characteristic(has, names, group, chosen, CANDIDATE_PHRASES, words=True)
        for own, items in zip(found, best, strict=True):
            for item, weight in items:
                phrase = " ".join(re.split(r"[-_>\s]+", item.lower())).strip()
                if WORDLIKE.search(phrase) and not means_other(phrase) and " and " not in phrase:
                    own[phrase] += weight
    everywhere = defaultdict[str, float](float)  # A phrase that several groups have is worth less to each.
    for number, own in zip(chosen, found, strict=True):
        if not own:  # A few documents may have no phrase in common, and then any of their words will do.
            words = tokenise([*map(_excerpt, graph["doc"].text[group == number])]).vocabulary
            own.update(dict.fromkeys(filter(WORDLIKE.search, words[~stop_words(words)]), 1.0))
        for phrase, weight in own.items():
            everywhere[phrase] += weight
    kept = (nlargest(CANDIDATE_PHRASES, own.items(), key=itemgetter(1)) for own in found)
    return [{phrase: weight * (weight / everywhere[phrase]) ** 2 for phrase, weight in own} for own in kept]


def _stems(phrase: str) -> str:
    """A crude stem of the whole phrase, by which `time series` is `timeseries`, and `bag` is `bags`."""
    return "".join(re.sub(r"(?<=\w{3})(e?s|ed|ing|e)$", "", word) for word in phrase.split())


def _overlap(first: str, second: str) -> bool:
    """Whether two phrases have a word in common, or one has a word that begins as one of the other's does."""
    openings = [{_stems(word)[:5] for word in phrase.split()} for phrase in (first, second)]
    return bool(openings[0] & openings[1]) or _stems(first) in _stems(second) or _stems(second) in _stems(first)


def _spelled(phrase: str, sample: str) -> str:
    """The phrase as the texts write it, such as `NASA` or `Wi-Fi`, with capitals if it nearly always has them."""
    pattern = "[-.'/& ]?".join(map(re.escape, phrase.split()))
    whole = rf"(?<!\w){pattern}(?!\w)" if phrase.isascii() else pattern
    if not (found := re.findall(whole, sample, re.IGNORECASE)):
        return phrase
    usual = Counter(found).most_common(1)[0][0]
    lower_share = (sum(map(str.islower, found)) + 1) / (len(found) + 2)  # Laplace's rule of succession
    return usual.lower() if lower_share > 0.2 else usual


def _excerpt(text: str) -> str:
    """The opening of a text on one line, without web and mail addresses."""
    text = " ".join(ADDRESS.sub("", text[: 5 * EXCERPT_CHARACTERS]).split())
    return text if len(text) <= EXCERPT_CHARACTERS else re.sub(r" \S{0,30}$", "", text[:EXCERPT_CHARACTERS]) + " …"


def _description(phrases: Sequence[str]) -> str:
    *others, last = phrases[:DESCRIBED_PHRASES] or [""]
    return last and f"About {', '.join(others)}{' and ' * bool(others)}{last}."
