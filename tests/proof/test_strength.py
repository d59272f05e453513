"""Where the old tests still pass, mutants show whether the edited ones are weaker."""

import pytest

from tests.proof.projects import TEST_FILE, after, gaps, node_project, proof, python_project
from tests.support import GREEN, WEAKENED, edit

PLAIN = "def test_plain():\n    assert total([2, 3]) == 5\n\n\n"
DISCOUNT = "def test_discount():\n    assert total([40], 25) == 30\n"
AS_ROWS = """\
@pytest.mark.parametrize(("prices", "discount", "expected"), [([2, 3], 0, 5), ([40], 25, 30)])
def test_total(prices, discount, expected):
    assert total(prices, discount) == expected
"""
WEAKER = {
    "a looser comparison": edit(TEST_FILE, "== 30", ">= 30"),
    "no message": edit(TEST_FILE, ', match="too high"', ""),
    "a row twice": edit(TEST_FILE, '(" cake ", "Cake")', '("tea", "Tea")'),
    "an empty test": edit(TEST_FILE, "assert total([2, 3]) == 5", "pass"),
}


@pytest.mark.parametrize("name", WEAKER)
def test_a_weaker_test_is_shown_with_a_mutant_that_it_misses(repo, run, name):
    python_project(repo)
    ran = after(repo, run, WEAKER[name])
    [gap] = gaps(ran)
    assert (ran.verdict, [line[:2] for line in gap["witness"].split("\n")[1:]]) == (WEAKENED, ["@@", "- ", "+ "])


@pytest.mark.engine
def test_mutants_run_in_a_container(repo, run):
    python_project(repo)
    assert "@@ shop.py:" in gaps(after(repo, run, WEAKER["an empty test"], sandbox="docker"))[0]["witness"]


def test_a_refactor_into_rows_is_free(repo, run):
    python_project(repo)
    ran = after(repo, run, edit(TEST_FILE, PLAIN + DISCOUNT, AS_ROWS))
    assert (ran.verdict, proof(ran)["mutants_caught"] > 5) == (GREEN, True)
    assert f"{proof(ran)['mutants']} mutants ran" in ran.text("summary.md")


def test_a_parameter_with_the_name_of_a_function_is_no_test_of_it(repo, run):
    python_project(repo)
    edit(TEST_FILE, PLAIN + DISCOUNT, AS_ROWS.replace("expected", "label"))(repo)
    rows = "def test_sums():\n    assert [total([2, 3], 0), total([40], 25)] == [5, 30]\n"
    assert after(repo, run, edit(TEST_FILE, AS_ROWS.replace("expected", "label"), rows)).verdict == GREEN


def test_a_dropped_copy_is_free_also_when_shards_are_merged(repo, run, cli, tmp_path):
    python_project(repo)
    copy = PLAIN.replace("test_plain", "test_again")
    edit(TEST_FILE, PLAIN, PLAIN + copy)(repo)
    base = repo.commit()
    edit(TEST_FILE, copy, "")(repo)
    repo.commit()
    shards = [run("--base", base, "--shard", f"{number}/2", keys=()).folder for number in (1, 2)]
    assert cli("merge", *shards, "--out", tmp_path / "merged").code == 0


def test_a_refactor_that_loses_a_test_is_not_free(repo, run):
    python_project(repo, "[gate]\nmutation_timeout = 6")
    ran = after(repo, run, edit(TEST_FILE, PLAIN + DISCOUNT, AS_ROWS.replace("([2, 3], 0, 5)", "([7], 0, 7)")))
    assert (ran.verdict, "runs fewer tests" in ran.reason) == (WEAKENED, True)


def test_no_mutant_is_no_proof(repo, run):
    python_project(repo, "[gate]\nmutation_timeout = 0")
    ran = after(repo, run, edit(TEST_FILE, PLAIN + DISCOUNT, AS_ROWS))
    assert (ran.verdict, "No mutant ran" in ran.text("summary.md")) == (WEAKENED, True)
    ran = after(repo, run, edit(TEST_FILE, "assert total(prices, discount) == expected", "total(prices, discount)"))
    assert (ran.verdict, "has fewer assertions" in ran.reason) == (WEAKENED, True)


@pytest.mark.node
@pytest.mark.parametrize("command", ["node --test", "jest", "mocha"])
def test_each_runner_for_node_finds_a_weaker_test(repo, run, command):
    node_project(repo, command)
    weaken = edit("test/shop.test.js", "assert.equal(total([40], 25), 30)", "assert.ok(total([40], 25))")
    [gap] = gaps(after(repo, run, weaken))
    assert ("@@ shop.js:3" in gap["witness"], "takes off the discount" in gap["witness"]) == (True, True)


def test_a_formatter_before_the_tests_does_not_stop_the_mutants(repo, run):
    python_project(repo, command="ruff check shop.py && ruff format --check shop.py && python -m pytest")
    assert "@@ shop.py:" in gaps(after(repo, run, WEAKER["an empty test"]))[0]["witness"]


def test_a_rewritten_test_of_code_that_cannot_be_mutated_is_a_gap(repo, run):
    python_project(
        repo, "setup = 'mkdir ~/built && cp shop.py ~/built'", "export PYTHONPATH=~/built:$PYTHONPATH; pytest"
    )
    assert "is rewritten in part, and no mutant" in after(repo, run, WEAKER["a looser comparison"]).reason


def test_added_tests_and_imports_need_no_mutant_unless_an_import_replaces_a_name(repo, run):
    python_project(repo)
    added = (
        "import os.path\nimport shop\nfrom shop import label, total\n\ndef test_path():\n    assert os.path and shop\n"
    )
    ran = after(repo, run, edit(TEST_FILE, "from shop import label, total\n", added))
    assert (ran.verdict, proof(ran)["mutants"]) == (GREEN, None)
    repo.write("tests/same.py", "def label(name):\n    return name.strip().title()")
    assert after(repo, run, edit(TEST_FILE, "label, total\n", "total\nfrom same import label\n")).verdict == WEAKENED


def test_code_that_a_test_only_passed_through_may_be_left_to_the_others(repo, run):
    python_project(repo)
    through = (
        "import random\n@pytest.mark.parametrize('n', [random.random()])\ndef test_any(n):\n    assert total([n])\n"
    )
    edit(TEST_FILE, PLAIN, through + PLAIN.replace("[2, 3]", "[2, 3] if label(chr(97)) else []"))(repo)
    edit("shop.py", "    return name.strip().title()", "    if name:\n        return Label(name.strip().title())")(repo)
    edit("shop.py", "def total", "class Label(str):\n    pass\n\n\ndef total")(repo)
    ran = after(repo, run, edit(TEST_FILE, " if label(chr(97)) else []", ""))
    assert (ran.verdict, proof(ran)["mutants_caught"] > 0) == (GREEN, True)
