"""Caches sandboxes as a set-up left them. An entry says which files it depends on, so a key may have several."""

import tempfile
import time
import uuid
from contextlib import suppress
from functools import partial

from pydantic import TypeAdapter

from mergejudge.core.errors import NoResult
from mergejudge.core.text import fingerprint
from mergejudge.core.threads import in_thread
from mergejudge.core.values import Value
from mergejudge.sandbox.base import SAVED_SECONDS, Sandbox, Saved
from mergejudge.trials.cache import own_code
from mergejudge.trials.cache_store import CacheStore

MAX_ENTRIES = 5  # for one key


class SetupInputs(Value):
    """What a set-up used of the files that it was given, by their names in a SandboxSpec."""

    read: list[str]
    listed: list[str]  # folders
    changed: list[str]  # edited or deleted. The saved sandbox has them as the set-up left them
    mentioned: list[str]  # the ends of paths that it may have looked for, without reading them
    state: str = ""  # a fingerprint of all these, as they were given


class SavedSetup(Value):
    key: str
    inputs: SetupInputs
    name: str
    archive: str  # its key in the store
    created_at: float


class SetupCache:
    def __init__(self, store: CacheStore, *, is_read_only: bool) -> None:
        self._store = store
        self._is_read_only = is_read_only
        self._started_at = time.time()
        self._used: set[str] = set()
        self._forgotten: set[str] = set()

    @property
    def is_on(self) -> bool:
        return self._store.is_on

    @property
    def can_save(self) -> bool:
        return self.is_on and not self._is_read_only

    def key_of(self, *content: object) -> str:
        return fingerprint([own_code(), content])

    def entries(self, key: str) -> list[SavedSetup]:
        """The newest first."""
        try:
            stored = TypeAdapter(list[SavedSetup]).validate_json(self._store.get(key) or b"[]")
        except ValueError:
            return []
        recent = (entry for entry in stored if entry.created_at > time.time() - SAVED_SECONDS)
        return [entry for entry in recent if entry.archive not in self._forgotten]

    def saved(self, entry: SavedSetup) -> Saved:
        return Saved(entry.name, partial(self._store.copy_out, entry.archive))

    def note_use(self, entry: SavedSetup) -> None:
        self._used.add(entry.archive)
        self._store.touch(entry.archive)

    def was_used(self, entry: SavedSetup) -> bool:
        """Whether this run made it, or has restored it."""
        return entry.archive in self._used

    def is_from_an_earlier_run(self, entry: SavedSetup) -> bool:
        return entry.created_at < self._started_at

    async def save(self, key: str, inputs: SetupInputs, sandbox: Sandbox) -> None:
        """A failure costs only the next run's time, so it is ignored."""
        archive = uuid.uuid4().hex
        with suppress(NoResult, OSError), tempfile.TemporaryFile() as file:
            name = await sandbox.save(file)
            file.seek(0)
            await in_thread(lambda: self._store.copy_in(archive, file))
            entry = SavedSetup(key=key, inputs=inputs, name=name, archive=archive, created_at=time.time())
            self._write(key, [entry, *self.entries(key)])
            self._used.add(archive)

    def forget(self, entry: SavedSetup) -> None:
        self._forgotten.add(entry.archive)
        if self.can_save:
            self._write(entry.key, self.entries(entry.key))

    def _write(self, key: str, entries: list[SavedSetup]) -> None:
        self._store.put(key, TypeAdapter(list[SavedSetup]).dump_json(entries[:MAX_ENTRIES]))
