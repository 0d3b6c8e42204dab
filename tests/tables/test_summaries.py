"""Rows of statistics that have no label. All tables are synthetic."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from optiforge import InputError, Study, write_table
from optiforge.tables import match

STUDY = Study(factors={name: {"low": 200, "high": 240} for name in "abc"}, responses={"y": {}})
CORNERS = pd.DataFrame(product([200, 240], repeat=3), columns=list("abc"))
CENTRE = {"a": 220, "b": 220, "c": 220}


def measured(plan, seed=0):
    return plan.assign(y=(plan["a"] / 10 + np.random.default_rng(seed).normal(0, 0.5, len(plan))).round(2))


def below(table, *rows):
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True)


@pytest.mark.parametrize(
    ("statistic", "word"),
    [("mean", "means"), ("min", "minima"), ("max", "maxima"), ("sum", "sums"), ("std", "standard deviations")],
)
def test_a_rounded_statistic_is_refused_by_its_row(tmp_path, statistic, word):
    runs = measured(pd.DataFrame(np.random.default_rng(1).uniform(200, 240, (12, 3)).round(1), columns=list("abc")))
    write_table(below(runs, runs.agg(statistic).round(2)), tmp_path / "runs.csv")
    with pytest.raises(InputError, match=f"runs.csv, row 14 holds the {word} of the rows above"):
        match(STUDY, tmp_path / "runs.csv")


def test_the_mean_of_a_factorial_is_found_below_another_statistic_or_above_later_runs():
    runs = measured(CORNERS)
    with pytest.raises(InputError, match="index 9 holds the means"):
        match(STUDY, below(runs, runs.count(), runs.mean()))
    with pytest.raises(InputError, match="index 8 holds the means"):
        match(STUDY, pd.concat([below(runs, runs.mean()), runs, measured(CORNERS, 1)], ignore_index=True))


def test_a_centre_point_is_a_run():
    runs, exact = measured(CORNERS), CORNERS.assign(y=np.pi * CORNERS["a"] + np.e * CORNERS["b"] * CORNERS["c"])
    for table in (
        below(runs, CENTRE | {"y": runs["y"].mean().round(2)}),  # by chance
        below(exact, exact.mean()),  # without noise or curvature
        below(runs, dict(runs.mean(), status="ok")),
        below(runs.assign(run=range(1, 9)), dict(runs.mean(), run=9)),
    ):
        assert len(match(STUDY, table).X) == 9


def test_no_seeded_trial_is_taken_for_one():
    for seed in range(60):
        runs = measured(below(CORNERS.sample(8, random_state=seed), CENTRE, CENTRE), seed)
        assert match(STUDY, runs.round(seed % 3)).finished.sum() == 10


@pytest.mark.parametrize("formula", ["a * b * c / 7919", "tanh((a + b + c - 660) / 25)"])
def test_a_centre_point_of_a_smooth_response_without_noise_is_a_run(formula):
    runs = below(CORNERS, CENTRE).astype(float)
    assert len(match(STUDY, runs.assign(y=runs.eval(formula))).X) == 9


def test_only_its_setting_gives_a_row_of_a_simulation_away():
    study, runs = Study.from_dict(STUDY.to_dict() | {"deterministic": True}), below(CORNERS, CENTRE)
    runs = runs.assign(y=runs.eval("(a - 190) * (b - 170) * (c - 195) / 7919"))
    assert len(match(study, runs).X) == 9
    with pytest.raises(InputError, match="holds the sums"):
        match(study, below(runs, runs.sum()))


def test_a_last_corner_that_reaches_the_ceiling_again_is_a_run():
    assert len(match(STUDY, CORNERS.assign(y=[3.127, 12.05, 60.31, 11.92, 70.44, 310.8, 5000, 5000])).X) == 8
