"""Private images, after `docker login`."""

import base64
import json
import os
import subprocess
import sys

import pytest

from tests.support import BLOCKED, GREEN, PROJECT, clean_env, wait_until

REGISTRY, PASSWORD = "registry.test", "dummy-registry-password"
PRIVATE = f"{REGISTRY}/team/tools"
IN_THE_FILE = {"auths": {REGISTRY: {"auth": base64.b64encode(f"robot:{PASSWORD}".encode()).decode()}}}
IN_A_STORE = {"auths": {REGISTRY: {}}, "credsStore": "vault"}
WITH_HELPERS = {"credHelpers": {REGISTRY: "vault", "unused.test": "vault", "other.test": "gone"}}
HELPER = f"""#!/bin/sh
server=$(cat); echo "$server" >>"$0.asked"
[ "$server" = {REGISTRY} ] || {{ echo credentials not found in native keychain; exit 1; }}
printf '{{\\n"Username": "robot",\\n"Secret": "{PASSWORD}"\\n}}\\n'
"""
LOGINS = pytest.mark.parametrize("config", [IN_THE_FILE, IN_A_STORE, WITH_HELPERS], ids=["file", "store", "helpers"])


@pytest.fixture
def log_in(home, fake_engine):
    """Returns the job's variables."""

    def call(config, folder=".docker"):
        (home / folder).mkdir()
        (home / folder / "config.json").write_text(json.dumps(config))
        (helper := home / "docker-credential-vault").write_text(HELPER)
        helper.chmod(0o755)
        fake_engine.passwords[REGISTRY] = PASSWORD
        return fake_engine.env | {"PATH": f"{home}{os.pathsep}{clean_env(home)['PATH']}"}

    return call


def use_image(repo, image=PRIVATE):
    repo.configure(f"[[backstop]]\nrun = 'true'\nimage = '{image}'")


def everything_in(ran):
    return ran.out + "".join(file.read_text(errors="replace") for file in ran.folder.rglob("*") if file.is_file())


@LOGINS
def test_services_and_builds_get_the_logins_that_they_need(build, log_in, fake_engine, home, config):
    services = {"db": {"image": f"{REGISTRY}/db"}, "cache": {"image": "other.test/cache"}}
    build("ARG AT=none\nFROM ${AT}/base", env=log_in(config), services=services, args={"AT": REGISTRY})

    assert fake_engine.images == {f"{REGISTRY}/db", "other.test/cache"}
    assert fake_engine.pulls["other.test/cache"] == {}
    assert {name: login["password"] for name, login in fake_engine.builds[0].logins.items()} == {REGISTRY: PASSWORD}
    assert not any("unused" in file.read_text() for file in home.glob("*.asked"))


def test_a_build_alone_has_a_helper_asked(build, log_in, fake_engine):
    build(f"FROM scratch\nCOPY --from={PRIVATE} /a /b", env=log_in(WITH_HELPERS))
    assert fake_engine.builds[0].logins[REGISTRY]["password"] == PASSWORD


@LOGINS
def test_a_refused_login_is_blocked_and_masked(repo, run, log_in, fake_engine, config):
    use_image(repo)
    env, fake_engine.passwords[REGISTRY] = log_in(config), "another"
    ran = run(sandbox="docker", env=env)
    assert (ran.verdict, PASSWORD in everything_in(ran)) == (BLOCKED, False)
    assert "*** may not pull it). If it is private, run docker login first" in ran.reason


@LOGINS
def test_a_fork_gets_no_login(build, log_in, fake_engine, home, config):
    env = log_in(config)
    build(f"FROM {PRIVATE}", "--untrusted", env=env)
    ran = build("FROM a", "--untrusted", env=env, services={"db": {"image": PRIVATE}})

    assert (fake_engine.builds[0].logins, fake_engine.pulls, [*home.glob("*.asked")]) == ({}, {PRIVATE: {}}, [])
    assert (ran.verdict, "Untrusted code gets no registry login" in ran.reason) == (BLOCKED, True)


@pytest.mark.parametrize("config", [[], {"auths": {"a.test": {"auth": "?"}, "b.test": {}}}, {"auths": {"a": 1}}])
def test_a_garbled_file_stops_no_run_that_needs_no_engine(repo, run, log_in, config):
    repo.backstop("true")
    env = log_in(config)
    assert (run(env=env).verdict, run(sandbox="docker", env=env).verdict) == (GREEN, BLOCKED)


# As in a container, the runner has a home of its own, no helper, and only the variables that are passed to it.
ACTION = f"""
set -euo pipefail
source {PROJECT}/action/container.sh
source {PROJECT}/action/docker.sh
passed=()
for word in "${{container[@]}}"; do
  [[ $word != MERGEJUDGE_* ]] || passed+=("$word=${{!word}}")
done
printf '%s\\n' "${{container[@]}}" >"$HOME/command"
passed+=(HOME="$RUNNER_TEMP" PATH={os.defpath} DOCKER_HOST="$ENGINE")
exec env -i "${{passed[@]}}" {sys.executable} -m mergejudge "$@"
"""


@LOGINS
@pytest.mark.parametrize("untrusted", ["", "true"])
def test_the_action_hands_the_jobs_logins_to_the_runner(repo, log_in, fake_engine, home, tmp_path, config, untrusted):
    use_image(repo)
    (temp := tmp_path / "temp").mkdir()
    (home / "socket").touch()
    env = clean_env(home) | log_in(config, "elsewhere") | {"ENGINE": fake_engine.env["DOCKER_HOST"]}
    env |= {"DOCKER_HOST": f"unix://{home}/socket", "DOCKER_CONFIG": str(home / "elsewhere")}
    env |= {"RUNNER_TEMP": str(temp), "UNTRUSTED": untrusted}

    command = ["bash", "-c", ACTION, "run.sh", "run", repo.path, "--no-cache", "--out", tmp_path / "run"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    assert (fake_engine.pulls.keys(), PRIVATE in fake_engine.images) == ({PRIVATE}, not untrusted), done
    started = (home / "command").read_text()
    assert ("config.json:ro\n" in started, PASSWORD in started) == (not untrusted, False)
    wait_until(lambda: not [*temp.glob("docker-helpers-*")])  # what answers for the helpers has ended
