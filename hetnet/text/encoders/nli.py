"""Whether texts entail hypotheses, with each pair scored once and kept in the cache."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import EncoderError
from hetnet.internals.precision import check_finite
from hetnet.runtime import progress
from hetnet.text.cache import content_key
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.inference.batching import CHARS_PER_TOKEN, Batch
from hetnet.text.inference.scheduling import prefetch, run_batches
from hetnet.text.inference.subwords import spliced
from hetnet.text.passages import Integers

DEFAULT_NLI = "cross-encoder/nli-deberta-v3-xsmall"
CHUNK_PAIRS = {"cpu": 2048, "cuda": 16_384}  # pairs that are tokenised together


class Entailment(Transformer):
    """Any sequence classifier that has a label named `entailment`.

    Example:
        >>> model = Entailment(DEFAULT_NLI)
        >>> model.logits(["A late goal"] * 2, ["This is sport.", "This is food."]).softmax(1)[:, 0].argmax()
        tensor(0)
    """

    kind = "NLI"

    def logits(self, premises: Sequence[str], hypotheses: Sequence[str], length: int = 128) -> Tensor:
        """The logits of pairs, shaped [pairs, labels], with entailment first and any contradiction last.

        Only the first `length` subwords of a premise are read.
        """
        clipped = {premise: premise[: 4 * CHARS_PER_TOKEN * length] for premise in premises}
        pairs = list(zip(map(clipped.__getitem__, premises), hypotheses, strict=True))
        hashes = {text: content_key(text) for text in {*clipped.values(), *hypotheses}}
        keys = [hashes[premise] + hashes[hypothesis] for premise, hypothesis in pairs]
        if not keys:
            return torch.zeros(0, len(self.order), device=self.device)
        entries, _ = self.cache(outputs="entailment", length=length).fill(
            dict(zip(keys, pairs, strict=True)), lambda missing: self._compute(missing, length)
        )
        stored = bytearray().join(entries[key] for key in keys)
        return torch.frombuffer(stored, dtype=torch.float32).view(len(keys), -1).to(self.device)

    def check(self) -> None:
        _ = self.order

    @cached_property
    def order(self) -> list[int]:
        """The model's labels, as `logits` returns them."""
        names = {index: name.lower() for index, name in self.exact.config.id2label.items()}
        if len(names) < 2 or not any(name.startswith("entail") for name in names.values()):
            raise EncoderError(
                f"{self.source.name!r} has no label 'entailment'. Give an NLI model, such as {DEFAULT_NLI}."
            )
        return sorted(names, key=lambda index: names[index].startswith("contra") - names[index].startswith("entail"))

    def _compute(self, pairs: list[tuple[str, str]], length: int) -> Iterator[tuple[int, bytes]]:
        body, order, size = self.body, self.order, CHUNK_PAIRS[self.device.type]
        typed = getattr(body.config, "type_vocab_size", 0) > 1
        budget = self.limit - self.splitter.num_special_tokens_to_add(True)

        def prepare(start: int) -> list[tuple[Batch, Tensor | None]]:
            premises, hypotheses = zip(*pairs[start : start + size], strict=True)
            texts = self._split(premises, min(length, budget - budget // 4)), self._split(hypotheses, budget // 4)
            (before, _, between, _, after), kinds = self._layout
            batches = self.batches(spliced(before, texts[0], between, texts[1], after))
            first, second = ((np.full_like(t[0], kinds[n][0]), *t[1:]) for t, n in zip(texts, (1, 3), strict=True))
            types = spliced(kinds[0], first, kinds[2], second, kinds[4]) if typed else []
            return [(batch, batch.beside(types, 0) if typed else None) for batch in batches]

        @torch.inference_mode()
        def forward(item: tuple[Batch, Tensor | None]) -> Tensor:
            types = {} if item[1] is None else {"token_type_ids": item[1].to(self.device)}
            return self.run(body, {**self.inputs(item[0]), **types}).float()[:, order]

        starts = range(0, len(pairs), size)
        with progress("Inferring", len(pairs), "pair") as bar:
            for start, items in zip(starts, prefetch(prepare, starts), strict=True):
                for (batch, _), logits in run_batches(forward, items, self.device):
                    check_finite(logits, self.source.name)
                    yield from zip(batch.rows + start, map(np.ndarray.tobytes, logits.cpu().numpy()), strict=True)
                    bar.update(len(logits))

    def _split(self, texts: Sequence[str], most: int) -> tuple[Integers, Integers, Integers]:
        """The distinct texts' subwords, and each text's start and length among them, cut at `most`."""
        text, distinct = pd.factorize(np.array(texts, object))
        self.splitter.encode_special_tokens = True  # `</s>` in a text is text
        subwords = self.split(distinct.tolist())
        return subwords.ids, subwords.bounds[text], np.diff(subwords.bounds)[text].clip(max=most)

    @cached_property
    def _layout(self) -> tuple[list[Integers], list[Integers]]:
        """A pair's subwords and their types, in five parts: before, in and between its texts, and after them."""
        own = self.splitter.encode("a", add_special_tokens=False)
        own.truncate(1)
        pair = self.splitter.post_process(own, own)
        bounds = [at + end for at, special in enumerate(pair.special_tokens_mask) if not special for end in (0, 1)]
        return np.split(np.array(pair.ids), bounds), np.split(np.array(pair.type_ids), bounds)
