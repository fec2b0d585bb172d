"""SQL that both engines take. A value travels beside the text, and never in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .. import UsageError

TOKEN = re.compile(r"""'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/|("(?:[^"]|"")+"|\w+|\S)""", re.DOTALL)


class Sql(NamedTuple):
    """Each ? in the text stands for the next value."""

    text: str
    values: Sequence[object] = ()


def joined(separator: str, parts: Iterable[Sql | str]) -> Sql:
    pieces = [Sql(part) if isinstance(part, str) else part for part in parts]
    return Sql(separator.join(piece.text for piece in pieces), [value for piece in pieces for value in piece.values])


def sql(*parts: Sql | str) -> Sql:
    return joined(" ", parts)


def all_of(conditions: Sequence[Sql]) -> Sql:
    # The line break ends any comment.
    return joined(" AND ", (sql("(", each, "\n)") for each in conditions)) if conditions else Sql("true")


def one_of(column: Sql | str, values: Sequence[object]) -> Sql:
    return sql(column, Sql(f"IN ({', '.join('?' * len(values))})", values))


def words_in(text: str) -> list[str]:
    """The names and signs in a user's SQL, in lower case and without quotes. Strings and comments have none."""
    words = [word for word in TOKEN.findall(text) if word]
    if "?" in words:
        raise UsageError("the SQL has a ?, but no value to bind to it; write the value itself")
    return [(word[1:-1].replace('""', '"') if word[0] == '"' else word).lower() for word in words]


def quoted(word: str) -> str:
    """One of words_in(), as a name."""
    return '"' + word.replace('"', '""') + '"'


def with_named_markers(text: str, names: Iterable[str]) -> str:
    """Makes each ? the next :NAME."""
    rest = iter(names)
    return TOKEN.sub(lambda token: f":{next(rest, '')}" if token[1] == "?" else token[0], text)
