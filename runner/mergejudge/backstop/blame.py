"""Whose fault it is that tests or a script did not run. What runs on the base branch and not here is the change's."""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from enum import IntEnum

from mergejudge.backstop.checkout import SetupFailed
from mergejudge.core.errors import NoResult
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import TestCounts

NOT_EXECUTABLE, NOT_FOUND, KILLED = 126, 127, 137
_COMPARED_LINES = 200
_VARYING = re.compile(r"[\d.]+ ?m?s\b|duration_ms:? [\d.]+|mergejudge-sandbox-\w+|\btmp\.\w+|check-\d+\.py")


class StoppedAt(IntEnum):
    """Where a run stopped. A later stage is more progress."""

    UNKNOWN = 0  # the sandbox failed or the time ran out, which no other run can explain
    SETUP = 1
    START = 2  # the command could not start, or was killed
    LOADING = 3  # a file could not be imported
    UNEXPLAINED = 4  # it failed, and no tests that passed beside failing ones show that it could have worked here
    END = 5


@dataclass(frozen=True)
class Execution:
    """One run of a command. Its outcome is what can be said without the base branch."""

    stopped_at: StoppedAt
    outcome: Outcome
    reason: str
    output: str = ""
    exit_code: int | None = None
    tests: TestCounts | None = None
    duration_ms: int = 0

    @classmethod
    def prevented_by(cls, error: NoResult) -> "Execution":
        stopped_at = StoppedAt.SETUP if isinstance(error, SetupFailed) else StoppedAt.UNKNOWN
        return cls(stopped_at, error.outcome, str(error), error.output)

    @property
    def stopped_early(self) -> bool:
        return StoppedAt.UNKNOWN < self.stopped_at < StoppedAt.END


RunSome = Callable[[Collection[str]], Awaitable[dict[str, Execution]]]


async def check_against_base(
    early: dict[str, Execution], run_base: RunSome, run_head: RunSome, *, base_is_whole: bool
) -> dict[str, Execution]:
    """Settles runs that stopped early, by their ids. `run_base` leaves out those that the base does not have."""
    base = await run_base(early)
    settled = dict(early)
    suspects = []
    for id_, there in base.items():
        here = early[id_]
        if here.outcome is Outcome.BLOCKED and there.stopped_at > here.stopped_at:
            suspects.append(id_)
        elif _stops_alike(here, there) and (base_is_whole or here.outcome is Outcome.BLOCKED):
            settled[id_] = replace(here, outcome=Outcome.BLOCKED, reason=f"{here.reason}, on the base branch too")
    # An outage may have ended just before the base ran, so the head must fail once more.
    for id_, again in (await run_head(suspects) if suspects else {}).items():
        settled[id_] = again
        if again.stopped_at is early[id_].stopped_at:
            reason = f"{again.reason}; on the base branch that does not happen"
            settled[id_] = replace(again, outcome=Outcome.FAIL, reason=reason)
    return settled


def _stops_alike(here: Execution, there: Execution) -> bool:
    if (here.stopped_at, here.exit_code) != (there.stopped_at, there.exit_code):
        return False
    if here.stopped_at is StoppedAt.LOADING:  # a new file may fail on the same import
        return _errors(here) <= _errors(there)
    if here.stopped_at < StoppedAt.UNEXPLAINED:
        return True
    # With no test to name the failure, only its output can tell an old one from a new one.
    if here.tests and there.tests and here.tests.failed:
        return (here.tests.failed, here.tests.failing) == (there.tests.failed, there.tests.failing)
    return _ending(here) == _ending(there)


def _errors(execution: Execution) -> set[str]:
    return set(re.findall(r"\w+(?:Error|Exception): .*", _VARYING.sub("", execution.output)))


def _ending(execution: Execution) -> list[str]:
    """Without the times and temporary folders, which differ in every run."""
    return _VARYING.sub("", execution.output).splitlines()[-_COMPARED_LINES:]
