import threading
import time

import pytest

from tests.fakes.models import Say, in_turn
from tests.fakes.server import Response
from tests.support import FAILED, GAP, GREEN, case

CALL_USD = (900 * 2 + 100 * 0.2 + 100 * 10) / 1e6
BROKEN = Response(200, b'{"content": [{"type": "text", "text": "hel')


def cases(count, *assertions):
    return [case(*assertions or ["Says hello"], id=number, prompt=f"Greet {number}.") for number in range(count)]


def test_what_the_budget_leaves_unrun_is_a_gap(repo, models, run):
    repo.skill(*cases(10))
    assert run("--max-cost", 1).verdict == GREEN
    ran = run("--max-cost", 0.036, "--concurrency", 1)
    assert (ran.verdict, "7 of 10 cases" in ran.reason, "the budget of $0.036 ran out" in ran.reason) == (
        GAP,
        True,
        True,
    )
    assert "Raise the budget" in ran.out


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize(("flag", "cap", "each"), [("--max-cost", 0.06, CALL_USD), ("--max-tokens", 25_000, 1100)])
def test_a_cap_holds_across_concurrent_calls_and_is_mostly_used(repo, models, run, concurrency, flag, cap, each):
    repo.skill(*cases(30))
    models.agent = lambda call: time.sleep(0.02) or "hello"
    ran = run(flag, cap, "--concurrency", concurrency)
    assert (ran.verdict, 0.7 * cap < len(models.calls) * each <= cap) == (GAP, True)
    assert list(ran.outcomes.values()).count("PASS") >= len(models.agent_calls) // 2


def test_a_reply_that_the_budget_cut_off_blames_the_budget(repo, models, run):
    repo.skill(*cases(1))
    models.agent = lambda call: Say("hel", stop="length")
    ran = run("--max-tokens", 3000)
    assert (ran.verdict, models.calls[0].room < 3000, "3,000 tokens ran out" in ran.reason) == (GAP, True, True)


def test_first_attempts_are_paid_before_fixes_and_controls(repo, models, run):
    repo.skill(*cases(6, "Says goodbye"))
    assert run("--baseline", "--max-cost", 100, "--concurrency", 2).verdict == FAILED
    kinds = ["control" if not call.with_skill else "fix" if call.retrying else "first" for call in models.agent_calls]
    assert kinds == ["first"] * 6 + ["fix"] * 6 + ["control"] * 6


def test_a_control_that_was_not_paid_for_colours_nothing(repo, run):
    repo.skill(*cases(3))
    ran = run("--baseline", "--max-cost", 0.039)
    assert (ran.verdict, "The control was not graded" in ran.out) == (GREEN, True)


def test_an_unknown_price_is_never_zero_and_can_be_given(repo, models, run):
    repo.skill(*cases(1))
    flags = ["--agent-model", "anthropic:unheard-of"]
    ran = run("--max-cost", 1, *flags)
    assert (ran.verdict, "cost unknown" in ran.out) == (GREEN, True)
    assert "the budget of $1 counts as 200,000 tokens" in ran.out
    assert "cost unknown" in run("--max-tokens", 100_000, *flags).out
    ran = run("--max-cost", 10, "--price", "anthropic:unheard-of = $10/100", *flags)
    assert (ran.verdict, "cost $0.0600" in ran.out) == (GREEN, True)


def test_a_cap_on_money_is_a_cap_on_tokens_where_the_price_is_unknown(repo, models, run):
    repo.skill(*cases(30))
    ran = run("--max-cost", 0.125, "--agent-model", "anthropic:unheard-of")
    assert (ran.verdict, 0.7 * 25_000 < len(models.calls) * 1100 <= 25_000) == (GAP, True)


@pytest.mark.parametrize("price", ["m=1/2", "openai:m=1", "openai:m=-1/2", "openai:m=nan/1"])
def test_a_malformed_price_is_wrong_usage(run, price):
    assert run("--price", price).code == 2


def test_concurrency_backs_off_on_429_and_recovers(repo, models, run):
    repo.skill(*cases(80, "file_exists: none"))
    lock, busy, levels, limited = threading.Lock(), [], [], []

    def agent(call):
        with lock:
            busy.append(call)
            levels.append(len(busy))
            is_limited = len(busy) == 8 and not limited
            limited.extend([len(levels)] * is_limited)
        time.sleep(0 if is_limited else 0.15)
        with lock:
            busy.pop()
        return Response(429, {}) if is_limited else "hello"

    models.agent = agent
    run("--concurrency", 8, "--no-fix")
    after = levels[limited[0] :]
    assert (max(after[:6]) < 8, max(after[-30:])) == (True, 8)


def test_list_estimates_calls_and_cost_and_spends_nothing(repo, models, cli, run):
    repo.skill(*cases(5), case("file_exists: a", id="computed"))
    flags = ["--agent", "chat", "--trials", 2, "--only", "greet/?"]
    listed = cli("list", repo.path, *flags, env=models.env("anthropic"))
    assert (models.calls, "60 model calls" in listed.out, "about $0." in listed.out) == ([], True, True)
    models.agent = lambda call: "hello"
    assert (run("--baseline", *flags).verdict, len(models.calls)) == (GREEN, 60)
    assert "unknown cost" in cli("list", repo.path, "--agent-model", "openai:unheard-of").out


def test_a_cap_holds_where_writing_to_the_cache_is_free(repo, run):
    repo.skill(*cases(30))
    flags = ["--agent-model", "anthropic:m", "--price", "anthropic:m=100/0.1/10/0", "--concurrency", 16]
    [spend] = run(*flags, "--max-cost", 0.5).json("qa/semantic-eval-manifest.json")["spend"]
    assert 0 < spend["cost_usd"] <= 0.5


def spent(ran):
    (spend,) = ran.json("qa/semantic-eval-manifest.json")["spend"]
    return spend["calls"], spend["usage"]["input_tokens"] + spend["usage"]["output_tokens"]


def test_a_reply_that_breaks_off_is_charged_to_the_budget(repo, models, run, provider):
    repo.skill(*cases(1, {"type": "contains", "value": "hello"}))
    models.agent = in_turn(BROKEN, BROKEN, "hello")

    ran = run("--max-tokens", 12_000, keys=[provider])

    assert (ran.verdict, "12,000 tokens ran out" in ran.reason) == (GAP, True)
    assert sum(call.room for call in models.calls) < spent(ran)[1] <= 12_000


@pytest.mark.parametrize("budget", [[], ["--max-tokens", 100_000]])
def test_a_reply_that_breaks_off_is_reported_and_a_refused_request_is_not(repo, models, run, budget):
    repo.skill(*cases(1, {"type": "contains", "value": "hello"}))
    models.agent = in_turn(Response(429, {}), BROKEN, "hello")

    ran = run(*budget)

    calls, tokens = spent(ran)
    assert (ran.verdict, calls, tokens // models.calls[1].room) == (GREEN, 2, 1)
