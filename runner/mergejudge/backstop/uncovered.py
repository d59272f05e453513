"""Finds the detected suites that the configuration leaves out, and decides which of them run all the same."""

from collections.abc import Iterable

from mergejudge.backstop.discovery import backstops_of, backstops_we_run, detected_in
from mergejudge.backstop.runners import runners_of
from mergejudge.cases.change import Change
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop

_SAME_LANGUAGE = {"unittest": "pytest", "npm": "node", "pnpm": "node"}


def unrun_suites(snapshot: Snapshot) -> list[Backstop]:
    """The detected suites that no configured backstop appears to run."""
    if not (snapshot.config.backstop and detected_in(snapshot)):
        return []
    covered = _languages(runner for backstop in backstops_of(snapshot) for runner in runners_of(backstop, snapshot))
    return [suite for suite in detected_in(snapshot) if not _languages([suite.name]) & covered]


def new_suites(base: Snapshot | None, head: Snapshot) -> list[Backstop]:
    """Detected suites that run although they are not configured, since nobody has chosen to leave them out.

    A suite counts as left out if it has a waiver, or if the base branch already had a suite in its language.
    """
    if base is None and not all(runners_of(backstop, head) for backstop in backstops_of(head)):
        return []  # a command that we cannot follow may run them all
    known = _languages(suite.name for suite in detected_in(base)) if base else set()
    taken = {backstop.name for backstop in backstops_of(head)}
    added = [suite for suite in unrun_suites(head) if not _languages([suite.name]) & known]
    added = [suite for suite in added if not head.config.waiver_for(f"backstop/{suite.name}")]
    return [each.model_copy(update={"name": f"{each.name} (new)"}) if each.name in taken else each for each in added]


def suites_to_run(change: Change) -> list[Backstop]:
    added = [] if change.scope.team_job else new_suites(change.base, change.head)
    return [*backstops_we_run(change.head), *added]


def _languages(names: Iterable[str]) -> set[str]:
    return {_SAME_LANGUAGE.get(name, name) for name in names}
