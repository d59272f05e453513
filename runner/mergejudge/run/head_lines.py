"""Maps the lines that reports cite from GitHub's test merge to the pull request's head."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from mergejudge.core.git import ask_git
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import CaseResult
from mergejudge.results.manifest import Gap

MAX_MAPPED_LINES = 10_000


def head_lines(tree: Tree, head: str, results: Sequence[CaseResult], gaps: Sequence[Gap]) -> dict[str, dict[int, int]]:
    """Annotations go on the head, but a test merge also has the lines that the base branch has gained since."""
    places = [(gap.file, gap.line) for gap in gaps]
    places += [place for result in results for place in _cited_places(result)]
    cited: dict[str, set[int]] = {}
    for file, line in places:
        if file and line:
            cited.setdefault(file, set()).add(line)
    found = {}
    for file, lines in cited.items():
        merged = tree.text(file).splitlines()
        on_head = ask_git(tree.source, "cat-file", "blob", f"{head}:./{file}")
        if on_head is not None and merged != on_head.splitlines() and len(merged) <= MAX_MAPPED_LINES:
            blocks = SequenceMatcher(None, merged, on_head.splitlines()).get_matching_blocks()
            moved = {old + n + 1: new + n + 1 for old, new, size in blocks for n in range(size)}
            found[file] = {line: moved.get(line, 1) for line in lines}
    return found


def _cited_places(result: CaseResult) -> list[tuple[str | None, int | None]]:
    in_its_file = [grade.line for grade in result.failures]
    if result.outcome is not Outcome.PASS:
        in_its_file.append(result.line)
    elsewhere = list(result.command_run.places.values()) if result.command_run else []
    elsewhere += [grade.place for grade in result.failures if grade.place]
    return [*((result.file, line) for line in in_its_file), *((place.file, place.line) for place in elsewhere)]
