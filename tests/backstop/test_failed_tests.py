"""A failed test is run again, here and on the base branch, and only what the change broke is RED."""

import pytest

from tests.fakes.models import Say
from tests.support import BLOCKED, FAILED, GAP, GREEN, WEAKENED

PYTEST = "python3 -m pytest -p no:hypothesispytest -p no:xdist -p no:anyio"  # they only slow its start
SHOP = "def total(): return 2\ndef tax(): return {tax}\n"
TESTS = "import shop\ndef test_total(): assert shop.total() == 2\ndef test_tax(): assert shop.tax() == 1\n"
# Its nth call, in whichever sandbox, gives the nth of these digits. After the last it starts again.
FLAKY_SHOP = """
from pathlib import Path
def total(): return 2
def tax():
    calls = Path({counter!r})
    calls.write_text(calls.read_text() + "." if calls.exists() else "")
    return int({digits!r}[len(calls.read_text()) % len({digits!r})])
"""


@pytest.fixture
def shop(repo, run):
    """Commits the base's shop.py, writes the head's, and runs the gate."""

    def call(before, after, *flags, mode="default", command=PYTEST, tests=TESTS, **files):
        repo.backstop(command, f"mode = '{mode}'")
        repo.write("test_shop.py", tests)
        repo.write("shop.py", before or after)
        base = ["--base", repo.commit()] if before else []
        repo.write("README.md", "A shop.")
        for name, content in {"shop": after, **files}.items():
            repo.write(f"{name}.py", content)
        return run(*base, *flags)

    return call


@pytest.fixture
def flaky(tmp_path):
    return lambda digits, side="head": FLAKY_SHOP.format(counter=str(tmp_path / side), digits=digits)


def labels(ran):
    failed = ran.steps["backstop/tests"]["result"]["failed_tests"]
    return {test["id"].rpartition("test_")[2]: test["label"] for test in failed}


GOOD = SHOP.format(tax=1)
BAD = SHOP.format(tax=0)


def test_a_broken_test_is_red_and_the_authors(shop):
    ran = shop(GOOD, BAD)
    assert (ran.verdict, labels(ran)) == (FAILED, {"tax": "broken"})
    for words in ("**broken by this change**", "0 of 2 runs failed on the base branch", "They pass on the base branch"):
        assert words in ran.text("summary.md")
    assert [test["outcome"] for test in ran.json("backstop/tests/tests.json")["tests"]] == ["passed", "failed"]


@pytest.mark.parametrize(("mode", "verdict"), [("default", BLOCKED), ("regression", GREEN), ("strict", FAILED)])
def test_one_that_already_fails_is_the_bases(shop, mode, verdict):
    ran = shop(BAD, BAD, mode=mode)
    assert (ran.verdict, ran.json("goal_check.json")["goal_met"]) == (verdict, False)
    assert ("**already failing on the base branch**" in ran.text("summary.md")) == (mode != "strict")
    assert ("Next step for a maintainer" in ran.text("summary.md")) == (mode == "default")


def test_it_hides_no_other_failure(shop):
    ran = shop(BAD, BAD.replace("2", "3"), mode="regression")
    assert (ran.verdict, labels(ran)) == (FAILED, {"total": "broken", "tax": "already-failing"})


@pytest.mark.parametrize("command", [f"{PYTEST} -x", f"{PYTEST} && test -e never-reached"])
def test_it_is_not_tolerated_where_it_ends_the_run(shop, command):
    assert shop(BAD, BAD, mode="regression", command=command).verdict == BLOCKED


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        (TESTS.replace("== 1", "== 5"), {"tax": "new"}),
        (f"{TESTS}def test_more(): assert shop.tax()\n", {"more": "new", "tax": "already-failing"}),
    ],
)
def test_a_new_or_edited_test_is_never_excused(shop, tests, expected):
    ran = shop(BAD, BAD, mode="regression", test_shop=tests)
    assert (ran.verdict, labels(ran)) == (FAILED, expected)


@pytest.mark.parametrize("has_base", [True, False])
def test_one_that_fails_once_is_flaky_and_listed(shop, flaky, has_base):
    ran = shop(GOOD if has_base else None, flaky("0" + "1" * 30))
    assert (ran.verdict, labels(ran), "1 tolerated" in ran.reason) == (GREEN, {"tax": "flaky"}, True)
    assert "**flaky**" in ran.text("summary.md")


def test_with_no_base_one_that_keeps_failing_is_red(shop):
    ran = shop(None, BAD)
    assert (ran.verdict, labels(ran)) == (FAILED, {"tax": "failing"})


@pytest.mark.parametrize(
    ("here", "there", "verdict", "label"),
    [("011", "101", GREEN, "flaky"), ("01", "1", FAILED, "broken"), ("0101" + "1" * 30, "1", GAP, "unclear")],
)
def test_one_that_keeps_flaking_is_compared_by_its_rate(shop, flaky, here, there, verdict, label):
    ran = shop(flaky(there, "base"), flaky(here))
    assert (ran.verdict, labels(ran)) == (verdict, {"tax": label})


@pytest.mark.parametrize(
    "after",
    [
        pytest.param("n = [1]\ndef total(): return n.append(0) or 2\ndef tax(): return n[-1]", id="it-passes-alone"),
        pytest.param(
            "import os\ndef total(): return 2\ndef tax(): return os.path.exists('x') or open('x', 'w').close()",
            id="it-passes-on-what-it-left-behind",
        ),
    ],
)
def test_one_that_only_looks_flaky_is_broken(shop, after):
    ran = shop(GOOD, after)
    assert (ran.verdict, labels(ran)) == (FAILED, {"tax": "broken"})


SUBTESTS = """
import unittest, shop
class T(unittest.TestCase):
    def test_it_loads(self): self.assertTrue(shop.total)
    def test_each(self):
        for name, value in {"tax": 1, "total": 2}.items():
            with self.subTest(name): self.assertEqual(getattr(shop, name)(), value)
"""


@pytest.mark.parametrize(("after", "verdict"), [(BAD, GREEN), (BAD.replace("2", "3"), GAP)])
def test_an_old_failure_hides_no_new_one_in_the_same_test(shop, after, verdict):
    assert shop(BAD, after, mode="regression", command="python3 -m unittest", tests=SUBTESTS).verdict == verdict


NEEDS_THE_FIRST = "import shop\nS = []\ndef test_first(): S.append(1)\ndef test_tax(): assert shop.tax() and S\n"


@pytest.mark.parametrize(("command", "tests"), [(PYTEST, NEEDS_THE_FIRST), (f"mkdir reports\n{PYTEST}", TESTS)])
def test_one_that_cannot_be_rerun_is_judged_by_whole_runs(shop, flaky, command, tests):
    assert shop(GOOD, flaky("0" + "1" * 30), command=command, tests=tests).verdict == GREEN


def test_a_flaky_one_hides_no_failure_that_it_kept_from_running(shop, flaky):
    tests = "import shop\ndef test_tax(): assert shop.tax()\ndef test_total(): assert shop.total() == 2\n"
    ran = shop(GOOD, flaky("0" + "1" * 30).replace("return 2", "return 3"), command=f"{PYTEST} -x", tests=tests)
    assert (ran.verdict, labels(ran)["total"]) == (FAILED, "broken")


def test_a_runner_that_the_failure_kept_from_starting_changes_no_label(shop):
    ran = shop(BAD, BAD, mode="regression", command=f"{PYTEST} && python3 -m unittest")
    assert (ran.verdict, labels(ran)) == (BLOCKED, {"tax": "already-failing"})


def test_a_new_test_of_the_same_name_edits_no_old_one(shop):
    more = f"{TESTS}class TestOther:\n    def test_tax(self): assert shop.total()\n"
    assert shop(BAD, BAD, mode="regression", test_shop=more).verdict == GREEN


@pytest.mark.parametrize(("before", "verdict"), [("sleep 60", BLOCKED), ("true", FAILED)])
def test_a_timeout_is_the_bases_if_it_has_one_too(repo, run, before, verdict):
    repo.backstop("$(cat speed.txt)", "timeout = 1")
    repo.write("speed.txt", before)
    base = repo.commit()
    repo.write("speed.txt", "sleep 61")
    assert run("--base", base).verdict == verdict


def test_a_patch_need_not_fix_what_already_fails(shop, models):
    fix = Say(tools=[("bash", {"command": "sed -i s/3/2/ shop.py"})])
    models.agent = lambda call: "Done." if call.tool_results else fix
    ran = shop(BAD, BAD.replace("2", "3"), "--repair")
    assert (ran.verdict, "+def total(): return 2" in ran.text("fix.patch")) == (FAILED, True)


ROWS = "import pytest, shop\n@pytest.mark.parametrize('n', shop.SIZES)\ndef test_size(n): assert n\n"
OPTIONAL = "import pytest, shop\ndef test_gift(): shop.GIFTS or pytest.skip('no gifts')\n"


@pytest.fixture
def suite(repo):
    repo.backstop(f"{PYTEST} tests/unit")
    repo.write("shop.py", f"{GOOD}SIZES = [1, 2, 3]\nGIFTS = True\n")
    for name, content in {"shop": TESTS, "rows": ROWS, "gifts": OPTIONAL}.items():
        repo.write(f"tests/unit/test_{name}.py", content)
    return repo.commit()


def edit(repo, name, old, new):
    repo.write(name, (repo.path / name).read_text().replace(old, new))


def move(repo, to):
    repo.write(to, TESTS)
    (repo.path / "tests/unit/test_shop.py").unlink()


def moved_away_and_padded(repo):
    move(repo, "tests/legacy/test_shop.py")
    repo.write("tests/unit/test_padding.py", "def test_a(): pass\ndef test_b(): pass\n")


def skipped_and_a_namesake_added(repo):
    edit(repo, "shop.py", "True", "False")
    repo.write("tests/unit/test_orders.py", "def test_gift(): pass\n")


def deleted(repo):
    edit(repo, "tests/unit/test_shop.py", "def test_tax(): assert shop.tax() == 1\n", "")


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lambda repo: move(repo, "tests/legacy/test_shop.py"), ["test_tax", "test_total"]),
        (moved_away_and_padded, ["test_tax", "test_total"]),
        (lambda repo: edit(repo, "shop.py", "[1, 2, 3]", "[1, 2]"), ["test_size[3]"]),
        (skipped_and_a_namesake_added, ["test_gift"]),
        (deleted, ["test_tax"]),
    ],
)
def test_a_test_that_no_longer_runs_weakens_the_gate_once(repo, run, suite, change, lost):
    change(repo)
    ran = run("--base", suite)
    [gap] = [gap for gap in ran.json("qa/semantic-eval-manifest.json")["gaps"] if not gap["witness"]]
    assert (ran.verdict, len(gap["before"])) == (WEAKENED, len(lost))
    assert all(line.endswith(name) for line, name in zip(gap["before"], lost, strict=True))


def test_moving_and_renaming_tests_and_changing_rows_is_free(repo, run, suite):
    move(repo, "tests/unit/test_prices.py")
    edit(repo, "tests/unit/test_prices.py", "test_tax", "test_vat")
    edit(repo, "shop.py", "[1, 2, 3]", "[4, 5, 6]")
    assert run("--base", suite).verdict == GREEN


@pytest.mark.parametrize(("folder", "verdict"), [("legacy", WEAKENED), ("unit", GREEN)])
def test_a_moved_test_must_run_though_the_base_stopped_before_it(repo, run, folder, verdict):
    repo.backstop(f"{PYTEST} -x tests/unit")
    repo.write("shop.py", BAD)
    repo.write("tests/unit/test_shop.py", TESTS)
    last = repo.write("tests/unit/test_z.py", "def test_last(): assert 5\n")
    base = repo.commit()
    repo.write("shop.py", GOOD)
    repo.write(f"tests/{folder}/test_moved.py", last.read_text())
    last.unlink()
    assert run("--base", base).verdict == verdict


def test_a_test_may_move_to_another_suite(repo, run, suite):
    repo.backstop(f"{PYTEST} tests/unit", f"[[backstop]]\nname = 'slow'\nrun = '{PYTEST} tests/slow'")
    repo.write("tests/slow/test_slow.py", "def test_slow(): pass\n")
    base = repo.commit()
    move(repo, "tests/slow/test_shop.py")
    assert run("--base", base).verdict == GREEN


def test_fixing_the_teardown_of_a_class_loses_no_test(shop):
    tests = f"{SUBTESTS}    @classmethod\n    def tearDownClass(cls): shop.close()\n"
    assert shop(GOOD, f"{GOOD}def close(): pass\n", command="python3 -m unittest", tests=tests).verdict == GREEN


def test_a_run_on_main_pays_for_the_bases_tests_once(repo, run, tmp_path):
    log = tmp_path / "runs.log"
    repo.backstop(PYTEST)
    repo.write("shop.py", f"{GOOD}print('run', file=open({str(log)!r}, 'a'))\n")
    repo.write("test_shop.py", TESTS)
    base = repo.commit()
    assert run("--cache").verdict == GREEN
    repo.write("README.md", "A shop.")
    assert (run("--cache", "--base", base).verdict, len(log.read_text().split())) == (GREEN, 2)
    assert (run("--base", base).verdict, len(log.read_text().split())) == (GREEN, 4)


def test_a_failing_test_whose_file_only_moves_is_still_the_bases(repo, run):
    repo.backstop(PYTEST)
    repo.write("tests/old/test_shop.py", "def test_total(): pass\ndef test_tax(): assert False")
    base = repo.commit()
    repo.git("mv", "tests/old", "tests/new")
    ran = run("--base", base)
    assert (ran.verdict, labels(ran)) == (BLOCKED, {"tax": "already-failing"})


@pytest.mark.ruby
def test_tests_that_were_counted_on_the_base_must_be_counted_here(repo, run):
    repo.backstop("rake spec")
    repo.write("Rakefile", "require 'rspec/core/rake_task'\nRSpec::Core::RakeTask.new(:spec)")
    repo.write(".rspec", "--require shop")
    repo.write("spec/shop_spec.rb", "RSpec.describe('shop') { it('works') {} }")
    repo.write("lib/shop.rb", "")
    base = repo.commit()
    repo.write("lib/shop.rb", "exit")
    assert run("--base", base).verdict == WEAKENED
