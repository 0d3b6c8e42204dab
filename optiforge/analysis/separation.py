"""From the terms that are asked for to those that the runs can separate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from optiforge.analysis.layout import Layout
from optiforge.analysis.matrices import TOLERANCE, beyond, factors, parallel, span
from optiforge.analysis.sources import Columns, Source, Sources, centred, shortened, source_of
from optiforge.arrays import Array
from optiforge.terms import Term, basis_of, independent_columns

Short = dict[Source, Array]  # the shortened columns of each source
Aliased = dict[Term, tuple[str, ...]]


def separate(layout: Layout, terms: Iterable[Term]) -> Sources:
    """Simpler terms go first, and one that adds nothing to them is left out. Among terms of one order:

    - of interactions with the same column, the first stands for all, and those that are tangled otherwise are left out;
    - tangled squares become one source, the curvature, and so do tangled main effects.
    """
    base, terms, aliased = _base(layout, list(terms))
    tiers: list[list[Term]] = [[(layout.block,)]] if layout.levels[layout.block] > 1 else []
    tiers += [[(j,)] for j in range(layout.block + 1, len(layout.names))]
    tiers += [list(tier) for _, tier in groupby(sorted(terms, key=_order), _order)]
    short, _ = shortened(layout, [base, *(source_of(layout, term) for tier in tiers for term in tier)])
    kept = {base: short[base]}
    for tier in tiers:
        Q, inverse = factors(np.hstack(list(kept.values())))
        sources = {source: short[source] for source in (source_of(layout, term) for term in tier)}
        aliased |= _repeating(sources, list(kept), Q, inverse)
        if len(set(tier[0])) > 1:
            aliased |= _twins(_except(sources, aliased))
        tangled = _tangled(Q, sources := _except(sources, aliased))
        for source in tangled:
            partners = [other for other in tangled if other is not source] or list(kept)[1:] or [base]
            aliased[source.terms[0]] = tuple(other.label for other in partners)
        kept |= _except(sources, aliased)
        if tangled and _order(tier[0]) in ((1, 1), (2, 1)):
            kept |= _lump(layout, tangled, short, span(np.hstack(list(kept.values()))))
    in_order = [base, *sorted(list(kept)[1:], key=_place_in_tables)]
    return Sources(layout, Columns(layout, {source: kept[source] for source in in_order}), aliased)


def separate_once(layout: Layout, terms: Sequence[Term]) -> Sources:
    """`separate`, for terms that other responses will ask for too. Their order matters only among aliases."""
    first, model = layout.once(frozenset(terms), lambda: (terms, separate(layout, terms)))
    return separate(layout, terms) if model.aliased and first != terms else replace(model, layout=layout)


def _order(term: Term) -> tuple[int, int]:
    return len(term), len(set(term))


def _place_in_tables(source: Source) -> tuple[int, int, Term]:
    """The block, main effects, interactions, squares."""
    term = source.terms[0]
    return len(term) * source.is_effect, -len(set(term)), term


def _except(sources: Short, aliased: Aliased) -> Short:
    return {source: columns for source, columns in sources.items() if source.terms[0] not in aliased}


def _base(layout: Layout, terms: list[Term]) -> tuple[Source, list[Term], Aliased]:
    """The intercept, or in Scheffé's form the components that add up to it; the other terms; and those it rules out."""
    blending = [(j,) for j in layout.mixture]
    if not blending or not set(blending) <= set(terms):
        return source_of(layout, ()), terms, {}
    aliased = {t: tuple(map(layout.label, parts)) for t in terms if set(parts := layout.crossed(t)) <= set(terms)}
    independent = independent_columns(layout.columns(*blending))
    names = tuple(map(layout.label, blending)) if independent.all() else ()
    basis = basis_of(blending, layout.levels)[independent]
    base = Source(layout.own("linear blending"), "blending", tuple(blending), names, basis, np.zeros(len(basis)))
    return base, [term for term in terms if term not in blending and term not in aliased], aliased


def _repeating(sources: Short, earlier: list[Source], Q: Array, inverse: Array) -> Aliased:
    """The terms that add nothing to the earlier sources, which have the factors `Q` and `inverse`."""
    owners = np.repeat([source.label for source in earlier], [len(source.basis) for source in earlier])
    base, aliased = earlier[0].label, {}
    for source, columns in sources.items():
        if np.linalg.norm(beyond(Q, columns)) <= TOLERANCE * np.linalg.norm(columns).clip(1e-4):
            weights = np.abs(inverse @ (Q.T @ columns)).sum(axis=1)
            partners = dict.fromkeys(owners[weights > 1e-6 * np.linalg.norm(weights) + 1e-12].tolist())
            aliased[source.terms[0]] = tuple(name for name in partners if name != base) or (base,)
    return aliased


def _twins(sources: Short) -> Aliased:
    """The terms whose one column is that of a term before them."""
    if not (single := [source for source in sources if len(source.basis) == 1]):
        return {}
    columns = centred(*(sources[source] for source in single))
    return {
        source.terms[0]: (first.label,)
        for source, same in zip(single, parallel(columns, columns), strict=True)
        if same.any() and (first := single[same.argmax()]) is not source
    }


def _tangled(Q: Array, sources: Short) -> list[Source]:
    """Those with a column that the others and `Q` can stand in for."""
    if not sources:
        return []
    columns = np.hstack(list(sources.values()))
    scaled = beyond(Q, columns) / np.maximum(np.linalg.norm(columns, axis=0), 1e-4)
    _, values, axes = np.linalg.svd(scaled, full_matrices=False)
    estimable = (axes[values > TOLERANCE] ** 2).sum(axis=0) > 1 - TOLERANCE
    parts = np.split(estimable, np.cumsum([len(source.basis) for source in sources])[:-1])
    return [source for source, part in zip(sources, parts, strict=True) if not part.all()]


def _lump(layout: Layout, tangled: list[Source], short: Short, Q: Array) -> Short:
    """One source for what some main effects, or some squares, add to `Q`."""
    terms = tuple(sorted(source.terms[0] for source in tangled))
    columns = np.hstack([short[source_of(layout, term)] for term in terms])
    new = independent_columns(np.c_[Q, columns])[Q.shape[1] :]
    basis = basis_of(terms, layout.levels)[new]
    values = basis.matrix(layout.Z)
    if len(terms[0]) == 1:
        lump = Source(" + ".join(map(layout.label, terms)), "joint", terms, (), basis, values.mean(axis=0))
    else:  # zero at the corners, so that the intercept stays their mean; one coefficient is the sum of the squares'
        name = layout.own("curvature")
        lump = Source(name, "curvature", terms, (name,) if len(basis) == 1 else (), basis, values.max(axis=0))
    return {lump: columns[:, new] - short[source_of(layout, ())] * lump.offsets}
