"""Starts the services that a suite's tests need, and tells the tests how to reach them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mergejudge.backstop.checkout import SetupFailed
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.core.config import COMPOSE_ENTRY, SERVER_IMAGE, Backstop
from mergejudge.core.errors import Blocked, NoResult, Unexplained, UserError
from mergejudge.results.manifest import Gap
from mergejudge.sandbox.base import Sandbox
from mergejudge.sandbox.stack import Service, ServiceFailed, Stack, own_services
from mergejudge.stacks.compose import read_compose

_FORWARDER = Path(__file__).with_name("forward_ports.pl")
_PUBLISHED_PORT = re.compile(r"(\d+):\d+(/tcp)?$")
_LOG_CHARS = 2_000


@dataclass(frozen=True)
class _Server:
    port: int
    env: Mapping[str, str]  # for its official image
    variables: Mapping[str, str]  # for the tests


_SERVERS = {
    "postgres": _Server(
        5432,
        {"POSTGRES_PASSWORD": "postgres", "POSTGRES_DB": "test", "POSTGRES_HOST_AUTH_METHOD": "trust"},
        {
            "DATABASE_URL": "postgresql://postgres:postgres@postgres:5432/test",
            "PGHOST": "postgres",
            "PGUSER": "postgres",
            "PGPASSWORD": "postgres",
            "PGDATABASE": "test",
        },
    ),
    "mariadb": _Server(
        3306,
        {"MARIADB_ALLOW_EMPTY_ROOT_PASSWORD": "1", "MARIADB_DATABASE": "test"},
        {"DATABASE_URL": "mysql://root@mariadb:3306/test", "MYSQL_HOST": "mariadb"},
    ),
    "redis": _Server(6379, {}, {"REDIS_URL": "redis://redis:6379/0"}),
}


def services_of(backstop: Backstop, snapshot: Snapshot) -> list[Service]:
    """In their start order. Raises NoResult."""
    services = []
    for image, name in _stock_servers(backstop):
        port = _SERVERS[name].port
        services.append(Service(name, image, env=_SERVERS[name].env, ports={port: f"{port}:{port}"}))
    for file, names in compose_files(backstop, snapshot).items():
        if file not in snapshot.tree:
            raise NoResult(f"there is no {file}, which the backstop names in its services")
        try:
            services += read_compose(snapshot.tree, file, "", () if None in names else list(filter(None, names)))
        except UserError as error:
            raise NoResult(str(error.problem)) from None
    names_in_use = [service.name for service in services]
    if twice := next((name for name in names_in_use if names_in_use.count(name) > 1), None):
        raise NoResult(f"two of the backstop's services are named {twice}")
    return services


def compose_files(backstop: Backstop, snapshot: Snapshot) -> dict[str, list[str | None]]:
    """With the services that are wanted of each, where None stands for all. A file is in dir, or else at the root."""
    found = defaultdict(list)
    for entry in filter(None, map(COMPOSE_ENTRY.fullmatch, backstop.services)):
        in_dir = backstop.path_of(entry["file"])
        found[in_dir if in_dir in snapshot.tree else entry["file"].removeprefix("./")].append(entry["service"])
    return found


def reduced_services(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    """Tests prove nothing about code that their services no longer run."""
    for backstop in head.config.backstop:
        if backstop in base.config.backstop:  # otherwise the configuration's change is reported
            with suppress(NoResult):
                before = own_services(services_of(backstop, base))
                after = own_services(services_of(backstop, head))
                if before - after:
                    reason = f"the services of backstop/{backstop.name} run less of the repository's code"
                    yield weakening("", reason, "\n".join(sorted(before)), "\n".join(sorted(after)))


class Servers:
    """The services of one sandbox."""

    def __init__(self, backstop: Backstop, services: Sequence[Service], stack: Stack) -> None:
        self._backstop = backstop
        self._services = services
        self._stack = stack

    async def start_for(self, sandbox: Sandbox) -> None:
        """The repository's own service is like its set-up: the base branch shows whether the change broke it."""
        try:
            await self._stack.start_for(sandbox)
        except (ServiceFailed, Unexplained) as error:
            raise SetupFailed(str(error), error.output or await self._logs()) from None
        except Blocked as error:
            raise Blocked(str(error), error.output or await self._logs()) from None
        if ports := [word for each in self._services for port in _published(each) for word in port]:
            pipe = await sandbox.connect(shlex.join(["perl", "-e", _FORWARDER.read_text(), *ports]))
            await pipe.receive()  # it is listening, or the image has no perl

    @property
    def variables(self) -> str:
        """Shell lines that come before the user's command. The first database in the list gets DATABASE_URL."""
        servers = [_SERVERS[name] for _, name in _stock_servers(self._backstop)]
        values = {name: value for server in reversed(servers) for name, value in server.variables.items()}
        hosts = shlex.quote(",".join(host for each in self._services for host in (each.name, *each.aliases)))
        no_proxy = f'if [ -n "${{no_proxy:-}}" ]; then export no_proxy="$no_proxy",{hosts}; NO_PROXY=$no_proxy; fi'
        return "\n".join([*(f"export {name}={value}" for name, value in values.items()), no_proxy])

    async def require_no_outage(self) -> None:
        """Raises Blocked if a service that is not the repository's own has crashed."""
        if isinstance(crash := await self._stack.find_crash(), Blocked):
            raise Blocked(f"{crash} while the tests ran", await self._logs())

    async def _logs(self) -> str:
        logs = await self._stack.logs()
        return "\n".join(f"{name} | {line}" for name, log in logs.items() for line in log[-_LOG_CHARS:].splitlines())


def _stock_servers(backstop: Backstop) -> Iterator[tuple[str, str]]:
    """Each one's image and name."""
    for entry in backstop.services:
        if not COMPOSE_ENTRY.fullmatch(entry) and (found := SERVER_IMAGE.fullmatch(entry)):
            yield entry, found["server"]


def _published(service: Service) -> Iterator[tuple[str, str, str]]:
    """The port on localhost, and the host and port that it leads to."""
    for port, entry in service.ports.items():
        if found := _PUBLISHED_PORT.search(entry):
            yield found[1], service.name, str(port)
