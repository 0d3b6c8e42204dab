"""A model as its sources of variation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from optiforge.analysis.layout import Layout
from optiforge.analysis.matrices import ModelMatrix, Orthonormal
from optiforge.arrays import Array
from optiforge.terms import Basis, Term, basis_of

Role = Literal["base", "block", "blending", "term", "curvature", "joint"]

MOST_INFLATION = 30  # of an effect's variance, by its likeness to other terms


@dataclass(frozen=True, eq=False)
class Source:
    """A source of variation: one term, or several that are tested together."""

    label: str
    role: Role
    terms: tuple[Term, ...]
    names: tuple[str, ...]  # of the columns' coefficients; none where those would be arbitrary
    basis: Basis
    offsets: Array  # taken off the columns of the basis

    @property
    def is_effect(self) -> bool:
        return self.role not in ("base", "block")


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """The model matrix of some sources, with what least squares needs of it. Several responses may share it."""

    layout: Layout
    short: Mapping[Source, Array]  # as from `shortened`

    @cached_property
    def matrix(self) -> ModelMatrix:
        return matrix_of(self.layout, list(self.short))

    @cached_property
    def factors(self) -> tuple[Orthonormal, Array]:
        """Q and the inverse of R."""
        return self.matrix.factors(np.hstack(list(self.short.values())))

    @cached_property
    def with_plots(self) -> Orthonormal:
        """Orthonormal columns that span the model and the whole plots."""
        if self.layout.plots is None:
            return self.factors[0]
        return matrix_of(self.layout, list(self.short), self.layout.plot_marks).factors()[0]

    @cached_property
    def products(self) -> Array:
        """The inverse of X'X: the covariance of the coefficients at unit noise."""
        return self.factors[1] @ self.factors[1].T

    @cached_property
    def inflation(self) -> Array:
        """Of each coefficient's variance, by its likeness to other terms."""
        return self.products.diagonal() * np.sum(centred(*self.short.values()) ** 2, axis=0)

    @cached_property
    def leverages(self) -> Array:
        return np.concatenate([np.sum((part @ self.factors[1]) ** 2, axis=1) for _, part in self.matrix.parts()])


@dataclass(frozen=True, eq=False, repr=False)
class Sources:
    """A model whose columns are independent."""

    layout: Layout
    columns: Columns
    aliased: dict[Term, tuple[str, ...]]  # each term without a value of its own, and what it is tangled with

    @cached_property
    def kept(self) -> tuple[Source, ...]:
        return tuple(self.columns.short)

    @cached_property
    def places(self) -> dict[Source, Array]:
        """The columns of each source in the matrix."""
        ends = np.cumsum([0, *(len(source.basis) for source in self.kept)])
        return {source: np.arange(*ends[k : k + 2]) for k, source in enumerate(self.kept)}

    @cached_property
    def effects(self) -> list[Source]:
        return [source for source in self.kept if source.is_effect]

    @property
    def terms(self) -> list[Term]:
        return [term for source in self.effects for term in source.terms]

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return self.columns.matrix.width

    @property
    def df(self) -> int:
        """What is left to estimate the error with."""
        return len(self.layout.y) - self.width

    def contrasts(self, source: Source) -> Array:
        """Rows of weights for the coefficients that give zero if the source has no effect."""
        picks = 1.0 * (self.places[source][:, None] == np.arange(self.width))
        return np.diff(picks, axis=0) if source.role == "blending" else picks  # a mixture's components are equal

    def without(self, sources: Sequence[Source]) -> "Sources":
        short = {source: columns for source, columns in self.columns.short.items() if source not in sources}
        return Sources(self.layout, Columns(self.layout, short), self.aliased)


def source_of(layout: Layout, term: Term) -> Source:
    """The source for one term, which may be the intercept, the block or a change over time."""

    def make() -> Source:
        role: Role = "base" if not term else "block" if term[0] >= layout.block else "term"
        basis = basis_of([term], layout.levels)
        return Source(layout.label(term), role, (term,), tuple(layout.column_labels(term)), basis, np.zeros(len(basis)))

    return layout.once(("source", term), make)


def matrix_of(layout: Layout, sources: Sequence[Source], *extra: Array) -> ModelMatrix:
    basis = Basis(np.vstack([source.basis.powers for source in sources]), layout.levels)
    offsets = np.concatenate([source.offsets for source in sources])
    return ModelMatrix(layout.Z, basis, offsets, np.column_stack([layout.Z[:, :0], *extra]))


def shortened(layout: Layout, sources: Sequence[Source], *extra: Array) -> tuple[dict[Source, Array], Array]:
    """The columns of the intercept and of each source, and the extra ones, with their lengths and angles in few rows.

    The first row is the direction of the intercept. Columns from different calls do not go together.
    """
    sources = list(dict.fromkeys([source_of(layout, ()), *sources]))
    short = matrix_of(layout, sources, *extra).shortened()
    *blocks, rest = np.hsplit(short, np.cumsum([len(source.basis) for source in sources]))
    return dict(zip(sources, blocks, strict=True)), rest


def centred(*short: Array) -> Array:
    """Shortened columns side by side, less their means."""
    return np.hstack(short)[1:]
