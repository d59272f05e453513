"""Whatever lets a change pass more easily than its base would. Each finding needs a maintainer's word."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from mergejudge.backstop.lost_tests import test_changes
from mergejudge.backstop.runner_settings import runner_changes
from mergejudge.cases.base_branch import Base, changed_since
from mergejudge.cases.comparison import case_changes, new_checks
from mergejudge.cases.snapshot import Repository
from mergejudge.cases.weakening import as_lines, change, file_change
from mergejudge.core.config import FILE_NAME
from mergejudge.core.errors import UserError
from mergejudge.core.git import GitError, ask_git, commit_of
from mergejudge.core.text import encodable, fingerprint, one_line, some
from mergejudge.core.values import Outcome
from mergejudge.guard.workflow_inputs import literal_inputs
from mergejudge.repo.diff import Diff
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import not_checked_out
from mergejudge.results.manifest import RUBRIC_CHANGED, Gap
from mergejudge.sandbox.stack import Build

_WORKFLOW = re.compile(r"(\.github/workflows/[^/]+|(.*/)?action)\.ya?ml")


@dataclass(frozen=True)
class Comparison:
    moves: list[Gap] = field(default_factory=list)
    diff: Diff | None = None
    new_checks: frozenset[str] = frozenset()
    base: Base | None = None


def compare(
    head: Repository,
    base_ref: str,
    workflow: str | None,
    job: str | None,
    scratch: Path,
    *,
    with_diff: bool,
    has_team_job: bool,
) -> Comparison:
    """`workflow` is the file that started the run in `job`, and counts even if it does not name us."""
    try:
        base = Base.check_out(head, base_ref, scratch)
    except (GitError, UserError) as error:
        reason = f"the base {base_ref} cannot be read, so nothing was compared ({one_line(str(error), 200)})"
        return Comparison([Gap(code=RUBRIC_CHANGED, reason=reason, fingerprint=head.tree.digest())])
    before = base.repository
    head_top = head.tree if head.tree.source == base.top.source else Tree(base.top.source)
    workflows = list(_workflows(base.top, head_top, head.tree.source, workflow))
    found = [
        *moves(before, head, has_team_job=has_team_job),
        *_submodule_changes(base.missing_submodules, head),
        *workflows,
    ]
    found += [*_left_out_by_a_sparse_checkout(base, head), *_unread_submodules(before.tree, head.tree)]
    inside = tuple(f"{path}/" for path in base.missing_submodules)
    gaps = {gap.fingerprint: gap for gap in found if not (gap.file or "").startswith(inside)}
    hidden = {*before.check_paths, *head.check_paths, *(path for path in head.tree.files if path.startswith(inside))}
    diff = Diff.between(before.tree, head.tree, hidden) if with_diff else None
    base = replace(
        base, has_other_workflow=bool(workflows), replaced_inputs=_replaced_inputs(base.top, head_top, workflow, job)
    )
    return Comparison(list(gaps.values()), diff, new_checks(before, head), base)


def moves(base: Repository, head: Repository, *, has_team_job: bool) -> Iterator[Gap]:
    for find in (case_changes, _check_helpers, _judge_notes, _services, _configuration):
        yield from find(base, head)
    yield from runner_changes(base, head, has_team_job=has_team_job)
    yield from test_changes(base, head)


def _check_helpers(base: Repository, head: Repository) -> Iterator[Gap]:
    """A new file counts if a check of the base would import it."""
    scripts = "\n".join(case.prompt for case in base.gating if case.check and case.check.script_path)
    imported = set(re.findall(r"(?:import|from) (\w+)", scripts))
    new = {
        path
        for path in head.check_helpers | head.check_paths
        if path not in base.tree and Path(path).stem in imported and path.endswith(".py")
    }
    for path in sorted(base.check_helpers | new):
        if not path.endswith(".md"):
            yield from file_change(base.tree, head.tree, path, f"{path}, which a check may use,")


def _judge_notes(base: Repository, head: Repository) -> Iterator[Gap]:
    for side in (base, head):
        homes = {*side.skills.evals_folders, *side.skills.folders}
        for path in side.tree.files:
            if posixpath.basename(path) == "feedback.json" and posixpath.dirname(path) in homes:
                yield from file_change(base.tree, head.tree, path, f"{path}, with notes for the judge,")


def _services(base: Repository, head: Repository) -> Iterator[Gap]:
    """A scenario proves nothing about code that its stack no longer runs."""
    for file in base.suite.stacks.keys() & head.suite.stacks.keys():
        before, after = (
            {
                f"{each.name}: {'built' if isinstance(each.image, Build) else 'with files'}"
                for each in side.suite.stacks[file]
                if each.is_own
            }
            for side in (base, head)
        )
        if before - after:
            what = f"the stack of {file} runs less of the repository"
            yield change(file, what, "\n".join(sorted(before)), "\n".join(sorted(after)))


def _submodule_changes(submodules: dict[str, str], head: Repository) -> Iterator[Gap]:
    """The base's copy is not at hand, so one with skills in it cannot be compared case by case."""
    for path, before in submodules.items():
        has_skills = any(f"{folder}/".startswith(f"{path}/") for folder in head.skills.folders)
        if not (head.tree.source / path / ".git").exists():
            yield change(path, f"the submodule {path}, which may hold skills or tests, was removed", before, "")
        elif has_skills and (after := commit_of(head.tree.source / path) or "") != before:
            yield change(path, f"the submodule {path}, which holds skills, changed", before, after)


def _unread_submodules(base: Tree, head: Tree) -> Iterator[Gap]:
    """Whatever its name, it may have gained or lost skills, checks or tests."""
    for path in head.submodules_moved_since(base):
        verb = "moves" if path in base.missing_submodules or base.under(path) else "adds"
        reason = f"The change {verb} a submodule that cannot be read, since {not_checked_out([path])}"
        yield Gap(code=Outcome.GAP, reason=reason, fingerprint=fingerprint([reason, head.missing_submodules[path]]))


def _left_out_by_a_sparse_checkout(base: Base, head: Repository) -> Iterator[Gap]:
    if ask_git(head.tree.source, "config", "--bool", "core.sparseCheckout") == "true":
        present = {*base.repository.tree.files, *head.tree.files}
        absent = (path for path in changed_since(base.commit, head.tree) if path not in present)
        if unseen := [path for path in absent if not head.tree.under(path)]:  # a submodule has files under it
            reason = f"The sparse checkout leaves out {some(unseen)}, which the change edits. Check out all files"
            yield Gap(code=Outcome.GAP, reason=encodable(reason), fingerprint=fingerprint([head.tree.commit, unseen]))


def _configuration(base: Repository, head: Repository) -> Iterator[Gap]:
    def settings(repository: Repository) -> str:
        config = repository.config
        data = config.model_dump(mode="json", exclude={"backstop", "waive", "skills"})
        data["skills"] = {name: each.model_dump(exclude_unset=True) for name, each in config.skills.items()}
        data["backstop"] = {each.name: each.model_dump(exclude={"name"}) for each in config.backstop}
        data["waive"] = {glob: each.reason for each in config.waive for glob in each.cases}
        return as_lines(data)

    if (before := settings(base)) != (after := settings(head)):
        yield change(FILE_NAME, f"{FILE_NAME} changed", before, after, line=1 if FILE_NAME in head.tree else None)


def _replaced_inputs(base: Tree, head: Tree, workflow: str | None, job: str | None) -> dict[str, str]:
    before, after = (literal_inputs(tree.text(workflow), job) if workflow else None for tree in (base, head))
    if before is None or after is None:
        return {}
    values = {name: before.get(name, "") for name in {*before, *after} if before.get(name, "") != after.get(name, "")}
    return {name: value for name, value in values.items() if value is not None}


def _workflows(base: Tree, head: Tree, root: Path, own: str | None) -> Iterator[Gap]:
    texts = {
        path: base.text(path) + head.text(path) for path in filter(_WORKFLOW.fullmatch, {*base.files, *head.files})
    }
    naming_us = {path for path, text in texts.items() if path.startswith(".github/") and "mergejudge" in text.lower()}
    gates, size = {path for path in texts if path == own or path in naming_us}, 0
    while size < (size := len(gates)):  # and the local workflows and actions that they use
        used = {name for path in gates for name in re.findall(r"uses: *['\"]?\./([\w./-]*\w)", texts[path])}
        gates |= {path for path in texts if path in used or posixpath.dirname(path) in used}
    for path in sorted(gates):
        for gap in file_change(base, head, path, f"the gate's workflow {path}"):
            yield gap.model_copy(update={"file": posixpath.relpath(head.source / path, root)})
