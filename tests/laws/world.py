"""A repository with one kind of case, and the gate's run on a change to it: locally, or as the action's steps."""

import itertools
import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.fakes.github import REPOSITORY, TOKEN, FakeGitHub
from tests.fakes.models import FakeModels
from tests.fakes.server import Response, Server
from tests.launcher import launch
from tests.laws import model
from tests.laws.action import Action
from tests.laws.draws import JOB_EVENTS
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
# The real one compiles its standard library anew in every sandbox.
GO = """\
#!/bin/sh
[ "$1" != test ] || { echo '--- FAIL: TestShop (0.00s)'; exit 1; }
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
        for name, script in {"npm": NPM, "go": GO}.items():
            (self.home / name).write_text(script)
            (self.home / name).chmod(0o755)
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
            self.apply([] if is_regression else [configure("[gate]", 'mode = "strict"')])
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
        return self._run_locally("--cache-dir", self.cache, "--no-repair")

    def gate(self, *, cached=True):
        """Locally the change is not committed. For a job it is pull request 7."""
        if self.setting["event"] in JOB_EVENTS:
            with FakeGitHub() as github:
                return self._job(github, self.cache if cached else "")
        base = ["--base", "main"] if self.setting["event"] == "local" else []
        ran = self._run_locally(*base, *(["--cache-dir", self.cache] if cached else ["--no-cache"]))
        return Result(ran, ran.verdict[0], ran.code == 0, {"the output": ran.out + ran.err})

    def cli(self, *args, env=None):
        """As the user runs it, in the repository and with the keys."""
        return self._launch(args, self._own_variables() | (env or {}), self.repo.path)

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
            "GITHUB_JOB": "mergejudge",
            "GITHUB_RUN_ID": "100",
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/heads/main",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_OUTPUT": str(folder / "outputs"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }

    def _own_variables(self):
        return self.models.env("anthropic") | {"MERGEJUDGE_CACHE_SECRET": CACHE_SECRET} | self.variables

    def _launch(self, args, variables, cwd):
        env = clean_env(self.home) | variables
        env["PATH"] = f"{self.home}:{env['PATH']}"
        ran = Ran(*launch([*map(str, args)], env, cwd, 600))
        assert "Traceback" not in ran.err, ran.err
        return ran

    def _run_locally(self, *flags):
        folder = self.new_folder("run")
        return _with_folder(
            self.cli("run", "--out", folder, "--sandbox", self.kind.sandbox, *flags, *self.flags), folder
        )

    def _job(self, github, cache):
        ref, sha, payload = self._event(github)
        checkout = self.repo.shallow_clone(ref, self.new_folder("checkout") / "shop")
        for name, content in self.job_files.items():
            checkout.write(name, content)
        folder, scratch, tools = (self.new_folder(purpose) for purpose in ("run", "scratch", "tools"))
        for each in (folder, scratch, tools):
            each.mkdir()
        job = self.job_variables(github, self.setting["event"], payload, sha) | {"GITHUB_WORKSPACE": str(checkout.path)}
        secrets = {"GITHUB_TOKEN": job.pop("GITHUB_TOKEN")} | self._own_variables()
        prepared = {"run-dir": folder, "scratch": scratch, "cache-dir": cache}
        action = Action(tools, (checkout.path / WORKFLOW).read_text(), job | self._own_variables(), secrets, prepared)

        fetched = self._launch(*action.container_of("github.sh fetch"), checkout.path)
        assert fetched.code == 0, fetched.out + fetched.err
        action.set_outputs("fetch", action.written_outputs())
        (name, *args), variables = action.container_of("run.sh", INPUT_SANDBOX=self.kind.sandbox)
        args.insert(args.index("--"), f"--sandbox={self.kind.sandbox}")
        ran = _with_folder(self._launch([name, *self.flags, *args], variables | self.variables, self.home), folder)
        published = self._launch(*action.container_of("github.sh publish"), self.home)

        assert github.checks, published.out + published.err
        steps = {"fetch": fetched, "run": ran, "publish": published}
        shown = {f"the output of {name}": step.out + step.err for name, step in steps.items()}
        shown |= {name: Path(job[name]).read_text() for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        shown |= {name: json.dumps(getattr(github, name)) for name in ("comments", "checks", "statuses", "reviews")}
        opens = published.code == 0 or any(status["state"] == "success" for status in github.statuses)
        return Result(ran, action.written_outputs()["verdict"], opens, shown)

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


def _with_folder(ran, folder):
    assert ran.code != 2, ran.err
    assert [crash.read_text() for crash in folder.rglob("crash.txt")] == []
    ran.folder = folder
    return ran
