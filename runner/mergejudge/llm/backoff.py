"""Decides how long a model's calls wait before a retry, and when to give up on the model. They all wait together."""

import asyncio
import time

from mergejudge.llm.failures import CallFailed, Cause

FIRST_WAIT = 0.5
LONGEST_WAIT = 20  # unless the server asks for more
MAX_BUSY_SECONDS = 190  # of rate limits, with no answer in between
LONGEST_RETRY_AFTER = 300
MAX_FAILED_ROUNDS = 5  # for other errors; one more for a model that has answered


class Clock:
    def now(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class Backoff:
    """Calls that were in flight together fail as one round, so a dead endpoint costs one wait, not one per case."""

    def __init__(self, clock: Clock) -> None:
        self.round = 0
        self.outage: str | None = None
        self._clock = clock
        self._failed_rounds = 0
        self._busy_since: float | None = None
        self._next_wait = FIRST_WAIT
        self._resume_at = 0.0

    async def wait(self) -> None:
        while not self.outage and (pause := self._resume_at - self._clock.now()) > 0:
            await self._clock.sleep(min(pause, 0.5))

    def succeeded(self) -> None:
        self._failed_rounds = 0
        self._busy_since = None
        self._next_wait = FIRST_WAIT

    def failed(self, failure: CallFailed, reason: str, round_at_start: int, *, has_answered: bool) -> float | None:
        """Returns the seconds of the wait that starts now. None if one has already started, or if we give up."""
        now = self._clock.now()
        is_new_round = round_at_start == self.round
        wait = max(failure.wait, self._next_wait if is_new_round else 0)
        self._resume_at = max(self._resume_at, now + wait)
        if is_new_round:
            self.round += 1
            self._next_wait = min(2 * self._next_wait, LONGEST_WAIT)
            if failure.cause is not Cause.BUSY:
                self._failed_rounds += 1
        if failure.cause is Cause.BUSY and self._busy_since is None:
            self._busy_since = now
        if self._should_give_up(failure, now, has_answered):
            self.outage = self.outage or reason
        return wait if is_new_round and not self.outage else None

    def _should_give_up(self, failure: CallFailed, now: float, has_answered: bool) -> bool:
        if failure.cause is Cause.ENDPOINT or failure.wait > LONGEST_RETRY_AFTER:
            return True
        if failure.cause is Cause.BUSY and self._busy_since is not None:
            return now - self._busy_since > MAX_BUSY_SECONDS
        return self._failed_rounds >= MAX_FAILED_ROUNDS + (1 if has_answered else 0)
