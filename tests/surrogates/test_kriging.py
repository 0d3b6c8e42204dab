import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.functions import hartmann6
from optiforge import InputError
from optiforge.predictors import Kernel, KernelSum
from optiforge.surrogates import Kriging, kriging

CORRELATIONS = ["gaussian", "matern52", "matern32", "exponential", "linear", "spherical", "cubic", "spline"]


def wavy(rows, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    U = rng.random((rows, 2))
    return U * [100, 0.5] + [200, 1], np.sin(5 * U[:, 0]) + U[:, 1] ** 2 + noise * rng.normal(size=rows)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture
def dace(reference_data):
    table = pd.read_csv(reference_data / "dace" / "data1.csv")
    return table[["x1", "x2"]].to_numpy(), table["y"].to_numpy()


def test_the_example_of_the_dace_manual(dace):
    X, y = dace
    fit = Kriging(theta=[3.5355, 2.1022], noise=0, prior=False).fit(X, y)
    points = np.array([X[0], [50, 50]])
    assert (fit.beta_[0] - y.mean()) / y.std(ddof=1) == pytest.approx(0.0918, abs=1e-4)
    assert fit.sigma2_ == pytest.approx(3.3995, abs=1e-4)
    assert fit.predict(points) == pytest.approx([34.1, 38.0610], abs=1e-4)
    assert fit.variance(points) == pytest.approx([0, 0.7526], abs=1e-4)
    assert fit.gradient(points) == pytest.approx(np.array([[0.2526, 0.1774], [-0.0141, -0.0431]]), abs=1e-4)


def test_the_search_finds_a_theta_at_least_as_likely_as_that_of_dace(dace):
    published = Kriging(theta=[3.5355, 2.1022], noise=0, prior=False).fit(*dace)
    found = Kriging(theta_bounds=(0.1, 20), noise=0, prior=False).fit(*dace)
    assert found.log_likelihood_ >= published.log_likelihood_ - 0.02


@pytest.mark.parametrize(
    ("correlation", "values"),  # at θ|d| = 0.1, 0.5 and 2, worked out from the formulas in the DACE manual
    [
        ("exponential", np.exp([-0.1, -0.5, -2])),
        ("linear", [0.9, 0.5, 0]),
        ("spherical", [0.8505, 0.3125, 0]),
        ("cubic", [0.972, 0.5, 0]),
        ("spline", [0.88, 0.15625, 0]),
    ],
)
def test_product_correlations(correlation, values):
    matrix = Kernel(correlation, np.array([2.0])).matrix(np.zeros((1, 1)), np.array([[0.05], [-0.25], [1]]))
    assert matrix[0] == pytest.approx(values)


@pytest.mark.parametrize("correlation", CORRELATIONS[:3])
def test_it_agrees_with_a_gaussian_process_of_scikit_learn(correlation):
    (X, y), (points, _) = wavy(30), wavy(10, seed=1)
    fit = Kriging(correlation=correlation, noise=0.1, prior=False).fit(X, y)
    length = X.std(axis=0, ddof=1) / np.sqrt(fit.theta_)
    shape = RBF(length / np.sqrt(2)) if correlation == "gaussian" else Matern(length, nu=int(correlation[-2]) / 2)
    kernel = ConstantKernel(fit.sigma2_) * shape
    other = GaussianProcessRegressor(kernel + ConstantKernel(1e6), alpha=0.1**2, optimizer=None).fit(X, y)
    mean, std = other.predict(points, return_std=True)
    assert fit.noise_ == pytest.approx(0.1, rel=1e-4)
    assert fit.predict(points) == pytest.approx(mean, abs=1e-4)
    assert fit.variance(points) == pytest.approx(std**2, rel=1e-3)
    density = multivariate_normal(np.full(30, fit.beta_[0]), kernel(X) + 0.1**2 * np.eye(30)).logpdf(y)
    assert fit.log_likelihood_ == pytest.approx(density, abs=1e-3)


@pytest.mark.parametrize("correlation", CORRELATIONS)
@pytest.mark.parametrize("options", [{}, {"trend": "quadratic", "isotropic": True}, {"harmonics": 3, "prior": False}])
def test_gradients_are_those_of_finite_differences(correlation, options):
    (X, y), (points, _) = wavy(40), wavy(5, seed=1)
    fit = Kriging(correlation=correlation, **options).fit(X, y)
    steps = np.diag([1e-5, 1e-7])
    slopes = [(fit.predict(points + step) - fit.predict(points - step)) / (2 * step.sum()) for step in steps]
    assert fit.gradient(points) == pytest.approx(np.transpose(slopes), rel=1e-3, abs=1e-5)

    problem, at = fit._solution.problem, fit.parameters_ + 0.3
    slopes = [(problem.at(at + step).cost - problem.at(at - step).cost) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    assert problem.at(at).newton()[0] == pytest.approx(slopes, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_every_correlation_learns(correlation):
    points, truth = wavy(200, noise=0, seed=1)
    assert rmse(Kriging(correlation=correlation).fit(*wavy(60, noise=0.02)).predict(points), truth) < 0.15 * truth.std()


def test_leave_one_out_solves_the_kriging_system_without_the_row():
    X, y = wavy(20)
    fit = Kriging(trend="linear").fit(X, y)
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    K = fit.sigma2_ * np.exp(-((Z[:, None] - Z) ** 2) @ fit.theta_) + fit.noise_**2 * np.eye(20)
    F = np.column_stack([np.ones(20), Z])
    system, left_out = np.block([[K, F], [F.T, np.zeros((3, 3))]]), fit.leave_one_out()
    for i in range(20):
        others = np.arange(23) != i
        weights = np.linalg.solve(system[others][:, others], system[others, i])
        assert left_out.mean[i] == pytest.approx(weights[:19] @ np.delete(y, i))
        assert left_out.total[i] == pytest.approx(K[i, i] - weights @ system[others, i])


def test_held_out_errors_match_full_refits_where_plain_leave_one_out_flatters():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.random((22, 5))
        y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=22)
        refits = np.array([Kriging().fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(22)])
        fit = Kriging().fit(X, y)
        ratios.append(
            np.array([rmse(fit.leave_one_out().mean, y), rmse(fit.held_out().moments.mean, y)]) / rmse(refits, y)
        )
    plain, corrected = np.mean(ratios, axis=0)
    assert plain < 0.85
    assert corrected == pytest.approx(1, abs=0.1)


def test_the_same_setting_twice_counts_both_and_shows_the_noise():
    X = np.repeat(np.linspace(0, 1, 15), 2)[:, None]
    fit = Kriging().fit(X, np.sin(4 * X[:, 0]) + np.tile([-0.1, 0.1], 15))
    assert fit.predict(X) == pytest.approx(np.sin(4 * X[:, 0]), abs=0.04)
    assert 0.09 < fit.noise_ < 0.15


def test_close_repeats_do_not_hide_the_error_between_runs():
    X, y = wavy(40, noise=0.3)
    shots = np.repeat(y, 10) + 0.001 * np.random.default_rng(0).normal(size=400)
    assert Kriging().fit(np.repeat(X, 10, axis=0), shots).noise_ == pytest.approx(0.3, rel=0.3)


@pytest.mark.parametrize("noise", [None, 0])
def test_800_close_points_in_two_dimensions(noise):
    points, truth = wavy(100, noise=0, seed=1)
    assert rmse(Kriging(noise=noise).fit(*wavy(800, noise=0)).predict(points), truth) < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_hartmann_6_does_not_collapse_to_the_mean(seed):
    X, points = qmc.LatinHypercube(6, rng=seed).random(200), np.random.default_rng(0).random((2000, 6))
    assert rmse(Kriging().fit(X, hartmann6(X)).predict(points), hartmann6(points)) < 0.6 * hartmann6(points).std()


def test_the_numbering_of_levels_does_not_matter():
    X, y = wavy(45)
    level = np.arange(45) % 3
    first, second = (np.column_stack([X, codes]) for codes in (level, (level + 1) % 3))
    a, b = (Kriging(categorical=[2]).fit(Z, y + (level == 1)).predict(Z) for Z in (first, second))
    assert a == pytest.approx(b, abs=1e-6)


def test_a_trend_drops_what_the_runs_cannot_separate():
    X, y = wavy(30)
    table = pd.DataFrame({"t": X[:, 0], "friction": np.arange(30) % 2})
    assert Kriging(trend="quadratic").fit(table, y).dropped_ == ["friction^2"]


@pytest.mark.parametrize("correlation", ["gaussian", "exponential"])
def test_memory_does_not_grow_with_inputs_or_with_points_to_predict(correlation):
    rng = np.random.default_rng(0)
    X, points = rng.random((250, 40)), rng.random((10_000, 40))
    tracemalloc.start()
    fit = Kriging(correlation=correlation, isotropic=True).fit(X, np.sin(X.sum(axis=1)))
    fit.held_out(), fit.predict(points[: 10_000 if correlation == "gaussian" else 300], return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 250**2 * 8  # one n × n × d array, or all the correlations at once, would take twice that


def test_inducing_points_beat_exact_kriging_on_the_same_sample(monkeypatch):
    monkeypatch.setattr(kriging, "LARGEST_EXACT", 150)
    monkeypatch.setattr(kriging, "_SAMPLE", 100)
    (X, y), (points, truth) = wavy(3000, noise=0.2), wavy(500, noise=0, seed=1)
    fit = Kriging().fit(X, y)
    assert len(fit.predictor_.sites) == 100
    assert rmse(fit.predict(points), truth) < 0.5 * rmse(Kriging().fit(X[:100], y[:100]).predict(points), truth)
    assert rmse(fit.leave_one_out().mean, y) == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"correlation": "gauss"}, "did you mean 'gaussian'"), ({"theta": [1, 2, 3]}, "1 or 2"), ({"noise": -1}, "-1")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Kriging(**options).fit(*wavy(10))


def test_harmonics_take_values_that_differ_only_by_rounding():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice([0.3, 0.1 + 0.2, 0.5], 30), rng.random(30)])
    y = X[:, 0] + np.sin(5 * X[:, 1])
    assert Kriging(harmonics=3).fit(X[5:], y[5:]).predict(X[:5]) == pytest.approx(y[:5], abs=0.02)


def test_dense_exact_runs_are_resolved_beyond_the_least_nugget():
    """Against the textbook equations at the fitted θ and nugget."""
    X, points = np.split(np.random.default_rng(0).random((900, 3)), [500])
    y, truth = (np.sin(5 * U[:, 0]) * np.exp(U[:, 1]) + U[:, 2] ** 3 for U in (X, points))
    fitted = Kriging().fit(X, y)
    form = fitted.predictor_
    K = form.kernel.matrix(form.sites, form.sites) + np.diag(form.nuggets)
    at_sites = y[np.argsort(X[:, 0])][np.argsort(np.argsort(form.sites[:, 0]))]
    plain = replace(form, weights=np.linalg.solve(K, at_sites - form.beta[0]))
    assert np.std(fitted.predict(points) - truth) < 0.7 * np.std(plain.mean(points) - truth) < 1e-4


def test_variances_are_computed_on_one_thread(monkeypatch):
    """They call numpy's BLAS and scipy's in turn, which with two pools of threads takes ten times as long."""
    X, seen = np.random.default_rng(0).random((10, 2)), set()
    kriging, whiten = Kriging().fit(X, X.sum(axis=1) ** 2), KernelSum.whiten

    def watched(self, r):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return whiten(self, r)

    monkeypatch.setattr(KernelSum, "whiten", watched)
    with threadpool_limits(2):
        kriging.predict(X, return_std=True)
    assert seen == {1}
