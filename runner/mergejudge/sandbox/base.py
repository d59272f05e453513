"""The `Sandbox` interface that the Docker and local sandboxes implement, and the types that go in and come out."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

from mergejudge.core.errors import Blocked
from mergejudge.core.threads import in_thread

# A sandbox's folders. Paths in a SandboxSpec start with one of them.
WORKSPACE = "workspace"
HOME = "home"
TMP = "tmp"

MAX_OUTPUT = 2_000_000
SETUP_TIMEOUT = 900
SAVED_SECONDS = 7 * 24 * 3600  # how long a saved sandbox is used. After that, unpinned packages get their updates
SHELL = ["sh", "-c", 'exec "$(command -v bash || echo sh)" -c "$0"']


@dataclass(frozen=True)
class Saved:
    """What Sandbox.save() returned and wrote."""

    name: str
    copy_archive: Callable[[IO[bytes]], bool]  # says whether the archive still exists, and is whole


class NotRestored(Blocked):
    """A saved sandbox cannot be opened here."""


@dataclass(frozen=True)
class SandboxSpec:
    """What a sandbox starts with."""

    image: str
    files: Mapping[str, Path | bytes] = field(default_factory=dict)  # a Path that is a link stays a link
    setup: str | None = None  # prepares the image: it has a network, and sees neither files nor env
    network: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    heavy: bool = False  # for a test suite: it gets more memory, and does not wait for a free slot
    to_be_saved: bool = False  # its files then have access times, which show what a command has read
    saved: Saved | None = None  # it starts as this one was, with `files` added. Opening may raise NotRestored


@dataclass(frozen=True)
class CommandResult:
    """The result of a command."""

    exit_code: int | None  # None after a timeout
    stdout: str
    stderr: str
    cut: bool = False  # the middle of stdout was dropped

    @property
    def output(self) -> str:
        return "\n".join(stream.rstrip("\n") for stream in (self.stdout, self.stderr) if stream.strip())


@dataclass(frozen=True)
class KnownFiles:
    """Files that need not be collected from a sandbox. They count towards no limit."""

    files: Mapping[str, Path] = field(default_factory=dict)  # those that are unchanged are only listed by name
    ignores: Callable[[str], bool] | None = None


NOTHING_KNOWN = KnownFiles()


@dataclass
class CollectedFiles:
    """The files that were read back from a sandbox."""

    files: dict[str, bytes] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)  # path -> why
    executable: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)  # among those left out
    unchanged: set[str] = field(default_factory=set)


class Pipe:
    """The stdin and stdout of a long-running process in a sandbox."""

    def __init__(self, read: Callable[[], bytes], write: Callable[[bytes], object]) -> None:
        self._read = read
        self._write = write
        self._writing = asyncio.Lock()

    async def receive(self) -> bytes:
        """The next chunk of output, which is empty once the stream has ended."""
        try:
            return await in_thread(self._read)
        except (OSError, ValueError):
            return b""

    async def lines(self, max_bytes: int) -> AsyncIterator[bytes]:
        """The output, line by line. It stops at a line that is longer than `max_bytes`."""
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

    async def run(
        self, command: str, timeout: float, stdin: bytes = b"", streams: "Streams | None" = None
    ) -> CommandResult:
        """Run a shell command in the workspace. A timeout ends every process, and keeps files and output.

        `streams` gets the output as it arrives.
        """

    async def put(self, files: Mapping[str, Path | bytes]) -> None:
        """Add files, named as in a SandboxSpec."""

    async def can_be_saved(self) -> bool:
        """False if its commands have left something that save() would lose, such as a running process."""

    async def save(self, archive: IO[bytes]) -> str:
        """Write its present state to the archive, and return the state's name."""

    async def connect(self, command: str) -> Pipe:
        """Start a command that lives as long as the sandbox."""

    async def collect(self, path: str, max_bytes: int, known: KnownFiles = NOTHING_KNOWN) -> CollectedFiles:
        """The plain files at or under `path`, named relative to it. Raises NoResult past a limit."""


def strict(script: str) -> str:
    """As in a workflow step: a failure on any line, or in any pipe, fails the script."""
    return f"set -e; if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi\n{script}"


def in_folder(folder: str, script: str) -> str:
    """The script, started in a folder of the workspace."""
    return script if folder == "." else f"cd {shlex.quote(f'./{folder}')}\n{script}"


def setup_error(finished: CommandResult) -> str | None:
    """Why a set-up script failed, or None if it succeeded."""
    if finished.exit_code == 0:
        return None
    return "set-up timed out" if finished.exit_code is None else f"set-up exited with {finished.exit_code}"


class Capture:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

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

    @property
    def last_line(self) -> str:
        end = (self._tail or self._head)[-1000:].decode(errors="replace")
        return "".join(end.strip().splitlines()[-1:])

    def text(self) -> str:
        notice = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self._head + notice + self._tail).decode(errors="replace")


class Streams:
    """A command's output so far."""

    def __init__(self) -> None:
        self.stdout = Capture()
        self.stderr = Capture()

    def finished(self, exit_code: int | None) -> CommandResult:
        return CommandResult(exit_code, self.stdout.text(), self.stderr.text(), cut=self.stdout.dropped > 0)
