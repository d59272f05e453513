"""The reporter for .NET. A script stands in for dotnet, with the form of report that the SDK 10 writes."""

import pytest

from tests.backstop.each_test import STRICT, log, outcomes, reason, results
from tests.support import GAP

DOTNET = """#!/bin/sh
echo "Arguments: $*"
for report in *.trx; do [ ! -f "$report" ] || echo "Results File: $PWD/$report"; done"""
CRASH = "<RunInfos><RunInfo outcome='Error'><Text>The active test run was aborted.</Text></RunInfo></RunInfos>"


def trx(tests, summary=""):
    found = "".join(
        f"<UnitTestResult testId='{name}' testName='Shop.Sums.{name}' duration='00:01:00.5' outcome='{outcome}'>"
        "<Output><ErrorInfo><Message>off by one</Message></ErrorInfo></Output></UnitTestResult>"
        for name, outcome in tests.items()
    )
    defined = "".join(
        f"<UnitTest id='{name}'><TestMethod codeBase='/out/A.dll' className='Shop.Sums' name='{name}'/></UnitTest>"
        for name in tests
    )
    return (
        "\ufeff<TestRun xmlns='http://microsoft.com/schemas/VisualStudio/TeamTest/2010'>"
        f"<Results>{found}</Results><TestDefinitions>{defined}</TestDefinitions>"
        f"<ResultSummary>{summary}</ResultSummary></TestRun>"
    )


@pytest.fixture
def dotnet_test(repo, run):
    def call(options=""):
        repo.write("bin/dotnet", DOTNET).chmod(0o755)
        repo.backstop(f'export PATH="$PWD/bin:$PATH" && dotnet test {options}', STRICT)
        return run()

    return call


def test_dotnet_reports_each_test_and_a_crash(repo, dotnet_test):
    repo.write("A/Sums.cs", "")
    repo.write("a.trx", trx({"Works": "Passed", "Adds": "Failed", "Carries": "NotExecuted"}, CRASH))
    ran = dotnet_test("-- A=1")
    assert outcomes(ran) == {
        "A > Shop.Sums > Adds": "failed",
        "A > Shop.Sums > Carries": "skipped",
        "A > Shop.Sums > Works": "passed",
        "A": "failed",
    }
    adds = results(ran)["A > Shop.Sums > Adds"]
    assert (adds["file"], adds["seconds"], adds["message"]) == ("A/Sums.cs", 60.5, "off by one")
    assert "Arguments: test --logger trx;LogFilePrefix=mergejudge -- A=1" in log(ran)


def test_dotnet_with_no_test_project_is_a_gap_and_keeps_the_users_logger(dotnet_test):
    ran = dotnet_test("--logger trx")
    assert (ran.verdict, reason(ran), log(ran).strip()) == (GAP, "dotnet ran no tests", "Arguments: test --logger trx")
