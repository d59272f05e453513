"""One evals.json -> cases. What is not understood becomes a gap, so it can never count as a pass."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import re2

from mergejudge.domain import Assertion, Case, Input, Matcher, NoResult, Skill, UserError
from mergejudge.suites.located_json import Table, line_of

MAX_CASES = 5_000
MAX_ASSERTIONS = 200
ASSERTION_KEYS = ("assertions", "expectations")
_READ = ("evals", "id", "prompt", "expected_output", "files", *ASSERTION_KEYS)
_TRIGGER_KEYS = ("should_trigger", "should_activate", "should_fire")

# Other keys are labels, unless they sound like checks, inputs or further cases, or a case lists things there.
_LISTS_OF_LABELS = re.compile(r"tags|labels|categories|dimensions|keywords|metadata|notes|comments|description|^[\W_]")
_MEANINGFUL = re.compile(
    r"assert|expect|check|must|should|forbid|rubric|criteria|grader|validat|judge|ground_truth|trigger|activation"
    r"|fixture|setup|input|files|workspace|replies|turns|messages|conversation|cases|scenarios|_evals|tests|tasks"
    r"|fail|pass_|contain|match|anti_|avoid|reject|^(command|run|script|context|vars|system_?prompt)$"
)

ResolveInputs = Callable[[list[str]], list[Input]]


def read_cases(document: Any, file: str, name: str, skill: Skill | None, resolve: ResolveInputs) -> list[Case]:
    def whole_file(reason: str, suffix: str = "evals.json") -> Case:
        return Case(id=f"{name}/{suffix}", file=file, line=1, gap=reason)

    entries = document.get("evals") if isinstance(document, Table) else document
    if not isinstance(entries, list):
        return [whole_file("this dialect is not supported: the file holds no list under 'evals'")]
    if len(entries) > MAX_CASES:
        raise UserError(f"More than {MAX_CASES:,} cases", "Split the skill", file)

    cases: dict[str, Case] = {}
    asked = Counter[str]()
    for position, entry in enumerate(entries, 1):
        if _blank(entry):
            continue
        case = _read_case(entry, Case(id=f"{name}/{_id(entry, position)}", file=file, skill=skill), resolve)
        if earlier := cases.get(case.id):
            cause = f"The id '{_id(entry, position)}' is used on line {earlier.line} too"
            raise UserError(cause, "Give each case an id of its own", file, case.line)
        cases[case.id] = case.model_copy(update={"repeat": asked[case.prompt]})
        asked[case.prompt] += 1
    for key in _unread(document) if isinstance(document, Table) else []:
        gap = whole_file(f"the top-level key '{key}' is not supported", f"evals.json#{key}")
        cases[gap.id] = gap
    return list(cases.values()) or [whole_file("the file holds no case")]


def _id(entry: Any, position: int) -> str:
    for key in ("id", "eval_id", "name") if isinstance(entry, Table) else ():
        if isinstance(value := entry.get(key), str | int | float) and (text := " ".join(str(value).split())):
            return text
    return str(position)


def _read_case(entry: Any, case: Case, resolve: ResolveInputs) -> Case:
    found: dict[str, Any] = {"line": line_of(entry)}
    try:
        if not isinstance(entry, Table):
            raise NoResult("the case is not an object")
        if _is_trigger(entry):
            found["kind"] = "trigger"
            raise NoResult("trigger evals are not supported")
        found["prompt"], found["expected_output"] = _text(entry, "prompt"), _text(entry, "expected_output")
        found["assertions"] = _assertions(entry)
        if unread := _unread(entry, lists_too=True):
            raise NoResult(f"not supported in a case: {', '.join(map(repr, unread))}")
        if not found["prompt"]:
            raise NoResult("the case has no 'prompt'")
        if not found["assertions"]:
            raise NoResult("nothing to grade: give the case 'assertions' or an 'expected_output'")
        found["inputs"] = resolve([path.strip() for path in _strings(entry, "files")])
    except NoResult as gap:
        unnamed = {key: entry[key] for key in entry if key != "id"} if isinstance(entry, Table) else entry
        found["gap"], found["written"] = str(gap), json.dumps(unnamed, indent=1, sort_keys=True, ensure_ascii=False)
    return case.model_copy(update=found)


def _is_trigger(entry: Table) -> bool:
    graded = any(entry.get(key) for key in (*ASSERTION_KEYS, "expected_output"))
    return entry.get("type") == "activation" or (not graded and any(key in entry for key in _TRIGGER_KEYS))


def _blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def _unread(table: Table, *, lists_too: bool = False) -> list[str]:
    def meaningful(key: str, value: Any) -> bool:
        listing = lists_too and isinstance(value, list | dict) and not _LISTS_OF_LABELS.search(key)
        return bool(listing or _MEANINGFUL.search(key) or difflib.get_close_matches(key, _READ, cutoff=0.8))

    return [key for key, value in table.items() if key not in _READ and not _blank(value) and meaningful(key, value)]


def _text(entry: Table, key: str) -> str:
    value = entry.get(key)
    if not _blank(value) and not isinstance(value, str | int | float):
        raise NoResult(f"'{key}' is not a string")
    return "" if _blank(value) else str(value).strip()


def _strings(entry: Table, key: str) -> list[str]:
    value = entry.get(key)
    items: list[Any] = [item for item in (value if isinstance(value, list) else [value]) if not _blank(item)]
    if not all(isinstance(item, str) for item in items):
        raise NoResult(f"only strings are supported under '{key}'")
    return items


def _assertions(entry: Table) -> list[Assertion]:
    written = [text for key in ASSERTION_KEYS for text in _strings(entry, key)]
    if len(written) > MAX_ASSERTIONS:
        raise NoResult(f"the case has more than {MAX_ASSERTIONS} assertions")
    if not written and (expected := _text(entry, "expected_output")):
        text = f"The work agrees with the expected output: {expected}"
        return [Assertion(text=text, line=line_of(entry["expected_output"]))]
    return [Assertion(text=text.strip(), line=line_of(text), matcher=_matcher(text.strip())) for text in written]


def _matcher(text: str) -> Matcher | None:
    name, colon, rest = text.partition(":")
    if name == "file_exists" and colon:
        return Matcher(name="file_exists", path=_output_path(rest, text))
    path, colon, operand = rest.partition(":")
    if name not in ("contains_text", "matches_text") or not colon:
        return None
    if not operand.strip():
        raise NoResult(f"'{text}' names no text to look for")
    if name == "matches_text":
        options = re2.Options()
        options.log_errors = False
        try:
            re2.compile(operand.strip(), options)
        except re2.error as error:
            raise NoResult(f"'{text}' is not a valid RE2 pattern: {error.args[0].decode(errors='replace')}") from None
    return Matcher.model_validate({"name": name, "path": _output_path(path, text), "operand": operand.strip()})


def _output_path(written: str, assertion: str) -> str:
    path = PurePosixPath(written.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise NoResult(f"'{assertion}' must name a path inside the agent's workspace")
    return path.as_posix()
