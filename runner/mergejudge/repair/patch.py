"""Turns an agent's edits into a patch, a patched copy of the repository, and suggestions for a review."""

import shutil
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Self

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.git import NO_CONFIG, ask_git, git, prefix_of
from mergejudge.core.text import printable
from mergejudge.repo.diff import Content, contents, patch_of
from mergejudge.repo.tree import Tree
from mergejudge.results.repair import Suggestion

MAX_SUGGESTED_LINES = 10_000
_PATHS_PER_CALL = 100


@dataclass(frozen=True)
class Edit:
    tree: Tree
    prefix: str  # the path from the repository's top to the tree
    before: dict[str, Content]
    after: dict[str, Content]

    @classmethod
    def of(cls, output: AgentOutput, tree: Tree) -> Self:
        """New files that git ignores, such as build output, are left out."""
        ignored = _ignored(tree, [path for path in output.files if path not in tree])
        after = {
            path: Content(data, 0o755 if path in output.executable else 0o644)
            for path, data in output.files.items()
            if path not in ignored
        }
        return cls(tree, prefix_of(tree.source), contents(tree, {*after, *output.deleted}), after)

    @property
    def paths(self) -> set[str]:
        return {*self.before, *self.after}

    def patch(self) -> bytes:
        """Its paths start at the repository's top, where users run git apply."""
        before = {self.prefix + path: content for path, content in self.before.items()}
        after = {self.prefix + path: content for path, content in self.after.items()}
        return patch_of(before, after, "--binary", "--no-renames")

    def applied(self, patch: bytes, scratch: Path) -> Tree:
        """A copy that git apply has patched, so that we test the same file that we offer. Raises GitError."""
        tree = self.tree
        root = scratch / tree.root.name
        shutil.copytree(tree.root, root, symlinks=True)  # this includes a --check-dir that git ignores
        file = scratch / f"{root.name}.patch"
        file.write_bytes(patch)
        env = {**NO_CONFIG, "GIT_CEILING_DIRECTORIES": str(scratch)}
        git(root, "apply", "--whitespace=nowarn", f"-p{1 + self.prefix.count('/')}", str(file), env=env)
        files = (set(tree.files) - self.before.keys()) | self.after.keys()
        missing = tree.missing_submodules
        return Tree(root, files, tree.source, commit=tree.commit, untracked=tree.untracked, missing_submodules=missing)

    def suggestions(self) -> list[Suggestion]:
        """Empty unless suggestions can express the whole patch."""
        found = []
        for path in sorted(self.paths):
            before = self.before.get(path)
            after = self.after.get(path)
            if not (before and after and before.mode == after.mode):
                return []
            if not (_is_plain(before.data) and _is_plain(after.data)):
                return []
            old = before.data.decode().split("\n")[:-1]
            new = after.data.decode().split("\n")[:-1]
            for old_span, new_span in _replacements(old, new):
                line = old_span.start + 1
                found.append(Suggestion(file=self.prefix + path, line=line, old=old[old_span], new=new[new_span]))
        return found


def _ignored(tree: Tree, paths: list[str]) -> set[str]:
    ignored: set[str] = set()
    for start in range(0, len(paths), _PATHS_PER_CALL):
        batch = paths[start : start + _PATHS_PER_CALL]
        listed = ask_git(tree.source, "-c", "core.quotePath=false", "check-ignore", "--", *batch)
        ignored.update((listed or "").split("\n"))
    return ignored


def _replacements(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """Spans of old lines that do not overlap, each with the span of new lines that replaces it."""
    found: list[tuple[slice, slice]] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        # A suggestion must replace a line, so an insertion includes the line above it, or else the one below.
        above = 1 if tag == "insert" and old_start > 0 else 0
        below = 1 if tag == "insert" and old_start == 0 else 0
        old_span = slice(old_start - above, old_end + below)
        new_span = slice(new_start - above, new_end + below)
        if found and old_span.start < found[-1][0].stop:
            last_old, last_new = found.pop()
            old_span = slice(last_old.start, old_span.stop)
            new_span = slice(last_new.start, new_span.stop)
        found.append((old_span, new_span))
    return found


def _is_plain(data: bytes) -> bool:
    """Whether it is text that a review comment can carry unchanged."""
    text = data.decode(errors="replace")
    return text.endswith("\n") and printable(text).encode() == data and text.count("\n") <= MAX_SUGGESTED_LINES
