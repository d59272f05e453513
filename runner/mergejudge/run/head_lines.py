"""Maps the lines that reports cite from GitHub's test merge to the pull request's head."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from mergejudge.core.git import ask_git
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.manifest import Gap

MAX_MAPPED_LINES = 10_000


def head_lines(tree: Tree, head: str, steps: Sequence[CaseResult], gaps: Sequence[Gap]) -> dict[str, dict[int, int]]:
    """Annotations go on the head, but a test merge also has the lines that the base gained meanwhile."""
    named: dict[str, set[int]] = {}
    for file, line in [*((gap.file, gap.line) for gap in gaps), *(place for step in steps for place in _places(step))]:
        if file and line:
            named.setdefault(file, set()).add(line)
    found = {}
    for file, lines in named.items():
        merged, own = tree.text(file).splitlines(), ask_git(tree.source, "cat-file", "blob", f"{head}:./{file}")
        if own is not None and merged != own.splitlines() and len(merged) <= MAX_MAPPED_LINES:
            blocks = SequenceMatcher(None, merged, own.splitlines()).get_matching_blocks()
            moved = {at + n + 1: to + n + 1 for at, to, size in blocks for n in range(size)}
            found[file] = {line: moved.get(line, 1) for line in lines}
    return found


def _places(step: CaseResult) -> list[tuple[str | None, int | None]]:
    cited = step.result.places.values() if isinstance(step.result, BackstopResult) else ()
    lines = [grade.line for grade in step.failures] + ([] if step.outcome is Outcome.PASS else [step.line])
    places = [*cited, *(grade.place for grade in step.failures if grade.place)]
    return [*((step.file, line) for line in lines), *((place.file, place.line) for place in places)]
