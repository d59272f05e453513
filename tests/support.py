"""Repositories to test on, and the command line in a clean environment."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import docker
import psutil
import yaml

PROJECT = Path(__file__).parent.parent
SHARED = PROJECT.parent / "shared"
IMAGE = os.environ.get("MERGEJUDGE_TEST_IMAGE", "python:3.13-slim")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}  # the cloud SDKs would ask for a login
RUSTUP = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
COMMAND = [sys.executable, "-m", "mergejudge"]


def inherited(*prefixes):
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


def clean_env(home):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # With a folder of certificates and no SSL_CERT_FILE, an SDK's client does not parse them all when it opens.
    certificates = {"SSL_CERT_DIR": "/etc/ssl/certs"} | inherited("SSL_CERT_DIR", "PIP_CERT", "REQUESTS_CA_BUNDLE")
    return {
        "PATH": path,
        "HOME": str(home),
        "LANG": "C.UTF-8",
        **NO_METADATA,
        **certificates,
        **inherited("DOCKER_HOST"),
    }


def case(*assertions, id=1, **fields):
    return {"id": id, "prompt": "Greet me.", "assertions": list(assertions), **fields}


def query(text, should=True):
    return {"id": text.split()[0].lower(), "query": text, "should_trigger": should}


def write(name, content):
    return lambda repo: repo.write(name, content)


def edit(name, old, new):
    def apply(repo):
        text = (repo.path / name).read_text()
        assert old in text
        repo.write(name, text.replace(old, new))

    return apply


def image_from(folder):
    """The tests' image, with what that folder's Dockerfile adds."""
    tag, options = (
        f"mergejudge-test-{folder.name}",
        {"buildargs": {"BASE_IMAGE": IMAGE}, "network_mode": "host", "rm": True},
    )
    with (folder / "Dockerfile").open() as dockerfile:
        fcntl.flock(dockerfile, fcntl.LOCK_EX)  # a second worker waits, and then finds the layers built
        docker.from_env().images.build(path=str(folder), tag=tag, **options)
    return tag


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def sleepers(seconds):
    """Live `sleep` processes with this unusual argument."""
    processes = psutil.process_iter(["cmdline", "status"])
    return [
        each for each in processes if each.info["cmdline"] == ["sleep", seconds] and each.info["status"] != "zombie"
    ]


class Repo:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) if isinstance(content, dict | list) else content
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def link(self, name, target):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).symlink_to(target)

    def skill(self, *cases, at="skills/greet", body="Greet warmly.", header="description: A test skill."):
        self.write(f"{at}/SKILL.md", f"---\nname: {Path(at).name}\n{header}\n---\n{body}\n")
        self.write(f"{at}/evals/evals.json", {"skill_name": Path(at).name, "evals": list(cases)})

    def check(self, description, id="holds", at="eval_checks", **fields):
        judged = {} if "type" in fields else {"type": "harness_judge", "instructions": "Look closely."}
        content = {"schema_version": 1, "id": id, "description": description, **judged, **fields}
        return self.write(f"{at}/{id}.yaml", yaml.safe_dump(content, sort_keys=False))

    def configure(self, text):
        self.write("mergejudge.toml", text)

    def command_agent(self, script, more=""):
        self.configure(f"[agent]\nkind = 'command'\ncommand = {json.dumps(script)}\n{more}")

    def backstop(self, run, more=""):
        self.configure(f"[[backstop]]\nrun = {json.dumps(run)}\nimage = '{IMAGE}'\n{more}")

    def commit(self, message="Change"):
        for args in (
            ["-c", "init.defaultBranch=main", "init", "-q"],
            ["add", "-A"],
            ["commit", "-q", "--allow-empty", "-m", message],
        ):
            self.git(*args)
        return self.git("rev-parse", "HEAD")

    def git(self, *args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, args)]
        return subprocess.check_output(command, cwd=self.path, env=clean_env(self.path.parent), text=True).strip()

    def merge(self, into, head, ref, message="Merge"):
        """A merge as GitHub makes it: under a ref of its own, with no branch moved."""
        tree = self.git("merge-tree", "--write-tree", into, head)
        commit = self.git("commit-tree", tree, "-p", into, "-p", head, "-m", message)
        self.git("update-ref", ref, commit)
        return commit

    def shallow_clone(self, ref, path):
        """What actions/checkout leaves."""
        clone = Repo(path)
        for args in (["init", "-q"], ["fetch", "-q", "--depth=1", self.path, ref], ["checkout", "-q", "FETCH_HEAD"]):
            clone.git(*args)
        return clone


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path | None = None

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def json(self, name):
        return json.loads(self.text(name))

    def task_file(self, name):
        return self.json(f"skills/greet/iteration-1/eval-1/{name}")

    @property
    def verdict(self):
        found = self.json("verdict.json")
        return (found["verdict"], *found["codes"])

    @property
    def reason(self):
        return self.json("verdict.json")["reason"]

    @property
    def steps(self):
        lines = map(json.loads, self.text("qa/semantic-eval-run.log").split("\n")[:-1])
        return {line["stepId"]: line for line in lines}

    @property
    def outcomes(self):
        return {id_: step["outcome"] for id_, step in self.steps.items()}


GREEN = ("GREEN",)
FAILED = ("RED", "CODE_BUG")
INCOMPLETE = ("RED", "INCOMPLETE_DATA")
BLOCKED = ("YELLOW", "BLOCKED_DEPENDENCY")
GAP = ("YELLOW", "CONTEXT_GAP")
HEALED = ("YELLOW", "HEALED")
WEAKENED = ("YELLOW", "RUBRIC_CHANGED")
