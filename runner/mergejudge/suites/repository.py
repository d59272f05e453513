"""All that one commit asks of a change: its configuration, cases and tests."""

from mergejudge.config import load_config
from mergejudge.domain import Case
from mergejudge.suites.backstops import default_image, detect_backstops
from mergejudge.suites.discover import discover
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree


class Repository:
    def __init__(self, tree: Tree, check_dir: str | None = None) -> None:
        """Raises UserError if the configuration cannot be read."""
        self.tree, self.check_dir = tree, check_dir
        self.config = load_config(self.tree.root)
        self.shelf = Shelf(self.tree)
        self.suite = discover(self.shelf, check_dir)
        self.backstops = [
            each if each.image else each.model_copy(update={"image": default_image(self.shelf)})
            for each in self.config.backstop
        ] or detect_backstops(self.shelf)

    def is_chosen(self, case: Case) -> bool:
        return case.check is None or self.config.checks.chooses(case.file or "", case.check.tags)

    @property
    def gating(self) -> list[Case]:
        return [case for case in self.suite.cases if self.is_chosen(case) and not self.config.waiver_for(case.id)]

    @property
    def check_paths(self) -> set[str]:
        """The files that define checks. They are neither shown to a judge as work, nor to an agent at all."""
        named = (path for case in self.suite.cases if case.check for path in (case.file, case.check.script_path))
        return {real for path in named if path and (real := self.tree.real(path))}
