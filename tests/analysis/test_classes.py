"""Synthetic pass and fail results, with statsmodels or the planted truth as the reference."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy.special import expit

import optiforge as of


def study_of(names, **response):
    factors = {name: {"low": -1, "high": 1} for name in names}
    return of.Study(factors=factors, responses={"ok": {"kind": "class", "target": "pass"} | response})


def drawn(runs, formula, seed=0, shots=1, spread=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (runs, 3)), columns=list("ABD"))
    chances = np.repeat(expit(table.eval(formula).to_numpy() + spread * rng.normal(size=runs)), shots)
    table = table.loc[table.index.repeat(shots)].reset_index(drop=True)
    return table.assign(ok=np.where(rng.random(len(table)) < chances, "pass", "fail"))


def test_many_runs_give_the_likelihood_ratio_tests_of_statsmodels():
    runs, terms = drawn(3000, "0.5 + A - A * B"), ["A", "B", "A:B"]
    ours = of.analyze(study_of("ABD"), runs, terms=terms).classes["ok"]

    def theirs(kept):
        return smf.logit(" + ".join(["y ~ 1", *kept]), runs.assign(y=1 * (runs.ok == "pass"))).fit(disp=0)

    full = theirs(terms)
    assert ours.coefficients.to_numpy() == approx(np.c_[full.params, full.bse], abs=0.005)
    ratios = [2 * (full.llf - theirs([t for t in terms if t != term]).llf) for term in terms]
    assert ours.anova.chi_sq.tolist() == approx(ratios, rel=0.01, abs=0.01)
    assert ours.r2 == approx(full.prsquared, rel=1e-3)
    assert ours.summary[0] == "The chance that ok is pass depends on A and A:B."
    assert "raising A raises" in ours.summary[1]


def test_separated_classes_get_the_estimates_of_half_a_result_more_in_each_cell():
    runs = pd.DataFrame({"A": [-1, 1] * 8, "ok": ["fail", "pass"] * 8})
    fits = of.analyze(study_of("A"), runs)
    assert fits.classes["ok"].coefficients.estimate.tolist() == approx([0, np.log(8.5 / 0.5)], abs=1e-4)
    assert fits.classes["ok"].anova.p_value["A"] < 0.001
    assert "separates the classes" in fits.notes[-1]
    assert of.screen(study_of("A"), runs).important == ["A"]


@pytest.mark.parametrize("keys", [{"runs": 16}, {"runs": 20, "shots": 20, "spread": 1}], ids=["runs", "shots"])
def test_idle_factors_raise_few_false_alarms(keys):
    tables = (drawn(formula="2 * A", seed=seed, **keys) for seed in range(40))
    chances = pd.DataFrame([of.analyze(study_of("ABD"), t, terms="linear").classes["ok"].anova.p_value for t in tables])
    assert (chances[["B", "D"]] < 0.05).mean(axis=None) < 0.12 < (chances["A"] < 0.05).mean()


def test_a_window_with_failures_on_both_sides_shows_as_a_square():
    assert "A^2" in of.analyze(study_of("ABD"), drawn(80, "3 - 9 * A ** 2")).classes["ok"].summary[0]


def test_a_factor_that_is_constant_in_whole_plots_gets_no_test():
    runs = drawn(60, "3 * B").assign(whole_plot=np.arange(60) // 15, A=np.repeat([-1, 1, -1, 1], 15))
    chances = of.analyze(study_of("ABD"), runs, terms="linear").classes["ok"].anova.p_value
    assert np.isnan(chances["A"]) and chances["B"] < 0.01


@pytest.mark.parametrize(
    ("results", "target", "message"),
    [(["fail"], "pass", "with and without pass"), (["good", "flash", "short"], None, "name one as its target")],
)
def test_a_class_that_cannot_be_analyzed_is_explained(results, target, message):
    with pytest.raises(of.InputError, match=message):
        of.analyze(study_of("ABD", target=target), drawn(12, "A").assign(ok=np.resize(results, 12)))


def test_a_category_is_told_by_its_best_and_worst_level():
    runs = drawn(200, "3 * A").assign(M=lambda t: np.select([t.A < -0.3, t.A < 0.3], ["q", "r"], "p"))
    study = of.Study(factors={"M": {"levels": list("pqr")}}, responses={"ok": {"kind": "class", "target": "pass"}})
    assert of.analyze(study, runs).classes["ok"].summary[1].endswith("highest with M p and lowest with q.")


def test_a_sharp_border_in_many_runs_is_fitted_to_the_end():
    runs = drawn(5000, "1e9 * (0.3 - A**2 - B)")
    fit = of.analyze(study_of("ABD"), runs, terms=["A", "B", "D", "A^2", "B^2", "D^2"]).classes["ok"]
    assert (fit.anova.chi_sq > 0).all()  # no fit without a term is as good as the one with it
