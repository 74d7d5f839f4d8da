from hypothesis import given
from hypothesis import strategies as st

from baserate.engine.views import formatting


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_formatted_interval_contains_the_exact_one(one, other):
    low, high = map(float, formatting.format_interval(sorted((one, other))).split("–"))
    assert low - 1e-12 <= min(one, other) and max(one, other) <= high + 1e-12


@given(st.floats(1e-9, 1 - 1e-9))
def test_no_value_is_rounded_to_0_or_1(value):
    assert all(0 < float(format_value(value)) < 1 for format_value in (formatting.fraction, formatting.rate))
