"""With a deterministic model, a cached run gives the verdict of a fresh one, whatever filled the cache."""

import random
import threading

import pytest

from tests.laws.changes import subject
from tests.laws.draws import Subject, dealt, draw
from tests.laws.edits import append
from tests.laws.kinds import COMMAND_TASK, COMPUTED_TASK, JUDGED_CHECK, JUDGED_TASK, KINDS, QUICK_KINDS


def the_sound_state(world, fault):
    world.run_everything()
    world.apply(fault.edits)


def the_fault_since_fixed(world, fault):
    world.apply(fault.edits)
    world.run_everything()
    world.restore_the_base()
    world.apply([append(world.kind.case_file, "\n")])  # so that the case runs


def a_run_during_which_a_fix_was_saved(world, fault):
    """The fix is saved at the run's first model call, and undone after the run."""
    scripts, lock, saved = (world.models.agent, world.models.judge), threading.Lock(), threading.Event()

    def after_the_fix(script):
        def answer(call):
            with lock:
                if not saved.is_set():
                    world.restore_the_base()
                    saved.set()
            return script(call)

        return answer

    world.apply(fault.edits)
    world.models.agent, world.models.judge = map(after_the_fix, scripts)
    world.run_everything()
    world.models.agent, world.models.judge = scripts
    world.restore_the_base()
    world.apply(fault.edits)


HISTORIES = [the_sound_state, the_fault_since_fixed, a_run_during_which_a_fix_was_saved]
HARDEST = [
    (COMMAND_TASK, "its service breaks", the_sound_state),
    (COMMAND_TASK, "its service breaks", the_fault_since_fixed),
    (COMPUTED_TASK, "the total is wrong", a_run_during_which_a_fix_was_saved),
]


def subjects(number):
    dice = random.Random(number)
    kinds = QUICK_KINDS if number == 1 else KINDS
    drawn = [(kind, dice.choice(list(kind.faults)), history) for kind, history in dealt(kinds, HISTORIES, number)]
    return [
        Subject(f"{kind.name}; {name}; {history.__name__}", (kind, kind.faults[name], history), marks=kind.marks)
        for kind, name, history in HARDEST + [each for each in drawn if each not in HARDEST]
    ]


def reusable(_):
    return [subject(kind, "sound", kind.touch) for kind in (JUDGED_TASK, JUDGED_CHECK)]


@pytest.mark.parametrize(("kind", "fault", "history", "setting"), draw("cache", subjects, cache=["warm"]))
def test_a_cached_run_gives_the_verdict_of_a_fresh_one(world, fault, history):
    world.build(fault.on_base)
    world.flags = ["--no-repair"]  # it comes after the verdict
    history(world, fault)

    cached, fresh = world.gate(), world.gate(cached=False)

    assert cached.decision == fresh.decision, f"{cached.told}\n{fresh.told}"


@pytest.mark.parametrize(
    ("kind", "change", "setting"), draw("reuse", reusable, cache=["cold"], event=["local", "pull_request"])
)
def test_the_cache_of_these_worlds_is_used(world, change):
    """Without this, a cache that never answers would keep the law."""
    world.propose(change)
    world.gate()
    world.models.calls.clear()

    assert (world.gate().colour, world.models.calls) == ("GREEN", [])
