"""Bun's reporter, and the commands of npm, pnpm, Yarn and Bun that run each member's tests."""

import shutil

import pytest

from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.last_command import ends_with_tests
from mergejudge.backstop.runners import expected_runners, runners_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.tree import Tree
from tests.backstop.each_test import STRICT, log, outcomes, reason, results
from tests.support import GAP, GREEN

BUN_TESTS = """import { afterAll, describe, expect, test } from "bun:test";
let attempts = 0;
describe("sums", () => describe("small", () => {
  test("adds", () => expect(1 + 1).toBe(3));
  test.skip("carries", () => {});
}));
test("settles", () => expect(attempts++).toBe(1), { retry: 1 });
test.each([1, 2])("is even", (number) => expect(number % 2).toBe(0));
describe("closes", () => { test("opens", () => {}); afterAll(() => { throw 1 }) });"""


@pytest.mark.bun
@pytest.mark.parametrize(
    "command", ["bun test", "bun run test", "bun test --reporter=junit --reporter-outfile own.xml"]
)
def test_bun_reports_each_test_and_a_broken_file(repo, run, command):
    repo.write("web/package.json", {"scripts": {"test": "bun test"}})
    repo.write("web/a.test.ts", BUN_TESTS)
    repo.write("web/broken.test.ts", "import './absent'")
    repo.backstop(f"{command} || ls", f"{STRICT}dir = 'web'")
    ran = run()
    assert outcomes(ran) == {
        "web/a.test.ts > sums > small > adds": "failed",
        "web/a.test.ts > sums > small > carries": "skipped",
        "web/a.test.ts > settles": "passed",
        "web/a.test.ts > is even": "failed",
        "web/a.test.ts > is even [repeat 2]": "passed",
        "web/a.test.ts > closes > opens": "passed",
        "web/a.test.ts > closes": "failed",
        "web/broken.test.ts": "failed",
    }
    assert "Expected: 3" in results(ran)["web/a.test.ts > sums > small > adds"]["message"]
    assert results(ran)["web/a.test.ts > settles"]["was_retried"]
    assert ("own.xml" in log(ran)) == ("own.xml" in command)


@pytest.mark.bun
def test_a_bun_that_the_command_puts_on_the_path_is_reached_and_may_not_exit_early(repo, run):
    repo.write("a.test.ts", "import { test } from 'bun:test'; test('exits', () => process.exit(0))")
    repo.backstop(
        "export PATH=~/tools:$PATH && bun test", f"setup = 'mkdir ~/tools; ln -s {shutil.which('bun')} ~/tools'"
    )
    ran = run()
    assert (ran.verdict, reason(ran)) == (GAP, "bun test stopped before it reported its results")


def workspace(repo, a="node --test", b="node --test"):
    repo.write("js/package.json", {"private": True, "workspaces": ["packages/*"]})
    repo.write("js/pnpm-workspace.yaml", "packages: ['packages/*']")
    repo.write("js/packages/a/package.json", {"name": "@shop/a", "scripts": {"test": a}})
    repo.write("js/packages/b/package.json", {"name": "@shop/b", "scripts": {"test": b}})


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("npm test --workspaces --if-present", marks=pytest.mark.node),
        pytest.param("pnpm -r --no-bail test", marks=pytest.mark.yarn),
        pytest.param("bun --filter '*' test", marks=[pytest.mark.bun, pytest.mark.node]),
    ],
)
def test_each_members_tests_are_reported(repo, run, command):
    workspace(repo)
    repo.write("js/packages/a/a.test.js", "require('node:test')('adds', () => { throw 1 })")
    repo.write("js/packages/b/a.test.js", "require('node:test')('adds', () => {})")
    repo.backstop(command, f"{STRICT}dir = 'js'")
    assert outcomes(run()) == {"js/packages/a/a.test.js > adds": "failed", "js/packages/b/a.test.js > adds": "passed"}


@pytest.mark.yarn
def test_yarn_with_plug_n_play_reports_each_members_tests(repo, run):
    workspace(repo)
    repo.write("js/yarn.lock", "")
    repo.write("js/.yarnrc.yml", "enableNetwork: false\nenableTelemetry: false\nenableImmutableInstalls: false")
    for member in "ab":
        test = "require('node:test')('has pnp', () => { require('assert').ok(process.versions.pnp) })"
        repo.write(f"js/packages/{member}/a.test.js", test)
    repo.backstop("yarn workspaces foreach -A run test", "dir = 'js'\nsetup = 'yarn install'")
    assert outcomes(run()) == {f"js/packages/{member}/a.test.js > has pnp": "passed" for member in "ab"}


@pytest.mark.node
def test_an_old_failure_in_one_member_is_tolerated_since_the_others_still_ran(repo, run):
    workspace(repo)
    repo.write("js/packages/a/a.test.js", "require('node:test')('adds', () => { throw 1 })")
    repo.write("js/packages/b/a.test.js", "require('node:test')('adds', () => {})")
    repo.backstop("npm test --workspaces", "dir = 'js'\nmode = 'regression'")
    base = repo.commit()
    repo.write("README.md", "")
    ran = run("--base", base)
    assert (ran.verdict, "already failing" in reason(ran)) == (GREEN, True)


@pytest.mark.parametrize(
    ("command", "runners", "expected", "is_last"),
    [
        ("npm test --workspaces --if-present", "node pytest", "", True),
        ("pnpm -r --no-bail test", "node pytest", "", True),
        ("pnpm -r test", "node pytest", "", False),
        ("pnpm -r '--filter=!./packages/b' test", "node", "", True),
        ("pnpm --filter @shop/b test", "pytest", "", True),
        ("yarn workspaces foreach -A run test", "node pytest", "", False),
        ("yarn workspaces foreach -A --parallel --jobs=2 --exclude=packages/b run test", "node", "", True),
        ("yarn workspaces foreach -Ap -j 2 run test", "node pytest", "", True),
        ("yarn workspaces foreach -Apt -j 2 run test", "node pytest", "", False),
        ("yarn workspace @shop/a test", "node", "", True),
        ("npx turbo run test --continue", "node pytest", "", True),
        ("yarn lerna run test", "node pytest", "", False),
        ("npm test -w @shop/a && npm test -w @shop/a -- more", "node", "", False),
        ("(cd packages/b && npm run build) && npm --prefix packages/a test", "node", "node", True),
        ("cd packages/b && npm test", "node pytest", "pytest", True),
        ("cd packages/a && bun test", "bun", "bun", True),
        ("composer test", "phpunit", "phpunit", True),
        ("composer run-script all", "phpunit", "phpunit", False),
        ("bundle exec rspec", "rspec", "rspec", True),
        ("bundle exec rake spec", "rspec", "rspec", True),
        ("rake spec lint", "rspec", "rspec", False),
        ("cargo nextest run", "cargo", "cargo", True),
        ("./mvnw -B --fail-at-end verify", "maven", "maven", True),
        ("mvn install", "maven", "", True),
        ("mvn verify -DskipTests; gradle check -x test", "", "", False),
        ("bash ../gradlew :app:test --continue", "gradle", "gradle", True),
        ("gradle build", "gradle", "", True),
        ("dotnet build && dotnet test --no-build", "dotnet", "dotnet", True),
    ],
)
def test_a_command_is_followed_to_its_runners(repo, command, runners, expected, is_last):
    workspace(repo, a="jest", b="pytest")
    scripts = {"test": ["@putenv A=1", "@unit"], "unit": "@php vendor/bin/phpunit", "all": ["@unit", "phpstan"]}
    repo.write("js/composer.json", {"scripts": scripts})
    repo.backstop(command, "dir = 'js'")
    snapshot = Snapshot.read(Tree(repo.path))
    [backstop] = backstops_of(snapshot)
    assert set(runners_of(backstop, snapshot)) == set(runners.split())
    assert expected_runners(backstop, snapshot) == set(expected.split())
    assert ends_with_tests(backstop, snapshot) is is_last


@pytest.mark.parametrize(
    "command", ["phpunit", "mvn test", "gradle test", "dotnet test", "bun test", "cargo nextest run"]
)
def test_a_runner_that_our_reporter_does_not_reach_passes_on_its_exit_code(repo, run, command):
    repo.write(f"bin/{command.split()[0]}", "#!/bin/sh\necho It ran in a container").chmod(0o755)
    repo.backstop(f"PATH=bin:$PATH {command}")
    ran = run()
    assert (ran.verdict, reason(ran)) == (GREEN, "the command succeeded; its tests were not counted")


@pytest.mark.parametrize(
    ("command", "id_"),
    [
        ("python3 -m pytest", "app/test_a.py::T::test_a"),
        ("PYTHONPATH=src python3 -m pytest", "app/test_a.py::T::test_a"),
        ("python3 -m unittest", "test_a.T.test_a"),
        pytest.param("npm test", "app/a.test.js > adds", marks=pytest.mark.node),
    ],
)
def test_in_a_subfolder_files_still_start_at_the_root(repo, run, command, id_):
    for folder in (".", "app"):
        repo.write(f"{folder}/test_a.py", "import unittest\nclass T(unittest.TestCase):\n def test_a(self): pass")
    repo.write("package.json", {"scripts": {"test": "pytest"}})
    repo.write("app/package.json", {"scripts": {"test": "mocha a.test.js"}})
    repo.write("app/a.test.js", "it('adds', () => {})")
    repo.backstop(command, "dir = 'app'")
    assert results(run())[id_]["file"].startswith("app/")


@pytest.mark.node
def test_keeping_our_scripts_on_the_path_does_not_show_in_the_shell(repo, run):
    repo.write("a.test.js", "require('node:test')('adds', () => {})")
    repo.backstop('set -ux; mkdir new && test "$_" = new; false | true || test "${PIPESTATUS[0]}" = 1; node --test')
    ran = run()
    assert (ran.verdict, "mergejudge_" in log(ran)) == (GREEN, False)
