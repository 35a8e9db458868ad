"""A program as the teacher, and the ways in which it can go wrong."""

import sys

import psutil
import pytest
from asking import questions, truth

from hetnet.errors import TeacherError
from hetnet.teachers import CommandTeacher, Consultation, command

PROGRAM = """
import json, sys, time
for line in sys.stdin:
    label, _, number = json.loads(line)["document"]["text"].split()
    {fault}
    print(json.dumps({{"label": label}}))
"""


@pytest.fixture
def ask(tmp_path, cold_cache, monkeypatch):
    for name in ("SECONDS_TO_EXIT", "FIRST_PATIENCE", "LEAST_PATIENCE"):
        monkeypatch.setattr(command, name, 0.3)

    def run(fault="pass", *arguments, budget=4, timeout=30):
        (script := tmp_path / "my teacher.py").write_text(PROGRAM.format(fault=fault))
        teacher = CommandTeacher([sys.executable, "-S", script, *arguments], timeout=timeout)
        with Consultation(teacher, budget) as consultation:
            answers = consultation.label(questions(4))
        assert not [child for child in psutil.Process().children() if str(script) in child.cmdline()]
        return consultation, answers

    return run


@pytest.mark.parametrize(
    "noise", ["print('Thinking')", "print('{\"level\": 1}\\n')", "print('x' * 200_000, file=sys.stderr)"]
)
def test_other_output_is_passed_over(ask, noise):
    assert ask(noise)[1] == truth(4)


@pytest.mark.parametrize("junk", ["Oops", '{"label": "ca', '{"label": "birds"}'])
def test_junk_for_one_reply_shifts_no_other(ask, junk):
    consultation, answers = ask(f"if number == '1': print({junk!r}); continue")
    assert answers == ["pets", None, "food", "pets"] and not consultation.stopped


def test_a_program_that_dies_leaves_its_answers_and_last_words(ask, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "very-secret")
    consultation, answers = ask("if number == '2': sys.exit('No credit on very-secret')")
    assert answers == [*truth(2), None, None]
    assert consultation.stopped.endswith("It ended with status 1, after printing 'No credit on ***'.")


def test_a_program_that_hangs_is_ended(ask):
    consultation, answers = ask("if number == '2': time.sleep(60)", timeout=1)
    assert answers == [*truth(2), None, None] and "no reply within 1 seconds" in consultation.stopped


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1 / 0", "ZeroDivisionError"), ("print('Hi'); continue", "printed 'Hi'"), ("print('{')", "several lines")],
)
def test_a_program_that_never_answers_raises(ask, fault, message):
    with pytest.raises(TeacherError, match=f"No answer from the program python.* my teacher.py.*{message}"):
        ask(fault)


def test_an_edit_makes_another_teacher_and_a_growing_log_does_not(ask, tmp_path):
    files, logs = [tmp_path / "calls.txt", tmp_path / "prompt.txt"], "open(sys.argv[1], 'a').write(number)"
    files[1].write_text("Be brief.")
    assert [ask(logs, *files, budget=budget)[0].paid for budget in (3, 3, 4)] == [3, 0, 1]
    assert ask(logs + " # edited", *files)[0].paid == 4
    files[1].write_text("Be right.")
    assert ask(logs, *files)[0].paid == 4
