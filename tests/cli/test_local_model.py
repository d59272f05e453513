"""The real model. Its grades are whatever they are; the loop around them is what is tested."""

import asyncio
import time

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.errors import HfHubHTTPError

from mergejudge.cli.demo import LOCAL_MODEL
from mergejudge.llm import local
from mergejudge.llm.local import download
from mergejudge.llm.model import Request
from tests.support import FAILED, GAP, SHARED

pytestmark = [pytest.mark.model, pytest.mark.xdist_group("model")]
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "CANDLE_NUM_THREADS": "1"}  # more only wait for each other on a busy machine
HUB = {"HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1", **ONE_THREAD}
SMALLEST_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def downloaded(model):
    """The hub is asked once, with a second try, so that one bad answer from it fails no test."""
    hub_id = model.removeprefix("local:")
    try:
        download(hub_id)
    except HfHubHTTPError:
        time.sleep(30)
        download(hub_id)
    return model


@pytest.mark.slow
def test_the_demo_shows_a_failure_its_critique_a_second_attempt_the_backstop_and_the_verdict(cli, models, home):
    downloaded(LOCAL_MODEL)
    ran = cli("demo", "--out", home / "run", env=HUB | models.env("anthropic"), timeout=900)
    assert (ran.code, models.calls) == (0, []), "a key alone must not make it use a hosted model"
    for shown in ("attempt 1: 1/2 passed", "Critique:", "attempt 2: ", "backstop/tests: 2 passed", "mergejudge: "):
        assert shown in ran.out


@pytest.mark.shared
def test_a_public_skill_runs_unchanged_to_a_verdict(run):
    skill = SHARED / "corpus/whole-skills/darkrishabh__agent-skills-eval"
    ran = run("--agent-model", downloaded(SMALLEST_MODEL), "--no-fix", path=skill, keys=(), env=HUB, timeout=900)
    step = ran.steps["basic-skill/top-revenue-month"]
    assert step["outcome"] in ("PASS", "FAIL") or "The judge was not sure" in str(step)
    assert ran.verdict in (FAILED, GAP), "a local judge's pass proves nothing"


@pytest.mark.slow
def test_the_engine_gives_probabilities_and_the_same_ones_after_its_cache_is_freed(monkeypatch):
    loads = []
    load = local._load
    monkeypatch.setattr(local, "_load", lambda model: loads.append(model) or load(model))
    monkeypatch.setattr(local, "MAX_CACHED_TOKENS", 2 * local.CACHE_BLOCK)
    provider = local.LocalProvider(downloaded(SMALLEST_MODEL).removeprefix("local:"))
    request = Request(["Is snow white? Answer Yes or No."], choices=("Yes", "No"), max_tokens=1)
    first, _, third = (asyncio.run(provider.send(request)).first_tokens for _ in range(3))
    assert len(loads) == 2
    assert 0 < first["Yes"] + first["No"] <= 1
    assert third["Yes"] == pytest.approx(first["Yes"])
