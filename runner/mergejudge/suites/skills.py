"""Skills in a repository, and which of their files an agent may see."""

import posixpath
import re
from collections import Counter
from pathlib import PurePosixPath

from mergejudge.domain import Input, NoResult, Skill
from mergejudge.suites.tree import Tree

MAX_BYTES = 200_000_000  # for a skill, and for a case's inputs
EVAL_FILE = re.compile(r"(eval|trigger|cases|queries|scenario)[^/]*\.(json|jsonl|ya?ml)$", re.IGNORECASE)
# Ours and other runners'. They hold assertions, and skills that agents wrote.
_EARLIER_RESULTS = re.compile(r"(^|/)(([^/]*workspace|skills/[^/]+)/iteration-\d+/|qa/semantic-eval-[^/]*$)")
_RUN_LOG = "qa/semantic-eval-run.log"


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)


class Shelf:
    """Every folder that holds a SKILL.md, except the fixtures beneath another skill's evals/."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        found = {
            posixpath.dirname(path): path
            for path in tree.files
            if posixpath.basename(path).lower() == "skill.md" and not _EARLIER_RESULTS.search(path)
        }
        self.evals_folders = {real for folder in found if (real := tree.real(join(folder, "evals")))}
        self._skill_files = {folder: path for folder, path in found.items() if not self.in_evals(path)}
        self.folders = self._once_each()
        short = Counter(self._short_name(folder) for folder in self.folders if self.evals_file(folder))
        self.names = {
            folder: folder if folder and short[self._short_name(folder)] > 1 else self._short_name(folder)
            for folder in self.folders
        }
        # The real eval files, wherever links put them.
        self._rubrics = {tree.real(file) for folder in self._skill_files if (file := self.evals_file(folder))}

    def in_evals(self, path: str) -> bool:
        return any(str(parent) in self.evals_folders for parent in PurePosixPath(path).parents)

    def is_stray(self, path: str) -> bool:
        """Whether a file lies outside all skills' evals and earlier results."""
        return not (self.in_evals(path) or self.tree.real(path) in self._rubrics or _EARLIER_RESULTS.search(path))

    def evals_file(self, folder: str) -> str | None:
        path = join(folder, "evals/evals.json")
        file = self.tree.root / path
        dangling = any(each.is_symlink() and not each.exists() for each in (file, file.parent))
        return path if path in self.tree or self.tree.real(path) is None or dangling else None

    def skill(self, folder: str) -> Skill:
        files = {}
        for name, real in self.tree.under(folder):
            if real is None:
                raise NoResult(f"the link {join(folder, name)} leads out of the repository")
            if self.is_stray(real) and not self.holds_assertions(real) and not name.startswith("evals/"):
                files[name] = self.tree.root / real
        self._check_size([path.stat().st_size for path in files.values()], "the skill")
        return Skill(name=self.names[folder], instructions=self.instructions(folder), files=files)

    def instructions(self, folder: str) -> str:
        return self.tree.text(self._skill_files[folder])

    def inputs(self, folder: str, entries: list[str]) -> list[Input]:
        inputs = {found.path: found for entry in entries for found in self._entry(folder, entry)}
        self._check_size([found.source.stat().st_size for found in inputs.values()], "the inputs")
        return list(inputs.values())

    def _entry(self, folder: str, entry: str) -> list[Input]:
        written = entry.replace("\\", "/")
        paths = [posixpath.join(base, written) for base in (folder, join(folder, "evals"), "")]
        inside = [path for path in paths if self.tree.real(path) is not None]
        files = next(filter(None, map(self.tree.under, inside)), [])
        if not files:
            where = "is missing, or git ignores it" if len(inside) == len(paths) else "leads out of the repository"
            raise NoResult(f"the input '{entry}' {where}")
        place = "/".join(part for part in PurePosixPath(posixpath.normpath(written)).parts if part not in ("..", "/"))
        inputs = []
        for name, real in files:
            if real is None:
                raise NoResult(f"the input '{join(entry, name)}' leads out of the repository")
            if not self.holds_assertions(real) or (not name and not self._is_rubric(real)):
                own = self._is_part_of_a_skill(real)
                inputs.append(Input(path=join(place, name), source=self.tree.root / real, from_skill=own))
        if not inputs:
            raise NoResult(f"the input '{entry}' would show the agent its assertions")
        return inputs

    def _is_rubric(self, real: str) -> bool:
        is_report = real.endswith("summary.md") and f"{real.removesuffix('summary.md')}{_RUN_LOG}" in self.tree
        return real in self._rubrics or bool(_EARLIER_RESULTS.search(real)) or is_report

    def holds_assertions(self, real: str) -> bool:
        name = posixpath.basename(real)
        beside_evals = posixpath.dirname(real) in self.evals_folders and (
            EVAL_FILE.search(name) or name == "feedback.json"
        )
        loose = name == "evals.json" and not self.in_evals(real)
        return self._is_rubric(real) or bool(beside_evals) or loose

    def _is_part_of_a_skill(self, real: str) -> bool:
        parents = ("/".join(parent.parts) for parent in PurePosixPath(real).parents)
        return not self.in_evals(real) and any(parent in self._skill_files for parent in parents)

    def _once_each(self) -> list[str]:
        """A folder of links to another skill's files is that skill."""
        first: dict[tuple[str | None, str | None], str] = {}
        for folder, file in sorted(self._skill_files.items(), key=lambda item: self.tree.real(item[1]) != item[1]):
            first.setdefault((self.tree.real(file), self.tree.real(join(folder, "evals/evals.json"))), folder)
        return sorted(first.values())

    def _short_name(self, folder: str) -> str:
        return posixpath.basename(folder) or self.tree.root.name

    @staticmethod
    def _check_size(sizes: list[int], what: str) -> None:
        if sum(sizes) > MAX_BYTES:
            raise NoResult(f"more than {MAX_BYTES:,} bytes in {what}")
