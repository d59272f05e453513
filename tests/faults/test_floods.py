"""Far too much, under a cap on memory."""

import resource
from functools import partial

import pytest

from tests.launcher import launch
from tests.support import FAILED, GAP, IMAGE, Ran, case, clean_env

CAP = partial(resource.setrlimit, resource.RLIMIT_DATA, (500_000_000,) * 2)


@pytest.mark.parametrize(
    ("agent", "tests", "verdict", "message"),
    [
        pytest.param("head -c 1G /dev/zero", "true", GAP, "longer than 2,000,000 bytes", id="a-reply-of-1-GB"),
        pytest.param("truncate -s 1G out", "true", GAP, "more than 50,000,000 bytes", id="a-file-of-1-GB"),
        pytest.param("seq 100000 | xargs touch", "true", GAP, "more than 5,000 files", id="100000-files"),
        pytest.param("touch out", "yes", FAILED, "their timeout of 5 s", id="an-endless-test-log"),
    ],
)
def test_it_ends_with_a_clear_message(repo, home, sandbox, agent, tests, verdict, message):
    repo.skill(case("file_exists: out"))
    backstop = f"[[backstop]]\nimage = '{IMAGE}'\nrun = '{tests}'\ntimeout = {5 if tests == 'yes' else 100}"
    repo.command_agent(agent, f"[sandbox]\nimage = '{IMAGE}'\n{backstop}")
    args = ["run", str(repo.path), "--sandbox", sandbox, "--no-baseline", "--out", "run"]

    ran = Ran(*launch(args, clean_env(home), home, 400, CAP), home / "run")

    assert (ran.verdict, message in ran.out, ran.err) == (verdict, True, ""), ran.out
