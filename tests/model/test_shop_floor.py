"""Models of synthetic plants whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import optiforge as of
from optiforge.cli import app

KEYS = {"factors": {name: {"low": 0, "high": 1} for name in "ab"}, "responses": {"y": {"goal": "maximize"}}}
STUDY = of.Study(**KEYS)
ENDS = np.array([[0, 0.5], [1, 0.5]])


def truth(X):
    return 8 + X[:, 0] + X[:, 1] ** 2


def plant(X, rng, *, shots=1, shift=0, **columns):
    y = np.repeat(truth(X) + shift + rng.normal(0, 0.05, len(X)), shots)
    y += rng.normal(0, 0.1, len(y)) * (shots > 1)
    return pd.DataFrame(np.repeat(X, shots, axis=0), columns=list("ab")).assign(y=y, **columns)


def fit(table):
    return of.fit(STUDY, table, surrogate="response-surface")


def test_shot_scatter_and_run_error_are_kept_apart_and_start_up_is_only_in_a_row():
    rng = np.random.default_rng(0)
    table = plant(rng.random((200, 2)), rng, shots=10)
    model = fit(table.assign(y=table.y + np.tile([1] + [0] * 9, 200)))
    noise = {source: one.variance.mean() ** 0.5 for source, one in model.fits["y"].production(ENDS)[1].items()}
    assert noise == pytest.approx({"shot to shot": 0.1, "run to run": 0.05}, rel=0.2)
    row, part = (model.forecast(ENDS, of).std("y") for of in ("row", "part"))
    assert row**2 - part**2 == pytest.approx([0.1, 0.1], rel=0.1)


def test_shot_scatter_follows_the_setting():
    rng = np.random.default_rng(0)
    table = plant(rng.random((60, 2)), rng, shots=10)
    model = fit(table.assign(y=table.y + table.a * rng.normal(0, 0.4, 600)))
    assert model.fits["y"].production(ENDS)[1]["shot to shot"].variance ** 0.5 == pytest.approx([0.1, 0.41], rel=0.35)


@pytest.mark.parametrize("source", ["block to block", "shifts over time"])
def test_a_shift_is_not_an_effect_and_stays_in_the_uncertainty(source):
    rng = np.random.default_rng(0)
    late, X = np.arange(60) >= 30, rng.random((60, 2))
    X[:, 0] = 0.8 * X[:, 0] + 0.2 * late  # a plain regression takes much of the shift for an effect of a
    model = fit(plant(X, rng, shift=late, **{"block": late} if source == "block to block" else {"order": range(60)}))
    assert np.diff(model.forecast(ENDS).means["y"]) == pytest.approx(1, abs=0.1)
    noise = model.fits["y"].production(ENDS)[1]
    assert (noise[source].variance[0], noise[source].dof) == pytest.approx((0.5, 1), rel=0.1)
    assert noise["run to run"].variance[0] < 0.1**2
    assert model.fits["y"].validation.rmse == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(("shots", "plot_std"), [(10, 0), (1, 0.3)])
def test_intervals_cover_the_mean_and_new_parts(shots, plot_std):
    covered = []
    for rng in map(np.random.default_rng, range(40)):
        X, plot, points = rng.random((32, 2)), np.arange(32) // 4, rng.random((100, 2))
        X[:, 0] = np.linspace(0, 1, 8)[plot] if plot_std else X[:, 0]
        columns = {"whole_plot": plot} if plot_std else {}
        model = fit(plant(X, rng, shots=shots, shift=rng.normal(0, plot_std, 8)[plot], **columns))
        parts = plant(points, rng, shots=shots, shift=rng.normal(0, plot_std, 100)).y[::shots]
        for of_what, values in {"mean": truth(points), "part": parts}.items():
            low, high = model.forecast(points, of_what).interval("y", 0.9)
            covered.append(np.mean((low < values) & (values < high)))
    mean, part = np.reshape(covered, (-1, 2)).mean(axis=0)
    assert mean > 0.85
    assert 0.85 < part < 0.96


def test_the_curvature_of_a_rarely_changed_factor_is_not_taken_for_shifts():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.repeat([0, 0.5, 1], 9), rng.random(27)])
    model = fit(plant(X, rng, shift=8 * X[:, 0] * (1 - X[:, 0]), order=range(27)))
    assert "hidden split plot" in model.notes[0]
    points = np.array([[0, 0.5], [0.5, 0.5], [1, 0.5]])
    assert model.forecast(points).means["y"] == pytest.approx(truth(points) + np.array([0, 2, 0]), abs=0.1)


@pytest.mark.parametrize(("shift", "swamped"), [(0.2, False), (2, True)])
def test_the_verdict_says_when_shifts_outweigh_the_settings(shift, swamped):
    rng, late = np.random.default_rng(0), np.arange(40) >= 20
    found = fit(plant(rng.random((40, 2)), rng, shift=shift * late, block=late)).fits["y"]
    assert (found.informative, "outweigh" in found.summary) == (True, swamped)


def test_noise_between_whole_plots_is_seldom_a_finding():
    findings, plot = 0, np.arange(48) // 8
    for rng in map(np.random.default_rng, range(20)):
        y = rng.normal(0, 1, 6)[plot] + rng.normal(0, 0.1, 48)
        table = pd.DataFrame({"a": plot / 5, "b": rng.random(48), "y": y, "whole_plot": plot})
        findings += fit(table).fits["y"].informative
    assert findings <= 3


def test_suggest_and_the_command_line_see_the_same_runs(tmp_path):
    rng = np.random.default_rng(0)
    table = plant(rng.random((12, 2)), rng, shots=6)
    table.loc[40, "y"] = np.nan
    clean = of.suggest(STUDY, table, seed=0)
    table.loc[40, "y"] = 0.002
    pd.testing.assert_frame_equal(of.suggest(STUDY, table, seed=0), clean)

    table.to_csv(tmp_path / "runs.csv", index=False)
    text = 'data = "runs.csv"\nfactors = {a = {low = 0, high = 1}, b = {low = 0, high = 1}}\n[responses.y]'
    (path := tmp_path / "study.toml").write_text(text)
    [found] = json.loads(CliRunner().invoke(app, ["fit", str(path), "--json"]).stdout)["set_aside"]
    assert (found["response"], found["row"], found["value"]) == ("y", 42, 0.002)
    assert found["reason"] in CliRunner().invoke(app, ["fit", str(path)]).stdout


def test_after_a_single_step_intervals_cover_runs_at_yet_another_level():
    covered = []
    for rng in map(np.random.default_rng, range(40)):
        late, points = np.arange(40) >= rng.integers(10, 30), rng.random((100, 2))
        model = fit(plant(rng.random((40, 2)), rng, shift=rng.normal(0, 2, 2)[1 * late], order=range(40)))
        low, high = model.forecast(points).interval("y", 0.9)
        covered.append(plant(points, rng, shift=rng.normal(0, 2, 100)).y.between(low, high).mean())
    assert 0.85 < np.mean(covered) < 0.97
