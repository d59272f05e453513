"""One whole run of the gate, with a fault or without."""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import docker
import psutil

from mergejudge.results.folder import read_run
from tests.fakes.github import REPOSITORY, TOKEN, FakeGitHub
from tests.fakes.models import FakeModels
from tests.faults import worlds
from tests.faults.inside import CALLS, HITS, prepare
from tests.faults.proxy import Proxy
from tests.launcher import launch
from tests.support import clean_env

ENGINE = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


@dataclass
class Outcome:
    code: int  # of the last command
    was_killed: bool
    output: str
    verdict: object
    calls: int  # to the target
    hits: list  # the calls that the fault spoilt
    left: list
    posted: list
    comments: int


def play(scratch, world, target, fault=None):
    """The gate, and where GitHub is the target its publishing too. The repository and the cache stay in `scratch`."""
    sandbox = "docker" if target == "docker" else "local"
    _reset(scratch, world, sandbox)
    with FakeModels() as models, FakeGitHub() as github:
        models.agent = worlds.agent
        upstream = {"docker": ENGINE, "github": github.port}.get(target, models.port)
        proxy = Proxy(upstream, fault if target != "disk" else None, partial(_kill, scratch))
        url = f"http://127.0.0.1:{proxy.port}"
        env = _variables(scratch, world, target, models, url)
        call = partial(launch, cwd=scratch, timeout=150, prepare=partial(prepare, str(scratch), fault))
        ended = [call(args, env) for args in _commands(scratch, world, sandbox)]
        verdict = read_run(scratch / "run").verdict
        if target == "github":
            pull = github.add_pull(verdict.commit, verdict.commit)
            (scratch / "event.json").write_text(json.dumps({"pull_request": pull}))
            job = {"API_URL": f"{url}/api/v3", "REPOSITORY": REPOSITORY, "TOKEN": TOKEN, "EVENT_PATH": "event.json"}
            ended.append(call(["publish", "run"], env | {f"GITHUB_{name}": value for name, value in job.items()}))
        proxy.lifted.set()
        deadline = time.monotonic() + 30
        while (left := _left(scratch, proxy)) and time.monotonic() < deadline:
            time.sleep(0.1)
        proxy.close()
    return Outcome(
        code=ended[-1][0],
        was_killed=any(code < 0 for code, *_ in ended),
        output="".join(out + err for _, out, err in ended),
        verdict=verdict,
        calls=(scratch / CALLS).stat().st_size if target == "disk" else proxy.calls,
        hits=(scratch / HITS).read_text().splitlines() if target == "disk" else proxy.hits,
        left=left,
        posted=[*(each["state"] for each in github.statuses), *(each["conclusion"] for each in github.checks)],
        comments=len(github.comments),
    )


def _reset(scratch, world, sandbox):
    for folder in ("run", "shards", "tmp"):
        shutil.rmtree(scratch / folder, ignore_errors=True)
    for file in (CALLS, HITS):
        (scratch / file).write_bytes(b"")
    (scratch / "tmp").mkdir()
    if not (scratch / "repo").exists():
        shutil.copytree(worlds.repository(world, sandbox), scratch / "repo")


def _variables(scratch, world, target, models, proxy_url):
    needs_openai = "openai" in world.flags or world.program == "codex"
    env = clean_env(scratch) | models.env("anthropic", *["openai"] * needs_openai)
    env |= {"TMPDIR": str(scratch / "tmp"), "DOCKER_HOST": proxy_url.replace("http", "tcp") * (target == "docker")}
    if target == "model":
        env |= {"ANTHROPIC_BASE_URL": proxy_url, "OPENAI_BASE_URL": f"{proxy_url}/v1"}
    if world.program and target != "docker":
        env["PATH"] = f"{worlds.program_folder(world)}{os.pathsep}{env['PATH']}"
    return env


def _commands(scratch, world, sandbox):
    flags = ["--sandbox", sandbox, "--cache-dir", f"{scratch}/cache", "--no-repair", "--no-baseline"]
    run = ["run", f"{scratch}/repo", *flags, *world.flags.split()]
    if not world.shards:
        return [[*run, "--out", f"{scratch}/run"]]
    folders = {f"{n}/{world.shards}": f"{scratch}/shards/{n}" for n in range(1, world.shards + 1)}
    shards = [[*run, "--shard", part, "--out", folder] for part, folder in folders.items()]
    return [*shards, ["merge", *folders.values(), "--out", f"{scratch}/run"]]


def _kill(scratch):
    os.kill(int((scratch / "pid").read_text()), 9)


def _left(scratch, proxy):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process.cmdline()] if process.environ().get("HOME", "").startswith(f"{scratch}") else []
    for run_id in set(re.findall(rb'"mergejudge.run": "(\w+)"', proxy.sent)):
        api, ours = docker.from_env().api, {"filters": {"label": f"mergejudge.run={run_id.decode()}"}}
        found += [*api.containers(all=True, **ours), *api.networks(**ours)]
    return found
