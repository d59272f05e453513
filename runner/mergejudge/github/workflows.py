"""The workflows of one commit, and the steps in them that run the gate."""

from functools import cache
from pathlib import Path

from mergejudge.core.git import ask_git, git
from mergejudge.guard.workflow_inputs import GateStep, gate_steps


class Workflows:
    def __init__(self, repository: Path, commit: str, action: str) -> None:
        self._repository = repository
        self._commit = commit
        self._paths = set(git(repository, "ls-tree", "-r", "-t", "-z", "--name-only", commit).split("\0"))
        self.texts: dict[str, str] = {}  # of the workflows and the local actions that they use, by path
        self.steps: list[GateStep] = []
        read = cache(self._read)
        for path in sorted(self._paths):
            if path.endswith((".yml", ".yaml")) and Path(path).parent == Path(".github/workflows"):
                self.steps += gate_steps(read, path, action)

    def commit_has(self, path: Path) -> bool:
        return path == Path() or path.as_posix() in self._paths

    def _read(self, path: str) -> str:
        if path not in self._paths:
            return ""
        self.texts[path] = ask_git(self._repository, "cat-file", "blob", f"{self._commit}:{path}") or ""
        return self.texts[path]
