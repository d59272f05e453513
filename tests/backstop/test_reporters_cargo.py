"""The reporter for cargo test and nextest, with the real runners."""

from functools import partial
from pathlib import Path

import pytest

from tests.backstop.each_test import STRICT, log, outcomes, reason, results
from tests.support import BLOCKED, FAILED, GAP, GREEN, RUSTUP, edit

pytestmark = pytest.mark.cargo

LIBRARY = """/// ```compile_fail
/// absent
/// ```
pub fn two() -> u8 { 2 }
#[cfg(test)] mod sums {
    #[test] fn adds() { assert_eq!(super::two(), 3, "off by one") }
    #[test] #[ignore = "later"] fn carries() {}
    #[test] #[should_panic] fn overflows() { panic!() }
}"""


@pytest.fixture
def run(run):
    return partial(run, env=RUSTUP)


def crate(repo, folder, library="", test=None):
    repo.write(f"{folder}/Cargo.toml", f'[package]\nname = "{Path(folder).name or "shop"}-x"\nversion = "0.1.0"')
    repo.write(f"{folder}/src/lib.rs", library)
    if test:
        repo.write(f"{folder}/tests/it.rs", test)


def workspace(repo):
    repo.write("rust/Cargo.toml", '[workspace]\nmembers = ["a", "b"]')
    crate(repo, "rust/a", LIBRARY, "#[test] fn works() {}")
    crate(repo, "rust/b", "", "#[test] fn works() { std::process::abort() }")


def test_cargo_test_tells_apart_the_targets_of_a_workspace_in_a_subfolder(repo, run):
    workspace(repo)
    repo.backstop("cargo test -q --no-fail-fast -- --test-threads 1", f"{STRICT}dir = 'rust'")
    ran = run()
    assert outcomes(ran) == {
        "rust/a/src/lib.rs > sums::adds": "failed",
        "rust/a/src/lib.rs > sums::carries": "skipped",
        "rust/a/src/lib.rs > sums::overflows": "passed",
        "rust/a/tests/it.rs > works": "passed",
        "rust/b/tests/it.rs": "failed",
        "rust/a/src/lib.rs > doc > two": "passed",
    }
    assert "off by one" in results(ran)["rust/a/src/lib.rs > sums::adds"]["message"]
    assert "SIGABRT" in results(ran)["rust/b/tests/it.rs"]["message"]
    assert '"reason"' not in log(ran)


@pytest.mark.parametrize("settings", ["", "[profile.default.junit]\npath = 'own.xml'"])
def test_nextest_reports_each_test_and_still_writes_the_users_report(repo, run, settings):
    workspace(repo)
    repo.write("rust/.config/nextest.toml", settings)
    repo.backstop("cargo nextest run --no-fail-fast || ls target/nextest/default", f"{STRICT}dir = 'rust'")
    ran = run()
    assert outcomes(ran) == {
        "a-x > sums::adds": "failed",
        "a-x > sums::overflows": "passed",
        "a-x::it > works": "passed",
        "b-x::it > works": "failed",
    }
    assert ("own.xml" in log(ran)) == bool(settings)


@pytest.mark.parametrize("command", ["cargo test --tests", "cargo nextest run"])
def test_a_test_that_exits_with_0_is_a_gap(repo, run, command):
    crate(repo, ".", "#[test] fn works() {}", "#[test] fn exits() { std::process::exit(0) }")
    repo.backstop(command)
    ran = run()
    assert (ran.verdict, "exited before" in reason(ran)) == (GAP, True)


def test_a_process_that_a_test_leaves_behind_does_not_hold_up_the_run(repo, run):
    crate(repo, ".", '#[test] fn starts() { std::process::Command::new("sleep").arg("99").spawn().unwrap(); }')
    repo.backstop("cargo test --lib", "timeout = 60")
    assert outcomes(run()) == {"src/lib.rs > starts": "passed"}


@pytest.mark.parametrize(
    ("library", "options", "verdict", "words"),
    [
        (LIBRARY, "--no-fail-fast", GREEN, "already failing on the base branch: src/lib.rs > sums::adds"),
        (LIBRARY, "", BLOCKED, "may have kept other tests from running"),
        (LIBRARY.replace("{ 2 }", "{ 3 }"), "", FAILED, "broken by this change: src/lib.rs > sums::adds"),
    ],
    ids=["old failure", "old failure that stops the run", "new failure"],
)
def test_a_failed_test_is_compared_with_the_base(repo, run, library, options, verdict, words):
    crate(repo, ".", library)
    repo.backstop(f"cargo test --lib {options}", "mode = 'regression'")
    base = repo.commit()
    repo.write("src/lib.rs", f"// A new first line.\n{LIBRARY}")
    ran = run("--base", base)
    assert (ran.verdict, words in reason(ran)) == (verdict, True)


def test_an_old_failure_is_the_same_whichever_test_panics_first(repo, run):
    crate(repo, ".", LIBRARY)
    repo.backstop("cargo test --lib --no-fail-fast -- --test-threads 1", "mode = 'regression'")
    base = repo.commit()
    repo.write("src/lib.rs", LIBRARY + "\n#[test] #[should_panic] fn first() { panic!() }")
    assert run("--base", base).verdict == GREEN


def test_a_compile_error_is_the_bases_only_while_it_is_the_same(repo, run):
    crate(repo, ".", "fn f() { absent() }")
    repo.backstop("cargo test --lib")
    base = repo.commit()
    repo.write("README.md", "")
    assert run("--base", base).verdict == BLOCKED
    edit("src/lib.rs", "absent()", "let _: u8 = true;")(repo)
    assert "failing in another way" in reason(run("--base", base))
