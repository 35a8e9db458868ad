"""The public corpora: how each is fetched, its classes, and what of it may enter a graph. See datasets/*.md."""

import hashlib
import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from email.parser import HeaderParser
from email.utils import parseaddr
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

from hetnet.cache_folders import cache_folder
from hetnet.errors import InputError, first_line
from hetnet.graph.table.cells import as_list, as_text, fold
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.files import read_text
from hetnet.io.folders.source import Source, documents, numbers
from hetnet.io.folders.text_corpora import classed_rows
from hetnet.io.tables import read_table
from hetnet.storage.atomic import replacing

logger = logging.getLogger("hetnet")

TIMEOUT = 60  # seconds without an answer
GITHUB = "https://raw.githubusercontent.com/"


@dataclass(frozen=True)
class Remote:
    """A file on the web, and the name that it has in the cache."""

    name: str
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The cached file, which is downloaded if it is absent or damaged. A failure leaves nothing behind."""
        path = cache_folder() / "datasets" / self.name
        if path.is_file() and _digest(path) == self.sha256:
            return path
        logger.info("Downloading %s", self.url)
        with replacing(path) as scratch:
            try:
                with urlopen(self.url, timeout=TIMEOUT) as answer, scratch.open("wb") as file:
                    shutil.copyfileobj(answer, file)
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"Can't download {self.url} ({first_line(error)}). Try again, or save it as {path} yourself."
                ) from error
            if (found := _digest(scratch)) != self.sha256:
                raise InputError(
                    f"{self.url} gave a file with the SHA-256 {found}, not {self.sha256}. "
                    "It was cut short or changed on the way. Try again, or from another network."
                )
        return path


AGNEWS = Remote(
    "agnews-test.csv",
    GITHUB + "mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/data/ag_news_csv/test.csv",
    "521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699",
)
REPOSITORIES = Remote(
    "github_data.parquet",
    GITHUB + "dylanhogg/awesome-python/e0c982e9b7971a493f71055c9353625cfb121443/github_data.parquet",
    "9ee3850b49bdbcd16d16d1ef0583786059668bf26df935bf9b00513aa70af098",
)

SECTIONS = {
    "politics": ("government", "military", "war"),
    "sports": ("basketball", "football", "athletes"),
    "business": ("stocks", "markets", "industries"),
    "technology": ("computer", "telescope", "software"),
}
CATEGORIES = {
    "llm": "large language models", "util": "utility", "ml": "machine learning", "data": "data",
    "agentic-ai": "agentic AI", "nlp": "natural language processing", "gis": "geospatial", "sim": "simulation",
    "ml-dl": "deep learning", "study": "study resources", "ml-ops": "machine learning operations", "web": "web",
    "math": "math and science", "diffusion": "diffusion text to image", "finance": "finance", "viz": "visualisation",
    "packaging": "packaging", "perf": "performance", "jupyter": "Jupyter", "testing": "testing", "term": "terminal",
    "pandas": "pandas", "time-series": "time series", "security": "security",
    "ml-interpretability": "machine learning interpretability", "template": "template",
    "ml-rl": "reinforcement learning", "crypto": "crypto and blockchain", "code-quality": "code quality",
    "typing": "typing", "profiling": "profiling", "gamedev": "game development", "graph": "graph",
    "debug": "debugging", "gui": "graphical user interface",
}  # fmt: skip
NEWSGROUPS = {
    ("comp", "computer"): {
        "comp.graphics": "graphics", "comp.os.ms-windows.misc": "Microsoft Windows",
        "comp.sys.ibm.pc.hardware": "IBM PC hardware", "comp.sys.mac.hardware": "Mac hardware",
        "comp.windows.x": "X Window System",
    },
    ("misc", "for sale"): {"misc.forsale": "for sale"},
    ("rec", "recreation"): {
        "rec.autos": "autos", "rec.motorcycles": "motorcycles", "rec.sport.baseball": "baseball",
        "rec.sport.hockey": "hockey",
    },
    ("sci", "science"): {
        "sci.crypt": "encryption", "sci.electronics": "electronics", "sci.med": "medicine", "sci.space": "space",
    },
    ("talk", "politics"): {
        "talk.politics.guns": "guns", "talk.politics.mideast": "Middle East", "talk.politics.misc": "general politics",
    },
    ("religion", "religion"): {
        "alt.atheism": "atheism", "soc.religion.christian": "Christian", "talk.religion.misc": "general religion",
    },
}  # fmt: skip
HEADERS = ("Subject", "From", "Organization")
# Headers that posts quote in their bodies, and that name the group.
LEAKING_HEADERS = re.compile(r"^\W*(Newsgroups|Xref|Followup-To|Path|[\w-]*Archive-name):.*\n?", re.M | re.I)


def agnews() -> Source:
    """The test split of AG News."""
    path = AGNEWS.fetch()
    labels, texts = classed_rows(read_text(path), path)
    # A backslash escapes a dollar sign, or stands for a line break.
    texts = [text.replace("\\$", "$").replace("\\", " ") for text in texts]
    ids, sections = numbers(len(texts)), list(SECTIONS)
    taxonomy = Taxonomy(Label(name, name, keywords=words) for name, words in SECTIONS.items())
    gold = {id: sections[int(label) - 1] for id, label in zip(ids, labels, strict=True)}
    return Source(documents(ids, texts), taxonomy, lambda: gold)


def github_python() -> Source:
    """Only what the owners wrote on GitHub is read: the curator's own topics and descriptions echo the label."""
    table = read_table(REPOSITORIES.fetch())
    table = table[table["_github_description"].map(as_text) != ""]
    texts = table["_reponame"] + "\n" + table["_github_description"].map(as_text)
    table = table[~(table["_repopath"].map(fold).duplicated() | texts.map(fold).duplicated())]  # some have moved
    docs = documents(
        table["_repopath"],
        texts[table.index],
        user=list(table["_organization"]),
        tag=[as_list(topics) for topics in table["_github_topics"]],
        language=list(table["_language"]),
    )
    taxonomy = Taxonomy(Label(id, name) for id, name in CATEGORIES.items())
    gold = dict(zip(docs["id"], table["category"], strict=True))
    return Source(docs, taxonomy, lambda: gold, metadata={"user": "global", "tag": "local", "language": "global"})


def newsgroups() -> Source:
    """Both splits of 20 Newsgroups. Of the headers, only the subject, the author and the organisation are kept."""
    from sklearn import datasets

    rows, gold = [], {}
    for split in ("train", "test"):
        try:
            posts = datasets.fetch_20newsgroups(data_home=cache_folder() / "datasets", subset=split)
        except OSError as error:
            raise InputError(f"scikit-learn can't fetch 20 Newsgroups ({first_line(error)}). Try again.") from error
        for number, (post, group) in enumerate(zip(posts.data, posts.target, strict=True)):
            head, _, body = post.partition("\n\n")
            headers = HeaderParser().parsestr(head)
            subject, sender, place = (" ".join(str(headers.get(name, "")).split()) for name in HEADERS)
            id, author = f"{split}-{number}", (parseaddr(sender)[1] or sender).lower()
            # In lists, so that no comma in a name is taken for a separator.
            rows.append((id, f"{subject}\n\n{LEAKING_HEADERS.sub('', body)}", [author], [place], split))
            gold[id] = posts.target_names[group]
    labels = [Label(*top) for top in NEWSGROUPS]
    labels += [Label(id, name, (top,)) for (top, _), groups in NEWSGROUPS.items() for id, name in groups.items()]
    table = pd.DataFrame(rows, columns=["id", "text", "author", "organization", "split"], dtype=object)
    return Source(table, Taxonomy(labels), lambda: gold, metadata={"author": "global", "organization": "global"})


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


CORPORA: dict[str, Callable[[], Source]] = {"agnews": agnews, "github_python": github_python, "20news": newsgroups}
