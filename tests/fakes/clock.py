"""A clock whose waits take no time."""

import asyncio
import time

from mergejudge.llm.backoff import Clock


class SkippingClock(Clock):
    skipped = 0.0

    def now(self):
        return time.monotonic() + self.skipped

    async def sleep(self, seconds):
        self.skipped += seconds
        await asyncio.sleep(0)


def skip_waits():
    """For every clock in this process."""
    assert {"now", "sleep"} <= vars(Clock).keys(), "the clock's methods were renamed"
    Clock.skipped = 0.0
    Clock.now = SkippingClock.now
    Clock.sleep = SkippingClock.sleep
