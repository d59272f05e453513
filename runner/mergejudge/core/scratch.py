"""Temporary folders."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """If the folder cannot be removed, it is left behind, so that the run still has its result."""
    folder = tempfile.TemporaryDirectory(prefix=f"mergejudge-{purpose}-", ignore_cleanup_errors=True)
    try:
        yield Path(folder.name)
    finally:
        with suppress(RecursionError):  # Python recurses endlessly on a folder that it has no permission to open
            folder.cleanup()
