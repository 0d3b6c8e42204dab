"""Synthetic trials, with statsmodels or the planted truth as the reference."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy.stats import boxcox_normmax
from statsmodels.stats.anova import anova_lm

import optiforge as of

CODED = {"low": -1, "high": 1}


def study_of(names, factors=None, **keys):
    keys = {"responses": {"y": {}}, "misreadings": "keep"} | keys
    return of.Study(factors=dict.fromkeys(names, CODED) | (factors or {}), **keys)


def grid(names, levels=(-1.0, 1.0), repeats=1):
    table = pd.DataFrame(list(product(levels, repeat=len(names))) * repeats, columns=list(names))
    return table.sample(frac=1, random_state=0, ignore_index=True)


def with_centres(table, count):
    return pd.concat([table, pd.DataFrame(0.0, range(count), table.columns)]).sample(
        frac=1, random_state=1, ignore_index=True
    )


def measured(table, formula, noise=0.1, seed=0):
    return table.assign(y=table.eval(formula) + noise * np.random.default_rng(seed).normal(size=len(table)))


def plackett_burman(names):
    row = [1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1]
    return pd.DataFrame(
        np.array([*(np.roll(row, k) for k in range(11)), [-1] * 11])[:, : len(names)], columns=list(names)
    )


def test_unbalanced_categories_and_blocks_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(
        {"A": rng.uniform(-1, 1, 50), "M": rng.choice(list("pqr"), 50), "N": rng.choice(list("uv"), 50)}
    )
    runs = measured(runs.assign(block=rng.integers(1, 4, 50)), "A + (M == 'p') * A + block", noise=1)
    study = study_of("A", {"M": {"levels": ["p", "never run", "q", "r"]}, "N": {"levels": ["u", "v"]}})
    ours = of.analyze(study, runs, terms="quadratic")["y"]
    theirs = smf.ols("y ~ C(block, Sum) + (A + C(M, Sum) + C(N, Sum)) ** 2 + I(A ** 2)", runs).fit()
    table = anova_lm(theirs, typ=3).drop("Intercept")
    table.index = table.index.str.replace(r"C\((\w+), Sum\)", r"\1", regex=True)
    table = table.rename({"I(A ** 2)": "A^2", "Residual": "residual"})
    assert set(ours.anova.index) == set(table.index)
    np.testing.assert_allclose(ours.anova.loc[table.index, ["sum_sq", "df", "f", "p_value"]], table, rtol=1e-8)
    row, name = ours.coefficients.loc["A:M[q]"], "A:C(M, Sum)[S.q]"
    assert (row.estimate, row.std_error, row.p_value) == approx(
        (theirs.params[name], theirs.bse[name], theirs.pvalues[name])
    )
    press = np.sum(theirs.get_influence().resid_press ** 2)
    assert (ours.adjusted_r2, ours.predicted_r2) == approx((theirs.rsquared_adj, 1 - press / theirs.centered_tss))


def test_natural_units_give_the_tests_of_coded_ones():
    runs = measured(grid("AB", (-1, 0, 1), 2), "A + A * B + B ** 2", noise=1)
    natural = study_of("", {"A": {"low": 13, "high": 14}, "B": {"low": 500, "high": 600}})
    fit = of.analyze(natural, runs.assign(A=13.5 + runs.A / 2, B=550 + 50 * runs.B))["y"]
    theirs = smf.ols("y ~ A * B + I(A ** 2) + I(B ** 2)", runs).fit()
    assert fit.coefficients.p_value.tolist() == approx(theirs.pvalues.tolist())


def test_terms_keep_the_users_spelling():
    runs = measured(grid("AB", repeats=2), "3 * A * B").rename(columns={"A": "Melt temp (°C)", "B": "residual"})
    fit = of.analyze(study_of(runs.columns[:2]), runs, terms=["residual", "residual:Melt temp (°C)"])["y"]
    assert fit.coefficients.estimate["residual:Melt temp (°C)"] == approx(3, abs=0.1)
    assert fit.anova.df[["residual", "(residual)"]].tolist() == [1, 5]


def test_squares_on_two_levels_and_interactions_on_a_star_get_no_value():
    with pytest.warns(of.OptiforgeWarning, match=r"A\^2 \(aliased with intercept\) and B\^2"):
        fit = of.analyze(study_of("AB"), measured(grid("AB", repeats=2), "A"), terms="quadratic")["y"]
    assert list(fit.coefficients.index) == ["intercept", "A", "B", "A:B"]

    star = with_centres(pd.DataFrame(np.r_[np.eye(3), -np.eye(3)], columns=list("ABC")), 3)
    with pytest.warns(of.OptiforgeWarning, match="A:B"):
        fit = of.analyze(study_of("ABC"), measured(star, "A ** 2"), terms="quadratic")["y"]
    assert set(fit.aliased) == {"A:B", "A:C", "B:C"}
    assert fit.coefficients.estimate["A^2"] == approx(1, abs=0.3)


def test_centre_points_show_curvature_but_not_whose():
    runs = measured(with_centres(grid("ABC"), 4), "A + 2 * C ** 2")
    corners, centres = runs.y[runs.A != 0], runs.y[runs.A == 0]
    with pytest.warns(of.OptiforgeWarning, match=r"A\^2"):
        fit = of.analyze(study_of("ABC"), runs, terms="quadratic")["y"]
    assert set(fit.aliased) == {"A^2", "B^2", "C^2"}
    assert fit.coefficients.estimate["curvature"] == approx(corners.mean() - centres.mean())
    assert fit.stationary is None

    linear = of.analyze(study_of("ABC"), runs, terms="linear")["y"]
    assert linear.anova.sum_sq["curvature"] == approx(8 * 4 / 12 * (corners.mean() - centres.mean()) ** 2)
    assert linear.anova.sum_sq["pure error"] == approx(centres.var() * 3)
    assert linear.terms == ["A", "B", "C"]
    assert "curved" in " ".join(linear.notes)


def test_aliases_are_named_whether_asked_for_or_not():
    runs = measured(grid("ABC", repeats=2).eval("D = A * B * C"), "2 * C * D")
    with pytest.warns(of.OptiforgeWarning, match=r"C:D \(aliased with A:B\)"):
        fit = of.analyze(study_of("ABCD"), runs, terms="interactions")["y"]
    assert "C:D" not in fit.coefficients.index
    assert "A:B (aliased with C:D)" in fit.summary[0]
    assert of.analyze(study_of("ABCD"), runs, terms=["A:B"])["y"].coefficients.aliases["A:B"] == "C:D"


def test_partly_aliased_interactions_do_not_disturb_the_main_effects():
    runs = measured(plackett_burman("ABCDEFG"), "A", noise=1)
    with pytest.warns(of.OptiforgeWarning):
        fit = of.analyze(study_of("ABCDEFG"), runs, terms="interactions")["y"]
    assert len(fit.aliased) == 21
    assert fit.coefficients.estimate["A"] == approx((runs.A * runs.y).mean())


def test_factors_that_moved_together_are_tested_together():
    runs = measured(grid("AC", repeats=3).eval("B = A"), "2 * B + C")
    with pytest.warns(of.OptiforgeWarning, match=r"A \(aliased with B\)"):
        screening = of.screen(study_of("ABC"), runs)
    fit = screening.analyses["y"]
    assert not {"A", "B"} & set(fit.coefficients.index)
    assert fit.active[:2] == ["A + B", "C"]
    assert screening.important == ["A", "B", "C"]


def test_a_factor_confounded_with_blocks_is_named_and_not_held():
    runs = measured(grid("ABC", repeats=2).eval("block = C"), "A + C")
    with pytest.warns(of.OptiforgeWarning, match=r"C \(aliased with block\)"):
        screening = of.screen(study_of("ABC"), runs)
    assert (screening.important, list(screening.undecided), list(screening.held)) == (["A"], ["C"], ["B"])


def test_a_missing_combination_of_categories_leaves_the_interaction_out():
    runs = measured(grid("MN", (1, 2, 3), 2).query("M + N < 6"), "M")
    study = study_of("", {name: {"levels": [1, 2, 3], "categorical": True} for name in "MN"})
    with pytest.warns(of.OptiforgeWarning, match="M:N"):
        assert of.analyze(study, runs, terms="interactions")["y"].terms == ["M", "N"]


@pytest.mark.parametrize(
    ("table", "terms"),
    [
        (grid("AB", (-1, 0, 1)), "A B A:B A^2 B^2"),
        (grid("AB", repeats=2), "A B A:B"),
        (grid("ABC"), "A B C A:B A:C B:C A:B:C"),
        (grid("AB", repeats=3) + np.random.default_rng(0).normal(0, 0.03, (12, 2)), "A B A:B"),
        (plackett_burman("ABCDEFG"), "A B C D E F G"),
        (grid("AB", (0, 1, 2), 2).eval("C = (A + B) % 3").eval("D = (A + 2 * B) % 3") - 1, "A B C D A^2 B^2 C^2 D^2"),
    ],
)
def test_the_default_is_the_richest_model_that_the_runs_support(table, terms):
    assert of.analyze(study_of(table.columns), measured(table, "A"))["y"].terms == terms.split()


def test_reduction_keeps_the_hierarchy():
    fit = of.analyze(study_of("ABC"), measured(grid("ABC", (-1, 0, 1)), "A * B", seed=1), reduce=True)["y"]
    assert fit.terms == ["A", "B", "A:B"]
    by_lenth = of.analyze(study_of("ABC"), measured(grid("ABC"), "5 * A * B", seed=1), reduce=True)["y"]
    assert by_lenth.terms == ["A", "B", "A:B"]


@pytest.mark.parametrize(
    ("formula", "kind", "inside", "words"),
    [
        ("(A - 0.3) ** 2 + 2 * (B + A) ** 2", "minimum", True, "minimum of"),
        ("-(A - 3) ** 2 - B ** 2", "maximum", False, "outside"),
        ("A ** 2 - B ** 2", "saddle", True, "saddle"),
        ("-(A - B) ** 2", "ridge", None, "ridge"),
    ],
)
def test_the_shape_of_a_surface(formula, kind, inside, words):
    fit = of.analyze(study_of("AB"), measured(grid("AB", (-1, 0, 1), 2), formula, noise=0.001))["y"]
    assert fit.stationary.kind == kind
    assert inside in (None, fit.stationary.inside)
    assert words in fit.summary[-1]
    if kind == "minimum":
        assert [*fit.stationary.point, fit.stationary.value] == approx([0.3, -0.3, 0], abs=0.01)


def test_box_cox_suggests_the_logarithm_of_a_product():
    runs = measured(grid("ABC", repeats=3), "A + 0.7 * B + 0.3 * C").eval("y = exp(y)")
    study = study_of("ABC", responses={"y": {}, "log y": {"formula": "log(y)"}})
    fits = of.analyze(study, runs, terms="linear")
    assert fits["y"].box_cox.suggested == 0
    assert "log(y)" in fits["y"].notes[-1]
    assert fits["log y"].coefficients.estimate["B"] == approx(0.7, abs=0.06)
    assert of.analyze(study, runs, terms=[])["y"].box_cox.power == approx(
        boxcox_normmax(runs.y, method="mle"), abs=0.01
    )


@pytest.mark.parametrize("declared", [True, False])
def test_a_mixture_has_the_tests_of_its_form_with_an_intercept(declared):
    blends = grid("ABC", (0, 1, 2, 3), 2).query("A + B + C == 3") / 3
    runs = measured(blends.assign(z=np.resize([-1, 1, 1], 20)), "10 * A + 12 * B + 9 * C + 5 * A * B + z", noise=0.5)
    parts = {name: {"low": 10, "high": 80} for name in "ABC"}
    study = study_of("z", parts, constraints=["A + B + C == 100"] * declared)
    percent = runs.assign(**{name: 10 + 70 * runs[name] for name in "ABC"})
    fit = of.analyze(study, percent, terms=["A", "B", "C", "z", "A:B"])["y"]

    scheffe, slack = smf.ols("y ~ 0 + A + B + C + z + A:B", runs).fit(), smf.ols("y ~ A + B + z + A:B", runs).fit()
    assert fit.coefficients.estimate.to_dict() == approx(scheffe.params.to_dict())
    assert fit.coefficients.p_value["A:B"] == approx(slack.pvalues["A:B"])
    assert fit.coefficients.p_value[["A", "B", "C"]].isna().all()
    assert fit.r2 == approx(slack.rsquared)
    assert fit.anova.f["linear blending"] == approx(slack.f_test("A = 0, B = 0").fvalue)
    assert set(of.analyze(study, percent, terms="interactions")["y"].terms) == {
        *"ABC",
        *map(":".join, combinations("zABC", 2)),
    }


def split_plot(plots, seed, spread=2):
    """A is hard to change and has no effect."""
    table = pd.concat([grid("BC").assign(A=(-1) ** plot, whole_plot=plot) for plot in range(plots)], ignore_index=True)
    shifts = spread * np.random.default_rng([seed, 1]).normal(size=plots)
    return measured(table.assign(shift=shifts[table.whole_plot]), "3 * B + shift", noise=1, seed=seed).drop(
        columns="shift"
    )


HARD = study_of("BC", {"A": CODED | {"hard_to_change": True}})


def test_an_unbalanced_split_plot_agrees_with_statsmodels():
    runs = split_plot(6, 0).drop([1, 2, 9, 20])
    fit = of.analyze(HARD, runs, terms=["B", "A", "B:A"])["y"]
    theirs = smf.mixedlm("y ~ B * A", runs, groups="whole_plot").fit(method="powell", ftol=1e-12)
    assert fit.coefficients.estimate.tolist() == approx(theirs.fe_params.tolist(), rel=1e-4)
    assert fit.coefficients.std_error.tolist() == approx(theirs.bse_fe.tolist(), rel=0.02)
    assert 3.5 < fit.anova.error_df["A"] < 4.5


@pytest.mark.parametrize("arrange", [lambda t: t, lambda t: t.sort_values("A"), lambda t: t.sort_values(["B", "C"])])
def test_a_hard_factor_is_never_tested_against_the_small_error(arrange):
    runs = split_plot(4, 3, spread=20)
    assert smf.ols("y ~ A + B", runs.assign(y=runs.y + 25 * runs.A)).fit().pvalues["A"] < 0.01
    fit = of.analyze(HARD, arrange(runs.drop(columns="whole_plot")), terms="linear")["y"]
    assert not fit.anova.error_df["A"] > 2.01


def test_two_whole_plots_leave_the_hard_factor_untested_and_free():
    screening = of.screen(HARD, split_plot(2, 0, spread=20), terms="linear")
    chances = screening.analyses["y"].anova.p_value
    assert np.isnan(chances["A"]) and chances["B"] < 0.01
    assert list(screening.undecided) == ["A"]


def test_without_noise_there_are_sizes_and_no_p_values():
    runs = grid("ABC", (-1, 0, 1))
    exact = of.analyze(study_of("ABC"), measured(runs, "1000 + 2 * A + A * B", noise=0))["y"]
    simulated = of.analyze(study_of("ABC", deterministic=True), measured(runs, "exp(A) + 0.01 * B", noise=0))["y"]
    for fit in (exact, simulated):
        assert fit.anova.p_value.isna().all() and fit.coefficients.p_value.isna().all()
    assert (exact.active, simulated.active) == (["A", "A:B"], ["A", "A^2"])


def test_a_small_saturated_model_has_estimates_and_no_tests():
    fit = of.analyze(study_of("AB"), measured(grid("AB"), "A + 2 * B", noise=0), terms="interactions")["y"]
    assert fit.coefficients.estimate.tolist() == approx([0, 1, 2, 0])
    assert fit.coefficients.p_value.isna().all()
    assert "No test is possible" in fit.summary[0]


def test_each_response_uses_the_rows_that_it_has():
    runs = measured(grid("AB", repeats=3), "A").assign(flat=0.1, later=np.nan, look=["good", "bad"] * 6)
    runs = runs.assign(z=runs.y.mask(runs.index < 2))
    fits = of.analyze(
        study_of("AB", responses={n: {} for n in ("y", "z", "flat", "later")} | {"look": {"kind": "class"}}), runs
    )
    assert [fits[name].anova.df["residual"] for name in "yz"] == [8, 6]
    assert "same in every run" in fits["flat"].summary[0]
    assert list(fits) == ["y", "z", "flat"] and "later" not in fits
    with pytest.raises(of.InputError, match="look is a class"):
        fits["look"]


@pytest.mark.parametrize(
    ("terms", "y", "message"),
    [("quadratik", 1, "did you mean 'quadratic'"), (["A", "Z"], 1, "'Z'"), ([1], 1, "text"), (None, np.nan, "nothing")],
)
def test_bad_input(terms, y, message):
    with pytest.raises(of.InputError, match=message):
        of.analyze(study_of("AB"), grid("AB").assign(y=y), terms=terms)


def noise_only(table, count):
    names = [f"y{k}" for k in range(count)]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), count)), columns=names)
    return {name: {} for name in names}, pd.concat([table, noise], axis=1)


@pytest.mark.parametrize("table", [grid("ABC"), grid("ABC", (-1, 0, 1)), plackett_burman("ABCDE")])
def test_false_alarms_on_pure_noise(table):
    responses, runs = noise_only(table, 120)
    fits = of.analyze(study_of(table.columns, responses=responses), runs).values()
    assert 0.005 < np.mean([fit.coefficients.p_value.iloc[1:4] < 0.05 for fit in fits]) < 0.09
    assert np.mean(["clear" in fit.verdicts.values() for fit in fits]) < 0.1


@pytest.mark.parametrize("spread", [0.5, 3])
def test_false_alarms_for_a_hard_factor(spread):
    responses, runs = noise_only(split_plot(6, 0), 120)
    runs[list(responses)] += spread * np.random.default_rng(1).normal(size=(6, 120))[runs.whole_plot]
    study, runs = study_of("", HARD.factors, responses=responses), runs.drop([1, 2, 9])
    assert np.mean([fit.anova.p_value["A"] < 0.05 for fit in of.analyze(study, runs, terms="linear").values()]) < 0.09


def test_the_next_stage_is_a_study_file_with_any_names(tmp_path):
    names = ['Melt "temp" (°C)', "a.b = c", "[red]", "used"]
    runs = measured(grid("ABCD", repeats=2), "2 * A", seed=2).set_axis([*names, "y"], axis=1)
    runs["[red]"] = runs["[red]"].map({-1: "NA", 1: "=1+1"})
    factors = {names[1]: {"low": -1, "high": 2, "step": 1.5, "unit": "°C"}, names[2]: {"levels": ["NA", "=1+1"]}}
    responses = {"y": {"goal": "minimize", "possible": [-9, float("inf")]}}
    study = study_of(names, factors, constraints=["used < 2"], responses=responses, data="old.csv")
    screening = of.screen(study, runs)
    assert (screening.important, list(screening.undecided)) == (names[:1], ["used"])
    assert screening.held == {names[1]: 0.5, names[2]: "NA"}

    screening.save(path := tmp_path / "next.toml")
    saved = of.Study.from_file(path)
    assert saved.to_dict() == screening.study.to_dict()
    assert saved.data is None and saved.responses == study.responses
    assert of.design(saved, "full-factorial")[names[1:3]].nunique().tolist() == [1, 1]
    with pytest.raises(of.InputError, match="not overwritten"):
        screening.save(path)


def test_nothing_is_held_when_nothing_stands_out():
    screening = of.screen(study_of("AB"), grid("AB", repeats=2).sort_values(["A", "B"]).assign(y=[1, 2] * 4))
    assert (screening.important, screening.held, list(screening.undecided)) == ([], {}, ["A", "B"])


def test_a_table_numbered_in_standard_order_is_no_split_plot():
    runs = measured(grid("ABCD").sort_values(list("ABCD")), "A").assign(run=range(1, 17))
    fit = of.analyze(study_of("ABCD"), runs, terms="linear")["y"]
    assert fit.coefficients.p_value.tolist() == approx(smf.ols("y ~ A + B + C + D", runs).fit().pvalues.tolist())


def test_in_run_order_each_stretch_of_a_hard_factor_is_a_whole_plot():
    runs = split_plot(6, 0).assign(run=range(24))
    inferred = of.analyze(HARD, runs.drop(columns="whole_plot").sample(frac=1, random_state=0))["y"]
    pd.testing.assert_frame_equal(inferred.anova, of.analyze(HARD, runs)["y"].anova, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_in_random_order_has_no_whole_plots(seed):
    runs = measured(of.design(HARD, "full-factorial", replicates=3, blocks=3, seed=seed), "A + B", noise=1)
    fits = of.analyze(HARD, runs, terms="linear")
    assert fits["y"].anova.p_value["A"] == approx(
        smf.ols("y ~ C(block) + A + B + Z", runs.rename(columns={"C": "Z"})).fit().pvalues["A"]
    )
    assert "random order" in fits.notes[-1]


def test_whole_plots_of_two_runs_are_no_random_order():
    runs = split_plot(8, 0).query("C > 0").drop(columns="whole_plot").assign(run=range(16))[1:]
    assert "8 whole plots" in " ".join(of.analyze(HARD, runs, terms=["A", "B"])["y"].notes)


def test_whole_plots_may_be_numbered_anew_at_each_setting():
    runs = split_plot(6, 0)
    nested = of.analyze(HARD, runs.assign(whole_plot=runs.whole_plot // 2))["y"]
    pd.testing.assert_frame_equal(nested.anova, of.analyze(HARD, runs)["y"].anova)


def test_runs_with_a_blank_whole_plot_do_not_form_one():
    runs = split_plot(6, 0)
    fits = of.analyze(HARD, runs.assign(whole_plot=runs.whole_plot.where(runs.whole_plot < 4)))
    assert "blank in 8 of the 24" in fits.notes[-1]
    assert "12 whole plots" in " ".join(fits["y"].notes)


@pytest.mark.parametrize("kept", [0.2, 1, 3])
def test_a_balanced_split_plot_has_the_textbooks_tests_however_little_its_plots_differ(kept):
    runs = split_plot(6, 0, spread=0)
    runs["y"] += (kept - 1) * runs.groupby("whole_plot").y.transform("mean")
    anova = of.analyze(HARD, runs, terms=["A", "B", "A:B"])["y"].anova
    between = smf.ols("y ~ A", runs.groupby("whole_plot").mean()).fit()
    within = smf.ols("y ~ C(whole_plot) + B + A:B", runs.drop(columns="C")).fit()
    assert anova.p_value[["A", "A:B"]].tolist() == approx([between.pvalues["A"], within.pvalues["A:B"]])


def test_lack_of_fit_within_whole_plots():
    runs = split_plot(4, 0).drop(columns="y")
    runs = measured(pd.concat([runs, runs[::3]], ignore_index=True), "whole_plot ** 2 + B * C", noise=1)
    anova = of.analyze(HARD, runs, terms="linear")["y"].anova
    runs = runs.rename(columns={"C": "Z"})
    model, cells = (smf.ols(f"y ~ C(whole_plot){rest}", runs).fit() for rest in (" + B + Z", " * B * Z"))
    assert anova.loc["lack of fit", ["f", "p_value", "df"]].tolist() == approx(cells.compare_f_test(model))


def test_a_large_interaction_does_not_hide_behind_the_main_effects_that_it_hides():
    table = of.design(study_of("ABCDEF"), "definitive-screening", seed=0)[list("ABCDEF")]
    responses, runs = noise_only(table, 30)
    runs[list(responses)] += table.eval("3 * (A + B + C + A * B)").to_numpy()[:, None]
    fits = of.analyze(study_of("ABCDEF", responses=responses), runs).values()
    assert np.mean(["A:B" in fit.active for fit in fits]) > 0.85


def test_lenths_method_trims_an_effect_that_lies_on_its_limit():
    runs = measured(grid("ABC"), "0.5 * A + B + 1.5 * C + 2 * A * B + 3 * A * C + 7.5 * B * C + 9 * A * B * C", noise=0)
    assert of.analyze(study_of("ABC"), runs)["y"].lenth.pse == approx(1.5 * np.median([1, 2, 3, 4, 6]))


def test_terms_of_names_with_colons_and_powers_can_be_given_back():
    names = ["a:b", "x^2", "x (°C)"]
    runs = measured(grid("ABC", (-1, 0, 1)), "A * B + B ** 2").set_axis([*names, "y"], axis=1)
    fit = of.analyze(study_of(names), runs)["y"]
    pd.testing.assert_frame_equal(of.analyze(study_of(names), runs, terms=fit.terms)["y"].anova, fit.anova)
    quoted = of.analyze(study_of(names), runs, terms=["`x^2`^2"])["y"]
    assert quoted.coefficients.estimate.iloc[1] == approx(1, abs=0.1)
    with pytest.raises(of.InputError, match="interaction as A:B"):
        of.analyze(study_of(names), runs, terms=["x^2*x (°C)"])


def test_the_sentences_name_a_bend_and_failed_runs():
    runs = measured(grid("AB", (-1, 0, 1), 2), "A - 2 * A ** 2").assign(status=["failed"] * 2 + [""] * 16)
    fits = of.analyze(study_of("AB"), runs.assign(y=runs.y[:-1]))
    assert any(line.startswith("Raising A") and "not in a straight line" in line for line in fits["y"].summary)
    assert fits.notes == ["Left out as failed: 2 of the 18 runs.", "Left out as not yet measured: 1 of the 18 runs."]


def test_a_table_without_rows_is_refused():
    with pytest.raises(of.InputError, match="nothing to analyze"):
        of.analyze(HARD, split_plot(2, 0)[:0])


@pytest.mark.parametrize("seed", range(3))
def test_reduction_drops_what_refitting_after_each_term_does(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (40, 3)), columns=list("ABC")).assign(M=rng.choice(list("pqr"), 40))
    table["y"] = table.eval("A + 0.7 * A * B") + 0.3 * (table.M == "p") + rng.normal(0, 0.4, 40)
    terms = [*"ABCM", *map(":".join, combinations("ABCM", 2))]
    ours = of.analyze(study_of("ABC", {"M": {"levels": list("pqr")}}), table, terms=terms, reduce=True)["y"]

    def squares(kept):
        return smf.ols(" + ".join(["y ~ 1", *kept]), table).fit()

    while True:
        free = [term for term in terms if not any(term != other and term in other for other in terms)]
        chances = {term: squares(terms).compare_f_test(squares([t for t in terms if t != term]))[1] for term in free}
        if max(chances.values()) <= 0.05:
            break
        terms.remove(max(chances, key=chances.get))
    assert set(ours.terms) == set(terms)


def test_each_of_several_responses_is_analyzed_as_if_alone():
    table, rng = grid("ABCDE").query("A * B * C * D > 0"), np.random.default_rng(0)
    for name, truth in {"y": "3 * A + 2 * B + 2 * A * B", "z": "3 * C + 2 * D + 2 * C * D", "w": "E"}.items():
        table[name] = table.eval(truth) + rng.normal(0, 0.1, len(table))
    table.loc[table.index[0], "w"] = np.nan
    together = of.analyze(study_of("ABCDE", responses={name: {} for name in "yzw"}), table)
    for name in "yzw":
        pd.testing.assert_frame_equal(
            together[name].anova, of.analyze(study_of("ABCDE", responses={name: {}}), table)[name].anova
        )
    assert "A:B" in together["y"].terms
    assert "C:D" in together["z"].terms


@pytest.mark.parametrize("plots", [False, True])
def test_a_long_table_agrees_with_statsmodels(plots, monkeypatch):
    monkeypatch.setattr("optiforge.analysis.matrices._CELLS", 500)
    rng = np.random.default_rng(0)
    runs = measured(pd.DataFrame(rng.uniform(-1, 1, (700, 3)), columns=list("ABD")), "exp(A + 0.3 * B * D) + 1")
    runs = runs.assign(whole_plot=np.arange(700) % 7) if plots else runs
    fit = of.analyze(study_of("ABD"), runs)["y"]
    formula = "y ~ (A + B + D) ** 2 + I(A ** 2) + I(B ** 2) + I(D ** 2)"
    theirs = smf.ols(formula, runs).fit()
    assert not isinstance(fit.model.columns.factors[0], np.ndarray)
    assert fit.residuals == approx(theirs.resid.to_numpy())
    assert fit.leverages == approx(theirs.get_influence().hat_matrix_diag)
    if plots:
        assert fit.anova.sum_sq["residual"] == approx(smf.ols(formula + " + C(whole_plot)", runs).fit().ssr)
    else:
        assert fit.coefficients[["estimate", "std_error"]].to_numpy() == approx(np.c_[theirs.params, theirs.bse])


@pytest.mark.parametrize(
    ("row", "column"), [("step 1", np.sign(np.arange(27) - 11.5)), ("drift", np.linspace(-1, 1, 27))]
)
def test_the_default_model_allows_for_a_change_over_time(row, column):
    runs = measured(grid("ABD", (-1.0, 0.0, 1.0)).assign(time=column), "10 + A + 0.2 * B + time")
    study = study_of("ABD", responses={"y": {}, "twice": {"formula": "2 * y"}})
    runs = runs.assign(run=range(27)).sample(frac=1, random_state=2)
    fits = of.analyze(study, runs)
    theirs = smf.ols("y ~ time + (A + B + D)**2 + I(A**2) + I(B**2) + I(D**2)", runs).fit()
    ours = fits["y"].coefficients.loc[[row, "A", "B"], ["estimate", "std_error"]]
    assert ours.to_numpy() == approx(np.c_[theirs.params, theirs.bse][1:4])
    assert fits["twice"].coefficients.estimate[row] == approx(2 * theirs.params["time"])
    assert fits["y"].summary[0] == "y depends on A and B."
    given = of.analyze(study, runs, terms="linear")
    assert given["y"].r2 == approx(smf.ols("y ~ A + B + D", runs).fit().rsquared)
    assert ["do not allow for" in str(one) for one in (fits, given)] == [False, True]


def test_a_stated_change_holds_where_the_runs_are():
    runs = measured(grid("AB", repeats=3).assign(B=lambda t: 0.8 + 0.2 * t.B), "5 * A * B + 2 * A", noise=1e-4)
    summary = of.analyze(study_of("AB"), runs, terms="interactions")["y"].summary
    assert any(line.startswith("Raising A from -1 to 1 raises y by 12 on average") for line in summary)


def test_factors_that_moved_nearly_in_step_are_named_and_get_no_stated_change():
    runs = grid("ABD", repeats=2).assign(B=lambda t: t.A + 0.05 * t.B)
    fit = of.analyze(study_of("ABD"), measured(runs, "9 * A - 8 * B + D", noise=0.01), terms="linear")["y"]
    assert [line.split()[1] for line in fit.summary if line.startswith("Raising")] == ["D"]
    assert any("A and B moved nearly in step" in note for note in fit.notes)
