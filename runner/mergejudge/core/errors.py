"""What can go wrong: a user's mistake, or no result."""

import errno

from pydantic import Field

from mergejudge.core.values import Outcome, Value

_SYSTEM_FAULTS: dict[tuple[int, ...], tuple[str, str]] = {
    (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS): ("A file could not be read or written", "check the disk"),
    (errno.EACCES, errno.EPERM): ("Access to a file was denied", "check its owner and permissions"),
    (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN): (
        "The machine ran out of open files, processes or memory",
        "raise its limit or lower the concurrency",
    ),
}


class Problem(Value):
    """A user's mistake: where, what, and the mend."""

    file: str | None = None
    line: int | None = None
    cause: str
    fix: str = Field(alias="mend")  # as run folders store it

    @property
    def message(self) -> str:
        return f"{self.cause}. {self.fix}."

    @property
    def clause(self) -> str:
        """The cause, to stand inside a sentence."""
        return self.cause[0].lower() + self.cause[1:]

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class UserError(Exception):
    def __init__(self, cause: str, fix: str, file: str | None = None, line: int | None = None) -> None:
        self.problem = Problem(file=file, line=line, cause=cause, fix=fix)
        super().__init__(str(self.problem))


def system_error(error: BaseException) -> Problem | None:
    """None unless the machine is at fault. Any other OSError is a bug of ours."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(system_error, error.exceptions)), None)
    for numbers, (cause, fix) in _SYSTEM_FAULTS.items():
        if isinstance(error, OSError) and error.errno in numbers:
            return Problem(cause=f"{cause} ({error})", fix=f"This is no fault of the change: {fix}, then run again")
    return None


class NoResult(Exception):
    """Something gave no result, through no proven fault of the work. Never a pass, never a failure."""

    outcome = Outcome.GAP

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Blocked(NoResult):
    """A key, model, engine, image or tool was not to be had."""

    outcome = Outcome.BLOCKED


class Unexplained(Blocked):
    """The repository's own code did not run. Only the base can tell whether the change or the machine is at fault."""
