"""Runs tests on source files with probes, and reads what the probes noted."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mergejudge.backstop.proof.experiment import Experiment, Results
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.probes import Probe, ProbedFile, probed_files
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP

_FOLDER = "mergejudge-trace"
_MAX_BYTES = 100_000_000
_LINE = TypeAdapter(tuple[int, tuple[str | None, ...], str | None])


@dataclass(frozen=True)
class Call:
    """How a function ended once. Each value is a literal, or None if it was not plain data."""

    probe: Probe
    arguments: tuple[str | None, ...]
    result: str | None

    @property
    def has_a_temporary_path(self) -> bool:
        return any(map(is_temporary, (*self.arguments, self.result)))


def is_temporary(literal: str | None) -> bool:
    """A temporary folder has another name in each run."""
    return "/tmp" in (literal or "")


@dataclass(frozen=True)
class Trace:
    ran: set[Probe]
    calls: list[Call]  # each one once, in the order in which they ended
    results: Results


def traced_files(plan: SuitePlan, tests: Collection[str], most: int, first: Sequence[str] = ()) -> list[ProbedFile]:
    """The source files that these tests seem to use, and then the others that there is room for."""
    source = plan.new_reach.source_in(plan.languages)
    nearest = (path for path in plan.new_reach.used_by(tests, source | plan.new_reach.support) if path in source)
    folder = plan.side.backstop.dir
    others = sorted(path for path in source if folder == "." or path.startswith(f"{folder}/"))
    paths = list(dict.fromkeys([*first, *islice(nearest, most), *others]))
    return probed_files(plan.side.snapshot.tree, paths[: len(first) + most])


async def trace(
    experiment: Experiment,
    files: Sequence[ProbedFile],
    timeout: float,
    only: Sequence[TestResult] = (),
    adapt: Callable[[str, str], str] = lambda path, text: text,
) -> Trace:
    """`adapt` turns a text of the head's into the experiment's. Raises NoResult."""
    sandbox = experiment.sandbox
    done = await sandbox.run(f'rm -rf "$TMPDIR/{_FOLDER}"; printf %s "$TMPDIR/{_FOLDER}"', SETUP_TIMEOUT)
    tracers = Path(__file__).with_name("tracers").glob("mergejudge_tracer.*")
    await sandbox.put({f"{TMP}/{_FOLDER}/{file.name}": file for file in tracers})
    texts = {file.path: adapt(file.path, file.with_probes(done.stdout)) for file in files}
    results = await experiment.run_with(texts, "seeing which lines the tests run", only, timeout)
    written = await sandbox.collect(f"{TMP}/{_FOLDER}", _MAX_BYTES)

    probes = {probe.number: probe for file in files for probe in file.probes}
    calls = []
    for line in dict.fromkeys(written.files.get("log", b"").split(b"\n")):
        with suppress(ValidationError, KeyError):  # a process was killed while it wrote
            number, arguments, result = _LINE.validate_json(line)
            calls.append(Call(probes[number], arguments, result))
    # Go's and Rust's probes each make a folder.
    ran = {probe for number, probe in probes.items() if str(number) in written.folders}
    return Trace(ran | {call.probe for call in calls}, calls, results)
