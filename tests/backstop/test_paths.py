"""Suites in subfolders, the paths that decide whether they run, and what a long one shows."""

import pytest

from mergejudge.backstop import activity
from mergejudge.backstop.discovery import MAX_DETECTED
from tests.support import FAILED, GAP, GREEN

CONFIG = """
[[backstop]]
name = "api"
dir = "services/api"
paths = ["shared/", "!*.md"]
setup = "pwd > ~/folder; ls ../../libs/log ../.."
run = "grep -q services/api ~/folder; sh ../../test.sh"

[[backstop]]
name = "web"
paths = ["web/**"]
run = "python -m pytest web"
"""


@pytest.fixture
def base(repo):
    repo.configure(CONFIG)
    repo.write("test.sh", "python -m pytest")
    repo.write("services/api/test_api.py", "def test_limit():\n    assert open('../../shared/limit').read() == '1'\n")
    repo.write("web/test_web.py", "def test_page(): pass")
    for name in ("shared/limit", "uv.lock", "README.md", "schemas/order.json", "services/api/notes.md"):
        repo.write(name, "1")
    repo.write("libs/log/level", "1")
    repo.link("web/schemas", "../schemas")
    return repo.commit()


@pytest.mark.parametrize(
    ("changed", "suites"),
    [
        ("services/api/app.py", ["api"]),
        ("shared/other", ["api"]),
        ("test.sh", ["api"]),
        ("web/page.html", ["web"]),
        ("schemas/order.json", ["web"]),
        ("uv.lock", ["api", "web"]),
        ("conftest.py", ["api", "web"]),
        ("services/conftest.py", ["api"]),
        ("web/conftest.py", ["web"]),
        ("libs/log/level", ["api"]),
        ("libs/log/notes.md", []),
        ("mergejudge.toml", ["api", "web"]),
        ("services/api/notes.md", []),
        ("README.md", []),
    ],
)
def test_a_change_runs_the_suites_that_it_can_affect_and_lists_the_others(repo, base, run, changed, suites):
    with (repo.path / changed).open("a") as file:
        file.write("\n")
    repo.commit()
    ran = run("--base", base)
    assert ran.verdict == GREEN
    assert [name for name in ("api", "web") if f"backstop/{name}" in ran.steps] == suites
    assert [name for name in ("api", "web") if f"Skipped backstop/{name}" not in ran.text("summary.md")] == suites


def test_a_failure_in_a_subfolder_is_named_from_the_root(repo, base, run):
    repo.write("shared/limit", "2")
    repo.commit()
    ran = run("--base", base)
    assert ran.verdict == FAILED
    assert "broken by this change: services/api/test_api.py::test_limit" in ran.out


def test_a_deleted_file_counts_as_touched(repo, base, run):
    repo.write("shared/other", "")
    (repo.path / "shared/limit").rename(repo.path / "web/limit")
    repo.commit()
    assert run("--base", base).outcomes["backstop/api"] == "FAIL"


@pytest.mark.parametrize("args", [(), ("--all", "--base", "HEAD~1"), ("--base", "HEAD")])
def test_every_suite_runs_where_there_is_no_change_to_go_by(repo, base, run, args):
    repo.write("README.md", "2")
    repo.commit()
    assert set(run(*args).steps) == {"backstop/api", "backstop/web"}


def test_a_mistyped_pattern_does_not_switch_a_suite_off(repo, base, run):
    repo.configure(CONFIG.replace("shared/", "shraed/"))
    base = repo.commit()
    repo.write("shared/limit", "2")
    repo.commit()
    ran = run("--base", base)
    assert (ran.verdict, "shraed/ in its paths matches no file" in ran.out) == (FAILED, True)


def test_a_junit_file_is_found_from_the_suites_folder(repo, run):
    repo.write("my api/test_api.py", "def test_one(): pass")
    repo.backstop("python -m pytest --junitxml=out/r.xml", "dir = './my api/'\njunit = 'out/r.xml'")
    assert run().steps["backstop/tests"]["reason"] == "1 passed, 0 failed, 0 skipped"


def test_a_folder_that_does_not_exist_is_named(repo, run):
    repo.backstop("true", "dir = 'apu'")
    ran = run()
    assert (ran.verdict, "there is no folder apu" in ran.reason) == (GAP, True)


def _report_quickly():
    activity.FIRST_REPORT_SECONDS = activity.REPORT_SECONDS = 0.3


def test_a_long_suite_shows_its_step_and_its_last_line(repo, run, sandbox):
    repo.backstop("echo first; echo '##[error] 3 of 9'; sleep 2", "setup = 'echo Fetching; sleep 2'")
    lines = [
        line for line in run(prepare=_report_quickly, sandbox=sandbox).out.split("\n") if line.startswith("running")
    ]
    assert {"running the set-up | Fetching", "running the tests | ## [error] 3 of 9"} <= {
        line.partition("): ")[2] for line in lines
    }


def test_suites_past_the_limit_are_a_gap(repo, cli):
    for number in range(MAX_DETECTED + 1):
        repo.write(f"module{number:02}/go.mod", f"module example.com/m{number}")
        repo.write(f"module{number:02}/a_test.go", "package a")
    assert "go-module30 did not run" in next(
        line for line in cli("list", repo.path).out.split("\n") if line.startswith("gap")
    )


@pytest.mark.go
@pytest.mark.slow
def test_a_suite_in_a_renamed_folder_is_compared_with_its_old_self(repo, run):
    repo.write("api/go.mod", "module example.com/api\ngo 1.20")
    repo.write("api/a.go", "package a\nconst Limit = 1")
    repo.write("api/a_test.go", 'package a\nimport "testing"\nfunc TestA(t *testing.T) { if Limit != 1 { t.Fail() } }')
    base = repo.commit()
    repo.git("mv", "api", "server")
    repo.commit()
    assert run("--base", base).steps["backstop/go-server"]["reason"] == "1 passed, 0 failed, 0 skipped"
