"""The options that several commands have, and the parsing of their values."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hetnet.errors import InputError


def column(help: str, *names: str) -> Any:
    """Declare an option whose value is a column's name."""
    return Option(*names, metavar="COL", help=help)


Docs = Annotated[
    Path,
    Argument(metavar="DOCS", help="CSV, TSV, JSON (Lines), Parquet, xlsx, text, a corpus folder or a graph file."),
]
Out = Annotated[Path, Option(metavar="FILE", help="Where to write: .csv, .tsv, .json, .jsonl, .parquet or .txt.")]
Labels = Annotated[str | None, Option(metavar="FILE|a,b,c", help="The classes: a labels file, or their names.")]
Target = Annotated[
    str | None, Option(metavar="TYPE", help="What to label: a node type of a graph file, or a column's values.")
]
Text = Annotated[list[str] | None, column("A column of text. Repeatable; by default 'text'.")]
Metadata = Annotated[list[str] | None, column("A column such as user or tags. Repeatable.")]
Global = Annotated[list[str] | None, column("Metadata that causes a document: user, product.", "--global")]
Local = Annotated[list[str] | None, column("Metadata that describes a document: tags.")]
Links = Annotated[str | None, column("The ids of the documents that each cites or answers.")]
Id = Annotated[str | None, column("The documents' ids; by default rows are numbered from 0.")]
Keep = Annotated[list[str] | None, column("A column to copy to the output. Repeatable.")]
Device = Annotated[str | None, Option(metavar="D", help="auto (the default), cpu, cuda or cuda:N.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="The folder that --save wrote.")]
MovedEncoder = Annotated[str | None, Option("--encoder", metavar="FOLDER", help="Where the model's encoder is now.")]
Examples = Annotated[list[Path] | None, Option(metavar="FILE", help="A table of 'label' and 'id' or text. Repeatable.")]
WeakLabels = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Labels that may be wrong: 'id', 'label', 'source'. Repeatable.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of files that aren't UTF-8, such as cp1252.")
]
Separators = Annotated[
    list[str] | None,
    Option("--separator", metavar="COL=SEP", help="What separates a column's values, or COL=none. Repeatable."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a report. It holds the documents' text.")]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Open a folder's pickle, which can run any code.")]
Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Encode and predict with Ray's workers.")]
Teacher = Annotated[
    str | None, Option(metavar="SPEC", help="A language model to consult: openai:MODEL, local or command:PROGRAM.")
]
Ask = Annotated[
    int, Option(metavar="N", help="The most documents that the teacher may label. With 0 it only describes.")
]
Agree = Annotated[float | None, Option(metavar="P", help="Stop asking once the labels agree with it on this share.")]
Show = Annotated[int, Option(metavar="N", help="How many documents it sees to describe the classes; 0 for none.")]
Journal = Annotated[Path | None, Option(metavar="FILE", help="Where to keep its answers; by default with the cache.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with scores between 0 and 1.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]


def pairs(given: list[str] | None, option: str, form: str) -> dict[str, str]:
    """Parse the `KEY=VALUE` arguments of a repeatable option. No key may have two values."""
    found: dict[str, str] = {}
    for pair in given or ():
        key, _, value = pair.partition("=")
        if not (key and value):
            raise InputError(f"Write {option} as {form}, not {pair!r}.")
        if found.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key!r} both {found[key]!r} and {value!r}. Keep one.")
    return found


def roles_of(metadata: list[str] | None, global_: list[str] | None, local: list[str] | None) -> dict[str, Any]:
    """Join the arguments of --metadata, --global and --local into the form that `hetnet.read` takes."""
    if both := set(global_ or []) & set(local or []):
        raise InputError(f"The column {both.pop()!r} is given as --global and as --local. Choose one.")
    return dict.fromkeys(metadata or []) | dict.fromkeys(global_ or [], "global") | dict.fromkeys(local or [], "local")


def separators_of(given: list[str] | None) -> dict[str, str | None]:
    """Parse the arguments of --separator into the form that `hetnet.read` takes."""
    named = {"none": None, "space": " ", "tab": "\t", "newline": "\n"}
    return {name: named.get(mark.lower(), mark) for name, mark in pairs(given, "--separator", "COL=SEP").items()}
