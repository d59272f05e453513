"""What a skill needs: answers, files from elsewhere, and tools."""

import pytest

from tests.fakes.models import Say, in_turn
from tests.support import BLOCKED, FAILED, GREEN, IMAGE, WEAKENED, case

ARM = "skills/greet/iteration-1/eval-1"


@pytest.mark.parametrize("kind", ["builtin", "chat"])
def test_scripted_replies_are_played_in_both_arms(repo, models, run, kind, provider):
    repo.skill(case("Says Ada", user_replies=["Formal.", "Ada"]))
    models.agent = lambda call: ["Which tone?", "Noted.", "Dear Ada"][len(call.user_said)]

    ran = run("--agent", kind, "--baseline", keys=[provider])

    assert (ran.verdict, models.refusals) == (GREEN, [])
    assert [call.user_said for call in models.agent_calls].count(["Formal.", "Ada"]) == 2


def test_the_users_own_words_are_no_work(repo, models, run):
    repo.skill(case("Says Ada", {"type": "contains", "value": "Ada"}, user_replies=["Ada"]))

    graded = run("--no-fix").task_file("with_skill/grading.json")

    assert graded["summary"]["failed"] == 2


def test_a_command_agent_is_told_the_talk_so_far(repo, run):
    repo.skill(case("contains_text: told:Which tone?", "contains_text: told:Formal.", user_replies=["Formal."]))
    repo.command_agent("cat > told; echo 'Which tone?'")

    assert run().verdict == GREEN


@pytest.mark.parametrize(
    ("said", "answers"),
    [("Shall I go on?", 3), ("Which one?\n\n1. Short\n2. Long", 3), ("Why greet? It is polite.\n\nhello", 0)],
)
def test_a_question_gets_the_standing_reply_in_both_arms_up_to_three_times(repo, models, run, said, answers):
    repo.skill(case("Says hello"))
    repo.configure("[skills.greet]\nauto_reply = 'Go ahead.'")
    models.agent = lambda call: said

    run("--baseline", "--no-fix")

    assert [call.user_said for call in models.agent_calls].count(["Go ahead."] * answers) == 2
    assert len(models.agent_calls) == 2 * (answers + 1)


def test_linked_files_come_along_where_the_links_expect_them(repo, models, run, sandbox):
    body = "See [style](../../shared/house%20style.md), ../../shared/tool.py and [this](../other/evals/evals.json)."
    repo.skill(case("Says hello"), body=body)
    repo.skill(case("Says RUBRIC"), at="skills/other")
    repo.write("shared/house style.md", "Then [more](more.md). ")
    for name in ("more.md", "tool.py", "unlinked.md"):
        repo.write(f"shared/{name}", "")
    repo.command_agent('cd "$MERGEJUDGE_SKILL_DIR"; ls ../../shared ..', f"[sandbox]\nimage = '{IMAGE}'")

    listing = run("--only", "greet", "--no-fix", sandbox=sandbox).text(f"{ARM}/with_skill/reply.md")

    assert {*listing.splitlines()} == {"..:", "greet", "", "../../shared:", "house style.md", "more.md", "tool.py"}


@pytest.mark.parametrize(
    ("allowed", "settings", "verdict"),
    [
        ("Read, Bash(curl:*), mcp__jira__search", "", BLOCKED),
        ("[Read, WebFetch]", "", BLOCKED),
        ("Read Grep Bash(git status:*)", "", GREEN),
        ("WebFetch(domain:example.com)", "[skills.greet]\nnetwork = true", GREEN),
        ("mcp__jira__search", "[agent]\ntools = ['mcp__jira']", GREEN),
    ],
)
def test_a_skill_that_needs_a_missing_tool_is_blocked_before_anything_is_spent(
    repo, models, run, allowed, settings, verdict
):
    repo.skill(case("Says hello"), header=f"description: Greets.\nallowed-tools: {allowed}")
    repo.configure(settings)

    ran = run("--baseline", "--repair")

    assert (ran.verdict, bool(models.calls)) == (verdict, verdict == GREEN)


def test_a_change_cannot_escape_its_failure_by_needing_a_tool(repo, run):
    repo.skill(case("Says goodbye"))
    base = repo.commit()
    repo.skill(case("Says goodbye"), header="description: A test skill.\nallowed-tools: mcp__x")

    ran = run("--base", base, "--fail-on", "red")

    assert (ran.code, WEAKENED[1] in ran.verdict) == (3, True)


def test_tool_calls_are_checked_under_any_name(repo, models, run):
    repo.skill(case({"type": "tool_called", "tool": "Bash"}, reject_tools=["Write"]))
    models.agent = in_turn(Say(tools=[("bash", {"command": "true"})]), "Done.", "I ran bash.")

    assert (run().verdict, run("--no-fix").verdict) == (GREEN, FAILED)
