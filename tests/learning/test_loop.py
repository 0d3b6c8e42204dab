"""The closed loop on synthetic functions."""

import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest

import optiforge as of
from optiforge.learning import Adviser, History
from optiforge.tables import match

SQUARE = {name: {"low": 0, "high": 1} for name in "ab"}
STUDY = of.Study(factors=SQUARE, responses={"y": {"goal": "minimize"}}, deterministic=True)


def bowl(setting):
    return {"y": (setting["a"] - 0.3) ** 2 + (setting["b"] - 0.6) ** 2}


def test_it_finds_the_minimum_and_says_so(capsys):
    runs = of.run(STUDY, bowl, budget=16, seed=0, progress=True)
    assert runs["run"].tolist() == list(range(1, 17))
    assert runs["y"].tolist() == bowl(runs)["y"].tolist()
    assert runs["y"].min() < 1e-3
    out, err = capsys.readouterr()
    assert (out, err.splitlines()[-1]) == ("", f"16/16 runs: best y {runs['y'].min():.6g}")


def test_a_seed_gives_the_same_runs_even_across_an_interruption(tmp_path):
    state, calls = np.random.get_state()[1].copy(), []

    def interrupted(setting):
        calls.append(setting)
        if len(calls) in (3, 11):
            raise KeyboardInterrupt
        return bowl(setting)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            of.run(STUDY, interrupted, budget=13, seed=1, log=tmp_path / "log")
    resumed = of.run(STUDY, interrupted, budget=13, seed=1, log=tmp_path / "log")
    pd.testing.assert_frame_equal(resumed, of.run(STUDY, bowl, budget=13, seed=1), check_exact=True)
    assert len(calls) == 15
    assert (np.random.get_state()[1] == state).all()


def test_earlier_runs_count_and_blank_ones_go_first():
    previous = pd.DataFrame(
        {
            "run": [7, 8, 9],
            "a": [0, 0.5, 1],
            "B": 0.25,
            "y": [5, None, None],
            "Status": [None, None, "FAILED"],
            "day": 1,
        }
    )
    calls = []
    runs = of.run(STUDY, lambda s: calls.append(s) or bowl(s), budget=5, previous=previous, seed=0)
    assert (len(calls), calls[0]) == (3, {"a": 0.5, "b": 0.25})
    assert runs["run"].tolist() == [7, 8, 9, 10, 11]
    assert runs["status"].tolist() == ["done", "done", "failed", "done", "done"]
    assert (runs["y"][0], runs["day"].count()) == (5, 3)


def test_a_design_stops_at_the_budget():
    runs = of.run(STUDY, bowl, design={"a": [0, 0.5, 1], "b": 0}, budget=2)
    assert runs["status"].tolist() == ["done", "done", "pending"]


def test_a_small_space_is_used_up_without_a_repeat():
    study = of.Study.from_dict(STUDY.to_dict() | {"factors": {n: {"low": 0, "high": 2, "step": 1} for n in "ab"}})
    with pytest.warns(of.OptiforgeWarning, match="used up"):
        runs = of.run(study, lambda s: s["a"] - s["b"], budget=20, workers=3, seed=0)
    assert sorted(zip(runs["a"], runs["b"], strict=True)) == [(a, b) for a in range(3) for b in range(3)]


def test_a_failing_region_is_avoided_and_a_random_failure_retried():
    tries = Counter()

    def simulator(setting):
        tries[key := tuple(setting.values())] += 1
        if setting["a"] > 0.6 or (len(tries) % 3 == 0 and tries[key] == 1):
            raise RuntimeError("no convergence")
        return bowl(setting)

    runs = of.run(STUDY, simulator, budget=22, seed=0)
    failed = runs["status"] == "failed"
    assert failed.equals(runs["a"] > 0.6) and failed.equals(runs["y"].isna())
    assert set(runs["message"][failed]) == {"RuntimeError: no convergence"}
    assert failed[12:].sum() <= 2
    assert len(of.fit(STUDY, runs, surrogate="kriging").X) == (~failed).sum()


@pytest.mark.parametrize("working", [0, 3])
def test_an_outage_stops_the_loop_and_costs_no_budget(tmp_path, working):
    plan, calls = of.design(STUDY, "sobol", runs=16, seed=0), []

    def simulator(setting):
        calls.append(setting)
        assert len(calls) <= working, "no licence"
        return bowl(setting)

    with pytest.raises(of.OptiforgeError, match=r"seems broken: 8 in a row.*no licence"):
        of.run(STUDY, simulator, design=plan, log=tmp_path / "log")
    assert len(calls) <= working + 18
    assert set(of.run(STUDY, bowl, design=plan, log=tmp_path / "log")["status"]) == {"done"}


def test_an_outage_leaves_no_failure_on_any_worker(tmp_path):
    study, repeating = of.Study.from_dict(STUDY.to_dict() | {"simulator": {"patience": 2}}), Event()
    options = {"design": {"a": [0, 0.1, 0.2, 0.3], "b": 0}, "log": tmp_path / "log.db"}
    of.run(study, bowl, budget=1, **options)

    def down(setting):
        if setting["a"] == 0:
            repeating.set()
        elif setting["a"] == 0.1:
            repeating.wait(10)

    with ThreadPoolExecutor(2) as executor, pytest.raises(of.OptiforgeError, match="seems broken"):
        of.run(study, down, executor=executor, workers=2, **options)
    assert of.read_table(options["log"])["status"].tolist() == ["done"] + ["pending"] * 3


def test_quick_failures_do_not_stop_a_slow_first_success():
    study, last = of.Study.from_dict(STUDY.to_dict() | {"simulator": {"patience": 2}}), Event()

    def simulator(setting):
        if setting["a"] == 0:
            last.wait(10)
            time.sleep(0.1)
            return 1
        if setting["a"] == 1:
            last.set()
        return None

    with ThreadPoolExecutor(2) as executor:
        runs = of.run(study, simulator, design={"a": [0, 0.5, 1], "b": 0}, executor=executor, workers=2)
    assert runs["status"].tolist() == ["done", "failed", "failed"]


def test_without_a_log_an_interruption_loses_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    plan = {"a": [0, 0.5, 1], "b": 0}

    def interrupted(setting):
        if setting["a"] == 1:
            raise KeyboardInterrupt
        return 1

    with pytest.raises(KeyboardInterrupt) as stop:
        of.run(STUDY, interrupted, design=plan)
    log = re.search("log='(.*)'", stop.value.__notes__[0])[1]
    assert of.run(STUDY, lambda s: 2, design=plan, log=log)["y"].tolist() == [1, 1, 2]


def test_a_status_like_failed_overrules_the_results():
    said = [{"status": "ok"}, {"Status": "FAILED", "message": "short shot"}, {"status": "error"}]
    runs = of.run(STUDY, lambda s: {"y": 0} | said[int(2 * s["a"])], design={"a": [0, 0.5, 1], "b": 0})
    assert runs["status"].tolist() == ["done", "failed", "failed"]
    assert runs["message"][1] == "the status is 'FAILED': short shot"


def test_a_blank_scatter_is_no_failure():
    study = of.Study(factors=SQUARE, responses={"y": {"std_column": "s"}})
    runs = of.run(study, lambda s: {"y": 1, "s": np.nan if s["a"] else None}, design={"a": [0, 1], "b": 0})
    assert runs["y"].tolist() == [1, 1]


def test_earlier_runs_keep_their_numbers_or_names():
    previous = pd.DataFrame({"Run": [7, 9], "a": [0, 1], "b": 0, "y": 1})
    assert of.run(STUDY, bowl, budget=3, previous=previous)["run"].tolist() == [7, 9, 10]
    runs = of.run(STUDY, bowl, budget=3, previous=previous.rename(columns=str.lower).assign(run=["A1", "A2"]))
    assert (runs["run"].tolist(), runs["run_given"][:2].tolist()) == ([1, 2, 3], ["A1", "A2"])


def test_a_budget_that_earlier_runs_have_spent_is_pointed_out():
    with pytest.warns(of.OptiforgeWarning, match="2 earlier runs count toward the budget of 2"):
        of.run(STUDY, pytest.fail, budget=2, previous=pd.DataFrame({"a": [0, 1], "b": 0, "y": 1}))


def test_many_failing_settings_in_a_row_are_no_outage():
    runs = of.run(STUDY, lambda s: None if s["a"] else 1, design={"a": np.linspace(0, 1, 12), "b": 0})
    assert runs["status"].tolist() == ["done"] + ["failed"] * 11


def test_a_free_worker_does_not_wait_for_a_slow_one():
    calls, others_done = [], Event()

    def simulator(setting):
        calls.append(setting)
        if len(calls) == 5:
            others_done.set()
        return bowl(setting) if setting is not calls[0] or others_done.wait(30) else None

    with ThreadPoolExecutor(2) as executor:
        runs = of.run(STUDY, simulator, budget=5, executor=executor, workers=2, seed=0)
    assert (len(calls), set(runs["status"])) == (5, {"done"})


def test_a_run_that_ends_while_the_adviser_thinks_is_logged(tmp_path, monkeypatch):
    thinking, log = Event(), tmp_path / "log.sqlite"

    def advise(*_, **__):
        thinking.set()
        deadline = time.monotonic() + 10
        while of.read_table(log)["y"].isna().any() and time.monotonic() < deadline:
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(Adviser, "advise", advise)
    with ThreadPoolExecutor(2) as executor, pytest.raises(KeyboardInterrupt):
        slow = lambda s: 1 + (s["a"] and thinking.wait(10))  # noqa: E731
        of.run(STUDY, slow, budget=9, design={"a": [0, 1], "b": 0}, executor=executor, workers=2, log=log)
    assert of.read_table(log)["y"].tolist() == [1, 2]


def test_the_best_so_far_counts_only_runs_within_the_limits():
    responses = {"y": {"goal": "target", "target": 5}, "z": {"goal": "maximize", "high": 10}}
    study = of.Study(factors=SQUARE, responses=responses)
    table = pd.DataFrame({"a": [0, 0, 0, 0, 2], "b": 0, "y": [5, 9, 4, 7, 5], "z": [11, 3, 1, 0, 9]})
    history = History(study, match(study, table))
    np.testing.assert_array_equal(history.best_so_far("y"), [np.nan, 9, 4, 4, 4])
    np.testing.assert_array_equal(history.best_so_far("z"), [np.nan, 3, 3, 3, 3])
    assert history.front().tolist() == [1, 2]
    assert history.summary() == "best y 4, best z 3"
    assert history.hypervolumes() == pytest.approx([0, 0.11 / 0.21, 1, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give a budget"),
        ({"budget": 2.5}, "budget must be"),
        ({"budget": 2, "workers": 0}, "workers must be"),
        ({"budget": 2, "executor": object()}, "give workers"),
        ({"budget": 2, "log": "runs.csv"}, "name it runs.sqlite"),
        ({"design": {"a": [], "b": []}}, "holds no runs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(of.InputError, match=message):
        of.run(STUDY, bowl, **options)


def test_a_used_up_space_is_not_repeated_once_a_repeat_has_agreed():
    factors = {name: {"low": 0, "high": 2, "step": 1} for name in "ab"}
    study = of.Study(factors=factors, responses={"y": {"goal": "minimize"}})
    with pytest.warns(of.OptiforgeWarning, match="used up"):
        assert len(of.run(study, lambda s: {"y": s["a"] + s["b"]}, budget=14, seed=0)) == 10


def test_a_front_that_stands_still_sends_runs_to_empty_regions():
    """All trade-offs lie at b = 0, and there are only three of them."""
    factors = {"a": {"levels": [0, 1, 2]}, "b": {"low": 0, "high": 1}}
    study = of.Study(factors=factors, responses={name: {"goal": "minimize"} for name in "yz"}, deterministic=True)
    runs = of.run(study, lambda s: {"y": s["a"] + s["b"], "z": 2 - s["a"] + s["b"]}, budget=50, seed=0)
    scouts = runs[runs["reason"].str.contains("stood still")]
    assert len(scouts) >= 4 and scouts.index.min() > 25 and scouts["b"].median() > 0.2
