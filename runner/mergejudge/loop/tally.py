"""How many tests ran, and which failed: from the summary that a known runner prints."""

import re
from collections import Counter

from mergejudge.domain import Tally
from mergejudge.text import one_line, printable

MAX_NAMED = 100

# Lines that hold counts such as "3 passed": pytest, cargo, Jest, Vitest, Mocha, AVA.
_SUMMARY = re.compile(
    r"^(?:=* ?(?:\d+ [a-z]+,? )+in [\d.]+s.*|test result: .*| *Tests:? +\d.*| +\d+ (?:[a-z]+ing\b|tests? ).*)$", re.M
)
_COUNT = re.compile(
    r"\b(\d{1,9}) (?:tests? )?(passed|passing|xfailed|xpassed|failed|failing|error|skipped|ignored|pending|todo)"
)
_NODE = re.compile(r"^[#\u2139] (pass|fail|cancelled|skipped|todo) +(\d{1,9})$", re.M)
_GO = re.compile(r"^--- (PASS|FAIL|SKIP): ", re.M)
_UNITTEST = re.compile(r"^(?:([.sxuEF]+)\n-+\n)?Ran (\d{1,9}) tests? in .*\n\n(.*)", re.M)
_UNITTEST_PASSED = re.compile(r"^\w+ \([\w.]+\)(?:\n.*)? \.\.\. ok$", re.M)
_GO_PACKAGE_PASSED = re.compile(r"^ok +\t\S+\t[^\[\n]*$", re.M)
_NOTHING_RAN = re.compile(r"no tests ran|\[no test files\]|\[no tests to run\]|^No tests? (files )?found", re.M)
_FAILING = re.compile(
    r"^(?:FAILED (\S+::\S+)|--- FAIL: (\S+)|test (.+) \.\.\. FAILED$|(?:FAIL|ERROR): (\w+) \(| *not ok \d+ - (.+)"
    r"|  \u25cf (?!Console)(.+)| FAIL  (.+ > .+)|\u2716 (.+) \([\d.]+ms\)$)",
    re.M,
)
_MEANING = {
    "passed": ("pass", "passed", "passing", "xfailed", "xpassed"),
    "failed": ("fail", "failed", "failing", "failures", "error", "errors", "cancelled"),
    "skipped": ("skip", "skipped", "ignored", "pending", "todo"),
}


def from_output(output: str) -> Tally | None:
    """None if no known runner left its summary."""
    text = "\n".join(line[:500] for line in printable(output).split("\n"))
    found = [(word, int(n)) for line in _SUMMARY.findall(text) for n, word in _COUNT.findall(line)]
    found += [(word, int(n)) for word, n in _NODE.findall(text)]
    found += [(word.lower(), 1) for word in _GO.findall(text)]
    for progress, ran, result in _UNITTEST.findall(text):
        others = [(word, int(n)) for word, n in re.findall(r"[(,] ?(failures|errors|skipped)=(\d{1,9})", result)]
        # Those counts include subtests and whole classes, which the number that ran does not.
        found += [*others, ("passed", max(progress.count("."), int(ran) - sum(n for _, n in others)))]
    if not found and (_GO_PACKAGE_PASSED.search(text) or not _NOTHING_RAN.search(text)):
        return None
    counts: Counter[str] = Counter()
    for word, number in found:
        counts[word] += number
    totals = {meaning: sum(counts[word] for word in words) for meaning, words in _MEANING.items()}
    totals["passed"] = max(totals["passed"], len(_UNITTEST_PASSED.findall(text)))
    failing = dict.fromkeys(one_line("".join(groups), 300) for groups in _FAILING.findall(text))
    return Tally(**totals, failing=list(failing)[:MAX_NAMED] if totals["failed"] else [])
