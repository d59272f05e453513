import pytest

from tests.fakes.models import Say, in_turn
from tests.support import FAILED, GAP, GREEN, WEAKENED, case, query

LOAD = Say(tools=[("load_skill", {"name": "greet"})])


def test_the_agent_is_offered_every_skill_by_name_and_description_alone(repo, models, run):
    repo.skill(query("Salute my aunt"), header="description: >\n  Greets\n  people.")
    repo.write("skills/sums/SKILL.md", "---\ndescription: Adds: up.\n---\nSECRET-body")
    models.agent = lambda call: LOAD

    assert (run("--baseline").verdict, len(models.calls)) == (GREEN, 2)
    system = models.calls[0].system
    assert "- greet: Greets people.\n- sums: Adds: up." in system
    assert "SECRET" not in system
    assert "warmly" not in system


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_skill_that_is_loaded_after_another_tool_has_triggered(repo, models, run, concurrency):
    repo.skill(*(query(f"Salute{number} my aunt") for number in range(8)))
    models.agent = lambda call: LOAD if call.tool_results else Say(tools=[("bash", {"command": "ls"})])

    assert run("--concurrency", concurrency).verdict == GREEN


@pytest.mark.parametrize(
    ("should", "answers", "verdict"),
    [
        (True, [LOAD, "No.", LOAD], GREEN),
        (True, ["No.", "No."], FAILED),
        (True, ["No.", LOAD, "I have loaded greet."], FAILED),
        (False, ["No.", "No."], GREEN),
        (False, [LOAD, LOAD], FAILED),
        (False, ["No.", "", ""], GAP),
    ],
)
def test_two_of_three_runs_decide_and_no_more_are_paid(repo, models, run, should, answers, verdict):
    repo.skill(query("Salute my aunt", should))
    models.agent = in_turn(*answers)

    assert (run("--agent", "chat").verdict, len(models.calls)) == (verdict, len(answers))


@pytest.mark.parametrize(
    ("tool", "verdict"),
    [
        (("read_file", {"path": "~/.agents/skills/greet/SKILL.md"}), FAILED),
        (("bash", {"command": "find ~ -type f | xargs cat"}), FAILED),
        (("bash", {"command": "cat nowhere/skills/greet/SKILL.md; grep -r description ~"}), GREEN),
    ],
)
def test_being_shown_the_skills_file_is_loading_it(repo, models, run, tool, verdict):
    repo.skill(query("Multiply these", should=False))
    models.agent = lambda call: "Done." if call.tool_results else Say(tools=[tool])

    assert run().verdict == verdict


@pytest.mark.parametrize("should", [True, False])
@pytest.mark.parametrize(("limit", "command"), [("timeout = 1", "sleep 600"), ("max_turns = 1", "true")])
def test_a_run_that_is_cut_short_is_a_gap(repo, models, run, should, limit, command):
    repo.skill(query("Salute my aunt", should))
    repo.configure(f"[agent]\n{limit}")
    models.agent = lambda call: Say(tools=[("bash", {"command": command})])

    ran = run()

    assert (ran.verdict, "no rate is given" in ran.out) == (GAP, True)


def test_precision_and_recall_are_reported(repo, models, run):
    repo.skill(case("Says hello"))
    lists = {"should_trigger": ["yes one", "yes two", "yes three", "missed"], "should_not_trigger": ["yes but", "no"]}
    repo.write("skills/greet/evals/triggers.json", lists)
    models.agent = lambda call: LOAD if call.prompt.startswith("yes") else "hello"

    ran = run("--no-fix")

    counts = {"total": 6, "tp": 3, "fp": 1, "fn": 1, "tn": 1, "precision": 0.75, "recall": 0.75, "accuracy": 4 / 6}
    assert ran.json("skills/greet/iteration-1/benchmark.json")["activation"] == counts
    assert "| greet | 6 of 6 | 75% | 75% |" in ran.text("summary.md")


def test_an_agent_whose_choice_cannot_be_seen_gives_a_gap(repo, run):
    repo.skill(query("Multiply these", should=False))
    repo.command_agent("echo 42")

    assert run().verdict == GAP


def test_another_skills_new_description_runs_the_queries_and_a_turned_query_weakens_the_gate(repo, models, run):
    repo.skill(query("Multiply these", should=False))
    repo.write("skills/sums/SKILL.md", "---\ndescription: Adds.\n---\n")
    base = repo.commit()

    repo.write("skills/sums/SKILL.md", "---\ndescription: Greets.\n---\n")
    assert run("--base", base).outcomes == {"greet/multiply": "PASS"}
    repo.skill(query("Multiply these"))
    models.agent = lambda call: LOAD
    assert run("--base", base).verdict == WEAKENED
