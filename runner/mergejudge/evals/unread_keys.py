"""Keys that nothing reads. One that could be a requirement is a gap, and the others are labels."""

import difflib
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from mergejudge.core.documents import Table, is_blank, written
from mergejudge.core.nested import items
from mergejudge.evals.typed_checks import is_a_type
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import spell

_LIMIT = re.compile(r"(^|_)(max|min(?!or))|limit|budget|threshold|timeout|deadline|latency|(^|_)(cost|sla)(_|$)")
_MEANINGFUL = re.compile(
    r"assert|expect|check|must|should|forbid|rubric|criteri|grader|validat|judge|ground_truth|trigger|activat|polarity"
    r"|fixture|setup|input|files|workspace|replies|turns|messages|conversation|cases|scenarios|_evals|tests|tasks"
    r"|fail|pass_|contain|match|anti_|avoid|reject|^(never|verify|requir|follow_?up|auto_reply)"
    r"|constraint|guardrail|invariant|accept|allow|prohibit|banned|ensure|exclude|include|regex|golden|ideal"
    r"|^(no|not)_|^(output|response|answer|result)|(^|_)(rules|answer|output)$"
    r"|^(command|run|script|context|vars|system_?prompt|default_?test)$"
)
_OFTEN_MISSPELT = ("evals", "prompt", "expected_output", "files", "assertions", "expectations")
# A number, a switch, a comparison, or more than one word.
_SAYS_SOMETHING = re.compile(r"(?i)^(true|false|yes|no)$|^[\d<>$]|\s|[^\x00-\x7f]")


def in_a_case(entry: Table, read: Iterable[str]) -> list[str]:
    """Only a single word can pass for a label under a key that is not known as one."""
    return sorted(
        key
        for key, value in _left(entry, [*read]).items()
        if _sounds_meaningful(key) or isinstance(value, list | dict) or _says_something(key, value)
    )


def at_the_top(top: Table, read: Iterable[str]) -> list[str]:
    return sorted(
        key
        for key, value in _left(top, [*read]).items()
        if _sounds_meaningful(key) or _holds_requirements(value) or _says_something(key, value)
    )


def _left(table: Table, read: list[str]) -> dict[str, Any]:
    unread = {key: table[key] for key in table.keys() - set(read) if not is_blank(table[key])}
    return {key: value for key, value in unread.items() if key == "assertion" or not dialects.LABELS.search(key)}


def _says_something(key: str, value: Any) -> bool:
    is_single = not isinstance(value, list | dict)
    return (
        is_single and not dialects.DESCRIPTIVE.fullmatch(key) and bool(_SAYS_SOMETHING.search(written(value).strip()))
    )


def _holds_requirements(value: Any) -> bool:
    """Cases, what they share, or a limit."""
    keys = set(map(spell, value)) if isinstance(value, dict) else set()
    if keys & {"prompt", "query", *dialects.ASSERTION_LISTS} or any(map(_LIMIT.search, keys)):
        return True
    return any(map(_holds_requirements, items(value)))


@cache
def _sounds_meaningful(key: str) -> bool:
    is_a_name = key.startswith("eval_") and not key.endswith("s")
    is_misspelt = not is_a_name and difflib.get_close_matches(key, _OFTEN_MISSPELT, 1, 0.8)
    return is_a_type(key) or bool(_MEANINGFUL.search(key) or _LIMIT.search(key) or is_misspelt)
