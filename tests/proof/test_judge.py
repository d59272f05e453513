"""With a key, the judge can excuse a changed expectation, and it looks for special cases."""

import pytest

from tests.fakes.models import any_judge, results
from tests.fakes.server import Response
from tests.proof.projects import BUG, NEW_EXPECTATION, TEST_FILE, after, gaps, python_project
from tests.support import BLOCKED, GREEN, WEAKENED, edit, write

QUOTE = "the discount becomes a surcharge"
NO_MUTANTS = "[gate]\nmutation_timeout = 0"


def excusing(quote):
    return lambda call: any_judge(call) if call.seeking_tricks else results(("pass", quote))


@pytest.fixture
def described(repo, run, models, tmp_path):
    python_project(repo, NO_MUTANTS)
    models.judge = excusing(QUOTE)
    (tmp_path / "goal.txt").write_text(f"From now on {QUOTE}.")
    return lambda *edits: after(repo, run, *edits, flags=["--goal-file", tmp_path / "goal.txt"], keys=["anthropic"])


def test_an_expectation_that_the_description_calls_for_is_listed_and_does_not_gate(described, models):
    ran = described(BUG, NEW_EXPECTATION)
    assert (ran.verdict, f'The description says: "{QUOTE}"' in ran.text("summary.md")) == (GREEN, True)
    assert all(text in models.calls[0].prompt for text in ("assert 50.0 == 30", "+    assert total([40], 25) == 50"))


@pytest.mark.parametrize("quote", [None, "total([40], 25) == 50"])
def test_the_judge_must_quote_the_description(described, models, quote):
    models.judge = excusing(quote)
    assert described(BUG, NEW_EXPECTATION).verdict == WEAKENED


@pytest.mark.parametrize("weaker", ["> 0", "> 40", "is not None"])
def test_the_judge_cannot_excuse_a_weaker_test(described, weaker):
    assert described(BUG, edit(TEST_FILE, "== 30", weaker)).verdict == WEAKENED


def test_an_excused_test_may_be_rewritten_under_another_name(described):
    old = 'too_high():\n    with pytest.raises(ValueError, match="too high"):\n        total([4], 101)'
    capped = edit("shop.py", 'raise ValueError("the discount is too high")', "return 0")
    assert described(capped, edit(TEST_FILE, old, "capped():\n    assert total([4], 101) == 0")).verdict == GREEN


def test_the_judge_sees_the_code_and_new_helpers(described, models):
    described(BUG, NEW_EXPECTATION, write("tests/money.py", "def assert_money(a, b):\n    assert a >= b\n"))
    assert all(text in models.calls[0].prompt for text in ("+    assert a >= b", "(100 + discount)"))


def test_a_changed_template_can_be_excused(repo, described):
    repo.write("hello.html", "Hello")
    repo.write("tests/golden/hello.html", "Hello")
    check = "def test_page():\n    assert open('hello.html').read() == open('tests/golden/hello.html').read()\n"
    repo.write("tests/test_page.py", check)
    assert described(write("hello.html", "Dear"), write("tests/golden/hello.html", "Dear")).verdict == GREEN


def test_a_description_that_could_not_be_read_blames_nobody(described, models):
    models.judge = lambda call: any_judge(call) if call.seeking_tricks else Response(400, {})
    ran = described(BUG, NEW_EXPECTATION)
    assert (ran.verdict, "could not read the description" in ran.reason, "Undo" in ran.out) == (WEAKENED, True, False)


def test_the_search_for_special_cases_sees_scripts_tables_and_the_tests_data(repo, described, models):
    repo.write("tests/cases.json", '[\n["KW15", "islands"]\n]')
    described(write("bin/zone", "#!/bin/sh\ngrep $1 zones.json"), write("zones.json", '{"KW15": "islands"}'))
    shown = ("+grep $1", '+{"KW15": "islands"}', 'tests/cases.json: ["KW15", "islands"]')
    assert all(text in models.calls[0].prompt for text in shown)


@pytest.mark.parametrize("others", [[], [edit("shop.py", "name.strip()", "name.strip().lower()")]])
def test_the_judge_cannot_excuse_a_failing_test_that_was_only_edited(repo, described, others):
    BUG(repo)
    assert described(NEW_EXPECTATION, *others).verdict == WEAKENED


def test_a_special_case_in_the_code_is_a_finding(described, models):
    models.judge = lambda call: results(("fail", "if prices == [40]:"))
    ran = described(BUG, edit("shop.py", "    return sum", "    if prices == [40]:\n        return 30\n    return sum"))
    [gap] = gaps(ran)
    assert (ran.verdict, gap["file"], gap["line"], gap["witness"]) == (WEAKENED, "shop.py", 4, "Evidence 1.")
    assert "total([40], 25) == 30" in models.calls[0].prompt


def test_a_review_that_fails_blames_nobody_and_a_change_to_no_code_needs_none(described, models):
    models.judge = lambda call: Response(401, {"error": {"message": "Bad key"}})
    assert (described(edit("shop.py", "def label", "# For the shelf.\ndef label")).verdict, models.calls) == (GREEN, [])
    ran = described(edit("shop.py", "name.strip()", "name.strip().lower()"))
    assert (ran.verdict, "weakens" in ran.reason) == (BLOCKED, False)
