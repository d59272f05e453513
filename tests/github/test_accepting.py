import re

import pytest

from tests.fakes.github import person
from tests.support import HEALED, WEAKENED, case

WHY = "The rule was wrong."


def line(published):
    return re.search(r"/mergejudge accept \w+", published.text("summary"))[0]


def heals(call):
    return "hello world" if call.retrying else "nothing"


@pytest.fixture
def gate(run, publish, base):
    return lambda *flags, **options: publish(run("--base", base, "--all"), *flags, **options)


@pytest.fixture
def asked(repo, push, gate):
    """The line to paste, for a pull request that drops an assertion."""
    repo.skill(case("Says hello"))
    push()
    published = gate()
    assert (published.code, published.outputs["verdict"]) == (3, "YELLOW")
    return line(published)


@pytest.fixture
def comment(job, github):
    """Posts a comment, and runs the job that it starts."""

    def call(body, login="maintainer"):
        github.runs = [
            {"id": 5, "file": "gate.yml", "event": "pull_request", "status": "completed", "conclusion": "failure"}
        ]
        github.runs[0]["head_sha"] = github.pulls[7]["head"]["sha"]
        event = {
            "issue": {"number": 7, "pull_request": {"url": "x"}},
            "comment": github.add_comment(body, person(login)),
        }
        return job("accept", on="issue_comment", event=event)

    return call


def test_an_acceptance_opens_the_gate_keeps_the_verdict_and_is_named(asked, comment, gate, github):
    assert asked in github.ours[0]
    assert comment(f"{asked} {WHY} @octocat").code == 0
    assert (github.reruns, github.statuses[-1]["state"], github.checks[0]["conclusion"]) == ([5], "success", "neutral")
    answered = github.ours[0]

    github.requests.clear()
    published = gate()
    assert (published.code, published.outputs["verdict"], len(github.requests)) == (0, "YELLOW", 7)
    for report in (answered, github.ours[0], published.text("summary")):
        assert re.search(f"mergejudge: YELLOW.*Accepted.. by maintainer: {WHY}.*weaken the gate", report, re.S)
        assert ("/mergejudge accept" in report, "@octocat" in report) == (False, False)
    assert (len(github.ours), len(github.checks[0]["annotations"]), github.refusals) == (1, 1, [])


def test_the_token_survives_an_unrelated_push_and_no_other(repo, asked, push, gate, github):
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    repo.write("README.md", "Unrelated.")
    repo.skill(case("Says world", id=2, prompt="A new case."), case("Says hello"), body="Reworded.")
    push()
    assert gate().code == 0
    repo.skill(case("Says world"))
    push()
    published = gate()
    assert (published.code, line(published) == asked) == (3, False)
    assert "Not accepted from maintainer: the token is not for these gaps" in github.ours[0]


def test_a_healed_cases_token_is_bound_to_its_skill(repo, models, head, push, gate):
    models.agent = heals
    tokens = [line(gate())]
    for change in (lambda: repo.write("README.md", "Unrelated."), lambda: repo.write("skills/greet/a.md", "New.")):
        change()
        push()
        tokens.append(line(gate()))
    assert tokens[0] == tokens[1] != tokens[2]


def test_tests_that_did_not_run_are_accepted_for_one_tree_only(repo, push, run, publish):
    repo.backstop("no-such-tool")
    push()
    first = line(publish(run()))
    repo.write("shop.py", "broken")
    push()
    assert line(publish(run())) != first


@pytest.mark.parametrize(
    ("body", "user", "fields", "refusal"),
    [
        ("{} Fine.", person("stranger"), {"author_association": "OWNER"}, "accepting needs write permission"),
        ("{} Fine.", person("author"), {}, "only with self-accept"),
        ("{} Fine.", {"login": "maintainer", "type": "Bot"}, {}, "a bot or an App"),
        ("{} Fine.", person("maintainer"), {"performed_via_github_app": {"id": 1}}, "a bot or an App"),
        ("{} Fine.", person("maintainer"), {"updated_at": "2026-01-02T00:00:00Z"}, "was edited"),
        ("{}", person("maintainer"), {}, "no reason"),
        ("{} <reason>", person("maintainer"), {}, "no reason"),
        ("> {} Fine.\n\nNo, it is not.", person("maintainer"), {}, ""),
        ("`{} Why` is what it wants, but I say no.", person("maintainer"), {}, "only quotes"),
        ("```\n{} Why\n```\nNobody post `this`", person("maintainer"), {}, "only quotes"),
        ("{} <reason> is what it wants.", person("maintainer"), {}, "no reason"),
        ("Do not type {} yet", person("maintainer"), {}, ""),
    ],
)
def test_these_accept_nothing(asked, gate, github, body, user, fields, refusal):
    github.add_comment(body.format(asked), user, **fields)
    published = gate()
    assert (published.code, github.statuses[-1]["state"]) == (3, "failure")
    assert refusal in published.text("summary")


@pytest.mark.parametrize("body", ["  {}\r\n\r\nOn the next line.", "`{} In ticks.`", "{}\u00a0理由"])
def test_the_line_may_be_pasted_as_people_do(asked, gate, github, body):
    github.add_comment(body.format(asked.replace("/merge", "/Merge")), person("maintainer"))
    assert gate().code == 0


def test_the_author_accepts_with_self_accept(asked, gate, comment, github):
    comment(f"{asked} {WHY}", "author")
    assert (github.reruns, "only with self-accept" in github.ours[0]) == ([], True)
    assert gate("--self-accept").code == 0


def test_nothing_accepts_a_red(asked, models, gate, comment, github):
    models.agent = lambda call: "go away"
    assert "/mergejudge accept" not in gate().text("summary")
    comment(f"{asked} {WHY}")
    assert (gate().code, github.reruns, github.statuses[-1]["state"]) == (1, [], "failure")


def test_a_permission_that_cannot_be_read_opens_nothing(asked, gate, github):
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    github.fail("GET", "permission", 403)
    published = gate()
    assert (published.code, "could not be read" in published.out) == (3, True)


def test_other_comments_cost_no_request(head, comment, github):
    assert (comment("What does /mergejudge accept do?").code, github.requests) == (0, [])


def queue(repo, *numbers_and_heads):
    """The event for the last of these pull requests, with the others ahead of it."""
    tip = repo.git("rev-parse", "main")
    for number, head in numbers_and_heads:
        below, ref = tip, f"refs/heads/gh-readonly-queue/main/pr-{number}-{tip}"
        tip = repo.merge(below, head, ref, f"Merge pull request #{number} from acme/topic")
    repo.git("checkout", "-q", tip)
    group = {"head_sha": tip, "head_ref": ref, "base_sha": below, "base_ref": "refs/heads/main"}
    return {"on": "merge_group", "event": {"merge_group": group}, "GITHUB_SHA": tip}


def test_the_queue_honours_the_acceptances_of_all_its_pull_requests(repo, asked, gate, github, base):
    first = github.pulls[7]["head"]["sha"]
    repo.git("checkout", "-q", base)
    repo.backstop("true", "timeout = 5")
    second = github.add_pull(repo.commit(), base, number=8)
    other = line(gate(event={"pull_request": second}))
    group = queue(repo, (7, first), (8, second["head"]["sha"]))

    github.add_comment(f"{other} Faster.", person("maintainer"), pull=8)
    assert gate(**group).code == 3
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    published = gate(**group)
    assert (published.code, github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (
        0,
        group["GITHUB_SHA"],
        "success",
    )
    assert re.search(f"pull request 8: Faster.*pull request 7: {WHY}", published.text("summary"), re.S)


def test_a_merely_healed_case_ejects_nobody_but_an_outage_or_a_failure_does(repo, models, head, run, publish):
    group = queue(repo, (7, head))
    assert publish(run(keys=()), **group).code == 3
    models.agent = heals
    healed = run()
    assert (healed.verdict, publish(healed, **group).code) == (HEALED, 0)
    models.agent = lambda call: "go away"
    assert publish(run(), **group).code == 1


@pytest.mark.parametrize("first_has_landed", [False, True])
def test_a_queue_that_rebases_finds_the_pull_requests_ahead(repo, asked, gate, github, base, first_has_landed):
    first = github.pulls[7]["head"]["sha"]
    repo.git("checkout", "-q", base)
    repo.write("README.md", "Unrelated.")
    second = github.add_pull(repo.commit("Explain it"), base, number=8)["head"]["sha"]
    repo.git("checkout", "-q", base)
    repo.git("cherry-pick", "-x", first)
    ahead = repo.git("rev-parse", "HEAD")
    repo.git("cherry-pick", second)
    tip, ref = repo.git("rev-parse", "HEAD"), f"refs/heads/gh-readonly-queue/main/pr-8-{ahead}"
    repo.git("update-ref", ref, tip)
    if first_has_landed:
        repo.git("update-ref", "refs/heads/main", ahead)
        github.pulls[7] |= {"merge_commit_sha": ahead, "merged_at": "2026-01-02T00:00:00Z"}
    else:
        repo.git("update-ref", f"refs/heads/gh-readonly-queue/main/pr-7-{base}", ahead)
    group = {"head_sha": tip, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}
    queued = {"on": "merge_group", "event": {"merge_group": group}, "GITHUB_SHA": tip}

    assert gate(**queued).code == 3
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    published = gate(**queued)
    assert (published.code, f"pull request 7: {WHY}" in published.text("summary")) == (0, True)


def test_a_commits_subject_borrows_no_acceptance(repo, asked, gate, github, base):
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    repo.git("commit", "-q", "--amend", "-m", "Drop it (#7)")
    pushed = repo.commit()
    assert gate(on="push", event={"ref": "refs/heads/main", "before": base}, GITHUB_SHA=pushed).code == 3


def test_a_regression_that_a_retry_heals_fails_in_the_queue_unless_it_was_accepted(
    repo, models, push, run, publish, github
):
    repo.backstop("true", "[gate]\nmode = 'regression'")
    repo.git("branch", "-f", "main", base := repo.commit())
    repo.skill(case("Says hello", "Says world"), body="Mumble.")
    head = push()
    models.agent = lambda call: "hello world" if call.retrying or "Mumble." not in call.sent else "nothing"
    asked = line(publish(run("--base", base)))
    group = queue(repo, (7, head))
    ran = run("--base", base)
    assert (ran.verdict, ran.steps["greet/1"]["reason"][:16]) == (HEALED, "regression: 0 of")

    published = publish(ran, **group)
    assert (published.code, github.statuses[-1]["state"]) == (3, "failure")
    assert "the trials prove a regression" in published.text("summary")
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    assert (publish(ran, **group).code, github.statuses[-1]["state"]) == (0, "success")


def test_the_push_that_lands_an_accepted_change_is_open_and_a_direct_one_is_not(
    repo, asked, run, publish, github, base
):
    github.add_comment(f"{asked} {WHY}", person("maintainer"))
    ran, head = run("--base", base), repo.git("rev-parse", "HEAD")
    landing = {"on": "push", "event": {"ref": "refs/heads/main", "before": base}, "GITHUB_SHA": head}
    assert (ran.verdict, publish(ran, **landing).code) == (WEAKENED, 3)
    github.pulls[7] |= {"merge_commit_sha": head, "merged_at": "2026-01-02T00:00:00Z"}
    assert publish(ran, **landing).code == 0


def test_a_rerun_with_fewer_gaps_stays_accepted(repo, models, push, gate, github):
    repo.skill(case("Says hello"))
    push()
    models.agent = heals
    github.add_comment(f"{line(gate())} {WHY}", person("maintainer"))
    models.agent = lambda call: "hello"
    assert [gate().code, gate().code] == [0, 0]


def test_only_the_acceptance_itself_starts_a_run_and_it_waits_for_a_running_one(asked, comment, github):
    github.busy_polls = 1
    comment(f"{asked} {WHY}")
    comment("/mergejudge accept", "stranger")
    assert (github.reruns, github.busy_polls) == ([5], 0)


def test_an_old_yellow_is_not_accepted_over_a_red_whose_check_was_lost(asked, models, gate, comment, github):
    models.agent = lambda call: "go away"
    github.fail("POST", "check-runs", 422)
    gate()
    comment(f"{asked} {WHY}")
    assert (github.statuses[-1]["state"], "RED" in github.ours[0]) == ("failure", True)
