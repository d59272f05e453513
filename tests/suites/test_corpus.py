"""Other people's eval files, unchanged."""

import json

import pytest

from mergejudge.suites.discover import read_lone_file
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree
from tests.fakes.models import results
from tests.support import GAP, GREEN, SHARED

pytestmark = pytest.mark.shared


@pytest.mark.parametrize(
    ("owner", "cases", "verdict"),
    [
        ("darkrishabh__agent-skills-eval", 1, GREEN),
        ("gabrielbauman__skills", 3, GREEN),
        ("gohypergiant__agent-skills", 32, GREEN),
        ("magnus919__agent-skills", 8, GREEN),
        ("modeled-information-format__mif-docs", 4, GREEN),
        pytest.param("aws-samples__sample-agent-skill-eval", 3, GAP, id="its-trigger-queries-are-a-gap"),
    ],
)
def test_whole_skills_run(models, run, owner, cases, verdict):
    models.judge = lambda call: results(*[("pass", call.work)] * len(call.assertions))
    ran = run("--baseline", path=SHARED / "corpus/whole-skills" / owner, keys=["anthropic", "openai"])
    assert (ran.verdict, list(ran.outcomes.values()).count("PASS"), models.refusals) == (verdict, cases, [])


def test_no_assertion_of_a_runnable_case_is_dropped():
    """Against the census's own count of each file's assertions."""
    corpus = SHARED / "corpus"
    header, *rows = (line.split("\t") for line in (corpus / "index.tsv").read_text().splitlines())
    census = {row[1]: dict(zip(header, row, strict=False)) for row in rows}
    shelf, whole = Shelf(Tree(corpus)), 0
    for path in (path for path in census if path.startswith("skill-evals/") and path.endswith(".json")):
        suite = read_lone_file(shelf, "", path)
        assert suite.cases, json.dumps([str(problem) for problem in suite.problems])
        if all(not each.gap or "the input" in each.gap for each in suite.cases):
            read = [a for each in suite.cases for a in each.assertions if not a.text.startswith("The work agrees")]
            assert len(read) == int(census[path]["assertions"]), path
            whole += 1
    assert whole >= 20
