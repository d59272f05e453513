"""One eval file -> cases. What is not understood becomes a gap, so it can never count as a pass."""

import json
import re
from collections.abc import Callable
from typing import Any

from mergejudge.core.assertions import Assertion, Matcher
from mergejudge.core.documents import Table, is_blank, line_of, loss_in, truth
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.inputs import Input
from mergejudge.evals import unread_keys as unread
from mergejudge.evals.assertions import Rubric
from mergejudge.evals.case import EvalCase
from mergejudge.evals.inputs import Wanted, wanted_by
from mergejudge.evals.typed_checks import time_limit
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import spell
from mergejudge.skills.eval_sections import Section, sections, why_unsupported

MAX_CASES = 5_000
MAX_REPLIES = 50

FindInputs = Callable[[list[Wanted]], list[Input]]


def read_cases(document: Any, blank: EvalCase, find_inputs: FindInputs) -> list[EvalCase]:
    """`blank` has what the file's cases share, and the start of their ids."""
    file = blank.file or ""

    def whole_file(reason: str, part: str = "") -> EvalCase:
        name = f"/{file.rpartition('/')[2]}" if blank.id == blank.group else ""
        return blank.model_copy(update={"id": f"{blank.id}{name}{part}", "line": 1, "gap": reason})

    if not (found := sections(document)):
        return [whole_file(why_unsupported(document) or "the file holds no list of cases that is known")]
    if sum(len(section.entries) for section in found) > MAX_CASES:
        raise UserError(f"More than {MAX_CASES:,} cases", "Split the file", file)
    top = document.plain(spell) if found[0].key else Table(file, 1)
    shared = {key: top[key] for key in dialects.SHARED_BY_CASES if key in top}
    limits = {key: value for key, value in shared.items() if key in dialects.TIME_LIMITS}

    cases: dict[str, EvalCase] = {}
    for section in found:
        for place, written in section.entries:
            entry = _entry(written, section, limits if section.of_triggers else shared)
            id_ = f"{section.name}-" * bool(section.name) + _id(entry, place)
            case = blank.model_copy(update={"id": f"{blank.id}/{id_}", "line": line_of(written)})
            if earlier := cases.get(case.id):
                cause = f"The id '{id_}' is used on line {earlier.line} too"
                raise UserError(cause, "Give each case an id of its own", file, case.line)
            cases[case.id] = _read_case(entry, section, case, find_inputs)
    unknown = unread.at_the_top(top, [*(section.key for section in found), *shared])
    gaps = [whole_file(f"the top-level key '{key}' is not supported", f"#{key}") for key in unknown]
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


def _read_case(entry: Any, section: Section, case: EvalCase, find_inputs: FindInputs) -> EvalCase:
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
    if loss := loss_in([value for key, value in entry.items() if key in read or is_blank(value)]):
        raise NoResult(loss)
    if unclear := [key for key in flags if truth(entry[key]) is None]:
        raise NoResult(f"'{unclear[0]}' is neither true nor false")
    if len({truth(entry[key]) for key in flags}) > 1:
        raise NoResult(f"{' and '.join(map(repr, flags))} contradict each other")
    if rubric.faults:
        raise NoResult(rubric.faults[0])
    limits = [] if is_trigger else [key for key in dialects.TIME_LIMITS if not is_blank(entry.get(key))]
    if unknown := unread.in_a_case(entry, [*read, *limits]):
        raise NoResult(f"not supported in a case: {', '.join(map(repr, unknown))}")
    found["replies"], wanted = _replies(entry), wanted_by(entry)
    if not found["prompt"]:
        raise NoResult("the case has no 'prompt'")
    if not found["assertions"]:
        needed = "'should_trigger'" if is_trigger else "'assertions' or an 'expected_output'"
        raise NoResult(f"nothing to grade: give the case {needed}")
    for key in limits:
        matcher = time_limit(key, entry[key])
        text = f"The run ends within {matcher.limit_ms / 1000:g} s"
        found["assertions"].append(Assertion(text=text, line=line_of(entry[key]) or entry.line, matcher=matcher))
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
    listed = named if isinstance(named, list) else [named]
    names = [str(each).strip() for each in listed if should and each and not is_blank(each)]
    text = f"The agent {'loads' if should else 'does not load'} the skill {', '.join(names)}".strip()
    return [Assertion(text=text, line=entry.line, matcher=Matcher(test="skill", operands=names, negated=not should))]


def _replies(entry: Table) -> list[str]:
    values = (entry.get(key) for key in dialects.REPLIES)
    replies = [each for value in values for each in (value if isinstance(value, list) else [value])]
    if len(replies) > MAX_REPLIES + 1 or any(isinstance(each, list | Table) and each for each in replies):
        raise NoResult(f"'user_replies' must be a list of at most {MAX_REPLIES} strings")
    return [str(each).strip() for each in replies if not is_blank(each)]
