"""The reporters for RSpec and PHPUnit, with the real runners."""

import pytest

from tests.backstop.each_test import STRICT, log, outcomes, reason, results
from tests.support import BLOCKED, FAILED, GAP, GREEN

SPEC = """RSpec.describe "sums" do
  it("adds") { expect(1 + 1).to eq 3 }
  xit("carries") {}
  context("of #{Object.new}") do
    it { expect(rand).to be < rand + 1 }
  end
end"""
RAKEFILE = "require 'rspec/core/rake_task'\nRSpec::Core::RakeTask.new(:spec)"


@pytest.mark.ruby
@pytest.mark.parametrize("command", ["bundle exec rspec", "rake spec"])
def test_rspec_reports_each_example_and_keeps_the_users_formatter(repo, run, command):
    repo.write("app/Gemfile", "gem 'rspec'")
    repo.write("app/Rakefile", RAKEFILE)
    repo.write("app/.rspec", "--format documentation --order random")
    repo.write("app/spec/a_spec.rb", SPEC)
    repo.backstop(command, f"{STRICT}dir = 'app'")
    ran = run()
    assert outcomes(ran) == {
        "app/spec/a_spec.rb > sums > adds": "failed",
        "app/spec/a_spec.rb > sums > carries": "skipped",
        "app/spec/a_spec.rb > sums > of #<Object:0x> > it { expect(rand).to be < rand + 1 }": "passed",
    }
    assert "expected: 3" in results(ran)["app/spec/a_spec.rb > sums > adds"]["message"]
    assert "  adds (FAILED - 1)" in log(ran)


def php_tests(*methods):
    return f"<?php namespace Shop; class SumsTest extends \\PHPUnit\\Framework\\TestCase {{\n{''.join(methods)} }}"


ADDS = "function testAdds() { $this->assertSame(3, 1 + 1); }\n"
WORKS = "function testWorks() { $this->assertTrue(true); }\n"
OTHERS = """function testAssertsNothing() {}
function testCarries() { $this->markTestIncomplete(); }
/** @runInSeparateProcess */ function testApart() { $this->assertTrue(true); }
/** @dataProvider rows */ function testRows($row) { $this->assertSame(1, $row); }
static function rows() { return [[1]]; }
"""


@pytest.mark.php
@pytest.mark.parametrize(
    ("command", "logging"),
    [("composer test", ""), ("phpunit --log-junit own.xml", ""), ("phpunit", '<junit outputFile="own.xml"/>')],
)
def test_phpunit_reports_each_test_and_still_writes_the_users_report(repo, run, command, logging):
    suites = '<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>'
    repo.write("app/phpunit.xml.dist", f"<phpunit>{suites}<logging>{logging}</logging></phpunit>")
    repo.write("app/composer.json", {"scripts": {"test": "phpunit"}})
    repo.write("app/tests/SumsTest.php", php_tests(ADDS, OTHERS))
    repo.backstop(f"{command} || ls", f"{STRICT}dir = 'app'")
    ran = run()
    assert outcomes(ran) == {
        "Shop\\SumsTest::testAdds": "failed",
        "Shop\\SumsTest::testAssertsNothing": "passed",
        "Shop\\SumsTest::testCarries": "skipped",
        "Shop\\SumsTest::testApart": "passed",
        "Shop\\SumsTest::testRows with data set #0": "passed",
    }
    adds = results(ran)["Shop\\SumsTest::testAdds"]
    assert (adds["file"], "2 is identical to 3" in adds["message"]) == ("app/tests/SumsTest.php", True)
    assert ("own.xml" in log(ran)) == ("own.xml" in command + logging)


def rspec(options, text, *expected):
    return pytest.param(f"rspec {options}", "spec/a_spec.rb", text, *expected, marks=pytest.mark.ruby)


def phpunit(options, text, *expected):
    return pytest.param(f"phpunit {options} tests", "tests/SumsTest.php", text, *expected, marks=pytest.mark.php)


@pytest.mark.parametrize(
    ("command", "file", "text", "verdict", "words"),
    [
        rspec("", "describe('a') { it('b') {}; it('c') { exit 0 }; it('d') {} }", GAP, "stopped before"),
        rspec("", "describe('a') { it('b') {}; it('c') { exit! 0 } }", GAP, "did not report how many"),
        rspec("--format json", "", GAP, "did not report how many"),
        rspec("", "require 'absent'", FAILED, "1 test failed: spec/a_spec.rb"),
        rspec("", "describe('a') { it('b') {}; after(:all) { raise } }", FAILED, "1 test failed: spec/a_spec.rb"),
        phpunit("", php_tests(WORKS, "function testExits() { exit(0); }"), GAP, "stopped before"),
        phpunit("--filter absent", php_tests(WORKS), GAP, "phpunit ran no tests"),
        phpunit("", php_tests(), GAP, "no test ran"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_run_without_results_does_not_pass(repo, run, command, file, text, verdict, words):
    repo.write(file, text)
    repo.backstop(command, STRICT)
    ran = run()
    assert ran.verdict == verdict
    assert words in reason(ran)


@pytest.mark.ruby
def test_code_that_exits_while_rspec_loads_its_helper_does_not_pass(repo, run):
    repo.write(".rspec", "--require spec_helper")
    repo.write("spec/spec_helper.rb", "require 'tool'")
    repo.write("lib/tool.rb", "exit 0")
    repo.write("spec/a_spec.rb", SPEC)
    repo.backstop("rspec")
    ran = run()
    assert (ran.verdict, reason(ran)) == (GAP, "the test runner did not report how many tests ran")


@pytest.mark.parametrize(
    ("command", "file", "text", "verdict"),
    [
        rspec("", SPEC, GREEN),
        rspec("--fail-fast", SPEC, BLOCKED),
        phpunit("", php_tests(WORKS, ADDS), GREEN),
        phpunit("--stop-on-failure", php_tests(WORKS, ADDS), BLOCKED),
    ],
    ids=["rspec", "rspec-stops", "phpunit", "phpunit-stops"],
)
def test_an_old_failure_is_tolerated_unless_it_stops_the_run(repo, run, command, file, text, verdict):
    repo.write(file, text)
    repo.backstop(command, "mode = 'regression'")
    base = repo.commit()
    repo.write("README.md", "")
    ran = run("--base", base)
    assert (ran.verdict, "already failing" in reason(ran)) == (verdict, True)
