"""The budget, the journal and the cleaning of replies, whatever the teacher."""

import functools
import logging
import signal
import threading
import time

import pytest
from asking import NAMES, NAMING, describing, question, questions, truth
from hypothesis import given, settings, strategies as st

import hetnet
from hetnet.errors import InputError, TeacherError, TransientError
from hetnet.teachers import Consultation, Description, FunctionTeacher, as_teacher, check_teacher
from hetnet.teachers.replies import clean, offered_class, salvage

pytestmark = pytest.mark.usefixtures("cold_cache")


class Scripted(hetnet.Teacher):
    """Answers with a text's first word, but fails on the calls with these numbers."""

    identity = "scripted"

    def __init__(self, failing=(), error=None, concurrency=1):
        self.failing, self.concurrency, self.calls = failing, concurrency, []
        self.error, self.lock = error or TransientError("Busy.", wait=0), threading.Lock()

    def reply(self, request):
        with self.lock:
            self.calls.append(request)
            if len(self.calls) - 1 in self.failing:
                raise self.error
        if request["ask"] == "label":
            return {"label": request["document"]["text"].split()[0]}
        return {"name": "Pets", "description": "On animals."}


def run(teacher, budget, journal=None):
    """Ask in rounds, whose sizes depend on what is left."""
    asked, answers = questions(40), []
    with Consultation(teacher, budget, journal) as consultation:
        while consultation.left and not consultation.stopped:
            answers += consultation.label(asked[len(answers) :][: min(5, consultation.left)])
    return consultation, answers


@settings(max_examples=60)
@given(st.sets(st.integers(1, 24), max_size=8), st.integers(1, 20), st.sampled_from([1, 3]))
def test_the_budget_holds_and_a_second_run_is_the_same_and_free(tmp_path_factory, failing, budget, concurrency):
    journal = tmp_path_factory.mktemp("journal") / "answers"
    first, answers = run(teacher := Scripted(failing, concurrency=concurrency), budget, journal)
    assert len(teacher.calls) == budget - first.left <= budget
    assert all(answer in (right, None) for answer, right in zip(answers, truth(len(answers)), strict=True))
    second, again = run(teacher := Scripted(), budget, journal)
    assert second.recalled == first.paid
    if not first.stopped:
        assert (again, teacher.calls, second.left) == (answers, [], 0)


def test_an_outage_leaves_the_answers_so_far_and_the_next_run_asks_for_the_rest(caplog):
    first, answers = run(teacher := Scripted(range(7, 99)), 20)
    assert answers == [*truth(7), None, None, None] and len(teacher.calls) == 13
    assert first.stopped == "The teacher stopped after 7 answers. Busy." and first.stopped in caplog.text
    assert first.describe([describing()]) == first.label(questions(1)) == first.name([NAMING]) == [None]
    assert len(teacher.calls) == 13
    second, answers = run(Scripted(), 20)
    assert (answers, second.recalled, second.paid) == (truth(20), 7, 13)


def test_an_outage_that_uses_up_the_budget_is_not_held_against_the_next_run():
    assert run(Scripted(range(1, 99)), 4)[0].stopped
    assert run(Scripted(), 4)[1] == truth(4)


@pytest.mark.parametrize("error", [KeyError("x"), TransientError("Busy.", wait=0), TransientError("Busy.", wait=9999)])
def test_a_teacher_that_never_answers_raises(error):
    with pytest.raises(TeacherError, match="No answer from the teacher Scripted"):
        run(Scripted(range(99), error), 2)


def test_an_interrupted_run_keeps_the_answers_that_were_under_way():
    def slow(request):
        calls.append(request)
        if request == questions(4)[-1]:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        return "pets"

    calls, teacher = [], FunctionTeacher(slow, concurrency=3)
    with pytest.raises(KeyboardInterrupt):
        run(teacher, 20)
    assert run(teacher, 20)[0].recalled >= 4 and len(calls) == 20


def test_requests_beyond_the_budget_and_repeats_are_not_sent():
    consultation = Consultation(teacher := Scripted(), 3)
    assert consultation.label([question("cars")] * 2 + questions(3)) == ["cars", "cars", "pets", None, None]
    assert (len(teacher.calls), consultation.left) == (2, 0)
    assert consultation.describe([describing()]) == [Description("On animals.")]
    assert consultation.name([NAMING]) == [("Pets", "On animals.")]


def without(id):
    return {other: name for other, name in NAMES.items() if other != id}


@pytest.mark.parametrize(
    ("request_", "classes", "recalled"),
    [
        (question("pets", without("food"), by=["ann"]) | {"descriptions": ["Edited.", ""]}, NAMES, 1),
        (question("pets", without("cars"), tags=["x"]), NAMES, 1),
        (question("pets", without("pets"), by=["ann"]), NAMES, 0),
        (question("pets", without("food"), by=["bob"]), NAMES, 0),
        (question("pets", without("food"), by=["ann"]), NAMES | {"food": "Fish"}, 0),
        (question("pets", without("food"), by=["ann"]), NAMES | {"cats": "Cats"}, 0),
        (question("pets", NAMES, by=["ann"]), None, 1),
        (question("pets", NAMES | {"cats": "Cats"}, by=["ann"]), None, 0),
    ],
)
def test_which_questions_an_answer_is_recalled_for(request_, classes, recalled):
    Consultation(Scripted(), 1, classes=NAMES).label([question("pets", without("food"), by=["ann"])])
    (again := Consultation(Scripted(), 1, classes=classes)).label([request_])
    assert (again.recalled, again.paid) == (recalled, 1 - recalled)


def test_the_journal_survives_tearing_sharing_and_clearing_and_holds_no_text():
    one, other = Consultation(Scripted(), 9), Consultation(Scripted(), 9)
    asked = [question("pets zebra", by=["annabel"]), question("unknown zebra"), question("cars zebra")]
    one.label(asked[:1])
    with one.journal.path.open("ab") as file:
        file.write(b'\n{"key": "\xc3')
    other.label(asked[1:2])
    one.label(asked[2:])
    hetnet.clear_cache()
    again = Consultation(Scripted(), 9)
    assert again.label(asked) == ["pets", None, "cars"] and again.paid == 0
    assert not any(word in one.journal.path.read_bytes() for word in (b"zebra", b"annabel", b"unknown"))


def test_nothing_is_sent_unless_it_can_be_kept(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Can't write the teacher's journal"):
        run(teacher := Scripted(), 1, tmp_path / "file" / "journal")
    assert not teacher.calls


def test_functions_are_told_apart_by_their_code_and_what_they_read():
    def defined(source):
        exec(source, scope := {"__name__": "mine", "functools": functools})
        return as_teacher(scope["f"]).identity

    sources = [
        "f = lambda r: 'pets'",
        "f = lambda r: 'cars'",
        *(f"A = {{'x': {n}}}\nf = lambda r: A" for n in (1, 2)),
        *(f"def g(): return {n}\nf = lambda r: g()" for n in (1, 2)),
        *(f"f = (lambda a: lambda r: a)({n})" for n in (1, 2)),
        *(f"f = functools.partial(lambda a, r: a, {n})" for n in (1, 2)),
        *(f"f = functools.cache(lambda r: {n})" for n in (1, 2)),
        *(f"class C:\n def m(self, r): return self.a\nc = C()\nc.a = {n}\nf = c.m" for n in (1, 2)),
        *(f"import numpy\nA = numpy.arange({n})\nf = lambda r: A" for n in (1, 2)),
    ]
    identities = list(map(defined, sources))
    assert len(set(identities)) == len(sources) and identities == list(map(defined, sources))


def test_the_notice_says_what_goes_where(caplog):
    caplog.set_level(logging.INFO, "hetnet")
    consultation = Consultation(teacher := Scripted(), 50)
    consultation.announce([describing(id, ["one", "two"]) for id in NAMES], [question("x" * 4000, by=["ann"])])
    assert caplog.messages == [
        "Sending to the teacher Scripted: the names of 3 classes and the text of 2 documents, to describe the classes; "
        "the text of up to 50 documents to label, with class names and at most their 'by'. "
        "That is about 52,000 tokens."
    ]
    assert not teacher.calls


@pytest.mark.parametrize(
    ("answer", "id"),
    [
        *((answer, "pets") for answer in ("pets", " PETS.", '"cats and dogs"', "**Pets**", ["pets"])),
        *((answer, None) for answer in ("birds", "", None, True, 3.5, {}, ["pets", "cars"], "not pets", "twin")),
        (7, "7"),
    ],
)
def test_an_answer_names_one_offered_class(answer, id):
    assert offered_class(question("", NAMES | {"7": "Twin", "8": "Twin"}), answer) == id


def test_unusable_parts_of_a_description_are_left_out():
    shown = "Our old dog Rex bit the postman at number twelve again this morning."
    reply = {
        "description": "Cats and dogs.",
        "keywords": ["1. Cat", "cat", 5, "Here are some words that you may like", "keyword 2", "motoring", "vet bill."],
        "documents": ["A cat purrs.", "a cat purrs", None, f"Oh! {shown[4:]}", "dog " * 9, "I'm sorry, but I can't."],
    }
    cleaned = clean(describing(documents=[shown]), reply)
    assert cleaned == {"description": "", "keywords": ["Cat", "vet bill"], "documents": ["A cat purrs."]}
    assert clean(describing(), {"keywords": "cat, dog", "documents": 3})["keywords"] == ["cat", "dog"]
    assert Consultation(lambda _: "No.").describe([describing()]) == [None]


def test_json_that_is_cut_anywhere_keeps_only_whole_values():
    whole = '```json\n{"description": "On \\"pets\\" {}.", "keywords": ["cat", "dog"]}\n```'
    found = {repr(salvage(whole[:end])) for end in range(len(whole))}
    start = {"description": 'On "pets" {}.'}
    assert found == set(map(repr, [{}, start, start | {"keywords": ["cat"]}, start | {"keywords": ["cat", "dog"]}]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("opnai:gpt", "Did you mean 'openai'"),
        ("openai:", "names no model"),
        ("openai:gpt", "Set OPENAI_API_KEY"),
        ("openai:gpt@localhost:8000", "isn't a web address"),
        ("openai:http://localhost:8000", "in place of its model"),
        ("command:", "names no program"),
        ("command:no-such-program --key x", "Can't find the teacher's program 'no-such-program'"),
        ("command:'open", "quotes"),
        ("local:./missing", "isn't a folder"),
        (Scripted, "Give an instance"),
        (3, "of type int"),
    ],
)
def test_a_wrong_spec_is_refused(spec, message, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match=message):
        check_teacher(spec)
