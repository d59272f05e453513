"""Decides which skill an eval file belongs to."""

import os.path
import posixpath
import re

from mergejudge.core.config import FILE_NAME, covers
from mergejudge.core.errors import NoResult
from mergejudge.core.text import some
from mergejudge.skills.index import SkillIndex
from mergejudge.skills.skill import has_name

_NAMED_LIKE_EVALS = re.compile(
    r"(?<![a-z])(evals|skills?)(?![a-z])|trigger.?eval|eval.?(queries|cases)|/eval\.y|^eval\.y", re.IGNORECASE
)
_AFFIX = re.compile(r"^(evals?|test)[._-]|([._-](evals?|tests?|triggers?|queries|cases))+$", re.IGNORECASE)


class NotAnEvalFile(Exception):
    """A file that only looks like evals, such as a data set."""


class Owners:
    def __init__(self, index: SkillIndex) -> None:
        self._skills = index
        self._outlines = {folder: index.outline(folder) for folder in index.folders}

    def skill_of(self, file: str, declared: list[str]) -> str | None:
        """The skill's folder, or None if the cases run without a skill. Raises NoResult and NotAnEvalFile.

        The configuration decides first, then the file's place, the skill names that it declares, and its path.
        """
        index = self._skills
        settings = index.config.skills
        for folder, name in index.names.items():
            if name in settings and covers(settings[name].evals, file):
                return folder
        parents = (each for each in index.folders if file.startswith(f"{each}/".lstrip("/")))
        enclosing = max(parents, key=len, default=None)
        prefix = f"{enclosing}/" if enclosing else ""
        if enclosing is not None and posixpath.dirname(file) == f"{prefix}evals" and not declared:
            return enclosing
        candidates = [each for each in index.folders if f"{each}/".startswith(prefix)]
        names_in_path = [_AFFIX.sub("", part) for part in reversed(posixpath.splitext(file)[0].split("/"))]
        for name in filter(None, [*declared, *names_in_path]):
            if named := [folder for folder in candidates if has_name(self._outlines[folder], name)]:
                return enclosing if enclosing in named else _nearest(named, file, name)
        if enclosing is not None or declared:
            return enclosing
        is_plain_prompts = not index.folders and covers(index.config.discovery.include, file)
        if not (_NAMED_LIKE_EVALS.search(file) or is_plain_prompts or file == index.chosen_file):
            raise NotAnEvalFile
        return index.folders[0] if len(index.folders) == 1 else None


def _nearest(folders: list[str], file: str, name: str) -> str:
    def rank(folder: str) -> tuple[int, bool]:
        return len(os.path.commonpath([folder, file])), not folder.startswith(".")

    best = [folder for folder in folders if rank(folder) == max(map(rank, folders))]
    if len(best) > 1:
        fix = f'to choose, list the file under evals in [skills."{best[0]}"] in {FILE_NAME}'
        raise NoResult(f"several skills are named '{name}' ({some(best)}): {fix}")
    return best[0]
