"""Temporary folders."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """One that cannot be removed is left, since that is no reason to lose a result."""
    folder = tempfile.TemporaryDirectory(prefix=f"mergejudge-{purpose}-", ignore_cleanup_errors=True)
    try:
        yield Path(folder.name)
    finally:
        with suppress(RecursionError):  # Python tries without end to remove a folder that it may not open
            folder.cleanup()
