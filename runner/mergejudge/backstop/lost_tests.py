"""Finds tests that a change removes or skips. Each test of the base branch is matched with one of the head."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.renamed import Renames
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.repo.declared.base import FOCUS, Declared
from mergejudge.repo.declared.files import as_one_test, declared_in, naming_of, test_files
from mergejudge.results.manifest import Gap

MIN_SIMILARITY = 0.7  # the share of its words that a renamed test must keep
MAX_COMPARED = 200_000  # pairs of tests. Beyond this, tests are matched only by name or identical body
_ANOTHER_SYSTEM = (
    r"(sys\.platform == '(win32|cygwin|darwin)'|sys\.platform\.startswith\('(win|win32|darwin)'\)|os\.name == 'nt'"
    r"|platform\.system\(\) == '(Windows|Darwin)')"
)
_SKIPS_ELSEWHERE = re.compile(rf"[\w.]*(skipif|skipIf|xfail)\({_ANOTHER_SYSTEM}\)|if {_ANOTHER_SYSTEM}: [\w.]+")


@dataclass(frozen=True, eq=False)
class _Test:
    path: str
    declared: Declared
    place: str  # its path, or the one that it has after its project's folder was renamed


def skipped_tests(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    found = _compare(base, head)
    yield from _newly_skipped(found.skipped)
    yield from _newly_focused(found.added)


def removed_tests(base: Snapshot, head: Snapshot, refactored: Collection[str] = ()) -> Iterator[Gap]:
    """In the `refactored` files, the test proof has found other tests in their place."""
    return _removed([test for test in _compare(base, head).removed if test.place not in refactored], _test_paths(head))


def accounted_for(base: Snapshot, head: Snapshot) -> Counter[str]:
    """The names of the tests that are reported as removed or skipped, or that were copies."""
    found = _compare(base, head)
    tests = [*found.removed, *(old for old, _ in found.skipped), *found.copies]
    return Counter(test.declared.name for test in tests)


@dataclass(frozen=True)
class _Comparison:
    removed: list[_Test]
    skipped: list[tuple[_Test, _Test]]  # before and after
    added: set[_Test]
    copies: list[_Test]  # in a deleted copy of a skill


@cache
def _compare(base: Snapshot, head: Snapshot) -> _Comparison:
    old_paths = _test_paths(base)
    new_paths = _test_paths(head)
    unchanged = {path for path in old_paths & new_paths if base.tree.text(path) == head.tree.text(path)}
    copies = _deleted_copies(base, head, old_paths - new_paths, new_paths)
    deselected = _deselected(head)
    old = [
        replace(test, place=Renames.between(base, head).new_path(test.path))
        for test in _read(base, old_paths - copies - unchanged, deselected)
    ]
    new = _read(head, new_paths - unchanged, deselected)
    matches = _match(old, new)
    pairs = [(test, matches[test]) for test in old if test in matches]
    return _Comparison(
        removed=[test for test in old if test not in matches],
        skipped=[
            (was, now) for was, now in pairs if any(map(_applies_on_linux, now.declared.marks - was.declared.marks))
        ],
        added=set(new) - set(matches.values()),
        copies=_read(base, copies, deselected),
    )


def _removed(unmatched: list[_Test], remaining_files: set[str]) -> Iterator[Gap]:
    titles = defaultdict(list)
    for test in unmatched:
        if test.declared.name != FOCUS:
            titles[test.path].append(test.declared.title)
    for path, lost in titles.items():
        if path in remaining_files:
            yield weakening(path, f"{path} runs fewer tests", "\n".join(lost), "", line=1)
        else:
            yield weakening(path, f"the test file {path} was deleted", "\n".join(lost), "")


def _newly_skipped(matches: list[tuple[_Test, _Test]]) -> Iterator[Gap]:
    skipped = defaultdict(list)
    for old, new in matches:
        skipped[new.path].append((old.declared, new.declared))
    for path, pairs in skipped.items():
        before = "\n".join(_with_marks(old) for old, _ in pairs)
        after = "\n".join(_with_marks(new) for _, new in pairs)
        yield weakening(path, f"{path} skips more tests", before, after, line=pairs[0][1].line)


def _newly_focused(added: set[_Test]) -> Iterator[Gap]:
    for test in added:
        if test.declared.name == FOCUS:
            what = f"{test.path} focuses on one test, which skips the others"
            yield weakening(test.path, what, "", f"only: {test.declared.group}", line=test.declared.line)


def _test_paths(side: Snapshot) -> set[str]:
    return {path for path in test_files(side.tree) if not side.skills.in_evals(path)}


def _deleted_copies(base: Snapshot, head: Snapshot, deleted: set[str], kept: set[str]) -> set[str]:
    """The test files in a deleted copy of a skill, if another skill of the same name still has them."""
    copies = set()
    for folder in set(base.skills.folders) - set(head.skills.folders):
        same_name = [each for each in head.skills.folders if posixpath.basename(each) == posixpath.basename(folder)]
        for path in (path for path in deleted if path.startswith(f"{folder}/")):
            originals = kept.intersection(each + path.removeprefix(folder) for each in same_name)
            if any(each in base.tree and head.tree.text(each) == base.tree.text(path) for each in originals):
                copies.add(path)
    return copies


def _read(side: Snapshot, paths: set[str], deselected: frozenset[str]) -> list[_Test]:
    tests = []
    for path in sorted(paths):
        if (declared := declared_in(side.tree, path, deselected)) is None:
            declared = [as_one_test(side.tree, path)]
        tests += [_Test(path, each, path) for each in declared]
    return tests


def _match(old: list[_Test], new: list[_Test]) -> dict[_Test, _Test]:
    """Maps old tests to new ones: by file and title, then by name, then by an identical body, then by a similar one."""
    matches: dict[_Test, _Test] = {}
    unmatched = dict.fromkeys(new)

    def match_by(key: Callable[[_Test], Hashable], fits: Callable[[_Test, _Test], bool]) -> None:
        candidates = defaultdict(list)
        for test in unmatched:
            candidates[key(test)].append(test)
        for test in (test for test in old if test not in matches):
            if found := next((each for each in candidates[key(test)] if fits(test, each)), None):
                matches[test] = found
                candidates[key(test)].remove(found)
                del unmatched[found]

    match_by(lambda test: (test.place, test.declared.title), _may_move)
    match_by(lambda test: test.declared.name, _may_move)
    match_by(lambda test: test.declared.body, lambda was, now: _may_move(was, now) and bool(was.declared.body))
    if (len(old) - len(matches)) * len(unmatched) <= MAX_COMPARED:
        match_by(lambda test: None, lambda was, now: _may_move(was, now) and _are_alike(was.declared, now.declared))
    return matches


def _may_move(was: _Test, now: _Test) -> bool:
    """A test that moves to where the runner may not look counts as removed."""
    usual_folders = (_top_folder(was.place), "tests", "test")
    return naming_of(was.path) == naming_of(now.path) and _top_folder(now.path) in usual_folders


def _top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _are_alike(was: Declared, now: Declared) -> bool:
    shared = (Counter(was.body) & Counter(now.body)).total()
    return shared > MIN_SIMILARITY * max(len(was.body), len(now.body))


def _applies_on_linux(mark: str) -> bool:
    """The gate runs tests only on Linux, so a skip on another system changes nothing."""
    return not _SKIPS_ELSEWHERE.fullmatch(mark)


def _with_marks(test: Declared) -> str:
    return f"{test.title}: {', '.join(sorted(test.marks)) or 'runs'}"


def _deselected(side: Snapshot) -> frozenset[str]:
    """The markers that pytest is told to leave out."""
    texts = [side.tree.text(name) for name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "Makefile")]
    expressions = re.findall(r"-m\b.*", "\n".join([*texts, *(each.run for each in backstops_of(side))]))
    return frozenset(
        word for each in expressions if "not" in each for word in re.findall(r"\w+", each.partition("not")[2])
    )
