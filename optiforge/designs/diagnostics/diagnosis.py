"""What a plan can and cannot show, before any run is made."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.designs.aberration import resolution_of, word_lengths_of_runs
from optiforge.designs.coding import hard_to_change, varied
from optiforge.designs.diagnostics import precision
from optiforge.designs.diagnostics.aliasing import alias_matrix, alias_table, chains
from optiforge.designs.groups import read_earlier
from optiforge.designs.layout import Layout, joined
from optiforge.designs.optimal.goal import VARIANCE_RATIO
from optiforge.designs.optimal.mixture import evident_mixtures
from optiforge.designs.optimal.regressors import SPARE_RUNS, Regressors, choose_model
from optiforge.designs.region import Region, is_new
from optiforge.errors import InputError, listed
from optiforge.files import PathLike
from optiforge.study import Space, Study
from optiforge.terms import Basis, Terms, choose_basis, independent_columns

_MOST_RUNS = 2048
_MOST_COLUMNS = 600
_MOST_PAIRED = 40  # factors, for their interactions to be looked at
_SHOWN = 15


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Efficiencies are in per cent, variances in units of the noise variance, and distances in factor ranges."""

    runs: int
    terms: pd.DataFrame  # by term: df, std_error (of a coded coefficient), error_df, power
    effect: float  # what the power is for, in standard deviations of the noise
    aliases: pd.DataFrame  # term, alias, correlation
    alias_matrix: pd.DataFrame  # by estimate, its share of each second-order term that is left out
    inestimable: tuple[str, ...]
    word_lengths: dict[int, float]  # of a two-level plan
    d_efficiency: float
    g_efficiency: float
    i_efficiency: float
    mean_variance: float
    max_variance: float
    min_distance: float
    notes: tuple[str, ...]

    @property
    def resolution(self) -> int | None:
        """Of a two-level fraction. A plan whose main effects are not orthogonal has none."""
        length = resolution_of(self.word_lengths)
        return length if length and length >= 3 else None

    @property
    def power(self) -> pd.Series:
        return self.terms["power"]

    def __repr__(self) -> str:
        efficiencies = {"D": self.d_efficiency, "G": self.g_efficiency, "I": self.i_efficiency}
        full, partial = chains(self.aliases), self.aliases[self.aliases["correlation"].abs() < 1]
        lines = [f"{self.runs} runs" + (f", resolution {self.resolution}" if self.resolution else "")]
        if len(self.terms):
            lines += [f"Power to detect an effect of {self.effect:.3g} times the noise:"]
            lines += [self.terms.reset_index().to_string(index=False, float_format="{:.3g}".format, max_rows=40)]
        lines += ["Efficiency: " + ", ".join(f"{k} {x:.1f}%" for k, x in efficiencies.items() if not math.isnan(x))]
        if not self.inestimable:
            variances = f"mean {self.mean_variance:.3g}, max {self.max_variance:.3g}"
            lines += [f"Prediction variance over the noise's: {variances}"]
        lines += [f"Minimum distance: {self.min_distance:.3g}"] * math.isfinite(self.min_distance)
        lines += ["Full aliases:" + " none" * (not full), *(f"  {chain}" for chain in full[:_SHOWN])]
        lines += [f"  and {len(full) - _SHOWN} more"] * (len(full) > _SHOWN)
        if len(partial):
            term, alias, correlation = partial.iloc[int(partial["correlation"].abs().argmax())]
            lines += [f"Partial aliases: {len(partial)}; the strongest is {term} with {alias}, at {correlation:.2f}"]
        return "\n".join([*lines, *self.notes])


def diagnose(
    study: Study,
    plan: pd.DataFrame | PathLike,
    *,
    terms: Terms | None = None,
    effect: float | None = None,
    noise: float = 1.0,
    significance: float = 0.05,
    whole_plot_ratio: float = VARIANCE_RATIO,
    previous: pd.DataFrame | PathLike | None = None,
) -> Diagnosis:
    """Judge a plan, together with any `previous` runs, for a model.

    `terms` is by default the model that the plan was made for, or else the largest that it can test. `effect` is how
    far a term moves the response from its lowest to its highest, by default twice the `noise`, which is the standard
    deviation from run to run. The variance between whole plots is `whole_plot_ratio` times that from run to run.
    """
    noise = _positive("noise", noise)
    signal = 2.0 if effect is None else _positive("effect", effect) / noise
    significance = _positive("significance", significance, below=1)
    ratio = 0.0 if whole_plot_ratio == 0 else _positive("whole_plot_ratio", whole_plot_ratio, below=1e4)
    new = read_earlier(study, plan).useful
    layout = joined(read_earlier(study, previous).useful, new)
    X, names = layout.X, list(study.factors)
    if not 2 <= len(X) <= _MOST_RUNS:
        raise InputError(f"diagnostics take 2 to {_MOST_RUNS:,} runs, and there are {len(X):,}")

    space = next((blend for blend in evident_mixtures(study.space) if blend.allows(X).all()), study.space)
    blocks = layout.block_contrasts()
    if terms is None and isinstance(plan, pd.DataFrame):
        terms = plan.attrs.get("terms")
    model = _model(space, terms, X, blocks)
    full = np.hstack([model.matrix(X)[:, :1], blocks, model.matrix(X)[:, 1:]])
    kept = np.delete(independent_columns(full), np.s_[1 : 1 + blocks.shape[1]])
    fitted = np.hstack([model.matrix(X)[:, kept], blocks])
    errors = precision.Errors(fitted, layout.whole_plot, ratio)
    table = _term_table(space, model.basis, kept, errors, signal, significance)
    table["std_error"] *= noise

    others = _second_order(space, model, X)
    wider = replace(model.basis, powers=np.vstack([model.basis.powers, others.powers]))
    columns, labels = wider.matrix(model.coded(X)), np.array(wider.names(names), dtype=object)
    left_out = np.r_[~kept, np.ones(len(others), dtype=bool)]
    shares = alias_matrix(fitted, columns[:, left_out])[: kept.sum()]

    inestimable = tuple(dict.fromkeys(_term_names(model.basis[~kept], names)))
    return Diagnosis(
        runs=len(X),
        terms=table,
        effect=signal,
        aliases=alias_table(columns, labels, _term_names(wider, names), blocks),
        alias_matrix=pd.DataFrame(shares, labels[~left_out], labels[left_out]),
        inestimable=inestimable,
        word_lengths=word_lengths_of_runs(space, X),
        **_efficiencies(model, X, errors, complete=not inestimable),
        min_distance=_min_distance(space, X),
        notes=tuple(_notes(space, new, table, inestimable)),
    )


def _positive(name: str, value: object, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        ceiling = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number above 0{ceiling}, not {value!r}")
    return float(value)


def _model(space: Space, terms: Terms | None, X: Array, blocks: Array) -> Regressors:
    def is_testable(model: Regressors) -> bool:
        fits = len(model) + blocks.shape[1] + SPARE_RUNS <= len(X)
        return fits and bool(independent_columns(np.hstack([blocks, model.matrix(X)])).all())

    model = choose_model(Region(space, np.random.default_rng(0)), terms, is_testable)
    if len(model) > _MOST_COLUMNS:
        raise InputError(f"diagnostics take up to {_MOST_COLUMNS} coefficients, not {len(model):,}; give fewer terms")
    if space.mixture:
        return model
    low, high = space.bounds  # effects are stated over the factors' whole ranges, whatever the constraints leave
    is_coded = (model.basis.levels == 0) & (high > low)
    centre, scale = (low + high) / 2 * (model.basis.levels == 0), np.where(is_coded, (high - low) / 2, 1)
    return replace(model, centre=centre, scale=scale)


def _second_order(space: Space, model: Regressors, X: Array) -> Basis:
    """The terms up to second order that the model lacks. A square counts if the runs have three values for it."""
    if space.mixture or len(varied(space)) > _MOST_PAIRED:
        return model.basis[np.arange(0)]
    basis = choose_basis("quadratic", list(space.factors), model.basis.levels)
    values = np.where(basis.levels, basis.levels, [len(np.unique(x)) for x in X.T])
    basis = basis[(basis.powers < values).all(axis=1) & is_new(basis.powers, model.basis.powers)]
    return basis[basis.powers.astype(bool).sum(axis=1) <= (2 if len(basis) <= 2 * _MOST_COLUMNS else 1)]


def _term_names(basis: Basis, names: list[str]) -> Array:
    """For each column, the term that it belongs to."""
    terms = Basis(np.where(basis.levels, basis.powers > 0, basis.powers), 0 * basis.levels)
    return np.array(terms.names(names), dtype=object)


def _term_table(
    space: Space, basis: Basis, kept: Array, errors: precision.Errors, signal: float, significance: float
) -> pd.DataFrame:
    """A row for each term, blank if the runs cannot estimate all of it. The parts of a mixture have no test alone."""
    owners, rows = _term_names(basis, list(space.factors)), {}
    blended = np.asarray(basis.powers[:, space.mixture.columns if space.mixture else []].any(axis=1))
    for term in dict.fromkeys(owners[1:][~blended[1:]].tolist()):
        own = owners == term
        rows[term] = [own.sum(), math.nan, math.nan, math.nan]
        if kept[own].all():
            columns = np.flatnonzero(own[kept])
            covariance, freedom = errors.covariance[np.ix_(columns, columns)], errors.freedom(columns)
            power = precision.power(basis[own], covariance, freedom, signal, significance)
            rows[term][1:] = math.sqrt(covariance.diagonal().max()), freedom, power
    return pd.DataFrame.from_dict(rows, "index", columns=["df", "std_error", "error_df", "power"]).rename_axis("term")


def _efficiencies(model: Regressors, X: Array, errors: precision.Errors, *, complete: bool) -> dict[str, float]:
    """Efficiencies judge the settings and blocks alone. The variances also count the error between whole plots."""
    if not complete:
        efficiencies = dict.fromkeys(("d_efficiency", "g_efficiency", "i_efficiency"), 0.0)
        return efficiencies | dict.fromkeys(("mean_variance", "max_variance"), math.inf)
    space, own = model.region.space, np.s_[: len(model), : len(model)]
    plain, points = precision.Errors(errors.matrix).covariance[own], precision.probes(model, X)
    owners = _term_names(model.basis, list(space.factors))
    terms = [model.basis[owners == term] for term in np.unique(owners)]
    mean, largest = len(X) * np.vdot(plain, model.moments), precision.largest_variance(model, plain, points)
    return {
        "d_efficiency": math.nan if space.mixture else 100 * precision.d_efficiency(terms, plain, len(X)),
        "g_efficiency": 100 * len(model) / (len(X) * largest),
        "i_efficiency": float(100 * np.minimum(precision.least_mean_variance(model, points) / mean, 1)),
        "mean_variance": float(np.vdot(errors.covariance[own], model.moments)),
        "max_variance": precision.largest_variance(model, errors.covariance[own], points),
    }


def _min_distance(space: Space, X: Array) -> float:
    """Between two different settings."""
    from scipy.spatial.distance import pdist

    return float(pdist(space.scaled(np.unique(X, axis=0))).min(initial=math.inf))


def _notes(space: Space, new: Layout, table: pd.DataFrame, inestimable: tuple[str, ...]) -> list[str]:
    notes, names = [], list(space.factors)
    if inestimable:
        notes.append(f"These runs cannot tell {listed(inestimable, _SHOWN)} from earlier terms or blocks.")
    if untested := tuple(table.index[table["error_df"] == 0]):
        notes.append(f"No degrees of freedom are left to test {listed(untested, _SHOWN)}.")
    if space.mixture:
        notes.append("The parts of a mixture cannot move alone, so judge them by the prediction variance.")
    if broken := (~space.allows(new.X)).sum():
        notes.append(f"{broken} of the runs break a constraint.")
    for j in hard_to_change(space):
        changes = int(np.count_nonzero(np.diff(new.X[:, j])))
        if new.whole_plot is None:
            advice = "; the split-plot design, or the option whole_plots, needs fewer" * (changes > 3)
        else:
            advice = "; set it afresh for each whole plot all the same" * (changes < len(set(new.whole_plot)) - 1)
        notes.append(f"{names[j]} is hard to change. Changes in this order: {changes}{advice}.")
    return notes
