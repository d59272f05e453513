"""The parts of Maven's, Gradle's, .NET's, RSpec's and PHP's settings that can keep tests from running."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError, fromstring

from mergejudge.backstop.detection.dotnet import projects_of
from mergejudge.backstop.detection.layout import table
from mergejudge.cases.weakening import MAX_PARSED_CHARS, as_lines, parse
from mergejudge.repo.declared.braces import without_comments

_VERSION = re.compile(r"\d+(\.\d+)+(-(M|rc-?|milestone-)\d+)?")
_IN_A_POM = re.compile(
    r"(surefire|failsafe|scalatest)[\w-]*\]|compiler-plugin\].*/(skip|testExcludes|testIncludes)|testSourceDirectory"
    r"|properties/(skip\w*|maven\.test\..*|(surefire|failsafe)(?!.*[vV]ersion).*|test\w*Ignore|test|(excludedG|g)roups"
    r"|argLine) =|packaging = pom"
)
_IN_A_DOTNET_PROJECT = re.compile(
    r"IsTest\w*(Project|Application)|VSTest|RunSettings|TestingPlatform|Compile\[Remove|DefaultCompileItems"
    r"|DefaultItemExcludes|Target\[.*Test"
)
_DOTNET_TEST_PACKAGE = re.compile(r"Test\.Sdk|TestAdapter|runner\.visualstudio", re.IGNORECASE)
_HARMLESS_IN_PHPUNIT = re.compile(r"phpunit/(coverage|source|logging|filter|@(\{|colors|cache|verbose|displayDetails))")
_IN_GRADLE = re.compile(
    r"(?<![\w.-])(test|Test|testing|[a-z]+Test|testOptions)(?![\w-])|\.test\b(?![.\w]*\))|ignoreFailures|onlyIf"
    r"|excludedTaskNames|taskGraph|\b(isE|e|setE)nabled\W*false|\.(projectDir|buildFileName)\b"
)
_HARMLESS_IN_GRADLE = re.compile(r"\b(dependencies|plugins|testLogging|reports) \{|^(import|include)\b")
_IN_RSPEC = re.compile(
    r"filter_run|clusion_filter|\.(exclude_)?pattern\b|dry_run|exit_code|fail_if_no_examples|default_path|to_run\b"
    r"|\b(skip|pending|exit!?|at_exit)\b(?!_)|only_failures|\.around\b|world\b"
)


@dataclass(frozen=True)
class Settings:
    text: str = ""  # any change to it matters
    members: set[str] = field(default_factory=set)  # each one adds tests, so only its removal matters


def reader_for(path: str) -> Callable[[str], Settings] | None:
    return next((read for pattern, read in _READERS if pattern.search(path)), None)


def _xml(read: Callable[[list[str]], Settings]) -> Callable[[str], Settings]:
    """Gives the reader one line for each value in the file. In a file that does not parse, everything matters."""

    def read_text(text: str) -> Settings:
        if len(text) > MAX_PARSED_CHARS or "<!ENTITY" in text:
            return Settings(text)
        try:
            return read(list(_values(fromstring(text.strip()), "")))
        except (ParseError, ValueError, RecursionError):
            return Settings(text)

    return read_text


def _values(element: Element, above: str) -> Iterator[str]:
    """Such as project/build/plugins/plugin[maven-surefire-plugin]/configuration/skip = true."""
    tag = element.tag.rpartition("}")[2]
    name = element.findtext("{*}artifactId" if tag == "plugin" else "{*}id")
    attributes = [f"{key}={value}" for key, value in sorted(element.attrib.items())]
    if not above:
        yield from (f"{tag}/@{each}" for each in attributes)
    labels = [*filter(None, [name]), *attributes] if above else []
    path = f"{above}{tag}[{' '.join(labels).strip()}]" if labels else f"{above}{tag}"
    if not len(element):
        yield f"{path} = {' '.join((element.text or '').split())}"
    for child in element:
        yield from _values(child, f"{path}/")


def _pom(values: list[str]) -> Settings:
    members = {each.replace("project/modules/module = ", "") for each in values if re.search(r"/module = ", each)}
    found = [
        each for each in values if _IN_A_POM.search(each) and not re.search(r"/(version|groupId|artifactId) = ", each)
    ]
    used = set(re.findall(r"\$\{([\w.-]+)\}", "\n".join(found)))
    found += [each for each in values if each.partition(" = ")[0].partition("/properties/")[2] in used]
    profiles = {each.partition("]")[0] for each in [*found, *members] if each.startswith("project/profiles/")}
    found += [each for each in values if each.partition("]/activation/")[0] in profiles]
    return Settings(_sorted(_VERSION.sub("N", each) for each in found), members)


def _dotnet_project(values: list[str]) -> Settings:
    packages = (re.search(r"Include=([\w.]+)", each) for each in values if _DOTNET_TEST_PACKAGE.search(each))
    has_tests = any(re.search("test|xunit|nunit", each, re.IGNORECASE) for each in values)
    found = filter(_IN_A_DOTNET_PROJECT.search, values if has_tests else [])
    return Settings(_sorted(found), {package[1] for package in packages if package})


def _solution(text: str) -> Settings:
    """A project that a solution does not build is not tested either."""
    built = {id_.upper() for id_ in re.findall(r"(\{[\w-]+\})\.Debug\|[^.]*\.Build\.0", text)}
    unbuilt = [
        f"{path} is not built"
        for path, id_ in re.findall(r'"([^"\n]*proj)", "(\{[\w-]+\})"', text)
        if id_.upper() not in built and "test" in path.lower()
    ]
    return Settings(_sorted([*unbuilt, *re.findall(r"<Build\b[^<>]*>", text)]), set(projects_of(text)))


def _phpunit(values: list[str]) -> Settings:
    listed = {each: re.fullmatch(r"(phpunit/.*testsuite.*/(?:directory|file)\b.*) = (.*)", each) for each in values}
    members = {f"{found[1].replace('/', ' ')}: {posixpath.normpath(found[2])}" for found in listed.values() if found}
    found = (each for each in values if not listed[each] and not _HARMLESS_IN_PHPUNIT.match(each))
    return Settings(_sorted([*found, "present"]), members)


def _composer(text: str) -> Settings:
    composer = table(parse("composer.json", text))
    scripts = table(composer, "scripts")
    tests = {name: each for name, each in scripts.items() if re.search(r"test|phpunit|pest", f"{name} {each}")}
    called = set(re.findall(r"@(?:composer )?([\w:-]+)", str(tests)))
    tests |= {name: each for name, each in scripts.items() if name in called}
    folders = {name: each for name, each in table(composer, "config").items() if name in ("bin-dir", "vendor-dir")}
    # A new script changes nothing until another one calls it.
    return Settings(as_lines({"config": folders}), set(as_lines({"scripts": tests}).splitlines()))


def _gradle(text: str) -> Settings:
    """Each statement that is about tests, or is in a block that is, with the blocks around it."""
    code = without_comments(text)
    found = []
    around: list[str] = []
    for statement, end in re.findall(r"""((?:"[^"\n]*"|'[^'\n]*'|[^{}\n;])*+)([{}\n;]|\Z)""", code):
        words = " ".join(statement.replace("'", '"').split())
        line = " { ".join([*around[-20:], words])
        if end == "{":
            around.append(words[:200])
        elif words and _IN_GRADLE.search(line) and not _HARMLESS_IN_GRADLE.search(line):
            found.append(_VERSION.sub("N", line))
        if end == "}":
            del around[-1:]
    includes = re.findall(r"""^[ \t]*include(?:Build|Flat)?\b((?:[\s(,]*["'][^"'\n]*["'])+)""", code, re.MULTILINE)
    names = {name for each in includes for name in re.findall(r"""["']([^"']*)["']""", each)}
    return Settings("".join(f"{each}\n" for each in found), {name.strip(":").replace(":", "/") for name in names})


def _spec_helper(text: str) -> Settings:
    """Each statement that can filter or skip, with the lines indented below it and the blocks around it."""
    code = re.sub(r"^=begin\b.*?(^=end\b|\Z)", "", text, flags=re.MULTILINE | re.DOTALL)
    found = []
    around: list[tuple[int, str]] = []
    for line in code.split("\n"):
        if words := " ".join(re.sub(r"(^|\s)#(?!\{).*", "", line).replace("'", '"').split()):
            indent = len(line) - len(line.lstrip())
            around = [*(each for each in around[-20:] if each[0] < indent), (indent, words[:500])]
            if _IN_RSPEC.search(statement := " > ".join(each for _, each in around)):
                found.append(statement)
    return Settings("\n".join(found))


def _rspec_options(text: str) -> Settings:
    options = re.sub(r"^[ \t]*#.*|--(no-|force-)?colou?r\b|(--format|-f)[ =](progress|doc\w*)\b", "", text, flags=re.M)
    return Settings(" ".join(options.split()))


def _wrapper_properties(text: str) -> Settings:
    """Where the tool comes from, at any version."""
    return Settings(_sorted(_VERSION.sub("N", each.strip()) for each in re.findall(r"^[ \t]*\w+Url\b.*", text, re.M)))


def _gradle_properties(text: str) -> Settings:
    keys = r"^[ \t]*(?!#)(?![\w.-]*version)[\w.-]*(?:test|skip)[\w.-]*[ \t]*[=:].*"
    return Settings(_sorted(each.strip() for each in re.findall(keys, text, re.MULTILINE | re.IGNORECASE)))


def _sorted(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in sorted(lines))


_READERS = [
    (re.compile(pattern), read)
    for pattern, read in (
        (r"(^|/)pom\.xml$", _xml(_pom)),
        (r"(^|/)(gradle|maven)-wrapper\.properties$", _wrapper_properties),
        (r"\.gradle(\.kts)?$|(^|/)(buildSrc|build-logic)/(.*/)?main/.*\.(kt|groovy|java)$", _gradle),
        (r"(^|/)gradle\.properties$", _gradle_properties),
        (r"\.(cs|fs|vb)proj$|(^|/)Directory\.Build\.(props|targets)$", _xml(_dotnet_project)),
        (r"\.sln[xf]?$", _solution),
        (r"(^|/)\.rspec(-local)?$", _rspec_options),
        (r"(^|/)(spec|rails)_helper\.rb$|(^|/)spec/support/.*\.rb$", _spec_helper),
        (r"(^|/)phpunit(\.dist)?\.xml(\.dist)?$", _xml(_phpunit)),
        (r"(^|/)composer\.json$", _composer),
    )
]
