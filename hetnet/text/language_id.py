"""Whether a corpus is in English, and which of its texts are not."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

SAMPLE_TEXTS, SAMPLE_CHARS = 200, 300
FOREIGN_SHARE = 0.15  # with this share of other languages, an English encoder loses more than it gains
TOP_LANGUAGE_SHARE = 0.03  # the least share of the commonest other language; wrong guesses spread over many
ENGLISH = ("en", "pcm")  # telegraphic English is often taken for Nigerian Pidgin
NEUTRAL = ("zxx", "la")  # Code has no language, and Latin is mostly the names of species.
# Loading the identifier takes half a second. It is skipped if this share of the texts has two function words each.
PLAIN_ENGLISH_SHARE = 0.9
FUNCTION_WORDS = frozenset(  # without those that are common in other languages, such as is, of, was and we
    "after and are as at by for from has have his it its not on that the they this to which with you".split()  # noqa: SIM905
)

# A single text in the Latin script has to pass all of these to count as foreign.
FEWEST_WORDS, FEWEST_LOWER_CASE = 4, 2  # Less than this is a name or a title, which has no language.
UNKNOWN_SHARE = 0.2  # the least share of words that English lacks, after taking off one for each function word
ODDS_AGAINST_ENGLISH = 30  # how many times likelier than English its language must be
# The identifier favours no language, so it takes short texts for dialects. These get a higher prior probability.
WIDESPREAD = (*ENGLISH, "ar", "de", "es", "fr", "hi", "id", "it", "ja", "nl", "pl", "pt", "ru", "tr", "zh")
PRIORS = dict.fromkeys(WIDESPREAD, 10)

PART = 50_000  # texts that are screened at a time
PUNCTUATION = ".,;:!?\"'()¿¡«»„“”…"
ELISION = re.compile(r"^\w{1,2}['’](?=\w{3})")  # as in l'équipe  # noqa: RUF001
# A lone letter of another script is a symbol, as in a formula or an emoticon.
OTHER_SCRIPT = r"[^\PL\p{Latin}\p{Common}](?:[^\PL\p{Latin}\p{Common}]|\pM)+"


def foreign_language(texts: Sequence[str]) -> str | None:
    """The ISO code of the commonest other language, if enough of the texts aren't English."""
    return _commonest(tuple(texts[row][:SAMPLE_CHARS] for row in sample_rows(texts, SAMPLE_TEXTS)))


def sample_rows(texts: Sequence[str], most: int) -> list[int]:
    """The rows of some distinct texts that aren't blank. They are chosen by hash, so row order doesn't matter."""
    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))
    first = np.unique(hashes, return_index=True)[1][: most + 1].tolist()
    return [row for row in first if texts[row]][:most]


def foreign_texts(texts: Sequence[str], english: Container[str]) -> dict[int, str]:
    """The rows of the texts that clearly aren't English, each with its language's ISO code.

    Each text is judged on its own. `english` holds common English words in lower case, and spares most texts the
    identifier, which is slow.
    """
    found: dict[int, str] = {}
    for start in range(0, len(texts), PART):
        openings = [text[:SAMPLE_CHARS] for text in texts[start : start + PART]]
        array = pa.array(openings, pa.large_string())
        for row in np.flatnonzero(_has_unknown_words(array, english)).tolist():
            if language := _language_of(openings[row]):
                found[start + row] = language
        for row in np.flatnonzero(_has_other_script(array)).tolist():
            found[start + row] = _likeliest_other(openings[row])
    return dict(sorted(found.items()))


def script_language(text: str) -> str | None:
    """The ISO code of the text's language, if it is mostly written in another script than the Latin one."""
    return _likeliest_other(text[:SAMPLE_CHARS]) if _has_other_script(pa.array([text]))[0] else None


def _has_other_script(texts: pa.Array) -> NDArray[np.bool_]:
    """Mark the texts in which other scripts outweigh the Latin one. Bytes count, so Han characters weigh more."""
    marks = np.zeros(len(texts), bool)
    rows = np.flatnonzero(~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False))
    rows = rows[pc.match_substring_regex(texts.take(rows), OTHER_SCRIPT).to_numpy(zero_copy_only=False)]
    if len(rows):
        without = (pc.replace_substring_regex(texts.take(rows), kind, "") for kind in (OTHER_SCRIPT, r"\p{Latin}+"))
        without_other, without_latin = (pc.binary_length(rest).to_numpy() for rest in without)
        marks[rows] = without_other < without_latin
    return marks


def _has_unknown_words(texts: pa.Array, english: Container[str]) -> NDArray[np.bool_]:
    """Mark the texts that read as a sentence with many words that English lacks."""
    spaced = pc.utf8_split_whitespace(texts)
    strings, text = spaced.flatten().dictionary_encode(), pc.list_parent_indices(spaced).to_numpy()
    words, index = list(map(_word, strings.dictionary.to_pylist())), strings.indices.to_numpy()

    def total(values: Sequence[int]) -> NDArray[Any]:
        return np.bincount(text, np.array(values, float)[index], len(texts))

    count = total(list(map(bool, words)))
    lower_case = total([len(word) > 2 and word.islower() for word in words])  # Names have particles, such as de and di.
    unknown = total([-1 if w in FUNCTION_WORDS else bool(w) and w not in english for w in map(str.lower, words)])
    return (count >= FEWEST_WORDS) & (lower_case >= FEWEST_LOWER_CASE) & (unknown > np.fmax(1, UNKNOWN_SHARE * count))


def _word(string: str) -> str:
    """The word in a string without spaces. It is empty for a number, an address, a tag or a piece of code."""
    word = string.strip(PUNCTUATION)
    if word.isalpha():
        return word
    word = ELISION.sub("", word)
    return word if word.isalpha() else ""


def _language_of(text: str) -> str | None:
    """The language of the text's words, if it is almost certainly not English."""
    words = [string for string in text.split() if _word(string)]
    if 2 * len(words) <= len(text.split()):  # This is code, a formula or a table.
        return None
    weights = _weights(" ".join(words))
    language, english = max(weights, key=weights.__getitem__), sum(weights[code] for code in ENGLISH)
    return language if language not in NEUTRAL and weights[language] > ODDS_AGAINST_ENGLISH * english else None


def _likeliest_other(text: str) -> str:
    weights = _weights(text)
    return max((code for code in weights if code not in ENGLISH + NEUTRAL), key=weights.__getitem__)


def _weights(text: str) -> dict[str, float]:
    """Each language's posterior probability, up to a factor."""
    return {code: probability * PRIORS.get(code, 1) for code, probability in _identifier().rank(text)}


@lru_cache(maxsize=1)
def _commonest(sample: tuple[str, ...]) -> str | None:
    words = (re.findall(r"\w+", text.lower()) for text in sample if text.isascii())
    plain = sum(len(FUNCTION_WORDS.intersection(found)) >= 2 for found in words)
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
