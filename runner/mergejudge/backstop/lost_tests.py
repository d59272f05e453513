"""Tests that no longer run: each test of the base must have an heir, with no new mark that skips it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from mergejudge.backstop.discovery import backstops_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.repo.declared.base import FOCUS, Declared
from mergejudge.repo.declared.files import as_one_test, declared_in, naming_of, test_files
from mergejudge.results.manifest import Gap

ALIKE = 0.7  # the share of words that a renamed test keeps
MAX_COMPARED = 200_000  # pairs; past it, only names and identical bodies count
_ANOTHER_SYSTEM = (
    r"(sys\.platform == '(win32|cygwin|darwin)'|sys\.platform\.startswith\('(win|win32|darwin)'\)|os\.name == 'nt'"
    r"|platform\.system\(\) == '(Windows|Darwin)')"
)
_SKIPS_ELSEWHERE = re.compile(rf"[\w.]*(skipif|skipIf|xfail)\({_ANOTHER_SYSTEM}\)|if {_ANOTHER_SYSTEM}: [\w.]+")


@dataclass(frozen=True, eq=False)
class _Test:
    path: str
    declared: Declared


def test_changes(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    old_paths, new_paths = ({p for p in test_files(side.tree) if not side.skills.in_evals(p)} for side in (base, head))
    same = {path for path in old_paths & new_paths if base.tree.text(path) == head.tree.text(path)}
    old_paths -= _deleted_copies(base, head, old_paths - new_paths, new_paths)
    deselected = _deselected(head)
    old, new = _read(base, old_paths - same, deselected), _read(head, new_paths - same, deselected)
    heirs, lost, skipped = _heirs(old, new), defaultdict[str, list[str]](list), defaultdict(list)
    for test in old:
        if (heir := heirs.get(test)) is None:
            lost[test.path] += [] if test.declared.name == FOCUS else [test.declared.title]
        elif any(map(_applies_on_linux, heir.declared.marks - test.declared.marks)):
            skipped[heir.path].append((test.declared, heir.declared))

    for path, titles in lost.items():
        if titles:
            what = f"{path} runs fewer tests" if path in new_paths else f"the test file {path} was deleted"
            yield weakening(path, what, "\n".join(titles), "", line=1 if path in new_paths else None)
    for path, pairs in skipped.items():
        before, after = ("\n".join(map(_marked, side)) for side in zip(*pairs, strict=True))
        yield weakening(path, f"{path} skips more", before, after, line=pairs[0][1].line)
    for test in set(new) - set(heirs.values()):
        if test.declared.name == FOCUS:
            yield weakening(
                test.path,
                f"{test.path} focuses on one test",
                "",
                f"only: {test.declared.group}",
                line=test.declared.line,
            )


def _deleted_copies(base: Snapshot, head: Snapshot, deleted: set[str], kept: set[str]) -> set[str]:
    """The tests in a deleted copy of a skill, which its namesake still has."""
    copies = set()
    for folder in set(base.skills.folders) - set(head.skills.folders):
        namesakes = [each for each in head.skills.folders if posixpath.basename(each) == posixpath.basename(folder)]
        for path in (path for path in deleted if path.startswith(f"{folder}/")):
            base_cases = kept.intersection(each + path.removeprefix(folder) for each in namesakes)
            if any(each in base.tree and head.tree.text(each) == base.tree.text(path) for each in base_cases):
                copies.add(path)
    return copies


def _read(side: Snapshot, paths: set[str], deselected: frozenset[str]) -> list[_Test]:
    tests = []
    for path in sorted(paths):
        if (declared := declared_in(side.tree, path, deselected)) is None:
            declared = [as_one_test(side.tree, path)]
        tests += [_Test(path, each) for each in declared]
    return tests


def _heirs(old: list[_Test], new: list[_Test]) -> dict[_Test, _Test]:
    """By place and name, then by name, then by body."""
    heirs, free = dict[_Test, _Test](), dict.fromkeys(new)

    def pair(key: Callable[[_Test], Hashable], fits: Callable[[_Test, _Test], bool]) -> None:
        waiting = defaultdict(list)
        for test in free:
            waiting[key(test)].append(test)
        for test in (test for test in old if test not in heirs):
            if heir := next((each for each in waiting[key(test)] if fits(test, each)), None):
                heirs[test] = heir
                waiting[key(test)].remove(heir)
                del free[heir]

    pair(lambda test: (test.path, test.declared.title), _may_move)
    pair(lambda test: test.declared.name, _may_move)
    pair(lambda test: test.declared.body, lambda was, now: _may_move(was, now) and bool(was.declared.body))
    if (len(old) - len(heirs)) * len(free) <= MAX_COMPARED:
        pair(lambda test: None, lambda was, now: _may_move(was, now) and _are_alike(was.declared, now.declared))
    return heirs


def _may_move(was: _Test, now: _Test) -> bool:
    """Not to where the runner may not look."""
    areas = [test.path.partition("/")[0] if "/" in test.path else "" for test in (was, now)]
    return naming_of(was.path) == naming_of(now.path) and areas[1] in (areas[0], "tests", "test")


def _are_alike(was: Declared, now: Declared) -> bool:
    shared = (Counter(was.body) & Counter(now.body)).total()
    return shared > ALIKE * max(len(was.body), len(now.body))


def _applies_on_linux(mark: str) -> bool:
    """The gate runs the tests nowhere else."""
    return not _SKIPS_ELSEWHERE.fullmatch(mark)


def _marked(test: Declared) -> str:
    return f"{test.title}: {', '.join(sorted(test.marks)) or 'runs'}"


def _deselected(side: Snapshot) -> frozenset[str]:
    """The markers that pytest is told to leave out."""
    texts = [side.tree.text(name) for name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "Makefile")]
    expressions = re.findall(r"-m\b.*", "\n".join([*texts, *(each.run for each in backstops_of(side))]))
    return frozenset(
        word for each in expressions if "not" in each for word in re.findall(r"\w+", each.partition("not")[2])
    )
