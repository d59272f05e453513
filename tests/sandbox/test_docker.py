"""What only containers promise."""

import signal
import subprocess
import uuid
from contextlib import contextmanager

import docker
import pytest

from tests.support import BLOCKED, COMMAND, GREEN, IMAGE, INCOMPLETE, Ran, case, clean_env, wait_until

pytestmark = pytest.mark.engine
SANDBOX = f"[sandbox]\nimage = '{IMAGE}'\n"


@pytest.fixture
def image():
    """An image of this test's own, so that its containers can be told from all others."""
    engine = docker.from_env()
    seed = engine.containers.create(IMAGE, "true")
    own = seed.commit("mergejudge-test", uuid.uuid4().hex)
    seed.remove()
    yield own.tags[0]
    engine.images.remove(own.id, force=True)


def containers(image):
    return docker.from_env().containers.list(all=True, filters={"ancestor": image}, ignore_removed=True)


@contextmanager
def sleeping_agent(repo, home, image):
    repo.skill(case("file_exists: done"))
    repo.command_agent("echo so far; touch done ~/started; sleep 600", f"[sandbox]\nimage = '{image}'")
    command = [*COMMAND, "run", repo.path, "--no-baseline", "--out", home / "run"]
    with subprocess.Popen(command, env=clean_env(home), stdout=subprocess.DEVNULL) as process:
        try:
            [container] = wait_until(lambda: [each for each in containers(image) if each.status == "running"])
            wait_until(lambda: container.exec_run("test -e /sandbox/home/started").exit_code == 0)
            yield process, container
        finally:
            process.kill()


def test_an_agent_has_no_network_and_no_capabilities(repo, run):
    repo.skill(
        case(
            "matches_text: net:^lo\\n$", "matches_text: status:CapBnd:\\s+0+\\n", "contains_text: status:NoNewPrivs:\t1"
        )
    )
    repo.command_agent(
        "awk 'NR>2 {sub(/:/, \"\"); print $1}' /proc/net/dev > net; cat /proc/self/status > status", SANDBOX
    )
    assert run(sandbox="docker").verdict == GREEN


def test_a_skill_can_be_given_a_network_and_set_up_always_has_one(repo, run):
    repo.skill(case("contains_text: now:eth0"), at="online")
    repo.skill(case("contains_text: then:eth0"), at="offline")
    settings = f"{SANDBOX}setup = 'cat /proc/net/dev > /then'\n[skills.online]\nnetwork = true"
    repo.command_agent("cat /proc/net/dev > now; cp /then .", settings)
    assert run(sandbox="docker").verdict == GREEN


def test_containers_and_images_are_gone_after_a_run(repo, run, image):
    repo.skill(case("file_exists: done"))
    repo.command_agent("touch done", f"[sandbox]\nimage = '{image}'\nsetup = 'true'")
    engine = docker.from_env()
    assert run("--baseline", sandbox="docker").verdict == GREEN
    assert containers(image) == []
    assert engine.images.get(image).id not in [each["ParentId"] for each in engine.api.images(all=True)]


def test_a_container_that_dies_is_blocked_not_passed(repo, home, image):
    with sleeping_agent(repo, home, image) as (process, container):
        limits = container.attrs["HostConfig"]
        assert (limits["Memory"], limits["PidsLimit"], limits["Binds"]) == (2 * 1024**3, 512, None)
        assert "mergejudge.run" in container.labels
        container.kill()
        ran = Ran(process.wait(60), "", "", home / "run")
    assert (ran.code, ran.verdict) == (3, BLOCKED)
    assert ran.text("skills/greet/iteration-1/eval-1/with_skill/reply.md") == "so far"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_the_containers_and_leaves_red_evidence(repo, home, image, number):
    with sleeping_agent(repo, home, image) as (process, _):
        process.send_signal(number)
        ran = Ran(process.wait(60), "", "", home / "run")
    assert (ran.code, ran.verdict, containers(image)) == (1, INCOMPLETE, [])
    assert "interrupted" in ran.reason


def test_containers_go_even_when_the_runner_is_killed(repo, home, image):
    with sleeping_agent(repo, home, image) as (process, _):
        process.kill()
    assert wait_until(lambda: not containers(image))


def test_an_image_that_cannot_be_had_is_blocked(repo, run, models):
    repo.skill(case("file_exists: done"))
    repo.command_agent("touch done", f"[sandbox]\nimage = '{models.url.removeprefix('http://')}/none:1'")
    ran = run(sandbox="docker")
    assert ran.verdict == BLOCKED
    assert "could not get the image" in ran.reason
