"""Limits on a document's size and depth, so that no file from a pull request can exhaust the runner."""

from mergejudge.core.errors import UserError

MAX_BYTES = 10_000_000
MAX_DEPTH = 100
MAX_VALUES = 500_000


class ValueCounter:
    """Counts the values of one file while it is read."""

    def __init__(self, file: str) -> None:
        self.total = 0
        self._file = file

    def add(self, depth: int, values: int = 1) -> None:
        """Raises UserError at a limit."""
        self.total += values
        if depth > MAX_DEPTH:
            raise too_deep(self._file)
        if self.total > MAX_VALUES:
            raise UserError(f"More than {MAX_VALUES:,} values, with aliases written out", "Split the file", self._file)


def too_deep(file: str) -> UserError:
    return UserError(f"Nested too deeply: more than {MAX_DEPTH} levels", "Flatten it", file)
