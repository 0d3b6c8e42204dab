from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest

import optiforge as of
from optiforge.designs import Layout
from optiforge.designs.optimal.annealing import Search
from optiforge.designs.optimal.goal import Goal
from optiforge.designs.optimal.regressors import regressors
from optiforge.designs.region import Region


def cube(count, constraints=(), **more):
    factors = {f"x{j}": {"low": -1, "high": 1} for j in range(count)}
    return of.Study.from_dict({"factors": factors | more, "constraints": constraints})


def numbers(plan):
    return plan.filter(regex=r"^x\d").to_numpy(float)


def linear(X):
    return np.column_stack([np.ones(len(X)), X])


def quadratic(X):
    return np.column_stack([linear(X), *(a * b for a, b in combinations_with_replacement(X.T, 2))])


def det(F):
    return np.linalg.det(F.T @ F)


@pytest.mark.parametrize("runs", [12, 16, 20, 28])
def test_a_saturated_linear_design_is_a_hadamard_matrix(runs):
    F = linear(numbers(of.design(cube(runs - 1), "optimal", runs=runs, terms="linear", seed=runs)))
    assert np.array_equal(F.T @ F, runs * np.eye(runs))


def test_the_search_alone_nearly_always_finds_the_orthogonal_design_for_11_factors_in_12_runs():
    found = 0
    for seed in range(30):
        model = regressors(Region(cube(11).space, np.random.default_rng(seed)), "linear")
        F = linear(Search(Goal(model, "D", 12, Layout(np.empty((0, 11))))).best())
        found += np.array_equal(F.T @ F, 12 * np.eye(12))
    assert found >= 27


@pytest.mark.parametrize(("runs", "largest"), [(5, 48), (6, 160), (7, 576), (9, 14336), (10, 73728), (11, 327680)])
def test_other_run_counts_reach_the_largest_determinant_of_a_sign_matrix(runs, largest):
    F = linear(numbers(of.design(cube(runs - 1), "optimal", runs=runs, terms="linear", seed=0)))
    assert abs(np.linalg.det(F)) == pytest.approx(largest)


def test_interactions_of_six_factors_in_32_runs_are_orthogonal():
    X = numbers(of.design(cube(6), "optimal", runs=32, terms="interactions", seed=0))
    F = np.column_stack([linear(X), *(a * b for a, b in combinations(X.T, 2))])
    assert np.array_equal(F.T @ F, 32 * np.eye(22))


def test_six_runs_in_the_square_beat_every_design_on_three_levels():
    grid = quadratic(np.array(list(product([-1, 0, 1], repeat=2))))
    on_grid = max(det(grid[list(rows)]) for rows in combinations(range(9), 6))
    assert det(quadratic(numbers(of.design(cube(2), "optimal", runs=6, terms="quadratic", seed=0)))) > 1.03 * on_grid


@pytest.mark.parametrize(("criterion", "counts"), [("D", [4, 4, 4]), ("I", [3, 6, 3])])
def test_a_parabola_gets_the_textbook_weights(criterion, counts):
    plan = of.design(cube(1), "optimal", runs=12, terms="quadratic", criterion=criterion, seed=0)
    assert plan.x0.value_counts().to_dict() == dict(zip([-1, 0, 1], counts, strict=True))


def test_moments_agree_with_random_settings_in_the_region():
    study = cube(3, ["x0 + x1 <= 0.5"], m={"levels": ["a", "b", "c"]})
    rng = np.random.default_rng(0)
    model = regressors(Region(study.space, rng), "quadratic")
    X = np.column_stack([rng.uniform(-1, 1, (100_000, 3)), rng.integers(3, size=100_000)])
    F = model.matrix(X[X[:, 0] + X[:, 1] <= 0.5])
    assert model.moments == pytest.approx(F.T @ F / len(F), abs=0.012)


def test_categories_alone_give_full_rank():
    levels = {"a": ["p", "q"], "b": ["p", "q", "r"], "c": ["p", "q"]}
    study = of.Study.from_dict({"factors": {name: {"levels": each} for name, each in levels.items()}})
    plan = of.design(study, "optimal", runs=5, terms="linear", seed=0)
    assert np.linalg.matrix_rank(linear(pd.get_dummies(plan[list(levels)], drop_first=True).to_numpy(float))) == 5
    assert not of.design(study, "optimal", runs=12, terms="interactions", seed=0)[list(levels)].duplicated().any()


def test_a_huge_grid_is_never_listed():
    study = of.Study.from_dict({"factors": {f"x{j}": {"levels": list(range(20))} for j in range(10)}})
    X = numbers(of.design(study, "optimal", runs=70, terms="quadratic", seed=0))
    assert set(X.ravel()) <= set(range(20))
    assert np.linalg.matrix_rank(quadratic(X)) == 66


def test_steps_under_a_constraint_match_a_search_of_all_designs():
    steps = {"x0": {"low": 0, "high": 3, "step": 1}, "x1": {"low": 0, "high": 6, "step": 2}}
    X = numbers(of.design(cube(0, ["x0 * x1 <= 7"], **steps), "optimal", runs=7, terms="quadratic", seed=0))
    allowed = [(a, b) for a in range(4) for b in range(0, 7, 2) if a * b <= 7]
    designs = quadratic(np.array(allowed))[list(combinations_with_replacement(range(len(allowed)), 7))]
    assert set(map(tuple, X)) <= set(allowed)
    assert det(quadratic(X)) == pytest.approx(np.linalg.det(designs.transpose(0, 2, 1) @ designs).max())


@pytest.mark.parametrize("radius", [1, 0.02])
def test_a_disc_gets_a_pentagon_and_its_centre(radius):
    X = numbers(of.design(cube(2, [f"x0^2 + x1^2 <= {radius**2}"]), "optimal", runs=6, terms="quadratic", seed=0))
    angles = np.arange(5) * 2 * np.pi / 5
    pentagon = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    assert np.hypot(*X.T).max() <= radius * (1 + 1e-9)
    assert (det(quadratic(X / radius)) / det(quadratic(pentagon))) ** (1 / 6) > 0.985


@pytest.mark.parametrize("criterion", "DI")
@pytest.mark.parametrize("width", [1e-2, 1e-5])
def test_a_thin_band_holds(width, criterion):
    study = cube(3, [f"abs(x0 + x1 + x2) <= {width}"])
    X = numbers(of.design(study, "optimal", runs=12, terms="quadratic", criterion=criterion, seed=0))
    assert np.abs(X.sum(axis=1)).max() <= width * (1 + 1e-6)
    assert np.linalg.matrix_rank(quadratic(X[:, :2]), tol=0.1) == 6


def test_a_forbidden_combination_is_left_out_of_a_named_model_and_refused_in_a_list():
    study = cube(1, ['m != "b" or k == "u"'], m={"levels": ["a", "b"]}, k={"levels": ["u", "v"]})
    plan = of.design(study, "optimal", runs=6, terms="interactions", seed=0)
    assert sorted(zip(plan.m, plan.k, plan.x0, strict=True)) == [
        (*pair, x) for pair in ("au", "av", "bu") for x in (-1, 1)
    ]
    with pytest.raises(of.InputError, match=r"no design can estimate m\[1\]:k\[1\]"):
        of.design(study, "optimal", runs=6, terms=["m", "k", "m:k"])


@pytest.mark.parametrize("seed", range(5))
def test_blocks_are_orthogonal_to_the_terms_where_they_can_be(seed):
    plan = of.design(cube(3), "optimal", runs=8, terms="interactions", blocks=2, seed=seed)
    assert plan.assign(sign=numbers(plan).prod(axis=1)).groupby("block")["sign"].sum().abs().tolist() == [4, 4]
    assert not plan.filter(like="x").duplicated().any()


def test_new_runs_complete_the_previous_ones():
    full = of.design(cube(3), "full-factorial", seed=0)
    plan = of.design(cube(3), "optimal", runs=3, terms="interactions", previous=full[:5], seed=0)
    assert plan.run.tolist() == [6, 7, 8]
    assert sorted(map(tuple, numbers(plan))) == sorted(map(tuple, numbers(full[5:])))


@pytest.mark.parametrize(("runs", "values"), [(6, 2), (12, 2), (13, 3)])
def test_the_default_terms_leave_three_runs_over(runs, values):
    X = numbers(of.design(cube(3), "optimal", runs=runs, seed=0))
    assert min(len(set(X.ravel())), 3) == values


def test_a_seed_repeats_the_plan():
    first, second = (of.design(cube(3, ["x0 + x1 <= 1"]), "optimal", runs=14, seed=3) for _ in range(2))
    assert first.equals(second)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (cube(4), {"runs": 12, "terms": "quadratic"}, "at least 15 runs, not 12"),
        (cube(4), {"runs": 16, "terms": "quadratic", "blocks": 3}, "at least 17 runs"),
        (cube(4), {"runs": 4}, "at least 5 runs"),
        (cube(2), {"runs": 8, "criterion": "A"}, "criterion"),
        (cube(2), {"runs": 2.5}, "whole number"),
        (cube(2, ["x0 + x1 >= 3"]), {"runs": 8}, "no setting"),
        (cube(40), {"runs": 900, "terms": "quadratic"}, "limit is 500"),
    ],
)
def test_what_cannot_be_planned_is_explained(study, options, message):
    with pytest.raises(of.InputError, match=message):
        of.design(study, "optimal", **options)


def test_no_seed_falls_short_of_the_face_centred_composite():
    def determinant(plan):
        X = numbers(plan)
        F = np.column_stack([linear(X), X**2, X * np.roll(X, 1, axis=1)])
        return np.linalg.det(F.T @ F)

    classical = determinant(of.design(cube(3), "central-composite", centre_points=0))
    for seed in range(20):
        assert determinant(of.design(cube(3), "optimal", runs=14, terms="quadratic", seed=seed)) >= classical - 1
