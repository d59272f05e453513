"""Reads what `cargo test` prints. On stable Rust, its test harness has no other format."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

from mergejudge.backstop.reporters.base import FinishedRun, Report, as_text
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

# A binary that exits early leaves its line open, so cargo's next message need not start one.
_HEADING = re.compile(r" {3}(?:Running (?:.* \((.+)\)$|`(\S+?)[` ])|Doc-tests (\S+)$)", re.M)
_BINARY_FAILED = re.compile(r"error: (?:doc)?test failed, to rerun pass .*(?:\n\nCaused by:\n.*)?")
_BUILT = '{"reason":"build-finished","success":true}'
_NOT_COMPILED = re.compile(r"^error: could not compile `(.+?)`", re.M)
_COMPILER_ERROR = re.compile(r"^error(?:\[\w+\])?: (?!could not compile).*(?:\n *--> .*)?", re.M)
_START = re.compile(r"^running \d+ tests?$", re.M)
_TEST = re.compile(r"^test (.+?)(?: - should panic| - compile fail| - compile)? +\.\.\. (ignored\b.*)?", re.M)
_DETAILS = re.compile(r"^(?:failures|successes):$", re.M)
_CAPTURED = re.compile(r"^---- (.+?) (?:stdout )?----$", re.M)
_SUMMARY = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.M)
# Only the first panic of a process gets this hint, and tests race to be the first.
_BACKTRACE_HINT = re.compile(r"^note: run with `RUST_BACKTRACE=1`.*", re.M)
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_DOC = " > doc"


def read_cargo_test(run: FinishedRun, start: Mapping[str, bytes]) -> Report:
    """A test's id starts with the root file of its target. The report lacks tests that were printed in another form."""
    output = as_text(start.get("output", b""))
    has_failed = start.get("exit") != b"0\n"  # else any error is from a cargo that a test ran
    if has_failed and _BUILT not in output:
        crates = sorted(set(_NOT_COMPILED.findall(output)))
        message = run.message("\n".join(sorted(set(_COMPILER_ERROR.findall(output)))))
        return Report([TestResult(id=crate, name=crate, outcome="failed", message=message) for crate in crates])
    tests = []
    has_crashed = False
    for target, text in _sections(run, output):
        # Doc tests may run in two batches. In another target, a second start is a test's own output.
        batches = _START.split(text, maxsplit=0 if target.endswith(_DOC) else 1)[1:]
        found = [test for batch in batches for test in _tests_of(run, target, batch)]
        tests += [test for _, test in sorted(found, key=lambda each: each[0])]
        is_cut_off = not all(map(_SUMMARY.search, batches))
        failure = _BINARY_FAILED.search(text)
        if has_failed and failure and (is_cut_off or not re.search(r"^test result: FAILED", text, re.M)):
            has_crashed = True
            tests.append(TestResult(id=target, name=target, outcome="failed", message=run.message(failure[0])))
        elif is_cut_off:
            raise NoResult(f"the tests of {target} exited before they had all run")
    went_on = "no-fail-fast" in start or all(test.outcome != "failed" for test in tests)
    return Report(tests, ran_every_test=went_on and not has_crashed)


def _sections(run: FinishedRun, output: str) -> list[tuple[str, str]]:
    """Each target that ran, with what it printed."""
    targets = _targets(run, output)
    named = ((found, posixpath.basename("".join(found.groups("")))) for found in _HEADING.finditer(output))
    headings = [(found, targets[name]) for found, name in named if name in targets]
    ends = [*(found.start() for found, _ in headings), len(output)][1:]
    return [(target, output[found.end() : end]) for (found, target), end in zip(headings, ends, strict=True)]


def _targets(run: FinishedRun, output: str) -> dict[str, str]:
    """By the name that cargo prints: that of a test binary, or for doc tests that of the library."""
    targets = {}
    for line in re.findall(r'^\{"reason":"compiler-artifact".*', output, re.M):
        with suppress(ValueError, KeyError):
            artifact = json.loads(line)
            source = run.path_of(artifact["target"]["src_path"])
            if artifact["profile"]["test"] and artifact["executable"]:
                targets[posixpath.basename(artifact["executable"])] = source
            elif artifact["target"]["doctest"] and not posixpath.isabs(source):
                name = artifact["target"]["name"]
                targets[name] = targets[name.replace("-", "_")] = source + _DOC
    return targets


def _tests_of(run: FinishedRun, target: str, batch: str) -> Iterator[tuple[tuple[str, int], TestResult]]:
    """Each with a key that sorts it. With --nocapture, other text may stand where a test's outcome should."""
    if not (summaries := list(_SUMMARY.finditer(batch))):
        return
    text = batch[: summaries[-1].start()]
    details, _, failures = text.rpartition("\nfailures:\n")
    failed = {line.strip() for line in failures.split("\n")} if details else set()
    _, *captured = _CAPTURED.split(_BACKTRACE_HINT.sub("", details))
    messages = dict(zip(captured[::2], captured[1::2], strict=True))
    outcomes: dict[str, Literal["passed", "failed", "skipped"]] = {}
    for name, ignored in _TEST.findall(_DETAILS.split(text)[0]):
        outcomes[name] = "failed" if name in failed else "skipped" if ignored else "passed"
        if ignored:
            messages[name] = ignored.partition(", ")[2]
    counts = Counter(outcomes.values())
    if (counts["passed"], counts["failed"], counts["skipped"]) != tuple(map(int, summaries[-1].groups())):
        return
    for name, outcome in outcomes.items():
        message = "" if outcome == "passed" else run.message(messages.get(name, ""))
        # A doc test is named after its line, which any edit above it would change.
        doc = _DOC_TEST.fullmatch(name)
        title = (doc[2] or posixpath.basename(doc[1])) if doc else name
        file = None if doc or "::" in name else target  # a module may have a file of its own
        test = TestResult(
            id=f"{target} > {title}", name=title.rpartition("::")[2], file=file, outcome=outcome, message=message
        )
        yield ((doc[1], int(doc[3])) if doc else (name, 0)), test
