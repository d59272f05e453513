"""What is done inside the runner's process: its waits are shortened, and its disk is made to fail."""

import errno
import os
import sys
import tempfile
import time
import types
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

KINDS = ("error", "hang", "cut-off", "garbage", "kill")


@dataclass(frozen=True)
class Fault:
    target: str
    kind: str
    call: int
    lasts: bool  # from that call on
    takes_effect: bool  # the call reaches the server, and only its answer is spoilt
    variant: int
    about: bytes = b""  # only requests that start like this

    def hits(self, call):
        return call == self.call or (self.lasts and call > self.call)


def prepare(scratch, fault):
    tempfile.tempdir = os.environ["TMPDIR"]
    Path(scratch, "pid").write_text(str(os.getpid()))
    if fault:
        _shorten_waits()
    if not fault or fault.target == "disk":
        sys.addaudithook(_Disk(scratch, fault))


def _shorten_waits():
    import docker
    import github

    from mergejudge.github import api
    from mergejudge.llm import endpoint, service
    from mergejudge.sandbox import container, sweeping

    endpoint.FIRST_BACKOFF, service.CALL_TIMEOUT = 0.01, 1
    docker.client.DEFAULT_TIMEOUT_SECONDS, container.CALL_TIMEOUT, sweeping.TIMEOUT = 3, 5, 2
    github.Github = partial(github.Github, timeout=1)
    api.time = types.SimpleNamespace(sleep=int, time=time.time)


class _Disk:
    """Sees each open, mkdir and rename in the repository, the run folder, the cache and the temporary folder."""

    def __init__(self, scratch, fault):
        self._root, self._fault, self._calls, self._written = f"{scratch}/", fault, 0, None
        self._counter = os.open(f"{scratch}/disk-calls", os.O_WRONLY | os.O_CREAT)

    def __call__(self, event, args):
        if event not in ("open", "os.mkdir", "os.rename") or not str(args[0]).startswith(self._root):
            return
        self._calls += 1
        os.write(self._counter, b".")
        if self._fault and self._fault.hits(self._calls):
            self._spoil(self._fault)
        if event == "os.rename" or (event == "open" and args[2] & os.O_WRONLY):
            path = str(args[event == "os.rename"])
            self._written = path if path.startswith((f"{self._root}run/", f"{self._root}cache/")) else self._written

    def _spoil(self, fault):
        if fault.kind == "error":
            number = [errno.ENOSPC, errno.EIO, errno.EACCES][fault.variant % 3]
            raise OSError(number, os.strerror(number))
        if fault.kind == "kill":
            os.kill(os.getpid(), 9)
        if fault.kind == "hang":
            time.sleep(0.005 if fault.lasts else 1)
        elif self._written:  # the file that was written last loses its end, or gets one of zeros
            with suppress(OSError):
                size = Path(self._written).stat().st_size
                os.truncate(self._written, size // 2)
                os.truncate(self._written, size if fault.kind == "garbage" else size // 2)
