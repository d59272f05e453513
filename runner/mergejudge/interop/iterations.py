"""A skill's own workspace, beside its folder: one iteration after another, each with the skill as it was."""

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
        snapshots = (self._path(number) / SNAPSHOT for number in self._newest_first)
        if (found := next(filter(Path.is_dir, snapshots), None)) is None:
            raise UserError("No earlier iteration has a copy of the skill", "Run once without --baseline previous")
        return found

    def save_snapshot(self, skill: Skill) -> None:
        for name in (name for name in skill.files if not name.startswith("../")):
            (file := self.next / SNAPSHOT / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(skill.files[name], file)

    def compare(self, basis: object) -> tuple[int, Any, Any] | None:
        """With the last iteration that measured the same. Returns its number, its summary and ours."""
        if _rate(now := _read(self.next)) is None:
            return None
        self._write(now := now | {"basis": fingerprint([basis, sorted(now["models"])])})
        earlier = ((number, _read(self._path(number))) for number in self._newest_first)
        alike = (n for n, each in earlier if _rate(each) is not None and each.get("basis") in (None, now["basis"]))
        if (number := next(alike, None)) is None:
            return None
        before = _read(self._path(number))
        pairs = {
            key: (at(before, "run_summary", "delta", key), new) for key, new in now["run_summary"]["delta"].items()
        }
        now["previous_iteration"] = number
        now["iteration_delta"] = {
            key: new - old if isinstance(old, int | float) and new is not None else None
            for key, (old, new) in pairs.items()
        }
        self._write(now)
        return number, before["run_summary"], now["run_summary"]

    def _write(self, content: Any) -> None:
        text = json.dumps(content, indent=2, ensure_ascii=False)
        (self.next / benchmark.FILE).write_text(f"{text}\n", encoding="utf-8")

    def _path(self, number: int) -> Path:
        return self._workspace / f"iteration-{number}"


def copied(skill: Skill, folder: Path) -> Skill:
    folder.mkdir()
    files = {name: Path(shutil.copy(file, folder / str(n))) for n, (name, file) in enumerate(skill.files.items())}
    return skill.model_copy(update={"files": files})


def other_version(skill: Skill, folder: Path) -> Skill:
    """Under the skill's own name, and with the files that it links to now."""
    folder = folder.parent if folder.is_file() else folder
    if not folder.is_dir() or "" not in (index := SkillIndex(Tree(folder))).names:
        raise UserError(f"There is no SKILL.md in {folder}", "Give --baseline none, previous, or a skill's folder")
    try:
        other = index.skill("")
    except NoResult as error:
        raise UserError(f"The baseline cannot be used: {error}", "Mend it") from None
    linked = {name: path for name, path in skill.files.items() if name.startswith("../")}
    return other.model_copy(update={"name": skill.name, "files": linked | other.files})


def _read(iteration: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):
        return json.loads((iteration / benchmark.FILE).read_bytes())
    return None


def _rate(content: Any) -> float | None:
    rate = at(content, "run_summary", "with_skill", "pass_rate", "mean")
    return rate if isinstance(rate, int | float) else None
