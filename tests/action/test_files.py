"""The action's own files, and its image."""

import json
import platform
import re
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from tests.fakes.github import TOKEN
from tests.fakes.server import Response, Server, require
from tests.support import IMAGE, PROJECT, clean_env

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())


class Releases(Server):
    assets = {}

    def handle(self, method, path, headers, body):
        require(path in self.assets, "Not Found", 404)
        if path.startswith("/api/"):
            require(headers.get("authorization") == f"Bearer {TOKEN}", "Rate limit exceeded", 403)
            require(("/commits/" in path) == headers["accept"].endswith(".sha"), "Another format is asked for", 406)
        return Response(200, self.assets[path])


@pytest.fixture
def prepare(home, tmp_path):
    """Its outputs. The stand-in for docker loads an image by printing it."""
    (docker := home / "docker").write_text('#!/bin/sh\nif [ "$1" = load ]; then cat; else echo built; fi\n')
    docker.chmod(0o755)
    (tmp_path / "pyproject.toml").write_text('[project]\nversion = "1.2.3"\n')

    def call(**variables):
        env = clean_env(home) | dict.fromkeys(("INPUT_AGENT_MODEL", "INPUT_JUDGE_MODEL", "ACTION_REF"), "")
        env |= {"PATH": f"{home}:{env['PATH']}", "GITHUB_OUTPUT": str(tmp_path / "outputs"), "GITHUB_TOKEN": TOKEN}
        env |= dict.fromkeys(("GITHUB_ACTION_PATH", "RUNNER_TEMP"), str(tmp_path))
        subprocess.run(["bash", PROJECT / "action/prepare.sh"], env=env | variables, check=True)
        return dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())

    return call


@pytest.mark.parametrize(
    ("variables", "release", "image"),
    [
        ({"ACTION_REF": "v1.2.3"}, {"immutable": False}, "sha256:123"),
        ({"ACTION_REF": "a" * 40}, {"immutable": True}, "sha256:123"),
        ({"ACTION_REF": "a" * 40}, {"immutable": False, "body": '"immutable": true'}, "built"),
        ({"ACTION_REF": "b" * 40}, {"immutable": True}, "built"),
        ({"ACTION_REF": "a" * 40, "GITHUB_TOKEN": ""}, {"immutable": True}, "built"),
        ({"ACTION_REF": "a" * 40, "INPUT_JUDGE_MODEL": "local:small"}, {"immutable": True}, "built"),
        ({"ACTION_REF": "main"}, {"immutable": True}, "built"),
    ],
)
def test_a_pinned_commit_gets_the_image_of_its_own_immutable_release(prepare, variables, release, image):
    with Releases() as releases:
        releases.assets = {
            "/api/repos/acme/gate/releases/tags/v1.2.3": release,
            "/api/repos/acme/gate/commits/tags/v1.2.3": b"a" * 40,
            f"/acme/gate/releases/download/v1.2.3/image-{platform.machine()}.tar.gz": b"Loaded image ID: sha256:123",
        }
        urls = {"GITHUB_SERVER_URL": releases.url, "GITHUB_API_URL": f"{releases.url}/api"}
        assert prepare(ACTION_REPOSITORY="acme/gate", **urls, **variables)["image"] == image


@pytest.mark.parametrize("name", ["ANTHROPIC_FOUNDRY_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"])
def test_a_clouds_key_switches_the_cache_on(prepare, name):
    assert ("cache-dir" in prepare(), "cache-dir" in prepare(**{name: "dummy"})) == (False, True)


def test_every_input_is_used_and_none_is_pasted_into_a_script():
    steps = ACTION["runs"]["steps"]
    assert set(re.findall(r"inputs\.([\w-]+)", json.dumps(steps))) == set(ACTION["inputs"])
    assert not [step for step in steps if "${{" in step.get("run", "")]


def test_every_workflow_that_we_show_runs_again_when_the_base_branch_is_changed(repo, cli):
    repo.commit()
    cli("init", repo.path)
    folders = [repo.path / ".github/workflows", PROJECT / ".github/workflows", PROJECT / "examples/workflows"]
    texts = [file.read_text() for folder in folders for file in folder.iterdir()]
    for page in [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]:
        texts += re.findall(r"```ya?ml\n(.*?)```", page.read_text(), re.S)
    triggers = [yaml.safe_load(text)[True] for text in texts if re.search(r"^on:", text, re.M)]
    on_pull_requests = [each for each in triggers if "pull_request" in each]
    assert len(on_pull_requests) >= 4
    for each in on_pull_requests:
        assert set(each["pull_request"]["types"]) >= {"opened", "synchronize", "reopened", "edited"}


@pytest.mark.parametrize(
    ("action", "attempt", "cancels"), [("synchronize", "1", True), ("synchronize", "2", False), ("edited", "1", False)]
)
def test_only_a_push_cancels_a_run(repo, cli, action, attempt, cancels):
    cli("init", repo.path)
    files = [repo.path / ".github/workflows/mergejudge.yml", *(PROJECT / "examples/workflows").iterdir()]
    github = SimpleNamespace(event_name="pull_request", event=SimpleNamespace(action=action), run_attempt=attempt)
    for file in files:
        [condition] = re.findall(r"cancel-in-progress: \$\{\{ (.*) \}\}", file.read_text())
        assert eval(condition.replace("&&", "and"), {"github": github}) == cancels


@pytest.mark.act
def test_the_workflows_that_we_ship_pass_the_linters(repo, cli, home):
    repo.commit()
    cli("init", repo.path, "--action", pinned := f"acme/mergejudge@{'a' * 40}")
    for file in (PROJECT / "examples/workflows").iterdir():
        repo.write(f".github/workflows/{file.name}", re.sub("mergejudge/mergejudge@.*", pinned, file.read_text()))
    for linter in (["actionlint"], ["zizmor", "--offline", ".github"]):
        done = subprocess.run(linter, cwd=repo.path, env=clean_env(home), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.act
@pytest.mark.engine
@pytest.mark.xdist_group("act")
@pytest.mark.slow
def test_a_released_image_is_used_for_its_tag_and_anything_else_is_built(home, tmp_path):
    env = clean_env(home)
    subprocess.run([PROJECT / ".ci/release-image", tmp_path], env=env | {"MERGEJUDGE_BASE_IMAGE": IMAGE}, check=True)
    [saved] = tmp_path.glob("image-*.tar.gz")
    (tmp_path / "Dockerfile").write_text(f'FROM {IMAGE}\nENTRYPOINT ["echo", "built here"]')
    (tmp_path / ".dockerignore").write_text("*")

    def version_of_the_image_for(ref):
        step = {"ACTION_REF": ref, "ACTION_REPOSITORY": "acme/mergejudge", "GITHUB_SERVER_URL": releases.url}
        step |= {"INPUT_AGENT_MODEL": "", "INPUT_JUDGE_MODEL": "", "GITHUB_OUTPUT": str(tmp_path / ref)}
        step |= dict.fromkeys(("GITHUB_ACTION_PATH", "RUNNER_TEMP"), str(tmp_path))
        subprocess.run(["bash", PROJECT / "action/prepare.sh"], env=env | step, check=True)
        image = re.search("image=(.*)", (tmp_path / ref).read_text())[1]
        return subprocess.check_output(["docker", "run", "--rm", image, "--version"], env=env, text=True)

    with Releases() as releases:
        releases.assets = {f"/acme/mergejudge/releases/download/v1.0.0/{saved.name}": saved.read_bytes()}
        assert version_of_the_image_for("v1.0.0").startswith("mergejudge ")
        assert version_of_the_image_for("v1.0.1").startswith("built here")
        assert version_of_the_image_for("main").startswith("built here")
