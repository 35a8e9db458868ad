"""Keep what is usable in a teacher's replies. A model's output may be cut short, mistyped or a copy of its prompt."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from numbers import Integral
from typing import Any

from hetnet.teachers.base import Reply, Request

MOST_KEYWORDS, MOST_DOCUMENTS = 40, 20
LONGEST_KEYWORD, LONGEST_NAME = 5, 8  # words
LONGEST_DESCRIPTION, LONGEST_DOCUMENT = 1000, 4000  # characters
COPIED_WORDS = 8  # So many words in a row from one of the user's documents make a text a copy of it.
LONGEST_SALVAGED = 20_000  # characters

WRAPPING = " \t\r\n\"'`*\u201c\u201d\u2018\u2019"
BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d{1,2}[.)])\s+")
WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+"
)  # Chinese and Japanese by character
PLACEHOLDER = re.compile(r"(keyword|document|description|example|name|string|text)s? ?\d+|string|n a|null|none|etc")
REFUSAL = re.compile(
    r"(i m |i am )?sorry (but )?i (can t|cannot)|i (can t|cannot) (help|assist|comply) with|as an ai\b"
)


@dataclass(frozen=True)
class Description:
    """What a teacher says about one class. Any of the parts may be empty."""

    description: str = ""
    keywords: tuple[str, ...] = ()
    documents: tuple[str, ...] = ()


def clean(request: Request, reply: object) -> Reply:
    """The usable parts of a reply. They quote no document, so the journal and a saved model may hold them."""
    if not isinstance(reply, dict):
        reply = {"label": reply}
    if request["ask"] == "label":
        return {"label": offered_class(request, reply.get("label"))}
    shown = [_words(text) for text in request.get("documents") or ()]
    copied = {run for words in shown for run in _runs(words)}

    def texts(values: Iterable[object], longest: int, quotes: bool = False) -> list[str]:
        found: dict[str, str] = {}
        for text in map(_tidied, values):
            words = _words(text)
            plain = " ".join(words)
            usable = words and len(text) <= longest and not PLACEHOLDER.fullmatch(plain) and not REFUSAL.match(plain)
            if usable and (quotes or copied.isdisjoint(_runs(words))) and not _loops(words):
                found.setdefault(text.casefold().rstrip(".!"), text)
        return list(found.values())

    description = "".join(texts([reply.get("description")], LONGEST_DESCRIPTION))
    if request["ask"] == "name":
        name = "".join(texts([reply.get("name")], 100, quotes=True)).rstrip(".")
        return {"name": name, "description": description} if 0 < len(name.split()) <= LONGEST_NAME else {}
    own = request["class"]
    others = {tuple(_words(other["name"])) for other in request.get("siblings") or ()} - {tuple(_words(own["name"]))}
    phrases = [text.rstrip(".") for text in texts(_items(reply.get("keywords"), r"[,;\n]"), 60, quotes=True)]
    keywords = [
        text
        for text in phrases
        if len(text.split()) <= LONGEST_KEYWORD and text[-1:] not in ":?!" and tuple(_words(text)) not in others
    ]
    echoes = [_words(text or "") for text in (own["name"], own.get("description"))]
    documents = texts(_items(reply.get("documents"), r"\n\s*\n"), LONGEST_DOCUMENT)
    return {
        "description": "" if _words(description) in echoes else description,
        "keywords": keywords[:MOST_KEYWORDS],
        "documents": [text for text in documents if _words(text) not in [*echoes, _words(description)]][
            :MOST_DOCUMENTS
        ],
    }


def offered_class(request: Request, answer: object) -> str | None:
    """The id of the one offered class that an answer names, by its id or its name."""
    if isinstance(answer, list | tuple) and len(answer) == 1:
        answer = answer[0]
    if isinstance(answer, bool) or not isinstance(answer, str | Integral):
        return None
    ids: list[str] = request["classes"]
    if (text := str(answer)) in ids:
        return text
    names = request.get("names") or ids
    for form in (str, lambda text: " ".join(text.strip(WRAPPING + ".").casefold().replace("_", " ").split())):
        for spellings in (ids, names, [f"{id}: {name}" for id, name in zip(ids, names, strict=True)]):
            if found := [id for id, spelling in zip(ids, spellings, strict=True) if form(spelling) == form(text)]:
                return found[0] if len(found) == 1 else None
    return None


def salvage(text: str) -> Reply:
    """The first JSON object in a model's output. If it is cut short, the values that are whole are kept."""
    if (start := text.find("{")) < 0:
        return {}
    text = text[start : start + LONGEST_SALVAGED]
    ends = [match.end() for match in re.finditer(r'"(?:[^"\\]|\\.)*"', text, re.DOTALL)]
    closed = (text[:end] + closing for end in reversed(ends) for closing in ("}", "]}"))
    decoder = json.JSONDecoder(strict=False)
    for candidate in chain([text], closed):
        with suppress(ValueError, RecursionError):
            return dict(decoder.raw_decode(candidate)[0])
    return {}


def _items(value: Any, separator: str) -> list[object]:
    if isinstance(value, str):
        return list(re.split(separator, value))
    items = value if isinstance(value, list | tuple) else ()
    return [item.get("text") if isinstance(item, dict) else item for item in items]


def _tidied(value: object) -> str:
    """One line of text, without a list's bullet or enclosing quotes. Anything but a string gives none."""
    if not isinstance(value, str):
        return ""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", value)
    return " ".join(BULLET.sub("", text).strip(WRAPPING).split())


def _words(text: str) -> list[str]:
    return WORD.findall(text.casefold())


def _runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    """Each run of `COPIED_WORDS` words, or a shorter text whole."""
    return (tuple(words[at : at + COPIED_WORDS]) for at in range(max(len(words) - COPIED_WORDS, 0) + 1))


def _loops(words: list[str]) -> bool:
    """Whether a text mostly repeats itself."""
    pairs = list(pairwise(words))
    return len(pairs) >= 4 and len(set(pairs)) <= len(pairs) / 2
