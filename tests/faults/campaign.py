"""Whole runs, each with one seeded fault at a call to a model, GitHub, Docker or the disk.

It prints the fault injection tables of docs/benchmarks.md:
python -m tests.faults.campaign FIRST_SEED LAST_SEED [--target TARGET]... [--processes N]
"""

import argparse
import multiprocessing
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tests.faults.inside import DAMAGES, KINDS, Fault
from tests.faults.play import play
from tests.faults.worlds import WORLDS, World

TARGETS = {"model": 35, "disk": 30, "github": 20, "docker": 15}
# What a call to each target looks like. The runner's probe of a model's endpoint, for one, is not a call to a model.
CALL_PATTERNS = {
    "model": r"POST /v1/(messages|chat/completions|responses)",
    "disk": r"(open|os\.mkdir|os\.rename) ",
    "github": r"[A-Z]+ /api/",
    "docker": r"[A-Z]+ /",
}
QUICK_SEEDS = 20  # the tests run these, so they start no stack and no agent CLI
MAX_DRAWS = 20
SAME, KILLED = "Ended as without it", "Killed"
FALSE_GREEN = "A GREEN, or a passed or tolerated step, that the fault-free run does not give"
BLAME = "An outage called `CODE_BUG`"
TRACEBACK = "A traceback"
LOST_STEP = "A finished step missing from the log, unless the fault damaged a file"
SPOILT_RUN = "A second run with another verdict than the fault-free one"
LEFT_RUNNING = "A container, network or process left after 30 s"
SECOND_COMMENT = "A second comment"
PROMISES = (FALSE_GREEN, BLAME, TRACEBACK, LOST_STEP, SPOILT_RUN, LEFT_RUNNING, SECOND_COMMENT)


@dataclass(frozen=True)
class Trial:
    world: World
    fault: Fault
    hits: list  # the calls that the fault spoilt
    result: str
    output: str
    broken: dict  # by promise, what shows it
    misses: int = 0  # faults that were drawn before this one, and did not fire

    @property
    def fired(self):
        return any(re.match(CALL_PATTERNS[self.fault.target], hit) for hit in self.hits)


def target_of(seed):
    return random.Random(f"target {seed}").choices(list(TARGETS), list(TARGETS.values()))[0]


def world_of(seed):
    suited = [each for each in WORLDS.values() if each.suits(target_of(seed))]
    if seed <= QUICK_SEEDS:  # in turn, so that each is met
        quick = [each for each in suited if not each.is_slow]
        return quick[seed % len(quick)]
    return random.Random(f"world {seed}").choice(suited)


def try_seed(seed):
    """A run whose fault did not fire is no evidence, so another is drawn."""
    dice, target, world = random.Random(seed), target_of(seed), world_of(seed)
    for misses in range(MAX_DRAWS):
        fault = Fault(
            target,
            kind=dice.choice(KINDS),
            call=dice.randint(1, _reference(world, target).calls),
            lasts=dice.random() < 0.4,
            takes_effect=dice.random() < 0.5,
            variant=dice.randrange(60),
        )
        trial = try_fault(world, fault)
        if trial.fired or trial.broken:
            return replace(trial, misses=misses)
    raise AssertionError(f"none of the {MAX_DRAWS} faults of seed {seed} fired; the last one hit {trial.hits}")


def aim(world, fault, at):
    """For a fault that is meant for the call that the pattern `at` describes. Its number may drift to another."""
    trial = try_fault(world, fault)
    assert trial.hits, f"{fault} was aimed at {at!r}, and never fired:\n{trial.output}"
    assert re.match(at, trial.hits[0]), f"{fault} was aimed at {at!r}, and hit {trial.hits[0]!r}"
    return trial


def try_fault(world, fault):
    clean = _reference(world, fault.target)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ran = play(scratch, world, fault.target, fault)
        log = _read(scratch, "shards/*/qa/*.log" if world.shards else "run/qa/*.log")
        crashes = _read(scratch, "run/**/crash.txt") + _read(scratch, "shards/**/crash.txt")
        stored = _read(scratch, "run/*")
        again = play(scratch, world, fault.target) if ran.hits and fault.target != "github" else clean
    was, now = ({step.id: step.outcome for step in each.verdict.steps} for each in (clean, ran))
    failing = {"greet/2"} if world.name == "healed" else {id_ for id_, outcome in was.items() if outcome == "FAIL"}
    opened = ran.code == 0 or ran.verdict.colour == "GREEN" or {"success", "neutral"}.intersection(ran.posted)
    opened = opened or re.search(r'"verdict": "GREEN|mergejudge: GREEN|<title>GREEN', stored)
    excused = [id_ for id_ in now if now[id_] in ("PASS", "TOLERATED") and was.get(id_) not in ("PASS", now[id_])]
    finished = re.findall(r"^(?:passed|failed|healed) +(\S+):", ran.output, re.MULTILINE)
    is_damage = fault.target == "disk" and fault.kind in DAMAGES
    is_spoilt = (again.verdict.colour, again.verdict.codes) != (clean.verdict.colour, clean.verdict.codes)
    broken = {
        FALSE_GREEN: (opened and clean.code) or excused,
        BLAME: [id_ for id_ in now if now[id_] == "FAIL" and id_ not in failing],
        TRACEBACK: [each.output for each in (ran, again) if "Traceback" in each.output] or crashes,
        LOST_STEP: not is_damage and [id_ for id_ in finished if not re.search(f'"stepId": "{id_}".*}}\n', log)],
        SPOILT_RUN: is_spoilt and again.output,
        LEFT_RUNNING: ran.left or again.left,
        SECOND_COMMENT: ran.comments > 1,
    }
    broken = {promise: why for promise, why in broken.items() if why}
    return Trial(world, fault, ran.hits, _result(ran, clean), ran.output, broken)


@cache
def _reference(world, target):
    with tempfile.TemporaryDirectory() as scratch:
        clean = play(Path(scratch), world, target)
    assert (clean.verdict.colour, clean.hits) == (world.colour, []), clean.output
    assert clean.calls, f"no call to the {target} was seen in the repository '{world.name}'"
    return clean


def _read(folder, pattern):
    return "".join(each.read_text(errors="replace") for each in folder.glob(pattern) if each.is_file())


def _result(ran, clean):
    if ran.was_killed:
        return KILLED
    if (ran.code, ran.verdict.codes) == (clean.code, clean.verdict.codes):
        return SAME
    return f"{ran.verdict.colour} {min(ran.verdict.codes, default=ran.code)}"


def tables(trials):
    rows = {"model": "A model", "disk": "The disk", "github": "GitHub", "docker": "Docker"}
    counts = Counter((trial.fault.target, _column(trial.result)) for trial in trials)
    usual = [SAME, KILLED, *map(_column, ["YELLOW", "RED INCOMPLETE_DATA", "RED CODE_BUG"])]
    columns = list(dict.fromkeys([*usual, *(column for _, column in counts)]))
    by_target = [[name, *(counts[target, column] for column in columns)] for target, name in rows.items()]
    by_promise = [[promise, sum(promise in trial.broken for trial in trials)] for promise in PROMISES]
    by_world = Counter(trial.world.name for trial in trials)
    return "\n\n".join(
        [
            _table(
                ["Fault at", "Runs", *columns], [[name, sum(runs), *runs] for name, *runs in by_target if any(runs)]
            ),
            _table([f"In {len(trials):,} runs", "Count"], by_promise),
            f"Runs by repository: {', '.join(f'{name} {by_world[name]}' for name in WORLDS)}.",
            f"Faults that did not fire, and were drawn again: {sum(trial.misses for trial in trials)}.",
        ]
    )


def _column(result):
    if result in (SAME, KILLED):
        return result
    colour, _, code = result.partition(" ")
    return "Else YELLOW" if colour == "YELLOW" else f"Else {colour} `{code}`"


def _table(header, rows):
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--target", action="append", choices=TARGETS, help="only the seeds with a fault there")
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    seeds = [seed for seed in range(args.first, args.last + 1) if target_of(seed) in (args.target or TARGETS)]
    trials = []
    with ProcessPoolExecutor(args.processes, multiprocessing.get_context("spawn")) as pool:
        for seed, trial in zip(seeds, pool.map(try_seed, seeds), strict=True):
            trials.append(trial)
            if trial.broken:
                print(f"seed {seed}, {trial.world.name}, {trial.fault}: {str(trial.broken)[:2000]}", flush=True)
    print(tables(trials))
    failures = sum(bool(trial.broken) for trial in trials)
    sys.exit(f"{failures} runs broke a promise" if failures else 0)


if __name__ == "__main__":
    main()
