"""Whole campaigns on synthetic responses whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm

import optiforge as of
from optiforge.learning import Adviser, suggest
from optiforge.tables import match

UNIT = {"low": 0, "high": 1}
LOWEST = {"y": {"goal": "minimize"}}


def square(responses=LOWEST, **keys):
    return of.Study.from_dict({"factors": {"a": UNIT, "b": UNIT}, "responses": responses, **keys})


def bowl(t):
    return {"y": (t.a - 0.3) ** 2 + 2 * (t.b - 0.6) ** 2}


def started(study, measure, runs=8, seed=0):
    table = of.design(study, "lhs", runs=runs, seed=seed)
    return table.assign(**measure(table))


def campaign(study, measure, budget, *, start=6, n=1, seed=0, purpose=None):
    """The table of runs, and each piece of advice."""
    table, adviser, advice = started(study, measure, start, seed), Adviser(study, purpose=purpose, seed=seed), []
    while len(table) < budget:
        advice.append(adviser.advise(match(study, table), n, remaining=budget - len(table)))
        rows = study.space.decode(advice[-1].X)
        table = pd.concat([table, rows.assign(**measure(rows))], ignore_index=True)
    return table, advice


@pytest.mark.parametrize("deterministic", [False, True])
def test_finds_a_minimum_precisely(deterministic):
    table, _ = campaign(square(deterministic=deterministic), bowl, 18)
    assert table.y.min() < 1e-5
    assert not table.duplicated(["a", "b"]).any()


def test_maximizes_a_response_that_spans_decades():
    table, _ = campaign(square({"y": {"goal": "maximize"}}), lambda t: {"y": -np.exp(12 * bowl(t)["y"])}, 26)
    assert table.y.max() > -1.01


def test_noisy_runs_gather_near_the_true_minimum():
    rng = np.random.default_rng(0)
    table, _ = campaign(square(), lambda t: {"y": bowl(t)["y"] + rng.normal(0, 0.03, len(t))}, 30, n=2)
    assert bowl(table[-10:])["y"].median() < 0.02


@pytest.mark.parametrize(
    "responses",
    [
        {"y": {"goal": "target", "target": 1.0}},
        {"y": {}, "double": {"formula": "2 * y", "goal": "target", "target": 2.0}},
        {"y": {}, "miss": {"formula": "abs(y - 1)", "goal": "minimize"}},
    ],
)
def test_hits_a_target(responses):
    table, _ = campaign(square(responses), lambda t: {"y": np.exp(t.a) * t.b}, 14)
    assert (table.y - 1).abs().min() < 1e-3


@pytest.mark.parametrize("keys", [{"responses": LOWEST | {"g": {"high": 0.01}}}, {"constraints": ["g + 0.01 <= 0.02"]}])
def test_finds_a_small_feasible_disc_and_its_best_edge(keys):
    def measure(t):
        return {"y": t.a + t.b, "g": (t.a - 0.7) ** 2 + (t.b - 0.7) ** 2}

    table, advice = campaign(square(**{"responses": LOWEST | {"g": {}}} | keys), measure, 22)
    assert (table.g[:6] > 0.01).all() and "no run is known to meet" in advice[0].reasons[0]
    assert table.y[table.g <= 0.01].min() == pytest.approx(1.4 - 0.1 * np.sqrt(2), abs=3e-3)


def test_constraints_on_factors_hold_exactly():
    table, _ = campaign(square(constraints=["a + b >= 1.2"]), bowl, 16, n=2)
    assert (table.a + table.b >= 1.2 - 1e-9).all()
    assert table.y.min() == pytest.approx(0.06, abs=1e-3)


def test_a_class_requirement_and_a_count_limit_hold_the_search_back():
    study = square(LOWEST | {"fill": {"kind": "class", "target": "full"}, "voids": {"kind": "count", "high": 2}})

    def measure(t):
        return {"y": t.a + t.b, "fill": np.where(t.a > 0.4, "full", "short"), "voids": np.rint(8 * (1 - t.b) ** 2)}

    table, _ = campaign(study, measure, 30)
    assert table.y[(table.fill == "full") & (table.voids <= 2)].min() < 0.4 + 0.441 + 0.08
    row = suggest(study, table, seed=0).iloc[0]
    assert row.fill_predicted in ("full", "short") and 0 <= row.fill_chance <= 1 and row.voids_predicted % 1 == 0


def test_nothing_beats_a_count_of_zero():
    study = square({"voids": {"kind": "count", "goal": "minimize"}})
    table = started(study, lambda t: {"voids": np.rint(9 * np.maximum(t.a - 0.4, 0))}, 20)
    assert "unlikely to pay" in suggest(study, table, seed=0).attrs["notes"][-1]


def test_a_front_between_a_factor_and_a_derived_response_is_covered_evenly():
    responses = {"y": {}, "loss": {"formula": "2 * y", "goal": "minimize"}}
    study = of.Study.from_dict({"factors": {"a": UNIT | {"goal": "minimize"}, "b": UNIT}, "responses": responses})
    table, _ = campaign(study, lambda t: {"y": (1 - t.a) ** 2 + (t.b - 0.4) ** 2}, 24, n=2)
    on_front = np.sort(table.a[(table.b - 0.4).abs() < 0.05])
    assert np.diff([0, *on_front, 1]).max() < 0.2


def test_five_objectives_and_hundreds_of_runs():
    centres = np.random.default_rng(0).uniform(0.3, 0.7, (5, 6))
    factors, names = {f"x{j}": UNIT for j in range(6)}, [f"y{k}" for k in range(5)]
    study = of.Study.from_dict({"factors": factors, "responses": {name: {"goal": "minimize"} for name in names}})

    def costs(t):
        return ((t[list(factors)].to_numpy()[:, None] - centres) ** 2).sum(axis=2)

    table = started(study, lambda t: dict(zip(names, costs(t).T, strict=True)), 200)
    new = costs(suggest(study, table, n=2, seed=0))
    assert not (costs(table)[:, None] <= new).all(axis=2).any()


def test_mixed_factors_on_a_huge_grid():
    factors = {name: {"low": 0, "high": 1000, "step": 0.5} for name in "abc"} | {"resin": {"levels": ["NA", "=1+1"]}}
    study = of.Study.from_dict({"factors": factors, "responses": LOWEST})

    def measure(t):
        return {"y": ((t[list("abc")] - [200, 450.5, 700]) ** 2).sum(axis=1) / 1e6 + 0.1 * (t.resin == "NA")}

    table, _ = campaign(study, measure, 32, start=10)
    assert (table[list("abc")] % 0.5 == 0).all(axis=None)
    assert table.y.min() < 1e-4


def test_exploring_beats_random_runs():
    def measure(t):
        return {"y": np.sin(7 * t.a) + 0.3 * t.b}

    study, test = square({"y": {}}), pd.DataFrame(np.random.default_rng(1).random((500, 2)), columns=["a", "b"])
    chosen, _ = campaign(study, measure, 16, n=2)
    errors = [
        np.std(of.surrogates.Kriging().fit(t[["a", "b"]], measure(t)["y"]).predict(test) - measure(test)["y"])
        for t in (chosen, *(test[i : i + 16] for i in range(0, 80, 16)))
    ]
    assert errors[0] < np.median(errors[1:]) / 2


def test_mapping_a_limit_follows_its_contour():
    table, _ = campaign(square({"y": {"high": 0.5}}), lambda t: {"y": t.a**2 + t.b**2}, 18, n=2)
    late = table[10:]
    assert (late.y - 0.5).abs().median() < 0.05
    assert np.ptp(np.arctan2(late.a, late.b)) > 1


def test_a_region_of_failures_is_avoided_although_the_response_points_into_it():
    def measure(t):
        return {"y": (t.a - 0.9) ** 2 + (t.b - 0.5) ** 2, "status": np.where(t.a > 0.6, "failed", "done")}

    table, _ = campaign(square(), measure, 36, start=10)
    assert (table.a[16:] > 0.7).sum() <= 3
    assert (table.status[16:] == "failed").mean() <= 0.25
    assert table.y[table.status == "done"].min() < 0.09 + 0.02


def test_one_random_failure_at_the_optimum_does_not_scare_it_off():
    study = square()
    table = pd.concat([started(study, bowl, 10), pd.DataFrame({"a": [0.3], "b": [0.6], "status": ["failed"]})])
    for seed in range(8):
        rows = suggest(study, table, seed=seed)
        table = pd.concat([table, rows.assign(**bowl(rows))], ignore_index=True)
    assert table.y.min() < 2e-3


def test_the_value_in_a_failed_row_is_ignored():
    table = started(square(), bowl, 10).assign(status=["failed"] + 9 * ["done"])
    penalized = table.assign(y=[1e9, *table.y[1:]])
    pd.testing.assert_frame_equal(suggest(square(), table, seed=0), suggest(square(), penalized, seed=0))


def test_a_small_space_is_used_up_without_repeats():
    factors = {"a": {"low": 0, "high": 0.3, "step": 0.1}, "b": {"low": 1, "high": 3, "step": 1}}
    study = of.Study.from_dict(
        {"factors": factors, "responses": LOWEST, "constraints": ["a + b > 1"], "deterministic": True}
    )
    table = started(study, bowl, 6)
    table = pd.concat([table, suggest(study, table, n=2, seed=0)])
    last = suggest(study, table, n=9, seed=0)
    assert len(last) == 3 and "used up" in last.attrs["notes"][-1]
    table = pd.concat([table, last])
    assert not table.duplicated(["a", "b"]).any()
    advice = Adviser(study).advise(match(study, table), 1)
    assert advice.X.shape == (0, 2) and "used up" in advice.notes[-1] and not advice.worthwhile
    assert suggest(study, table).empty


def test_a_machine_may_repeat_settings_once_all_are_tried():
    study = of.Study.from_dict({"factors": {"a": {"levels": [0, 1]}, "b": {"levels": [0, 1]}}, "responses": LOWEST})
    assert len(suggest(study, n=6, seed=0).drop_duplicates(["a", "b"])) == 4
    rows = suggest(study, started(study, bowl, 4), n=2, seed=0)
    assert len(rows) == 2 and rows.reason.str.contains("repeat").all()


def test_appended_rows_are_pending_and_push_the_next_ones_away():
    study = of.Study.from_dict({"factors": {"a": UNIT | {"column": "A (°C)"}, "b": UNIT}, "responses": {"y": {}}})
    table = started(study, bowl).rename(columns={"a": "a (°c)", "b": "B"})
    first = suggest(study, table, n=2, seed=0)
    runs = match(study, both := pd.concat([table, first]))
    assert runs.pending.tolist() == 8 * [False] + 2 * [True]
    second = match(study, suggest(study, both, seed=0)).X
    assert np.linalg.norm(runs.X[-2:] - second, axis=1).min() > 0.1


def test_with_too_few_results_it_gives_a_design():
    rows = suggest(square(), n=10, seed=0)
    assert sorted((10 * rows.a).astype(int)) == list(range(10))
    assert rows.y_predicted.isna().all() and "design" in rows.attrs["notes"][0]


def test_a_response_may_be_blank_in_some_rows():
    study = square(LOWEST | {"g": {"low": 0.5}, "unused": {}})
    table = started(study, lambda t: bowl(t) | {"g": t.a.where(t.index % 2 == 0), "unused": np.nan}, 16)
    row = suggest(study, table, seed=0).iloc[0]
    assert (row.a, row.b) == pytest.approx((0.5, 0.6), abs=0.03) and np.isnan(row.unused_predicted)


def test_results_that_are_all_alike_send_it_far_from_them():
    table = pd.DataFrame(np.random.default_rng(0).random((8, 2)) / 2, columns=["a", "b"]).assign(y=3.0)
    assert suggest(square(), table, seed=0)[["a", "b"]].max(axis=None) > 0.8


def test_narrowed_ranges_still_learn_from_the_runs_outside():
    study = of.Study.from_dict({"factors": {"a": {"low": 0.97, "high": 1}, "b": UNIT}, "responses": LOWEST})
    table = started(square(), bowl, 16).query("a < 0.97")
    assert suggest(study, table, seed=0).b[0] == pytest.approx(0.6, abs=0.2)


def test_a_goal_on_a_factor_alone_is_met_at_once():
    study = of.Study.from_dict({"factors": {"a": UNIT | {"goal": "minimize"}, "b": UNIT}, "responses": {"y": {}}})
    rows = suggest(study, started(study, bowl), n=2, seed=0)
    assert rows.a[0] == 0 and "no setting can beat" in rows.reason[1]


def test_a_batch_seldom_changes_a_hard_factor(shrinkage_study):
    rows = suggest(shrinkage_study, n=6, seed=0)
    assert rows.T_cool.nunique() <= 2 and not rows.duplicated(list(shrinkage_study.factors)).any()
    plan = suggest(of.Study.from_dict(shrinkage_study.to_dict() | {"data": None}), n=16, seed=0)
    assert (plan.T_cool.diff()[1:] != 0).sum() == plan.T_cool.nunique() - 1 == 3


def test_intervals_cover_new_noisy_runs():
    rng, covered = np.random.default_rng(0), []

    def measure(t):
        return {"y": bowl(t)["y"] + rng.normal(0, 0.05, len(t))}

    for seed in range(20):
        rows = suggest(square(), started(square(), measure, 20, seed), n=3, seed=seed)
        covered += list(measure(rows)["y"].between(rows.y_low, rows.y_high))
    assert 0.78 <= np.mean(covered) < 1


@pytest.mark.parametrize(("shifts", "keys"), [([0, 0, 0.4, 0.4], {}), ([0.3, -0.4, 0.1, 0.6], {"block": "day"})])
def test_a_step_or_a_block_is_no_effect_of_a_factor(shifts, keys):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.random((32, 2)), columns=["a", "b"]).assign(day=np.arange(32) // 8)
    table["y"] = bowl(table)["y"] + rng.normal(0, 0.01, 32) + np.repeat(shifts, 8)
    rows = suggest(square(**keys), table, seed=0)
    assert bowl(rows)["y"][0] < 2e-3 and "apart from the settings" in rows.attrs["notes"][-1]
    assert rows.y_low[0] < min(shifts) and rows.y_high[0] > max(shifts)


def test_a_converged_batch_holds_one_run_at_the_optimum_and_no_twins():
    rows = suggest(square(), started(square(), bowl, 20), n=5, seed=0)
    assert bowl(rows)["y"][0] < 1e-4 and pdist(rows[["a", "b"]]).min() > 0.1


def test_it_calls_off_the_search_only_at_the_optimum():
    table, advice = campaign(square(), bowl, 30)
    stop = [a.worthwhile for a in advice].index(False)
    assert table.y[: 6 + stop].min() < 1e-4
    assert "unlikely to pay" in advice[stop].notes[-1]


@pytest.mark.parametrize(("step", "is_complete"), [({}, False), ({"step": 0.2}, True)])
def test_it_calls_off_the_search_only_when_the_front_is_complete(step, is_complete):
    """Forty points on this front leave more than 2 % of its hypervolume open, unless it has only six."""
    responses = {name: {"goal": "minimize"} for name in "yz"}
    study = of.Study.from_dict({"factors": {"a": UNIT | step, "b": UNIT}, "responses": responses})
    _, advice = campaign(study, lambda t: {"y": t.a, "z": 1 - t.a**2 + 9 * (t.b - 0.4) ** 2}, 40)
    assert any(not a.worthwhile for a in advice) == is_complete


def test_a_spent_basin_is_left_for_a_deeper_one():
    def measure(t):
        wells = [(0.25, 0.25, 30, 1.0), (0.8, 0.75, 90, 1.5)]
        return {"y": -sum(depth * np.exp(-k * ((t.a - a) ** 2 + (t.b - b) ** 2)) for a, b, k, depth in wells)}

    table, advice = campaign(square(), measure, 40)
    assert table.y.min() < -1.49
    assert any("follows up another" in a.reasons[0] for a in advice)


def test_the_purpose_follows_from_the_study():
    studies = [square(), square({"y": {"low": 1}}), square({"y": {}})]
    assert [Adviser(study).purpose for study in studies] == ["optimize", "limit", "explore"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"purpose": "explor"}, "did you mean 'explore'"),
        ({"purpose": "limit"}, "low or high"),
        ({"purpose": "target"}, 'goal = "target"'),
        ({"n": 0}, "n must be"),
        ({"n": 10**9}, "n must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(of.InputError, match=message):
        suggest(square(), **options)


@pytest.mark.parametrize("kind", ["continuous", "count"])
def test_the_quoted_chance_of_meeting_the_limits_is_that_of_a_single_run(kind):
    study, rng = square(LOWEST | {"g": {"kind": kind, "high": 20}}), np.random.default_rng(0)
    table = started(study, lambda t: {"y": -t.a, "g": np.rint(10 + 20 * t.a + rng.normal(0, 1.5, len(t)))}, 100)
    for row in suggest(study, table, n=2, seed=0).itertuples():
        expected = norm.cdf(20.5 if kind == "count" else 20, 10 + 20 * row.a, 1.5)
        assert int(row.reason.split()[-2]) / 100 == pytest.approx(expected, abs=0.12)


def test_a_chance_is_never_rounded_to_certainty():
    study = square({"y": {"goal": "minimize", "high": 100}})
    assert suggest(study, started(study, bowl), seed=0).reason[0].endswith("is over 99 %")


def test_a_batch_holds_no_twins_in_a_rival_basin():
    table = started(square(), lambda t: {"y": np.sin(7 * t.a) + np.cos(7 * t.b) / 2 + 0.3 * t.b}, 30, seed=6)
    rows = suggest(square(), table, n=6, seed=6)
    rivals = rows[rows.reason.str.contains("follows up another")]
    assert pdist(rivals[["a", "b"]]).min() > 0.02
