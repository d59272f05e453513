"""Each example's result from RSpec, which loads the file in rspec_hook/."""

from collections.abc import Mapping, Sequence

from mergejudge.backstop.reporters.base import PLUGINS, FinishedRun, Report, Reporter
from mergejudge.backstop.reporters.own_format import saved_reports
from mergejudge.backstop.reporters.wrapping import files_in
from mergejudge.results.test_result import TestResult

_HOOK = "rspec_hook"


class RSpecReporter(Reporter):
    def files(self) -> Mapping[str, bytes]:
        return files_in(_HOOK)

    def prepare(self, only: Sequence[TestResult]) -> str:
        """RSpec adds up the --require options from all places, whereas a --format would replace the user's."""
        return f'''export SPEC_OPTS="${{SPEC_OPTS:-}} --require '${PLUGINS}/{_HOOK}/mergejudge.rb'"'''

    def read(self, run: FinishedRun) -> Report:
        return Report.joined(saved_reports(run, "rspec-"))
