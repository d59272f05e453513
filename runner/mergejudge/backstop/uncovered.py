"""Finds the detected suites that the configuration leaves out, and decides which of them run all the same."""

import os.path
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from mergejudge.backstop.commands import Commands, in_its_folder
from mergejudge.backstop.detection.detected import Detected, language_of
from mergejudge.backstop.detection.layout import is_inside, nearest, overlaps, resolve
from mergejudge.backstop.detection.node_scripts import Reach
from mergejudge.backstop.detection.python import test_paths
from mergejudge.backstop.discovery import MAX_DETECTED, backstops_of, backstops_we_run, detected_in, layout_of
from mergejudge.backstop.renamed import Renames, projects_in
from mergejudge.backstop.runners import runners_of
from mergejudge.cases.change import Change
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop

_RUNS_ALL = ("dotnet", "phpunit")  # these take their projects from a file, and not from the command


def suites_over_the_limit(snapshot: Snapshot) -> list[Backstop]:
    """Detected suites that do not run because there are too many."""
    extra = [] if snapshot.config.backstop else detected_in(snapshot)[MAX_DETECTED:]
    return [suite.backstop for suite in extra]


def unrun_suites(snapshot: Snapshot) -> list[Backstop]:
    """The detected suites that no configured backstop appears to run."""
    return [suite.backstop for suite, _ in _uncovered(snapshot)]


def new_suites(base: Snapshot | None, head: Snapshot) -> list[Backstop]:
    """Detected suites that run although they are not configured, since nobody has chosen to leave them out.

    A suite counts as left out if it has a waiver, or if the base branch already had its projects. With no base branch,
    only the root's own suites run, and only in a language that no backstop runs.
    """
    if base:
        known = projects_in(base)
        old_path = Renames.between(base, head).old_path
        added = [
            suite
            for suite, members in _uncovered(head)
            if any((suite.language, old_path(member)) not in known for member in members)
        ]
    else:
        runners = [runners_of(backstop, head) for backstop in backstops_of(head)]
        if not all(runners):
            return []  # a command that we cannot follow may run them all
        languages = {language_of(runner) for each in runners for runner in each}
        added = [suite for suite, _ in _uncovered(head) if suite.is_primary and suite.language not in languages]
    taken = {backstop.name for backstop in backstops_of(head)}
    suites = [suite.backstop for suite in added if not _is_waived(suite, head)][:MAX_DETECTED]
    return [each.model_copy(update={"name": f"{each.name} (new)"}) if each.name in taken else each for each in suites]


def suites_to_run(change: Change) -> list[Backstop]:
    added = [] if change.scope.team_job else new_suites(change.base, change.head)
    return [*backstops_we_run(change.head), *added]


def _is_waived(suite: Detected, snapshot: Snapshot) -> bool:
    """The root's test script also goes by npm, whichever package manager runs it."""
    names = [suite.name, *(["npm"] if suite.is_primary and suite.language == "node" else [])]
    return any(snapshot.config.waiver_for(f"backstop/{name}") for name in names)


@cache
def _uncovered(snapshot: Snapshot) -> list[tuple[Detected, list[str]]]:
    """Each suite with the folders of its projects that no configured backstop tests."""
    if not (snapshot.config.backstop and detected_in(snapshot)):
        return []
    covered = {project for backstop in backstops_of(snapshot) for project in _tested_by(backstop, snapshot)}
    found = [
        (suite, [member for member in suite.members if (suite.language, member) not in covered])
        for suite in detected_in(snapshot)
    ]
    return [(suite, members) for suite, members in found if members]


def _tested_by(backstop: Backstop, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """The language and the folder of each project that the backstop's command appears to test."""
    projects = projects_in(snapshot)
    for suite in detected_in(snapshot):
        if (suite.backstop.dir, suite.run) == (backstop.dir, backstop.run.strip()):
            yield from ((suite.language, member) for member in suite.members)
            return
    reach = Reach(layout_of(snapshot), resolve("", backstop.dir), backstop.run)
    yield from ((language, folder) for language, folder in projects if language == "node" and reach.tests(folder))
    for followed in Commands(snapshot, [backstop]).followed:
        line = followed.text
        start, words = in_its_folder(followed.folder, line.split())
        named = [resolve(start, word.removesuffix("...")) for before, word in pairwise(words) if before != "--ignore"]
        paths = [path for path in named if _exists(path, snapshot)]
        runners = runners_of(Backstop(run=line).model_copy(update={"dir": followed.folder or "."}), snapshot)
        for language in set(map(language_of, runners)):
            folders = {folder for each, folder in projects if each == language}
            suites = detected_in(snapshot) if language in _RUNS_ALL else []
            whole = {each.folder: each.members for each in suites if each.language == language}
            places = folders | whole.keys()
            tested = {nearest(path, places) for path in paths or [start]}
            tested |= {member for folder, members in whole.items() if folder in tested for member in members}
            if language == "python" and any(word.endswith("pytest") for word in words):
                tested |= _collected_by_pytest(start, words, paths, folders, snapshot)
            elif language == "node":
                reach = Reach(layout_of(snapshot), followed.folder, line)
                tested |= {folder for folder in folders if reach.tests(folder)}
            yield from ((language, folder) for folder in tested if folder is not None)


def _collected_by_pytest(
    start: str, words: list[str], paths: list[str], projects: set[str], snapshot: Snapshot
) -> set[str]:
    """Unlike other runners, pytest also looks into the projects below."""
    wanted = paths or [resolve(start, each) for each in test_paths(layout_of(snapshot), start)] or [start]
    ignored = [resolve(start, name) for option, name in pairwise(words) if option == "--ignore"]
    below = (each for each in projects if each != start and is_inside(each, start))
    return {
        project
        for project in below
        if any(overlaps(project, path) for path in wanted) and not any(is_inside(project, each) for each in ignored)
    }


def _exists(path: str, snapshot: Snapshot) -> bool:
    return not path.startswith(("/", "..")) and os.path.lexists(snapshot.tree.root / path)
