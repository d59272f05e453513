"""Changes to the workflows that run the gate."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mergejudge.cases.weakening import file_change
from mergejudge.guard.workflow_inputs import literal_inputs
from mergejudge.repo.tree import Tree
from mergejudge.results.manifest import Gap

_WORKFLOW = re.compile(r"(\.github/workflows/[^/]+|(.*/)?action)\.ya?ml")


def base_inputs(base: Tree, head: Tree, workflow: str | None, job: str | None) -> dict[str, str]:
    before, after = (literal_inputs(tree.text(workflow), job) if workflow else None for tree in (base, head))
    if before is None or after is None:
        return {}
    values = {name: before.get(name, "") for name in {*before, *after} if before.get(name, "") != after.get(name, "")}
    return {name: value for name, value in values.items() if value is not None}


def workflow_changes(base: Tree, head: Tree, root: Path, own: str | None) -> Iterator[Gap]:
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
