"""The assertions about structured output: a JSON Schema, and the arguments of a tool call."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mergejudge.agents.app_relay import ToolRequest
from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line
from mergejudge.judge.matchers import unwrapped
from mergejudge.results.grades import Grade, Mark


@dataclass(frozen=True)
class FitsSchema:
    schema: dict[str, Any]

    def grade(self, output: str) -> Grade:
        # Imported late, because they take long to load.
        from jsonschema.exceptions import best_match
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        def found(outcome: Mark, evidence: str) -> Grade:
            return Grade(text="json_schema", outcome=outcome, evidence=one_line(evidence, 300), computed=True)

        validator = _validator_for(self.schema)(self.schema, registry=Registry())  # with that, no $ref is fetched
        try:
            error = best_match(validator.iter_errors(json.loads(unwrapped(output), parse_constant=int)))
        except ValueError:
            return found("fail", "The output is not valid JSON.")
        except (Unresolvable, RecursionError) as cause:
            return found("unknown", f"The schema cannot be applied: {cause}")
        return found("fail", f"At {error.json_path}: {error.message}") if error else found("pass", "It fits.")


def check_schema(schema: dict[str, Any]) -> None:
    """Raises NoResult."""
    from jsonschema import SchemaError

    try:
        _validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise NoResult(f"the JSON Schema is not valid: {one_line(error.message, 200)}") from None


def _validator_for(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import validator_for

    return validator_for(schema)


@dataclass(frozen=True)
class ToolArguments:
    name: str
    arguments: dict[str, Any]  # the call may have others too

    def grade(self, calls: Sequence[ToolRequest]) -> Grade:
        given = [call.arguments for call in calls if call.name == self.name]
        holds = any(_includes(each, self.arguments) for each in given)
        evidence = f"It was called with {json.dumps(given[0])}." if given else "It was not called."
        text = f"{self.name} is called with {json.dumps(self.arguments)}"
        return Grade(text=text, outcome="pass" if holds else "fail", evidence=one_line(evidence, 300), computed=True)


def _includes(actual: Any, expected: Any) -> bool:
    """A value from a row is text, so it also matches a number that is written like it."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(k in actual and _includes(actual[k], v) for k, v in expected.items())
    if isinstance(expected, list):
        return isinstance(actual, list) and len(actual) == len(expected) and all(map(_includes, actual, expected))
    if isinstance(expected, str) and not isinstance(actual, str):
        return json.dumps(actual) == expected
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)
