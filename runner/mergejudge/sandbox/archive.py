"""Files go in and come out as tar archives. What comes out is untrusted, and is never extracted to disk."""

import io
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, printable
from mergejudge.sandbox.base import NOTHING_KNOWN, Collected, Known

MAX_FILES = 5_000
MAX_ARCHIVE_BYTES = 2_000_000_000
MAX_PATH_BYTES = 1_000
# Made by tools, not by the agent.
BY_PRODUCTS = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"})


@contextmanager
def packed(files: Mapping[str, Path | bytes], prefix: str = "", folders: Iterable[str] = ()) -> Iterator[IO[bytes]]:
    """Owned by root, and writable."""
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for folder in folders:
                tar.addfile(_entry(prefix + folder, tarfile.DIRTYPE, 0o755))
            for name, source in files.items():
                _add(tar, prefix + name, source)
        archive.seek(0)
        yield archive


def mode_of(source: Path) -> int:
    """As git keeps it: a copy of a read-only checkout is writable."""
    return 0o755 if source.stat().st_mode & 0o100 else 0o644


def _entry(name: str, kind: bytes, mode: int, size: int = 0) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.size, entry.mtime = kind, mode, size, int(time.time())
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


def unpack(chunks: Iterable[bytes], max_bytes: int, known: Known = NOTHING_KNOWN) -> Collected:
    """Read an archive of one file or folder. A lone file gets the name "."."""
    found, room, given = Collected(), max_bytes, known.files
    given_folders = {str(parent) for path in given for parent in PurePosixPath(path).parents}
    with tarfile.open(fileobj=io.BufferedReader(_Stream(chunks)), mode="r|") as tar:
        while entry := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # else tarfile keeps every header
            parts = PurePosixPath(encodable(entry.name)).parts[1:]
            name = "/".join(parts) or "."
            is_ignored = known.ignores and name not in given and known.ignores(name + "/" * entry.isdir())
            if is_ignored or BY_PRODUCTS.intersection(parts[:-1]):
                continue
            source = given.get(name)
            if source and entry.issym() and source.is_symlink() and str(source.readlink()) == entry.linkname:
                found.unchanged.add(name)
            elif fault := _fault(entry, name):
                found.left_out[printable(name)[:200]] = fault
                found.links |= {name} if entry.issym() else set()
            elif entry.isdir():
                found.folders |= set() if name in given_folders else {name}
            elif entry.islnk():  # a second name for a file that came earlier
                first = "/".join(PurePosixPath(encodable(entry.linkname)).parts[1:])
                if first in found.files or first in found.unchanged:
                    found.files[name] = found.files[first] if first in found.files else given[first].read_bytes()
                    room -= len(found.files[name])
                else:
                    found.left_out[name] = "a link"
            else:
                may_be_same = source is not None and not source.is_symlink() and source.stat().st_size == entry.size
                stream = tar.extractfile(entry) if may_be_same or entry.size <= room else None
                content, is_executable = stream.read() if stream else b"", bool(entry.mode & 0o100)
                if (
                    source
                    and may_be_same
                    and (content, is_executable) == (source.read_bytes(), mode_of(source) == 0o755)
                ):
                    found.unchanged.add(name)
                else:
                    found.files[name], room = content, room - entry.size
                    found.executable |= {name} if is_executable else set()
            if room < 0:
                raise NoResult(f"the files that came back hold more than {max_bytes:,} bytes")
            if len(found.files) + len(found.folders) + len(found.left_out) > MAX_FILES:
                raise NoResult(f"more than {MAX_FILES:,} files came back")
    found.folders.discard(".")
    return found


def _fault(entry: tarfile.TarInfo, name: str) -> str | None:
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


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest, self._seen = iter(chunks), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._rest:
            self._rest = memoryview(next(filter(None, self._chunks), b""))
            self._seen += len(self._rest)
            if self._seen > MAX_ARCHIVE_BYTES:
                raise NoResult(f"the workspace holds more than {MAX_ARCHIVE_BYTES:,} bytes")
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
