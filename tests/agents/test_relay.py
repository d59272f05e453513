"""A command agent's way to its model."""

import base64
import json

import pytest

from tests.fakes.models import KEY, in_turn
from tests.fakes.server import Response
from tests.support import BLOCKED, GAP, GREEN, IMAGE, case

ASK = """
import json, os, urllib.error, urllib.request
for path, body in json.load(open("evals/asks.json")):
    headers = {"x-api-key": body.pop("key", os.environ["ANTHROPIC_API_KEY"]), "anthropic-version": "2023-06-01"}
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + path, json.dumps(body).encode(), headers)
    try:
        print(urllib.request.urlopen(request).status, "hello")
    except urllib.error.HTTPError as error:
        print(error.status, json.load(error)["error"]["message"])
"""
PLAIN = {"model": "claude-sonnet-5-5", "max_tokens": 500, "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def ask(repo, run):
    def call(asks, *args, **options):
        repo.skill(case("Says hello", files=["evals/ask.py", "evals/asks.json"]))
        repo.write("skills/greet/evals/ask.py", ASK)
        repo.write("skills/greet/evals/asks.json", [[each.pop("path", "/v1/messages"), PLAIN | each] for each in asks])
        settings = f"model = 'anthropic:claude-sonnet-5-5'\n[sandbox]\nimage = '{IMAGE}'"
        repo.command_agent("python3 evals/ask.py; env | base64 -w 0 | rev > env", settings)
        ran = run("--no-fix", *args, **options)
        ran.lines = ran.text("skills/greet/iteration-1/eval-1/with_skill/reply.md").splitlines()
        return ran

    return call


def test_it_reaches_the_model_with_no_network_and_no_key_and_is_counted(ask, models, sandbox):
    ran = ask([{}, {"stream": True}], sandbox=sandbox)

    assert (ran.verdict, ran.lines) == (GREEN, ["200 hello", "200 hello"])
    assert KEY.encode() not in base64.b64decode(
        ran.text("skills/greet/iteration-1/eval-1/with_skill/outputs/env")[::-1]
    )
    assert ran.task_file("with_skill/timing.json")["total_tokens"] == 2200
    assert "4,400 tokens in 4 model calls" in ran.out


def test_it_is_no_way_to_another_model_or_out_of_the_sandbox(ask, models):
    picture = {"type": "image", "source": {"type": "url", "url": f"{models.url}/picture"}}
    refused = {
        "only the model": {"model": "claude-opus-5-5"},
        "/v1/files is not relayed": {"path": "/v1/files"},
        "the key is not": {"key": "another"},
        "runs at the provider": {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        "'mcp_servers'": {"mcp_servers": [{"url": models.url}]},
        "would fetch": {"messages": [{"role": "user", "content": [picture]}]},
    }

    ran = ask(list(refused.values()))

    assert [cause in line for cause, line in zip(refused, ran.lines, strict=True)] == [True] * len(refused)
    assert (ran.verdict, models.calls) == (BLOCKED, [])


def test_the_budget_holds_and_work_that_it_cut_short_is_not_judged(ask, models):
    ran = ask([{} for _ in range(9)], "--max-tokens", 3000)

    assert (ran.verdict, len(models.agent_calls), models.judge_calls) == (GAP, 2, [])


def test_a_rate_limit_is_waited_out_but_an_outage_is_blocked_whatever_the_program_prints(ask, models):
    models.agent = in_turn(Response(429, {}), "hello", Response(402, {}))

    ran = ask([{}, {}])

    assert (ran.verdict, ran.lines[0], models.judge_calls) == (BLOCKED, "200 hello", [])


@pytest.mark.parametrize(
    ("provider", "script"),
    [
        ("anthropic", "print(sdk.Anthropic().messages.create(model=m, max_tokens=9, messages=said).content[-1].text)"),
        (
            "openai",
            "chunks = sdk.OpenAI().chat.completions.create(model=m, messages=said, stream=True); "
            "print(*(each.delta.content or '' for chunk in chunks for each in chunk.choices), sep='')",
        ),
        ("openai", "print(sdk.OpenAI().responses.create(model=m, input=said, stream=True).response.read())"),
    ],
)
def test_the_makers_sdks_find_it_by_themselves(repo, models, run, provider, script):
    repo.skill(case("Says hello"))
    start = f"import os, {provider} as sdk; m, said = os.environ['MERGEJUDGE_MODEL'], [dict(role='user', content='Hi')]"
    repo.command_agent(f"python3 -c {json.dumps(f'{start}; {script}')}")
    models.agent = lambda call: "hello"

    ran = run("--agent-model", f"{provider}:own", keys=[provider])

    assert (ran.verdict, ran.task_file("with_skill/timing.json")["total_tokens"]) == (GREEN, 1100)
