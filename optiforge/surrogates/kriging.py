"""Kriging: a polynomial trend plus a Gaussian process."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from optiforge.arrays import Array, one_thread
from optiforge.crowds import coarsened, is_crowded, remote_first
from optiforge.errors import FitError, InputError, look_up, whole_number
from optiforge.predictors import Harmonics, KernelSum, Moments
from optiforge.predictors.kernel_sum import coordinates
from optiforge.predictors.kernels import PRODUCT, RADIAL
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.inducing import InducedSolution
from optiforge.surrogates.likelihood import KNOWN, Likelihood, Solution
from optiforge.surrogates.newton import maximize
from optiforge.surrogates.options import SearchSpace
from optiforge.surrogates.redundancy import without_redundant
from optiforge.surrogates.repeats import Repeats
from optiforge.terms import Terms, choose_basis, independent_columns

LARGEST_EXACT = 3000  # settings; past this, the model rests on a sample of them
_SAMPLE = 2000
_STARTS = [(-2, -9), (-1, -3), (0, -6), (1.5, -3), (3, -5)]  # log θ about its prior mean, and log nugget
_SETTINGS_PER_PARAMETER, _MANY_SETTINGS = 50, 500  # past either, leaving one setting out no longer moves the parameters
_DENSE = 300  # settings; only more can resolve the digits beyond a nugget of 1e-10


class Kriging(Surrogate):
    """Universal kriging. As in DACE, θ and β refer to inputs of mean 0 and standard deviation 1.

    - `trend`: "constant", "linear", "quadratic" or any other `terms` of `ResponseSurface`. Terms that the runs cannot
      separate are named in `dropped_`.
    - `correlation`: "gaussian", "matern52", "matern32", "exponential", "linear", "spherical", "cubic" or "spline".
    - `theta` fixes θ. Otherwise it is estimated within `theta_bounds`, one for each input unless `isotropic`.
    - `harmonics`: this many cosines of each input join it under a further θ, to follow bends and steps along it.
    - `noise`: the standard deviation of one row. None estimates it, and 0 interpolates.
    - `prior`: restricted likelihood with weak priors, which matters with few runs. False is plain maximum likelihood.
    - `start`: the `parameters_` of an earlier fit, to search from.

    After `fit`: `theta_`, `beta_`, `sigma2_` (the process variance), `noise_` and `log_likelihood_` (priors included).
    """

    search_space: ClassVar[SearchSpace] = {
        "correlation": ["gaussian", "matern52", "matern32", "exponential"],
        "trend": ["constant", "linear", "quadratic"],
        "isotropic": [False, True],
    }

    def __init__(
        self,
        *,
        trend: Terms = "constant",
        correlation: str = "gaussian",
        isotropic: bool = False,
        harmonics: int = 0,
        theta: ArrayLike | None = None,
        theta_bounds: tuple[float, float] = (1e-7, 1e3),
        noise: float | None = None,
        prior: bool = True,
        start: Array | None = None,
        categorical: Categorical = None,
    ) -> None:
        self.trend = trend
        self.correlation = correlation
        self.isotropic = isotropic
        self.harmonics = harmonics
        self.theta = theta
        self.theta_bounds = theta_bounds
        self.noise = noise
        self.prior = prior
        self.start = start
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> KernelSum:
        look_up("correlation", self.correlation, RADIAL | PRODUCT)
        count = whole_number("harmonics", self.harmonics, least=0)
        runs = self._runs = Repeats.of(X, y)
        order = np.random.default_rng(0).permutation(len(runs))  # so that any first few are a fair sample
        if crowded := is_crowded(runs.X):
            order = remote_first(runs.X, order)
        sample = order[:_SAMPLE] if len(runs) > LARGEST_EXACT else order

        basis = choose_basis(self.trend, self.names_, self.encoding_.levels)
        F = basis.matrix(self.encoding_.scaled(runs.X))
        kept = independent_columns(F[sample], most=max(len(sample) - 2, 1))
        self.dropped_ = basis[~kept].names(self.names_)

        level, size = self._units = self._standard(runs.y)
        covered = coarsened(runs.X) if crowded else runs.X
        harmonics = Harmonics.of(covered, self.encoding_.levels, count) if count else None
        problem = self._likelihood(harmonics, F[:, kept], (runs.y - level) / size, size)
        low, high = self._bounds(len(problem.prior_mean) - 1)
        shifts = [np.append(problem.prior_mean[:-1] + theta, nugget) for theta, nugget in _STARTS]
        starts = shifts if self.start is None else [self.start]
        best = self._search(problem.on(sample), starts, low, high)
        at_least = best.parameters[-1] < low[-1] + 0.01  # the runs ask for a smaller nugget
        if at_least and crowded:
            best = without_redundant(best, starts, low, high)
        solution = best if len(sample) == len(runs) else InducedSolution(best, problem.on(order))
        self._solution, self._free, self._position = solution, low < high, np.argsort(order)[runs.index]

        self.parameters_, self.theta_ = best.parameters, np.exp(best.parameters[:-1])
        self.beta_ = solution.beta * size + level * (np.arange(kept.sum()) == 0)
        self.sigma2_ = best.variance * size**2
        self.noise_ = np.sqrt(runs.row_noise(self.sigma2_ * best.nugget))
        self.log_likelihood_ = -best.cost - best.dof * np.log(size * np.sqrt(2 * np.pi))
        unresolved = at_least and self._free[-1] and solution is best and len(runs) > _DENSE
        return KernelSum(
            encoding=self.encoding_,
            harmonics=harmonics,
            kernel=best.kernel,
            sites=best.problem.sites,
            nuggets=solution.nuggets,
            weights=(best.sharper_weights() if unresolved else solution.weights) * size,
            trend=basis[kept],
            beta=self.beta_,
            correction=solution.correction,
            variance=self.sigma2_,
            noise=self.noise_**2,
        )

    def _standard(self, y: Array) -> tuple[float, float]:
        """The level and the size that bring the response near 0 and 1."""
        return float(np.median(y)), float(y.std()) or 1.0

    def _search(self, problem: Likelihood, starts: Sequence[Array], low: Array, high: Array) -> Solution:
        return maximize(problem, starts, low, high)

    def _likelihood(self, harmonics: Harmonics | None, F: Array, y: Array, size: float) -> Likelihood:
        runs = self._runs
        if self.noise is not None and not 0 <= self.noise < np.inf:
            raise InputError(f"noise is a standard deviation, so it cannot be {self.noise}")
        owner = self.encoding_.source * (not self.isotropic)
        plain = owner.max() + 1
        if harmonics:
            owner = np.append(owner, plain + np.unique(harmonics.source * (not self.isotropic), return_inverse=True)[1])
        mean, precision = _prior(np.arange(owner.max() + 1) >= plain, len(self.names_), self.correlation)
        return Likelihood(
            sites=coordinates(runs.X, self.encoding_, harmonics),
            trend=F,
            y=y,
            count=runs.count,
            correlation=self.correlation,
            owner=owner,
            restricted=self.prior,
            noise=(runs.pure_error if self.noise is None else self.noise**2) / size**2,
            noise_dof=runs.dof if self.noise is None else KNOWN,
            prior_mean=mean,
            prior_precision=precision * self.prior,
        )

    def _bounds(self, count: int) -> tuple[Array, Array]:
        """Of the parameters: the logarithms of θ and of the nugget."""
        low, high = (
            np.asarray(side, float) for side in (self.theta_bounds if self.theta is None else [self.theta] * 2)
        )
        if low.size not in (1, count) or not np.all((low > 0) & (low <= high)):
            raise InputError(f"theta takes 1 or {count} positive values, and theta_bounds a positive low and high")
        floor = 1e-10 if len(self._runs) <= _DENSE else 1e-12
        rounding = min(2 * len(self._runs) ** 2 * np.finfo(float).eps, 1e-10)  # of factorizing the correlations
        least, most = (rounding, rounding) if self.noise == 0 else (floor, 1e2)
        return np.log(np.append(low + np.zeros(count), least)), np.log(np.append(high + np.zeros(count), most))

    def variance(self, X: ArrayLike) -> Array:
        """The mean squared error of the predicted mean, without noise."""
        points = self._points(X)
        return self.predictor_.moments(points).variance

    def gradient(self, X: ArrayLike) -> Array:
        """The slope of the prediction in the inputs' own units, shape (points, inputs); NaN for a categorical one."""
        points = self._points(X)
        assert isinstance(self.predictor_, KernelSum)
        return self.predictor_.gradient(points)

    def leave_one_out(self) -> Moments:
        """Each training row as predicted from the other settings, in closed form, with θ and the noise held."""
        if (moments := self._left_out(None)) is None:
            raise FitError("a term of the trend hangs on a single setting, so that setting cannot be left out")
        return moments

    def held_out(self) -> HeldOut | None:
        """As `leave_one_out`, but allowing for θ and the noise having been fitted to the row that is left out."""
        few = len(self._runs) < min(_SETTINGS_PER_PARAMETER * self._free.sum(), _MANY_SETTINGS)
        moments = self._left_out(self._free if few else None)
        return moments and HeldOut(moments, spent=len(self.beta_))

    def _left_out(self, free: Array | None) -> Moments | None:
        solution = self._solution
        with one_thread():
            moments = solution.leave_one_out(free=free) if isinstance(solution, Solution) else solution.leave_one_out()
        if moments is None:
            return None
        (level, size), (mean, variance, noise) = self._units, moments.at(self._position)
        return Moments(level + mean * size, variance * size**2, self._runs.row_noise(noise * size**2))

    def describe(self) -> str:
        trend = self.trend if isinstance(self.trend, str) else "chosen"
        dropped = f" without {', '.join(self.dropped_)}" if self.dropped_ else ""
        sampled = f", on {_SAMPLE:,} inducing points" if isinstance(self._solution, InducedSolution) else ""
        fine = ", harmonics" if self.harmonics else ""
        return f"kriging ({self.correlation}, {trend} trend{dropped}{fine}{sampled})"


def _prior(is_harmonic: Array, inputs: int, correlation: str) -> tuple[Array, Array]:
    """The mean and the precision matrix of a wide normal prior on the log θ and the log nugget.

    Distances grow with the number of inputs, so θ is expected to fall with it. The log θ scatter about a common level
    that is itself uncertain, and those of harmonics about another, lower one.
    """
    power = 1 if correlation in RADIAL else 0.5  # a radial θ goes with a squared distance
    mean = power * (np.log(0.2 / inputs) - 2 * is_harmonic)
    covariance = power**2 * (2.5**2 * np.eye(len(mean)) + 2**2 * (is_harmonic[:, None] == is_harmonic))
    return np.append(mean, -3.5), np.linalg.inv(block_diag(covariance, 3.5**2 * np.eye(1)))
