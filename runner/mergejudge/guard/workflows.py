"""Finds changes to the workflows that run the gate."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mergejudge.cases.weakening import file_change
from mergejudge.guard.workflow_inputs import literal_inputs
from mergejudge.repo.tree import Tree
from mergejudge.results.manifest import Gap

_WORKFLOW = re.compile(r"(\.github/workflows/[^/]+|(.*/)?action)\.ya?ml")
_LOCAL_USES = re.compile(r"uses: *['\"]?\./([\w./-]*\w)")


def base_inputs(base: Tree, head: Tree, workflow: str | None, job: str | None) -> dict[str, str]:
    """The base branch's values of the action's inputs, where the change alters them."""
    if not workflow:
        return {}
    before = literal_inputs(base.text(workflow), job)
    after = literal_inputs(head.text(workflow), job)
    if before is None or after is None:
        return {}
    values = {name: before.get(name, "") for name in {*before, *after} if before.get(name, "") != after.get(name, "")}
    return {name: value for name, value in values.items() if value is not None}


def workflow_changes(base: Tree, head: Tree, root: Path, running_workflow: str | None) -> Iterator[Gap]:
    for path in sorted(_gate_workflows(base, head, running_workflow)):
        for gap in file_change(base, head, path, f"the gate's workflow {path}"):
            yield gap.model_copy(update={"file": posixpath.relpath(head.source / path, root)})


def _gate_workflows(base: Tree, head: Tree, running_workflow: str | None) -> set[str]:
    """The running workflow, those that mention mergejudge, and the local workflows and actions that any of them use."""
    paths = filter(_WORKFLOW.fullmatch, {*base.files, *head.files})
    texts = {path: base.text(path) + head.text(path) for path in paths}
    found = {path for path, text in texts.items() if path.startswith(".github/") and "mergejudge" in text.lower()}
    if running_workflow in texts:
        found.add(running_workflow)
    while True:
        names = {name for path in found for name in _LOCAL_USES.findall(texts[path])}
        used = {path for path in texts if path in names or posixpath.dirname(path) in names}
        if used <= found:
            return found
        found |= used
