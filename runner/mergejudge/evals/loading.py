"""Finds skills that no agent would load. Their cases cannot show this, since our agents are handed a skill's text."""

import re
from collections.abc import Iterator

from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.values import Outcome
from mergejudge.evals.discovery import find_evals
from mergejudge.repo.tree import is_pointer, join
from mergejudge.repo.unfetched import only_pointers
from mergejudge.results.case_result import CaseResult
from mergejudge.skills.header import FILE_NAME, why_not_loaded

_TEMPLATES = re.compile(r"(^|/)[._]*(templates?|examples?|assets|docs?|tests?|fixtures?)/")


def unloadable_skills(head: Snapshot, base: Snapshot | None) -> tuple[list[CaseResult], list[CaseResult]]:
    """Returns the failures of the skills that this change broke, and of those that were broken on the base too."""
    broken: list[CaseResult] = []
    already_broken: list[CaseResult] = []
    for folder in head.skills.folders:
        result = loading_result(head, folder)
        if result.outcome is Outcome.PASS or head.excludes(result.file or "") or head.config.waiver_for(result.id):
            continue
        base_folder = _folder_on_base(head, base, folder) if base else None
        if base is None or base_folder is None:
            if _is_meant_as_a_skill(head, folder):
                broken.append(result)
        elif loading_result(base, base_folder).outcome is Outcome.PASS:
            broken.append(result)
        else:
            already_broken.append(result)
    if base:
        broken += _dangling_links(head, base)
    return broken, already_broken


def loading_result(snapshot: Snapshot, folder: str) -> CaseResult:
    tree = snapshot.tree
    file = snapshot.skills.skill_file(folder)
    content = (tree.root / file).read_bytes() if file in tree and (tree.root / file).is_file() else b""
    cause = why_not_loaded(file.rpartition("/")[2], content)
    id_ = join(snapshot.skills.names[folder], FILE_NAME)
    if file in tree and is_pointer(tree.root / file):
        return CaseResult(id=id_, outcome=Outcome.BLOCKED, reason=only_pointers([file]), surface="scope", file=file)
    return CaseResult(
        id=id_,
        outcome=Outcome.FAIL if cause else Outcome.PASS,
        reason=f"neither Claude Code nor Codex offers this skill. {cause}" if cause else "agents can load this skill",
        surface="scope",
        file=file,
        line=1,
    )


def _folder_on_base(head: Snapshot, base: Snapshot, folder: str) -> str | None:
    """The skill may have been moved."""
    if folder in base.skills.names:
        return folder
    gone = (each for each in base.skills.folders if each not in head.skills.names)
    text = head.tree.text(head.skills.skill_file(folder))
    for each in gone:
        if base.skills.names[each] == head.skills.names[folder] or base.tree.text(base.skills.skill_file(each)) == text:
            return each
    return None


def _dangling_links(head: Snapshot, base: Snapshot) -> Iterator[CaseResult]:
    """A link such as .claude/skills/NAME is how an agent finds a skill."""
    for path in head.tree.files:
        leads_nowhere = not (head.tree.root / path).exists() and not head.tree.submodule_around(path)
        if leads_nowhere and (folder := base.tree.real(path)) in base.skills.names:
            reason = f"this link led to the skill in {folder}, and now leads nowhere"
            yield CaseResult(id=f"link/{path}", outcome=Outcome.FAIL, reason=reason, surface="scope", file=path)


def _is_meant_as_a_skill(head: Snapshot, folder: str) -> bool:
    """False for a page about skills, a template, or a sample that a test feeds to a linter."""
    file = head.skills.skill_file(folder)
    if folder in find_evals(head).group_paths.values():
        return True
    is_nested = any(each and folder.startswith(f"{each}/") for each in head.skills.folders)
    is_in_skills = "/skills/" in f"/{folder}"
    is_named = is_in_skills or (file.endswith(FILE_NAME) and not _TEMPLATES.search(file))
    return is_named and not is_nested and not head.skills.is_test_data(folder)
