"""Synthetic processes that seldom or never fail, against the binomial distribution."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optiforge as of

FACTORS = {name: {"low": 0, "high": 1} for name in "ab"}
RESPONSES = {"part": {"kind": "class", "target": "pass"}, "voids": {"kind": "count", "high": 0}}
MIDDLE = np.array([[0.5, 0.5]])


def fitted(name, runs, shots, failures, **keys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((runs, 2)).repeat(shots, axis=0), columns=list(FACTORS))
    failed = rng.permutation(len(table)) < failures
    table = table.assign(part=np.where(failed, "fail", "pass"), voids=1 * failed)
    return of.fit(of.Study(factors=FACTORS, responses={name: RESPONSES[name]}, **keys), table, seed=0)


def least_yield(rows, failures):
    """Clopper and Pearson's bound at 95 %."""
    return stats.beta.ppf(0.05, rows - failures, failures + 1)


@pytest.mark.parametrize("name", RESPONSES)
@pytest.mark.parametrize(("runs", "shots", "failures"), [(20, 1, 0), (100, 1, 2), (20, 10, 0), (9, 50, 9)])
def test_the_chance_of_a_rare_failure_follows_the_rule_of_succession(name, runs, shots, failures):
    chance = fitted(name, runs, shots, failures).forecast(MIDDLE, "part").probability(name)
    assert 1 - chance == pytest.approx((failures + 1) / (runs * shots + 2), rel=0.25)


@pytest.mark.parametrize("failures", [0, 1, 2])
def test_the_margin_of_a_class_is_as_doubtful_as_a_binomial_share(failures):
    margin, error = fitted("part", 20, 1, failures).fits["part"].margin("pass", MIDDLE)
    bound = least_yield(20, failures=22 * stats.norm.sf(margin) - 1)  # of so many as give this chance
    assert bound - 0.06 < stats.norm.cdf(margin - 1.645 * error) < bound


def test_twenty_parts_without_a_void_promise_no_more_than_the_binomial_bound():
    window = of.process_window(fitted("voids", 20, 1, 0), min_yield=0.99, seed=0)
    assert not window.reached
    assert 0.75 < window.recipe_yield < least_yield(20, 0)


def test_a_simulated_count_that_is_always_zero_is_sure():
    assert fitted("voids", 20, 1, 0, deterministic=True).forecast(MIDDLE).probability("voids") == 1


@pytest.mark.parametrize(("name", "value"), [("part", "pass"), ("voids", 0)])
def test_what_never_failed_is_still_predicted_stored_and_exported(name, value, tmp_path):
    fitted(name, 20, 1, 0).save(tmp_path / "model.ofm")
    model = of.load(tmp_path / "model.ofm")
    assert model.predict({"a": 0.5, "b": 0.5})[name].item() == value
    assert model.forecast(MIDDLE).probability(name) == pytest.approx(21 / 22, abs=0.01)
    assert model.export(tmp_path / "model.py").exact
