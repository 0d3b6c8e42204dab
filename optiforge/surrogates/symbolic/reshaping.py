"""Growing and pruning formulas on one sample, keeping the best of each length."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice, permutations

import numpy as np

from optiforge.arrays import Array
from optiforge.formula import Call, Formula, Name, Number, proved_finite, simplify
from optiforge.formula.intervals import Box
from optiforge.surrogates.symbolic.moves import longer, shorter
from optiforge.surrogates.symbolic.sample import Sample
from optiforge.surrogates.symbolic.tameness import is_tame, probes_in
from optiforge.surrogates.symbolic.tape import Tape

EXACT = 1e-11  # errors below this are rounding
_ENOUGH = 1e-5  # short of exactness, no length is spent on errors below this
_MOST_FOR_PAIRS = 6  # factors whose products and ratios are offered as terms
_PRICE = 1.4  # of a node, in deviance: a new term has about five, and is the best of hundreds
_STEEPEST = 200  # exponent; a higher one is a switch that hides a term or fits a single row
_TRIES = 6  # edits that get a real fit at each step
_MOST_TRIES = 24  # if those have poles
_PATIENCE = 3  # steps without a better score


@dataclass(frozen=True)
class Rules:
    """What a formula must keep to, and when the search must end."""

    box: Box
    functions: frozenset[str]
    max_nodes: int
    deadline: float

    @property
    def late(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def seconds_left(self) -> int | None:
        return None if self.deadline == math.inf else max(math.ceil(self.deadline - time.monotonic()), 1)

    def admit(self, formula: Formula) -> bool:
        for node in formula.walk():
            match node:
                case Call("^", (_, Number(value))) if value % 1 and "power" not in self.functions:
                    return False
                case Call("^", (_, Number(value))) if abs(value) > _STEEPEST:
                    return False
                case Call("sqrt" | "exp" | "log" as function) if function not in self.functions:
                    return False
        return proved_finite(formula, self.box)


@dataclass(frozen=True)
class Candidate:
    formula: Formula
    nodes: int
    error: float  # the root mean square of the residuals
    score: float  # the lower, the better it is expected to predict


class Reshaper:
    """`best` holds the best admissible and tame formula of each length that it has come across."""

    def __init__(self, sample: Sample, rules: Rules, known: Iterable[Candidate] = ()) -> None:
        self.sample, self.rules, self._probes = sample, rules, probes_in(rules.box, sample)
        self.best: dict[int, Candidate] = {}
        self.offer([Number(float(np.median(sample.y)))])
        for candidate in known:
            if not self.offer([candidate.formula], tolerance=1e-6):  # the new constants have made a pole
                self.offer([candidate.formula], steps=0)

    @property
    def winner(self) -> Candidate:
        return self.within(self.rules.max_nodes)

    def within(self, limit: int) -> Candidate:
        """The best with at most so many nodes."""
        return min((one for one in self.best.values() if one.nodes <= limit), key=lambda one: one.score)

    @property
    def front(self) -> list[Candidate]:
        """From short to long, the winner and each formula that is clearly more accurate than all shorter ones.

        It ends two past the winner, since what follows fits the noise.
        """
        front: list[Candidate] = []
        winner = self.winner
        for _, candidate in sorted(self.best.items()):
            if not front or candidate is winner or max(candidate.error, EXACT) < 0.92 * front[-1].error:
                front.append(candidate)
        return front[: front.index(winner) + 3]

    @cached_property
    def terms(self) -> dict[Formula, Array]:
        """What may be added to a formula."""
        columns, one = self.sample.columns, Number(1.0)
        values = {leaf.name: x for leaf, x in columns.items() if isinstance(leaf, Name)}
        names = list(map(Name, values))
        shapes = [Call("^", (x, Number(power))) for x in names for power in (2.0, 3.0, 4.0)]
        shapes += [shape for x in names for shape in (Call("/", (one, x)), Call("log", (x,)))]
        if len(names) <= _MOST_FOR_PAIRS:
            shapes += [Call("*", pair) for pair in combinations(names, 2)]
            shapes += [Call("/", pair) for pair in permutations(names, 2)]
        shaped: dict[Formula, Array] = {shape: shape.evaluate(values) for shape in shapes if self.rules.admit(shape)}
        return {one: np.ones(len(self.sample)), **columns, **shaped}

    def fitted(self, formula: Formula, steps: int = 12, tolerance: float = 1e-3) -> Candidate | None:
        """The formula simplified and with its constants fitted, unless it is undefined at a row."""
        tape = Tape(simplify(formula), self.sample)
        tape.fit(steps, tolerance)
        if not math.isfinite(tape.squares):
            return None
        formula, rows = tape.formula() if (tape.constants > 0).all() else simplify(tape.formula()), len(self.sample)
        nodes, error = formula.nodes, math.sqrt(tape.squares / rows)
        # Errors as if each row were left out, so that a spike through one row earns nothing.
        rest = np.maximum(1 - np.sum(tape.tangents() ** 2, axis=0), 1e-6)
        left_out = np.mean((tape.residuals**2 + (_ENOUGH if error > EXACT else _ENOUGH / 10) ** 2) / rest**2)
        length = nodes + 0.5 * len(tape.free)
        price = _PRICE * length * rows / max(rows - length / 3, 1e-3)
        return Candidate(formula, nodes, error, rows * math.log(left_out) + price)

    def keep(self, candidate: Candidate) -> bool:
        """Whether it is admissible."""
        if not self.rules.admit(candidate.formula):
            return False
        rival = self.best.get(candidate.nodes)
        better = candidate.nodes <= self.rules.max_nodes and (rival is None or candidate.score < rival.score)
        if better and is_tame(candidate.formula, self.sample, self._probes):
            self.best[candidate.nodes] = candidate
        return True

    def offer(self, formulas: Iterable[Formula], steps: int = 30, tolerance: float = 1e-4) -> list[Candidate]:
        """Fit them all, and return the admissible ones, best first."""
        candidates = (self.fitted(formula, steps, tolerance) for formula in formulas)
        return sorted((one for one in candidates if one and self.keep(one)), key=lambda one: one.score)

    def improve(self, start: Candidate, rounds: int, limit: int | None = None) -> None:
        """Prune, grow past the `limit` on nodes and prune back, for as long as that helps."""
        limit = min(limit or self.rules.max_nodes, self.rules.max_nodes)
        best = self.prune(start, limit)
        for _ in range(rounds):
            found = self.prune(self._grow(best, int(1.2 * limit) + 6), limit)
            if found.score > best.score - 0.01 * len(self.sample):
                break
            best = found

    def prune(self, candidate: Candidate, limit: int) -> Candidate:
        """Shorten it step by step, to the `limit` at least, and return the best on the way that is within it."""

        def rank(one: Candidate) -> tuple[int, float]:
            return max(one.nodes, limit), one.score

        best, idle = candidate, 0
        while idle < _PATIENCE and not self.rules.late:
            starts = (min(pair, key=self._squares) for pair in shorter(Tape(candidate.formula, self.sample)))
            if (step := self._step(candidate, starts, grow=False)) is None:
                break
            candidate, best, idle = step, min(best, step, key=rank), 0 if rank(step) < rank(best) else idle + 1
        return best

    def _grow(self, candidate: Candidate, limit: int) -> Candidate:
        record, idle = candidate.score, 0
        while idle < _PATIENCE and candidate.error > EXACT and not self.rules.late:
            tape = Tape(candidate.formula, self.sample)
            edits = longer(tape, self.terms, self.rules.functions, limit - candidate.nodes)
            if (step := self._step(candidate, edits, grow=True)) is None:
                break
            candidate, record, idle = step, min(record, step.score), 0 if step.score < record else idle + 1
        return candidate

    def _step(self, origin: Candidate, edits: Iterator[Formula], *, grow: bool) -> Candidate | None:
        """The admissible edit that gains most, or loses least, for each node."""

        def rate(one: Candidate) -> float:
            return (one.score - origin.score) / max(abs(one.nodes - origin.nodes), 2)

        def progress(one: Candidate) -> bool:
            return one.error < 0.995 * origin.error if grow else _size(one) < _size(origin)

        for _ in range(_MOST_TRIES // _TRIES):
            fits = filter(None, map(self.fitted, islice(edits, _TRIES)))
            if step := next(filter(self.keep, sorted(filter(progress, fits), key=rate)), None):
                return step
        return None

    def _squares(self, formula: Formula) -> float:
        return float(np.nan_to_num(Tape(formula, self.sample).squares, nan=np.inf))


def _size(candidate: Candidate) -> tuple[int, int]:
    """Of two formulas of one length, the one with fewer odd numbers is the simpler."""
    return candidate.nodes, sum(isinstance(node, Number) and node.value % 0.5 != 0 for node in candidate.formula.walk())
