"""Detects Gradle's suites: one for each build that has tests, unless Maven builds the same folder."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mergejudge.backstop.detection import java
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout, may_be_a_suite, nearest
from mergejudge.repo.tree import join

_BUILD_FILES = ("build.gradle", "build.gradle.kts")
_SETTINGS_FILES = ("settings.gradle", "settings.gradle.kts")
_WRAPPER = "gradle/wrapper/gradle-wrapper"
_TOOLCHAIN = re.compile(r"""(?:JavaLanguageVersion\.of\(|jvmToolchain\(|^(?:jdk|java) *= *")(\d{1,2})\b""", re.M)
_TARGET = re.compile(r"""(?:JavaVersion\.VERSION_|Compatibility *=? *["']?)(?:1[._])?(\d{1,2})\b""")
_NEWEST_JDK = (((7, 3), 11), ((8, 5), 17), ((9, 1), 21))  # for a Gradle before this version
_PRELUDE = "export GRADLE_USER_HOME=~/.gradle"  # Java ignores HOME
# Gradle has no command that only downloads dependencies.
_FETCH = """cat > ~/fetch.gradle <<'END'
allprojects { project -> project.tasks.register('fetchDependencies') { doLast {
  project.configurations.findAll { it.canBeResolved && it.name ==~ /(?i).*(compile|runtime)Classpath/ }.each {
    it.incoming.artifactView { lenient = true; componentFilter { it instanceof ModuleComponentIdentifier } }.files.files
  }
} } }
END
GRADLE fetchDependencies --init-script ~/fetch.gradle -Dorg.gradle.configuration-cache=false --no-daemon"""


def detect(layout: Layout) -> Iterator[Detected]:
    settings = layout.folders_with(*_SETTINGS_FILES)
    projects = settings | layout.folders_with(*_BUILD_FILES)
    builds = defaultdict(list)
    for project in projects:
        top = nearest(project, settings)
        builds[project if top is None else top].append(project)
    tested = java.with_tests(layout, projects)
    for top, members in builds.items():
        if may_be_a_suite(top) and not tested.isdisjoint(members) and not layout.has(top, "pom.xml"):
            text = "\n".join(layout.text(member, *_BUILD_FILES) for member in members)
            gradle = java.wrapper(layout, top, "gradlew", f"{_WRAPPER}.jar") or "gradle"
            yield Detected(
                "gradle",
                top,
                image=_image(layout, top, text),
                setup=f"{_PRELUDE}\n{_FETCH.replace('GRADLE', gradle)}",
                run=f"{_PRELUDE} && {gradle} {_tasks(layout, members)} --continue --no-daemon",
                members=(top,),
            )


def _tasks(layout: Layout, projects: list[str]) -> str:
    """A Kotlin Multiplatform project has jvmTest in place of test."""
    texts = [text for each in projects if (text := layout.text(each, *_BUILD_FILES))]
    multiplatform = [text for text in texts if re.search(r"^\s*jvm *(\(\)|\{)", text, re.MULTILINE)]
    has_others = any((layout.tree.root / each / "src/test").is_dir() for each in projects)
    return "test" if not multiplatform else "test jvmTest" if has_others else "jvmTest"


def _image(layout: Layout, folder: str, build_files: str) -> str:
    wrapper = layout.tree.text(join(layout.find_upwards(folder, "gradlew") or "", f"{_WRAPPER}.properties"))
    found = re.search(r"gradle-(\d{1,2})\.(\d{1,2})", wrapper)
    version = (int(found[1]), int(found[2])) if found else None
    newest = next((jdk for before, jdk in _NEWEST_JDK if version and version < before), java.LONG_TERM_JDKS[-1])
    text = f"{build_files}\n{layout.text(join(folder, 'gradle'), 'libs.versions.toml')}"
    needed = [*_TOOLCHAIN.findall(text), *_TARGET.findall(text), *(["17"] if version and version >= (9, 0) else [])]
    if toolchains := _TOOLCHAIN.findall(text):
        newest = min(newest, max(map(int, toolchains)))
    return f"gradle:jdk{java.jdk(layout, folder, needed, newest)}"
