import pytest
import yaml

from tests.fakes.engine import FakeEngine


@pytest.fixture
def fake_engine():
    with FakeEngine() as engine:
        yield engine


@pytest.fixture
def build(repo, run, fake_engine):
    """Runs a scenario whose one service is built from this Dockerfile."""

    def call(dockerfile, *args, env=None, services=None, **fields):
        repo.write("web/Dockerfile", dockerfile)
        web = {"build": {"context": "web", **fields}}
        repo.write("compose.yaml", yaml.safe_dump({"services": {"web": web, **(services or {})}}))
        repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\none,cli,Look")
        return run(*args, sandbox="docker", env=fake_engine.env | (env or {}))

    return call
