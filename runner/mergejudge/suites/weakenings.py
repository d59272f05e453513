"""Finds rows that a change removes or relabels, and edits to scorers. The suites' settings are compared elsewhere."""

from collections import Counter
from collections.abc import Iterator

from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import file_change, weakening
from mergejudge.core.config import SuiteConfig
from mergejudge.core.text import count, one_line
from mergejudge.results.manifest import Gap
from mergejudge.suites.application import shown_input
from mergejudge.suites.assertions import scorers_of
from mergejudge.suites.case import SuiteCase, rows_of
from mergejudge.suites.dataset import Row
from mergejudge.suites.modules import file_of, files_used_by
from mergejudge.suites.placeholders import columns_in
from mergejudge.suites.tables import plain

_NOT_GRADED = ("id", "tag", "tags", "critical")


def changed_suite(old: SuiteCase, new: SuiteCase, base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    if old.gap or new.gap:
        yield from file_change(base.tree, head.tree, old.config.data, f"the dataset {old.config.data}")
    elif old.data_id != new.data_id:
        yield from _changed_rows(old.config, rows_of(base, old.name), rows_of(head, new.name), new.config.data)
    for path in sorted(scorer_files(old.config, base)):
        yield from file_change(base.tree, head.tree, path, f"the scorer's file {path}")


def scorer_files(suite: SuiteConfig, snapshot: Snapshot) -> set[str]:
    """Without the modules that the application uses too, which are under test."""
    tree = snapshot.tree
    used = {path for scorer in scorers_of(suite) for path in files_used_by(scorer, suite.dir, tree)}
    own = {file_of(scorer.partition(":")[0], suite.dir, tree) or "" for scorer in scorers_of(suite)}
    return (used - files_used_by(suite.python or "", suite.dir, tree) | own) - {""}


def _changed_rows(suite: SuiteConfig, before: list[Row], after: list[Row], file: str) -> Iterator[Gap]:
    graded = set(map(plain, columns_in(suite.assertions)))
    if scorers_of(suite):  # a scorer may read any column
        graded |= {name for row in before for name in row.values if name not in _NOT_GRADED}
    columns = sorted(graded - set(map(plain, suite.input)))

    def content(row: Row) -> tuple[str, ...]:
        return row.key(suite), *map(row.text, columns)

    def shown(rows: list[Row]) -> str:
        labels = (" | ".join([*map(row.text, columns), *(["critical"] if row.is_critical else [])]) for row in rows)
        inputs = (one_line(shown_input(row.given(suite)), 150) for row in rows)
        return "\n".join(f"{text} | {one_line(label)}" for text, label in zip(inputs, labels, strict=True))

    left = Counter(map(content, after))
    critical = {content(row) for row in after if row.is_critical}
    lost = []
    for row in before:
        left[content(row)] -= 1
        if left[content(row)] < 0 or (row.is_critical and content(row) not in critical):
            lost.append(row)
    if lost:
        keys = {row.key(suite) for row in lost}
        heirs = [row for row in after if row.key(suite) in keys]
        reason = f"{file} removes, relabels or edits {count(len(lost), 'row')}"
        about = [sorted((*content(row), row.is_critical) for row in rows) for rows in (lost, heirs)]
        yield weakening(file, reason, shown(lost), shown(heirs), line=heirs[0].line if heirs else 1, about=about)
