"""Every case in a repository, including those that can only be named as gaps."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from mergejudge.cases.case import Case
from mergejudge.checks.reader import check_files, read_check
from mergejudge.core.config import FILE_NAME, covers
from mergejudge.core.errors import NoResult, Problem, UserError
from mergejudge.core.text import encodable, some
from mergejudge.evals import feedback
from mergejudge.evals.inputs import find_inputs
from mergejudge.evals.owners import Owners, Stranger
from mergejudge.evals.reader import read_cases
from mergejudge.repo.tree import Tree, join
from mergejudge.sandbox.stack import Service
from mergejudge.scenarios.reader import SCENARIO, read_scenario
from mergejudge.skills.eval_files import EvalFile
from mergejudge.skills.eval_sections import declared_skills
from mergejudge.skills.index import SkillIndex
from mergejudge.skills.skill import answers_to
from mergejudge.stacks.compose import read_compose

_RESERVED = ("check", "backstop", "unread")


@dataclass
class Suite:
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what the configuration names, and nothing runs
    homes: dict[str, str] = field(default_factory=dict)  # eval file -> its skill's folder, or itself
    stacks: dict[str, list[Service]] = field(default_factory=dict)  # by scenario file


def discover(index: SkillIndex, check_dir: str | None = None) -> Suite:
    suite, discovery = Suite(), index.config.discovery
    evals, checks = [file.path for file in index.eval_files], check_files(index, check_dir)
    scenarios = [p for p in index.tree.files if SCENARIO.search(p) and index.is_stray(p)]
    left_out = {path for path in (*evals, *checks, *scenarios) if covers(discovery.exclude, path)}
    left_out |= {path for path in evals if discovery.include and not covers(discovery.include, path)}
    if left_out:
        suite.notes.append(f"[discovery] in {FILE_NAME} leaves out {some(sorted(left_out), 10)}.")
    if copies := [path for path in index.copies_of_evals if "/outputs/" not in path and path not in evals]:
        suite.notes.append(f"Not read, as earlier results: {some(copies, 10)}.")
    _add_evals(suite, index, [file for file in index.eval_files if file.path not in left_out])
    add_checks(suite, index.tree, [path for path in checks if path not in left_out])
    scenarios = [path for path in scenarios if path not in left_out]
    for path in scenarios:
        add_scenario(suite, index, path, is_alone=not scenarios[1:])
    suite.gaps += _unread_patterns(index, [*evals, *checks, *scenarios])
    return suite


def _unread_patterns(index: SkillIndex, read: list[str]) -> Iterator[str]:
    config = index.config
    named = {"[discovery] include": config.discovery.include}
    named |= {f"[skills.{name}] evals": settings.evals for name, settings in config.skills.items()}
    for setting, globs in named.items():
        for glob in (glob for glob in globs if glob[0] != "!" and not any(covers([glob], path) for path in read)):
            exists = any(covers([glob], path) for path in index.tree.files)
            cause = "which holds no evals in a format that is read" if exists else "but there is no such file"
            yield f"{setting} in {FILE_NAME} names {glob}, {cause}"


def add_scenario(suite: Suite, index: SkillIndex, file: str, *, is_alone: bool) -> None:
    folder, settings = posixpath.dirname(posixpath.dirname(file)), index.config.stack
    try:
        steps, notes = read_scenario(index.tree, file, "" if is_alone else encodable(folder), settings)
        taken = {case.id for case in suite.cases}
        if clash := next((s for s in steps if s.id in taken or s.id.startswith(("backstop/", "scope:"))), None):
            raise UserError(f"The id '{clash.id}' is taken", "Rename the step", file, clash.line)
        try:
            suite.stacks[file] = read_compose(index.tree, settings.compose, folder)
        except NoResult as gap:
            steps = [step.model_copy(update={"gap": str(gap)}) for step in steps]
        suite.cases += steps
        suite.notes += notes
    except UserError as error:
        suite.problems.append(error.problem)


def add_checks(suite: Suite, tree: Tree, files: list[str]) -> None:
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


def _add_evals(suite: Suite, index: SkillIndex, files: list[EvalFile]) -> None:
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
                suite.gaps.append(f"{file.path} belongs to no skill, so it was not run: {fix}")
            else:
                fix = fix if index.folders else "add it to [discovery] include"
                suite.notes.append(f"{file.path} looks like evals, but of no skill. To run it, {fix}.")
    for folder, own in sorted(owned.items()):
        blank = Case(id="", group=index.names[folder], home=folder)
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
        _add_group(suite, index, Case(id="", group=encodable(group), home=file.path, gap=doubt), [file])
    if bare := sorted({case.file or "" for case in suite.cases if not (case.skill or case.gap or case.offered)}):
        suite.notes.append(f"No skill goes with {some(bare, 10)}, so those cases run as plain prompts.")


def _add_group(suite: Suite, index: SkillIndex, blank: Case, files: list[EvalFile]) -> None:
    """The cases of one skill, or of one file that has none."""
    folder = blank.home if blank.home in index.names else None
    by_file: dict[EvalFile, list[Case] | Problem] = {}
    for file, stem in _stems(files, folder):
        suite.homes[file.path] = blank.home or ""
        start = blank.model_copy(update={"id": encodable(join(blank.group, stem)), "file": encodable(file.path)})
        by_file[file] = _read(index, file, start, folder)
    inputs = {found.origin for read in by_file.values() if isinstance(read, list) for c in read for found in c.inputs}
    cases: dict[str, Case] = {}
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


def _read(index: SkillIndex, file: EvalFile, blank: Case, folder: str | None) -> list[Case] | Problem:
    if file.problem:
        return file.problem
    if not (index.tree.root / file.path).exists():
        return [blank.model_copy(update={"id": f"{blank.id}/evals.json", "line": 1, "gap": "this link leads nowhere"})]
    try:
        return read_cases(file.document, blank, partial(find_inputs, index, folder, file.path))
    except UserError as error:
        return error.problem


def _offering(case: Case, index: SkillIndex) -> Case:
    """Where it matters whether a skill is loaded, the agent is offered them all, and given none."""
    if case.gap or not any(each.matcher and each.matcher.test == "skill" for each in case.assertions):
        return case
    own = [case.skill] if case.skill else []
    offered = {skill.folder_name: skill for skill in (*index.catalogue, *own)}
    assertions = []
    for each in case.assertions:
        if each.matcher and each.matcher.test == "skill":
            names = each.matcher.operands
            skills = [
                next((s for s in (*own, *offered.values()) if answers_to(s, name)), None) for name in names
            ] or own
            if None in skills or not (skills or (each.matcher.negated and offered)):
                return case.model_copy(update={"gap": f"the skill {some(names) or 'that it is about'} is missing"})
            operands = [skill.folder_name for skill in skills or offered.values() if skill]
            each = each.model_copy(update={"matcher": each.matcher.model_copy(update={"operands": operands})})
        assertions.append(each)
    return case.model_copy(update={"assertions": assertions, "offered": [offered[name] for name in sorted(offered)]})


def _with_feedback(suite: Suite, tree: Tree, cases: list[Case], folder: str | None) -> list[Case]:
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
