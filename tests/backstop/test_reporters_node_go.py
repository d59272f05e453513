"""The reporters for Node and Go, with the real runners."""

import subprocess

import pytest

from mergejudge.backstop.counting import by_id
from mergejudge.backstop.reporters.base import FinishedRun
from mergejudge.backstop.reporters.go import GoReporter
from mergejudge.backstop.reporters.node import NodeReporter
from mergejudge.core.errors import NoResult
from mergejudge.repo.tree import Tree
from tests.support import FAILED, GAP, GREEN, clean_env


@pytest.fixture
def report(repo, home, tmp_path_factory):
    """Runs a command as the suite does. Returns the finished process and the report."""

    def call(reporter, command, only=()):
        plugins = tmp_path_factory.mktemp("plug ins")
        results = tmp_path_factory.mktemp("results")
        for name, content in reporter.files().items():
            (plugins / name).parent.mkdir(exist_ok=True)
            (plugins / name).write_bytes(content)
        done = subprocess.run(
            ["bash", "-ec", f"{reporter.prepare(only)}\n{command}"],
            cwd=repo.path,
            env=clean_env(home) | {"MERGEJUDGE_PLUGINS": str(plugins), "MERGEJUDGE_RESULTS": str(results)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        written = {file.name: file.read_bytes() for file in results.iterdir()}
        return done, reporter.read(FinishedRun(written, done.stdout, Tree(repo.path)))

    return call


def outcomes(reported):
    return {id_: test.outcome for id_, test in by_id(reported.tests).items()}


def message(reported, id_):
    return by_id(reported.tests)[id_].message


GROUP = """describe('sums', () => {
  it('adds', () => {});
  it('adds', () => { throw new Error('off by one') });
  it.skip('carries', () => {});
});"""
GROUP_OUTCOMES = {
    "a.test.js > sums > adds": "passed",
    "a.test.js > sums > adds [repeat 2]": "failed",
    "a.test.js > sums > carries": "skipped",
}


@pytest.mark.node
def test_node_reports_each_test_and_keeps_the_users_reporter_and_options(repo, report):
    repo.write(
        "a.test.js",
        f"""const {{ describe, it }} = require('node:test');
        {GROUP}
        it('starts a runner', () => {{
          require('assert').equal(process.env.NODE_OPTIONS, '--no-warnings');
          const env = {{ ...process.env, NODE_TEST_CONTEXT: undefined }};
          require('child_process').execSync('node --test plain.test.js', {{ env }});
        }});""",
    )
    repo.write("plain.test.js", "require('assert').ok(true)")
    repo.write("broken.test.js", "require('absent')")
    done, reported = report(NodeReporter(), "NODE_OPTIONS=--no-warnings node --test --test-reporter=spec")
    others = {"a.test.js > starts a runner": "passed", "broken.test.js": "failed", "plain.test.js": "passed"}
    assert outcomes(reported) == GROUP_OUTCOMES | others
    assert (done.returncode, "\u2139 pass 3" in done.stdout, reported.ran_every_test) == (1, True, False)
    assert "off by one" in message(reported, "a.test.js > sums > adds [repeat 2]")
    assert "Cannot find module 'absent'" in message(reported, "broken.test.js")


@pytest.mark.node
def test_a_tool_that_passes_on_only_the_path_still_starts_node(report):
    done, reported = report(NodeReporter(), 'env -i PATH="$PATH" node -p 6*7')
    assert (done.stdout, reported.tests) == ("42\n", [])


@pytest.mark.node
def test_jest_reports_each_test_and_still_writes_the_users_report(repo, report):
    repo.write("package.json", {})
    repo.write("a.test.js", GROUP)
    repo.write("broken.test.js", "require('absent')")
    done, reported = report(NodeReporter(), "jest --runInBand --json --outputFile=own.json")
    assert outcomes(reported) == GROUP_OUTCOMES | {"broken.test.js": "failed"}
    assert (done.returncode, (repo.path / "own.json").exists()) == (1, True)
    assert "1 failed, 1 skipped, 1 passed" in done.stdout
    assert "off by one" in message(reported, "a.test.js > sums > adds [repeat 2]")


@pytest.mark.node
def test_mocha_reports_each_test_a_broken_file_and_an_early_exit(repo, report):
    repo.write("a.test.js", GROUP)
    repo.write("broken.js", "require('absent')")
    repo.write("exits.js", "it('exits', () => process.exit(0))")
    done, reported = report(NodeReporter(), "mocha a.test.js")
    assert (outcomes(reported), reported.ran_every_test) == (GROUP_OUTCOMES, True)
    assert (done.returncode, "1 passing" in done.stdout) == (1, True)
    assert outcomes(report(NodeReporter(), "mocha broken.js")[1]) == {"broken.js": "failed"}
    with pytest.raises(NoResult):
        report(NodeReporter(), "mocha exits.js")


GO_TEST = "go test -vet=off -gcflags='all=-N -l -dwarf=false'"  # most of the time goes into the standard library
GO_TESTS = """package sums
import ("os/exec"; "testing")
func TestAdds(t *testing.T) {
    t.Run("small", func(t *testing.T) {})
    t.Run("large", func(t *testing.T) { t.Error(`"1" < 2`) })
}
func TestCarries(t *testing.T) { t.Skip("later") }
func TestStartsGo(t *testing.T) { exec.Command("go", "test", "../broken").Run() }
"""


@pytest.mark.go
def test_go_reports_each_test_and_can_run_one_alone(repo, report):
    repo.write("go.mod", "module m\ngo 1.18\n")
    repo.write("sums/sums_test.go", GO_TESTS)
    repo.write("broken/broken_test.go", "package broken\nfunc TestBuilds(")
    repo.write(
        "exits/exits_test.go", 'package exits\nimport ("os"; "testing")\nfunc TestExits(*testing.T) { os.Exit(3) }'
    )
    done, reported = report(GoReporter(), f"{GO_TEST} ./...")
    adds = {"m/sums.TestAdds": "failed", "m/sums.TestAdds/small": "passed", "m/sums.TestAdds/large": "failed"}
    others = {"m/sums.TestCarries": "skipped", "m/sums.TestStartsGo": "passed"}
    assert outcomes(reported) == adds | others | {"m/broken": "failed", "m/exits.TestExits": "failed"}
    assert (done.returncode, reported.ran_every_test) == (1, False)
    assert message(reported, "m/sums.TestAdds/large") == 'sums_test.go:5: "1" < 2'
    assert '    sums_test.go:5: "1" < 2\n' in done.stdout
    assert '"Action"' not in done.stdout

    only = [test for test in reported.tests if test.id.endswith("/large")]
    done, reported = report(GoReporter(), f"{GO_TEST} -json ./sums", only)
    assert (outcomes(reported), reported.ran_every_test, '"Action":"fail"' in done.stdout) == (adds, True, True)


@pytest.mark.node
@pytest.mark.parametrize(
    ("tests", "verdict", "reason"),
    [
        ("test('a', () => { throw 1 }); process.exit(0)", GAP, "no test ran (1 skipped)"),
        ("test('a', () => {}); test('b', { todo: true }, () => { throw 1 })", GREEN, "1 passed, 0 failed, 1 skipped"),
        ("test('a', () => {}); test('b', () => { throw 1 })", FAILED, "a.test.js > b"),
    ],
)
def test_the_verdict_for_npm_test_rests_on_nodes_results(repo, run, tests, verdict, reason):
    repo.write("package.json", {"scripts": {"test": "node --test"}})
    repo.write("a.test.js", f"const test = require('node:test'); {tests}")
    repo.backstop("npm test")
    ran = run()
    assert ran.verdict[:2] == verdict
    assert reason in ran.steps["backstop/tests"]["reason"]
