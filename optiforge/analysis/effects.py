"""The analysis of one response."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from optiforge.analysis.anova import Twins, anova_table, coefficient_table, twins
from optiforge.analysis.box_cox import BoxCox, box_cox
from optiforge.analysis.canonical import Stationary, stationary_point
from optiforge.analysis.inference import ACTIVE, Inference, verdicts_of
from optiforge.analysis.layout import Layout
from optiforge.analysis.lenth import Lenth
from optiforge.analysis.sources import MOST_INFLATION, Source, Sources
from optiforge.arrays import Array
from optiforge.terms import Basis, Term, basis_of


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """The numbers of an analysis. Each is computed when it is first asked for."""

    response: str
    inference: Inference
    found: tuple[Term, ...] = ()  # by a search among terms that cannot all be fitted at once

    @property
    def model(self) -> Sources:
        return self.inference.model

    @property
    def layout(self) -> Layout:
        return self.model.layout

    @property
    def terms(self) -> list[str]:
        """The terms that were fitted, as `analyze` takes them."""
        return [self.layout.label(term) for term in self.model.terms]

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """By term, in coded units: estimate, std_error, t, error_df, p_value, and aliases if there are any."""
        return coefficient_table(self.inference, self.twins)

    @cached_property
    def anova(self) -> pd.DataFrame:
        """By term, then by part of the error: df, sum_sq (type III), mean_sq, f, error_df, p_value."""
        return anova_table(self.inference)

    @property
    def r2(self) -> float:
        """The share of the variation about the mean that the terms and blocks explain."""
        return self._explained(self.inference.unexplained)

    @property
    def adjusted_r2(self) -> float:
        return self._explained(self.rmse**2 * (len(self.layout.y) - 1))

    @property
    def predicted_r2(self) -> float:
        """As `r2`, with each run predicted from the others. NaN if the model needs every run."""
        room = 1 - self.leverages
        return self._explained(np.sum((self.residuals / room) ** 2)) if room.min() > 1e-9 else np.nan

    @property
    def rmse(self) -> float:
        """The standard deviation of the residuals."""
        return float(np.sqrt(self.inference.unexplained / self.model.df)) if self.model.df else np.nan

    @property
    def residuals(self) -> Array:
        """Of least squares, for each run that has a value, in the table's order."""
        return self.inference.least_squares.residuals

    @property
    def leverages(self) -> Array:
        return self.model.columns.leverages

    @property
    def variances(self) -> dict[str, float]:
        """The REML variance components of a split plot, if both can be estimated."""
        if not self.inference.is_mixed:
            return {}
        fit = self.inference.fit
        return {"whole_plot": max(float(fit.variances[0]), 0.0), "residual": fit.noise}

    @property
    def lenth(self) -> Lenth | None:
        """Where it took the place of the residual error."""
        return next((lenth for lenth, _ in self.inference.lenths), None)

    @cached_property
    def box_cox(self) -> BoxCox | None:
        return box_cox(self.inference)

    @cached_property
    def stationary(self) -> Stationary | None:
        return stationary_point(self.inference)

    @property
    def aliased(self) -> dict[str, tuple[str, ...]]:
        """Each term that has no value of its own, with what the runs cannot separate it from."""
        return {self.layout.label(term): partners for term, partners in self.model.aliased.items()}

    @cached_property
    def twins(self) -> Twins:
        return twins(self.model)

    @cached_property
    def verdicts(self) -> dict[Source, str]:
        """As from `verdicts_of`, the largest effect first. Without noise, one that explains 1 % is clear."""
        inference = self.inference
        effects = sorted(self.model.effects, key=lambda source: -round(inference.share(source), 12))
        if inference.is_noiseless:
            return {source: "clear" if inference.is_large(source) else "idle" for source in effects}
        chances = np.array([inference.test(source).p_value for source in effects])
        was_found = np.array([source.terms[0] in self.found for source in effects], dtype=bool)
        k = len(self.layout.varied) if self.found else 1
        tries = np.where(was_found, k * (k + 1) / 2, k)  # a search tries many terms, and shrinks the error
        verdicts = np.array(verdicts_of(chances, tries), dtype=object)
        verdicts[was_found & (verdicts != "clear")] = "possible"
        return dict(zip(effects, verdicts, strict=True))

    @property
    def active(self) -> list[str]:
        """The effects that are clear or possible, the largest first."""
        return [source.label for source, verdict in self.verdicts.items() if verdict in ACTIVE]

    def is_between_plots(self, source: Source) -> bool:
        return self.inference.is_between_plots(source)

    def surface(self, Z: Array) -> Array:
        """The model at coded inputs. Curvature and effects that belong to no one term add nothing."""
        basis, places = self._named
        return basis.matrix(Z) @ self.inference.coefficients[places]

    def profile(self, j: int) -> Array:
        """The model at each level of a category, or at a number's two ends, with the other factors at their mean."""
        return self.surface(self._ends(j))

    @cached_property
    def entangled(self) -> list[int]:
        """The numbers that moved so nearly in step with other terms that the runs hardly show their own effect."""
        layout, (basis, places) = self.layout, self._named
        products = self.model.columns.products[np.ix_(places, places)]

        def inflation(j: int) -> float:
            change, z = np.diff(basis.matrix(self._ends(j)), axis=0)[0], layout.Z[:, j]
            return float(change @ products @ change * len(z) * z.var() / np.ptp(z) ** 2)

        numbers = [j for j in layout.varied if not layout.levels[j] and j not in layout.mixture]
        return [j for j in numbers if inflation(j) > MOST_INFLATION]

    @cached_property
    def _named(self) -> tuple[Basis, list[int]]:
        named = [source for source in self.model.kept if source.names and source.role != "curvature"]
        basis = basis_of([term for source in named for term in source.terms], self.layout.levels)
        return basis, [column for source in named for column in self.model.places[source]]

    def _ends(self, j: int) -> Array:
        Z, levels = self.layout.Z, self.layout.levels
        ends = np.tile(np.where(levels, -1, Z.mean(axis=0)), (levels[j] or 2, 1))
        ends[:, j] = np.linspace(Z[:, j].min(), Z[:, j].max(), len(ends))
        return ends

    def _explained(self, squares: float) -> float:
        return float(1 - squares / self.inference.total) if self.inference.total else np.nan
