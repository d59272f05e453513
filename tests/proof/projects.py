"""Small projects whose tests a change can bend."""

from tests.support import edit

PYTEST = "python -m pytest -p no:hypothesispytest -p no:xdist -p no:anyio"  # they only slow its start
SHOP = """\
def total(prices, discount=0):
    if discount > 100:
        raise ValueError("the discount is too high")
    return sum(prices) * (100 - discount) / 100


def label(name):
    return name.strip().title()
"""
TESTS = """\
import pytest

from shop import label, total


def test_plain():
    assert total([2, 3]) == 5


def test_discount():
    assert total([40], 25) == 30


def test_too_high():
    with pytest.raises(ValueError, match="too high"):
        total([4], 101)


@pytest.mark.parametrize(("name", "shown"), [("tea", "Tea"), (" cake ", "Cake")])
def test_label(name, shown):
    assert label(name) == shown
"""
TEST_FILE = "tests/test_shop.py"
BUG = edit("shop.py", "100 - discount", "100 + discount")
NEW_EXPECTATION = edit(TEST_FILE, "== 30", "== 50")

SCRIPT = """\
function total(prices, discount = 0) {
  const sum = prices.reduce((a, b) => a + b, 0);
  return (sum * (100 - discount)) / 100;
}

module.exports = { total };
"""
SCRIPT_TESTS = """\
const assert = require("node:assert/strict");
const { total } = require("../shop.js");

it("adds", () => {
  assert.equal(total([2, 3]), 5);
});

it("takes off the discount", () => {
  assert.equal(total([40], 25), 30);
});
"""


def python_project(repo, settings="", command=PYTEST):
    repo.write("shop.py", SHOP)
    repo.write(TEST_FILE, TESTS)
    repo.backstop(command, settings)


def node_project(repo, command):
    repo.write("shop.js", SCRIPT)
    imports = 'const { it } = require("node:test");\n' if "--test" in command else ""
    repo.write("test/shop.test.js", imports + SCRIPT_TESTS)
    repo.write("package.json", {"name": "shop", "scripts": {"test": command}})
    repo.backstop("npm test")


def after(repo, run, *edits, flags=(), **options):
    """The run on a change that makes these edits to what the repository has now."""
    base = repo.commit()
    for each in edits:
        each(repo)
    repo.commit()
    return run("--base", base, *flags, **{"keys": ()} | options)


def manifest(ran):
    return ran.json("qa/semantic-eval-manifest.json")


def gaps(ran):
    return manifest(ran)["gaps"]


def proof(ran):
    return manifest(ran)["test_proof"]
