"""Multi-fidelity kriging, in the recursive form of Le Gratiet and Garnier (2014)."""

from dataclasses import replace
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.hybrid.patterns import Preprocessed
from optiforge.predictors import KernelSum, Predictor
from optiforge.surrogates import Kriging
from optiforge.surrogates.likelihood import Likelihood


class MultiFidelity(Preprocessed):
    """A multiple of the physics, plus `surrogate`, which is a `Kriging`. The two are estimated together."""

    def _learn(self, inputs: Array, y: Array) -> Predictor:
        kriging = self._backend()
        if not isinstance(kriging, Kriging) or kriging.harmonics or kriging.isotropic:
            raise InputError(f"multi-fidelity takes kriging with a θ for each input and no harmonics, not {kriging!r}")
        if not isinstance(kriging.trend, str | int):
            terms = kriging.trend
        elif kriging.trend in ("constant", "linear"):
            terms = self.names_ if kriging.trend == "linear" else []
        else:
            raise InputError('multi-fidelity kriging takes the trend "constant", "linear" or a list of terms')
        name = self.input_name(self.names_)
        self.inner_ = _Drifting(**kriging.get_params() | {"trend": [name, *terms]})
        self._words = f"{kriging.correlation}, {kriging.trend if isinstance(kriging.trend, str) else 'chosen'} trend"
        return self.inner_.learn(inputs, y, [*self.names_, name]).predictor_

    def significance(self) -> float:
        """How many standard errors the multiple of the physics lies from 0."""
        fitted = self.inner_.predictor_
        assert isinstance(fitted, KernelSum)
        if not fitted.trend.powers[:, -1].any():  # the runs cannot separate it from the constant
            return 0.0
        error = np.sqrt(fitted.variance) * np.linalg.norm(fitted.correction[:, 1 - len(fitted.beta)])
        return float(abs(fitted.beta[1]) / error)

    def describe(self) -> str:
        return f"multi-fidelity kriging on {self._physics_words} ({self._words})"


class _Drifting(Kriging):
    """The last input enters the trend, but not the correlation."""

    def _likelihood(self, *arguments: Any, **options: Any) -> Likelihood:
        problem = super()._likelihood(*arguments, **options)
        kept = np.arange(len(problem.prior_mean)) != problem.owner[-1]
        return replace(
            problem,
            sites=problem.sites * np.append(np.ones(len(problem.owner) - 1), 0),
            owner=np.append(problem.owner[:-1], 0),
            prior_mean=problem.prior_mean[kept],
            prior_precision=problem.prior_precision[np.ix_(kept, kept)],
        )

    def _fit(self, X: Array, y: Array) -> KernelSum:
        fitted = super()._fit(X, y)
        return replace(fitted, kernel=replace(fitted.kernel, theta=np.append(fitted.kernel.theta[:-1], 0)))
