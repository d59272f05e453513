"""The files that are derived from the source are up to date."""

import pytest

from tests.support import PROJECT
from tools.generate import generated_files


@pytest.mark.parametrize(("path", "text"), generated_files().items(), ids=generated_files())
def test_a_generated_file_is_up_to_date(path, text):
    assert (PROJECT / path).read_text(encoding="utf-8") == text, f"{path} is out of date. Run: make generated"
