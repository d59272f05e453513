import itertools
import json
import os
import shutil
from functools import cache
from pathlib import Path

import docker
import pytest
from hypothesis import settings

from tests.fakes.github import FakeGitHub
from tests.fakes.models import FakeModels
from tests.launcher import launch
from tests.support import CHROMIUM, IMAGE, SHARED, Ran, Repo, clean_env, inherited

# A developer's own keys and endpoints must not reach an SDK that a test opens in this process.
for name in inherited("ANTHROPIC_", "OPENAI_", "GITHUB_", "ACTIONS_", "AWS_", "AZURE_", "GOOGLE_"):
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")

_TOOLS = {
    "node": ("node", "npm", "jest", "mocha"),
    "yarn": ("node", "yarn", "pnpm"),
    "bun": ("bun",),
    "go": ("go",),
    "cargo": ("cargo", "cargo-nextest"),
    "ruby": ("rspec", "bundle", "rake"),
    "php": ("phpunit", "composer"),
    "maven": ("mvn", "/usr/share/maven-repo/junit/junit/4.x"),
    "gradle": ("gradle", "/usr/share/java/junit4.jar"),
}


@cache
def _lacking(need):
    if need == "engine":
        try:
            docker.from_env().images.get(IMAGE)
        except docker.errors.DockerException:
            return f"no Docker engine with the image {IMAGE}: pull it, or set MERGEJUDGE_TEST_IMAGE"
    if need == "shared" and not SHARED.is_dir():
        return "the public test files are not in ../shared"
    if need == "model" and not os.environ.get("MERGEJUDGE_TEST_MODEL"):
        return "the local models are a download of up to 6.4 GB: set MERGEJUDGE_TEST_MODEL=1"
    if need == "act" and not (shutil.which("act") and shutil.which("actionlint")):
        return "nektos/act or actionlint is not on the PATH"
    if need == "browser" and not CHROMIUM:
        return "Chromium is not on the PATH"
    if missing := [tool for tool in _TOOLS.get(need, ()) if not (shutil.which(tool) or Path("/", tool).exists())]:
        return f"not installed: {', '.join(missing)}"
    return None


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        if reason := _lacking(marker.name):
            (pytest.fail if os.environ.get("MERGEJUDGE_TEST_NO_SKIP") else pytest.skip)(reason)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def models():
    with FakeModels() as server:
        yield server


@pytest.fixture
def github():
    with FakeGitHub() as server:
        yield server


@pytest.fixture
def cli(home):
    def call(*args, env=None, timeout=240, cwd=home, **options):
        ran = Ran(*launch([*map(str, args)], clean_env(home) | (env or {}), cwd, timeout, **options))
        assert "Traceback" not in (ran.out + ran.err).replace("| Traceback", "a tested script's own"), ran.err
        return ran

    return call


@pytest.fixture
def run(cli, repo, models, tmp_path):
    """`mergejudge run` on `repo`, against `models`, with no control, repair or cache unless they are asked for."""
    numbers = itertools.count(1)

    def call(*args, keys=("anthropic",), env=None, sandbox="local", path=None, **options):
        folder = tmp_path / f"run-{next(numbers)}"
        flags = ["--out", folder, "--sandbox", sandbox, "--no-baseline", "--no-repair", "--no-cache", *args]
        ran = cli("run", path or repo.path, *flags, env=models.env(*keys) | (env or {}), **options)
        ran.folder = folder
        for crash in (Path(folder, "crash.txt"), Path(folder, "repair/crash.txt")):
            assert not crash.exists(), crash.read_text()
        return ran

    return call


@pytest.fixture
def listed(cli, repo):
    return lambda path=None: json.loads(cli("list", path or repo.path, "--json").out)


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.engine)])
def sandbox(request):
    return request.param


@pytest.fixture(params=["anthropic", "openai"])
def provider(request):
    return request.param
