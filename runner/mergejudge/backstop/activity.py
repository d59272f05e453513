"""Shows, from time to time, what a suite that takes long is doing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mergejudge.cases.services import Progress
from mergejudge.sandbox.base import Streams

FIRST_REPORT_SECONDS = 10
REPORT_SECONDS = 30


class Activity:
    def __init__(self) -> None:
        self._step = "starting"
        self._streams = Streams()

    def begin(self, step: str) -> Streams:
        """Returns the streams that the step's command is to write to."""
        self._step = step
        self._streams = Streams()
        return self._streams

    @asynccontextmanager
    async def shown(self, id_: str, progress: Progress) -> AsyncIterator[None]:
        async def report() -> None:
            started = time.monotonic()
            await asyncio.sleep(FIRST_REPORT_SECONDS)
            while True:
                last_line = self._streams.stdout.last_line or self._streams.stderr.last_line
                progress.still_running(id_, time.monotonic() - started, self._step, last_line)
                await asyncio.sleep(REPORT_SECONDS)

        reporting = asyncio.create_task(report())
        try:
            yield
        finally:
            reporting.cancel()
