import itertools
import json
import re

import pytest

from tests.fakes.github import REPOSITORY, TOKEN
from tests.support import case


@pytest.fixture
def base(repo, github):
    repo.skill(case("Says hello", "Says world"))
    repo.backstop("true", "[gate]\nmode = 'strict'")  # the scripted agents fail on the base too
    github.origin = repo
    return repo.commit()


@pytest.fixture
def push(repo, github, base):
    """Commits what was written as the new head of pull request 7."""
    repo.git("checkout", "-q", "-b", "topic")
    return lambda **details: github.add_pull(repo.commit(), base, **details)["head"]["sha"]


@pytest.fixture
def head(push):
    return push()


@pytest.fixture
def job(cli, github, tmp_path):
    """A command in a workflow's job. The default event is about pull request 7. `inputs` are the action's."""
    numbers = itertools.count(100)

    def call(*args, on="pull_request", event=None, inputs=None, **env):
        folder = tmp_path / f"job-{(number := next(numbers))}"
        folder.mkdir()
        payload = {"pull_request": github.pulls[7]} if event is None else event
        (folder / "event.json").write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        (folder / "outputs").touch()
        variables = {
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_SHA": "e" * 40,
            "GITHUB_RUN_ID": str(number),
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/.github/workflows/gate.yml@refs/heads/main",
            "GITHUB_EVENT_NAME": on,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_OUTPUT": str(folder / "outputs"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }
        for name, value in (inputs or {}).items():
            variables[f"MERGEJUDGE_INPUT_{name.upper().replace('-', '_')}"] = str(value)
        ran = cli(*args, env=variables | env)
        ran.folder = folder
        ran.outputs = {
            name: value for name, _, value in re.findall(r"(.+)<<(\w+)\n((?s:.*?))\n\2\n", ran.text("outputs"))
        }
        return ran

    return call


@pytest.fixture
def publish(job):
    return lambda ran, *flags, **options: job("publish", ran.folder, *flags, **options)
