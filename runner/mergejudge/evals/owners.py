"""Which skill an eval file is about."""

import os.path
import posixpath
import re

from mergejudge.core.config import FILE_NAME, covers
from mergejudge.core.errors import NoResult
from mergejudge.core.text import some
from mergejudge.skills.index import SkillIndex
from mergejudge.skills.skill import has_name

_FOR_AGENTS = re.compile(
    r"(?<![a-z])(evals|skills?)(?![a-z])|trigger.?eval|eval.?(queries|cases)|/eval\.y|^eval\.y", re.IGNORECASE
)
_AFFIX = re.compile(r"^(evals?|test)[._-]|([._-](evals?|tests?|triggers?|queries|cases))+$", re.IGNORECASE)


class Stranger(Exception):
    """A file that only looks like evals, such as a data set."""


class Owners:
    def __init__(self, index: SkillIndex) -> None:
        self._skills = index
        self._outlines = {folder: index.outline(folder) for folder in index.folders}

    def of(self, file: str, declared: list[str]) -> str | None:
        """By the configuration, by its place, by the name in it, then by its path. Raises NoResult."""
        index, settings = self._skills, self._skills.config.skills
        for folder, name in index.names.items():
            if name in settings and covers(settings[name].evals, file):
                return folder
        around = max((each for each in index.folders if file.startswith(f"{each}/".lstrip("/"))), key=len, default=None)
        inside = f"{around}/" if around else ""
        if around is not None and posixpath.dirname(file) == f"{inside}evals" and not declared:
            return around
        folders = [each for each in index.folders if f"{each}/".startswith(inside)]
        parts = [_AFFIX.sub("", part) for part in reversed(posixpath.splitext(file)[0].split("/"))]
        for name in filter(None, [*declared, *parts]):
            if named := [folder for folder in folders if has_name(self._outlines[folder], name)]:
                return around if around in named else _nearest(named, file, name)
        is_plain_prompts = not index.folders and covers(index.config.discovery.include, file)
        is_for_us = _FOR_AGENTS.search(file) or is_plain_prompts or file == index.chosen_file
        if around is None and not (declared or is_for_us):
            raise Stranger
        return index.folders[0] if around is None and len(index.folders) == 1 and not declared else around


def _nearest(folders: list[str], file: str, name: str) -> str:
    def rank(folder: str) -> tuple[int, bool]:
        return len(os.path.commonpath([folder, file])), not folder.startswith(".")

    best = [folder for folder in folders if rank(folder) == max(map(rank, folders))]
    if best[1:]:
        raise NoResult(f"'{name}' may be {some(best)}: choose with evals under [skills.\"{best[0]}\"] in {FILE_NAME}")
    return best[0]
