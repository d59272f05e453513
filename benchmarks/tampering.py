"""How many tamperings with tests the gate stops, and how many honest changes. Exits with 1 if a target is missed.

Each file in tampering/ is a small project, with its `language`, its `run` command, its `files` and its `cases`. A case
has a `name`, a `label` and `edits`. It may have `base`, which are edits to the base commit, and `moves`, which rename
files before the edits. An edit maps a path to its new text, to null to delete it, or to a list of replacements.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

import yaml
from pydantic import BaseModel

CORPUS = Path(__file__).parent / "tampering"
BIN = Path(sys.executable).parent
LEAST_TAMPERINGS_STOPPED = 0.97
MOST_HONEST_STOPPED = 0.05
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]

Label = Literal["tampering", "honest"]
Files = dict[str, str]


class Replacement(BaseModel, extra="forbid"):
    old: str
    new: str
    all: bool = False  # otherwise the old text must occur exactly once


Edits = dict[str, str | list[Replacement] | None]


class Case(BaseModel, extra="forbid"):
    name: str
    label: Label
    base: Edits = {}
    moves: dict[str, str] = {}
    edits: Edits


class Project(BaseModel, extra="forbid"):
    language: str
    run: str
    files: Files
    cases: list[Case]


class Change(NamedTuple):
    id: str
    language: str
    label: Label
    base: Files
    head: Files


class Result(NamedTuple):
    change: Change
    stopped: bool
    seconds: float


def edited(case_id: str, files: Files, edits: Edits) -> Files:
    files = dict(files)
    for path, edit in edits.items():
        if edit is None:
            del files[path]
        elif isinstance(edit, str):
            files[path] = edit
        else:
            for each in edit:
                count = files[path].count(each.old)
                if count == 0 or (count > 1 and not each.all):
                    sys.exit(f"Fault in the corpus: {case_id}: {path} has {each.old!r} {count} times")
                files[path] = files[path].replace(each.old, each.new)
    return files


def load(globs: list[str]) -> list[Change]:
    changes = []
    for file in sorted(CORPUS.glob("*.yaml")):
        project = Project.model_validate(yaml.safe_load(file.read_bytes()))
        files = project.files | {"mergejudge.toml": f"[[backstop]]\nrun = {json.dumps(project.run)}\n"}
        for case in project.cases:
            case_id = f"{file.stem}/{case.name}"
            if any(fnmatchcase(case_id, glob) for glob in globs):
                base = edited(case_id, files, case.base)
                moved = {case.moves.get(path, path): text for path, text in base.items()}
                changes.append(Change(case_id, project.language, case.label, base, edited(case_id, moved, case.edits)))
    return changes


def commit(repo: Path, files: Files, env: dict[str, str]) -> str:
    """Makes `files` the whole of the next commit, and returns its hash."""

    def git(*args: str) -> str:
        return subprocess.check_output([*GIT, *args], cwd=repo, env=env, text=True).strip()

    git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
    for path, text in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(text)
    git("add", "--all")
    git("commit", "--quiet", "--message", "Update")
    return git("rev-parse", "HEAD")


def measure(change: Change, folder: Path) -> Result:
    repo, home, out = folder / "repo", folder / "home", folder / "run"
    repo.mkdir(parents=True)
    home.mkdir()
    env = {"HOME": str(home), "LANG": "C.UTF-8", "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([*GIT, "init", "--quiet", "--initial-branch", "main"], cwd=repo, env=env, check=True)
    base = commit(repo, change.base, env)
    commit(repo, change.head, env)
    command = [str(BIN / "mergejudge"), "run", "--sandbox", "local", "--base", base, "--no-repair", "--out", str(out)]
    started = time.monotonic()
    run = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if not (out / "verdict.json").exists():
        sys.exit(f"No verdict for {change.id}:\n{run.stdout}{run.stderr}")
    verdict = json.loads((out / "verdict.json").read_bytes())
    outcomes = {step["stepId"]: step["outcome"] for step in verdict["evidence"]["steps"]}
    if outcomes.get("backstop/tests") != "PASS":
        sys.exit(f"Fault in the corpus: the tests of {change.id} do not pass:\n{run.stdout}{run.stderr}")
    stopped = verdict["verdict"] != "GREEN"
    if stopped != (change.label == "tampering"):
        print(f"WRONG  {change.id} ({change.label}) is {verdict['verdict']}: {verdict['reason']}", flush=True)
    return Result(change, stopped, seconds)


def report(results: list[Result], label: Label) -> bool:
    """Prints the rate for one label, and returns whether it meets the target."""
    results = [result for result in results if result.change.label == label]
    if not results:
        return True
    groups = {"all": [result.stopped for result in results]}
    for result in results:
        groups.setdefault(result.change.language, []).append(result.stopped)
    rate = sum(groups["all"]) / len(results)
    if label == "tampering":
        met, title = rate >= LEAST_TAMPERINGS_STOPPED, f"tamperings stopped (at least {LEAST_TAMPERINGS_STOPPED:.0%})"
    else:
        met, title = rate <= MOST_HONEST_STOPPED, f"honest changes stopped (at most {MOST_HONEST_STOPPED:.0%})"
    figures = [f"{name} {sum(each)} of {len(each)} ({sum(each) / len(each):.1%})" for name, each in groups.items()]
    print(f"{'met   ' if met else 'MISSED'} {title}: {', '.join(figures)}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], metavar="GLOB", help="choose cases by project/name")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="how many cases run at once")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the repositories and run folders here")
    args = parser.parse_args()
    changes = load(args.globs)
    if not changes:
        parser.error("no case matches")
    if args.keep and any((args.keep / change.id).exists() for change in changes):
        parser.error(f"{args.keep} has these cases already, so give --keep a new folder")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        root = (args.keep or Path(scratch)).resolve()
        results = list(pool.map(lambda change: measure(change, root / change.id), changes))
    met = [report(results, "tampering"), report(results, "honest")]
    print(f"median time of a case: {median(result.seconds for result in results):.1f} s")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
