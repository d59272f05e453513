import pytest

from mergejudge.llm import endpoint
from tests.faults.campaign import KILLED, QUICK_SEEDS, SAME, Trial, aim, tables, target_of, try_fault, try_seed
from tests.faults.inside import Fault, replace, shorten_waits
from tests.faults.worlds import WORLDS

pytestmark = pytest.mark.xdist_group("campaign")
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.engine] * (target_of(seed) == "docker")) for seed in range(1, QUICK_SEEDS + 1)
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_a_fault_fires_and_breaks_no_promise(seed):
    trial = try_seed(seed)

    assert (trial.fired, trial.broken) == (True, {}), f"{trial.world.name}, {trial.fault}"


@pytest.mark.engine
@pytest.mark.parametrize(
    ("kind", "about"),
    [("hang", rb"POST \S+/exec/\w+/start"), ("cut-off", rb"POST \S+/exec/\w+/start"), ("error", rb"GET \S+/archive")],
)
def test_an_engine_that_loses_a_commands_output_or_files_fails_no_work(kind, about):
    trial = aim(WORLDS["green"], Fault("docker", kind, 1, True, True, 3, about), at=about.decode())

    assert (trial.result, trial.broken) == ("YELLOW BLOCKED_DEPENDENCY", {})


def test_a_copy_of_the_base_that_cannot_be_removed_gives_no_traceback():
    no_access = Fault("disk", "error", 1, True, True, 2, since="shutil.rmtree tmp/mergejudge-base-")

    trial = aim(WORLDS["failing on the base too"], no_access, at="open tmp/mergejudge-base-")

    assert trial.broken == {}


def test_a_disk_that_is_full_during_a_repair_is_named_and_the_verdict_stays():
    full = Fault("disk", "error", 1, False, True, 0, since="os.mkdir tmp/mergejudge-patched-")

    trial = aim(WORLDS["failing test"], full, at="os.mkdir tmp/mergejudge-patched-")

    assert (trial.result, trial.broken) == (SAME, {})
    assert "No space left on device" in trial.output


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(Fault("model", "error", 1000, True, True, 0), id="a-call-that-is-never-made"),
        pytest.param(Fault("disk", "cut-off", 1, False, True, 0), id="no-file-to-damage-yet"),
    ],
)
def test_a_fault_that_misses_is_known_not_to_have_fired(fault):
    trial = try_fault(WORLDS["failing on the base too"], fault)

    assert (trial.fired, trial.result) == (False, SAME)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault("disk", "error", 1, False, True, 0, since="os.mkdir tmp/renamed-"), "never fired"),
        (Fault("model", "error", 1, False, True, 0), "hit 'POST /v1/messages"),
    ],
)
def test_an_aimed_fault_that_misses_or_hits_another_call_fails_its_test(fault, message):
    with pytest.raises(AssertionError, match=message):
        aim(WORLDS["failing case"], fault, at="POST /v1/responses")


def test_a_fault_that_spoils_only_a_probe_has_not_fired():
    assert not Trial(WORLDS["green"], Fault("model", "error", 1, False, True, 0), ["GET /"], SAME, "", {}).fired


def test_every_wait_that_the_campaign_shortens_is_still_there(cli):
    ran = cli("--help", prepare=shorten_waits)

    assert ran.code == 0, ran.err


def test_a_wait_that_has_moved_is_not_shortened_in_silence():
    with pytest.raises(AssertionError, match="no longer has CALL_TIMEOUT"):
        replace(endpoint, "CALL_TIMEOUT", 1)


def test_the_tables_count_every_run():
    results = [SAME, KILLED, "YELLOW CONTEXT_GAP", "YELLOW BLOCKED_DEPENDENCY", "GREEN 1"]
    trials = [Trial(WORLDS["green"], Fault("disk", "error", 1, True, True, 0), [], each, "", {}) for each in results]

    assert "| The disk | 5 | 1 | 1 | 2 | 0 | 0 | 1 |\n\n| In 5 runs |" in tables(trials)
