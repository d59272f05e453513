"""The contract that both sandboxes keep."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mergejudge.core.threads import in_thread

# A sandbox's folders. Paths in a Spec start with one of them.
WORKSPACE, HOME, TMP = "workspace", "home", "tmp"

MAX_OUTPUT = 2_000_000
SETUP_TIMEOUT = 900
SHELL = ["sh", "-c", 'exec "$(command -v bash || echo sh)" -c "$0"']


@dataclass(frozen=True)
class Spec:
    image: str
    files: Mapping[str, Path | bytes] = field(default_factory=dict)  # a Path that is a link stays a link
    setup: str | None = None  # prepares the image: it has a network, and sees neither files nor env
    network: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    heavy: bool = False  # a test suite: more room, and no queueing behind the agents


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None after a timeout
    stdout: str
    stderr: str
    cut: bool = False  # the middle of stdout was dropped

    @property
    def output(self) -> str:
        return "\n".join(stream.rstrip("\n") for stream in (self.stdout, self.stderr) if stream.strip())


@dataclass(frozen=True)
class Known:
    """What need not come back, and counts towards no limit."""

    files: Mapping[str, Path] = field(default_factory=dict)  # only named, if they are unchanged
    ignores: Callable[[str], bool] | None = None


NOTHING_KNOWN = Known()


@dataclass
class Collected:
    files: dict[str, bytes] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)
    executable: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)  # among those left out
    unchanged: set[str] = field(default_factory=set)


class Pipe:
    """The stdin and stdout of a process that runs beside the commands."""

    def __init__(self, read: Callable[[], bytes], write: Callable[[bytes], object]) -> None:
        self._read, self._write, self._writing = read, write, asyncio.Lock()

    async def receive(self) -> bytes:
        """Empty at the end."""
        try:
            return await in_thread(self._read)
        except (OSError, ValueError):
            return b""

    async def lines(self, max_bytes: int) -> AsyncIterator[bytes]:
        """A longer one ends them."""
        line = bytearray()
        while len(line) <= max_bytes and (chunk := await self.receive()):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield bytes(line + end)
                line.clear()
            line += rest

    async def send(self, data: bytes) -> None:
        async with self._writing:
            with suppress(OSError, ValueError):
                await in_thread(lambda: self._write(data))


class Sandbox(Protocol):
    """Methods raise Blocked when the sandbox cannot start or has died."""

    async def run(self, command: str, timeout: float, stdin: bytes = b"") -> Finished:
        """Run a shell command in the workspace. A timeout ends every process, and keeps files and output."""

    async def connect(self, command: str) -> Pipe:
        """Start a command that lives as long as the sandbox."""

    async def collect(self, path: str, max_bytes: int, known: Known = NOTHING_KNOWN) -> Collected:
        """The plain files at or under `path`, named relative to it. Raises NoResult past a limit."""


def strict(script: str) -> str:
    """As in a workflow step: a failure on any line, or in any pipe, fails the script."""
    return f"set -e; if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi\n{script}"


def setup_fault(finished: Finished) -> str | None:
    if finished.exit_code == 0:
        return None
    return "set-up ran past its time" if finished.exit_code is None else f"set-up exited with {finished.exit_code}"


class Capture:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> None:
        half = MAX_OUTPUT // 2
        room = half - len(self._head)
        self._size += len(chunk)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-half]

    @property
    def dropped(self) -> int:
        return self._size - len(self._head) - len(self._tail)

    def text(self) -> str:
        notice = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self._head + notice + self._tail).decode(errors="replace")


class Streams:
    """A command's output so far."""

    def __init__(self) -> None:
        self.stdout, self.stderr = Capture(), Capture()

    def finished(self, exit_code: int | None) -> Finished:
        return Finished(exit_code, self.stdout.text(), self.stderr.text(), cut=self.stdout.dropped > 0)
