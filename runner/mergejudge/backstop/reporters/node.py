"""Each test's result from node:test, Jest and Mocha. The scripts in node_hook/ write them in one form."""

from collections.abc import Sequence

from mergejudge.backstop.reporters.base import PLUGINS, FinishedRun, Report
from mergejudge.backstop.reporters.own_format import saved_reports
from mergejudge.backstop.reporters.wrapping import WrappingReporter
from mergejudge.results.test_result import TestResult

_HOOK = "node_hook"


class NodeReporter(WrappingReporter):
    program = "node"
    can_select = False  # the runners select by a pattern, and a test script may already set one

    def prepare(self, only: Sequence[TestResult]) -> str:
        # The condition leaves alone an image without Node, and a Node that is too old for the option.
        return f"""export MERGEJUDGE_NODE_OPTION="--require \\"${PLUGINS}/{_HOOK}/preload.cjs\\""
if NODE_OPTIONS=$MERGEJUDGE_NODE_OPTION node -e '' 2>/dev/null; then
export MERGEJUDGE_ROOT="$(pwd -P)"
export NODE_OPTIONS="${{NODE_OPTIONS:+$NODE_OPTIONS }}$MERGEJUDGE_NODE_OPTION"
{super().prepare(only)}
fi"""

    def read(self, run: FinishedRun) -> Report:
        return Report.joined(saved_reports(run, "node-"))
