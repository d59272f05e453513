"""The names of an eval case's files and folders in the run folder."""

from enum import StrEnum

CASE_FILE = "eval_metadata.json"
USER_MARK = "\n\n---\nThe user: "  # in reply.md, before each scripted reply of the user


class Arm(StrEnum):
    """Which version of the skill the agent had: the head's, none, or the base branch's."""

    SKILL = "with_skill"
    CONTROL = "baseline"
    BASE = "old_skill"
