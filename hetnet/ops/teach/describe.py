"""Have a teacher describe the classes, and keep what holds together."""

import logging
import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import listing
from hetnet.graph.class_documents import add_class_documents, illustrated
from hetnet.graph.context import shown_texts
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, TEXT
from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.ops.base import Preparation
from hetnet.ops.maths import evenly
from hetnet.ops.teach.requests import consulting, description_requests
from hetnet.ops.utils.knn import nearest
from hetnet.ops.utils.names import read_by_contrast
from hetnet.ops.utils.sentence_encoder import corpus_language, encoder_factory
from hetnet.teachers import Description, Request
from hetnet.teachers.specs import SHOWN_DOCUMENTS
from hetnet.text.class_names import are_codes, ratings
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

logger = logging.getLogger("hetnet")

NEAREST_SHARE = 0.25  # A text passes for its class if that is among this share of the classes that it is nearest to.
MOST_NEAREST = 64
CLASSES_PER_RIVAL = 32  # With more classes than this, even a specific text may be nearer to another class.


class Describe(Preparation):
    """Fill in each leaf's description, keywords and documents with a teacher's, wherever the leaf has none.

    The documents join the graph as examples with their own text, so this step goes before all others. What the teacher
    writes is checked with a sentence encoder, and left out if it resembles other classes more than its own. Classes
    that mean something only beside the others, such as `other`, `not spam` or `3 stars`, aren't described.

    Args:
        teacher: Anything that `hetnet.teachers.as_teacher` takes, or a `Consultation`. It isn't saved.
        show: How many of the corpus's documents the teacher sees, for their style. With 0 it gets only the names.
        encoder: The sentence encoder that checks the replies. `auto` chooses one by the documents' language.

    Attributes:
        described_: The ids of the classes that got something.

    Example:
        >>> import hetnet
        >>> replies = {"food": {"keywords": ["bread", "soup"]}, "sport": {"keywords": ["football", "tennis"]}}
        >>> describe = hetnet.ops.Describe(teacher=lambda request: replies[request["class"]["id"]])
        >>> describe(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).taxonomy.labels[0].keywords
        ('bread', 'soup')
    """

    teacher: Any = None
    show: int = SHOWN_DOCUMENTS
    encoder: str | os.PathLike[str] = "auto"

    unsaved: ClassVar = ("teacher",)
    reads = (TEXT, LABELLED)
    writes = (("doc", "text"), ("doc", "key"), LABELLED)

    def requests(self, graph: HetGraph) -> dict[int, Request]:
        """What the teacher is asked, by the position of the class."""
        taxonomy, have_documents = graph.taxonomy, illustrated(graph)
        leaves = [
            leaf
            for leaf, relative in zip(taxonomy.leaves, read_by_contrast(taxonomy), strict=True)
            if not (relative or taxonomy.labels[leaf].catch_all)
        ]
        labels = [taxonomy.labels[leaf] for leaf in leaves]
        if not labels or ratings([label.phrase for label in labels]) or are_codes([_given(label) for label in labels]):
            return {}
        lacking = [
            leaf
            for leaf, label in zip(leaves, labels, strict=True)
            if not (label.description and label.keywords and (label.documents or leaf in have_documents))
        ]
        docs = graph["doc"]
        order = docs.key.argsort()  # By hash, so that row order doesn't matter.
        rows = order[~docs.extra[order]].cpu().numpy()
        return description_requests(taxonomy, lacking, [*shown_texts(graph, rows[docs.text[rows] != ""][: self.show])])

    def revised(self, graph: HetGraph) -> Taxonomy:
        """The graph's classes, with what the teacher adds to them."""
        requests, labels = self.requests(graph), list(graph.taxonomy.labels)
        with consulting(self.teacher, graph, describing=list(requests.values())) as consultation:
            replies = consultation.describe(list(requests.values()))
        found = {leaf: reply for leaf, reply in zip(requests, replies, strict=True) if reply}
        kept, have_documents = self._vetted(graph, found) if found else {}, illustrated(graph)
        for leaf, reply in kept.items():
            own = labels[leaf]
            documents = own.documents or (() if leaf in have_documents else reply.documents)
            description, keywords = own.description or reply.description, own.keywords or reply.keywords
            labels[leaf] = replace(own, description=description, keywords=keywords, documents=documents)
        self.described_ = [labels[leaf].id for leaf in kept]
        if lost := [labels[leaf].id for leaf in requests if leaf not in kept]:
            logger.info("The teacher wrote nothing that fits these classes, which stay as they are: %s.", listing(lost))
        return Taxonomy(labels)

    def learn(self, graph: HetGraph) -> None:
        graph.taxonomy = self.revised(graph)
        graph.drop_words()
        add_class_documents(graph)

    def _vetted(self, graph: HetGraph, found: dict[int, Description]) -> dict[int, Description]:
        name = self.encoder
        if name == "auto":
            name = MULTILINGUAL_ENCODER if corpus_language(graph) else DEFAULT_ENCODER
        encoder = encoder_factory.get()(str(name), device=graph.device)
        given = [_given(graph.taxonomy.labels[leaf]) for leaf in graph.taxonomy.leaves]
        places = dict(zip(graph.leaf_places[list(found)].tolist(), found, strict=True))
        replies = {place: found[leaf] for place, leaf in places.items()}
        kept = vetted(given, replies, lambda texts: encoder.encode(texts, "query").vectors.float())
        return {places[place]: reply for place, reply in kept.items()}


def vetted(
    given: list[str], replies: dict[int, Description], encode: Callable[[list[str]], Tensor]
) -> dict[int, Description]:
    """The parts of the replies that fit their class. `given` has the user's own words for every class.

    A text must resemble the rest of its class. Nothing is kept if most texts are too vague to be nearest to their own
    class, or if most classes' texts don't resemble what the user wrote. One class may differ from its name, since a
    misleading name is where a description helps most.
    """
    texts = [(own, text) for own, reply in replies.items() for text in _texts(reply)]
    classes = Counter(text.casefold() for _, text in set(texts))
    texts = [(own, text) for own, text in texts if classes[text.casefold()] <= max(2, len(given) * NEAREST_SHARE)]
    if not texts:
        return {}
    names, vectors = encode(given), encode([text for _, text in texts])
    centre = torch.cat([names, evenly(vectors, 4 * len(names))]).mean(0)
    names, vectors = F.normalize(names - names.mean(0)), F.normalize(vectors - centre)
    own, item = names.new_tensor([place for place, _ in texts]).long(), torch.arange(len(texts), device=names.device)
    sums = Sparse(own, item, None, (len(names), len(texts))) @ vectors
    count = min(math.ceil(NEAREST_SHARE * len(names)), MOST_NEAREST)
    everyone = torch.arange(len(names), device=names.device)
    named = (nearest(F.normalize(sums), names, count)[1] == everyone[:, None]).any(1)
    # A text is compared with its own class without itself.
    cosine, rival = nearest(vectors, F.normalize(names + sums), count + 1)
    mine = (vectors * F.normalize((names + sums)[own] - vectors)).sum(1, keepdim=True)
    rank = ((cosine > mine) & (rival != own[:, None])).sum(1)
    specific = rank < min(math.ceil(len(names) / CLASSES_PER_RIVAL), count)
    if min(named[own.unique()].float().mean(), specific.float().mean()) <= 0.5:
        return {}
    good = {pair for pair, passed in zip(texts, (rank < count).tolist(), strict=True) if passed}
    kept = {
        own: Description(
            reply.description if (own, reply.description) in good else "",
            tuple(text for text in reply.keywords if (own, text) in good),
            tuple(text for text in reply.documents if (own, text) in good),
        )
        for own, reply in replies.items()
    }
    return {own: reply for own, reply in kept.items() if _texts(reply)}


def _texts(reply: Description) -> list[str]:
    return [text for text in (reply.description, *reply.keywords, *reply.documents) if text]


def _given(label: Label) -> str:
    return f"{label.words} {label.description}".strip()
