import json
import shutil

import pytest

from tests.support import FAILED, GAP, GREEN, INCOMPLETE, case, query

SETTINGS = "[skills.greet]\ndepends_on = ['tools/**']\n"


@pytest.fixture
def base(repo):
    repo.skill(case("Says hello", files=["data/in.csv"]), body="See [the rules](../../shared/rules.md).")
    repo.skill(case("Says hello"), at="skills/other")
    repo.write("shared/rules.md", "And [more](more.md).")
    for name in (
        "skills/greet/scripts/a.py",
        "data/in.csv",
        "shared/more.md",
        "shared/linked.md",
        "tools/a.py",
        "README.md",
    ):
        repo.write(name, "1")
    repo.link("skills/greet/linked.md", "../../shared/linked.md")
    repo.configure(SETTINGS)
    return repo.commit()


@pytest.fixture
def would_run(cli, repo, base):
    def call(*flags):
        cases = json.loads(cli("list", repo.path, "--json", "--base", base, *flags).out)["cases"]
        return sorted({each["id"].partition("/")[0] for each in cases})

    return call


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize(
    "file",
    ["skills/greet/scripts/a.py", "data/in.csv", "shared/rules.md", "shared/more.md", "shared/linked.md", "tools/a.py"],
)
def test_a_change_to_any_file_that_a_skill_uses_runs_that_skill_alone(repo, would_run, file, deleted):
    repo.write(file, "2")
    if deleted:
        (repo.path / file).unlink()
    assert would_run() == ["greet"]


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("See [the tone][t].\n\n[t]: tone.md 'Tone'", "shared/tone.md"),
        ("[unused]:\n  </docs/house style.md#top>", "docs/house style.md"),
        ("[Tone](../shared/tone_(new).md)", "shared/tone_(new).md"),
        ("[Tone]( tone\\_a&amp;b.md )", "shared/tone_a&b.md"),
        ("[![Logo](logo.png?raw=1)](https://example.com)", "shared/logo.png"),
        ("```\n[Tone](tone.md)\n```\n\n[other]: x", "shared/tone.md"),
        ("<details>\n[Tone](tone.md 'unclosed\n</details>", "shared/tone.md"),
        ("Run `python ../bin/tone.py`.", "bin/tone.py"),
    ],
)
def test_a_link_counts_however_it_is_written(repo, cli, base, text, file):
    repo.write("shared/rules.md", text)
    repo.write(file, "1")
    before = repo.commit()
    repo.write(file, "2")

    listing = json.loads(cli("list", repo.path, "--json", "--base", before).out)

    assert [each["id"] for each in listing["cases"]] == ["greet/1"]


@pytest.mark.parametrize(
    ("more", "skills"),
    [
        ("# a comment", []),
        ("image = 'other'", ["greet"]),
        ("[agent]\nmodel = 'openai:other'", ["greet", "other"]),
        ("[sandbox]\nsetup = 'true'", ["greet", "other"]),
        ("[gate]\ntrials = 2", ["greet", "other"]),
    ],
)
def test_effective_settings_count(repo, would_run, more, skills):
    repo.configure(SETTINGS + more)
    assert would_run() == skills


def test_in_doubt_everything_runs(repo, would_run):
    assert would_run("--all") == would_run("--base", "no-such-ref") == ["greet", "other"]
    assert would_run("--only", "other") == ["other"]
    repo.write(".github/workflows/gate.yml", "jobs: {a: {steps: [{uses: acme/mergejudge@v1}]}}")
    assert would_run() == ["greet", "other"]


def test_a_change_that_touches_no_skill_is_green_and_says_what_was_skipped(repo, models, run, base):
    repo.write("README.md", "2")
    ran = run("--base", base, keys=())
    assert (ran.verdict, ran.outcomes, models.calls) == (GREEN, {"scope:unaffected": "PASS"}, [])
    for shown in (ran.out, ran.text("summary.md")):
        assert "Skipped 2 cases, of greet, other: the change touches none of their files" in shown


def test_checks_and_the_backstop_always_run(repo, run):
    repo.skill(case("Says hello"))
    repo.check("There is a salutation")
    repo.backstop("true")
    ran = run("--base", repo.commit())
    assert ran.outcomes == {"scope:unaffected": "PASS", "check/holds": "TOLERATED", "backstop/tests": "PASS"}


def test_a_problem_that_the_change_does_not_affect_is_a_warning(repo, run, base):
    repo.write("skills/other/evals/evals.json", "{")
    broken = repo.commit()
    repo.write("skills/greet/scripts/a.py", "2")
    ran = run("--base", broken)
    assert (ran.verdict, "not caused by this change: skills/other/evals/evals.json" in ran.out) == (
        GREEN,
        True,
    )
    repo.write("skills/other/notes.md", "Edited.")
    assert run("--base", broken).verdict == GAP
    repo.write("skills/other/evals/evals.json", "[")
    assert run("--base", broken).verdict == INCOMPLETE


def test_a_new_description_runs_only_the_trigger_evals_of_other_skills(repo, run):
    repo.skill(case("Says goodbye"), case("Says hello", id=2, files=["missing.csv"]), query("Weather today", False))
    base = repo.commit()
    repo.skill(case("Says hello"), at="skills/other")
    assert run("--base", base).outcomes == {"greet/weather": "PASS", "other/1": "PASS"}


def test_a_case_that_cannot_run_holds_back_only_a_change_to_its_own_skill(repo, run):
    cases = [case("Says hello"), case("Says hello", id=2, files=["missing.csv"])]
    repo.skill(*cases, body="See [the guide](../../guide.md).")
    repo.write("guide.md", "1")
    base = repo.commit()
    repo.write("guide.md", "2")
    assert run("--base", base).outcomes == {"greet/1": "PASS"}
    repo.skill(*cases)
    assert run("--base", base).verdict == GAP


def test_in_strict_mode_a_new_case_is_not_blamed_for_an_old_failure(repo, run):
    repo.skill(case("Says goodbye"))
    repo.configure("[gate]\nmode = 'strict'")
    base = repo.commit()
    repo.skill(case("Says goodbye"), case("Says hello", id=2, prompt="Wave."))
    assert run("--base", base).outcomes == {"greet/1": "TOLERATED", "greet/2": "PASS"}
    assert run("--base", base, "--all").verdict == FAILED


def test_a_copy_of_a_skill_comes_and_goes_without_touching_the_original(repo, run):
    repo.skill(case("Says hello"))
    repo.write("skills/greet/scripts/a.test.js", "it('greets', () => {})")
    base = repo.commit()
    shutil.copytree(repo.path / "skills", repo.path / ".agents/skills")
    assert run("--base", base).outcomes == {".agents/skills/greet/1": "PASS"}
    with_copy = repo.commit()
    shutil.rmtree(repo.path / ".agents")
    assert run("--base", with_copy).verdict == GREEN


def test_a_deleted_input_is_a_gap_and_not_a_skip(repo, run, base):
    (repo.path / "data/in.csv").unlink()
    assert run("--base", base).verdict[:2] == GAP


@pytest.mark.parametrize(
    ("settings", "file"),
    [
        ("[agent]\ncommand = 'sh /checkout/bin/agent'", "bin/agent"),
        ("[skills.greet]\ndepends_on = ['lib/**']", "vendor/lib/a.txt"),
    ],
)
def test_a_script_with_no_ending_and_a_file_behind_a_link_count(repo, cli, settings, file):
    repo.skill(case("a"))
    repo.write(file, "1")
    repo.link("lib", "vendor/lib")
    repo.configure(settings)
    base = repo.commit()
    repo.write(file, "2")
    assert list(json.loads(cli("list", repo.path, "--json", "--base", base).out)["affected"]) == ["greet"]


@pytest.mark.parametrize(
    ("glob", "message"), [("../lib/**", "cannot contain '..'"), ("lbi/**", "matches no file: lbi/**")]
)
def test_a_dependency_that_can_match_nothing_is_named(repo, cli, glob, message):
    repo.skill(case("a"))
    repo.configure(f"[skills.greet]\ndepends_on = ['{glob}']")
    assert message in cli("list", repo.path).out
