"""No command changes the user's files, index, refs or git configuration unless asked to."""

import os
import subprocess
from contextlib import contextmanager
from fnmatch import fnmatch

import pytest

from mergejudge.cli.app import COMMANDS
from tests.fakes.github import FakeGitHub, person
from tests.fakes.models import any_judge
from tests.laws.draws import Subject, dealt, draw
from tests.laws.edits import CONFIG, WORKFLOW
from tests.laws.kinds import QUICK_KINDS
from tests.support import FAILED, Repo, clean_env, wait_until

# The files that a command is there to add.
ASKED_FOR = {
    "init": [CONFIG, WORKFLOW],
    "author": ["eval_checks/greets.yaml"],
    "loop": ["skills/add-workspace/*"],
}
AUTHORED = '{"checks": [{"id": "greets", "description": "It greets", "instructions": "Look."}]}'


@contextmanager
def in_a_terminal(world):
    yield {}


@contextmanager
def in_a_pre_commit_hook(world):
    with _hook(world, "pre-commit", "commit", "--all", "--message=Work") as variables:
        assert variables["GIT_INDEX_FILE"].endswith(".lock")
        yield variables


@contextmanager
def in_a_pre_push_hook_of_a_linked_worktree(world):
    with _hook(world, "pre-push", "push", world.folder / "remote", "HEAD") as variables:
        assert "worktrees" in variables["GIT_DIR"]
        yield variables


@contextmanager
def with_the_repository_named_by_variables(world):
    yield {"GIT_DIR": str(world.repo.path / ".git"), "GIT_WORK_TREE": str(world.repo.path)}


SITUATIONS = [
    in_a_terminal,
    in_a_pre_commit_hook,
    in_a_pre_push_hook_of_a_linked_worktree,
    with_the_repository_named_by_variables,
]


@contextmanager
def _hook(world, name, *args):
    """Holds git inside a real hook, and gives the variables that the hook has."""
    saved = world.folder / "hook-variables"
    hook = world.folder / "shop/.git/hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nenv >{saved}-; mv {saved}- {saved}\nwhile [ -e {saved} ]; do sleep 0.1; done\nfalse\n")
    hook.chmod(0o755)
    with subprocess.Popen(["git", *args], cwd=world.repo.path, env=clean_env(world.home), stderr=subprocess.DEVNULL):
        try:
            wait_until(saved.exists)
            yield dict(line.split("=", 1) for line in saved.read_text().splitlines() if line.startswith("GIT_"))
        finally:
            saved.unlink(missing_ok=True)


def _work_in_progress(world, *, linked):
    """A commit on the branch, a stash, and files that are staged, edited, untracked, ignored or merely touched."""
    repo = world.repo
    (world.home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    Repo(world.folder / "remote").git("init", "-q", "--bare")
    if linked:
        repo = world.repo = Repo(world.folder / "linked")
        repo.git("-C", world.folder / "shop", "worktree", "add", "-q", "-b", "linked", repo.path)
    repo.write("committed.txt", "Only on the branch.\n")
    repo.commit()
    repo.write("committed.txt", "Stashed.\n")
    repo.git("stash", "-q")
    repo.write("staged.txt", "Staged.\n")
    repo.git("add", "staged.txt")
    repo.write("staged.txt", "Staged, and edited since.\n")
    repo.write("untracked.txt", "Untracked.\n")
    repo.write(".env", "Ignored.\n")
    world.apply(world.kind.fault.edits)
    os.utime(repo.path / "README.md", (1e9, 1e9))  # git status and git diff would write the index to note this


def _calls(world, github):
    """Each command with its arguments, its variables, and the exit codes with which it has done its work."""
    run, local = world.folder / "run", ["--sandbox", "local"]
    github.origin = world.repo
    head = world.repo.git("rev-parse", "HEAD")
    pull = github.add_pull(head, world.base)
    job = world.job_variables(github, "pull_request", {"pull_request": pull}, head)
    comment = github.add_comment("/mergejudge accept 0 Fine.", person("maintainer"))
    payload = {"issue": {"number": 7, "pull_request": {"url": "a"}}, "comment": comment}
    answering = world.job_variables(github, "issue_comment", payload, head)
    return {
        "list": (["--base", "main"], {}, [0]),
        "run": (["--base", "main", "--shard", "1/1", "--out", run, *local], {}, [1]),
        "verdict": ([run], {}, [1]),
        "report": ([run], {}, [0]),
        "merge": ([run, "--out", world.folder / "merged"], {}, [1]),
        "fetch": ([world.folder / "scratch"], job, [0]),
        "publish": ([run], job, [1]),
        "accept": ([], answering, [0]),
        "calibrate": (["--controls", "--only", "add"], {}, [0]),
        "demo": (["--model", "anthropic:claude-sonnet-5-5", "--out", world.folder / "demo"], {}, [0]),
        "loop": (["skills/add", *local], {}, [0]),
        "author": (["--goal", "Greet people."], {}, [0]),
        "init": ([], {}, [0]),
    }


def _state(world):
    """Every file of the repository, its .git and its worktrees, and the user's own git configuration."""
    found = [world.home / ".gitconfig", *(world.folder / "shop").rglob("*"), *(world.folder / "linked").rglob("*")]
    return {
        os.path.relpath(path, world.repo.path): (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in found
        if path.is_file()
    }


def subjects(number):
    return [
        Subject(f"{kind.name}; {situation.__name__}", (kind, situation))
        for situation, kind in dealt(SITUATIONS, QUICK_KINDS[::2] + QUICK_KINDS[1::2], number)
    ]


@pytest.mark.parametrize(("kind", "situation", "setting"), draw("untouched", subjects, event=["local"]))
def test_no_command_changes_what_it_was_not_asked_to(world, situation, setting):
    world.build()
    world.models.judge = lambda call: AUTHORED if call.authoring else any_judge(call)
    if setting["cache"] == "warm":
        assert world.cli("run", "--sandbox", "local", "--out", world.folder / "warming").code == 0
    _work_in_progress(world, linked="worktree" in situation.__name__)

    with FakeGitHub() as github, situation(world) as variables:
        calls = _calls(world, github)
        assert calls.keys() == COMMANDS.keys(), "a new command joins this law"
        for name, (args, job, codes) in calls.items():
            before = _state(world)
            ran = world.cli(name, *args, env=variables | job)
            after = _state(world)

            changed = {path for path in before | after if before.get(path) != after.get(path)}
            added = changed - before.keys()
            asked_for = {path for path in added if any(fnmatch(path, each) for each in ASKED_FOR.get(name, ()))}
            assert changed == asked_for, name
            assert ran.code in codes, f"{name}: {ran.out}{ran.err}"

    ran.folder = world.folder / "run"
    assert ran.verdict[:2] == FAILED, "the gate must see the fault that is not committed"
