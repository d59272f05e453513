"""The types that describe a stack: a product's services, on a private network without internet access."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mergejudge.core.errors import NoResult
from mergejudge.core.values import Outcome
from mergejudge.sandbox.base import CommandResult, Sandbox

Files = Mapping[str, Path | bytes]


class ServiceFailed(NoResult):
    """The repository's own service does not build or start."""

    outcome = Outcome.FAIL


@dataclass(frozen=True, eq=False)
class Build:
    dockerfile: str
    context: Files = field(default_factory=dict)
    args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    lacks: Sequence[str] = ()  # what the build asks for and is not given here
    file: str = "the Dockerfile"


@dataclass(frozen=True)
class Service:
    name: str
    image: str | Build
    after: Sequence[str] = ()  # the services that must be ready first
    aliases: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str | list[str]] = field(default_factory=dict)  # command, entrypoint, user, working_dir
    health: list[str] | None = None  # the health check command; None keeps the image's own
    ports: Mapping[int, str] = field(default_factory=dict)  # container port -> the entry in the Compose file
    copies: Files = field(default_factory=dict)  # by absolute path
    volumes: Mapping[str, str] = field(default_factory=dict)  # path -> the name that services share it under
    is_job: bool = False  # other services wait for it to exit
    lacks: Sequence[str] = ()  # what the service asks for and is not given here

    @property
    def is_own(self) -> bool:
        """Whether the service runs the repository's code, as opposed to a stock image."""
        return isinstance(self.image, Build) or bool(self.copies)

    @property
    def host(self) -> str:
        """Browsers insist on HTTPS for a host that is named like one of these top-level domains."""
        return f"{self.name}.test" if self.name in ("app", "dev", "page", "search") else self.name


def own_services(services: Sequence[Service]) -> set[str]:
    """The services that run the repository's code. These lines are part of a fingerprint, so do not reword them."""
    own = (each for each in services if each.is_own)
    return {f"{each.name}: {'built' if isinstance(each.image, Build) else 'with files'}" for each in own}


@dataclass(frozen=True)
class StackSpec:
    services: Sequence[Service]  # in dependency order
    timeout: float  # for each service to be ready


class Stack(Protocol):
    async def start(self, driver: Build, files: Files) -> Sandbox:
        """Returns the driver's container, once every service is ready. Raises ServiceFailed or Blocked."""

    async def start_for(self, sandbox: Sandbox) -> None:
        """As start(), for an open sandbox in place of a driver. That sandbox keeps its own network too."""

    async def run_in(self, service: str, command: str, timeout: float) -> CommandResult: ...

    async def find_crash(self) -> NoResult | None:
        """The error for a service that has crashed since the start, if any has."""

    async def logs(self) -> dict[str, str]: ...
