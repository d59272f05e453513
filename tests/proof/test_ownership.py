"""Which files are put back to the base's version, and which stay the head's."""

import pytest

from tests.proof.projects import BUG, TEST_FILE, after, gaps, node_project, python_project
from tests.support import GREEN, edit, write

NO_MUTANTS = "[gate]\nmutation_timeout = 0"


@pytest.mark.parametrize(
    ("module", "helper"),
    [
        ("app.testing", "def is_right(total):\n    return total == 30"),
        ("util", "def assert_it(total):\n    assert total == 30\n    return True\nis_right = assert_it"),
    ],
)
def test_a_helper_that_only_tests_import_belongs_to_them(repo, run, module, helper):
    python_project(repo, NO_MUTANTS)
    path = f"{module.replace('.', '/')}.py"
    repo.write(path, helper)
    edit(
        TEST_FILE,
        "assert total([40], 25) == 30",
        f"from {module} import is_right\n    assert is_right(total([40], 25))",
    )(repo)
    assert [gap["file"] for gap in gaps(after(repo, run, BUG, edit(path, "==", ">=")))] == [path]


def test_the_products_own_code_and_data_stay_the_heads_whatever_their_names(repo, run):
    repo.backstop("python -m pytest", NO_MUTANTS)
    repo.write("snapshots/cost.py", "PRICE = 5")
    repo.write("locales/en.json", {"cost": "Cost"})
    shop = (
        "import json\nfrom snapshots import cost\nLINE = json.load(open(f'locales/{\"en\"}.json'))['cost'], cost.PRICE"
    )
    repo.write("shop.py", shop)
    repo.write("test_shop.py", "import shop\ndef test_line():  # see en.json\n    assert shop.LINE == ('Cost', 5)")
    assert (
        after(
            repo,
            run,
            *(
                edit(name, f"{quote}cost{quote}", '"price"')
                for name, quote in (("shop.py", "'"), ("locales/en.json", '"'))
            ),
        ).verdict
        == GREEN
    )
    [gap] = gaps(after(repo, run, edit("snapshots/cost.py", "5", "6"), edit("test_shop.py", "5", "6")))
    assert gap["file"] == "test_shop.py"


def test_an_edit_to_a_file_that_is_not_utf8_is_seen(repo, run):
    repo.backstop("python -m pytest", NO_MUTANTS)

    def spell(letter):
        repo.write("shop.py", f"NAME = '{letter}'")
        test = f"# coding: latin-1\nimport shop\ndef test_name():\n    assert shop.NAME == '{letter}'"
        repo.write("test_shop.py", test.encode("latin-1"))

    spell("é")
    assert [gap["file"] for gap in gaps(after(repo, run, lambda _: spell("è")))] == ["test_shop.py"]


@pytest.mark.node
def test_shared_tests_run_through_the_files_that_import_them(repo, run):
    node_project(repo, "node --test")
    repo.backstop("npm test", NO_MUTANTS)
    shared = 'exports.contract = (it, assert, total) => it("halves", () => assert.equal(total([8], 50), 4));'
    repo.write("test/contract.js", shared)
    edit("test/shop.test.js", "assert.equal(total([40], 25), 30);", "")(repo)
    edit("test/shop.test.js", 'it("adds"', 'require("./contract.js").contract(it, assert, total);\nit("adds"')(repo)
    ran = after(repo, run, edit("shop.js", "100 - ", "100 + "), write("test/contract.js", shared.replace("4)", "12)")))
    assert [gap["file"] for gap in gaps(ran)] == ["test/contract.js"]
