"""A loaded sentence-transformers model, driven with our own batches and precision."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from hetnet.internals.bert import Bert, read_bert
from hetnet.internals.precision import PROBE, candidates, fastest
from hetnet.internals.transformer_layers import takes_plain_tokens
from hetnet.runtime import Budget
from hetnet.text.hub import Source, load_model
from hetnet.text.inference.batching import CHARS_PER_TOKEN, TOKEN_BUDGET, Batch, Batcher, rust_side
from hetnet.text.inference.scheduling import prefetch, queue_batches, run_batches, to_device
from hetnet.versions import fast_path

CHUNK_TEXTS = {"cpu": 4096, "cuda": 16_384}  # texts that are tokenised together
PREFETCHED_CHUNKS = {"cpu": 1, "cuda": 4}  # chunks that are tokenised while the model runs
PROMPT_NAMES = {"document": ("document", "passage", "corpus"), "query": ("query",)}

Encoded = tuple[NDArray[np.int64], torch.Tensor, NDArray[np.bool_]]


class SentenceModel:
    """Encodes as `SentenceTransformer.encode` does, and returns float16 unit vectors in main memory."""

    def __init__(self, model: Any, batcher: Batcher | None, device: torch.device) -> None:
        self.model, self.batcher, self.device = model, batcher, device
        self.budget, self.chunk = Budget(TOKEN_BUDGET[device.type]), CHUNK_TEXTS[device.type]

    def stream(self, texts: Sequence[str], role: str) -> Iterator[Encoded]:
        """Yield (rows, vectors, which were cut) for batches of the texts, the longest first."""
        prompt, batcher = self._prompt(role), self.batcher
        order = np.argsort(-np.fromiter(map(len, texts), np.int64, len(texts)), kind="stable")
        chunks = np.array_split(order, -(-len(texts) // self.chunk))
        if batcher is None:
            for rows in chunks:
                yield rows, *self._encode_plainly([texts[row] for row in rows.tolist()], prompt, role)
            return

        def tokenise(rows: NDArray[np.int64]) -> list[Batch]:
            chosen = list(map(texts.__getitem__, rows.tolist()))
            batches = batcher([prompt + text for text in chosen] if prompt else chosen)
            for batch in batches:
                batch.rows = rows[batch.rows]
            return batches

        ahead = PREFETCHED_CHUNKS[self.device.type]
        tokenised = prefetch(tokenise, chunks, ahead) if len(chunks) > 1 else map(tokenise, chunks)
        forward = partial(self._forward, extras=self._prompt_features(prompt, role))
        if self.device.type == "cuda":
            results = queue_batches(forward, chain.from_iterable(tokenised), self.device)
        else:
            results = chain.from_iterable(run_batches(forward, batches, self.device) for batches in tokenised)
        for batch, vectors in results:
            yield batch.rows, vectors, batch.cut

    def later_windows(self, texts: Sequence[str], most: int) -> list[list[str]]:
        """For each text over the length limit, up to `most` evenly spaced windows of about that length.

        The first window is not among them, nor is a remainder of under half the limit.
        """
        limit = int(self.model.max_seq_length or 1)
        heads = [text[: CHARS_PER_TOKEN * limit] for text in texts]
        windows = []
        for text, head, length in zip(texts, heads, self._lengths(heads).tolist(), strict=True):
            size = max(1, len(head) * limit // max(length, limit))
            count = min(most, round(len(text) / size) - 1)
            starts = (size + (len(text) - size) * place // count for place in range(count))
            windows.append([text[start : start + size] for start in starts])
        return windows

    def probe(self) -> torch.Tensor:
        """Vectors of a few fixed sentences, to compare precisions by."""
        rows, vectors, _ = zip(*self.stream(PROBE, "document"), strict=True)
        return torch.cat(vectors)[np.concatenate(rows).argsort()].float()

    def _lengths(self, texts: list[str]) -> NDArray[np.int64]:
        if self.batcher is not None:
            return self.batcher.lengths(texts)
        return np.array([len(ids) for ids in self.model.tokenizer(texts, verbose=False)["input_ids"]])

    @torch.inference_mode()
    def _forward(self, batch: Batch, extras: dict[str, Any]) -> torch.Tensor:
        ids, mask = to_device(batch.input_ids, self.device), to_device(batch.attention_mask, self.device)
        features = {"input_ids": ids, "attention_mask": mask if isinstance(self.model, Bert) else mask.long()}
        vectors = self.budget.in_parts(lambda part: self.model({**part, **extras})["sentence_embedding"], features)
        return F.normalize(vectors[:, : self.model.truncate_dim].float(), dim=1).half()

    def _encode_plainly(self, texts: list[str], prompt: str, role: str) -> tuple[torch.Tensor, NDArray[np.bool_]]:
        """For static embeddings, routers and chat templates, which tokenise in their own way."""
        encode = self.model.encode_query if role == "query" else self.model.encode_document
        options: dict[str, Any] = {"prompt": prompt, "convert_to_tensor": True, "show_progress_bar": False}
        vectors: Any = Budget(32).run(lambda size: encode(texts, batch_size=size, **options))
        cut = np.zeros(len(texts), bool)
        if callable(self.model.tokenizer) and (limit := self.model.max_seq_length):
            cut = self._lengths([prompt + text for text in texts]) > limit
        return F.normalize(vectors.float(), dim=1).half().cpu(), cut

    def _prompt(self, role: str) -> str:
        names = (*PROMPT_NAMES[role], self.model.default_prompt_name or "")
        return next(filter(None, map(self.model.prompts.get, names)), "")

    def _prompt_features(self, prompt: str, role: str) -> dict[str, Any]:
        """The prompt's length, for models that leave it out of their pooling."""
        if not prompt or isinstance(self.model, Bert):
            return {}
        return {"prompt_length": self.model.preprocess(["a"], prompt=prompt, task=role)["prompt_length"]}


@lru_cache(maxsize=2)
def load(source: Source, device: torch.device, precision: str) -> SentenceModel:
    """The model in the first candidate precision that reproduces its float32 vectors."""
    budget, choices = TOKEN_BUDGET[device.type], candidates(precision, device)

    def prepared(model: Any, batcher: Batcher | None) -> SentenceModel:
        model, chosen = fastest(
            model.to(device), choices, lambda m: SentenceModel(m, batcher, device).probe(), source.name
        )
        ready = SentenceModel(model, batcher, device)
        if chosen == "float32":  # which may not have run yet
            ready.probe()
        return ready

    with fast_path("hetnet's own BERT", "sentence-transformers"):
        if plain := read_bert(source.folder):
            return prepared(plain[0], Batcher(plain[1], 0, plain[0].max_seq_length, budget))  # padding is masked
    model = load_model(source.name, source.revision, "sentence")
    with fast_path("hetnet's own batching", "that of sentence-transformers"):
        if takes_plain_tokens(model[0]) and (limit := model.max_seq_length):
            return prepared(model, Batcher(rust_side(model.tokenizer), model.tokenizer.pad_token_id, limit, budget))
    return prepared(model, None)
