"""A comment that is not GREEN opens with what happened, who has to act, and the next step."""

import html
import re
from dataclasses import dataclass

import pytest

from tests.fakes.github import person
from tests.fakes.server import Response
from tests.support import case

AUTHOR = "Next step for the author"
MAINTAINER = "Next step for a maintainer"
WORKFLOW = "Next step for whoever runs the workflow"
RERUN = "Next step is a re-run"


@dataclass
class Opening:
    headline: str
    what_happened: str
    next_steps: dict  # by title
    text: str


def opening_of(report):
    text = html.unescape(report.partition("<!-- mergejudge-standing -->")[0])
    headline, what_happened, *rest = text[text.index("## ") :].split("\n\n")
    titled = (re.fullmatch(r"\*\*(Next step.*?):\*\* (.*)", paragraph) for paragraph in rest)
    next_steps = {found[1]: found[2] for found in titled if found}
    assert all(paragraph.startswith("**Next step") for paragraph in rest[: len(next_steps)])
    return Opening(headline.partition("mergejudge: ")[2], what_happened, next_steps, text)


@pytest.fixture
def comment(run, publish, push, github, base):
    """Pushes what was written, runs the gate on it, and returns the opening of the comment."""

    def call(*flags, **options):
        push()
        publish(run("--base", base, "--all", *flags, **options))
        return opening_of(github.ours[0])

    return call


def says(opening, headline, what_happened, who, next_step):
    assert opening.headline == headline
    assert what_happened in opening.what_happened
    assert list(opening.next_steps) == [who]
    assert next_step in opening.next_steps[who]


def test_green_asks_for_nothing(comment):
    opening = comment("--fail-on", "never")
    assert (opening.headline, opening.what_happened, opening.next_steps) == ("GREEN", "2 of 2 steps passed.", {})


def test_a_failed_case(models, comment):
    models.agent = lambda call: "hello"
    says(comment(), "RED", "1 of 2 steps failed: greet/1", AUTHOR, "Change the skill")


def test_failed_tests(repo, comment):
    repo.backstop("echo broken; false")
    says(comment(), "RED", "failed: backstop/tests", AUTHOR, "Fix what makes the tests fail")


@pytest.mark.parametrize(
    ("file", "content", "colour", "next_step"),
    [
        ("mergejudge.toml", "[gaet]\n", "RED", "Fix the error in mergejudge.toml"),
        ("skills/greet/evals/evals.json", "{", "RED", "Fix the error in skills/greet/evals/evals.json"),
        ("eval_checks/odd.yaml", "id: odd\ntype: odd\n", "YELLOW", "cannot run on the base branch either"),
    ],
)
def test_what_the_base_branch_has_too_is_not_the_authors(repo, run, file, content, colour, next_step):
    repo.skill(case("Says hello"))
    good = repo.commit()
    repo.write(file, content)
    broken = repo.commit()
    repo.write("README.md", "A change to the docs.")
    says(opening_of(run("--base", broken, "--all").text("summary.md")), colour, "", MAINTAINER, next_step)
    assert list(opening_of(run("--base", good, "--all").text("summary.md")).next_steps) == [AUTHOR]


def test_a_broken_skill_under_dot_github_is_the_authors(repo, comment):
    repo.skill(at=".github/skills/other")
    repo.write(".github/skills/other/evals/evals.json", "{")
    says(comment(), "RED", "evals.json", AUTHOR, "Fix the error")


def test_an_agent_that_crashes_on_the_base_too_is_not_the_authors(repo, run):
    repo.skill(case("Says hello"))
    repo.command_agent("echo 503 Service Unavailable >&2; exit 1")
    summary = run("--base", repo.commit(), "--all").text("summary.md")
    says(opening_of(summary), "YELLOW", "greet/1", WORKFLOW, "Nothing shows that this change made it crash")


def test_a_weakened_gate(repo, comment):
    repo.skill(case("Says hello"))
    opening = comment()
    says(opening, "YELLOW", "weakens the gate: an assertion of greet/1", AUTHOR, "or ask a maintainer to accept")
    assert "/mergejudge accept" in opening.text


def test_a_pass_after_a_retry(models, comment):
    models.agent = lambda call: "hello world" if call.retrying else "hello"
    says(comment(), "YELLOW", "greet/1: failed at first", AUTHOR, "so that the first attempt passes")


def test_a_case_that_cannot_run(repo, comment):
    repo.skill(case("Says hello", "Says world"), case("Says hello", id=2, files=["missing.csv"]))
    says(comment(), "YELLOW", "1 of 2 cases could not be graded", AUTHOR, "Fix the cases")


def test_an_unreadable_eval_file(repo, comment):
    repo.write("skills/greet/evals/evals.json", '{"evals": [')
    says(comment(), "RED", "skills/greet/evals/evals.json:1", AUTHOR, "Fix the error in skills/greet/")


def test_no_api_key(comment):
    says(comment(keys=()), "YELLOW", "ANTHROPIC_API_KEY", WORKFLOW, "Give the run an API key")


def test_a_refused_api_key(comment):
    opening = comment(env={"ANTHROPIC_API_KEY": "another-dummy-key"})
    says(opening, "YELLOW", "HTTP 401", WORKFLOW, "Check the model's API key")


def test_an_outage(models, comment):
    models.agent = lambda call: Response(529, {"error": {"message": "Overloaded"}}, {"retry-after": "3600"})
    says(comment(), "YELLOW", "HTTP 529", RERUN, "Run again when it is back")


def test_a_judge_that_gives_no_grade(models, comment):
    models.judge = lambda call: "Hard to say."
    says(comment(), "YELLOW", "could not be graded", RERUN, "Run again")


def test_a_budget_that_ran_out(comment):
    says(comment("--max-tokens", "100"), "YELLOW", "budget of 100 tokens", WORKFLOW, "Raise the budget")


def test_an_error_that_only_mentions_a_budget(models, comment):
    models.agent = lambda call: Response(400, {"error": {"message": "the budget of $1 ran out"}})
    assert list(comment().next_steps) == [RERUN]


def test_a_run_that_left_no_results(head, job, github, tmp_path):
    job("publish", tmp_path / "nothing")
    says(opening_of(github.ours[0]), "RED", "the run did not finish", WORKFLOW, "the job's log")


def test_a_fork(push, run, publish, base):
    push(fork=True)
    published = publish(run("--base", base, "--all", keys=()), "--setup", '{"can_be_dispatched": true}')
    opening = opening_of(published.text("summary"))
    says(opening, "YELLOW", "could not be graded", MAINTAINER, "forks and from Dependabot get no API key")
    assert "gh workflow run" in opening.text


def test_fail_on_never_does_not_block(models, comment, github):
    models.agent = lambda call: "hello"
    says(comment("--fail-on", "never"), "RED (does not block the merge)", "greet/1", AUTHOR, "Change the skill")
    assert github.checks[0]["output"]["title"].startswith("RED, not blocking: ")


def test_fail_on_red_does_not_block_unless_the_gate_is_weakened(repo, comment):
    assert comment("--fail-on", "red", keys=()).headline == "YELLOW (does not block the merge)"
    repo.skill(case("Says hello"))
    assert comment("--fail-on", "red").headline == "YELLOW"


def test_the_headline_follows_the_exit_code_of_publish(models, head, run, publish, github):
    models.agent = lambda call: "hello"
    ran = run("--fail-on", "never")
    assert opening_of(ran.text("summary.md")).headline == "RED (does not block the merge)"
    assert publish(ran, "--fail-on", "yellow").code == 1
    assert opening_of(github.ours[0]).headline == "RED"


def test_an_accepted_yellow_does_not_block_and_asks_for_nothing(repo, push, run, publish, github, base):
    repo.skill(case("Says hello"))
    push()
    ran = run("--base", base)
    publish(ran)
    command = re.search(r"/mergejudge accept \w+", github.ours[0])[0]
    github.add_comment(f"{command} The assertion was wrong.", person("maintainer"))
    assert publish(ran).code == 0
    opening = opening_of(github.ours[0])
    assert (opening.headline, opening.next_steps) == ("YELLOW (accepted, does not block the merge)", {})
    assert "Nobody has to do anything" in opening.text
