"""Collects the cases of all kinds, and applies --only, the waivers and each kind's own selection."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mergejudge.cases.case import C, for_each_agent, with_prerequisites
from mergejudge.cases.change import Change
from mergejudge.cases.discovery import Discovery
from mergejudge.cases.findings import Findings
from mergejudge.cases.kind import CaseKind, Kinds
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, matches
from mergejudge.core.errors import Problem
from mergejudge.results.manifest import Waived
from mergejudge.run.plan import Plan

Discoveries = Mapping[CaseKind[Any], Discovery[Any]]


def discover_all(head: Snapshot, kinds: Kinds, findings: Findings) -> Discoveries:
    """Raises UserError. A file is unreadable if it uses an id that an earlier kind has."""
    found = {}
    taken: set[str] = set()
    for kind in kinds:
        own = kind.discover(head)
        findings.problems += own.problems
        findings.notes += own.notes
        clashes = {case.file: case for case in reversed(own.cases) if case.id in taken}
        for case in clashes.values():
            cause = f"The id '{case.id}' is taken"
            findings.problems.append(
                Problem(cause=cause, fix=f"Rename the {case.kind}", file=case.file, line=case.line)
            )
        found[kind] = replace(own, cases=[case for case in own.cases if case.file not in clashes])
        taken.update(case.id for case in found[kind].cases)
    return found


def choose_cases(change: Change, found: Discoveries, findings: Findings) -> Plan:
    by_kind = {}
    for kind, own in found.items():
        asked = own.cases if kind.always_runs else _asked_for(own, change, findings)
        by_kind[kind] = for_each_agent(kind.select(asked, change, findings), change.scope.agents)
    plan = Plan(change, by_kind, findings)
    _check_only(plan, found)
    return plan


def known_ids(found: Discoveries) -> list[str]:
    """Also those that are set aside."""
    return [id_ for own in found.values() for id_ in (*(case.id for case in own.cases), *own.set_aside)]


def _asked_for(found: Discovery[C], change: Change, findings: Findings) -> list[C]:
    named = [case.id for case in found.cases if change.scope.asks_for(case.id)]
    wanted = {case.id for case in with_prerequisites(named, found.cases)}
    cases = []
    for case in found.cases:
        if case.id in found.set_aside:
            continue
        if waiver := change.head.config.waiver_for(case.id):
            findings.waived.append(Waived(id=case.id, reason=waiver.reason))
        elif case.id in wanted:
            cases.append(case)
    return cases


def _check_only(plan: Plan, found: Discoveries) -> None:
    scope = plan.change.scope
    problems = plan.findings.problems
    chosen = [case.shared_id for case in plan.cases]
    ids = [*known_ids(found), *chosen]
    for pattern in scope.only:
        if not any(matches(id_, pattern) for id_ in ids):
            problems.append(Problem(cause=f"--only {pattern} matches nothing", fix="See mergejudge list for ids"))
    if scope.only and not problems and not any(map(scope.asks_for, chosen)):
        problems.append(Problem(cause="--only matches only cases that are set aside", fix=f"See {FILE_NAME}"))
