"""Each test's result from node:test, Jest and Mocha. The scripts in node_hook/ write them in one form."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import ValidationError

from mergejudge.backstop.reporters.base import PLUGINS, Report
from mergejudge.backstop.reporters.wrapping import files_in, put_in_front
from mergejudge.core.errors import NoResult
from mergejudge.core.text import printable
from mergejudge.core.values import Value
from mergejudge.results.test_result import TestResult

_HOOK = "node_hook"


class _Test(Value):
    file: str | None
    titles: list[str]  # of its groups, and then its own. A result for a whole file has none
    outcome: Literal["passed", "failed", "skipped"]
    seconds: float
    message: str
    was_retried: bool


class _Run(Value):
    tests: list[_Test]
    ran_every_test: bool


class NodeReporter:
    can_select = False  # the runners select by a pattern, and a test script may already set one

    def files(self) -> Mapping[str, bytes]:
        return files_in(_HOOK)

    def prepare(self, only: Sequence[TestResult]) -> str:
        # The condition leaves alone an image without Node, and a Node that is too old for the option.
        return f"""export MERGEJUDGE_NODE_OPTION="--require \\"${PLUGINS}/{_HOOK}/preload.cjs\\""
if NODE_OPTIONS=$MERGEJUDGE_NODE_OPTION node -e '' 2>/dev/null; then
export MERGEJUDGE_ROOT="$(pwd -P)"
export NODE_OPTIONS="${{NODE_OPTIONS:+$NODE_OPTIONS }}$MERGEJUDGE_NODE_OPTION"
{put_in_front(_HOOK, "node")}
fi"""

    def read(self, written: Mapping[str, bytes]) -> Report:
        try:
            runs = [_Run.model_validate_json(written[name]) for name in sorted(written) if name.startswith("node-")]
        except ValidationError:
            raise NoResult("the test runner stopped before it reported its results") from None
        tests = [_result_of(test) for run in runs for test in run.tests]
        return Report(tests, ran_every_test=bool(runs) and all(run.ran_every_test for run in runs))


def _result_of(test: _Test) -> TestResult:
    path = [*filter(None, [test.file]), *test.titles] or ["(unknown file)"]
    return TestResult(
        id=" > ".join(path),
        name=path[-1],
        file=test.file,
        outcome=test.outcome,
        seconds=test.seconds,
        message=printable(test.message).strip(),
        was_retried=test.was_retried,
    )
