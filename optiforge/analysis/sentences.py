"""What an analysis says, in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import stdtr

from optiforge.analysis.anova import Twins
from optiforge.analysis.effects import Effects
from optiforge.analysis.inference import ACTIVE, ALPHA
from optiforge.analysis.layout import Layout
from optiforge.analysis.phrases import amount
from optiforge.analysis.sources import Source
from optiforge.errors import listed
from optiforge.formula import Name
from optiforge.terms import Term

_MOST_DESCRIBED = 3


def summary(effects: Effects) -> Iterator[str]:
    """What matters, and how."""
    name, inference = effects.response, effects.inference
    if not inference.total:
        yield f"{name} is the same in every run, so no factor affects it."
        return
    yield from dependence(name, effects.verdicts, effects.layout, effects.twins)
    yield from _large_but_unproven(effects)
    clear = [source for source, verdict in effects.verdicts.items() if verdict == "clear"]
    mains = [s for s in clear if s.role == "term" and len(s.terms[0]) == 1 and s.terms[0][0] not in effects.entangled]
    for source in mains[:_MOST_DESCRIBED]:
        yield from _direction(effects, source)
    if inference.within[0] and effects.model.effects:
        miss = _amount(effects, effects.rmse if effects.r2 < 1 else 0, 2)
        yield f"The model explains {100 * effects.r2:.1f} % of the variation and misses a run by about {miss}."
    active = [t for source, verdict in effects.verdicts.items() if verdict in ACTIVE for t in source.terms]
    if not effects.found and any(len(set(term)) < len(term) for term in active):
        yield from _stationary(effects)


def dependence(name: str, verdicts: Mapping[Source, str], layout: Layout, twins: Twins) -> Iterator[str]:
    """Which effects are clear, which are possible and which have no test."""
    clear, possible, untested = (
        _described([source for source, verdict in verdicts.items() if verdict == wanted], layout, twins)
        for wanted in ("clear", "possible", "untested")
    )
    if clear:
        yield f"{name} depends on {clear}."
    if possible:
        yield f"{name} may {'also ' if clear else ''}depend on {possible}; that could still be chance."
    if not clear and not possible and "idle" in verdicts.values():
        yield f"No {'tested ' if untested else ''}effect on {name} stands out from the noise in these runs."
    if untested:
        yield f"No test is possible for {untested}: the runs leave no error to compare with."


def cautions(effects: Effects) -> Iterator[str]:
    """How the tests were made, and what speaks against the model."""
    layout, inference = effects.layout, effects.inference
    if held := [name for j, name in enumerate(layout.study.factors) if j not in layout.varied]:
        yield f"Not varied in these runs: {listed(held)}."
    if not inference.total:
        return
    if effects.model.kept[0].role == "blending":
        parts = listed([layout.names[j] for j in layout.mixture])
        yield f"{parts} form a mixture, so the model is Scheffé's, in pseudo-components and without an intercept."
    if inference.is_noiseless:
        reason = "The study is deterministic" if layout.study.deterministic else "The model fits every run exactly"
        yield f"{reason}, so there are no p-values; an effect counts if it explains 1 % of the variation."
    elif layout.plots is not None:
        yield _split_plot(effects)
    if lenth := effects.lenth:
        yield (
            "With no runs left to estimate their noise, effects are tested by Lenth's method, which assumes that most "
            f"are small. An effect from low to high must exceed {_amount(effects, lenth.margin())}."
        )
    if layout.changes:
        yield f"The model allows for what changed over time ({listed(layout.changes)}), as it would for blocks."
    if tied := [layout.names[j] for j in effects.entangled]:
        yield (
            f"In these runs {listed(tied)} moved nearly in step with other terms, so the tests can miss an effect or "
            "credit the wrong factor. Leave out a factor that follows from others, or add runs that vary it alone."
        )
    if effects.found:
        found = listed([layout.label(term) for term in effects.found])
        yield f"{found} came from a search among terms that cannot all be fitted at once; confirm that with new runs."
    yield from _misfit(effects)
    yield from _outlier(effects)
    if (power := effects.box_cox) and power.suggested != 1 and effects.active:
        name = Name(effects.response)
        formula = {0: f"log({name})", 0.5: f"sqrt({name})"}.get(power.suggested, f"{name}^{power.suggested:g}")
        yield (
            f"The model would fit {formula} better (Box-Cox power {power.power:.2g}, 95 % interval {power.low:.2g} to "
            f"{power.high:.2g}). To analyze that, add a response with it as its formula."
        )


def unheeded(responses: Sequence[str]) -> Iterator[str]:
    if responses:
        yield (
            f"The given terms do not allow for what changed over time in {listed(responses)}, which can hide an effect "
            "or pass for one. The default model does, and so does a block column that marks the stretches."
        )


def inseparable(layout: Layout, aliased: Mapping[Term, Sequence[str]]) -> str:
    parts = [f"{layout.label(term)} (aliased with {listed(others, 2)})" for term, others in aliased.items()]
    return f"The runs cannot separate these terms, so they get no value of their own: {listed(parts, 20)}."


def _described(sources: list[Source], layout: Layout, twins: Twins) -> str:
    def described(source: Source) -> str:
        others = [layout.label(term) for term in twins.get(source, ()) if len(term) < 3]
        if source.role in ("curvature", "joint"):
            factors = listed([layout.names[term[0]] for term in source.terms])
            return (
                f"curvature (in one or more of {factors})"
                if source.role == "curvature"
                else f"{source.label} (one or more of them)"
            )
        if source.role == "blending":
            return "the proportions of the mixture"
        return source.label + (f" (aliased with {listed(others, 3)})" if others else "")

    return listed(list(map(described, sources)))


def _amount(effects: Effects, value: float, digits: int = 3) -> str:
    return amount(value, effects.layout.study.responses[effects.response].unit, digits)


def _large_but_unproven(effects: Effects) -> Iterator[str]:
    """A few whole plots give a weak test, so an effect that fails it can be larger than those that pass theirs."""
    share = effects.inference.share
    least = min((share(s) for s, verdict in effects.verdicts.items() if verdict == "clear"), default=np.inf)
    idle = [s for s, verdict in effects.verdicts.items() if verdict == "idle" and effects.is_between_plots(s)]
    if large := [source for source in idle if share(source) > least]:
        yield (
            f"The effect of {_described(large, effects.layout, effects.twins)} looks large, but "
            f"{effects.layout.plot_marks.shape[1]} whole plots are too few to tell it from their own scatter."
        )


def _direction(effects: Effects, source: Source) -> Iterator[str]:
    layout, (j,) = effects.layout, source.terms[0]
    means = effects.profile(j)
    others = [s for s in effects.model.effects if effects.verdicts[s] in ACTIVE and s is not source and j in s.terms[0]]
    linked = [s.label for s in others if len(set(s.terms[0])) > 1]
    is_curved = any(s.role == "term" and set(s.terms[0]) == {j} for s in others)
    ending = " (not in a straight line)" if is_curved else ""
    ending += f" on average, but see {listed(linked, 2)}." if linked else "."
    if layout.levels[j]:
        levels = layout.categories[j]
        yield (
            f"{effects.response} is highest with {layout.names[j]} {levels[means.argmax()]} and lowest with "
            f"{levels[means.argmin()]}, by {_amount(effects, np.ptp(means))}{ending}"
        )
    elif j not in layout.mixture:
        low, high = layout.seen[j][[0, -1]]
        change, unit = means[1] - means[0], layout.study.factors[layout.names[j]].unit
        yield (
            f"Raising {layout.names[j]} from {low:g} to {f'{high:g} {unit}'.strip()} "
            f"{'raises' if change > 0 else 'lowers'} {effects.response} by {_amount(effects, abs(change))}{ending}"
        )


def _stationary(effects: Effects) -> Iterator[str]:
    if not (stationary := effects.stationary):
        return
    factors = effects.layout.study.factors
    place = ", ".join(
        f"{name} = {amount(value, factors[str(name)].unit, 5)}" for name, value in stationary.point.items()
    )
    if {j for term in effects.model.terms for j in term} - set(map(effects.layout.names.index, stationary.point.index)):
        place += " (with the other factors at their middle, or averaged)"
    if stationary.kind == "ridge":
        axis = np.abs(stationary.axes.to_numpy()[:, np.abs(stationary.eigenvalues).argmin()])
        along = listed(list(stationary.point.index[axis > 0.3 * axis.max()]))
        yield f"The surface is a ridge: it hardly curves in one direction, along {along}, so no point stands out."
    elif not stationary.inside:
        yield f"The surface's {stationary.kind} lies outside the region studied, so the best setting is on its edge."
    elif stationary.kind == "saddle":
        yield f"The surface has a saddle at {place}, so its highest and lowest values lie on the edge of the region."
    else:
        yield f"The surface has a {stationary.kind} of {_amount(effects, stationary.value, 5)} at {place}."
    if stationary.kind != "ridge" and stationary.inside and not stationary.certain:
        yield "Its curvature in one direction is within the noise, so it may also be a ridge."


def _split_plot(effects: Effects) -> str:
    layout, inference = effects.layout, effects.inference
    opening = f"The runs form {layout.plot_marks.shape[1]} whole plots"
    if variances := effects.variances:
        between, within = (_amount(effects, np.sqrt(variance)) for variance in variances.values())
        return (
            f"{opening}, so each effect is tested against its own error (REML). The standard deviation is {between} "
            f"between whole plots and {within} within them."
        )
    if inference.between[0] or "untested" not in effects.verdicts.values():
        return f"{opening}, and each effect is judged within its own stratum."
    return f"{opening}, too few to tell the effects that are constant in them from their own scatter."


def _misfit(effects: Effects) -> Iterator[str]:
    chances, own = effects.anova["p_value"], effects.layout.own
    is_fitted = any(source.role == "curvature" for source in effects.model.effects)
    if (chance := chances.get(own("curvature"), 1)) <= ALPHA:
        remedy = "runs on the axes would show which factor bends" if is_fitted else "the model leaves that out"
        yield f"The response is curved between the low and the high settings (p = {chance:.2g}); {remedy}."
    if (chance := chances.get(own("lack of fit"), 1)) <= ALPHA:
        yield f"The model misses the runs by more than repeated runs differ (lack of fit, p = {chance:.2g})."


def _outlier(effects: Effects) -> Iterator[str]:
    """The run that the others predict worst, if that is significant after Bonferroni's correction."""
    layout, df = effects.layout, effects.model.df - 1
    if df < 3 or layout.plots is not None or effects.inference.is_noiseless:
        return
    gains = effects.residuals**2 / np.maximum(1 - effects.leverages, 1e-9)
    worst = int(gains.argmax())
    t = np.sqrt(gains[worst] * df / max(effects.inference.unexplained - gains[worst], 1e-12 * gains[worst]))
    if 2 * stdtr(df, -t) * len(gains) > ALPHA:
        return
    if len(tied := layout.rows[np.isclose(gains, gains[worst], rtol=1e-9, atol=0)] + 1) > 1:
        yield f"Runs {listed(tied)} from the top contradict each other in {effects.response}; check them."
    else:
        yield (
            f"Run {layout.rows[worst] + 1} from the top, with {effects.response} = {layout.y[worst]:g}, lies far from "
            "what the other runs predict; check it."
        )
