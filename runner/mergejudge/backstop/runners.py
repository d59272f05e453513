"""Which test runners a backstop starts."""

import re

from mergejudge.backstop.commands import Commands
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop

_PACKAGE_SCRIPT = re.compile(r"(^| )(p?npm|yarn)( -\S+)*( run| run-script)? (t|test)( |$)")
_RUNNERS = {
    "pytest": r"(\S*/)?py\.?test",
    "unittest": r"-m unittest",
    "node": r"(p?npm|yarn)( -\S+)*( run| run-script)? (t|test)|(\S*/)?(jest|vitest|mocha|ava)|node( -\S+)* --test",
    "go": r"go test",
    "cargo": r"cargo( \+\S+)? test",
}
_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg")
_RUNS_NO_TESTS = re.compile(r"(#|(echo|printf|mkdir|rm|cd|which|command) )|.* (install|add|--version)( |$)")
_LAUNCHER = re.compile(
    r"^(\S*/)?((python[\d.]* -m )?coverage run|python[\d.]*)( (?!-m )-\S+)* (?=-m )|^(p?npm exec|yarn|pnpm) "
)
_PREPARES_THE_SHELL = re.compile(r"export |(\.|source) \S*/activate$")


def runners_of(backstop: Backstop, snapshot: Snapshot) -> list[str]:
    """The known runners that the suite starts, also through scripts and make targets, once for each start."""
    lines = _lines_of(backstop, snapshot)
    return [name for line in lines for name, pattern in _RUNNERS.items() if re.search(rf"(^| )({pattern})( |$)", line)]


def starts_a_runner(command: str) -> bool:
    """Whether the command is itself a runner, and not a script or a tool that may start one among other things."""
    program = _LAUNCHER.sub("", command)
    is_a_runner = any(re.match(rf"(-m )?({pattern})( |$)", program) for pattern in _RUNNERS.values())
    return is_a_runner and not re.match("p?npm|yarn", program)


def expected_runners(backstop: Backstop, snapshot: Snapshot) -> list[str]:
    """As runners_of(), but `npm test` counts only if the runner that it starts is not known."""
    lines = _lines_of(backstop, snapshot)
    runners = runners_of(backstop, snapshot)
    if len(runners_of(Backstop(run="npm test"), snapshot)) > 1 and any(map(_PACKAGE_SCRIPT.search, lines)):
        runners.remove("node")
    return runners


def runs_only_pytest(backstop: Backstop, snapshot: Snapshot) -> bool:
    """Whether the suite is one run of pytest, with no other command that might run tests."""
    lines = _lines_of(backstop, snapshot)
    commands = [line for line in lines if not _PREPARES_THE_SHELL.match(line)]
    return len(commands) == 1 and starts_a_runner(commands[0]) and runners_of(backstop, snapshot) == ["pytest"]


def command_texts(backstop: Backstop, snapshot: Snapshot) -> str:
    """The command, and the scripts and files that it was followed to."""
    commands = Commands(snapshot, [backstop])
    files = [*sorted(commands.files), *commands.make_targets, *(["package.json"] if commands.scripts else [])]
    return "\n".join([backstop.run, *map(snapshot.tree.text, files)])


def own_pytest_report(backstop: Backstop, snapshot: Snapshot) -> str | None:
    """Where the command or pytest's settings ask for a JUnit file. pytest writes only one."""
    texts = [
        *Commands(snapshot, [backstop]).lines,
        *(snapshot.tree.text(backstop.path_of(name)) for name in _PYTEST_SETTINGS),
    ]
    found = re.search(r"""--junit-?xml(?:[= ]|["'], *["'])(?:\./)?(\w[\w./-]*)""", "\n".join(texts))
    return found[1] if found and ".." not in found[1] else None


def _lines_of(backstop: Backstop, snapshot: Snapshot) -> list[str]:
    return [line for line in Commands(snapshot, [backstop]).lines if not _RUNS_NO_TESTS.match(line)]
