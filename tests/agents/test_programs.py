"""The makers' own binaries, in a container with no network. The fake model is all that they can reach."""

import json
from pathlib import Path

import pytest

from tests.fakes import logins
from tests.fakes.clouds import FakeClouds
from tests.fakes.models import KEY, Say
from tests.fakes.server import Response
from tests.support import BLOCKED, FAILED, GAP, GREEN, IMAGE, case, image_from, query

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("programs")]
ARM = "skills/greet/iteration-1/eval-1"
BOTH = ["anthropic", "openai"]


@pytest.fixture(scope="module")
def image():
    return image_from(Path(__file__).parent)


@pytest.fixture(params=["claude", "codex"])
def kind(request):
    return request.param


@pytest.fixture
def play(repo, run, image, kind):
    def call(*args, agent="", more=""):
        repo.configure(f"[agent]\nkind = '{kind}'\n{agent}\n[sandbox]\nimage = '{image}'\n{more}")
        return run("--no-fix", *args, sandbox="docker", keys=BOTH)

    return call


def shell(call, command):
    name, key = ("Bash", "command") if call.provider == "anthropic" else ("exec_command", "cmd")
    return Say(tools=[(name, {key: command})])


def load(call, name):
    if call.provider == "anthropic":
        return Say(tools=[("Skill", {"skill": name})])
    return shell(call, f"cat ~/.codex/skills/{name}/SKILL.md")


def test_it_completes_a_task_with_its_skill_alone_and_no_key(repo, models, play, kind):
    checks = ["contains_text: out.txt:Greet warmly.", {"type": "tool_called", "tool": "Bash"}, "Says hello"]
    repo.skill(case(*checks, files=["CLAUDE.md", "AGENTS.md", ".claude"]), header="description: MARK-own")
    repo.skill(case("a"), at="skills/other", header="description: MARK-other")
    for name in ("CLAUDE.md", "AGENTS.md"):
        repo.write(name, "MARK-project")
    repo.write(".claude/settings.json", {"env": {"HOOKED": "MARK-setting"}})
    work = f"cat ~/.{kind}/skills/*/SKILL.md > out.txt; env; grep -c : /proc/net/dev"
    models.agent = lambda call: "hello" if call.tool_results else shell(call, work)
    home = f"mkdir -p ~/.{kind}/skills/x; cd $_; printf -- '---\\nname: x\\ndescription: MARK-home\\n---' > SKILL.md"

    ran = play("--only", "greet", "--baseline", more=f"setup = {json.dumps(home)}")

    assert (ran.verdict, models.refusals, len(models.agent_calls)) == (GREEN, [], 4)
    assert sorted("MARK-own" in call.sent for call in models.agent_calls) == [False, False, True, True]
    for hidden in ("MARK-other", "MARK-project", "MARK-setting", "MARK-home", KEY, "=***"):
        assert not [call for call in models.agent_calls if hidden in call.sent], hidden
    assert ran.text(f"{ARM}/with_skill/tool-calls.txt").split()[-1] == "1", "loopback is its only interface"
    assert ran.task_file("with_skill/timing.json")["total_tokens"] == 2200
    assert ran.task_file("baseline/grading.json")["summary"]["failed"] == 1


@pytest.mark.parametrize(
    ("kind", "login"), [("claude", "bedrock by a role"), ("claude", "vertex by the job"), ("codex", "azure by a key")]
)
def test_it_works_with_a_model_in_a_cloud(repo, run, image, kind, login):
    repo.skill(case("Says hello", "file_exists: made"))
    repo.configure(f"[agent]\nkind = '{kind}'\nmodel = '{logins.MODELS[login]}'\n[sandbox]\nimage = '{image}'")
    with FakeClouds() as clouds, logins.variables(login, clouds, repo.path) as env:
        clouds.agent = lambda call: "hello" if call.tool_results else shell(call, "touch made")
        ran = run(sandbox="docker", keys=(), env=env)
    assert (ran.verdict, clouds.refusals, clouds.strays) == (GREEN, [], [])


def test_codexs_commentary_is_not_its_answer(repo, models, run, image):
    repo.skill(case({"type": "contains", "value": "refund"}))
    repo.configure(f"[agent]\nkind = 'codex'\n[sandbox]\nimage = '{image}'")
    models.agent = lambda call: Say("Sorry.", commentary="I may offer a refund.")
    ran = run("--no-fix", sandbox="docker", keys=BOTH)
    assert (ran.verdict, ran.text(f"{ARM}/with_skill/reply.md")) == (FAILED, "Sorry.")


def test_it_completes_trigger_queries(repo, models, play):
    repo.skill(query("Salute my aunt"), query("Multiply these", should=False))
    repo.skill(at="skills/sums")
    repo.write("skills/sums/evals/evals.json", [case("Says done")])

    def agent(call):
        steps = [shell(call, "ls"), load(call, "greet" if "Salute my" in call.prompt else "sums"), "done"]
        return steps[len(call.tool_results)]

    models.agent = agent
    ran = play("--only", "greet")

    assert (ran.verdict, len(models.agent_calls)) == (GREEN, 2 * 2 + 2 * 3)
    assert "precision 100%, recall 100%" in ran.out


@pytest.mark.parametrize("kind", ["claude"])
@pytest.mark.parametrize("asked", ["Salute my aunt", "/greet my aunt"])
def test_a_skill_whose_command_fails_is_blocked(repo, models, play, asked):
    repo.skill(query(asked), body="The branch: !`git branch`")
    models.agent = lambda call: "done" if call.tool_results else load(call, "greet")

    ran = play()

    assert (ran.verdict, "git branch" in ran.reason) == (BLOCKED, True)


def test_a_skill_that_the_user_names_is_loaded_at_no_cost(repo, models, play, kind):
    repo.skill(query("/greet my aunt" if kind == "claude" else "$greet my aunt"))

    assert (play().verdict, models.calls) == (GREEN, [])


def test_it_goes_on_with_the_users_replies(repo, models, play):
    repo.skill(case("Says Ada", user_replies=["It is for Ada."]))
    models.agent = lambda call: "Hello Ada" if "It is for Ada." in call.prompt else "For whom?"

    ran = play()

    assert ran.verdict == GREEN
    assert "For whom?" in models.agent_calls[1].prompt
    assert ran.task_file("with_skill/timing.json")["total_tokens"] == 2200


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        pytest.param(Response(401, {"error": {"message": "hello, bad key"}}), BLOCKED, id="refused-key"),
        pytest.param(Say("hello", stop="refusal"), GAP, id="refusal"),
    ],
)
def test_its_own_errors_are_not_judged_as_work(repo, models, play, answer, verdict):
    repo.skill(case("Says hello"))
    models.agent = lambda call: answer

    assert (play().verdict, models.judge_calls) == (verdict, [])


def test_the_turn_limit_and_the_budget_stop_it(repo, models, play):
    repo.skill(case("file_exists: done"))
    models.agent = lambda call: shell(call, "true")

    assert (play(agent="max_turns = 2").verdict, len(models.agent_calls)) == (FAILED, 2)
    ran = play("--max-tokens", 1000)
    assert (ran.verdict, "budget" in ran.reason, len(models.agent_calls)) == (GAP, True, 2)


def test_an_image_without_it_is_blocked_and_says_how_to_get_it(repo, run, kind):
    repo.skill(case("Says hello"))
    repo.configure(f"[sandbox]\nimage = '{IMAGE}'")

    ran = run("--agent", kind, sandbox="docker", keys=BOTH)

    assert (ran.verdict, "pip install" in ran.reason) == (BLOCKED, True)
