"""Each predictor's moments as expressions. This is the only place where export knows the kinds of predictor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, singledispatch
from itertools import pairwise
from math import prod

import numpy as np

from optiforge.formula import parse
from optiforge.model.export.expression import Expression, Value, dot, inputs, least, pairs, stack, take, total, whiten
from optiforge.model.export.formulas import computed, scope
from optiforge.predictors import (
    Added,
    Blend,
    Encoding,
    Equation,
    Fixed,
    Guarded,
    Harmonics,
    Informed,
    Kernel,
    KernelSum,
    Layers,
    Moments,
    Neighbours,
    Polynomial,
    Predictor,
    Transformed,
    Trees,
)
from optiforge.predictors.kernels import PRODUCT, RADIAL
from optiforge.predictors.layers import ACTIVATIONS
from optiforge.predictors.neighbours import SAME
from optiforge.terms import Basis

Inputs = Sequence[Value]  # scalars, as in a row of X

_TAKEN = 1e300  # the distance of a neighbour that has been counted


class OpaqueError(Exception):
    """A predictor runs code, so its arithmetic cannot be written down."""


@singledispatch
def moments(predictor: Predictor, x: Inputs) -> Moments:
    """What `predictor.moments` gives at one setting. Moments that are not used cost nothing."""
    raise OpaqueError


def recorder(factors: int) -> Callable[[Predictor], Moments]:
    """`moments` at the inputs, recorded once for each predictor."""
    return cache(lambda predictor: moments(predictor, inputs(factors)))


def _moments(mean: Value, variance: Value = 0.0, noise: Value = 0.0) -> Moments:
    return Moments(mean, variance, noise)


@moments.register
def _polynomial(predictor: Polynomial, x: Inputs) -> Moments:
    terms = _terms(predictor.basis, _scaled(predictor.encoding, x))
    return _moments(total(terms * predictor.coefficients), total(dot(predictor.root.T, terms) ** 2), predictor.noise)


@moments.register
def _kernel_sum(predictor: KernelSum, x: Inputs) -> Moments:
    kernel, sites, count = predictor.kernel, predictor.sites.T, len(predictor.sites)
    point = _expanded(predictor.encoding, x) + (_cosines(predictor.harmonics, x) if predictor.harmonics else [])
    f = _terms(predictor.trend, _scaled(predictor.encoding, x))
    r = _correlations(kernel, [z - column for z, column in zip(point, sites, strict=True)])
    mean = total(f * predictor.beta) + total(r * predictor.weights)
    if not predictor.variance:
        return _moments(mean, noise=predictor.noise)
    row, column = pairs(count)  # the sites' own matrix is made where it is used, as it is far larger than they are
    matrix = _correlations(kernel, [take(along, row) - take(along, column) for along in sites])
    v = whiten(np.where(row == column, take(1 + predictor.nuggets, row), matrix), r)
    u = dot(predictor.correction[:, :count], v) + dot(predictor.correction[:, count:], f)
    return _moments(mean, predictor.variance * np.maximum(1 - total(v**2) + total(u**2), 0), predictor.noise)


@moments.register
def _layers(predictor: Layers, x: Inputs) -> Moments:
    members = []
    for m in range(len(predictor.weights[0])):
        signal = stack(_expanded(predictor.encoding, x))
        for weight, bias, activation in zip(predictor.weights, predictor.biases, predictor.activations, strict=True):
            signal = ACTIVATIONS[activation](dot(weight[m].T, signal) + bias[m, 0])
        members.append(predictor.offset + predictor.scale * total(signal))
    mean = sum(members) / len(members)
    return _moments(mean, sum((member - mean) ** 2 for member in members) / max(len(members) - 1, 1), predictor.noise)


@moments.register
def _trees(predictor: Trees, x: Inputs) -> Moments:
    # An input that is rounded to single precision exceeds the threshold once it is past the middle of two such numbers.
    nearest = predictor.threshold.astype(np.float32)
    below = np.where(nearest > predictor.threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    leaf = predictor.children[:, 0] == np.arange(len(middle))
    numbers = np.where(leaf, predictor.value, middle)  # a leaf stays where it is, whatever its threshold
    z, node = stack(_expanded(predictor.encoding, x)), predictor.roots
    for _ in range(predictor.depth):
        right = take(z, take(predictor.feature, node)) > take(numbers, node)
        node = take(predictor.children.ravel(), 2 * node + right)
    return _moments(predictor.offset + total(take(numbers, node)))


@moments.register
def _neighbours(predictor: Neighbours, x: Inputs) -> Moments:
    point = _expanded(predictor.encoding, x)
    distance = np.sqrt(sum((z - column) ** 2 for z, column in zip(point, predictor.sites.T, strict=True)))
    left, before, weights = distance, 0, 0
    for _ in range(min(predictor.k, len(predictor.sites))):
        shell = (left - least(left) <= SAME * left) * (left < _TAKEN)
        size = np.maximum(total(shell), 1)
        weights += shell * ((1 if predictor.shells else np.clip(predictor.k - before, 0, size)) / size)
        left, before = np.where(shell, _TAKEN, left), before + size
    if predictor.by_distance:
        weights /= np.maximum(distance, 1e-100)
    return _moments(total(weights * predictor.values) / total(weights))


@moments.register
def _transformed(predictor: Transformed, x: Inputs) -> Moments:
    power, x = predictor.inputs, list(x)
    for j, unit, low, high in np.broadcast(predictor.columns, power.unit, power.low, power.high):
        x[j] = replace(power, unit=unit, low=low, high=high).forward(x[j])
    return predictor.restored(moments(predictor.inner, x))


@moments.register
def _blend(predictor: Blend, x: Inputs) -> Moments:
    return predictor.mixed(moments(member, x) for member in predictor.members)


@moments.register
def _equation(predictor: Equation, x: Inputs) -> Moments:
    values = scope(predictor.names.columns, x)
    for name, text in predictor.names.definitions.items():
        values[name] = computed(parse(text), values)
    mean = computed(parse(predictor.formula), values)
    return _moments(mean, (predictor.relative_error * mean) ** 2 if predictor.relative_error else 0.0)


@moments.register
def _fixed(predictor: Fixed, x: Inputs) -> Moments:
    mean, variance, _ = moments(predictor.inner, [*x, *predictor.values])
    return _moments(mean, variance, predictor.noise)


@moments.register
def _informed(predictor: Informed, x: Inputs) -> Moments:
    physics = moments(predictor.physics, x)
    mean, variance, noise = moments(predictor.inner, [*x, physics.mean])
    if isinstance(physics.variance, Expression) or physics.variance:
        std = np.sqrt(physics.variance)
        up, down = (moments(predictor.inner, [*x, physics.mean + side * std]).mean for side in (1, -1))
        variance = variance + ((up - down) / 2) ** 2
    return _moments(np.where(np.isfinite(physics.mean), mean, np.nan), variance, noise)


@moments.register
def _added(predictor: Added, x: Inputs) -> Moments:
    mean, variance, noise = moments(predictor.inner, x[:-1])
    return _moments(x[-1] + mean, variance, noise)


@moments.register
def _guarded(predictor: Guarded, x: Inputs) -> Moments:
    first, fallback = moments(predictor.first, x), moments(predictor.fallback, x)
    return _moments(*(np.where(np.isfinite(first.mean), a, b) for a, b in zip(first, fallback, strict=True)))


def _scaled(encoding: Encoding, x: Inputs) -> list[Value]:
    return [(one - centre) / scale for one, centre, scale in zip(x, encoding.centre, encoding.scale, strict=True)]


def _expanded(encoding: Encoding, x: Inputs) -> list[Value]:
    columns = zip(_scaled(encoding, x), encoding.levels, strict=True)
    return [one for z, count in columns for one in [z == level for level in range(count)] or [z]]


def _terms(basis: Basis, z: Inputs) -> Value:
    terms = []
    for one, powers, count in zip(z, basis.powers.T, basis.levels, strict=True):
        if highest := powers.max(initial=0):
            parts = [1.0 * (one == k) - (one == count - 1) if count else one ** (k + 1) for k in range(highest)]
            terms.append(take(stack([1, *parts]), powers))
    return prod(terms) if terms else np.ones(len(basis))


def _cosines(harmonics: Harmonics, x: Inputs) -> list[Value]:
    @cache
    def position(j: int) -> Value:
        knots = harmonics.knots[j]
        shares = [np.clip((x[j] - start) / (end - start), 0, 1) for start, end in pairwise(knots) if end > start]
        return sum(shares) / (len(knots) - 1)

    columns = zip(harmonics.source, harmonics.order, harmonics.amplitude, strict=True)
    return [amplitude * np.cos(np.pi * order * position(j)) for j, order, amplitude in columns]


def _correlations(kernel: Kernel, differences: Sequence[Value]) -> Value:
    columns = list(zip(kernel.theta, differences, strict=True))
    if kernel.is_radial:
        squares: Value = sum(theta * difference**2 for theta, difference in columns)
        return RADIAL[kernel.correlation](squares, False)[0]
    return prod(PRODUCT[kernel.correlation](theta * np.abs(difference))[0] for theta, difference in columns)
