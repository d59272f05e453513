import pytest
from hypothesis import given
from hypothesis import strategies as st

from mergejudge.judge.quotes import Quotable

WORK = (
    "## Summary\n\n- **Total:** `42` units\n- It\u2019s a cafe\u0301 \u2014 see [the docs](https://example.com)\n-5 °C"
)


@pytest.mark.parametrize(
    "quote",
    [
        "Total: 42 units",
        "Summary Total: 42",
        "**Total:**   `42`",
        "It's a café - see the docs",
        "Summary ... 42 units … see",
        "[the docs](https://example.com)",
        "##",
    ],
)
def test_a_faithful_quote_is_found(quote):
    assert Quotable([WORK]).holds(quote)


@pytest.mark.parametrize("quote", ["Total: 43", "units ... Total", "Total ... 99", "...", "***", "-42", "total: 42"])
def test_an_unfaithful_quote_is_not(quote):
    assert not Quotable([WORK]).holds(quote)


def test_pieces_must_come_from_one_part():
    assert not Quotable(["the tests", "passed"]).holds("the tests ... passed")


@given(st.text("ab #*-_`.[]()\n\u2026\u0301é", min_size=1), st.data())
def test_any_exact_excerpt_is_found(work, data):
    start = data.draw(st.integers(0, len(work) - 1))
    assert Quotable([work]).holds(work[start : data.draw(st.integers(start + 1, len(work)))])
