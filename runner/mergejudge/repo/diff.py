"""Compares two trees: which files differ, and the patch between them in git's format."""

import filecmp
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mergejudge.core.git import NO_CONFIG, git
from mergejudge.core.scratch import scratch_folder
from mergejudge.repo.tree import Tree, content_id
from mergejudge.sandbox.archive import mode_of


@dataclass(frozen=True)
class Content:
    data: bytes
    mode: int = 0o644

    @classmethod
    def of(cls, file: Path) -> "Content":
        return cls(os.fsencode(file.readlink())) if file.is_symlink() else cls(file.read_bytes(), mode_of(file))


@dataclass(frozen=True)
class Diff:
    paths: list[str]
    text: str

    @classmethod
    def between(cls, base: Tree, head: Tree, hidden: set[str]) -> Self:
        old = set(base.files)
        new = set(head.files)
        changed = (old ^ new) | {path for path in old & new if not _is_same(base.root / path, head.root / path)}
        paths = changed - hidden
        patch = patch_of(contents(base, paths), contents(head, paths), "--find-renames")
        return cls(sorted(paths), patch.decode(errors="replace"))


def contents(tree: Tree, paths: set[str]) -> dict[str, Content]:
    return {path: Content.of(tree.root / path) for path in paths.intersection(tree.files)}


def patch_of(before: Mapping[str, Content], after: Mapping[str, Content], *options: str) -> bytes:
    with scratch_folder("diff") as scratch:
        for side, files in (("a", before), ("b", after)):
            Path(scratch, side).mkdir()
            for path, content in files.items():
                file = Path(scratch, side, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.data)
                file.chmod(content.mode)
        env = {**NO_CONFIG, "GIT_CEILING_DIRECTORIES": str(scratch.parent)}
        diff = ["diff", "--no-index", "--no-prefix", "--output=patch", *options, "a", "b"]
        git(scratch, "-c", "core.quotePath=false", *diff, env=env, max_exit_code=1)
        return Path(scratch, "patch").read_bytes()


def _is_same(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return Content.of(old) == Content.of(new)
    return filecmp.cmp(old, new, shallow=False) or content_id(old) == content_id(new)
