"""Time each language-model pass, with a cold cache, beside a plain transformers loop.

python -m benchmarks.speed.passes CORPORA/yelp [--limit 128]

The loop is float32, in batches of 32 in input order. Both sides read the same texts, cut to the
same length, and have their models loaded and warm. Their results stay on the device, where operators use them.
"""

import argparse
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.corpora import hardware, read_corpus
from benchmarks.speed.encode import cold
from hetnet.runtime import pick_device
from hetnet.text.encoders.contextual import ContextEncoder, MaskedModel
from hetnet.text.encoders.nli import DEFAULT_NLI, Entailment
from hetnet.text.encoders.transformer import DEFAULT_LANGUAGE_MODEL, Transformer
from hetnet.text.finetuning.trainer import Tuner
from hetnet.text.passages import Passages

WORDS, PREMISE, BATCH, TOP = 200, 128, 32, 50
HYPOTHESIS = "This is about food."
DEVICE = pick_device()

Pass = Callable[[list[str]], object]


def drain(results: Iterable[object]) -> None:
    """Wait for all of them."""
    deque(results, 0)
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()


def plain_loop(auto: str, name: str, use: Callable[[Any], Any], trained: int = 0, **pair: Any) -> Pass:
    """The loop that one would write first. It trains the top `trained` layers, if any."""
    model, tokenizer = (
        getattr(transformers, auto).from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    model.to(DEVICE).float().eval().requires_grad_(False)
    if trained:
        optimiser = torch.optim.AdamW(model.base_model.transformer.layer[-trained:].requires_grad_().parameters())

    def outputs(texts: list[str]) -> Iterator[Any]:
        for start in range(0, len(texts), BATCH):
            part = texts[start : start + BATCH]
            second = [HYPOTHESIS] * len(part) if pair else None
            result = use(
                model(**tokenizer(part, second, padding=True, truncation=True, return_tensors="pt", **pair).to(DEVICE))
            )
            if trained:
                result.backward()
                optimiser.step()
                optimiser.zero_grad()
            yield result.detach()

    return lambda texts: drain(outputs(texts))


def passes() -> Iterator[tuple[str, Pass, Pass]]:
    """Each pass's title, the plain loop and ours."""
    name = DEFAULT_LANGUAGE_MODEL
    context, masked, nli = ContextEncoder(name), MaskedModel(name), Entailment(DEFAULT_NLI)
    yield (
        "contextual vectors",
        plain_loop("AutoModel", name, lambda output: output[0]),
        lambda texts: drain(context.stream(Passages.of(texts, WORDS))),
    )
    yield (
        "masked-LM top 50",
        plain_loop("AutoModelForMaskedLM", name, lambda output: output.logits.topk(TOP).indices),
        lambda texts: drain(masked.substitutes(Passages.of(texts, WORDS), TOP)),
    )
    longest = PREMISE + len(nli.tokenizer("", HYPOTHESIS).input_ids)
    yield (
        "NLI",
        plain_loop("AutoModelForSequenceClassification", DEFAULT_NLI, lambda output: output.logits, max_length=longest),
        lambda texts: nli.logits(texts, [HYPOTHESIS] * len(texts), PREMISE).cpu(),
    )
    tuner = Tuner(Transformer(name), 2, "mean", 2, seed=0)

    def tune(texts: list[str]) -> None:
        plan = ((rows, lambda logits, _: logits.logsumexp(1)) for rows in tuner.shuffled(np.arange(len(texts)), BATCH))
        tuner.train(tuner.base.sequences(texts), plan, steps=-(-len(texts) // BATCH), rate=1e-5, head_rate=1e-3)

    yield "fine-tuning 2 layers", plain_loop("AutoModel", name, lambda output: output[0].mean(), trained=2), tune


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--limit", type=int, default=128, help="the first N documents")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    print(hardware())
    for title, *sides in passes():
        for corpus in args.corpora:
            texts = Passages.of([doc["text"] for doc in read_corpus(corpus)[0][: args.limit]], WORDS).texts
            for side in sides:
                cold(lambda side=side, texts=texts: side(texts[: len(texts) // 32 + 1]))
            plain, ours = (len(texts) / cold(lambda side=side, texts=texts: side(texts))[0] for side in sides)
            print(
                f"{title:22}{corpus.name:16}plain {plain:7.1f}  hetnet {ours:7.1f} docs/s  {ours / plain:.2f}x",
                flush=True,
            )
