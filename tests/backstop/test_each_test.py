"""The result of each test from pytest, unittest and JUnit files, and whether a run reached its end."""

import asyncio
from types import SimpleNamespace

import pytest

from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.junit import from_junit
from mergejudge.backstop.last_command import ends_with_tests
from mergejudge.backstop.suite import open_suite
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.sandbox.base import Streams
from mergejudge.sandbox.local import LocalSandboxes
from tests.support import FAILED, GAP, GREEN, clean_env

PYTEST = "python3 -m pytest -q"
UNITTEST = "python3 -m unittest"
TWO_TESTS = "def test_bad(): assert 0\ndef test_ok(): pass\n"
TWO_OUTCOMES = {"test_a.py::test_bad": "failed", "test_a.py::test_ok": "passed"}


@pytest.fixture
def runs(repo, home):
    """Runs a command whole, and then in the same sandbox once for each list of ids."""

    async def run_all(snapshot, selections):
        services = SimpleNamespace(sandboxes=LocalSandboxes(clean_env(home), 1), setups=SimpleNamespace(can_save=False))
        async with open_suite(backstops_of(snapshot)[0], snapshot, services, set(), lambda _: Streams()) as suite:
            whole = await suite.run()
            return [whole, *[await suite.run([whole.each_test[id_] for id_ in ids]) for ids in selections]]

    def call(command, *selections, more=""):
        repo.backstop(command, more)
        return asyncio.run(run_all(Snapshot.read(Tree(repo.path)), selections))

    return call


def outcomes(execution):
    return {id_: test.outcome for id_, test in execution.each_test.items()}


PYTEST_FILE = """
import os, subprocess, sys, unittest, pytest

@pytest.fixture
def leaky():
    yield
    raise OSError('still open')

def test_teardown(leaky): pass

@pytest.mark.parametrize('path', [__file__])
def test_path(path, monkeypatch):
    assert 'plugins' not in os.environ.get('PYTHONPATH', '')
    monkeypatch.setattr(os.path, 'relpath', lambda *_: 1)

def test_inner():
    subprocess.run([sys.executable, '-m', 'pytest', '-q', 'inner.py'])
    assert 1 + 1 == 3, 'off by one'

@pytest.mark.skip(reason='not yet')
def test_later(): pass

class Cart(unittest.TestCase):
    def test_sizes(self):
        for size in (0, 1, 2):
            with self.subTest(size): assert size == 0
"""


def test_pytest_reports_each_test_and_runs_some_alone(repo, runs):
    repo.write("sub/test_a.py", PYTEST_FILE)
    repo.write("sub/inner.py", TWO_TESTS)
    path = "sub/test_a.py::test_path[./sub/test_a.py]"
    whole, alone = runs(f"cd sub && {PYTEST} --junitxml=mine.xml", [path])
    assert outcomes(whole) == {
        "sub/test_a.py::test_teardown": "failed",
        path: "passed",
        "sub/test_a.py::test_inner": "failed",
        "sub/test_a.py::test_later": "skipped",
        "sub/test_a.py::Cart::test_sizes": "failed",
    }
    assert (str(whole.tests), whole.ran_to_the_end) == ("1 passed, 3 failed, 1 skipped", True)
    inner = whole.each_test["sub/test_a.py::test_inner"]
    assert (inner.name, inner.file, "off by one" in inner.message) == ("test_inner", "sub/test_a.py", True)
    assert inner.seconds > 0
    assert (outcomes(alone), alone.outcome) == ({path: "passed"}, Outcome.PASS)


def test_xdist_workers_select_too(repo, runs):
    repo.write("test_a.py", TWO_TESTS)
    whole, alone = runs(f"{PYTEST} -n1", ["test_a.py::test_ok"])
    assert (outcomes(whole), whole.ran_to_the_end) == (TWO_OUTCOMES, True)
    assert outcomes(alone) == {"test_a.py::test_ok": "passed"}


def test_a_test_that_runs_twice_is_numbered_and_a_run_with_nothing_selected_goes_on(repo, runs):
    repo.write("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    whole, alone = runs(f"{PYTEST} -k test_b; {PYTEST}", ["test_a.py::test_a"])
    assert list(whole.each_test) == ["test_a.py::test_b", "test_a.py::test_a", "test_a.py::test_b [repeat 2]"]
    assert (list(alone.each_test), alone.exit_code) == (["test_a.py::test_a"], 0)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"{PYTEST} -x || true", {"test_a.py::test_bad": "failed"}),
        (f"{PYTEST} test_a.py broken.py", {"broken.py": "failed"}),
        (f"PYTHONPATH=src {PYTEST} -x", {"test_a.py::test_bad": "failed"}),
        (f"{UNITTEST} broken", {"broken": "failed"}),
    ],
)
def test_a_failure_that_keeps_tests_from_running_is_not_the_end(repo, runs, command, expected):
    repo.write("test_a.py", TWO_TESTS)
    repo.write("broken.py", "import not_installed")
    [whole] = runs(command)
    assert (outcomes(whole), whole.ran_to_the_end) == (expected, False)


def test_a_command_with_its_own_pythonpath_gets_the_same_ids_from_pytests_report(repo, runs):
    repo.write("test_a.py", TWO_TESTS)
    [whole] = runs(f'test -z "$PYTHONPATH"; PYTHONPATH=src:$PYTHONPATH {PYTEST}')
    assert (outcomes(whole), whole.ran_to_the_end) == (TWO_OUTCOMES, True)


@pytest.mark.parametrize("command", [f'env -i PATH="$PATH" {PYTEST}', f"{PYTEST}; echo '2 passed in 0.1s'; date"])
def test_where_results_may_be_missing_the_reason_says_so(repo, run, command):
    repo.write("test_a.py", "def test_a(): pass")
    repo.backstop(command)
    ran = run()
    assert ran.verdict == GREEN
    assert ran.steps["backstop/tests"]["reason"].endswith("(results for each test were not available)")


def test_a_run_that_dies_is_a_gap_although_a_later_one_passes(repo, run):
    repo.write("test_a.py", "import os\ndef test_dies(): os._exit(0)\ndef test_ok(): pass")
    repo.backstop(f"{PYTEST}; {PYTEST} -k ok")
    assert run().verdict == GAP


UNITTEST_FILE = """
import builtins, subprocess, sys, unittest

class Cart(unittest.TestCase):
    def test_sizes(self):
        for size in (0, 1, 2):
            with self.subTest(size): self.assertEqual(size, 0)
    def test_inner(self):
        assert builtins.CUSTOMIZED
        subprocess.run([sys.executable, '-m', 'unittest', 'absent'], capture_output=True)
    @unittest.skip('not yet')
    def test_later(self): pass
"""


def test_unittest_reports_each_test_and_runs_some_alone(repo, runs):
    repo.write("test_a.py", UNITTEST_FILE)
    repo.write("site/sitecustomize.py", "import builtins\nbuiltins.CUSTOMIZED = True")
    command = f'name=PYTHONPATH; export $name="$(printenv $name):site"; {UNITTEST}'
    whole, alone = runs(command, ["test_a.Cart.test_inner"])
    assert outcomes(whole) == {
        "test_a.Cart.test_inner": "passed",
        "test_a.Cart.test_later": "skipped",
        "test_a.Cart.test_sizes": "failed",
    }
    sizes = whole.each_test["test_a.Cart.test_sizes"]
    assert (sizes.file, sizes.message) == ("test_a.py", "AssertionError: 1 != 0\nAssertionError: 2 != 0")
    assert (whole.ran_to_the_end, outcomes(alone)) == (True, {"test_a.Cart.test_inner": "passed"})
    assert not runs(f"{command} --failfast")[0].ran_to_the_end


def test_a_timeout_is_marked(runs):
    [whole] = runs("sleep 60", more="timeout = 0.1")
    assert (whole.timed_out, whole.ran_to_the_end, whole.each_test) == (True, False, None)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (". .venv/bin/activate && python -m pytest", True),
        ("ruff check && uv run pytest 2>&1 | tee log", True),
        ("pytest && go test ./...", True),
        ("python3 -m coverage run -m unittest", True),
        ("make test", True),
        ("npm test", True),
        ("sh ci.sh", True),
        ("pytest && ruff check", False),
        ("pytest a && pytest b", False),
        ("for each in a b; do pytest $each; done", False),
        ("ls | xargs -n1 pytest", False),
        ("make all", False),
        ("make test lint", False),
        ("npm run all", False),
        ("tox", False),
    ],
)
def test_whether_a_script_ends_with_its_tests(repo, command, expected):
    repo.write("Makefile", "test: lint\n\t@pytest\nall:\n\tpytest\n\truff check\nlint:\n\truff check\n")
    repo.write("package.json", {"scripts": {"test": "jest", "all": "jest", "postall": "eslint"}})
    repo.write("ci.sh", "go vet\ngo test ./...\n# done\n")
    repo.backstop(command)
    snapshot = Snapshot.read(Tree(repo.path))
    assert ends_with_tests(backstops_of(snapshot)[0], snapshot) is expected


def junit_case(inside="", name="TestAdd", group="shop"):
    return f'<testcase classname="{group}" name="{name}" time="0.5">{inside}</testcase>'


FAILURE = "<failure>off by one</failure>"
RERUN = junit_case(FAILURE) + junit_case()
SAME_TITLE = junit_case(FAILURE, "adds up") + junit_case("", "adds up")


@pytest.mark.parametrize(
    ("cases", "ending", "verdict"),
    [
        pytest.param('<testcase status="notrun"/><testcase status="disabled"/>', "", GAP, id="not-run"),
        pytest.param(junit_case("<failure>\x1b[31mred\x1b[0m</failure>"), "", FAILED, id="colours"),
        pytest.param(junit_case("<system-out><![CDATA[LARGE]]></system-out>"), "", GREEN, id="12-MB-of-output"),
        pytest.param(junit_case() + junit_case(f'<skipped type="todo"/>{FAILURE}', "b"), "", GREEN, id="todo"),
        pytest.param(RERUN, "", GREEN, id="rerun"),
        pytest.param(RERUN, "; exit 1", FAILED, id="rerun-and-exit-code-1"),
        pytest.param(RERUN, " || true", FAILED, id="rerun-and-an-ignored-exit-code"),
    ],
)
def test_what_junit_files_may_hold(repo, run, cases, ending, verdict):
    repo.write("report.txt", f"<testsuite>{cases}</testsuite>".replace("LARGE", "x" * 12_000_000))
    repo.backstop(f"cp report.txt r.xml{ending}", "junit = 'r.xml'")
    assert run().verdict == verdict


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        (RERUN, [("passed", True, "off by one")]),
        (junit_case() + junit_case(FAILURE), [("passed", False, ""), ("failed", False, "off by one")]),
        (SAME_TITLE, [("failed", False, "off by one"), ("passed", False, "")]),
        (RERUN.replace("shop", "a.test.js"), [("failed", False, "off by one"), ("passed", False, "")]),
        (junit_case("<failure>\x1b[31mred&#27;[0m</failure>"), [("failed", False, "red")]),
        (f'<testsuite name="pytest">{junit_case() * 2}</testsuite>', [("passed", True, "")]),
    ],
)
def test_a_rerun_is_believed_only_where_it_must_be_the_same_test(cases, expected):
    tests = from_junit("r.xml", f"<testsuite>{cases}</testsuite>".encode(), succeeded=True)
    assert [(test.outcome, test.was_retried, test.message) for test in tests] == expected


def test_a_folder_of_reports_is_read_again_when_a_second_run_writes_the_same(repo, runs):
    repo.write("report.txt", f"<testsuite>{junit_case()}</testsuite>")
    whole, again = runs("mkdir -p out; cp report.txt out/r.xml", ["shop.TestAdd"], more="junit = 'out'")
    assert outcomes(whole) == outcomes(again) == {"shop.TestAdd": "passed"}
    assert whole.each_test["shop.TestAdd"].seconds == 0.5
