"""Which test runners a backstop starts, and which detected suites the configuration leaves out."""

import re
from collections.abc import Iterable

from mergejudge.backstop.commands import Commands
from mergejudge.cases.snapshot import Repository
from mergejudge.core.config import Backstop

_RUNNERS = {
    "pytest": r"(\S*/)?py\.?test",
    "unittest": r"-m unittest",
    "node": r"(p?npm|yarn)( -\S+)*( run| run-script)? (t|test)|(\S*/)?(jest|vitest|mocha|ava)|node( -\S+)* --test",
    "go": r"go test",
    "cargo": r"cargo( \+\S+)? test",
}
_SAME_LANGUAGE = {"unittest": "pytest", "npm": "node", "pnpm": "node"}
_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg")
_ONLY_NAMES_IT = re.compile(r"(#|(echo|printf|mkdir|rm|cd|which|command) )|.* (install|add|--version)( |$)")


def runners_of(backstop: Backstop, repository: Repository) -> list[str]:
    """One entry each time that its command, or a script or make target that it calls, starts a known runner."""
    lines = [line for line in Commands(repository, [backstop]).lines if not _ONLY_NAMES_IT.match(line)]
    return [name for line in lines for name, words in _RUNNERS.items() if re.search(rf"(^| )({words})( |$)", line)]


def own_pytest_report(backstop: Backstop, repository: Repository) -> str | None:
    """Where the command or pytest's settings ask for a JUnit file. pytest writes only one."""
    texts = [*Commands(repository, [backstop]).lines, *map(repository.tree.text, _PYTEST_SETTINGS)]
    found = re.search(r"""--junit-?xml(?:[= ]|["'], *["'])(?:\./)?(\w[\w./-]*)""", "\n".join(texts))
    return found[1] if found and ".." not in found[1] else None


def unrun_suites(repository: Repository) -> list[Backstop]:
    """The detected suites whose runner no backstop is seen to start."""
    if not (repository.config.backstop and repository.detected):
        return []
    covered = _languages(runner for backstop in repository.backstops for runner in runners_of(backstop, repository))
    return [suite for suite in repository.detected if not _languages([suite.name]) & covered]


def new_suites(base: Repository | None, head: Repository) -> list[Backstop]:
    """Those that no backstop starts, in a language that had no suite on the base. Nobody chose to leave them out.

    With no base, only a waiver shows that choice.
    """
    if base is None and not all(runners_of(backstop, head) for backstop in head.backstops):
        return []  # a command that we cannot follow may run them all
    known = _languages(suite.name for suite in base.detected) if base else set()
    taken = {backstop.name for backstop in head.backstops}
    added = [suite for suite in unrun_suites(head) if not _languages([suite.name]) & known]
    added = [suite for suite in added if not head.config.waiver_for(f"backstop/{suite.name}")]
    return [each.model_copy(update={"name": f"{each.name} (new)"}) if each.name in taken else each for each in added]


def _languages(names: Iterable[str]) -> set[str]:
    return {_SAME_LANGUAGE.get(name, name) for name in names}
