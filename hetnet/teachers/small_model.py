"""Get answers from a model that is too small to write JSON reliably.

It chooses a class by likelihood, and writes each part of a description on its own, after an answer that is started for
it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, groupby

from torch import Tensor

from hetnet.teachers.base import Reply, Request
from hetnet.teachers.chat import Chat
from hetnet.teachers.decoder import Writing
from hetnet.teachers.identity import digest
from hetnet.teachers.prompts import MOST_SIBLINGS, classes

# In tokens. On a CPU, the time is in proportion to them.
QUESTION, METADATA, SAMPLE, MEANING = 128, 32, 32, 24
SENTENCE, KEYWORDS, INVENTION, NAME = 40, 48, 40, 10
INVENTIONS = 2
LINE_END, QUOTE_END, WORD = r"\n", r'[\n"]', r"\w"


class SmallModel:
    """The prompts for each kind of request."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self._priors: dict[str, Tensor] = {}

    def label(self, request: Request, leaves: Mapping[str, str]) -> Reply:
        """The offered class whose name the document makes likeliest.

        Under a shortlist the prompt lists all `leaves`, if they are few enough, so that questions still share it.
        """
        listed = classes(request)
        if set(request["classes"]) < leaves.keys():
            shown = leaves if len(leaves) <= MOST_SIBLINGS else {id: name for id, name, _ in listed}
            listed = [(id, name, "") for id, name in shown.items()]
        if (key := digest(listed)) not in self._priors:
            # The model favours some names whatever the text. Half of the prior is uniform, or else a name that is
            # very unlikely for no text would win on the least evidence.
            self._priors[key] = (self.scores(listed, {"text": "N/A"}).softmax(0) + 1 / len(listed)).log()
        scores = self.scores(listed, request["document"]) - self._priors[key]
        by_id = dict(zip((id for id, _, _ in listed), scores.tolist(), strict=True))
        return {"label": max(request["classes"], key=by_id.__getitem__)}

    def scores(self, listed: Sequence[tuple[str, str, str]], document: Request) -> Tensor:
        """The log-probability of each class's name, up to the token that tells it from all others."""
        chat = self.chat
        lines = "".join(f"- {name}{f': {chat.cut(about, MEANING)}' if about else ''}\n" for _, name, about in listed)
        prefix = f"Classify a text into one of these categories:\n{lines}\nText:"
        metadata = "; ".join(
            f"{column}: {', '.join(map(str, values))}"
            for column, values in (document.get("metadata") or {}).items()
            if values
        )
        shown = f' "{chat.cut(document["text"], QUESTION)}"\n' + (
            f"({chat.cut(metadata, METADATA)})\n" if metadata else ""
        )
        prompt = [*chat.encode(f"{shown}\nWhich category fits the text best?"), *chat.turn]
        answers = [chat.encode(f'The best category is "{name}".') for _, name, _ in listed]
        start, options = _distinct_parts(answers)
        return chat.decoder.likelihoods([*chat.opening, *chat.encode(prefix)], prompt + start, options)

    def describe(self, requests: Sequence[Request]) -> Iterator[Reply]:
        """A sentence, keywords and invented documents for each class. Those with one context are written together."""
        for context, group in groupby(requests, self._context):
            writings = [writing for request in group for writing in self._describing(request["class"])]
            for description, keywords, *documents in batched(self._write(context, writings), 2 + INVENTIONS):
                yield {"description": description, "keywords": keywords.replace('"', ""), "documents": documents}

    def name(self, requests: Sequence[Request]) -> Iterator[Reply]:
        """A name and a sentence for each cluster."""
        writings = []
        for request in requests:
            keywords = self.chat.cut(", ".join(request.get("keywords") or ()), KEYWORDS)
            question = f"{self._samples(request, 5)}Their keywords: {keywords}\n\nWhat is their common topic?"
            writings += [
                self._writing(question, 'In two or three words, their common topic is "', NAME, QUOTE_END),
                self._writing(question, "In one sentence: they are about", SENTENCE, r"[\n.]"),
            ]
        for name, about in batched(self._write("Here are some texts of one category:\n", writings), 2):
            yield {"name": name, "description": about[:1].upper() + about[1:]}

    def _context(self, request: Request) -> str:
        samples = self._samples(request, 12)
        names = "; ".join(sibling["name"] for sibling in (request.get("siblings") or ())[:MOST_SIBLINGS])
        shown = f"Here are some texts from a collection:\n{samples}\n" if samples else ""
        return shown + (f"The collection's categories include: {names}.\n\n" if names else "")

    def _samples(self, request: Request, count: int) -> str:
        return "".join(f'"{self.chat.cut(text, SAMPLE)}"\n' for text in (request.get("documents") or ())[:count])

    def _describing(self, own: Request) -> list[Writing]:
        name = own["name"]
        hints = self.chat.cut(", ".join(filter(None, [own.get("description"), *(own.get("keywords") or ())])), SENTENCE)
        topic = f'Consider the category "{name}"{f" ({hints})" if hints else ""}.'
        invent = f"{topic} Write a new text of this category, in the collection's style."
        return [
            self._writing(
                f"{topic} Describe it in one sentence.", "Texts of this category are about", SENTENCE, r"[\n.]"
            ),
            self._writing(
                f"{topic} List ten keywords that are specific to it, separated by commas.",
                f'Words that often occur in texts about {name}: "',
                KEYWORDS,
                r"[\n.]",
                varied=True,
            ),
            *(
                self._writing(
                    invent, f'A new text about {name}: "', INVENTION, QUOTE_END, seed=int(digest(name, n)[:8], 16)
                )
                for n in range(INVENTIONS)
            ),
        ]

    def _writing(
        self, question: str, start: str, length: int, end: str, varied: bool = False, seed: int | None = None
    ) -> Writing:
        chat = self.chat
        prompt = [*chat.encode(question), *chat.turn, *chat.encode(start)]
        return Writing(prompt, length, chat.marked(end), chat.marked(WORD) if varied else None, seed)

    def _write(self, context: str, writings: list[Writing]) -> list[str]:
        """The texts. One that ran out of tokens loses its unfinished clause or, if it has only one, its last word."""
        written = self.chat.decoder.write([*self.chat.opening, *self.chat.encode(context)], writings)
        texts = [self.chat.decode(tokens).strip() for tokens in written]
        return [
            re.sub(r"[,;.!?][^,;.!?]{0,40}$|\s\S*$", "", text) if len(tokens) == writing.length else text
            for text, tokens, writing in zip(texts, written, writings, strict=True)
        ]


def _distinct_parts(answers: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The tokens that all answers start with, and the rest of each up to its first token that no other shares."""

    def shared(one: list[int], other: list[int]) -> int:
        return next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(one) - 1)

    start = shared(min(answers), max(answers))
    ends = [max((shared(one, other) for other in answers if other != one), default=start) for one in answers]
    return answers[0][:start], [answer[start : end + 1] for answer, end in zip(answers, ends, strict=True)]
