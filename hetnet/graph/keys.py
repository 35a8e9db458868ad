"""Every node attribute and edge type of a graph, with its shape and meaning.

Operators name these keys in `reads`, `optional_reads` and `writes`. A key is a pair (node type, attribute) or an edge
type (source, relation, target). In place of a node type, `global` and `local` stand for every metadata column with that
role, and `*` for any type at all. An edge type also stands for its reverse, and for its counterpart `to_fitted`.
"""

from collections.abc import Iterable, Mapping

EdgeType = tuple[str, str, str]
Key = tuple[str, str] | EdgeType

ANY = "*"
TEXT, SCORE, LOGIT, CANDIDATES = ("doc", "text"), ("doc", "score"), ("doc", "logit"), ("doc", "candidate")
CUT_AT = ("doc", "cut_at")
WEIGHED = (("doc", "weak"), ("doc", "vouched"), ("doc", "one_sided"))
ACCURACY = ("labeller", "accuracy")

# Every node type also has `name`, an array of strings, and `num_nodes`. Those need no declaration.
ATTRIBUTES: dict[tuple[str, str], tuple[str, str]] = {
    TEXT: ("[docs], strings", "The text columns, joined by line breaks"),
    ("doc", "key"): ("[docs]", "A hash of the id, text, metadata and links, by which a model recognises a document"),
    ("doc", "checksum"): ("[docs]", "A hash of the text and edges when `key` was set, by which edits are noticed"),
    ("doc", "word_checksum"): ("[docs]", "The same for the word edges, from when they were built"),
    ("doc", "extra"): ("[docs], boolean", "An example that came with its own text, and gets no output row"),
    ("doc", "cut"): ("[docs], boolean", "Whether the sentence encoder read only part of the text"),
    ("doc", "foreign"): ("[docs], boolean", "Whether the text is in a language that an English encoder can't read"),
    ("doc", "opening"): ("[docs]", "In a graph that was restored from a model, a hash of the text's start"),
    ("doc", "row"): ("[docs]", "In a sample, the document's row in the whole file"),
    ("doc", "earlier"): ("[docs]", "In an update or an explanation, the document's row in the earlier fit, or -1"),
    ("doc", "numbers"): ("[docs, binned columns]", "The exact number or date of each binned column, or NaN"),
    ("doc", "added"): ("[docs], strings", "In an update, the text that an earlier document has newly gathered"),
    ("doc", "mass"): ("[docs]", "The length of the sum of the vectors that the document has gathered"),
    ("doc", "x"): ("[docs, dim]", "The vector from an encoder or from the user; zeros for a blank document"),
    ("doc", "h"): ("[docs, dim]", "That vector centred, at unit length, and mixed with related documents'"),
    ("doc", "z"): ("[docs, dim]", "The vector that was learned from the graph's edges"),
    ("doc", "near"): ("[docs]", "How close the document's nearest neighbours are"),
    ("doc", "copies"): ("[docs]", "How many documents are the same or nearly so, itself included"),
    ("doc", "tokens"): ("[docs, length]", "Indices of words, or of `token` nodes, in reading order; padded with -1"),
    ("doc", "stops"): ("[docs, length], boolean", "Where a sentence ends"),
    CUT_AT: ("one number", "The length at which texts were last cut, so that the notice comes once"),
    CANDIDATES: ("[docs, k]", "If present, the classes that the columns of `logit` and `score` stand for"),
    LOGIT: ("[docs, leaves] or [docs, k]", "Unnormalised scores, higher for likelier classes"),
    SCORE: ("[docs, leaves] or [docs, k]", "Probabilities; a row of zeros if there was nothing to go on"),
    ("doc", "typical"): ("[1]", "The probability that the examples were not picked for being wrong"),
    ("doc", "weak"): ("as `logit`", "The log-likelihood of the document's weak labels for each class"),
    ("doc", "vouched"): ("[docs]", "The probability that a source of one of those labels knew the class"),
    ("doc", "one_sided"): ("[docs]", "How far those sources give that same label to all their documents, from 0 to 1"),
    ("doc", "margin"): ("[docs]", "How clearly the document belongs to its cluster"),
    ("doc", "cluster"): ("[docs]", "The cluster that the document is in, or -1"),
    ("doc", "centrality"): ("[docs]", "The document's cosine with the centre of that cluster"),
    ("doc", "coverage"): ("[docs]", "How far some class is about that cluster, from 0 to 1"),
    ("doc", "fit"): ("[docs]", "How well the document fits its best class"),
    ("doc", "relevance"): ("[docs]", "The probability that the text says something, and its class concerns the corpus"),
    ("doc", "mixture"): ("as `score`", "How much each class adds to the document, where its best class adds 1"),
    ("doc", "label"): ("[docs]", "The predicted class, or -1"),
    ("doc", "confidence"): ("[docs]", "The estimated probability that `label` is right; 1 only for an example"),
    ("doc", "path"): ("[docs, depth]", "The classes from the top down to `label`; padded with -1"),
    ("label", "x"): ("[labels, dim]", "The class's vector, in the space of `doc.x`"),
    ("label", "subjects"): ("[subjects, dim]", "Everyday subjects that are no classes, encoded as `label.x` is"),
    ("label", "non_answers"): ("[phrases, dim]", "Phrases such as `n/a`, encoded as `doc.x` is"),
    ("label", "level"): ("[labels]", "On a rating scale, the class's place from -1 to 1"),
    ("label", "z"): ("[labels, dim]", "The class's vector, in the space of `doc.z`"),
    ("label", "classifiers"): ("one object", "The trained networks: one for all leaves, or one for each parent"),
    ACCURACY: ("[labellers]", "The estimated share of a source's weak labels that are right, from 0 to 1"),
    ("word", "count"): ("[words]", "How often the word occurs, once the vocabulary has been pruned"),
    ("word", "x"): ("[words, dim]", "A pretrained vector, or the mean of the word's contextual vectors"),
    ("word", "z"): ("[words, dim]", "The vector that was learned from the graph's edges"),
    ("outside", "z"): ("[ids, dim]", "The learned vector of a link's target outside the corpus"),
    **{
        (role, name): entry
        for role in ("global", "local")
        for name, entry in {
            "x": ("[values, dim]", "The encoded name of a metadata value"),
            "z": ("[values, dim]", "The learned vector of a metadata value"),
        }.items()
    },
    (ANY, "text"): ("[nodes], strings", "In a graph of several tables, the text of a node that is no document"),
    (ANY, "encoded"): ("[nodes, dim]", "The encoder's vector of that text, if the documents have gathered it"),
    (ANY, "h"): ("[nodes, dim]", "As `doc.h`, for the nodes that the documents have gathered from"),
    (ANY, "features"): ("[nodes, any]", "The vector that the user gave to such a node"),
    ("cluster", "parent"): ("[clusters]", "The cluster that this one is part of, or -1"),
    ("cluster", "name"): ("[clusters], strings", "A number, until the cluster is named after its phrases"),
    ("cluster", "keywords"): ("[clusters], tuples", "The phrases that stand for the cluster, the best first"),
    ("cluster", "description"): ("[clusters], strings", "A sentence with the best of them"),
    ("cluster", "documents"): ("[clusters], tuples", "Excerpts of typical documents"),
    ("token", "z"): ("[tokens, dim]", "The vectors that a text classifier reads: the words', then metadata values'"),
    ("token", "kind"): ("[tokens]", "0 for a word, or else the number of the value's column"),
    ("sphere", "mean"): ("[components, dim]", "The mean direction of a von Mises-Fisher component"),
    ("sphere", "kappa"): ("[components]", "Its concentration"),
    ("pseudo", "label"): ("[pseudo-documents]", "The class that a synthetic document was drawn for"),
    ("pseudo", "tokens"): ("[pseudo-documents, length]", "As `doc.tokens`"),
    ("pseudo", "stops"): ("[pseudo-documents, length]", "As `doc.stops`"),
    ("pseudo", "z"): ("[pseudo-documents, dim]", "The vector that it was drawn around"),
}

# Every edge type has `edge_index`, shaped [2, edges], and may have `edge_weight`, shaped [edges].
EDGES: dict[EdgeType, str] = {}


def _edge(source: str, relation: str, target: str, meaning: str) -> EdgeType:
    EDGES[source, relation, target] = meaning
    return source, relation, target


CONTAINS = _edge("doc", "contains", "word", "The words of the text, weighted by their counts. Built on first use")
DESCRIBED_BY = _edge("label", "described_by", "word", "The words of a class's name and keywords. Built on first use")
LABELLED = _edge("doc", "labelled", "label", "The user's examples")
WEAK = _edge("doc", "weakly_labelled", "label", "Weak labels; `labeller` is the index of each one's `labeller` node")
PARENT_OF = _edge("label", "parent_of", "label", "The taxonomy")
HAS_GLOBAL = _edge("doc", "has", "global", "The values of a column that causes a document, such as its author")
HAS_LOCAL = _edge("doc", "has", "local", "The values of a column that describes a document, such as its tags")
LINKS = _edge("doc", "links", "doc", "Citations or replies within the corpus")
LINKS_OUTSIDE = _edge("doc", "links", "outside", "Links to ids that are not in the corpus")
METAPATH = _edge("doc", "path", ANY, "The nodes at the end of a metapath, as `path_N`, weighted by the number of walks")
LEVELS = _edge("doc", "near_level", ANY, "The two knots that a number or date lies between, weighted by closeness")
SIMILAR = _edge("doc", "similar", "doc", "The nearest neighbours, weighted by similarity")
SIMILAR_FITTED = _edge("doc", "similar", "fitted", "For new documents, the nearest rows of the fitted graph")
REACHES = _edge("doc", "reaches", "doc", "The documents with the highest personalised PageRank, weighted by it")
NEAR = _edge("word", "near", "word", "Words within a window of each other, weighted by their counts")
SENSE_OF = _edge("word", "sense_of", "word_form", "From each sense of an ambiguous word to its spelling")
MENTIONS = _edge("doc", "mentions", "mined_phrase", "The document's most informative phrases")
KEYWORD = _edge("label", "keyword", "word", "A class's weighted seed words")
VOCABULARY = _edge("label", "vocabulary", "word", "The words that a language model associates with a class")
INDICATES = _edge("doc", "indicates", "label", "A word that indicates a class; `place` is its position in the text")
PSEUDO_LABELLED = _edge("doc", "pseudo_labelled", "label", "Predicted labels that are sure enough to train on")
CANDIDATE = _edge("doc", "candidate", "label", "What a top-down search kept, with its `path` score and `lead`")
CORE = _edge("doc", "core", "label", "The candidates that stand out from their parents and siblings")
DRAWS = _edge("label", "draws", "sphere", "A class's mixture components, weighted by their shares")

METADATA_EDGES, LINK_EDGES, ANY_EDGE = (HAS_GLOBAL, HAS_LOCAL), (LINKS, LINKS_OUTSIDE), (ANY, ANY, ANY)
VALUE_EDGES = (*METADATA_EDGES, METAPATH)


def levels_of(edge: EdgeType) -> EdgeType:
    """The edge type that takes the place of one that leads to numbers or dates."""
    return "doc", LEVELS[1], f"{edge[2]}_level" if edge[1] == "has" else f"{edge[2]}_level_{edge[1]}"


def of_metadata(attribute: str) -> tuple[Key, Key]:
    """The keys of an attribute on the nodes of every metadata column."""
    return ("global", attribute), ("local", attribute)


def backwards(edge: EdgeType) -> EdgeType:
    """The edge type in the other direction, named as PyG names it."""
    return edge[2], edge[1].removeprefix("rev_") if edge[1].startswith("rev_") else f"rev_{edge[1]}", edge[0]


def to_fitted(edge: EdgeType) -> EdgeType:
    """What new documents have in place of edges between documents: its targets are rows of the fitted graph."""
    return edge[0], edge[1], "fitted"


def is_among(key: Key, declared: Iterable[Key], roles: Mapping[str, str]) -> bool:
    """Whether one of the declared keys stands for this one. `roles` gives the role of each metadata node type."""

    def forwards(key: Key) -> Key:
        if len(key) == 2:
            return key
        key = backwards(key) if key[1].startswith("rev_") else key
        key = (key[0], METAPATH[1], key[2]) if key[0] == "doc" and key[1].startswith("path_") else key
        return (key[0], key[1], "doc") if key[2] == "fitted" else key

    key = forwards(key)
    return any(
        len(other) == len(key) and all(a in (ANY, b, roles.get(b)) for a, b in zip(other, key, strict=True))
        for other in map(forwards, declared)
    )
