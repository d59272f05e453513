"""Detects .NET's suites: the solutions that have test projects, and the test projects that are in none of them."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import (
    Layout,
    by_project,
    is_own_code,
    resolve,
    upwards,
    without_xml_comments,
)

_DEFAULT_SDK = 10
_TEST = re.compile(r"[\[<,] *\w*(Fact|Theory|Test|TestCase(Source)?|TestMethod|Tests)\b[(\]>,]")
_TEST_PROJECT = re.compile(r"NET\.Test\.Sdk|MSTest|xunit|nunit|TUnit|IsTestProject>\s*true", re.IGNORECASE)
_NO_TEST_PROJECT = re.compile(r"<IsTestProject>\s*false|<TargetFrameworkVersion>", re.IGNORECASE)
# No build server stays behind, and tests for an older .NET run on the image's.
_PRELUDE = "export MSBUILDDISABLENODEREUSE=1 UseSharedCompilation=false DOTNET_ROLL_FORWARD=Major"


def detect(layout: Layout) -> Iterator[Detected]:
    projects = layout.matching(r"\.(cs|fs|vb)proj$")
    sources = by_project(layout.matching(r"\.(cs|fs|vb)$"), set(map(posixpath.dirname, projects)))
    waiting = {each for each in projects if _has_tests(layout, each, sources.get(posixpath.dirname(each), []))}
    solutions = {
        path: waiting & set(projects_of(layout.tree.text(path), posixpath.dirname(path)))
        for path in layout.matching(r"\.slnx?$")
        if is_own_code(posixpath.dirname(path))
    }
    chosen = {}
    for path in sorted(solutions, key=lambda path: (-len(solutions[path]), len(path), path)):
        if solutions[path] and solutions[path] <= waiting:
            chosen[path] = solutions[path]
            waiting -= solutions[path]
    for path, tested in sorted((chosen | {project: {project} for project in waiting}).items()):
        yield _suite(layout, path, sorted(tested))


def projects_of(solution: str, folder: str = "") -> list[str]:
    paths = re.findall(r'"([^"\n]*\.(?:cs|fs|vb)proj)"', without_xml_comments(solution))
    return [resolve(folder, re.sub(r"\\+", "/", path)) for path in paths]


def _has_tests(layout: Layout, project: str, sources: list[str]) -> bool:
    """A project for the old .NET Framework does not build on Linux."""
    if not is_own_code(posixpath.dirname(project)) or _NO_TEST_PROJECT.search(layout.tree.text(project)):
        return False
    may_have = "test" in posixpath.basename(project).lower() or _TEST_PROJECT.search(_settings(layout, project))
    return bool(may_have) and any(_TEST.search(layout.tree.text(path)) for path in sources)


def _settings(layout: Layout, project: str) -> str:
    """The project's own file, and then those that it inherits from."""
    shared = (layout.text(each, "Directory.Build.props") for each in upwards(posixpath.dirname(project)))
    return without_xml_comments("\n".join([layout.tree.text(project), *shared]))


def _frameworks(layout: Layout, project: str) -> set[str]:
    """Those with a condition are mostly for Windows."""
    texts = (without_xml_comments(layout.tree.text(project)), _settings(layout, project))
    lists = next(filter(None, (re.findall(r"<TargetFrameworks?>([^<]*)", text) for text in texts)), [])
    return set(re.findall(r"\bnet[\w.-]+", ";".join(lists)))


def _suite(layout: Layout, path: str, projects: list[str]) -> Detected:
    folder = posixpath.dirname(path)
    frameworks = [_frameworks(layout, project) for project in projects]
    majors = [
        {int(found[1]) for name in each if (found := re.fullmatch(r"net(\d\d?)\.0", name))} for each in frameworks
    ]
    newest = max((major for each in majors for major in each), default=_DEFAULT_SDK)
    settings = layout.text(layout.find_upwards(folder, "global.json") or "", "global.json")
    target = shlex.quote(f"./{posixpath.basename(path)}")
    words = ["dotnet test", target]
    if "Microsoft.Testing.Platform" in settings:
        words.insert(1, "--project" if path in projects else "--solution")
    if any(len(each) > 1 for each in frameworks) and all(newest in each for each in majors):
        words.append(f"--framework net{newest}.0")  # else each test runs once for each framework
    return Detected(
        "dotnet",
        folder,
        image=f"mcr.microsoft.com/dotnet/sdk:{_sdk(settings, newest)}",
        setup=f"{_PRELUDE}\ndotnet restore {target}",
        run=f"{_PRELUDE} && {' '.join(words)}",
        members=tuple(dict.fromkeys(map(posixpath.dirname, projects))),
    )


def _sdk(global_json: str, newest_framework: int) -> str:
    """Unless global.json allows a later feature band, only the version that it names is sure to do."""
    pinned = re.search(r'"version"\s*:\s*"((\d{1,2})\.\d\.\d{3})"', global_json, re.IGNORECASE)
    if not pinned:
        return f"{newest_framework}.0"
    if re.search(r'"(latest)?major"', global_json, re.IGNORECASE):
        return f"{max(int(pinned[2]), newest_framework)}.0"
    rolls_forward = re.search(r'"(latest)?(feature|minor)"', global_json, re.IGNORECASE)
    return pinned[1].rpartition(".")[0] if rolls_forward else pinned[1]
