"""Reads the repository's Compose file into services, and refuses whatever reaches outside the checkout."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from mergejudge.core.config import FILE_NAME
from mergejudge.core.documents import line_of, load, truth
from mergejudge.core.errors import NoResult
from mergejudge.core.nested import at
from mergejudge.repo.tree import Tree, is_pointer, join
from mergejudge.repo.unfetched import refuse_submodules
from mergejudge.sandbox.stack import Build, Service
from mergejudge.stacks import compose_keys as keys
from mergejudge.stacks.compose_keys import allow, listed
from mergejudge.stacks.variables import Variables

NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
MAX_SERVICES = 30
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,100}", re.ASCII)
_COPY_SOURCES = re.compile(r"(?im)^(?:COPY|ADD) +(?!--from)(.*) \S+")


def read_compose(tree: Tree, named: str | None, near: str, only: Sequence[str] = ()) -> list[Service]:
    """Reads the named file, else the usual one in the folder `near` or at the root.

    With `only`, it reads just those services and the ones that they depend on.
    Raises NoResult for what is missing or refused, and UserError for what cannot be parsed.
    """
    paths = [named] if named else [join(folder, name) for folder in (near, "") for name in NAMES]
    file = next((path for path in paths if path in tree), None)
    if file is None:
        raise NoResult(f"there is no {paths[0]}: name the Compose file under [stack] in {FILE_NAME}")
    reader = _Reader(tree, file)
    try:
        return reader.read(only)
    except NoResult as error:
        raise NoResult(f"{file}:{reader.line}: {error}") from None
    except (TypeError, ValueError, AttributeError, LookupError, re.error) as error:
        reason = f"a value here does not have the form that Compose expects ({error})"
        raise NoResult(f"{file}:{reader.line}: {reason}") from None


class _Reader:
    def __init__(self, tree: Tree, file: str) -> None:
        self.line = 1  # of what is being read, for messages
        self._tree = tree
        self._file = file
        self._folder = posixpath.dirname(file)
        self._variables = Variables({"PWD": "."})
        self._top: dict[str, Any] = {}

    def read(self, only: Sequence[str]) -> list[Service]:
        env_file = join(self._folder, ".env")
        self._variables.values |= self._variables.read(self._tree.text(env_file), env_file)
        self._top = allow(load(self._tree.root / self._file, self._file), keys.TOP, "the file")
        for kind, allowed in (("volume", keys.VOLUME), ("network", keys.NETWORK)):
            for name, entry in self._top.get(f"{kind}s", {}).items():
                self.line = line_of(entry) or 1
                allow(entry, allowed, f"the {kind} {name}")
        entries = self._top.get("services", {})
        wanted = list(only) or [name for name, entry in entries.items() if not at(entry, "profiles")]
        if not wanted or len(entries) > MAX_SERVICES:
            raise NoResult(f"a stack needs 1 to {MAX_SERVICES} services, and at least one without a profile")
        services: dict[str, Service] = {}
        while wanted:
            name = wanted.pop(0)
            if name not in entries:
                raise NoResult(f"there is no service {name}")
            if name not in services:
                self.line = line_of(entries[name]) or 1
                services[name] = self._service(name, entries[name])
                wanted += services[name].after
        return self._connect(services, entries)

    def _connect(self, services: dict[str, Service], entries: dict[str, Any]) -> list[Service]:
        """Puts the services in their start order, and applies what each one says about the others."""
        try:
            order = list(TopologicalSorter({name: each.after for name, each in services.items()}).static_order())
        except CycleError as error:
            raise NoResult(f"these services depend on each other in a cycle: {', '.join(error.args[1][1:])}") from None
        builds = {}  # a service may use, by name, the image that another one builds
        links = []
        for name, service in services.items():
            if isinstance(service.image, Build):
                builds[_without_latest(self._variables.fill(entries[name].get("image")))] = service.image
            links += [link.partition(":") for link in listed(self._variables.fill(entries[name].get("links")))]
        connected = []
        for name in order:
            service = services[name]
            image = builds.get(_without_latest(service.image), service.image)
            aliases = [*service.aliases, *(alias for target, _, alias in links if target == name and alias)]
            conditions = (at(entries[other], "depends_on", name, "condition") for other in services)
            is_job = any("completed" in str(condition) for condition in conditions)
            connected.append(replace(service, image=image, aliases=aliases, is_job=is_job))
        return connected

    def _service(self, name: str, entry: Any) -> Service:
        with self._tracking_lacks() as lacks:
            fields = allow(self._variables.fill(entry), keys.SERVICE, f"the service {name}")
            if not _NAME.fullmatch(name) or not (fields.get("build") or fields.get("image")):
                raise NoResult(f"the service {name} needs a plain name, and an image or a build")
            copies, volumes = self._mounts(fields, lacks)
            copies |= self._secrets_and_configs(fields)
            return Service(
                name=name,
                image=self._build(entry["build"], name) if "build" in fields else str(fields["image"]),
                after=_dependencies(fields),
                aliases=_aliases(fields),
                env=self._env_files(fields.get("env_file")) | self._name_value_pairs(fields.get("environment")),
                options=_options(fields),
                health=_health(fields.get("healthcheck")),
                ports=_ports([*listed(fields.get("ports")), *listed(fields.get("expose"))]),
                copies={posixpath.normpath(f"/{path.lstrip('/')}"): source for path, source in copies.items()},
                volumes=volumes,
                lacks=sorted(lacks),
            )

    @contextmanager
    def _tracking_lacks(self) -> Iterator[set[str]]:
        """Gives a set for what a service or a build uses but does not get. Unset variables are added to it."""
        outer = self._variables.unset
        self._variables.unset = set()
        yield self._variables.unset
        self._variables.unset = outer

    def _build(self, entry: Any, name: str) -> Build:
        from docker.utils.build import PatternMatcher

        with self._tracking_lacks() as lacks:
            entry = self._variables.fill(entry)
            fields = allow({"context": entry} if isinstance(entry, str) else entry, keys.BUILD, f"the build of {name}")
            args = self._name_value_pairs(fields.get("args"))
        context = self._inside(fields.get("context", "."), "the build context")
        dockerfile = self._inside(fields.get("dockerfile", "Dockerfile"), "the Dockerfile", context)
        ignore = self._tree.text(f"{dockerfile}.dockerignore") or self._tree.text(join(context, ".dockerignore"))
        ignored = PatternMatcher([line.strip() for line in ignore.splitlines() if line.strip()[:1] not in ("", "#")])
        text = fields.get("dockerfile_inline") or self._tree.text(dockerfile)
        files = {path: source for path, source in self._files(context).items() if not ignored.matches(path)}
        for sources in _COPY_SOURCES.findall(text):
            lacks |= {f"{each}, which git ignores" for each in sources.split() if self._is_ignored(join(context, each))}
        lacks |= self._unfetched(context, files, lambda path: not ignored.matches(path))
        file = f"dockerfile_inline in {self._file}" if fields.get("dockerfile_inline") else dockerfile
        return Build(text, files, args, fields.get("target"), sorted(lacks), file)

    def _unfetched(self, folder: str, files: dict[str, Path], is_sent: Callable[[str], bool] = bool) -> set[str]:
        """Describes what the checkout did not fetch in this folder."""
        lacks = set()
        if any(is_sent(posixpath.relpath(each, folder or ".")) for each in self._tree.submodules_at(folder)):
            lacks.add("a submodule (set submodules: recursive in actions/checkout)")
        if any(map(is_pointer, files.values())):
            lacks.add("a file in Git LFS (set lfs: true in actions/checkout)")
        return lacks

    def _is_ignored(self, path: str) -> bool:
        real = self._tree.real(path)
        return real is not None and self._tree.ignored_in_source(real)

    def _mounts(self, fields: dict[str, Any], lacks: set[str]) -> tuple[dict[str, Path | bytes], dict[str, str]]:
        """Returns the files to copy in and the named volumes, both by their path in the container."""
        copies: dict[str, Path | bytes] = {}
        volumes: dict[str, str] = {}
        for mount in listed(fields.get("volumes")):
            parts: list[Any] = [mount.get("source"), mount["target"]] if isinstance(mount, dict) else mount.split(":")
            if len(parts) < 2 or not parts[0]:  # an anonymous volume
                continue
            source, target = parts[:2]
            if _NAME.fullmatch(source) and at(mount, "type") != "bind" and source in self._top.get("volumes", {}):
                volumes[target] = source
                continue
            folder = self._inside(source, "the mount")
            files = self._files(folder)
            copies |= {join(target.rstrip("/"), name): file for name, file in files.items()}
            lacks |= self._unfetched(folder, files)
            if not files:
                lacks.add(f"the mount {source}, which is missing or ignored by git")
        return copies, volumes

    def _secrets_and_configs(self, fields: dict[str, Any]) -> dict[str, Path | bytes]:
        copies: dict[str, Path | bytes] = {}
        for kind, folder in (("secret", "/run/secrets"), ("config", "/")):
            for use in listed(fields.get(f"{kind}s")):
                name = use["source"] if isinstance(use, dict) else use
                entry = allow(self._variables.fill(self._top[f"{kind}s"][name]), keys.SECRET, f"the {kind} {name}")
                content = entry["content"].encode() if "content" in entry else self._file_at(entry["file"])
                copies[posixpath.join(folder, at(use, "target") or name)] = content
        return copies

    def _env_files(self, entries: Any) -> dict[str, str]:
        env: dict[str, str] = {}
        for entry in listed(entries):
            path = entry["path"] if isinstance(entry, dict) else entry
            is_optional = truth(at(entry, "required")) is False
            if not is_optional or self._inside(path, "the file") in self._tree:
                env |= self._variables.read(self._file_at(path).read_text(encoding="utf-8-sig", errors="replace"), path)
        return env

    def _name_value_pairs(self, entry: Any) -> dict[str, str]:
        """A name without a value is looked up in the .env file only. Compose would also try the environment."""
        pairs = entry if isinstance(entry, dict) else dict(map(_name_and_value, listed(entry)))
        env = {}
        for name, written in pairs.items():
            value = self._variables.values.get(name) if written is None else written
            if value is None:
                self._variables.unset.add(f"the variable {name}")
            else:
                env[str(name)] = str(value)
        return env

    def _file_at(self, written: str) -> Path:
        real = self._inside(written, "the file")
        if real not in self._tree:
            raise NoResult(f"the file {written} is missing, or git ignores it")
        return self._tree.root / real

    def _files(self, folder: str) -> dict[str, Path]:
        """Leaves out symbolic links that lead outside the checkout."""
        root = self._tree.root
        return {name: root / real for name, real in self._tree.under(folder) if real}

    def _inside(self, written: str, what: str, start: str | None = None) -> str:
        """Resolves a path. Raises NoResult if it is a URL, is outside the checkout, or is in a missing submodule."""
        path = posixpath.join(self._folder if start is None else start, written.replace("\\", "/"))
        real = None if re.match(r"[/~]|[^/]*[:@]", written) else self._tree.real(path)
        if real is None:
            raise NoResult(f"{what} {written} is refused: it is outside the checkout")
        refuse_submodules(self._tree.submodule_around(real))
        return real


def _without_latest(image: object) -> str:
    return str(image).removesuffix(":latest")


def _name_and_value(item: str) -> tuple[str, str | None]:
    name, equals, value = item.partition("=")
    return name, value if equals else None


def _dependencies(fields: dict[str, Any]) -> list[str]:
    depends_on = fields.get("depends_on")
    names = list(depends_on) if isinstance(depends_on, dict) else listed(depends_on)
    return [*map(str, names), *(link.partition(":")[0] for link in listed(fields.get("links")))]


def _aliases(fields: dict[str, Any]) -> list[str]:
    aliases = [fields.get("container_name"), fields.get("hostname")]
    if isinstance(fields.get("networks"), dict):
        for network in fields["networks"].values():
            aliases += listed(at(network, "aliases"))
    return [str(alias) for alias in aliases if alias]


def _options(fields: dict[str, Any]) -> dict[str, str | list[str]]:
    options: dict[str, str | list[str]] = {}
    for key in ("command", "entrypoint"):
        if key in fields:
            options[key] = _words(fields[key])
    for key in ("user", "working_dir", "hostname"):
        if key in fields:
            options[key] = str(fields[key])
    return options


def _words(command: Any) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(each or "") for each in command]


def _health(check: Any) -> list[str] | None:
    if truth(at(check, "disable")):
        return ["NONE"]
    test = at(check, "test")
    return ["CMD-SHELL", test] if isinstance(test, str) else test and _words(test)


def _ports(entries: list[Any]) -> dict[int, str]:
    """Maps each TCP port of the container to the first entry that names it."""
    ports = {}
    for entry in reversed(entries):
        written = f"{at(entry, 'published') or ''}:{entry['target']}" if isinstance(entry, dict) else entry
        if port := re.search(r"(\d+)(-\d+)?(/tcp)?$", written):
            ports[int(port[1])] = written.lstrip(":")
    return ports
