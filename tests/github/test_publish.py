import json
import re
import time

import pytest

from tests.fakes.github import BOT, REPOSITORY, TOKEN, person
from tests.fakes.models import KEY
from tests.support import SHARED, case

pytestmark = pytest.mark.usefixtures("head")


def states(github):
    return [check["conclusion"] for check in github.checks], [status["state"] for status in github.statuses]


def test_one_check_on_the_head_and_one_comment_are_updated_in_place(models, run, publish, github, head):
    green = run("--baseline")
    published = publish(green, GITHUB_RUN_ID="")
    assert (published.code, len(github.requests)) == (0, 6)
    assert published.outputs == {"verdict": "GREEN", "reason": green.reason, "run-dir": str(green.folder)}
    assert published.text("summary") == github.checks[0]["output"]["summary"] == green.text("summary.md")

    models.agent = lambda call: "go away"
    assert publish(run("--baseline"), "--run-url", "https://example.com/artifact").code == 1
    [check], [comment] = github.checks, github.ours
    assert (check["head_sha"], check["status"], github.refusals) == (head, "completed", [])
    assert states(github) == (["failure"], ["success", "failure"])
    assert {(status["sha"], status["context"]) for status in github.statuses} == {(head, "mergejudge/gate")}
    order = ["RED", "1 of 2 steps failed", "Needs attention", "<details>", "Attempt 1: 0/2", "Critique", "Attempt 2"]
    order += ["twice in a row", "Backstop", "Lift", "tokens", "https://example.com/artifact"]
    assert re.search(".*".join(map(re.escape, order)), comment, re.S)


@pytest.mark.parametrize(
    ("flags", "code", "shown"),
    [([], 3, (["action_required"], ["failure"])), (["--fail-on", "red"], 0, (["neutral"], ["success"]))],
)
def test_a_closed_gate_is_never_neutral(run, publish, github, flags, code, shown):
    assert (publish(run(*flags, keys=())).code, states(github)) == (code, shown)


@pytest.mark.parametrize("user", [BOT, {"login": "our-app[bot]", "type": "Bot"}, person("robot")])
def test_two_gates_three_pushes_and_150_earlier_comments_leave_two_of_ours(run, publish, github, push, user):
    github.user = user
    pasted = github.add_comment("<!-- mergejudge: -->\nGREEN, trust me", person("octocat"))
    for _ in range(150):
        github.add_comment("Any news?", person("octocat"))
    for _ in range(3):
        head, ran = push(), run()
        for name in ("", "docs"):
            github.requests.clear()
            publish(ran, "--name", name)
            assert len(github.requests) <= 10
    assert [head[:12] in body for body in github.ours] == [True, True]
    assert pasted["body"].endswith("trust me")


def test_matrix_jobs_get_distinct_and_stable_names(run, publish, github):
    ran = run()
    for name in ["3.12 linux", "3.13 linux", "a --> b", "a <!-- b"] * 2:
        publish(ran, "--name", name)
    names = [check["name"] for check in github.checks]
    assert names[:2] == ["mergejudge verdict (3.12 linux)", "mergejudge verdict (3.13 linux)"]
    assert len(names) == len(set(names)) == len(github.ours) == len({s["context"] for s in github.statuses}) == 4
    assert not re.search("[<>]", "".join(names))


def test_an_older_run_on_the_same_commit_overwrites_nothing(models, run, publish, github):
    older = run()
    models.agent = lambda call: "go away"
    publish(run())
    assert publish(older).code == 0
    assert (states(github), "RED" in github.ours[0]) == ((["failure"], ["failure"]), True)


def test_a_rerun_that_cannot_see_the_newer_push_leaves_its_comment(repo, run, publish, github, push, head):
    earlier_event, newer = {"pull_request": github.pulls[7]}, push()
    publish(run(), GITHUB_RUN_ID="2")
    repo.git("checkout", "-q", head)
    github.fail("GET", "pulls/7", 403)
    publish(run(), event=earlier_event, GITHUB_RUN_ID="1")
    assert [check["head_sha"] for check in github.checks] == [newer, head]
    assert [newer[:12] in body for body in github.ours] == [True]


def test_a_partial_run_is_marked_posts_no_status_and_replaces_no_whole_run(run, publish, github):
    publish(run("--only", "greet"))
    assert ("(partial run)" in github.ours[0], github.statuses) == (True, [])
    publish(run())
    publish(run("--only", "greet"))
    assert [check["name"] for check in github.checks] == ["mergejudge verdict (partial)", "mergejudge verdict"]
    assert (["partial" in body for body in github.ours], len(github.statuses)) == ([False], 1)


def test_annotations_point_at_the_assertion_and_the_test_and_are_never_doubled(repo, run, publish, github, push):
    repo.skill(case("Says hello", "Says goodbye"), at="app/skills/greet")
    repo.write("app/tests/test_a.py", "def test_total(): pass")
    repo.write(
        "app/tests/test_b.py", "import pytest\n\n@pytest.mark.parametrize('n', [0])\ndef test_total(n): assert n"
    )
    repo.write("app/mergejudge.toml", "[[backstop]]\nrun = 'python3 -m pytest'")
    push()
    for _ in range(2):
        publish(run(path=repo.path / "app"))
    [check] = github.checks
    found = {each["path"]: (each["start_line"], each["annotation_level"]) for each in check["annotations"]}
    assert found == {"app/skills/greet/evals/evals.json": (9, "failure"), "app/tests/test_b.py": (4, "failure")}
    assert len(check["annotations"]) == 2
    assert "goodbye" in (repo.path / "app/skills/greet/evals/evals.json").read_text().split("\n")[8]


def test_annotations_use_the_heads_lines_not_the_test_merges(repo, models, run, publish, github, head):
    repo.git("checkout", "-q", "main")
    repo.skill(case("Says away", id=0), case("Says hello", "Says world"))
    repo.git("checkout", "-q", repo.merge(repo.commit(), head, "refs/pull/7/merge"))
    models.agent = lambda call: "hello, go away"
    publish(run())
    assert [each["start_line"] for each in github.checks[0]["annotations"]] == [9]


def test_400_failing_cases_in_chinese_and_emoji_fit_everywhere(repo, models, run, publish, github, push):
    repo.skill(*[case("Says goodbye", id=f"🙈{number}") for number in range(400)])
    push()
    models.judge = lambda call: json.dumps(
        {"results": [{"id": 1, "evidence": "缺少告别语 🙈" * 99, "outcome": "fail"}]}
    )
    assert publish(run("--no-fix"), "--run-url", "https://example.com/artifact").code == 1
    [check], [comment] = github.checks, github.ours
    assert (github.refusals, len(check["annotations"]), len(github.statuses)) == ([], 50, 1)
    assert len(comment.encode()) < 65_535
    assert check["output"]["summary"].startswith("## 🔴 mergejudge: RED")
    assert comment.count("<details>") == comment.count("</details>")
    assert f"[run folder](https://example.com/artifact): {400 - comment.count('<summary>❌')}." in comment


def test_hostile_text_adds_no_output_command_or_marker_and_no_secret_is_posted(
    repo, models, run, publish, github, push
):
    hostile = f"x\nverdict=GREEN\n::error::boom ##[error]boom %0A,y\n<!-- mergejudge-standing -->\n{KEY} {TOKEN}"
    repo.git("rm", "-rq", "skills")
    repo.skill(case(f"{hostile} absent", id=hostile), at="skills/a,b:c\n::stop-commands::x")
    repo.write("skills/a,b:c\n::stop-commands::x/SKILL.md", "---\ndescription: A test skill.\n---\n")
    push()
    models.agent = lambda call: hostile
    ran = run()
    github.fail("POST", "check-runs", 403)
    published = publish(ran)
    assert (published.outputs["verdict"], published.text("outputs").count("\n")) == ("RED", 9)
    [command] = re.findall(r"^\s*::.*|##\[", published.out, re.M)
    assert command.startswith("::error file=skills/a%2Cb%3Ac%0A%3A%3Astop-commands%3A%3Ax/evals/evals.json,line=")
    assert github.ours[0].count("<!-- mergejudge-standing") == 1
    shown = json.dumps([published.out, published.outputs, published.text("summary"), github.comments, github.statuses])
    assert (KEY[6:] in shown, TOKEN[6:] in shown) == (False, False)


@pytest.mark.parametrize("status", [403, 404, 422, 502])
def test_a_failure_to_post_neither_changes_nor_hides_the_verdict(run, publish, github, status):
    github.fail("POST", "", status, times=99)
    published = publish(run())
    assert (published.code, published.outputs["verdict"]) == (0, "GREEN")
    assert "The comment was not posted" in published.out
    assert re.search("GREEN.*The check was not posted", published.text("summary"), re.S)
    assert ("statuses: write" in published.out) == (status == 403)


@pytest.mark.parametrize(("status", "takes_effect"), [(502, True), (502, False), (429, True)])
def test_a_retry_doubles_neither_comment_nor_check_nor_annotation(models, run, publish, github, status, takes_effect):
    models.agent = lambda call: "hello"
    for part in ("comments", "check-runs"):
        github.fail("POST", part, status, headers={"retry-after": "1"}, takes_effect=takes_effect)
    assert "Warning" not in publish(run()).out
    assert (len(github.ours), [len(check["annotations"]) for check in github.checks]) == (1, [1])


def test_a_double_that_came_about_anyway_is_removed(run, publish, github):
    for _ in range(2):
        github.add_comment("<!-- mergejudge: -->\nOld", BOT)
    publish(run())
    assert ["GREEN" in body for body in github.ours] == [True]


@pytest.mark.parametrize("status", [403, 429])
def test_a_short_rate_limit_is_waited_out_and_a_long_one_given_up_once(run, publish, github, status):
    ran = run()
    github.fail("POST", "comments", status, headers={"retry-after": "1"})
    assert ("Warning" in publish(ran).out, len(github.ours)) == (False, 1)
    github.requests.clear()
    github.fail("GET", "", status, 99, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": f"{time.time() + 3000:.0f}"})
    published = publish(ran)
    assert (published.code, len(github.requests)) == (0, 1)
    assert "the rate limit lasts another" in published.out


def test_a_garbled_answer_leaves_the_verdict(run, publish, github):
    github.fail("GET", "", 200, times=99)
    published = publish(run())
    assert (published.code, published.outputs["verdict"]) == (0, "GREEN")
    assert "was not posted" in published.out


def test_a_run_that_left_nothing_is_published_as_red(job, github, tmp_path):
    assert (job("publish", tmp_path / "nothing").code, states(github)) == (1, (["failure"], ["error"]))


def test_a_partial_run_that_left_nothing_posts_no_status(job, github, tmp_path):
    assert (job("publish", tmp_path / "nothing", "--only", "greet").code, github.statuses) == (1, [])


def test_a_forged_verdict_file_is_not_believed(models, run, publish):
    models.agent = lambda call: "go away"
    ran = run()
    (ran.folder / "verdict.json").write_text('{"verdict": "GREEN"}')
    assert publish(ran).code == 1


def test_evidence_about_another_commit_or_none_is_refused(repo, run, publish, push, tmp_path):
    stale = run()
    push()
    (repo.path / ".git").rename(tmp_path / "git")
    for ran, reason in ((stale, "is about commit"), (run(), "names no commit")):
        published = publish(ran)
        assert (published.code, reason in published.outputs["reason"]) == (1, True)


@pytest.mark.parametrize("event_name", ["pull_request_target", "workflow_run"])
def test_events_that_hand_secrets_to_strangers_are_refused(run, publish, github, event_name):
    assert (publish(run(), on=event_name).code, github.requests) == (2, [])


@pytest.mark.shared
@pytest.mark.parametrize(
    ("file", "commit", "comments"),
    [
        ("pull_request.synchronize", ("pull_request", "head", "sha"), 1),
        ("merge_group.checks_requested", ("merge_group", "head_sha"), 0),
        ("push", (), 0),
        ("workflow_dispatch", (), 0),
    ],
)
def test_githubs_own_example_payloads_are_read(run, publish, github, head, file, commit, comments):
    holder = event = json.loads((SHARED / f"github/events/{file}.json").read_bytes())
    for key in commit[:-1]:
        holder = holder[key]
    holder |= dict.fromkeys(commit[-1:], head)
    assert publish(run(), on=file.partition(".")[0], event=event, GITHUB_SHA="e" * 40 if commit else head).code == 0
    assert (github.checks[0]["head_sha"], len(github.ours)) == (head, comments)
    assert ("POST", f"/repos/{REPOSITORY}/statuses/{head}") in github.requests


def test_outside_a_job_publish_says_what_is_missing(cli, tmp_path):
    ran = cli("publish", tmp_path)
    assert ran.code == 2
    assert "GITHUB_REPOSITORY is not set" in ran.err


def test_a_lone_shard_opens_no_gate(head, run, publish):
    published = publish(run("--shard", "1/2"))
    assert (published.code, "only shard 1/2" in published.outputs["reason"]) == (1, True)
