"""The reporters for Maven and Gradle, with the real runners and Debian's JUnit 4."""

from pathlib import Path

import pytest
from packaging.version import Version

from tests.backstop.each_test import STRICT, outcomes, reason, results
from tests.support import GAP

MAVEN = "mvn -B -s /etc/maven/settings-debian.xml"
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
DEBIANS_PLUGINS = Path("/usr/share/maven-repo/org/apache/maven/plugins")
NAMES = "<groupId>shop</groupId><artifactId>all</artifactId><version>1</version>"
ADDS = '@Test public void adds() { Assert.assertEquals("off by one", 3, 1 + 1); }'
CARRIES = '@Test @Ignore("later") public void carries() {}'
WORKS = "@Test public void works() {}"
EXITS = "@Test public void exits() { System.exit(0); }"
STALE = '<testsuite><testcase classname="shop.Old" name="ran"/></testsuite>'


def java_tests(repo, folder, *methods):
    source = f"package shop; import org.junit.*; public class SumsTest {{ {' '.join(methods)} }}"
    repo.write(f"{folder}/src/test/java/shop/SumsTest.java", source)


def plugin(name):
    version = max((folder.name for folder in (DEBIANS_PLUGINS / name).glob("[0-9]*")), key=Version)
    return f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"


def maven_project(repo, *modules):
    plugins = "".join(plugin(f"maven-{name}-plugin") for name in ("resources", "compiler", "surefire"))
    repo.write("java/.mvn/jvm.config", QUICK_START)
    repo.write(
        "java/pom.xml",
        f"""<project><modelVersion>4.0.0</modelVersion>{NAMES}<packaging>{"pom" if modules else "jar"}</packaging>
        <modules>{"".join(f"<module>{module}</module>" for module in modules)}</modules>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        </properties><build><plugins>{plugins}</plugins></build><dependencies><dependency>
        <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        </project>""",
    )
    for module in modules:
        own = f"<parent>{NAMES}</parent><artifactId>{module}</artifactId>"
        repo.write(f"java/{module}/pom.xml", f"<project><modelVersion>4.0.0</modelVersion>{own}</project>")


def gradle_project(repo, *projects):
    repo.write("java/settings.gradle", "\n".join(f"include '{project}'" for project in projects))
    repo.write("java/gradle.properties", f"org.gradle.caching=true\norg.gradle.jvmargs={QUICK_START}")
    jars = "files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')"
    repo.write("java/build.gradle", f"allprojects {{ apply plugin: 'java'; dependencies.testImplementation {jars} }}")


@pytest.mark.maven
def test_maven_reports_the_tests_of_each_module_and_a_crash_but_no_earlier_report(repo, run):
    maven_project(repo, "a", "b")
    java_tests(repo, "java/a", ADDS, CARRIES, WORKS)
    java_tests(repo, "java/b", EXITS)
    repo.write("java/b/target/surefire-reports/TEST-shop.Old.xml", STALE)
    repo.write("java/a/src/test/resources/TEST-data.xml", STALE)
    repo.backstop(f"{MAVEN} --fail-at-end -T2 test", f"{STRICT}dir = 'java'")
    ran = run()
    assert outcomes(ran) == {
        "java/a > shop.SumsTest > adds": "failed",
        "java/a > shop.SumsTest > carries": "skipped",
        "java/a > shop.SumsTest > works": "passed",
        "b > test": "failed",
    }
    adds = results(ran)["java/a > shop.SumsTest > adds"]
    assert (adds["file"], "off by one" in adds["message"]) == ("java/a/src/test/java/shop/SumsTest.java", True)


@pytest.mark.maven
def test_a_quiet_maven_that_runs_no_tests_is_a_gap(repo, run):
    maven_project(repo)
    repo.backstop(f"{MAVEN} -q test", "dir = 'java'")
    ran = run()
    assert (ran.verdict, reason(ran)) == (GAP, "maven ran no tests")


@pytest.mark.gradle
def test_gradle_reports_the_tests_of_each_project_although_an_earlier_build_ran_them(repo, run):
    gradle_project(repo, "a", "b")
    java_tests(repo, "java/a", ADDS, CARRIES)
    java_tests(repo, "java/b", WORKS)
    gradle = "gradle --offline --continue"
    repo.backstop(f"{gradle} :b:test && {gradle} test", f"{STRICT}dir = 'java'")
    ran = run()
    assert outcomes(ran) == {
        ":a:test > shop.SumsTest > adds": "failed",
        ":a:test > shop.SumsTest > carries": "skipped",
        ":b:test > shop.SumsTest > works": "passed",
        ":b:test > shop.SumsTest > works [repeat 2]": "passed",
    }
    adds = results(ran)[":a:test > shop.SumsTest > adds"]
    assert (adds["file"], "off by one" in adds["message"]) == ("java/a/src/test/java/shop/SumsTest.java", True)


@pytest.mark.gradle
def test_a_test_that_exits_with_0_is_a_gap_although_gradle_passes(repo, run):
    gradle_project(repo)
    java_tests(repo, "java", EXITS)
    repo.backstop("export GRADLE_USER_HOME=~/.gradle && gradle --offline test", "dir = 'java'")
    ran = run()
    assert (ran.verdict, reason(ran)) == (GAP, "the test runner stopped before it reported its results")
