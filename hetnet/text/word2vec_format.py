"""Word vectors from the text files of word2vec, fastText and GloVe. These are large, so they are streamed."""

import gzip
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hetnet.errors import InputError, first_line

HEADER = re.compile(r"(\d+) (\d+)")
REMEDY = "Give a text file with a word and its numbers on each line."


def vector_lines(path: str | os.PathLike[str]) -> Iterator[tuple[str, str]]:
    """Each word, and its numbers as text. The header is optional, and a word may hold spaces."""
    lines = _lines(Path(os.path.expanduser(path)))
    first = next(lines, (1, ""))
    header = HEADER.fullmatch(first[1])
    dim, count = int(header[2]) if header else first[1].count(" "), 0
    for number, line in lines if header else chain([first], lines):
        spaces = line.count(" ")
        if not 0 < dim <= spaces:
            wanted = f"{dim} numbers" if dim else "numbers"
            raise InputError(f"Line {number:,} of {path} isn't a word and {wanted}: {line[:30]!r}. {REMEDY}")
        *word, numbers = line.split(" ", spaces - dim + 1)
        if not count:
            parse_vector(path, word[0], numbers)
        count += 1
        yield " ".join(word), numbers
    if header and count < max(int(header[1]), 1):
        raise InputError(f"{path} holds {count:,} vectors, but its first line says {header[1]}. Get the whole file.")


def has_header(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as word2vec's do."""
    return bool(HEADER.fullmatch(next(_lines(Path(path)), (1, ""))[1]))


def parse_vector(path: str | os.PathLike[str], word: str, numbers: str) -> NDArray[np.float32]:
    """The numbers of one line."""
    try:
        vector = np.array(numbers.split(" "), dtype=np.float32)
    except ValueError:
        vector = np.array([np.nan], dtype=np.float32)
    if not np.isfinite(vector).all():
        raise InputError(f"The vector of {word[:30]!r} in {path} isn't numbers: {numbers[:30]!r}. {REMEDY}")
    return vector


def read_word_vectors(path: str | os.PathLike[str], words: Sequence[str]) -> NDArray[np.float32]:
    """A row for each of these lower-case words, zeros if the file lacks it.

    A word takes its own vector or else the first one in another letter case. `word:rye`, as
    `write_vectors` spells it, counts as `rye`.
    """
    rows, dim = {word: row for row, word in enumerate(words)}, 0
    found: dict[int, tuple[bool, NDArray[np.float32]]] = {}
    for name, numbers in vector_lines(path):
        dim, name = dim or numbers.count(" ") + 1, unicodedata.normalize("NFKC", name.removeprefix("word:"))
        row, exact = rows.get(name.lower()), name in rows
        if row is not None and (row not in found or exact > found[row][0]):
            found[row] = exact, parse_vector(path, name, numbers)
    vectors = np.zeros((len(words), dim), dtype=np.float32)
    for row, (_, vector) in found.items():
        vectors[row] = vector
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if ".bin" in path.suffixes[-2:]:
        raise InputError(f"{path} is in a binary format. Save it as text: gensim's save_word2vec_format does.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # word2vec cuts long words in the middle of a character.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, start=1):
                if line := line.replace("\t", " ").rstrip():
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Can't read the vectors in {path}: {reason}. Check the path and the file.") from error
