import pytest

from tests.faults.campaign import QUICK_SEEDS, try_fault, try_seed
from tests.faults.inside import Fault

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("campaign")]


@pytest.mark.parametrize("seed", range(1, QUICK_SEEDS + 1))
def test_a_fault_breaks_no_promise(seed):
    what, *_, broken = try_seed(seed)

    assert broken == {}, what


@pytest.mark.parametrize(
    ("kind", "about"),
    [("hang", rb"POST \S+/exec/\w+/start"), ("cut-off", rb"POST \S+/exec/\w+/start"), ("error", rb"GET \S+/archive")],
)
def test_an_engine_that_loses_a_commands_output_or_files_fails_no_work(kind, about):
    *_, result, broken = try_fault("green", Fault("docker", kind, 1, True, True, 3, about))

    assert (result, broken) == ("YELLOW BLOCKED_DEPENDENCY", {})


@pytest.mark.parametrize(
    ("world", "fault"),
    [
        pytest.param("failing on the base too", Fault("disk", "error", 91, True, True, 2), id="in-the-clean-up"),
        pytest.param("failing test", Fault("disk", "error", 240, False, True, 0), id="in-a-repair"),
    ],
)
def test_a_disk_that_fails_late_gives_no_traceback(world, fault):
    what, *_, broken = try_fault(world, fault)

    assert broken == {}, what
