"""Messages for a person, in which names from recordings stay text."""

from __future__ import annotations

import sys


def inert(text: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def say(message: str) -> None:
    print(f"dotperf-fleet: {inert(message)}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
