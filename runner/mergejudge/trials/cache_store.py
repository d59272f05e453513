"""Results by content, in a folder. What cannot be read, or was not written with our secret, is a miss.

Entries are encrypted, since they travel in artifacts, which anyone who can read the repository can download.
"""

import hashlib
import os
import re
import time
import uuid
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAX_BYTES = 500_000_000
FOLDER = "results-1"
_BLOCK = 4096
_NONCE_BYTES = 12
_OURS = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{32})?")
_MARKS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


class CacheStore:
    def __init__(self, parent: Path | None, secret: str = "", max_bytes: int = MAX_BYTES) -> None:
        self.error: str | None = None
        self._folder = parent and parent / FOLDER
        self._secret, self._max_bytes = secret.encode(errors="replace"), max_bytes
        self._written = 0
        self._is_made = False

    @property
    def is_on(self) -> bool:
        return self._folder is not None

    def get(self, key: str) -> bytes | None:
        if self._folder is None:
            return None
        file = self._folder / key
        with suppress(OSError, ValueError, InvalidTag, zlib.error):
            content = file.read_bytes() if file.is_file() and file.stat().st_size <= self._max_bytes else b""
            packed = self._cipher.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], key.encode())
            with suppress(OSError):
                os.utime(file)  # the least recently used go first, and action/results.sh finds the used ones
            return zlib.decompress(packed)
        return None

    def put(self, key: str, value: bytes) -> None:
        if self._folder is None:
            return
        packed, draft = zlib.compress(value, 1), self._folder / f"{key}.{uuid.uuid4().hex}"
        try:
            if not self._is_made:
                self._make(self._folder)
            nonce = os.urandom(_NONCE_BYTES)
            draft.write_bytes(nonce + self._cipher.encrypt(nonce, packed, key.encode()))
            draft.replace(self._folder / key)
        except OSError as error:
            self.error = f"The cache could not be written ({error.strerror})."
            with suppress(OSError):
                draft.unlink()
        self._written += len(packed) + _BLOCK
        if self._written > self._max_bytes // 10:
            self.prune()

    def prune(self) -> None:
        """Down to the bound. A draft that is an hour old was left by a run that was killed."""
        if self._folder is None or not self._written:
            return
        self._written, room, found = 0, self._max_bytes, []
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(OSError):  # another run may be pruning too
                    found += [(entry.stat(), entry.name)] if _OURS.fullmatch(entry.name) else []
        for status, name in sorted(found, key=lambda each: -each[0].st_mtime):
            room -= -(-status.st_size // _BLOCK) * _BLOCK
            if status.st_mtime < time.time() - 3600 if "." in name else room < 0:
                with suppress(OSError):
                    (self._folder / name).unlink()

    def _make(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in _MARKS.items():
            with suppress(FileExistsError), (folder / name).open("x") as stream:
                stream.write(text)
        self._is_made = True

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(hashlib.sha256(b"mergejudge cache\0" + self._secret).digest())
