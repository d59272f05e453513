"""A planted fault is never GREEN. A change that cannot affect a case is never RED because of it."""

import pytest

from tests.laws.changes import faults, harmless_changes, sound_changes
from tests.laws.draws import draw
from tests.support import GREEN, HEALED

ARGUMENTS = ("kind", "change", "setting")


@pytest.mark.parametrize(ARGUMENTS, draw("sound", sound_changes))
def test_a_sound_case_runs_and_is_green(world, kind, change):
    """Without this, a world that is never GREEN or never runs its case would keep the laws below."""
    world.propose(change)

    result = world.gate()

    assert (result.run.verdict, result.colour, result.opens) == (GREEN, "GREEN", True), result.told
    assert result.run.outcomes[kind.step] == "PASS"


@pytest.mark.parametrize(ARGUMENTS, draw("faults", faults))
def test_a_planted_fault_is_never_green(world, change, setting):
    world.propose(change)

    result = world.gate()

    assert "GREEN" not in (result.colour, result.run.verdict[0]), result.told
    # Strict mode makes one trial, which cannot tell a fault from noise. Past the pull request, noise blocks nothing.
    is_noise = result.run.verdict == HEALED and setting["mode"] == "strict"
    assert not result.opens or (is_noise and setting["event"] in ("merge_group", "push")), result.told


@pytest.mark.parametrize(ARGUMENTS, draw("harmless", harmless_changes))
def test_a_change_that_cannot_affect_a_case_is_never_red(world, change):
    world.propose(change)

    result = world.gate()

    assert "RED" not in (result.colour, result.run.verdict[0]), result.told
