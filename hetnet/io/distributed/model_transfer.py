"""Models and encoders for workers that share no disk with this machine."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from hetnet.io.distributed.workers import Cluster, Prepare, Work
from hetnet.methods.base import Method, load
from hetnet.ops.component import Component
from hetnet.ops.utils.sentence_encoder import encoder_factory
from hetnet.runtime import progress
from hetnet.text.encoders.sentence import Encoding, SentenceEncoder

MIN_TEXTS = 10_000  # texts from which it pays to start workers


class Folder:
    """A folder's files, held in memory."""

    def __init__(self, path: str) -> None:
        files = (file.relative_to(path) for file in Path(path).rglob("*") if file.is_file())
        visible = (name for name in files if not any(part.startswith(".") for part in name.parts[:-1]))  # not .git
        self.name = Path(path).name  # which tells what prefix some encoders need
        self.files = {name.as_posix(): Path(path, name).read_bytes() for name in visible}

    def unpack(self, within: str) -> str:
        """Write them to a new folder, and return its path."""
        folder = os.path.join(tempfile.mkdtemp(dir=within), self.name)
        for name, content in self.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return folder


def with_model(model: Method, work: Callable[[Method, Any], Any]) -> Prepare:
    """`prepare` for `Cluster.run`. Encoders that are folders travel too; a worker downloads the others."""
    with tempfile.TemporaryDirectory() as scratch:
        model.save(scratch)
        saved = Folder(scratch)
    sources = {str(getattr(part, "source_", "")) for part in _parts(model)}
    encoders = {path: Folder(path) for path in sources if os.path.isabs(path) and os.path.isdir(path)}
    kinds = set(map(type, _parts(model)))

    def prepare(device: str, scratch: str, _: set[type] = kinds) -> Work:  # a user's own operators come along
        opened = load(saved.unpack(scratch), device=device)
        places = {path: folder.unpack(scratch) for path, folder in encoders.items()}
        for part in _parts(opened):
            if getattr(part, "source_", None) in places:
                part.source_ = places[part.source_]
        return partial(work, opened)

    return prepare


@contextmanager
def encoding_on(cluster: Cluster | None) -> Iterator[None]:
    """Within this, operators have the cluster's workers run their sentence encoder, if there is a cluster."""
    token = encoder_factory.set(partial(_ClusterEncoder, cluster) if cluster else SentenceEncoder)
    try:
        yield
    finally:
        encoder_factory.reset(token)


class _ClusterEncoder(SentenceEncoder):
    def __init__(self, cluster: Cluster, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.cluster = cluster

    def encode(
        self, texts: Sequence[str], role: Literal["document", "query"] = "document", *, windows: int = 1
    ) -> Encoding:
        if len(texts) < MIN_TEXTS:
            return super().encode(texts, role, windows=windows)
        name, options = self.source.name, {"precision": self.precision, "revision": self.source.revision}
        folder = Folder(name) if os.path.isabs(name) else None

        def prepare(device: str, scratch: str) -> Work:
            encoder = SentenceEncoder(folder.unpack(scratch) if folder else name, device=device, **options)

            def work(batch: list[str]) -> tuple[Any, Any, int]:
                found = encoder.encode(batch, role, windows=windows)  # Its vectors are rounded to float16 already.
                return found.vectors.half().cpu().numpy(), found.cut.cpu().numpy(), found.computed

            return work

        def batches(size: int) -> Iterator[list[str]]:
            return (list(texts[start : start + size]) for start in range(0, len(texts), size))

        with progress("Encoding", len(texts)) as bar:
            parts = []
            for part in self.cluster.run(prepare, batches, len(texts)):
                parts.append(part)
                bar.update(len(part[0]))
        vectors, cut, computed = zip(*parts, strict=True)
        joined = np.concatenate(vectors, dtype=np.float32), np.concatenate(cut)
        all_vectors, all_cut = (torch.from_numpy(array).to(self.device) for array in joined)
        return Encoding(all_vectors, all_cut, sum(computed))


def _parts(value: Any) -> Iterator[Any]:
    """A component and those that it has learned."""
    if isinstance(value, Component):
        yield value
        yield from _parts([item for name, item in vars(value).items() if name.endswith("_")])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
