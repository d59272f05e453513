"""What is done inside the runner's process: its waits are shortened, and its disk is made to fail."""

import errno
import inspect
import os
import re
import sys
import tempfile
import time
import types
from contextlib import suppress
from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path

from tests.fakes.clock import skip_waits

KINDS = ("error", "hang", "cut-off", "garbage", "kill")
DAMAGES = ("cut-off", "garbage")  # on the disk, these spoil a file and not a call
CALLS = "disk-calls"  # a file that gets a byte for each
HITS = "disk-hits"  # a file that gets a line for each call that was spoilt
_EVENTS = ("open", "os.mkdir", "os.rename")


@dataclass(frozen=True)
class Fault:
    target: str
    kind: str
    call: int
    lasts: bool  # from that call on
    takes_effect: bool  # the call reaches the server, and only its answer is spoilt
    variant: int
    about: bytes = b""  # a pattern: only requests that start like this are counted
    since: str = ""  # a pattern: the disk's calls are counted from the first event like this, as in "os.mkdir run"

    def hits(self, call):
        return call == self.call or (self.lasts and call > self.call)


def prepare(scratch, fault):
    tempfile.tempdir = os.environ["TMPDIR"]
    Path(scratch, "pid").write_text(str(os.getpid()))
    if fault:
        shorten_waits()
    if not fault or fault.target == "disk":
        sys.addaudithook(_Disk(scratch, fault))


def shorten_waits():
    import docker
    import github

    from mergejudge.backstop import checkout, junit
    from mergejudge.github import api
    from mergejudge.llm import connection
    from mergejudge.sandbox import container, sweeping

    skip_waits()
    replace(connection, "SILENCE_TIMEOUT", 1)
    replace(container, "CALL_TIMEOUT", 5)
    replace(checkout, "SETUP_TIMEOUT", 6)
    replace(junit, "SETUP_TIMEOUT", 6)
    replace(sweeping, "TIMEOUT", 2)
    replace(docker.client, "DEFAULT_TIMEOUT_SECONDS", 3)
    replace(api, "time", types.SimpleNamespace(sleep=int, time=time.time))
    github.Github.__init__ = partialmethod(github.Github.__init__, timeout=1)


def replace(module, name, value):
    """Setting a name that has moved, or that was read once at import, would change nothing and go unnoticed."""
    functions = _code_within(module.__loader__.get_code(module.__name__))
    is_read = any(name in code.co_names for code in functions if code.co_flags & inspect.CO_NEWLOCALS)
    assert name in vars(module), f"{module.__name__} no longer has {name}"
    assert is_read, f"no function of {module.__name__} reads {name}"
    setattr(module, name, value)


def _code_within(code):
    for inner in filter(inspect.iscode, code.co_consts):
        yield inner
        yield from _code_within(inner)


class _Disk:
    """Sees each open, mkdir and rename in the repository, the run folders, the cache and the temporary folder."""

    def __init__(self, scratch, fault):
        self._root, self._fault, self._written = f"{scratch}/", fault, None
        self._is_counting = not (fault and fault.since)
        # In files, so that the count goes on in the next shard, and outlasts a kill.
        self._calls, self._hits = (
            os.open(f"{scratch}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND) for name in (CALLS, HITS)
        )

    def __call__(self, event, args):
        if event not in (*_EVENTS, "shutil.rmtree") or not str(args[0]).startswith(self._root):
            return
        call = f"{event} {str(args[0]).removeprefix(self._root)}"
        if not self._is_counting:
            self._is_counting = bool(re.match(self._fault.since, call))
        if self._is_counting and event in _EVENTS:
            os.write(self._calls, b".")
            if self._fault and self._fault.hits(os.fstat(self._calls).st_size):
                self._spoil(self._fault, call)
        if event == "os.rename" or (event == "open" and args[2] & os.O_WRONLY):
            path = str(args[event == "os.rename"])
            if path.removeprefix(self._root).startswith(("run/", "shards/", "cache/")):
                self._written = path

    def _spoil(self, fault, call):
        if fault.kind in DAMAGES and not self._damage(with_zeros=fault.kind == "garbage"):
            return
        os.write(self._hits, os.fsencode(f"{call}\n"))
        if fault.kind == "error":
            number = [errno.ENOSPC, errno.EIO, errno.EACCES][fault.variant % 3]
            raise OSError(number, os.strerror(number))
        if fault.kind == "kill":
            os.kill(os.getpid(), 9)
        if fault.kind == "hang":
            time.sleep(0.005 if fault.lasts else 1)

    def _damage(self, *, with_zeros):
        """The file that was written last loses its end, or gets one of zeros. False if there is nothing to lose."""
        with suppress(OSError):
            if size := self._written and Path(self._written).stat().st_size:
                os.truncate(self._written, size // 2)
                os.truncate(self._written, size if with_zeros else size // 2)
                return True
        return False
