"""The interface that opens sandboxes and stacks, of either sort."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Protocol

from mergejudge.sandbox.base import Sandbox, Spec
from mergejudge.sandbox.stack import Stack, StackSpec


class Sandboxes(Protocol):
    kind: str

    def open(self, spec: Spec) -> AbstractAsyncContextManager[Sandbox]: ...

    def open_stack(self, spec: StackSpec) -> AbstractAsyncContextManager[Stack]:
        """Nothing of it outlives the block, or the process."""

    async def identify(self, image: str) -> str:
        """What that name stands for now. It starts no container. Raises Blocked."""

    async def close(self) -> None: ...


class OnDemand:
    """Sandboxes that are made at their first use: a run in which no command runs imports no engine's SDK."""

    def __init__(self, kind: str, make: Callable[[], Sandboxes]) -> None:
        self.kind, self._made = kind, cache(make)

    def open(self, spec: Spec) -> AbstractAsyncContextManager[Sandbox]:
        return self._made().open(spec)

    def open_stack(self, spec: StackSpec) -> AbstractAsyncContextManager[Stack]:
        return self._made().open_stack(spec)

    async def identify(self, image: str) -> str:
        return await self._made().identify(image)

    async def close(self) -> None:
        if self._made.cache_info().currsize:
            await self._made().close()
