"""Where a repository's projects are, and which of them are its own."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from mergejudge.core.nested import at, parse_toml
from mergejudge.core.text import encodable
from mergejudge.repo.tree import join
from mergejudge.skills.index import SkillIndex

# What is in these folders is not the repository's own tested code.
_NEVER_A_PROJECT = re.compile(
    r"(^|/)(_*(examples?|samples?|fixtures?|test[-_]?data|mocks|snapshots)_*|examples?[-_][^/]*"
    r"|[^/]*[-_.](examples?|samples|fixtures?)|_?vendor(ed)?|(third|3rd)[-_]?party|node_modules|bower_components"
    r"|site-packages|\.[^/]*|[^/]*\{[{%][^/]*|archetype-resources|evals?/(.*/)?(files|inputs|outputs|workspace))/",
    re.IGNORECASE,
)
# The same, except directly in a folder of packages, where a real one may have such a name.
_RARELY_A_PROJECT = re.compile(
    r"(^|(?<!packages)(?<!apps)(?<!services)(?<!libs)(?<!crates)(?<!skills)/)"
    r"(docs?|documentation|website|(docs?|documentation)[-_]site|demos?|playgrounds?|tutorials?|_?templates?"
    r"|template-[^/]*|starters?|scaffolds?|boilerplates?|bench(es|marks?)?|[^/]*[-_.]benchmarks?|fuzz(ing|ers?)?"
    r"|externals?|extern|deps)/",
    re.IGNORECASE,
)
TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|spec|test[-_]?suite)(/|$)", re.IGNORECASE)
_KIND_OF_TESTS = re.compile(r"(unit|integration|e2e|acceptance|functional|smoke|system)?")


class Layout:
    """Folders are paths from the root, which is the empty string."""

    def __init__(self, index: SkillIndex) -> None:
        tree = self.tree = index.tree
        submodules = re.findall(r"^\s*path\s*=\s*(.*\S)", tree.text(".gitmodules"), re.MULTILINE)
        self._foreign = {*index.evals_folders, *tree.run_folders, *submodules}
        self._folders_with: dict[str, set[str]] = defaultdict(set)
        by_folder = defaultdict(list)
        for path in tree.files:
            folder, _, name = path.rpartition("/")
            by_folder[folder].append((path, name))
        self.files = []
        for folder, files in by_folder.items():
            if nearest(folder, self._foreign) is None:
                for path, name in files:
                    self.files.append(path)
                    self._folders_with[name].add(folder)
        self.workflows = [path for path in self.files if path.startswith(".github/workflows/")]
        self.data = cache(self._data)

    def folders_with(self, *names: str) -> set[str]:
        return set().union(*(self._folders_with.get(name, ()) for name in names))

    def has(self, folder: str, *names: str) -> bool:
        return any(folder in self._folders_with.get(name, ()) for name in names)

    def find_upwards(self, folder: str, *names: str) -> str | None:
        """The nearest folder that has one of these files."""
        return next((each for each in upwards(folder) if self.has(each, *names)), None)

    def text(self, folder: str, *names: str) -> str:
        return "\n".join(self.tree.text(join(folder, name)) for name in names if self.has(folder, name))

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.files))

    def _data(self, folder: str, name: str) -> dict[str, Any]:
        """A TOML or JSON file. One that does not parse counts as empty, and its own tool will report the error."""
        try:
            return table((parse_toml if name.endswith(".toml") else json.loads)(self.text(folder, name)))
        except (ValueError, RecursionError):
            return {}


def is_own_code(folder: str) -> bool:
    """False for examples, fixtures, vendored code and the like, and for a name that no configuration could hold."""
    is_foreign = _NEVER_A_PROJECT.search(f"{folder}/") or _RARELY_A_PROJECT.search(f"{folder}/")
    return not is_foreign and encodable(folder) == folder and not folder.isspace()


def may_be_a_suite(folder: str) -> bool:
    """A project among another one's tests is their input, unless it is named after a kind of test."""
    among_tests = TEST_FOLDER.search(folder)
    return is_own_code(folder) and (not among_tests or bool(_KIND_OF_TESTS.fullmatch(folder[among_tests.end() :])))


def upwards(folder: str) -> Iterator[str]:
    """The folder itself, and then each one above it."""
    yield folder
    while folder:
        folder = folder.rpartition("/")[0]
        yield folder


def nearest(folder: str, among: Container[str]) -> str | None:
    return next((each for each in upwards(folder) if each in among), None)


def nearest_above(folder: str, among: Container[str]) -> str | None:
    return nearest(posixpath.dirname(folder), among) if folder else None


def by_project(files: Iterable[str], projects: Container[str]) -> dict[str, list[str]]:
    """Gives each file to the nearest project around it."""
    owned = defaultdict(list)
    for path in files:
        if (project := nearest(posixpath.dirname(path), projects)) is not None:
            owned[project].append(path)
    return dict(owned)


def resolve(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def is_inside(path: str, folder: str) -> bool:
    """A folder is inside itself."""
    return not folder or f"{path}/".startswith(f"{folder}/")


class Globs:
    """The folders that a workspace lists. * stays within one folder, and ! excludes."""

    def __init__(self, globs: list[str]) -> None:
        wanted = {resolve("", glob) for glob in globs if not glob.startswith("!")}
        self._plain = {glob for glob in wanted if not re.search(r"[*?\[]", glob)}
        self._wanted = [glob.split("/") for glob in wanted - self._plain]
        self._excluded = [resolve("", glob[1:]).split("/") for glob in globs if glob.startswith("!")]

    def __contains__(self, path: str) -> bool:
        parts = path.split("/")
        is_wanted = path in self._plain or any(_matches(parts, glob) for glob in self._wanted)
        return is_wanted and not any(_matches(parts, glob) for glob in self._excluded)


def _matches(parts: list[str], globs: list[str]) -> bool:
    positions = {0}
    for glob in globs:
        if glob == "**" and positions:
            positions = set(range(min(positions), len(parts) + 1))
        else:
            positions = {each + 1 for each in positions if each < len(parts) and fnmatchcase(parts[each], glob)}
    return len(parts) in positions


def overlaps(path: str, glob: str) -> bool:
    """Whether a runner that is given this path or glob looks into the folder."""
    for part, wanted in zip(resolve("", path).split("/"), resolve("", glob).split("/"), strict=False):
        if wanted in ("**", "") or not part:
            return True
        if not fnmatchcase(part, wanted):
            return False
    return True


def without_xml_comments(text: str) -> str:
    return re.sub(r"<!--.*?(-->|\Z)", "", text, flags=re.DOTALL)


def table(value: Any, *keys: str) -> dict[str, Any]:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def strings(value: Any, *keys: str) -> list[str]:
    found = at(value, *keys)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []
