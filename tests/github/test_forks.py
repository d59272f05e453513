import re

import pytest

from tests.fakes.github import person
from tests.support import BLOCKED, GREEN, IMAGE, case


@pytest.fixture
def head(push):
    return push(fork=True)


@pytest.fixture
def keyless(run, publish, github, base):
    def call():
        github.read_only = True
        published = publish(run("--base", base, "--all", keys=()), "--setup", '{"can_be_dispatched": true}')
        github.read_only = False
        return published

    return call


@pytest.fixture
def judged(run, publish, github, base):
    def call(*flags):
        inputs = {"pr": "7", "sha": github.pulls[7]["head"]["sha"]}
        return publish(run("--base", base, "--all", *flags), on="workflow_dispatch", event={"inputs": inputs})

    return call


@pytest.mark.parametrize("who", [{"fork": True}, {"author": "dependabot[bot]"}])
def test_with_no_key_and_no_writes_the_tests_run_and_the_summary_explains(push, keyless, github, who):
    head, published = push(**who), keyless()
    assert (published.code, github.checks, github.ours) == (3, [], [])
    summary = published.text("summary")
    assert re.search(f"YELLOW.*gh workflow run gate.yml --repo .*acme/shop -f pr=7 -f sha={head}", summary, re.S)
    assert "✅ **backstop/tests**" in summary
    assert published.out.count("Warning") == 1


@pytest.mark.parametrize(("reply", "verdict", "code"), [("hello world", "GREEN", 0), ("go away", "RED", 1)])
def test_a_keyless_rerun_takes_over_the_judged_verdict(models, head, keyless, judged, github, reply, verdict, code):
    models.agent = lambda call: reply
    assert judged().code == code
    assert [each["head_sha"] for each in github.checks] == [each["sha"] for each in github.statuses] == [head]
    assert f"mergejudge: {verdict}" in github.ours[0]
    again = keyless()
    assert (again.code, again.outputs["verdict"]) == (code, verdict)
    assert re.search(f"{verdict}.*reports the verdict of the run that had one", again.text("summary"), re.S)


def test_nothing_is_taken_over_from_another_commit_a_partial_run_or_a_comment(head, push, keyless, judged, github):
    judged()
    newer = push(fork=True)
    judged("--only", "greet")
    github.add_comment(github.checks[0]["output"]["text"], github.user)
    github.checks.append({**github.checks[0], "id": 99, "head_sha": newer})
    assert keyless().code == 3


def test_what_the_keyless_run_finds_itself_still_counts(repo, head, run, publish, judged):
    judged()
    repo.skill(case("Says hello"))
    assert publish(run("--base", head, keys=())).outputs["verdict"] == "YELLOW"
    repo.backstop("false")
    assert publish(run(keys=())).outputs["verdict"] == "RED"


def test_the_judged_runs_yellow_can_be_accepted(models, head, keyless, judged, github):
    models.agent = lambda call: "hello world" if call.retrying else "nothing"
    line = re.search(r"/mergejudge accept \w+", judged().text("summary"))[0]
    waiting = keyless()
    assert (waiting.code, line in waiting.text("summary")) == (3, True)
    github.add_comment(f"{line} Noise.", person("maintainer"))
    assert keyless().code == 0


def test_untrusted_code_is_refused_the_local_sandbox(run):
    ran = run("--untrusted")
    assert (ran.code, "Use the docker sandbox" in ran.err) == (2, True)


@pytest.mark.engine
def test_untrusted_code_gets_no_variable(repo, run):
    repo.skill(case("contains_text: seen:unset"))
    repo.command_agent("echo ${DEPLOY_KEY:-unset} > seen", f"[sandbox]\nimage = '{IMAGE}'")
    ran = run("--untrusted", "--pass-env", "DEPLOY_KEY", env={"DEPLOY_KEY": "dummy-secret"}, sandbox="docker")
    assert ran.verdict == GREEN
    assert "no variable was passed in" in ran.out


def test_a_keyless_run_that_may_write_never_replaces_the_judged_one(models, push, run, publish, github):
    models.agent = lambda call: "go away"
    push(author="dependabot[bot]")
    begun_first = run()
    publish(run(keys=()))
    publish(begun_first, on="workflow_dispatch", event={"inputs": {"pr": "7"}})
    github.fail("GET", "check-runs", 404)
    assert publish(run("--fail-on", "red", keys=())).code == 3, "what cannot be read opens nothing"
    assert (publish(run(keys=())).code, github.statuses[-1]["state"], "RED" in github.ours[0]) == (1, "failure", True)


def test_a_case_that_fails_without_its_variable_is_blocked(models, head, run):
    models.agent = lambda call: "Please log in"
    ran = run("--pass-env", "DEPLOY_KEY")
    assert (ran.verdict, "lacked DEPLOY_KEY" in ran.reason) == (BLOCKED, True)
