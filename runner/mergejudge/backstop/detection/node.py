"""Detects the suites of npm, pnpm, Yarn and Bun: test scripts, and the workspace members that those do not reach."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import (
    TEST_FOLDER,
    Globs,
    Layout,
    by_project,
    is_own_code,
    may_be_a_suite,
    relative,
    resolve,
    table,
    upwards,
)
from mergejudge.backstop.detection.node_scripts import Reach, member_globs, scripts_of
from mergejudge.backstop.detection.node_setup import Manager, manager_of
from mergejudge.cases.weakening import parse

_TEST_FILE = r"(^|[/._-])(tests?|specs?|__tests__|cy)[/._-](.*\.)?([cm]?[jt]sx?|coffee|vue|svelte)$"
_DOES_NOTHING = re.compile(r"(echo [^&|;]*|true|exit 0|:)?( *(&&|;) *exit 0)?")


def detect(layout: Layout) -> Iterator[Detected]:
    return _Packages(layout).suites()


class _Packages:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._globs = cache(lambda folder: Globs(member_globs(layout, folder)))
        self._manager = cache(lambda folder: manager_of(layout, folder))
        self._reach = cache(lambda folder: Reach(layout, folder, self._command(folder)))
        self._workspace = {folder: self._workspace_of(folder) for folder in sorted(layout.folders_with("package.json"))}
        self._tests = by_project(layout.matching(_TEST_FILE), set(filter(self._owns_its_tests, self._workspace)))
        self._members = defaultdict(list)
        self._by_name = {}
        for folder, top in self._workspace.items():
            if top != folder:
                self._members[top].append(folder)
                self._by_name[top, str(layout.data(folder, "package.json").get("name"))] = folder

    def suites(self) -> Iterator[Detected]:
        reached: dict[str, list[str]] = {}  # by the package whose command runs them
        for package in filter(self._is_tested, self._workspace):
            parents = (each for each in upwards(package) if each in reached and self._reaches(each, package))
            reached.setdefault(next(parents, package), []).append(package)
        if len(reached) > 1 and self._script("") and _DOES_NOTHING.fullmatch(self._script("")):
            del reached[""]
        for top, members in self._members.items():
            apart = [member for member in members if reached.get(member) == [member] and self._script(member)]
            if len(apart) > 1 and (command := self._workspace_command(top, apart)):
                yield replace(self._suite(top, apart, command), suffix="workspaces", is_primary=False)
                for member in apart:
                    del reached[member]
        for folder, packages in reached.items():
            yield self._suite(folder, packages, self._command(folder))

    def _workspace_of(self, package: str) -> str:
        above = (top for top in upwards(package) if top != package)
        return next((top for top in above if relative(package, top) in self._globs(top)), package)

    def _script(self, package: str) -> str:
        script = scripts_of(self._layout, package).get("test", "")
        return "" if "no test specified" in script else script

    def _owns_its_tests(self, package: str) -> bool:
        """A package.json among tests often just sets their module type."""
        return bool(self._script(package)) or not TEST_FOLDER.search(package)

    def _is_tested(self, package: str) -> bool:
        if not package and (self._script("") or not self._layout.data("", "package.json")):
            return True  # if the file is broken, the set-up will say what is wrong
        if not may_be_a_suite(package):
            return False
        if package in self._tests and parse("package.json", self._layout.text(package, "package.json")) is None:
            return True
        if not self._script(package):
            return self._uses_buns_runner(package)
        has_tests = any(each in self._tests for each in (package, *self._members.get(package, ())))
        return has_tests and not _DOES_NOTHING.fullmatch(self._script(package))

    def _uses_buns_runner(self, package: str) -> bool:
        """It needs no script."""
        if self._manager(self._workspace[package]).name != "bun":
            return False
        return any("bun:test" in self._layout.tree.text(path) for path in self._tests.get(package, ()))

    def _command(self, package: str) -> str:
        manager = self._manager(self._workspace[package])
        return "bun test" if manager.name == "bun" and not self._script(package) else manager.run("test")

    def _reaches(self, parent: str, package: str) -> bool:
        managers = {self._manager(self._workspace[each]).name for each in (parent, package)}
        return len(managers) == 1 and self._reach(parent).tests(package)

    def _workspace_command(self, top: str, wanted: list[str]) -> str | None:
        """One command for these members that goes on after a failure, if the package manager has one."""
        manager = self._manager(top)
        others = sorted(set(self._members[top]) - set(wanted))
        unwanted = [relative(member, top) for member in others if not self._is_harmless(member)]
        chosen = [relative(member, top) for member in wanted] if len(unwanted) > len(wanted) else []
        if manager.name == "pnpm":
            # A filter that only excludes would let the root's own script in.
            filters = [f"./{each}" for each in chosen] or [
                *(f"!./{each}" for each in unwanted),
                *["!."] * bool(unwanted),
            ]
            options = ["--workspace-concurrency=1", *(f"--filter={each}" for each in filters)]
            return shlex.join(["pnpm", "-r", "--no-bail", *options, "test"])
        if manager.name == "yarn" and manager.major >= 4:
            unwanted += ["."] if "test" in scripts_of(self._layout, top) else []
            options = [f"--include={each}" for each in chosen] or [f"--exclude={each}" for each in unwanted]
            # With one job, it stops at the first failure.
            return shlex.join(
                ["yarn", "workspaces", "foreach", "-A", "--parallel", "--jobs=2", *options, "run", "test"]
            )
        # Yarn 1 stops at the first failure, but npm can run scripts in what it installed.
        is_like_npm = manager.name == "npm" or (manager.name == "yarn" and manager.major == 1)
        return "npm test --workspaces --if-present" if is_like_npm and not unwanted else None

    def _is_harmless(self, member: str) -> bool:
        """Whether its test script passes without running a test."""
        script = scripts_of(self._layout, member).get("test", "")
        return bool(_DOES_NOTHING.fullmatch(script)) or ("--passWithNoTests" in script and member not in self._tests)

    def _suite(self, folder: str, packages: list[str], command: str) -> Detected:
        top = self._workspace.get(folder, folder)
        manager = self._manager(top)
        tops = dict.fromkeys([top, *(self._workspace[package] for package in packages)])
        installs = [_in_folder(relative(each, folder), self._manager(each).install) for each in tops]
        builds = [] if folder == top and folder in packages else self._builds(top, folder, packages, manager)
        return Detected(
            manager.name,
            folder,
            image=f"node:{versions.node_version(self._layout, folder)}",
            setup="\n".join([*manager.provide, *installs]),
            run=manager.on_the_path(" && ".join([*builds, command])),
            members=tuple(packages),
            is_primary=not folder and command != "bun test",
        )

    def _builds(self, top: str, folder: str, packages: list[str], manager: Manager) -> list[str]:
        """Builds the members that these packages import, if git does not have their entry points."""
        needed: dict[str, None] = {}  # each after those that it needs
        seen = set()
        waiting = [(package, False) for package in reversed(packages)]
        imported = set()
        while waiting:
            member, is_done = waiting.pop()
            if is_done:
                needed[member] = None
            elif member not in seen:
                seen.add(member)
                data = self._layout.data(member, "package.json")
                names = [(top, name) for key in ("dependencies", "devDependencies") for name in table(data, key)]
                used = [self._by_name[name] for name in names if name in self._by_name]
                imported.update(used)
                waiting += [(member, True), *((each, False) for each in used)]
        unbuilt = (member for member in needed if member in imported and self._needs_a_build(member))
        return [_in_folder(relative(member, folder), manager.run("build")) for member in unbuilt]

    def _needs_a_build(self, member: str) -> bool:
        package = self._layout.data(member, "package.json")
        entries = re.findall(r"[\w./-]{1,200}\.[cm]?js\b", str([package.get("main"), package.get("exports")]))
        is_missing = bool(entries) and not any(resolve(member, entry) in self._layout.tree for entry in entries)
        return is_missing and is_own_code(member) and "build" in scripts_of(self._layout, member)


def _in_folder(path: str, command: str) -> str:
    return command if path == "." else f"(cd {shlex.quote(path if path.startswith('.') else f'./{path}')} && {command})"
