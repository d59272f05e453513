"""Turns the value that a check looks for into a regular expression, or into two if the value is ambiguous."""

import re
from dataclasses import dataclass

from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
from mergejudge.judge import patterns

_SLASHED = re.compile(r"(?s)/(.+)/([dgimsuvxy]{0,9})")
_REGEX_SYNTAX = re.compile(r"[*+?|\\^$\[]")
_TEXT_OR_PATTERN = "Its value may be plain text or a pattern. Write 'literal' for plain text, or the type 'regex'."
_SLASHES = (
    "The slashes around its pattern may be part of it, or only enclose it. Write [/] to match one, or leave them out."
)


@dataclass(frozen=True)
class Operand:
    pattern: str
    other: str = ""  # the pattern for the second reading, if there is one
    ambiguity: str = ""  # tells the user what the two readings are


def as_text(written: str) -> Operand:
    """Text between slashes may be a path or a pattern. An output that contains it literally matches both readings."""
    literal = re.escape(written)
    slashed = _SLASHED.fullmatch(written)
    if slashed is None:
        return Operand(literal)
    body, flags = slashed.groups()
    pattern = _enclosed(slashed)
    if (_REGEX_SYNTAX.search(body) or "i" in flags) and _is_valid(pattern):
        return Operand(literal, f"{pattern}|{literal}", _TEXT_OR_PATTERN)
    return Operand(literal)


def as_pattern(written: str, *, negated: bool, may_be_text: bool) -> Operand:
    """Raises NoResult."""
    slashed = _SLASHED.fullmatch(written)
    if slashed is None or len(set(slashed[2])) < len(slashed[2]):
        if may_be_text:
            return Operand(valid(written), f"(?:{written})|{re.escape(written)}", _TEXT_OR_PATTERN)
        return Operand(valid(written))
    body, flags = slashed.groups()
    is_anchored = body.startswith("^") or body.endswith("$")
    has_bare_slash = "/" in re.sub(r"\\.|\[[^\[\]]*\]", "", body)
    if is_anchored or (not has_bare_slash and (flags or negated or _REGEX_SYNTAX.search(body))):
        return Operand(valid(_enclosed(slashed)))
    if not _is_valid(_enclosed(slashed)):
        return Operand(valid(written))
    return Operand(valid(written), _enclosed(slashed), _SLASHES)


def between_slashes(written: str) -> str:
    """For a value that is known to be written as /pattern/flags. Raises NoResult."""
    slashed = _SLASHED.fullmatch(written)
    if slashed is None:
        raise NoResult(f"'{shorten(written, 200)}' has an unknown flag")
    return _enclosed(slashed)


def valid(pattern: str) -> str:
    """Raises NoResult."""
    try:
        patterns.check(pattern)
    except ValueError as error:
        raise NoResult(f"'{shorten(pattern, 200)}' is not a valid pattern: {error}") from None
    return pattern


def _enclosed(slashed: re.Match[str]) -> str:
    body, flags = slashed.groups()
    start = r"\A" if "y" in flags else ""
    return f"{start}(?{re.sub('[^imsx]', '', flags)}:{body})"


def _is_valid(pattern: str) -> bool:
    try:
        patterns.check(pattern)
    except ValueError:
        return False
    return True
