"""A method's options from a TOML recipe and from `KEY=VALUE` settings."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hetnet.errors import InputError
from hetnet.io.files import read_text
from hetnet.storage.paths import as_path

PACKAGE = Path(__file__).parent.parent


def read_recipe(recipe: str, method: str) -> dict[str, Any]:
    """The options in a TOML file or, for `paper`, in the method's own recipe."""
    path = as_path(recipe)
    if recipe == "paper":
        shipped = PACKAGE / "recipes"  # the wheel's copy of the checkout's models/
        path = (shipped if shipped.is_dir() else PACKAGE.parent / "models") / f"{method}.toml"
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The recipe {path} isn't valid TOML: {error}. Correct it there.") from error


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` settings. A value is read as TOML (`3`, `0.5`, `true`), or else as text."""
    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = map(str.strip, setting.partition("="))
        if not (key and equals):
            raise InputError(f"The setting {setting!r} has no value. Write it as KEY=VALUE.")
        try:
            parsed = tomllib.loads(f"value = {value.lower() if value in ('True', 'False') else value}")["value"]
        except tomllib.TOMLDecodeError:
            parsed = value
        if options.setdefault(name := key.replace("-", "_"), parsed) != parsed:
            raise InputError(f"The option {name!r} is set to {options[name]!r} and to {parsed!r}. Keep one.")
    return options
