"""How people write class names, and the plain phrases that names and documents are compared with."""

import re
from collections.abc import Sequence
from statistics import fmean

# Everyday subjects. They show what an encoder makes of a name that has nothing to do with a text.
SUBJECTS = (
    "agriculture", "animals", "architecture", "astronomy", "banking", "cars", "chemistry", "childcare", "clothing",
    "computers", "cooking", "crime", "dancing", "education", "elections", "electricity", "employment", "films",
    "fishing", "furniture", "games", "gardening", "geology", "history", "holidays", "housing", "insurance", "jewellery",
    "languages", "law", "marketing", "mathematics", "medicine", "music", "painting", "philosophy", "poetry", "railways",
    "religion", "retail", "sailing", "software", "sport", "taxes", "telephones", "war", "weather", "weddings",
)  # fmt: skip

# Qualities that a text on any subject can have.
QUALITIES = (
    "good", "bad", "excellent", "terrible", "positive", "negative", "neutral", "happy", "sad", "angry", "afraid",
    "surprised", "satisfied", "disappointed", "like", "dislike", "praise", "complaint", "agree", "disagree", "polite",
    "rude", "offensive", "sarcastic", "serious", "funny", "formal", "urgent", "recommended", "true", "false", "opinion",
    "high rating", "low rating",
)  # fmt: skip

# What people and programs write in place of a text.
NON_ANSWERS = (
    "N/A", "none", "null", "nothing", "no answer", "no comments", "no description", "not applicable", "unknown",
    "(removed)", "[blank]", "same as before", "see attachment", "TBD", "test", "asdf", "ok", "I don't know", "...", "?",
    "--", "x", "0",
)  # fmt: skip

OTHER = re.compile(
    r"(all )?(other|misc|miscellaneous)s?"
    r"(\W+(or |and )?(other|misc|miscellaneous|none|unknown|general|n/a|news|topic|subject|issue|please specify)s?)*\W*"
    r"|none( of (these|the above))?|(any|every|some)thing else|(the )?rest|neither|unrelated|irrelevant|off.?topic"
    r"|uncategori[sz]ed"
)
NEGATION = re.compile(
    r"(?:not|non|no|without|anything but|other than|unrelated to)[ -]?(?:about |an? |related to )?(.+?)(?:.related)?"
)
MIDDLE = re.compile(r"neutral|mixed")
NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NUMBER = rf"(\d+(?:\.\d+)?|\b(?:{'|'.join(NUMBER_WORDS)})\b|[★⭐]+)"
STEP = re.compile(rf"{NUMBER}(?: ?(?:-|\u2013|to|or) ?{NUMBER})?")  # A range counts as its middle.
RATING = re.compile(r"\bstars?\b|\brat(?:ing|ed)\b|\bscore\b|\bout of\b|\d/\d|[★⭐]")


def means_other(name: str) -> bool:
    """Whether a name such as `Other` or `misc` stands for whatever the other classes leave."""
    return bool(OTHER.fullmatch(name.casefold()))


def means_middle(name: str) -> bool:
    """Whether a name stands for having neither of two opposite qualities."""
    return bool(MIDDLE.fullmatch(name.casefold()))


def negations(names: Sequence[str]) -> list[bool]:
    """Mark the names that only deny another of them, as `not sport` or `non-spam` do."""
    known = {name.casefold().removesuffix("s") for name in names}
    found = (NEGATION.fullmatch(name.casefold()) for name in names)
    return [bool(match and match[1].removesuffix("s") in known) for match in found]


def ratings(names: Sequence[str]) -> list[float] | None:
    """The number in each name, if the names are the steps of a rating scale such as `1 star` to `5 stars`."""
    found = [STEP.search(name) if RATING.search(name) else None for name in map(str.casefold, names)]
    numbers = [fmean(map(_number, filter(None, match.groups()))) for match in found if match]
    return numbers if len(set(numbers)) == len(names) > 1 else None


def _number(text: str) -> float:
    return NUMBER_WORDS.index(text) if text.isalpha() else float(text) if text[0].isdigit() else len(text)


def are_codes(names: Sequence[str]) -> bool:
    """Whether only a number or a letter tells the names apart, as in `0` and `1` or `class A` and `class B`."""
    alike = len({re.sub(r"\d|\b[A-Za-z]\b|\W", "", name) for name in names}) == 1
    return alike and len(names) > 1 and ratings(names) is None
