"""The compiled inner loop of coordinate exchange (Meyer and Nachtsheim, 1995). Importing it loads numba.

A run is a row of `atoms`, and each column of its row in the model matrix F is a product of some of them. D is the
inverse of the information matrix. For the I criterion B is D W D, with W the moment matrix; otherwise it is empty.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from optiforge.arrays import Array
from optiforge.compiled import cached_njit

_SINGULAR = 1e-5  # a move that leaves less than this share of the determinant is never made
_NEVER = -1e9
_TRIES = 6  # how many options of a coordinate a visit looks at, until the search has cooled


class Moves(NamedTuple):
    """The coordinates, and what each can be exchanged for. An index list holds its length, then its entries."""

    options: Array  # (options, atoms)
    first: Array  # (coordinates, runs): where a run's options begin
    counts: Array  # (coordinates, runs)
    moving: Array  # for each coordinate, an index list of its atoms
    touched: Array  # and one of the columns of F that they enter
    by_plot: Array  # (coordinates,): whether all runs of a whole plot change together


class State(NamedTuple):
    """A design, which changes in place. `variance[0]` is trace(D W); whole plot k starts at run `edges[k]`."""

    atoms: Array
    F: Array
    D: Array
    B: Array
    variance: Array
    parts: Array  # (columns, depth): the atoms that each column multiplies
    edges: Array


@cached_njit(fastmath=True, error_model="numpy")
def exchange(state: State, moves: Moves, heats: Array, noise: Array, least: float, best: Array) -> float:
    """Visit every coordinate of every run once for each heat, and copy the best atoms seen into `best`.

    A gain is the change of log det for D, and of -columns * log(variance) for I. A move stands if it gains more than
    `least` less the heat times a logistic `noise`. Returns the mean loss of the options of single runs in the last
    pass, as a scale for heats.
    """
    total = record = loss = 0.0
    for turn in range(len(heats)):
        drawn = turn * 7919 % len(noise)
        by_runs, loss = _visit_runs(state, moves, heats[turn], noise, drawn, least)
        gain = by_runs + _visit_plots(state, moves, heats[turn], noise, drawn // 2, least)
        total += gain
        if total > record:
            record = total
            _copy(state.atoms, best)
        if heats[turn] == 0 and gain == 0:
            break
    return loss


@njit(fastmath=True, error_model="numpy")
def _visit_runs(state: State, moves: Moves, heat: float, noise: Array, drawn: int, least: float) -> tuple[float, float]:
    """One pass over single runs. An option is judged by the rank-two formulas, and only the best is carried out."""
    atoms, F, D, B, variance, parts, _ = state
    options, first, count, moving, touched, by_plot = moves
    columns = len(D)
    power = columns if len(B) else 1
    u, v, step, trial = np.empty(columns), np.empty(columns), np.empty(columns), np.empty(atoms.shape[1])
    changed, new = np.empty(columns, np.uint32), np.empty(F.shape)
    total, losses, seen = 0.0, 0.0, 0
    for i in range(len(F)):
        stale, d_old, b_old = True, 0.0, 0.0
        for c in range(len(by_plot)):
            if by_plot[c]:
                continue
            if stale:
                d_old, b_old, stale = _times(D, F, i, u), _times(B, F, i, v), False
                for k in range(len(trial)):
                    trial[k] = atoms[i, k]
            drawn = drawn + 1 if drawn + 1 < len(noise) else 0
            top, chosen = 0.0, -1
            for number in _window(count[c, i], heat, noise[drawn]):
                option, differs = first[c, i] + (number if number < count[c, i] else number - count[c, i]), False
                for k in range(1, moving[c, 0] + 1):
                    trial[moving[c, k]] = options[option, moving[c, k]]
                    differs |= trial[moving[c, k]] != atoms[i, moving[c, k]]
                if not differs:
                    continue
                size = 0
                for k in range(1, touched[c, 0] + 1):
                    changed[size] = touched[c, k]
                    step[size] = _column(trial, parts, touched[c, k]) - F[i, touched[c, k]]
                    size += abs(step[size]) > 1e-14
                d_cross, d_new = _after(D, u, d_old, changed, step, size)
                ratio = (1 + d_new) * (1 - d_old) + d_cross**2
                if ratio < _SINGULAR:
                    continue
                if len(B):
                    b_cross, b_new = _after(B, v, b_old, changed, step, size)
                    saved = ((1 - d_old) * b_new + 2 * d_cross * b_cross - (1 + d_new) * b_old) / ratio
                    ratio = variance[0] / (variance[0] - saved)
                losses, seen = losses + min(abs(1 - ratio) * power, 1.0), seen + 1
                if ratio > top:
                    top, chosen = ratio, option
            gain = power * math.log(top) if chosen >= 0 else _NEVER
            if gain > least - heat * noise[drawn]:
                _exchanged(atoms, i, options, chosen, moving, c, parts, trial, new)
                variance[0] += _update(D, B, new, i, 1.0, u, v)[1] + _update(D, B, F, i, -1.0, u, v)[1]
                _keep(atoms, F, i, trial, new)
                total, stale = total + gain, True
            for k in range(1, moving[c, 0] + 1):
                trial[moving[c, k]] = atoms[i, moving[c, k]]
    return total, losses / max(seen, 1)


@njit(fastmath=True, error_model="numpy")
def _visit_plots(state: State, moves: Moves, heat: float, noise: Array, drawn: int, least: float) -> float:
    """One pass over whole plots. An option is carried out run by run, and undone if it does not stand."""
    atoms, F, D, B, variance, parts, edges = state
    options, first, count, moving, _, by_plot = moves
    u, v, trial = np.empty(len(D)), np.empty(len(D)), np.empty(atoms.shape[1])
    new, old_d, old_b, total = np.empty(F.shape), np.empty(D.shape), np.empty(B.shape), 0.0
    for plot in range(len(edges) - 1):
        start, end = edges[plot], edges[plot + 1]
        for c in range(len(by_plot)):
            for number in _window(count[c, start] * by_plot[c], heat, noise[drawn]):
                drawn = drawn + 1 if drawn + 1 < len(noise) else 0
                k, differs = number % count[c, start], False
                for i in range(start, end):
                    differs |= _exchanged(atoms, i, options, first[c, i] + k, moving, c, parts, trial, new)
                if not differs:
                    continue
                _copy(D, old_d)
                _copy(B, old_b)
                ratio, after, sound = 1.0, variance[0], True
                for turn in range(2 * (end - start)):  # all are added before any is taken out
                    adding, i = turn < end - start, start + turn % (end - start)
                    factor, change = _update(D, B, new if adding else F, i, 1.0 if adding else -1.0, u, v)
                    ratio, after, sound = ratio * factor, after + change, factor > _SINGULAR
                    if not sound:
                        break
                gain = _NEVER
                if sound and after > 0:
                    gain = len(D) * math.log(variance[0] / after) if len(B) else math.log(ratio)
                if gain > least - heat * noise[drawn]:
                    for i in range(start, end):
                        _exchanged(atoms, i, options, first[c, i] + k, moving, c, parts, trial, new)
                        _keep(atoms, F, i, trial, new)
                    total, variance[0] = total + gain, after
                else:
                    _copy(old_d, D)
                    _copy(old_b, B)
    return total


@njit(fastmath=True)
def _column(run: Array, parts: Array, column: int) -> float:
    value = 1.0
    for part in range(parts.shape[1]):
        value *= run[parts[column, part]]
    return value


@njit
def _window(count: int, heat: float, draw: float) -> range:
    """The numbers of the options to try, modulo their count: all of them, or while it is hot a few in a row."""
    offset = int(draw * 1e6) % count if heat > 0 and count > _TRIES else 0
    return range(offset, offset + (min(count, _TRIES) if heat > 0 else count))


@njit(fastmath=True)
def _times(matrix: Array, F: Array, i: int, product: Array) -> float:
    """Multiply the matrix by row i of F into `product`, and return the quadratic form."""
    form = 0.0
    for a in range(len(matrix)):
        value = 0.0
        for b in range(len(matrix)):
            value += matrix[a, b] * F[i, b]
        product[a] = value
        form += value * F[i, a]
    return form


@njit(fastmath=True)
def _after(matrix: Array, product: Array, form: float, changed: Array, step: Array, size: int) -> tuple[float, float]:
    """The forms of the new row with the old one and with itself, from the few columns in which they differ."""
    linear = square = 0.0
    for a in range(size):
        value = 0.5 * matrix[changed[a], changed[a]] * step[a]
        for b in range(a):
            value += matrix[changed[a], changed[b]] * step[b]
        linear += product[changed[a]] * step[a]
        square += value * step[a]
    return form + linear, form + 2 * (linear + square)


@njit(fastmath=True, error_model="numpy")
def _update(D: Array, B: Array, F: Array, i: int, sign: float, u: Array, v: Array) -> tuple[float, float]:
    """Add or take out row i (Sherman-Morrison). Returns the determinant's factor and the variance's change."""
    factor, form = 1 + sign * _times(D, F, i, u), _times(B, F, i, v)
    weight = sign / factor
    for a in range(len(D)):
        along = weight * u[a]
        for b in range(len(D)):
            D[a, b] -= along * u[b]
    for a in range(len(B)):
        along, across = weight * (weight * form * u[a] - v[a]), weight * u[a]
        for b in range(len(B)):
            B[a, b] += along * u[b] - across * v[b]
    return factor, -weight * form


@njit(fastmath=True)
def _exchanged(
    atoms: Array, i: int, options: Array, option: int, moving: Array, c: int, parts: Array, trial: Array, new: Array
) -> bool:
    """Write run i with an option into `trial`, and its model row into `new`. Returns whether that is a change."""
    differs = False
    for k in range(len(trial)):
        trial[k] = atoms[i, k]
    for k in range(1, moving[c, 0] + 1):
        differs |= trial[moving[c, k]] != options[option, moving[c, k]]
        trial[moving[c, k]] = options[option, moving[c, k]]
    for column in range(len(parts)):
        new[i, column] = _column(trial, parts, column)
    return differs


@njit
def _keep(atoms: Array, F: Array, i: int, trial: Array, new: Array) -> None:
    for k in range(len(trial)):
        atoms[i, k] = trial[k]
    for column in range(F.shape[1]):
        F[i, column] = new[i, column]


@njit
def _copy(source: Array, target: Array) -> None:
    """As a loop, which compiles seconds sooner than an assignment to a slice."""
    for a in range(source.shape[0]):
        for b in range(source.shape[1]):
            target[a, b] = source[a, b]
