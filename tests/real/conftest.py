import shutil

import pytest

from tests.real.server import serving
from tests.real.weights import converted


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.exit("llama-server is not on the PATH. Install it with: conda install -c conda-forge llama.cpp", 1)
    with serving(converted(), tmp_path_factory.mktemp("llama")) as running:
        yield running


@pytest.fixture
def models(server):
    """Takes the place of the fake servers in `run`."""
    server.new_requests()
    return server
