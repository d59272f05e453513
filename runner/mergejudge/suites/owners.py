"""Which skill an eval file is about."""

import os.path
import posixpath
import re

from mergejudge.config import FILE_NAME, covers
from mergejudge.domain import NoResult, Skill
from mergejudge.suites.skills import Shelf
from mergejudge.text import plain_key, some

_FOR_AGENTS = re.compile(
    r"(?<![a-z])(evals|skills?)(?![a-z])|trigger.?eval|eval.?(queries|cases)|/eval\.y|^eval\.y", re.IGNORECASE
)
_AFFIX = re.compile(r"^(evals?|test)[._-]|([._-](evals?|tests?|triggers?|queries|cases))+$", re.IGNORECASE)


def answers_to(skill: Skill, name: str) -> bool:
    """A plugin's name or a path may stand before it."""
    return plain_key(re.split(r"[:/]", name.rstrip("/"))[-1]) in map(plain_key, (skill.folder_name, skill.title or "/"))


class Stranger(Exception):
    """A file that only looks like evals, such as a data set."""


class Owners:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._outlines = {folder: shelf.outline(folder) for folder in shelf.folders}

    def of(self, file: str, declared: list[str]) -> str | None:
        """By the configuration, by its place, by the name in it, then by its path. Raises NoResult."""
        shelf, settings = self._shelf, self._shelf.config.skills
        for folder, name in shelf.names.items():
            if name in settings and covers(settings[name].evals, file):
                return folder
        around = max((each for each in shelf.folders if file.startswith(f"{each}/".lstrip("/"))), key=len, default=None)
        inside = f"{around}/" if around else ""
        if around is not None and posixpath.dirname(file) == f"{inside}evals" and not declared:
            return around
        folders = [each for each in shelf.folders if f"{each}/".startswith(inside)]
        parts = [_AFFIX.sub("", part) for part in reversed(posixpath.splitext(file)[0].split("/"))]
        for name in filter(None, [*declared, *parts]):
            if named := [folder for folder in folders if answers_to(self._outlines[folder], name)]:
                return around if around in named else _nearest(named, file, name)
        is_plain_prompts = not shelf.folders and covers(shelf.config.discovery.include, file)
        is_for_us = _FOR_AGENTS.search(file) or is_plain_prompts or file == shelf.lone
        if around is None and not (declared or is_for_us):
            raise Stranger
        return shelf.folders[0] if around is None and len(shelf.folders) == 1 and not declared else around


def _nearest(folders: list[str], file: str, name: str) -> str:
    def rank(folder: str) -> tuple[int, bool]:
        return len(os.path.commonpath([folder, file])), not folder.startswith(".")

    best = [folder for folder in folders if rank(folder) == max(map(rank, folders))]
    if best[1:]:
        raise NoResult(f"'{name}' may be {some(best)}: choose with evals under [skills.\"{best[0]}\"] in {FILE_NAME}")
    return best[0]
