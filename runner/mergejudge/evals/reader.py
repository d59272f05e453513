"""Reads the cases of one eval file. What is not understood becomes a gap, so it can never count as a pass."""

import json
import re
from collections.abc import Callable
from typing import Any

from mergejudge.cases.typed_checks import time_limit
from mergejudge.core.assertions import Assertion, Matcher
from mergejudge.core.documents import Table, is_blank, line_of, loss_in, truth
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.inputs import Input
from mergejudge.evals import unread_keys as unread
from mergejudge.evals.assertions import AssertionReader
from mergejudge.evals.case import EvalCase
from mergejudge.evals.inputs import InputSpec, input_specs
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import spell
from mergejudge.skills.eval_sections import Section, sections, why_unsupported

MAX_CASES = 5_000
MAX_REPLIES = 50

FindInputs = Callable[[list[InputSpec]], list[Input]]


def read_cases(document: Any, template: EvalCase, find_inputs: FindInputs) -> list[EvalCase]:
    """`template` has the fields that the file's cases share, and the start of their ids."""
    file = template.file or ""

    def whole_file(reason: str, part: str = "") -> EvalCase:
        name = f"/{file.rpartition('/')[2]}" if template.id == template.group else ""
        return template.model_copy(update={"id": f"{template.id}{name}{part}", "line": 1, "gap": reason})

    found = sections(document)
    if not found:
        return [whole_file(why_unsupported(document) or "the file has no list of cases in a known format")]
    if sum(len(section.entries) for section in found) > MAX_CASES:
        raise UserError(f"More than {MAX_CASES:,} cases", "Split the file", file)
    top = document.plain(spell) if found[0].key else Table(file, 1)
    shared = {key: top[key] for key in dialects.SHARED_BY_CASES if key in top}
    limits = {key: value for key, value in shared.items() if key in dialects.TIME_LIMITS}

    cases: dict[str, EvalCase] = {}
    for section in found:
        for place, written in section.entries:
            entry = _entry(written, section, limits if section.of_triggers else shared)
            id_ = f"{section.name}-{_id(entry, place)}" if section.name else _id(entry, place)
            case = template.model_copy(update={"id": f"{template.id}/{id_}", "line": line_of(written)})
            if earlier := cases.get(case.id):
                cause = f"The id '{id_}' is used on line {earlier.line} too"
                raise UserError(cause, "Give each case an id of its own", file, case.line)
            cases[case.id] = _read_case(entry, section, case, find_inputs)
    unknown = unread.at_the_top(top, [*(section.key for section in found), *shared])
    gaps = [whole_file(f"the top-level key '{key}' is not supported", f"#{key}") for key in unknown]
    return [*cases.values(), *gaps] or [whole_file("the file holds no case")]


def _entry(written: Any, section: Section, shared: dict[str, Any]) -> Any:
    """The case's fields, merged with those that the file gives to all its cases."""
    if isinstance(written, str) and section.of_triggers:
        entry = Table("", line_of(written) or 1)
        entry["prompt"] = written
    elif isinstance(written, Table):
        entry = written.plain(spell)
    else:
        return written
    for key, value in shared.items():
        own = entry.get(key)
        if isinstance(value, list) and isinstance(own, list):
            entry[key] = value + own
        else:
            entry[key] = own or value
    return entry


def _id(entry: Any, default: str) -> str:
    if not isinstance(entry, Table):
        return default
    for key in dialects.IDS:
        value = entry.get(key)
        text = " ".join(str(value).split()) if isinstance(value, str | int | float) else ""
        if text:
            return re.sub(r"^(\d+)\.0$", r"\1", text)
    return default


def _read_case(entry: Any, section: Section, case: EvalCase, find_inputs: FindInputs) -> EvalCase:
    found: dict[str, Any] = {}
    try:
        if not isinstance(entry, Table):
            raise NoResult("the case is not an object")
        specs = _read_fields(entry, section, found)
    except NoResult as gap:
        unnamed = {key: entry[key] for key in entry if key != "id"} if isinstance(entry, Table) else entry
        written = json.dumps(unnamed, indent=1, sort_keys=True, ensure_ascii=False)
        return case.model_copy(update={**found, "gap": str(gap), "written": written})
    try:
        found["inputs"] = find_inputs(specs)
    except NoResult as gap:
        found["gap"] = str(gap)
    return case.model_copy(update=found)


def _read_fields(entry: Table, section: Section, found: dict[str, Any]) -> list[InputSpec]:
    """Puts the case's fields into `found`, so that those read before a NoResult can still be shown."""
    flags = [key for key in dialects.FLAGS if not is_blank(entry.get(key))]
    flags += [key for key in dialects.VERDICTS if _is_a_trigger_flag(entry.get(key), section)]
    without_flags = Table(entry.file, entry.line)
    without_flags.update({key: value for key, value in entry.items() if key not in flags})
    graded = AssertionReader(without_flags)
    if section.name in ("positive", "negative") and (graded.assertions or graded.references):
        section = Section(section.key, [])  # these names are also used for lists of tasks

    has_trigger_type = str(entry.get("type")).lower() in ("activation", "trigger")
    should_load = True if has_trigger_type and section.polarity is None else section.polarity
    loading = _loading_assertions(entry, flags, should_load)
    may_be_trigger = not graded.assertions and (section.of_triggers or has_trigger_type or not graded.references)
    is_trigger = may_be_trigger and bool(loading or section.of_triggers)
    prompts = _prompts(entry, is_trigger)
    found["kind"] = "trigger" if is_trigger else "task"
    found["prompt"] = _joined(prompts)
    found["expected_output"] = "" if is_trigger else graded.expected_output
    found["assertions"] = loading if is_trigger else [*graded.assertions_to_grade(), *loading]

    read = [*prompts, *flags, *graded.keys, *dialects.INPUTS, *dialects.REPLIES, "setup", "expected_skill"]
    if loss := loss_in([value for key, value in entry.items() if key in read or is_blank(value)]):
        raise NoResult(loss)
    _check_flags(entry, flags)
    if graded.errors:
        raise NoResult(graded.errors[0])
    limits = [] if is_trigger else [key for key in dialects.TIME_LIMITS if not is_blank(entry.get(key))]
    if unknown := unread.in_a_case(entry, [*read, *limits]):
        raise NoResult(f"not supported in a case: {', '.join(map(repr, unknown))}")
    replies = _replies(entry)
    specs = input_specs(entry)
    found["replies"] = replies
    if not found["prompt"]:
        raise NoResult("the case has no 'prompt'")
    if not found["assertions"]:
        needed = "'should_trigger'" if is_trigger else "'assertions' or an 'expected_output'"
        raise NoResult(f"nothing to grade: give the case {needed}")
    for key in limits:
        matcher = time_limit(key, entry[key])
        text = f"The run ends within {matcher.limit_ms / 1000:g} s"
        found["assertions"].append(Assertion(text=text, line=line_of(entry[key]) or entry.line, matcher=matcher))
    return specs


def _prompts(entry: Table, is_trigger: bool) -> dict[str, str]:
    keys = [*dialects.PROMPTS, "text"] if is_trigger else dialects.PROMPTS
    return {key: str(entry[key]).strip() for key in keys if isinstance(entry.get(key), str | int | float)}


def _joined(prompts: dict[str, str]) -> str:
    """The first prompt, followed by the case's `input` unless the prompt already contains it."""
    first = next(filter(None, prompts.values()), "")
    return first if prompts.get("input", "") in first else f"{first}\n\n{prompts['input']}"


def _check_flags(entry: Table, flags: list[str]) -> None:
    for key in flags:
        if truth(entry[key]) is None:
            raise NoResult(f"'{key}' is neither true nor false")
    if len({truth(entry[key]) for key in flags}) > 1:
        raise NoResult(f"{' and '.join(map(repr, flags))} contradict each other")


def _is_a_trigger_flag(value: Any, section: Section) -> bool:
    """In a list of tasks, `expected: yes` is the expected answer, and does not mean that the skill should load."""
    return truth(value) is not None and (section.of_triggers or bool(re.search("trigger|activate", str(value).lower())))


def _loading_assertions(entry: Table, flags: list[str], should: bool | None) -> list[Assertion]:
    """The assertion that a skill is or is not loaded, if the case has one. With no operand, it means its own skill."""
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
