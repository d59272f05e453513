import json

import pytest

from tests.support import FAILED, case


@pytest.fixture
def loop(cli, repo, models):
    def call(*args, at="skills/greet/evals"):
        ran = cli(
            "loop", repo.path / at, "--sandbox", "local", "--no-cache", *args, env=models.env("anthropic", "openai")
        )
        ran.folder = max(repo.path.glob("skills/greet-workspace/iteration-*"), default=None)
        return ran

    return call


def test_each_run_is_the_next_iteration_and_shows_the_change(repo, models, loop):
    repo.skill(case("Says hello", "Says goodbye"))
    repo.skill(case("Says never"), at="skills/other")
    repo.backstop("false")
    repo.commit()
    first = loop()
    models.agent = lambda call: "hello, goodbye" if call.with_skill else "no"

    second = loop()

    assert (first.code, first.outcomes, second.code) == (1, {"greet/1": "FAIL"}, 0)
    assert not [call for call in models.calls if call.retrying]
    assert "Since iteration 1: pass rate 50% to 100%, lift +50 to +100 points" in second.out
    benchmark = second.json("benchmark.json")
    assert (benchmark["previous_iteration"], benchmark["iteration_delta"]["pass_rate"]) == (1, 0.5)
    assert second.json("eval-1/baseline/grading.json")["summary"]["passed"] == 0


def test_an_iteration_keeps_the_skill_that_it_ran(repo, models, loop):
    repo.skill(case("Says hello"), body="As it ran.")
    models.agent = lambda call: repo.skill(case("Says hello"), body="Edited meanwhile.") or "hello"
    assert "As it ran." in loop().text("skill-snapshot/SKILL.md")


def test_fix_retries_within_its_budget(repo, models, loop):
    repo.skill(case("Says one", "Says two", "Says three"))
    answers = iter(["one", "two", "three"])
    models.agent = lambda call: next(answers) if call.with_skill else "no"

    results = loop("--fix", "--max-fix-attempts", 1).json("eval-1/with_skill/fix-results.json")

    assert (len(results["attempts"]), results["stop_reason"]) == (2, "budget")


def test_the_control_can_be_an_earlier_version(repo, models, loop):
    repo.skill(case("Says hello"), body="OLD")
    repo.write("kept/SKILL.md", "KEPT")
    assert (loop("--baseline", "previous").code, models.calls) == (2, [])
    loop()
    repo.skill(case("Says hello"), body="NEW")

    for baseline, word in (("previous", "OLD"), (repo.path / "kept", "KEPT")):
        models.calls.clear()
        loop("--baseline", baseline)
        assert {call.system.split()[-1] for call in models.agent_calls} == {"NEW", word}


def test_one_case_or_only_the_control(repo, models, loop):
    repo.skill(case("Says hello"), case("Says goodbye", id=2))

    loop()
    assert ((ran := loop("--eval", 1)).outcomes, "Since" in ran.out) == ({"greet/1": "PASS"}, False)
    assert "Its ids are 1, 2" in loop("--eval", 3).err
    models.calls.clear()
    ran = loop("--baseline-only", "--parallel", 1)
    assert (ran.code, ran.verdict[0], [call.with_skill for call in models.agent_calls]) == (0, "YELLOW", [False] * 2)


def test_skill_evals_settings_choose_the_models_and_the_flag_beats_them(repo, models, loop, home):
    repo.skill(case("Says hello"))
    (home / ".config/skill-eval").mkdir(parents=True)
    (home / ".config/skill-eval/config.yaml").write_text("judge: {agent: pi, model: gpt-5.5}")
    repo.write("skills/greet/.skill-eval.yaml", "models:\n- {agent: pi, model: sonnet}\n- {agent: pi, model: haiku}")

    assert loop().json("benchmark.json")["models"].keys() == {"claude-sonnet-5-5", "claude-haiku-5-5"}
    assert {call.body["model"] for call in models.judge_calls} == {"gpt-5.5"}
    loop("--models", "chat:openai/mine")
    assert models.agent_calls[-1].body["model"] == "mine"
    repo.write("skills/greet/.skill-eval.yaml", "defaults:\n  modle: x")
    assert ".skill-eval.yaml:2: Unknown key 'modle'" in loop().err


def test_the_timeout_is_the_agents(repo, loop):
    repo.skill(case("Says hello"))
    repo.command_agent("sleep 600")
    repo.commit()

    assert "timed out after 0.5 s" in loop("--timeout", "500ms").reason
    assert loop("--timeout", "soon").code == 2


def test_outside_a_skill_it_says_so(repo, loop):
    ran = loop(at=".")

    assert (ran.code, "There is no SKILL.md" in ran.err) == (2, True)


def test_several_agent_models_are_each_gated_and_shown_side_by_side(repo, models, run, cli):
    repo.skill(case("Says hello"))
    models.agent = lambda call: "hello" if call.body["model"] == "big" and call.with_skill else "no"
    flags = ["--agent-model", "anthropic:big", "--agent-model", "anthropic:small"]

    ran = run(*flags, "--baseline", "--no-fix")

    assert (ran.verdict, ran.outcomes) == (FAILED, {"greet/1@big": "PASS", "greet/1@small": "FAIL"})
    assert "| greet@\u200bbig | 1 of 1 | 100% | 0% |" in ran.text("summary.md")
    assert ran.json("skills/greet/iteration-1/benchmark.json")["worst_model"] == "small"
    assert ran.task_file("small/trial-1/with_skill/grading.json")["summary"]["failed"] == 1
    assert [each["id"] for each in json.loads(cli("list", repo.path, "--json", *flags).out)["cases"]] == sorted(
        ran.steps
    )
