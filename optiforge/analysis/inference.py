"""The estimates of a model, and the test of each against the error that belongs to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optiforge.analysis.lenth import FEWEST_EFFECTS, Lenth
from optiforge.analysis.matrices import beyond
from optiforge.analysis.mixed import FTest, MixedFit, fit_mixed
from optiforge.analysis.sources import Source, Sources
from optiforge.arrays import Array

ALPHA = 0.05
ACTIVE = ("clear", "possible")  # the verdicts of effects that matter
UNTESTED = FTest(np.nan, np.nan, np.nan)

_MOST_CORRELATION = 0.3  # between effects, for Lenth's method
_LEAST_SHARE = 0.01  # of the variation, for an effect to count where there is no noise to compare it with


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """A split plot has two strata, between whole plots and within them; any other trial has only the second.

    With error left in every stratum the tests are t and F tests. A stratum without any has Lenth's method, or no test.
    """

    model: Sources

    @cached_property
    def least_squares(self) -> MixedFit:
        return fit_mixed(self.model.columns.factors, self._centred)

    @cached_property
    def fit(self) -> MixedFit:
        if not self.is_mixed:
            return self.least_squares
        plots = np.asarray(self.model.layout.plots)
        return fit_mixed(self.model.columns.factors, self._centred, [plots], ratios=self._balanced_ratio())

    @cached_property
    def coefficients(self) -> Array:
        coefficients = self.fit.coefficients.copy()
        coefficients[self.model.places[self.model.kept[0]]] += self._offset
        return coefficients

    @cached_property
    def total(self) -> float:
        """The sum of squares about the mean."""
        return float(np.var(self._centred) * len(self._centred))

    @cached_property
    def unexplained(self) -> float:
        return float(self.least_squares.residuals @ self.least_squares.residuals)

    @cached_property
    def within(self) -> tuple[int, float]:
        """The degrees of freedom and the sum of squares of the error within whole plots."""
        if self.model.layout.plots is None:
            return self.model.df, self.unexplained
        Q = self.model.columns.with_plots
        return Q.shape[0] - Q.shape[1], float(np.sum(beyond(Q, self._centred) ** 2))

    @property
    def between(self) -> tuple[int, float]:
        return self.model.df - self.within[0], self.unexplained - self.within[1]

    @cached_property
    def is_noiseless(self) -> bool:
        layout = self.model.layout
        is_exact = self.unexplained <= (1e-14 * np.linalg.norm(layout.y)) ** 2 + 1e-24 * self.total
        return layout.study.deterministic or not self.total or bool(self.model.df and is_exact)

    @property
    def is_mixed(self) -> bool:
        return self.between[0] > 0 and self.within[0] > 0 and not self.is_noiseless

    @cached_property
    def between_share(self) -> Array:
        """How much of each coefficient comes from comparing whole plots: 0 to 1."""
        _, inverse = self.model.columns.factors
        return (np.sum((inverse @ self._plots) ** 2, axis=1) / self._products.diagonal()).round(9)

    @cached_property
    def has_error(self) -> Array:
        """For each coefficient, whether the residuals can judge it."""
        share = self.between_share
        judged = ((share == 0) | (self.between[0] > 0)) & ((share == 1) | (self.within[0] > 0))
        return judged & (not self.is_noiseless)

    @cached_property
    def lenths(self) -> list[tuple[Lenth, dict[int, float]]]:
        """For each stratum that needs the method and suits it, with the standard errors of its coefficients."""
        effects = [c for source in self.model.effects if source.role != "blending" for c in self.model.places[source]]
        found = []
        for stratum in (0, 1) if not self.is_noiseless else ():
            columns = [c for c in effects if self.between_share[c] == stratum and not self.has_error[c]]
            if len(columns) < FEWEST_EFFECTS:
                continue
            spreads = np.sqrt(self._products.diagonal()[columns])
            correlations = self._products[np.ix_(columns, columns)] / np.outer(spreads, spreads)
            relative = spreads / np.median(spreads)
            lenth = Lenth.of(2 * self.coefficients[columns] / relative)
            is_noise = lenth.pse > 1e-10 * np.sqrt(self.total) * np.median(spreads)
            if is_noise and np.abs(np.triu(correlations, 1)).max() <= _MOST_CORRELATION:
                found.append((lenth, dict(zip(columns, lenth.pse / 2 * relative, strict=True))))
        return found

    def column_test(self, column: int) -> tuple[float, FTest]:
        """The standard error of a coefficient, and the test that it is zero."""
        if self.has_error[column]:
            error = np.sqrt(self.fit.covariance[column, column])
            df = self.fit.test(np.eye(1, len(self.coefficients), column)).error_df if self.is_mixed else self.model.df
            return error, FTest.of((self.coefficients[column] / error) ** 2, 1, df)
        for lenth, errors in self.lenths:
            if column in errors:
                return errors[column], FTest.of((self.coefficients[column] / errors[column]) ** 2, 1, lenth.df)
        return np.nan, UNTESTED

    def test(self, source: Source) -> FTest:
        places = self.model.places[source]
        if len(places) == 1:
            return self.column_test(places[0])[1]
        return self.fit.test(self.model.contrasts(source)) if self.has_error[places].all() else UNTESTED

    def df(self, source: Source) -> int:
        return len(self.model.contrasts(source))

    def sum_sq(self, source: Source) -> float:
        """What the source explains beyond all others: type III."""
        places = self.model.places[source]
        contrasts = self.model.contrasts(source)[:, places]
        values = contrasts @ self.least_squares.coefficients[places]
        return float(values @ np.linalg.solve(contrasts @ self._products[np.ix_(places, places)] @ contrasts.T, values))

    def share(self, source: Source) -> float:
        return self.sum_sq(source) / self.total if self.total else 0.0

    def is_between_plots(self, source: Source) -> bool:
        """Whether the effect is known mostly from comparing whole plots."""
        return bool(self.between_share[self.model.places[source]].mean() > 0.5)

    def is_large(self, source: Source) -> bool:
        return self.share(source) >= _LEAST_SHARE

    @property
    def _products(self) -> Array:
        return self.model.columns.products

    @cached_property
    def _offset(self) -> float:
        """Taken off the response for precision, where the first source can give it back."""
        return float(np.median(self.model.layout.y)) if self.model.kept[0].names else 0.0

    @cached_property
    def _centred(self) -> Array:
        return self.model.layout.y - self._offset

    @cached_property
    def _plots(self) -> Array:
        """The whole plots' marks at unit length, in the model's orthonormal columns."""
        marks, (Q, _) = self.model.layout.plot_marks, self.model.columns.factors
        return Q.T @ marks / np.sqrt(marks.sum(axis=0)) if marks.size else np.empty((self.model.width, 0))

    def _balanced_ratio(self) -> Array | None:
        """In a balanced split plot, the ratio of variances that makes each F the textbook's ratio of mean squares."""
        sizes, shares = self.model.layout.plot_marks.sum(axis=0), np.linalg.svdvals(self._plots) ** 2
        if np.ptp(sizes) or (shares * (1 - shares)).max() > 1e-12:  # each contrast lies wholly in one stratum
            return None
        between, within = (squares / df for df, squares in (self.between, self.within))
        return np.array([(between / within - 1) / sizes[0]]) if 1e-8 * within < between < 1e8 * within else None


def verdicts_of(chances: Array, tries: Array | float = 1) -> list[str]:
    """For each p-value: clear, possible, idle or untested.

    An effect is clear if it stays significant after Benjamini and Hochberg's correction for the number of effects, with
    its p-value multiplied by the `tries` that it took to find. It is possible if it is significant only on its own.
    """
    fair = tries * chances
    ordered = np.sort(fair[np.isfinite(fair)])
    limit = ordered[ordered * len(ordered) <= ALPHA * np.arange(1, len(ordered) + 1)].max(initial=-1)
    cases = [fair <= limit, chances <= ALPHA, chances > ALPHA]
    return np.select(cases, ["clear", "possible", "idle"], "untested").tolist()
