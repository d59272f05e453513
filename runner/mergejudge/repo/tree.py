"""The repository's files. Every path that a user names is resolved here, and stays inside."""

import hashlib
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from mergejudge.core.errors import UserError
from mergejudge.core.text import fingerprint
from mergejudge.repo.files import RUN_MANIFEST, ignore_rules, is_run_folder, list_files

_LFS_POINTER = re.compile(rb"version \S+/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*\Z")
_POINTER_BYTES = 200
MAX_LINKED_FILES = 200_000


class Tree:
    """What git tracks or would add: ignored files, a .env among them, reach no sandbox."""

    def __init__(
        self,
        root: Path,
        files: Iterable[str] | None = None,
        source: Path | None = None,
        *,
        commit: str | None = None,
        untracked: Iterable[str] = (),
        missing_submodules: Mapping[str, str] | None = None,
    ) -> None:
        """`source` is the user's own folder, where `root` is a copy taken at `commit`. Questions to git go there."""
        self.root = root.resolve()
        self.source = source or self.root
        self.commit = commit
        if files is None:
            tracked, untracked, missing_submodules = list_files(self.root)
            files = [*tracked, *untracked]
        self._files = set(files)
        self.files = sorted(self._files)
        self.untracked = frozenset(untracked)
        self.missing_submodules = dict(missing_submodules or {})  # not checked out, each with its commit
        self.real, self.digest = cache(self._real), cache(self._digest)

    @cached_property
    def run_folders(self) -> list[str]:
        """Results of ours that were committed. They hold copies of skills, checks and tests."""
        manifests = (path for path in self.files if path.endswith(f"/{RUN_MANIFEST}") and self.real(path) == path)
        folders = (path.removesuffix(f"/{RUN_MANIFEST}") for path in manifests)
        return [folder for folder in folders if is_run_folder(self.root / folder)]

    @cached_property
    def pointers(self) -> list[str]:
        """Files in Git LFS that were not fetched."""
        return [path for path in self.files if self.real(path) == path and is_pointer(self.root / path)]

    def submodule_around(self, path: str) -> list[str]:
        """The missing submodule that the path names or leads into, if any."""
        real = self.real(path) if self.missing_submodules else None
        return [each for each in self.missing_submodules if real is not None and f"{real}/".startswith(f"{each}/")]

    def submodules_at(self, path: str) -> list[str]:
        """Also the missing submodules below the path, and those that a link below it leads to."""
        if not self.missing_submodules or (real := self.real(path)) is None:
            return []
        places = [real, *(link for link in self._links if _holds(real, link) and not _holds(self.real(link), link))]
        below = (each for each in self.missing_submodules for place in places if _holds(self.real(place), each))
        return sorted({*below, *(each for place in places for each in self.submodule_around(place))})

    def submodules_moved_since(self, base: "Tree") -> list[str]:
        """The missing ones that are new, or at another commit."""
        return [path for path, commit in self.missing_submodules.items() if base.missing_submodules.get(path) != commit]

    @cached_property
    def _links(self) -> list[str]:
        return [path for path in self.files if (self.root / path).is_symlink()]

    def is_in_a_run_folder(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self.run_folders)

    def ignored_in_source(self, path: str) -> bool:
        """Whether the user's folder has something at this real path that the gate may not read."""
        return os.path.lexists(self.source / path) and not self.under(path)

    def __contains__(self, path: str) -> bool:
        return self.real(path) in self._files

    def _real(self, path: str) -> str | None:
        """Where a path leads once links are followed; "" is the root, None is outside or in .git."""
        if "\0" in path:
            return None
        target = Path(os.path.realpath(self.root / path))
        if not target.is_relative_to(self.root) or ".git" in (parts := target.relative_to(self.root).parts):
            return None
        return "/".join(parts)

    def text(self, path: str) -> str:
        """For files that are only consulted: empty if there is none."""
        file = self.root / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if path in self and file.is_file() else ""

    def under(self, folder: str) -> list[tuple[str, str | None]]:
        """Each file at or below a path as (its name from there, its real path or None), through links."""
        found = []
        for entry in self._walk(self.real(folder), "", ()):
            found.append(entry)
            if len(found) > MAX_LINKED_FILES:
                raise UserError(f"More than {MAX_LINKED_FILES:,} files lie here", "Look for links to folders", folder)
        return found

    def ignores(self) -> Callable[[str], bool]:
        """By the root's .gitignore alone, so that it is quick and needs no git."""
        return ignore_rules(self.text(".gitignore").splitlines()).match_file

    def _digest(self) -> str:
        """Of all that is committed. What a job adds, such as a report, differs in every run."""
        tracked = [name for name in self.files if name not in self.untracked]
        paths = [(name, self.root / name) for name in tracked or self.files]
        states = [(name, str(p.readlink()) if p.is_symlink() else content_id(p)) for name, p in paths]
        return fingerprint([*states, *sorted(self.missing_submodules.items())])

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


def is_pointer(file: Path) -> bool:
    with suppress(OSError):
        return 0 < file.stat().st_size <= _POINTER_BYTES and bool(_LFS_POINTER.match(file.read_bytes()))
    return False


def content_id(file: Path) -> str:
    """The same for a file and for the pointer that Git LFS keeps in its place. Empty if it cannot be read."""
    try:
        with file.open("rb") as stream:
            if pointer := _LFS_POINTER.match(stream.read(_POINTER_BYTES)):
                return pointer[1].decode()
            stream.seek(0)
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def file_state(file: Path) -> str:
    """What git would compare: the file's content and its executable bit."""
    return f"{content_id(file)} {file.stat().st_mode & 0o100}"


def _holds(folder: str | None, path: str) -> bool:
    return folder is not None and (folder == "" or path.startswith(f"{folder}/"))


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)
