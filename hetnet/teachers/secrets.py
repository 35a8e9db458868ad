"""Keep keys and passwords out of messages."""

import os
import re

SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
SHORTEST_SECRET = 8  # A variable with a shorter value is a setting, such as TOKENIZERS_PARALLELISM.
# A URL's user and password, and keys in the usual form, which servers quote with their middle starred out.
SECRET = re.compile(r"(?<=://)[^/\s]+(?=@)|\bsk-[\w*.-]{4,}|(?<=Bearer )\S+")


def without_secrets(text: str, *known: str | None) -> str:
    """The text without the known secrets, those in the environment, and whatever looks like one."""
    found = [value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET]
    for secret in sorted(filter(None, [*known, *found]), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return SECRET.sub("***", text)
