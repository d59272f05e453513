"""The repository's files. Every path that a user names is resolved here, and stays inside."""

import os
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from mergejudge.domain import UserError

_NEVER_SOURCE = frozenset({".git", "node_modules", ".venv", "venv", ".tox", "__pycache__"})
MAX_LINKED_FILES = 200_000


class Tree:
    """What git tracks or would add: ignored files, a .env among them, reach no sandbox."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files = sorted(set(_list_files(self.root)))
        self._files = set(self.files)

    def __contains__(self, path: str) -> bool:
        return self.real(path) in self._files

    def real(self, path: str) -> str | None:
        """Where a path leads once links are followed; "" is the root, None is outside or in .git."""
        if "\0" in path:
            return None
        target = Path(os.path.realpath(self.root / path))
        if not target.is_relative_to(self.root) or ".git" in (parts := target.relative_to(self.root).parts):
            return None
        return "/".join(parts)

    def text(self, path: str) -> str:
        """For files that are only consulted: empty if there is none."""
        return (self.root / path).read_text(encoding="utf-8-sig", errors="replace") if path in self else ""

    def under(self, folder: str) -> list[tuple[str, str | None]]:
        """Each file at or below a path as (its name from there, its real path or None), through links."""
        found = []
        for entry in self._walk(self.real(folder), "", ()):
            found.append(entry)
            if len(found) > MAX_LINKED_FILES:
                raise UserError(f"More than {MAX_LINKED_FILES:,} files lie here", "Look for links to folders", folder)
        return found

    def commit(self) -> str | None:
        return (_git(self.root, "rev-parse", "--verify", "HEAD") or "").strip() or None

    def _walk(self, real: str | None, name: str, above: tuple[str, ...]) -> Iterator[tuple[str, str | None]]:
        if real is None or real in self._files:
            if real is None or (self.root / real).is_file():
                yield name, real
            return
        prefix = f"{real}/" if real else ""
        following = (self.files[i] for i in range(bisect_left(self.files, prefix), len(self.files)))
        for path in takewhile(lambda path: path.startswith(prefix), following):
            inner = f"{name}/{path.removeprefix(prefix)}".lstrip("/")
            if not (self.root / path).is_symlink():
                yield inner, path
            elif path not in above and not _holds(target := self.real(path), path):
                yield from self._walk(target, inner, (*above, path))


def _holds(folder: str | None, path: str) -> bool:
    return folder is not None and (folder == "" or path.startswith(f"{folder}/"))


def _list_files(root: Path) -> Iterator[str]:
    ignored = _git(root, "check-ignore", "--quiet", str(root)) is not None and not (root / ".git").exists()
    listing = None if ignored else _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in _walk_plain(root) if listing is None else filter(None, listing.split("\0")):
        path = root / name
        if path.is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists() and path != root:  # a submodule
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _list_files(path))


def _walk_plain(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in _NEVER_SOURCE]
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in (*files, *links) if name != ".git")


def _git(root: Path, *args: str) -> str | None:
    command = ["git", "-c", "safe.directory=*", "-c", "core.fsmonitor=false", "-C", str(root), *args]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except FileNotFoundError:
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
