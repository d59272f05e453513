from pathlib import Path

import pytest

from tests.fakes.github import TOKEN
from tests.support import GREEN, WEAKENED, case


@pytest.fixture
def history(repo, base, push):
    """The pull request drops an assertion; meanwhile main has gained a skill."""
    repo.skill(case("Says hello"))
    push()
    head = push(fork=True)
    repo.git("checkout", "-q", "main")
    repo.skill(case("Says hello"), at="skills/later")
    tip = repo.commit()
    return {"fork_point": base, "head": head, "tip": tip, "merge": repo.merge(tip, head, "refs/pull/7/merge")}


@pytest.fixture
def fetch(repo, job, history, tmp_path):
    def call(checked_out, *flags, sha=None, **options):
        workspace = repo.shallow_clone(history[checked_out], tmp_path / "workspace")
        options = {"GITHUB_SHA": history[sha or checked_out], **options}
        return job("fetch", tmp_path / "scratch", "--path", workspace.path, *flags, **options)

    return call


@pytest.fixture
def judge(run):
    def call(fetched):
        found = fetched.outputs
        return run(
            "--base", found["base"], path=found["root"], env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": found["objects"]}
        )

    return call


def dispatch(**inputs):
    return {"on": "workflow_dispatch", "event": {"inputs": inputs}}


@pytest.mark.parametrize(
    ("checked_out", "judged", "against"),
    [("merge", "merge", "tip"), ("head", "head", "fork_point"), ("tip", "merge", "tip")],
)
def test_a_pull_request_is_compared_with_its_base_whatever_was_checked_out(
    fetch, judge, history, tmp_path, checked_out, judged, against
):
    fetched = fetch(checked_out, sha="merge")
    assert [fetched.outputs[name] for name in ("head", "base", "untrusted")] == [history["head"], history[against], ""]
    assert Path(fetched.outputs["root"]).is_relative_to(tmp_path / "scratch") == (checked_out == "tip")
    ran = judge(fetched)
    assert (ran.verdict, ran.json("verdict.json")["commit"]) == (WEAKENED, history[judged])
    assert ran.reason == "This change weakens the gate: an assertion of greet/1 was removed or reworded."
    assert not [
        file for file in (tmp_path / "scratch").rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize(
    ("checked_out", "on", "event", "against", "verdict"),
    [
        (
            "merge",
            "merge_group",
            lambda h: {"merge_group": {"head_sha": h["merge"], "base_sha": h["tip"]}},
            "tip",
            WEAKENED,
        ),
        ("merge", "push", lambda h: {"ref": "refs/heads/main", "before": h["fork_point"]}, "fork_point", WEAKENED),
        ("tip", "push", lambda h: {"ref": "refs/heads/main", "before": "0" * 40}, "tip", GREEN),
        ("head", "push", lambda h: {"ref": "refs/heads/topic", "before": h["head"]}, "fork_point", WEAKENED),
        ("tip", "workflow_dispatch", lambda h: {"inputs": {"pr": ""}}, "tip", GREEN),
    ],
)
def test_each_other_event_has_its_base(fetch, judge, history, checked_out, on, event, against, verdict):
    fetched = fetch(checked_out, on=on, event=event(history))
    assert (fetched.outputs["base"], judge(fetched).verdict) == (history[against], verdict)


@pytest.mark.parametrize("judged", ["merge", "head"])
def test_a_fork_is_judged_by_hand_in_a_scratch_clone(repo, fetch, judge, publish, history, judged):
    if judged == "head":  # the test merge is of an earlier push
        repo.merge(history["tip"], f"{history['head']}~", "refs/pull/7/merge")
    started = dispatch(pr="#7", sha=history["head"].upper())
    fetched = fetch("tip", **started)
    assert (fetched.outputs["untrusted"], Path(fetched.outputs["root"]).name) == ("true", "shop")
    ran = judge(fetched)
    assert (ran.verdict, ran.json("verdict.json")["commit"]) == (WEAKENED, history[judged])
    assert publish(ran, **started).outputs["verdict"] == "YELLOW"


@pytest.mark.parametrize(
    ("inputs", "sandbox", "message"),
    [
        (lambda h: {"pr": "7"}, "", "comes from a fork"),
        (lambda h: {"pr": "7", "sha": h["fork_point"]}, "", "head is now"),
        (lambda h: {"pr": "7", "sha": h["head"][:7]}, "", "all its 40 characters"),
        (lambda h: {"pr": "7", "sha": h["head"]}, "local", "Use the docker sandbox"),
        (lambda h: {"pr": "8", "sha": h["head"]}, "", "8 cannot be read"),
        (lambda h: {"pr": "7; id"}, "", "not a pull request's number"),
        (lambda h: {"sha": h["head"]}, "", "Give pr"),
    ],
)
def test_a_wrong_dispatch_stops_before_anything_runs_or_is_posted(fetch, history, inputs, sandbox, message):
    fetched = fetch("tip", inputs={"sandbox": sandbox}, **dispatch(**inputs(history)))
    assert (fetched.code, fetched.outputs, message in fetched.err) == (2, {}, True)


def test_a_base_that_cannot_be_fetched_lets_no_input_open_the_gate(fetch, github, history):
    github.origin = None
    found = fetch("merge", inputs={"fail-on": "never", "base": "HEAD", "trials": "3"}).outputs
    assert [found[name] for name in ("fail-on", "base", "trials", "loosened")] == ["", history["tip"], "3", ""]


def test_the_inputs_become_the_flags_of_run(fetch, history):
    inputs = {"only": " a/*\n\n-b c\n", "pass-env": "A, B\nC", "all": "false", "fix": "False", "repair": "TRUE"}
    inputs |= {"max-tokens": "9", "name": "mine", "self-accept": "true"}
    found = fetch("merge", inputs=inputs).outputs
    assert found["flags"].splitlines() == [
        f"--base={history['tip']}",
        *("--only=a/*", "--only=-b c", "--no-fix", "--repair"),
        *("--pass-env=A", "--pass-env=B", "--pass-env=C", "--max-tokens=9"),
    ]
    assert found["pass-env"] == "A\nB\nC"


def test_a_forks_run_is_untrusted_and_capped_and_ignores_a_test_job_on_another_commit(fetch, history):
    found = fetch("tip", inputs={"backstop-result": "success"}, **dispatch(pr="7", sha=history["head"])).outputs
    assert found["flags"].splitlines()[1:-1] == ["--max-cost=5", "--backstop-result=elsewhere", "--untrusted"]


def test_a_sha256_repository_is_fetched(repo, github, job, judge, tmp_path):
    repo.git("init", "-q", "--object-format=sha256", "--initial-branch=main")
    repo.skill(case("Says hello", "Says world"))
    base = repo.commit()
    repo.skill(case("Says hello"))
    head = github.add_pull(repo.commit(), base)["head"]["sha"]
    merge = repo.merge(base, head, "refs/pull/7/merge")
    github.origin = repo
    fetched = job("fetch", tmp_path / "scratch", GITHUB_SHA=merge)
    assert (len(base), fetched.outputs["base"]) == (64, base)
    assert "an assertion of greet/1 was removed" in judge(fetched).reason


def test_a_base_that_cannot_be_fetched_is_a_gap(fetch, judge, github):
    github.origin = None
    ran = judge(fetch("merge"))
    assert (ran.verdict, "cannot be read" in ran.reason) == (WEAKENED, True)


def test_a_head_that_cannot_be_fetched_still_gets_a_result(fetch, github, history):
    github.origin = None
    fetched = fetch("tip", sha="merge")
    assert (fetched.code, fetched.outputs) == (1, {"head": history["head"]})


def test_a_wrong_value_that_may_be_a_secret_stays_in_the_log(fetch, job, github, tmp_path):
    fetched = fetch("merge", "--out", tmp_path / "run", inputs={"agent-model": "dummy-secret", "only": "greet"})
    assert (fetched.code, "dummy-secret" in fetched.out, "root" in fetched.outputs) == (2, True, False)
    assert (job("publish", tmp_path / "run").code, github.statuses) == (1, []), "it was a partial run"
    assert ("The input agent-model is wrong" in github.ours[0], "dummy-secret" in github.ours[0]) == (True, False)


def test_the_merge_names_a_shards_wrong_input(fetch, cli, tmp_path):
    fetch("merge", "--out", tmp_path / "run", inputs={"shard": "3/2"})
    merged = cli("merge", tmp_path / "run", tmp_path / "run")
    assert (merged.code, "The input shard is wrong" in merged.out, "more error" in merged.out) == (1, True, False)
