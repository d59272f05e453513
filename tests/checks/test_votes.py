"""A check is decided by votes, and an old violation hides no new one."""

import itertools
import re

import pytest

from benchmarks.noise import exact_votes
from mergejudge.judge.voting import FOR_CHECKS
from tests.fakes.models import Say, cited, in_turn
from tests.support import FAILED, GAP, GREEN

PASS, FAIL = cited("pass", "total"), cited("fail", "total")
OLD = "def total(prices):\n    print(prices)\n"


@pytest.fixture
def base(repo):
    repo.check("Nothing calls print", target_paths=["src"])
    repo.write("src/shop.py", OLD)
    return repo.commit()


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [([PASS] * 2, GREEN), ([FAIL] * 2, FAILED), ([PASS, *[FAIL] * 6], FAILED), ([FAIL, *[PASS] * 6], GREEN)],
)
def test_votes_stop_when_the_lead_is_clear(base, models, run, votes, verdict):
    models.judge = in_turn(*votes)
    assert (run().verdict, len(models.calls)) == (verdict, len(votes))


def test_a_split_is_a_gap_and_running_again_is_no_new_chance(repo, base, models, run):
    repo.write("src/other.py", "pass")
    turns = itertools.cycle([PASS, FAIL])
    models.judge = lambda call: next(turns)
    assert run("--base", base, "--cache").verdict == GAP
    models.judge = lambda call: PASS
    ran = run("--base", base, "--cache")
    assert (ran.verdict, "word the check more precisely" in ran.out) == (GAP, True)


@pytest.mark.parametrize(("accuracy", "most"), [(0.7, 0.1), (0.95, 0.01)])
def test_the_error_rates_meet_their_targets(accuracy, most):
    violated, held = (exact_votes(FOR_CHECKS, accuracy, truth) for truth in ("fail", "pass"))
    assert violated.wrong == held.wrong <= most


def citing_the_last_print(call):
    """It does not understand the question about new violations, so only the places can tell."""
    if not call.tool_results:
        return Say(tools=[("search", {"pattern": r"print\(", "path": "src"})])
    file, line, text = re.findall(r"^(.+?):(\d+)\| (.*)", call.tool_results[0], re.M)[-1]
    return cited("fail", text.strip(), file, int(line))


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"src/shop.py": f"import math\n\n\n{OLD}"}, "TOLERATED"),
        ({"src/shop.py": None, "src/cart/shop.py": OLD}, "TOLERATED"),
        ({"src/shop.py": f"{OLD}    print(prices)\n"}, "FAIL"),
        ({"src/tax.py": "print(19)"}, "FAIL"),
    ],
)
def test_a_check_that_fails_on_the_base_fails_only_for_a_new_place(repo, base, models, run, files, outcome):
    for path, text in files.items():
        repo.git("rm", "-q", path) if text is None else repo.write(path, text)
    models.judge = citing_the_last_print
    assert run("--base", base).outcomes == {"check/holds": outcome}


def test_a_check_that_got_worse_at_no_line_is_a_gap(repo, base, models, run):
    repo.write("src/other.py", "pass")
    models.judge = lambda call: cited("fail")
    assert run("--base", base).verdict == GAP


@pytest.mark.parametrize(
    ("path", "marked_on_the_base", "verdict"),
    [("package-lock.json", False, GREEN), ("src/api.py", True, GREEN), ("src/api.py", False, GAP)],
)
def test_a_large_generated_file_need_not_be_read(repo, models, run, path, marked_on_the_base, verdict):
    attributes = "src/api.py linguist-generated=true"
    repo.check("Nothing calls eval", target_paths=["src"])
    repo.write("src/shop.py", OLD)
    repo.write(".gitattributes", attributes if marked_on_the_base else "")
    base = repo.commit()
    repo.write(".gitattributes", attributes)
    repo.write(path, "# @generated\n" + "a line\n" * 50_000)
    models.judge = lambda call: cited("pass")
    assert run("--base", base).verdict == verdict
