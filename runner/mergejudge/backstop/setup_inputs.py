"""Finds out which of the repository's files a set-up uses, from their access times.

Lock files alone would not do as the cache's key: a set-up may build the code, and tests must not get an old build.
"""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from mergejudge.backstop.lock_files import is_lock_file
from mergejudge.core.text import fingerprint
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, WORKSPACE, Sandbox
from mergejudge.trials.cache import exact_state
from mergejudge.trials.setup_cache import SetupInputs

MAX_INPUTS = 50  # besides lock files. A set-up that reads more builds the code, so its result would hardly be reused

_GIT = f"{WORKSPACE}/.git/"
_INDEX = f"{_GIT}index"
_OBJECT = re.compile(rf"{_GIT}objects/\w\w/\w+")
_ASKS_FOR_THE_COMMIT = re.compile(rb"\bgit\b.{1,20}\b(rev-parse|log|show)\b")
_PATH = re.compile(rb"(?:\.?\w[\w.-]*/)*\.?\w[\w.-]*")
_MAX_SCRIPT_BYTES = 100_000  # a larger file is data
_MAX_BYTES = 500_000_000
_NAMES = f"{TMP}/mergejudge-names"
_TIMES = f"{TMP}/mergejudge-times"
_PROBE = f"{TMP}/mergejudge-probe"
_NEVER_READ = "0"
_STAT = f"xargs -0 stat -c '%X|%z %i|%n' <{_NAMES} >{_TIMES}"
# git would read every file that was written in the same second as its index.
_RESET_TIMES = f"""cd .. && cat >{_NAMES} && echo >{_PROBE} && sleep 1 && touch -c {_INDEX} &&
xargs -0 touch -a -h -d @0 <{_NAMES} && {_STAT} && cat {_PROBE}"""


class GivenFiles:
    """The files that a sandbox starts with, by their names in a SandboxSpec."""

    def __init__(self, files: Mapping[str, Path | bytes]) -> None:
        self.files = files

    def without(self, names: Iterable[str]) -> dict[str, Path | bytes]:
        return {name: self.files[name] for name in sorted(self.files.keys() - names)}

    def states(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: self._state(name) for name in names}

    def state_of(self, inputs: SetupInputs) -> str:
        listings = {folder: sorted(self.folders.get(folder, ())) for folder in inputs.listed}
        return fingerprint([self.states([*inputs.read, *inputs.changed]), listings, self._ending_in(inputs.mentioned)])

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """The repository's folders, with the names in each."""
        found = defaultdict(set)
        for name in self.files:
            if name.startswith(f"{WORKSPACE}/") and not name.startswith(_GIT):
                path = PurePosixPath(name)
                for each in (path, *path.parents[:-2]):
                    found[str(each.parent)].add(each.name)
        return dict(found)

    def content(self, name: str) -> bytes:
        source = self.files[name]
        return source if isinstance(source, bytes) else b"" if source.is_symlink() else source.read_bytes()

    def _ending_in(self, ends: Iterable[str]) -> list[str]:
        """The repository's files and folders. It is not known which folder a script's path starts in."""
        wanted = set(ends)
        paths = (f"{folder}/{name}" for folder, names in self.folders.items() for name in names)
        return sorted(path for path in paths if not wanted.isdisjoint(_ends_of(path.removeprefix(f"{WORKSPACE}/"))))

    def _state(self, name: str) -> str | None:
        source = self.files.get(name)
        if isinstance(source, bytes):
            return source.hex()
        return exact_state(source) if source else None


class InputWatcher:
    def __init__(self, sandbox: Sandbox, given: GivenFiles) -> None:
        self._sandbox = sandbox
        self._given = given
        self._before: dict[str, tuple[str, str]] = {}

    async def start(self) -> None:
        names = [_PROBE, *self._given.files, *self._given.folders]
        if (await self._sandbox.run(_RESET_TIMES, SETUP_TIMEOUT, _listed(names))).exit_code == 0:
            self._before = await self._times()

    async def inputs(self, script: str) -> SetupInputs | None:
        """What was used since start(). None if that is too much, or if the file system keeps no access times."""
        given = self._given
        await self._sandbox.run(f"cd .. && {_STAT}", SETUP_TIMEOUT)
        after = await self._times()
        untouched = {name for name, (read_at, _) in after.items() if read_at == _NEVER_READ}
        if not self._before or _PROBE in untouched:
            return None
        kept = {name for name in after.keys() & self._before.keys() if after[name][1] == self._before[name][1]}
        changed = given.files.keys() - kept - {_INDEX}
        read = given.files.keys() - untouched - changed
        # A blob is the content of a file. The rest of git's folder changes with every commit, and many tools read it.
        if any(map(self._is_a_blob, read)):
            return None
        read = {name for name in read if not name.startswith(_GIT)}
        if sum(not is_lock_file(name) for name in read | changed) > MAX_INPUTS:
            return None
        texts = [script.encode(), *map(given.content, read)]
        if any(map(_ASKS_FOR_THE_COMMIT.search, texts)):
            read.add(f"{_GIT}HEAD")
        # git's index lists every folder.
        listed = given.folders.keys() - (untouched if _INDEX in untouched else ())
        inputs = SetupInputs(
            read=sorted(read), listed=sorted(listed), changed=sorted(changed), mentioned=_paths_in(texts)
        )
        return inputs.model_copy(update={"state": given.state_of(inputs)})

    async def remove(self, names: Iterable[str]) -> None:
        """Also removes the repository's folders that are then empty."""
        await self._sandbox.run(f"cd .. && xargs -0 rm -f {_NAMES} {_TIMES}", SETUP_TIMEOUT, _listed(names))
        innermost_first = sorted(self._given.folders.keys() - {WORKSPACE}, reverse=True)
        await self._sandbox.run("cd .. && xargs -0 rmdir", SETUP_TIMEOUT, _listed(innermost_first))

    async def _times(self) -> dict[str, tuple[str, str]]:
        """For each name, when it was last read, and when it was last changed."""
        text = os.fsdecode((await self._sandbox.collect(_TIMES, _MAX_BYTES)).files.get(".", b""))
        return {name: (read, changed) for read, changed, name in re.findall(r"(?m)^(\d+)\|(.*?)\|(.*)$", text)}

    def _is_a_blob(self, name: str) -> bool:
        return (
            bool(_OBJECT.fullmatch(name)) and zlib.decompressobj().decompress(self._given.content(name), 4) == b"blob"
        )


def _paths_in(texts: Iterable[bytes]) -> list[str]:
    """Asking whether a file exists leaves no access time. A path may start with a variable, as in $ROOT/a."""
    paths = {path.decode() for text in texts if len(text) <= _MAX_SCRIPT_BYTES for path in _PATH.findall(text)}
    return sorted(paths | {path.partition("/")[2] for path in paths if "/" in path})


def _ends_of(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]


def _listed(names: Iterable[str]) -> bytes:
    return os.fsencode("\0".join(names))
