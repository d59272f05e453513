"""What a patch may not touch: all that the gate judges by."""

import re
from collections.abc import Iterable

from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import covers
from mergejudge.repo.declared.files import declared_in, is_test_file
from mergejudge.run.registry import KINDS

_RUBRIC = re.compile(r"(^|/)(eval_checks/|qa/semantic-)", re.IGNORECASE)
_TEST_FOLDERS = re.compile(
    r"(^|/)(([^/]*\.)?tests?|__tests__|__mocks__|__snapshots__|testdata|fixtures|e2e|cypress|golden|expected)/|^spec/",
    re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"(^|/)(\.github|\.eval-banana|\.git)/|(^|/)(conftest\.py|mergejudge\.toml|CODEOWNERS|\.git(ignore|attributes|modules)"
    r"|\.coveragerc|\.rspec|setupTests\.\w+|phpunit\.xml.*|cypress\.config\.\w+|expected[._-][^/]*"
    r"|[^/]*\.(snap|pth|feature|golden|expected))$",
    re.IGNORECASE,
)


class Protection:
    def __init__(self, head: Snapshot) -> None:
        tree = head.tree
        self._head = head
        self._inputs = {path for kind in KINDS for path in kind.protected_files(head)}
        self._checks = {path for kind in KINDS for path in kind.hidden_files(head)}
        # What a protected link leads to is as protected, and as hidden.
        links = {path: f"{tree.real(path)}/" for path in tree.files if (tree.root / path).is_symlink()}
        self._hidden = tuple(
            real for path, real in links.items() if self._is_rubric(path) or self._is_rubric(f"{path}/")
        )
        self._linked = tuple(real for path, real in links.items() if self._is_named(path) or self._is_named(f"{path}/"))

    def hides(self, path: str) -> bool:
        """An agent never sees what it is graded by."""
        return self._is_rubric(path) or f"{path}/".startswith(self._hidden)

    def touched(self, paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if self._is_named(path) or f"{path}/".startswith(self._linked))

    def weakened(self, patched: Snapshot, paths: Iterable[str]) -> str | None:
        """For files that hold other things too, and are judged by their content."""
        head = self._head
        if problem := next((each for kind in KINDS for each in kind.discover(patched).problems), None):
            return str(problem)
        if gap := next((gap for kind in KINDS for gap in kind.weakenings(head, patched)), None):
            return gap.reason
        for path in (path for path in paths if path.endswith(".rs")):
            before, after = (
                {(each.name, each.body) for each in declared_in(side.tree, path) or ()} for side in (head, patched)
            )
            if before != after:
                return f"the tests in {path} changed"
        lost = _runnable(head) - _runnable(patched)
        return f"the case {min(lost)} is no longer found, or cannot run as it did" if lost else None

    def _is_rubric(self, path: str) -> bool:
        return bool(_RUBRIC.search(path)) or path in self._checks or not self._head.skills.is_stray(path.rstrip("/"))

    def _is_named(self, path: str) -> bool:
        head = self._head
        # Not testimonials.py, nor a skill that is called e2e.
        is_test = is_test_file(path) and not path.endswith(".rs") and declared_in(head.tree, path) != []
        within = next(
            (path.removeprefix(f"{each}/") for each in head.skills.folders if path.startswith(f"{each}/")), path
        )
        is_test = is_test or bool(_TEST_FOLDERS.search(within) or _SETTINGS.search(path))
        return is_test or self._is_rubric(path) or path in self._inputs or covers(head.config.fix.protect, path)


def _runnable(side: Snapshot) -> set[str]:
    return {case.id for kind in KINDS for case in kind.gating(side) if not case.gap}
