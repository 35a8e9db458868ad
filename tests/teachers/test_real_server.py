"""The `openai:` teacher against a real compatible server, which `make server-check` starts."""

import os
import socket
import time
from urllib.parse import urlsplit

import pytest
from asking import NAMES, describing, question

from hetnet.teachers import Consultation, OpenAITeacher

SERVER = os.environ.get("HETNET_TEST_SERVER", "")


class Watched(OpenAITeacher):
    def reply(self, request):
        self.seen.append(reply := super().reply(request))
        return reply


@pytest.mark.skipif(not SERVER, reason="needs HETNET_TEST_SERVER=MODEL@URL")
def test_a_real_server_takes_every_request_and_a_second_run_sends_none(cold_cache):
    model, url = SERVER.split("@", 1)
    for _ in range(300):  # It may still be loading its model.
        with socket.socket() as probe:
            if not probe.connect_ex((urlsplit(url).hostname, urlsplit(url).port)):
                break
        time.sleep(1)
    teacher = Watched(model, url, options={"max_completion_tokens": 24})
    asked = [question(text) for text in ("My cat and my dog play.", "The engine stalls.", "Boil the pasta.")]
    teacher.seen, runs = [], []
    for _ in range(2):
        with Consultation(teacher, 5) as consultation:
            runs.append((consultation.describe([describing()]), consultation.label(asked), consultation.left))
        assert not consultation.stopped
    assert len(teacher.seen) == consultation.recalled == 4 and runs[0] == runs[1]
    assert any(teacher.seen) and set(runs[0][1]) <= {*NAMES, None} and consultation.left == 2
