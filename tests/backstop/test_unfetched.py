"""What a checkout did not fetch, a submodule or a Git LFS file, is neither passed unread nor blamed on the change."""

import hashlib

import pytest

from tests.fakes.models import results
from tests.support import BLOCKED, FAILED, GAP, GREEN, Repo, case

PASSES = "echo '1 passed in 1s'"
ONE_FAILS = "echo '1 failed, 1 passed in 1s'; false"
JOB = {"GITHUB_ACTIONS": "true"}
EVERYWHERE = pytest.mark.parametrize("env", [{}, JOB], ids=["locally", "in-a-job"])


def pointer(content="large"):
    oid = hashlib.sha256(content.encode()).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"


def submodule(repo, path, url="../library.git", commit="1" * 40):
    """As a clone without --recurse-submodules leaves it."""
    repo.commit()
    (repo.path / path).mkdir(parents=True, exist_ok=True)
    repo.write(".gitmodules", f'[submodule "one"]\npath = {path}\nurl = {url}\n')
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return repo.commit()


@EVERYWHERE
@pytest.mark.parametrize("with_base", [False, True])
def test_skills_in_a_submodule_that_is_not_checked_out_are_a_gap(repo, run, env, with_base):
    repo.backstop(PASSES)
    base = submodule(repo, ".claude/skills")
    repo.write("README.md", "More.")
    repo.commit()
    ran = run(*["--base", base] * with_base, env=env)
    assert ran.verdict == GAP
    assert "the submodule .claude/skills is not checked out" in ran.reason
    assert "submodules: recursive" in ran.text("summary.md")


@pytest.mark.parametrize(
    ("path", "url", "prepare"),
    [
        ("vendor/lib", "../team-skills.git", lambda repo: None),
        ("eval_checks", "../lib", lambda repo: None),
        ("vendor/lib", "../lib", lambda repo: repo.link(".claude/skills/greet", "../../vendor/lib/greet")),
        (
            "vendor/lib",
            "../lib",
            lambda repo: repo.write(".claude-plugin/marketplace.json", {"source": "./vendor/lib"}),
        ),
        ("vendor/lib", "../lib", lambda repo: repo.backstop(PASSES, "[discovery]\ninclude = ['vendor/lib/a/*.json']")),
    ],
)
def test_other_signs_of_skills_or_checks_in_one(repo, run, path, url, prepare):
    repo.backstop(PASSES)
    prepare(repo)
    base = submodule(repo, path, url)
    repo.write("README.md", "More.")
    ran = run("--base", base)
    assert (ran.verdict, f"the submodule {path} is not checked out" in ran.reason) == (GAP, True)


def test_a_run_of_everything_guesses_nothing_from_a_name(repo, run, listed):
    repo.backstop(PASSES)
    base = submodule(repo, "shared")
    assert (run().verdict, run("--base", base, "--all").verdict) == (GAP, GAP)
    assert "the submodule shared is not checked out" in listed()["problems"][0]["message"]

    repo.backstop(PASSES, "[discovery]\nexclude = ['shared/']")
    assert run().verdict == GREEN


@pytest.mark.parametrize("flags", [[], ["--check-dir", "lib/rules"]])
def test_with_nothing_else_to_run_any_submodule_is_named(repo, run, flags):
    submodule(repo, "lib")
    ran = run(*flags)
    assert (ran.verdict, "the submodule lib is not checked out" in ran.reason) == (GAP, True)


@EVERYWHERE
def test_one_inside_a_submodule_that_is_checked_out_counts_too(repo, run, env):
    submodule(Repo(repo.path / "app/vendor"), "skills")
    repo.write("app/mergejudge.toml", f'[[backstop]]\nrun = "{PASSES}"')
    repo.commit()
    assert "the submodule vendor/skills is not checked out" in run(path=repo.path / "app", env=env).reason


@EVERYWHERE
@pytest.mark.parametrize(
    ("path", "more"), [("vendor/lib", ""), ("skills/old", "[discovery]\nexclude = ['skills/old/']")]
)
def test_an_unrelated_or_excluded_one_is_a_gap_only_when_it_is_added_or_moved(repo, run, env, path, more):
    repo.backstop(PASSES, more)
    without, base = repo.commit(), submodule(repo, path)
    repo.write("README.md", "More.")
    repo.commit()
    assert (run("--base", base, env=env).verdict, run("--base", without, env=env).verdict) == (GREEN, GAP)

    submodule(repo, path, commit="2" * 40)
    ran = run("--base", base, env=env)
    assert (ran.verdict, f"updates a submodule that cannot be read, since the submodule {path} is" in ran.reason) == (
        GAP,
        True,
    )


def test_an_acceptance_does_not_outlast_a_move(repo, run):
    repo.backstop(PASSES)
    subjects = []
    for commit in ("1" * 40, "2" * 40):
        submodule(repo, "skills", commit=commit)
        subjects.append(run().json("qa/semantic-eval-manifest.json")["subjects"])
    assert subjects[0] != subjects[1]


def test_one_that_is_replaced_by_plain_files_weakens_the_gate(repo, run):
    repo.backstop(PASSES)
    base = submodule(repo, "lib")
    repo.git("rm", "-q", "--cached", "lib")
    repo.write("lib/README.md", "What is left of it.")
    repo.commit()
    assert "the submodule lib, which may hold skills or tests, was removed" in run("--base", base).reason


@pytest.mark.parametrize(
    ("path", "prepare"),
    [
        ("data", lambda repo: repo.skill(case("Says hello", files=["data/names.csv"]))),
        ("data/more", lambda repo: (repo.skill(case("Says hello", files=["data"])), repo.write("data/a.csv", "a"))),
        ("lib", lambda repo: repo.skill(case("Says hello"), body="Follow [the guide](../../lib/guide.md).")),
        ("lib", lambda repo: (repo.skill(case("Says hello")), repo.link("skills/greet/scripts", "../../lib/bin"))),
        ("skills/greet/lib", lambda repo: repo.skill(case("Says hello"))),
        ("lib", lambda repo: repo.check("It is tidy", target_paths=["lib/a.py"])),
        ("lib", lambda repo: repo.check("It is tidy", type="deterministic", script_path="../lib/check.py")),
        ("lib", lambda repo: repo.write("compose.yaml", "services: {web: {build: lib}}")),
    ],
)
def test_a_case_that_needs_its_files_is_a_gap_that_names_it(repo, run, models, path, prepare):
    prepare(repo)
    if (repo.path / "compose.yaml").exists():
        repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\none,cli,Look")
    submodule(repo, path)
    ran = run()
    assert (ran.verdict, models.calls) == (GAP, [])
    assert all(f"the submodule {path} is not checked out" in step["reason"] for step in ran.steps.values())


@EVERYWHERE
@pytest.mark.parametrize("file", ["evals/names.csv", "assets/template.docx", "SKILL.md", "evals/evals.json"])
def test_a_pointer_among_a_skills_files_is_blocked(repo, run, models, env, file):
    repo.skill(case("Says hello", files=["evals/names.csv"]))
    repo.write("skills/greet/evals/names.csv", "Ada")
    repo.write(".gitattributes", f"**/{file} filter=lfs")
    repo.write(f"skills/greet/{file}", pointer())
    repo.commit()
    ran = run(env=env)
    assert (ran.verdict, models.calls) == (BLOCKED, [])
    assert f"{file} is a Git LFS pointer" in ran.reason
    assert "lfs: true" in ran.reason


@pytest.mark.parametrize("file", ["mergejudge.toml", "eval_checks/tidy.yaml", "skills/greet/evals/cases.jsonl"])
def test_a_pointer_in_place_of_settings_or_cases_is_blocked(repo, run, file):
    repo.skill(case("Says hello"))
    repo.write(file, pointer())
    ran = run()
    assert (ran.verdict, f"{file} is a Git LFS pointer" in ran.reason) == (BLOCKED, True)


def test_a_new_pointer_in_a_skill_does_not_open_the_gate_that_fails_only_on_red(repo, run):
    repo.skill(case("Says hello"))
    base = repo.commit()
    repo.write("skills/greet/logo.png", pointer())
    ran = run("--base", base, "--fail-on", "red")
    assert (ran.code, ran.verdict) == (3, (*BLOCKED, "RUBRIC_CHANGED"))


def test_a_pointer_that_no_case_uses_blocks_nothing(repo, run):
    repo.skill(case("Says hello", files=[{"path": "sample.bin", "content": pointer()}]))
    repo.write("skills/greet/evals/unused.png", pointer())
    repo.write("docs/logo.png", pointer())
    assert run().verdict == GREEN


@pytest.mark.parametrize(
    ("target", "file", "fields", "verdict"),
    [
        ("docs/logo.png", "docs/logo.png", {}, BLOCKED),
        ("docs", "docs/prices.csv", {}, BLOCKED),
        ("docs/logo.png", "docs/logo.png", {"type": "deterministic", "script": "pass"}, BLOCKED),
        ("docs", "docs/logo.png", {"type": "deterministic", "script": "pass"}, GREEN),
        ("", "logo.png", {"type": "deterministic", "script": "raise SystemExit('logo.png is no picture')"}, BLOCKED),
        ("", "logo.png", {"type": "deterministic", "script": "raise SystemExit('untidy')"}, FAILED),
    ],
)
def test_a_check_on_a_pointer_is_blocked(repo, run, target, file, fields, verdict):
    repo.check("It is tidy", target_paths=[target], **fields)
    repo.write(file, pointer())
    assert run().verdict == verdict


def test_a_judge_is_not_shown_a_changed_pointer_as_the_change(repo, run, models):
    repo.check("No price is negative")
    repo.write("prices.csv", pointer("old"))
    base = repo.commit()
    repo.write("prices.csv", pointer("new"))
    models.judge = lambda _: results(("pass", "size"))
    assert (run("--base", base).verdict, models.calls) == (BLOCKED, [])


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("cannot identify image tests/logo.png", BLOCKED),
        ("cannot read b'version https://git-lfs'", BLOCKED),
        ("no such file: ./lib/table.csv", BLOCKED),
        ("expected 2 in /usr/lib/old-logo.png", FAILED),
    ],
)
def test_tests_that_fail_on_what_is_lacking_are_blocked(repo, run, said, verdict):
    repo.backstop(f'echo "{said}"; {ONE_FAILS}', "[discovery]\nexclude = ['lib/']")
    repo.write("tests/logo.png", pointer())
    submodule(repo, "lib")
    ran = run()
    assert (ran.verdict, "actions/checkout" in ran.reason) == (verdict, verdict == BLOCKED)


@pytest.mark.parametrize(
    ("before", "edited", "verdict"),
    [("bad", "README.md", BLOCKED), ("good", "README.md", FAILED), ("good", "model.bin", BLOCKED)],
)
def test_the_base_tells_whether_a_failure_that_names_nothing_is_the_changes(repo, run, before, edited, verdict):
    repo.backstop(f"grep -q good state || {{ {ONE_FAILS}; }}")
    repo.write(".gitattributes", "*.bin filter=lfs")
    repo.write("model.bin", pointer())
    repo.write("state", before)
    base = repo.commit()
    repo.write("state", "bad")
    repo.write(edited, pointer("new") if edited.endswith(".bin") else "More.")
    repo.commit()
    ran = run("--base", base)
    assert (ran.verdict, "lfs: true" in ran.reason) == (verdict, verdict == BLOCKED)


def test_what_only_a_linked_page_refers_to_is_not_needed(repo, run):
    repo.skill(case("Says hello"), body="Greet warmly. See [the readme](../../README.md).")
    repo.write("README.md", "![logo](docs/logo.png) The tests are in [test](test).")
    repo.write("docs/logo.png", pointer())
    repo.write("test/a.bats", "true")
    base = submodule(repo, "test/bats")
    repo.write("skills/greet/notes.txt", "More.")
    assert run("--base", base).outcomes == {"greet/1": "PASS"}
