import json
import random

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize

import optiforge as of

UNIT = {"low": 0, "high": 1}


def fitted(factors, responses, runs=None, **keys):
    study = of.Study.from_dict({"factors": factors, "responses": responses, **keys})
    return of.fit(study, None if runs is None else pd.DataFrame(runs), seed=0)


def lowest(**formulas):
    return {name: {"formula": formula, "goal": "minimize"} for name, formula in formulas.items()}


def noisy_line(x_keys, y_keys, **keys):
    """Synthetic runs of y = 10 x with a scatter of 0.3."""
    x = np.linspace(0, 1, 60)
    runs = {"x": x, "y": 10 * x + np.random.default_rng(1).normal(0, 0.3, len(x))}
    return fitted({"x": UNIT | x_keys}, {"y": y_keys}, runs, **keys)


def test_zdt1_with_30_factors():
    g = "1 + 9 / 29 * (" + " + ".join(f"x{j}" for j in range(1, 30)) + ")"
    responses = {"g": {"formula": g}, **lowest(f1="x0", f2="g * (1 - sqrt(x0 / g))")}
    front = of.optimize(fitted({f"x{j}": UNIT for j in range(30)}, responses), seed=0).front
    assert (front.f2 - (1 - np.sqrt(front.f1))).max() < 0.01
    assert np.diff([-1e-9, *front.f1, 1 + 1e-9]).min() > 0 and np.diff([0, *front.f1, 1]).max() < 0.04
    assert (np.diff(front.f2) < 0).all()


@pytest.mark.parametrize("count", [3, 5])
def test_dtlz2(count):
    radius = "(1 + " + " + ".join(f"(x{j} - 0.5)^2" for j in range(count - 1, count + 9)) + ")"
    cosines = [f"cos(x{j} * pi / 2)" for j in range(count - 1)]
    sines = [f"sin(x{j} * pi / 2)" for j in range(count - 1)] + ["1"]
    responses = lowest(**{f"f{m}": " * ".join([radius, *cosines[:m], sines[m]]) for m in range(count)})
    result = of.optimize(fitted({f"x{j}": UNIT for j in range(count + 9)}, responses), seed=0)
    F = result.front[list(responses)].to_numpy()
    assert np.linalg.norm(F, axis=1).mean() < 1.015
    sphere = np.abs(np.random.default_rng(0).normal(size=(500, count)))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    assert np.linalg.norm(sphere[:, None] - F, axis=2).min(axis=1).mean() < {3: 0.06, 5: 0.2}[count]


def test_the_front_of_debs_constr_problem_follows_its_constraint():
    factors = {"a": {"low": 0.1, "high": 1}, "b": {"low": 0, "high": 5}}
    model = fitted(factors, lowest(f1="a", f2="(1 + b) / a"), constraints=["b + 9 * a >= 6", "9 * a - b >= 1"])
    front = of.optimize(model, seed=0).front
    gap = front.f2 / (np.maximum(7 - 9 * front.f1, 1) / front.f1) - 1
    assert gap.min() > -1e-9 and gap.mean() < 0.01
    assert [front.f1.min(), front.f1.max()] == pytest.approx([7 / 18, 1], abs=0.01)


def test_the_compromise_is_polished_and_lies_on_the_front():
    responses = lowest(f="a + (b - 0.3)^2", g="100 * ((1 - a)^2 + (b - 0.3)^2)")
    result = of.optimize(fitted({"a": UNIT, "b": UNIT}, responses), seed=0)
    a = np.linspace(0, 1, 10001)
    assert result.best.a == pytest.approx(a[np.hypot(a, (1 - a) ** 2).argmin()], abs=0.01)
    assert result.best.b == pytest.approx(0.3, abs=1e-6)
    assert result.front.loc[result.chosen, "f"] == result.best.f


def test_objectives_that_agree_give_one_setting():
    result = of.optimize(fitted({"a": UNIT, "b": UNIT}, lowest(f="(a - 0.3)^2", g="(b - 0.6)^2")), seed=0)
    assert result.front[["a", "b"]].to_numpy() == pytest.approx(np.array([[0.3, 0.6]]), abs=1e-3)


def test_a_known_front_through_fitted_surrogates():
    a, b = np.random.default_rng(0).uniform(-1, 2, (2, 40))
    runs = {"a": a, "b": b, "near": a**2 + b**2, "far": -((a - 1) ** 2) - (b - 1) ** 2}
    side = {"low": -1, "high": 2}
    responses = {"near": {"goal": "minimize"}, "far": {"goal": "maximize"}}
    result = of.optimize(fitted({"a": side, "b": side}, responses, runs, deterministic=True), seed=0)
    assert np.allclose(np.sqrt(result.front[["near", "far"]].abs()).sum(axis=1), np.sqrt(2), atol=0.03)
    assert [result.best.a, result.best.b] == pytest.approx([0.5, 0.5], abs=0.08)


def test_shrinkage_front_is_that_of_the_whole_grid(shrinkage_model):
    result = of.optimize(shrinkage_model, seed=0)
    grid = np.mgrid[84:115, 20:81, 10:51].reshape(3, -1).T.astype(float)
    least = pd.Series(shrinkage_model.forecast(grid).values["shrinkage"]).groupby(grid[:, 1]).min()
    assert len(result.front) > 50
    assert result.front.shrinkage.to_numpy() == pytest.approx(least[result.front.P_hold].to_numpy(), abs=0.003)
    assert result.interval.low.width < result.best.width < result.interval.high.width
    assert "cross-validated error" in str(result) and "nearest run" in str(result)


def test_constraints_hold_after_rounding_and_predictions_are_those_of_the_rounded_setting():
    model = noisy_line({"step": 0.1}, {"goal": "maximize"}, constraints=["x <= 0.68"])
    best = of.optimize(model, seed=0).best
    assert best.x == 0.6
    assert best.y == pytest.approx(model.predict({"x": 0.6}).y.item())


@pytest.mark.parametrize(("y_keys", "constraints"), [({"low": 5}, []), ({}, ["2 * y >= 10"])])
def test_the_recommendation_keeps_clear_of_a_limit(y_keys, constraints):
    model = noisy_line({"goal": "minimize"}, y_keys, constraints=constraints)
    even, safe, safer = (of.optimize(model, probability=p, seed=0).best for p in (0.5, 0.95, 0.999))
    assert even.y == pytest.approx(5, abs=0.02)
    assert safe.y == pytest.approx(model.interval({"x": safe.x}, 0.9).y_high.item() - safe.y + 5, abs=0.03)
    assert 0.535 < safe.x < 0.57 < safer.x


def test_two_limits_are_met_jointly():
    model = noisy_line({"goal": "minimize"}, {"low": 5, "high": 6.3})
    result = of.optimize(model, probability=0.9, seed=0)
    assert model.forecast(result.X, of="part").probability("y").item() == pytest.approx(0.9, abs=1e-4)


def test_limits_that_nothing_meets_give_the_closest_setting():
    result = of.optimize(noisy_line({"goal": "minimize"}, {"low": 500}), seed=0)
    assert not result.feasible and result.best.x == pytest.approx(1, abs=1e-3)
    assert result.limits.missed_by["y >= 500"] == pytest.approx(490.5, abs=0.5)
    assert "y >= 500 by 49" in result.notes[0] and "Recommended" not in str(result)


def test_factor_constraints_that_nothing_meets_are_named():
    result = of.optimize(fitted({"x": UNIT}, lowest(f="x", g="-x"), constraints=["x >= 3"]), seed=0)
    assert not result.feasible and result.limits.missed_by["x >= 3"] == pytest.approx(2)


def test_an_exact_formula_may_sit_on_its_limit():
    responses = {"area": {"formula": "a * b", "low": 0.25, "high": 0.9}, **lowest(edge="a + b")}
    result = of.optimize(fitted({"a": UNIT, "b": UNIT}, responses), seed=0)
    assert result.feasible and result.best.edge == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("low", "high", "feasible"), [(1, 7, True), (3.9, 4.1, False)])
def test_limits_alone_give_the_likeliest_setting(low, high, feasible):
    result = of.optimize(noisy_line({}, {"low": low, "high": high}), seed=0)
    assert result.feasible == feasible and result.best.y == pytest.approx(4, abs=0.1)


def test_a_target_prefers_the_setting_that_is_robust():
    factors = {"x": {"low": -1, "high": 3, "std": 0.02}}
    model = fitted(factors, {"y": {"formula": "max(-10 * x, x)", "goal": "target", "target": 2}})
    assert of.optimize(model, seed=0).best.x == pytest.approx(2, abs=0.01)


def test_counts_and_classes():
    x = np.linspace(0, 1, 60)
    runs = {"x": x, "vents": np.rint(8 * x), "fill": np.where(x > 0.5, "full", "short")}
    vents, fill = {"kind": "count", "goal": "minimize"}, {"kind": "class", "target": "full"}
    result = of.optimize(fitted({"x": UNIT}, {"vents": vents, "fill": fill}, runs), probability=0.8, seed=0)
    assert 0.5 < result.best.x < 0.75 and result.best.fill == "full" and result.best.vents % 1 == 0
    for goal, label in (("maximize", "full"), ("minimize", "short")):
        assert of.optimize(fitted({"x": UNIT}, {"fill": fill | {"goal": goal}}, runs), seed=0).best.fill == label


def test_a_count_can_be_limited_to_none():
    x = np.linspace(0, 1, 60)
    runs = {"x": x, "voids": np.rint(np.maximum(10 * x - 5, 0))}
    result = of.optimize(
        fitted({"x": UNIT | {"goal": "maximize"}}, {"voids": {"kind": "count", "high": 0}}, runs), seed=0
    )
    assert result.feasible and result.best.voids == 0 and 0.3 < result.best.x < 0.55
    assert 0.95 <= result.limits.chance.item() < 0.97  # the chance jumps where the model is made of trees


def test_a_model_no_better_than_the_mean_is_no_finding():
    x = np.repeat(np.linspace(0, 1, 10), 2)
    runs = {"x": x, "y": np.tile([1, -1], 10) * np.random.default_rng(0).uniform(0.9, 1.1, 20)}
    result = of.optimize(fitted({"x": UNIT}, {"y": {}, **lowest(cost="2 * y")}, runs), seed=0)
    assert not result.informative and not result.to_dict()["informative"]
    assert str(result).startswith("The model of y is no better than the mean")
    assert of.optimize(fitted({"x": UNIT | {"goal": "minimize"}}, {"y": {}}, runs), seed=0).informative


def test_a_setting_beyond_the_runs_is_flagged():
    result = of.optimize(noisy_line({"high": 2}, {"goal": "maximize"}), seed=0)
    assert result.extrapolated and result.front.extrapolated.all()
    assert result.distance == pytest.approx((result.best.x - 1) / 2)


def test_undefined_regions_are_left_out():
    side = {"x": {"low": -50, "high": 1}}
    assert of.optimize(fitted(side, lowest(f="x * log(x)")), seed=0).best.x == pytest.approx(1 / np.e, abs=1e-5)
    front = of.optimize(fitted(side, lowest(f="x", g="-sqrt(x)")), seed=0).front
    assert front.x.min() >= 0 and len(front) > 50
    with pytest.raises(of.InputError, match="can be computed"):
        of.optimize(fitted(side, lowest(f="sqrt(x - 2)")), seed=0)


def test_names_stay_as_they_are():
    factors = {"Melt temp (°C)": UNIT, "distance": {"levels": ["=1+1", "<b>", "NA"]}}
    formula = '(`Melt temp (°C)` - 0.25)^2 - (distance == "NA")'
    result = of.optimize(fitted(factors, lowest(**{"[red]": formula}) | {"void": {"formula": "log(-1)"}}), seed=0)
    best = json.loads(json.dumps(result.to_dict(), allow_nan=False))["best"]
    assert best == pytest.approx({"Melt temp (°C)": 0.25, "distance": "NA", "[red]": -1, "void": None}, abs=1e-6)
    assert result.settings == {"Melt temp (°C)": "0.25", "distance": "NA"}


def test_the_same_seed_gives_the_same_result_and_leaves_global_state():
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    model = fitted({"a": UNIT, "b": UNIT}, lowest(f="a + b^2", g="1 - a^2"))
    first, again, other = (of.optimize(model, seed=seed).to_dict() for seed in (3, 3, 4))
    assert first == again != other
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2])


def test_bad_requests(shrinkage_model):
    with pytest.raises(of.InputError, match="nothing to optimize"):
        of.optimize(fitted({"x": UNIT}, {"y": {"formula": "x"}}))
    with pytest.raises(of.InputError, match="got 95"):
        of.optimize(shrinkage_model, probability=95)
    with pytest.raises(of.InputError, match="nothing feasible"):
        of.as_pymoo(shrinkage_model).decode(None)


def test_a_plain_ga_solves_a_mixed_problem():
    factors = {"n": {"low": 0, "high": 9, "step": 1}, "resin": {"levels": ["PA6", "POM", "PP"]}}
    responses = {"gain": {"formula": 'n + 5 * (resin == "POM")', "goal": "maximize"}}
    problem = of.as_pymoo(fitted(factors, responses, constraints=["n <= 6.9"]))
    res = minimize(problem, GA(pop_size=30), ("n_gen", 10), seed=0)
    assert problem.decode(res.X).drop_duplicates().to_dict("records") == [{"n": 6, "resin": "POM"}]
    assert res.F.min() == -11


def test_a_plain_nsga2_gives_the_predictions_of_the_decoded_settings(shrinkage_model):
    problem = of.as_pymoo(shrinkage_model)
    res = minimize(problem, NSGA2(pop_size=20), ("n_gen", 5), seed=0)
    table = problem.decode(res.X)
    assert np.allclose(res.F, np.column_stack([shrinkage_model.predict(table).shrinkage, table.P_hold]))


def plane(**columns):
    """Synthetic runs of y = a + 2 b with a scatter of 0.02."""
    a, b = np.mgrid[0:1:4j, 0:1:4j].reshape(2, -1)
    return {"a": a, "b": b, "y": a + 2 * b + np.random.default_rng(0).normal(0, 0.02, 16), **columns}


@pytest.mark.parametrize(("factor", "value"), [(UNIT, 0.37), ({"levels": list("ABCDEFG")}, "E")])
@pytest.mark.parametrize("a_keys", [{}, {"goal": "maximize"}])
def test_a_factor_that_never_varied_keeps_its_value(factor, value, a_keys):
    model = fitted({"a": UNIT | a_keys, "b": UNIT, "c": factor}, {"y": {"goal": "minimize"}}, plane(c=value))
    result = of.optimize(model, seed=0)
    assert set(result.front.c) == {value} and not result.extrapolated
    assert "c is the same in every run" in str(result)


def test_a_factor_that_never_varied_moves_if_a_constraint_needs_it():
    factors = dict.fromkeys("abc", UNIT)
    result = of.optimize(fitted(factors, {"y": {"goal": "minimize"}}, plane(c=0.2), constraints=["c >= 0.8"]), seed=0)
    assert result.feasible and result.title == "Recommended setting, beyond the runs"


def test_a_limit_on_a_constant_response_claims_no_chance_and_voids_nothing():
    def result(**limit):
        responses = {"y": {"goal": "minimize"}, "flash": limit}
        return of.optimize(fitted({"a": UNIT, "b": UNIT}, responses, plane(flash=0.0)), seed=0)

    met = result(high=0.1)
    assert met.informative and met.limits.chance.isna().all()
    assert "do not show what moves flash" in met.notes[0]
    assert not result(low=0.1).informative


def test_a_constraint_has_the_chance_of_the_same_specification():
    model = noisy_line({"goal": "minimize"}, {"low": 5}, constraints=["2 * y >= 9.6", "y <= 90"])
    result = of.optimize(model, probability=0.8, seed=0)
    same = noisy_line({}, {"low": 4.8}).forecast(result.X, of="part").probability("y").item()
    assert result.limits.chance.tolist() == pytest.approx([0.8, same, 1], abs=1e-3)


@pytest.mark.parametrize(("target", "missed"), [(4, False), (50, True)])
def test_a_target_out_of_reach_is_named(target, missed):
    result = of.optimize(noisy_line({}, {"goal": "target", "target": target}), seed=0)
    assert (f"y misses its target of {target}" in str(result)) == missed


def test_a_derived_response_shows_the_error_that_it_rests_on(shrinkage_model):
    errors = of.optimize(shrinkage_model, seed=0).predictions["cross-validated error"]
    assert errors["shrinkage"] == f"{errors['width']} in width"


def test_the_search_keeps_away_from_where_runs_failed_but_not_from_a_stray_failure():
    study = of.Study(factors={n: {"low": 0, "high": 1} for n in "ab"}, responses={"y": {"goal": "minimize"}})
    runs = of.design(study, "full-factorial", levels=6, seed=0)
    runs["y"] = (runs.a - 0.5) ** 2 + (runs.b - 0.5) ** 2
    hole = of.fit(study, runs.assign(status=np.where(runs.y < 0.03, "failed", "done")))
    result = of.optimize(hole, seed=0)
    assert result.feasible
    assert 0.03 < result.best["y"] < 0.2
    assert hole.support({"a": 0.5, "b": 0.5})["reason"].item() == "runs like it failed"
    stray = runs.assign(status=np.where(np.isclose(runs.a, 0.2) & np.isclose(runs.b, 0.6), "failed", "done"))
    assert of.optimize(of.fit(study, stray), seed=0).best["y"] < 0.001


def test_variation_is_named_where_it_is_why_a_limit_is_missed():
    def warnings(x_keys, y_keys):
        return " ".join(of.optimize(noisy_line(x_keys, y_keys), seed=0).warnings)

    assert "vary too much for y >= 4.9 and <= 5.1" in (tight := warnings({}, {"low": 4.9, "high": 5.1}))
    assert "largest source is run to run" in tight
    assert "largest source is holding x" in warnings({"std": 0.1}, {"low": 4, "high": 6})
    assert "The predicted value meets y >= 9.8" in warnings({}, {"low": 9.8})
    assert "largest source" not in warnings({}, {"low": 20, "high": 30})


def test_responses_without_a_say_change_nothing_and_are_still_predicted():
    x = np.linspace(0, 1, 12)
    runs = {"x": x, "y": (x - 0.3) ** 2, "other": 2 * x}
    responses = {"y": {}, "other": {}, "twice": {"formula": "2 * other"}, **lowest(area="pi * y")}
    best = of.optimize(fitted({"x": UNIT}, responses, runs), seed=0).best
    assert best[["x", "twice"]].tolist() == pytest.approx([0.3, 1.2], abs=0.01)


def test_a_class_that_every_run_had_is_said_to_need_more_runs():
    """The rule of three leaves 12 good parts room for a quarter of scrap."""
    responses = {"y": {"goal": "minimize"}, "look": {"kind": "class", "target": "pass"}}
    study = of.Study(factors={"a": {"low": 0, "high": 1}}, responses=responses)
    a = np.linspace(0, 1, 12)
    result = of.optimize(of.fit(study, {"a": a, "y": (a - 0.3) ** 2, "look": "pass"}, seed=0), seed=0)
    assert result.informative and not result.feasible
    assert "too few to show a chance of 95 %" in str(result)
    assert result.best["a"] == pytest.approx(0.3, abs=0.01)
