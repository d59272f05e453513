"""What runs on the base branch and not here is the change's fault. What runs on neither is blocked."""

import pytest

from tests.support import BLOCKED, FAILED, GREEN

PYTEST = "python3 -m pytest -q"


def change(repo, path, content):
    base = repo.commit()
    repo.write(path, content) if content is not None else (repo.path / path).unlink()
    return base


@pytest.mark.parametrize(
    ("command", "more", "content"),
    [
        pytest.param("sh tool.sh", "", "no-such-tool", id="a-missing-tool"),
        pytest.param("cat tool.sh > t; chmod +x t; ./t", "", "kill -9 $$", id="a-kill"),
        pytest.param("true", "setup = 'sh tool.sh'", "exit 1", id="a-broken-set-up"),
        pytest.param("bash tool.sh", "", None, id="a-deleted-script"),
    ],
)
def test_tests_that_run_only_on_the_base_are_red(repo, run, command, more, content):
    repo.write("tool.sh", "true")
    repo.backstop(command, more)
    ran = run("--base", change(repo, "tool.sh", content))
    assert (ran.verdict, "on the base branch" in ran.steps["backstop/tests"]["reason"]) == (FAILED, True)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("pytest.ini", "[pytest]\naddopts = --no-such-plugin"),
        ("conftest.py", "import not_installed"),
        ("test_b.py", "import not_installed"),
    ],
)
def test_pytest_that_cannot_start_is_red_only_for_the_change_that_broke_it(repo, run, path, content):
    repo.write("test_a.py", "def test_a(): pass")
    repo.backstop(PYTEST)
    assert run("--base", change(repo, path, content)).verdict == FAILED
    later = run("--base", change(repo, "README.md", "Hello"))
    assert (later.verdict, "on the base branch too" in later.reason) == (BLOCKED, True)


def test_another_file_that_cannot_be_imported_is_not_excused(repo, run):
    repo.write("test_a.py", "import not_installed")
    repo.backstop(PYTEST)
    assert run("--base", change(repo, "test_b.py", "syntax error")).verdict == FAILED


@pytest.mark.parametrize(
    ("failing_calls", "verdict", "calls"),
    [("0", GREEN, 1), ("1", GREEN, 3), ("1|2", BLOCKED, 2), ("1|3", FAILED, 3)],
    ids=["no-outage", "a-short-outage", "a-long-outage", "only-the-head-fails"],
)
def test_a_set_up_is_blamed_only_if_it_fails_before_and_after_the_base_works(
    repo, run, tmp_path, failing_calls, verdict, calls
):
    log = tmp_path / "calls"
    repo.backstop("true", f"setup = 'echo >> {log}; case $(($(wc -l < {log}))) in {failing_calls}) exit 1;; esac'")
    assert (run("--base", repo.commit()).verdict, len(log.read_text())) == (verdict, calls)


def test_a_script_check_is_red_when_the_change_deletes_what_it_imports(repo, run):
    repo.write("shop.py", "")
    for name, module in (("own", "shop"), ("other", "not_installed"), ("fine", "os")):
        script = f"import sys; sys.path.append('.'); import {module}"
        repo.check(name, id=name, type="deterministic", script=script)
    ran = run("--base", change(repo, "shop.py", None))
    assert ran.outcomes == {"check/own": "FAIL", "check/other": "BLOCKED_DEPENDENCY", "check/fine": "PASS"}


def test_a_script_check_that_fails_on_the_base_too_is_blocked(repo, run):
    repo.check("Has refunds", type="deterministic", script="assert 0")
    assert run("--base", repo.commit()).verdict == BLOCKED
