"""Reads a case's assertions. One that is not understood is still listed, and makes the case a gap."""

import json
import re
from typing import Any

from mergejudge.cases import typed_checks
from mergejudge.core.assertions import Assertion, Matcher
from mergejudge.core.documents import Table, is_blank, line_of, written
from mergejudge.core.errors import NoResult
from mergejudge.core.nested import items as members
from mergejudge.core.text import shorten
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_dialects import ASSERTION_LISTS, REFERENCES, ItemType, spell

MAX_ASSERTIONS = 200
# The sentences built here become assertions, which are graded and fingerprinted. Treat them as a stored format.
_NEGATION = "The work does not do this: "
_ESCAPED = {"\a": "a", "\b": "b", "\f": "f", "\v": "v"}


class AssertionReader:
    def __init__(self, entry: Table) -> None:
        self.assertions: list[Assertion] = []
        self.references: list[Any] = []  # descriptions of a good answer
        self.errors: list[str] = []
        self._line = entry.line
        self._meanings: dict[str, list[tuple[Matcher | None, str]]] = {}
        self.keys = self._read_table(entry)
        if len(self.assertions) > MAX_ASSERTIONS:
            self.errors.append(f"the case has more than {MAX_ASSERTIONS} assertions")

    @property
    def expected_output(self) -> str:
        return "\n".join(_json(each) if isinstance(each, Table) else written(each).strip() for each in self.references)

    def assertions_to_grade(self) -> list[Assertion]:
        """Adds the expected output if no assertion asks for anything, since an empty reply would pass otherwise."""
        if not self.references or not all(each.matcher and each.matcher.negated for each in self.assertions):
            return self.assertions
        text = f"The work agrees with the expected output: {self.expected_output}"
        return [*self.assertions, Assertion(text=text, line=line_of(self.references[0]) or self._line)]

    def _read_table(self, table: Table) -> set[str]:
        """Returns the keys that it read."""
        read = set()
        for key, value in table.items():
            if is_blank(value):
                continue
            if key in REFERENCES and isinstance(value, Table) and any(map(dialects.UNMEASURED.search, value)):
                self.errors.append(f"a limit on time, cost or tokens is not supported under '{key}'")
            if key in REFERENCES and not isinstance(value, list) and not (_holds_lists(value) or _holds_checks(value)):
                self.references.append(value)
            elif key in ASSERTION_LISTS:
                self._read_list(value, ASSERTION_LISTS[key])
            elif dialects.EXPECTED_SOMETHING.fullmatch(key) and key not in ("expected_skill", "expected_checks"):
                self._add(f"The work shows the {key.replace('_', ' ')}: {_json(value)}", value)
            else:
                continue
            read.add(key)
        return read

    def _read_list(self, value: Any, items: ItemType) -> None:
        for item in value if isinstance(value, list) else [value]:
            try:
                _check_escapes(item)
                if isinstance(item, Table):
                    self._read_object(item.plain(spell), items)
                elif isinstance(item, list):
                    raise NoResult("a list within a list of assertions is not supported")
                elif not is_blank(item) or (items.type == "contains" and item):
                    self._read_text(item, items)
            except NoResult as error:
                self.errors.append(str(error))
                sentence = _sentence(item.plain(spell)) if isinstance(item, Table) else ""
                self._add(sentence or (item if isinstance(item, str) else _json(item)), item)

    def _read_text(self, item: Any, items: ItemType) -> None:
        text = written(item)
        if not items.type:
            matcher = typed_checks.from_sentence(text.strip(), forbidden=items.negated)
            self._add(_negated_if(items.negated, text.strip()), item, matcher)
            return
        must = "must not" if items.negated else "must"
        if items.type == "contains":
            sentence = f"The reply {must} contain '{text}'"
        else:
            sentence = f"The agent {must} call the tool '{text}'"
        matcher = typed_checks.from_fields({"type": items.type, "value": text}, forbidden=items.negated)
        self._add(sentence, item, matcher)

    def _read_object(self, fields: Table, items: ItemType) -> None:
        if all(map(is_blank, fields.values())):
            if items.type == "contains" or not all(map(typed_checks.is_a_field, fields)):
                shown = shorten(_json(fields), 200)
                raise NoResult(f"{shown} is an object with no value. If it is text, put it in quotes")
            return
        _refuse_unsupported(fields)
        sentence = _sentence(fields)
        matcher = typed_checks.from_fields(fields, forbidden=items.negated)
        labels = typed_checks.label_keys(fields)
        rest = {key: value for key, value in fields.items() if key not in labels and not is_blank(value)}
        if matcher:
            self._add(_negated_if(items.negated, sentence or _json(rest)), fields, matcher)
        elif sentence:
            context = {key: value for key, value in rest.items() if str(value).strip() != sentence}
            self._add(_negated_if(items.negated, sentence), fields, context=_json(context) if context else "")
        elif _holds_checks(fields) and len(fields) > 1:
            for key, value in fields.items():
                one_check = Table(fields.file, fields.line)
                one_check[key] = value
                self._read_object(one_check, items)
        elif _holds_lists(fields) and not items.negated and spell(str(fields.get("type") or "all")) in dialects.GROUPS:
            if unread := sorted(rest.keys() - self._read_table(fields) - {"type"}):
                raise NoResult(f"not supported in an assertion: {', '.join(map(repr, unread))}")
        else:
            raise NoResult(f"this assertion has no sentence, and is not a known check: {shorten(_json(rest), 200)}")

    def _add(self, text: str, item: Any, matcher: Matcher | None = None, context: str = "") -> None:
        line = line_of(item) or self._line
        text = text.strip()
        meaning = (matcher, context)
        # Results are compared by their text, so two different checks may not share one.
        meanings = self._meanings.setdefault(text, [])
        if meaning not in meanings:
            meanings.append(meaning)
        if number := meanings.index(meaning):
            text = f"{text} ({number + 1})"
        self.assertions.append(Assertion(text=text, line=line, matcher=matcher, context=context))


def _negated_if(negated: bool, sentence: str) -> str:
    return _NEGATION + sentence if negated else sentence


def _refuse_unsupported(fields: Table) -> None:
    if spell(str(fields.get("type"))) in ("cost", "latency"):
        raise NoResult(f"not supported in an assertion: the type '{fields['type']}'")
    for key, value in fields.items():
        if dialects.UNMEASURED.search(key) and not is_blank(value):
            raise NoResult(f"not supported in an assertion: '{key}'")
    for key in dialects.COMMANDS:
        if not is_blank(fields.get(key)):
            raise NoResult(f"an assertion has a '{key}' to run, but commands in evals are never run")


def _check_escapes(value: Any) -> None:
    """In double quotes, JSON and YAML read \\b as a backspace, where a pattern needs the two characters."""
    if isinstance(value, str) and (found := re.search(f"[{''.join(_ESCAPED)}]", value)):
        letter = _ESCAPED[found[0]]
        what = "a backspace" if letter == "b" else "a control character"
        raise NoResult(f"in double quotes \\{letter} is {what}, and an assertion contains one: write \\\\{letter}")
    for each in members(value):
        _check_escapes(each)


def _holds_lists(value: Any) -> bool:
    return isinstance(value, Table) and any(spell(key) in ASSERTION_LISTS for key in value)


def _holds_checks(value: Any) -> bool:
    return isinstance(value, Table) and all(map(typed_checks.is_a_type, value))


def _sentence(fields: Table) -> str:
    """The assertion's text, or "". Under most keys, a single word is an identifier and not a sentence."""
    keys = list(dialects.SENTENCES)
    if spell(str(fields.get("type"))) in dialects.JUDGED_TYPES:
        keys.append("value")
    if fields.keys() <= {"id", "name", "weight"}:
        keys.append("name")
    for key in keys:
        value = fields.get(key)
        text = value.strip() if isinstance(value, str) else ""
        if text and (key in ("text", "description", "value") or " " in text or not text.isascii()):
            return text
    return ""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
