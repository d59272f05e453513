"""One eval file -> cases. What is not understood becomes a gap, so it can never count as a pass."""

import difflib
import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from mergejudge.domain import Assertion, Case, Input, Matcher, NoResult, UserError
from mergejudge.nested import items
from mergejudge.suites import dialects
from mergejudge.suites.assertions import Rubric
from mergejudge.suites.dialects import spell, truth
from mergejudge.suites.inputs import Wanted, wanted_by
from mergejudge.suites.located import Table, is_blank, line_of
from mergejudge.suites.sections import Section, declined, sections
from mergejudge.suites.typed_checks import is_a_type

MAX_CASES = 5_000
MAX_REPLIES = 50

# Other keys are labels, unless they sound like checks, inputs or further cases, or a case lists things there.
_MEANINGFUL = re.compile(
    r"assert|expect|check|must|should|forbid|rubric|criteria|grader|validat|judge|ground_truth|trigger|activat|polarity"
    r"|fixture|setup|input|files|workspace|replies|turns|messages|conversation|cases|scenarios|_evals|tests|tasks"
    r"|fail|pass_|contain|match|anti_|avoid|reject|^(never|verify|required?_|follow_?up|auto_reply)"
    r"|^(max|min)_(word|char|len|line)|^(command|run|script|context|vars|system_?prompt|default_?test)$"
)
_OFTEN_MISSPELT = ("evals", "prompt", "expected_output", "files", "assertions", "expectations")

FindInputs = Callable[[list[Wanted]], list[Input]]


def read_cases(document: Any, blank: Case, find_inputs: FindInputs) -> list[Case]:
    """`blank` has what the file's cases share, and the start of their ids."""
    file = blank.file or ""

    def whole_file(reason: str, part: str = "") -> Case:
        name = f"/{file.rpartition('/')[2]}" if blank.id == blank.group else ""
        return blank.model_copy(update={"id": f"{blank.id}{name}{part}", "line": 1, "gap": reason})

    if not (found := sections(document)):
        return [whole_file(declined(document) or "the file holds no list of cases that is known")]
    if sum(len(section.entries) for section in found) > MAX_CASES:
        raise UserError(f"More than {MAX_CASES:,} cases", "Split the file", file)
    top = document.plain(spell) if found[0].key else Table(file, 1)
    shared = {key: top[key] for key in dialects.SHARED_BY_CASES if key in top}

    cases: dict[str, Case] = {}
    for section in found:
        for place, written in section.entries:
            entry = _entry(written, section, {} if section.of_triggers else shared)
            id_ = f"{section.name}-" * bool(section.name) + _id(entry, place)
            case = blank.model_copy(update={"id": f"{blank.id}/{id_}", "line": line_of(written)})
            if earlier := cases.get(case.id):
                cause = f"The id '{id_}' is used on line {earlier.line} too"
                raise UserError(cause, "Give each case an id of its own", file, case.line)
            cases[case.id] = _read_case(entry, section, case, find_inputs)
    unread = _unread(top, [*(section.key for section in found), *shared])
    gaps = [whole_file(f"the top-level key '{key}' is not supported", f"#{key}") for key in unread]
    return [*cases.values(), *gaps] or [whole_file("the file holds no case")]


def _entry(written: Any, section: Section, shared: dict[str, Any]) -> Any:
    if isinstance(written, str) and section.of_triggers:
        (entry := Table("", line_of(written) or 1))["prompt"] = written
    elif isinstance(written, Table):
        entry = written.plain(spell)
    else:
        return written
    for key, value in shared.items():
        own = entry.get(key)
        entry[key] = value + own if isinstance(value, list) and isinstance(own, list) else own or value
    return entry


def _id(entry: Any, place: str) -> str:
    for key in dialects.IDS if isinstance(entry, Table) else ():
        if isinstance(value := entry.get(key), str | int | float) and (text := " ".join(str(value).split())):
            return re.sub(r"^(\d+)\.0$", r"\1", text)
    return place


def _read_case(entry: Any, section: Section, case: Case, find_inputs: FindInputs) -> Case:
    found: dict[str, Any] = {}
    try:
        if not isinstance(entry, Table):
            raise NoResult("the case is not an object")
        wanted = _understand(entry, section, found)
    except NoResult as gap:
        unnamed = {key: entry[key] for key in entry if key != "id"} if isinstance(entry, Table) else entry
        written = json.dumps(unnamed, indent=1, sort_keys=True, ensure_ascii=False)
        return case.model_copy(update={**found, "gap": str(gap), "written": written})
    try:
        found["inputs"] = find_inputs(wanted)
    except NoResult as gap:
        found["gap"] = str(gap)
    return case.model_copy(update=found)


def _understand(entry: Table, section: Section, found: dict[str, Any]) -> list[Wanted]:
    """Fills `found` as far as it gets. Raises NoResult."""
    flags = [key for key in dialects.FLAGS if not is_blank(entry.get(key))]
    flags += [key for key in dialects.VERDICTS if _is_a_flag(entry.get(key), section)]
    graded = Table(entry.file, entry.line)
    graded.update({key: value for key, value in entry.items() if key not in flags})
    rubric, is_activation = Rubric(graded), str(entry.get("type")).lower() in ("activation", "trigger")
    if section.name in ("positive", "negative") and (rubric.assertions or rubric.references):
        section = Section(section.key, [])  # tasks are sorted in this way too
    is_trigger = not rubric.assertions and (section.of_triggers or is_activation or not rubric.references)
    loading = _loading(entry, flags, True if is_activation and section.polarity is None else section.polarity)
    is_trigger = is_trigger and bool(loading or section.of_triggers)
    keys = (*dialects.PROMPTS, *["text"] * is_trigger)
    prompts = {key: str(entry[key]).strip() for key in keys if isinstance(entry.get(key), str | int | float)}
    first = next(filter(None, prompts.values()), "")
    found |= {
        "kind": "trigger" if is_trigger else "task",
        "prompt": first if prompts.get("input", "") in first else f"{first}\n\n{prompts['input']}",
        "expected_output": "" if is_trigger else rubric.expected_output,
        "assertions": loading if is_trigger else [*rubric.or_the_reference(), *loading],
    }
    read = [*prompts, *flags, *rubric.keys, *dialects.INPUTS, *dialects.REPLIES, "setup", "expected_skill"]
    if unclear := [key for key in flags if truth(entry[key]) is None]:
        raise NoResult(f"'{unclear[0]}' is neither true nor false")
    if rubric.faults:
        raise NoResult(rubric.faults[0])
    if unread := _unread(entry, read, lists_too=True):
        raise NoResult(f"not supported in a case: {', '.join(map(repr, unread))}")
    found["replies"], wanted = _replies(entry), wanted_by(entry)
    if not found["prompt"]:
        raise NoResult("the case has no 'prompt'")
    if not found["assertions"]:
        needed = "'should_trigger'" if is_trigger else "'assertions' or an 'expected_output'"
        raise NoResult(f"nothing to grade: give the case {needed}")
    return wanted


def _is_a_flag(value: Any, section: Section) -> bool:
    """Among tasks, an expected "yes" is an answer."""
    return truth(value) is not None and (section.of_triggers or bool(re.search("trigger|activate", str(value).lower())))


def _loading(entry: Table, flags: list[str], should: bool | None) -> list[Assertion]:
    """An operand names another skill than the file's own."""
    named = entry.get("expected_skill")
    if flags:
        should = truth(entry[flags[0]])
    elif should is None and "expected_skill" in entry:
        should = not is_blank(named) and str(named).lower() != "none"
    if should is None:
        return []
    names = [str(each).strip() for each in (named if isinstance(named, list) else [named]) if should and each]
    text = f"The agent {'loads' if should else 'does not load'} the skill {', '.join(names)}".strip()
    return [Assertion(text=text, line=entry.line, matcher=Matcher(test="skill", operands=names, negated=not should))]


def _replies(entry: Table) -> list[str]:
    values = (entry.get(key) for key in dialects.REPLIES)
    replies = [each for value in values for each in (value if isinstance(value, list) else [value])]
    if len(replies) > MAX_REPLIES + 1 or any(isinstance(each, list | Table) and each for each in replies):
        raise NoResult(f"'user_replies' must be a list of at most {MAX_REPLIES} strings")
    return [str(each).strip() for each in replies if not is_blank(each)]


def _unread(table: Table, read: Iterable[str], *, lists_too: bool = False) -> list[str]:
    left = {key: table[key] for key in table.keys() - set(read) if not dialects.LABELS.search(key)}
    return sorted(
        key
        for key, value in left.items()
        if not is_blank(value)
        and (_sounds_meaningful(key) or (isinstance(value, list | dict) if lists_too else _holds_cases(value)))
    )


def _holds_cases(value: Any) -> bool:
    """Or what they share."""
    keys = set(map(spell, value)) if isinstance(value, dict) else set()
    return bool(keys & {"prompt", "query", *dialects.ASSERTION_LISTS}) or any(map(_holds_cases, items(value)))


@cache
def _sounds_meaningful(key: str) -> bool:
    is_a_name = key.startswith("eval_") and not key.endswith("s")
    return is_a_type(key) or bool(
        _MEANINGFUL.search(key) or (not is_a_name and difflib.get_close_matches(key, _OFTEN_MISSPELT, 1, 0.8))
    )
