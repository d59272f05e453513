"""Counts the tests that ran, from their results or from the summary that a known test runner prints."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from mergejudge.core.text import one_line, printable
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult

MAX_NAMED = 100

# For each runner, the lines that hold counts such as "3 passed". "node" stands for Jest, Vitest, Mocha and AVA too.
_SUMMARIES = {
    "pytest": re.compile(r"^=* ?(?:\d+ [a-z]+,? )+in [\d.]+s.*$", re.M),
    # nextest counts the tests that its filters leave out as skipped, and does not list them.
    "cargo": re.compile(r"^(?:test result: .*| *Summary \[.*\] [\d/]+ tests? run: .*?(?=(?:, \d+ skipped)?$))", re.M),
    "bun": re.compile(r"^ +\d+ (?:pass|fail|skip|todo)$", re.M),
    "node": re.compile(r"^(?: *Tests:? +\d.*| +\d+ (?:[a-z]+ing\b|tests? ).*)$", re.M),
}
# These give a total, and the counts of the tests that did not pass.
_TOTALS = {
    "rspec": re.compile(
        r"^(?P<total>\d{1,9}) examples?, (?P<failed>\d{1,9}) failures?(?:, (?P<skipped>\d{1,9}) pending)?", re.M
    ),
    "phpunit": re.compile(
        r"^(?:OK \(|Tests: )(?P<total>\d{1,9})(?: tests?, |, Assertions: \d+(?:, Errors: (?P<errors>\d{1,9}))?"
        r"(?:, Failures: (?P<failed>\d{1,9}))?(?:.*Skipped: (?P<skipped>\d{1,9}))?"
        r"(?:.*Incomplete: (?P<todo>\d{1,9}))?)",
        re.M,
    ),
    "maven": re.compile(
        r"^(?:\[\w+\] )?Tests run: (?P<total>\d{1,9}), Failures: (?P<failed>\d{1,9}), Errors: (?P<errors>\d{1,9}), "
        r"Skipped: (?P<skipped>\d{1,9})(?:, Flakes: \d+)?$",
        re.M,
    ),
    "dotnet": re.compile(
        r"^\w+! +- Failed: +(?P<failed>\d{1,9}), Passed: +\d+, Skipped: +(?P<skipped>\d{1,9}), "
        r"Total: +(?P<total>\d{1,9})",
        re.M,
    ),
}
COMMON_RUNNERS = ("pytest", "unittest", "node", "go", "cargo")  # looked for where a command may start any runner
# What pnpm, Bun, Yarn and Turborepo put before each line of a member's script.
_MEMBER = re.compile(r"^(?:\[[\w@./-]+\]|[\w@./-]+[ :]test[\w:-]*): ")
_COUNT = re.compile(r"\b(\d{1,9}) (?:tests? )?(pass|xfailed|xpassed|fail|error|skip|ignored|pending|todo)")
_NODE = re.compile(r"^[#\u2139] (pass|fail|cancelled|skipped|todo) +(\d{1,9})$", re.M)
_GO = re.compile(r"^--- (PASS|FAIL|SKIP): ", re.M)
_UNITTEST = re.compile(r"^(?:([.sxuEF]+)\n-+\n)?Ran (\d{1,9}) tests? in .*\n\n(.*)", re.M)
_UNITTEST_COUNT = re.compile(r"[(,] ?(failures|errors|skipped)=(\d{1,9})")
_UNITTEST_PASSED = re.compile(r"^\w+ \([\w.]+\)(?:\n.*)? \.\.\. ok$", re.M)
_GO_PACKAGE_PASSED = re.compile(r"^ok +\t\S+\t[^\[\n]*$", re.M)
_NOTHING_RAN = re.compile(
    r"no tests ran|\[no test files\]|\[no tests to run\]|^No tests? (files )?found|^No tests executed", re.M
)
_FAILING = re.compile(
    r"^(?:FAILED (\S+::\S+)|--- FAIL: (\S+)|test (.+) \.\.\. FAILED$|(?:FAIL|ERROR): (\w+) \(| *not ok \d+ - (.+)"
    r"|  \u25cf (?!Console)(.+)| FAIL  (.+ > .+)|\u2716 (.+) \([\d.]+ms\)$)",
    re.M,
)
_MEANING = {
    "passed": ("pass", "passed", "xfailed", "xpassed"),
    "failed": ("fail", "failed", "failures", "error", "errors", "cancelled"),
    "skipped": ("skip", "skipped", "ignored", "pending", "todo"),
}
_REPEAT = re.compile(r" \[repeat \d+\]$")


def by_id(tests: Iterable[TestResult]) -> dict[str, TestResult]:
    """Ids that repeat are numbered in order."""
    found: dict[str, TestResult] = {}
    seen: Counter[str] = Counter()
    for test in tests:
        id_ = test.id
        while id_ in found:
            seen[test.id] += 1
            id_ = f"{test.id} [repeat {seen[test.id] + 1}]"
        found[id_] = test if id_ == test.id else test.model_copy(update={"id": id_})
    return found


def as_reported(test: TestResult) -> TestResult:
    """Without the number that by_id() may have added."""
    return test.model_copy(update={"id": _REPEAT.sub("", test.id)})


def from_results(tests: Iterable[TestResult]) -> TestCounts:
    unique = by_id(tests).values()
    failing = [one_line(test.id, 300) for test in unique if test.outcome == "failed"]
    return TestCounts(**Counter[str](test.outcome for test in unique), failing=failing[:MAX_NAMED])


def covers(tests: Collection[TestResult], printed: TestCounts | None, extra: int) -> bool:
    """Whether the results hold all that the summaries count. Those may count `extra` results twice."""
    if printed is None:
        return True
    failed = sum(test.outcome == "failed" for test in tests)
    may_have_failed = failed + extra if failed or any(test.was_retried for test in tests) else 0
    return printed.failed <= may_have_failed and printed.passed + printed.failed + printed.skipped <= len(tests) + extra


def from_output(output: str, runners: Collection[str] = ()) -> TestCounts | None:
    """None if none of these runners printed a summary. By default, the common runners are tried."""
    text = "\n".join(_MEMBER.sub("", line[:500]) for line in printable(output).split("\n"))
    runners = set(runners or COMMON_RUNNERS)
    found = [pair for runner in runners for pair in _counts_of(runner, text)]
    if not found and (_GO_PACKAGE_PASSED.search(text) or not _NOTHING_RAN.search(text)):
        return None
    counts: Counter[str] = Counter()
    for word, number in found:
        counts[word] += number
    totals = {meaning: sum(counts[word] for word in words) for meaning, words in _MEANING.items()}
    if "unittest" in runners:
        totals["passed"] = max(totals["passed"], len(_UNITTEST_PASSED.findall(text)))
    failing = dict.fromkeys(one_line("".join(groups), 300) for groups in _FAILING.findall(text))
    return TestCounts(**totals, failing=list(failing)[:MAX_NAMED] if totals["failed"] else [])


def _counts_of(runner: str, text: str) -> Iterator[tuple[str, int]]:
    """Pairs such as ("pass", 3), in the runner's own words."""
    if runner in _SUMMARIES:
        for line in _SUMMARIES[runner].findall(text):
            yield from ((word, int(number)) for number, word in _COUNT.findall(line))
    for summary in _TOTALS[runner].finditer(text) if runner in _TOTALS else ():
        numbers = {word: int(number) for word, number in summary.groupdict("0").items()}
        total = numbers.pop("total")
        yield from [*numbers.items(), ("passed", max(0, total - sum(numbers.values())))]
    if runner == "node":
        yield from ((word, int(number)) for word, number in _NODE.findall(text))
    if runner == "go":
        yield from ((word.lower(), 1) for word in _GO.findall(text))
    if runner == "unittest":
        for progress, ran, result in _UNITTEST.findall(text):
            not_passed = [(word, int(number)) for word, number in _UNITTEST_COUNT.findall(result)]
            yield from not_passed
            # These counts include subtests and whole classes, which `ran` does not. So the dots can be more exact.
            yield "passed", max(progress.count("."), int(ran) - sum(number for _, number in not_passed))
