from dataclasses import replace

import pandas as pd
import pytest

import optiforge as of
from optiforge.surrogates import ResponseSurface


def formulas(**responses):
    return of.fit(of.Study.from_dict({"factors": {"x": {"low": 0, "high": 1}}, "responses": responses}))


def rivals(weight):
    return formulas(
        a={"formula": "x", "goal": "maximize", "desirable": [0, 1], "weight": weight},
        b={"formula": "x", "goal": "minimize", "desirable": [0, 1]},
    )


@pytest.mark.parametrize("weight", [1, 3, 0.25])
def test_weights_move_the_optimum_as_the_closed_form_says(weight):
    result, x = of.optimize(rivals(weight), seed=0), weight / (weight + 1)
    assert result.best["x"] == pytest.approx(x, abs=1e-4)
    assert result.desirability == pytest.approx(x**x * (1 - x) ** (1 - x))
    assert result.to_dict()["desirabilities"] == pytest.approx({"a": x, "b": 1 - x}, abs=1e-4)


def test_it_can_be_turned_off_and_on():
    assert len(of.optimize(rivals(1), desirability=False, seed=0).front) > 10
    plain = formulas(a={"formula": "x", "goal": "maximize"}, b={"formula": "x", "goal": "minimize"})
    assert of.optimize(plain, seed=0).desirability is None
    assert of.optimize(plain, desirability=True, seed=0).best["x"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("goal", [{"goal": "maximize"}, {"goal": "target", "target": 5}])
@pytest.mark.parametrize("formula", ["3 + 0 * x", "3 * sin(x)**2 + 3 * cos(x)**2"])
def test_a_goal_that_nothing_moves_leaves_the_choice_to_the_others(formula, goal):
    model = formulas(flat={"formula": formula} | goal, a={"formula": "(x - 0.3)**2", "goal": "minimize"})
    result = of.optimize(model, desirability=True, seed=0)
    assert result.best["x"] == pytest.approx(0.3, abs=1e-3) and result.desirabilities["flat"] == 1


def test_a_measured_goal_with_a_constant_model_is_named_as_the_weak_point():
    responses = {"a": {"goal": "minimize", "weight": 2}, "b": {"formula": "x", "goal": "maximize"}}
    study = of.Study(factors={"x": {"low": 0, "high": 5}}, responses=responses)
    runs = pd.DataFrame({"x": range(6), "a": [1, 2, 1, 2, 2, 1]})
    result = of.optimize(of.fit(study, runs, surrogate=ResponseSurface(terms="constant")), seed=0)
    assert result.best["x"] == pytest.approx(5) and result.uninformative == ("a",)


def test_a_narrow_desirable_range_is_found():
    model = formulas(a={"formula": "x", "goal": "target", "target": 0.31415, "desirable": [0.31414, 0.31417]})
    assert of.optimize(model, seed=0).desirability == pytest.approx(1, abs=1e-3)


def test_the_limits_around_a_target_are_its_anchors():
    width = {"formula": "19.695 + 0.1 * x", "goal": "target", "target": 19.7, "low": 19.68, "high": 19.72}
    model = formulas(width=width, cost={"formula": "x", "goal": "minimize", "desirable": [0, 0.1]})
    result = of.optimize(model, seed=0)
    assert result.desirabilities == pytest.approx({"width": 0.75, "cost": 1}, abs=1e-3)


def test_a_limit_out_of_reach_is_infeasible_and_no_bad_input():
    model = formulas(a={"formula": "x", "goal": "maximize", "low": 2}, b={"formula": "x", "goal": "minimize"})
    assert not of.optimize(model, desirability=True, seed=0).feasible


def test_goals_that_exclude_each_other_are_reported():
    model = formulas(
        a={"formula": "x", "goal": "maximize", "desirable": [0.6, 1]},
        b={"formula": "x", "goal": "minimize", "desirable": [0, 0.4]},
    )
    result = of.optimize(model, seed=0)
    assert result.desirability == 0
    assert "desirable in every goal" in result.notes[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"desirable": [0, 1]}, "need a goal"),
        ({"goal": "minimize", "desirable": [1, 0]}, "lower value first"),
        ({"goal": "target", "target": 2, "desirable": [0, 1]}, "between"),
        ({"goal": "minimize", "weight": 0}, "weight"),
    ],
)
def test_senseless_anchors_are_refused(keys, message):
    with pytest.raises(of.InputError, match=message):
        of.Response(**keys)


def test_the_tire_tread_compound_of_the_nist_handbook(reference_data):
    """Section 5.5.3.2.2 models the elongation as a plane, and gives D = 0.596 at (-0.10, 0.15, -1.0)."""
    runs = pd.read_csv(reference_data / "doe" / "tire_tread_nist.csv")
    responses = {
        "abrasion": {"goal": "maximize", "desirable": [120, 170]},
        "modulus": {"goal": "maximize", "desirable": [1000, 1300]},
        "elongation": {"goal": "target", "target": 500, "desirable": [400, 600]},
        "hardness": {"goal": "target", "target": 67.5, "desirable": [60, 75]},
    }
    factors = {name: {"low": -1, "high": 1} for name in ("x1", "x2", "x3")}
    study = of.Study.from_dict({"factors": factors, "responses": responses})
    quadratic, plane = (of.fit(study, runs, surrogate=ResponseSurface(terms=t)) for t in ("quadratic", "linear"))
    result = of.optimize(replace(quadratic, fits={**quadratic.fits, "elongation": plane.fits["elongation"]}), seed=0)
    assert result.desirability == pytest.approx(0.596, abs=0.003)
    assert result.best[:3].tolist() == pytest.approx([-0.10, 0.15, -1.0], abs=0.05)
    assert result.best[3:].tolist() == pytest.approx([136.4, 1571.05, 450.56, 69.26], rel=0.01)
