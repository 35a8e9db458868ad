"""A loaded sentence-transformers model, driven with our own batches and precision."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from hetnet.runtime import Budget
from hetnet.text.batching import CHARS_PER_TOKEN, TOKEN_BUDGET, Batch, Batcher, prefetch, run_batches
from hetnet.text.hub import Source, load_sentence_model
from hetnet.text.precision import PROBE, candidates, fastest

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

CHUNK = 2048  # texts that are tokenised, encoded and handed on together
PROMPT_NAMES = {"document": ("document", "passage", "corpus"), "query": ("query",)}

Encoded = tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.bool_]]


class SentenceModel:
    """Encodes texts as the model's own `encode` would, to unit length."""

    def __init__(self, model: "SentenceTransformer", device: torch.device) -> None:
        self.model, self.device = model, device
        self.batcher, self.budget = None, Budget(TOKEN_BUDGET[device.type])
        if _takes_plain_tokens(model[0]) and model.max_seq_length:
            self.batcher = Batcher(model.tokenizer, model.max_seq_length, TOKEN_BUDGET[device.type])

    def stream(self, texts: Sequence[str], role: str) -> Iterator[Encoded]:
        """Yield (rows, vectors, which were cut) for chunks of the texts, the longest first."""
        prompt = self._prompt(role)
        order = np.argsort([-len(text) for text in texts], kind="stable")
        chunks = np.array_split(order, -(-len(texts) // CHUNK))
        batcher = self.batcher
        if batcher is None:
            for rows in chunks:
                yield rows, *self._encode_plainly([texts[row] for row in rows], prompt, role)
            return
        forward = partial(self._forward, extras=self._prompt_features(prompt, role))
        tokenised = prefetch(lambda rows: batcher([prompt + texts[row] for row in rows]), chunks)
        for rows, batches in zip(chunks, tokenised, strict=True):
            for batch, vectors in run_batches(forward, batches, self.device):
                yield rows[batch.rows], vectors.cpu().numpy(), batch.cut

    def later_windows(self, texts: Sequence[str], most: int) -> list[list[str]]:
        """For texts over the length limit, up to `most` evenly spaced stretches of about that length.

        The opening is not among them, nor is a remainder of under half the limit.
        """
        limit = int(self.model.max_seq_length or 1)
        heads = [text[: CHARS_PER_TOKEN * limit] for text in texts]
        windows = []
        for text, head, ids in zip(texts, heads, self.model.tokenizer(heads, verbose=False)["input_ids"], strict=True):
            size = max(1, len(head) * limit // max(len(ids), limit))
            count = min(most, round(len(text) / size) - 1)
            starts = (size + (len(text) - size) * place // count for place in range(count))
            windows.append([text[start : start + size] for start in starts])
        return windows

    def probe(self) -> torch.Tensor:
        """Vectors of a few fixed sentences, to compare precisions by."""
        vectors = {
            row: vector
            for rows, part, _ in self.stream(PROBE, "document")
            for row, vector in zip(rows, part, strict=True)
        }
        return torch.from_numpy(np.stack([vectors[row] for row in sorted(vectors)]))

    @torch.inference_mode()
    def _forward(self, batch: Batch, extras: dict[str, Any]) -> torch.Tensor:
        features = {
            "input_ids": batch.input_ids.to(self.device, non_blocking=True),
            "attention_mask": batch.attention_mask.to(self.device, non_blocking=True).long(),
        }
        vectors = self.budget.in_parts(lambda part: self.model({**part, **extras})["sentence_embedding"], features)
        return F.normalize(vectors[:, : self.model.truncate_dim].float(), dim=1)

    def _encode_plainly(
        self, texts: list[str], prompt: str, role: str
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """For static embeddings, routers and chat templates, which tokenise in their own way."""
        encode = self.model.encode_query if role == "query" else self.model.encode_document
        options: dict[str, Any] = {"prompt": prompt, "convert_to_tensor": True, "show_progress_bar": False}
        vectors: Any = Budget(32).run(lambda size: encode(texts, batch_size=size, **options))
        cut = np.zeros(len(texts), bool)
        if callable(self.model.tokenizer) and (limit := self.model.max_seq_length):
            tokens = self.model.tokenizer([prompt + text for text in texts], verbose=False)
            cut = np.array([len(ids) > limit for ids in tokens["input_ids"]])
        return F.normalize(vectors.float(), dim=1).cpu().numpy(), cut

    def _prompt(self, role: str) -> str:
        names = (*PROMPT_NAMES[role], self.model.default_prompt_name or "")
        return next(filter(None, map(self.model.prompts.get, names)), "")

    def _prompt_features(self, prompt: str, role: str) -> dict[str, Any]:
        """The prompt's length, for models that leave it out of their pooling."""
        if not prompt:
            return {}
        return {"prompt_length": self.model.preprocess(["a"], prompt=prompt, task=role)["prompt_length"]}


@lru_cache(maxsize=2)
def load(source: Source, device: torch.device, precision: str) -> SentenceModel:
    """The model in the first candidate precision that reproduces its float32 vectors."""
    model = load_sentence_model(source.name, source.revision).to(device)
    choices = candidates(precision, device)
    model, _ = fastest(model, choices, lambda trial: SentenceModel(trial, device).probe(), source.name)
    return SentenceModel(model, device)


def _takes_plain_tokens(module: Any) -> bool:
    tokenizer = getattr(module, "tokenizer", None)
    return (
        type(module).__name__ == "Transformer"
        and list(module.modality_config) == ["text"]
        and not (module.processing_kwargs or module.query_length or module.document_length)
        and getattr(tokenizer, "is_fast", False)
        and tokenizer is not None
        and tokenizer.pad_token_id is not None
        and tokenizer.padding_side == tokenizer.truncation_side == "right"
    )
