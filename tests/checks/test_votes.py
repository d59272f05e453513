"""A check is decided by votes, and an old violation hides no new one."""

import itertools
import re

import pytest

from benchmarks.noise import exact_votes
from mergejudge.judge.voting import FOR_CHECKS
from tests.fakes.models import Say, any_judge, cited, in_turn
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
        ({"src/shop.py": "pass", "src/sums.py": f"import math\n{OLD}"}, "CONTEXT_GAP"),
    ],
)
def test_a_check_that_fails_on_the_base_fails_only_for_a_new_place(repo, base, models, run, files, outcome):
    for path, text in files.items():
        repo.git("rm", "-q", path) if text is None else repo.write(path, text)
    models.judge = citing_the_last_print
    assert run("--base", base).outcomes == {"check/holds": outcome}


@pytest.mark.parametrize("file", [None, "src/shop.py"])
def test_a_check_that_got_worse_at_no_line_is_a_gap(repo, base, models, run, file):
    repo.write("src/other.py", "pass")
    models.judge = lambda call: cited("fail", file=file)
    assert run("--base", base).verdict == GAP


def test_another_line_with_the_same_text_is_another_place(repo, base, models, run):
    repo.write("src/shop.py", f"{OLD}\ndef show(prices):\n  if DEBUG:\n    print(prices)\n")
    base = repo.commit()
    repo.write("src/shop.py", f"{OLD}\ndef show(prices):\n    print(prices)\n")
    models.judge = lambda call: cited("fail", "print(prices)", "src/shop.py", 5 if call.comparing else 2)
    assert run("--base", base).verdict == GAP


def test_a_failure_at_an_added_line_is_never_called_old(repo, base, models, run):
    repo.write("src/tax.py", "print(19)")
    models.judge = lambda call: cited("pass") if call.comparing else citing_the_last_print(call)
    assert run("--base", base).verdict == GAP


def test_a_reworded_check_is_still_compared_with_the_base(repo, base, models, run):
    repo.check("No code calls print", target_paths=["src"])
    repo.write("README.md", "A shop.")
    models.judge = citing_the_last_print
    assert run("--base", base).outcomes == {"check/holds": "TOLERATED"}


def test_a_patch_need_only_remove_the_new_violation(repo, base, models, run):
    repo.write("src/tax.py", "RATE = 19\nprint(RATE)\n")
    fix = Say(tools=[("bash", {"command": "echo 'RATE = 19' > src/tax.py"})])
    models.agent = lambda call: "Done." if call.tool_results else fix
    models.judge = lambda call: citing_the_last_print(call) if call.checking else any_judge(call)
    assert (run("--base", base, "--repair").folder / "fix.patch").exists()


def test_a_small_diff_does_not_make_up_for_a_search_with_no_hits(repo, models, run):
    repo.check("Nothing calls eval")
    repo.write("src/shop.py", "eval (text)")
    base = repo.commit()
    repo.write("README.md", "A shop.")
    search = Say(tools=[("search", {"pattern": r"eval\(", "path": ""})])
    models.judge = lambda call: cited("pass") if call.tool_results else search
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
