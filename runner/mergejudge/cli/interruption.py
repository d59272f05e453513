"""Stopping in time: a cancelled job gets SIGINT, and is killed ten seconds later."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, Self

CLEAN_UP_SECONDS = 4  # leaves time for the evidence; containers that remain go when the process does
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interruption:
    """Inside it, the first signal ends in KeyboardInterrupt. Later ones are ignored, for the evidence's sake."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        for number in _SIGNALS:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        # asyncio.run would wait for the clean-up without a bound.
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)  # tasks that are left behind need no obituary
        self._task = task = loop.create_task(work)
        task.add_done_callback(lambda _: loop.stop())
        loop.run_forever()
        if self._closed:
            raise KeyboardInterrupt
        task.result()

    def _handle(self, *_: object) -> None:
        if self._closed:
            return
        self._closed = True
        if self._task is None:
            raise KeyboardInterrupt
        loop = self._task.get_loop()
        loop.call_soon_threadsafe(self._task.cancel)
        loop.call_soon_threadsafe(loop.call_at, loop.time() + CLEAN_UP_SECONDS, loop.stop)
