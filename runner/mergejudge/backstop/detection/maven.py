"""Detects Maven's suites: one for each pom.xml that is no module of another."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mergejudge.backstop.detection import java
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout, may_be_a_suite, resolve, without_xml_comments

_JDK = re.compile(
    r"<(?:maven\.compiler\.(?:test)?(?:release|source|target)|(?:java|jdk)[._-]?version|release|source|jvmTarget)>"
    r"\s*(?:1\.)?(\d{1,2})\s*<|<requireJavaVersion>\s*<version>\s*\[?(?:1\.)?(\d{1,2})",
    re.IGNORECASE,
)
# Java ignores HOME. The image's MAVEN_CONFIG is taken for a goal by older wrappers.
_PRELUDE = 'export MAVEN_OPTS="-Duser.home=$HOME" MAVEN_CONFIG='


def detect(layout: Layout) -> Iterator[Detected]:
    poms = {each: without_xml_comments(layout.text(each, "pom.xml")) for each in layout.folders_with("pom.xml")}
    parents = {
        resolve(folder, module.strip().removesuffix("pom.xml")): folder
        for folder in sorted(filter(may_be_a_suite, poms), reverse=True)
        for module in re.findall(r"<(?:module|subproject)>([^<]*)<", poms[folder])
    }
    builds = defaultdict(list)
    for folder in poms:
        builds[_top_of(folder, parents)].append(folder)
    tested = java.with_tests(layout, set(poms))
    for top, modules in builds.items():
        if not tested.isdisjoint(modules):
            needed = ("".join(found) for module in modules for found in _JDK.findall(poms[module]))
            mvn = java.wrapper(layout, top, "mvnw", ".mvn/wrapper/maven-wrapper.properties") or "mvn"
            yield Detected(
                "maven",
                top,
                image=f"maven:3-eclipse-temurin-{java.jdk(layout, top, needed)}",
                # It cannot fetch a module that is yet to be built. The tests fetch whatever is still missing.
                setup=f"{_PRELUDE}\n{mvn} -B --fail-never dependency:go-offline",
                run=f"{_PRELUDE} && {mvn} -B --fail-at-end test",
                members=(top,),
            )


def _top_of(folder: str, parents: dict[str, str]) -> str:
    seen = {folder}
    while folder in parents and parents[folder] not in seen:
        folder = parents[folder]
        seen.add(folder)
    return folder
