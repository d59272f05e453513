"""Finds a snapshot's eval cases and the skill of each, including the cases that can only be reported as gaps."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, partial

from mergejudge.cases.discovery import Discovery
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, covers
from mergejudge.core.errors import NoResult, Problem, UserError
from mergejudge.core.text import encodable, some
from mergejudge.evals import feedback
from mergejudge.evals.case import EvalCase
from mergejudge.evals.inputs import find_inputs
from mergejudge.evals.owners import Owners, Stranger
from mergejudge.evals.reader import read_cases
from mergejudge.repo.tree import Tree, join
from mergejudge.skills.eval_files import EvalFile
from mergejudge.skills.eval_sections import declared_skills
from mergejudge.skills.index import SkillIndex
from mergejudge.skills.skill import has_name

_RESERVED = ("check", "backstop", "unread")


@dataclass
class FoundEvals(Discovery[EvalCase]):
    homes: dict[str, str] = field(default_factory=dict)  # an eval file -> its skill's folder, or itself


@cache
def find_evals(snapshot: Snapshot) -> FoundEvals:
    return read_evals(snapshot.skills)


def gating_evals(snapshot: Snapshot) -> list[EvalCase]:
    return find_evals(snapshot).gating(snapshot.config)


def runnable_tasks(snapshot: Snapshot) -> list[EvalCase]:
    return [case for case in gating_evals(snapshot) if not (case.is_trigger or case.gap)]


def read_evals(index: SkillIndex) -> FoundEvals:
    settings = index.config.discovery
    suite = FoundEvals(files=[file.path for file in index.eval_files])
    for path in suite.files:
        if covers(settings.exclude, path) or (settings.include and not covers(settings.include, path)):
            suite.left_out.add(path)
    if copies := [path for path in index.saved_eval_files if "/outputs/" not in path and path not in suite.files]:
        suite.notes.append(f"Not read, as earlier results: {some(copies, 10)}.")
    _add_evals(suite, index, [file for file in index.eval_files if file.path not in suite.left_out])
    return suite


def _add_evals(suite: FoundEvals, index: SkillIndex, files: list[EvalFile]) -> None:
    owners, owned, plain = Owners(index), dict[str, list[EvalFile]](), list[tuple[EvalFile, str | None]]()
    for file in files:
        try:
            if (folder := owners.of(file.path, _declared(file))) is None:
                plain.append((file, None))
            else:
                owned.setdefault(folder, []).append(file)
        except NoResult as error:
            plain.append((file, str(error)))
        except Stranger:
            fix = f"name it as evals under [skills.NAME] in {FILE_NAME}"
            if covers(index.config.discovery.include, file.path):
                suite.gaps[file.path] = f"{file.path} belongs to no skill, so it was not run: {fix}"
            else:
                fix = fix if index.folders else "add it to [discovery] include"
                suite.notes.append(f"{file.path} looks like evals, but of no skill. To run it, {fix}.")
    for folder, own in sorted(owned.items()):
        blank = EvalCase(id="", group=index.names[folder], home=folder)
        try:
            blank = blank.model_copy(update={"skill": index.skill(folder)})
        except NoResult as gap:
            blank = blank.model_copy(update={"gap": str(gap)})
        except UserError as error:
            suite.problems.append(error.problem)
            suite.homes[error.problem.file or ""] = folder
            continue
        _add_group(suite, index, blank, own)
    taken = Counter([*_RESERVED, *index.names.values(), *(_group_name(file, index) for file, _ in plain)])
    for file, doubt in plain:
        group = _group_name(file, index) if taken[_group_name(file, index)] == 1 else file.path
        _add_group(suite, index, EvalCase(id="", group=encodable(group), home=file.path, gap=doubt), [file])
    if bare := sorted({case.file or "" for case in suite.cases if not (case.skill or case.gap or case.offered)}):
        suite.notes.append(f"No skill goes with {some(bare, 10)}, so those cases run as plain prompts.")


def _add_group(suite: FoundEvals, index: SkillIndex, blank: EvalCase, files: list[EvalFile]) -> None:
    """The cases of one skill, or of one file that has none."""
    folder = blank.home if blank.home in index.names else None
    by_file: dict[EvalFile, list[EvalCase] | Problem] = {}
    for file, stem in _stems(files, folder):
        suite.homes[file.path] = blank.home
        start = blank.model_copy(update={"id": encodable(join(blank.group, stem)), "file": encodable(file.path)})
        by_file[file] = _read(index, file, start, folder)
    inputs = {found.origin for read in by_file.values() if isinstance(read, list) for c in read for found in c.inputs}
    cases: dict[str, EvalCase] = {}
    asked = Counter[tuple[str, str]]()
    for file, read in by_file.items():
        if file.real in inputs:
            suite.notes.append(f"{file.path} is a case's input, so it is not read as evals.")
        elif isinstance(read, Problem):
            suite.problems.append(read)
        elif clash := next((case for case in read if case.id in cases), None):
            cause = f"{clash.id} is an id in {cases[clash.id].file} too"
            suite.problems.append(Problem(file=clash.file, line=clash.line, cause=cause, fix="Rename one"))
        else:
            for case in read:
                cases[case.id] = _offering(case, index).model_copy(update={"repeat": asked[case.kind, case.prompt]})
                asked[case.kind, case.prompt] += 1
    suite.cases += _with_feedback(suite, index.tree, list(cases.values()), folder)


def _read(index: SkillIndex, file: EvalFile, blank: EvalCase, folder: str | None) -> list[EvalCase] | Problem:
    if file.problem:
        return file.problem
    if not (index.tree.root / file.path).exists():
        return [blank.model_copy(update={"id": f"{blank.id}/evals.json", "line": 1, "gap": "this link leads nowhere"})]
    try:
        return read_cases(file.document, blank, partial(find_inputs, index, folder, file.path))
    except UserError as error:
        return error.problem


def _offering(case: EvalCase, index: SkillIndex) -> EvalCase:
    """Where it matters whether a skill is loaded, the agent is offered them all, and given none."""
    if case.gap or not any(each.matcher and each.matcher.test == "skill" for each in case.assertions):
        return case
    own = [case.skill] if case.skill else []
    offered = {skill.folder_name: skill for skill in (*index.catalogue, *own)}
    assertions = []
    for each in case.assertions:
        if each.matcher and each.matcher.test == "skill":
            names = each.matcher.operands
            skills = [next((s for s in (*own, *offered.values()) if has_name(s, name)), None) for name in names] or own
            if None in skills or not (skills or (each.matcher.negated and offered)):
                return case.model_copy(update={"gap": f"the skill {some(names) or 'that it is about'} is missing"})
            operands = [skill.folder_name for skill in skills or offered.values() if skill]
            each = each.model_copy(update={"matcher": each.matcher.model_copy(update={"operands": operands})})
        assertions.append(each)
    return case.model_copy(update={"assertions": assertions, "offered": [offered[name] for name in sorted(offered)]})


def _with_feedback(suite: FoundEvals, tree: Tree, cases: list[EvalCase], folder: str | None) -> list[EvalCase]:
    if folder is None or not cases or (file := join(folder, feedback.FILE)) not in tree:
        return cases
    try:
        cases, strays = feedback.with_notes(cases, tree, file)
    except UserError as error:
        suite.problems.append(error.problem)
        suite.homes[file] = folder
        return []
    suite.notes += [f"The note {name} in {file} fits no case." for name in strays]
    return cases


def _stems(files: list[EvalFile], folder: str | None) -> list[tuple[EvalFile, str]]:
    """What stands between the group and a case's id: nothing for the main file, and for another its name."""
    stems = [posixpath.splitext(posixpath.basename(file.path))[0] for file in files]
    mains = [file for file, stem in zip(files, stems, strict=True) if stem.lower() == "evals" or folder is None]
    main = min(mains, key=lambda file: file.path != join(folder or "", "evals/evals.json"), default=None)
    used = Counter(stems)
    named = [(f, "" if f is main else s if used[s] == 1 else f.path) for f, s in zip(files, stems, strict=True)]
    return sorted(named, key=lambda each: each[1])


def _declared(file: EvalFile) -> list[str]:
    try:
        return declared_skills(file.document)
    except UserError:  # reading its cases will say so
        return []


def _group_name(file: EvalFile, index: SkillIndex) -> str:
    parts = reversed([index.tree.root.name, *posixpath.splitext(file.path)[0].split("/")])
    return " ".join(next((name for name in (*_declared(file), *parts) if name.lower() != "evals"), "evals").split())
