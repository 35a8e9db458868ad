"""Every node attribute and edge type of a graph, with its shape and meaning."""

EdgeType = tuple[str, str, str]
CONTAINS = ("doc", "contains", "word")
DESCRIBED_BY = ("label", "described_by", "word")
NEAR = ("word", "near", "word")
LABELLED = ("doc", "labelled", "label")
PARENT_OF = ("label", "parent_of", "label")
LINKS = ("doc", "links", "doc")
LINKS_OUTSIDE = ("doc", "links", "outside")
SIMILAR = ("doc", "similar", "doc")
SIMILAR_FITTED = ("doc", "similar", "fitted")  # from new documents to rows of the fitted graph
KEYWORD = ("label", "keyword", "word")
VOCABULARY = ("label", "vocabulary", "word")
SENSE_OF = ("word", "sense_of", "word_form")
PSEUDO_LABELLED = ("doc", "pseudo_labelled", "label")
INDICATES = ("doc", "indicates", "label")
CANDIDATE = ("doc", "candidate", "label")
CORE = ("doc", "core", "label")
MENTIONS = ("doc", "mentions", "mined_phrase")
REACHES = ("doc", "reaches", "doc")
DRAWS = ("label", "draws", "sphere")
# These two stand for the edges of every metadata column with that role.
HAS_GLOBAL, HAS_LOCAL = ("doc", "has", "global"), ("doc", "has", "local")


def backwards(edge: EdgeType) -> EdgeType:
    """The edge type in the other direction, named as PyG names it."""
    return edge[2], edge[1].removeprefix("rev_") if edge[1].startswith("rev_") else f"rev_{edge[1]}", edge[0]


def to_fitted(edge: EdgeType) -> EdgeType:
    """What new documents have in place of edges between documents: its targets are rows of the fitted graph."""
    return edge[0], edge[1], "fitted"
