"""Runs a stack's services as Docker containers, waits until they are ready, and reports those that fail."""

import asyncio
import re
import shlex
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

import docker

from mergejudge.core.errors import Blocked, NoResult, Unexplained
from mergejudge.core.text import one_line, some
from mergejudge.sandbox.archive import packed
from mergejudge.sandbox.base import SHELL, Capture, CommandResult, Sandbox, SandboxSpec, Streams
from mergejudge.sandbox.container import AGENT_LIMITS, LABEL, NO_DNS, Container, engine_call, follow
from mergejudge.sandbox.proxies import PROXY_VARIABLES
from mergejudge.sandbox.stack import Build, Files, Service, ServiceFailed, StackSpec
from mergejudge.sandbox.sweeping import sweep

STACK_LABEL = "mergejudge.stack"
POLL_SECONDS = 0.2
SETTLING_SECONDS = 1  # the wait for a service with neither a health check nor a port
EXPOSED_SECONDS = 30  # the longest wait for a port that only the image declares
_SECOND = 10**9
_SEEKS_THE_INTERNET = re.compile(
    r"(?m)^(?=.*(\w\.(org|com|io|net)\b|/simple/)).*(name resolution|EAI_AGAIN|ENOTFOUND|resolv|UnknownHost|lookup)"
)

GetImage = Callable[[str | Build, str], Awaitable[str]]  # the second argument names the image in messages
GetDriver = Callable[[Build, str], Awaitable[str]]
E = TypeVar("E", bound=BaseException)


class DockerStack:
    def __init__(self, api: Any, spec: StackSpec, get_image: GetImage, get_driver: GetDriver, run_id: str) -> None:
        self._api = api
        self._spec = spec
        self._get_image = get_image
        self._get_driver = get_driver
        self._run_id = run_id
        self._name = f"mergejudge-{uuid.uuid4().hex[:16]}"
        self._labels = {LABEL: run_id, STACK_LABEL: self._name}
        self._containers: dict[str, str] = {}
        self._exits = AsyncExitStack()

    async def start(self, driver: Build, files: Files) -> Container:
        images = await self._images()
        tools = SandboxSpec(await self._get_driver(driver, "the drivers' image"), files, heavy=True)
        await self._make_network()
        container = await self._exits.enter_async_context(Container(self._api, tools, self._run_id, self._name))
        await self._bring_up(images, container)
        return container

    async def start_for(self, sandbox: Sandbox) -> None:
        assert isinstance(sandbox, Container)
        images = await self._images()
        await self._make_network()
        await engine_call("join a network", self._api.connect_container_to_network, sandbox.name, self._name)
        self._exits.push_async_callback(self._disconnect, sandbox)
        await self._bring_up(images, sandbox)

    async def _disconnect(self, container: Container) -> None:
        """The network cannot be removed while the container is on it."""
        with suppress(Blocked):
            await engine_call(
                "leave a network", self._api.disconnect_container_from_network, container.name, self._name
            )

    async def _images(self) -> dict[str, str]:
        # Builds come last, so that a missing image is named before the repository is blamed for anything.
        by_cost = sorted(self._spec.services, key=lambda service: isinstance(service.image, Build))
        return {each.name: await self._get_image(each.image, f"the service {each.name}") for each in by_cost}

    async def _make_network(self) -> None:
        # Without an address on the bridge, not even the host can be reached.
        options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
        await engine_call(
            "make a network", self._api.create_network, self._name, internal=True, options=options, labels=self._labels
        )

    async def _bring_up(self, images: dict[str, str], driver: Container) -> None:
        ready: dict[str, asyncio.Task[None]] = {}

        async def bring_up(service: Service) -> None:
            for name in service.after:
                await ready[name]
            await engine_call(f"start the service {service.name}", self._launch, service, images[service.name])
            await self._wait_for(service, driver)

        ready |= {service.name: asyncio.ensure_future(bring_up(service)) for service in self._spec.services}
        # Wait for all of them, even after a failure, so that no container is left half created.
        results = await asyncio.gather(*ready.values(), return_exceptions=True)
        if error := _root_cause(results):
            raise error

    async def close(self) -> None:
        await self._exits.aclose()
        with suppress(Blocked):
            await engine_call("remove the stack", sweep, self._api, f"{STACK_LABEL}={self._name}")

    async def run_in(self, service: str, command: str, timeout: float) -> CommandResult:
        def run() -> int | None:
            return follow(self._api, self._api.exec_create(self._containers[service], [*SHELL, command]), streams)

        streams = Streams()
        if not (await self._inspect(service))["State"]["Running"]:
            return CommandResult(1, "", f"The service {service} is not running.")
        with suppress(TimeoutError):
            return streams.finished(await asyncio.wait_for(engine_call("run a command", run), timeout))
        return streams.finished(None)

    async def find_crash(self) -> NoResult | None:
        found = [await self._crash(each, (await self._inspect(each.name))["State"]) for each in self._spec.services]
        return _root_cause(found)

    async def logs(self) -> dict[str, str]:
        def read(container: str) -> str:
            kept = Capture()
            for chunk in self._api.logs(container, stream=True, follow=False):
                kept.add(chunk)
            return kept.text()

        found = {}
        for name, container in sorted(self._containers.items()):
            with suppress(Blocked):
                found[name] = await engine_call("read a service's log", read, container)
        return found

    def _launch(self, service: Service, image: str) -> None:
        api = self._api
        shared = {path: f"{self._name}-{name}" for path, name in service.volumes.items()}
        for name in shared.values():
            api.create_volume(name, labels=self._labels)
        endpoint = api.create_endpoint_config(aliases=[service.name, service.host, *service.aliases])
        # A Dockerfile may have saved the build's proxy variables. Other services cannot be reached through that proxy.
        kept = (each.partition("=")[0] for each in api.inspect_image(image)["Config"].get("Env") or ())
        no_proxy = {name: "" for name in kept if name in PROXY_VARIABLES}
        container = api.create_container(
            image,
            **service.options,
            environment={**no_proxy, **service.env},
            labels=self._labels,
            healthcheck={"test": service.health, "interval": _SECOND // 2},
            use_config_proxy=False,
            networking_config=api.create_networking_config({self._name: endpoint}),
            host_config=api.create_host_config(
                network_mode=self._name,
                dns=NO_DNS,
                mounts=[docker.types.Mount(path, name) for path, name in shared.items()],
                cap_drop=["NET_RAW", "MKNOD"],
                security_opt=["no-new-privileges"],
                shm_size="256m",
                log_config={"type": "json-file", "config": {"max-size": "20m"}},
                **AGENT_LIMITS | {"pids_limit": 4096},
            ),
        )["Id"]
        self._containers[service.name] = container
        if service.copies:
            with packed({path.lstrip("/"): source for path, source in service.copies.items()}) as archive:
                api.put_archive(container, "/", archive)
        try:
            api.start(container)
        except docker.errors.APIError as error:
            _, found, cause = str(error.explanation).partition("exec: ")
            if found:
                raise _service_error(service, f"cannot run its command ({cause})") from None
            raise

    async def _wait_for(self, service: Service, driver: Container) -> None:
        started = time.monotonic()
        timeout = self._spec.timeout
        while True:
            waited = time.monotonic() - started
            reason = await self._why_not_ready(service, driver, waited)
            if not reason:
                return
            if waited > timeout:
                raise _service_error(service, f"{reason} within {timeout:g} s")
            await asyncio.sleep(POLL_SECONDS)

    async def _why_not_ready(self, service: Service, driver: Container, waited: float) -> str | None:
        """A job is ready when it exits. Any other service is ready when its health check passes or a port opens."""
        details = await self._inspect(service.name)
        state = details["State"]
        if crash := await self._crash(service, state):
            raise crash
        if not state["Running"] and not service.is_job and (service.ports or state.get("Health")):
            raise _service_error(service, "exited right after it started")
        if service.is_job or not state["Running"]:
            return "did not exit" if state["Running"] else None
        if health := state.get("Health"):
            output = one_line((health.get("Log") or [{}])[-1].get("Output", ""), 200)
            return None if health["Status"] == "healthy" else f"was not healthy ({output or 'no output'})"
        if service.ports:
            return None if await _is_open(driver, service.name, list(service.ports)) else "opened none of its ports"
        # A worker may be built from a server's Dockerfile, so a port that only the image names need not open.
        exposed = [
            int(port.removesuffix("/tcp")) for port in details["Config"].get("ExposedPorts") or () if "/tcp" in port
        ]
        max_wait = min(self._spec.timeout, EXPOSED_SECONDS if exposed else SETTLING_SECONDS)
        return None if waited > max_wait or await _is_open(driver, service.name, exposed) else "was not ready"

    async def _crash(self, service: Service, state: Any) -> NoResult | None:
        if state["OOMKilled"] or state["ExitCode"] == 137:
            return Blocked(f"the service {service.name} was killed, most likely at the memory limit")
        if not state["ExitCode"]:
            return None
        if _SEEKS_THE_INTERNET.search((await self.logs()).get(service.name, "")[-5000:]):
            return Unexplained(f"the service {service.name} needs a network, and has none: install things in its build")
        return _service_error(service, f"ended with exit code {state['ExitCode']}")

    async def _inspect(self, service: str) -> Any:
        def inspect() -> Any:
            details = self._api.inspect_container(self._containers[service])
            return {"Config": details["Config"], "State": details["State"]}

        return await engine_call("inspect a service", inspect)


async def _is_open(driver: Container, host: str, ports: list[int]) -> bool:
    probe = shlex.quote(': </dev/tcp/"$0"/"$1"')
    # An Alpine image has no bash.
    tries = (f"timeout 1 bash -c {probe} {host} {port} || nc -z -w 1 {host} {port}" for port in ports[:10])
    return bool(ports) and (await driver.run(" || ".join(tries), 60)).exit_code == 0


def _root_cause(errors: Iterable[E | None]) -> E | None:
    """An infrastructure error comes first, because it may be why the repository's own services failed."""
    return min(filter(None, errors), key=lambda error: isinstance(error, ServiceFailed), default=None)


def _service_error(service: Service, what: str) -> NoResult:
    """A service's failure counts against the repository only if it is its own, and got all that it asks for."""
    message = f"the service {service.name} {what}"
    if service.lacks:
        message += f", but it ran without {some(list(service.lacks))}"
    message = one_line(message, 400)
    if not service.is_own:
        return Blocked(message)
    return Unexplained(message) if service.lacks else ServiceFailed(message)
