import re
from pathlib import Path

import docker
import pytest

from tests.fakes import markers
from tests.fakes.models import Say, results
from tests.support import image_from, wait_until


@pytest.fixture(scope="session")
def servers():
    """An image with Chromium, MariaDB, Redis and PostgreSQL."""
    return image_from(Path(__file__).parent)


def _stacks():
    api, ours = docker.from_env().api, {"filters": {"label": "mergejudge.stack"}}
    built = api.images("mergejudge-service")
    return [*api.containers(all=True, **ours), *api.networks(**ours), *(api.volumes(**ours)["Volumes"] or ()), *built]


@pytest.fixture
def nothing_left():
    """Only one test at a time starts stacks."""
    yield _stacks
    wait_until(lambda: not _stacks(), 30)


@pytest.fixture
def drive(models):
    """By words of each step's intent: the driver's calls, and then a pattern that the judge must find."""

    def script(steps):
        def find(text):
            return next(step for words, step in steps.items() if words in text)

        def driver(call):
            intent = call.prompt.rpartition(markers.DRIVING)[2]
            calls = find(intent)[:-1][len(call.tool_results) :]
            if not calls:
                return "All is well: ACCOUNT."
            return Say(tools=[calls[0](intent, call.tool_results) if callable(calls[0]) else calls[0]])

        def judge(call):
            found = re.search(find(call.assertions[0])[-1], call.work, re.DOTALL)
            return results(("pass", found[0].splitlines()[0]) if found else ("fail", None))

        models.agent, models.judge = driver, judge

    return script
