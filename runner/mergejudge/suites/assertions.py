"""All that a case asks of the work. What is not understood is listed all the same, and makes the case a gap."""

import json
from typing import Any

from mergejudge.domain import Assertion, Matcher, NoResult
from mergejudge.suites import dialects, typed_checks
from mergejudge.suites.dialects import ASSERTION_LISTS, REFERENCES, Items, spell
from mergejudge.suites.located import Table, is_blank, line_of
from mergejudge.text import shorten

MAX_ASSERTIONS = 200
_NEGATION = "The work does not do this: "


class Rubric:
    def __init__(self, entry: Table) -> None:
        self.assertions: list[Assertion] = []
        self.references: list[Any] = []  # descriptions of a good answer
        self.faults: list[str] = []
        self._line = entry.line
        self.keys = self._read_table(entry)
        if len(self.assertions) > MAX_ASSERTIONS:
            self.faults.append(f"the case has more than {MAX_ASSERTIONS} assertions")

    @property
    def expected_output(self) -> str:
        return "\n".join(each.strip() if isinstance(each, str) else _json(each) for each in self.references)

    def or_the_reference(self) -> list[Assertion]:
        """Checks that only forbid something ask for nothing."""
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

    def _read_list(self, value: Any, items: Items) -> None:
        for item in value if isinstance(value, list) else [value]:
            try:
                if isinstance(item, Table):
                    self._read_object(item.plain(spell), items)
                elif isinstance(item, list):
                    raise NoResult("a list within a list of assertions is not supported")
                elif not is_blank(item):
                    self._read_text(item, items)
            except NoResult as fault:
                self.faults.append(str(fault))
                sentence = _sentence(item.plain(spell)) if isinstance(item, Table) else ""
                self._add(sentence or (item if isinstance(item, str) else _json(item)), item)

    def _read_text(self, item: Any, items: Items) -> None:
        text = str(item).strip()
        if not items.type:
            self._add(_NEGATION * items.negated + text, item, typed_checks.from_sentence(text), items.negated)
            return
        verb = "contain" if items.type == "contains" else "call the tool"
        what = f"The {'reply' if items.type == 'contains' else 'agent'} must{' not' * items.negated} {verb} '{text}'"
        self._add(what, item, typed_checks.from_fields({"type": items.type, "value": text}), items.negated)

    def _read_object(self, fields: Table, items: Items) -> None:
        if all(map(is_blank, fields.values())):
            return
        if command := next((key for key in dialects.COMMANDS if not is_blank(fields.get(key))), None):
            raise NoResult(f"an assertion needs its '{command}' run, and commands in evals are never run")
        sentence, matcher = _sentence(fields), typed_checks.from_fields(fields)
        labels = typed_checks.label_keys(fields)
        rest = {key: value for key, value in fields.items() if key not in labels and not is_blank(value)}
        if matcher:
            self._add(_NEGATION * items.negated + (sentence or _json(rest)), fields, matcher, items.negated)
        elif sentence:
            context = {key: value for key, value in rest.items() if str(value).strip() != sentence}
            self._add(_NEGATION * items.negated + sentence, fields, context=_json(context) if context else "")
        elif _holds_checks(fields) and len(fields) > 1:
            for key, value in fields.items():
                (alone := Table(fields.file, fields.line))[key] = value
                self._read_object(alone, items)
        elif _holds_lists(fields) and not items.negated and spell(str(fields.get("type") or "all")) in dialects.GROUPS:
            if unread := sorted(rest.keys() - self._read_table(fields) - {"type"}):
                raise NoResult(f"not supported in an assertion: {', '.join(map(repr, unread))}")
        else:
            raise NoResult(f"this assertion has no sentence, and is no known check: {shorten(_json(rest), 200)}")

    def _add(
        self, text: str, item: Any, matcher: Matcher | None = None, negated: bool = False, context: str = ""
    ) -> None:
        if matcher and negated:
            matcher = matcher.model_copy(update={"negated": True})
        line = line_of(item) or self._line
        self.assertions.append(Assertion(text=text.strip(), line=line, matcher=matcher, context=context))


def _holds_lists(value: Any) -> bool:
    return isinstance(value, Table) and any(spell(key) in ASSERTION_LISTS for key in value)


def _holds_checks(value: Any) -> bool:
    return isinstance(value, Table) and all(map(typed_checks.is_a_type, value))


def _sentence(fields: Table) -> str:
    """Under some keys, a single word is an identifier."""
    is_judged = spell(str(fields.get("type"))) in dialects.JUDGED_TYPES
    has_only_a_name = fields.keys() <= {"id", "name", "weight"}
    for key in (*dialects.SENTENCES, *["value"] * is_judged, *["name"] * has_only_a_name):
        text = value.strip() if isinstance(value := fields.get(key), str) else ""
        if text and (key in ("text", "description", "value") or " " in text or not text.isascii()):
            return text
    return ""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
