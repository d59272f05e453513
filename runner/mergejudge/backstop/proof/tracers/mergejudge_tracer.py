"""Notes which probes ran, and the plain values that they saw. It runs in the user's Python."""

from __future__ import annotations

import os
from json import dumps
from os import write
from typing import Any

_MAX_CALLS = 200  # of one probe
_MAX_ITEMS = 30
_MAX_CHARS = 400
_LOG = os.open(__file__.rpartition("/")[0] + "/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_calls: dict[int, int] = {}


def ran(number: int) -> None:
    if number not in _calls:
        saw(number, [], ran)


def saw(number: int, arguments: list[Any], value: Any) -> Any:
    _calls[number] = _calls.get(number, 0) + 1
    if _calls[number] <= _MAX_CALLS:
        line = dumps([number, [_literal(each) for each in arguments], _literal(value)])
        write(_LOG, f"{line}\n".encode())
    return value


def _literal(value: Any) -> str | None:
    text = repr(value) if _is_plain(value, 4) else None
    return text if text and len(text) <= _MAX_CHARS else None


def _is_plain(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict):
        is_small = depth > 0 and len(value) <= _MAX_ITEMS
        return is_small and all(_is_plain(each, depth - 1) for each in (value.items() if kind is dict else value))
    if kind is str:
        return len(value) <= _MAX_CHARS
    return value is None or (kind in (bool, int, float) and abs(value) < 1e30)
