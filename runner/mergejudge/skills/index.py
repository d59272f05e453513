"""Skills in a repository, and which of their files an agent may see."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from mergejudge.core.config import Config, covers
from mergejudge.core.documents import read_text, truth
from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line
from mergejudge.repo.files import RUN_LOG
from mergejudge.repo.tree import Tree, join
from mergejudge.repo.unfetched import refuse_submodules
from mergejudge.skills.eval_files import EVALS_LIKE, EvalFile, find_eval_files
from mergejudge.skills.header import read_header
from mergejudge.skills.links import link_targets, linked_files
from mergejudge.skills.skill import Skill
from mergejudge.skills.tools import outside_tools

MAX_BYTES = 200_000_000  # for a skill, and for a case's inputs
# Ours and other runners'. They hold assertions, and skills that agents wrote.
_EARLIER_RESULTS = re.compile(r"(^|/)(([^/]*workspace|skills/[^/]+)/iteration-\d+/|qa/semantic-eval-[^/]*$)")
_FIXTURE = re.compile(r"(^|/)evals?/(.*/)?(files|fixtures?|inputs|outputs|results|workspace)/")
_SKILL_FILE = re.compile(r"(^|/)skills?\.(md|mdx|markdown|md\.txt)$", re.IGNORECASE)
_AMONG_TESTS = re.compile(r"(^|/)(?<!plugins/)(?<!skills/)_*(tests?|testdata|test-data|fixtures?)_*/")
_REPORT = re.compile(r"(summary\.md|report\.html|junit\.xml)$")


def check_size(files: Iterable[Path], what: str) -> None:
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise NoResult(f"more than {MAX_BYTES:,} bytes in {what}")


def _is_skill_md(path: str) -> bool:
    return posixpath.basename(path).lower() == "skill.md"


def _is_placed(tree: Tree, path: str) -> bool:
    """Where a skill's file would lie: beside evals, or in a folder of skills."""
    folder = PurePosixPath(path).parent
    return folder.parent.name == "skills" or (tree.root / folder / "evals").is_dir()


class SkillIndex:
    """Every folder that holds a SKILL.md, except the fixtures beneath evals/."""

    def __init__(self, tree: Tree, config: Config | None = None, lone: str = "") -> None:
        """`lone` is a file that holds evals, whatever its name."""
        self.tree, self.config, self.lone = tree, config or Config(), lone
        named = [path for path in tree.files if _SKILL_FILE.search(path) and not _EARLIER_RESULTS.search(path)]
        # The right name comes last, and wins. Another counts only above a header, since it may be a page about skills.
        found = {
            posixpath.dirname(path): path
            for path in sorted(named, key=lambda path: (_is_skill_md(path), path.endswith("SKILL.md")))
            if _is_skill_md(path)
            or ("/" in path and "description" in read_header(tree.text(path)) and _is_placed(tree, path))
        }
        self.evals_folders = {real for folder in found if (real := tree.real(join(folder, "evals")))}
        self._skill_files = {f: path for f, path in found.items() if not (self.in_evals(path) or _FIXTURE.search(path))}
        self._fixtures = tuple(f"{folder}/" for folder in found.keys() - self._skill_files.keys())
        self.folders = self._once_each()
        self.names = self._names()
        self.linked_files = cache(partial(linked_files, tree))

    @cached_property
    def eval_files(self) -> list[EvalFile]:
        """Also those that the configuration leaves out: no agent may see them either."""
        globs = [*self.config.discovery.include, *(glob for each in self.config.skills.values() for glob in each.evals)]
        copies = tuple(f"{folder}/evals/" for folder in self._skill_files.keys() - set(self.folders))

        def is_fixture(path: str) -> bool:
            if (named := re.search(r"evals?/([^/]+)/evals\.json$", path)) and named[1] in self.names.values():
                path = path.removesuffix(named[0])
            return bool(_FIXTURE.search(path) or _EARLIER_RESULTS.search(path)) or path.startswith(
                self._fixtures + copies
            )

        return list(find_eval_files(self.tree, self.names, is_fixture, lambda path: covers(globs, path), self.lone))

    @property
    def copies_of_evals(self) -> list[str]:
        """Among earlier results, where they say what was asked then."""
        return [path for path in self.tree.files if path.endswith("/evals.json") and _EARLIER_RESULTS.search(path)]

    @cached_property
    def catalogue(self) -> list[Skill]:
        """What an agent is offered: each skill with its SKILL.md alone."""
        folders = (each for each in self.folders if not covers(self.config.discovery.exclude, self._skill_files[each]))
        return [self.outline(folder) for folder in folders if not self.is_a_sample(folder)]

    def is_a_sample(self, folder: str) -> bool:
        """What a test feeds to a linter. With evals, it is meant as a skill."""
        return bool(_AMONG_TESTS.search(folder)) and not (self.tree.root / folder / "evals").is_dir()

    def in_evals(self, path: str) -> bool:
        return any(str(parent) in self.evals_folders for parent in PurePosixPath(path).parents)

    def is_stray(self, path: str) -> bool:
        """Whether a file lies outside all evals and earlier results."""
        return not (self.in_evals(path) or self.tree.real(path) in self._rubrics or _EARLIER_RESULTS.search(path))

    def skill_file(self, folder: str) -> str:
        return self._skill_files[folder]

    def outline(self, folder: str) -> Skill:
        instructions = self.tree.text(file := self._skill_files[folder])
        header, real = read_header(instructions), self.tree.real(file)
        is_hidden = truth(header.get("disable_model_invocation"))
        description = " ".join(header.get(key, "") for key in ("description", "when_to_use"))
        return Skill(
            name=self.names[folder],
            title=one_line(header.get("name", ""), 200),
            description="" if is_hidden else one_line(description, 1536),
            needs=outside_tools(header.get("allowed_tools", "")),
            instructions=instructions,
            files={"SKILL.md": self.tree.root / real} if real and instructions else {},
        )

    def skill(self, folder: str) -> Skill:
        """With its files, and those elsewhere that it links to. Raises NoResult and UserError."""
        if (file := self._skill_files[folder]) in self.tree:
            read_text(self.tree.root / file, file)  # refuses one that would reach the model garbled
        refuse_submodules(self._missing_submodules(folder))
        linked = sorted(self.linked_files(folder))
        named = [*((posixpath.relpath(f"/{real}", f"/{folder}"), real) for real in linked), *self.tree.under(folder)]
        files = {}
        for name, real in named:
            if real is None:
                raise NoResult(f"the link {join(folder, name)} leads out of the repository")
            is_graded_by = self.holds_assertions(real) or "/eval_checks/" in f"/{real}" or name.startswith("evals/")
            if self.is_stray(real) and not is_graded_by:
                files[name] = self.tree.root / real
        check_size(files.values(), "the skill")
        return self.outline(folder).model_copy(update={"files": files})

    def is_rubric(self, real: str) -> bool:
        """Not even a case that names it may have it as an input."""
        is_report = _REPORT.search(real) is not None and join(posixpath.dirname(real), RUN_LOG) in self.tree
        return self._rubrics.get(real, False) or bool(_EARLIER_RESULTS.search(real)) or is_report

    def holds_assertions(self, real: str) -> bool:
        name = posixpath.basename(real)
        is_beside = posixpath.dirname(real) in self.evals_folders and EVALS_LIKE.search(name)
        return real in self._rubrics or self.is_rubric(real) or bool(is_beside) or real.endswith("evals/feedback.json")

    def is_part_of_a_skill(self, real: str) -> bool:
        parents = ("/".join(parent.parts) for parent in PurePosixPath(real).parents)
        return not self.in_evals(real) and any(parent in self._skill_files for parent in parents)

    @cached_property
    def _rubrics(self) -> dict[str | None, bool]:
        """The real eval files, wherever links put them, and whether their names leave no doubt."""
        return {file.real: file.path.lower().endswith("evals.json") for file in self.eval_files if file.real}

    def _missing_submodules(self, folder: str) -> list[str]:
        """Those in the skill, and those that it links to. One in its evals bears only on the cases that name it."""
        if not self.tree.missing_submodules:
            return []
        paths = (folder, *link_targets(self.tree, folder, only_direct=True))
        found = {each for path in paths for each in self.tree.submodules_at(path)}
        excluded = self.config.discovery.exclude
        return sorted(each for each in found if not (self.in_evals(f"{each}/file") or covers(excluded, f"{each}/")))

    def _once_each(self) -> list[str]:
        """A folder of links to another skill's files is that skill."""
        first: dict[tuple[str | None, str | None], str] = {}
        for folder, file in sorted(self._skill_files.items(), key=lambda item: self.tree.real(item[1]) != item[1]):
            evals = join(folder, "evals/evals.json")
            first.setdefault((self.tree.real(file), self.tree.real(evals) if evals in self.tree else None), folder)
        return sorted(first.values())

    def _name_of_the_root(self) -> str:
        """Its folder has another name in each checkout."""
        name = read_header(self.tree.text(self._skill_files[""])).get("name", "")
        return name if re.fullmatch(r"\w[\w.-]{0,63}", name) else self.tree.root.name

    def _names(self) -> dict[str, str]:
        """Of several folders with one name, the only one with evals keeps it. The others go by their paths."""
        short = {folder: posixpath.basename(folder) or self._name_of_the_root() for folder in self.folders}
        tested = {folder for folder in self.folders if (self.tree.root / folder / "evals").exists()}
        everywhere, among_tested = Counter(short.values()), Counter(short[folder] for folder in tested)
        return {
            folder: name if not folder or (among_tested if folder in tested else everywhere)[name] == 1 else folder
            for folder, name in short.items()
        }
