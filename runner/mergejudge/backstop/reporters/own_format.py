"""Reads the JSON files in which our hooks for Node, RSpec and Gradle save the results of one run."""

from typing import Literal

from pydantic import ValidationError

from mergejudge.backstop.reporters.base import FinishedRun, Report
from mergejudge.core.errors import NoResult
from mergejudge.core.values import Value
from mergejudge.results.test_result import TestResult


class _Test(Value):
    file: str | None
    titles: list[str]  # of its groups, and then its own. A result for a whole file has none
    outcome: Literal["passed", "failed", "skipped"]
    seconds: float
    message: str
    was_retried: bool = False


class _Saved(Value):
    tests: list[_Test]
    ran_every_test: bool


def saved_reports(run: FinishedRun, prefix: str) -> list[Report]:
    """A hook leaves its file empty until its runner has finished."""
    try:
        saved = [
            _Saved.model_validate_json(run.written[name]) for name in sorted(run.written) if name.startswith(prefix)
        ]
    except ValidationError:
        raise NoResult("the test runner stopped before it reported its results") from None
    return [Report([_result_of(run, test) for test in each.tests], each.ran_every_test) for each in saved]


def _result_of(run: FinishedRun, test: _Test) -> TestResult:
    file = test.file and run.path_of(test.file)
    path = [*filter(None, [file]), *map(run.without_root, test.titles)] or ["(unknown file)"]
    return TestResult(
        id=" > ".join(path),
        name=path[-1],
        file=file,
        outcome=test.outcome,
        seconds=test.seconds,
        message=run.message(test.message),
        was_retried=test.was_retried,
    )
