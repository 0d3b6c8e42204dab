"""The patterns that train a network on the physics itself: physical constraints and fine-tuning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array
from optiforge.errors import FitError, InputError, whole_number
from optiforge.hybrid.calibrated import Calibrated
from optiforge.hybrid.constraints import Constraint, Residual
from optiforge.hybrid.patterns import Delta, Hybrid, Preprocessed
from optiforge.hybrid.physics import Physics
from optiforge.hybrid.readout import Derivation, Readout
from optiforge.hybrid.sampling import Domain, Ranges, check_range
from optiforge.predictors import Added, Encoding, Informed, Layers, Predictor
from optiforge.surrogates import NeuralNet, Surrogate
from optiforge.surrogates.base import Categorical

if TYPE_CHECKING:
    from torch import Tensor

    from optiforge.hybrid.collocation import Field, Points

MAX_POINTS = 100_000
_PRETRAINING_DECAY = 1e-6  # the physics has no noise


class Constrained(Hybrid):
    """A network whose loss holds the `constraints` too, at `points` sampled places (physical constraints, PC).

    `surrogate` is a `NeuralNet`, alone or inside `Delta` or `Preprocessed`. The constraints hold over the box of the
    runs, widened to `domain`. With `coordinates`, the network predicts a field over them, of about `field_range`, and
    `response` derives the response from it. `pretraining` is a residual to train on alone beforehand.
    After `fit`, `residuals_` has each constraint's RMS residual at new points, and `field_` predicts the field.
    """

    def __init__(
        self,
        surrogate: Surrogate,
        physics: Physics | Calibrated | None = None,
        *,
        constraints: Sequence[Constraint] = (),
        domain: Ranges | None = None,
        points: int = 256,
        coordinates: Ranges | None = None,
        response: Derivation | None = None,
        field_range: tuple[float, float] | None = None,
        pretraining: Constraint | None = None,
        categorical: Categorical = None,
    ) -> None:
        super().__init__(surrogate, physics, categorical=categorical)
        self.constraints = constraints
        self.domain = domain
        self.points = points
        self.coordinates = coordinates
        self.response = response
        self.field_range = field_range
        self.pretraining = pretraining

    def _settle(self, X: Array, y: Array) -> None:
        if self.physics is None and not isinstance(self.surrogate, Preprocessed):
            self.constants_ = None
        else:
            super()._settle(X, y)
            self.physics_.on_runs(X)

    def _join(self, X: Array, y: Array) -> Predictor:
        net = self.network_ = self._checked_network()
        field = self._field(net, X, y)
        network, pretrained = field.network, None
        start = network.initial(np.random.default_rng(net.random_state).spawn(net.members))
        if self.pretraining is not None:
            loss = field.penalty([self.pretraining], self.points)
            pretrained = net.train(start, network.with_decay(loss, np.full(net.members, _PRETRAINING_DECAY)))
            if not loss(pretrained).isfinite().all():
                raise FitError("pretraining diverged; check its target, or lower the learning_rate")
        penalty = field.penalty(self.constraints, self.points) if self.constraints else None
        if penalty and not penalty(start).isfinite().all():
            raise InputError("a residual is not finite at some points; look for a root, logarithm or division in it")
        trained = net.descend(network, X, field.error(X, y), pretrained=pretrained, penalty=penalty)

        squares = (
            field.squares(self.constraints, self.points, seed=1)(trained).detach() if penalty else np.empty((0, 1))
        )
        self.residuals_ = np.sqrt(np.asarray(squares).mean(axis=1))
        self.field_ = Layers(
            field.encoding, *network.to_arrays(trained), network.activations, field.offset, field.scale
        )
        layers = field.readout.fold(self.field_)
        return self._around(replace(layers, noise=float(np.mean((y - self._around(layers).mean(X)) ** 2))))

    def describe(self) -> str:
        count = len(self.constraints)
        words = self.network_.describe()
        if isinstance(self.surrogate, Preprocessed):
            words = f"{self._physics_words} {'plus' if isinstance(self.surrogate, Delta) else 'as an input of'} {words}"
        return words + f" under {count} soft constraint{'s' * (count > 1)}" * bool(count)

    def _around(self, layers: Layers) -> Predictor:
        if not isinstance(self.surrogate, Preprocessed):
            return layers
        return Informed(self.physics_.at(), Added(layers) if isinstance(self.surrogate, Delta) else layers)

    def _checked_network(self) -> NeuralNet:
        whole_number("points", self.points)
        if self.field_range is not None:
            check_range("field_range", self.field_range)
        if self.points > MAX_POINTS:
            raise InputError(f"points is {self.points:,}, and the limit is {MAX_POINTS:,}")
        if not isinstance(self.constraints, list | tuple) or not all(
            isinstance(c, Constraint) for c in self.constraints
        ):
            raise InputError(f"constraints must list Residual, Bounds, Increasing or Decreasing: {self.constraints!r}")
        net = self._backend()
        if isinstance(net, Preprocessed):
            if self.surrogate.physics is not None:
                raise InputError(f"give the physics to the outer pattern, not to the {type(net).__name__} inside it")
            net = net.surrogate
        if not isinstance(net, NeuralNet):
            raise InputError(f"constraints and fine-tuning need a NeuralNet, not {type(net).__name__}")
        net.check_options()
        if net.scaling != "standard":
            raise InputError('constraints and fine-tuning need a network with scaling="standard"')
        return net

    def _field(self, net: NeuralNet, X: Array, y: Array) -> Field:
        """Inputs are scaled over the whole domain, of which the runs may cover only a corner."""
        physics = None if self.physics is None else self.physics_.at()
        coordinates, added = self.coordinates or {}, isinstance(self.surrogate, Delta)
        fed = isinstance(self.surrogate, Preprocessed) and not added
        domain = Domain.around(X, self.names_, self.encoding_.levels, self.domain or {}, coordinates, physics)
        readout, inputs, levels = Readout.of(self.response, coordinates), domain.sample(self.points, {}), domain.levels
        if fed:
            inputs = np.insert(inputs, domain.factors, domain.physics_at(inputs), axis=1)
            levels = np.insert(levels, domain.factors, 0)
        encoding = Encoding.standardizing(inputs, levels)
        values = readout.implied(y - added * domain.physics_at(X)) if self.field_range is None else self.field_range
        spread = float(y.std() or np.std(values) or 1.0)
        network = net.network(len(encoding.source))
        from optiforge.hybrid.collocation import Field  # only now, since `network` names the extra if torch is missing

        offset, scale = float(np.mean(values)), float(np.std(values)) or spread
        return Field(network, domain, readout, encoding, offset, scale, spread, fed, added)


class FineTuned(Hybrid):
    """A network that learns the physics over `domain` first, and then the runs (fine-tuning, FT).

    `surrogate` is a `Constrained`, or anything that one takes. It is pretrained on the physics, shifted to the level of
    the runs, or else on `field`, a function of `Points`. Its weight decay then pulls towards the pretrained weights
    (Li, Grandvalet and Davoine, 2018); towards zero, a converged network would forget them.
    """

    def __init__(
        self,
        surrogate: Surrogate,
        physics: Physics | Calibrated | None = None,
        *,
        field: Callable[[Points], Tensor] | None = None,
        domain: Ranges | None = None,
        categorical: Categorical = None,
    ) -> None:
        super().__init__(surrogate, physics, categorical=categorical)
        self.field = field
        self.domain = domain

    def _join(self, X: Array, y: Array) -> Predictor:
        field, shift = self.field, float(np.mean(y - self.physics_.on_runs(X).mean))
        if isinstance(self.surrogate, Constrained):
            inner = self._backend()
        else:
            inner = Constrained(self.surrogate, self.physics_, categorical=self.categorical)
        lesson = Residual(lambda at: at.u - field(at) if field else at.response - at.physics - shift)
        inner.set_params(pretraining=lesson, domain={**(self.domain or {}), **(inner.get_params()["domain"] or {})})
        self.inner_ = inner.learn(X, y, self.names_)
        return self.inner_.predictor_

    def describe(self) -> str:
        return f"{self.inner_.describe()}, pretrained on {self._physics_words}"


def predict_members(surrogate: Surrogate, X: ArrayLike) -> Array:
    """What a fitted surrogate predicts with each of its networks in turn, shape (restarts, points)."""

    def members(predictor: Predictor, rows: Array) -> Array:
        match predictor:
            case Layers():
                return predictor.members(rows)
            case Informed():
                return members(predictor.inner, np.column_stack([rows, predictor.physics.mean(rows)]))
            case Added():
                return rows[:, -1] + members(predictor.inner, rows[:, :-1])
        return predictor.mean(rows)[None]

    surrogate.predict(X)  # which checks X
    return members(surrogate.predictor_, np.asarray(X, dtype=float))
