"""A file that an agent finds in its workspace."""

import re
from pathlib import Path

from mergejudge.core.values import Value


class Input(Value):
    path: str  # in the workspace
    source: Path
    origin: str | None = None  # in the repository, unless the case holds the content itself
    from_skill: bool = False  # such a file stays out of the control

    @property
    def is_the_skill(self) -> bool:
        """Under test itself, where other inputs are part of the bar."""
        return self.from_skill and re.search(r"(?i)(^|/)(skill\.md$|scripts/|references/)", self.path) is not None
