"""Reads a file of labelled examples, against which the judge is measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mergejudge.cases.typed_checks import from_sentence
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Assertion
from mergejudge.core.documents import Table, is_blank, line_of, load, loss_in
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.text import plain_key
from mergejudge.judge.criteria import Criteria

MAX_EXAMPLES = 5_000
_LABELS = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "1"), True),
    **dict.fromkeys(("fail", "failed", "false", "no", "0"), False),
}
_ALIASES = {
    "prompt": "task",
    "input": "task",
    "work": "reply",
    "output": "reply",
    "expected": "label",
    "passed": "label",
}
_EXPECTED_FORM = 'Write a list of {"task": ..., "reply": ..., "assertion": ..., "label": "pass" or "fail"}'


@dataclass(frozen=True)
class Example:
    id: str
    line: int
    criteria: Criteria
    output: AgentOutput
    should_pass: bool


def read_examples(path: Path) -> list[Example]:
    file = str(path)
    document = load(path, file)
    entries = document.plain().get("examples", [document]) if isinstance(document, Table) else document
    filled = [each for each in entries if not is_blank(each)] if isinstance(entries, list) else []
    if not 0 < len(filled) <= MAX_EXAMPLES:
        raise UserError(f"The file must contain 1 to {MAX_EXAMPLES:,} examples", _EXPECTED_FORM, file)
    return [_example(entry, number, file) for number, entry in enumerate(filled, 1)]


def _example(entry: Any, number: int, file: str) -> Example:
    if not isinstance(entry, Table):
        raise UserError("An example is not an object", _EXPECTED_FORM, file, line_of(entry))
    fields = entry.plain(lambda key: _ALIASES.get(plain_key(key), plain_key(key)))
    label = _LABELS.get(plain_key(str(fields.get("label"))))
    files = fields.get("files") or {}
    texts = {key: fields.get(key) or "" for key in ("task", "reply", "assertion", "expected_output", "tool_calls")}

    def invalid(cause: str, fix: str = _EXPECTED_FORM) -> UserError:
        return UserError(cause, fix, file, entry.line)

    if label is None:
        raise invalid("The example's 'label' is neither pass nor fail")
    if is_blank(texts["assertion"]):
        raise invalid("The example has no 'assertion'")
    if "reply" not in fields and not files:
        raise invalid("The example has no 'reply' and no 'files'")
    if not isinstance(files, dict) or not all(isinstance(each, str) for each in (*texts.values(), *files.values())):
        raise invalid("The example's texts must be strings, and 'files' must map names to strings")
    if loss := loss_in([*texts.values(), files]):
        raise invalid(f"An example is not read in full: {loss}", "Or write '# ' before a comment")
    sentence = texts["assertion"].strip()
    try:
        assertion = Assertion(text=sentence, matcher=from_sentence(sentence))
    except NoResult as error:
        raise invalid(f"The example's assertion cannot be used: {error}", "Fix the assertion") from None
    criteria = Criteria(texts["task"], [assertion], texts["expected_output"])
    output = AgentOutput(
        reply=texts["reply"],
        tool_calls=texts["tool_calls"],
        files={name: text.encode() for name, text in files.items()},
    )
    return Example(str(fields.get("id", number)), entry.line, criteria, output, label)
