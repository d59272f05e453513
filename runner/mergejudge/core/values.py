"""The base class of immutable values, and the enums that verdicts and flags share."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )


class Colour(StrEnum):
    GREEN = "GREEN"
    YELLOW = "YELLOW"
    RED = "RED"


class Outcome(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    BLOCKED = "BLOCKED_DEPENDENCY"
    GAP = "CONTEXT_GAP"
    TOLERATED = "TOLERATED"

    @property
    def opens_the_gate(self) -> bool:
        return self in (Outcome.PASS, Outcome.TOLERATED)


class Label(StrEnum):
    """What further trials showed about a failure."""

    REGRESSION = "regression"
    NEW = "new and failing"
    PRE_EXISTING = "pre-existing"
    FLAKY = "flaky"


class Healed(StrEnum):
    """The colour for a case that passed only after a retry."""

    YELLOW = "yellow"
    GREEN = "green"
    RED = "red"


class FromPull(StrEnum):
    """Whether checks are derived from a pull request's description, and whether they affect the verdict."""

    OFF = "off"
    ADVISE = "advise"
    GATE = "gate"


class FailOn(StrEnum):
    YELLOW = "yellow"
    RED = "red"
    NEVER = "never"


class SandboxKind(StrEnum):
    DOCKER = "docker"
    LOCAL = "local"


# How a team's own test job ended. "elsewhere" means that it tested another commit.
JobResult = Literal["success", "failure", "cancelled", "skipped", "elsewhere"]


class Place(Value):
    """A line in a file of the repository."""

    file: str
    line: int
