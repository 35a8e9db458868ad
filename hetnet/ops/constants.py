"""Every constant of Auto that was fitted to gold labels. docs/methods/evidence.md has the equations.

`benchmarks/accuracy/refit.py` fits them again. They are the defaults of operators' options, so a model saves them.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The fitted constants. None depends on the scale of an encoder's cosines."""

    # The documents' vectors
    tags: float = 1.8  # the weight of a document's tags, beside its text
    links: float = 2.7  # how many times more linked documents count than those that share a metadata value
    pseudo_count: float = 3.0  # imagined documents, which shrink a mean of few documents towards zero

    # The names' evidence
    family: float = 0.45  # the weight of a leaf's ancestors and relatives
    apart: float = 0.55  # the weight of what sets a name apart from the other names
    chance_lead: float = 0.3  # the least variance that names have by chance in their closeness to the corpus
    literal: float = 2.7  # the weight of finding the name's own words in the text
    smoothing: float = 0.3  # the share of a document's first scores that comes from its neighbours

    # The weight of each source of evidence, and the soft labels that the sources learn from
    names: float = 0.28
    vectors: float = 0.19
    words: float = 0.55
    neighbours: float = 0.27
    priors: float = 0.97
    corpus_doubt: float = 100.0  # imagined documents, which fade out what is learned from a small corpus
    sharpness: float = 2.0  # the inverse temperature of the soft labels
    shrinkage: float = 0.3  # of the vectors' covariance, in units of its mean variance
    word_scale: float = 0.61  # the power of the chi-squared statistic by which a class's word weights are divided
    left_out: float = 0.5  # the share of a document's own soft label that is taken out of its evidence

    # The examples
    first_correction: float = 9.0  # the weight of the examples' correction of the first scores
    correction: float = 3.0  # the prior variance of their correction of the evidence

    # Documents that fit no class
    rest_margin: float = 0.6  # by how much a class such as `other` must lead in the first scores
    least_fit: float = 0.3  # below this fit, a document goes to a catch-all class

    # The log-odds that a label is right
    confidence_margin: float = 0.613  # for the label's own log-odds
    confidence_size: float = 0.461  # for its class's share
    confidence_first: float = 1.369  # for its probability in the first scores


FITTED = Constants()
