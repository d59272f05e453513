"""One test suite on one side of a change, which can be run as often as the comparison needs."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace

from mergejudge.backstop.activity import Activity
from mergejudge.backstop.blame import Execution
from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.renamed import Renames
from mergejudge.backstop.suite import Suite, open_suite
from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.core.text import count
from mergejudge.core.values import Value
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import Streams

MIN_RERUNS = 2
MAX_RERUNS = 20
RERUN_SECONDS = 120  # after this long, and at least MIN_RERUNS, no further rerun starts
FAILURES_THAT_SUFFICE = 4  # in a row, from the first rerun on
PASSES_THAT_SUFFICE = 10


@dataclass
class Reruns:
    """How often each test was run again, and how often it failed, by its id."""

    runs: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)

    def add(self, execution: Execution, tests: Sequence[TestResult]) -> None:
        """A test that the run skipped or did not reach counts as neither."""
        for test in tests:
            result = (execution.each_test or {}).get(test.id)
            if result and result.outcome != "skipped":
                self.runs[test.id] += 1
                self.failures[test.id] += result.outcome == "failed"

    def needs_more(self, id_: str, passes_that_suffice: int) -> bool:
        if self.failures[id_] == 0:
            return self.runs[id_] < passes_that_suffice
        return self.failures[id_] < self.runs[id_] or self.runs[id_] < FAILURES_THAT_SUFFICE


class RanTests(Value):
    """What the cache keeps of a run."""

    counts: TestCounts
    each: list[TestResult] | None

    @classmethod
    def of(cls, execution: Execution) -> "RanTests | None":
        if execution.tests is None:
            return None
        if execution.each_test is None:
            return cls(counts=execution.tests, each=None)
        brief = {"seconds": 0, "message": ""}
        return cls(
            counts=execution.tests, each=[test.model_copy(update=brief) for test in execution.each_test.values()]
        )


ChooseReruns = Callable[[Execution], Sequence[TestResult]]


@dataclass(frozen=True)
class Side:
    backstop: Backstop
    snapshot: Snapshot
    change: Change
    services: Services
    activity: Activity

    def on_base(self) -> "Side | None":
        """If the base has no suite of this name, the change may only have renamed it, or its folder."""
        base = self.change.base
        if base is None or not backstops_of(base):
            return None
        namesake = next((each for each in backstops_of(base) if each.name == self.backstop.name), None)
        suite = namesake or Renames.between(base, self.snapshot).on_base(self.backstop) or self.backstop
        return replace(self, backstop=suite, snapshot=base)

    def open(self) -> AbstractAsyncContextManager[Suite]:
        """Raises NoResult."""
        inputs = self.change.case_inputs(self.snapshot)
        return open_suite(self.backstop, self.snapshot, self.services, inputs, self._begin)

    async def run(self) -> Execution:
        """The whole suite, in a fresh sandbox."""
        execution, _ = await self.run_and_rerun(lambda _: [])
        return execution

    async def run_and_rerun(
        self, choose: ChooseReruns, passes_that_suffice: int = PASSES_THAT_SUFFICE
    ) -> tuple[Execution, Reruns]:
        """The whole suite in a fresh sandbox, and then the chosen tests again in the same one."""
        setups = self.services.setups
        try:
            async with self.open() as suite:
                saved = suite.restored_from
                execution = replace(await suite.run(), setup=saved)
                # Nobody is blamed for tests that do not start until they have had a fresh set-up.
                is_suspect = saved and execution.stopped_early and setups.is_from_an_earlier_run(saved)
                reruns = await _rerun(suite, [] if is_suspect else choose(execution), passes_that_suffice)
        except NoResult as error:
            return Execution.prevented_by(error), Reruns()
        if saved and is_suspect:
            setups.forget(saved)
            return await self.run_and_rerun(choose, passes_that_suffice)
        if execution.ran_to_the_end and (ran := RanTests.of(execution)):
            self.services.cache.save_test_run(await self._key(), ran)
        return execution, reruns

    async def cached(self) -> RanTests | None:
        """An earlier run of this suite on the same files, in the same image."""
        return self.services.cache.load_test_run(await self._key(), RanTests)

    def _begin(self, step: str) -> Streams:
        return self.activity.begin(f"{step} on the base branch" if self.snapshot is self.change.base else step)

    async def _key(self) -> object:
        if not self.services.cache.is_on:
            return None
        try:
            image = await self.services.sandboxes.identify(self.backstop.image or "")
        except NoResult:
            return None
        return [self.snapshot.digest, self.backstop.model_dump(exclude={"name", "mode", "paths"}), image]


async def _rerun(suite: Suite, tests: Sequence[TestResult], passes_that_suffice: int) -> Reruns:
    reruns = Reruns()
    deadline = time.monotonic() + RERUN_SECONDS
    for number in range(MAX_RERUNS):
        waiting = [test for test in tests if reruns.needs_more(test.id, passes_that_suffice)]
        if not waiting or (number >= MIN_RERUNS and time.monotonic() > deadline):
            break
        execution = await suite.run(waiting, f"running {count(len(waiting), 'failed test')} again")
        if execution.each_test is None:
            break
        reruns.add(execution, waiting)
    return reruns
