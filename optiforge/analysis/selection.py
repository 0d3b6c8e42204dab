"""Which terms to fit: those asked for, or the richest model that the runs support."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from optiforge.analysis.anova import twins
from optiforge.analysis.forward import FEWEST_DF, forward_search
from optiforge.analysis.inference import Inference
from optiforge.analysis.layout import Layout
from optiforge.analysis.matrices import cosines
from optiforge.analysis.separation import separate, separate_once
from optiforge.analysis.sources import MOST_INFLATION, Sources, centred
from optiforge.terms import Term, Terms, choose_terms

_MOST_FACTORS = 40  # beyond which the default is main effects
_MOST_FOUND = 20


def requested(layout: Layout, terms: Terms) -> Sources:
    """A list of terms as it is, or a named model in the factors that were varied."""
    if isinstance(terms, str | int):
        return separate_once(layout, named(layout, terms))
    names = list(layout.study.factors)
    spellings = {choose_terms([text], names, layout.levels)[0]: text.strip() for text in terms}
    return separate_once(replace(layout, spellings=spellings), list(spellings))


def named(layout: Layout, model: str | int) -> list[Term]:
    """In a mixture, products of components take the place of their powers, and of what is crossed with them."""
    picked = choose_terms(model, [layout.names[j] for j in layout.varied], layout.levels[layout.varied])
    terms = [tuple(layout.varied[k] for k in term) for term in picked]
    if not layout.mixture:
        return terms
    terms = [term for term in terms if all(term.count(j) < 2 for j in layout.mixture)]
    return [term for term in terms if not set(layout.crossed(term)) <= set(terms)]


def supported(layout: Layout) -> tuple[Sources, list[Term]]:
    """The richest sensible model, and the terms in it that a search of the data found."""
    mains = separate_once(layout, linear := named(layout, "linear"))
    if len(layout.varied) > _MOST_FACTORS:
        return mains, []
    second = _likeliest_first(mains, [t for t in named(layout, "quadratic") if len(t) == 2 and _is_spanned(layout, t)])
    for model in _rich_models(layout, linear, second):
        if _is_sound(model):
            return model, []
    base = separate_once(layout, linear + [term for term in second if len(set(term)) == 1])
    if not (_is_sound(base) and _has_orthogonal_squares(base)):
        base = mains
    # With more than half of what the distinct settings leave over, other sets of terms would fit as well.
    room = min((layout.cells.max() + 1 - base.width) // 2, base.df - FEWEST_DF, _MOST_FOUND)
    candidates = [term for term in second if term not in base.terms]
    found = forward_search(base, candidates, room) if candidates and room > 0 else []
    return separate(layout, dict.fromkeys(linear + base.terms + found)), found


def omits_interactions(model: Sources) -> bool:
    """Whether any interaction of two factors is neither fitted nor the alias of an effect."""
    covered = {*model.terms, *(term for terms in twins(model).values() for term in terms)}
    return not covered.issuperset(combinations(model.layout.varied, 2))


def _is_spanned(layout: Layout, term: Term) -> bool:
    """A square needs a third level, which settings that scatter about two levels are not."""
    if len(set(term)) > 1:
        return True
    z = layout.Z[:, term[0]]
    z = (z - z.min()) / np.ptp(z)
    return bool((np.minimum(z, 1 - z) > 0.1).any())


def _likeliest_first(mains: Sources, terms: list[Term]) -> list[Term]:
    """So that the interaction of the strongest factors is the one that stands for its aliases."""
    inference = Inference(mains)
    strength = {term[0]: np.sqrt(inference.share(source)) for source in mains.effects for term in source.terms}
    return sorted(terms, key=lambda term: -round(sum(strength.get(j, 0) for j in term), 9))


def _rich_models(layout: Layout, linear: list[Term], second: list[Term]) -> Iterator[Sources]:
    if layout.mixture:
        yield separate(layout, [term for term in named(layout, "quadratic") if len(term) == 1 or term in second])
        second = [term for term in second if len(set(term) & set(layout.mixture)) != 1]
    model = separate_once(layout, linear + second)
    yield model
    if layout.plots is not None:  # keep the few whole plots for the test of the main effects
        one_of_its_plot = layout.plot_marks.argmax(axis=0)[layout.plots]
        varying = [t for t in second if np.abs((own := layout.columns(t)) - own[one_of_its_plot]).max() > 1e-8]
        yield separate(layout, linear + varying)
    if 0 < model.df < FEWEST_DF and len(layout.varied) <= 16:  # Lenth's method needs every contrast
        yield separate(layout, [*linear, *second, *combinations(layout.varied, 3)])


def _is_sound(model: Sources) -> bool:
    """Whether no interaction is partly aliased, each effect has a test of some power, and none is ill-determined."""
    if any(len(set(term)) > 1 and len(partners) > 1 for term, partners in model.aliased.items()):
        return False
    inference = Inference(model)
    columns = [column for source in model.effects for column in model.places[source]]
    if not model.layout.mixture and model.columns.inflation[columns].max(initial=0) > MOST_INFLATION:
        return False
    if inference.is_noiseless:
        return True
    judged = inference.has_error & (model.df >= FEWEST_DF)
    return all(judged[column] or any(column in errors for _, errors in inference.lenths) for column in columns)


def _has_orthogonal_squares(model: Sources) -> bool:
    """As in an orthogonal array. Elsewhere, squares would take up the interactions that are left out."""
    squares = [model.columns.short[source] for source in model.effects if len(source.terms[0]) == 2]
    return not squares or bool(np.abs(np.triu(cosines(centred(*squares), centred(*squares)), 1)).max() < 1e-6)
