from itertools import combinations, product

import numpy as np
import pytest

import optiforge as of
from optiforge.errors import OptiforgeWarning


def study(hard, easy, constraints=()):
    factors = {f"x{j}": {"low": -1, "high": 1, "hard_to_change": j < hard} for j in range(hard + easy)}
    return of.Study.from_dict({"factors": factors, "constraints": constraints})


def numbers(plan):
    return plan.filter(regex=r"^x\d").to_numpy(float)


def is_held(plan, *names):
    return (plan.groupby("whole_plot")[list(names)].nunique() == 1).all(axis=None)


def information(X, plot):
    """Of generalized least squares, for the interactions of two factors; X may hold many designs."""
    F = np.stack([np.ones(X.shape[:-1]), X[..., 0], X[..., 1], X.prod(axis=-1)], axis=-1)
    return F.swapaxes(-1, -2) @ np.linalg.inv(np.eye(len(plot)) + (plot[:, None] == plot)) @ F


@pytest.mark.parametrize("seed", range(5))
def test_seven_factors_in_four_plots_of_four_are_orthogonal_and_clear_of_pairs(seed):
    plan = of.design(study(1, 6), "split-plot", runs=16, whole_plots=4, seed=seed)
    X = numbers(plan)
    assert plan.whole_plot.tolist() == np.repeat([1, 2, 3, 4], 4).tolist()
    assert is_held(plan, "x0")
    assert np.array_equal(X.T @ X, 16 * np.eye(7))
    assert not X[:, 1:].reshape(4, 4, 6).sum(axis=1).any()
    assert not any((X.T @ (a * b)).any() for a, b in combinations(X.T, 2))


@pytest.mark.parametrize(
    ("hard", "easy", "runs", "plots", "words"), [(1, 4, 16, 4, 0), (2, 4, 32, 8, 0), (2, 5, 32, 8, 1)]
)
def test_of_equally_efficient_designs_the_least_aliased_is_taken(hard, easy, runs, plots, words):
    plan = of.design(study(hard, easy), "split-plot", runs=runs, whole_plots=plots, terms="linear", seed=0)
    X = numbers(plan)
    assert not plan.groupby("whole_plot").sum().iloc[:, -easy:].any(axis=None)
    aliased = [sum(np.prod(columns, axis=0).mean() ** 2 for columns in combinations(X.T, n)) for n in (1, 2, 3, 4)]
    assert aliased == [0, 0, 0, words]


def test_blocks_hold_whole_plots_and_take_nothing_from_the_factors():
    plan = of.design(study(1, 3), "split-plot", runs=16, whole_plots=4, blocks=2, terms="linear", seed=0)
    assert plan.block.tolist() == [1] * 8 + [2] * 8
    assert is_held(plan, "x0", "block")
    assert not numbers(plan).reshape(2, 8, 4).sum(axis=1).any()


@pytest.mark.parametrize("criterion", "DI")
def test_unequal_plots_match_a_search_of_all_designs(criterion):
    def merit(M):
        M = M[np.linalg.det(M) > 1e-9]
        return np.linalg.det(M) if criterion == "D" else 1 / (np.linalg.inv(M).diagonal(0, 1, 2) @ [9, 3, 3, 1])

    sizes = [1, 2, 2, 4]
    plot, signs = np.repeat(range(4), sizes), np.array(list(product([-1, 1], repeat=13)))
    best = merit(information(np.stack([signs[:, plot], signs[:, 4:]], axis=-1), plot)).max()
    plan = of.design(
        study(1, 1), "split-plot", runs=9, whole_plots=sizes, terms="interactions", criterion=criterion, seed=0
    )
    assert sorted(plan.whole_plot.value_counts()) == sizes
    assert merit(information(numbers(plan)[None], plan.whole_plot.to_numpy()))[0] == pytest.approx(best)


@pytest.mark.parametrize(
    ("hard", "easy", "runs", "terms", "plots"),
    [(1, 6, 16, "linear", 4), (1, 2, 20, "quadratic", 5), (2, 2, 24, "interactions", 6), (1, 4, 8, "linear", 3)],
)
def test_the_default_plots_leave_degrees_of_freedom_for_their_error(hard, easy, runs, terms, plots):
    assert of.design(study(hard, easy), "split-plot", runs=runs, terms=terms, seed=0).whole_plot.nunique() == plots


def test_a_constraint_may_tie_easy_factors_to_hard_ones():
    plan = of.design(study(1, 2, ["abs(x0 + x1) <= 1"]), "split-plot", runs=20, terms="quadratic", seed=0)
    X = numbers(plan)
    assert is_held(plan, "x0")
    assert np.abs(X[:, 0] + X[:, 1]).max() == pytest.approx(1)
    F = np.column_stack([np.ones(20), X, X**2, *(a * b for a, b in combinations(X.T, 2))])
    assert np.linalg.matrix_rank(F, tol=0.3) == 10


def test_plots_that_allow_no_test_are_warned_of():
    with pytest.warns(OptiforgeWarning, match="no degree of freedom"):
        of.design(study(1, 2), "split-plot", runs=8, whole_plots=2)


@pytest.mark.parametrize(
    ("hard", "options", "message"),
    [
        (0, {}, "hard_to_change = true"),
        (1, {"whole_plots": 2, "terms": "quadratic"}, "at least 3 whole plots"),
        (1, {"whole_plots": 3, "blocks": 4}, "3 whole plots cannot fill 4 blocks"),
        (1, {"whole_plots": 13}, "from 1 to 12"),
        (1, {"whole_plots": [4, 4]}, "sum to 8, but runs is 12"),
        (2, {"terms": "quadratic"}, "at least 15 runs"),
    ],
)
def test_what_cannot_be_planned_is_explained(hard, options, message):
    with pytest.raises(of.InputError, match=message):
        of.design(study(hard, 2), "split-plot", runs=12, **options)


def test_a_plan_is_diagnosed_for_the_model_that_was_chosen_for_it():
    plan = of.design(study(1, 2), "split-plot", runs=12, whole_plots=4, blocks=2, seed=0)
    assert plan.attrs["terms"] == "linear"
    assert list(of.diagnose(study(1, 2), plan).terms.index) == ["x0", "x1", "x2"]


def test_neighbouring_plots_that_agree_are_to_be_set_afresh():
    plan = of.design(study(1, 2), "split-plot", runs=8, whole_plots=4, seed=0).sort_values(["x0", "whole_plot"])
    assert "afresh" in of.diagnose(study(1, 2), plan).notes[-1]
