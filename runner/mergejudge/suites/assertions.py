"""Turns a suite's assertions into those of one row. The types have promptfoo's names where it has one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mergejudge.cases import typed_checks
from mergejudge.core.assertions import Assertion, Matcher
from mergejudge.core.config import PYTHON_FUNCTION, SuiteConfig
from mergejudge.core.documents import written
from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line, plain_key
from mergejudge.skills import eval_dialects as dialects
from mergejudge.suites.dataset import Row
from mergejudge.suites.placeholders import PLACEHOLDER, filled
from mergejudge.suites.structured import FitsSchema, ToolArguments, check_schema
from mergejudge.suites.tables import plain

_SCHEMA_TYPES = ("json_schema", "is_json")
_TOOL_ARGUMENT_TYPES = ("tool_args", "trajectory:tool_args_match")


@dataclass(frozen=True)
class Scorer:
    function: str
    threshold: float  # for a scorer that returns a number


RowAssertion = Assertion | FitsSchema | ToolArguments | Scorer


def assertions_for(suite: SuiteConfig, row: Row) -> list[RowAssertion]:
    """Raises NoResult."""
    return [_sentence(each, row) if isinstance(each, str) else _typed(each, row) for each in suite.assertions]


def scorers_of(suite: SuiteConfig) -> list[str]:
    return list(
        dict.fromkeys(filter(None, (_scorer_name(each) for each in suite.assertions if isinstance(each, dict))))
    )


def label_column(suite: SuiteConfig) -> str | None:
    """The column whose text the output must equal, if there is one."""
    values = (each.get("value") for each in suite.assertions if isinstance(each, dict) and _type_of(each) == "equals")
    return next((found[1] for value in values if (found := PLACEHOLDER.fullmatch(written(value).strip()))), None)


def check_schemas(assertions: Sequence[RowAssertion]) -> None:
    """Raises NoResult."""
    for each in assertions:
        if isinstance(each, FitsSchema):
            check_schema(each.schema)


def _sentence(template: str, row: Row) -> Assertion:
    """A sentence with a row's value in it is always judged, so that the value cannot turn it into a matcher."""
    text = filled(template, row.text)
    matcher = typed_checks.from_sentence(text) if text == template else None
    if matcher and matcher.path:
        raise NoResult(f"'{one_line(text, 100)}' is about a file, and an application has only its output")
    return Assertion(text=text, matcher=matcher)


def _typed(fields: dict[str, Any], row: Row) -> RowAssertion:
    kind = _type_of(fields)
    value = fields.get("value")
    rest = fields.keys() - {"type", "value"}
    if function := _scorer_name(fields):
        threshold = fields.get("threshold", 0.5)
        if (
            PYTHON_FUNCTION.fullmatch(function)
            and isinstance(threshold, int | float)
            and rest <= {"python", "threshold"}
        ):
            return Scorer(function, threshold)
    elif kind in _SCHEMA_TYPES and isinstance(value, dict) and not rest:
        return FitsSchema(filled(value, row.text))
    elif kind in _TOOL_ARGUMENT_TYPES and isinstance(value, dict) and value.keys() == {"name", "args"} and not rest:
        if isinstance(value["args"], dict):
            return ToolArguments(written(filled(value["name"], row.text)), filled(value["args"], row.text))
    elif kind in dialects.JUDGED_TYPES and isinstance(value, str) and not rest:
        return Assertion(text=filled(value, row.text))
    elif assertion := _computed(kind.removeprefix("trajectory:"), fields, row):
        return assertion
    raise NoResult(f"the assertion {one_line(written(fields), 200)} is not understood")


def _computed(kind: str, fields: dict[str, Any], row: Row) -> Assertion | None:
    check_type = dialects.TYPES.get(kind.removeprefix("not_"))
    if check_type is None or check_type.needs_path or not fields.keys() <= {"type", "value", *dialects.SWITCHES}:
        return None
    template = fields.get("value")
    shown = filled(template, row.text)
    column = PLACEHOLDER.fullmatch(template.strip()) if isinstance(template, str) else None
    takes_a_list = check_type.any_will_do or check_type.requires_all
    is_a_list = column and "contain" in kind and isinstance(row.values.get(plain(column[1])), list)
    if column and (takes_a_list or is_a_list):
        shown = row.items(column[1])
    if shown != template and (not shown or (isinstance(shown, list) and "" in shown)):
        if kind != "equals" and not (kind.startswith("not_") and not shown):
            raise NoResult(f"the value for {one_line(written(template), 100)} is empty")
        pattern = r"\A\s*\Z" if kind == "equals" else r"\S"
        return Assertion(text=f"{kind.replace('_', '-')} nothing", matcher=Matcher(test="text", operands=[pattern]))
    operand = {"literal" if check_type.test == "text" else "value": shown}
    if check_type.is_regex:
        operand = {"pattern": filled(template, lambda column: re.escape(row.text(column)))}
    switches = {key: value for key, value in fields.items() if key in dialects.SWITCHES}
    matcher = typed_checks.from_fields({"type": kind, **operand, **switches})
    text = kind.replace("_", "-") + ("" if shown is None else f" {written(shown)}")
    return Assertion(text=text, matcher=matcher) if matcher else None


def _scorer_name(fields: dict[str, Any]) -> str:
    return written(fields.get("python", fields.get("value", "") if _type_of(fields) == "python" else ""))


def _type_of(fields: dict[str, Any]) -> str:
    return plain_key(written(fields.get("type", "")))
