import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import COMMAND, FAILED, GREEN, INCOMPLETE, PROJECT, case, clean_env


def test_a_passing_skill_is_green_with_no_configuration(repo, models, run, provider):
    repo.skill(case("Says hello", "Says world"))
    commit = repo.commit()
    ran = run("--baseline", keys=[provider])
    assert (ran.code, ran.verdict, models.refusals) == (0, GREEN, [])
    assert ran.json("verdict.json")["commit"] == commit
    assert re.search(
        r"GREEN: 1 of 1 step passed.*lift \+100 points.*6,600 tokens in 6 model calls, cost \$", ran.out, re.S
    )
    assert "\x1b" not in ran.out
    grading = ran.task_file("with_skill/grading.json")
    assert grading["assertion_results"] == grading["expectations"]
    assert grading["summary"] == {"passed": 2, "failed": 0, "unknown": 0, "total": 2, "pass_rate": 1}
    assert ran.task_file("baseline/grading.json")["summary"]["passed"] == 0


def test_one_failing_case_is_red_everywhere(repo, run):
    repo.skill(case("Says hello"), case("Says goodbye", id=2))
    ran = run()
    assert (ran.code, ran.verdict) == (1, FAILED)
    assert "RED: 1 of 2 steps failed: greet/2" in ran.out
    assert "Next: " in ran.out
    assert ran.text("summary.md").startswith("## 🔴 mergejudge: RED")


def test_nothing_to_evaluate_is_red(run):
    ran = run()
    assert (ran.code, ran.verdict) == (1, INCOMPLETE)
    assert "no evals and no tests were found" in ran.reason


def test_only_narrows_a_run_and_must_match_something(repo, run):
    repo.skill(case("Says hello"), case("Says goodbye", id=2))
    repo.backstop("true")
    narrowed = run("--only", "*/1")
    assert (narrowed.verdict, set(narrowed.steps)) == (GREEN, {"greet/1", "backstop/tests"})
    assert "Partial run" in narrowed.text("summary.md")
    mistyped = run("--only", "gret/*")
    assert mistyped.verdict == INCOMPLETE
    assert "--only gret/* matches nothing" in mistyped.reason


def test_waived_cases_do_not_run_and_every_report_lists_them(repo, models, run, cli):
    repo.skill(case("Says hello"), case("Says goodbye", id=2))
    repo.configure("[[waive]]\ncases = ['gre*/2', 'gone/1']\nreason = 'Needs a paid cluster.'")
    ran = run()
    assert (ran.verdict, len(models.agent_calls)) == (GREEN, 1)
    for shown in (ran.out, ran.text("summary.md"), cli("list", repo.path).out):
        assert re.search(r"greet/2.*Needs a paid cluster", shown)
        assert "gone/1 matches no case" in shown
    repo.configure("[[waive]]\ncases = ['*']\nreason = 'All of it.'")
    assert run().verdict == INCOMPLETE


@pytest.mark.parametrize(
    ("assertion", "tests", "fail_on", "code"),
    [
        pytest.param(None, "true", "red", 0, id="red-opens-a-yellow"),
        pytest.param("Says hello", "no-such-tool", "red", 3, id="but-not-when-the-backstop-did-not-run"),
        pytest.param("Says goodbye", "true", "red", 1, id="and-never-a-red"),
        pytest.param("Says goodbye", "true", "never", 0, id="never-only-reports"),
    ],
)
def test_fail_on_changes_the_exit_code_and_not_the_verdict(repo, run, cli, assertion, tests, fail_on, code):
    repo.skill(case(assertion))
    repo.backstop(tests)
    ran = run("--fail-on", fail_on)
    assert (ran.code, cli("verdict", ran.folder).code) == (code, code)
    assert ran.verdict != GREEN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agent]\n\nmodle = 'x'", ":3: Unknown key 'agent.modle'. The nearest is 'model'"),
        (
            "[[backstop]]\nrun = 'a'\n[[backstop]]\nname = 'b'\nrnu = 'b'",
            ":5: Unknown key 'backstop.rnu'. The nearest is 'run'",
        ),
        ("[skills.greet]\nimgae = 'x'", ":2: Unknown key 'skills.greet.imgae'. The nearest is 'image'"),
        ("[gate]\nhealed = 'green'", ":2: Unknown key 'gate.healed'"),
        (
            "[judge]\nmodels = ['local:some/model']",
            ":2: Bad value for 'judge.models': a local: model can be named only",
        ),
        ("[agent]\nkind = 'command'", ":1: Bad value for 'agent': kind = \"command\" needs the key command"),
        ("[backstop]\nrun = 'a'", ":1: 'backstop' is a list of tables. Write [[backstop]]"),
        ("[[waive]]\ncases = ['a']", ":1: The key 'waive.reason' is missing"),
        ("[fix]\nmax_attempts = three", ":2: Not valid TOML"),
    ],
)
def test_a_mistake_in_the_configuration_is_red_with_line_cause_and_fix(repo, run, text, message):
    repo.skill(case("Says hello"))
    repo.configure(text)
    ran = run()
    assert (ran.code, ran.verdict) == (1, INCOMPLETE)
    assert f"mergejudge.toml{message}" in ran.out


def test_the_manuals_configuration_loads(repo, cli):
    manual = (PROJECT / "docs/configuration.md").read_text()
    repo.configure(re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    repo.write("data/tickets.csv", "subject,body,label\nHello,A refund please.,billing")
    repo.write("support/classify.py", "def answer(row): ...")
    assert cli("list", repo.path).code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agent-model", "gpt-6"], "is not PROVIDER:NAME"),
        (["--judge-model", "openai:a"] * 10, "at most 9 judges"),
        (["--checks-from-pr", "gate"], "needs --goal-file"),
        (["--agent", "command"], "needs a command"),
        (["--backstop-junit", "a.xml"], "needs --backstop-result"),
        (["--pass-env", "A=secret"], "not its value"),
    ],
)
def test_wrong_usage_exits_with_2(repo, run, flags, message):
    repo.skill(case("a"))
    ran = run(*flags)
    assert ran.code == 2
    assert message in ran.err


def test_a_run_folder_is_written_once(repo, cli, home):
    (home / "notes.txt").write_text("mine")
    ran = cli("run", repo.path, "--out", home)
    assert (ran.code, [path.name for path in home.iterdir()]) == (2, ["notes.txt"])
    assert "is not empty" in ran.err


def test_a_terminal_gets_live_progress_and_colour(repo, models, home):
    repo.skill(case("Says hello"))
    ours, theirs = pty.openpty()
    env = clean_env(home) | models.env("anthropic") | {"TERM": "xterm"}
    command = [*COMMAND, "run", repo.path, "--sandbox", "local", "--out", home / "run"]
    screen = b""
    with subprocess.Popen(command, stdout=theirs, env=env), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert b"0/1 done; running greet/1" in screen
    assert b"\x1b[1;32mGREEN" in screen


@pytest.mark.parametrize("word", ["list", "--help"])
def test_list_and_help_import_no_sdk(repo, home, word):
    repo.skill(case("Says hello"))
    command = [sys.executable, "-X", "importtime", "-m", "mergejudge", word]
    done = subprocess.run(command, cwd=repo.path, env=clean_env(home), capture_output=True, text=True, check=True)
    assert not re.findall(r"\| +(anthropic|openai|docker|github|mistralrs|dotenv|packaging)$", done.stderr, re.M)
