"""A file of work that someone has graded, to measure a judge by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Assertion
from mergejudge.core.documents import Table, is_blank, line_of, load, loss_in
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.text import plain_key
from mergejudge.evals.typed_checks import from_sentence
from mergejudge.judge.criteria import Criteria

MAX_EXAMPLES = 5_000
_LABELS = dict.fromkeys(("pass", "passed", "true", "yes", "1"), True) | dict.fromkeys(
    ("fail", "failed", "false", "no", "0"), False
)
_ALIASES = {
    "prompt": "task",
    "input": "task",
    "work": "reply",
    "output": "reply",
    "expected": "label",
    "passed": "label",
}
_FORM = 'Write a list of {"task": ..., "reply": ..., "assertion": ..., "label": "pass" or "fail"}'


@dataclass(frozen=True)
class Example:
    id: str
    line: int
    criteria: Criteria
    work: AgentOutput
    should_pass: bool


def read_examples(path: Path) -> list[Example]:
    document = load(path, file := str(path))
    entries = document.plain().get("examples", [document]) if isinstance(document, Table) else document
    filled = [each for each in entries if not is_blank(each)] if isinstance(entries, list) else []
    if not 0 < len(filled) <= MAX_EXAMPLES:
        raise UserError(f"It must hold 1 to {MAX_EXAMPLES:,} examples", _FORM, file)
    return [_example(entry, number, file) for number, entry in enumerate(filled, 1)]


def _example(entry: Any, number: int, file: str) -> Example:
    if not isinstance(entry, Table):
        raise UserError("An example is not an object", _FORM, file, line_of(entry))
    fields = entry.plain(lambda key: _ALIASES.get(plain_key(key), plain_key(key)))
    label, files = _LABELS.get(plain_key(str(fields.get("label")))), fields.get("files") or {}
    texts = {key: fields.get(key) or "" for key in ("task", "reply", "assertion", "expected_output", "tool_calls")}
    faults = {
        "Its 'label' is neither pass nor fail": label is None,
        "It has no 'assertion'": is_blank(texts["assertion"]),
        "It has no 'reply' and no 'files'": "reply" not in fields and not files,
        "Its texts must be strings, and 'files' must map names to them": not isinstance(files, dict)
        or not all(isinstance(each, str) for each in (*texts.values(), *files.values())),
    }
    if fault := next((fault for fault, applies in faults.items() if applies), None):
        raise UserError(fault, _FORM, file, entry.line)
    if loss := loss_in([*texts.values(), files]):
        raise UserError(f"An example is not read in full: {loss}", "Or write '# ' before a comment", file, entry.line)
    try:
        assertion = Assertion(text=texts["assertion"].strip(), matcher=from_sentence(texts["assertion"].strip()))
    except NoResult as error:
        raise UserError(f"Its assertion cannot be used: {error}", "Mend it", file, entry.line) from None
    criteria = Criteria(texts["task"], [assertion], texts["expected_output"])
    work = AgentOutput(
        reply=texts["reply"],
        tool_calls=texts["tool_calls"],
        files={name: text.encode() for name, text in files.items()},
    )
    return Example(str(fields.get("id", number)), entry.line, criteria, work, bool(label))
