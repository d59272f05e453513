"""A check whose type and operands are all known -> a matcher."""

import re
from pathlib import PurePosixPath
from typing import Any

from mergejudge.core.assertions import Matcher
from mergejudge.core.documents import is_blank, truth, written
from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
from mergejudge.evals import operands
from mergejudge.evals.operands import Operand
from mergejudge.judge import globs
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import TYPES, CheckType, spell
from mergejudge.skills.tools import tool_name

_OPERANDS = (*dialects.VALUES, *dialects.LITERALS, *dialects.PATTERNS)
_READ = {*dialects.TYPE_KEYS, *dialects.SENTENCES, *dialects.PATHS, *dialects.SWITCHES, *_OPERANDS}
_NOT = re.compile(r"(does_?)?not_?")
_OUTSIDE = re.compile(r"~\w*(/|$)|\$[A-Z_]+(/|$)|%\w+%|[A-Za-z]:/")  # a home, a variable or a drive
_NONE_OR_NOT_ALL = (
    "It may forbid each of its values, or only all of them together. To forbid each, write 'not_contains'."
)
_UNITS_MS = {"ms": 1, "s": 1000, "sec": 1000, "seconds": 1000, "m": 60_000, "min": 60_000, "minutes": 60_000}


def from_sentence(text: str, *, forbidden: bool = False) -> Matcher | None:
    """skill-eval's three prefixes, and the phrases. Raises NoResult."""
    name, colon, rest = text.partition(":")  # what is forbidden may not stay in an input either
    if name == "file_exists" and colon:
        return Matcher(test="exists", path=_glob(rest), written_only=not forbidden, negated=forbidden)
    path, colon, operand = (part.strip() for part in rest.partition(":"))
    if name in ("contains_text", "matches_text") and colon:
        if not operand:
            raise NoResult(f"'{text}' names no text to look for")
        pattern = operands.valid(operand) if name == "matches_text" else re.escape(operand)
        return Matcher(test="text", path=_glob(path), operands=[pattern], written_only=not forbidden, negated=forbidden)
    for phrase, type_ in dialects.PHRASES.items():
        if found := re.fullmatch(phrase, text, re.IGNORECASE):
            fields = {"type": type_, "negate": bool(found[1])}
            if type_ == "regex":
                return from_fields({**fields, "value": operands.between_slashes(found[2])}, forbidden=forbidden)
            return from_fields({**fields, "literal": found[2][1:-1]}, forbidden=forbidden)
    return None


def from_fields(fields: dict[str, Any], *, forbidden: bool = False) -> Matcher | None:
    """None if anything in it is not understood. It is `forbidden` in a list such as must_not. Raises NoResult."""
    fields = _with_its_type({key: value for key, value in fields.items() if _is_given(key, value)})
    known = (_type(fields[key]) for key in dialects.TYPE_KEYS if key in fields)
    if (found := next(filter(None, known), None)) is None or not fields.keys() <= _READ | label_keys(fields):
        return None
    if unclear := next((key for key in dialects.SWITCHES if key in fields and truth(fields[key]) is None), None):
        raise NoResult(f"'{unclear}' is neither true nor false")
    typed, type_is_negated = found
    negated = type_is_negated != bool(truth(fields.get("negate")))
    if negated and forbidden:
        raise NoResult(
            "a negative check in a list of what must not happen may forbid the thing, or require it:"
            " move the check to 'assertions'"
        )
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
    if paths and test in ("tool", "skill", "finished"):
        return None
    matcher = Matcher(
        test=test,
        path=_glob(written(paths[0])) if paths else "",
        any_will_do=typed.any_will_do or (type_is_negated and not negated),
        negated=negated or forbidden,
        whole=typed.whole,
    )
    if test == "text":
        return _with_patterns(matcher, typed, given, _form(typed, fields))
    names = [written(each).strip() for _, each in given]
    return matcher.model_copy(update={"operands": list(map(tool_name, names)) if test == "tool" else names})


def time_limit(key: str, value: Any) -> Matcher:
    """Raises NoResult."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]*)", written(value).strip().lower())
    unit = found and (found[2] or dialects.TIME_LIMITS[key])
    if found and not unit and float(found[1]) < 1000:  # no agent is meant to be done in less than a second
        unit = "s"
    if not found or unit not in _UNITS_MS:
        raise NoResult(f"'{key}' may be in seconds or in milliseconds: write it as 90s or 1500ms")
    return Matcher(test="time", limit_ms=round(float(found[1]) * _UNITS_MS[unit]))


def label_keys(fields: dict[str, Any]) -> set[str]:
    return {key for key in fields if key in dialects.CHECK_LABELS or (dialects.LABELS.search(key) and key != "source")}


def is_a_field(key: str) -> bool:
    return key in _READ or key in dialects.CHECK_LABELS or key in dialects.ASSERTION_LISTS or is_a_type(key)


def is_a_type(key: str) -> bool:
    return _type(key) is not None


def workspace_path(text: str) -> str:
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text or len(text) > 1000:
        raise NoResult(f"'{shorten(text.strip(), 200)}' must be a path inside the agent's workspace")
    return path.as_posix()


def _glob(text: str) -> str:
    path = workspace_path(text)
    if _OUTSIDE.match(path):
        raise NoResult(f"'{shorten(path, 200)}' must be a path inside the agent's workspace")
    if globs.UNSUPPORTED.search(path):
        raise NoResult(f"'{shorten(path, 200)}' is not supported: a path may have *, **, ?, [a-z] and {{a,b}}")
    return f"./{path}" if text.strip().startswith("./") and globs.has_wildcard(path) and "/" not in path else path


def _is_given(key: str, value: Any) -> bool:
    """White space can be the very thing to look for."""
    return not is_blank(value) or ((key in _OPERANDS or is_a_type(key)) and isinstance(value, str) and value != "")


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


def _type(text: Any) -> tuple[CheckType, bool] | None:
    """With whether it is negated."""
    name, nots = _NOT.subn("", spell(text), count=1) if isinstance(text, str) else ("", 0)
    return (typed, typed.negated != bool(nots)) if (typed := TYPES.get(spell(name))) else None


def _listed(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]


def _with_patterns(matcher: Matcher, typed: CheckType, given: list[tuple[str, Any]], form: str) -> Matcher:
    read = [_operand(typed, key, written(value), negated=matcher.negated) for key, value in given]
    first = [form.format(each.pattern) for each in read]
    second = [form.format(each.other or each.pattern) for each in read]
    doubt = next((each.doubt for each in read if each.doubt), "")
    if matcher.negated and typed.requires_all and first[1:]:
        second, doubt = [r"\A" + "".join(f"(?=(?s:.*?)(?:{each}))" for each in first)], _NONE_OR_NOT_ALL
    return matcher.model_copy(update={"operands": first, "other_operands": second if doubt else [], "doubt": doubt})


def _operand(typed: CheckType, key: str, text: str, *, negated: bool) -> Operand:
    if key in dialects.PATTERNS or (typed.is_regex and key not in dialects.LITERALS):
        return operands.as_pattern(text, negated=negated, may_be_text=not typed.is_regex and key != "regex")
    # The work's own white space at that end is skipped too.
    if text.strip() and typed.form.startswith(r"\A"):
        text = text.lstrip()
    if text.strip() and typed.form.endswith(r"\Z"):
        text = text.rstrip()
    return Operand(re.escape(text)) if key in dialects.LITERALS else operands.as_text(text)


def _form(typed: CheckType, fields: dict[str, Any]) -> str:
    exact = truth(fields.get("case_sensitive"))
    ignoring = {truth(fields.get(key)) for key in ("ignore_case", "case_insensitive")}
    if exact is False or True in ignoring:
        return f"(?m)(?i){typed.form}"
    return "(?m)" + (typed.form.removeprefix("(?i)") if exact or False in ignoring else typed.form)
