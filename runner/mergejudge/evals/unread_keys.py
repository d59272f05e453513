"""Finds the keys of an eval file that we do not read but that could be requirements. Other keys are only labels."""

import difflib
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from mergejudge.cases.typed_checks import is_a_type
from mergejudge.core.documents import Table, is_blank, written
from mergejudge.core.nested import items
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import spell

_LIMIT = re.compile(r"(^|_)(max|min(?!or))|limit|budget|threshold|timeout|deadline|latency|(^|_)(cost|sla)(_|$)")
_REQUIREMENT = re.compile(
    r"assert|expect|check|must|should|forbid|rubric|criteri|grader|validat|judge|ground_truth|trigger|activat|polarity"
    r"|fixture|setup|input|files|workspace|replies|turns|messages|conversation|cases|scenarios|_evals|tests|tasks"
    r"|fail|pass_|contain|match|anti_|avoid|reject|^(never|verify|requir|follow_?up|auto_reply)"
    r"|constraint|guardrail|invariant|accept|allow|prohibit|banned|ensure|exclude|include|regex|golden|ideal"
    r"|^(no|not)_|^(output|response|answer|result)|(^|_)(rules|answer|output)$"
    r"|^(command|run|script|context|vars|system_?prompt|default_?test)$"
)
_OFTEN_MISSPELT = ("evals", "prompt", "expected_output", "files", "assertions", "expectations")
# A number, a switch, a comparison, or more than one word.
_NOT_A_LABEL = re.compile(r"(?i)^(true|false|yes|no)$|^[\d<>$]|\s|[^\x00-\x7f]")


def in_a_case(entry: Table, read: Iterable[str]) -> list[str]:
    """An unknown key of a case counts as a label only if its value is a single word."""
    return sorted(
        key
        for key, value in _unread(entry, [*read]).items()
        if _is_named_like_a_requirement(key) or isinstance(value, list | dict) or _is_more_than_a_label(key, value)
    )


def at_the_top(top: Table, read: Iterable[str]) -> list[str]:
    return sorted(
        key
        for key, value in _unread(top, [*read]).items()
        if _is_named_like_a_requirement(key) or _holds_requirements(value) or _is_more_than_a_label(key, value)
    )


def _unread(table: Table, read: list[str]) -> dict[str, Any]:
    unread = {key: table[key] for key in table.keys() - set(read) if not is_blank(table[key])}
    return {key: value for key, value in unread.items() if key == "assertion" or not dialects.LABELS.search(key)}


def _is_more_than_a_label(key: str, value: Any) -> bool:
    is_single = not isinstance(value, list | dict)
    return is_single and not dialects.DESCRIPTIVE.fullmatch(key) and bool(_NOT_A_LABEL.search(written(value).strip()))


def _holds_requirements(value: Any) -> bool:
    """Whether it contains cases, assertions or a limit, at any depth."""
    keys = set(map(spell, value)) if isinstance(value, dict) else set()
    if keys & {"prompt", "query", *dialects.ASSERTION_LISTS} or any(map(_LIMIT.search, keys)):
        return True
    return any(map(_holds_requirements, items(value)))


@cache
def _is_named_like_a_requirement(key: str) -> bool:
    is_a_name = key.startswith("eval_") and not key.endswith("s")
    is_misspelt = not is_a_name and difflib.get_close_matches(key, _OFTEN_MISSPELT, 1, 0.8)
    return is_a_type(key) or bool(_REQUIREMENT.search(key) or _LIMIT.search(key) or is_misspelt)
