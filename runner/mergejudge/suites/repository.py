"""All that one commit asks of a change: its configuration, cases and tests."""

from pathlib import Path

from mergejudge.config import load_config
from mergejudge.suites.backstops import default_image, detect_backstops
from mergejudge.suites.discover import discover
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree


class Repository:
    def __init__(self, root: Path) -> None:
        """Raises UserError if the configuration cannot be read."""
        self.tree = Tree(root)
        self.config = load_config(self.tree.root)
        self.shelf = Shelf(self.tree)
        self.suite = discover(self.shelf)
        self.backstops = [
            each if each.image else each.model_copy(update={"image": default_image(self.shelf)})
            for each in self.config.backstop
        ] or detect_backstops(self.shelf)
