"""Find what all texts of a corpus share, such as a footer, markup or a template, and cut it out."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median

import xxhash

from hetnet.text.language_id import sample_rows

TOKEN = re.compile(r"\w+(?:['\u2019]\w+)*|[^\w\s]")
RUN, PADDING = 5, 2  # Tokens in a run. Each end of a text counts as two, so that short greetings are found as well.
LEAST_TEXTS, MOST_TEXTS = 20, 200  # distinct texts that are compared
LEAST_SHARE = 0.95  # What fewer texts share may be the wording of a large class.
LEAST_WORDS_LEFT = 3


def shared_runs(texts: Sequence[str]) -> list[int]:
    """Hashes of the runs of tokens that nearly all distinct texts have. Hashes don't give the words away.

    There are none if a usual text would be left with next to nothing, since then the shared part is its content.
    """
    sample = [texts[row] for row in sample_rows(texts, MOST_TEXTS)]
    if len(sample) < LEAST_TEXTS:
        return []
    counts = Counter(run for text in sample for run in set(_runs(TOKEN.findall(text))))
    shared = {run for run, count in counts.items() if count > LEAST_SHARE * len(sample)}
    if not shared or median(len(re.findall(r"\w+", without(text, shared))) for text in sample) < LEAST_WORDS_LEFT:
        return []
    return sorted(shared)


def without(text: str, shared: Collection[int]) -> str:
    """The text without the tokens that lie in one of the shared runs."""
    tokens = list(TOKEN.finditer(text))
    parts, kept_from = [], 0
    for start, run in enumerate(_runs([token[0] for token in tokens]), -PADDING):
        if run in shared:
            parts.append(text[kept_from : tokens[max(start, 0)].start()])
            kept_from = tokens[min(start + RUN, len(tokens)) - 1].end()
    return " ".join(filter(None, map(str.strip, [*parts, text[kept_from:]]))) if parts else text


def _runs(tokens: list[str]) -> list[int]:
    padded = [""] * PADDING + tokens + [""] * PADDING
    return [xxhash.xxh3_64_intdigest(" ".join(padded[at : at + RUN]).encode()) for at in range(len(padded) - RUN + 1)]
