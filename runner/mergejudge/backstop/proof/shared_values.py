"""Finds the lines of the tests, and of their data, that have a value which a change adds to the code."""

import re
from collections import defaultdict

from mergejudge.backstop.proof.ownership import files_of_tests
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.text import shorten

MAX_LINES = 60
LINES_A_VALUE = 3
MAX_FILE_BYTES = 1_000_000
_LINE_CHARS = 200
_LITERAL = re.compile(r"""(["'`])((?:(?!\1).){1,100})\1|\b(\d[\d.]*\d)\b""")
_WORD = re.compile(r"\w+(?:\.\d+)?")


def lines_with_its_values(diff: str, head: Snapshot) -> list[tuple[str, str]]:
    """Each with its file. The values that the fewest lines have come first, since they say the most."""
    added = "\n".join(line for line in diff.split("\n") if line.startswith("+"))
    wanted = {word for _, text, number in _LITERAL.findall(added) for word in _WORD.findall(text or number)}
    tree = head.tree
    by_value = defaultdict(list)
    for path in sorted(files_of_tests(head)) if wanted else ():
        text = tree.text(path) if (tree.root / path).lstat().st_size <= MAX_FILE_BYTES else ""
        for line in text.split("\n") if "\0" not in text else ():
            for word in sorted(wanted.intersection(_WORD.findall(line))):
                by_value[word].append((path, shorten(line.strip(), _LINE_CHARS)))
    found = (each for lines in sorted(by_value.values(), key=len) for each in lines[:LINES_A_VALUE])
    return list(dict.fromkeys(found))[:MAX_LINES]
