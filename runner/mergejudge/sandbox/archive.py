"""Moves files into and out of a sandbox as tar archives. What comes out is untrusted, so it is never extracted."""

import io
import math
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, printable
from mergejudge.sandbox.base import NOTHING_KNOWN, CollectedFiles, KnownFiles

MAX_FILES = 5_000
MAX_ARCHIVE_BYTES = 2_000_000_000
MAX_PATH_BYTES = 1_000
# Made by tools, not by the agent.
BY_PRODUCTS = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"})


@contextmanager
def packed(files: Mapping[str, Path | bytes], prefix: str = "", folders: Iterable[str] = ()) -> Iterator[IO[bytes]]:
    """An archive in which every file is owned by root and writable."""
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for folder in folders:
                tar.addfile(_entry(prefix + folder, tarfile.DIRTYPE, 0o755))
            for name, source in files.items():
                _add(tar, prefix + name, source)
        archive.seek(0)
        yield archive


def mode_of(source: Path) -> int:
    """Only the executable bit is kept, as in git, so that a copy of a read-only checkout is writable."""
    return 0o755 if source.stat().st_mode & 0o100 else 0o644


def _entry(name: str, kind: bytes, mode: int, size: int = 0) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type = kind
    entry.mode = mode
    entry.size = size
    entry.mtime = int(time.time())
    return entry


def _add(tar: tarfile.TarFile, name: str, source: Path | bytes) -> None:
    if isinstance(source, bytes):
        tar.addfile(_entry(name, tarfile.REGTYPE, 0o644, len(source)), io.BytesIO(source))
    elif source.is_symlink():
        link = _entry(name, tarfile.SYMTYPE, 0o777)
        link.linkname = str(source.readlink())
        tar.addfile(link)
    else:
        status = source.stat()
        entry = _entry(name, tarfile.REGTYPE, mode_of(source), status.st_size)
        entry.mtime = int(status.st_mtime)
        with source.open("rb") as content:
            tar.addfile(entry, content)


def unpack(chunks: Iterable[bytes], max_bytes: int, known: KnownFiles = NOTHING_KNOWN) -> CollectedFiles:
    """Read an archive of one file or folder. A lone file gets the name "."."""
    reader = _Reader(max_bytes, known)
    with tarfile.open(fileobj=as_stream(chunks, MAX_ARCHIVE_BYTES), mode="r|") as tar:
        while entry := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # else tarfile keeps every header
            reader.add(tar, entry)
    reader.found.folders.discard(".")
    return reader.found


class _Reader:
    """Sorts an archive's entries into new, unchanged and left out, and enforces the limits."""

    def __init__(self, max_bytes: int, known: KnownFiles) -> None:
        self.found = CollectedFiles()
        self._max_bytes = max_bytes
        self._bytes_left = max_bytes
        self._ignores = known.ignores
        self._inputs = known.files
        self._input_folders = {str(parent) for path in known.files for parent in PurePosixPath(path).parents}

    def add(self, tar: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        name = _relative(entry.name) or "."
        if self._is_ignored(entry, name):
            return
        found = self.found
        source = self._inputs.get(name)
        if source and entry.issym() and source.is_symlink() and str(source.readlink()) == entry.linkname:
            found.unchanged.add(name)
        elif reason := _reason_to_leave_out(entry, name):
            found.left_out[printable(name)[:200]] = reason
            if entry.issym():
                found.links.add(name)
        elif entry.isdir():
            if name not in self._input_folders:
                found.folders.add(name)
        elif entry.islnk():
            self._add_hard_link(name, _relative(entry.linkname))
        else:
            self._add_file(tar, entry, name)
        if self._bytes_left < 0:
            raise NoResult(f"the files collected from the sandbox hold more than {self._max_bytes:,} bytes")
        if len(found.files) + len(found.folders) + len(found.left_out) > MAX_FILES:
            raise NoResult(f"the sandbox has more than {MAX_FILES:,} files to collect")

    def _is_ignored(self, entry: tarfile.TarInfo, name: str) -> bool:
        if self._ignores and name not in self._inputs and self._ignores(f"{name}/" if entry.isdir() else name):
            return True
        return not BY_PRODUCTS.isdisjoint(name.split("/")[:-1])

    def _add_hard_link(self, name: str, target: str) -> None:
        """A hard link is a second name for a file that came earlier in the archive."""
        found = self.found
        if target in found.files:
            found.files[name] = found.files[target]
        elif target in found.unchanged:
            found.files[name] = self._inputs[target].read_bytes()
        else:
            found.left_out[name] = "a link"
            return
        self._bytes_left -= len(found.files[name])

    def _add_file(self, tar: tarfile.TarFile, entry: tarfile.TarInfo, name: str) -> None:
        source = self._inputs.get(name)
        if source and (source.is_symlink() or source.stat().st_size != entry.size):
            source = None  # the file cannot be unchanged
        stream = tar.extractfile(entry) if source or entry.size <= self._bytes_left else None
        content = stream.read() if stream else b""
        is_executable = bool(entry.mode & 0o100)
        if source and content == source.read_bytes() and is_executable == (mode_of(source) == 0o755):
            self.found.unchanged.add(name)
            return
        self.found.files[name] = content
        self._bytes_left -= entry.size
        if is_executable:
            self.found.executable.add(name)


def _relative(name: str) -> str:
    """The name without the archive's top folder."""
    return "/".join(PurePosixPath(encodable(name)).parts[1:])


def _reason_to_leave_out(entry: tarfile.TarInfo, name: str) -> str | None:
    parts = name.split("/")
    if entry.name.startswith("/") or ".." in PurePosixPath(entry.name).parts:
        return "its path leads outside"
    if len(name.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > 255 for part in parts):
        return "its path is too long"
    if parts[-1] in BY_PRODUCTS:
        return "a tool's own folder"
    if entry.issym():
        return "a link"
    return None if entry.isfile() or entry.isdir() or entry.islnk() else "not a plain file"


def as_stream(chunks: Iterable[bytes], max_bytes: float = math.inf) -> IO[bytes]:
    return io.BufferedReader(_Stream(chunks, max_bytes))


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes], max_bytes: float) -> None:
        self._chunks = iter(chunks)
        self._max_bytes = max_bytes
        self._rest = memoryview(b"")
        self._bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._rest:
            self._rest = memoryview(next(filter(None, self._chunks), b""))
            self._bytes_read += len(self._rest)
            if self._bytes_read > self._max_bytes:
                raise NoResult(f"the workspace holds more than {self._max_bytes:,} bytes")
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size
