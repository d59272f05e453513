"""Limits how many calls a model gets at once. The limit halves after a rate limit, and then slowly rises again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from math import inf

RECOVERY = 0.25  # for each call that succeeds


class Throttle:
    def __init__(self) -> None:
        self._limit = inf
        self._busy = 0
        self._cuts = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def admit(self, slots: asyncio.Semaphore) -> AsyncIterator[Callable[[], None]]:
        """Waits for one of the slots that all models share. Yields a function to call if the call is rate-limited."""
        while True:
            async with self._freed:
                await self._freed.wait_for(self._has_room)
            await slots.acquire()
            if self._has_room():
                break
            slots.release()
        self._busy += 1
        try:
            yield partial(self._cut, self._cuts)
        finally:
            self._busy -= 1
            slots.release()
            async with self._freed:
                self._freed.notify_all()

    def recover(self) -> None:
        self._limit += RECOVERY

    def _has_room(self) -> bool:
        return self._busy + 1 <= self._limit

    def _cut(self, cuts_at_the_start: int) -> None:
        if cuts_at_the_start == self._cuts:  # calls that were in flight together count once
            self._limit = max(1, min(self._limit, self._busy) / 2)
            self._cuts = self._cuts + 1
