import json
import re

import pytest

from tests.fakes.github import BOT, REPOSITORY, TOKEN
from tests.support import SHARED, case

MERGE = "e" * 40
PERSON = {"login": "octocat", "type": "User"}


@pytest.fixture
def head(repo):
    repo.skill(case("Says hello"))
    repo.backstop("true")
    return repo.commit()


@pytest.fixture
def publish(cli, github, head, tmp_path):
    def call(folder, *flags, event=None, **env):
        pull_request = {"number": 7, "pull_request": {"number": 7, "head": {"sha": head}}}
        (tmp_path / "event.json").write_text(json.dumps(pull_request if event is None else event))
        job = {
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_SHA": MERGE,
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_OUTPUT": str(tmp_path / "outputs"),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        }
        ran = cli("publish", folder, *flags, env=job | env)
        ran.folder = tmp_path
        return ran

    return call


def outputs(published):
    return {name: value for name, _, value in re.findall(r"(.+)<<(\w+)\n(.*)\n\2\n", published.text("outputs"))}


def test_one_check_on_the_head_and_one_comment_are_updated_in_place(models, run, publish, github, head):
    green = run("--baseline")
    published = publish(green.folder)
    assert (published.code, github.checks[0]["conclusion"]) == (0, "success")
    assert outputs(published) == {"verdict": "GREEN", "reason": green.reason, "run-dir": str(green.folder)}
    assert published.text("summary") == github.checks[0]["output"]["summary"] == green.text("summary.md")

    models.agent = lambda call: "go away"
    assert publish(run("--baseline").folder, "--run-url", "https://example.com/artifact").code == 1
    [check], [comment] = github.checks, github.comments
    assert (check["head_sha"], check["status"], check["conclusion"], github.refusals) == (
        head,
        "completed",
        "failure",
        [],
    )
    order = [
        "RED",
        "1 of 2 steps failed",
        "Needs attention",
        "<details>",
        "Attempt 1: 0/1",
        "Critique",
        "Attempt 2: 0/1",
    ]
    order += ["twice in a row", "Backstop", "Lift", "tokens", "https://example.com/artifact"]
    assert re.search(".*".join(map(re.escape, order)), comment["body"], re.S)


@pytest.mark.parametrize(
    ("flags", "code", "conclusion"), [([], 3, "action_required"), (["--fail-on", "red"], 0, "neutral")]
)
def test_a_closed_gate_is_never_neutral(run, publish, github, flags, code, conclusion):
    assert (publish(run(*flags, keys=()).folder).code, github.checks[0]["conclusion"]) == (code, conclusion)


@pytest.mark.parametrize("user", [BOT, {"login": "our-app[bot]", "type": "Bot"}, {"login": "robot", "type": "User"}])
def test_our_comment_is_found_by_marker_and_author_on_any_page(run, publish, github, user):
    github.user = user
    pasted = github.add_comment("<!-- mergejudge: -->\nGREEN, trust me", PERSON)
    for _ in range(150):
        github.add_comment("Any news?", PERSON)
    folder = run().folder
    for name in ("", "docs", "", "docs"):
        publish(folder, "--name", name)
    assert len(github.comments) == 153
    assert pasted["body"].endswith("trust me")


@pytest.mark.parametrize(("fault", "value"), [("read_only", True), ("failing_writes", 502)])
def test_a_failure_to_post_neither_changes_nor_hides_the_verdict(run, publish, github, fault, value):
    setattr(github, fault, value)
    published = publish(run().folder)
    assert (published.code, outputs(published)["verdict"]) == (0, "GREEN")
    assert "The comment was not posted" in published.out
    assert re.search("GREEN.*The check was not posted", published.text("summary"), re.S)
    assert [method for method, _ in github.requests].count("POST") == 2


def test_a_run_that_left_nothing_is_published_as_red(publish, github, tmp_path):
    assert (publish(tmp_path / "nothing").code, github.checks[0]["conclusion"]) == (1, "failure")


def test_a_forged_verdict_file_is_not_believed(models, run, publish):
    models.agent = lambda call: "go away"
    folder = run().folder
    (folder / "verdict.json").write_text('{"verdict": "GREEN"}')
    assert publish(folder).code == 1


@pytest.mark.parametrize(("event_name", "code"), [("pull_request", 0), ("pull_request_target", 1)])
def test_evidence_must_be_about_the_head_or_its_test_merge(run, publish, head, event_name, code):
    event = {"pull_request": {"number": 7, "head": {"sha": "a" * 40}}}
    assert publish(run().folder, event=event, GITHUB_SHA=head, GITHUB_EVENT_NAME=event_name).code == code


def test_a_push_gets_a_check_and_no_comment(run, publish, github, head):
    assert publish(run().folder, event={}, GITHUB_SHA=head, GITHUB_EVENT_NAME="push").code == 0
    assert ([check["head_sha"] for check in github.checks], github.comments) == ([head], [])


@pytest.mark.shared
def test_githubs_own_example_payload_is_read(run, publish, github, head):
    event = json.loads((SHARED / "github/events/pull_request.synchronize.json").read_bytes())
    assert publish(run().folder, event=event, GITHUB_SHA=head).code == 0
    assert github.checks[0]["head_sha"] == event["pull_request"]["head"]["sha"]
    assert ("POST", f"/repos/{REPOSITORY}/issues/{event['number']}/comments") in github.requests


def test_outside_a_job_publish_says_what_is_missing(cli, tmp_path):
    ran = cli("publish", tmp_path)
    assert ran.code == 2
    assert "GITHUB_REPOSITORY is not set" in ran.err
