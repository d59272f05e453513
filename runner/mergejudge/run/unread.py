"""Reports the files that may hold cases but are not read, so that none is dropped in silence."""

from collections.abc import Iterator

from mergejudge.cases.findings import Findings
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, covers, matches
from mergejudge.core.text import encodable, some
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree, is_pointer
from mergejudge.repo.unfetched import not_checked_out, only_pointers
from mergejudge.run.choosing import Discoveries, known_ids
from mergejudge.skills.submodules import not_excluded, with_cases

SUBMODULES = "scope:submodules"
LFS = "scope:lfs"


def report_unread_files(head: Snapshot, found: Discoveries, findings: Findings) -> None:
    """What the configuration leaves out, and what it names in vain."""
    if left_out := sorted(path for own in found.values() for path in own.left_out):
        findings.notes.append(f"[discovery] in {FILE_NAME} leaves out {some(left_out, 10)}.")
    ids = known_ids(found)
    for pattern in dict.fromkeys(pattern for waiver in head.config.waive for pattern in waiver.cases):
        if not any(matches(id_, pattern) for id_ in ids):
            findings.notes.append(f"The waiver {pattern} matches no case.")
    gaps = [gap for own in found.values() for gap in own.gaps.items()]
    gaps += _globs_that_find_no_cases(head, [path for own in found.values() for path in own.files])
    for subject, reason in gaps:  # no case ran, so an acceptance holds for these very files alone
        findings.add_gap(reason, about=[subject, head.tree.digest()])


def block_lfs_pointers(tree: Tree, findings: Findings) -> None:
    """A file that was not fetched cannot be read, but that is no mistake of its author's."""
    unfetched = {each.file for each in findings.problems if each.file and is_pointer(tree.root / each.file)}
    findings.problems = [each for each in findings.problems if each.file not in unfetched]
    if unfetched:
        findings.add_result(LFS, Outcome.BLOCKED, only_pointers(sorted(unfetched)))


def report_missing_submodules(head: Snapshot, findings: Findings, *, has_cases: bool) -> None:
    scope = head.scope
    missing = sorted(head.tree.missing_submodules)
    named = head.tree.submodules_at(scope.check_dir) if scope.check_dir else []
    # A run of everything cannot leave one unread on a guess. A change cannot affect one that it does not move.
    suspects = with_cases(head.skills) if scope.base and not scope.everything else not_excluded(head.skills)
    unread = sorted({*suspects, *named}) if has_cases else missing
    if unread and not scope.only:
        reason = f"skills or checks may go unread, since {not_checked_out(unread)}"
        findings.add_result(SUBMODULES, Outcome.GAP, reason)
    if others := [path for path in missing if scope.only or path not in unread]:
        note = f"Not checked out, and so not searched for skills or checks: {some(others, 10)}."
        findings.notes.append(encodable(note))


def _globs_that_find_no_cases(head: Snapshot, files: list[str]) -> Iterator[tuple[str, str]]:
    named = {"[discovery] include": head.config.discovery.include}
    named |= {f"[skills.{name}] evals": settings.evals for name, settings in head.config.skills.items()}
    for setting, globs in named.items():
        for glob in globs:
            if glob.startswith("!") or any(covers([glob], path) for path in files):
                continue
            exists = any(covers([glob], path) for path in head.tree.files)
            cause = "which holds no evals in a format that is read" if exists else "but there is no such file"
            yield glob, f"{setting} in {FILE_NAME} names {glob}, {cause}"
