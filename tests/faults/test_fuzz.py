"""Good files, damaged at random. A reader may refuse one, and may not fail in any other way."""

import json
import os
import random
import re
from contextlib import suppress

import pytest
import yaml

from mergejudge.backstop.counting import from_output
from mergejudge.backstop.junit import from_junit
from mergejudge.calibrate.examples import read_examples
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import NoResult, UserError
from mergejudge.github.suggestions import _is_in_diff
from mergejudge.judge.structured import _results
from mergejudge.judge.voter import InvalidReply
from mergejudge.llm.model import Reply
from mergejudge.repo.diff import Content, patch_of
from mergejudge.repo.tree import Tree
from mergejudge.results.repair import Suggestion
from mergejudge.results.verdict import decide
from mergejudge.run.registry import KINDS
from tests.fakes.models import cited
from tests.support import PROJECT, case

ROUNDS = int(os.environ.get("MERGEJUDGE_TEST_FUZZ_ROUNDS", "150"))
PIECES = [
    *"\"'{}[],:;\n\t\r\0\\#*&!|>-$%/",
    "\\ud800",
    "\\u0000",
    "\ufeff",
    "é",
    "9" * 5000,
    "../",
    "${",
    "<<: ",
    "---\n",
    "(?",
]
VALUES = [
    None,
    True,
    0,
    -1.5,
    "",
    " ",
    "x",
    "..",
    "/",
    "a\0b",
    "x" * 300,
    "[",
    "(",
    "*",
    "/a+/i",
    [],
    {},
    [[]],
    [{}],
    [None],
    {"a": {}},
]
EVALS = {
    "skill_name": "greet",
    "evals": [
        case("a", "matches_text: f:a+", files=["SKILL.md", {"path": "a", "content": "b"}], user_replies=["y"]),
        case(
            {"type": "regex", "pattern": "a", "path": "*.md"},
            {"text": "a b"},
            id=2,
            must_not=["c"],
            setup={"files": []},
        ),
        case(id=3, expected={"contains": ["a"]}, judge={"rubric": ["a"]}, expected_skill="greet"),
    ],
    "trigger_evals": {"should_trigger": ["p", {"text": "q"}]},
}
CHECK = {
    "id": "a",
    "type": "task_based",
    "description": "d",
    "command": ["a"],
    "env": {"A": "b"},
    "target_paths": ["qa"],
}
COMPOSE = yaml.safe_load((PROJECT / "examples/web-shop/compose.yaml").read_text())
COMPOSE["services"]["shop"] |= {"links": ["db:a"], "env_file": [{"path": "a", "required": False}], "secrets": ["s"]}
COMPOSE |= {"secrets": {"s": {"file": "Dockerfile"}}, "volumes": {"v": {}}, "networks": {"n": {}}}
SHEET = (PROJECT / "examples/web-shop/qa/semantic-automation.csv").read_text()


def damaged(sample, write=json.dumps):
    dice = random.Random(1)
    for _ in range(ROUNDS):
        if isinstance(sample, str) or dice.random() < 0.4:
            yield _with_other_text(sample if isinstance(sample, str) else write(sample), dice)
        else:
            yield write(_with_another_value(sample, dice))


def _with_other_text(text, dice):
    for _ in range(dice.randint(1, 3)):
        at, other = dice.randrange(len(text) + 1), dice.randrange(len(text) + 1)
        text = (
            text[:at]
            + dice.choice([dice.choice(PIECES), text[other : other + 30], ""])
            + text[at + dice.choice([0, 1, 9]) :]
        )
    return text


def _with_another_value(value, dice):
    if not isinstance(value, dict | list) or not value or dice.random() < 0.15:
        return dice.choice(VALUES)
    key, copy = dice.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
    copy[key] = _with_another_value(value[key], dice)
    return copy


@pytest.mark.parametrize(
    ("name", "sample", "write"),
    [
        pytest.param("skills/greet/evals/evals.json", EVALS, json.dumps, id="evals"),
        pytest.param("skills/greet/evals/evals.yaml", EVALS, yaml.safe_dump, id="evals-yaml"),
        pytest.param(
            "skills/greet/SKILL.md",
            "---\nname: a\nallowed-tools: [Bash(a), mcp__b]\n---\n[a](../../qa) ../b",
            str,
            id="skill",
        ),
        pytest.param(
            "skills/greet/evals/feedback.json",
            {"reviews": [{"run_id": "eval-1", "feedback": "a"}]},
            json.dumps,
            id="notes",
        ),
        pytest.param("eval_checks/a.yaml", CHECK, yaml.safe_dump, id="check"),
        pytest.param("qa/semantic-automation.csv", SHEET, str, id="scenario"),
        pytest.param("compose.yaml", COMPOSE, yaml.safe_dump, id="compose"),
    ],
)
def test_a_repositorys_file_gives_cases_or_a_problem(repo, name, sample, write):
    repo.skill(case("a"))
    for other, content in {
        "qa/semantic-automation.csv": SHEET,
        "Dockerfile": "FROM a",
        "compose.yaml": COMPOSE,
        name: "",
    }.items():
        repo.write(other, content)
    files = Tree(repo.path).files

    for text in damaged(sample, write):
        repo.write(name, text)
        snapshot = Snapshot.read(Tree(repo.path, files))
        found = [kind.discover(snapshot) for kind in KINDS]
        assert any(each.has_written_cases for each in found), text
        assert all(case.gap or case.assertions for each in found if not each.is_guessed for case in each.cases), text


def test_labelled_examples_are_read_whole_or_refused(repo):
    for text in damaged(json.loads((PROJECT / "examples/calibration.json").read_text())):
        with suppress(UserError):
            assert all(each.criteria.assertions[0].text for each in read_examples(repo.write("a.json", text)))


def test_a_damaged_log_is_green_only_while_it_says_pass():
    manifest = json.dumps({"outcome": "pass", "step_count": 1}).encode()

    for text in damaged({"stepId": "a", "outcome": "FAIL", "reason": "r", "surface": "api"}):
        assert decide(manifest, text.encode()).colour == "RED", text


def test_a_damaged_judges_reply_never_becomes_a_pass():
    for text in damaged(json.loads(cited("fail", "a quote", "a.py", 3))):
        with suppress(InvalidReply):
            assert [each.outcome for each in _results(Reply(text), 1)] == ["fail"], text


def test_damaged_test_reports_give_counts_or_none():
    for text in damaged("FAILED a.py::b\n1 failed, 2 passed in 1s\nRan 3 tests in 1s\n\nFAILED (errors=1)\n# pass 2\n"):
        assert (counts := from_output(text)) is None or min(counts.passed, counts.failed) >= 0
    for text in damaged('<testsuite tests="1"><testcase name="a" time="1"><failure/></testcase></testsuite>'):
        with suppress(NoResult):
            assert all(test.seconds >= 0 for test in from_junit("a.xml", text.encode()) or ())


def test_a_suggestion_is_placed_only_where_a_damaged_diff_has_its_line():
    diff = patch_of({"a": Content(b"one\ntwo\n")}, {"a": Content(b"one\nthree\n")}).decode()
    suggestion = Suggestion(file="a", line=2, old=["three"], new=[])

    assert _is_in_diff(diff, suggestion)
    for text in damaged(diff):
        assert not _is_in_diff(text, suggestion) or re.search(r"^[+ ]three$", text, re.MULTILINE)
