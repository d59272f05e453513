"""What the backstop adds to a test command, once its set-up is cached. Exits with 1 if the target is missed."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

SETUP = "python3 -m venv ~/venv && ~/venv/bin/pip install --quiet --requirement requirements.txt"
RUN = "~/venv/bin/python -m pytest"
REQUIREMENTS = "pytest==8.4.2\nrequests==2.32.5\nnumpy==2.3.3\n"
FILES = 50
TESTS = """import time
import pytest

@pytest.mark.parametrize("number", range(10))
def test_waits(number):
    time.sleep({seconds})
"""
INHERITED = ("PATH", "DOCKER_HOST", "PIP_CERT", "SSL_CERT_FILE")


class Project:
    def __init__(self, scratch: Path, image: str, seconds: float) -> None:
        self._root = scratch / "project"
        self._scratch = scratch
        self._image = image
        self._env = {name: os.environ[name] for name in INHERITED if name in os.environ} | {"HOME": str(scratch)}
        self._root.mkdir()
        for number in range(FILES):
            (self._root / f"test_{number}.py").write_text(TESTS.format(seconds=seconds / FILES / 10))
        (self._root / "requirements.txt").write_text(REQUIREMENTS)
        (self._root / "mergejudge.toml").write_text(f"[[backstop]]\n{image=}\nsetup={SETUP!r}\nrun={RUN!r}\n")
        (self._root / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
        self.timed(["git", "init", "--quiet"])

    def timed(self, command: Sequence[object]) -> float:
        started = time.monotonic()
        subprocess.run([*map(str, command)], cwd=self._root, env=self._env, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - started

    def with_mergejudge(self, sandbox: str) -> float:
        """The source differs in each run, as it does from one commit to the next."""
        (self._root / "app.py").write_text(f"VERSION = {time.time_ns()}\n")
        out = tempfile.mkdtemp(dir=self._scratch)
        return self.timed([Path(sys.executable).parent / "mergejudge", "run", "--sandbox", sandbox, "--out", out])

    @contextmanager
    def prepared_shell(self, sandbox: str) -> Iterator[list[str]]:
        """The start of a command line that runs a script where the set-up has run already."""
        if sandbox == "local":
            self.timed(["sh", "-c", SETUP])
            yield ["sh", "-c"]
            return
        start = ["docker", "run", "--detach", "--workdir", "/project", self._image, "sleep", "3600"]
        container = subprocess.check_output(start, text=True).strip()
        try:
            shell = ["docker", "exec", container, "sh", "-c"]
            self.timed(["docker", "cp", ".", f"{container}:/project"])
            self.timed([*shell, SETUP])
            yield shell
        finally:
            self.timed(["docker", "rm", "--force", container])


def measure(project: Project, sandbox: str, repeats: int) -> bool:
    cold = project.with_mergejudge(sandbox)
    bare = []
    warm = []
    with project.prepared_shell(sandbox) as shell:
        for _ in range(repeats):
            project.timed([*shell, "rm -rf __pycache__"])  # as in a fresh checkout
            bare.append(project.timed([*shell, RUN]))
            warm.append(project.with_mergejudge(sandbox))
    most = 1.1 * median(bare) + 2
    figures = f"bare {median(bare):.1f} s, first run {cold:.1f} s, warm {median(warm):.1f} s (at most {most:.1f} s)"
    print(f"{'met   ' if median(warm) <= most else 'MISSED'} backstop, {sandbox}: {figures}", flush=True)
    return median(warm) <= most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, nargs="+", default=[0, 20], help="how long the tests wait in all")
    parser.add_argument("--sandbox", nargs="+", default=["docker", "local"])
    parser.add_argument("--image", default=os.environ.get("MERGEJUDGE_TEST_IMAGE", "python:3.13-slim"))
    args = parser.parse_args()
    met = []
    for sandbox in args.sandbox:
        for seconds in args.seconds:
            with tempfile.TemporaryDirectory() as scratch:
                met.append(measure(Project(Path(scratch), args.image, seconds), sandbox, args.repeats))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
