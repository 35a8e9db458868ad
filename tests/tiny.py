"""Transformers small enough to build in a test."""

import string

import torch
from planted import LETTERS, TREE

LANGUAGE_METHODS = ("conwea", "lotclass", "xclass", "taxoclass", "ltrn")
NAMES = list(dict.fromkeys(name for path in TREE for name in path.split(" > ")))
TOPICAL = [f"{name}{number or ''}".translate(LETTERS) for name in NAMES for number in range(12)]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", *TOPICAL, *string.ascii_lowercase]
PIECES += [f"##{letter}" for letter in string.ascii_lowercase] + [f"w{n}".translate(LETTERS) for n in range(150)]
SIZES = {"vocab_size": len(PIECES), "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
DEBERTA = {
    "relative_attention": True,
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 32,
}


def save(model, folder):
    from transformers import BertTokenizer

    model.save_pretrained(folder)
    BertTokenizer(vocab={piece: index for index, piece in enumerate(PIECES)}).save_pretrained(folder)
    return str(folder)


def random_model(kind="bert", head="AutoModelForMaskedLM", **options):
    import transformers

    sizes = {"hidden_dim": 64} if kind == "distilbert" else {"intermediate_size": 64}
    sizes |= SIZES | {"max_position_embeddings": 64, "pad_token_id": 0} | (DEBERTA if kind == "deberta-v2" else {})
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **sizes | options)
        return getattr(transformers, head).from_config(config).eval()


@torch.no_grad()
def planted_model(folder):
    """A masked LM that knows the planted corpus: a class's words are near each other, and stand in for each other."""
    model = random_model()
    vectors = torch.randn(len(PIECES), 32, generator=torch.Generator().manual_seed(0))
    first = PIECES.index(TOPICAL[0])
    vectors[first : first + len(TOPICAL)] *= 0.4
    vectors[first : first + len(TOPICAL), : len(NAMES)] += 5 * torch.eye(len(NAMES)).repeat_interleave(12, 0)
    # Half of a class's words are close synonyms of its name; the others only go with them.
    close = torch.eye(len(NAMES)).repeat_interleave(12, 0) * (torch.arange(len(TOPICAL)) % 12 < 6)[:, None]
    vectors[first : first + len(TOPICAL), len(NAMES) : 2 * len(NAMES)] += 4 * close
    attention = model.bert.encoder.layer[0].attention  # mixes in the mean of the text
    attention.self.value.weight.copy_(torch.eye(32))
    attention.output.dense.weight.copy_(torch.eye(32))
    model.bert.embeddings.word_embeddings.weight.copy_(vectors)
    model.cls.predictions.transform.dense.weight.copy_(torch.eye(32))
    return save(model, folder)


def small_options(method, encoder):
    """Options that fit a method to a tiny model."""
    tuned = {"encoder": encoder, "layers": 1, "least_steps": 20}
    return {
        "conwea": {"encoder": encoder, "dim": 16, "rounds": 3, "batch": 16, "rate": 0.01},
        "lotclass": tuned | {"substitutes": 6, "vocabulary": 6, "matches": 4},
        "xclass": tuned | {"words": 10},
        "taxoclass": tuned,
        "ltrn": tuned | {"graph_steps": 50, "neighbours": 10},
    }.get(method, {})
