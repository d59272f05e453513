"""Compares a change with its base branch, and finds every way in which it weakens the gate."""

from dataclasses import replace
from pathlib import Path

from mergejudge.cases.base_branch import Base
from mergejudge.cases.change import Change
from mergejudge.cases.kind import Kinds
from mergejudge.cases.weakening import file_change
from mergejudge.core.errors import UserError
from mergejudge.core.git import GitError
from mergejudge.core.text import one_line
from mergejudge.guard.configuration import configuration_changes
from mergejudge.guard.unread_files import unread_changes
from mergejudge.guard.workflows import base_inputs, workflow_changes
from mergejudge.repo.tree import Tree
from mergejudge.results.manifest import RUBRIC_CHANGED, Gap


def compare_with_base(change: Change, ref: str, kinds: Kinds, scratch: Path) -> tuple[Change, list[Gap]]:
    """Copies the base into `scratch`. Returns the change with its base, and the gaps that a maintainer must accept."""
    head = change.head
    try:
        base = Base.check_out(head, ref, scratch)
        unreadable = [problem.file or "" for kind in kinds for problem in kind.discover(base).problems]
    except (GitError, UserError) as error:
        reason = f"the base branch {ref} cannot be read, so nothing was compared ({one_line(str(error), 200)})"
        return change, [Gap(code=RUBRIC_CHANGED, reason=reason, fingerprint=head.tree.digest())]

    scope = head.scope
    head_top = head.tree if head.tree.source == base.top.source else Tree(base.top.source)
    workflows = list(workflow_changes(base.top, head_top, head.tree.source, scope.workflow))
    found: list[Gap] = []
    for file in unreadable:
        found += file_change(base.tree, head.tree, file, f"{file}, which cannot be read on the base branch,")
    for kind in kinds:
        found += kind.weakenings(base, head)
    found += [*configuration_changes(base, head), *workflows, *unread_changes(base, head)]

    not_on_base = tuple(f"{path}/" for path in base.missing_submodules)
    gaps = {gap.fingerprint: gap for gap in found if not (gap.file or "").startswith(not_on_base)}
    inputs = base_inputs(base.top, head_top, scope.workflow, scope.job)
    return replace(change, base=base, edits_workflow=bool(workflows), base_inputs=inputs), list(gaps.values())
