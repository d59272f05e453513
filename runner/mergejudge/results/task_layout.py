"""Names in a task's part of the run folder."""

from enum import StrEnum

CASE_FILE = "eval_metadata.json"
USER_MARK = "\n\n---\nThe user: "


class Arm(StrEnum):
    SKILL = "with_skill"
    CONTROL = "baseline"
    BASE = "old_skill"
