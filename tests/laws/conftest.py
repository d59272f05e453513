import pytest

from tests.laws.world import World


@pytest.fixture
def world(tmp_path, kind, setting):
    with World(tmp_path, kind, setting) as made:
        yield made
