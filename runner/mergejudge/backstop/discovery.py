"""Which test suites a snapshot has: those that are configured, or else those that are detected."""

from functools import cache

from mergejudge.backstop.detection import default_image, detect_backstops
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop


@cache
def detected_in(snapshot: Snapshot) -> list[Backstop]:
    return detect_backstops(snapshot.skills)


@cache
def backstops_of(snapshot: Snapshot) -> list[Backstop]:
    detected = detected_in(snapshot)
    image = {"image": default_image(detected)}
    return [each if each.image else each.model_copy(update=image) for each in snapshot.config.backstop] or detected


def backstops_we_run(snapshot: Snapshot) -> list[Backstop]:
    """Tests that run in another job of the workflow replace the detected suites, but not configured ones."""
    return backstops_of(snapshot) if snapshot.config.backstop or not snapshot.scope.team_job else []
