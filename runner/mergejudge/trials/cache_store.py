"""The cache's folder, with one file for each key. An entry that is damaged or has another secret is a miss.

Entries are encrypted, since they travel in artifacts, which anyone who can read the repository can download.
"""

import hashlib
import io
import os
import re
import time
import uuid
import zlib
from contextlib import suppress
from functools import cached_property
from itertools import count
from math import ceil
from pathlib import Path
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAX_BYTES = 500_000_000
FOLDER = "results-1"
SETUPS_FOLDER = "setups-1"
SETUPS_SHARE = 4  # set-ups are large, so they get this many times the room of results
_PART_BYTES = 4_000_000
_LENGTH_BYTES = 4
_BLOCK = 4096
_NONCE_BYTES = 12
_DRAFT_SECONDS = 3600  # an older draft was left by a run that was killed
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{32})?")
_MARKER_FILES = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


class CacheStore:
    def __init__(self, parent: Path | None, secret: str = "", max_bytes: int = MAX_BYTES, folder: str = FOLDER) -> None:
        self.error: str | None = None
        self._folder = parent and parent / folder
        self._secret = secret.encode(errors="replace")
        self._max_bytes = max_bytes
        self._written = 0
        self._folder_exists = False

    @property
    def is_on(self) -> bool:
        return self._folder is not None

    def get(self, key: str) -> bytes | None:
        value = io.BytesIO()
        return value.getvalue() if self.copy_out(key, value) else None

    def put(self, key: str, value: bytes) -> None:
        self.copy_in(key, io.BytesIO(value))

    def touch(self, key: str) -> None:
        """Marks the entry as used, for prune() and for the action's scripts."""
        if self._folder:
            with suppress(OSError):
                os.utime(self._folder / key)

    def copy_out(self, key: str, target: IO[bytes]) -> bool:
        """Says whether the entry was there, and whole."""
        if self._folder is None or not (self._folder / key).is_file():
            return False
        with suppress(OSError, ValueError, InvalidTag, zlib.error), (self._folder / key).open("rb") as file:
            for number in count():
                length = min(int.from_bytes(file.read(_LENGTH_BYTES)), 2 * _PART_BYTES)
                nonce = file.read(_NONCE_BYTES)
                part = zlib.decompress(self._cipher.decrypt(nonce, file.read(length), f"{key} {number}".encode()))
                target.write(part)
                if len(part) < _PART_BYTES:
                    self.touch(key)
                    return True
        return False

    def copy_in(self, key: str, source: IO[bytes]) -> None:
        """Writes it in parts, so that its size does not matter for memory. The last part is the short one."""
        if self._folder is None:
            return
        draft = self._folder / f"{key}.{uuid.uuid4().hex}"
        try:
            if not self._folder_exists:
                self._create(self._folder)
            with draft.open("wb") as file:
                for number in count():
                    part = source.read(_PART_BYTES)
                    nonce = os.urandom(_NONCE_BYTES)
                    sealed = self._cipher.encrypt(nonce, zlib.compress(part, 1), f"{key} {number}".encode())
                    file.write(len(sealed).to_bytes(_LENGTH_BYTES) + nonce + sealed)
                    if len(part) < _PART_BYTES or file.tell() > self._max_bytes:
                        break
            size = draft.stat().st_size
            if size <= self._max_bytes:  # a larger entry would push out all the others
                draft.replace(self._folder / key)
                self._written += size + _BLOCK
        except OSError as error:
            self.error = f"The cache could not be written ({error.strerror})."
        with suppress(OSError):
            draft.unlink()
        if self._written > self._max_bytes // 10:
            self.prune()

    def prune(self) -> None:
        """Deletes the least recently used entries until the folder fits its size limit, and abandoned drafts."""
        if self._folder is None or not self._written:
            return
        self._written = 0
        room = self._max_bytes
        for name, status in _newest_first(self._folder):
            room -= ceil(status.st_size / _BLOCK) * _BLOCK
            is_draft = "." in name
            must_go = status.st_mtime < time.time() - _DRAFT_SECONDS if is_draft else room < 0
            if must_go:
                with suppress(OSError):
                    (self._folder / name).unlink()

    def _create(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in _MARKER_FILES.items():
            with suppress(FileExistsError), (folder / name).open("x") as stream:
                stream.write(text)
        self._folder_exists = True

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(hashlib.sha256(b"mergejudge cache\0" + self._secret).digest())


def _newest_first(folder: Path) -> list[tuple[str, os.stat_result]]:
    found = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _ENTRY_NAME.fullmatch(entry.name):
                with suppress(OSError):  # another run may be pruning too
                    found.append((entry.name, entry.stat()))
    return sorted(found, key=lambda each: -each[1].st_mtime)
