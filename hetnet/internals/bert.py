"""A plain BERT sentence model, read straight from its files.

This saves the seconds that importing transformers takes. Any model that isn't exactly as expected is left to that
library.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, normalizers, pre_tokenizers
from torch import Tensor, nn
from torch.nn import functional as F

# A layer's query, key, value, attention output and two feed-forward projections, and its two layer norms.
ATTENTION = "attention.self.query attention.self.key attention.self.value"
REST = "attention.output.dense intermediate.dense output.dense attention.output.LayerNorm output.LayerNorm"

# For each file, the settings that may be left out and otherwise must be these.
USUAL: dict[str, dict[str, Any]] = {
    "config": {
        "hidden_act": "gelu",
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "quantization_config": None,
        "auto_map": None,
    },
    "sentence_bert_config": {
        "do_lower_case": False,
        "transformer_task": "feature-extraction",
        "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
        "module_output_name": "token_embeddings",
    },
    "config_sentence_transformers": {"model_type": "SentenceTransformer", "truncate_dim": None},
    "tokenizer_config": {
        "padding_side": "right",
        "truncation_side": "right",
        "split_special_tokens": False,
        "chat_template": None,
    },
    "1_Pooling/config": {"include_prompt": True},
}
FEWEST_SUBWORDS = 10  # besides special tokens; a tokenizer that was made without its files has one at most
POOLINGS = {"mean": "mean", "pooling_mode_mean_tokens": "mean", "cls": "cls", "pooling_mode_cls_token": "cls"}


class Weights(nn.Module):
    """A linear layer's or a norm's parameters, without the cost of drawing random ones first."""

    def __init__(self, weight: Tensor, bias: Tensor, eps: float = 0.0) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = nn.Parameter(weight.float(), False), nn.Parameter(bias.float(), False), eps

    def product(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight, self.bias)

    def norm(self, inputs: Tensor) -> Tensor:
        return F.layer_norm(inputs, self.weight.shape, self.weight, self.bias, self.eps)


class Layer(nn.Module):
    """Self-attention and feed-forward, with one product for queries, keys and values."""

    def __init__(self, weights: Mapping[str, Tensor], prefix: str, config: Any) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        joined = ([weights[f"{prefix}.{part}.{kind}"] for part in ATTENTION.split()] for kind in ("weight", "bias"))
        self.qkv = Weights(*map(torch.cat, joined))  # type: ignore[arg-type]
        self.attention_out, self.ffn_in, self.ffn_out, self.attention_norm, self.ffn_norm = (
            Weights(weights[f"{prefix}.{part}.weight"], weights[f"{prefix}.{part}.bias"], config.layer_norm_eps)
            for part in REST.split()
        )

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.qkv.product(states).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
        states = self.attention_norm.norm(self.attention_out.product(attended).add_(states))
        return self.ffn_norm.norm(self.ffn_out.product(F.gelu(self.ffn_in.product(states))).add_(states))


class Bert(nn.Module):
    """Takes and gives features as a `SentenceTransformer` does."""

    truncate_dim = None

    def __init__(self, folder: Path, files: Mapping[str, Any], pooling: str) -> None:
        super().__init__()
        weights, config = load_file(folder / "model.safetensors"), SimpleNamespace(**files["config"])
        self.config, self.pooling = config, pooling
        self.prompts = files["config_sentence_transformers"].get("prompts", {})
        self.default_prompt_name = files["config_sentence_transformers"].get("default_prompt_name")
        self.max_seq_length = files["sentence_bert_config"].get("max_seq_length") or min(
            files["tokenizer_config"]["model_max_length"], config.max_position_embeddings
        )
        words, positions, token_types = (
            weights[f"embeddings.{name}_embeddings.weight"].float() for name in ("word", "position", "token_type")
        )
        self.words, self.positions = nn.Parameter(words, False), nn.Parameter(positions + token_types[0], False)
        norm = weights["embeddings.LayerNorm.weight"], weights["embeddings.LayerNorm.bias"]
        self.embedding_norm = Weights(*norm, config.layer_norm_eps)
        self.layers = nn.ModuleList(
            Layer(weights, f"encoder.layer.{number}", config) for number in range(config.num_hidden_layers)
        )
        self.int8: nn.Module | None = None  # replaces the layers once they are quantised

    def forward(self, features: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ids, mask = features["input_ids"], features["attention_mask"]
        states = self.embedding_norm.norm(F.embedding(ids, self.words).add_(self.positions[: ids.shape[1]]))
        if self.int8 is not None:
            states = self.int8(states, mask[:, None, None])
        else:
            bias = mask.to(states.dtype).log()[:, None, None]
            for layer in self.layers:
                states = layer(states, bias)
        if self.pooling == "cls":
            return {"sentence_embedding": states[:, 0]}
        return {"sentence_embedding": (states * mask[:, :, None]).sum(1, dtype=torch.float32) / mask.sum(1, True)}


def read_bert(folder: Path) -> tuple[Bert, Tokenizer] | None:
    """The model in float32 and its tokenizer; None unless it is a BERT, then mean or first-token pooling."""
    try:
        paths = {name: folder / f"{name}.json" for name in (*USUAL, "modules")}
        files = {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}
        files.setdefault("config_sentence_transformers", {})  # which older models lack
        if not _is_usual(files) or (folder / "adapter_config.json").exists():
            return None
        options = files["1_Pooling/config"]
        (mode,) = [name for name in options if name.startswith("pooling_mode") and options[name]]
        pooling = POOLINGS[options[mode] if mode == "pooling_mode" else mode]
        return Bert(folder, files, pooling), _tokenizer(folder, files["tokenizer_config"])
    except Exception:  # the library reads it, or says what is wrong; safetensors and tokenizers share no base error
        return None


def _is_usual(files: Mapping[str, Any]) -> bool:
    modules = [(part["path"], part["type"].split(".")[0], part["type"].split(".")[-1]) for part in files["modules"]]
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    ours = [(path, "sentence_transformers", kind) for path, kind in kinds.items()]
    return (
        modules in (ours, ours[:2])
        and files["config"]["model_type"] == "bert"
        and files["sentence_bert_config"].keys() <= {"max_seq_length", *USUAL["sentence_bert_config"]}
        and all(files[name].get(key, value) == value for name, usual in USUAL.items() for key, value in usual.items())
    )


def _tokenizer(folder: Path, options: Mapping[str, Any]) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if options["tokenizer_class"] in ("BertTokenizer", "BertTokenizerFast"):  # whose settings overrule tokenizer.json
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=options.get("tokenize_chinese_chars", True),
            strip_accents=options.get("strip_accents"),
            lowercase=options.get("do_lower_case", True),
        )
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif options["tokenizer_class"] not in ("PreTrainedTokenizerFast", "TokenizersBackend"):
        raise ValueError("another tokenizer")
    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    named = [options[key] for key in options if key.endswith("_token") and options[key]]
    named += [*options.get("added_tokens_decoder", {}).values()]
    named += [*(options.get("additional_special_tokens") or ()), *(options.get("extra_special_tokens") or ())]
    if not known >= {token["content"] if isinstance(token, dict) else token for token in named}:
        raise ValueError("subwords that tokenizer.json lacks")
    if len(tokenizer.encode("").ids) != 2 or tokenizer.get_vocab_size() - len(known) < FEWEST_SUBWORDS:
        raise ValueError("no subwords around a text, or no vocabulary")
    return tokenizer
