"""Suites beside a [[backstop]], and the count that a test runner must leave."""

import shutil

import pytest

from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.runners import runners_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.tree import Tree
from tests.support import FAILED, GAP, GREEN, case

FAILING_SUITE = {"name": "shop", "scripts": {"test": "echo '# pass 1'; echo '# fail 1'; exit 1"}}


@pytest.mark.parametrize(
    ("command", "runners"),
    [
        ("CI=1 npm run test -- --ci", ["node"]),
        ("make check", ["pytest"]),
        ("sh ci.sh", ["go"]),
        ("uv run --with x pytest -q; coverage run -m unittest", ["pytest", "unittest"]),
        ("cargo +nightly test", ["cargo"]),
        ("pip install pytest; pytest --version; npm run lint; node test.js", []),
    ],
)
def test_a_runner_is_seen_however_it_is_started(repo, command, runners):
    repo.write("Makefile", "check:\n\t.venv/bin/pytest\nother:\n\tcargo test\n")
    repo.write("ci.sh", "# not pytest\ngo test ./...\n")
    repo.backstop(command)
    snapshot = Snapshot.read(Tree(repo.path))
    assert runners_of(backstops_of(snapshot)[0], snapshot) == runners


def test_a_runner_that_runs_nothing_is_a_gap_after_init_too(repo, cli, run):
    repo.write("package.json", {"name": "shop", "scripts": {"test": "true"}})
    cli("init", repo.path)
    ran = run()
    assert (ran.verdict, "did not report how many" in ran.reason) == (GAP, True)


@pytest.mark.parametrize(("name", "step"), [("tests", "backstop/npm"), ("npm", "backstop/npm (new)")])
def test_a_new_suite_runs_and_one_that_the_base_left_out_is_named(repo, run, name, step):
    repo.skill(case("Says hello"))
    repo.backstop("true", f"name = '{name}'")
    base = repo.commit()
    repo.write("package.json", FAILING_SUITE)
    added = run("--base", base)
    assert (added.verdict, added.outcomes[step]) == (FAILED, "FAIL")

    later = run("--base", repo.commit())
    assert (later.verdict, "names the npm suite" in later.out) == (GREEN, True)


def test_with_no_base_a_suite_that_no_backstop_starts_is_run_unless_it_is_waived(repo, run):
    repo.write("test_a.py", "def test_a(): pass")
    repo.write("package.json", FAILING_SUITE)
    repo.backstop("python -m pytest")
    assert run().outcomes == {"backstop/tests": "PASS", "backstop/npm": "FAIL"}
    repo.backstop("python -m pytest", "[[waive]]\ncases = ['backstop/npm']\nreason = 'It needs a browser.'")
    assert run().verdict == GREEN


def test_a_new_suite_that_passes_must_be_named_so_that_it_keeps_running(repo, run):
    repo.backstop("true")
    base = repo.commit()
    repo.write("package.json", {"name": "shop", "scripts": {"test": "echo 'Tests: 1 passed'"}})
    ran = run("--base", base)
    assert (ran.verdict[:2], ran.outcomes["backstop/npm"], "keeps running" in ran.reason) == (
        GAP,
        "PASS",
        True,
    )


def test_copies_of_tests_in_a_committed_run_folder_are_not_collected(repo, run):
    repo.write("test_a.py", "def test_a(): pass")
    repo.backstop("python3 -m pytest")
    shutil.copytree(run().folder, repo.path / "run1")
    repo.write("run1/outputs/test_copy.py", "def test_copy(): assert 0")
    repo.git("init", "-q")
    repo.git("add", "-Af")
    repo.commit()
    assert run().verdict == GREEN


def test_a_new_suite_that_a_backstop_runs_is_run_once(repo, run):
    repo.backstop("python3 -m pytest")
    base = repo.commit()
    repo.write("test_a.py", "def test_a(): pass")
    assert run("--base", base).outcomes == {"backstop/tests": "PASS"}
