"""Cases take turns. Under a budget they also keep in step, so that what matters most is paid first."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from math import ceil


class Stage(IntEnum):
    FIRST_ATTEMPTS = 0
    SAMPLES = 1
    FIXES = 2
    CONTROLS = 3


class Turn:
    """By itself, it waits for nobody."""

    def __init__(self, turns: "Scheduler | None" = None) -> None:
        self._turns, self.stage = turns, Stage.FIRST_ATTEMPTS

    @property
    def is_staged(self) -> bool:
        return self._turns is not None

    async def reach(self, stage: Stage) -> None:
        """Waits until every case is done with the stages before this one."""
        if self._turns and stage > self.stage:
            left, self.stage = self.stage, stage
            await self._turns.advance(left, stage)


class Scheduler:
    def __init__(self, cases: int, concurrency: int, *, is_staged: bool) -> None:
        # Twice as many cases as calls keep every call busy, and rounds of equal size leave no short last one.
        rounds = max(1, cases // (2 * concurrency))
        self._places = asyncio.Semaphore(ceil(cases / rounds) if concurrency > 1 else 1)
        self._is_staged = is_staged
        self._behind = dict.fromkeys(Stage, cases)
        self._opened = {stage: asyncio.Event() for stage in Stage}

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Turn]:
        async with self._places:
            yield (turn := Turn(self if self._is_staged else None))
            self._move(turn.stage, Stage.CONTROLS)

    async def advance(self, left: Stage, reached: Stage) -> None:
        self._move(left, reached)
        self._places.release()
        await self._opened[reached].wait()
        await self._places.acquire()

    def _move(self, left: Stage, reached: Stage) -> None:
        for stage in (stage for stage in Stage if left < stage <= reached):
            self._behind[stage] -= 1
            if not self._behind[stage]:
                self._opened[stage].set()
