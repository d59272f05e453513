import itertools
import random
from collections import defaultdict

import pytest

from benchmarks.noise import MIXED, STEADY, Change, simulate
from mergejudge.results import intervals
from tests.fakes.models import in_turn
from tests.fakes.server import Response
from tests.support import BLOCKED, FAILED, GAP, GREEN, HEALED, case


def on_base(call):
    return "Edited" not in call.system


@pytest.fixture
def compared(repo, run):
    """Runs an edit of the skill against its base."""

    def call(*cases, added=(), flags=("--no-fix",)):
        repo.skill(*cases)
        base = repo.commit()
        repo.skill(*cases, *added, body="Edited.")
        return run("--base", base, *flags)

    return call


@pytest.mark.parametrize(("rate", "verdict"), [(None, FAILED), (0.67, GREEN), (0.7, FAILED)])
def test_a_case_passes_if_enough_of_its_trials_do(repo, models, run, rate, verdict):
    repo.skill(case("Says hello"))
    repo.configure(f"[gate]\nmin_pass_rate = {rate}" if rate else "")
    models.agent = in_turn("no", "hello")
    ran = run("--trials", 3, "--no-fix")
    assert (ran.verdict, ran.steps["greet/1"]["reason"]) == (verdict, "2 of 3 trials passed")
    assert len(list(ran.folder.glob("skills/greet/iteration-1/eval-1/*/trial-?/with_skill/grading.json"))) == 3


def test_a_trial_with_no_result_is_never_a_pass(repo, models, run):
    repo.skill(case("Says hello"))
    repo.configure("[gate]\nmin_pass_rate = 0.5")
    models.agent = in_turn(Response(400, {}), "hello")
    assert run("--trials", 3).verdict == GAP


def test_a_failure_is_labelled_and_the_base_runs_only_where_the_head_failed(models, compared):
    alternating = defaultdict(lambda: itertools.cycle(["no", "hello"]))
    answers = {
        "old": lambda call: "no",
        "broken": lambda call: "hello" if on_base(call) else "no",
        "alternates": lambda call: next(alternating[on_base(call)]),
        "sound": lambda call: "hello",
    }
    models.agent = lambda call: answers[call.prompt](call)
    ran = compared(*[case("Says hello", id=name, prompt=name) for name in answers])
    assert {id_: (step["outcome"], step["reason"].partition(":")[0]) for id_, step in ran.steps.items()} == {
        "greet/old": ("TOLERATED", "pre-existing"),
        "greet/broken": ("FAIL", "regression"),
        "greet/alternates": ("TOLERATED", "flaky"),
        "greet/sound": ("PASS", "1/1 passed"),
    }
    assert (ran.verdict, "2 tolerated" in ran.reason) == (FAILED, True)
    assert not any(on_base(call) for call in models.agent_calls if call.prompt == "sound")


def test_what_is_tolerated_is_green_never_called_passed_and_not_retried(models, compared):
    models.agent = lambda call: "hello"
    ran = compared(case("Says goodbye"), case("Says hello", id=2, prompt="Wave."), flags=())
    assert (ran.verdict, ran.reason.partition(",")[0]) == (GREEN, "1 of 2 steps passed. 1 tolerated")
    assert (ran.json("qa/semantic-eval-manifest.json")["passed"], ran.text("junit.xml").count("<skipped")) == (1, 1)
    assert not any(call.retrying for call in models.agent_calls)
    assert ran.json("goal_check.json")["goal_met"] is False


def test_an_assertion_that_the_base_fails_hides_no_other(models, compared):
    models.agent = lambda call: "hello" if on_base(call) else "no"
    assert compared(case("Says hello", "Says goodbye")).verdict == FAILED


@pytest.mark.parametrize(("answers", "outcome"), [(["no"], "FAIL"), (["no", "hello"], "TOLERATED")])
def test_a_new_case_must_pass_most_of_its_trials(models, compared, answers, outcome):
    new = in_turn(*answers)
    models.agent = lambda call: new(call) if call.prompt == "New." else "hello"
    ran = compared(case("Says hello"), added=[case("Says hello", id=2, prompt="New.")])
    assert (ran.outcomes["greet/2"], any(map(on_base, models.agent_calls))) == (outcome, False)


def test_sampling_that_is_cut_short_is_a_gap(models, compared):
    models.agent = lambda call: "no"
    ran = compared(case("Says hello"), flags=("--max-tokens", 12_000))
    assert (ran.verdict, "the extra trials stopped early" in ran.reason) == (GAP, True)


def test_an_outage_on_the_base_tolerates_nothing(models, compared):
    models.agent = lambda call: Response(401, {}) if on_base(call) else "no"
    assert compared(case("Says hello")).verdict == BLOCKED


def test_a_retry_comes_after_the_label_and_never_feeds_it(models, compared):
    models.agent = lambda call: "hello" if on_base(call) or call.retrying else "no"
    ran = compared(case("Says hello"), flags=())
    assert (ran.verdict, ran.steps["greet/1"]["reason"][:16]) == (HEALED, "regression: 0 of")
    assert [call.retrying for call in models.agent_calls].index(True) == len(models.agent_calls) - 1


@pytest.mark.parametrize(("before", "outcome"), [("salutation = 1", "FAIL"), ("pass", "TOLERATED")])
def test_checks_are_compared_with_the_base_too_and_a_backstop_is_never_tolerated(repo, run, before, outcome):
    repo.check("There is a salutation")
    repo.write("greet.py", before)
    repo.backstop("false")
    base = repo.commit()
    repo.write("greet.py", "gone = 1")
    assert run("--base", base).outcomes == {"check/holds": outcome, "backstop/tests": "BLOCKED_DEPENDENCY"}


def test_the_simulated_rates_meet_their_targets():
    harmless = simulate(Change(STEADY[:8], STEADY[:8]), 200)
    assert (harmless.blocked <= 0.02, harmless.cost <= 2.3) == (True, True)
    assert simulate(Change(STEADY, [0.6] * 20), 40).blocked >= 0.9
    assert simulate(Change(STEADY[:4], [0.1, *STEADY[:3]]), 200).blocked >= 0.85
    assert simulate(Change(STEADY, STEADY, "strict"), 200).blocked == pytest.approx(0.88, abs=0.05)
    assert simulate(Change(MIXED, MIXED), 100).blocked <= 0.02


@pytest.mark.parametrize(("count", "reading"), [(2, "too few to tell"), (12, "better")])
def test_a_lift_needs_enough_cases_however_many_trials_they_have(repo, run, count, reading):
    repo.skill(*[case("Says hello", id=number) for number in range(count)])
    ran = run("--baseline", "--trials", 3)
    assert f"{reading})" in ran.out
    assert ran.json("skills/greet/iteration-1/benchmark.json")["reading"] == reading


def test_the_report_names_what_the_skill_makes_worse_and_what_the_control_passes(repo, models, run):
    repo.skill(case("Says idea", id="harmed"), case("Says o", "Says hello", id="helped"))
    models.agent = lambda call: "hello" if call.with_skill else "no idea"
    summary = run("--baseline", "--no-fix").text("summary.md")
    assert "Worse with the skill than without: greet/harmed." in summary
    assert "do not test it: greet/helped “Says o”." in summary


@pytest.mark.parametrize("cases", [5, 20])
@pytest.mark.parametrize(("with_skill", "without"), [(0.9, 0.9), (0.9, 0.5), (0.5, 0.5), (1, 0.8)])
def test_the_intervals_cover_the_truth(cases, with_skill, without):
    chance, covered = random.Random(0), [0, 0]
    for _ in range(500):
        pairs = [(chance.random() < with_skill, chance.random() < without) for _ in range(cases)]
        found = intervals.of_rate([a for a, _ in pairs]), intervals.of_difference([a - b for a, b in pairs])
        for index, ((low, high), truth) in enumerate(zip(found, (with_skill, with_skill - without), strict=True)):
            covered[index] += low - 1e-9 <= truth <= high + 1e-9
    assert min(covered) >= 0.9 * 500


@pytest.mark.parametrize(("base", "verdict"), [(["hello"], FAILED), (["hello", "no"], GREEN)])
def test_many_planned_trials_show_a_smaller_fall(models, compared, base, verdict):
    answers = {True: itertools.cycle(base), False: itertools.cycle(["hello", "no", "hello", "no", "no"])}
    models.agent = lambda call: next(answers[on_base(call)])
    assert compared(case("Says hello"), flags=("--no-fix", "--trials", 20)).verdict == verdict


def test_a_regression_is_not_excused_as_healed(models, compared):
    models.agent = lambda call: "hello" if on_base(call) or call.retrying else "no"
    assert compared(case("Says hello"), flags=("--healed", "green")).verdict == FAILED


@pytest.mark.parametrize(("edited", "verdict"), [("notes.txt", GREEN), ("logo.psd", GAP)])
def test_an_old_failure_is_not_the_authors_where_git_filters_files(repo, run, edited, verdict):
    repo.check("There is a salutation")
    repo.write(".gitattributes", "*.psd filter=crypt")
    repo.write("logo.psd", "old")
    base = repo.commit()
    repo.git("config", "filter.crypt.smudge", "a-program-that-is-missing")
    repo.git("config", "filter.crypt.required", "true")
    repo.write(edited, "new")
    assert run("--base", base).verdict == verdict
