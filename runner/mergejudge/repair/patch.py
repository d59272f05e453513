"""An agent's changes as a patch, and a clean copy with that patch applied."""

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


@dataclass(frozen=True)
class Edit:
    tree: Tree
    prefix: str
    before: dict[str, Content]
    after: dict[str, Content]

    @classmethod
    def of(cls, work: AgentOutput, tree: Tree) -> Self:
        """What the repository ignores is a by-product, and no part of it."""
        new = [path for path in work.files if path not in tree]
        batches = (new[at : at + 100] for at in range(0, len(new), 100))
        listed = (ask_git(tree.source, "-c", "core.quotePath=false", "check-ignore", "--", *each) for each in batches)
        ignored = {path for lines in listed for path in (lines or "").split("\n")}
        after = {
            path: Content(data, 0o755 if path in work.executable else 0o644)
            for path, data in work.files.items()
            if path not in ignored
        }
        return cls(tree, prefix_of(tree.source), contents(tree, {*after, *work.deleted}), after)

    @property
    def paths(self) -> set[str]:
        return {*self.before, *self.after}

    def patch(self) -> bytes:
        """With paths from the repository's top, where git apply is run."""
        before, after = ({self.prefix + path: side[path] for path in side} for side in (self.before, self.after))
        return patch_of(before, after, "--binary", "--no-renames")

    def applied(self, patch: bytes, scratch: Path) -> Tree:
        """By git, so that what is proven is the very file that is offered. Raises GitError."""
        root = scratch / self.tree.root.name
        shutil.copytree(self.tree.root, root, symlinks=True)  # with the checks of a --check-dir that git ignores
        (file := scratch / f"{root.name}.patch").write_bytes(patch)
        env = {**NO_CONFIG, "GIT_CEILING_DIRECTORIES": str(scratch)}
        git(root, "apply", "--whitespace=nowarn", f"-p{1 + self.prefix.count('/')}", str(file), env=env)
        files = (set(self.tree.files) - self.before.keys()) | self.after.keys()
        tree, missing = self.tree, self.tree.missing_submodules
        return Tree(root, files, tree.source, commit=tree.commit, untracked=tree.untracked, missing_submodules=missing)

    def suggestions(self) -> list[Suggestion]:
        """Empty unless they amount to the whole patch."""
        found = []
        for path in sorted(self.paths):
            was, now = self.before.get(path), self.after.get(path)
            if not (was and now and was.mode == now.mode and _is_plain(was.data) and _is_plain(now.data)):
                return []
            old, new = (side.data.decode().split("\n")[:-1] for side in (was, now))
            spans: list[list[int]] = []
            for tag, start, end, to, until in SequenceMatcher(None, old, new).get_opcodes():
                if tag == "equal":
                    continue
                # A suggestion replaces lines, so an insertion takes a neighbour along.
                back, on = (start == end and start > 0), (start == end == 0)
                span = [start - back, end + on, to - back, until + on]
                if spans and span[0] < spans[-1][1]:
                    spans[-1][1::2] = span[1::2]
                else:
                    spans.append(span)
            found += [
                Suggestion(file=self.prefix + path, line=a + 1, old=old[a:b], new=new[c:d]) for a, b, c, d in spans
            ]
        return found


def _is_plain(data: bytes) -> bool:
    """Text that comes through a comment unchanged."""
    text = data.decode(errors="replace")
    return text.endswith("\n") and printable(text).encode() == data and text.count("\n") <= MAX_SUGGESTED_LINES
