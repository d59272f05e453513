"""The two kinds of error: a mistake that the user must fix, and a step that gave no result."""

import errno

from pydantic import Field

from mergejudge.core.values import Outcome, Value

_SYSTEM_ERRORS: dict[tuple[int, ...], tuple[str, str]] = {
    (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS): ("A file could not be read or written", "check the disk"),
    (errno.EACCES, errno.EPERM): ("Access to a file was denied", "check its owner and permissions"),
    (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN): (
        "The machine ran out of open files, processes or memory",
        "raise its limit or lower the concurrency",
    ),
}


class Problem(Value):
    """A user's mistake: where it is, what is wrong, and how to fix it."""

    file: str | None = None
    line: int | None = None
    cause: str
    fix: str = Field(alias="mend")  # the field's name in run folders

    @property
    def message(self) -> str:
        return f"{self.cause}. {self.fix}."

    @property
    def clause(self) -> str:
        """The cause, for use in the middle of a sentence."""
        return self.cause[0].lower() + self.cause[1:]

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class UserError(Exception):
    def __init__(self, cause: str, fix: str, file: str | None = None, line: int | None = None) -> None:
        self.problem = Problem(file=file, line=line, cause=cause, fix=fix)
        super().__init__(str(self.problem))


def system_error(error: BaseException) -> Problem | None:
    """Describes an error that the machine caused. Returns None for any other error, which is a bug in mergejudge."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(system_error, error.exceptions)), None)
    for numbers, (cause, fix) in _SYSTEM_ERRORS.items():
        if isinstance(error, OSError) and error.errno in numbers:
            return Problem(cause=f"{cause} ({error})", fix=f"The change did not cause this: {fix}, then run again")
    return None


class NoResult(Exception):
    """A step gave no result, and nothing shows that the change is to blame. It is neither a pass nor a failure."""

    outcome = Outcome.GAP

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Blocked(NoResult):
    """A key, model, engine, image or tool was not available."""

    outcome = Outcome.BLOCKED


class Unexplained(Blocked):
    """The repository's own code did not run. A run on the base branch can show whether the change is the cause."""
