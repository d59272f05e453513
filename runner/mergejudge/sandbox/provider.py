"""The interface that opens sandboxes and stacks, whether with Docker or locally."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Protocol

from mergejudge.sandbox.base import Sandbox, SandboxSpec
from mergejudge.sandbox.stack import Stack, StackSpec


class Sandboxes(Protocol):
    kind: str

    def open(self, spec: SandboxSpec) -> AbstractAsyncContextManager[Sandbox]: ...

    def open_stack(self, spec: StackSpec) -> AbstractAsyncContextManager[Stack]:
        """The stack is removed when the block ends, or when the process does."""

    async def identify(self, image: str) -> str:
        """The id that the image's name refers to now. It starts no container. Raises Blocked."""

    async def close(self) -> None: ...


class OnDemand:
    """Creates the real provider at first use, so that a run without commands never imports the Docker SDK."""

    def __init__(self, kind: str, make: Callable[[], Sandboxes]) -> None:
        self.kind = kind
        self._provider = cache(make)

    def open(self, spec: SandboxSpec) -> AbstractAsyncContextManager[Sandbox]:
        return self._provider().open(spec)

    def open_stack(self, spec: StackSpec) -> AbstractAsyncContextManager[Stack]:
        return self._provider().open_stack(spec)

    async def identify(self, image: str) -> str:
        return await self._provider().identify(image)

    async def close(self) -> None:
        if self._provider.cache_info().currsize:
            await self._provider().close()
