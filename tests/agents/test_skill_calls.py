"""Claude Code's events, as claude-agent-sdk 0.2.205 prints them. test_programs.py runs the program itself."""

import json
import os

import pytest

from tests.support import BLOCKED, GREEN, case, query

ERROR = 'Shell command failed for pattern "!`git branch`": [stderr]\nfatal: not a git repository'
END = {"type": "result", "subtype": "success", "is_error": False}


def skill_call(number, name, result):
    call = {"type": "tool_use", "id": f"use-{number}", "name": "Skill", "input": {"skill": name}}
    answer = {"type": "tool_result", "tool_use_id": f"use-{number}", **result}
    return [{"type": "assistant", "message": {"content": [call]}}, {"type": "user", "message": {"content": [answer]}}]


@pytest.fixture
def play(run, tmp_path):
    def call(*events):
        program = tmp_path / "bin/claude"
        program.parent.mkdir()
        program.write_text("\n".join(["#!/bin/sh", "cat <<'END'", *map(json.dumps, [*events, END]), "END\n"]))
        program.chmod(0o755)
        return run("--agent", "claude", env={"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"})

    return call


@pytest.mark.parametrize("asked", [query("Salute my aunt"), query("Add these", should=False), case("Says hello")])
def test_a_skill_that_fails_to_load_is_blocked_with_the_error(repo, play, asked):
    repo.skill(asked)

    ran = play(*skill_call(1, "greet", {"content": ERROR, "is_error": True}))

    assert (ran.verdict, "recall 100%" in ran.out) == (BLOCKED, False)
    assert "claude could not load greet: Shell command failed" in ran.reason


def test_a_skill_that_the_user_names_and_that_fails_to_load_is_blocked(repo, play):
    repo.skill(query("/greet my aunt"))
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": ERROR}]}

    ran = play({"type": "assistant", "message": message, "local_command_source": f"<local-command-stderr>{ERROR}"})

    assert (ran.verdict, "Shell command failed" in ran.reason) == (BLOCKED, True)


def test_a_wrong_name_blocks_nothing_once_the_skill_is_loaded(repo, play):
    repo.skill(query("Salute my aunt"))
    unknown = {"content": "<tool_use_error>Unknown skill</tool_use_error>", "is_error": True}

    ran = play(
        *skill_call(1, "salute", unknown),
        *skill_call(2, "plugin:greet", unknown),
        *skill_call(3, "greet", {"content": "Launching skill: greet"}),
    )

    assert ran.verdict == GREEN
