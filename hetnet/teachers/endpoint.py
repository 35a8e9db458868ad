"""A server's address, and the credentials that may go there."""

import base64
import os
from urllib.parse import parse_qsl, unquote, urlsplit

from hetnet.errors import InputError

OPENAI = "https://api.openai.com/v1"


class Endpoint:
    """A base URL without its secrets, and the headers and query that carry them.

    `OPENAI_API_KEY` goes only to the server of `OPENAI_BASE_URL`, which by default is OpenAI's. Any other gets the key
    that is given or `HETNET_TEACHER_KEY`, and none of the headers that are set up for OpenAI.
    """

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        usual = os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI
        origin = _origin(url := base_url or usual)
        if not origin:  # The address isn't quoted, since it may hold a password.
            what = "The teacher's URL" if base_url else "OPENAI_BASE_URL"
            raise InputError(f"{what} isn't a web address. Write it as in http://localhost:11434/v1.")
        parts = urlsplit(url)
        self.url = origin + parts.path.rstrip("/").removesuffix("/chat/completions")
        self.query = dict(parse_qsl(parts.query))
        self.is_usual = origin == _origin(usual)
        self.variable = "OPENAI_API_KEY" if self.is_usual else "HETNET_TEACHER_KEY"
        key = (api_key or os.environ.get(self.variable, "")).strip()
        if not key and origin == _origin(OPENAI):
            raise InputError(
                f"The teacher at OpenAI needs a key. Set {self.variable}, or name another server, "
                "as in openai:MODEL@http://localhost:11434/v1."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("The teacher's key holds a character that no key has. Copy it again.")
        self.authorization = f"Bearer {key}" if key else None
        self.secrets = [key, unquote(parts.password or ""), *(text for text in self.query.values() if len(text) > 15)]
        if parts.username or parts.password:
            self.secrets.append(base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode())
            self.authorization = f"Basic {self.secrets[-1]}"

    def withheld_headers(self) -> list[str]:
        """The headers that the client would take from the environment, if they are meant for another server."""
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        return [] if self.is_usual else ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]


def _origin(url: str) -> str | None:
    """The scheme, host and port."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}" if usable else None
