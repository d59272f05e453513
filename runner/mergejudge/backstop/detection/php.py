"""Detects PHPUnit's suites: one for each project with tests, unless the settings of one around it name them."""

import re
import shlex
from collections.abc import Iterator
from functools import cache, partial

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import (
    Layout,
    by_project,
    is_inside,
    may_be_a_suite,
    overlaps,
    relative,
    resolve,
    table,
    upwards,
    without_xml_comments,
)
from mergejudge.core.nested import at, items

_SETTINGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
_VERSIONS = ("8.4", "8.3", "8.2", "8.1", "8.0", "7.4", "7.3", "7.2", "8.5")  # the first is the default
# The image has no Composer, and nothing that Composer could unpack or clone a package with.
_SETUP = """command -v unzip >/dev/null || { apt-get update && apt-get install -y git unzip; }
composer=$(command -v composer) || {
  composer=~/composer.phar
  curl -fsSL -o "$composer" https://getcomposer.org/download/latest-2.x/composer.phar
}
COMPOSER_ALLOW_SUPERUSER=1 php "$composer" install --no-interaction --ignore-platform-req='ext-*'"""


def detect(layout: Layout) -> Iterator[Detected]:
    projects = layout.folders_with("composer.json", *_SETTINGS)
    tests = by_project(layout.matching(r"Test\.php$|\.phpt$"), projects)
    listed = cache(partial(_listed, layout))
    members: dict[str, list[str]] = {}  # by suite
    for project in sorted(filter(may_be_a_suite, tests)):
        parents = (each for each in upwards(project) if each != project and _names(project, *listed(each)))
        members.setdefault(next(parents, project), []).append(project)
    for folder, own in members.items():
        top = layout.find_upwards(folder, "composer.json")
        composer = {} if top is None else layout.data(top, "composer.json")
        needs = " ".join([*table(composer, "require"), *table(composer, "require-dev")])
        has_settings = layout.has(folder, *_SETTINGS)
        if top is not None and may_be_a_suite(folder) and (has_settings or "phpunit/phpunit" in needs):
            tools = str(at(composer, "config", "bin-dir") or f"{at(composer, 'config', 'vendor-dir') or 'vendor'}/bin")
            program = relative(resolve(top, f"{tools}/{_runner(needs)}"), folder)
            # With no settings, PHPUnit must be told where to look.
            places = [] if has_settings else sorted({relative(path, folder).split("/")[0] for path in tests[folder]})
            yield Detected(
                "phpunit",
                folder,
                image=f"php:{_version(layout, top)}",
                setup=_SETUP if top == folder else f"cd {relative(top, folder)}\n{_SETUP}",
                run=shlex.join([program, *(f"./{place}" for place in places)]),
                members=tuple(own),
            )


def _runner(packages: str) -> str:
    """These two wrap PHPUnit, which does not work without them."""
    if "pestphp/pest" in packages:
        return "pest"
    return "simple-phpunit" if "phpunit-bridge" in packages and "phpunit/phpunit" not in packages else "phpunit"


def _listed(layout: Layout, folder: str) -> tuple[list[str], list[str]]:
    """The folders that the test suites in a folder's settings include, and those that they exclude."""
    text = without_xml_comments(next(filter(None, (layout.text(folder, name) for name in _SETTINGS)), ""))
    suites = text[text.find("<testsuite") : text.rfind("</testsuite")]
    found = [(tag, resolve(folder, path.strip())) for tag, path in re.findall(r"<(\w+)[^<>]*>([^<]+)</", suites)]
    return [path for tag, path in found if tag == "directory"], [path for tag, path in found if tag == "exclude"]


def _names(project: str, included: list[str], excluded: list[str]) -> bool:
    return any(overlaps(project, each) for each in included) and not any(is_inside(project, each) for each in excluded)


def _version(layout: Layout, folder: str) -> str:
    composer = layout.data(folder, "composer.json")
    platform = re.match(r"\d\.\d", str(at(composer, "config", "platform", "php")))
    if pinned := versions.pinned(layout, folder, [".php-version"], "php", r"(\d\.\d)") or (platform and platform[0]):
        return pinned
    lock = layout.data(folder, "composer.lock")
    packages = [composer, *items(lock.get("packages")), *items(lock.get("packages-dev"))]
    # Composer's ~8.1 allows 8.2.
    ranges = [str(wanted).replace("~", "~=") for each in packages if (wanted := at(each, "require", "php"))]
    return versions.first_allowed(_VERSIONS, ranges) or _VERSIONS[0]
