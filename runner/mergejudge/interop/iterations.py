"""The workspace that mergejudge loop keeps beside a skill: numbered iterations, each with a copy of the skill."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.nested import at
from mergejudge.core.text import fingerprint
from mergejudge.repo.tree import Tree
from mergejudge.results import benchmark
from mergejudge.skills.index import SkillIndex
from mergejudge.skills.skill import Skill

SNAPSHOT = "skill-snapshot"


class Iterations:
    def __init__(self, skill_folder: Path) -> None:
        self._workspace = skill_folder.with_name(f"{skill_folder.name}-workspace")
        names = (re.fullmatch(r"iteration-([0-9]{1,9})", path.name) for path in self._workspace.glob("iteration-*"))
        self._newest_first = sorted((int(found[1]) for found in names if found), reverse=True)
        self.next = self._path(max(self._newest_first, default=0) + 1)

    def last_snapshot(self) -> Path:
        for number in self._newest_first:
            snapshot = self._path(number) / SNAPSHOT
            if snapshot.is_dir():
                return snapshot
        raise UserError("No earlier iteration has a copy of the skill", "Run once without --baseline previous")

    def save_snapshot(self, skill: Skill) -> None:
        for name, source in skill.files.items():
            if not name.startswith("../"):
                file = self.next / SNAPSHOT / name
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, file)

    def compare(self, basis: object) -> tuple[int, Any, Any] | None:
        """Compares with the last iteration that had the same basis and models, and notes that in benchmark.json.

        Returns that iteration's number, its summary and the new summary.
        """
        now = _read(self.next)
        if _pass_rate(now) is None:
            return None
        now["basis"] = fingerprint([basis, sorted(now["models"])])
        self._write(now)
        number = self._last_with_basis(now["basis"])
        if number is None:
            return None
        before = _read(self._path(number))
        now["previous_iteration"] = number
        now["iteration_delta"] = {
            key: _difference(at(before, "run_summary", "delta", key), new)
            for key, new in now["run_summary"]["delta"].items()
        }
        self._write(now)
        return number, before["run_summary"], now["run_summary"]

    def _last_with_basis(self, basis: str) -> int | None:
        """An iteration that records no basis, such as one of skill-eval's, matches any."""
        for number in self._newest_first:
            content = _read(self._path(number))
            if _pass_rate(content) is not None and content.get("basis") in (None, basis):
                return number
        return None

    def _write(self, content: Any) -> None:
        text = json.dumps(content, indent=2, ensure_ascii=False)
        (self.next / benchmark.FILE).write_text(f"{text}\n", encoding="utf-8")

    def _path(self, number: int) -> Path:
        return self._workspace / f"iteration-{number}"


def copied(skill: Skill, folder: Path) -> Skill:
    """A private copy, so that edits during a run do not reach it."""
    folder.mkdir()
    files = {name: Path(shutil.copy(file, folder / str(n))) for n, (name, file) in enumerate(skill.files.items())}
    return skill.model_copy(update={"files": files})


def other_version(skill: Skill, folder: Path) -> Skill:
    """Reads another version of the skill, and gives it the skill's current name and linked files."""
    folder = folder.parent if folder.is_file() else folder
    index = SkillIndex(Tree(folder)) if folder.is_dir() else None
    if index is None or "" not in index.names:
        raise UserError(f"There is no SKILL.md in {folder}", "Give --baseline none, previous, or a skill's folder")
    try:
        other = index.skill("")
    except NoResult as error:
        raise UserError(f"The baseline cannot be used: {error}", "Fix that skill, or change --baseline") from None
    linked = {name: path for name, path in skill.files.items() if name.startswith("../")}
    return other.model_copy(update={"name": skill.name, "files": linked | other.files})


def _read(iteration: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):
        return json.loads((iteration / benchmark.FILE).read_bytes())
    return None


def _difference(old: Any, new: float | None) -> float | None:
    return new - old if isinstance(old, int | float) and new is not None else None


def _pass_rate(content: Any) -> float | None:
    rate = at(content, "run_summary", "with_skill", "pass_rate", "mean")
    return rate if isinstance(rate, int | float) else None
