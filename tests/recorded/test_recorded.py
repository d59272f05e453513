"""Compares what the command line does on many repositories with the results in expected/.

The results hold no message, fingerprint, time or temporary path, so neither a rewording nor a restructuring should
change them. After a deliberate change of behaviour, write them anew, and read the diff before you commit it:

    MERGEJUDGE_TEST_RECORD=1 pytest tests/recorded
"""

import json
import os
import re
from difflib import unified_diff
from pathlib import Path

import pytest

from tests.recorded.repositories import EXAMPLES, agent, start

EXPECTED = Path(__file__).parent / "expected"
FLAGS = {"run": "--sandbox local --no-cache --no-repair", "loop": "--sandbox local --no-cache"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_results_are_as_recorded(name, repo, models, cli, tmp_path):
    example = EXAMPLES[name]
    own_text = build(repo, example)
    models.agent = agent

    results = {}
    for number, line in enumerate(example.commands, 1):
        command, *flags = line.split()
        folder = tmp_path / f"run-{number}"
        out = ["--out", folder] if command in ("run", "merge") else []
        models.calls.clear()
        ran = cli(command, *FLAGS.get(command, "").split(), *out, *flags, cwd=repo.path, env=models.env("anthropic"))
        ran.folder = max(repo.path.glob("skills/*-workspace/iteration-*")) if command == "loop" else folder
        results[" ".join(line.split())] = {
            "exit code": ran.code,
            "agent calls": len(models.agent_calls),
            "judge calls": len(models.judge_calls),
            **(listing(ran) if command == "list" else run_folder(ran, own_text)),
        }

    file = EXPECTED / f"{name}.json"
    actual = json.dumps(results, indent=1) + "\n"
    if os.environ.get("MERGEJUDGE_TEST_RECORD"):
        file.write_text(actual)
    if differences := list(unified_diff(file.read_text().split("\n"), actual.split("\n"), "recorded", "now")):
        pytest.fail("\n".join(differences), pytrace=False)


def test_each_expected_file_has_its_repository():
    assert {file.stem for file in EXPECTED.iterdir()} == set(EXAMPLES)


def build(repo, example):
    """Commits the base and the change. Returns all that their author wrote: the files' names and contents."""
    start(repo)
    for edit in example.base:
        edit(repo)
    repo.git("tag", "base", repo.commit())
    for edit in example.change:
        edit(repo)
    repo.commit()
    return repo.git("log", "--patch", "--format=")


def listing(ran):
    listed = json.loads(ran.out)
    return {
        "cases": [listed_case(case) for case in listed["cases"]],
        "counts": listed["counts"],
        "estimate": {key: listed["estimate"][key] for key in ("calls", "likely_calls")},
        "notes": len(listed["notes"]),
        **selection(listed),
    }


def listed_case(case):
    return row(
        case["id"],
        case["kind"],
        place(case),
        case.get("surface"),
        case.get("after") and f"after {case['after']}",
        f"assertions at {[assertion['line'] for assertion in case['assertions']]}",
        case["gap"] and "cannot run",
    )


def run_folder(ran, own_text):
    manifest = ran.json("qa/semantic-eval-manifest.json")
    files = (path.relative_to(ran.folder).as_posix() for path in ran.folder.rglob("*") if path.is_file())
    return {
        "verdict": row(*ran.verdict),
        "planned": manifest["planned"],
        "steps": {id_: logged_step(step) for id_, step in sorted(ran.steps.items())},
        "gaps": sorted((gap_without_prose(gap, own_text) for gap in manifest["gaps"]), key=json.dumps),
        "own_checks": sorted(manifest["own_checks"]),
        "notes": len(manifest["setting"]["notes"]),
        **selection(manifest),
        "repair": manifest["repair"] and repair(manifest["repair"]),
        "files": sorted(files),
    }


def selection(document):
    return {
        "problems": sorted(place(problem) or "no file" for problem in document["problems"]),
        "waived": [each["id"] for each in document["waived"]],
        "affected": list(document["affected"]),
        "unaffected": document["unaffected"],
    }


def logged_step(step):
    trials = (step.get("result") or {}).get("trials") or {}
    return row(step["outcome"], step["surface"], trials.get("label"), place(step))


def repair(tried):
    return {"offered": tried["offered"], "fixed": [patch["mended"] for patch in tried["patches"]]}


def gap_without_prose(gap, own_text):
    def authors_part(line):
        """Either half of "prompt: Wave." or of "storefront: built" may be our wording."""
        if ": " not in line or line in own_text:
            return line
        label, _, value = line.partition(": ")
        halves = (half for half in (value, label) if re.search(rf"(?<!\w){re.escape(half)}(?!\w)", own_text))
        return next(halves, "(our wording)")

    sides = {side: [authors_part(line) for line in gap[side]] for side in ("before", "after")}
    return {"gap": row(gap["code"], gap["step"], place(gap)), **sides}


def place(entry):
    return ":".join(str(entry[key]) for key in ("file", "line") if entry.get(key))


def row(*cells):
    return " | ".join(filter(None, cells))
