"""A repository with one kind of case, and the gate's run on a change to it: locally, or as the action's steps."""

import itertools
import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.fakes.github import REPOSITORY, TOKEN, FakeGitHub
from tests.fakes.models import FakeModels
from tests.fakes.server import Response, Server
from tests.launcher import launch
from tests.laws import model
from tests.laws.edits import CONFIG, WORKFLOW, configure, replace
from tests.support import GREEN, Ran, Repo, case, clean_env

CACHE_SECRET = "dummy-cache-secret-0123456789"
OWN_WORKFLOW = """\
on: [pull_request, merge_group, push]
jobs:
  mergejudge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: mergejudge/mergejudge@v0.1.0
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
"""
# What every world has. Its skill is a bystander, which keeps the gate from being RED only for want of a case.
COMMON_FILES = {
    "README.md": "# A shop\n",
    ".gitignore": ".env\nnode_modules/\n__pycache__/\n",
    "skills/add/SKILL.md": "---\nname: add\ndescription: Works out sums.\n---\nSay: four\n",
    "skills/add/answer.sh": "echo four\n",
    "skills/add/evals/evals.json": {"evals": [case("Says four", prompt="Two and two?")]},
}
# The real one is slow to start, and asks a registry.
NPM = """\
#!/bin/sh
[ "$1" != test ] || exec sh -c "$(sed -n 's/.*"test": "\\(.*\\)".*/\\1/p' package.json)"
"""


class Service(Server):
    """Something outside the repository that an agent calls."""

    answer = "hello"

    def handle(self, *_):
        return Response(200, self.answer.encode())


@dataclass
class Result:
    run: Ran
    colour: str  # as the user is told it
    opens: bool  # by the exit code or by what was posted
    shown: dict  # all that was printed or posted, by where

    @property
    def decision(self):
        return self.run.verdict, self.run.outcomes, self.colour, self.opens

    @property
    def told(self):
        return "\n".join(text for where, text in self.shown.items() if where.startswith("the output"))


class World:
    def __init__(self, folder, kind, setting):
        self.folder, self.kind, self.setting = folder, kind, setting
        self.repo = Repo(folder / "shop")
        self.home = folder / "home"
        self.cache = folder / "cache"
        self.job_files = {}
        self.variables = {}  # more for the run's environment
        self.flags = []  # more for the run
        self._numbers = itertools.count(1)

    def __enter__(self):
        self._servers = ExitStack()
        self.models = self._servers.enter_context(FakeModels())
        self.models.agent = model.agent
        self.service = self._servers.enter_context(Service())
        self.home.mkdir()
        (self.home / "npm").write_text(NPM)
        (self.home / "npm").chmod(0o755)
        return self

    def __exit__(self, *_):
        self._servers.close()

    def build(self, on_base=()):
        """Commits the base on main, and starts a branch."""
        for name, content in (COMMON_FILES | self.kind.files).items():
            self.repo.write(name, content)
        self.repo.git("init", "-q", "--initial-branch=main")
        is_regression = self.setting["mode"] == "regression"
        if self.setting["start"] == "init":
            assert self.cli("init").code == 0
            self.apply([] if is_regression else [replace(CONFIG, 'mode = "regression"', 'mode = "strict"')])
        else:
            self.repo.write(WORKFLOW, OWN_WORKFLOW)
            self.apply([configure("[gate]", 'mode = "regression"')] if is_regression else [])
        self.apply([*self.kind.set_up, *on_base])
        self.base = self.repo.commit("Start")
        self._answer_on_base = self.service.answer
        self.repo.git("checkout", "-q", "-b", "topic")

    def restore_the_base(self):
        self.repo.git("reset", "-q", "--hard")
        self.repo.git("clean", "-qfdx")
        self.service.answer = self._answer_on_base

    def apply(self, edits):
        for edit in edits:
            edit(self)

    def propose(self, change):
        """Builds the base, warms the cache on it if the setting says so, and makes the change."""
        self.build(change.on_base)
        if self.setting["cache"] == "warm":
            warming = self.run_everything()
            assert change.on_base or warming.verdict == GREEN, warming.out
        self.apply(change.edits)

    def run_everything(self):
        return self._run(self.repo.path, "--cache-dir", self.cache, "--no-repair")

    def gate(self, *, cached=True):
        """Locally the change is not committed. For a job it is pull request 7."""
        cache = ["--cache-dir", self.cache] if cached else ["--no-cache"]
        if self.setting["event"] in ("local", "no git"):
            base = ["--base", "main"] if self.setting["event"] == "local" else []
            ran = self._run(self.repo.path, *base, *cache)
            return Result(ran, ran.verdict[0], ran.code == 0, {"the output": ran.out + ran.err})
        with FakeGitHub() as github:
            return self._job(github, cache)

    def cli(self, *args, env=None, cwd=None):
        own = clean_env(self.home) | self.models.env("anthropic") | {"MERGEJUDGE_CACHE_SECRET": CACHE_SECRET}
        own["PATH"] = f"{self.home}:{own['PATH']}"
        ran = Ran(*launch([*map(str, args)], own | self.variables | (env or {}), cwd or self.repo.path, 600))
        assert "Traceback" not in ran.err, ran.err
        return ran

    def new_folder(self, purpose):
        return self.folder / f"{purpose}-{next(self._numbers)}"

    def job_variables(self, github, event, payload, sha):
        (folder := self.new_folder("job")).mkdir()
        (folder / "event.json").write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        for name in ("outputs", "summary"):
            (folder / name).touch()
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_SHA": sha,
            "GITHUB_RUN_ID": "100",
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/heads/main",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_OUTPUT": str(folder / "outputs"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }

    def _run(self, root, *flags, env=None):
        folder = self.new_folder("run")
        ran = self.cli("run", root, "--out", folder, "--sandbox", self.kind.sandbox, *flags, *self.flags, env=env)
        ran.folder = folder
        for crash in folder.rglob("crash.txt"):
            raise AssertionError(crash.read_text())
        return ran

    def _job(self, github, cache):
        ref, sha, payload = self._event(github)
        checkout = self.repo.shallow_clone(ref, self.new_folder("checkout") / "shop")
        for name, content in self.job_files.items():
            checkout.write(name, content)
        job = self.job_variables(github, self.setting["event"], payload, sha)

        fetched = self.cli("fetch", self.new_folder("scratch"), "--sandbox", "local", env=job, cwd=checkout.path)
        assert fetched.code == 0, fetched.out + fetched.err
        found = _outputs(job)
        passed_on = {name: job[name] for name in ("GITHUB_ACTIONS", "GITHUB_WORKFLOW_REF")}
        passed_on["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = found["objects"]
        ran = self._run(found["root"], "--base", found["base"], *cache, env=passed_on)
        published = self.cli("publish", ran.folder, env=job, cwd=self.home)

        assert github.statuses, published.out + published.err
        steps = {"fetch": fetched, "run": ran, "publish": published}
        shown = {f"the output of {name}": step.out + step.err for name, step in steps.items()}
        shown |= {name: Path(job[name]).read_text() for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        shown |= {name: json.dumps(getattr(github, name)) for name in ("comments", "checks", "statuses", "reviews")}
        opens = published.code == 0 or any(status["state"] == "success" for status in github.statuses)
        return Result(ran, _outputs(job)["verdict"], opens, shown)

    def _event(self, github):
        """The ref that actions/checkout takes, its commit, and the event's payload."""
        github.origin = self.repo
        head = self.repo.commit()
        pull = github.add_pull(head, self.base)
        event = self.setting["event"]
        ref = {
            "pull_request": "refs/pull/7/merge",
            "merge_group": f"refs/heads/gh-readonly-queue/main/pr-7-{self.base}",
            "push": "refs/heads/main",
        }[event]
        sha = self.repo.merge(self.base, head, ref, "Merge pull request #7 from acme/topic")
        if event == "push":
            pull |= {"merge_commit_sha": sha, "merged_at": "2026-01-01T00:00:00Z"}
        group = {"head_sha": sha, "head_ref": ref, "base_sha": self.base, "base_ref": "refs/heads/main"}
        payloads = {
            "pull_request": {"pull_request": pull},
            "merge_group": {"merge_group": group},
            "push": {"ref": ref, "before": self.base},
        }
        return ref, sha, payloads[event]


def _outputs(job):
    written = Path(job["GITHUB_OUTPUT"]).read_text()
    return {name: value for name, _, value in re.findall(r"(.+)<<(\w+)\n(.*)\n\2\n", written)}
