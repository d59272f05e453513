"""Builds a matcher from an assertion such as {"type": "contains", "value": "x"}, which needs no judge."""

import re
from pathlib import PurePosixPath
from typing import Any

from mergejudge.cases import operands
from mergejudge.cases.operands import Operand
from mergejudge.core.assertions import Matcher
from mergejudge.core.documents import is_blank, truth, written
from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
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
    """Reads skill-eval's prefixes, such as "file_exists:", and a few fixed phrases. Raises NoResult."""
    name, colon, rest = text.partition(":")
    written_only = not forbidden  # what is forbidden must not remain in an input either
    if name == "file_exists" and colon:
        return Matcher(test="exists", path=_glob(rest), written_only=written_only, negated=forbidden)
    path, colon, operand = (part.strip() for part in rest.partition(":"))
    if name in ("contains_text", "matches_text") and colon:
        if not operand:
            raise NoResult(f"'{text}' names no text to look for")
        pattern = operands.valid(operand) if name == "matches_text" else re.escape(operand)
        return Matcher(test="text", path=_glob(path), operands=[pattern], written_only=written_only, negated=forbidden)
    for phrase, type_ in dialects.PHRASES.items():
        if found := re.fullmatch(phrase, text, re.IGNORECASE):
            fields = {"type": type_, "negate": bool(found[1])}
            if type_ == "regex":
                return from_fields({**fields, "value": operands.between_slashes(found[2])}, forbidden=forbidden)
            return from_fields({**fields, "literal": found[2][1:-1]}, forbidden=forbidden)
    return None


def from_fields(fields: dict[str, Any], *, forbidden: bool = False) -> Matcher | None:
    """None if any field is not understood. `forbidden` is for a list such as must_not. Raises NoResult."""
    fields = _expand_shorthand({key: value for key, value in fields.items() if _is_given(key, value)})
    found = _declared_type(fields)
    if found is None or not fields.keys() <= _READ | label_keys(fields):
        return None
    for key in dialects.SWITCHES:
        if key in fields and truth(fields[key]) is None:
            raise NoResult(f"'{key}' is neither true nor false")
    check_type, type_is_negated = found
    negated = type_is_negated != bool(truth(fields.get("negate")))
    if negated and forbidden:
        raise NoResult(
            "a negative check in a list of what must not happen is ambiguous: move the check to 'assertions'"
        )
    paths, given = _paths_and_operands(check_type, fields)
    test = "text" if check_type.test == "exists" and given else check_type.test
    if not _has_valid_arguments(test, check_type, paths, [value for _, value in given]):
        return None
    matcher = Matcher(
        test=test,
        path=_glob(written(paths[0])) if paths else "",
        any_will_do=check_type.any_will_do or (type_is_negated and not negated),
        negated=negated or forbidden,
        whole=check_type.whole,
    )
    if test == "text":
        return _with_patterns(matcher, check_type, given, _pattern_template(check_type, fields))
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
    """An operand that is only white space counts, since a check may look for that."""
    return not is_blank(value) or ((key in _OPERANDS or is_a_type(key)) and isinstance(value, str) and value != "")


def _expand_shorthand(fields: dict[str, Any]) -> dict[str, Any]:
    """{"regex": "a"} is short for {"type": "regex", "value": "a"}."""
    shorthands = [key for key in fields if key == "pattern" or _type(key)]
    if len(shorthands) != 1 or "type" in fields or "value" in fields or _declared_type(fields):
        return fields
    [name] = shorthands
    rest = {key: value for key, value in fields.items() if key != name}
    return {**rest, "type": "regex" if name == "pattern" else name, "value": fields[name]}


def _declared_type(fields: dict[str, Any]) -> tuple[CheckType, bool] | None:
    types = (_type(fields[key]) for key in dialects.TYPE_KEYS if key in fields)
    return next(filter(None, types), None)


def _paths_and_operands(check_type: CheckType, fields: dict[str, Any]) -> tuple[list[Any], list[tuple[str, Any]]]:
    """Each operand comes with its key, which says whether it is plain text or a pattern."""
    paths = [fields[key] for key in dialects.PATHS if key in fields]
    given = [(key, each) for key in _OPERANDS if key in fields for each in _listed(fields[key])]
    if check_type.test in ("exists", "folder") and not paths:
        return [value for _, value in given], []
    if check_type.test in ("tool", "skill") and not given and "name" in fields:
        return paths, [("name", fields["name"])]
    return paths, given


def _has_valid_arguments(test: str, check_type: CheckType, paths: list[Any], values: list[Any]) -> bool:
    takes_values = test in ("text", "tool", "skill")
    takes_a_path = test not in ("tool", "skill", "finished")
    if bool(values) != takes_values or any(isinstance(each, dict | list) for each in (*paths, *values)):
        return False
    if not paths:
        return not check_type.needs_path
    return takes_a_path and len(paths) == 1


def _type(text: Any) -> tuple[CheckType, bool] | None:
    """The type of check with this name, and whether it is negated."""
    name, nots = _NOT.subn("", spell(text), count=1) if isinstance(text, str) else ("", 0)
    check_type = TYPES.get(spell(name))
    return (check_type, check_type.negated != bool(nots)) if check_type else None


def _listed(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]


def _with_patterns(matcher: Matcher, check_type: CheckType, given: list[tuple[str, Any]], template: str) -> Matcher:
    read = [_operand(check_type, key, written(value), negated=matcher.negated) for key, value in given]
    first = [template.format(each.pattern) for each in read]
    second = [template.format(each.other or each.pattern) for each in read]
    ambiguity = next((each.ambiguity for each in read if each.ambiguity), "")
    if matcher.negated and check_type.requires_all and len(first) > 1:
        all_together = r"\A" + "".join(f"(?=(?s:.*?)(?:{each}))" for each in first)
        second = [all_together]
        ambiguity = _NONE_OR_NOT_ALL
    other_operands = second if ambiguity else []
    return matcher.model_copy(update={"operands": first, "other_operands": other_operands, "doubt": ambiguity})


def _operand(check_type: CheckType, key: str, text: str, *, negated: bool) -> Operand:
    if key in dialects.PATTERNS or (check_type.is_regex and key not in dialects.LITERALS):
        return operands.as_pattern(text, negated=negated, may_be_text=not check_type.is_regex and key != "regex")
    # An anchored pattern skips the output's white space at that end, so the operand must have none there.
    if text.strip() and check_type.form.startswith(r"\A"):
        text = text.lstrip()
    if text.strip() and check_type.form.endswith(r"\Z"):
        text = text.rstrip()
    return Operand(re.escape(text)) if key in dialects.LITERALS else operands.as_text(text)


def _pattern_template(check_type: CheckType, fields: dict[str, Any]) -> str:
    exact = truth(fields.get("case_sensitive"))
    ignoring = {truth(fields.get(key)) for key in ("ignore_case", "case_insensitive")}
    if exact is False or True in ignoring:
        return f"(?m)(?i){check_type.form}"
    return "(?m)" + (check_type.form.removeprefix("(?i)") if exact or False in ignoring else check_type.form)
