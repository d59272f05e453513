"""Reads JSON and JSON Lines with line numbers.

The json module parses the text but keeps no positions. Valid JSON has exactly one token for each key and each value,
in the order of the parsed data, so one more pass over both gives each value its line.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mergejudge.core.documents.limits import ValueCounter, too_deep
from mergejudge.core.documents.values import Null, Number, Table, Text, line_of
from mergejudge.core.errors import UserError
from mergejudge.core.text import encodable

_DECODER = json.JSONDecoder(object_pairs_hook=tuple)  # an object becomes its pairs, so that a repeated key is kept
# Past any separators: a string, an opening bracket, a number or a word.
_TOKEN = re.compile(r'[\s,:\]}]*+("[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[{]|[\w.+-]++)', re.ASCII)
_NOT_SPACE = re.compile(r"\S")
_TRAILING_COMMA = re.compile(r",\s*[\]}]")


def parse_json(text: str, file: str) -> Any:
    """Raises UserError."""
    with _as_user_errors(file):
        value = _DECODER.decode(text)
    return _Locator(text, file).locate(value, 0, len(text))


def parse_json_lines(text: str, file: str) -> list[Any]:
    """Values may span or share lines, and a file that is one JSON array gives its items. Raises UserError."""
    locator = _Locator(text, file)
    values = []
    end = 0
    while first := _NOT_SPACE.search(text, end):
        with _as_user_errors(file):
            value, end = _DECODER.raw_decode(text, first.start())
        values.append(locator.locate(value, first.start(), end))
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


class _Locator:
    """Walks through parsed values and their tokens side by side, from the start of a file to its end."""

    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._counter = ValueCounter(file)
        self._line = 1
        self._counted_to = 0

    def locate(self, value: Any, start: int, end: int) -> Any:
        """Adds line numbers to the value that was parsed from this part of the text."""
        return self._value(value, _TOKEN.finditer(self._text, start, end), 0)

    def _value(self, value: Any, tokens: Iterator[re.Match[str]], depth: int, *, is_item: bool = False) -> Any:
        self._counter.add(depth)
        token = next(tokens)
        if isinstance(value, str):
            return Text.on_line(value, self._line_of(token))
        if isinstance(value, tuple):
            table = Table(self._file, self._line_of(token))
            for key, parsed in value:
                next(tokens)  # the key
                member = self._value(parsed, tokens, depth + 1)
                table.add(encodable(key), member, line_of(member))
            return table
        if isinstance(value, list):
            return [self._value(each, tokens, depth + 1, is_item=True) for each in value]
        if isinstance(value, float):
            number = Number(value)
            number.written = token[1]
            return number
        if value is None and is_item:
            return Null.on_line("null", self._line_of(token))
        return value

    def _line_of(self, token: re.Match[str]) -> int:
        start = token.start(1)
        self._line += self._text.count("\n", self._counted_to, start)
        self._counted_to = start
        return self._line


@contextmanager
def _as_user_errors(file: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise _syntax_error(error, file) from None
    except ValueError:  # Python limits the digits of an integer
        raise UserError("A number is too long", "Put it in quotes", file) from None
    except RecursionError:
        raise too_deep(file) from None


def _syntax_error(error: json.JSONDecodeError, file: str) -> UserError:
    text = error.doc
    if not text.strip():
        return UserError("Not valid JSON: the file is empty", "Fill it in, or remove it", file, 1)
    # Python reports a trailing comma at the bracket that follows it, or from 3.13 on at the comma itself.
    comma = _TRAILING_COMMA.match(text, text.rfind(",", 0, error.pos + 1))
    if comma and error.pos < comma.end():
        return UserError("Not valid JSON: a trailing comma", "Remove it", file, text.count("\n", 0, comma.start()) + 1)
    if text.startswith(("//", "/*", "#"), error.pos):
        return UserError("Not valid JSON: a comment", "Remove it", file, error.lineno)
    cause = f"Not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return UserError(cause, "Fix the syntax there", file, error.lineno)
