import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optiforge as of
from optiforge.formula import parse
from optiforge.surrogates import ResponseSurface

FACTORS = {"a": {"low": 10, "high": 20}, "b": {"low": 0, "high": 1}}
CENTRE = {"a": 15, "b": 0.5}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def study(factors=FACTORS, **responses):
    return of.Study(factors=factors, responses=responses or {"y": {}})


def runs(count=30, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.uniform(10, 20, count), "b": rng.random(count)})
    return table.assign(y=table.a / 5 + np.sin(3 * table.b) + noise * rng.normal(size=count))


def test_a_constant_response_gets_a_constant_model_and_a_note():
    model = of.fit(study(), runs().assign(y=7.3))
    assert model.predict(CENTRE)["y"].item() == 7.3
    assert model.interval(CENTRE).iloc[0].tolist() == [7.3, 7.3]
    assert "7.3 in every run" in model.fits["y"].summary


def test_a_study_or_a_level_of_the_wrong_type_is_refused():
    with pytest.raises(of.InputError, match=r"Study\.from_file"):
        of.fit("study.toml", runs())
    with pytest.raises(of.InputError, match=r"as in 0\.9"):
        of.fit(study(), runs(), surrogate="response-surface").interval(CENTRE, "90 %")


def test_a_model_of_formulas_alone_loads_again_and_may_be_infinite(tmp_path):
    of.fit(study(z={"formula": "a / b"})).save(tmp_path / "model.ofm")
    model = of.load(tmp_path / "model.ofm")
    assert model.predict(CENTRE)["z"].item() == 30
    assert model.interval({"a": 15, "b": 0})["z_high"].item() == np.inf


@pytest.mark.parametrize(
    ("b", "doubted"), [({"low": 0, "high": 1}, "a and b cannot"), ({"levels": [0, 1]}, "a cannot")]
)
def test_runs_at_two_values_of_a_factor_are_not_trusted_between_them(b, doubted):
    table = pd.DataFrame(itertools.product([10, 20], [0, 1], range(3)), columns=list("abc")).eval("y = a + 5 * b + c")
    model = of.fit(study(FACTORS | {"b": b, "c": {"low": 0, "high": 2}}), table, surrogate="response-surface")
    assert f"only two values of {doubted} show curvature" in model.fits["y"].summary


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_crowd_of_exact_runs_does_not_narrow_the_intervals_elsewhere(deterministic):
    keys, covered = study().to_dict() | {"deterministic": deterministic}, []
    for seed in range(4):
        crowd = (runs(100, seed=seed) / 200 + [14, 0.5, 0]).eval("y = a / 5 + sin(3 * b)")
        table = pd.concat([runs(12, noise=0, seed=seed), crowd], ignore_index=True)
        model, fresh = of.fit(of.Study.from_dict(keys), table, surrogate="kriging"), runs(200, noise=0, seed=9)
        covered.append(fresh.y.between(*model.forecast(fresh[["a", "b"]].to_numpy()).interval("y", 0.9)).mean())
    assert np.mean(covered) > 0.8


def test_predictions_and_intervals_stay_in_the_physical_range():
    table = runs().assign(y=lambda t: np.maximum(t.y - 3.8, 0))
    free, bounded = (of.fit(study(y=keys), table) for keys in ({}, {"possible": [0, np.inf]}))
    assert free.interval(table)["y_low"].min() < 0
    assert bounded.interval(table)["y_low"].min() == 0 <= bounded.predict(table)["y"].min()


def test_each_response_uses_all_the_rows_that_it_has():
    table = runs().assign(z=lambda t: t.y * 2, status="")
    table.loc[:4, "y"], table.loc[3:9, "z"], table.loc[29, "status"] = np.nan, np.nan, "failed"
    model = of.fit(study(y={}, z={}), table)
    assert model.validation["runs"].tolist() == [24, 22]
    assert model.predict(CENTRE)["y"].item() == of.fit(study(), table[5:29]).predict(CENTRE)["y"].item()
    assert [note.split(": ")[1][0] for note in model.notes] == ["2", "1"]


def test_runs_outside_the_bounds_train_the_model_and_the_search_stays_inside():
    model = of.fit(study({"a": {"low": 12, "high": 14}, "b": FACTORS["b"]}, y={"goal": "maximize"}), runs())
    assert model.validation.loc["y", "runs"] == 30
    assert of.optimize(model, seed=0).best["a"] == pytest.approx(14)


def test_extrapolation_is_flagged():
    table = runs().assign(b=lambda t: (t.a - 10) / 10)
    model = of.fit(study(), table)
    with pytest.warns(of.ExtrapolationWarning, match="a is outside the runs"):
        model.predict({"a": 40, "b": 0.5})
    support = model.support({"a": [15, 11, table.a[0]], "b": [0.5, 0.9, table.b[0]]})
    assert support["extrapolated"].tolist() == [False, True, False]
    assert support["distance"][1:].tolist() == pytest.approx([0.8 / np.sqrt(2), 0], abs=0.01)
    assert "a and b moved together" in model.notes[0]


def test_a_gap_between_strings_of_runs_is_flagged_and_one_in_an_even_design_is_not():
    probes = runs(120).assign(a=[10, 12, 20] * 40)
    flags = of.fit(study(), probes, surrogate="kriging").support({"a": [12, 16], "b": 0.5})["extrapolated"]
    assert flags.tolist() == [False, True]
    assert not of.fit(study(), runs(120), surrogate="kriging").support(runs(500, seed=1))["extrapolated"].any()


def test_levels_that_are_unknown_or_never_run():
    factors = FACTORS | {"Melt (°C)": {"levels": ["NA", "=1+1", "<b>"]}}
    model = of.fit(study(factors), runs().assign(**{"Melt (°C)": ["NA", "=1+1"] * 15}))
    with pytest.raises(of.InputError, match="PEEK"):
        model.predict(CENTRE | {"Melt (°C)": "PEEK"})
    with pytest.warns(of.ExtrapolationWarning, match="no run has Melt .* = <b>"):
        model.predict(CENTRE | {"Melt (°C)": "<b>"})


def test_too_few_settings_are_refused():
    with pytest.raises(of.InputError, match="y has results at 2 different settings"):
        of.fit(study(), pd.concat([runs(2)] * 5))


def test_the_same_result_every_time_with_the_global_random_state_untouched():
    before = np.random.get_state()[1].copy()
    first, second = (of.fit(study(), table).interval(CENTRE) for table in (runs(40), runs(40)[::-1]))
    assert first.to_numpy() == pytest.approx(second.to_numpy(), rel=1e-9)
    assert (np.random.get_state()[1] == before).all()


def test_a_derived_response_carries_the_interval_of_its_source():
    model = of.fit(study(y={}, z={"formula": "a / y^2"}), runs())
    y_low, y_high, z_low, z_high = model.interval(CENTRE, level=0.8).iloc[0]
    assert [z_low, z_high] == pytest.approx([15 / y_high**2, 15 / y_low**2])


def test_probabilities_and_conditions_agree_with_sampling():
    table = runs(300, noise=0.3).assign(z=runs(300, noise=0.5, seed=1).y)
    model = of.fit(
        study(y={"low": 3.8, "high": 4.5}, z={}, gap={"formula": "y - z", "high": 1}), table, surrogate="kriging"
    )
    forecast, rng = model.forecast(np.array([[15, 0.5]])), np.random.default_rng(0)
    y, z = (
        stats.t.rvs(
            model.fits[name].calibration.dof, forecast.means[name], forecast.std(name), 200_000, random_state=rng
        )
        for name in "yz"
    )
    assert forecast.probability("y") == pytest.approx(np.mean((y > 3.8) & (y < 4.5)), abs=0.005)
    assert forecast.probability("gap") == pytest.approx(np.mean(y - z < 1), abs=0.01)
    assert forecast.violation(parse("y + z <= 9"), 0.95) == pytest.approx(np.quantile(y + z, 0.95) - 9, abs=0.03)


def test_a_part_adds_the_scatter_in_a_row_and_the_drift_of_the_machine():
    factors = FACTORS | {"a": FACTORS["a"] | {"std": 2}}
    table = runs(noise=0.01).assign(y=lambda t: t.y - np.sin(3 * t.b), s=0.3)
    model = of.fit(study(factors, y={"std_column": "s"}), table, surrogate=ResponseSurface(terms="linear"))
    mean, row, part = (model.forecast(np.array([[15, 0.5]]), of).std("y").item() for of in ("mean", "row", "part"))
    assert mean < row < 0.02
    assert part == pytest.approx(np.hypot(0.3, 2 / 5), rel=0.01)


def test_counts_are_whole_and_serve_as_objective_and_limit():
    table = runs(60).assign(vents=lambda t: np.rint(1 + 12 * (t.b - 0.4) ** 2))
    model = of.fit(study(vents={"kind": "count", "goal": "minimize"}), table)
    assert model.predict(table)["vents"].dtype == "int64"
    assert (model.predict(table)["vents"] == table.vents).mean() > 0.9
    assert (model.interval(table) % 1 == 0).all(axis=None)
    assert of.optimize(model, seed=0).best["vents"] == 1
    limited = of.fit(
        study(FACTORS | {"b": FACTORS["b"] | {"goal": "maximize"}}, vents={"kind": "count", "high": 2}), table
    )
    assert 0.6 < of.optimize(limited, seed=0).best["b"] < 0.4 + np.sqrt(1.5 / 12)


def test_class_probabilities_follow_the_true_odds_and_bound_the_search():
    table, points = runs(300), runs(200, seed=1)
    chance = stats.norm(0.6, 0.1).sf
    table["part"] = np.where(np.random.default_rng(5).random(300) < chance(table.b), "pass", "fail")
    factors = FACTORS | {"b": FACTORS["b"] | {"goal": "maximize"}}
    model = of.fit(study(factors, part={"kind": "class", "target": "pass"}), table, surrogate="kriging")
    assert np.abs(model.probabilities(points)["part=pass"] - chance(points.b)).mean() < 0.05
    assert model.predict({"a": 15, "b": [0.1, 0.9]})["part"].tolist() == ["pass", "fail"]
    assert 0.9 < chance(of.optimize(model, seed=0).best["b"]) < 0.999


def test_a_sharp_boundary_between_classes_is_not_trusted_too_far():
    factors, pushed = FACTORS | {"b": FACTORS["b"] | {"goal": "maximize"}}, []
    for seed in range(5):
        table = runs(60, seed=seed).assign(part=lambda t: np.where(t.b < 0.6, "pass", "fail"))
        pushed.append(
            of.optimize(of.fit(study(factors, part={"kind": "class", "target": "pass"}), table), seed=0).best["b"]
        )
    assert 0.45 < min(pushed) <= max(pushed) < 0.6


def test_three_classes_with_one_as_the_objective():
    table = runs(80).assign(
        fill=lambda t: pd.cut(t.b, [0, 0.35, 0.65, 1], labels=["short", "good", "flash"]).astype(str)
    )
    model = of.fit(study(fill={"kind": "class", "target": "good", "goal": "maximize"}), table, surrogate="kriging")
    assert model.validation.loc["fill", "accuracy"] > 0.85
    assert model.probabilities(table).sum(axis=1).tolist() == pytest.approx([1] * 80)
    assert 0.4 < of.optimize(model, seed=0).best["b"] < 0.6
