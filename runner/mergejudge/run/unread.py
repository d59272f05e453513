"""Reports the files that may hold cases but are not read, so that no case is skipped unnoticed."""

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
    """Reports what the configuration leaves out, and its patterns that match nothing."""
    if left_out := sorted(path for discovery in found.values() for path in discovery.left_out):
        findings.notes.append(f"[discovery] in {FILE_NAME} leaves out {some(left_out, 10)}.")
    ids = known_ids(found)
    for pattern in dict.fromkeys(pattern for waiver in head.config.waive for pattern in waiver.cases):
        if not any(matches(id_, pattern) for id_ in ids):
            findings.notes.append(f"The waiver {pattern} matches no case.")
    gaps = [gap for discovery in found.values() for gap in discovery.gaps.items()]
    gaps += _globs_that_find_no_cases(head, [path for discovery in found.values() for path in discovery.files])
    for subject, reason in gaps:  # no case ran, so an acceptance lasts only until any file changes
        findings.add_gap(reason, about=[subject, head.tree.digest()])


def block_lfs_pointers(tree: Tree, findings: Findings) -> None:
    """A file that Git LFS did not fetch cannot be read. That blocks the run, but is not the author's error."""
    unfetched = {each.file for each in findings.problems if each.file and is_pointer(tree.root / each.file)}
    findings.problems = [each for each in findings.problems if each.file not in unfetched]
    if unfetched:
        findings.add_result(LFS, Outcome.BLOCKED, only_pointers(sorted(unfetched)))


def report_missing_submodules(head: Snapshot, findings: Findings, *, has_cases: bool) -> None:
    scope = head.scope
    missing = sorted(head.tree.missing_submodules)
    named = head.tree.submodules_at(scope.check_dir) if scope.check_dir else []
    # A run of everything needs every submodule. A run for a change needs only those that are likely to have cases,
    # since the guard reports any submodule that the change updates.
    needed = with_cases(head.skills) if scope.base and not scope.everything else not_excluded(head.skills)
    unread = sorted({*needed, *named}) if has_cases else missing
    if unread and not scope.only:
        reason = f"some skills or checks may have been missed, since {not_checked_out(unread)}"
        findings.add_result(SUBMODULES, Outcome.GAP, reason)
    if others := [path for path in missing if scope.only or path not in unread]:
        note = f"Submodules that are not checked out were not searched for skills or checks: {some(others, 10)}."
        findings.notes.append(encodable(note))


def _globs_that_find_no_cases(head: Snapshot, files: list[str]) -> Iterator[tuple[str, str]]:
    named = {"[discovery] include": head.config.discovery.include}
    named |= {f"[skills.{name}] evals": settings.evals for name, settings in head.config.skills.items()}
    for setting, globs in named.items():
        for glob in globs:
            if glob.startswith("!") or any(covers([glob], path) for path in files):
                continue
            exists = any(covers([glob], path) for path in head.tree.files)
            cause = "which has no evals in a supported format" if exists else "but there is no such file"
            yield glob, f"{setting} in {FILE_NAME} names {glob}, {cause}"
