"""All that one commit asks of a change: its configuration, cases and tests."""

import posixpath
import re
from functools import cached_property

from mergejudge.backstop.detection import default_image, detect_backstops
from mergejudge.cases.case import Case
from mergejudge.checks.reader import in_eval_checks
from mergejudge.core.config import load_config
from mergejudge.evals.discovery import discover
from mergejudge.evals.footprint import Footprints
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex


class Repository:
    def __init__(self, tree: Tree, check_dir: str | None = None, lone: str = "") -> None:
        """Raises UserError if the configuration cannot be read."""
        self.tree, self.check_dir = tree, check_dir
        self.config = load_config(self.tree.root)
        self.skills = SkillIndex(self.tree, self.config, lone)
        self.suite = discover(self.skills, check_dir)
        self.detected = detect_backstops(self.skills)
        self.backstops = [
            each if each.image else each.model_copy(update={"image": default_image(self.detected)})
            for each in self.config.backstop
        ] or self.detected

    def is_chosen(self, case: Case) -> bool:
        return case.check is None or self.config.checks.chooses(case.file or "", case.check.tags)

    @cached_property
    def gating(self) -> list[Case]:
        return [case for case in self.suite.cases if self.is_chosen(case) and not self.config.waiver_for(case.id)]

    @cached_property
    def footprints(self) -> Footprints:
        return Footprints(self.skills, self.suite)

    @cached_property
    def check_paths(self) -> set[str]:
        """The files that define checks. They are neither shown to a judge as work, nor to an agent at all."""
        named = (path for case in self.suite.cases if case.check for path in (case.file, case.check.script_path))
        beside = (path for path in self.tree.files if in_eval_checks(path))
        return {real for path in (*named, *beside) if path and (real := self.tree.real(path))}

    @cached_property
    def check_helpers(self) -> set[str]:
        """What deterministic checks may import or run: the files beside them, and the scripts that they name."""
        scripted = [case for case in self.gating if case.check and not case.check.is_judged]
        homes = tuple({f"{posixpath.dirname(case.file or '')}/" for case in scripted})
        own = {path for case in self.suite.cases if case.check for path in (case.file, case.check.script_path)}
        words = {posixpath.normpath(word) for case in scripted for word in re.findall(r"[\w./-]+", case.prompt)}
        named = {word for word in words if re.search(r"\.sh$|^(scripts|tools|ci|bin)/", word)}
        return {path for path in self.tree.files if (path.startswith(homes) or path in named) and path not in own}
