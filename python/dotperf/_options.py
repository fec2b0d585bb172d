"""Keywords as the library takes them: the command line's long options, in bytes."""

from __future__ import annotations

import os

from ._errors import UsageError

# These have a "no-" form. For the others, False is the same as leaving them out.
SWITCHES = ("buildid-mmap", "children", "inline")
# These take no list, and are given once for each item.
REPEATED = ("debug-dir", "focus", "hide", "ignore", "show")


def word(value: object) -> bytes:
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsencode(value)
    if hasattr(value, "__index__") or isinstance(value, float):
        return str(value).encode()
    raise TypeError(f"expected a string, a path or a number, not {type(value).__name__}")


def words(name: str, value: object) -> list[bytes]:
    if isinstance(value, (str, bytes)) or not hasattr(value, "__iter__"):
        return [word(value)]
    items = [word(item) for item in value]
    if not items:
        raise UsageError(f"the list for '{name}' is empty; name at least one item")
    return items


def when(value: object) -> object:
    if isinstance(value, (int, float)):
        return f"@{value:.6f}"
    return value.isoformat() if hasattr(value, "isoformat") else value


def options(**keywords: object) -> tuple[bytes, ...]:
    settings = []
    for keyword, value in keywords.items():
        name = keyword.replace("_", "-")
        if value is True:
            settings.append(name.encode())
        elif value is False and name in SWITCHES:
            settings.append(f"no-{name}".encode())
        elif value is not None and value is not False:
            items = words(keyword, value)
            settings += [name.encode() + b"=" + item for item in (items if name in REPEATED else [b",".join(items)])]
    return tuple(settings)


def variables() -> tuple[bytes, ...]:
    return tuple(name + b"=" + value for name, value in os.environb.copy().items())
