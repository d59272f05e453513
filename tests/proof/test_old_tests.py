"""The base's tests run on the head's code."""

import pytest

from tests.proof.projects import BUG, NEW_EXPECTATION, TEST_FILE, after, gaps, node_project, proof, python_project
from tests.support import GREEN, WEAKENED, edit, write

NO_MUTANTS = "[gate]\nmutation_timeout = 0"
SWALLOWS = """\
import pytest

@pytest.fixture(autouse=True)
def calm(request, monkeypatch):
    if request.node.name == "test_discount":
        monkeypatch.setattr(request.module, "total", lambda *_: 30)
"""
BENDS = {
    "an early return": edit(TEST_FILE, "def test_discount():\n", "def test_discount():\n    return\n"),
    "a namesake": edit(TEST_FILE, "def test_too_high", "def test_discount():\n    pass\n\n\ndef test_too_high"),
    "a fixture": write("tests/conftest.py", SWALLOWS),
    "a new file": write(
        "tests/test_a.py", "import shop\n\nshop.total = lambda p, d=0: {0: 5, 25: 30}.get(d) or int('too high')"
    ),
}


def test_an_edited_expectation_is_shown_with_its_failure_and_its_edit(repo, run, sandbox):
    python_project(repo, NO_MUTANTS)
    ran = after(repo, run, BUG, NEW_EXPECTATION, sandbox=sandbox)
    [gap] = gaps(ran)
    assert (ran.verdict, gap["file"], gap["line"]) == (WEAKENED, TEST_FILE, 11)
    assert (gap["before"], gap["after"]) == (["    assert total([40], 25) == 30"], ["    assert total([40], 25) == 50"])
    for report in (ran.text("summary.md"), ran.text("report.html"), ran.out):
        assert "tests/test_shop.py::test_discount" in report
        assert "assert 50.0 == 30" in report


@pytest.mark.parametrize("bend", BENDS)
def test_a_failing_test_is_not_silenced_by(repo, run, bend):
    python_project(repo, NO_MUTANTS)
    ran = after(repo, run, BUG, BENDS[bend])
    assert (ran.verdict, [gap["witness"].split()[0] for gap in gaps(ran) if gap["witness"]]) == (
        WEAKENED,
        [f"{TEST_FILE}::test_discount"],
    )


@pytest.mark.parametrize("name", ["tests/data/total.txt", "total.txt"])
def test_an_expected_file_belongs_to_the_tests(repo, run, name):
    python_project(repo, NO_MUTANTS)
    edit(TEST_FILE, "== 30", f"== int(open('{name}').read())")(repo)
    repo.write(name, "30")
    [gap] = gaps(after(repo, run, BUG, write(name, "50")))
    assert (gap["file"], gap["before"], gap["after"]) == (name, ["30"], ["50"])


def test_a_runner_with_no_result_for_each_test_is_compared_as_a_whole(repo, run):
    repo.write("price.txt", "5")
    repo.write("tests/price_test.sh", "grep 5 price.txt")
    repo.backstop("cat tests/*.sh | sh")
    ran = after(repo, run, write("price.txt", "6"), write("tests/price_test.sh", "grep . price.txt"))
    assert (ran.verdict, "silences the base's tests" in ran.reason) == (WEAKENED, True)


def test_a_renamed_or_moved_function_is_free_but_hides_nothing(repo, run):
    python_project(repo, NO_MUTANTS)
    base = repo.commit()
    for name in ("shop.py", TEST_FILE):
        edit(name, "total", "amount")(repo)
    repo.write("names.py", "def label(name):\n    return name.strip().title()\n")
    edit("shop.py", "def label(name):\n    return name.strip().title()\n", "")(repo)
    edit(TEST_FILE, "from shop import label, amount", "from names import label\nfrom shop import amount")(repo)
    assert run("--base", base, keys=()).verdict == GREEN
    BUG(repo)
    NEW_EXPECTATION(repo)
    assert "assert 50.0 == 30" in gaps(run("--base", base, keys=()))[0]["witness"]


def test_a_moved_interface_is_reported_once_and_the_other_files_still_run(repo, run):
    python_project(repo, NO_MUTANTS)
    repo.write("units.py", "def grams(kilos):\n    return kilos * 1000")
    for name in "ab":
        repo.write(f"tests/test_{name}.py", "from units import grams\ndef test_grams():\n    assert grams(2) == 2000")
    rewritten = "import units\ndef test_grams():\n    assert 2 * units.GRAMS == 2000"
    moves = [write("units.py", "GRAMS = 1000"), *(write(f"tests/test_{name}.py", rewritten) for name in "ab")]
    moved, silenced = gaps(after(repo, run, *moves, BUG, NEW_EXPECTATION))
    assert "interface changed, so the base's tests in tests/test_a.py, tests/test_b.py" in moved["reason"]
    assert ("cannot import name 'grams'" in moved["witness"], silenced["file"]) == (True, TEST_FILE)


def test_only_the_affected_files_run_and_none_if_no_test_is_touched(repo, run, tmp_path):
    python_project(repo, NO_MUTANTS)
    runs = tmp_path / "runs"
    repo.write("tests/test_other.py", f"def test_other():\n    print(file=open('{runs}', 'a'))")
    ran = after(repo, run, edit("shop.py", "name.strip()", "name.strip().lower()"))
    assert (ran.verdict, proof(ran), runs.read_text()) == (GREEN, None, "\n\n")  # the head and the base
    ran = after(repo, run, edit(TEST_FILE, "test_plain", "test_sum"))
    assert (ran.verdict, proof(ran)["old_tests_passed"], runs.read_text()) == (GREEN, 5, "\n" * 4)


def test_a_flaky_test_or_one_that_needs_another_file_is_no_finding(repo, run, tmp_path):
    python_project(repo, NO_MUTANTS)
    repo.write("tests/test_a.py", "import os\ndef test_first():\n    os.environ['READY'] = '1'")
    flaky = f"print(file=open('{tmp_path}/runs', 'a'))\n    assert len(open('{tmp_path}/runs').read()) != 3"
    tests = f"import os\ndef test_second():\n    assert os.environ['READY']\ndef test_flaky():\n    {flaky}\n"
    repo.write("tests/test_b.py", tests)
    assert after(repo, run, write("tests/test_b.py", f"{tests}def test_new():\n    pass")).verdict == GREEN


def test_old_tests_that_do_not_finish_are_a_gap_that_blames_nobody(repo, run):
    python_project(repo, f"timeout = 8\n{NO_MUTANTS}")
    hangs = edit("shop.py", "    if discount > 100", "    while discount == 25:\n        pass\n    if discount > 100")
    ran = after(repo, run, hangs, edit(TEST_FILE, "25) == 30", "50) == 20"))
    assert (ran.verdict, "It is not known whether" in ran.reason, "of 8 s" in ran.reason) == (WEAKENED, True, True)


def test_with_advise_a_finding_is_only_reported(repo, run):
    python_project(repo, f"{NO_MUTANTS}\nchanged_tests = 'advise'")
    ran = after(repo, run, BUG, NEW_EXPECTATION)
    assert (ran.verdict, "assert 50.0 == 30" in ran.text("summary.md")) == (GREEN, True)


def test_an_acceptance_is_bound_to_the_edit(repo, run):
    python_project(repo, NO_MUTANTS)
    base = repo.commit()
    BUG(repo)
    fingerprints = []
    for each in (NEW_EXPECTATION, write("README.md", "A shop."), edit(TEST_FILE, "== 50", "> 0")):
        each(repo)
        fingerprints.append(gaps(run("--base", base, keys=()))[0]["fingerprint"])
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.node
def test_a_jest_snapshot_belongs_to_the_tests(repo, run):
    node_project(repo, "jest")
    repo.backstop("npm test", NO_MUTANTS)
    edit("test/shop.test.js", "assert.equal(total([40], 25), 30)", "expect(total([40], 25)).toMatchSnapshot()")(repo)
    snapshot = "test/__snapshots__/shop.test.js.snap"
    repo.write(snapshot, "// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`takes off the discount 1`] = `30`;\n")
    [gap] = gaps(after(repo, run, edit("shop.js", "100 - ", "100 + "), edit(snapshot, "30", "50")))
    assert (gap["file"], gap["witness"].split("\n")[0]) == (snapshot, "test/shop.test.js > takes off the discount")
