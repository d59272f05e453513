"""What can go wrong: a user's mistake, or no result."""

from mergejudge.domain.base import Outcome, Value


class Problem(Value):
    """A user's mistake: where, what, and the mend."""

    file: str | None = None
    line: int | None = None
    cause: str
    mend: str

    @property
    def message(self) -> str:
        return f"{self.cause}. {self.mend}."

    @property
    def clause(self) -> str:
        """The cause, to stand inside a sentence."""
        return self.cause[0].lower() + self.cause[1:]

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class UserError(Exception):
    def __init__(self, cause: str, mend: str, file: str | None = None, line: int | None = None) -> None:
        self.problem = Problem(file=file, line=line, cause=cause, mend=mend)
        super().__init__(str(self.problem))


def disk_fault(error: BaseException) -> Problem | None:
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(disk_fault, error.exceptions)), None)
    mend = "This is no fault of the change: see to the disk, then run again"
    return (
        Problem(cause=f"A file could not be read or written ({error})", mend=mend)
        if isinstance(error, OSError)
        else None
    )


class NoResult(Exception):
    """Something gave no result, through no proven fault of the work. Never a pass, never a failure."""

    outcome = Outcome.GAP

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Blocked(NoResult):
    """A key, model, engine, image or tool was not to be had."""

    outcome = Outcome.BLOCKED
