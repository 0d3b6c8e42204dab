"""Finding the belief that suits a response's runs best, again and again as they come in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtri

from optiforge.arrays import Array
from optiforge.learning.belief import FEW_STEPS, Belief, Warp, flat_belief
from optiforge.model.calibration import Calibration
from optiforge.predictors import KernelSum
from optiforge.surrogates import Kriging
from optiforge.surrogates.likelihood import Likelihood
from optiforge.surrogates.summed import SummedKriging

_KERNELS = ("gaussian", "matern52", "summed")
_BENDS = (3.0, 0.5)  # where a logarithm starts to bend, in distances from the extreme run to the median one
_WARP_COST = 0.5  # the log likelihood that a warp must gain
_NOISY_WARP_COST = 3.5  # a warp stretches the noise of the best runs, which blurs the optimum
_MOST_FOR_FRESH_STARTS = 100  # runs
_MOST_SUMMED = 200_000  # runs² × columns

Option = TypeVar("Option")
_merit = attrgetter("merit")


class _Form(NamedTuple):
    kernel: str
    warp: tuple[int, float] = (0, 1.0)  # its side and its bend


class _Fit(NamedTuple):
    merit: float
    form: _Form
    belief: Belief
    parameters: Array


class _Curious(Kriging):
    """With priors for choosing runs: noise must be shown, as a model that explains features away stops looking."""

    def _likelihood(self, *arguments: Any, **options: Any) -> Likelihood:
        problem = super()._likelihood(*arguments, **options)
        count = len(problem.prior_mean) - 1
        covariance = np.diag(np.append(np.full(count, 1.25**2), 12**2))  # of each log θ, and of the log nugget
        covariance[:-1, :-1] += 3**2
        mean = np.append(np.full(count, np.log(0.4 / count)), np.log(1e-10))
        return replace(problem, prior_mean=mean, prior_precision=np.linalg.inv(covariance))


class _CuriousSummed(SummedKriging, _Curious):
    pass


class Learner:
    """Compares forms, a kernel with a warp, by their likelihood.

    The first fit tries every warp, and then every kernel with the best of them. A later one starts from the last
    winner and tries one other warp and one other kernel; among hundreds of runs, only once they have grown by 1 %.

    `sides` are the ends that a warp may stretch. The runs are `exact` if they are known to be free of noise, and
    `counts` if they are a count that the same setting always gives again.
    """

    def __init__(
        self, categories: dict[int, int], sides: tuple[int, ...], *, exact: bool, counts: bool = False
    ) -> None:
        self.categories, self.exact, self._counts = categories, exact, counts
        self._form = _Form(_KERNELS[0])
        self._warps = [self._form.warp, *product(sides, _BENDS)]
        self._turn = self._compared_runs = 0
        self._starts: dict[str, Array] = {}  # by kernel
        self._last: tuple[bytes, Belief] | None = None

    def fit(self, X: Array, y: Array) -> Belief:
        runs = X.tobytes() + y.tobytes()
        if self._last is None or self._last[0] != runs:
            self._last = runs, self._likeliest(X, y) if np.ptp(y) else flat_belief(X, y, self.categories)
        return self._last[1]

    def calibrated(self, X: Array, y: Array) -> Belief:
        """A belief to quote: on the same scale, with the usual priors, and as wide as held-out runs show it must be.

        Its normal 90 % intervals are those of the calibration.
        """
        belief = self.fit(X, y)
        if not np.ptp(y):
            return belief
        kriging = self._kriging(self._form.kernel, Kriging, SummedKriging)
        held_out, process = kriging.fit(X, z := belief.warp(y)).held_out(), kriging.predictor_
        assert held_out
        moments, dof = held_out.moments, max(len(y) - held_out.spent, 1)
        found = Calibration.fit(z - moments.mean, moments.total, np.ones(len(y)), dof=dof, exact=self.exact)
        widening = (found.quantile(0.95) / ndtri(0.95)) ** 2
        assert isinstance(process, KernelSum)
        variance, noise = (
            widening * found.gain * process.variance,
            widening * (found.gain * process.noise + found.floor),
        )
        return replace(belief, process=replace(process, variance=variance, noise=noise))

    def _likeliest(self, X: Array, y: Array) -> Belief:
        if self._counts and np.ptp(y) <= FEW_STEPS:  # a smooth kernel would overshoot at every step
            self._form = _Form("exponential")
            return replace(self._fit(self._form, X, y, None).belief, stepped=True)
        columns = X.shape[1] + sum(count - 1 for count in self.categories.values())
        kernels = _KERNELS if len(y) ** 2 * columns <= _MOST_SUMMED else _KERNELS[:-1]
        form = self._form if self._form.kernel in kernels else self._form._replace(kernel=kernels[0])
        best = self._fit(form, X, y, self._starts.get(form.kernel))
        if form == self._form and abs(len(y) - self._compared_runs) < len(y) // 100:
            self._starts[form.kernel] = best.parameters
            return best.belief
        for warp in self._challengers(self._warps, form.warp):
            best = max(best, self._fit(form._replace(warp=warp), X, y, best.parameters), key=_merit)
        self._starts[form.kernel] = best.parameters
        for kernel in self._challengers(kernels, form.kernel):
            # A warm start can stay in a poor basin for good, so another kernel starts afresh while that is cheap.
            start = self._starts.get(kernel) if len(y) > _MOST_FOR_FRESH_STARTS else None
            fit = self._fit(best.form._replace(kernel=kernel), X, y, start)
            best, self._starts[kernel] = max(best, fit, key=_merit), fit.parameters
        self._form, self._turn, self._compared_runs = best.form, self._turn + 1, len(y)
        return best.belief

    def _challengers(self, options: Sequence[Option], winner: Option) -> list[Option]:
        others = [option for option in options if option != winner]
        return [others[self._turn % len(others)]] if self._turn and others else others

    def _fit(self, form: _Form, X: Array, y: Array, start: Array | None) -> _Fit:
        warp, kriging = Warp.of(y, *form.warp), self._kriging(form.kernel, _Curious, _CuriousSummed, start)
        process = kriging.learn(X, z := warp(y), [f"x{j}" for j in range(X.shape[1])]).predictor_
        assert isinstance(process, KernelSum)
        warp_cost = _NOISY_WARP_COST if process.noise > 1e-4 * z.var() else _WARP_COST
        merit = kriging.log_likelihood_ - warp_cost * bool(warp.side)
        return _Fit(merit, form, Belief(process, warp, float(z.std())), kriging.parameters_)

    def _kriging(self, kernel: str, joint: type[Kriging], summed: type[Kriging], start: Array | None = None) -> Kriging:
        kind, correlation = (summed, "gaussian") if kernel == "summed" else (joint, kernel)
        return kind(
            correlation=correlation, noise=0.0 if self.exact else None, start=start, categorical=self.categories
        )
