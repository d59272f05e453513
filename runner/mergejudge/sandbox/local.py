"""A sandbox that is a temporary folder and a clean environment. It keeps runs apart, but cannot stop hostile code."""

import asyncio
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from io import BufferedReader, BufferedWriter
from pathlib import Path
from typing import IO, Any, NoReturn, cast

import psutil

from mergejudge.core.errors import Blocked
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.threads import in_thread
from mergejudge.sandbox.archive import mode_of, unpack
from mergejudge.sandbox.base import (
    HOME,
    NOTHING_KNOWN,
    SETUP_TIMEOUT,
    SHELL,
    TMP,
    WORKSPACE,
    CollectedFiles,
    CommandResult,
    KnownFiles,
    Pipe,
    SandboxSpec,
    Streams,
    setup_error,
    strict,
)
from mergejudge.sandbox.proxies import Proxies
from mergejudge.sandbox.saved_folders import restored_folder, save_folder, saved_name
from mergejudge.sandbox.stack import StackSpec

INHERITED = (
    *("PATH", "LANG", "LC_ALL", "TZ", "RUSTUP_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
MARKER_VARIABLE = "MERGEJUDGE_SANDBOX"
LAST_OUTPUT_WAIT = 1  # a background process may hold the pipes open for good


class LocalSandboxes:
    kind = "local"

    def __init__(self, environ: Mapping[str, str], limit: int) -> None:
        self._inherited = {name: environ[name] for name in INHERITED if name in environ}
        self._slots = asyncio.Semaphore(limit)
        self._proxies = Proxies.on_this_machine(environ)

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator["LocalSandbox"]:
        async with nullcontext() if spec.heavy else self._slots:
            with ExitStack() as folders:
                root = folders.enter_context(scratch_folder("sandbox")).resolve()
                if spec.saved:
                    root = folders.enter_context(restored_folder(spec.saved, root, self._inherited))
                sandbox = LocalSandbox(root, spec, self._inherited)
                try:
                    await sandbox.start(await self._proxies.variables() if spec.network or spec.setup else {})
                    yield sandbox
                finally:
                    sandbox.close()

    def open_stack(self, spec: StackSpec) -> NoReturn:
        raise Blocked("services need the docker sandbox")

    async def identify(self, image: str) -> str:
        return "this machine"

    async def close(self) -> None:
        await self._proxies.close()


class LocalSandbox:
    def __init__(self, root: Path, spec: SandboxSpec, inherited: Mapping[str, str]) -> None:
        self._root = root
        self._spec = spec
        self._env = {
            **inherited,
            "HOME": str(root / HOME),
            "TMPDIR": str(root / TMP),
            MARKER_VARIABLE: str(root),
            "CI": "true",
        }
        self._shells: list[asyncio.SubprocessTransport] = []
        self._connected: list[subprocess.Popen[bytes]] = []
        self._created_at = time.time()
        self._name = saved_name(root, inherited) if spec.to_be_saved else None
        self._inherited = inherited

    async def start(self, proxies: Mapping[str, str]) -> None:
        own = self._env
        self._env = {**proxies, **self._env}
        for folder in (WORKSPACE, HOME, TMP):
            (self._root / folder).mkdir(exist_ok=True)
        if self._spec.setup:
            finished = await self.run(strict(self._spec.setup), SETUP_TIMEOUT)
            if error := setup_error(finished):
                raise Blocked(f"the sandbox's {error}", finished.output)
        await self.put(self._spec.files)
        self._env = {**(proxies if self._spec.network else {}), **self._spec.env, **own}

    async def run(
        self, command: str, timeout: float, stdin: bytes = b"", streams: Streams | None = None
    ) -> CommandResult:
        streams = streams or Streams()
        shell = _Shell(streams)
        try:
            with tempfile.TemporaryFile() as input_file:
                input_file.write(stdin)
                input_file.seek(0)
                process, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: shell,
                    *SHELL,
                    command,
                    stdin=input_file,
                    cwd=self._root / WORKSPACE,
                    env=self._env,
                    start_new_session=True,
                )
        except OSError as error:
            raise Blocked(f"the sandbox could not start a command ({error})") from None
        self._shells.append(process)
        in_time, _ = await asyncio.wait([shell.exited], timeout=timeout)
        if not in_time:
            self._end_processes()
        await asyncio.wait([shell.drained], timeout=LAST_OUTPUT_WAIT)
        code = process.get_returncode() if in_time else None
        return streams.finished(128 - code if code and code < 0 else code)

    async def connect(self, command: str) -> Pipe:
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        try:
            process = subprocess.Popen(
                [*SHELL, command], **streams, cwd=self._root / WORKSPACE, env=self._env, start_new_session=True
            )
        except OSError as error:
            raise Blocked(f"the sandbox could not start a command ({error})") from None
        self._connected.append(process)
        stdin = cast(BufferedWriter, process.stdin)
        stdout = cast(BufferedReader, process.stdout)

        def write(data: bytes) -> None:
            stdin.write(data)
            stdin.flush()

        return Pipe(lambda: stdout.raw.read(1 << 16) or b"", write)

    async def collect(self, path: str, max_bytes: int, known: KnownFiles = NOTHING_KNOWN) -> CollectedFiles:
        source = self._root / path
        if not os.path.lexists(source) or not source.parent.resolve().is_relative_to(self._root):
            return CollectedFiles()

        def read() -> CollectedFiles:
            command = ["tar", "-cf", "-", "-C", str(source.parent), "--", source.name]
            env = {"PATH": self._env.get("PATH", os.defpath), "COPYFILE_DISABLE": "1"}
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as tar:
                chunks = iter(lambda: tar.stdout.read(1 << 16) if tar.stdout else b"", b"")
                found = unpack(chunks, max_bytes, known)
                tar.communicate()
            if tar.returncode > 1:  # 1 only says that a file changed meanwhile
                raise OSError("some could not be read")
            return found

        try:
            return await in_thread(read)
        except (OSError, tarfile.TarError) as error:
            raise Blocked(f"the sandbox's files could not be collected ({error})") from None

    async def put(self, files: Mapping[str, Path | bytes]) -> None:
        await in_thread(lambda: self._copy(files))

    async def can_be_saved(self) -> bool:
        return self._name == saved_name(self._root, self._inherited) and not self._processes()

    async def save(self, archive: IO[bytes]) -> str:
        await in_thread(lambda: save_folder(self._root, archive))
        return saved_name(self._root, self._inherited)

    def close(self) -> None:
        self._end_processes()
        for shell in self._shells:
            shell.close()

    def _copy(self, files: Mapping[str, Path | bytes]) -> None:
        try:
            for name, source in files.items():
                target = self._root / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(source, bytes):
                    target.write_bytes(source)
                elif source.is_symlink():
                    target.symlink_to(source.readlink())
                else:
                    shutil.copyfile(source, target)
                    target.chmod(mode_of(source))
        except OSError as error:
            raise Blocked(f"files could not be copied into the sandbox ({error})") from None

    def _end_processes(self) -> None:
        """Kills their descendants too."""
        for _ in range(20):  # repeat, because a process may fork in the meantime
            ours = self._processes()
            if not ours:
                return
            for process in list(ours):
                with suppress(psutil.Error):
                    ours += process.children(recursive=True)
            for process in ours:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)
            time.sleep(0.01)

    def _processes(self) -> list[psutil.Process]:
        """Those in our shells' sessions or with our marker variable."""
        sessions = {shell.get_pid() for shell in self._shells} | {process.pid for process in self._connected}
        return [process for process in psutil.process_iter() if self._owns(process, sessions)] if sessions else []

    def _owns(self, process: psutil.Process, sessions: set[int]) -> bool:
        with suppress(psutil.Error, OSError):
            if process.create_time() > self._created_at - 2 and process.status() != psutil.STATUS_ZOMBIE:
                return os.getsid(process.pid) in sessions or process.environ().get(MARKER_VARIABLE) == str(self._root)
        return False


class _Shell(asyncio.SubprocessProtocol):
    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self._streams.stdout if fd == 1 else self._streams.stderr).add(data)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)
