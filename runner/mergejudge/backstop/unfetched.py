"""Handles failures that come from a submodule or a Git LFS file which the checkout did not fetch.

Such a case is blocked: it has not passed, but the change is not to blame either.
"""

import posixpath
import re
from dataclasses import replace

from mergejudge.backstop.blame import Execution, StoppedAt
from mergejudge.cases.base_branch import Base
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import not_checked_out, only_pointers
from mergejudge.results.case_result import CaseResult

_POINTER_TEXT = re.compile(r"version https://git-lfs|oid sha256:[0-9a-f]{8}")


def describe_unfetched(tree: Tree) -> str:
    return _described(tree.pointers, sorted(tree.missing_submodules))


def block_if_unfetched(execution: Execution, tree: Tree, base: Base | None) -> Execution:
    """Blocks a failure if its output names an unfetched file, or if the change edits one."""
    if execution.outcome is not Outcome.FAIL:
        return execution
    unfetched = _named_in(execution.output, tree)
    if base and not unfetched:
        unfetched = _changed(base.tree, tree)
    if not unfetched:
        return execution
    reason = f"{unfetched} ({execution.reason})"
    return replace(execution, stopped_at=StoppedAt.UNKNOWN, outcome=Outcome.BLOCKED, reason=reason)


def with_unfetched_hint(execution: Execution, tree: Tree) -> Execution:
    """Names a possible cause for a command that could not start, or that fails on the base branch too."""
    if execution.outcome is not Outcome.BLOCKED or execution.stopped_at is StoppedAt.UNKNOWN:
        return execution
    if unfetched := describe_unfetched(tree):
        return replace(execution, reason=f"{execution.reason}. It may be because {unfetched}")
    return execution


def block_if_pointer_was_read(result: CaseResult, tree: Tree) -> CaseResult:
    """A judge or a driver may open a Git LFS pointer, and mistake it for the file."""
    if result.outcome is not Outcome.FAIL:
        return result
    text = result.model_dump_json()
    if not (_POINTER_TEXT.search(text) and tree.pointers):
        return result
    reason = f"{_named_in(text, tree)} ({result.reason})"
    return result.model_copy(update={"outcome": Outcome.BLOCKED, "reason": reason})


def _named_in(output: str, tree: Tree) -> str:
    words = {word.rstrip(".") for word in re.findall(r"[\w.+@-]+", output)}
    names = {path: posixpath.basename(path) for path in tree.pointers}
    pointers = [path for path, name in names.items() if name in words or (" " in name and name in output)]
    start = r"(?:(?<![\w./-])|\./|/workspace/)"
    submodules = [path for path in tree.missing_submodules if re.search(rf"{start}{re.escape(path)}(/|['\":])", output)]
    if not pointers and _POINTER_TEXT.search(output):
        pointers = tree.pointers
    return _described(pointers, submodules)


def _changed(base: Tree, head: Tree) -> str:
    pointers = [path for path in head.pointers if base.text(path) != head.text(path)]
    return _described(pointers, head.submodules_changed_since(base))


def _described(pointers: list[str], submodules: list[str]) -> str:
    parts = []
    if pointers:
        parts.append(only_pointers(pointers))
    if submodules:
        parts.append(not_checked_out(submodules))
    return "; ".join(parts)
