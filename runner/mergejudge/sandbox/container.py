"""A sandbox that is one Docker container, and the helpers for calling the Docker engine."""

import asyncio
import shlex
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import docker
from docker.utils.socket import STDOUT, SocketError, frames_iter

from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.text import one_line
from mergejudge.core.threads import in_thread
from mergejudge.sandbox.archive import packed, unpack
from mergejudge.sandbox.base import (
    HOME,
    NOTHING_KNOWN,
    SHELL,
    TMP,
    WORKSPACE,
    CollectedFiles,
    CommandResult,
    KnownFiles,
    Pipe,
    SandboxSpec,
    Streams,
)
from mergejudge.sandbox.saved_images import save_container

LABEL = "mergejudge.run"
ROOT = "/sandbox"
AGENT_LIMITS = {"mem_limit": "2g", "memswap_limit": "2g", "pids_limit": 512}
TEST_SUITE_LIMITS = {"mem_limit": "6g", "memswap_limit": "6g", "pids_limit": 4096}

# The container lives while we hold its stdin, so it exits even if we are killed. The shell also reaps orphans.
ENTRYPOINT = ["sh", "-c", "until cat; do :; done"]
_OWN_PROCESSES = 2

_STARTED = f"{ROOT}/started"
_IN_NO_IMAGE = ("/etc/hosts", "/etc/resolv.conf", "/dev/shm")

# Without capabilities apt can neither become its own user nor write to that user's folders.
APT_CONFIG = b'APT::Sandbox::User "root"; Dir::Cache "/tmp"; Dir::Cache::archives "/tmp"; Dir::State::lists "/tmp";\n'

NO_DNS = ["127.0.0.1"]  # older engines forward DNS queries to the outside, even on an internal network

CALL_TIMEOUT = 900  # the SDK has no timeout of its own for a streamed response

# The engine cannot say that a stream was cut short, so we print a marker at the end of each.
_END = f"<{uuid.uuid4().hex}>"
_MARKING_SHELL = [*SHELL[:2], f'({SHELL[2]}); code=$?; printf "{_END}"; printf "{_END}" >&2; exit $code']

T = TypeVar("T")


async def engine_call(purpose: str, call: Callable[..., T], *args: object, **options: object) -> T:
    """Calls the SDK in a thread. Any failure raises Blocked, with a message that names the `purpose`."""
    try:
        return await asyncio.wait_for(_call_without_timeout(purpose, partial(call, *args, **options)), CALL_TIMEOUT)
    except TimeoutError:
        raise Blocked(f"the Docker engine did not {purpose} within {CALL_TIMEOUT} s") from None


async def _call_without_timeout(purpose: str, call: Callable[[], T]) -> T:
    try:
        return await in_thread(call)
    except NoResult:
        raise
    except Exception as error:  # a malformed response can make the SDK raise anything
        cause = getattr(error, "explanation", None) or error
        raise Blocked(f"the Docker engine could not {purpose} ({one_line(str(cause), 200)})") from None


def follow(api: Any, process: Any, streams: Streams) -> int | None:
    """Runs an exec until it exits, and returns its exit code."""
    for out, err in api.exec_start(process, stream=True, demux=True):
        streams.stdout.add(out or b"")
        streams.stderr.add(err or b"")
    code = api.exec_inspect(process)["ExitCode"]
    return code if isinstance(code, int) else None


def _unmarked(done: CommandResult) -> CommandResult:
    return replace(done, stdout=done.stdout.replace(_END, ""), stderr=done.stderr.replace(_END, ""))


class Container:
    def __init__(self, api: Any, spec: SandboxSpec, run_id: str, network: str | None = None) -> None:
        self.name = f"mergejudge-{uuid.uuid4().hex[:16]}"
        self._api = api
        self._spec = spec
        self._run_id = run_id
        self._network = network or ("bridge" if spec.network else "none")
        self._dns = NO_DNS if network else None
        self._sockets: list[Any] = []

    async def __aenter__(self) -> Self:
        starting = asyncio.ensure_future(engine_call("start a container", self._start))
        try:
            await asyncio.shield(starting)
            await self.put({**self._spec.files, "apt.conf": APT_CONFIG})
            if self._spec.to_be_saved:
                await self.run(f"touch {_STARTED}", CALL_TIMEOUT)
        except BaseException:
            await asyncio.gather(starting, return_exceptions=True)  # it must exist before it can be removed
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        removal = asyncio.ensure_future(engine_call("remove a container", self._remove))
        with suppress(Blocked):
            try:
                await asyncio.shield(removal)
            except asyncio.CancelledError:
                await asyncio.gather(removal, return_exceptions=True)
                raise

    async def run(
        self, command: str, timeout: float, stdin: bytes = b"", streams: Streams | None = None
    ) -> CommandResult:
        if stdin:
            await self.put({"stdin": stdin})
            command = f"exec <{ROOT}/stdin\n{command}"
        process = await engine_call("run a command", self._create, command, shell=_MARKING_SHELL)
        streams = streams or Streams()
        running = asyncio.ensure_future(
            _call_without_timeout("run a command", partial(follow, self._api, process, streams))
        )
        try:
            if await self._times_out(running, process, timeout):
                await self._end_processes(running)
                return _unmarked(streams.finished(None))
            code = running.result()
            done = streams.finished(code)
            # A container's death looks like a signal to the command.
            if code is None or (code >= 126 and not await self._alive()):
                raise Blocked("the container died")
            if code < 126 and not (_END in done.stdout and _END in done.stderr):
                raise Blocked("the Docker engine cut a command's output short")
        except Blocked as error:
            raise Blocked(str(error), _unmarked(streams.finished(None)).output) from None
        finally:
            running.cancel()
        return _unmarked(done)

    async def connect(self, command: str) -> Pipe:
        def start() -> Any:
            return self._api.exec_start(self._create(command, stdin=True), socket=True)

        def read() -> bytes:
            with suppress(SocketError):
                return next((data for kind, data in frames if kind == STDOUT and data), b"")
            return b""

        stream = await engine_call("run a command", start)
        self._sockets.append(stream)
        frames = frames_iter(stream, tty=False)
        return Pipe(read, getattr(stream, "_sock", stream).sendall)

    async def collect(self, path: str, max_bytes: int, known: KnownFiles = NOTHING_KNOWN) -> CollectedFiles:
        def read() -> CollectedFiles:
            try:
                chunks, _ = self._api.get_archive(self.name, f"{ROOT}/{path}")
            except docker.errors.NotFound:
                # A missing path fails the case, so ask the container to confirm it.
                if self._exec(f"test -e {shlex.quote(f'{ROOT}/{path}')} || exit 3", Streams()) != 3:
                    raise
                return CollectedFiles()
            with closing(chunks):  # the engine keeps the container locked for as long as the download is open
                return unpack(chunks, max_bytes, known)

        return await engine_call("return the files", read)

    async def put(self, files: Mapping[str, Path | bytes]) -> None:
        def put() -> None:
            with packed(files, f"{ROOT.lstrip('/')}/", (WORKSPACE, HOME, TMP)) as archive:
                self._api.put_archive(self.name, "/", archive)

        await engine_call("copy files into a container", put)

    async def can_be_saved(self) -> bool:
        def ask() -> tuple[list[str], list[str]]:
            volumes = [mount["Destination"] for mount in self._api.inspect_container(self.name)["Mounts"]]
            return self._api.top(self.name)["Processes"], [path for path in volumes if path != ROOT]

        processes, volumes = await engine_call("inspect a container", ask)
        places = shlex.join([*_IN_NO_IMAGE, *volumes])
        changed = await self.run(f"find {places} -newer {_STARTED}", CALL_TIMEOUT)
        running = [process for process in processes if "<defunct>" not in process[-1]]
        return len(running) <= _OWN_PROCESSES and changed.exit_code == 0 and not changed.stdout

    async def save(self, archive: IO[bytes]) -> str:
        labels = {LABEL: self._run_id}
        return await engine_call("save a container", save_container, self._api, self.name, ROOT, labels, archive)

    def _start(self) -> None:
        self._api.create_container(
            self._spec.image,
            name=self.name,
            entrypoint=ENTRYPOINT,
            stdin_open=True,
            user="0:0",
            labels={LABEL: self._run_id},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # a proxy's URL can hold a password
            host_config=self._api.create_host_config(
                auto_remove=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                network_mode=self._network,
                dns=self._dns,
                # A volume has access times, whichever storage driver the engine uses.
                mounts=[docker.types.Mount(ROOT, None)] if self._spec.to_be_saved else None,
                log_config={"type": "none"},
                **(TEST_SUITE_LIMITS if self._spec.heavy else AGENT_LIMITS),
            ),
        )
        self._sockets.append(self._api.attach_socket(self.name, params={"stdin": 1, "stream": 1}))
        self._api.start(self.name)

    def _remove(self) -> None:
        try:
            self._api.remove_container(self.name, force=True, v=True)
        except docker.errors.APIError:  # it is gone, or the engine is removing it already
            self._api.wait(self.name, condition="removed", timeout=5)
        finally:
            for each in self._sockets:
                each.close()

    def _create(self, command: str, *, stdin: bool = False, shell: list[str] = SHELL) -> Any:
        env = {
            **self._spec.env,
            "HOME": f"{ROOT}/{HOME}",
            "TMPDIR": f"{ROOT}/{TMP}",
            "CI": "true",
            "APT_CONFIG": f"{ROOT}/apt.conf",
            "TAR_OPTIONS": "--no-same-owner",
        }
        folder = f"{ROOT}/{WORKSPACE}"
        return self._api.exec_create(self.name, [*shell, command], stdin=stdin, environment=env, workdir=folder)

    def _exec(self, command: str, streams: Streams) -> int | None:
        return follow(self._api, self._create(command), streams)

    async def _times_out(self, running: "asyncio.Future[int | None]", process: Any, timeout: float) -> bool:
        """Whether the command ran too long. If it is the engine that is slow to answer, this raises Blocked."""
        if (await asyncio.wait([running], timeout=timeout))[0]:
            return False
        if await engine_call("run a command", lambda: self._api.exec_inspect(process)["Running"] is True):
            return True
        if (await asyncio.wait([running], timeout=3))[0]:
            return False
        raise Blocked("the Docker engine did not return a command's result")

    async def _alive(self) -> bool:
        with suppress(Blocked):
            return await engine_call("run a command", self._exec, "true", Streams()) == 0
        return False

    async def _end_processes(self, running: "asyncio.Future[int | None]") -> None:
        """The engine cannot end an exec. From inside, kill -1 reaches everything but the entrypoint's shell."""
        killing = asyncio.ensure_future(engine_call("end a command", self._exec, "kill -9 -1", Streams()))
        _, stuck = await asyncio.wait([killing, running], timeout=5)
        if stuck:  # for example, the process limit leaves no room for kill
            await self.__aexit__()
        await asyncio.gather(killing, running, return_exceptions=True)
