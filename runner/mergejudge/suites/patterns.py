"""Users' regular expressions. RE2 takes linear time; what it cannot read, such as a look-ahead, gets a time limit."""

import re
import time
from functools import lru_cache
from math import prod
from typing import Any

import re2

SECONDS = 2
_MAX_UNROLLED = 100_000


def check(pattern: str) -> None:
    """Raises ValueError."""
    _compiled(pattern)


def search(pattern: str, text: str, deadline: float) -> bool:
    """Raises TimeoutError."""
    compiled = _compiled(pattern)
    if isinstance(compiled, re2._Regexp):
        return compiled.search(text) is not None
    return compiled.search(text, timeout=max(0.001, deadline - time.monotonic()), concurrent=True) is not None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        pass
    import regex

    # That library writes out counted repeats as it compiles, with no limit of its own.
    least = (max(1, int(each[:9])) for each in re.findall(r"\{\s*(\d+)", pattern))
    if prod(least) * len(pattern) > 10 * _MAX_UNROLLED or len(pattern) > _MAX_UNROLLED:
        raise ValueError("it is too large")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from None
