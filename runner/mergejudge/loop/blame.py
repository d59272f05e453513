"""Whose fault it is that tests or a script did not run. What runs on the base branch and not here is the change's."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from enum import IntEnum

from mergejudge.domain import NoResult, Outcome, Tally
from mergejudge.loop.checkout import SetupFailed

NOT_EXECUTABLE, NOT_FOUND, KILLED = 126, 127, 137


class Stage(IntEnum):
    """Where a run stopped. A later stage is more progress."""

    UNKNOWN = 0  # the sandbox failed or the time ran out, which no other run can explain
    SETUP = 1
    START = 2  # the command could not start, or was killed
    LOADING = 3  # it failed with no result for any test, which may or may not be a real failure
    END = 4


@dataclass(frozen=True)
class Execution:
    """One run of a command. Its outcome is what can be said without the base branch."""

    stage: Stage
    outcome: Outcome
    reason: str
    output: str = ""
    exit_code: int | None = None
    tests: Tally | None = None
    duration_ms: int = 0

    @classmethod
    def prevented_by(cls, error: NoResult) -> "Execution":
        stage = Stage.SETUP if isinstance(error, SetupFailed) else Stage.UNKNOWN
        return cls(stage, error.outcome, str(error), error.output)

    @property
    def stopped_early(self) -> bool:
        return Stage.UNKNOWN < self.stage < Stage.END


RunSome = Callable[[Collection[str]], Awaitable[dict[str, Execution]]]


async def ask_base(
    early: dict[str, Execution], run_base: RunSome, run_head: RunSome, *, base_is_whole: bool
) -> dict[str, Execution]:
    """Settles runs that stopped early, by their ids. `run_base` leaves out those that the base does not have."""
    base = await run_base(early)
    settled = dict(early)
    suspects = []
    for id_, there in base.items():
        here = early[id_]
        if here.outcome is Outcome.BLOCKED and there.stage > here.stage:
            suspects.append(id_)
        elif _stops_alike(here, there) and (base_is_whole or here.outcome is Outcome.BLOCKED):
            settled[id_] = replace(here, outcome=Outcome.BLOCKED, reason=f"{here.reason}, on the base branch too")
    # An outage may have ended just before the base ran, so the head must fail once more.
    for id_, again in (await run_head(suspects) if suspects else {}).items():
        settled[id_] = again
        if again.stage is early[id_].stage:
            reason = f"{again.reason}; on the base branch that does not happen"
            settled[id_] = replace(again, outcome=Outcome.FAIL, reason=reason)
    return settled


def _stops_alike(here: Execution, there: Execution) -> bool:
    return (here.stage, here.exit_code, here.tests) == (there.stage, there.exit_code, there.tests)
