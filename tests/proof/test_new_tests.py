"""The new and edited tests run on the base's code."""

from tests.proof.projects import after, proof, python_project
from tests.support import GAP, GREEN, edit, write

FIX = edit(
    "shop.py",
    "    return name.",
    "    if name is None:\n        return ''\n    if name == 0:\n        return '0'\n    return name.",
)
IDLE = "from shop import label\n\ndef test_idle():\n    assert label('a') == 'A'\n"
PROVING = "\ndef test_none():\n    assert label(None) == ''\n"


def test_the_comment_says_what_each_new_test_proves_and_which_lines_no_test_runs(repo, run):
    python_project(repo)
    module = write("tax.py", "RATE = 20")
    its_test = write("tests/test_tax.py", "import tax\n\ndef test_rate():\n    assert tax.RATE == 20")
    ran = after(repo, run, FIX, write("tests/test_fix.py", IDLE + PROVING), module, its_test)
    assert ran.verdict == GREEN
    for row in (
        "| fail without the change | 1 | tests/test_fix.py::test_none |",
        "| pass without it too | 1 | tests/test_fix.py::test_idle |",
        "| cannot run without it | 1 | tests/test_tax.py::test_rate |",
        "Changed lines that no test runs: shop.py:11\n",
    ):
        assert row in ran.text("summary.md")


def test_with_require_proof_a_change_to_the_code_needs_a_test_that_fails_without_it(repo, run):
    python_project(repo, "[gate]\nrequire_proof = true")
    base = repo.commit()
    steps = [
        (edit("shop.py", "def label", "# For the shelf.\ndef label"), GREEN),
        (FIX, GAP),
        (write("tests/test_fix.py", IDLE), GAP),
        (write("tests/test_fix.py", IDLE + PROVING), GREEN),
        (write("unused.py", "def idle():\n    return 1"), GAP),
    ]
    for change, verdict in steps:
        change(repo)
        ran = run("--base", base, keys=())
        assert ran.verdict == verdict
    assert ("No test proves the change to unused.py" in ran.reason, len(proof(ran)["fail_without"])) == (True, 1)


def test_a_failing_test_that_the_change_fixes_is_a_proof(repo, run):
    python_project(repo, "[gate]\nrequire_proof = true")
    repo.write("tests/test_fix.py", IDLE + PROVING)
    assert after(repo, run, FIX).verdict == GREEN
