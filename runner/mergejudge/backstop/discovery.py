"""Which test suites a snapshot has: those that are configured, or else those that are detected."""

from functools import cache

from mergejudge.backstop.detection import default_image, detect_suites
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop

MAX_DETECTED = 30  # each one has its own container and set-up. More than these run only if they are configured


@cache
def layout_of(snapshot: Snapshot) -> Layout:
    return Layout(snapshot.skills)


@cache
def detected_in(snapshot: Snapshot) -> list[Detected]:
    return detect_suites(layout_of(snapshot))


@cache
def backstops_of(snapshot: Snapshot) -> list[Backstop]:
    detected = detected_in(snapshot)
    configured = [
        each if each.image else each.model_copy(update={"image": default_image(each, detected)})
        for each in snapshot.config.backstop
    ]
    return configured or [suite.backstop for suite in detected[:MAX_DETECTED]]


def backstops_we_run(snapshot: Snapshot) -> list[Backstop]:
    """Tests that run in another job of the workflow replace the detected suites, but not configured ones."""
    return backstops_of(snapshot) if snapshot.config.backstop or not snapshot.scope.team_job else []
