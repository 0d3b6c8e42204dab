import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import nct, norm

import optiforge as of
from benchmarks.plants import PLANTS
from optiforge.cli import main
from optiforge.search.limits import limits_of
from optiforge.search.margins import Margins, margins
from optiforge.search.yields import Promise, predicted

Z = norm.ppf(0.9)
UNIT = {"low": 0, "high": 1}


def exact(factors, responses, constraints=()):
    return of.fit(of.Study.from_dict({"factors": factors, "responses": responses, "constraints": constraints}))


def noisy_plane():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 30))
    return pd.DataFrame({"a": a, "b": b, "y": a + b + rng.normal(0, 0.03, 30)})


def test_the_window_under_a_plane_is_the_closed_form():
    """The largest box under a + 2b <= c gives each term half of c."""
    model = exact({"a": UNIT | {"std": 0.03}, "b": UNIT | {"std": 0.02}}, {"y": {"formula": "a + 2*b", "high": 1}})
    window, room = of.process_window(model, seed=0), 1 - Z * 0.05
    assert window.ranges.to_numpy() == pytest.approx(np.array([[0, room / 2], [0, room / 4]]), abs=0.008)
    a, b = window.ranges["high"]
    assert window.worst_yield == pytest.approx(norm.cdf((1 - a - 2 * b) / 0.05))
    assert 0.9 <= window.worst_yield < 0.92
    assert window.limits["cpk"].item() == pytest.approx((1 - window.recipe["y"]) / 0.15)
    assert window.variation.iloc[0].to_dict() == pytest.approx({"holding a": 0.36, "holding b": 0.64})


def test_the_square_in_a_circle_and_a_factor_that_does_nothing():
    wide = {"low": -2, "high": 2}
    model = exact({"a": wide, "b": wide, "idle": wide}, {"r": {"formula": "a^2 + b^2", "high": 2}})
    window = of.process_window(model, seed=0)
    assert window.ranges.to_numpy() == pytest.approx(np.array([[-1, 1], [-1, 1], [-2, 2]]), abs=0.03)
    assert window.worst_yield == 1


def test_a_fault_inside_the_box_is_seen_although_its_corners_are_good():
    model = exact({"a": UNIT, "b": UNIT}, {"y": {"formula": "(a - 0.3)^2 + (b - 0.5)^2", "low": 0.01}})
    assert of.process_window(model, seed=0).ranges.to_numpy() == pytest.approx(np.array([[0.4, 1], [0, 1]]), abs=0.015)


def test_steps_levels_categories_and_constraints():
    factors = {"T": {"low": 0, "high": 20, "step": 1}, "n": {"levels": [1, 2, 5, 10]}, "m": {"levels": ["A", "B"]}}
    model = exact(factors, {"y": {"formula": 'T + n + 6 * (m == "A")', "low": 4, "high": 16}}, ["T <= 9"])
    window = of.process_window(model, seed=0)
    largest = [{"low": [3, 1, "B"], "high": [9, 5, "B"]}, {"low": [2, 2, "B"], "high": [9, 5, "B"]}]
    assert window.ranges.to_dict("list") in largest  # the two are within 4 % in size
    assert json.loads(json.dumps(window.to_dict()))["ranges"]["m"] == {"low": "B", "high": "B"}


@pytest.mark.parametrize(
    ("response", "truth"),
    [
        ({"formula": "abs(a - 0.5)", "high": 0.15}, lambda a: norm.cdf(0.65, a, 0.1) - norm.cdf(0.35, a, 0.1)),
        (
            {"formula": "exp(3*a)", "low": 2, "high": 6},
            lambda a: np.diff(norm.cdf(np.log([[2], [6]]) / 3, a, 0.1), axis=0)[0],
        ),
    ],
)
def test_the_yield_through_a_curved_formula_is_exact(response, truth):
    model, a = exact({"a": UNIT | {"std": 0.1}}, {"y": response}), np.linspace(0.2, 0.8, 7)
    found = norm.cdf(predicted(margins(model, limits_of(model.study), a[:, None])))
    assert found == pytest.approx(truth(a), abs=2e-3)


@pytest.mark.parametrize(
    ("formula", "high", "function"),
    [("a^2 + b^2 + c^2", 0.2, lambda x: (x**2).sum(axis=-1)), ("max(a, b)", 0, lambda x: x[..., :2].max(axis=-1))],
)
def test_the_promise_holds_where_loose_factors_meet_a_curved_limit(formula, high, function):
    loose = {"low": -1, "high": 1, "std": 0.12}
    window = of.process_window(exact(dict.fromkeys("abc", loose), {"y": {"formula": formula, "high": high}}), seed=0)
    corners = np.array(list(product(*window.ends.T)))
    parts = function(corners + np.random.default_rng(0).normal(0, 0.12, (200_000, 1, 3)))
    assert 0.9 <= window.worst_yield <= (parts <= high).mean(axis=0).min() < 0.93


def test_scatter_that_a_model_took_for_signal_is_allowed_for():
    """Runs that are fitted exactly, and yet predicted badly when held out, do not prove that parts are alike."""
    study = of.Study.from_dict({"factors": {"a": UNIT}, "responses": {"y": {"high": 1.4}}})
    model = of.fit(study, noisy_plane()[["a", "y"]], surrogate="response-surface", seed=0)
    fit, X = model.fits["y"], np.array([[0.5]])
    overfitted = replace(model, fits={"y": replace(fit, predictor=replace(fit.predictor, noise=0.0))})
    honest, found = (margins(one, limits_of(study), X) for one in (model, overfitted))
    promise = Promise(0.95, 0)
    assert not honest.masked.any()
    assert 0 < promise.score(found, X) < promise.score(replace(found, masked=0 * found.masked), X) / 2


def test_the_expected_yield_is_the_chance_that_optimize_works_with():
    study = of.Study.from_dict({"factors": {"a": UNIT, "b": UNIT}, "responses": {"y": {"low": 0.95, "high": 1.05}}})
    model = of.fit(study, noisy_plane(), surrogate="response-surface", seed=0)
    window = of.process_window(model, min_yield=0.99, seed=0)
    chance = model.forecast(window.X, of="part").probability("y").item()
    assert window.yields[0] == pytest.approx(chance) == window.limits["yield"].item()


def test_bounds_far_wider_than_the_runs_do_not_shrink_the_window():
    study = of.Study.from_dict({"factors": {"a": {"low": -50, "high": 50}, "b": UNIT}, "responses": {"y": {"high": 1}}})
    window = of.process_window(of.fit(study, noisy_plane(), surrogate="response-surface", seed=0), seed=0)
    assert np.ptp(window.ends, axis=0).prod() > 0.18  # the true one has 0.23
    assert window.ends.sum(axis=1)[1] < 1 - Z * 0.03


def test_the_window_ends_at_the_last_run_that_finished():
    study = of.Study.from_dict({"factors": {"a": UNIT, "b": UNIT}, "responses": {"y": {"high": 3}}})
    runs = noisy_plane()
    model = of.fit(
        study, runs.assign(status=np.where(runs["a"] < 0.7, "ok", "failed")), surrogate="response-surface", seed=0
    )
    assert 0.5 < of.process_window(model, seed=0).ranges.loc["a", "high"] < 0.7


@pytest.mark.parametrize("y", [1.0, noisy_plane()["y"]])
def test_a_limit_that_never_holds_gives_a_window_that_promises_nothing(y):
    study = of.Study.from_dict({"factors": {"a": UNIT, "b": UNIT}, "responses": {"y": {"low": 100}}})
    window = of.process_window(of.fit(study, noisy_plane().assign(y=y), surrogate="response-surface"), seed=0)
    assert window.worst_yield == 0 and np.isfinite(window.ends).all()


def test_a_factor_without_room_is_named():
    model = exact({"a": UNIT | {"step": 0.5}, "b": UNIT}, {"y": {"formula": "a", "high": 0.1}})
    assert "Keep a at the recipe" in str(of.process_window(model, seed=0))


def test_the_command_writes_confirmation_runs_that_read_back_and_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = "[factors]\na = { low = 0, high = 1 }\nb = { low = 0, high = 1 }\n[responses]\ny = { high = 1 }"
    Path("study.toml").write_text(keys, encoding="utf-8")
    noisy_plane().to_csv("runs.csv", index=False)

    def status(table):
        with pytest.raises(SystemExit) as stop:
            main(["window", "study.toml", table, "--surrogate", "response-surface", "--confirm", "confirm.csv"])
        return stop.value.code

    assert status("runs.csv") == 0
    filled = pd.read_csv("confirm.csv").assign(y=lambda plan: plan["a"] + plan["b"])
    filled.to_csv("confirm.csv", index=False)
    assert status("runs.csv") == 2
    model = of.fit(of.Study.from_file("study.toml"), "confirm.csv", surrogate="response-surface")
    assert model.X.tolist() == filled[["a", "b"]].to_numpy().tolist()


def test_at_one_setting_the_promise_is_the_normal_tolerance_bound():
    n, k = 15, nct.ppf(0.95, 14, Z * np.sqrt(15)) / np.sqrt(15)  # 2.068 in the tables
    unit, dof = np.ones((1, 1, 1)), np.array([n - 1.0])
    found = Margins(
        np.array([[-1e9]]), np.array([[k]]), unit / np.sqrt(n), unit, 0 * unit, dof[None], dof, dof, ["noise"]
    )
    assert np.mean([Promise(0.95, seed).score(found, np.zeros((1, 1))) for seed in range(5)]) == pytest.approx(
        Z, abs=0.03
    )


def test_the_promise_holds_on_a_known_process_and_grows_to_the_true_window():
    plant = PLANTS["plane, 2 factors, 20 runs"]
    windows = [
        of.process_window(of.fit(plant.study, plant.trial(seed, runs), surrogate="response-surface"), seed=seed)
        for seed, runs in [*product(range(3), [20]), (0, 3000)]
    ]
    assert all(plant.worst_yield(*window.ends) >= window.worst_yield >= 0.9 for window in windows)
    room = 2 * (0.8 - Z * 0.15)  # for the two terms together, and each gets half
    assert np.prod(np.ptp(windows[-1].ends, axis=0)) > 0.88 * room**2 / 2


def test_an_unreachable_yield_is_said_with_the_best_window():
    model = exact({"a": UNIT | {"std": 0.1}}, {"y": {"formula": "a", "low": 0.5, "high": 0.7}})
    window = of.process_window(model, seed=0)
    low, high = window.ranges.loc["a"]
    assert not window.reached and "No window reaches a yield of 90 %" in str(window)
    assert window.recipe["a"] == pytest.approx(0.6, abs=0.005) and high - low > 0.05
    assert window.recipe_yield == pytest.approx(0.6827, abs=1e-3)
    assert window.worst_yield == pytest.approx(min(norm.cdf(0.7, x, 0.1) - norm.cdf(0.5, x, 0.1) for x in (low, high)))


def test_nothing_is_promised_beyond_the_runs():
    study = of.Study.from_dict({"factors": {"a": {"low": 0, "high": 10}}, "responses": {"y": {"high": 100}}})
    a = np.linspace(2, 5, 12)
    model = of.fit(study, pd.DataFrame({"a": a, "y": a + np.random.default_rng(0).normal(0, 0.1, 12)}))
    assert of.process_window(model, seed=0).ranges.loc["a"].tolist() == pytest.approx([1.7, 5.3], abs=0.011)


def test_a_window_for_a_class_keeps_clear_of_the_bad_parts():
    study = of.Study.from_dict({"factors": {"a": UNIT}, "responses": {"part": {"kind": "class", "target": "ok"}}})
    a = np.linspace(0, 1, 300)
    good = np.random.default_rng(0).random(300) < norm.cdf((0.6 - a) / 0.05)
    window = of.process_window(of.fit(study, pd.DataFrame({"a": a, "part": np.where(good, "ok", "flash")})), seed=0)
    assert window.reached and 0.35 < window.ranges.loc["a", "high"] < 0.6 - Z * 0.05


def test_twenty_good_parts_promise_no_more_than_the_binomial_bound():
    study = of.Study.from_dict({"factors": {"a": UNIT}, "responses": {"part": {"kind": "class", "target": "ok"}}})
    window = of.process_window(of.fit(study, pd.DataFrame({"a": np.linspace(0, 1, 20), "part": "ok"})), seed=0)
    assert not window.reached and 0.75 < window.recipe_yield < 0.05 ** (1 / 20)


def test_confirmation_runs_hold_the_recipe_and_the_corner_at_each_limit():
    model = exact({"a": UNIT | {"std": 0.02}, "b": UNIT}, {"y": {"formula": "a - b", "low": -0.3, "high": 0.3}})
    window = of.process_window(model, seed=0)
    plan, (low, high) = window.confirmation_runs(), window.ends
    settings = list(map(tuple, plan[["a", "b"]].to_numpy()))
    assert {(low[0], high[1]), (high[0], low[1])} <= set(settings)
    assert settings.count(tuple(window.X[0])) == 3 == (plan["purpose"] == "recipe").sum()
    assert str(of.process_window(model, seed=0)) == str(window)


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ({}, {}, "needs a specification"),
        ({"low": 0}, {"min_yield": 95}, "0.99 for 99 %"),
        ({"low": 0}, {"confidence": 1}, "confidence"),
    ],
)
def test_a_senseless_request_is_refused(response, options, message):
    with pytest.raises(of.InputError, match=message):
        of.process_window(exact({"a": UNIT}, {"y": {"formula": "a"} | response}), **options)


def test_a_capable_process_gets_a_window_from_a_trial_in_two_blocks():
    factors = {name: {"low": -1, "high": 1} for name in "abc"}
    study = of.Study.from_dict({"factors": factors, "responses": {"y": {"low": -1, "high": 1}}})
    runs, rng = of.design(study, "central-composite", blocks=2, seed=1), np.random.default_rng(1)
    runs["y"] = runs["a"] + runs["b"] / 2 + rng.normal(0, 0.1, len(runs)) + rng.normal(0, 0.1, 3)[runs["block"]]
    window = of.process_window(of.fit(study, runs, seed=0), seed=0)
    farthest = np.abs(window.ends @ [1, 0.5, 0]).max()
    assert norm.cdf((1 - farthest) / np.hypot(0.1, 0.1)) >= window.worst_yield >= 0.9
    assert "too little of one source of variation (block to block)" in str(window)
