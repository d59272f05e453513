"""A run reads one snapshot of the user's files, and writes nothing to their repository."""

import os
import shlex
import shutil
import time

import pytest

from tests.fakes.models import Say
from tests.support import COMMAND, FAILED, GAP, GREEN, WEAKENED, Repo, case

PASSES = "echo '1 passed in 1s'"
JOB = {"GITHUB_ACTIONS": "true"}


def gate_in_hook(repo, name, tmp_path):
    command = shlex.join([*COMMAND, "run", "--base", "main", "--sandbox", "local", "--out", str(tmp_path / "run")])
    hook = repo.write(f".git/hooks/{name}", f"#!/bin/sh\nexec {command} >&2\n")
    hook.chmod(0o755)


def test_a_commit_through_a_pre_commit_hook_holds_the_users_work(repo, tmp_path):
    repo.backstop(PASSES)
    repo.write("notes.txt", "old")
    repo.commit()
    repo.git("checkout", "-qb", "work")
    repo.write("feature.txt", "feature")
    repo.commit()
    gate_in_hook(repo, "pre-commit", tmp_path)
    repo.write("notes.txt", "new")
    repo.git("commit", "-qam", "Edit")
    assert (repo.git("show", "HEAD:notes.txt"), repo.git("show", "HEAD:feature.txt")) == ("new", "feature")
    assert (repo.git("status", "--porcelain"), "GREEN" in (tmp_path / "run/verdict.json").read_text()) == ("", True)


def test_a_pre_push_hook_in_a_linked_worktree_leaves_the_configuration_alone(repo, tmp_path):
    repo.backstop(PASSES)
    repo.commit()
    repo.git("init", "-q", "--bare", tmp_path / "remote")
    repo.git("worktree", "add", "-qb", "work", tmp_path / "linked")
    gate_in_hook(repo, "pre-push", tmp_path)
    before = (repo.path / ".git/config").read_text()
    repo.git("-C", tmp_path / "linked", "push", "-q", tmp_path / "remote", "work")
    assert ((repo.path / ".git/config").read_text(), (tmp_path / "run/verdict.json").exists()) == (before, True)


def test_gitignore_holds_without_git(repo, run):
    repo.backstop(f"cat .env api/key.pem api/public.pem || true; {PASSES}")
    repo.write(".gitignore", "\\\n.env\n*.pem")
    repo.write("api/.gitignore", "!public.pem")
    for name in (".env", "api/key.pem", "api/public.pem"):
        repo.write(name, f"content of {name}\n")
    log = run().text("backstop/tests/output.log")
    assert [line for line in log.splitlines() if "content" in line] == ["content of api/public.pem"]


@pytest.mark.parametrize("damaged", ["HEAD", "index"])
def test_a_repository_that_git_cannot_open_is_an_error(repo, run, damaged):
    repo.backstop(PASSES)
    repo.commit()
    repo.write(f".git/{damaged}", "garbage")
    ran = run()
    assert (ran.code, "git cannot" in ran.err, ran.folder.exists()) == (2, True, False)


def test_a_job_judges_and_copies_only_the_commit(repo, models, run):
    repo.check("There is a salutation")
    repo.backstop(f"cat .npmrc salutation.txt gha-creds-1.json || true; {PASSES}")
    repo.write(".npmrc", "fund=false\n")
    base = repo.commit()
    repo.write("salutation.txt", "a salutation\n")
    repo.commit()
    repo.write("gha-creds-1.json", "private-key")
    repo.write(".npmrc", "token=private-token")
    ran = run("--base", base, env=JOB)
    seen = "".join(call.sent for call in models.calls) + ran.text("backstop/tests/output.log")
    assert (ran.verdict, "private" in seen, "fund=false" in seen) == (GREEN, False, True)


def test_a_job_takes_filtered_files_and_submodules_from_its_checkout(repo, run):
    (inner := Repo(repo.path / "app/vendor")).write("lib.txt", "library")
    inner.commit()
    inner.write("creds.json", "private")
    repo.write(".gitattributes", "*.bin filter=lfs")
    repo.write("app/model.bin", "pointer")
    script = f"grep weights model.bin; grep library vendor/lib.txt; test ! -e vendor/creds.json; {PASSES}"
    repo.write("app/mergejudge.toml", f'[[backstop]]\nrun = "{script}"')
    repo.commit()
    repo.write("app/model.bin", "weights")
    assert run(path=repo.path / "app", env=JOB).verdict == GREEN


def test_a_fix_that_is_saved_during_a_run_and_undone_is_not_green_from_the_cache(repo, models, run):
    repo.skill(case("Says hello", files=["evals/greeting.txt"]))
    greeting = repo.write("skills/greet/evals/greeting.txt", "broken")

    def agent(call):
        if call.tool_results:
            return call.tool_results[0]
        greeting.write_text("hello")
        return Say(tools=[("bash", {"command": "cat evals/greeting.txt"})])

    models.agent = agent
    assert run("--cache", "--no-fix").verdict == FAILED
    greeting.write_text("broken")
    assert run("--cache", "--no-fix").verdict == FAILED


def test_a_folder_that_became_a_link_is_not_written_through(repo, run, tmp_path):
    repo.backstop(PASSES)
    repo.write("data/a.txt", "kept")
    repo.commit()
    (repo.path / "data").rename(tmp_path / "elsewhere")
    repo.link("data", tmp_path / "elsewhere")
    assert (run().verdict, (tmp_path / "elsewhere/a.txt").read_text()) == (GREEN, "kept")


@pytest.mark.parametrize("is_committed", [False, True])
def test_our_own_output_is_never_input(repo, cli, models, run, is_committed):
    repo.skill(case("Says hello"))
    repo.write("skills/greet/tests/test_greet.py", "def test_it(): pass")
    repo.backstop("python -m pytest")
    repo.commit()
    made = "mkdir eval_checks; echo 'id: [' >eval_checks/a.yaml; echo 'def test_no(): 1/0' >test_made.py"
    models.agent = lambda call: "hello" if call.tool_results else Say(tools=[("bash", {"command": made})])
    assert cli("loop", repo.path / "skills/greet", "--sandbox", "local", env=models.env("anthropic")).code == 0
    assert run("--out", repo.path / "run1").code == 0
    if is_committed:
        repo.commit()
    assert run().outcomes == {"greet/1": "PASS", "backstop/tests": "PASS"}


@pytest.mark.parametrize("kind", ["blobless", "sha256", "sparse"])
def test_the_base_can_be_read_in_any_kind_of_clone(repo, run, tmp_path, kind):
    repo.git("init", "-q", "-b", "main", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.skill(case("Says hello"), body="Before.")
    repo.write("tests/test_left_out.py", "def test_it(): pass" * (kind == "sparse"))
    repo.backstop(PASSES)
    repo.commit()
    repo.skill(case("Says hello"), body="After.")
    repo.commit()
    options = {"blobless": ["--filter=blob:none"], "sparse": ["--filter=blob:none", "--sparse"]}.get(kind, [])
    repo.git("clone", "-q", *options, f"file://{repo.path}", clone := tmp_path / "clone")
    if kind == "sparse":
        repo.git("-C", clone, "sparse-checkout", "set", "skills")
    ran = run("--base", "HEAD~", path=clone)
    assert (ran.verdict, ran.json("qa/semantic-eval-manifest.json")["affected"]) == (
        GREEN,
        {"greet": "skills/greet/SKILL.md changed"},
    )


def test_a_change_outside_a_sparse_checkout_is_a_gap(repo, run):
    repo.backstop(PASSES)
    repo.write("lib/a.py", "1")
    base = repo.commit()
    repo.write("lib/a.py", "2")
    repo.commit()
    repo.git("sparse-checkout", "set", "tests")
    ran = run("--base", base, env=JOB)
    assert (ran.verdict, "lib/a.py" in ran.reason) == (GAP, True)


@pytest.mark.parametrize("place", ["a clone", "a work tree", "an overlooked edit", "an ignored root", "no git"])
def test_private_files_beside_the_change_are_not_read(repo, run, place):
    script = f"cat .env settings.ini other/.env || true; {PASSES}"
    repo.backstop(script)
    repo.write(".gitignore", ".env\napp/")
    repo.write("settings.ini", "token=")
    root = repo.path / "app" if place in ("an ignored root", "no git") else repo.path
    repo.write("app/mergejudge.toml", (repo.path / "mergejudge.toml").read_text())
    repo.write("app/.env", "private")
    if place != "no git":
        repo.commit()
    if place == "an overlooked edit":
        repo.git("update-index", "--skip-worktree", "settings.ini")
        repo.write("settings.ini", "token=private")
    elif place in ("a clone", "a work tree"):
        repo.git(*(["init", "-q"] if place == "a clone" else ["worktree", "add", "-q"]), "other")
        repo.write("other/.env", "private")
        repo.write("other/eval_checks/unfinished.yaml", "id: [")
    ran = run(path=root)
    assert (ran.verdict, "private" in ran.text("backstop/tests/output.log")) == (GREEN, False)


def test_converted_line_endings_are_no_change(repo, run):
    repo.skill(case("Says goodbye"))
    old = time.time() - 60  # git compares the content of a file that is as new as its index
    for file in repo.path.rglob("*"):
        os.utime(file, (old, old))
    base = repo.commit()
    repo.git("config", "core.autocrlf", "true")
    assert run("--base", base).outcomes == {"scope:unaffected": "PASS"}


def test_what_a_merge_under_way_brings_from_the_base_is_not_the_authors(repo, run):
    repo.backstop(PASSES)
    repo.write("tests/test_old.py", "def test_old(): pass")
    repo.commit()
    repo.git("branch", "work")
    repo.git("rm", "-q", "tests/test_old.py")
    repo.commit()
    repo.git("checkout", "-q", "work")
    repo.write("feature.txt", "feature")
    repo.commit()
    repo.git("merge", "-q", "--no-commit", "main")
    assert run("--base", "main").verdict == GREEN


def test_a_submodule_cannot_be_removed_unseen(repo, run):
    (inner := Repo(repo.path / "vendor")).skill(case("Says hello"))
    inner.commit()
    repo.backstop(PASSES)
    base = repo.commit()
    shutil.rmtree(inner.path)
    repo.commit()
    assert run("--base", base).verdict == WEAKENED
