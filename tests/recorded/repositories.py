"""The repositories whose results are recorded, the commands that run on each, and the agent that does their tasks.

Each starts as the same repository, with skill tasks, trigger queries, judged checks, a script check and a backstop.
Scenario steps are added only where they matter: the local sandbox blocks them, so they would make every verdict YELLOW.
"""

import shutil
from dataclasses import dataclass

from tests.fakes.models import Say
from tests.support import IMAGE, case, edit, query, write

EVALS = "skills/greet/evals/evals.json"
SHEET = "qa/semantic-automation.csv"
GREET = [
    case("Says hello", "Says world", expected_output="A greeting.", files=["evals/names.csv"]),
    case("Says kindly", id=2, prompt="Wave."),
    query("Salute my aunt"),
    query("Weather today", should=False),
]
SHOP = "def total(prices):\n    return sum(prices)  # exact\n"
TESTS = "def test_sum():\n    assert total([1, 2]) == 3\n\ndef test_none():\n    assert not total([])\n"
RUN_TESTS = "grep -q sum shop.py || { echo '1 failed, 1 passed in 1s'; exit 1; }\necho '2 passed in 1s'\n"
CONFIGURATION = f"[[backstop]]\nimage = '{IMAGE}'\nrun = 'sh run-tests.sh'\n"
STEPS = "Id,Surface,Intent,DependsOn\nlogin,api,Log in,\npay,web,Pay,login\nabout,api,Read the about page,\n"


def agent(call):
    if call.repairing:
        return "Done." if call.tool_results else Say(tools=[("bash", {"command": f"printf '{SHOP}' > shop.py"})])
    if call.prompt.startswith("Salute") and not call.tool_results:
        return Say(tools=[("load_skill", {"name": "greet"})])
    if not call.with_skill or call.body["model"] == "small":
        return "no idea"
    return f"hello world {'kindly' * ('Be kind.' in call.system)} {'again' * call.retrying}"


def start(repo):
    repo.skill(*GREET, body="Greet warmly. Be kind.")
    repo.write("skills/greet/evals/names.csv", "name\nAda\n")
    repo.skill(case("Says hello", prompt="Count."), at="skills/count", body="Count well.")
    repo.check("The total is exact", id="adds", tags=["money"], target_paths=["shop.py"])
    repo.check("The shop has a total", id="named", instructions="Read the names.", tags=["style"])
    repo.check("No debugging is left", id="clean", type="deterministic", script_path="clean.py", tags=["style"])
    repo.write("eval_checks/clean.py", "import helper\n")
    repo.write("eval_checks/helper.py", "assert 'DEBUG' not in open('shop.py').read()\n")
    repo.write("shop.py", SHOP)
    repo.write("tests/test_shop.py", TESTS)
    repo.write("run-tests.sh", RUN_TESTS)
    repo.write("README.md", "A shop.\n")
    repo.configure(CONFIGURATION)


def remove(name):
    return lambda repo: repo.git("rm", "-rq", name)


def move(old, new):
    return lambda repo: shutil.move(repo.path / old, repo.path / new)


def configure(more):
    return write("mergejudge.toml", f"{CONFIGURATION}{more}\n")


def add_scenario(repo):
    repo.write(SHEET, STEPS)
    repo.write("Dockerfile", "FROM scratch\nCOPY shop.py /\n")
    repo.write("compose.yaml", "services:\n  storefront:\n    build: .\n")


def add_checks(repo):
    repo.check("The shop takes prices", id="new", instructions="Read the arguments.")
    repo.check("It can be imported", id="new-script", type="deterministic", script="open('shop.py')")


def add_unrunnable_cases(repo):
    missing_input = case("Says hello", id=2, prompt="Read.", files=["missing.csv"])
    unknown_field = case("Says hello", id=3, prompt="Talk.", red_flags=["yes"])
    repo.skill(case("Says hello", prompt="Count."), missing_input, unknown_field, at="skills/count")
    repo.check("It is fast", id="odd", threshold=2)


break_shop = edit("shop.py", "sum(prices)  # exact", "max(prices)")
break_skill = edit("skills/greet/SKILL.md", " Be kind.", "")
touch_skill = edit("skills/greet/SKILL.md", "warmly", "gladly")
break_eval_file = write("skills/count/evals/evals.json", "{")


@dataclass(frozen=True)
class Example:
    commands: list  # run in the repository, in this order
    base: tuple = ()  # edits before the commit that is tagged `base`
    change: tuple = ()  # edits after it


def list_and_run(flags="", *, only_run="", **edits):
    return Example([f"list --json {flags}", f"run {flags} {only_run}"], **edits)


def pull_request(*change, base=(), flags="", only_run=""):
    return list_and_run(f"--base base --no-baseline {flags}", only_run=only_run, base=base, change=change)


EXAMPLES = {
    # With no base branch
    "all-pass": list_and_run(),
    "all-kinds": list_and_run("--no-baseline", base=[add_scenario]),
    "all-fail": list_and_run(
        "--no-baseline",
        only_run="--max-fix-attempts 1",
        base=[break_skill, edit("shop.py", "sum(prices)  # exact", "DEBUG"), edit(EVALS, "Salute", "Hail")],
    ),
    "unrunnable-cases": list_and_run("--no-baseline", base=[add_unrunnable_cases]),
    "healed": list_and_run("--only greet/2", base=[edit(EVALS, "Says kindly", "Says again")]),
    "two-agent-models": list_and_run(
        "--agent-model anthropic:big --agent-model anthropic:small --no-baseline", only_run="--no-fix"
    ),
    "trials-and-two-judges": list_and_run(
        "--trials 2 --only count --only check/adds "
        "--agent-model anthropic:big --judge-model anthropic:one --judge-model anthropic:two"
    ),
    "cached": Example(["run --cache --no-baseline", "run --no-baseline --cache"]),
    "tests-run-by-the-workflow": Example(["run --only check/clean --backstop-result failure"]),
    # Choosing cases
    "waivers": list_and_run(
        "--no-baseline",
        base=[add_scenario, configure("[[waive]]\ncases = ['greet', 'check/adds', 'about', 'gone']\nreason = 'Slow.'")],
    ),
    "only": Example(
        ["list --json --only pay --only greet/1", "run --only pay --only greet/1", "list --json --only nothing"],
        base=[add_scenario],
    ),
    "tags": Example(
        ["list --json --tag money", "run --tag style --only check", "list --json --tag nothing"],
    ),
    "checks-table": list_and_run("--only check", base=[configure("[checks]\nexclude_tags = ['style']")]),
    "single-files": Example(
        [f"list --json {file}" for file in (EVALS, "eval_checks/adds.yaml", "eval_checks/clean.yaml", SHEET)],
        base=[add_scenario],
    ),
    # What a change affects
    "no-skill-affected": pull_request(write("README.md", "A fine shop.\n")),
    "one-skill-affected-and-new-checks": pull_request(touch_skill, add_checks),
    "new-description": pull_request(edit("skills/count/SKILL.md", "A test skill.", "Counts.")),
    "old-unreadable-file": pull_request(touch_skill, base=[break_eval_file]),
    "old-unreadable-file-of-a-changed-skill": pull_request(
        write("skills/count/notes.md", "Edited."), base=[break_eval_file]
    ),
    "new-unreadable-files": pull_request(break_eval_file, write("eval_checks/named.yaml", "id: [")),
    "regression-mode": pull_request(
        break_skill,
        base=[
            configure("[gate]\nmode = 'regression'"),
            edit(EVALS, "Says world", "Says goodbye"),
            edit("eval_checks/named.yaml", "a total", "a discount"),
        ],
        only_run="--no-fix",
    ),
    "tests-fail-on-the-base-too": pull_request(write("README.md", "A fine shop.\n"), base=[break_shop]),
    # Changes that weaken the gate
    "removed-assertion-and-query": pull_request(
        lambda repo: repo.skill(GREET[0] | {"assertions": ["Says hello"]}, *GREET[1:3], body="Greet warmly. Be kind.")
    ),
    "changed-input-and-prompt": pull_request(
        edit("skills/greet/evals/names.csv", "Ada", "Bo"), edit(EVALS, "Wave.", "Nod.")
    ),
    "moved-and-removed-skills": pull_request(move("skills/greet", "greet"), remove("skills/count")),
    "removed-and-changed-checks": pull_request(
        remove("eval_checks/named.yaml"),
        edit("eval_checks/adds.yaml", "Look closely.", "Glance."),
        write("eval_checks/helper.py", "pass\n"),
    ),
    "removed-and-changed-steps": pull_request(
        edit(SHEET, "about,api,Read the about page,\n", ""), edit(SHEET, "pay,web", "pay,api"), base=[add_scenario]
    ),
    "service-no-longer-built": pull_request(edit("compose.yaml", "build: .", "image: shop:1"), base=[add_scenario]),
    "removed-test-and-changed-runner": pull_request(
        edit("tests/test_shop.py", "def test_none", "def unused"), write("run-tests.sh", "echo '2 passed in 1s'")
    ),
    "changed-configuration": pull_request(
        configure("[fix]\nmax_attempts = 9\n[[waive]]\ncases = ['count']\nreason = 'Slow.'")
    ),
    # Shards, repair and the loop
    "shards": Example(
        [
            "list --json --shard 2/2",
            "run --shard 1/2 --base base --all --no-baseline --no-fix",
            "run --shard 2/2 --base base --all --no-baseline --no-fix",
            "merge ../run-2 ../run-3",
            "merge ../run-2",
        ],
        base=[add_scenario],
        change=[break_skill, remove("eval_checks/named.yaml")],
    ),
    "repair": Example(["run --base base --no-baseline --repair"], change=[break_shop]),
    "loop": Example(["loop skills/greet", "loop skills/greet --eval 2 --fix --baseline previous"], base=[break_skill]),
}
