"""The example against a real server. The model is weak, so only what holds whatever it thinks is asserted."""

import json
import shutil

import pytest

from tests.real.server import MODEL
from tests.support import FAILED, GAP, PROJECT, case

PATHS = {"anthropic": "/v1/messages", "openai": "/v1/chat/completions"}
SKILL = "skills/order-reply"
CODE = "ZX-4471"


@pytest.fixture
def run_example(run, repo, provider, capsys):
    shutil.copytree(PROJECT / "examples/support-desk", repo.path, dirs_exist_ok=True)

    def call(*args):
        model = f"{provider}:{MODEL}"
        flags = ["--agent-model", model, "--judge-model", model, "--no-fix", "--concurrency", 1]
        ran = run(*flags, *args, keys=[provider], timeout=1800)
        with capsys.disabled():
            print(f"\n{model}: {' '.join(ran.verdict)}: {ran.reason}\n  {ran.folder}")
        return ran

    return call


def test_the_example_is_graded_from_the_judges_json(run_example, models, provider):
    ran = run_example()
    requests = models.new_requests()

    assert ran.verdict in (FAILED, GAP), "a pass by so small a judge proves nothing"
    assert ran.outcomes["backstop/tests"] == "PASS"
    folder = f"{SKILL}/iteration-1/eval-late-order/with_skill"
    assert ran.text(f"{folder}/reply.md").strip()
    assert ran.json(f"{folder}/timing.json")["total_tokens"] > 0

    _, *judging = requests
    assert judging and all("json_schema" in json.dumps(body) for _, body in judging)
    grades = ran.json(f"{folder}/grading.json")["assertion_results"]
    replies = json.dumps(ran.json(f"{folder}/judge-replies.json")["replies"])
    assert any(grade["outcome"] != "unknown" and grade["evidence"][:20] in replies for grade in grades), grades
    assert_streamed(requests, provider)


def test_the_agent_uses_a_tool_and_an_impossible_assertion_is_red(run_example, repo, models, provider):
    repo.write(f"{SKILL}/evals/order.txt", f"Tracking code: {CODE}\n")
    task = case("file_exists: never-asked-for.txt", prompt="Read the file order.txt.", files=["order.txt"])
    repo.write(f"{SKILL}/evals/evals.json", {"skill_name": "order-reply", "evals": [task]})
    ran = run_example("--agent", "builtin")
    requests = models.new_requests()

    assert ran.verdict == FAILED
    assert ran.outcomes == {"order-reply/1": "FAIL", "backstop/tests": "PASS"}
    folder = f"{SKILL}/iteration-1/eval-1/with_skill"
    assert "order.txt" in ran.text(f"{folder}/tool-calls.txt")
    (_, first), *_, (_, last) = requests
    assert CODE not in json.dumps(first) and CODE in json.dumps(last), "only a tool can have shown the code"
    assert ran.text(f"{folder}/reply.md").strip()
    assert ran.json(f"{folder}/timing.json")["total_tokens"] > 0
    assert_streamed(requests, provider)


def assert_streamed(requests, provider):
    assert {path for path, _ in requests} == {PATHS[provider]}
    assert all(body.get("stream") for _, body in requests), "a request was not streamed"
