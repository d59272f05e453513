"""Other people's eval files, unchanged."""

import csv
import json
import re

import pytest

from tests.fakes.models import results
from tests.support import GREEN, SHARED

pytestmark = pytest.mark.shared


@pytest.mark.parametrize(
    ("owner", "cases"),
    [
        ("darkrishabh__agent-skills-eval", 1),
        ("gabrielbauman__skills", 3),
        ("gohypergiant__agent-skills", 32),
        ("magnus919__agent-skills", 8),
        ("modeled-information-format__mif-docs", 4),
    ],
)
def test_whole_skills_run(models, run, owner, cases):
    models.judge = lambda call: results(*[("pass", call.work)] * len(call.assertions))
    ran = run("--baseline", path=SHARED / "corpus/whole-skills" / owner, keys=["anthropic", "openai"])
    assert (ran.verdict, list(ran.outcomes.values()).count("PASS"), models.refusals) == (GREEN, cases, [])


def test_a_whole_skill_with_typed_checks_and_trigger_queries_runs(run):
    ran = run("--no-fix", path=SHARED / "corpus/whole-skills/aws-samples__sample-agent-skill-eval")

    assert {step["surface"] for step in ran.steps.values()} == {"task", "trigger"}
    assert set(ran.outcomes.values()) == {"PASS", "FAIL"}


def test_the_corpus_loads_and_no_case_or_assertion_is_dropped(listed):
    """Against the census's own count for each file."""
    with (SHARED / "corpus/index.tsv").open() as index:
        census = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == "skill-evals"]
    listing = listed(folder := SHARED / "corpus/skill-evals")

    for row in census:
        path = row["path"].removeprefix("skill-evals/")
        cases = [each for each in listing["cases"] if each["file"] == path]
        if not re.search("/iteration-|waza.*/tasks/", path) and "own runner" not in str(cases):
            assert len(cases) >= int(row["cases"]), path
            labels = re.findall(r'"expected_checks": *(\[.*?\])', (folder / path).read_text(), re.DOTALL)
            read = sum(len(each["assertions"]) for each in cases)
            assert read + sum(len(json.loads(each)) for each in labels) >= int(row["assertions"]), path
    assert listing["counts"]["understood"] >= 0.95 * listing["counts"]["found"] > 700
