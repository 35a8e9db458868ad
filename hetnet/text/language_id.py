"""Whether a corpus is in English."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

SAMPLE_TEXTS, SAMPLE_CHARS = 200, 300
FOREIGN_SHARE = 0.15  # with this share of other languages, an English encoder loses more than it gains
TOP_LANGUAGE_SHARE = 0.03  # the least share of the commonest other language; wrong guesses spread over many
ENGLISH = ("en", "pcm")  # telegraphic English is often taken for Nigerian Pidgin
# Loading the identifier takes half a second. It is skipped if this share of the texts has two function words each.
PLAIN_ENGLISH_SHARE = 0.9
FUNCTION_WORDS = re.compile(  # without those that are common in other languages, such as is, of, was and we
    r"\b(?:after|and|are|as|at|by|for|from|has|have|his|it|its|not|on|that|the|they|this|to|which|with|you)\b"
)


def foreign_language(texts: Sequence[str]) -> str | None:
    """The ISO code of the commonest other language, if enough of the texts aren't English."""
    filled = [text for text in texts if text]
    return _commonest(tuple(text[:SAMPLE_CHARS] for text in filled[:: max(1, -(-len(filled) // SAMPLE_TEXTS))]))


@lru_cache(maxsize=1)
def _commonest(sample: tuple[str, ...]) -> str | None:
    plain = sum(text.isascii() and len(set(FUNCTION_WORDS.findall(text.lower()))) >= 2 for text in sample)
    if plain >= PLAIN_ENGLISH_SHARE * len(sample):
        return None
    votes: dict[str, float] = defaultdict(float)
    for text in sample:
        language, probability = _identifier().classify(text)
        votes[language] += probability**3  # guesses at names and titles hardly count
    others = {language: vote for language, vote in votes.items() if language not in ENGLISH}
    if sum(others.values()) <= FOREIGN_SHARE * (sum(votes.values()) + 1):
        return None
    commonest = max(others, key=others.__getitem__)
    return commonest if others[commonest] >= TOP_LANGUAGE_SHARE * len(sample) else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
