"""Forward selection of second-order terms, where the runs cannot support all of them at once."""

import numpy as np
from scipy.special import fdtrc

from optiforge.analysis.anova import lack_of_fit
from optiforge.analysis.inference import ALPHA, Inference
from optiforge.analysis.matrices import beyond, span
from optiforge.analysis.separation import separate
from optiforge.analysis.sources import Source, Sources, shortened, source_of
from optiforge.arrays import Array, chunks
from optiforge.terms import Term

FEWEST_DF = 2  # for the error of a default model


def forward_search(base: Sources, second: list[Term], most: int) -> list[Term]:
    """Up to `most` of the second-order terms, added one by one to the significant part of the base.

    A term brings along the main effects that it lacks. Its p-value is multiplied by twice the number of candidates
    that lack no more than it does, which favours interactions of active factors and keeps false alarms rare. If
    repeated runs prove that the base lacks something, all of it stays, and the best term need only be significant.
    """
    layout, inference = base.layout, Inference(base)
    candidates = [source_of(layout, term) for term in second]
    short, extra = shortened(layout, [*base.kept, *candidates], layout.plot_marks, layout.y - layout.y.mean())
    plots, y = extra[:, :-1], extra[:, -1]

    def spanned(sources: list[Source]) -> Array:
        return span(np.hstack([*(short[source] for source in sources), plots]))

    columns = {source.terms[0]: short[source] for source in candidates}
    misfits = any(test.p_value <= ALPHA for *_, test in lack_of_fit(inference))
    alone: dict[Term, list[Term]] = {term: [] for term in second}
    idle = [] if misfits else _idle(base, _chances(spanned(list(base.kept)), y, columns, alone, len(layout.y)))
    columns = {source.terms[0]: short[source] for source in idle if len(source.terms[0]) == 1} | columns
    Q = spanned([source for source in base.kept if source not in idle])
    found: list[Term] = []
    while columns and len(found) < most and np.sum(beyond(Q, y) ** 2) > 1e-20 * inference.total:
        lacking: dict[Term, list[Term]] = {
            term: [(j,) for j in set(term) if len(term) > 1 and (j,) in columns] for term in columns
        }
        rivals = np.cumsum(np.bincount([len(parents) for parents in lacking.values()]))
        plain = _chances(Q, y, columns, lacking, len(layout.y))
        chances = {term: rivals[len(parents)] * plain[term] for term, parents in lacking.items()}
        best = min(chances, key=lambda term: float(f"{chances[term]:.6g}"))  # of aliases, the likeliest
        if chances[best] > ALPHA * (rivals[len(lacking[best])] if misfits else 0.5):
            break
        Q = span(np.hstack([Q, *(columns.pop(term) for term in [*lacking[best], best])]))
        if len(best) > 1:
            found.append(best)
    return found


def _idle(base: Sources, chances: dict[Term, float]) -> list[Source]:
    """The terms that are not significant even beside the best second-order term, which may be what hides them."""
    best = min(chances, key=lambda term: float(f"{chances[term]:.6g}"))
    is_clear = chances[best] < ALPHA / 2 / len(chances)
    wider = Inference(separate(base.layout, [*base.terms, best]) if is_clear else base)
    idle = {s.terms for s in wider.model.effects if s.role == "term" and wider.test(s).p_value > ALPHA}
    return [source for source in base.effects if source.terms in idle]


def _chances(
    Q: Array, y: Array, columns: dict[Term, Array], parents: dict[Term, list[Term]], runs: int
) -> dict[Term, float]:
    """The p-value of each term, after the orthonormal columns `Q` and after its parents."""
    y, left = beyond(Q, y), {term: beyond(Q, own) for term, own in columns.items()}
    chances = dict.fromkeys(parents, 1.0)
    alike: dict[tuple[int, int], list[Term]] = {}  # terms with as many columns share one call of QR
    for term, given in parents.items():
        alike.setdefault((sum(left[t].shape[1] for t in given), left[term].shape[1]), []).append(term)
    for (before, own), terms in alike.items():
        if (rest_df := runs - Q.shape[1] - before - own) < FEWEST_DF:
            continue
        for some in (terms[part] for part in chunks(len(terms), len(y) * (before + own + 1))):
            stack = np.array([np.vstack([*(left[t].T for t in [*parents[term], term]), y]) for term in some])
            R = np.asarray(np.linalg.qr(stack.mT, mode="r"))
            gain, rest = np.sum(R[:, before:-1, -1] ** 2, axis=1), R[:, -1, -1] ** 2
            is_new = np.abs(R.diagonal(axis1=1, axis2=2)[:, :-1]).min(axis=1) >= 1e-6
            found = fdtrc(own, rest_df, gain / own / np.maximum(rest / rest_df, 1e-300))
            chances.update(zip(some, np.where(is_new, found, 1.0).tolist(), strict=True))
    return chances
