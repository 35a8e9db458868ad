"""A chat model behind OpenAI's API, or behind any server that is compatible with it."""

import email.utils
import json
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from hetnet.errors import InputError, TeacherError, TransientError, check_count
from hetnet.teachers import prompts
from hetnet.teachers.base import BYTES_PER_TOKEN, Reply, Request, Teacher
from hetnet.teachers.endpoint import Endpoint
from hetnet.teachers.identity import digest
from hetnet.teachers.replies import salvage
from hetnet.teachers.secrets import without_secrets

LONGEST_REPLY = {"label": 256, "name": 256, "describe": 2048}  # tokens
THINKING = 16_000  # more tokens, for a model that turns out to reason first
# The parameters that hetnet can do without, and the words by which a server refuses each.
OPTIONAL = {
    "response_format": r"response.format|json.schema|structured.output|grammar",
    "temperature": r"temperature",
    "max_completion_tokens": r"max_completion_tokens|max_tokens",
    "store": r"\bstore\b",
}
FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt", re.IGNORECASE)
THOUGHTS = re.compile(r"^.*</think>|^\s*<think>.*", re.DOTALL)


class OpenAITeacher(Teacher):
    """A chat model at OpenAI, or on a compatible server such as Ollama, vLLM or llama.cpp. Needs the extra `openai`.

    Args:
        model: The model's name on that server.
        base_url: The server, as in `http://localhost:11434/v1`. By default `OPENAI_BASE_URL`, or else OpenAI.
        api_key: By default `OPENAI_API_KEY` for the default server, and `HETNET_TEACHER_KEY` for any other.
        concurrency: The most requests that are under way at once.
        timeout: The seconds that one reply may take.
        options: More fields for each request, such as `{"reasoning_effort": "low"}`.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        concurrency: int = 4,
        timeout: float = 300,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if not model:
            raise InputError("The teacher names no model. Write it as openai:MODEL, or as openai:MODEL@URL.")
        if "://" in model:
            raise InputError("The teacher has a URL in place of its model. Write it as openai:MODEL@URL.")
        if not find_spec("openai"):
            raise InputError("This teacher needs the package openai. Install it with: pip install 'hetnet[openai]'")
        check_count(concurrency, "concurrency")
        self.model, self.concurrency, self.timeout, self.options = model, concurrency, timeout, dict(options or {})
        self._endpoint = Endpoint(base_url, api_key)
        self._client: Any = None
        self._opening = threading.Lock()
        self._refused: set[str] = set()
        self._answered = self._thinks = False

    @property
    def destination(self) -> str:
        return f"{self.model} at {self._endpoint.url}"

    @property
    def identity(self) -> str:
        return digest("openai", self.model, self._endpoint.url, self.options)

    def tokens(self, request: Request) -> int:
        return sum(len(message["content"].encode()) for message in prompts.messages(request)) // BYTES_PER_TOKEN

    def reply(self, request: Request) -> Reply:
        import openai

        form = {"name": request["ask"], "strict": True, "schema": prompts.schema(request)}
        thinks = self._thinks
        wanted = {
            "response_format": {"type": "json_schema", "json_schema": form},
            "temperature": 0,
            "max_completion_tokens": LONGEST_REPLY[request["ask"]] + THINKING * thinks,
            "store": False,  # Otherwise the account's settings decide whether OpenAI keeps the documents.
        }
        optional = {name: value for name, value in wanted.items() if name not in self._refused}
        headers = dict.fromkeys(self._endpoint.withheld_headers(), openai.omit)
        try:
            response = self._open().chat.completions.with_raw_response.create(
                model=self.model,
                messages=prompts.messages(request),
                extra_body=self.options,
                extra_headers=headers | {"Authorization": self._endpoint.authorization or openai.omit},
                **optional,
            )
        except openai.APITimeoutError:
            raise TransientError(f"It gave no reply within {self.timeout:g} seconds.") from None
        except openai.APIConnectionError as error:
            cause = self._quoted(str(error.__cause__ or error))
            if self._answered or type(error.__cause__).__name__ != "ConnectError":
                raise TransientError(f"The connection failed with {cause}.") from None
            raise TeacherError(
                f"The connection failed with {cause}. Check the URL, and that the server runs."
            ) from None
        except openai.APIStatusError as error:
            if error.status_code == 400 and FILTERED.search(error.response.text):
                return {}
            raise self._failure(error.response, list(optional)) from None
        return self._read(response.text, request, thinks)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _open(self) -> Any:
        import openai

        with self._opening:
            self._client = self._client or openai.OpenAI(
                base_url=self._endpoint.url,
                api_key="unused",  # Each request has its own header.
                default_query=self._endpoint.query,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 10)),
                max_retries=0,  # The budget must count them.
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False
                ),  # Text goes only where the user was told.
            )
            return self._client

    def _read(self, body: str, request: Request, thinks: bool) -> Reply:
        """The reply in a completion. A refusal or other prose is an answer too, with nothing usable in it."""
        try:
            choice = json.loads(body)["choices"][0]
            content = choice["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TransientError(f"It sent {self._quoted(body)} in place of a chat completion.") from None
        self._answered = True
        text = THOUGHTS.sub("", text).strip()
        if not text and choice.get("finish_reason") == "length" and not thinks:
            self._thinks = True
            raise TransientError("It used up its tokens before it answered.", wait=0)
        return salvage(text) or ({"label": text} if request["ask"] == "label" else {})

    def _failure(self, response: Any, optional: list[str]) -> TeacherError:
        """What an error status means. If the server refuses a parameter, later requests go without it."""
        status, text = response.status_code, response.text
        said = f"It answered {status}: {self._quoted(_message(text))}."
        if status in (401, 403):
            return TeacherError(f"{said} Check the key, which is read from {self._endpoint.variable}.")
        if status in (404, 405) or status < 400:
            return TeacherError(f"{said} Check the model's name and the URL, which usually ends in /v1.")
        if status == 402 or "insufficient_quota" in text:
            return TeacherError(f"{said} Check the account's credit.")
        if status in (400, 422, 500, 501):
            refused = [name for name in optional if re.search(OPTIONAL[name], _message(text), re.IGNORECASE)]
            if not refused and status < 500 and not self._answered:  # It doesn't say which.
                if not optional:
                    return TeacherError(said)
                refused = optional[:1] if "response_format" in optional else optional
            self._refused.update(refused)
            if refused or status < 500:
                return TransientError(said, wait=0)
        return TransientError(said, _retry_after(response.headers))

    def _quoted(self, text: str) -> str:
        return repr(" ".join(without_secrets(text, *self._endpoint.secrets).split())[:200])


def _message(body: str) -> str:
    """An error's message, where it has the usual form."""
    with suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    return body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks to wait, which it may give as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
