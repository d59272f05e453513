"""Parts of a change that cannot be compared, because they are in a submodule or outside a sparse checkout."""

from collections.abc import Iterator

from mergejudge.cases.base_branch import Base, changed_since
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.core.git import ask_git, commit_of
from mergejudge.core.text import encodable, fingerprint, some
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import not_checked_out
from mergejudge.results.manifest import Gap


def unread_changes(base: Base, head: Snapshot) -> Iterator[Gap]:
    yield from _submodule_changes(base.missing_submodules, head)
    yield from _left_out_by_a_sparse_checkout(base, head)
    yield from _unread_submodules(base.tree, head.tree)


def _submodule_changes(submodules: dict[str, str], head: Snapshot) -> Iterator[Gap]:
    """We lack the base branch's version of these submodules, so their skills cannot be compared case by case."""
    for path, before in submodules.items():
        has_skills = any(f"{folder}/".startswith(f"{path}/") for folder in head.skills.folders)
        if not (head.tree.source / path / ".git").exists():
            yield weakening(path, f"the submodule {path}, which may hold skills or tests, was removed", before, "")
        elif has_skills:
            after = commit_of(head.tree.source / path) or ""
            if after != before:
                yield weakening(path, f"the submodule {path}, which holds skills, changed", before, after)


def _unread_submodules(base: Tree, head: Tree) -> Iterator[Gap]:
    """Any submodule that changed may have gained or lost skills, checks or tests."""
    for path in head.submodules_changed_since(base):
        verb = "updates" if path in base.missing_submodules or base.under(path) else "adds"
        reason = f"The change {verb} a submodule that cannot be read, since {not_checked_out([path])}"
        yield Gap(code=Outcome.GAP, reason=reason, fingerprint=fingerprint([path, head.missing_submodules[path]]))


def _left_out_by_a_sparse_checkout(base: Base, head: Snapshot) -> Iterator[Gap]:
    if ask_git(head.tree.source, "config", "--bool", "core.sparseCheckout") == "true":
        present = {*base.tree.files, *head.tree.files}
        absent = (path for path in changed_since(base.commit, head.tree) if path not in present)
        if unseen := [path for path in absent if not head.tree.under(path)]:  # a submodule has files under it
            reason = f"The sparse checkout leaves out {some(unseen)}, which the change edits. Check out all files"
            yield Gap(code=Outcome.GAP, reason=encodable(reason), fingerprint=fingerprint([head.tree.commit, unseen]))
