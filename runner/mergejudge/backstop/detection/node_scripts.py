"""Tells which packages below it a package's test script reaches. In doubt it reaches none, and they run apart."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import pairwise

from mergejudge.backstop.detection.layout import Globs, Layout, overlaps, relative, resolve, strings, table
from mergejudge.core.documents import parse_yaml
from mergejudge.core.errors import UserError

_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_SCRIPT_RUNNERS = {*_MANAGERS, "run-s", "run-p", "npm-run-all", "concurrently"}
_TO_EVERY_MEMBER = {"turbo", "lerna", "run-many", "workspaces", "--workspaces", "-ws", "--ws", "-r", "--recursive"}
_FOLDER_OPTIONS = {"--prefix", "-C", "--dir", "--cwd"}
_MEMBER_OPTIONS = {"--filter", "-F", "--scope", "--workspace", "workspace", "--include", "--from", "--projects"}
_LEAVES_SOME_OUT = {"--since", "--affected", "affected", "--ignore", "--no-private"}
_NARROWS_A_RUNNER = re.compile(
    r"(^| )(-c|--config|--project|--selectProjects|--exclude|--\S*[iI]gnore\S*|--\w*[cC]hanged\w*) "
)
_CONFIG_FILES = [
    f"{name}.{extension}"
    for name in ("jest.config", "vitest.config", "vitest.workspace", "vite.config")
    for extension in ("js", "ts", "mjs", "mts", "cjs", "json")
]
_WHERE_TO_LOOK = "projects|workspace|roots|rootDir|root|dir|testMatch|testRegex|include"
_WHERE_NOT_TO_LOOK = "exclude|testPathIgnorePatterns|modulePathIgnorePatterns"


def scripts_of(layout: Layout, folder: str) -> dict[str, str]:
    return {name: str(script) for name, script in table(layout.data(folder, "package.json"), "scripts").items()}


def member_globs(layout: Layout, folder: str) -> list[str]:
    if layout.has(folder, "pnpm-workspace.yaml"):
        try:
            return strings(parse_yaml(layout.text(folder, "pnpm-workspace.yaml"), ""), "packages")
        except UserError:
            return []
    package = layout.data(folder, "package.json")
    return strings(package, "workspaces") or strings(package, "workspaces", "packages")


class Reach:
    """What a shell script that starts in a folder does to the packages below."""

    def __init__(self, layout: Layout, folder: str, script: str) -> None:
        self._layout = layout
        self._commands = list(_commands(layout, folder, script))
        self._settings = cache(partial(_settings, layout))
        self._member_globs = cache(lambda start: Globs(member_globs(layout, start)))

    def tests(self, package: str) -> bool:
        return any(
            self._starts_its_script(start, words, package) or self._collects(start, words, package)
            for start, words in self._commands
        )

    def _starts_its_script(self, start: str, words: list[str], package: str) -> bool:
        if {"test", "t"}.isdisjoint(words) or {*_MANAGERS, "turbo", "lerna", "nx"}.isdisjoint(words):
            return False
        if {"mocha", "node", "tape", "jest", "vitest"} & set(words):
            return False  # the options are the runner's, as in yarn mocha -r esm test
        options = {*_MEMBER_OPTIONS, *["-w"] * ("npm" in words), *["-p"] * ("nx" in words)}
        chosen = [value for option, value in pairwise(words) if option in options]
        if not chosen and _TO_EVERY_MEMBER.isdisjoint(words):
            return start == package
        is_member = relative(package, start) in self._member_globs(start)
        if not is_member or not _LEAVES_SOME_OUT.isdisjoint(words):
            return False
        name = str(self._layout.data(package, "package.json").get("name"))

        def is_among(globs: list[str]) -> bool:
            return any(fnmatchcase(name, glob) for glob in globs) or relative(package, start) in Globs(globs)

        wanted = [each for each in chosen if not each.startswith("!")]
        unwanted = [each[1:] for each in chosen if each.startswith("!")]
        unwanted += [each for option, value in pairwise(words) if option == "--exclude" for each in value.split(",")]
        return (not wanted or is_among(wanted)) and not is_among(unwanted)

    def _collects(self, start: str, words: list[str], package: str) -> bool:
        """Whether it starts the package's own runner further up, and lets it look into the package."""
        own = scripts_of(self._layout, package).get("test", "bun test")  # only Bun needs no script
        runner = re.fullmatch(r"(?:\w+=\S+ )*(jest|vitest|bun test|node --test)( run| --?[\w-]+)*", own.strip())
        _, found, rest = f" {' '.join(words)} ".partition(f" {runner[1]} ") if runner else ("", "", "")
        path = relative(package, start)
        if not found or path.startswith("..") or _NARROWS_A_RUNNER.search(rest):
            return False
        settings = self._settings(start)
        projects = _values(settings, "projects|workspace")
        if self._layout.has(package, *_CONFIG_FILES) and not projects and package != start:
            return False  # its tests need its own settings
        arguments = [word for word in rest.split() if not word.startswith("-") and word != "run"]
        limits = [arguments, projects or _values(settings, _WHERE_TO_LOOK)]
        left_out = [each.strip("/") for each in _values(settings, _WHERE_NOT_TO_LOOK) if not each.startswith("**")]
        is_left_out = any(overlaps(path, each) or each in path.split("/") for each in left_out)
        return not is_left_out and all(not globs or any(overlaps(path, each) for each in globs) for globs in limits)


def _commands(layout: Layout, folder: str, script: str) -> Iterator[tuple[str, list[str]]]:
    """Each command's folder and words. It follows the scripts of the first folder's package.json."""
    scripts = scripts_of(layout, folder)
    waiting = [script]
    while waiting:
        current = folder
        for command in re.split(r"&&|[|;\n]", waiting.pop()):
            words = re.findall(r"""[^\s'"()=]+""", command)
            if words[:1] == ["cd"] and words[1:]:
                current = resolve(current, words[1])
                continue
            start = next((resolve(current, to) for option, to in pairwise(words) if option in _FOLDER_OPTIONS), current)
            yield start, words
            is_local = start == folder and {*_TO_EVERY_MEMBER, *_MEMBER_OPTIONS}.isdisjoint(words)
            if is_local and not _SCRIPT_RUNNERS.isdisjoint(words) and words[:2] != ["bun", "test"]:
                wanted = [word.removeprefix("npm:") for word in words]
                names = [name for name in scripts if any(fnmatchcase(name, each) for each in wanted)]
                waiting += [scripts.pop(name) for name in names]
            current = folder if command.rstrip().endswith(")") else current


def _settings(layout: Layout, folder: str) -> str:
    """The text of Jest's, Vitest's and Bun's settings, without those for coverage."""
    jest = table(layout.data(folder, "package.json"), "jest")
    listed = layout.text(folder, *(name for name in _CONFIG_FILES if "workspace" in name))
    projects = f"projects: {listed[listed.find('[') :]}" if listed else ""
    text = "\n".join([projects, str(jest), layout.text(folder, *_CONFIG_FILES, "bunfig.toml")])
    return re.sub(r"coverage: \{[^{}]*|^[ \t]*//.*", "", text, flags=re.MULTILINE)


def _values(settings: str, keys: str) -> list[str]:
    """The paths that these settings list. A value that is computed gives one that matches nothing."""
    values = re.findall(rf"""\b(?:{keys})["']?\s*[:=]\s*(\[[^\]]{{0,5000}}|[^,\n]*)""", settings)
    paths = [path for value in values for path in re.findall(r"""["'`]([^"'`\n]*)["'`]""", value) or ["\0"]]
    return [path.replace("<rootDir>", ".") for path in paths]
