"""Time, calls and memory of whole processes, side by side. Exits with 1 if a target is missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

import workload
from slow_model import SlowModel

HERE = Path(__file__).resolve().parent
FEW, MANY = 100, 1000
RIVALS = {
    "inspect-ai": ["rival_inspect.py"],
    "pydantic-evals": ["rival_pydantic.py"],
    "pydantic-evals, StructuredJudge": ["rival_pydantic.py", "structured"],
}
# There is no engine at this address, so a case that asked for a container would not pass.
NO_ENGINE = {"DOCKER_HOST": f"unix://{HERE}/no-engine"}


@dataclass(frozen=True)
class Figures:
    seconds: float
    calls: float
    megabytes: float

    @classmethod
    def median(cls, runs: "list[Figures]") -> "Figures":
        return cls(*(median(getattr(run, name) for run in runs) for name in ("seconds", "calls", "megabytes")))

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.calls:5.0f} calls {self.megabytes:4.0f} MB"


class Bench:
    def __init__(self, scratch: str) -> None:
        self._scratch, self._model = scratch, SlowModel()

    def twice(self, command: list[object], env: dict[str, str] | None = None) -> Iterator[Figures]:
        """In a new home: first with an empty cache, then with what that run left."""
        home = tempfile.mkdtemp(dir=self._scratch)
        own = {"HOME": home, "TMPDIR": home, "OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": self._model.url}
        for _ in range(2):
            self._model.calls.clear()
            started = time.monotonic()
            process = subprocess.Popen(
                [*map(str, command)],
                cwd=home,
                env={"PATH": os.environ["PATH"], **own, **(env or {})},
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                sys.exit(f"Not every case passed in {command}")
            yield Figures(time.monotonic() - started, len(self._model.calls), usage.ru_maxrss / 1024)

    def ours(self, prompts: list[str], *flags: object, image: str = "none") -> list[object]:
        root = Path(tempfile.mkdtemp(dir=self._scratch))
        (root / "report/evals").mkdir(parents=True)
        cases = [{"id": n, "prompt": prompt, "assertions": workload.ASSERTIONS} for n, prompt in enumerate(prompts)]
        (root / "report/evals/evals.json").write_text(json.dumps({"evals": cases}))
        (root / "report/SKILL.md").write_text(workload.SKILL)
        (root / "mergejudge.toml").write_text(f"[sandbox]\nimage = '{image}'")
        command = [Path(sys.executable).parent / "mergejudge", "run", root, "--no-baseline"]
        return [*command, "--agent-model", f"openai:{workload.MODEL}", "--concurrency", workload.CONCURRENCY, *flags]


def side_by_side(bench: Bench, python: Path, cases: int, repeats: int) -> Iterator[tuple[str, float, float]]:
    commands = {"mergejudge": bench.ours(workload.prompts(cases))}
    commands |= {name: [python, HERE / script, cases, *args] for name, (script, *args) in RIVALS.items()}
    calls = cases * (1 + workload.VOTES)
    runs = 2 if cases == FEW else 1
    rounds = [
        {name: list(islice(bench.twice(command, NO_ENGINE), runs)) for name, command in commands.items()}
        for _ in range(repeats)
    ]
    medians = {name: [Figures.median([each[name][n] for each in rounds]) for n in range(runs)] for name in commands}
    for name, figures in medians.items():
        print(f"{cases:5} cases  {name:32}", "    again: ".join(map(str, figures)), flush=True)
    (ours, *again), rivals = medians.pop("mergejudge"), [figures[0] for figures in medians.values()]
    yield f"{cases} cases: time, over the fastest rival", ours.seconds / min(each.seconds for each in rivals), 1
    yield f"{cases} cases: memory, over the smallest rival", ours.megabytes / min(each.megabytes for each in rivals), 1
    yield f"{cases} cases: calls", ours.calls, calls
    if again:
        yield f"{cases} cases: calls of the second run", again[0].calls, 0
    if cases == MANY:
        floor = calls * workload.CALL_SECONDS / workload.CONCURRENCY
        yield f"{cases} cases: time, over the floor", ours.seconds / floor, 1.1


def container(bench: Bench, image: str) -> tuple[str, float, float]:
    """Cases one after another, with one command each and with none. The model's further turn is not counted."""
    engine = {name: value for name, value in os.environ.items() if name == "DOCKER_HOST"}
    plain, with_command = (
        next(bench.twice(bench.ours([f"{verb} {n}." for n in range(10)], "--concurrency", 1, image=image), engine))
        for verb in ("Write", "Run")
    )
    waiting = (with_command.calls - plain.calls) * workload.CALL_SECONDS
    return "seconds that a container adds", (with_command.seconds - plain.seconds - waiting) / 10, 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="one that has the other tools installed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--image", default=os.environ.get("MERGEJUDGE_TEST_IMAGE", "python:3.13-slim"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(scratch)
        targets = [
            *side_by_side(bench, args.python.absolute(), FEW, args.repeats),
            *side_by_side(bench, args.python.absolute(), MANY, repeats=1),
            container(bench, args.image),
        ]
    for name, figure, most in targets:
        print(f"{'met   ' if figure <= most else 'MISSED'} {name}: {figure:.3g} (at most {most:g})")
    sys.exit(any(figure > most for _, figure, most in targets))


if __name__ == "__main__":
    main()
