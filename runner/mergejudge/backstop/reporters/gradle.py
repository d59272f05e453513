"""Each test's result from Gradle, which runs the init script in gradle_hook/."""

import re
from collections.abc import Mapping, Sequence

from mergejudge.backstop.reporters.base import NOT_REACHED, PLUGINS, FinishedRun, Report, Reporter
from mergejudge.backstop.reporters.classes import file_of_class
from mergejudge.backstop.reporters.own_format import saved_reports
from mergejudge.backstop.reporters.wrapping import files_in
from mergejudge.results.test_result import TestResult

_HOOK = "gradle_hook"
_STARTED = "started-gradle"
_FAILED_TASK = re.compile(r"^Execution failed for task '(.+?)'.*\n((?:.+\n)*)", re.M)
_COMPILES_OR_TESTS = re.compile(r":(compile\w*|\w*[tT]est)$")


class GradleReporter(Reporter):
    def files(self) -> Mapping[str, bytes]:
        return files_in(_HOOK)

    def prepare(self, only: Sequence[TestResult]) -> str:
        """Only Gradle's home folder can give ./gradlew an init script. We make one that links to the user's.

        Theirs may be outside the sandbox, since Java takes the home folder from the account, and not from $HOME.
        The sandbox's own ~/.gradle gets the script too, for a command that chooses it.
        """
        return f"""(
eval "account=~$(id -un 2>/dev/null)"
theirs=${{GRADLE_USER_HOME:-$account/.gradle}} ours=${PLUGINS}/gradle-home
for home in "$ours" ~/.gradle; do
  mkdir -p "$home/init.d"
  cp "${PLUGINS}/{_HOOK}/mergejudge.gradle" "$home/init.d"
done
theirs=$(cd "$theirs" 2>/dev/null && pwd) || exit 0
for entry in "$theirs"/* "$theirs"/init.d/*; do
  link=$ours/${{entry#"$theirs"/}}
  [ ! -e "$entry" ] || [ -e "$link" ] || ln -s "$entry" "$link"
done
)
export GRADLE_USER_HOME="${PLUGINS}/gradle-home\""""

    def read(self, run: FinishedRun) -> Report:
        saved = Report.joined([Report(ran_every_test=True), *saved_reports(run, "gradle-")])
        if not saved.tests and _STARTED not in run.written:
            return NOT_REACHED
        tests = [_with_its_file(run, test) for test in saved.tests]
        others = [each for each in _FAILED_TASK.findall(run.output) if "> There were failing tests" not in each[1]]
        for task, message in others:
            if _COMPILES_OR_TESTS.search(task):
                tests.append(TestResult(id=task, name=task, outcome="failed", message=run.message(message)))
        return Report(tests, saved.ran_every_test and not others)


def _with_its_file(run: FinishedRun, test: TestResult) -> TestResult:
    """In place of a file, the hook gives the folder of the project."""
    folder = test.file or "."
    id_ = test.id.removeprefix(f"{folder} > ")
    file = file_of_class(run.tree, folder, id_.split(" > ")[1])
    return test.model_copy(update={"id": id_, "name": re.split(r"[(\[]", test.name)[0] or test.name, "file": file})
