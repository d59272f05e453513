"""Models in the clouds, and logins with no stored key, through the SDKs' own clients."""

import json

import pytest

from tests.fakes import logins
from tests.fakes.clouds import AWS, JOB_SECRET, FakeClouds
from tests.fakes.models import KEY, Say, in_turn
from tests.fakes.server import Response
from tests.support import BLOCKED, GREEN, case

SECRETS = [KEY, JOB_SECRET, *AWS.values(), "short-lived-token", "eyJhbGc"]
BY_THE_JOB = [login for login in logins.MODELS if login.endswith("the job")]
# A program that knows only the maker's own API.
ASK = """
import json, os, urllib.request
is_openai = "OPENAI_BASE_URL" in os.environ
api, path = ("OPENAI", "/chat/completions") if is_openai else ("ANTHROPIC", "/v1/messages")
for stream in (False, True):
    body = {"model": os.environ["MERGEJUDGE_MODEL"], "messages": [{"role": "user", "content": "Hi"}], "stream": stream}
    headers = {"x-api-key": os.environ[api + "_API_KEY"], "anthropic-version": "2023-06-01"}
    request = urllib.request.Request(os.environ[api + "_BASE_URL"] + path, json.dumps(body).encode(), headers)
    print(urllib.request.urlopen(request).read().decode())
"""


@pytest.fixture
def models():
    with FakeClouds() as server:
        server.agent = lambda call: "hello"
        yield server
    assert server.strays == []


@pytest.fixture
def through(run, repo, models):
    def call(login, *args, without=(), **more):
        with logins.variables(login, models, repo.path) as env:
            env = {name: value for name, value in (env | more).items() if name not in without}
            ran = run("--agent-model", logins.MODELS[login], *args, keys=(), env=env)
        stored = ran.out + ran.err + "".join(path.read_text() for path in ran.folder.rglob("*.*"))
        assert [secret for secret in SECRETS if secret in stored] == []
        return ran

    return call


@pytest.mark.parametrize("login", logins.MODELS)
def test_it_runs_tools_and_judges_at_a_known_price(repo, models, through, login):
    repo.skill(case("Says hello", "file_exists: made"))
    models.agent = in_turn(Say(tools=[("bash", {"command": "touch made"})]), "hello")

    ran = through(login, "--max-cost", 1)

    manifest = ran.json("qa/semantic-eval-manifest.json")
    [spend] = manifest["spend"]
    assert (ran.verdict, models.refusals, manifest["setting"]["keyless"]) == (GREEN, [], False)
    assert (spend["model"], spend["calls"], spend["cost_usd"] > 0) == (logins.MODELS[login], 4, True)
    assert {call.body["model"] for call in models.calls} == {logins.MODELS[login].partition(":")[2]}


@pytest.mark.parametrize("login", logins.MODELS)
def test_it_is_behind_the_relay_and_no_credential_enters_a_sandbox(repo, models, through, login):
    repo.skill(case("Says hello", files=["evals/ask.py"]))
    repo.write("skills/greet/evals/ask.py", ASK)
    # In hexadecimal, which no mask would hide.
    look = "{ env; cat gha-creds* || true; } | od -An -v -tx1 | tr -d ' \\n' | rev"
    backstop = f"[[backstop]]\nrun = {json.dumps(f'{look} > {repo.path.parent}/seen')}"
    repo.command_agent(f"python3 evals/ask.py; {look} > seen", backstop)

    ran = through(login)

    assert (ran.verdict, len(models.agent_calls)) == (GREEN, 2)
    for seen in (ran.folder / "skills/greet/iteration-1/eval-1/with_skill/outputs/seen", repo.path.parent / "seen"):
        text = bytes.fromhex(seen.read_text()[::-1]).decode()
        assert ("PATH=" in text, [secret for secret in SECRETS if secret in text]) == (True, [])


@pytest.mark.parametrize(
    ("login", "audience"),
    list(zip(BY_THE_JOB, ["https://api.anthropic.com", "google", *["api://AzureADTokenExchange"] * 2], strict=True)),
)
@pytest.mark.parametrize("lifetime", [3600, 20])
def test_a_token_is_kept_while_it_lasts_and_then_renewed(repo, models, through, login, audience, lifetime):
    repo.skill(case("Says hello"))
    models.lifetime = lifetime
    assert through(login).verdict == GREEN
    assert (set(models.audiences), len(models.tokens) > 1) == ({audience}, lifetime == 20)


def test_a_token_that_is_revoked_during_the_run_is_replaced(repo, models, through):
    repo.skill(case("Says hello"))
    models.agent = lambda call: models.tokens.clear() or "hello"
    assert (through("anthropic by the job").verdict, len(models.audiences)) == (GREEN, 2)


@pytest.mark.parametrize("login", BY_THE_JOB)
def test_a_refused_login_is_blocked_at_once_and_shows_no_token(repo, models, through, login, monkeypatch):
    repo.skill(*(case("Says hello", id=number) for number in range(5)))
    tried = []
    refusal = lambda fields: tried.append(1) or Response(400, {"error": "denied", "error_description": str(fields)})  # noqa: E731
    monkeypatch.setattr(models, "_exchange", refusal)
    ran = through(login, "--concurrency", 1)
    assert (ran.verdict, "denied" in ran.reason, len(tried)) == (BLOCKED, True, 1)


@pytest.mark.parametrize("login", BY_THE_JOB)
def test_a_token_that_an_error_quotes_is_not_shown(repo, models, through, login):
    repo.skill(case("Says hello"))
    models.agent = lambda call: Response(403, {"message": f"{models.tokens[-1]} may not use it"})
    assert "*** may not use it" in through(login).reason


@pytest.mark.parametrize("login", ["anthropic by the job", "azure by the job"])
def test_one_failure_of_githubs_token_service_is_ridden_out(repo, models, through, login, monkeypatch):
    repo.skill(case("Says hello"))
    job_token = models._job_token
    answers = in_turn(Response(502, {}), lambda given: job_token(*given))
    monkeypatch.setattr(models, "_job_token", lambda *given: answers(given))
    assert through(login).verdict == GREEN


@pytest.mark.parametrize(
    ("login", "lacking", "advice"),
    [
        ("anthropic by the job", ["ACTIONS_ID_TOKEN_REQUEST_URL"], "id-token: write"),
        ("anthropic by the job", ["ANTHROPIC_ORGANIZATION_ID"], "set ANTHROPIC_ORGANIZATION_ID"),
        ("azure by the job", ["ACTIONS_ID_TOKEN_REQUEST_URL"], "id-token: write"),
        ("bedrock by a role", AWS, "Could not resolve AWS credentials"),
        ("bedrock by a role", ["AWS_REGION"], "set AWS_REGION"),
        ("vertex by the job", ["GOOGLE_APPLICATION_CREDENTIALS"], "credentials were not found"),
    ],
)
def test_with_no_login_as_on_a_fork_the_tests_run_and_the_advice_fits(repo, through, login, lacking, advice):
    repo.skill(case("Says hello"))
    repo.backstop("true")
    ran = through(login, without=lacking, GITHUB_ACTIONS="true")
    assert (ran.verdict, ran.outcomes["backstop/tests"], advice in ran.reason) == (BLOCKED, "PASS", True)
    assert ran.json("qa/semantic-eval-manifest.json")["setting"]["keyless"]


@pytest.mark.parametrize("key", [{}, {"ANTHROPIC_API_KEY": KEY}])
def test_the_workspace_is_named_in_every_request(repo, models, through, key):
    repo.skill(case("Says hello"))
    assert through("anthropic by the job", ANTHROPIC_WORKSPACE_ID="wrkspc_1", **key).verdict == GREEN
    assert [each["anthropic-workspace-id"] for each in models.headers] == ["wrkspc_1"] * 3


@pytest.mark.parametrize(
    ("login", "maker"),
    [("bedrock by a role", "ANTHROPIC"), ("foundry by a key", "ANTHROPIC"), ("azure by a key", "OPENAI")],
)
@pytest.mark.parametrize("has_a_gateway", [False, True])
def test_headers_for_a_gateway_to_the_maker_do_not_reach_a_cloud(repo, models, through, login, maker, has_a_gateway):
    repo.skill(case("Says hello"))
    env = {f"{maker}_CUSTOM_HEADERS": "X-Gateway: open-sesame", f"{maker}_BASE_URL": models.url * has_a_gateway}
    assert through(login, **env).verdict == GREEN
    assert {"x-gateway" in each for each in models.headers} == {not has_a_gateway}
