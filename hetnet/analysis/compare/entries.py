"""The methods of a comparison, and the titles of their rows."""

from collections import Counter
from collections.abc import Iterable, Mapping

from hetnet.analysis.html.jinja import changed_options
from hetnet.errors import InputError
from hetnet.methods import check_method_name, method_class
from hetnet.methods.base import Method

Entry = str | Method | type[Method]
Entries = Entry | Iterable[Entry] | Mapping[str, Entry]


def by_title(methods: Entries) -> dict[str, Method]:
    """Build the methods, keyed by title: a method's name, or its class and changed options, without the seed."""
    match methods:
        case Mapping():
            titled = [(str(title), _titled(entry)[1]) for title, entry in methods.items()]
        case Iterable() if not isinstance(methods, str):
            titled = list(map(_titled, methods))
        case _:
            titled = [_titled(methods)]
    if not titled:
        raise InputError("There are no methods to compare. Name at least one.")
    if twice := [title for title, count in Counter(title for title, _ in titled).items() if count > 1]:
        raise InputError(f"The method {twice[0]!r} is listed twice. Remove one; `seeds` repeats it.")
    return dict(titled)


def _titled(entry: object) -> tuple[str, Method]:
    match entry:
        case str():
            return check_method_name(entry), method_class(entry)()
        case type() if issubclass(entry, Method):
            return _titled(entry())
        case Method():
            changed = (f"{name}={value!r}" for name, value in changed_options(entry).items() if name != "seed")
            return f"{type(entry).__name__}({', '.join(changed)})", entry
    raise InputError(f"{entry!r} isn't a method. Give a name such as 'auto', or a method such as Auto().")
