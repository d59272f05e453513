"""Opens sandboxes and stacks with Docker: connects to the engine, gets the images and limits how many run at once."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from ipaddress import ip_network
from typing import Any

import docker

from mergejudge.core.errors import Blocked
from mergejudge.core.text import fingerprint, one_line
from mergejudge.core.threads import in_thread
from mergejudge.sandbox.base import SETUP_TIMEOUT, SandboxSpec, setup_error, strict
from mergejudge.sandbox.building import Builder
from mergejudge.sandbox.container import LABEL, Container, engine_call
from mergejudge.sandbox.docker_stack import DockerStack
from mergejudge.sandbox.logins import Logins
from mergejudge.sandbox.proxies import Proxies, RunnerAddress
from mergejudge.sandbox.saved_images import restore_image
from mergejudge.sandbox.stack import Build, ServiceFailed, StackSpec
from mergejudge.sandbox.sweeping import Sweeper


class DockerSandboxes:
    kind = "docker"

    def __init__(self, environ: Mapping[str, str], limit: int, *, untrusted: bool = False) -> None:
        self._environ = dict(environ)
        self._logins = Logins(environ, untrusted=untrusted)
        self._proxies = Proxies(environ, None if untrusted else self._runner_address)
        self._limit = limit
        self._slots = asyncio.Semaphore(limit)
        self._run_id = uuid.uuid4().hex
        # The connection and each image are made once. A failure is remembered, so later cases do not wait again.
        self._api: asyncio.Task[Any] | None = None
        self._images: dict[tuple[str, str | None], asyncio.Task[str]] = {}
        self._builds: dict[Build, str] = {}
        self._sweeper: Sweeper | None = None
        self._removals: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator[Container]:
        image = await self._image(spec.image, spec.setup)
        self._start_sweeper()
        if spec.saved:
            image = await engine_call("load an image", restore_image, await self._engine(), spec.saved)
        env = {**(await self._proxies.variables() if spec.network else {}), **spec.env}
        async with AsyncExitStack() as stack:
            if not spec.heavy:
                await stack.enter_async_context(self._slots)
            container = Container(await self._engine(), replace(spec, image=image, env=env), self._run_id)
            yield await stack.enter_async_context(container)
            # The container is removed in the background. It keeps its slot until it is gone.
            removal = asyncio.ensure_future(stack.pop_all().aclose())
            self._removals.add(removal)
            removal.add_done_callback(self._removals.discard)

    @asynccontextmanager
    async def open_stack(self, spec: StackSpec) -> AsyncIterator[DockerStack]:
        async def get_image(image: str | Build, what: str) -> str:
            return await (self.identify(image) if isinstance(image, str) else self._service_image(image, what))

        stack = DockerStack(await self._engine(), spec, get_image, self._driver_image, self._run_id)
        self._start_sweeper()
        try:
            yield stack
        finally:
            await stack.close()

    async def identify(self, image: str) -> str:
        return await self._image(image, None)

    async def close(self) -> None:
        for task in self._images.values():
            task.cancel()
        await asyncio.gather(*self._images.values(), return_exceptions=True)
        await asyncio.gather(*self._removals, return_exceptions=True)
        await self._proxies.close()
        if self._sweeper:
            await in_thread(self._sweeper.finish)

    def _start_sweeper(self) -> None:
        self._sweeper = self._sweeper or Sweeper(self._environ, f"{LABEL}={self._run_id}")

    async def _service_image(self, build: Build, what: str) -> str:
        if build not in self._builds:
            tag = f"mergejudge-service:{uuid.uuid4().hex}"
            await self._run_builder(build, what, tag, {LABEL: self._run_id})
            self._builds[build] = tag
        return self._builds[build]

    async def _driver_image(self, build: Build, what: str) -> str:
        """This image holds none of the repository's code, so it is kept for later runs."""
        api = await self._engine()
        base = await self.identify(build.args["BASE"])
        tag = f"mergejudge-drivers:{fingerprint([base, build.dockerfile])}"
        if not await engine_call("list its images", api.images, tag):
            try:
                await self._run_builder(build, what, tag, {})
            except ServiceFailed as error:
                raise Blocked(str(error), error.output) from None
        return tag

    async def _run_builder(self, build: Build, what: str, tag: str, labels: Mapping[str, str]) -> None:
        builder = Builder(await self._engine(), build, what, self._logins, await self._proxies.variables())
        await builder.run(tag, labels)

    async def _runner_address(self) -> RunnerAddress:
        def ask() -> RunnerAddress:
            if api.info().get("OperatingSystem") == "Docker Desktop":  # its bridge is inside a virtual machine
                return RunnerAddress("127.0.0.1", "host.docker.internal")
            bridge = next(each for each in api.inspect_network("bridge")["IPAM"]["Config"] if "." in each["Subnet"])
            gateway = bridge.get("Gateway") or str(ip_network(bridge["Subnet"], strict=False)[1])
            return RunnerAddress(gateway, gateway)

        api = await self._engine()
        return await engine_call("describe its network", ask)

    async def _engine(self) -> Any:
        def connect() -> Any:
            api = docker.from_env(environment=self._environ, max_pool_size=4 * self._limit + 16).api
            api._auth_configs = self._logins  # the SDK's build() has no parameter for logins
            return api

        self._api = self._api or asyncio.ensure_future(engine_call("be reached", connect))
        return await asyncio.shield(self._api)

    async def _image(self, name: str, setup: str | None) -> str:
        if (name, setup) not in self._images:
            image = self._with_setup(name, setup) if setup else self._pull(name)
            self._images[name, setup] = asyncio.ensure_future(image)
        return await asyncio.shield(self._images[name, setup])

    async def _pull(self, name: str) -> str:
        api = await self._engine()

        def pull() -> str:
            with suppress(docker.errors.ImageNotFound):
                return str(api.inspect_image(name)["Id"])
            try:
                events = api.pull(name, stream=True, decode=True)
                error = next((event["error"] for event in events if "error" in event), "")
            except docker.errors.APIError as refusal:
                error = str(refusal.explanation or refusal)
            if error:
                cause = one_line(self._logins.masked(error), 200)
                advice = self._logins.advice(error)
                raise Blocked(f"the Docker engine could not get the image {name} ({cause}){advice}")
            return str(api.inspect_image(name)["Id"])

        return await engine_call(f"get the image {name}", pull)

    async def _with_setup(self, name: str, setup: str) -> str:
        async with self.open(SandboxSpec(image=name, network=True, heavy=True)) as container:
            finished = await container.run(strict(setup), SETUP_TIMEOUT)
            if error := setup_error(finished):
                raise Blocked(f"the sandbox's {error}", finished.output)
            api = await self._engine()
            labels = {"Labels": {LABEL: self._run_id}}
            return await engine_call("save the set-up", lambda: str(api.commit(container.name, conf=labels)["Id"]))
