import pytest

from tests.faults.campaign import try_seed


@pytest.mark.engine
@pytest.mark.xdist_group("campaign")
@pytest.mark.parametrize("seed", range(1, 31))
def test_a_fault_breaks_no_promise(seed):
    what, *_, broken = try_seed(seed)

    assert broken == {}, what
