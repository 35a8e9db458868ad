"""How long a teacher takes to describe a corpus's classes and to label a document, and how often it is right.

python -m benchmarks.speed.teacher CORPORA twitter_airline arxiv_citations [--teacher local] [--ask 20] [--show]

The journal is a temporary one unless `--journal` is given, so every answer is computed. The first request, which loads
a local model, is timed apart. The first question's time includes the prefix that all questions share.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import tasks
from benchmarks.corpora import hardware
from hetnet.teachers import Consultation, LocalTeacher, Request, Teacher, as_teacher
from hetnet.teachers.local import DEFAULT_TEACHER

SAMPLES = 12


def timed[Result](what: str, work: Callable[[], Result], count: int = 1) -> Result:
    """Do the work, and print its time for each of `count` items."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = (time.perf_counter() - wall) / count, (time.process_time() - cpu) / count
    print(f"{what}: {wall:.2f} s ({cpu:.2f} s of CPU time)", flush=True)
    return result


def measure(teacher: Teacher, task: tasks.Task, ask: int, journal: Path | None, show: bool) -> None:
    """Describe every leaf, then label random documents from the class names."""
    names = {label["id"]: label["name"] for label in task.classes if label["id"] in task.leaves}
    docs = task.docs[task.docs.leaf.notna()].sample(SAMPLES + ask, random_state=0)
    siblings = [{"id": id, "name": name} for id, name in names.items()]
    shared = {"ask": "describe", "siblings": siblings, "documents": list(docs.text[:SAMPLES])}
    describing = [shared | {"class": own} for own in siblings]
    questions = [question(text, names) for text in docs.text[SAMPLES:]]
    consultation = Consultation(teacher, ask, journal, classes=names)
    described = timed("  describing, a class", lambda: consultation.describe(describing), len(names))
    if show:
        print(*(f"    {name}: {about}" for name, about in zip(names.values(), described, strict=True)), sep="\n")
    answers = timed("  the first question", lambda: consultation.label(questions[:1]))
    answers += timed("  each other question", lambda: consultation.label(questions[1:]), max(ask - 1, 1))
    right = (docs.leaf[SAMPLES:] == answers).sum()
    print(f"  {sum(map(bool, described))} of {len(names)} classes described; {right} of {ask} labels right")


def question(text: str, names: dict[str, str]) -> Request:
    """The request to label one text."""
    return {"ask": "label", "document": {"text": text}, "classes": list(names), "names": list(names.values())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--teacher", default=f"local:{DEFAULT_TEACHER}")
    parser.add_argument("--precision", default="auto", help="of a local model")
    parser.add_argument("--ask", type=int, default=20)
    parser.add_argument("--journal", action="store_true", help="use the default journal")
    parser.add_argument("--show", action="store_true", help="print the descriptions")
    args = parser.parse_args()
    print(hardware())
    teacher = as_teacher(args.teacher)
    if isinstance(teacher, LocalTeacher):
        teacher.precision = args.precision
        timed("loading", lambda: teacher.reply(question("A test.", {"a": "a", "b": "b"})))
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.names:
            print(name)
            journal = None if args.journal else Path(scratch, "journal.jsonl")
            measure(teacher, tasks.load(args.corpora / name), args.ask, journal, args.show)
    teacher.close()
