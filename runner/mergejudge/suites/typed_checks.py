"""A check whose type and operands are all known -> a matcher."""

import re
from pathlib import PurePosixPath
from typing import Any

from mergejudge.domain import Matcher, NoResult
from mergejudge.suites import dialects, patterns
from mergejudge.suites.dialects import TYPES, Typed, spell, truth
from mergejudge.suites.located import is_blank
from mergejudge.suites.tools import tool_name
from mergejudge.text import shorten

_OPERANDS = (*dialects.VALUES, *dialects.LITERALS, *dialects.PATTERNS)
_READ = {*dialects.TYPE_KEYS, *dialects.SENTENCES, *dialects.PATHS, *dialects.SWITCHES, *_OPERANDS}
_NOT = re.compile(r"(does_?)?not_?")


def from_sentence(text: str) -> Matcher | None:
    """skill-eval's three prefixes, and the phrases. Raises NoResult."""
    name, colon, rest = text.partition(":")
    if name == "file_exists" and colon:
        return Matcher(test="exists", path=workspace_path(rest), written_only=True)
    path, colon, operand = (part.strip() for part in rest.partition(":"))
    if name in ("contains_text", "matches_text") and colon:
        if not operand:
            raise NoResult(f"'{text}' names no text to look for")
        pattern = _valid(operand) if name == "matches_text" else re.escape(operand)
        return Matcher(test="text", path=workspace_path(path), operands=[pattern], written_only=True)
    for phrase, type_ in dialects.PHRASES.items():
        if found := re.fullmatch(phrase, text, re.IGNORECASE):
            return from_fields({"type": type_, "value": found[2][1:-1], "negate": bool(found[1])})
    return None


def from_fields(fields: dict[str, Any]) -> Matcher | None:
    """None if anything in it is not understood. Raises NoResult."""
    fields = _with_its_type({key: value for key, value in fields.items() if not is_blank(value)})
    known = (_type(fields[key]) for key in dialects.TYPE_KEYS if key in fields)
    if (found := next(filter(None, known), None)) is None or not fields.keys() <= _READ | label_keys(fields):
        return None
    typed, negated = found
    paths = [fields[key] for key in dialects.PATHS if key in fields]
    given = [(key, each) for key in _OPERANDS if key in fields for each in _listed(fields[key])]
    if typed.test in ("exists", "folder") and not paths:
        paths, given = [each for _, each in given], []
    if typed.test in ("tool", "skill") and not given and "name" in fields:
        given = [("name", fields["name"])]
    test = "text" if typed.test == "exists" and given else typed.test
    is_whole = bool(given) == (test in ("text", "tool", "skill")) and len(paths) in (1, int(typed.needs_path))
    if not is_whole or any(isinstance(each, dict | list) for each in (*paths, *(each for _, each in given))):
        return None
    if test in ("tool", "skill"):
        operands = [tool_name(str(each)) if test == "tool" else str(each).strip() for _, each in given]
    else:
        operands = [_pattern(typed, key, str(each), fields, negated) for key, each in given]
    return Matcher(
        test=test,
        path=workspace_path(str(paths[0])) if paths else "",
        operands=operands,
        any_will_do=typed.any_will_do,
        negated=negated != bool(truth(fields.get("negate"))),
        whole=typed.whole,
    )


def label_keys(fields: dict[str, Any]) -> set[str]:
    return {key for key in fields if key in dialects.CHECK_LABELS or (dialects.LABELS.search(key) and key != "source")}


def is_a_type(key: str) -> bool:
    return _type(key) is not None


def workspace_path(written: str) -> str:
    path = PurePosixPath(written.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in written or len(written) > 1000:
        raise NoResult(f"'{shorten(written.strip(), 200)}' must be a path inside the agent's workspace")
    return path.as_posix()


def _with_its_type(fields: dict[str, Any]) -> dict[str, Any]:
    """{"regex": "a"} is short for {"type": "regex", "value": "a"}."""
    short = [key for key in fields if key == "pattern" or _type(key)]
    if (
        len(short) != 1
        or "type" in fields
        or "value" in fields
        or any(_type(fields.get(k)) for k in dialects.TYPE_KEYS)
    ):
        return fields
    rest = {key: value for key, value in fields.items() if key != short[0]}
    return {**rest, "type": "regex" if short[0] == "pattern" else short[0], "value": fields[short[0]]}


def _type(written: Any) -> tuple[Typed, bool] | None:
    """With whether it is negated."""
    name, nots = _NOT.subn("", spell(written), count=1) if isinstance(written, str) else ("", 0)
    return (typed, typed.negated != bool(nots)) if (typed := TYPES.get(spell(name))) else None


def _listed(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if not is_blank(each)]


def _pattern(typed: Typed, key: str, operand: str, fields: dict[str, Any], negated: bool) -> str:
    is_regex = key in dialects.PATTERNS or (typed.is_regex and key not in dialects.LITERALS)
    # Between slashes it is a pattern, unless it could as well be a path.
    if (slashed := re.fullmatch(r"/(.+)/([imsu]*)", operand)) and key not in dialects.LITERALS:
        flags, has_signs = slashed[2].replace("u", ""), re.search(r"[*+?|\\^$\[]", slashed[1])
        if has_signs or (is_regex and (flags in ("i", "im") or negated)):
            operand, is_regex = f"(?{flags}:{slashed[1]})", True
    form, exact = typed.form, truth(fields.get("case_sensitive"))
    if exact is False or truth(fields.get("ignore_case")) or truth(fields.get("case_insensitive")):
        form = f"(?i){form}"
    elif exact or truth(fields.get("ignore_case")) is False:
        form = form.removeprefix("(?i)")
    return "(?m)" + form.format(_valid(operand) if is_regex else re.escape(operand))


def _valid(pattern: str) -> str:
    try:
        patterns.check(pattern)
    except ValueError as error:
        raise NoResult(f"'{shorten(pattern, 200)}' is not a valid pattern: {error}") from None
    return pattern
