"""Stops a run in time. GitHub sends a cancelled job SIGINT, and kills it ten seconds later."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, Self

CLEAN_UP_SECONDS = 4  # leaves time to write the run folder. Leftover containers end with the process
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interruption:
    """The first signal raises KeyboardInterrupt. Later ones are ignored, so that the run folder gets written."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._is_stopping = False

    def __enter__(self) -> Self:
        for number in _SIGNALS:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopping = True

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        # asyncio.run would wait for the clean-up without a time limit.
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)  # don't log the tasks that are abandoned
        task = loop.create_task(work)
        self._task = task
        task.add_done_callback(lambda _: loop.stop())
        loop.run_forever()
        if self._is_stopping:
            raise KeyboardInterrupt
        task.result()

    def _handle(self, *_: object) -> None:
        if self._is_stopping:
            return
        self._is_stopping = True
        if self._task is None:
            raise KeyboardInterrupt
        loop = self._task.get_loop()
        loop.call_soon_threadsafe(self._task.cancel)
        loop.call_soon_threadsafe(loop.call_at, loop.time() + CLEAN_UP_SECONDS, loop.stop)
