"""action.yml in a real workflow, under nektos/act, against the fake servers."""

import json
import re
import subprocess

import pytest
import yaml

from tests.fakes.github import REPOSITORY, TOKEN
from tests.fakes.models import KEY, Say
from tests.support import IMAGE, PROJECT, Repo, case, clean_env

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
UPLOAD = next(step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step)
# The real one needs GitHub's artifact service.
FAKE_UPLOAD = """
name: upload
description: Copies the folder to where the test looks.
inputs: {name: {}, path: {}, include-hidden-files: {}}
outputs: {artifact-url: {value: "https://example.com/artifact"}}
runs:
  using: composite
  steps: [{shell: bash, env: {FROM: "${{ inputs.path }}"}, run: 'cp -r "$FROM" "$RESULTS/uploaded"'}]
"""
WORKFLOW = """
on: pull_request
jobs:
  mergejudge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - id: gate
        uses: acme/mergejudge@v0
        with:
          anthropic-api-key: ${{ secrets.MODEL_KEY }}
          baseline: false
          max-fix-attempts: 1
      - if: always()
        env: {OUTPUTS: "${{ toJSON(steps.gate.outputs) }}"}
        run: echo "$OUTPUTS" > "$RESULTS/outputs.json"
"""


def test_every_input_is_used_and_none_is_pasted_into_a_script():
    steps = ACTION["runs"]["steps"]
    assert set(re.findall(r"inputs\.([\w-]+)", json.dumps(steps))) == set(ACTION["inputs"])
    assert not [step for step in steps if "${{" in step.get("run", "")]


def agent(call):
    """Answers from inside its sandbox, which must be a container of its own."""
    inspect = "test ! -e /opt/mergejudge && test -e /.dockerenv && tail -n 1 ~/.agents/skills/greet/SKILL.md"
    return call.tool_results[0] if call.tool_results else Say(tools=[("bash", {"command": inspect})])


@pytest.mark.act
@pytest.mark.engine
@pytest.mark.xdist_group("act")
@pytest.mark.parametrize(
    ("skill", "verdict", "conclusion"), [("hello", "GREEN", "success"), ("go away", "RED", "failure")]
)
def test_a_pull_request_gets_its_check_and_comment(repo, models, github, home, tmp_path, skill, verdict, conclusion):
    repo.skill(case("Says hello"), body=skill)
    repo.write("test_shop.py", "def test_total(): assert 1 + 1 == 2")
    repo.backstop("python3 -m pytest", f"[sandbox]\nimage = '{IMAGE}'")
    repo.write(".github/workflows/gate.yml", WORKFLOW)
    head = repo.commit()
    repo.git("remote", "add", "origin", f"{github.url}/{REPOSITORY}")
    models.agent = agent

    action, upload = Repo(tmp_path / "action"), Repo(tmp_path / "upload")
    upload.write("action.yml", FAKE_UPLOAD)
    parts = ["action", "action.yml", "Dockerfile", "README.md", "examples", "pyproject.toml", "requirements", "runner"]
    subprocess.run(["cp", "-r", ".dockerignore", *parts, action.path], cwd=PROJECT, check=True)
    event = {"number": 7, "pull_request": {"number": 7, "head": {"sha": head, "ref": "topic"}, "base": {"ref": "main"}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    variables = {
        "ANTHROPIC_BASE_URL": models.url,
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": REPOSITORY,
        "MERGEJUDGE_BASE_IMAGE": IMAGE,
        "RESULTS": tmp_path,
    }
    command = [
        *("act", "pull_request", "-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"),
        *("--eventpath", tmp_path / "event.json", "-s", f"GITHUB_TOKEN={TOKEN}", "-s", f"MODEL_KEY={KEY}"),
        *("--local-repository", f"acme/mergejudge@v0={action.path}", "--local-repository", f"{UPLOAD}={upload.path}"),
        *(f"--env={name}={value}" for name, value in variables.items()),
    ]
    env = clean_env(home) | {"ACT_DISABLE_VERSION_CHECK": "1"}
    done = subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True, timeout=1200)

    assert (done.returncode == 0) == (verdict == "GREEN"), done.stdout + done.stderr
    assert [(check["head_sha"], check["conclusion"]) for check in github.checks] == [(head, conclusion)], done.stdout
    [comment] = github.comments
    for shown in (f"mergejudge: {verdict}", skill, "1 passed, 0 failed", "https://example.com/artifact"):
        assert shown in comment["body"]
    assert ("Attempt 2" in comment["body"]) == (verdict == "RED")
    assert "**Control**" not in comment["body"]
    uploaded = json.loads((tmp_path / "uploaded/verdict.json").read_bytes())
    outputs = json.loads((tmp_path / "outputs.json").read_bytes())
    assert (outputs["verdict"], outputs["reason"]) == (verdict, uploaded["reason"])
    assert "mergejudge-" in outputs["run-dir"]
    assert models.refusals == github.refusals == []
