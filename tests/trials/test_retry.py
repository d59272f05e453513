import pytest

from tests.fakes.models import Say, in_turn, results, word_judge
from tests.fakes.server import Response
from tests.support import FAILED, GREEN, HEALED, case

ABC = case("Says alpha", "Says beta", "Says gamma")


def heals(call):
    return "alpha beta" if call.retrying else "alpha" if call.with_skill else "nothing"


def test_a_healed_case_is_yellow_with_both_attempts_and_lift_from_the_first(repo, models, run):
    repo.skill(case("Says alpha", "Says beta"))
    models.agent = heals
    ran = run("--baseline")
    assert (ran.code, ran.verdict) == (3, HEALED)
    assert "attempt 1: 1/2 passed" in ran.out
    assert "attempt 2: 2/2 passed" in ran.out
    for shown in ("Attempt 1: 1/2 passed", "It never gets to beta.", "Attempt 2: 2/2 passed", "+50 points"):
        assert shown in ran.text("summary.md")

    summary = ran.json("skills/greet/iteration-1/benchmark.json")["run_summary"]
    rates = [summary[arm]["pass_rate"]["mean"] for arm in ("baseline", "with_skill", "best_attempt")]
    assert (rates, summary["delta"]["pass_rate"]) == ([0, 0.5, 1], 0.5)

    fixes = ran.task_file("with_skill/fix-results.json")
    assert (fixes["eval_id"], fixes["best_fix"], fixes["converged"]) == (1, 1, False)
    assert [(each["attempt"], each["critique"]) for each in fixes["attempts"]] == [
        (1, ""),
        (2, "- It never gets to beta."),
    ]
    assert fixes["attempts"][0]["grading"]["summary"]["pass_rate"] == 0.5
    assert ran.task_file("with_skill/grading.json") == ran.task_file("with_skill/fix-2/grading.json")
    assert ran.task_file("with_skill/timing.json")["total_tokens"] == 1100
    assert len([call for call in models.agent_calls if not call.with_skill]) == 1, "the control is never retried"


@pytest.mark.parametrize(("policy", "verdict"), [("green", GREEN), ("red", FAILED)])
def test_healed_can_count_as_another_colour_and_the_report_says_so(repo, models, run, policy, verdict):
    repo.skill(case("Says beta"))
    models.agent = heals
    ran = run("--healed", policy)
    assert ran.verdict == verdict
    assert f"Healed cases count as {verdict[0]}" in ran.text("summary.md")


@pytest.mark.parametrize(
    ("replies", "flags", "attempts", "best", "stop"),
    [
        pytest.param(["alpha", "alpha, reworded"], [], 2, 0, "plateau", id="attempt-1-counts-for-a-plateau"),
        pytest.param(["alpha", "beta", "beta!"], [], 3, 0, "plateau", id="same-score-other-set-is-no-plateau"),
        pytest.param(["x", "alpha beta", "alpha", "beta gamma", "x"], [], 4, 1, "budget", id="earliest-best-wins"),
        pytest.param(["x", "alpha"], ["--max-fix-attempts", 1], 2, 1, "budget", id="budget-counts-further-attempts"),
        pytest.param(["x"], ["--no-fix"], 1, 0, "budget", id="no-fix"),
        pytest.param(["alpha", Response(401, {})], [], 2, 0, "ungraded", id="an-outage-ends-the-loop"),
    ],
)
def test_the_stop_rule(repo, models, run, replies, flags, attempts, best, stop):
    repo.skill(ABC)
    models.agent = in_turn(*replies)
    ran = run(*flags)
    fixes = ran.task_file("with_skill/fix-results.json")
    assert (len(fixes["attempts"]), fixes["best_fix"], fixes["stop_reason"]) == (attempts, best, stop)
    assert (ran.verdict, fixes["converged"]) == (FAILED, stop == "plateau")


def test_a_flag_beats_the_file(repo, models, run):
    repo.skill(ABC)
    repo.configure("[fix]\nmax_attempts = 0")
    assert len(run().steps["greet/1"]["result"]["attempts"]) == 1
    assert len(run("--max-fix-attempts", 1).steps["greet/1"]["result"]["attempts"]) == 2


def test_a_retry_with_an_unknown_cannot_win_and_ends_the_loop(repo, models, run):
    repo.skill(case("Says alpha", "Says beta"))
    models.agent = in_turn("x", "alpha beta")
    models.judge = lambda call: (
        results(("pass", "alpha"), ("unknown", None)) if "beta" in call.work else word_judge(call)
    )
    ran = run()
    task = ran.steps["greet/1"]["result"]
    assert (ran.verdict, task["best"], task["stop"]) == (FAILED, 0, "ungraded")


def test_a_retry_gets_its_last_work_and_the_evidence_but_never_the_rubric(repo, models, run):
    def agent(call):
        if call.tool_results:
            return "my first try"
        look = "ls; cat ~/previous-attempt/draft.md" if call.retrying else "echo my draft > draft.md"
        return Say(tools=[("bash", {"command": look})])

    rubric = case("The reply rhymes with orange", "contains_text: draft.md:NEEDLE", expected_output="GOLDEN")
    repo.skill(rubric)
    copying = '{"results": [{"id": 1, "evidence": "False: the reply rhymes with orange. Dull.", "outcome": "fail"}]}'
    models.agent, models.judge = agent, lambda call: copying
    run()
    retry = models.agent_calls[-1]
    for given in ("my first try", "my draft", "Dull.", "draft.md lacks the required text"):
        assert given in retry.prompt
    assert retry.tool_results == ["my draft"], "the workspace is fresh"
    assert not [
        word for call in models.agent_calls for word in ("orange", "NEEDLE", "GOLDEN") if word in str(call.body)
    ]


def test_the_control_never_colours_the_verdict(repo, models, run):
    repo.skill(case("Says hello"))
    models.agent = lambda call: "hello" if call.with_skill else Response(400, {})
    ran = run("--baseline")
    assert ran.verdict == GREEN
    assert ran.json("skills/greet/iteration-1/benchmark.json")["run_summary"]["delta"]["pass_rate"] is None
