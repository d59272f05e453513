"""A suite's score gates, not each row."""

import pytest

from tests.suites.tickets import OFFLINE, breaks, configure, project, step, table
from tests.support import BLOCKED, FAILED, GAP, GREEN, WEAKENED, edit


@pytest.fixture
def changed(repo, run):
    def call(before, after, more="", *edits):
        project(repo, more)
        breaks(repo, *before)
        base = repo.commit()
        breaks(repo, *after)
        for each in edits:
            each(repo)
        return run("--base", base, keys=())

    return call


def test_a_change_that_fixes_more_than_it_breaks_is_green(changed):
    ran = changed(range(13), range(20, 27))
    assert ran.verdict == GREEN
    assert "82.5% here and 67.5% on the base branch (13 fixed, 7 broken)" in ran.reason
    comment = ran.text("summary.md")
    assert "| **All** | 40 | 67.5% | **82.5%** | +15.0 points (" in comment
    assert "| urgent | 10 | 0% | 100% | +100.0 points | 10 | 0 |" in comment
    assert "| 21, broken | billing 20 | billing | other |" in comment


@pytest.mark.parametrize(("broken", "verdict"), [(2, GREEN), (3, GAP), (6, FAILED)])
def test_a_fall_is_red_once_it_cannot_be_chance(changed, broken, verdict):
    assert changed((), range(broken)).verdict == verdict


def test_the_comment_has_a_command_that_reproduces_a_row(changed, run):
    command = changed((), range(10)).text("summary.md").partition("```sh\n")[2].partition("\n")[0]
    again = run(*command.split()[2:], keys=())
    assert (again.verdict, "row 1: billing 0 -> other" in again.out, step(again)["result"]["score"]["total"]) == (
        FAILED,
        True,
        1,
    )


@pytest.mark.parametrize(("before", "verdict"), [(range(4), FAILED), (range(5), GAP)])
def test_below_the_minimum_is_red_unless_the_base_is_too(changed, before, verdict):
    assert changed(before, range(5), "min_score = 0.9").verdict == verdict


@pytest.mark.parametrize(("more", "verdict"), [("", GAP), ("min_score = 0.9", GREEN), ("min_score = 1", FAILED)])
def test_with_no_base_only_a_minimum_can_gate(repo, run, more, verdict):
    project(repo, more)
    breaks(repo, 0)
    assert run(keys=()).verdict == verdict


def test_one_unlucky_answer_does_not_take_a_suite_below_its_minimum(changed):
    once = "    if number == '7' and not os.path.exists('seen'): return open('seen', 'w').name\n    return"
    slips = [edit("app.py", "BROKEN =", "import os\nBROKEN ="), edit("app.py", "    return", once)]
    ran = changed(range(4), range(4), "min_score = 0.9", *slips)
    assert (ran.verdict, "only with further trials" in ran.reason) == (GREEN, True)


def test_a_repeated_input_counts_once(repo, run):
    project(repo)
    repo.write("tickets.csv", table() + "billing 0,billing,\n" * 6)
    base = repo.commit()
    breaks(repo, 0)
    assert run("--base", base, keys=()).verdict == GREEN


def test_a_new_critical_row_that_fails_blames_nobody(changed):
    rows = table().replace("tags", "critical").replace("urgent", "") + "billing 99,legal,yes"
    assert changed((), (), "", lambda repo: repo.write("tickets.csv", rows)).verdict == GAP


def test_an_application_that_reads_the_dataset_is_told_why_it_cannot(changed):
    ran = changed((), (), "", edit("app.py", "BROKEN =", "open('tickets.csv')\nBROKEN ="))
    assert (ran.verdict, "is kept from the application" in ran.reason) == (BLOCKED, True)


def test_a_row_that_hangs_counts_as_slow(repo, run):
    project(repo, "min_score = 0.5\nmax_p95_seconds = 2\ntimeout = 3")
    repo.write("tickets.csv", table(3))
    edit("app.py", "    return", "    __import__('time').sleep(99 * (number == '1'))\n    return")(repo)
    assert "over the max_p95_seconds" in run(keys=()).reason


def test_a_new_hard_row_is_reported_and_is_no_regression(changed):
    hard = lambda repo: repo.write("tickets.csv", table() + "billing 99,legal,\n" * 8)  # noqa: E731
    ran = changed((), (), "", hard)
    assert (ran.verdict, "Of 8 new rows, 0 passed" in ran.text("summary.md")) == (GREEN, True)


def test_new_easy_rows_hide_no_fall(changed):
    assert (
        changed((), range(3), "min_score = 0.95", lambda repo: repo.write("tickets.csv", table(100))).verdict == FAILED
    )


@pytest.mark.parametrize(("before", "verdict"), [((), FAILED), ((0,), GAP)])
def test_a_critical_row_gates_alone(repo, run, before, verdict):
    project(repo)
    repo.write("tickets.csv", table().replace("tags", "Critical").replace("urgent", "yes", 1).replace("urgent", ""))
    breaks(repo, *before)
    base = repo.commit()
    breaks(repo, 0)
    assert run("--base", base, keys=()).verdict == verdict


@pytest.mark.parametrize(
    ("dataset", "verdict"),
    [
        (table(start=1), WEAKENED),
        (table().replace("billing 0,billing", "billing 0,other"), WEAKENED),
        ("\n".join(["Label;Text", *(";".join(row.split(",")[1::-1]) for row in table().split("\n")[:0:-1])]), GREEN),
    ],
    ids=["removed", "relabelled", "saved in another way"],
)
def test_removing_or_relabelling_a_row_weakens_the_gate(changed, dataset, verdict):
    assert changed((), (), "", lambda repo: repo.write("tickets.csv", dataset)).verdict == verdict


def test_editing_a_scorer_or_what_it_imports_weakens_the_gate(repo, run):
    project(repo, assertions='{ python = "checks.score:same" }')
    repo.write(
        "checks/score.py", "from .text import equal\n\ndef same(output, row):\n    return equal(output, row['label'])"
    )
    repo.write("checks/text.py", "def equal(a, b):\n    return a == b")
    base = repo.commit()
    edit("checks/text.py", "a == b", "True")(repo)
    assert run("--base", base, keys=()).verdict == WEAKENED


def test_advice_does_not_gate_and_the_headline_says_so(changed):
    ran = changed((), range(20), "advise = true")
    assert (ran.verdict, "suite/tickets: only advice: it got worse" in ran.reason) == (GREEN, True)


@pytest.mark.parametrize(("on_base", "verdict"), [("", FAILED), ("import absent\n", BLOCKED)])
def test_an_application_that_does_not_load_is_red_only_if_the_base_does(repo, run, on_base, verdict):
    project(repo, app=on_base + OFFLINE)
    base = repo.commit()
    repo.write("app.py", f"import absent\n{OFFLINE}")
    ran = run("--base", base, keys=())
    assert (ran.verdict, "No module named 'absent'" in ran.reason) == (verdict, True)


def test_a_suite_that_never_passes_proves_nothing(changed):
    assert changed(range(40), range(40)).verdict == GAP


def test_a_slower_application_is_red(repo, run):
    project(repo)
    repo.write("tickets.csv", table(2))
    configure(repo, "max_p95_seconds = 1.5")
    base = repo.commit()
    edit("app.py", "    team,", "    __import__('time').sleep(2)\n    team,")(repo)
    ran = run("--base", base, keys=())
    assert (ran.verdict, "over the max_p95_seconds of 1.5" in ran.reason) == (FAILED, True)


@pytest.mark.parametrize(("base_needs_it", "more"), [(False, ""), (True, ""), (True, "min_score = 0.9")])
def test_rows_that_fail_without_a_passed_variable_are_blocked(repo, run, base_needs_it, more):
    needs_it = "import os\n" + OFFLINE.replace("in BROKEN", "< 20 and 'TOKEN' not in os.environ")
    project(repo, more, needs_it if base_needs_it else OFFLINE)
    base = repo.commit()
    repo.write("app.py", f"{needs_it}# Edited.\n")
    flags = ("--base", base, "--pass-env", "TOKEN")

    ran = run(*flags, keys=())
    assert ran.verdict == BLOCKED
    assert "20 rows failed, but the application lacked TOKEN" in ran.text("summary.md")
    assert run(*flags, env={"TOKEN": "a-long-dummy-token"}, keys=()).verdict == GREEN
