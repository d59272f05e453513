"""Decides when each case runs.

With a spending cap, all cases finish one stage before any starts the next, so the most important runs come first.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from math import ceil


class Stage(IntEnum):
    FIRST_ATTEMPTS = 0
    EXTRA_TRIALS = 1
    RETRIES = 2
    CONTROLS = 3


class Turn:
    """One case's place in the schedule. Without a scheduler, it never waits."""

    def __init__(self, scheduler: "Scheduler | None" = None) -> None:
        self._scheduler = scheduler
        self.stage = Stage.FIRST_ATTEMPTS

    @property
    def is_staged(self) -> bool:
        return self._scheduler is not None

    async def wait_for(self, stage: Stage) -> None:
        """Waits until every case is done with the stages before this one."""
        if self._scheduler and stage > self.stage:
            previous = self.stage
            self.stage = stage
            await self._scheduler.advance(previous, stage)


class Scheduler:
    def __init__(self, concurrency: int, *, is_staged: bool) -> None:
        self._concurrency = concurrency
        self._is_staged = is_staged
        self._cases = 0
        self._slot_count = 0
        self._slots = asyncio.Semaphore(0)
        self._not_yet_at = dict.fromkeys(Stage, 0)  # how many cases have not reached each stage
        self._opened = {stage: asyncio.Event() for stage in Stage}

    def expect(self, cases: int) -> None:
        """Announces that this many more cases will each take a turn."""
        if not cases:
            return
        self._cases += cases
        for stage in Stage:
            self._not_yet_at[stage] += cases
            self._opened[stage].clear()
        # Twice as many cases as calls keep every call busy, and rounds of equal size leave no short last one.
        rounds = max(1, self._cases // (2 * self._concurrency))
        wanted = ceil(self._cases / rounds) if self._concurrency > 1 else 1
        while self._slot_count < wanted:
            self._slot_count += 1
            self._slots.release()

    @asynccontextmanager
    async def take_turn(self) -> AsyncIterator[Turn]:
        async with self._slots:
            turn = Turn(self if self._is_staged else None)
            yield turn
            self._record_progress(turn.stage, Stage.CONTROLS)

    async def advance(self, previous: Stage, reached: Stage) -> None:
        self._record_progress(previous, reached)
        self._slots.release()
        await self._opened[reached].wait()
        await self._slots.acquire()

    def _record_progress(self, previous: Stage, reached: Stage) -> None:
        for stage in Stage:
            if previous < stage <= reached:
                self._not_yet_at[stage] -= 1
                if not self._not_yet_at[stage]:
                    self._opened[stage].set()
