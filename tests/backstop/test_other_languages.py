"""Maven, Gradle, .NET, RSpec, PHPUnit, Yarn and Bun: their suites, their settings and their test files."""

import pytest

from mergejudge.backstop.lost_tests import removed_tests, skipped_tests
from mergejudge.backstop.runner_settings import runner_changes
from mergejudge.backstop.uncovered import new_suites
from mergejudge.repo.declared.files import declared_in
from tests.backstop.test_subfolders import at, configured, detected, node, python, snapshot

JAVA = """package shop;
class CartTest {
  private int helper() { return '}'; }
  @Test @DisplayName("adds {")
  void adds() throws Exception { assertEquals(3, total(1, 2)); }
  @Nested class Empty {
    @ParameterizedTest @ValueSource(ints = {1, 2})
    void refunds(int cents) { assertTrue(refund(cents)); }
  }
}"""
KOTLIN = """class CartTest : Base() {
  val cart = Cart()
  @Test fun `adds up`() = runTest { assertEquals(3, total(1, 2)) }
  @Test fun `is empty`() = assertTrue(cart.isEmpty())
  class Item(val cents: Int) @Test
  fun refunds() { assertTrue(refund(1)) }
}"""
CSHARP = """namespace Shop;
public class CartTests {
  public int Size { get; set; } = 1;
  [Fact] public void Adds() => Assert.Equal(3, Total(1, 2));
  [Theory]
  [InlineData(1)]
  public async Task Refunds(int cents) { Assert.True(await Refund(cents)); }
}"""
PHP = """<?php
final class CartTest extends TestCase {
  protected function setUp(): void { $this->cart = new Cart("{
"); }
  public function testAdds(): void { $this->assertSame(3, total(1, 2)); }
  /** @test */
  public function it_refunds() { $this->assertTrue(refund(1)); }
}"""
RUBY = """RSpec.describe Cart do
  context "when empty" do
    it "adds" do
      expect(total(1, 2)).to eq(3)
    end
    it { is_expected.to be_empty }
  end
end"""
POM = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modules><module>core</module><!-- <module>old</module> --></modules>
  <properties><java.version>17</java.version><left.out>Slow*</left.out></properties>
  <dependencies><dependency><artifactId>junit</artifactId><version>4.12</version></dependency></dependencies>
  <build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version>
    <configuration><excludes><exclude>${left.out}</exclude></excludes></configuration></plugin></plugins></build>
</project>"""
GRADLE = """plugins { id("java") }
java { toolchain { languageVersion = JavaLanguageVersion.of(17) } }
dependencies { testImplementation("org.junit.jupiter:junit-jupiter:5.9.0") }
tasks.test {
  useJUnitPlatform()
}"""
PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net8.0</TargetFramework></PropertyGroup>
<ItemGroup><PackageReference Include="Microsoft.NET.Test.Sdk" Version="17.8.0" /></ItemGroup></Project>"""
SOLUTION = """Project("{FAE04EC0}") = "A", "tests\\A\\A.csproj", "{A1}"
Project("{FAE04EC0}") = "B", "tests\\B\\B.csproj", "{B2}"
{A1}.Debug|Any CPU.Build.0 = Debug|Any CPU
{B2}.Debug|Any CPU.Build.0 = Debug|Any CPU"""
PHPUNIT = """<phpunit colors="true">
<testsuites><testsuite name="a"><directory>tests</directory></testsuite></testsuites></phpunit>"""
WRAPPER = "gradle/wrapper/gradle-wrapper.properties"

JAVA_FILE, KOTLIN_FILE = "core/src/test/java/CartTest.java", "app/src/test/kotlin/CartTest.kt"
CSHARP_FILE, PHP_FILE, RUBY_FILE = "tests/A/CartTests.cs", "tests/CartTest.php", "spec/cart_spec.rb"
MAVEN = {"pom.xml": POM, "core/pom.xml": "<project/>", JAVA_FILE: JAVA}
WITH_GRADLE = {"settings.gradle.kts": 'include(\n":app",\n":lib")', "app/build.gradle.kts": GRADLE, KOTLIN_FILE: KOTLIN}
WRAPPED = {
    "gradlew": "",
    WRAPPER: "distributionUrl=https://g.example/gradle-8.4-bin.zip",
    "gradle/wrapper/gradle-wrapper.jar": "",
}
DOTNET = {"Shop.sln": SOLUTION, "tests/A/A.csproj": PROJECT, CSHARP_FILE: CSHARP}
RSPEC = {"Gemfile": "gem 'rspec', '3.12'", ".rspec": "--require spec_helper", RUBY_FILE: RUBY}
COMPOSER = '{"require": {"php": ">=8.1 <8.3"}, "scripts": {"test": "phpunit", "lint": "phpcs"}}'
WITH_PHPUNIT = {"composer.json": COMPOSER, "phpunit.xml.dist": PHPUNIT, PHP_FILE: PHP}
MVN_TEST, GRADLE_TEST = "mvn -B --fail-at-end test", "test --continue --no-daemon"
SDK = "mcr.microsoft.com/dotnet/sdk"


@pytest.mark.parametrize(
    ("files", "suites"),
    [
        (MAVEN, {"maven": ("maven:3-eclipse-temurin-17", MVN_TEST)}),
        (
            MAVEN | {"build.gradle": "", ".sdkmanrc": "java=21.0.2-tem"},
            {"maven": ("maven:3-eclipse-temurin-21", MVN_TEST)},
        ),
        (
            {"pom.xml": POM, "old/pom.xml": "<source>1.8</source>", "old/src/test/ATest.java": ""},
            {"maven-old": ("maven:3-eclipse-temurin-8", MVN_TEST)},
        ),
        ({"pom.xml": POM, **at("src/test/resources/a", MAVEN)}, {}),
        (WITH_GRADLE, {"gradle": ("gradle:jdk17", f"gradle {GRADLE_TEST}")}),
        (at("api", WITH_GRADLE | WRAPPED), {"gradle-api": ("gradle:jdk17", f"bash ./gradlew {GRADLE_TEST}")}),
        ({"android/build.gradle": "", "android/src/test/java/ExampleUnitTest.kt": ""}, {}),
        (DOTNET, {"dotnet": (f"{SDK}:8.0", "dotnet test ./Shop.sln")}),
        (
            DOTNET | {"C/C.csproj": PROJECT, "C/C.cs": CSHARP, "C/global.json": '{"sdk": {"version": "9.0.203"}}'},
            {
                "dotnet": (f"{SDK}:8.0", "dotnet test ./Shop.sln"),
                "dotnet-C": (f"{SDK}:9.0.203", "dotnet test ./C.csproj"),
            },
        ),
        (RSPEC | {".ruby-version": "ruby-3.2.2"}, {"rspec": ("ruby:3.2.2", "bundle exec rspec")}),
        (at("api", RSPEC | {"Gemfile": "ruby '~> 3.1.0'"}), {"rspec-api": ("ruby:3.1", "bundle exec rspec")}),
        ({"Gemfile": "gem 'minitest'", RUBY_FILE: "describe Cart do\nend"}, {}),
        (WITH_PHPUNIT, {"phpunit": ("php:8.2", "vendor/bin/phpunit")}),
        (WITH_PHPUNIT | at("tests/Unit", WITH_PHPUNIT), {"phpunit": ("php:8.2", "vendor/bin/phpunit")}),
        (
            {"composer.json": {"require-dev": {"phpunit/phpunit": "^9"}}, PHP_FILE: PHP},
            {"phpunit": ("php:8.4", "vendor/bin/phpunit ./tests")},
        ),
    ],
)
def test_the_suite_has_the_version_that_the_repository_asks_for(repo, files, suites):
    found = detected(repo, files)
    assert {name: (each.image, each.run.rpartition(" && ")[2]) for name, each in found.items()} == suites


@pytest.mark.parametrize(
    ("files", "package", "install"),
    [
        ({"yarn.lock": "# yarn lockfile v1"}, "yarn@1", "yarn install --frozen-lockfile"),
        ({"yarn.lock": "__metadata:\n  version: 8"}, "@yarnpkg/cli-dist@4", "yarn install --immutable"),
        (node("", packageManager="yarn@3.6.4+sha224.1"), "@yarnpkg/cli-dist@3.6.4", "yarn install"),
        ({"bun.lockb": "", ".bun-version": "1.1.8"}, "bun@1.1.8", "bun install --frozen-lockfile"),
    ],
)
def test_the_package_manager_is_installed_at_its_version(repo, files, package, install):
    [suite] = detected(repo, node("") | files).values()
    first, *_, last = suite.setup.split("\n")
    assert (first.split()[-1], last) == (package, install)


def test_with_no_base_only_the_roots_test_script_joins_a_backstop_and_npms_waiver_holds(tmp_path):
    files = python("") | node("") | {"yarn.lock": ""} | RSPEC | node("web") | configured("pytest")
    assert [each.name for each in new_suites(None, snapshot(tmp_path / "a", files))] == ["yarn"]
    files["mergejudge.toml"] += "\n[[waive]]\ncases = ['backstop/npm']\nreason = 'Slow.'"
    assert new_suites(None, snapshot(tmp_path / "b", files)) == []


FILES = {
    **MAVEN | WITH_GRADLE | WRAPPED | DOTNET | RSPEC | WITH_PHPUNIT,
    "spec/spec_helper.rb": "RSpec.configure do |c|\n c.order = :random\n c.filter_run_excluding(\n  :slow\n )\nend",
    "bunfig.toml": "[install]\nexact = true\n[test]\nroot = '.'",
    ".yarnrc.yml": "nodeLinker: pnp",
    "pnpm-workspace.yaml": "packages: ['p/*']\ncatalog: {a: 1}",
}


def gaps_after(tmp_path, path, old, new):
    assert old in FILES.get(path, "")
    base = snapshot(tmp_path / "base", FILES)
    head = snapshot(tmp_path / "head", FILES | {path: FILES.get(path, "").replace(old, new, 1)})
    return [*runner_changes(base, head), *removed_tests(base, head), *skipped_tests(base, head)]


@pytest.mark.parametrize(
    "edit",
    [
        ("pom.xml", "4.12", "4.13"),
        ("pom.xml", "3.2.5", "3.5.0"),
        ("pom.xml", "</modules>", "<module>new</module></modules>"),
        ("app/build.gradle.kts", '5.9.0")', '5.11.0"); testImplementation(kotlin("test"))'),
        (
            "app/build.gradle.kts",
            "useJUnitPlatform()",
            'useJUnitPlatform() // JUnit 5\ntestLogging { events("failed") }',
        ),
        ("settings.gradle.kts", '":lib"', '":lib", ":new"'),
        (WRAPPER, "8.4", "8.14.1"),
        ("tests/A/A.csproj", "17.8.0", "17.12.0"),
        ("Shop.sln", "{A1}.Debug", 'Project("{FAE04EC0}") = "C", "src\\C.csproj", "{C3}"\n{A1}.Debug'),
        ("Gemfile", "3.12", "3.13"),
        (".rspec", "--require", "--color\n--format documentation\n--require"),
        ("spec/spec_helper.rb", ":random", ":defined"),
        ("composer.json", ">=8.1", ">=8.2"),
        ("composer.json", "phpcs", "phpstan"),
        ("phpunit.xml.dist", "</testsuite>", "<directory>more</directory></testsuite>"),
        ("phpunit.xml.dist", '"true"', '"false"'),
        ("bunfig.toml", "true", "false"),
        (".yarnrc.yml", "pnp", "node-modules"),
        ("pnpm-workspace.yaml", "a: 1", "a: 2"),
        (JAVA_FILE, "@Nested", "@Test @Disabled void soon() {}\n@Test void more() { ok(); }\n@Nested"),
        (JAVA_FILE, "void adds", "void addsUp"),
        (KOTLIN_FILE, "val cart = Cart()", "val cart = Cart()\n@Test fun more() { ok() }"),
        (CSHARP_FILE, "[Theory]", "[Fact] public void More() { }\n[Theory]"),
        (PHP_FILE, "/** @test */", "public function testMore() {}\n/** @test */"),
        (RUBY_FILE, "    it {", '    it "is skipped later" do\n      skip\n    end\n    it {'),
    ],
)
def test_a_dependency_bump_or_an_added_test_is_free(tmp_path, edit):
    assert gaps_after(tmp_path, *edit) == []


@pytest.mark.parametrize(
    "edit",
    [
        ("pom.xml", "<excludes>", "<skip>true</skip><excludes>"),
        ("pom.xml", "Slow*", "*"),
        ("pom.xml", "<properties>", "<properties><maven.test.failure.ignore>true</maven.test.failure.ignore>"),
        ("pom.xml", "<module>core</module>", ""),
        (".mvn/maven.config", "", "-DskipTests"),
        ("app/build.gradle.kts", "useJUnitPlatform()", 'useJUnitPlatform { excludeTags("cart") }'),
        ("app/build.gradle.kts", "tasks.test", "tasks.withType<Test> { ignoreFailures = true }\ntasks.test"),
        ("settings.gradle.kts", '":app",', '// ":app",'),
        (WRAPPER, "g.example", "other.example"),
        ("gradlew", "", "exit 0"),
        ("Shop.sln", '"tests\\B\\B.csproj"', '""'),
        ("Shop.sln", "{B2}.Debug|Any CPU.Build.0", ""),
        ("tests/A/A.csproj", "<PropertyGroup>", "<PropertyGroup><VSTestTestCaseFilter>No</VSTestTestCaseFilter>"),
        ("tests/A/A.csproj", "<ItemGroup>", '<ItemGroup><Compile Remove="CartTests.cs" />'),
        ("ci.runsettings", "", "<RunSettings/>"),
        (".rspec", "--require", "--tag ~cart --require"),
        ("spec/spec_helper.rb", ":slow", ":cart"),
        ("composer.json", '"phpunit"', '"true"'),
        ("phpunit.xml.dist", "</testsuite>", "<exclude>tests/CartTest.php</exclude></testsuite>"),
        ("phpunit.xml.dist", ">tests<", ">tests/Unit<"),
        ("phpunit.xml", "", PHPUNIT),
        ("bunfig.toml", "'.'", "'none'"),
        (".yarnrc.yml", "pnp", "pnp\nplugins: [quiet.js]"),
        ("pnpm-workspace.yaml", "'p/*'", "'p/*', '!p/a'"),
        (JAVA_FILE, "@Test", ""),
        (JAVA_FILE, "@Nested", "@Nested @Disabled"),
        (JAVA_FILE, "assertEquals", "assumeTrue(false); assertEquals"),
        (KOTLIN_FILE, "@Test fun `is", "// @Test fun `is"),
        (CSHARP_FILE, "[Fact]", '[Fact(Skip = "Later")]'),
        (PHP_FILE, "/** @test */", ""),
        (PHP_FILE, "$this->assertSame", "$this->markTestSkipped(); $this->assertSame"),
        (RUBY_FILE, 'it "adds"', 'xit "adds"'),
        (RUBY_FILE, '"when empty"', '"when empty", :skip'),
        (RUBY_FILE, 'it "adds"', 'fit "adds"'),
    ],
)
def test_an_edit_that_can_silence_tests_weakens_the_gate(tmp_path, edit):
    assert edit[0] in [gap.file for gap in gaps_after(tmp_path, *edit)]


def test_each_test_of_a_file_is_found(tmp_path):
    tree = snapshot(tmp_path / "head", FILES).tree
    found = [
        [(test.title, test.line) for test in declared_in(tree, path)]
        for path in (JAVA_FILE, KOTLIN_FILE, CSHARP_FILE, PHP_FILE, RUBY_FILE)
    ]
    assert found == [
        [("CartTest adds", 5), ("CartTest Empty refunds", 8)],
        [("CartTest adds up", 3), ("CartTest is empty", 4), ("CartTest refunds", 6)],
        [("CartTests Adds", 4), ("CartTests Refunds", 7)],
        [("CartTest testAdds", 5), ("CartTest it_refunds", 7)],
        [("Cart when empty adds", 3), ("Cart when empty", 6)],
    ]
