"""Finds a snapshot's checks, and the files that belong to them."""

import posixpath
import re
from functools import cache

from mergejudge.cases.discovery import Discovery
from mergejudge.cases.snapshot import Snapshot
from mergejudge.checks.case import CheckCase
from mergejudge.checks.reader import check_files, in_eval_checks, read_check
from mergejudge.core.errors import UserError
from mergejudge.repo.tree import Tree


@cache
def find_checks(snapshot: Snapshot) -> Discovery[CheckCase]:
    files = check_files(snapshot.skills, snapshot.scope.check_dir)
    found = read_checks(snapshot.tree, [path for path in files if not snapshot.excludes(path)])
    found.files = files
    found.left_out = set(filter(snapshot.excludes, files))
    found.set_aside = {
        case.id for case in found.cases if not snapshot.config.checks.chooses(case.file or "", case.tags)
    }
    return found


def read_checks(tree: Tree, files: list[str]) -> Discovery[CheckCase]:
    found = Discovery[CheckCase]()
    first_file: dict[str, str] = {}
    for file in files:
        try:
            case = read_check(tree, file)
            earlier = first_file.setdefault(case.id, file)
            if earlier == file:
                found.cases.append(case)
            elif tree.real(earlier) != tree.real(file):
                cause = f"The id {case.id} is also used in {earlier}"
                raise UserError(cause, "Give each check an id of its own", file, case.line)
        except UserError as error:
            found.problems.append(error.problem)
    return found


def gating_checks(snapshot: Snapshot) -> list[CheckCase]:
    return find_checks(snapshot).gating(snapshot.config)


@cache
def defining_files(snapshot: Snapshot) -> set[str]:
    """The files that define checks. They are shown neither to a judge nor to an agent."""
    tree = snapshot.tree
    paths = [*_named_files(snapshot), *filter(in_eval_checks, tree.files)]
    return {real for real in map(tree.real, paths) if real}


@cache
def helper_files(snapshot: Snapshot) -> set[str]:
    """What script checks may import or run: the files beside them, and the scripts that they name."""
    scripts = [case for case in gating_checks(snapshot) if not case.is_judged]
    folders = tuple({f"{posixpath.dirname(case.file or '')}/" for case in scripts})
    words = {posixpath.normpath(word) for case in scripts for word in re.findall(r"[\w./-]+", case.prompt)}
    named = {word for word in words if re.search(r"\.sh$|^(scripts|tools|ci|bin)/", word)}
    return {path for path in snapshot.tree.files if path.startswith(folders) or path in named} - _named_files(snapshot)


def _named_files(snapshot: Snapshot) -> set[str]:
    return {path for case in find_checks(snapshot).cases for path in (case.file, case.script_path) if path}
