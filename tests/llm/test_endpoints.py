import asyncio
import re
import socket
import subprocess
import time

import pytest

from mergejudge.cli.models import Models
from mergejudge.core.errors import Blocked
from mergejudge.core.masking import Mask
from mergejudge.llm import connection, endpoint
from mergejudge.llm.model import Request
from tests.fakes import streams
from tests.fakes.clock import skip_waits
from tests.fakes.models import in_turn
from tests.fakes.server import Response
from tests.faults.inside import replace
from tests.support import BLOCKED, COMMAND, GREEN, case, clean_env

MANY = [case("Says hello", id=number) for number in range(30)]
ABORTED = {"choices": [{"message": {"content": "hel"}, "finish_reason": "abort"}]}


def waits(ran):
    return [float(each) for each in re.findall(r"^waiting +([\d.]+) s", ran.out, re.MULTILINE)]


def test_two_rate_limits_are_waited_out_as_the_server_asks(repo, models, run, provider):
    repo.skill(case("Says hello"))
    limited = Response(429, {}, {"retry-after": "2"})
    models.agent = in_turn(limited, limited, "hello")
    assert run(keys=[provider], prepare=int).verdict == GREEN  # on the real clock
    first, second, third = (call.time for call in models.agent_calls)
    assert min(second - first, third - second) >= 2


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ([{"error": {"details": [{"retryDelay": "20s"}]}}], {}, 20),
        ({"error": {"message": "Rate limit reached. Please try again in 20s. Visit our page."}}, {}, 20),
        ({"error": {"message": "Limit 6000, Used 5000. Please try again in 1m2.5s."}}, {}, 62.5),
        ({"error": {"message": "Please retry after 7 seconds."}}, {}, 7),
        ({"error": {"message": "Try again in 900ms."}}, {}, 0.9),
        ({}, {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept_and_shown(repo, models, run, body, headers, seconds):
    repo.skill(case("Says hello"))
    models.agent = in_turn(Response(429, body, headers), "hello")
    ran = run(keys=["openai"])
    assert (ran.verdict, waits(ran)) == (GREEN, [seconds])


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
BEGUN = [
    {"type": "message_start", "message": {}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
]
IN_A_STREAM = Response(200, streams.sse([*BEGUN, OVERLOADED]), {"content-type": "text/event-stream"})


@pytest.mark.parametrize("busy", [Response(429, {}), Response(529, OVERLOADED), Response(503, {}), IN_A_STREAM])
@pytest.mark.parametrize("answered_before", [0, 3])
def test_three_minutes_of_rate_limits_are_ridden_out_at_no_cost(repo, models, run, busy, answered_before):
    repo.skill(*MANY[:5])
    models.agent = in_turn(*["hello"] * answered_before, *[busy] * 14, "hello")
    ran = run("--concurrency", 1, "--max-cost", 1)
    assert (ran.verdict, sum(waits(ran)) > 180, "in 15 model calls" in ran.out) == (GREEN, True, True)


@pytest.mark.parametrize(
    ("answer", "rounds"),
    [
        pytest.param(Response(429, {"error": {"code": "insufficient_quota"}}), 1, id="spent-quota"),
        pytest.param(Response(429, {}, {"retry-after": "3600"}), 1, id="a-wait-beyond-patience"),
        pytest.param(Response(400, {"error": {"message": "Your credit balance is too low"}}), 1, id="no-credit"),
        pytest.param(Response(404, {"error": {"message": "no such model"}}), 1, id="unknown-model"),
        pytest.param(
            Response(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), 1, id="cap"
        ),
        pytest.param(Response(429, {"quotaId": "RequestsPerDayPerModel", "retryDelay": "9s"}), 1, id="daily-quota"),
        pytest.param(Response(400, [{"error": {"message": "API key not valid."}}]), 1, id="key-refused-with-400"),
        pytest.param(Response(429, {}), 14, id="endless-429"),
        pytest.param(Response(529, {}), 14, id="overloaded"),
        pytest.param(Response(500, {}), 5, id="broken"),
    ],
)
def test_an_endpoint_is_given_up_once_not_once_per_case(repo, models, run, answer, rounds):
    repo.skill(*MANY)
    repo.backstop("true")
    models.agent = lambda call: answer
    ran = run("--concurrency", 2)
    assert (ran.verdict, ran.outcomes["backstop/tests"]) == (BLOCKED, "PASS")
    assert rounds <= len(models.calls) <= 2 * rounds
    assert "30 of 30 cases could not be graded" in ran.reason


def test_a_bad_key_is_tried_once_and_never_shown(repo, models, run, provider):
    repo.skill(*MANY)
    ran = run("--concurrency", 1, keys=(), env={f"{provider.upper()}_API_KEY": "wrong-key-9876543210"})
    assert (ran.verdict, len(models.calls)) == (BLOCKED, 1)
    assert "the key was refused" in ran.reason
    assert "9876543210" not in ran.out + "".join(path.read_text() for path in ran.folder.rglob("*.*"))


def test_a_closed_port_is_blocked(repo, run):
    repo.skill(*MANY)
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        ran = run(env={"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}"})
    assert ran.verdict == BLOCKED


@pytest.mark.parametrize(
    "body", [{"error": {"message": "upstream"}}, b"<html>", [], {"choices": [{}], "content": 3}, ABORTED]
)
def test_garbage_with_status_200_is_retried(repo, models, run, provider, body):
    repo.skill(case("Says hello"))
    models.agent = in_turn(Response(200, body), "hello \ud83d")
    assert run(keys=[provider]).verdict == GREEN


def test_one_refused_request_does_not_end_the_others(repo, models, run):
    repo.skill(*MANY[:2])
    models.agent = in_turn(Response(400, {"error": {"message": "prompt is too long"}}), "hello")
    assert run("--concurrency", 1).outcomes == {"greet/0": "CONTEXT_GAP", "greet/1": "PASS"}


@pytest.fixture
def ask(models, provider, monkeypatch):
    """One call in this process, with the waits for silence shortened."""
    monkeypatch.setattr(endpoint, "SILENCE_BEFORE_PROBE", 0.2)
    monkeypatch.setattr(connection, "PROBE_TIMEOUT", 3)

    async def main():
        opened = Models(models.env(provider), 1, Mask())
        try:
            return await opened.open(f"{provider}:m").complete(Request(["hi"]))
        finally:
            await opened.close()

    return lambda: asyncio.run(main())


def test_an_endpoint_that_accepts_and_never_answers_is_given_up(models, ask):
    models.silent = True
    with pytest.raises(Blocked, match="does not answer"):
        ask()


def test_a_slow_answer_from_a_live_endpoint_is_waited_for(models, ask):
    models.agent = lambda call: time.sleep(1) or "at last"
    assert (ask().text, len(models.calls)) == ("at last", 1)


def _time_out_soon():
    skip_waits()
    replace(connection, "SILENCE_TIMEOUT", 1)


def test_a_call_that_times_out_is_retried_and_the_model_stays_in_use(repo, models, run, provider):
    repo.skill(*(case("Says hello", id=name, prompt=name) for name in ("never", "once", "quick")))
    hanging = lambda call: models.closing.wait() and "too late"  # noqa: E731
    scripts = {"never": hanging, "once": in_turn(hanging, "hello"), "quick": in_turn("hello")}
    models.agent = lambda call: scripts[call.prompt.strip()](call)

    ran = run("--concurrency", 1, keys=[provider], prepare=_time_out_soon)

    assert list(ran.outcomes.values()) == ["BLOCKED_DEPENDENCY", "PASS", "PASS"]
    assert "sent nothing for" in ran.reason


def test_no_sdk_is_loaded_until_a_model_is_called(repo, models, home, tmp_path):
    repo.skill(case("Says hello"))

    def loaded(*args):
        env = clean_env(home) | models.env("openai") | {"PYTHONPROFILEIMPORTTIME": "1"}
        imports = subprocess.run([*COMMAND, *args], env=env, capture_output=True, text=True).stderr
        assert "mergejudge.core.values" in imports
        return set(re.findall(r"\| +(anthropic|openai)\b", imports))

    gate = ("run", repo.path, "--sandbox", "local", "--out")
    assert loaded(*gate, tmp_path / "first") == {"openai"}
    assert (
        loaded(*gate, tmp_path / "second")
        == loaded("list", repo.path)
        == loaded("publish", tmp_path / "first")
        == set()
    )


def test_with_no_key_the_backstop_runs_and_the_verdict_is_yellow(repo, models, run):
    repo.skill(case("Says hello"))
    repo.backstop("true")
    ran = run(keys=(), env={"ANTHROPIC_API_KEY": ""})
    assert (ran.code, ran.outcomes, models.calls) == (
        3,
        {"greet/1": "BLOCKED_DEPENDENCY", "backstop/tests": "PASS"},
        [],
    )
    assert "set ANTHROPIC_API_KEY or OPENAI_API_KEY" in ran.reason


def test_with_two_keys_the_judge_is_of_another_family_and_with_one_the_report_says_so(repo, models, run):
    repo.skill(case("Says hello"))
    assert "own family" not in run(keys=["anthropic", "openai"]).text("summary.md")
    assert [call.provider for call in models.calls] == ["anthropic", "openai", "openai"]
    assert "own family" in run().text("summary.md")


def test_cost_counts_cached_tokens_and_an_unknown_price_is_not_zero(repo, run, provider):
    repo.skill(case("Says hello"))
    [spend] = run(keys=[provider]).json("qa/semantic-eval-manifest.json")["spend"]
    assert (spend["calls"], spend["usage"]["input_tokens"], spend["usage"]["cache_read_tokens"]) == (3, 3000, 300)
    assert spend["cost_usd"] == pytest.approx(3 * (900 * 2 + 100 * 0.2 + 100 * 10) / 1e6, rel=0.02)
    assert "cost unknown" in run("--agent-model", f"{provider}:house-model", keys=[provider]).out


def test_a_local_model_that_cannot_be_loaded_is_blocked(repo, run, tmp_path):
    repo.skill(case("Says hello"))
    (tmp_path / "empty").mkdir()
    ran = run("--agent-model", f"local:{tmp_path / 'empty'}", keys=(), env={"HF_HUB_OFFLINE": "1"})
    assert ran.verdict == BLOCKED
    assert "could not be loaded" in ran.reason


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_filter_that_refuses_one_request_does_not_end_the_others(repo, models, run, status):
    repo.skill(*MANY[:3])
    models.agent = in_turn("hello", Response(status, {"error": {"message": "flagged: $5 per day"}}), "hello")
    assert list(run("--concurrency", 1).outcomes.values()) == ["PASS", "CONTEXT_GAP", "PASS"]


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/v1", "127.0.0.1:1", "http://127.0.0.1:1/\n"])
def test_a_malformed_base_url_is_blocked_by_name(repo, run, provider, url):
    repo.skill(case("Says hello"))
    ran = run(keys=[provider], env={f"{provider.upper()}_BASE_URL": url})
    assert ran.verdict == BLOCKED
    assert "_BASE_URL is not an http" in ran.reason
