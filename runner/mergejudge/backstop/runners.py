"""Which test runners a backstop starts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mergejudge.backstop.commands import Commands, Line
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop

_TEST_SCRIPT = r"(p?npm|yarn)( -\S+)*( run| run-script)? (t|test)"
_MAVEN = r"(\S*/)?mvnw?(?!.* -D(skipTests|maven\.test\.skip)(=true)?( |$))( \S+)*"
_GRADLE = r"(\S*/)?gradlew?(?!.* (-x|--exclude-task) (\S*:)?test( |$))( \S+)*"
_RUNNERS = {
    "pytest": r"(\S*/)?py\.?test",
    "unittest": r"-m unittest",
    "node": rf"{_TEST_SCRIPT}|(\S*/)?(jest|vitest|mocha|ava)|node( -\S+)* --test",
    "go": r"go test",
    "cargo": r"cargo( \+\S+)? (test|nextest r(un)?)",
    "bun": r"bun( (?!--workspaces)-\S+)* test",
    "rspec": r"(\S*/)?(rspec|rake( -\S+)* spec(:\S+)?)",
    "phpunit": r"(\S*/)?((simple-)?phpunit(-[\d.]+)?(\.phar)?|pest)",
    "maven": rf"{_MAVEN} (test|integration-test|verify)",
    "gradle": rf"{_GRADLE} (\S*:)?(test|jvmTest|check)",
    "dotnet": r"dotnet test",
}
# These run tests if there are any, but a suite may use them only to build.
_BUILDS = {
    "maven": rf"{_MAVEN} (package|install)",
    "gradle": rf"{_GRADLE} (\S*:)?(build|\w*[tT]est\w*)",
}
# With no count from one of these, the suite is a gap. The others can be told to print none.
# RSpec can too, but the helpers in .rspec load before our reporter does, and one of them may exit.
_ALWAYS_COUNTS = ("pytest", "unittest", "node", "go", "cargo", "rspec")
_MAY_NOT_COUNT = r"nextest|(\S*/)?rake"
_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg")
_RUNS_NO_TESTS = re.compile(
    r"(#|(echo|printf|mkdir|rm|cd|which|command) )|.* (add|--version)( |$)|(?!(\S*/)?mvnw? ).* install( |$)"
)
_LAUNCHER = re.compile(
    r"^(\S*/)?((python[\d.]* -m )?coverage run|python[\d.]*)( (?!-m )-\S+)* (?=-m )"
    r"|^(p?npm exec|yarn( run| exec)?|pnpm|bunx|bundle exec|composer exec|php( -d ?\S+)*) "
    r"|^(ba)?sh (?=\S*(mvnw|gradlew) )"
)
_PREPARES_THE_SHELL = re.compile(r"export |(\.|source) \S*/activate$")


@dataclass(frozen=True)
class _Start:
    runner: str
    line: Line
    is_certain: bool  # unlike a build, or the script of a workspace's member, which the command may leave out

    @property
    def is_a_script(self) -> bool:
        """`npm test` counts as Node's runner, though it may start any."""
        return self.runner == "node" and _has(_TEST_SCRIPT, self.line.text)


def runners_of(backstop: Backstop, snapshot: Snapshot) -> list[str]:
    """The known runners that the suite starts, also through scripts and make targets, once for each start."""
    return [start.runner for start in _starts(backstop, snapshot)]


def starts_a_runner(command: str) -> bool:
    """Whether the command is itself a runner, and not a script or a tool that may start one among other things."""
    program = _LAUNCHER.sub("", command)
    is_a_runner = any(re.match(rf"(-m )?({each})( |$)", program) for each in [*_RUNNERS.values(), *_BUILDS.values()])
    return is_a_runner and not re.match(r"p?npm|yarn|(\S*/)?rake (?!spec$)", program)


def expected_runners(backstop: Backstop, snapshot: Snapshot) -> set[str]:
    """Those that must run a test. `npm test` counts only if the runner that it starts is not known."""
    return {start.runner for start in _innermost_starts(backstop, snapshot) if start.is_certain}


def counting_runners(backstop: Backstop, snapshot: Snapshot) -> set[str]:
    """Those that must print a count if our reporters do not reach them."""
    starts = (start for start in _starts(backstop, snapshot) if start.is_certain and start.runner in _ALWAYS_COUNTS)
    return {start.runner for start in starts if not _has(_MAY_NOT_COUNT, start.line.text)}


def starts_each_runner_once(backstop: Backstop, snapshot: Snapshot) -> bool:
    """Each member of a workspace may start its own."""
    runners = [(start.runner, start.line.member) for start in _innermost_starts(backstop, snapshot)]
    scripts = [(start.line.folder, start.line.member) for start in _starts(backstop, snapshot) if start.is_a_script]
    return len(runners) == len(set(runners)) and len(scripts) == len(set(scripts))


def runs_only_pytest(backstop: Backstop, snapshot: Snapshot) -> bool:
    """Whether the suite is one run of pytest, with no other command that might run tests."""
    commands = [line.text for line in _lines_of(backstop, snapshot) if not _PREPARES_THE_SHELL.match(line.text)]
    return len(commands) == 1 and starts_a_runner(commands[0]) and runners_of(backstop, snapshot) == ["pytest"]


def command_texts(backstop: Backstop, snapshot: Snapshot) -> str:
    """The command, and the scripts and files that it was followed to."""
    commands = Commands(snapshot, [backstop])
    files = [*sorted(commands.files), *commands.make_targets, *sorted(commands.manifests)]
    return "\n".join([backstop.run, *map(snapshot.tree.text, files)])


def own_pytest_report(backstop: Backstop, snapshot: Snapshot) -> str | None:
    """Where the command or pytest's settings ask for a JUnit file. pytest writes only one."""
    texts = [
        *Commands(snapshot, [backstop]).lines,
        *(snapshot.tree.text(backstop.path_of(name)) for name in _PYTEST_SETTINGS),
    ]
    found = re.search(r"""--junit-?xml(?:[= ]|["'], *["'])(?:\./)?(\w[\w./-]*)""", "\n".join(texts))
    return found[1] if found and ".." not in found[1] else None


def _starts(backstop: Backstop, snapshot: Snapshot) -> Iterator[_Start]:
    for line in _lines_of(backstop, snapshot):
        for runner, pattern in _RUNNERS.items():
            if _has(pattern, line.text):
                yield _Start(runner, line, is_certain=line.member is None)
            elif runner in _BUILDS and _has(_BUILDS[runner], line.text):
                yield _Start(runner, line, is_certain=False)


def _innermost_starts(backstop: Backstop, snapshot: Snapshot) -> Iterator[_Start]:
    """Without the scripts that lead to a known runner."""
    for start in _starts(backstop, snapshot):
        alone = backstop.model_copy(update={"dir": start.line.folder or ".", "run": start.line.text})
        if not start.is_a_script or all(each.is_a_script for each in _starts(alone, snapshot)):
            yield start


def _has(pattern: str, line: str) -> bool:
    return re.search(rf"(^| )({pattern})( |$)", line) is not None


def _lines_of(backstop: Backstop, snapshot: Snapshot) -> list[Line]:
    return [line for line in Commands(snapshot, [backstop]).followed if not _RUNS_NO_TESTS.match(line.text)]
