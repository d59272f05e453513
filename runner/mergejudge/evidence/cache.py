"""Results by content, in a folder. What cannot be read, or was not signed by us, is a miss."""

import hmac
import os
import re
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 500_000_000
FOLDER = "results-1"
_BLOCK = 4096
_OURS = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{32})?")
_MARKS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


class Cache:
    def __init__(self, parent: Path | None, secret: str = "", max_bytes: int = MAX_BYTES) -> None:
        self.fault: str | None = None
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
        with suppress(OSError, zlib.error):
            content = file.read_bytes() if file.is_file() and file.stat().st_size <= self._max_bytes else b""
            if hmac.compare_digest(content[:32], self._signature(key, content[32:])):
                with suppress(OSError):
                    os.utime(file)  # the least recently used go first
                return zlib.decompress(content[32:])
        return None

    def put(self, key: str, value: bytes) -> None:
        if self._folder is None:
            return
        packed, draft = zlib.compress(value, 1), self._folder / f"{key}.{uuid.uuid4().hex}"
        try:
            if not self._is_made:
                self._make(self._folder)
            draft.write_bytes(self._signature(key, packed) + packed)
            draft.replace(self._folder / key)
        except OSError as error:
            self.fault = f"The cache could not be written ({error.strerror})."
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

    def _signature(self, key: str, packed: bytes) -> bytes:
        return hmac.digest(self._secret, key.encode() + packed, "sha256")
