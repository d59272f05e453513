"""Sums up a suite's rows for the reports, and writes each row into the run folder."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

from mergejudge.cases.services import Services
from mergejudge.core.config import SuiteConfig
from mergejudge.core.text import shorten
from mergejudge.results import intervals
from mergejudge.results.comparison import Runs
from mergejudge.results.folder import RunFolder, slug
from mergejudge.results.suite import Measures, RowAttempt, RowResult, Scores, SuiteResult
from mergejudge.suites.application import shown_input
from mergejudge.suites.assertions import label_column
from mergejudge.suites.case import SuiteCase
from mergejudge.suites.grading import KEPT_CHARS
from mergejudge.suites.placeholders import columns_in
from mergejudge.suites.running import RowTrials

EXAMPLES = 3
EXAMPLES_FOR_REPAIR = 15
MAX_TAGS = 6


def summarize(case: SuiteCase, rows: Sequence[RowTrials], services: Services) -> SuiteResult:
    suite = case.config
    folder = services.folder
    label = label_column(suite)
    columns = [label] if label else [name for name in columns_in(suite.assertions) if name not in suite.input]
    results = {each.row: _result_of(each, suite, columns, folder) for each in rows}
    file = f"suites/{slug(case.name)}/rows.jsonl"
    folder.write(file, "".join(f"{each.model_dump_json(exclude_defaults=True)}\n" for each in results.values()))

    compared = [each for each in results.values() if each.base and each.base.passed is not None]
    failed = [row for row, each in results.items() if each.head.passed is False]
    failed.sort(key=lambda row: (not row.is_critical, results[row].change != "broken"))
    held_out = [each for row, each in results.items() if row.is_held_out(suite)]
    differences = [bool(each.head.passed) - bool(each.base and each.base.passed) for each in compared]
    return SuiteResult(
        name=case.name,
        score=_runs([each.head for each in results.values()]),
        compared=_scores(compared),
        interval=intervals.of_difference(differences),
        by_tag=_by_tag(compared or list(results.values())),
        new_rows=_runs([each.head[0] for each in rows if each.is_new]),
        crashed=sum(each.head.crashed for each in results.values()),
        not_run=sum(each.head.passed is None for each in results.values()),
        not_run_on_base=sum(bool(each.base) for each in results.values()) - len(compared),
        min_score=suite.min_score,
        models=list(services.flags.app_models),
        head=_measures([each.head for each in results.values()]),
        base=_measures([each.base for each in compared if each.base]) if compared else None,
        examples=[results[row] for row in failed[:EXAMPLES]],
        has_labels=label is not None,
        rows_file=file,
        is_advice=suite.advise,
        for_repair=[results[row] for row in failed if row.is_critical or not row.is_held_out(suite)][
            :EXAMPLES_FOR_REPAIR
        ],
        held_out_passed=sum(bool(each.head.passed) for each in held_out),
        held_out_needed=_needed(held_out, suite.min_score),
    )


def score_line(result: SuiteResult) -> str:
    compared = result.compared
    if not compared.base.total:
        return f"{result.score.percent}, {result.score.passed:,} of {result.score.total:,} rows"
    return (
        f"{compared.head.percent} here and {compared.base.percent} on the base branch"
        f" ({compared.fixed:,} fixed, {compared.broken:,} broken)"
    )


def _result_of(trials: RowTrials, suite: SuiteConfig, columns: list[str], folder: RunFolder) -> RowResult:
    row = trials.row
    expected = ", ".join(f"{name}: {row.text(name)}" if columns[1:] else row.text(name) for name in columns)
    texts = [shorten(folder.mask(text), KEPT_CHARS) for text in (shown_input(row.given(suite)), expected)]
    base = trials.base[0] if trials.base else None
    return RowResult(
        id=row.id, line=row.line, input=texts[0], expected=texts[1], tags=row.tags, head=trials.head[0], base=base
    )


def _runs(attempts: Sequence[RowAttempt]) -> Runs:
    return Runs.of(bool(each.passed) for each in attempts)


def _scores(rows: Sequence[RowResult]) -> Scores:
    changes = [each.change for each in rows]
    return Scores(
        head=_runs([each.head for each in rows]),
        base=_runs([each.base for each in rows if each.base and each.base.passed is not None]),
        fixed=changes.count("fixed"),
        broken=changes.count("broken"),
    )


def _by_tag(rows: Sequence[RowResult]) -> dict[str, Scores]:
    """The tags that lost most come first."""
    tagged = defaultdict(list)
    for row in rows:
        for tag in row.tags:
            tagged[tag].append(row)
    scores = {tag: _scores(own) for tag, own in tagged.items()}
    worst = sorted(scores, key=lambda tag: (scores[tag].fixed - scores[tag].broken, scores[tag].head.rate, tag))
    return {tag: scores[tag] for tag in worst[:MAX_TAGS]}


def _measures(attempts: Sequence[RowAttempt]) -> Measures:
    answered = [each for each in attempts if each.passed is not None]
    if not answered:
        return Measures(cost_per_row=0)
    costs = [each.cost_usd for each in answered]
    cost = None if None in costs else sum(each or 0 for each in costs) / len(costs)
    return Measures(p95_seconds=sorted(e.seconds for e in answered)[ceil(0.95 * len(answered)) - 1], cost_per_row=cost)


def _needed(held_out: Sequence[RowResult], min_score: float | None) -> int:
    """A patch must win back half of what is missing, or one that does nothing could pass on so few rows."""
    passed = sum(bool(each.head.passed) for each in held_out)
    on_base = sum(bool((each.base or each.head).passed) for each in held_out)
    missing = max(on_base, (min_score or 0) * len(held_out)) - passed
    return passed + max(0, ceil(missing / 2))
