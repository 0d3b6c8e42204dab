from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optiforge import Factor, InputError, Study


@given(st.integers(-500, 500), st.integers(1, 99), st.integers(1, 30), st.floats(0, 0.9), st.floats(-60, 60))
def test_snapping_gives_the_nearest_step_as_it_would_be_typed(low, step, steps, spare, x):
    grid = np.array([float(Fraction(low + k * step, 100)) for k in range(steps + 1)])
    factor = Factor(low=low / 100, high=grid[-1] + spare * step / 100, step=step / 100)
    [snapped] = factor.snap(np.array([x]))
    assert factor.count == len(grid)
    assert snapped in grid
    assert abs(snapped - x) == pytest.approx(np.abs(grid - x).min(), abs=1e-9)
    assert list(factor.snap(grid)) == list(grid)


@given(st.lists(st.integers(-50, 50), min_size=1, unique=True), st.floats(-99, 99))
def test_snapping_gives_the_nearest_ordered_level(levels, x):
    [snapped] = Factor(levels=levels).snap(np.array([x]))
    assert snapped in levels
    assert abs(snapped - x) == pytest.approx(min(abs(level - x) for level in levels))


@pytest.mark.parametrize("keys", [{"low": 0, "high": 1, "step": 0.3}, {"levels": [9, 1, 2, 5]}, {"levels": [*"abcd"]}])
def test_each_value_gets_an_equal_share_of_the_unit_interval(keys):
    values = Factor(**keys).from_unit((np.arange(100) + 0.5) / 100)
    assert list(np.unique(values, return_counts=True)[1]) == [25] * 4


SPACE = Study(
    factors={"x": {"low": 0, "high": 10}, "n": {"low": 1, "high": 5, "step": 1}, "m": {"levels": ["NA", "=1", "b"]}},
    constraints=["x <= 5 or m == 'b'"],
).space


def test_settings_survive_decoding_and_encoding():
    X = SPACE.from_unit(np.random.default_rng(0).random((50, 3)))
    table = SPACE.decode(X)
    assert table["n"].dtype == "int64"
    assert (SPACE.encode(table) == X).all()
    assert list(SPACE.allows(X)) == list((table["x"] <= 5) | (table["m"] == "b"))


def test_a_whole_number_too_large_for_an_integer_keeps_its_value():
    assert SPACE.decode(np.array([[0, 1e30, 0]]))["n"][0] == 1e30


def test_a_whole_range_and_a_change_of_level_are_both_one_apart():
    scaled = SPACE.scaled(np.array([[0.0, 1, 0], [10, 1, 0], [0, 1, 2]]))
    assert np.linalg.norm(scaled[1:] - scaled[0], axis=1) == pytest.approx([1, 1])


def test_an_unknown_level_is_named():
    with pytest.raises(InputError, match="unknown m level 'zz'"):
        SPACE.encode(pd.DataFrame({"x": [1], "n": [1], "m": ["zz"]}))
