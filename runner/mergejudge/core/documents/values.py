"""The values that a parsed document is made of, and helpers for reading them."""

import json
from collections.abc import Callable
from typing import Any, Self

from mergejudge.core.errors import UserError
from mergejudge.core.nested import items
from mergejudge.core.text import encodable, plain_key

_YES = ("true", "yes", "1", "trigger", "should_trigger", "activate")
_NO = ("false", "no", "0", "no_trigger", "not_trigger", "should_not_trigger", "no_activate")


class Text(str):
    """A string that knows its line."""

    line: int
    is_block: bool = False  # a YAML block, whose last newline the author did not type
    is_plain: bool = False  # a YAML scalar without quotes, which may stand for a number or for true or false
    loss: str = ""  # explains how YAML may have cut the text short, as by reading "#42" as a comment

    @classmethod
    def on_line(cls, value: str, line: int) -> Self:
        text = cls(encodable(value))
        text.line = line
        return text


class Null(Text):
    """A null that keeps its spelling. It counts as blank, but in a list of words it is the word "null"."""


class Number(float):
    """A float that keeps its spelling, since a check that looks for 19.90 must not look for 19.9."""

    written: str


class Table(dict[str, Any]):
    """A JSON object or a YAML mapping that knows its file and line."""

    def __init__(self, file: str, line: int) -> None:
        self.file = file
        self.line = line

    def add(self, key: str, value: Any, line: int | None = None) -> None:
        """Raises UserError for a repeated key. Keys such as "//" may repeat, since they are comments."""
        if key in self and key[:1].isalpha():
            raise UserError(
                f"The key '{key}' is given twice", "Merge the two, or remove one", self.file, line or self.line
            )
        self[key] = value

    def plain(self, spell: Callable[[str], str] = plain_key) -> "Table":
        """Returns a copy whose keys are in their standard spelling."""
        table = Table(self.file, self.line)
        for key, value in self.items():
            table.add(spell(key), value, line_of(value))
        return table


def line_of(value: object) -> int | None:
    return value.line if isinstance(value, Text | Table) else None


def is_blank(value: Any) -> bool:
    return value in (None, [], {}) or isinstance(value, Null) or (isinstance(value, str) and not value.strip())


def written(value: Any) -> str:
    """Returns a single value as its author wrote it."""
    if isinstance(value, Text) and value.is_block:
        return value.rstrip("\n")
    if isinstance(value, str):
        return str(value)
    return value.written if isinstance(value, Number) else json.dumps(value)


def loss_in(value: Any) -> str:
    """Explains why some text inside the value may have been cut short. Empty if none was."""
    if isinstance(value, Text):
        return value.loss
    return next(filter(None, map(loss_in, items(value))), "")


def truth(value: Any) -> bool | None:
    """Reads a yes or a no in any of its spellings. Returns None for anything else."""
    word = plain_key(str(value))
    if word in _YES:
        return True
    return False if word in _NO else None
