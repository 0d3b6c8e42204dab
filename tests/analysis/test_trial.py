"""All tables here are synthetic, but for the cap trial."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import optiforge as of
from optiforge.analysis.trial.reading import read_trial


def study(response=None, **keys):
    return of.Study(factors={name: {"low": 0, "high": 1} for name in "abc"}, responses={"y": response or {}}, **keys)


def plant(runs, shots=1, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.repeat(rng.random((runs, 3)), shots, axis=0), columns=list("abc"))
    return table.assign(y=8 + table.a + table.b * table.c + rng.normal(0, 0.05, len(table)))


def grid(levels, factors, repeats=1):
    """In standard order, with repeats listed together."""
    X = np.repeat(list(itertools.product(np.linspace(0, 1, levels), repeat=factors)), repeats, axis=0)
    table = pd.DataFrame(X, columns=list("abc")[:factors]).reindex(columns=list("abc"), fill_value=0.5)
    return table.assign(y=8 + table.a + table.b + np.random.default_rng(0).normal(0, 0.05, len(X)))


def test_shots_are_averaged_and_a_later_visit_is_another_run():
    table = pd.concat([plant(6, 10), plant(6, 10)[:10]], ignore_index=True)
    trial = read_trial(study(), table)
    by_run = table.y.groupby(table.index // 10)
    assert trial.runs.y["y"] == pytest.approx(by_run.mean())
    assert trial.shots["y"].variance == pytest.approx(by_run.var().mean())
    assert "shots of 7 runs" in trial.notes[0]
    assert len(read_trial(study(rows="runs"), table).runs.X) == 70


def test_centre_points_and_sorted_replicates_stay_runs_unless_the_study_says_shots():
    corners = list(itertools.product([0, 1], repeat=3))
    for settings in corners + [(0.5,) * 3] * 10, sorted(corners * 2), sorted(corners * 4):
        table = pd.DataFrame(settings, columns=list("abc")).assign(y=plant(len(settings)).y)
        assert len(read_trial(study(), table).runs.X) == len(table)
    assert 'rows = "shots"' in read_trial(study(), table).notes[0]
    assert len(read_trial(study(rows="shots"), table).runs.X) == 8


def test_the_order_column_gathers_shuffled_shots_and_a_run_column_parts_equal_settings():
    table = plant(8, 10).assign(cycle=np.arange(80))
    shuffled = read_trial(study(order="cycle"), table.sample(frac=1, random_state=0))
    assert shuffled.runs.y["y"] == pytest.approx(table.y.groupby(table.index // 10).mean())
    assert len(read_trial(study(), table.assign(run=table.index // 5)).runs.X) == 16


def test_logged_values_that_jitter_are_one_run_and_a_sweep_is_not():
    rng = np.random.default_rng(0)
    settings = np.repeat(rng.permutation(list(itertools.product([0, 0.5, 1], repeat=3))), 10, axis=0)
    table = plant(270)
    table[list("abc")] = settings + rng.normal(0, 0.02, settings.shape)
    assert pytest.approx(settings[::10], abs=0.01) == read_trial(study(), table).runs.X
    for sweep in np.linspace(0, 1, 270), np.sort(rng.random(270)):
        assert len(read_trial(study(), table.assign(a=sweep, b=0.5, c=0.5)).runs.X) == 270


def test_failed_and_blank_shots_leave_their_run_standing():
    table = plant(6, 10).assign(status="ok")
    table.loc[[3, *range(10, 20)], "status"] = "failed"
    table.loc[[25, *range(50, 60)], "y"] = np.nan
    runs = read_trial(study(), table).runs
    assert (np.flatnonzero(runs.failed).tolist(), np.flatnonzero(runs.pending).tolist()) == ([1], [5])
    assert runs.y["y"][0] == pytest.approx(table.y[:10].drop(3).mean())


def test_start_up_shots_are_left_out():
    table = plant(20, 10)
    trial = read_trial(study(), table.assign(y=table.y + np.tile([0.6, 0.3] + [0] * 8, 20)))
    assert trial.shots["y"].start_up == 2
    assert trial.runs.y["y"] == pytest.approx(table.y.to_numpy().reshape(20, 10)[:, 2:].mean(axis=1))
    assert trial.shots["y"].offsets[:3] == pytest.approx([0.6, 0.3, 0], abs=0.04)


@pytest.mark.parametrize("wrong", [[7], [20, 22, 24, 26, 28], [*range(30, 38), 99], list(range(80, 90))])
def test_empty_scale_readings_are_listed_by_their_row_in_the_file(wrong, tmp_path):
    table = plant(15, 10)
    table.loc[wrong, "y"] = 0.003
    table.to_csv(path := tmp_path / "shots.csv", index=False)
    trial = read_trial(study(), path)
    assert trial.set_aside["row"].tolist() == [row + 2 for row in wrong]
    assert np.nanmin(trial.runs.y["y"]) > 7.9
    for keys in {"misreadings": "keep"}, {"deterministic": True}:
        assert read_trial(study(**keys), path).set_aside.empty


@pytest.mark.parametrize(("factor", "reason"), [(0, "near zero"), (10, "decimal"), (0.1, "decimal"), (-1, "sign")])
def test_a_misreading_among_single_runs_is_named(factor, reason):
    table = plant(16)
    table.loc[5, "y"] *= factor
    [found] = read_trial(study(), table).set_aside.itertuples()
    assert (found.row, found.value) == (5, table.y[5])
    assert reason in found.reason


@pytest.mark.parametrize(
    "response",
    [
        lambda t, rng: t.y + 0.1 * rng.standard_t(3, len(t)),
        lambda t, rng: np.exp(t.a + rng.normal(0, 1.5, len(t))),
        lambda t, rng: t.y.mask(t.a + t.b < 0.5, rng.uniform(2, 6, len(t))),
        lambda t, rng: t.y.mask((t.a < 0.2) & (rng.random(len(t)) < 0.3), 5),
        lambda t, rng: t.y.mask(t.a == t.a.max(), 3 * t.y),
        lambda t, rng: np.where(rng.random(len(t)) < 0.1, t.y, 0),
    ],
    ids=["heavy tail", "log-normal", "short shots", "some short shots", "extreme", "rare events"],
)
def test_real_extremes_stay(response):
    for seed, shots in itertools.product(range(8), (1, 10)):
        table = plant(30, shots, seed)
        assert read_trial(study(), table.assign(y=response(table, np.random.default_rng(seed + 50)))).set_aside.empty


@pytest.mark.parametrize(("runs", "shots"), [(12, 1), (30, 1), (25, 10)])
def test_an_empty_mold_at_the_end_of_a_range_is_kept_and_named(runs, shots):
    for seed in range(10):
        table = plant(runs, shots, seed)
        empty = table.a == table.a.min()
        trial = read_trial(study(), table.assign(y=table.y.mask(empty, 0.05)))
        assert trial.set_aside.empty
        assert any("may be real" in note and f" {empty.idxmax()}" in note for note in trial.notes)


@pytest.mark.parametrize(
    "response",
    [
        lambda t, rng: (t.y + t.b).mask(t.a + t.b < 0.4, rng.uniform(0, 0.1, len(t))),
        lambda t, rng: 1.001 - np.exp(-30 * ((t.a - 0.5) ** 2 + (t.b - 0.5) ** 2)),
        lambda t, rng: 0.1 * rng.standard_cauchy(len(t)),
    ],
    ids=["empty corner", "narrow well", "Cauchy"],
)
def test_real_readings_that_look_like_mistakes_stay(response):
    for seed in range(50):
        table = plant(30, seed=seed)
        assert read_trial(study(), table.assign(y=response(table, np.random.default_rng(seed + 50)))).set_aside.empty


def test_a_lone_short_shot_is_kept_and_named_but_a_sound_repeat_refutes_an_empty_corner():
    table = plant(20, 10)
    table.loc[47, "y"] *= 0.55
    trial = read_trial(study(), table)
    assert trial.set_aside.empty
    assert any("reading in row 47 is far" in note for note in trial.notes)
    twice = grid(2, 3, repeats=2).assign(y=lambda t: t.y.mask(t.index == 0, 0.003))
    assert read_trial(study(), twice).set_aside["row"].tolist() == [0]


@pytest.mark.parametrize("code", [-999, 9999, -1])
def test_a_code_for_a_missing_reading_is_set_aside_wherever_it_lies(code):
    table = plant(12)
    low = table.a.nsmallest(4).index
    assert set(read_trial(study(), table.assign(y=table.y.mask(table.index.isin(low), code))).set_aside.row) == set(low)
    assert read_trial(study(), table.assign(y=np.linspace(code, -code / 5, 12))).set_aside.empty


def test_a_tenth_of_a_weight_is_a_slipped_point_only_if_it_has_a_decimal_more():
    table = plant(16).assign(y=lambda t: (t.y + 8.53 - t.y[5]).round(2))
    for value, rows in (0.853, [5]), (0.85, []):
        table.loc[5, "y"] = value
        assert read_trial(study(), table).set_aside["row"].tolist() == rows


def test_a_wild_shot_is_set_aside_though_it_is_no_known_mistake():
    table = plant(20, 10)
    table.loc[[15, 95], "y"] = [47.0, -2.5]
    assert read_trial(study(), table).set_aside["row"].tolist() == [15, 95]


def test_the_largest_of_rare_defects_stays():
    sizes = np.zeros(70)
    sizes[::5] = [0.01, 0.02, 0.03, 1.3, 1.4, 1.5, 1.6, 1.7, 2.4, 2.7, 3, 3.2, 3.7, 6.5]
    assert read_trial(study(), plant(7, 10).assign(y=sizes)).set_aside.empty


def test_a_zero_one_step_below_the_other_readings_of_a_coarse_gauge_stays():
    table = grid(2, 3, repeats=2).assign(y=lambda t: 0.1 + 0.1 * (t.a + t.b))
    assert read_trial(study(), table.assign(y=table.y.mask(table.index == 0, 0))).set_aside.empty


def test_a_step_and_a_drift_are_found_and_sized():
    table = plant(80).assign(cycle=np.arange(1001, 1081))
    stepped = read_trial(study(order="cycle"), table.assign(y=table.y - 0.3 * (table.cycle > 1050))[::-1])
    [step] = stepped.run_order["y"].steps
    assert (step.run, step.size) == (50, pytest.approx(-0.3, abs=0.03))
    assert "near cycle 1051" in stepped.notes[0]
    drifting = read_trial(study(), table.assign(y=table.y + np.linspace(0, 0.4, 80))).run_order["y"]
    assert (drifting.steps, drifting.drift) == ((), pytest.approx(0.4, abs=0.05))


def test_steady_sorted_and_homing_tables_raise_no_alarm():
    assert sum(bool(read_trial(study(), plant(30, seed=seed)).notes) for seed in range(100)) <= 3
    curved = plant(60).assign(y=lambda t: t.y + np.sin(9 * t.a))
    for key in "a", "y", ["level", "b"]:
        assert not read_trial(study(), curved.assign(level=(curved.a > 0.5) * 1).sort_values(key)).notes
    standard = pd.DataFrame(itertools.product([0, 0.5, 1], repeat=3), columns=list("abc")).assign(y=plant(27).y)
    assert not read_trial(study(), standard.assign(run=range(27))).notes
    assert "hidden split plot" in read_trial(study(order="run"), standard.assign(run=range(27))).notes[0]
    homing = plant(60).assign(order=range(60))
    homing.loc[30:, list("abc")] = 0.4 + 0.1 * homing.loc[30:, list("abc")]
    homing["y"] -= 2 * np.exp(-30 * np.square(homing[list("abc")] - 0.45).sum(axis=1))
    assert not read_trial(study(), homing).notes


def test_effects_in_a_table_that_was_not_randomized_are_no_steps():
    tables = [grid(2, 3, repeats=3).assign(y=lambda t: t.y + 1.5 * t.a * t.b * t.c)]
    for seed in range(20):
        tables.append(plant(40, seed=seed).sort_values("a").assign(y=lambda t: t.y + np.tanh(10 * t.a - 6)))
        search = plant(50, seed=seed)
        search[list("abc")] = 0.6 + (search[list("abc")] - 0.5) * np.geomspace(0.8, 0.004, 50)[:, None]
        tables.append(search.assign(y=0.1 * search.y + np.sin(5 * search.a) + 2 * np.tanh(10 * search.a - 6)))
    for table in tables:
        order = read_trial(study(), table.assign(order=range(len(table)))).run_order["y"]
        assert (order.steps, order.drift) == ((), 0)


def test_the_design_before_a_search_that_crowds_is_no_step():
    for seed in range(30):
        search = plant(30, seed=seed)
        search.loc[8:, list("abc")] = [0, 0, 0.3] + search.loc[8:, list("abc")] ** 6 * 0.2
        search["y"] = search.a + np.exp(search.b) * (1 + (search.c - 0.3) ** 2)
        order = read_trial(study(), search.assign(order=range(30))).run_order["y"]
        assert (order.steps, order.drift) == ((), 0)


def test_the_misfit_of_a_grid_in_standard_order_is_no_step_but_a_step_between_its_repeats_is():
    for bend in range(3, 9):
        once = grid(6, 2).assign(y=lambda t, bend=bend: t.y + np.tanh(bend * (t.a - t.b)))
        twice = pd.concat([once, once], ignore_index=True).assign(order=range(72))
        twice["y"] += np.random.default_rng(bend).normal(0, 0.05, 72)
        shuffled = pd.concat([once[once.a == a] for a in once.a.unique()[[2, 5, 0, 3, 1, 4]]]).assign(order=range(36))
        for table in twice, shuffled:
            order = read_trial(study(), table).run_order["y"]
            assert (order.steps, order.drift) == ((), 0)
    [step] = read_trial(study(), twice.assign(y=twice.y + 1.0 * (twice.index >= 51))).run_order["y"].steps
    assert (step.run, step.size) == (51, pytest.approx(1, abs=0.15))


def test_a_step_is_found_among_repeats_that_are_listed_together():
    table = plant(40, 3).assign(order=range(120))
    [step] = read_trial(study(), table.assign(y=table.y + 0.3 * (table.index >= 75))).run_order["y"].steps
    assert (step.run, step.size) == (75, pytest.approx(0.3, abs=0.04))


def test_small_sorted_designs_are_no_split_plots():
    cube = grid(3, 3)
    box_behnken = pd.concat([cube[(cube[list("abc")] == 0.5).sum(axis=1) == 1], cube.loc[[13] * 3]])
    for table in box_behnken, grid(4, 2).assign(run=range(16)):
        assert read_trial(study(), table).hidden_plots is None


def test_the_path_of_a_search_is_not_shots():
    for seed in range(10):
        table = plant(60)
        table[list("abc")] = 0.5 + np.random.default_rng(seed).normal(0, 0.04, (60, 3)).cumsum(axis=0)
        assert len(read_trial(study(), table).runs.X) == 60


def test_reading_a_trial_loads_nothing_heavy():
    code = "import sys, optiforge.analysis.trial.reading; sys.exit(bool({'sklearn', 'scipy.stats'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_rarely_changed_factor_makes_a_hidden_split_plot():
    trial = read_trial(study(), plant(36).assign(a=np.repeat([0, 1, 0.5, 1, 0, 0.5], 6)))
    assert trial.hidden_plots.tolist() == np.repeat(range(6), 6).tolist()
    assert "a changed only 5 times in 36 runs" in trial.notes[0]


def test_the_cap_trial(reference_data):
    table = of.read_table(reference_data / "messy" / "molding_cap_doe_de.csv")
    factors = {name: {"low": table[name].min(), "high": table[name].max()} for name in table.columns[2:10]}
    responses = {"weight": {"column": "Gewicht"}, "inner": {"column": "Durchmesser_innen"}}
    cap = of.Study(factors=factors, responses=responses, order="Zyklusnummer")
    trial = read_trial(cap, table)
    analyses = of.analyze(cap, table, terms="interactions")
    assert 3 <= len(analyses["weight"].active) <= len(analyses["inner"].active) <= 9  # of 36 terms
    assert trial.set_aside["row"].tolist() == (table.index[table["Gewicht"] < 1] + 2).tolist()
    assert trial.shots["inner"].variance ** 0.5 == pytest.approx(0.016, abs=0.001)
    order = trial.run_order["inner"]
    step = min(order.steps, key=lambda step: step.size)
    assert (order.positions[step.run], step.size) == (pytest.approx(1920, abs=15), pytest.approx(-0.13, abs=0.01))
    assert any("Düsentemperatur and Werkzeugtemperatur" in note for note in trial.notes)


def test_a_code_that_the_other_runs_lead_to_is_real():
    table = grid(3, 2).assign(y=[2, 12, 60, 11, 70, 410, 350, 1900, 9999])
    assert read_trial(study(), table).set_aside.empty
    table.loc[[4, 8], "y"] = 9999, 2900
    assert read_trial(study(), table).set_aside.row.tolist() == [4]


def test_a_negative_code_is_set_aside_among_a_few_runs():
    assert read_trial(study(), plant(5).assign(y=[3.1, 3.4, -999, 4.1, 4.4])).set_aside.row.tolist() == [2]
