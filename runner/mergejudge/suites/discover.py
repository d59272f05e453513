"""Every case in a repository, including those that can only be named as gaps."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from mergejudge.domain import Case, Kind, NoResult, Problem, UserError
from mergejudge.suites import feedback, located_json
from mergejudge.suites.checks import check_files, in_eval_checks, read_check
from mergejudge.suites.evals_file import read_cases
from mergejudge.suites.skills import EVAL_FILE, Shelf, join
from mergejudge.suites.tree import Tree
from mergejudge.text import encodable

_CASE_KEY = re.compile(r"\b(evals|prompt|query|assertions|expectations)\"?\s*:")


@dataclass
class Suite:
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def discover(shelf: Shelf, check_dir: str | None = None) -> Suite:
    suite = Suite()
    for folder in shelf.folders:
        try:
            cases = _cases_of(shelf, folder)
            if cases and (file := join(folder, feedback.FILE)) in shelf.tree:
                cases, strays = feedback.with_notes(cases, shelf.tree, file, shelf.names[folder])
                suite.notes += [f"The note {name} in {file} fits no case." for name in strays]
            suite.cases += [*cases, *_other_eval_files(shelf, folder, cases)]
        except UserError as error:
            suite.problems.append(error.problem)
    _add_checks(suite, shelf.tree, check_files(shelf, check_dir))
    suite.cases += _files_of_other_tools(shelf)
    return suite


def _add_checks(suite: Suite, tree: Tree, files: list[str]) -> None:
    first: dict[str, str] = {}
    for file in files:
        try:
            case = read_check(tree, file)
            if (earlier := first.setdefault(case.id, file)) == file:
                suite.cases.append(case)
            elif tree.real(earlier) != tree.real(file):
                raise UserError(f"{case.id} is the id of {earlier} too", "Give each an id of its own", file, case.line)
        except UserError as error:
            suite.problems.append(error.problem)


def read_lone_file(shelf: Shelf, folder: str, file: str) -> Suite:
    """An eval file by any name, read as if it belonged to a skill in `folder`."""
    try:
        if file.lower().endswith((".yaml", ".yml")):
            return Suite([read_check(shelf.tree, file)])
        document = located_json.load(shelf.tree.root / file, file)
        name = shelf.names.get(folder) or (shelf.tree.root / folder).name
        return Suite(read_cases(document, file, name, None, partial(shelf.inputs, folder)))
    except UserError as error:
        return Suite(problems=[error.problem])


def _cases_of(shelf: Shelf, folder: str) -> list[Case]:
    file, name = shelf.evals_file(folder), shelf.names[folder]
    if file is None:
        return []
    if shelf.tree.real(file) is not None and not (shelf.tree.root / file).exists():
        return [_gap(f"{name}/evals.json", "task", file, "this link leads nowhere")]
    if shelf.tree.real(file) is None:
        raise UserError("This link leads out of the repository", "Make it a plain file", file)
    document = located_json.load(shelf.tree.root / file, file)
    try:
        skill, gap = shelf.skill(folder), None
    except NoResult as error:
        skill, gap = None, str(error)
    cases = read_cases(document, file, name, skill, partial(shelf.inputs, folder))
    return [case.model_copy(update={"gap": case.gap or gap}) for case in cases]


def _other_eval_files(shelf: Shelf, folder: str, cases: list[Case]) -> Iterator[Case]:
    """Trigger sets and other runners' files, in a skill's evals/ or beside its SKILL.md."""
    inputs = {found.source for case in cases for found in case.inputs}
    for name, real in shelf.tree.under(folder):
        place, _, base = name.rpartition("/")
        is_data = base.endswith((".json", ".jsonl", ".yaml", ".yml"))
        is_neighbour = place == "evals" and is_data and base not in ("evals.json", "feedback.json")
        beside_evals = is_neighbour and (EVAL_FILE.search(base) or _CASE_KEY.search(shelf.tree.text(real or "")))
        beside_skill = not place and EVAL_FILE.match(base) and base.lower().startswith(("eval.", "evals.y", "trigger"))
        in_place_of_evals = not cases and name.startswith("evals/") and is_data
        if (beside_evals or beside_skill or in_place_of_evals) and real and shelf.tree.root / real not in inputs:
            kind: Kind = "trigger" if "trigger" in base.lower() or "queries" in base.lower() else "task"
            reason = "trigger evals are not supported" if kind == "trigger" else "only evals/evals.json is read"
            yield _gap(f"{shelf.names[folder]}/{name}", kind, join(folder, name), reason)


def _files_of_other_tools(shelf: Shelf) -> Iterator[Case]:
    for path in shelf.tree.files:
        base = posixpath.basename(path).lower()
        if in_eval_checks(path):
            continue
        if base == "evals.json" or base.endswith(("eval.yaml", "evals.yaml", ".evals.json")):
            kind: Kind = "task"
            reason = "only evals/evals.json beside a SKILL.md is read"
        elif f"/{path}".endswith("/qa/semantic-automation.csv"):
            kind, reason = "step", "scenarios are not supported"
        else:
            continue
        already_named = base.endswith(".yaml") and posixpath.dirname(path) in shelf.names and base.startswith("eval")
        if shelf.is_stray(path) and not already_named and not path.startswith(".github/"):
            yield _gap(f"unread/{path}", kind, path, reason)


def _gap(id_: str, kind: Kind, file: str, reason: str) -> Case:
    return Case(id=encodable(id_), kind=kind, file=encodable(file), line=1, gap=reason)
