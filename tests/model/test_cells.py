"""Synthetic replicated designs, against the analysis of variance."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optiforge as of

DESIGNS = {
    "two materials": ({"a": list("AB")}, 8),
    "one way": ({"a": list("ABC")}, 10),
    "2 x 3": ({"a": list("AB"), "b": list("XYZ")}, 4),
    "2^2": ({"a": [1, 2], "b": [10, 20]}, 4),
    "3 x 3": ({"a": list("ABC"), "b": [1, 2, 4]}, 3),
}


def replicated(levels, repeats, effect, seed=0, **limits):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    table = pd.concat([cells.assign(y=effect * rng.permutation(len(cells)) ** 2.0)] * repeats, ignore_index=True)
    study = of.Study(factors={name: {"levels": values} for name, values in levels.items()}, responses={"y": limits})
    return study, table.assign(y=table.y + rng.normal(size=len(table))).sample(frac=1, random_state=seed), cells


@pytest.mark.parametrize("lost", [0, 3])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_complete_design_gives_the_means_and_intervals_of_an_anova(design, lost):
    study, table, cells = replicated(*DESIGNS[design], effect=30)
    table = table.drop(index=len(cells) * np.arange(lost)[: DESIGNS[design][1] - 1])
    model, groups = of.fit(study, table), table.groupby(list(cells))["y"]
    dof = len(table) - len(cells)
    noise = np.sqrt(np.square(table.y - groups.transform("mean")).sum() / dof)
    assert model.fits["y"].informative
    assert model.predict(cells)["y"].to_numpy() == pytest.approx(groups.mean().to_numpy())
    for what, own in ("mean", 0), ("row", 1):
        width = 2 * stats.t.ppf(0.95, dof) * noise * np.sqrt(own + 1 / groups.size().to_numpy())
        assert np.ptp(model.interval(cells, of=what).to_numpy(), axis=1) == pytest.approx(1.1 * width, rel=0.2)


def test_a_table_that_is_sorted_by_level_holds_runs():
    study, table, cells = replicated(*DESIGNS["one way"], effect=30)
    model = of.fit(study, table.sort_values("a"))
    assert model.interval(cells).to_numpy() == pytest.approx(of.fit(study, table).interval(cells).to_numpy())
    assert 'rows = "shots"' in model.notes[0]


def test_one_way_effects_are_findings_as_the_f_test_says_and_get_a_window():
    for effect, least, most in (0, 0, 1), (0.6, 9, 10):
        tables = (replicated(*DESIGNS["one way"], effect, seed)[:2] for seed in range(10))
        assert least <= sum(of.fit(*table).fits["y"].informative for table in tables) <= most
    study, table, _ = replicated(*DESIGNS["one way"], effect=30, high=10)
    window = of.process_window(of.fit(study, table), seed=0)
    assert window.reached
    assert window.recipe["a"] == table.groupby("a")["y"].mean().idxmin()


@pytest.mark.parametrize("surrogate", ["auto", "response-surface"])
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_level_that_one_setting_has_leaves_the_error_near_the_noise(repeats, surrogate):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": [*rng.random(20), *[0.5] * repeats], "m": list("AB" * 10 + "C" * repeats)})
    table["y"] = rng.normal(10 * table.a + 30 * (table.m == "C"))
    study = of.Study(factors={"a": {"low": 0, "high": 1}, "m": {"levels": list("ABC")}}, responses={"y": {}})
    model, points = of.fit(study, table, surrogate=surrogate), {"a": [0.5, 0.5], "m": ["A", "C"]}
    assert model.fits["y"].informative
    assert model.predict(points)["y"].tolist() == pytest.approx([5, table.y[20:].mean()], abs=0.7)
    assert np.ptp(model.interval(points).to_numpy(), axis=1) == pytest.approx([3.5, 4.5], rel=0.4)


def test_two_settings_need_repeats_and_cannot_be_held_out():
    study, table, cells = replicated(*DESIGNS["two materials"], effect=30)
    with pytest.raises(of.InputError, match="run each twice"):
        of.fit(study, table.drop_duplicates("a"))
    with pytest.raises(of.InputError, match="without folds"):
        of.fit(study, table, folds=2)
    assert of.fit(study, table.assign(y=0.1)).predict(cells)["y"].tolist() == [0.1, 0.1]


@pytest.mark.parametrize(("good", "differ"), [([36, 12], True), ([38, 20, 4], True), ([20, 22], False)])
def test_each_material_gets_its_own_share_of_a_class(good, differ):
    levels = list("ABC")[: len(good)]
    study = of.Study(factors={"a": {"levels": levels}}, responses={"c": {"kind": "class"}})
    labels = np.where(np.arange(40)[:, None] < good, "good", "scrap")
    model = of.fit(study, pd.DataFrame({"a": levels * 40, "c": labels.ravel()}))
    assert model.probabilities({"a": levels})["c=good"].tolist() == pytest.approx(np.divide(good, 40), abs=0.04)
    assert model.fits["c"].informative == differ
