"""Saves a local sandbox as an archive, and restores it at the same path, since installed packages contain that path."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mergejudge.core.errors import Blocked
from mergejudge.core.text import fingerprint
from mergejudge.sandbox.base import NotRestored, Saved

_PACKAGE_FOLDERS = ("lib/*/*-packages", "lib/node_modules")


def saved_name(root: Path, environ: Mapping[str, str]) -> str:
    """It changes when something is installed on the machine itself, which no archive would hold."""
    folders = [Path(folder) for folder in environ.get("PATH", "").split(os.pathsep) if Path(folder).is_absolute()]
    folders += [found for folder in folders for pattern in _PACKAGE_FOLDERS for found in folder.parent.glob(pattern)]
    changed_at = {}
    for folder in folders:
        with suppress(OSError):
            changed_at[str(folder)] = folder.stat().st_mtime_ns
    return f"{root} {fingerprint([changed_at, environ])}"


def save_folder(root: Path, archive: IO[bytes]) -> None:
    if not _tar("-c", "-C", root, ".", stdout=archive):
        raise Blocked("the sandbox's files could not be saved")


@contextmanager
def restored_folder(saved: Saved, scratch: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Afterwards the folder is moved into `scratch`, to be removed with it. Raises NotRestored."""
    root = scratch.with_name(Path(saved.name.rpartition(" ")[0]).name)
    if saved.name != saved_name(root, environ):
        raise NotRestored("the machine has changed since the sandbox was saved")
    try:
        root.mkdir(mode=0o700)
    except OSError:
        raise NotRestored("the saved sandbox is in use") from None
    try:
        _extract(saved, root)
        yield root
    finally:
        with suppress(OSError):
            root.rename(scratch / root.name)


def _extract(saved: Saved, root: Path) -> None:
    with suppress(OSError), tempfile.TemporaryFile() as archive:
        if saved.copy_archive(archive):
            archive.seek(0)
            if _tar("-x", "-C", root, stdin=archive):
                return
    raise NotRestored("the saved sandbox is gone")


def _tar(*arguments: str | Path, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> bool:
    """Python's own tarfile is several times slower, and a set-up may have installed many thousands of files."""
    command = ["tar", "-f", "-", *arguments]
    return subprocess.call(command, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL) == 0
