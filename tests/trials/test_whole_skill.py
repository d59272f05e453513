"""An edit that makes every case somewhat worse is caught, though no single case shows it."""

import itertools
from collections import defaultdict

import pytest

from tests.fakes.models import Say
from tests.fakes.server import Response
from tests.support import BLOCKED, FAILED, GAP, GREEN, case

CASES = [case("Says hello", id=number, prompt=f"Greet {number}.") for number in range(6)]
STEP = "greet as a whole"


def is_edited(call):
    return "Edited" in call.system


def answering(on_head, on_base=("hello",)):
    """Each case gets these answers in turn, again and again."""
    turns = {True: defaultdict(lambda: itertools.cycle(on_head)), False: defaultdict(lambda: itertools.cycle(on_base))}
    return lambda call: next(turns[is_edited(call)][call.prompt])


SOMEWHAT_WORSE = ("no", "hello", "hello", "hello", "no", "no")  # alone, each case looks flaky after four trials


@pytest.fixture
def pushed(repo, run):
    repo.skill(*CASES)
    base = repo.commit()

    def push(*flags, body="Edited.", retries=("--no-fix",)):
        repo.skill(*CASES, body=body)
        repo.commit()
        return run("--base", base, *retries, *flags)

    return push


def test_a_skill_that_gets_worse_everywhere_is_red(models, pushed):
    models.agent = answering(SOMEWHAT_WORSE)
    ran = pushed()
    assert (ran.verdict, set(ran.outcomes.values()), ran.outcomes[STEP]) == (FAILED, {"TOLERATED", "FAIL"}, "FAIL")
    assert "got worse: it passed 18 of 30 runs here and 30 of 30 on the base branch" in ran.reason
    assert "It never gets to hello" in ran.text("summary.md").partition(STEP + "** failed")[2].partition("###")[0]
    assert ran.text("report.html").partition("Compared with the base branch")[2].count("<circle") == 2


def test_a_skill_that_was_always_that_unsteady_is_green(models, pushed):
    models.agent = answering(SOMEWHAT_WORSE, SOMEWHAT_WORSE)
    ran = pushed()
    assert (ran.verdict, STEP in ran.steps, "on the base branch. A fall in" in ran.out) == (GREEN, False, True)


def test_a_green_says_what_it_could_have_missed_and_runs_no_base(models, pushed):
    ran = pushed()
    sentence = "greet passed 6 of 6 runs here. A fall in its pass rate of up to 39 points could have been missed."
    assert (ran.verdict, sentence in ran.text("summary.md"), len(models.agent_calls)) == (GREEN, True, 6)


def test_an_assertion_that_never_passes_hides_no_fall(repo, models, run):
    cases = [case("Says hello", "Says goodbye", id=number, prompt=f"Greet {number}.") for number in range(6)]
    repo.skill(*cases)
    base = repo.commit()
    repo.skill(*cases, body="Edited.")
    models.agent = answering(("hello", "no"))
    assert run("--base", base, "--no-fix").outcomes[STEP] == "FAIL"


def test_an_outage_during_the_rounds_is_no_pass(models, pushed):
    usual = answering(SOMEWHAT_WORSE)
    models.agent = lambda call: usual(call) if is_edited(call) else Response(401, {})
    assert pushed().verdict == BLOCKED


def test_shards_find_it_too_and_their_runs_add_up(models, pushed, run, cli, repo, tmp_path):
    models.agent = answering(SOMEWHAT_WORSE)
    first = pushed("--shard", "1/2")
    second = run("--base", "HEAD~1", "--no-fix", "--shard", "2/2")
    merged = cli("merge", first.folder, second.folder, "--out", tmp_path / "merged")
    assert (merged.code, f"{STEP}, in shard 2/2" in merged.out, merged.out.count("Against the base")) == (1, True, 1)


def test_running_again_costs_nothing_and_pushing_again_is_no_new_roll(models, pushed):
    models.agent = answering(SOMEWHAT_WORSE)
    assert pushed("--cache").verdict == FAILED
    models.calls.clear()
    assert (pushed("--cache").verdict, models.calls) == (FAILED, [])

    models.agent = answering(("hello", "no"))  # each first trial passes by luck
    assert pushed("--cache", body="Edited again.").verdict == FAILED
    models.agent = lambda call: "hello"
    fixed = pushed("--cache", body="Edited and fixed.")
    assert (fixed.verdict, fixed.outcomes[STEP]) == (GREEN, "PASS")


def test_a_shard_with_one_case_weighs_it_further(models, pushed):
    models.agent = answering(("no", "hello", "hello", "hello", "no", "no", "no", "no"))
    assert pushed("--shard", "1/6").verdict != GREEN


def test_an_inconclusive_result_goes_to_a_maintainer_and_is_remembered(models, pushed):
    models.agent = answering(("no", "hello", "hello", "hello", "hello"))
    ran = pushed("--cache", "--only", "greet/[01]")
    assert (ran.verdict, "do not prove it" in ran.out) == (GAP, True)
    models.agent = answering(("hello", "no"))
    assert pushed("--cache", "--only", "greet/[01]", body="Edited again.").verdict != GREEN


def test_a_skill_that_got_worse_can_be_repaired_with_no_cache(models, pushed):
    usual = answering(SOMEWHAT_WORSE)
    fix = Say(tools=[("bash", {"command": "sed -i s/Edited/Fixed/ skills/greet/SKILL.md"})])
    models.agent = lambda call: ("Done." if call.tool_results else fix) if call.repairing else usual(call)
    assert f"it fixes {STEP}" in pushed("--repair", retries=()).out


def test_each_change_reuses_half_of_the_bases_trials(models, pushed):
    def trials_on_the_base(body):
        models.calls.clear()
        pushed("--cache", "--only", "greet/0", body=body)
        return sum(not is_edited(call) for call in models.agent_calls)

    models.agent = answering(["no"])
    assert [trials_on_the_base("Edited."), trials_on_the_base("Edited in another way.")] == [5, 2]
