"""Runs a plan. The kinds run side by side, and each writes its results to the run folder as they come."""

import asyncio

from mergejudge.cases.services import Services
from mergejudge.run.plan import Plan


async def execute(plan: Plan, services: Services) -> None:
    for result in plan.findings.results:
        services.record(result)
    async with asyncio.TaskGroup() as group:
        for kind, cases in plan.by_kind.items():
            if cases:
                group.create_task(kind.run(cases, plan.change, services))
