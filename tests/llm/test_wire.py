"""The runner hands the SDKs plain JSON, so their types are the check on what it sends and what the fakes answer."""

import asyncio
import json

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming as MessagesBody
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as ChatBody
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as ResponsesBody

from mergejudge.llm import accounts
from mergejudge.llm.anthropic import AnthropicProvider
from mergejudge.llm.model import Attachment, Request, Tool, ToolResults, closed_object
from mergejudge.llm.openai import OpenAIProvider
from tests.fakes.models import KEY, Say, in_turn
from tests.llm.shapes import fits
from tests.support import GREEN, case

FILES = [Attachment("a.png", "image/png", "AAAA"), Attachment("b.pdf", "application/pdf", "AAAA")]
ROUTES = {"anthropic": "claude-sonnet-5-5", "chat": "house-model", "responses": "gpt-6.2-sol"}


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def seen(models, monkeypatch):
    """Each request that was answered, as path, headers and body."""
    requests, handle = [], models.handle

    def noting(method, path, headers, body):
        if (response := handle(method, path, headers, body)).status == 200:
            requests.append((path, headers, body))
        return response

    monkeypatch.setattr(models, "handle", noting)
    return requests


def converse(models, route):
    """Two turns that use all that a request can hold."""

    async def main():
        if route == "anthropic":
            provider = AnthropicProvider(ROUTES[route], accounts.account("anthropic", models.env("anthropic")))
        else:
            provider = OpenAIProvider(
                ROUTES[route], accounts.account("openai", models.env("openai")), "max_completion_tokens"
            )
        asked = ("Be brief.", FILES, [Tool("look", "Look.", {"path": "Where."})], closed_object({}))
        first = await provider.send(Request(["Go."], *asked))
        results = ToolResults([(first.tool_calls[0].id, "Seen.")], FILES)
        second = await provider.send(Request(["Go.", first, results], *asked))
        await provider.close()
        return first, second

    models.takes_any_prompt = True
    models.judge = in_turn(Say("Looking.", [("look", {"path": "a"})]), "{}")
    return asyncio.run(main())


def test_the_sdk_would_send_the_same_and_accepts_the_answer(models, seen, route, monkeypatch):
    monkeypatch.setattr(accounts, "OPENAI_URL", f"{models.url}/v1")
    first, second = converse(models, route)
    assert (first.text, first.tool_calls[0].arguments, second.text) == ("Looking.", {"path": "a"}, "{}")
    assert (first.usage.input_tokens, first.usage.cache_read_tokens, first.usage.output_tokens) == (1000, 100, 100)

    path, headers, body = seen[-1]
    assert fits(body, {"anthropic": MessagesBody, "chat": ChatBody, "responses": ResponsesBody}[route])
    options = {"api_key": KEY, "_strict_response_validation": True}
    if route == "anthropic":
        api = anthropic.Anthropic(base_url=models.url, **options).messages
    else:
        client = openai.OpenAI(base_url=f"{models.url}/v1", **options)
        api = client.responses if route == "responses" else client.chat.completions
    api.create(**body | {"stream": False})
    assert (seen[-1][0], seen[-1][2] | {"stream": True}) == (path, body)
    for name in ("authorization", "content-type", "anthropic-version"):
        assert seen[-1][1][name] == headers[name]
    assert json.dumps(body).count('"prompt_cache_breakpoint"') == (route == "responses")


def test_a_field_that_the_sdk_does_not_know_would_be_noticed(models, seen):
    converse(models, "anthropic")
    seen[-1][2]["system"][0]["cache_control"] = {"kind": "ephemeral"}
    assert not fits(seen[-1][2], MessagesBody)


def test_the_skill_the_judges_instructions_and_earlier_turns_are_marked_for_the_providers_cache(repo, models, run):
    repo.skill(case("Says hello"), case("Says world", id=2, prompt="Another."))
    models.agent = lambda call: "hello world" if call.tool_results else Say(tools=[("bash", {"command": "true"})])
    assert run().verdict == GREEN
    for calls in (models.agent_calls, models.judge_calls):
        [prefix] = {json.dumps([call.body.get("tools"), call.body["system"]]) for call in calls}
        assert '"cache_control": {"type": "ephemeral"}' in prefix
    later_turns = [call.body["messages"][-1]["content"][-1] for call in models.agent_calls if call.tool_results]
    assert ["cache_control" in block for block in later_turns] == [True, True]
