"""The peer: sentence-transformers with its defaults, and the nearest class name.

python benchmarks/nearest_name.py DOCS.jsonl NAME,NAME,... OUT.jsonl
"""

import json
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer

source, classes, out = sys.argv[1:]
names = classes.split(",")
with open(source, encoding="utf-8") as lines:
    texts = [json.loads(line)["text"] for line in lines]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
nearest = model.similarity(model.encode(texts), model.encode(names)).argmax(1)
Path(out).write_text("".join(json.dumps({"name": names[i]}) + "\n" for i in nearest), encoding="utf-8")
