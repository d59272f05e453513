"""What a pull request says it does, and the checks that a model derived from that."""

from typing import Annotated, Literal

from pydantic import ConfigDict, StringConstraints, field_validator

from mergejudge.core.values import Value

MAX_DERIVED = 5
MAX_GOAL_CHARS = 150_000  # a description and an issue of the greatest length


class DerivedCheck(Value):
    """A check that a model wrote. No field can carry a script or a matcher, and unknown fields are refused."""

    model_config = ConfigDict(extra="forbid")

    id: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,60}$")]
    type: Literal["harness_judge"] = "harness_judge"
    description: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]
    instructions: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]

    @field_validator("description", "instructions")
    @classmethod
    def _is_no_matcher(cls, text: str) -> str:
        if text.startswith(("file_exists:", "contains_text:", "matches_text:")):
            raise ValueError("a matcher is not allowed")
        return text


class Derived(Value):
    goal: str  # the fingerprint of the text that they were derived from
    checks: list[DerivedCheck]


class Goal(Value):
    """The pull request's description, as `mergejudge fetch` passes it to `mergejudge run`."""

    schema_version: Literal[1] = 1
    text: str = ""
    skipped: str | None = None  # why no checks are derived
    error: str | None = None  # what kept the description from being read
    earlier: Derived | None = None
