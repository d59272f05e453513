"""What rests on a submodule or a Git LFS file that the checkout lacks neither passes unread nor fails the change."""

import posixpath
import re
from dataclasses import replace

from mergejudge.backstop.blame import Execution, StoppedAt
from mergejudge.cases.base_branch import Base
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import not_checked_out, only_pointers
from mergejudge.results.case_result import CaseResult

_POINTERS_TEXT = re.compile(r"version https://git-lfs|oid sha256:[0-9a-f]{8}")


def describe_unfetched(tree: Tree) -> str:
    return _described(tree.pointers, sorted(tree.missing_submodules))


def block_if_unfetched(execution: Execution, tree: Tree, base: Base | None) -> Execution:
    """Blocked if it failed, and names what is lacking or comes with a change of that."""
    if execution.outcome is not Outcome.FAIL:
        return execution
    if lack := _named_in(execution.output, tree) or (base and _changed(base.tree, tree)):
        return replace(
            execution, stopped_at=StoppedAt.UNKNOWN, outcome=Outcome.BLOCKED, reason=f"{lack} ({execution.reason})"
        )
    return execution


def with_unfetched_hint(execution: Execution, tree: Tree) -> Execution:
    """For one that could not start, or fails on the base too."""
    if (
        execution.outcome is Outcome.BLOCKED
        and execution.stopped_at > StoppedAt.UNKNOWN
        and (lack := describe_unfetched(tree))
    ):
        return replace(execution, reason=f"{execution.reason}. It may be because {lack}")
    return execution


def block_if_pointer_was_read(step: CaseResult, tree: Tree) -> CaseResult:
    """A judge or a driver may come upon a pointer, and take it for the file."""
    if step.outcome is Outcome.FAIL and _POINTERS_TEXT.search(said := step.model_dump_json()) and tree.pointers:
        return step.model_copy(
            update={"outcome": Outcome.BLOCKED, "reason": f"{_named_in(said, tree)} ({step.reason})"}
        )
    return step


def _named_in(output: str, tree: Tree) -> str:
    words = {word.rstrip(".") for word in re.findall(r"[\w.+@-]+", output)}
    names = {path: posixpath.basename(path) for path in tree.pointers}
    pointers = [path for path, name in names.items() if name in words or (" " in name and name in output)]
    start = r"(?:(?<![\w./-])|\./|/workspace/)"
    submodules = [path for path in tree.missing_submodules if re.search(rf"{start}{re.escape(path)}(/|['\":])", output)]
    return _described(pointers or (tree.pointers if _POINTERS_TEXT.search(output) else []), submodules)


def _changed(base: Tree, head: Tree) -> str:
    pointers = [path for path in head.pointers if base.text(path) != head.text(path)]
    return _described(pointers, head.submodules_changed_since(base))


def _described(pointers: list[str], submodules: list[str]) -> str:
    lacks = [only_pointers(pointers)] if pointers else []
    return "; ".join([*lacks, not_checked_out(submodules)] if submodules else lacks)
