"""When a model's calls may be tried again, and when it is given up. All of them wait together."""

import asyncio
import time

from mergejudge.llm.failures import CallFailed, Cause

FIRST_WAIT = 0.5
LONGEST_WAIT = 20  # unless the server asks for more
BUSY_PATIENCE = 190  # seconds of rate limits with no answer in between
LONGEST_ASKED_WAIT = 300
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
        self._has_answered = False
        self._failed_rounds = 0
        self._busy_since: float | None = None
        self._next_wait = FIRST_WAIT
        self._resume_at = 0.0

    async def wait(self) -> None:
        while not self.outage and (pause := self._resume_at - self._clock.now()) > 0:
            await self._clock.sleep(min(pause, 0.5))

    def succeeded(self) -> None:
        self._has_answered = True
        self._failed_rounds = 0
        self._busy_since = None
        self._next_wait = FIRST_WAIT

    def failed(self, failure: CallFailed, reason: str, round_at_start: int) -> float | None:
        """Returns the wait that begins now, or None if one has begun already or the model is given up."""
        now = self._clock.now()
        is_new_round = round_at_start == self.round
        wait = max(failure.wait, self._next_wait if is_new_round else 0)
        self._resume_at = max(self._resume_at, now + wait)
        if is_new_round:
            self.round += 1
            self._next_wait = min(2 * self._next_wait, LONGEST_WAIT)
            self._failed_rounds += failure.cause is not Cause.BUSY
        if failure.cause is Cause.BUSY and self._busy_since is None:
            self._busy_since = now
        if self._is_hopeless(failure, now):
            self.outage = self.outage or reason
        return wait if is_new_round and not self.outage else None

    def _is_hopeless(self, failure: CallFailed, now: float) -> bool:
        if failure.cause is Cause.ENDPOINT or failure.wait > LONGEST_ASKED_WAIT:
            return True
        if failure.cause is Cause.BUSY and self._busy_since is not None:
            return now - self._busy_since > BUSY_PATIENCE
        return self._failed_rounds >= MAX_FAILED_ROUNDS + self._has_answered
