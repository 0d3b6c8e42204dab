"""The whole search: restarts on subsets, then one last reshaping and polish on all the rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optiforge.formula import simplify
from optiforge.surrogates.symbolic.operon import propose
from optiforge.surrogates.symbolic.reshaping import EXACT, Candidate, Reshaper, Rules
from optiforge.surrogates.symbolic.sample import Sample
from optiforge.surrogates.symbolic.starts import starts
from optiforge.surrogates.symbolic.tape import Tape

_MOST_TO_RESHAPE = 1500  # rows
_MOST_TO_POLISH = 20_000
_LONG = 40  # nodes
_SHORT = (14, 28)  # limits on nodes under which the search is also run, as a law is often lost among corrections


@dataclass(frozen=True)
class Found:
    front: list[Candidate]
    winner: Candidate  # the one on the front that should predict best
    loss: str


def search(
    sample: Sample,
    rules: Rules,
    *,
    losses: Sequence[str],
    operon: Any,
    restarts: int,
    subset: int,
    rng: np.random.Generator,
    report: Callable[[Reshaper], None],
) -> Found:
    """It settles on one of the `losses`. `report` is called `restarts` + 2 times at most."""
    few, many = sample.subset(subset, rng), sample.subset(max(subset, _MOST_TO_RESHAPE), rng)
    local = _by_best_loss(*_from_scratch(few, rules, losses))
    pool = Reshaper(replace(many, loss=local.sample.loss), rules, local.front)
    report(pool)
    for restart in range(restarts if sample.columns else 0):
        if rules.late or (pool.winner.error < EXACT and pool.winner.nodes < 10 + 4 * restart):
            break
        local = Reshaper(pool.sample.subset(subset, rng), rules)
        operon.set_params(random_state=int(rng.integers(2**32)), max_time=rules.seconds_left)
        log = restart % 2 == 0 and sample.one_sign and "exp" in rules.functions
        proposed = local.offer(propose(operon, local.sample, rules.functions, log=log, centred=restart % 4 == 3))
        for start in proposed[:3]:
            local.prune(start, _SHORT[0])
        for limit in _SHORT:
            local.improve(local.within(limit), 2, limit)
        local.improve(local.winner, rounds=2)
        pool.offer((one.formula for one in local.front), steps=5)
        report(pool)
    pool = _by_best_loss(*(Reshaper(replace(many, loss=loss), rules, pool.front) for loss in losses))
    pool.improve(pool.winner, rounds=3)
    pool.prune(pool.winner, 1)
    for limit in _SHORT:
        pool.improve(pool.within(limit), 2, limit)

    final = Reshaper(replace(sample.subset(_MOST_TO_POLISH, rng), loss=pool.sample.loss), rules, pool.front)
    report(final)
    front = [_rounded(candidate, final) for candidate in final.front]
    return Found(front, front[final.front.index(final.winner)], final.sample.loss)


def _by_best_loss(first: Reshaper, log: Reshaper | None = None) -> Reshaper:
    """Of searches on the same rows with the absolute and the log loss, the one whose errors best bear out its loss.

    The errors of a long formula may be lack of fit and not noise, and then say nothing of the loss. So it must also be
    about as good in percent, as it is where the noise has one size in all rows.
    """
    if log is None:
        return first
    both = first, log
    deviances = [one.winner.score + 2 * np.log(np.abs(one.sample.unit)).sum() for one in both]
    shares = [np.abs(Tape(one.winner.formula, log.sample).residuals).mean() for one in both]
    short = first.winner.nodes <= min(_LONG, 0.75 * first.rules.max_nodes)
    return first if deviances[0] <= deviances[1] and (short or shares[0] <= shares[1] * 1.1) else log


def _from_scratch(sample: Sample, rules: Rules, losses: Sequence[str]) -> Iterator[Reshaper]:
    """Grown without Operon, for each loss. The second may build on the first."""
    known: list[Candidate] = []
    for loss in losses:
        reshaper = Reshaper(replace(sample, loss=loss), rules)
        reshaper.offer(starts(reshaper.sample, reshaper.terms, rules.box))
        reshaper.improve(reshaper.winner, 1, _SHORT[-1])
        reshaper.offer(one.formula for one in known)
        reshaper.improve(reshaper.winner, rounds=2)
        known = reshaper.front
        yield reshaper


def _rounded(candidate: Candidate, reshaper: Reshaper) -> Candidate:
    """With the fewest digits that add no more than half a percent to its error."""
    tape = Tape(candidate.formula, reshaper.sample)
    constants = tape.constants
    for digits in range(3, 16):
        tape.set(np.array([float(f"{constant:.{digits}g}") for constant in constants]))
        error = math.sqrt(tape.squares / len(reshaper.sample))
        if error <= max(1.005 * candidate.error, 1e-14) and reshaper.rules.admit(formula := tape.formula()):
            if (plain := simplify(formula)).nodes < formula.nodes:  # a coefficient or an exponent has become 1
                return _rounded(replace(candidate, formula=plain, nodes=plain.nodes), reshaper)
            return replace(candidate, formula=formula, error=error)
    return candidate
