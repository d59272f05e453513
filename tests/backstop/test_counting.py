"""Which tests a backstop runs and counts, and which of its failures are the base's."""

import subprocess
import tomllib

import pytest

from tests.support import BLOCKED, FAILED, GAP, GREEN, case, clean_env

PASSING, FAILING = "def test_a(): pass", "def test_b(): assert 0"


@pytest.mark.parametrize(
    ("path", "verdict"), [("test_scripts.py", FAILED), ("test_input.py", GREEN), ("files/test_sample.py", GREEN)]
)
def test_only_the_material_among_a_skills_evals_is_left_out(repo, run, path, verdict):
    repo.skill(case("Says hello", files=["evals/test_input.py"]))
    repo.write("skills/greet/evals/test_input.py", "")
    repo.write(f"skills/greet/evals/{path}", FAILING)
    repo.write("test_a.py", PASSING)
    repo.backstop("python -m pytest")
    assert run().verdict == verdict


def test_one_runners_tests_do_not_stand_in_for_another_that_ran_none(repo, run):
    repo.write("test_a.py", PASSING)
    repo.write("package.json", {"scripts": {"test": "true"}})
    repo.backstop("python -m pytest && npm test")
    assert run().verdict == GAP


def test_what_a_test_prints_is_no_summary(repo, run):
    test = "import unittest\nclass T(unittest.TestCase):\n def test_a(self): print('3 passed, 1 failed in 0.2s')"
    repo.write("test_a.py", test)
    repo.backstop("python -m unittest")
    assert run().verdict == GREEN


def test_the_teams_own_report_is_written_and_read(repo, run):
    repo.write("test_a.py", PASSING)
    repo.write("pytest.ini", "[pytest]\naddopts = -qq --junitxml=report.xml")
    repo.backstop("python -m pytest && test -f report.xml")
    assert run().steps["backstop/tests"]["reason"] == "1 passed, 0 failed, 0 skipped"


@pytest.mark.parametrize(
    ("command", "added"),
    [("python -m unittest", "README.md"), ("python -m pytest", "test_b.py"), ("python -m pytest || exit 2", "a.txt")],
)
def test_an_import_that_fails_on_the_base_too_is_blocked_also_when_the_gate_is_installed(repo, run, command, added):
    repo.write("test_a.py", "import not_installed")
    repo.backstop(command, "name = 'earlier'")
    base = repo.commit()
    repo.backstop(command)
    repo.write(added, "import not_installed")
    assert run("--base", base).outcomes == {"backstop/tests": "BLOCKED_DEPENDENCY"}


@pytest.mark.parametrize(("after", "verdict"), [("old fault", BLOCKED), ("old fault\nnew fault", FAILED)])
def test_a_script_check_is_the_bases_only_while_it_fails_in_the_same_way(repo, run, after, verdict):
    repo.check("No faults", type="deterministic", script="raise SystemExit(open('faults.txt').read())")
    repo.write("faults.txt", "old fault")
    base = repo.commit()
    repo.write("faults.txt", after)
    assert run("--base", base).verdict == verdict


@pytest.mark.parametrize("build", ["", "dynamic = ['version']\n[build-system]\n"])
def test_the_set_up_that_init_writes_follows_new_dependencies(repo, cli, home, build):
    project = "[project]\nname = 'shop'\ndependencies = {}\noptional-dependencies.tests = {}\n" + build
    repo.write("pyproject.toml", project.format(["flask"], ["pytest"]))
    repo.write("test_a.py", PASSING)
    cli("init", repo.path)
    repo.write("pyproject.toml", project.format(["flask", "redis>=5"], ["freezegun"]))
    [backstop] = tomllib.loads((repo.path / "mergejudge.toml").read_text())["backstop"]
    lines = [line for line in backstop["setup"].splitlines() if "dependencies.txt" in line]
    script = "\n".join(['pip() { cat "$3"; }', *lines])
    installed = subprocess.check_output(["bash", "-ec", script], cwd=repo.path, env=clean_env(home), text=True)
    assert installed.split() == ["flask", "redis>=5", "freezegun"]
