"""Whole runs, each with one seeded fault at a call to a model, GitHub, Docker or the disk.

python -m tests.faults.campaign FIRST_SEED LAST_SEED
"""

import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import docker
import psutil

from mergejudge.evidence.folder import read_run
from tests.fakes.github import REPOSITORY, TOKEN, FakeGitHub
from tests.fakes.models import FakeModels, Say
from tests.faults.inside import KINDS, Fault, prepare
from tests.faults.proxy import Proxy
from tests.launcher import launch
from tests.support import IMAGE, Repo, case, clean_env

TARGETS = {"model": 35, "disk": 30, "github": 20, "docker": 15}
QUICK_SEEDS = 30  # these start no stack, since they run beside the tests that count stacks
# Each with its colour, and its flags.
WORLDS = {
    "green": ("GREEN", "--baseline"),
    "failing case": ("RED", ""),
    "failing test": ("RED", "--repair"),
    "healed": ("YELLOW", "--agent-model=openai:gpt-6.2-sol --judge-model=openai:gpt-4.1"),
    "failing on the base too": ("GREEN", "--base=HEAD --all"),
    "scenario": ("GREEN", ""),
}
ENGINE = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


@dataclass
class Outcome:
    code: int
    output: str
    verdict: object
    calls: int
    left: list
    posted: list
    comments: int


def _agent(call):
    if not call.tool_results:
        tool = ("shell", {"command": "echo hello", "service": ""}) if "# Your step" in call.prompt else None
        return Say(tools=[tool or ("bash", {"command": "echo hello | tee out"})])
    return f"{call.tool_results[0]} {'again' * call.retrying}"


@cache
def _repository(world):
    repo = Repo(Path(_top().name, world))
    asked = {"failing case": "Says bye", "failing on the base too": "Says bye", "healed": "Says again"}.get(
        world, "Says hello"
    )
    repo.skill(case("Says hello", "contains_text: out:hello"), case(asked, id=2, prompt="Wave."))
    repo.check("The skill says to greet warmly")
    settings = f"timeout = 6\n[agent]\ntimeout = 6\n[sandbox]\nimage = '{IMAGE}'"
    settings += "\n[gate]\nmode = 'regression'" * ("base" in world)
    repo.backstop("echo '1 failed in 1s'; false" if world == "failing test" else "echo '1 passed in 1s'", settings)
    if world == "scenario":
        shutil.rmtree(repo.path / "skills/greet/evals")
        repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\nsee,cli,Says hello")
        repo.write(
            "compose.yaml", {"services": {"web": {"image": IMAGE, "command": "sleep 600", "volumes": ["./qa:/qa"]}}}
        )
    repo.commit()
    return repo.path


@cache
def _top():
    return tempfile.TemporaryDirectory(prefix="campaign-")


def _play(scratch, world, target, fault=None):
    """The gate, and where GitHub is the target its publishing too."""
    for folder in ("run", "tmp"):
        shutil.rmtree(scratch / folder, ignore_errors=True)
    (scratch / "tmp").mkdir()
    if not (scratch / "repo").exists():
        shutil.copytree(_repository(world), scratch / "repo")
    with FakeModels() as models, FakeGitHub() as github:
        models.agent = _agent
        upstream = {"docker": ENGINE, "github": github.port}.get(target, models.port)
        proxy = Proxy(
            upstream, fault if target != "disk" else None, lambda: os.kill(int((scratch / "pid").read_text()), 9)
        )
        url, env = (
            f"http://127.0.0.1:{proxy.port}",
            clean_env(scratch) | models.env("anthropic", *["openai"] * (world == "healed")),
        )
        env |= {"TMPDIR": str(scratch / "tmp"), "DOCKER_HOST": url.replace("http", "tcp") if target == "docker" else ""}
        env |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"} if target == "model" else {}
        call = partial(launch, cwd=scratch, timeout=150, prepare=partial(prepare, str(scratch), fault))
        flags = [
            "--out",
            scratch / "run",
            "--cache-dir",
            scratch / "cache",
            "--no-repair",
            "--no-baseline",
            *WORLDS[world][1].split(),
        ]
        sandbox = "docker" if target == "docker" else "local"
        code, *streams = call(["run", str(scratch / "repo"), *map(str, flags), "--sandbox", sandbox], env)
        run = read_run(scratch / "run")
        if target == "github":
            pull = github.add_pull(run.verdict.commit, run.verdict.commit)
            (scratch / "event.json").write_text(json.dumps({"pull_request": pull}))
            job = {"API_URL": f"{url}/api/v3", "REPOSITORY": REPOSITORY, "TOKEN": TOKEN, "EVENT_PATH": "event.json"}
            code, *streams = call(["publish", "run"], env | {f"GITHUB_{name}": value for name, value in job.items()})
        proxy.lifted.set()
        deadline = time.monotonic() + 30
        while (left := _left(scratch, proxy)) and time.monotonic() < deadline:
            time.sleep(0.1)
        proxy.close()
    calls = (scratch / "disk-calls").stat().st_size if target == "disk" else proxy.calls
    return Outcome(
        code,
        "".join(streams),
        run.verdict,
        calls,
        left,
        [*(each["state"] for each in github.statuses), *(each["conclusion"] for each in github.checks)],
        len(github.comments),
    )


def _left(scratch, proxy):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process.cmdline()] if process.environ().get("HOME", "").startswith(f"{scratch}") else []
    if run_id := re.search(rb'"mergejudge.run": "(\w+)"', proxy.sent):
        api, ours = docker.from_env().api, {"filters": {"label": f"mergejudge.run={run_id[1].decode()}"}}
        found += [*api.containers(all=True, **ours), *api.networks(**ours)]
    return found


@cache
def _reference(world, target):
    with tempfile.TemporaryDirectory() as scratch:
        clean = _play(Path(scratch), world, target)
    assert clean.verdict.colour == WORLDS[world][0], clean.output
    return clean


def try_seed(seed):
    dice = random.Random(seed)
    [target] = dice.choices(list(TARGETS), list(TARGETS.values()))
    world = dice.choice([each for each in WORLDS if each != "scenario" or (target == "docker" and seed > QUICK_SEEDS)])
    clean = _reference(world, target)
    fault = Fault(
        target,
        dice.choice(KINDS),
        dice.randint(1, clean.calls),
        dice.random() < 0.4,
        dice.random() < 0.5,
        dice.randrange(60),
    )
    return try_fault(world, fault)


def try_fault(world, fault):
    """Returns the fault, what came of it, and the promises that it broke."""
    clean = _reference(world, target := fault.target)
    with tempfile.TemporaryDirectory() as folder:
        ran = _play(scratch := Path(folder), world, target, fault)
        log = "".join(each.read_text(errors="replace") for each in scratch.glob("run/qa/*.log"))
        crashes = [each.read_text(errors="replace") for each in scratch.glob("run/**/crash.txt")]
        stored = [each.read_bytes() for each in scratch.glob("run/*") if each.is_file()]
        again = clean if target == "github" else _play(scratch, world, target)
    was, now = ({step.id: step.outcome for step in each.verdict.steps} for each in (clean, ran))
    failing = {"greet/2"} if world == "healed" else {id_ for id_, outcome in was.items() if outcome == "FAIL"}
    opened = ran.code == 0 or ran.verdict.colour == "GREEN" or {"success", "neutral"}.intersection(ran.posted)
    opened = opened or any(re.search(rb'"verdict": "GREEN|mergejudge: GREEN|<title>GREEN', each) for each in stored)
    finished = re.findall(r"^(?:passed|failed|healed) +(\S+):", ran.output, re.MULTILINE)
    is_damage = target == "disk" and fault.kind in ("cut-off", "garbage")
    broken = {
        "a false GREEN": (opened and clean.code) or [id_ for id_ in now if now[id_] == "PASS" != was[id_]],
        "an outage called CODE_BUG": [id_ for id_ in now if now[id_] == "FAIL" and id_ not in failing],
        "a traceback": [each.output for each in (ran, again) if "Traceback" in each.output] or crashes,
        "a lost result": not is_damage and [id_ for id_ in finished if not re.search(f'"stepId": "{id_}".*}}\n', log)],
        "a spoilt next run": (again.verdict.colour, again.verdict.codes) != (clean.verdict.colour, clean.verdict.codes)
        and again.output,
        "something left running": ran.left or again.left,
        "a second comment": ran.comments > 1,
    }
    is_same = (ran.code, ran.verdict.codes) == (clean.code, clean.verdict.codes)
    result = (
        "killed"
        if ran.code < 0
        else "as without it"
        if is_same
        else f"{ran.verdict.colour} {min(ran.verdict.codes, default=ran.code)}"
    )
    return f"{world}, {fault}", target, result, {name: why for name, why in broken.items() if why}


def main(first, last):
    results, faults = Counter(), 0
    for seed in range(int(first), int(last) + 1):
        what, target, result, broken = try_seed(seed)
        results[target, str(result)] += 1
        faults += bool(broken)
        if broken:
            print(seed, what, str(broken)[:2000], flush=True)
    print(*(f"{target}, {result}: {runs}" for (target, result), runs in sorted(results.items())), sep="\n")
    sys.exit(f"{faults} runs broke a promise" if faults else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
