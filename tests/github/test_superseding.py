"""An edit or a push starts a newer run, which may cancel this one."""

import pytest

RUN = 50  # ours


@pytest.fixture
def event(github, head):
    """As it was when our run started."""
    return {"event": {"pull_request": github.pulls[7]}, "GITHUB_RUN_ID": str(RUN)}


@pytest.fixture
def cancelled(job, event, tmp_path):
    return lambda *flags: job("publish", tmp_path / "nothing", *flags, **event)


@pytest.fixture
def start(github, head):
    def call(id_=RUN + 1, status="pending", file="gate.yml"):
        started = {"id": id_, "file": file, "event": "pull_request", "head_sha": head, "status": status}
        github.runs.append(started | {"pull_requests": []})

    return call


def writes(github):
    return [path for method, path in github.requests if method != "GET"]


def states(github):
    return [status["state"] for status in github.statuses]


@pytest.mark.parametrize("may_list_runs", [True, False])
@pytest.mark.parametrize("edit", [{"title": "Better"}, {"body": "Longer"}, {"base": {"ref": "next"}}])
def test_a_run_that_an_edit_cancelled_posts_nothing_and_does_not_pass(github, cancelled, start, edit, may_list_runs):
    github.edit_pull(**edit)
    start()
    github.fail("GET", "/actions/", 403, times=0 if may_list_runs else 9)
    published = cancelled()
    assert (published.code, writes(github)) == (1, [])
    assert (
        published.text("summary") == "This run was superseded by a newer run on this commit, so it posts no verdict.\n"
    )


def test_a_run_on_an_earlier_push_posts_nothing(run, publish, github, push, event, cancelled):
    finished = run()
    push()
    published = publish(finished, **event)
    assert (published.code, cancelled().code, writes(github)) == (0, 1, [])
    assert all(each in published.text("summary") for each in ("superseded by a newer push", "GREEN"))


def test_a_pass_against_the_old_base_is_not_posted(run, publish, github, event, start):
    github.edit_pull(base={"ref": "next"})
    start(status="in_progress")
    assert (publish(run(), **event).code, writes(github)) == (3, [])


def test_a_rerun_of_an_older_pass_does_not_turn_the_job_green_over_a_newer_failure(
    models, run, publish, github, event, start
):
    passed = run()
    github.edit_pull(body="Another promise.")
    start(status="completed")
    assert publish(passed, **event).code == 0
    models.agent = lambda call: "go away"
    publish(run(), GITHUB_RUN_ID=str(RUN + 1))
    assert publish(passed, **event).code == 3


def test_the_run_of_another_pull_request_on_this_commit_supersedes_nothing(run, publish, github, event, start):
    github.edit_pull(labels=[{"name": "ready"}])
    start(status="in_progress")
    github.runs[-1]["pull_requests"] = [{"number": 8, "url": f"{github.api_url}/repos/acme/shop/pulls/8"}]
    assert (publish(run(), **event).code, states(github)) == (0, ["success"])


@pytest.mark.parametrize("may_list_runs", [True, False])
def test_a_rerun_of_an_older_run_leaves_the_newer_ones_verdict(
    models, run, publish, github, event, start, cancelled, may_list_runs
):
    github.edit_pull(title="Better")
    start(status="completed")
    publish(run(), GITHUB_RUN_ID=str(RUN + 1))
    github.fail("GET", "/actions/", 403, times=0 if may_list_runs else 9)
    models.agent = lambda call: "go away"
    assert (cancelled().code, publish(run(), **event).code, states(github)) == (1, 1, ["success"])


@pytest.mark.parametrize("other", [{"status": "completed"}, {"id_": RUN - 1}, {"file": "tests.yml"}])
def test_a_cancelled_run_that_no_other_will_replace_is_red(github, cancelled, start, other):
    github.edit_pull(title="Better")
    start(**other)
    assert (cancelled().code, states(github), "RED" in github.ours[0]) == (1, ["error"], True)


@pytest.mark.parametrize("unreadable", ["/actions/", "/pulls/7"])
def test_in_doubt_it_posts(github, cancelled, start, unreadable):
    start()
    github.fail("GET", unreadable, 403, times=9)
    assert (cancelled().code, states(github)) == (1, ["error"])


def test_an_earlier_pass_does_not_outlive_a_superseded_run(run, publish, github, cancelled, start):
    publish(run(), GITHUB_RUN_ID=str(RUN - 1))
    github.edit_pull(base={"ref": "next"})
    start()
    cancelled("--only", "greet")
    cancelled("--name", "docs")
    assert states(github) == ["success"]
    cancelled()
    assert (states(github), ["GREEN" in body for body in github.ours]) == (["success", "pending"], [True])
