"""Decides whether the change is to blame when tests or a script stop early.

It is if the same command gets further on the base branch. If it stops there in the same way, the case is blocked.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from mergejudge.backstop.checkout import SetupFailed
from mergejudge.core.errors import NoResult
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.trials.setup_cache import SavedSetup

# Exit codes of the shell.
NOT_EXECUTABLE = 126
NOT_FOUND = 127
KILLED = 137

_COMPARED_LINES = 200
_VARYING = re.compile(r"[\d.]+ ?m?s\b|duration_ms:? [\d.]+|mergejudge-sandbox-\w+|\btmp\.\w+|check-\d+\.py")


class StoppedAt(IntEnum):
    """Where a run stopped. A higher value means that it got further."""

    UNKNOWN = 0  # the sandbox failed or timed out. A run on the base branch cannot explain that
    SETUP = 1
    START = 2  # the command could not start, or was killed
    LOADING = 3  # a file could not be imported
    UNEXPLAINED = 4  # it failed, without the mix of passed and failed tests that shows a working environment
    END = 5


@dataclass(frozen=True)
class Execution:
    """One run of a command. If it stopped early, check_against_base() may still change its outcome."""

    stopped_at: StoppedAt
    outcome: Outcome
    reason: str
    output: str = ""
    exit_code: int | None = None
    tests: TestCounts | None = None
    duration_ms: int = 0
    each_test: Mapping[str, TestResult] | None = None  # by id. None unless it has every test that was counted
    ran_to_the_end: bool = False  # no failure kept a later test or command from running
    timed_out: bool = False
    setup: SavedSetup | None = None  # if it came from the cache

    @classmethod
    def prevented_by(cls, error: NoResult) -> "Execution":
        stopped_at = StoppedAt.SETUP if isinstance(error, SetupFailed) else StoppedAt.UNKNOWN
        return cls(stopped_at, error.outcome, str(error), error.output)

    @property
    def stopped_early(self) -> bool:
        return StoppedAt.UNKNOWN < self.stopped_at < StoppedAt.END


RunByIds = Callable[[Collection[str]], Awaitable[dict[str, Execution]]]


async def check_against_base(
    stopped: dict[str, Execution], run_base: RunByIds, run_head: RunByIds, *, base_is_whole: bool
) -> dict[str, Execution]:
    """The final outcomes of runs that stopped early, by id. `run_base` leaves out ids that the base does not have."""
    final = dict(stopped)
    further_on_base = []
    for id_, base in (await run_base(stopped)).items():
        head = stopped[id_]
        if head.outcome is Outcome.BLOCKED and base.stopped_at > head.stopped_at:
            further_on_base.append(id_)
        elif _stops_alike(head, base) and (base_is_whole or head.outcome is Outcome.BLOCKED):
            final[id_] = replace(head, outcome=Outcome.BLOCKED, reason=f"{head.reason}, on the base branch too")
    if not further_on_base:
        return final
    # An outage may have ended just before the base ran, so the head must fail once more.
    for id_, again in (await run_head(further_on_base)).items():
        final[id_] = again
        if again.stopped_at is stopped[id_].stopped_at:
            reason = f"{again.reason}; on the base branch that does not happen"
            final[id_] = replace(again, outcome=Outcome.FAIL, reason=reason)
    return final


def _stops_alike(head: Execution, base: Execution) -> bool:
    if (head.stopped_at, head.exit_code) != (base.stopped_at, base.exit_code):
        return False
    if head.stopped_at is StoppedAt.LOADING:  # the change may add a file that fails on the same import
        return _errors(head) <= _errors(base)
    if head.stopped_at < StoppedAt.UNEXPLAINED:
        return True
    # Where no failing test is named, only the output can tell an old failure from a new one.
    if head.tests and base.tests and head.tests.failed:
        return (head.tests.failed, head.tests.failing) == (base.tests.failed, base.tests.failing)
    return _output_tail(head) == _output_tail(base)


def _errors(execution: Execution) -> set[str]:
    return set(re.findall(r"\w+(?:Error|Exception): .*", _VARYING.sub("", execution.output)))


def _output_tail(execution: Execution) -> list[str]:
    """The end of the output, without the times and temporary folders that differ in every run."""
    return _VARYING.sub("", execution.output).splitlines()[-_COMPARED_LINES:]
