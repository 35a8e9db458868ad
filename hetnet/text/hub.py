"""Find a pretrained model, on disk where possible, and tell which version of it this is."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from huggingface_hub import constants, get_token, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from hetnet.cache_folders import cache_folder, is_writable, spare_folder
from hetnet.errors import EncoderError, first_line, listing
from hetnet.internals.bert import FEWEST_SUBWORDS
from hetnet.internals.precision import candidates
from hetnet.runtime import Device, pick_device, quietly
from hetnet.text.cache import Cache
from hetnet.text.fingerprint import bodies, compute_fingerprint, folder_revision, has_revision, is_commit

logger = logging.getLogger("hetnet")

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The default models' fingerprints, by commit and by whether they encode sentences. A saved model may hold no other.
FINGERPRINTS = {
    ("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", True): "c6a0c314211cbcabceb7f3347bcdfa5d",  # DEFAULT_ENCODER
    ("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", False): "c8537ef3147eaa2be5b15f0c2eba9d35",
    ("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", True): "4e76f07ead200ef22edd2d09b98095af",  # MULTILINGUAL_ENCODER
    ("12040accade4e8a0f71eabdb258fecc2e7e948be", False): "98caa43ef0ee3af43f02e9b26049903e",  # DistilBERT
}

# What is loaded: a sentence-transformers model, or a transformers model with that head.
Kind = Literal["sentence", "bare", "masked-LM", "causal-LM", "NLI"]
AUTO_CLASSES = {
    "bare": "AutoModel",
    "masked-LM": "AutoModelForMaskedLM",
    "causal-LM": "AutoModelForCausalLM",
    "NLI": "AutoModelForSequenceClassification",
}

OWN_CODE = "it needs code of its own, which hetnet never runs. Choose a model that transformers itself implements."
LOG_IN = "Log in with `hf auth login` or set HF_TOKEN"
HUB_ANSWERS = {
    401: f"The name is wrong, the model is private or gated, or your token has expired. Check the name. {LOG_IN}.",
    403: f"The model is gated, or a proxy forbids it. Ask for access on the model's page. {LOG_IN}.",
    429: f"It has had too many requests, so wait a few minutes and try again. {LOG_IN} for a higher limit.",
}


@dataclass(frozen=True)
class Source:
    """A model's hub name and commit, or its folder and a hash of the files there."""

    name: str
    revision: str
    folder: Path = field(compare=False)


class Pretrained:
    """The base of all encoders, which finds the model without loading it. `SentenceEncoder` explains the arguments."""

    kind: ClassVar[Kind] = "sentence"

    def __init__(
        self,
        name: str | os.PathLike[str] = DEFAULT_ENCODER,
        *,
        device: Device = "auto",
        precision: str = "auto",
        revision: str | None = None,
        fingerprint: str | None = None,
    ) -> None:
        self.device, self.precision = pick_device(device), precision
        self.arithmetic = candidates(precision, self.device, trains=self.kind != "sentence")
        self.source = obtain(str(name), revision, self.kind, fingerprint)

    def cache(self, **settings: object) -> Cache:
        """Where this model's outputs with these settings are kept."""
        return Cache({"model": self.source.revision, "in": self.arithmetic, **settings})


class _UnusableError(Exception):
    """A model loads, but not as it was trained. The message gives the cause and the remedy."""


def obtain(name: str, revision: str | None = None, kind: Kind = "sentence", fingerprint: str | None = None) -> Source:
    """The model on this machine, downloaded if need be.

    If a revision is given, the model must be that revision or a copy of it, which its fingerprint tells.
    """
    commit = revision if is_commit(revision) else None
    source = locate(name, commit, kind)
    if source is None:
        logger.info("Downloading the %s %s", _role(kind), name)
        load_model(name, commit, kind)
        source = locate(name, commit, kind)
    if source is None:
        raise EncoderError(f"Can't find the encoder {name!r} in the Hugging Face cache. Give its folder.")
    if revision is None or revision == source.revision:
        return source
    if commit and not fingerprint:
        cached = (path for root in _hub_caches() for path in root.glob(f"*/snapshots/{commit}"))
        fingerprint = FINGERPRINTS.get((commit, kind == "sentence")) or next(
            (fingerprint_of(Source(name, commit, path), kind) for path in cached), None
        )
    if (fingerprint and fingerprint == fingerprint_of(source, kind)) or has_revision(source.folder, revision):
        return source
    if commit and not fingerprint:
        raise EncoderError(
            f"Can't tell whether {name!r} holds the encoder that the model was fitted with. "
            f"Fetch that one with: hf download NAME --revision {commit} --local-dir FOLDER"
        )
    raise EncoderError(
        f"The encoder {name!r} is another one, or has changed since the model was fitted. Restore it, or fit again."
    )


def fingerprint_of(source: Source, kind: Kind = "sentence") -> str | None:
    """The hash that all copies of the model share; None if its files can't be read."""
    sentences = kind == "sentence"
    if known := FINGERPRINTS.get((source.revision, sentences)):
        return known

    def compute(_: list[None]) -> list[tuple[int, bytes]]:
        return [(0, compute_fingerprint(source.folder, sentences).encode())]

    try:
        key = repr((source.revision, sentences, sorted(os.listdir(source.folder)))).encode()  # a download may go on
        return Cache({"outputs": "fingerprint"}).fill({key: None}, compute)[0][key].decode()
    except Exception:  # json, safetensors and torch share no base error
        return None


def locate(name: str, revision: str | None = None, kind: Kind = "sentence") -> Source | None:
    """Find the model on this machine; None if it has to be downloaded first."""
    folder = Path(os.path.expanduser(name))
    if os.path.isdir(folder):
        return Source(str(folder.resolve()), folder_revision(folder), folder.resolve())
    if os.path.isfile(folder):
        raise EncoderError(f"The encoder {name!r} is a file. Name the folder that holds the model.")
    repos = (name,) if "/" in name or kind != "sentence" else (f"sentence-transformers/{name}", name)
    for root, repo in ((root, repo) for root in _hub_caches() for repo in repos):
        try:
            config = try_to_load_from_cache(repo, "config.json", root, revision)
            modules = try_to_load_from_cache(repo, "modules.json", root, revision)
        except HFValidationError:
            message = f"The {_role(kind)} {name!r} is neither a folder nor a model name on huggingface.co."
            raise EncoderError(message) from None
        # modules.json says how to pool, so it must be here or be known not to exist.
        files = [Path(path) for path in (modules, config) if isinstance(path, str)]
        if files and (modules is not None or kind != "sentence"):
            return Source(repo, files[0].parent.name, files[0].parent)
    return None


def _role(kind: Kind) -> str:
    return "teacher" if kind == "causal-LM" else "encoder"


def _hub_caches() -> Iterator[Path]:
    """Where downloaded models may lie. The last folder can be written to."""
    yield Path(constants.HF_HUB_CACHE)
    if not is_writable(constants.HF_HUB_CACHE):
        os.environ.setdefault("HF_XET_CACHE", spare_folder("xet"))  # which the hub's downloader writes to
        yield from (cache_folder() / "models", Path(spare_folder("models")))


def load_model(name: str, revision: str | None, kind: Kind) -> Any:
    """Load in float32 on the CPU: a `SentenceTransformer`, or a frozen transformers model and its tokenizer.

    A model that is already here needs no network.
    """
    # Mirrors tell their users to set this timeout to decades, which overflows in the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    local = os.path.isdir(name)
    source = None if local else locate(name, revision, kind)
    where, revision = (source.name, source.revision) if source else (name, revision)
    build, unusable = _sentence_model if kind == "sentence" else partial(_transformer, kind), None
    for offline in (True,) if local else (True, False) if source else (False,):
        cache = None if local else str(source.folder.parents[2] if source and offline else [*_hub_caches()][-1])
        try:
            # A missing pooler is drawn from the global generator, and a head that is left off is reported.
            with ExitStack() as stack, torch.random.fork_rng([]):
                stack.callback(random.setstate, random.getstate())  # Importing rich draws from that generator.
                from transformers.utils import logging as bars

                stack.enter_context(quietly("transformers"))
                if offline and bars.is_progress_bar_enabled():  # Only a download keeps its progress bars.
                    bars.disable_progress_bar()
                    stack.callback(bars.enable_progress_bar)
                return build(where, cache, revision=revision, local_files_only=offline, **_permissions())
        except Exception as error:  # the hub, transformers and safetensors share no base error
            failure = error
        if isinstance(failure, _UnusableError):  # which the network's own failure shouldn't hide
            unusable = failure
    raise EncoderError(
        f"Can't load the {_role(kind)} {name!r}: {_explain(unusable or failure, kind, local)}"
    ) from failure


def _sentence_model(where: str, cache: str | None, **options: Any) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    model = SentenceTransformer(where, device="cpu", cache_folder=cache, **options).float().eval()
    for module in model.modules():
        if isinstance(tokenizer := getattr(module, "tokenizer", None), PreTrainedTokenizerBase):
            _check_tokenizer(tokenizer)
    # sentence-transformers doesn't pass on which weights it had to make up, so each body is mapped once more.
    models = [part for part in model.modules() if isinstance(part, PreTrainedModel)]
    if source := locate(where, options["revision"]):
        for folder, model_type in bodies(source.folder):
            if body := next((type(body) for body in models if body.config.model_type == model_type), None):
                _whole_model(body, str(folder), "bare")
    return model


def _transformer(kind: Kind, where: str, cache: str | None, **options: Any) -> tuple[Any, Any]:
    import transformers

    auto = getattr(transformers, AUTO_CLASSES[kind])
    generates = kind == "causal-LM"  # Such a model is large, so it stays in the precision of its files.
    model = _whole_model(auto, where, kind, dtype="auto" if generates else torch.float32, cache_dir=cache, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(where, cache_dir=cache, **options)
    _check_tokenizer(tokenizer)
    if not tokenizer.is_fast or (tokenizer.pad_token_id is None and not generates):
        raise ValueError("it has no fast tokenizer with a padding token")
    if model.config.is_encoder_decoder and kind != "NLI":
        raise ValueError("it has a decoder, and an encoder such as BERT is needed")
    return model.requires_grad_(False).eval(), tokenizer


def _whole_model(loader: Any, where: str, kind: Kind, **options: Any) -> Any:
    """Load a transformers model, which would otherwise fill whatever it doesn't find with random numbers."""
    model, report = loader.from_pretrained(where, output_loading_info=True, **options)
    # Once transformers has adopted an architecture, it has a configuration class of the same name as the author's.
    own = getattr(model.config, "auto_map", None)
    if own and not str(own.get("AutoConfig")).endswith(f".{type(model.config).__name__}"):
        raise _UnusableError(OWN_CODE)
    unused = ("pooler.", f"{model.base_model_prefix}.pooler.") if kind != "NLI" else ()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        body = [key for key in missing if kind == "bare" or key.startswith(f"{model.base_model_prefix}.")]
        if not (body := [key for key in body if ".pooler." not in key]):
            raise ValueError(f"it has no {kind} head")
        raise _UnusableError(
            f"its files lack weights ({listing(body, 2)}), which would be random. Copy or download the model again."
        )
    return model


def _check_tokenizer(tokenizer: Any) -> None:
    """Without its files, transformers makes a tokenizer that knows only special tokens."""
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) < FEWEST_SUBWORDS:
        raise _UnusableError(
            "it has no tokenizer, so every word would be unknown. Put its tokenizer.json beside its weights."
        )


def _permissions() -> dict[str, bool]:
    """A model's own code is never run. A user who can't read the home folder downloads without logging in."""
    try:
        get_token()
    except PermissionError:
        return {"trust_remote_code": False, "token": False}
    return {"trust_remote_code": False}


def _explain(failure: BaseException, kind: Kind, local: bool) -> str:
    """The cause of a failure to load, and its remedy."""
    if isinstance(failure, _UnusableError):
        return str(failure)
    if "trust_remote_code" in str(failure):
        return OWN_CODE
    cause: BaseException | None = failure
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in HUB_ANSWERS:
            return f"the model hub answered {status}. {HUB_ANSWERS[status]}"
        cause = cause.__cause__ or cause.__context__
    wanted = {"sentence": "a sentence-transformers", "bare": "a transformers", "NLI": "an NLI"}.get(kind, f"a {kind}")
    advice = "Give" if local else "Check the name and the network, or give"
    return f"{first_line(failure)}. {advice} a folder that holds {wanted} model."
