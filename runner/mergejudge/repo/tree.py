"""A repository's files. Every path that a user names is resolved here, so that none can lead outside."""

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
    """The files that git tracks or would add. Ignored files, such as a private .env, never reach a sandbox."""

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
        """If `root` is a copy, `source` is the user's own folder, where git runs, and `commit` is what was copied."""
        self.root = root.resolve()
        self.source = source or self.root
        self.commit = commit
        if files is None:
            tracked, untracked, missing_submodules = list_files(self.root)
            files = [*tracked, *untracked]
        self._files = set(files)
        self.files = sorted(self._files)
        self.untracked = frozenset(untracked)
        self.missing_submodules = dict(missing_submodules or {})  # not checked out: path -> commit
        self.real = cache(self._real)
        self.digest = cache(self._digest)

    @cached_property
    def run_folders(self) -> list[str]:
        """Run folders that were committed. They contain copies of skills, checks and tests."""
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
        """The missing submodules around or below the path, and those that a symbolic link below it leads to."""
        real = self.real(path) if self.missing_submodules else None
        if real is None:
            return []
        links = [link for link in self._links if _contains(real, link) and not _contains(self.real(link), link)]
        found: set[str] = set()
        for place in (real, *links):
            found.update(self.submodule_around(place))
            found.update(each for each in self.missing_submodules if _contains(self.real(place), each))
        return sorted(found)

    def submodules_changed_since(self, base: "Tree") -> list[str]:
        """The missing submodules that are new, or that point to another commit than in the base."""
        return [path for path, commit in self.missing_submodules.items() if base.missing_submodules.get(path) != commit]

    @cached_property
    def _links(self) -> list[str]:
        return [path for path in self.files if (self.root / path).is_symlink()]

    def is_in_a_run_folder(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self.run_folders)

    def ignored_in_source(self, path: str) -> bool:
        """Whether the user's folder has something at this real path that git ignores."""
        return os.path.lexists(self.source / path) and not self.under(path)

    def __contains__(self, path: str) -> bool:
        return self.real(path) in self._files

    def _real(self, path: str) -> str | None:
        """Resolves symbolic links. Returns "" for the root, and None for a path outside the tree or inside .git."""
        if "\0" in path:
            return None
        target = Path(os.path.realpath(self.root / path))
        if not target.is_relative_to(self.root):
            return None
        parts = target.relative_to(self.root).parts
        return None if ".git" in parts else "/".join(parts)

    def text(self, path: str) -> str:
        """Reads a file leniently: a missing file is empty, and bytes that are not UTF-8 are replaced."""
        file = self.root / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if path in self and file.is_file() else ""

    def under(self, folder: str) -> list[tuple[str, str | None]]:
        """Lists the files at or below a path, following symbolic links.

        Each comes as its name relative to that path, and its real path, which is None if a link leads outside.
        """
        found = []
        for entry in self._walk(self.real(folder), "", ()):
            found.append(entry)
            if len(found) > MAX_LINKED_FILES:
                cause = f"More than {MAX_LINKED_FILES:,} files are in this folder"
                raise UserError(cause, "Check it for symbolic links to other folders", folder)
        return found

    def ignores(self) -> Callable[[str], bool]:
        """Returns a test for ignored paths. It uses only the root's .gitignore, so it is quick and needs no git."""
        return ignore_rules(self.text(".gitignore").splitlines()).match_file

    def _digest(self) -> str:
        """Hashes the tracked files. Untracked ones are left out, because a job adds different ones in every run."""
        tracked = [name for name in self.files if name not in self.untracked]
        paths = [(name, self.root / name) for name in tracked or self.files]
        states = [(name, str(p.readlink()) if p.is_symlink() else content_id(p)) for name, p in paths]
        return fingerprint([*states, *sorted(self.missing_submodules.items())])

    def _walk(self, real: str | None, name: str, followed: tuple[str, ...]) -> Iterator[tuple[str, str | None]]:
        """A link is skipped if it was already followed on the way here, or if it leads to one of its own parents."""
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
            elif path not in followed and not _contains(self.real(path), path):
                yield from self._walk(self.real(path), inner, (*followed, path))


def is_pointer(file: Path) -> bool:
    with suppress(OSError):
        return 0 < file.stat().st_size <= _POINTER_BYTES and bool(_LFS_POINTER.match(file.read_bytes()))
    return False


def content_id(file: Path) -> str:
    """Hashes a file. A Git LFS pointer has the hash of the file that it stands for. Empty if it cannot be read."""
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


def _contains(folder: str | None, path: str) -> bool:
    return folder is not None and (folder == "" or path.startswith(f"{folder}/"))


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)
