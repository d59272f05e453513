"""What has to happen after a verdict that is not GREEN, and who has to do it."""

from enum import StrEnum

from mergejudge.core.values import Value


class Who(StrEnum):
    AUTHOR = "author"
    WORKFLOW_OWNER = "workflow owner"
    MAINTAINER = "maintainer"
    NOBODY = "nobody"  # nothing has to be changed, and a re-run may be enough


class NextStep(Value):
    who: Who
    text: str
