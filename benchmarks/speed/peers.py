"""What one would run in place of `hetnet classify`, each with its library's defaults.

python -m benchmarks.speed.peers cosine|setfit|zero-shot|bertopic DOCS.jsonl NAME,NAME,... OUT.jsonl
"""

import json
import sys
import time
from pathlib import Path

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def cosine(texts: list[str], names: list[str]) -> list[str]:
    """The nearest class name by sentence-transformers."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(ENCODER)
    return [names[i] for i in model.similarity(model.encode(texts), model.encode(names)).argmax(1).tolist()]


def setfit(texts: list[str], names: list[str]) -> list[str]:
    """SetFit's zero-shot recipe: it trains on eight templated sentences a class."""
    from setfit import SetFitModel, Trainer, TrainingArguments, get_templated_dataset

    model = SetFitModel.from_pretrained(ENCODER)
    sentences = get_templated_dataset(candidate_labels=names, sample_size=8)
    Trainer(model, TrainingArguments(save_strategy="no", report_to="none"), sentences).train()
    return [names[i] for i in model.predict(texts).tolist()]


def zero_shot(texts: list[str], names: list[str]) -> list[str]:
    """The transformers pipeline with its default model. It prints the seconds that it took once loaded."""
    from transformers import pipeline

    classifier, start = pipeline("zero-shot-classification", "facebook/bart-large-mnli"), time.perf_counter()
    said = [result["labels"][0] for result in classifier(texts, names)]
    print(time.perf_counter() - start)
    return said


def bertopic(texts: list[str], _: list[str]) -> list[str]:
    """The name of each text's topic. BERTopic takes no classes, so it stands in for `hetnet discover`."""
    from bertopic import BERTopic

    model = BERTopic(embedding_model=ENCODER).fit(texts)
    return [model.topic_labels_[topic] for topic in model.topics_]


PEERS = {"cosine": cosine, "setfit": setfit, "zero-shot": zero_shot, "bertopic": bertopic}

if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    peer, source, classes, out = sys.argv[1:]
    with open(source, encoding="utf-8") as lines:
        chosen = PEERS[peer]([json.loads(line)["text"] for line in lines], classes.split(","))
    Path(out).write_text("".join(json.dumps({"name": name}) + "\n" for name in chosen), encoding="utf-8")
