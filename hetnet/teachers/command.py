"""A program as a teacher, which reads a JSON request a line and writes a JSON reply a line."""

import json
import logging
import os
import shlex
import shutil
import subprocess
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil
from xxhash import xxh3_128_hexdigest

from hetnet.errors import InputError, TeacherError, TransientError
from hetnet.teachers.base import Reply, Request, Teacher
from hetnet.teachers.identity import digest
from hetnet.teachers.journal import journal_folder
from hetnet.teachers.replies import salvage
from hetnet.teachers.secrets import without_secrets

logger = logging.getLogger("hetnet")

REPLY_KEYS = {"label", "description", "keywords", "documents", "name", "error"}
LARGEST_HASHED = 1 << 24  # bytes; a larger file is known by its size and time
SECONDS_TO_EXIT = 2
# A line that isn't JSON may precede the reply or stand in its place. These are the seconds that the first reply may
# follow it by, and the least for later ones.
FIRST_PATIENCE, LEAST_PATIENCE = 30.0, 2.0
PROTOCOL = "It must print each reply as one line of JSON and flush it, and print anything else to standard error."


class CommandTeacher(Teacher):
    """A program that speaks JSON lines. It starts at the first request, and runs without a shell.

    Args:
        command: The program and its arguments, as a list or quoted as for a shell.
        timeout: The seconds that one reply may take.
    """

    def __init__(self, command: str | Sequence[str | os.PathLike[str]], *, timeout: float = 300) -> None:
        try:
            words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
        except ValueError as error:
            raise InputError(f"Can't read the teacher's command: {str(error).lower()}. Check its quotes.") from None
        self.words, self.timeout = [os.path.expanduser(word) for word in words], timeout
        if not self.words:
            raise InputError("The teacher names no program. Write it as in 'command:python teacher.py'.")
        if not shutil.which(program := self.words[0]):
            if os.path.isfile(program):
                remedy = f"Make it executable and give its path, or name its interpreter: 'command:python {program}'."
                raise InputError(f"The teacher's program {program!r} can't be run as it is. {remedy}")
            raise InputError(f"Can't find the teacher's program {program.partition('=')[0]!r}. Check its path.")
        self._program: _Program | None = None
        self._slowest: float | None = None

    @property
    def destination(self) -> str:
        scripts = list(filter(os.path.isfile, self.words[1:]))[:1]  # Other arguments may be keys.
        return "the program " + " ".join(Path(word).name for word in (self.words[0], *scripts))

    @property
    def identity(self) -> str:
        """The command and the contents of the files that it names, but for those that it writes, such as a log."""
        files = self._files()
        with suppress(OSError, ValueError):
            files = {name: files.get(name, "") for name in json.loads(self._inputs_note().read_bytes())}
        return digest(self.words, sorted(files.values()))

    def reply(self, request: Request) -> Reply:
        if self._slowest is not None:
            return self._exchange(request)
        before = self._files()
        reply = self._exchange(request)
        inputs = [name for name, content in self._files().items() if before.get(name) == content]
        with suppress(OSError):
            journal_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._inputs_note().open("x") as note:
                json.dump(inputs, note)
        return reply

    def close(self) -> None:
        if self._program:
            self._program.end()
        self._program = None

    def _files(self) -> dict[str, str]:
        """A hash of each file that the command names, by its argument's place."""
        found = {}
        for place, word in enumerate([shutil.which(self.words[0]) or "", *self.words[1:]]):
            path = Path(word.partition("=")[2] if word.startswith("-") else word)
            with suppress(OSError, ValueError):
                if path.is_file() and path.suffix != ".log" and (stat := path.stat()).st_size:
                    small = stat.st_size <= LARGEST_HASHED
                    content = xxh3_128_hexdigest(path.read_bytes()) if small else (stat.st_size, stat.st_mtime_ns)
                    found[str(place)] = digest(place, content)
        return found

    def _inputs_note(self) -> Path:
        """Lists the files that were there before the command's first reply ever, and that it left as they were."""
        return journal_folder() / f"{digest(self.words, os.getcwd())}.inputs"

    def _exchange(self, request: Request) -> Reply:
        program = self._program = self._program or _Program(self.words)
        while not program.lines.empty():
            if (line := program.lines.get()) is None:
                raise TeacherError(program.obituary())
            if _parsed(line) is not None:
                raise TeacherError(f"It printed two replies to one request. {PROTOCOL}")
        program.requests.put(json.dumps(request))
        start, junk = time.monotonic(), None
        deadline = start + self.timeout
        with suppress(Empty):
            while (left := deadline - time.monotonic()) > 0:
                if (line := program.lines.get(timeout=left)) is None:
                    raise TeacherError(program.obituary())
                if (reply := _parsed(line)) is not None:
                    self._slowest = max(self._slowest or 0, time.monotonic() - start)
                    if reply.get("error"):
                        raise TransientError(f"It replied with the error {_quoted(str(reply['error']))}.")
                    return reply
                patience = FIRST_PATIENCE if self._slowest is None else max(LEAST_PATIENCE, 5 * self._slowest)
                junk, deadline = line, min(start + self.timeout, time.monotonic() + patience)
        self.close()  # A late reply would be taken for that to the next request.
        if junk is None:
            raise TeacherError(f"It gave no reply within {self.timeout:g} seconds. {PROTOCOL}")
        message = f"It printed {_quoted(junk)} in place of a reply. {PROTOCOL}"
        raise TeacherError(message) if self._slowest is None else TransientError(message, wait=0)


class _Program:
    """A running program, with a thread for each pipe so that none of them can block a request beyond its time."""

    def __init__(self, words: list[str]) -> None:
        pipe = subprocess.PIPE
        try:  # A Python program then needn't flush its replies.
            environment = os.environ | {"PYTHONUNBUFFERED": "1"}
            self.process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        except OSError as error:
            raise TeacherError(f"It can't be started: {error.strerror}. Check its first line.") from error
        self.requests: SimpleQueue[str | None] = SimpleQueue()
        self.lines: SimpleQueue[str | None] = SimpleQueue()
        self.last_words: deque[str] = deque(maxlen=1)
        self.threads = [threading.Thread(target=job, daemon=True) for job in (self._write, self._read, self._listen)]
        for thread in self.threads:
            thread.start()

    def obituary(self) -> str:
        """How the program ended."""
        self.end()
        self.threads[-1].join(SECONDS_TO_EXIT)
        said = f", after printing {_quoted(self.last_words[0])}" if self.last_words else ""
        return f"It ended with status {self.process.returncode}{said}."

    def end(self) -> None:
        """Close the program's input, and kill it and its children unless it then ends."""
        self.requests.put(None)
        try:
            self.process.wait(SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()
            self.process.wait()

    def _write(self) -> None:
        assert self.process.stdin
        with suppress(OSError), self.process.stdin as pipe:
            for request in iter(self.requests.get, None):
                pipe.write(f"{request}\n".encode())
                pipe.flush()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            for line in pipe:
                if text := line.decode("utf-8-sig", "replace").strip():
                    self.lines.put(text)
        self.lines.put(None)

    def _listen(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            for line in pipe:
                if text := line.decode(errors="replace").strip():
                    self.last_words.append(text)
                    if logger.isEnabledFor(logging.DEBUG):
                        logger.debug("The teacher says: %s", without_secrets(text))


def _parsed(line: str) -> Reply | None:
    """The reply on a line, or None if the line is other output. A reply that is cut short holds what is whole."""
    if line == "{":
        raise TeacherError(f"It spreads its replies over several lines. {PROTOCOL}")
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = salvage(line) if line.startswith('{"') else line.encode()
    if isinstance(value, dict):
        return value if not value or REPLY_KEYS & value.keys() else None
    return {"label": value} if value is None or isinstance(value, str) else None


def _quoted(text: str) -> str:
    return repr(without_secrets(text)[:200])
