import pytest

from mergejudge.backstop.counting import from_output, from_results
from mergejudge.backstop.junit import from_junit
from tests.fakes.models import KEY
from tests.support import BLOCKED, FAILED, GAP, GREEN, case, sleepers, wait_until

PYTEST = "python3 -m pytest -q"
MIXED = "import pytest\ndef test_ok(): pass\ndef test_bad(): assert 0\n@pytest.mark.skip\ndef test_later(): pass\n"
PASSING_XML = '<testsuite><testcase name="a"/></testsuite>'
FAILING_XML = '<testsuites><testsuite><testcase classname="db" name="b"><error/></testcase></testsuite></testsuites>'


def test_failing_tests_are_named_and_outrank_the_judge(repo, run, sandbox):
    repo.skill(case("Says hello"))
    repo.write("test_shop.py", MIXED)
    repo.backstop(PYTEST)
    ran = run(sandbox=sandbox)
    assert (ran.verdict, ran.outcomes["greet/1"]) == (FAILED, "PASS")
    tests = ran.steps["backstop/tests"]["result"]["tests"]
    assert tests == {"passed": 1, "failed": 1, "skipped": 1, "failing": ["test_shop.py::test_bad"]}
    assert "test_shop.py::test_bad" in ran.out
    assert "1 passed, 1 failed, 1 skipped" in ran.text("summary.md")


@pytest.mark.parametrize(
    ("tests", "command", "more", "verdict"),
    [
        pytest.param("def test_a(): pass", PYTEST, "", GREEN, id="passing"),
        pytest.param("", PYTEST, "", GAP, id="zero-tests"),
        pytest.param("import pytest\ndef test_a(): pytest.skip()", PYTEST, "", GAP, id="all-skipped"),
        pytest.param("", "python3 -m unittest", "", GAP, id="zero-tests-without-junit"),
        pytest.param("import nothing_here", PYTEST, "", FAILED, id="collection-error"),
        pytest.param(MIXED, f"{PYTEST} || true", "", FAILED, id="a-swallowed-exit-code"),
        pytest.param(MIXED, f"{PYTEST} || true; {PYTEST} -k ok", "", FAILED, id="a-swallowed-earlier-suite"),
        pytest.param("import os\ndef test_a(): os._exit(0)", PYTEST, "", GAP, id="pytest-dies-early"),
        pytest.param("def test_a(): print('\\n1 failed in 0.2s')", f"{PYTEST} -s", "", GREEN, id="printed-text"),
        pytest.param("", "git ls-files | grep test_shop", "", GREEN, id="tests-that-need-git"),
        pytest.param(MIXED, f"echo 'fatal: not a git repository'; {PYTEST}", "", FAILED, id="text-excuses-nothing"),
        pytest.param("def test_a(): pass", f"{PYTEST} --no-such-plugin", "", BLOCKED, id="pytest-refuses-an-option"),
        pytest.param("", "false\ntrue", "", FAILED, id="an-earlier-line-fails"),
        pytest.param("", "false | cat", "", FAILED, id="a-pipe-fails"),
        pytest.param("", "no-such-tool", "", BLOCKED, id="a-missing-tool"),
        pytest.param("", "true", "setup = 'false'", BLOCKED, id="a-failed-set-up"),
        pytest.param("", "true", "junit = 'stale.xml'", GAP, id="a-committed-report-is-not-believed"),
        pytest.param("", "echo '<oops' > r.xml", "junit = 'r.xml'", GAP, id="a-broken-report"),
        pytest.param("", "exit 1", "junit = 'r.xml'", FAILED, id="a-failure-needs-no-report"),
        pytest.param("", f"mkdir r; echo '{FAILING_XML}' > r/a.xml", "junit = 'r/'", FAILED, id="a-folder-of-reports"),
        pytest.param("", "true", "junit = 'stale.junit'", GAP, id="a-committed-report-of-any-name"),
        pytest.param("", "true", "junit = '.'", GAP, id="a-committed-report-at-the-root"),
        pytest.param("", "true", "junit = '.'\nsetup = 'cp stale.xml r.xml'", GAP, id="a-report-of-the-set-up"),
        pytest.param("", "cp stale.xml r.xml", "junit = '.'", GREEN, id="other-xml-files-stay"),
        pytest.param("", "cp stale.xml stale.junit", "junit = 'stale.junit'", GREEN, id="the-same-report-again"),
        pytest.param("", f"echo '<' > a.xml; echo '{FAILING_XML}' > b.xml", "junit = '.'", FAILED, id="one-unreadable"),
        pytest.param("", "echo '<' > a.xml; cp stale.xml b.xml", "junit = '.'", GAP, id="one-unreadable-one-passing"),
        pytest.param("", "echo '<coverage/>' > c.xml; cp stale.xml r.xml", "junit = '.'", GREEN, id="coverage-beside"),
        pytest.param("", "echo '<coverage/>' > c.xml", "junit = '.'", GAP, id="coverage-alone"),
    ],
)
def test_outcomes(repo, run, tests, command, more, verdict):
    repo.write("test_shop.py", tests)
    repo.write("stale.xml", PASSING_XML)
    repo.write("stale.junit", PASSING_XML)
    repo.backstop(command, more)
    assert run().verdict == verdict


def test_a_test_that_starts_a_child_and_oversleeps_fails_with_no_survivor(repo, run, sandbox):
    seconds = f"600.3{len(sandbox)}"
    repo.backstop(f"echo so far; setsid sleep {seconds} & sleep {seconds}", "timeout = 3")
    ran = run(sandbox=sandbox)
    assert (ran.verdict, ran.text("backstop/tests/output.log"), sleepers(seconds)) == (FAILED, "so far", [])


def test_the_tests_get_a_copy_with_no_secret_and_no_ignored_file(repo, run, sandbox):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "TOKEN=1")
    repo.link("alias", ".gitignore")
    repo.backstop("env; ls -A; test -L alias; touch made")
    repo.commit()
    ran = run("--pass-env", "MINE", env={"MINE": "x", "GITHUB_TOKEN": KEY}, sandbox=sandbox)
    output = ran.text("backstop/tests/output.log")
    assert (ran.verdict, repo.git("status", "--porcelain")) == (GREEN, "")
    assert KEY not in output
    assert {".gitignore", ".git", ".env", "MINE=x"} & set(output.split()) == {".gitignore", ".git"}


def test_the_backstop_runs_beside_the_cases(repo, models, run, tmp_path):
    def agent(call):
        wait_until((tmp_path / "tests-started").exists)
        (tmp_path / "agent-started").touch()
        return "hello"

    repo.skill(case("Says hello"))
    repo.backstop(f"cd {tmp_path}; touch tests-started; until [ -e agent-started ]; do sleep 0.1; done", "timeout = 60")
    models.agent = agent
    assert run("--concurrency", 1).verdict == GREEN


@pytest.mark.parametrize(
    ("result", "junit", "verdict"),
    [
        ("success", None, GREEN),
        ("success", PASSING_XML, GREEN),
        ("success", FAILING_XML, FAILED),
        ("success", f'<testsuites><testsuite><error message="x"/></testsuite>{PASSING_XML}</testsuites>', FAILED),
        ("success", "<testsuites/>", GAP),
        ("success", "", GAP),
        ("failure", PASSING_XML, FAILED),
        ("failure", "", FAILED),
        ("cancelled", None, BLOCKED),
        ("skipped", None, BLOCKED),
    ],
)
def test_a_teams_own_job_stands_in_for_detection(repo, run, result, junit, verdict):
    repo.write("test_needs_a_database.py", "def test_a(): assert 0")
    if junit:
        repo.write("reports/unit/a.xml", junit)
    ran = run("--backstop-result", result, *([] if junit is None else ["--backstop-junit", "reports/**/*.xml"]))
    assert (ran.verdict, list(ran.steps)) == (verdict, ["backstop/workflow-job"])


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ('<testsuite name="s" errors="1"/>', (0, 0, ["s"])),
        ('<testsuites failures="1"><testsuite><testcase name="a"/></testsuite></testsuites>', (1, 0, ["r.xml"])),
        (f'<testsuite><testsuite name="s"><error/></testsuite>{PASSING_XML}</testsuite>', (1, 0, ["s"])),
        ('<testsuite><testcase name="a" status="failed"/></testsuite>', (0, 0, ["a"])),
        ('<testsuite><testcase name="a" status="notrun"/></testsuite>', (0, 1, [])),
        ('<testsuite errors="0" failures=""><testcase name="a" status="run"/></testsuite>', (1, 0, [])),
        ('<testsuite failures="1"><testcase name="a"><flakyFailure/></testcase></testsuite>', (1, 0, [])),
        (FAILING_XML.replace("<testsuite>", '<testsuite errors="1">'), (0, 0, ["db.b"])),
        ('<testsuite xmlns="urn:x"><testcase name="a"><failure/></testcase></testsuite>', (0, 0, ["a"])),
    ],
)
def test_a_failure_counts_once_wherever_a_report_puts_it(report, expected):
    counts = from_results(from_junit("r.xml", report.encode()))
    assert (counts.passed, counts.skipped, counts.failing) == expected


def test_a_folder_of_reports_is_read_in_either_sandbox(repo, run, sandbox):
    repo.write("old.xml", FAILING_XML)
    repo.backstop(f"test -f old.xml; mkdir out; echo '{PASSING_XML}' > out/new.xml", "junit = '.'")
    assert run(sandbox=sandbox).steps["backstop/tests"]["reason"] == "1 passed, 0 failed, 0 skipped"


@pytest.mark.parametrize(("skipped", "verdict"), [("n == 0", GREEN), ("True", GAP)])
def test_a_test_with_a_skipped_subtest_still_ran(repo, run, skipped, verdict):
    body = f"    for n in (0, 1):\n      with self.subTest(n):\n        if {skipped}: self.skipTest('no')\n"
    repo.write("test_a.py", f"import unittest\nclass T(unittest.TestCase):\n  def test_a(self):\n{body}")
    repo.backstop("python3 -m unittest")
    assert run().verdict == verdict


def test_junit_cases_are_found_at_any_depth():
    nested = f'<testsuites><testcase name="top"/><testsuite>{PASSING_XML}</testsuite></testsuites>'
    assert [test.id for test in from_junit("r.xml", nested.encode())] == ["top", "a"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("--- PASS: TestA (0s)\n--- FAIL: TestB (0s)\n--- SKIP: TestC (0s)\nFAIL", (1, 1, 1, ["TestB"])),
        ("?   \tshop\t[no test files]", (0, 0, 0, [])),
        ("?   \tshop/cmd\t[no test files]\nok  \tshop\t0.01s", None),
        ("test a::b ... FAILED\ntest result: FAILED. 2 passed; 1 failed; 3 ignored; 0 measured", (2, 1, 3, ["a::b"])),
        ("test result: ok. 4 passed; 0 failed; 0 ignored\ntest result: ok. 0 passed; 0 failed", (4, 0, 0, [])),
        ("not ok 2 - adds\n# tests 3\n# pass 1\n# fail 1\n# skipped 1", (1, 1, 1, ["adds"])),
        ("\u2139 tests 0\n\u2139 pass 0\n\u2139 fail 0", (0, 0, 0, [])),
        ("  ● cart adds\nTests:       1 failed, 2 skipped, 3 passed, 6 total", (3, 1, 2, ["cart adds"])),
        ("No tests found, exiting with code 0", (0, 0, 0, [])),
        ("\x1b[2m      Tests \x1b[22m 5 passed | 1 skipped (6)", (5, 0, 1, [])),
        ("\n  0 passing (1ms)\n  2 pending\n", (0, 0, 2, [])),
        ("FAIL: test_a (m.T.test_a)\nRan 4 tests in 0.1s\n\nFAILED (failures=1, skipped=1)", (2, 1, 1, ["test_a"])),
        ("Ran 2 tests in 0.1s\n\nOK (expected failures=1)", (2, 0, 0, [])),
        (".ss\n-----\nRan 2 tests in 0.1s\n\nOK (skipped=2)", (1, 0, 2, [])),
        ("test_a (m.T.test_a) ... ok\n\n-----\nRan 2 tests in 0.1s\n\nOK (skipped=2)", (1, 0, 2, [])),
        ("  3 tests passed\n  1 test skipped", (3, 0, 1, [])),
        ("3 jobs done, 1 failed in 0.2s", None),
    ],
)
def test_known_runners_summaries_are_counted(output, expected):
    counts = from_output(output)
    assert (counts and (counts.passed, counts.failed, counts.skipped, counts.failing)) == expected
