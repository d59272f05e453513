"""An input file of a case, which is copied into the agent's workspace."""

import re
from pathlib import Path

from mergejudge.core.values import Value


class Input(Value):
    path: str  # in the workspace
    source: Path
    origin: str | None = None  # its path in the repository; None if the content is written in the case
    from_skill: bool = False  # such a file is left out of the run without the skill

    @property
    def is_the_skill(self) -> bool:
        """Whether the file is part of the skill under test. Other inputs are part of the eval."""
        return self.from_skill and re.search(r"(?i)(^|/)(skill\.md$|scripts/|references/)", self.path) is not None
