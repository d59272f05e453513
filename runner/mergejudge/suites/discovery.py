"""Reads the suites of the configuration, and finds their mistakes before anything is spent."""

from functools import cache

from mergejudge.cases.discovery import Discovery
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.assertions import Assertion
from mergejudge.core.config import FILE_NAME, SuiteConfig
from mergejudge.core.errors import NoResult, UserError
from mergejudge.repo.tree import Tree, content_id
from mergejudge.repo.unfetched import only_pointers
from mergejudge.suites.assertions import RowAssertion, assertions_for, check_schemas, scorers_of
from mergejudge.suites.case import SuiteCase, rows_of
from mergejudge.suites.dataset import Row
from mergejudge.suites.modules import require_function
from mergejudge.suites.placeholders import columns_in
from mergejudge.suites.tables import plain


@cache
def find_suites(snapshot: Snapshot) -> Discovery[SuiteCase]:
    found = Discovery[SuiteCase]()
    for name, suite in snapshot.config.suites.items():
        found.files.append(suite.data)
        try:
            found.cases.append(_case(name, suite, snapshot))
        except UserError as error:
            found.problems.append(error.problem)
    return found


def _case(name: str, suite: SuiteConfig, snapshot: Snapshot) -> SuiteCase:
    tree = snapshot.tree
    real = tree.real(suite.data) or ""
    known = {"id": f"suite/{name}", "name": name, "config": suite, "file": suite.data, "prompt": suite.target}
    if real in tree.pointers:
        return SuiteCase.model_validate(known | {"gap": only_pointers([real]), "rows": 0, "judged": 0, "data_id": ""})
    rows = rows_of(snapshot, name)
    for function in filter(None, [suite.python, *scorers_of(suite)]):
        require_function(function, suite.dir, tree)
    if suite.prompt:
        _check_prompt(suite.prompt, suite, tree)
    first = _checked(suite, rows)
    judged = sum(isinstance(each, Assertion) and not each.matcher for each in first)
    return SuiteCase.model_validate(
        known | {"rows": len(rows), "judged": judged, "data_id": content_id(tree.root / real)}
    )


def _check_prompt(file: str, suite: SuiteConfig, tree: Tree) -> None:
    text = tree.text(tree.real(file) or "")
    if not text.strip():
        raise UserError("The suite's prompt does not exist, or is empty", "Check the key prompt", file)
    for column in columns_in(text):
        if plain(column) not in map(plain, suite.input):
            raise UserError(f"The prompt uses '{column}', which is no input", "Add it to the suite's input", file)


def _checked(suite: SuiteConfig, rows: list[Row]) -> list[RowAssertion]:
    """Makes sure that every row's assertions can be built, and returns those of the first."""
    columns = columns_in(suite.assertions)
    with_other_values = {tuple(map(row.text, columns)): row for row in reversed(rows)}
    for row in sorted(with_other_values.values(), key=lambda row: row.line):
        try:
            assertions = assertions_for(suite, row)
            check_schemas(assertions if row is rows[0] else [])
        except NoResult as error:
            cause = str(error)[0].upper() + str(error)[1:]
            if row is rows[0] and not cause.endswith("is empty"):
                raise UserError(cause, "See the manual for the types of assertion", FILE_NAME) from None
            raise UserError(cause, "Correct the row, or remove it", suite.data, row.line) from None
    return assertions_for(suite, rows[0])
