"""Tests that no longer run: a deleted file, fewer tests in a file, or a new skip."""

import re
from collections import Counter
from collections.abc import Iterator

from mergejudge.changes.change import change
from mergejudge.evidence.manifest import Gap
from mergejudge.suites.repository import Repository
from mergejudge.suites.test_files import Declarations, Skip, is_named_as_test, test_files

_NOTHING = Declarations("")


def test_changes(base: Repository, head: Repository) -> Iterator[Gap]:
    old_paths, new_paths = set(test_files(base.shelf)), set(test_files(head.shelf))
    same = {path for path in old_paths & new_paths if base.tree.text(path) == head.tree.text(path)}
    old = {path: Declarations(base.tree.text(path)) for path in sorted(old_paths - same)}
    new = {path: Declarations(head.tree.text(path)) for path in sorted(new_paths - same)}
    # A test may move, but not out of its top folder, where the runner may not look.
    arrived = Counter((_area(path), name) for path in new for name in _gained(old.get(path, _NOTHING), new[path]))
    arrived_files = {(_area(path), head.tree.text(path)) for path in new if path not in old}
    gone = [old[path] for path in old if path not in new]
    marked = set()

    for path, now in new.items():
        if skips := _new_skips([old[path]] if path in old else gone, now, is_new=path not in old, path=path):
            marked.add(path)
            after = "\n".join(f"{skip.test or 'the file'}: {skip.text}" for skip in skips)
            before = "\n".join(dict.fromkeys(f"{skip.test or 'the file'}: no such mark" for skip in skips))
            yield change(path, f"{path} skips more", before, after, line=skips[0].line, about=head.tree.text(path))
    for path, was in old.items():
        now = new.get(path, _NOTHING)
        missing = _gained(now, was)
        lost = [name for name in missing if not arrived[_area(path), name]]
        if path not in new:
            unreadable = not was.tests and is_named_as_test(path) and not path.endswith("conftest.py")
            if lost or (unreadable and (_area(path), base.tree.text(path)) not in arrived_files):
                yield change(path, f"the test file {path} was deleted", "\n".join(lost or [path]), "")
        elif len(lost) > len(_gained(was, now)) and path not in marked:  # as many new names: they were renamed
            yield change(path, f"{path} runs fewer tests", "\n".join(lost), "", line=1, about=head.tree.text(path))


def _area(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _gained(was: Declarations, now: Declarations) -> list[str]:
    return list((Counter(now.running) - Counter(was.running)).elements())


def _new_skips(earlier: list[Declarations], now: Declarations, *, is_new: bool, path: str) -> list[Skip]:
    """A new test may be born with a skip: it takes nothing away."""

    def key(skip: Skip) -> tuple[str | None, str]:
        return skip.test, re.sub(r"""[\s'"`;]""", "", skip.text)

    known = {key(skip) for was in earlier for skip in was.skips}
    names: set[str | None] = {name for was in earlier for name, _ in was.tests}
    is_fixtures = path.endswith("conftest.py")
    if is_fixtures or not is_new or any(name in names for name, _ in now.tests):
        names.add(None)
    return [skip for skip in now.skips if key(skip) not in known and (skip.test in names or "only" in skip.text)]
