import os
import signal
import subprocess
import sys

import pytest

from tests.support import COMMAND, GREEN, INCOMPLETE, Ran, case, clean_env, sleepers, wait_until


def start(repo, home, env, command=COMMAND):
    args = [*command, "run", repo.path, "--sandbox", "local", "--no-baseline", "--out", home / "run"]
    return subprocess.Popen(args, env=clean_env(home) | env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def ended(process, home):
    errors = process.communicate(timeout=60)[1].decode()
    return Ran(process.returncode, "", errors, home / "run")


def patched(line):
    return [
        sys.executable,
        "-c",
        f"import asyncio, os, mergejudge.cli.session as session\n{line}\nimport mergejudge.__main__",
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_finished_steps_and_is_red(repo, models, home, number):
    seconds = f"300.{os.getpid()}"
    repo.skill(case("Says hello"))
    repo.backstop(f"sleep {seconds}")
    process, log = start(repo, home, models.env("anthropic")), home / "run/qa/semantic-eval-run.log"
    wait_until(lambda: sleepers(seconds) and log.read_text())
    process.send_signal(number)
    process.send_signal(number)
    ran = ended(process, home)
    assert (ran.code, ran.verdict, ran.outcomes, ran.err) == (1, INCOMPLETE, {"greet/1": "PASS"}, "")
    assert sleepers(seconds) == []


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(
            "session.take_snapshot = lambda *_, **__: os.kill(os.getpid(), 15) or os.read(os.pipe()[0], 1)",
            id="planning",
        ),
        pytest.param(
            "async def stuck(*_):\n os.kill(os.getpid(), 15)\n while True:\n"
            "  try: await asyncio.sleep(9)\n  except asyncio.CancelledError: pass\nsession.execute = stuck",
            id="a-clean-up-that-hangs",
        ),
    ],
)
def test_a_signal_leaves_evidence_at_any_moment(repo, home, fault):
    repo.skill(case("Says hello"))
    ran = ended(start(repo, home, {}, patched(fault)), home)
    assert (ran.code, ran.verdict, "interrupted" in ran.reason) == (1, INCOMPLETE, True)


@pytest.mark.parametrize("where", ["take_snapshot", "execute"])
def test_a_crash_of_our_own_is_red_and_blames_no_author(repo, home, where):
    repo.skill(case("Says hello"))
    ran = ended(start(repo, home, {}, patched(f"session.{where} = lambda *_, **__: 1 / 0")), home)
    assert (ran.code, ran.verdict, ran.err) == (1, INCOMPLETE, "")
    assert "mergejudge itself failed" in ran.reason
    assert "ZeroDivisionError" in ran.text("crash.txt")


def test_a_reader_that_leaves_does_not_end_the_run(repo, home):
    repo.backstop("true")
    args = [*COMMAND, "run", repo.path, "--sandbox", "local", "--out", home / "run"]
    process = subprocess.Popen(args, env=clean_env(home), stdout=subprocess.PIPE)
    process.stdout.close()
    assert Ran(process.wait(60), "", "", home / "run").verdict == GREEN


def test_a_terminal_that_knows_only_ascii_does_not_end_the_run(repo, models, home):
    repo.skill(case("Says hello", id="grüße"))
    assert ended(start(repo, home, models.env("anthropic") | {"PYTHONIOENCODING": "ascii"}), home).verdict == GREEN
