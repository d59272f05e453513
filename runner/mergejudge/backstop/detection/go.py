"""Detects Go's suites: one for each go.work, and one for each module outside of them."""

import re
import shlex
from collections.abc import Iterator, Sequence

from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout, by_project, may_be_a_suite, relative, resolve

_SKIPPED_BY_GO = re.compile(r"(^|/)(testdata/|[_.])")
_USE = re.compile(r"^[ \t]*use\b[ \t]*(?:\(([^()]*)\)|(.*))", re.MULTILINE)


def detect(layout: Layout) -> Iterator[Detected]:
    modules = layout.folders_with("go.mod")
    tests = by_project(layout.matching(r"_test\.go$"), modules)
    with_code = by_project(layout.matching(r"\.go$"), modules).keys()
    waiting = {
        module
        for module, files in tests.items()
        if may_be_a_suite(module) and not all(_SKIPPED_BY_GO.search(relative(path, module)) for path in files)
    }
    if "" in modules and not waiting:
        waiting.add("")
    for workspace in sorted(filter(may_be_a_suite, layout.folders_with("go.work"))):
        used = _used_by(layout, workspace)
        if members := sorted(waiting & used):
            waiting -= set(members)
            # go test also compiles the modules that have no tests, which a change to another one may break.
            untested = sorted(filter(may_be_a_suite, (used & with_code) - tests.keys()))
            yield _suite(layout, workspace, members, "go.work", "", untested)
    for module in sorted(waiting):
        # Go refuses a module that lies below a go.work and is not listed in it.
        alone = "" if layout.find_upwards(module, "go.work") is None else "export GOWORK=off\n"
        yield _suite(layout, module, [module], "go.mod", alone)


def _used_by(layout: Layout, workspace: str) -> set[str]:
    text = re.sub(r"//.*", "", layout.text(workspace, "go.work"))
    lines = (line.strip().strip('"`') for found in _USE.findall(text) for line in "".join(found).split("\n"))
    return {resolve(workspace, line) for line in lines if line}


def _suite(
    layout: Layout, folder: str, members: list[str], file: str, prelude: str, untested: Sequence[str] = ()
) -> Detected:
    versions = dict(re.findall(r"^\s*(go|toolchain)\s+(?:go)?(1\.\d+)", layout.text(folder, file), re.MULTILINE))
    packages = [
        "./..." if member == folder else f"./{relative(member, folder)}/..." for member in (*members, *untested)
    ]
    return Detected(
        "go",
        folder,
        image=f"golang:{versions.get('toolchain') or versions.get('go', '1')}",
        setup=f"{prelude}go mod download",
        run=f"{prelude}go test -v {shlex.join(packages)}",
        members=tuple(members),
        is_primary=not folder and layout.has("", "go.mod"),
    )
