"""What runs say of the constants of physics that may itself be wrong (Kennedy and O'Hagan, 2001).

The runs are physics + discrepancy + noise, and the discrepancy is a Gaussian process about zero. Its size and reach and
the size of the noise are averaged over a grid, as few runs cannot fix them. Constants are shares of their ranges, and
residuals are scaled to be near 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from optiforge.arrays import Array
from optiforge.predictors import Kernel

PRIOR_STD = 0.5  # of a normal that stands in for the range while searching; `draws` divides it out again
_THETAS = (0.02, 0.1, 0.5, 2.5)  # for standardized inputs, before dividing by their number
_NOISES = np.logspace(-3, 1, 25) ** 2
_DISCREPANCIES = np.logspace(-1.5, 1.5, 13) ** 2
_DRAWS, _TRIALS = 20_000, 1000
_LEAST_EFFECTIVE = 50  # trials; with fewer, their weights say nothing


@dataclass(frozen=True, eq=False)
class Errors:
    """Candidate covariances of the residuals. In its `basis`, each is diagonal with the given `variances`."""

    bases: Array  # (reaches, settings, settings)
    variances: Array  # (reaches, sizes, settings)
    log_prior: Array  # (sizes,)

    @classmethod
    def grid(
        cls, sites: Array, count: Array, *, discrepancy: bool, emulation: float, pure_error: float, dof: int
    ) -> "Errors":
        """`emulation` is the variance of an emulator, whose errors are as smooth as a discrepancy is."""
        root, width = np.sqrt(count), sites.shape[1]
        kernels = [Kernel("matern52", np.full(width, theta / width)).matrix(sites, sites) for theta in _THETAS]
        spectra, vectors = np.linalg.eigh(np.array(kernels) * np.outer(root, root))
        sizes = np.append(0.0, _DISCREPANCIES if discrepancy else [])
        near_pure_error = max(pure_error, _NOISES[0]) * np.logspace(-0.3, 0.3, 7)
        noises = np.sort(np.append(_NOISES, near_pure_error)) if dof else _NOISES
        size, noise = (grid.ravel() for grid in np.meshgrid(sizes, noises))
        log_prior = np.log(np.gradient(np.log(noises)) + 1e-12).repeat(len(sizes))
        log_prior -= dof / 2 * (np.log(noise) + pure_error / noise)
        variances = (size + emulation)[:, None] * np.maximum(spectra, 0)[:, None] + noise[:, None]
        return cls(vectors.transpose(0, 2, 1) * root, variances, log_prior)

    def log_likelihood(self, residuals: Array) -> Array:
        """Of each row of residuals, averaged over the candidates."""
        squares = np.square(residuals @ self.bases.swapaxes(1, 2)) @ (1 / self.variances).swapaxes(1, 2)
        cost = squares + np.log(self.variances).sum(axis=2)[:, None]
        return logsumexp(self.log_prior - cost / 2, axis=(0, 2))


class Posterior:
    """For physics that is linear in the constants: a mixture of normals, one for each candidate covariance.

    `slopes` has shape (settings, constants).
    """

    def __init__(self, errors: Errors, shares: Array, residuals: Array, slopes: Array) -> None:
        self.errors, self.slopes = errors, slopes
        J, r = errors.bases @ slopes, errors.bases @ (residuals + slopes @ (shares - 0.5))
        weighted = J[:, None] / errors.variances[..., None]
        self.precisions = weighted.swapaxes(2, 3) @ J[:, None] + np.eye(len(shares)) / PRIOR_STD**2
        pull = np.einsum("asnk,an->ask", weighted, r)
        offsets = np.linalg.solve(self.precisions, pull[..., None])[..., 0]
        self.means = 0.5 + offsets
        left = r[:, None] - offsets @ J.swapaxes(1, 2)
        cost = np.sum(left**2 / errors.variances + np.log(errors.variances), axis=2)
        cost += np.sum(offsets**2, axis=2) / PRIOR_STD**2 + np.linalg.slogdet(self.precisions)[1]
        self.weights = softmax(errors.log_prior - cost / 2)
        self.best = np.unravel_index(self.weights.argmax(), self.weights.shape)

    @cached_property
    def whitening(self) -> Array:
        """Makes the residuals independent and of variance 1, under the likeliest covariance."""
        return self.errors.bases[self.best[0]] / np.sqrt(self.errors.variances[self.best])[:, None]

    def influence(self, residuals: Array) -> tuple[Array, Array]:
        """Each setting's leverage on the constants, and how far the physics there moves when it is left out."""
        P = self.whitening.T @ self.whitening
        pulls = P @ self.slopes
        steps = np.linalg.solve(self.precisions[self.best], pulls.T).T
        leverage = np.minimum(np.vecdot(pulls, steps) / P.diagonal(), 1 - 1e-9)
        return leverage, -np.vecdot(self.slopes, steps) * (P @ residuals) / P.diagonal() / (1 - leverage)

    def draws(self) -> tuple[Array, Array]:
        """Draws of the constants with their weights, for an even prior over the ranges."""
        rng = np.random.default_rng(0)
        draws = self._sample(rng.choice(self.weights.size, _DRAWS, p=self.weights.ravel()), rng)
        inside = np.clip(draws, 0, 1)
        fits = (inside == draws).all(axis=1)
        if fits.sum() < _DRAWS / 100:  # the runs ask for a value outside the ranges
            return inside, np.ones(_DRAWS)
        return draws[fits], np.exp(np.sum((draws[fits] - 0.5) ** 2, axis=1) / (2 * PRIOR_STD**2))

    def exact_draws(self, residuals_at: Callable[[Array], Array]) -> tuple[Array, Array]:
        """As `draws`, but weighted by the physics itself. Half of the trials cover the whole ranges."""
        rng, k = np.random.default_rng(0), self.slopes.shape[1]
        parts = rng.choice(self.weights.size, _TRIALS // 20, p=self.weights.ravel())
        trials = np.vstack([self._sample(parts.repeat(20), rng), rng.random((_TRIALS, k))])
        trials = trials[((trials >= 0) & (trials <= 1)).all(axis=1)]
        means, precisions = self.means.reshape(-1, k)[parts], self.precisions.reshape(-1, k, k)[parts]
        offsets = trials - means[:, None]
        costs = np.vecdot(offsets @ precisions, offsets) - np.linalg.slogdet(precisions / (2 * np.pi))[1][:, None]
        log_proposal = np.logaddexp(logsumexp(-costs / 2, axis=0) - np.log(len(parts)), 0)
        with np.errstate(all="ignore"):
            logs = self.errors.log_likelihood(residuals_at(trials)) - log_proposal
            weights = softmax(np.where(np.isnan(logs), -np.inf, logs))
        return (trials, weights) if weights @ weights < 1 / _LEAST_EFFECTIVE else self.draws()

    def _sample(self, parts: Array, rng: np.random.Generator) -> Array:
        """One draw from each of these normals."""
        k = self.slopes.shape[1]
        roots = np.linalg.inv(np.linalg.cholesky(self.precisions.reshape(-1, k, k)))[parts]
        return self.means.reshape(-1, k)[parts] + np.einsum("dji,dj->di", roots, rng.normal(size=(len(parts), k)))
