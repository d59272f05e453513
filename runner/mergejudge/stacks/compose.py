"""The repository's Compose file -> services."""

import posixpath
import re
import shlex
from collections.abc import Callable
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


def read_compose(tree: Tree, named: str | None, near: str) -> list[Service]:
    """Raises NoResult for what is missing or refused, and UserError for what cannot be parsed."""
    paths = [named] if named else [join(folder, name) for folder in (near, "") for name in NAMES]
    if (file := next((path for path in paths if path in tree), None)) is None:
        raise NoResult(f"there is no {paths[0]}: name the Compose file under [stack] in {FILE_NAME}")
    reader = _Reader(tree, file)
    try:
        return reader.read()
    except NoResult as error:
        raise NoResult(f"{file}:{reader.line}: {error}") from None
    except (TypeError, ValueError, AttributeError, LookupError, re.error) as error:
        raise NoResult(
            f"{file}:{reader.line}: a value here does not have the form that Compose gives it ({error})"
        ) from None


class _Reader:
    def __init__(self, tree: Tree, file: str) -> None:
        self.line = 1
        self._tree, self._file, self._folder = tree, file, posixpath.dirname(file)
        self._variables = Variables({"PWD": "."})
        self._top: dict[str, Any] = {}
        self._lacks = set[str]()  # of the service at hand

    def read(self) -> list[Service]:
        env_file = join(self._folder, ".env")
        self._variables.values |= self._variables.read(self._tree.text(env_file), env_file)
        self._top = top = allow(load(self._tree.root / self._file, self._file), keys.TOP, "the file")
        for kind, allowed in (("volumes", keys.VOLUME), ("networks", keys.NETWORK)):
            for name, entry in top.get(kind, {}).items():
                self.line = line_of(entry) or 1
                allow(entry, allowed, f"the {kind[:-1]} {name}")
        written, found = top.get("services", {}), dict[str, Service]()
        wanted = [name for name, entry in written.items() if not at(entry, "profiles")]
        if not 0 < len(written) <= MAX_SERVICES or not wanted:
            raise NoResult(f"a stack has 1 to {MAX_SERVICES} services")
        while wanted:
            if (name := wanted.pop(0)) not in written:
                raise NoResult(f"there is no service {name}")
            if name not in found:
                self.line = line_of(written[name]) or 1
                found[name] = self._service(name, written[name])
                wanted += found[name].after
        return self._joined(found, written)

    def _joined(self, found: dict[str, Service], written: dict[str, Any]) -> list[Service]:
        """With what services say about each other."""
        try:
            order = list(TopologicalSorter({name: each.after for name, each in found.items()}).static_order())
        except CycleError as error:
            raise NoResult(f"these services depend on each other in a cycle: {', '.join(error.args[1][1:])}") from None
        built = {
            _tagged(self._variables.fill(written[n].get("image"))): s.image
            for n, s in found.items()
            if isinstance(s.image, Build)
        }
        links = [
            link.partition(":") for name in found for link in listed(self._variables.fill(written[name].get("links")))
        ]
        return [
            replace(
                each,
                image=built.get(_tagged(each.image), each.image),
                aliases=[*each.aliases, *(alias for name, _, alias in links if name == each.name and alias)],
                is_job=any("completed" in str(at(written[n], "depends_on", each.name, "condition")) for n in found),
            )
            for each in map(found.__getitem__, order)
        ]

    def _service(self, name: str, entry: Any) -> Service:
        self._lacks = self._variables.unset = set()
        fields = allow(self._variables.fill(entry), keys.SERVICE, f"the service {name}")
        if not _NAME.fullmatch(name) or not (fields.get("build") or fields.get("image")):
            raise NoResult(f"the service {name} needs a plain name, and an image or a build")
        networks = fields["networks"].values() if isinstance(fields.get("networks"), dict) else ()
        aliases = [
            *map(fields.get, ("container_name", "hostname")),
            *(a for n in networks for a in listed(at(n, "aliases"))),
        ]
        options: dict[str, str | list[str]] = {
            key: _words(fields[key]) for key in ("command", "entrypoint") if key in fields
        }
        copies, volumes = self._mounts(fields)
        return Service(
            name=name,
            image=self._build(entry["build"], name) if "build" in fields else str(fields["image"]),
            after=[
                *map(str, listed(_names(fields.get("depends_on")))),
                *(e.partition(":")[0] for e in listed(fields.get("links"))),
            ],
            aliases=[str(each) for each in aliases if each],
            env=self._env_files(fields.get("env_file")) | self._pairs(fields.get("environment")),
            options={
                **options,
                **{key: str(fields[key]) for key in ("user", "working_dir", "hostname") if key in fields},
            },
            health=_health(fields.get("healthcheck")),
            ports=_ports([*listed(fields.get("ports")), *listed(fields.get("expose"))]),
            copies=copies,
            volumes=volumes,
            lacks=sorted(self._lacks),
        )

    def _build(self, entry: Any, name: str) -> Build:
        from docker.utils.build import PatternMatcher

        lacks = self._variables.unset = set()
        entry = self._variables.fill(entry)
        fields = allow({"context": entry} if isinstance(entry, str) else entry, keys.BUILD, f"the build of {name}")
        context = self._inside(fields.get("context", "."), "the build context")
        dockerfile = self._inside(fields.get("dockerfile", "Dockerfile"), "the Dockerfile", context)
        ignore = self._tree.text(f"{dockerfile}.dockerignore") or self._tree.text(join(context, ".dockerignore"))
        ignored = PatternMatcher([line.strip() for line in ignore.splitlines() if line.strip()[:1] not in ("", "#")])
        text = fields.get("dockerfile_inline") or self._tree.text(dockerfile)
        files = {path: source for path, source in self._files(context).items() if not ignored.matches(path)}
        args, self._variables.unset = self._pairs(fields.get("args")), self._lacks
        sources = (
            word for line in re.findall(r"(?im)^(?:COPY|ADD) +(?!--from)(.*) \S+", text) for word in line.split()
        )
        lacks |= {f"{word}, which git ignores" for word in sources if self._is_ignored(join(context, word))}
        lacks |= self._unfetched(context, files, lambda path: not ignored.matches(path))
        file = f"dockerfile_inline in {self._file}" if fields.get("dockerfile_inline") else dockerfile
        return Build(text, files, args, fields.get("target"), sorted(lacks), file)

    def _unfetched(self, folder: str, files: dict[str, Path], is_sent: Callable[[str], bool] = bool) -> set[str]:
        tree = self._tree
        submodules = [each for each in tree.submodules_at(folder) if is_sent(posixpath.relpath(each, folder or "."))]
        lacks = {"a submodule (set submodules: recursive in actions/checkout)"} if submodules else set()
        has_pointer = any(map(is_pointer, files.values()))
        return lacks | ({"a file in Git LFS (set lfs: true in actions/checkout)"} if has_pointer else set())

    def _is_ignored(self, path: str) -> bool:
        real = self._tree.real(path)
        return real is not None and self._tree.ignored_in_source(real)

    def _mounts(self, fields: dict[str, Any]) -> tuple[dict[str, Path | bytes], dict[str, str]]:
        copies, volumes = dict[str, Path | bytes](), dict[str, str]()
        for mount in listed(fields.get("volumes")):
            parts: list[Any] = [mount.get("source"), mount["target"]] if isinstance(mount, dict) else mount.split(":")
            source, target = parts[:2] if parts[1:] else ("", "")
            if (
                source
                and _NAME.fullmatch(source)
                and at(mount, "type") != "bind"
                and (source in self._top.get("volumes", {}))
            ):
                volumes[target] = source
            elif source:
                files = self._files(folder := self._inside(source, "the mount"))
                self._lacks |= self._unfetched(folder, files)
                copies |= {join(target.rstrip("/"), name): file for name, file in files.items()}
                self._lacks |= set() if files else {f"the mount {source}, which is missing or ignored by git"}
        for kind, folder in (("secrets", "/run/secrets"), ("configs", "/")):
            for use in listed(fields.get(kind)):
                name = use["source"] if isinstance(use, dict) else use
                entry = allow(self._variables.fill(self._top[kind][name]), keys.SECRET, f"the {kind[:-1]} {name}")
                content = entry["content"].encode() if "content" in entry else self._file_at(entry["file"])
                copies[posixpath.join(folder, at(use, "target") or name)] = content
        return {posixpath.normpath(f"/{path.lstrip('/')}"): source for path, source in copies.items()}, volumes

    def _env_files(self, entries: Any) -> dict[str, str]:
        env: dict[str, str] = {}
        for entry in listed(entries):
            path = entry["path"] if isinstance(entry, dict) else entry
            if truth(at(entry, "required")) is not False or self._inside(path, "the file") in self._tree:
                env |= self._variables.read(self._file_at(path).read_text(encoding="utf-8-sig", errors="replace"), path)
        return env

    def _pairs(self, entry: Any) -> dict[str, str]:
        """A name alone would take the runner's value."""
        pairs = (
            entry.items() if isinstance(entry, dict) else ([*each.split("=", 1), None][:2] for each in listed(entry))
        )
        values = {str(name): self._variables.values.get(str(name)) if value is None else value for name, value in pairs}
        self._variables.unset |= {f"the variable {name}" for name, value in values.items() if value is None}
        return {name: str(value) for name, value in values.items() if value is not None}

    def _file_at(self, written: str) -> Path:
        if (real := self._inside(written, "the file")) not in self._tree:
            raise NoResult(f"the file {written} is missing, or git ignores it")
        return self._tree.root / real

    def _files(self, folder: str) -> dict[str, Path]:
        """Without links that lead out."""
        root = self._tree.root
        return {name: root / real for name, real in self._tree.under(folder) if real}

    def _inside(self, written: str, what: str, start: str | None = None) -> str:
        path = posixpath.join(self._folder if start is None else start, written.replace("\\", "/"))
        if re.match(r"[/~]|[^/]*[:@]", written) or (real := self._tree.real(path)) is None:
            raise NoResult(f"{what} {written} is refused: it lies outside the checkout")
        refuse_submodules(self._tree.submodule_around(real))
        return real


def _tagged(image: object) -> str:
    return str(image).removesuffix(":latest")


def _names(entry: Any) -> Any:
    return list(entry) if isinstance(entry, dict) else entry


def _words(command: Any) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(each or "") for each in command]


def _health(check: Any) -> list[str] | None:
    test = ["NONE"] if truth(at(check, "disable")) else at(check, "test")
    return ["CMD-SHELL", test] if isinstance(test, str) else test and _words(test)


def _ports(entries: list[Any]) -> dict[int, str]:
    written = (
        f"{at(each, 'published') or ''}:{each['target']}" if isinstance(each, dict) else each for each in entries
    )
    found = ((re.search(r"(\d+)(-\d+)?(/tcp)?$", each), each) for each in reversed(list(written)))
    return {int(port[1]): each.lstrip(":") for port, each in found if port}
