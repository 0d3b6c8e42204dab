"""The kriging likelihood, with the trend and the process variance profiled out.

The covariance of the data is σ² K, where K is the correlation matrix plus a nugget g / count on its diagonal. The
parameters are (log θ..., log g). Curvature is the average information of Gilmour, Thompson and Cullis (1995), which
costs next to nothing once K⁻¹ is known. No step holds more than a few n × n matrices.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from optiforge.arrays import Array
from optiforge.predictors import Kernel, Moments
from optiforge.predictors.kernels import squared_distances

KNOWN = 1e7  # the degrees of freedom of a noise variance that is given
_SLIGHT = 0.01  # of the variance at a site
_OVERSTEP = 2  # the information overstates the curvature; twice the Newton step is what real refits move by


@dataclass(frozen=True, eq=False)
class Likelihood:
    sites: Array  # (n, columns), expanded
    trend: Array  # (n, terms), of full rank
    y: Array
    count: Array
    correlation: str
    owner: Array  # which θ each column of the sites uses
    restricted: bool  # REML, which allows for the trend having been estimated
    noise: float  # a variance that is known from repeats, or given ...
    noise_dof: float  # ... and its degrees of freedom
    prior_mean: Array
    prior_precision: Array  # a matrix

    def on(self, rows: Array) -> Likelihood:
        return replace(self, sites=self.sites[rows], trend=self.trend[rows], y=self.y[rows], count=self.count[rows])

    def at(self, parameters: Array) -> Solution:
        return Solution(self, parameters)


class Solution:
    """The kriging equations at one value of the parameters. `cost` is infinite where they cannot be solved."""

    def __init__(self, problem: Likelihood, parameters: Array) -> None:
        self.problem, self.parameters = problem, parameters
        self.kernel = Kernel(problem.correlation, np.exp(parameters[problem.owner]))
        self.nugget = float(np.exp(parameters[-1]))
        self.nuggets = self.nugget / problem.count
        if self.kernel.is_radial:
            K, self._slope = self.kernel.radial(problem.sites, problem.sites)
        else:
            K = self.kernel.matrix(problem.sites, problem.sites)
        np.fill_diagonal(K, 1 + self.nuggets)
        self.L, failed = lapack.dpotrf(K.T, lower=True, overwrite_a=True)
        self.cost = np.inf if failed else self._solve()

    def _solve(self) -> float:
        """Generalized least squares. The R of one QR holds the trend's factor, its right side and the residual."""
        problem, terms = self.problem, self.problem.trend.shape[1]
        self.whitened = blas.dtrsm(1.0, self.L, np.column_stack([problem.trend, problem.y]), lower=True)
        R = np.triu(lapack.dgeqrf(self.whitened)[0][: terms + 1])
        self.G_inverse, singular = lapack.dtrtri(R[:terms, :terms])
        if singular:
            return np.inf
        self.beta = self.G_inverse @ R[:terms, terms]
        squares = float(R[terms:, terms] @ R[terms:, terms])
        dof = self.dof = max(len(problem.y) - terms * problem.restricted, 1)

        # Repeats only set a floor for the noise: runs may well differ by more than their repeats do.
        self.variance, self._noise_dof = max(squares / dof, 1e-30), 0.0
        if problem.noise > (0 if problem.noise_dof == KNOWN else self.nugget * self.variance):
            self._noise_dof = problem.noise_dof
            self.variance = (squares + self._noise_dof * problem.noise / self.nugget) / (dof + self._noise_dof)
        self._noise_excess = problem.noise / (self.nugget * self.variance) - 1 if self._noise_dof else 0.0

        offset = self.parameters - problem.prior_mean
        self._prior_slope = problem.prior_precision @ offset
        fit = dof * np.log(self.variance) + squares / self.variance + offset @ self._prior_slope
        fit += self._noise_dof * (self._noise_excess - np.log1p(self._noise_excess))
        volume = np.log(self.L.diagonal()).sum() + problem.restricted * np.log(np.abs(R.diagonal()[:terms])).sum()
        return float(fit / 2 + volume)

    @cached_property
    def weights(self) -> Array:
        """K⁻¹ (y - trend · beta)."""
        return blas.dtrsv(self.L, self.whitened[:, -1] - self.whitened[:, :-1] @ self.beta, lower=True, trans=1)

    def sharper_weights(self) -> Array:
        """As for a nugget 17 times smaller, which could not be factorized: the residuals are fitted again and again.

        More rounds would bring the rounding error of predictions near 1e-6 of the response's range.
        """
        weights = self.weights
        for _ in range(16):
            weights = self.weights + lapack.dpotrs(self.L, self.nuggets * weights, lower=True)[0]
        return weights

    @cached_property
    def correction(self) -> Array:
        """What the uncertain trend adds to the predictor's variance; see `KernelSum`."""
        return self.G_inverse.T @ np.hstack([self.whitened[:, :-1].T, -np.eye(len(self.beta))])

    def newton(self) -> tuple[Array, Array]:
        """The gradient of the cost, and a positive semi-definite estimate of its Hessian."""
        gradient, information = self._derivatives
        coupling = information[:-1, -1]
        return gradient, information[:-1, :-1] - np.outer(coupling, coupling) / max(information[-1, -1], 1e-30)

    def leave_one_out(self, *, free: Array | None = None) -> Moments | None:
        """Each site predicted from the others (Dubrule, 1983); None if a term of the trend hangs on a single site.

        Parameters that were fitted to all sites flatter that result. Those marked `free` are therefore moved, for each
        site, by one Newton step towards their values without it.
        """
        if np.square(np.linalg.qr(self.problem.trend)[0]).sum(axis=1).max() > 1 - 1e-8:
            return None
        P = self._precision(restricted=True)
        precision = P.diagonal()
        error, total = self.weights / precision, self.variance / precision
        if free is not None and free.any():
            shift, stretch = self._refit_effect(
                np.ascontiguousarray(P + np.tril(P, -1).T), error, total, np.append(free, True)
            )
            error, total = error + shift, total * np.exp(stretch)
        noise = total * np.minimum(self.nuggets * precision, 1)
        return Moments(self.problem.y - error, total - noise, noise * self.problem.count)

    def _refit_effect(self, P: Array, error: Array, total: Array, free: Array) -> tuple[Array, Array]:
        """How each held-out error and the log of its variance change. The last parameter here is log σ²."""
        precision = P.diagonal()
        shares = self._traces[:-1] / len(P)  # a θ with a slight share of the variance has about that at every site
        slight = np.abs(shares) < _SLIGHT
        by_total = np.tile(np.append(shares * slight, [0, 0]), (len(P), 1))
        for k, change in self._kernel_changes(~slight):  # symmetric with a diagonal of 0, so a triangle is half of it
            by_total[:, k] += 2 * np.vecdot(blas.dtrmm(1.0, change.T, P.T).T, P) / precision
        by_total[:, -2], by_total[:, -1] = P**2 @ self.nuggets / precision, 1
        by_error = error[:, None] * by_total - P @ self._pushes / precision[:, None]
        by_total, by_error = by_total[:, free], by_error[:, free]

        surprise = error**2 / total
        own_gradient = by_error * (error / total)[:, None] + by_total * (1 - surprise[:, None]) / 2
        information = self._derivatives[1][np.ix_(free, free)] + 0.1 * np.eye(free.sum())
        steps = _OVERSTEP * np.linalg.solve(information, own_gradient.T).T
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 4, 1)  # as far as a straight line can hold
        return np.vecdot(by_error, steps), np.vecdot(by_total, steps)

    def _precision(self, *, restricted: bool) -> Array:
        """The lower triangle of K⁻¹; if `restricted`, less the part that the trend takes."""
        inverse = lapack.dpotri(self.L, lower=True)[0]
        if not restricted:
            return inverse
        taken = blas.dtrsm(1.0, self.L, self.whitened[:, :-1] @ self.G_inverse, lower=True, trans_a=1)
        return blas.dsyrk(-1.0, taken, beta=1.0, c=inverse, lower=True, overwrite_c=True)

    def _kernel_changes(self, wanted: Array | None = None) -> Iterator[tuple[int, Array]]:
        """Parts of dK / dlog θ, each with the number of its θ; for all of them, or for a mask of those `wanted`."""
        sites, owner = self.problem.sites, self.problem.owner
        numbers = range(len(self.parameters) - 1) if wanted is None else np.flatnonzero(wanted).tolist()
        if self.kernel.is_radial:
            for k in numbers:
                own = sites[:, owner == k]
                yield k, squared_distances(own, own, self.kernel.theta[owner == k]) * self._slope
        else:
            for k, (difference, slope) in zip(owner, self.kernel.slopes(sites, sites), strict=True):
                if k in numbers:
                    yield k, difference * slope

    @cached_property
    def _pushes(self) -> Array:
        """dK · weights for each parameter and for log σ², as columns."""
        Z, alpha = self.problem.sites, self.weights[:, None]
        pushes = np.zeros((len(Z), len(self.parameters) + 1))
        if self.kernel.is_radial:  # (a - b)² = a² - 2ab + b² turns all the sums over pairs into one product
            sums, d = self._slope @ np.hstack([Z * alpha, Z**2 * alpha, alpha]), Z.shape[1]
            by_column = (Z * (Z * sums[:, -1:] - 2 * sums[:, :d]) + sums[:, d:-1]) * self.kernel.theta
            pushes += by_column @ (self.problem.owner[:, None] == np.arange(pushes.shape[1]))
        else:
            for k, change in self._kernel_changes():
                pushes[:, k] += change @ self.weights
        pushes[:, -2], pushes[:, -1] = self.nuggets * self.weights, self.problem.y - self.problem.trend @ self.beta
        return pushes

    @cached_property
    def _traces(self) -> Array:
        """trace(K⁻¹ dK) for each parameter."""
        P, Z = self._precision(restricted=self.problem.restricted), self.problem.sites
        by_nugget = P.diagonal() @ self.nuggets
        np.fill_diagonal(P, 0)
        if self.kernel.is_radial:
            P *= self._slope.T
            by_column = ((P.sum(axis=0) + P.sum(axis=1)) @ Z**2 - 2 * np.vecdot(Z.T, (P @ Z).T)) * self.kernel.theta
        else:
            by_column = np.array([np.vdot(P.T, change) for _, change in self._kernel_changes()])
        return np.append(2 * np.bincount(self.problem.owner, by_column), by_nugget)

    @cached_property
    def _derivatives(self) -> tuple[Array, Array]:
        """The gradient by the parameters, and the information on them and on log σ²."""
        gradient = (self._traces - self.weights @ self._pushes[:, :-1] / self.variance) / 2 + self._prior_slope
        gradient[-1] -= self._noise_dof * self._noise_excess / 2

        pushes = blas.dtrsm(1.0, self.L, self._pushes, lower=True)
        directions = self.whitened[:, :-1] @ self.G_inverse
        pushes -= directions @ (directions.T @ pushes)
        information = pushes.T @ pushes / (2 * self.variance)
        information[:-1, :-1] += self.problem.prior_precision
        information[-2:, -2:] += self._noise_dof / 2
        return gradient, information
