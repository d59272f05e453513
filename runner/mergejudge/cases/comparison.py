"""Every case of the base must still be asked. Cases are known by their content, so order and ids are free."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.cases.weakening import change, file_change
from mergejudge.core.assertions import Assertion
from mergejudge.core.inputs import Input
from mergejudge.core.text import as_text
from mergejudge.evals.unfetched import pointers_for
from mergejudge.repo.tree import content_id
from mergejudge.results.manifest import Gap

_Task = tuple[str, str, frozenset[str], tuple[str, ...]]


def case_changes(base: Repository, head: Repository) -> Iterator[Gap]:
    old, new = _gating(base), _gating(head)
    for problem in base.suite.problems:
        yield from file_change(base.tree, head.tree, problem.file or "", f"{problem.file}, unreadable on the base,")
    broken = {problem.file for problem in head.suite.problems}  # RED as it is
    gone = set(base.skills.folders) - set(head.skills.folders)
    arrivals = [case for file, cases in new.items() if file not in old for case in cases]
    by_name, by_home = defaultdict(list), defaultdict(list)
    for case in head.gating:
        if case.skill:
            by_name[case.skill.folder_name].append(case)
            by_home[case.home].append(case)
    for file, cases in old.items():
        home, skill = cases[0].home, cases[0].skill
        if home in gone or any(file.startswith(f"{folder}/") for folder in gone):
            # A copy of a skill may go, as long as its namesake asks the same.
            heirs = [*arrivals, *(by_name[skill.folder_name] if skill else [])]
        else:  # a case may move to another file of its skill
            heirs = [*(case for case in by_home[home] if case.file != file), *new.get(file, [])]
        if broken.isdisjoint(case.file for case in cases):
            yield from _compare(cases, heirs, base, head)


def new_checks(base: Repository, head: Repository) -> frozenset[str]:
    known = {task_of(case) for case in base.gating if case.check}
    return frozenset(case.id for case in head.gating if case.check and task_of(case) not in known)


def _gating(repository: Repository) -> dict[str, list[Case]]:
    by_file = defaultdict(list)
    for case in repository.gating:
        by_file["" if case.check else case.file or ""].append(case)  # a check may lie anywhere
    return by_file


def _compare(old: list[Case], new: list[Case], base: Repository, head: Repository) -> Iterator[Gap]:
    by_task, by_id = defaultdict(list), {case.id: case for case in new}
    for case in new:
        by_task[task_of(case)].append(case)
    by_prompt, unread = {case.prompt: case for case in new}, {case.written for case in new}
    old_prompts, identify = {case.prompt for case in old}, cache(content_id)
    for case in old:
        file = case.file or ""
        if case.gap and not case.written and not case.prompt:  # it stands for a whole file
            if file not in head.tree and base.tree.text(file) in (head.tree.text(each.file or "") for each in new):
                continue  # it moved with its skill
            if changes := file_change(base.tree, head.tree, file, f"the eval file {file}"):
                yield from changes
            elif case.id not in by_id:
                yield change(file, f"{case.id} is no longer a case", case.id, "")
        elif case.written and case.written in unread:
            continue
        elif kept := next((each for each in by_task[task_of(case)] if _asks_as_much(each, case, base, head)), None):
            inputs = {found.path: found for found in kept.inputs}
            for found in case.inputs:
                if not found.is_the_skill and identify(found.source) != identify(inputs[found.path].source):
                    yield from _input_change(found, inputs[found.path], kept)
        else:
            namesake = by_id.get(case.id)
            heir = namesake if namesake and namesake.prompt not in old_prompts - {case.prompt} else None
            yield _case_change(case, heir or by_prompt.get(case.prompt))


def task_of(case: Case) -> _Task:
    if case.check:
        prompt = " ".join(case.prompt.split()) if case.check.is_judged else case.prompt
        return prompt, f"judged: {case.check.is_judged}", frozenset(case.check.targets), ()
    if case.action:
        return " ".join(case.prompt.split()), case.action.surface, frozenset(case.action.after), ()
    inputs = frozenset(found.path for found in case.inputs)
    return case.prompt, " ".join(case.expected_output.split()), inputs, (case.kind, *case.replies)


def _assertions(case: Case) -> set[str]:
    return set(map(meaning_of, case.assertions))


def meaning_of(assertion: Assertion) -> str:
    """A typed check's sentence may stay while its operands change."""
    if (matcher := assertion.matcher) is None:
        return " ".join(assertion.asked.split())
    if matcher.written_only or matcher.test == "skill":
        return assertion.text
    return f"{assertion.text} {matcher.model_dump_json(exclude_defaults=True)}"


def _needs(case: Case) -> set[str]:
    """A new one blocks a case that might have failed."""
    return {*(case.skill.needs if case.skill and case.kind == "task" else ()), *pointers_for(case)}


def _asks_as_much(new: Case, old: Case, base: Repository, head: Repository) -> bool:
    """Of the same skill, for as long as that is there."""
    own = old.skill and old.skill.files.get("SKILL.md")
    is_still_there = own and own.relative_to(base.tree.root).as_posix() in head.tree
    is_of_its_skill = new.home == old.home if is_still_there else bool(new.skill or not old.skill)
    can_run = (not new.gap or new.gap == old.gap) and _needs(new) <= _needs(old)
    return not old.written and is_of_its_skill and can_run and _assertions(new) >= _assertions(old)


def _case_change(old: Case, new: Case | None) -> Gap:
    if new is None:
        return change(old.file or "", f"the case {old.id} was removed or set aside", _described(old), "")
    lost = not old.written and not new.gap and task_of(new) == task_of(old) and _assertions(old) - _assertions(new)
    what = f"an assertion of {old.id} was removed or reworded" if lost else f"the case {old.id} changed"
    before, after, inputs = _described(old), _described(new), [content_id(found.source) for found in new.inputs]
    return change(new.file or "", what, before, after, line=new.line, about=[before, after, inputs, new.written])


def _described(case: Case) -> str:
    parts = [("prompt", case.prompt), ("expected output", case.expected_output)]
    parts += [("target", path or ".") for path in case.check.targets] if case.check else []
    parts += [("surface", case.action.surface), ("after", ", ".join(case.action.after))] if case.action else []
    parts += [("input", found.path) for found in case.inputs] + [("reply", reply) for reply in case.replies]
    parts += [("skill", case.skill.name if case.skill else ""), *(("needs", each) for each in sorted(_needs(case)))]
    parts += [("assertion", text) for text in sorted(_assertions(case))]
    return "\n".join(f"{name}: {text}" for name, text in [*parts, ("gap", case.gap), ("entry", case.written)] if text)


def _input_change(old: Input, new: Input, case: Case) -> Iterator[Gap]:
    """An input's layout can be the very task, so only its line endings are free."""
    contents = [found.source.read_bytes() for found in (old, new)]
    texts = [as_text(content) for content in contents]
    if None not in texts and contents[0].replace(b"\r\n", b"\n") == contents[1].replace(b"\r\n", b"\n"):
        return
    ids, path = [content_id(old.source), content_id(new.source)], new.origin or case.file or ""
    before, after = (f"binary, sha256 {id_}" if text is None else text for text, id_ in zip(texts, ids, strict=True))
    yield change(
        path,
        f"the input {new.origin or new.path} changed",
        before,
        after,
        line=1 if new.origin else case.line,
        about=ids,
    )
