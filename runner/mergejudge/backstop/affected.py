"""Skips the suites whose `paths` a change does not touch."""

import glob
import posixpath
import re

from mergejudge.backstop.commands import Commands
from mergejudge.backstop.detection.layout import is_inside, resolve
from mergejudge.backstop.lock_files import is_lock_file_of
from mergejudge.backstop.servers import compose_files
from mergejudge.cases.change import Change
from mergejudge.cases.findings import Findings
from mergejudge.core.config import FILE_NAME, Backstop, covers

# Test runners and compilers look for these in the folders above their own too.
_INHERITED = re.compile(
    r"(?P<folder>.*?)(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|requirements/[^/]*\.(txt|in)"
    r"|[jt]sconfig[\w.-]*\.json|(babel|jest|vite|vitest)\.(config|preset|workspace)\.\w+|\.(babelrc|mocharc)(\.\w+)?"
    r"|\.cargo/config(\.toml)?|\.mvn/.*|gradle/.*)"
)
_PLAIN_PATH = re.compile(r"[\w./-]+")


def skip_unaffected(suites: list[Backstop], change: Change, findings: Findings) -> list[Backstop]:
    """Returns the suites that are to run, and lists the others in the notes."""
    if change.base is None or not change.scope.skips_unaffected or not any(suite.paths for suite in suites):
        return suites
    files = [*change.head.tree.files, *change.head.tree.missing_submodules]
    kept = []
    for suite in suites:
        patterns = (pattern for pattern in suite.paths if not pattern.startswith("!"))
        # With a mistyped pattern, the suite would never run again.
        if unmatched := next((each for each in patterns if not any(covers([each], file) for file in files)), None):
            findings.notes.append(f"backstop/{suite.name} always runs: {unmatched} in its paths matches no file.")
            kept.append(suite)
        elif not suite.paths or not change.changed_paths or _is_affected(suite, change):
            kept.append(suite)
        else:
            findings.notes.append(f"Skipped backstop/{suite.name}: the change touches none of its paths.")
    return kept


def _is_affected(suite: Backstop, change: Change) -> bool:
    head = change.head
    commands = Commands(head, [suite, suite.model_copy(update={"run": suite.setup or ""})])
    needed = {FILE_NAME, *commands.files, *commands.make_targets, *compose_files(suite, head)}
    globs = suite.paths if suite.dir == "." else [f"/{glob.escape(suite.dir)}/**", *suite.paths]
    globs = [*(f"/{glob.escape(path)}" for path in _named_paths(suite, commands)), *globs]
    links = (path for path in head.tree.files if head.tree.real(path) != path and covers(globs, path))
    globs = [*globs, *(f"/{glob.escape(target)}" for link in links if (target := head.tree.real(link)))]
    needed |= head.tree.missing_submodules.keys()  # what changed in one cannot be seen
    changed = change.changed_paths
    return any(path in needed or covers(globs, path) or _is_shared(suite, path) for path in changed)


def _named_paths(suite: Backstop, commands: Commands) -> list[str]:
    """What the commands' arguments may name, as in `pip install ../lib`. The folders around the suite do not count."""
    words = ((line.folder, word) for line in commands.followed for word in line.text.split()[1:])
    paths = {resolve(folder, word) for folder, word in words if not posixpath.isabs(word)}
    return sorted(path for path in paths if _PLAIN_PATH.fullmatch(path) and not is_inside(suite.dir, path))


def _is_shared(suite: Backstop, path: str) -> bool:
    settings = _INHERITED.fullmatch(path)
    return _is_shared_lock_file(suite, path) or bool(settings and is_inside(suite.dir, settings["folder"]))


def _is_shared_lock_file(suite: Backstop, path: str) -> bool:
    """One in the suite's own folder or above it, such as a workspace's."""
    is_below = "/" in path.removeprefix(f"{suite.dir}/") and (suite.dir == "." or path.startswith(f"{suite.dir}/"))
    return is_lock_file_of(suite.dir, path) and not is_below
