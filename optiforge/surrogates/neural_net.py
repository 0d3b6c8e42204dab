"""An ensemble of neural networks, trained together in torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array, setting_index
from optiforge.errors import FitError, InputError, MissingExtraError, look_up, whole_number
from optiforge.predictors import Encoding, Layers
from optiforge.predictors.layers import ACTIVATIONS
from optiforge.surrogates.base import Categorical, Surrogate
from optiforge.surrogates.folds import folds_by_setting
from optiforge.surrogates.options import SearchSpace, check_positive

if TYPE_CHECKING:
    from torch import Tensor

    from optiforge.surrogates.descent import Loss
    from optiforge.surrogates.network import Network

_DECAYS = np.array([1e-1, 1e-2, 1e-3, 1e-4, 1e-6])
_DECAY_FOLDS = 3


class NeuralNet(Surrogate):
    """`members` networks from different random starts, each trained as if alone. Their mean is the prediction.

    The loss is the mean squared error of the scaled response plus `weight_decay` times the sum of squared weights;
    None chooses the decay by cross-validation. `scaling` is "standard", or "range" for inputs and response from 0 to 1.
    Every step uses all rows. With `early_stopping`, each member holds out a `validation_fraction` of the settings.
    With `warm_start`, another `fit` goes on from the last one's weights, scaling and decay.
    """

    search_space: ClassVar[SearchSpace] = {
        "hidden": [(4,), (8,), (16,), (32,), (8, 8), (16, 16), (32, 32)],
        "activation": ["tanh", "silu", "relu"],
        "weight_decay": (1e-7, 1e-1, "log"),
    }

    def __init__(
        self,
        *,
        hidden: Sequence[int] = (16,),
        activation: str | Sequence[str] = "tanh",
        output: str = "identity",
        scaling: str = "standard",
        optimizer: str = "lbfgs",
        learning_rate: float = 0.01,
        steps: int = 300,
        weight_decay: float | None = None,
        members: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 50,
        warm_start: bool = False,
        device: str = "cpu",
        random_state: int | None = None,
        categorical: Categorical = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.output = output
        self.scaling = scaling
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.steps = steps
        self.weight_decay = weight_decay
        self.members = members
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.device = device
        self.random_state = random_state
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Layers:
        self.check_options()
        last = self.predictor_ if self.warm_start and hasattr(self, "predictor_") else None
        if isinstance(last, Layers):
            encoding, offset, scale = self._resume(last, X), last.offset, last.scale
        else:
            encoding, offset, scale = self._scaling(X, y)
        network, targets = self.network(len(encoding.source)), (y - offset) / scale
        error = partial(network.squared_error, encoding.expanded(X), targets)
        start = network.from_arrays(last.weights, last.biases) if isinstance(last, Layers) else None
        trained = self.descend(network, X, error, variance=targets.var() or 1.0, resume=start)
        layers = Layers(encoding, *network.to_arrays(trained), network.activations, offset, scale)
        return replace(layers, noise=float(np.mean((y - layers.mean(X)) ** 2)))

    def descend(
        self,
        network: Network,
        X: Array,
        error: Callable[[Array], Loss],
        *,
        variance: float = 1.0,
        resume: Tensor | None = None,
        pretrained: Tensor | None = None,
        penalty: Loss | None = None,
    ) -> Tensor:
        """The members' trained parameters. `error` turns a mask of each member's rows of X into their loss.

        `variance` is that of the targets. `pretrained` parameters are the start, and the decay pulls towards them.
        """
        chooser, *generators = np.random.default_rng(self.random_state).spawn(1 + self.members)

        def objective(held: Array, decays: Array, origin: Tensor | None) -> Loss:
            loss = network.with_decay(error(~held), decays, origin)
            return loss if penalty is None else lambda parameters: loss(parameters) + penalty(parameters)

        if self.weight_decay is not None:
            self.weight_decay_ = self.weight_decay
        elif resume is None:
            decays, folds = _DECAYS * variance, folds_by_setting(X, _DECAY_FOLDS)
            self.weight_decay_ = float(_DECAYS[0])
            if folds.any():  # every decay on every fold is one member of a single batch
                held = np.tile(folds == np.unique(folds)[:, None], (len(decays), 1))
                origin = None if pretrained is None else pretrained[:1].repeat(len(held), 1)
                start = network.initial(chooser.spawn(len(held))) if origin is None else origin
                errors = error(held)(self.train(start, objective(held, decays.repeat(folds.max() + 1), origin)))
                self.weight_decay_ = float(decays[int(errors.nan_to_num(np.inf).view(len(decays), -1).sum(1).argmin())])

        start = resume if resume is not None else network.initial(generators) if pretrained is None else pretrained
        held = np.array([self._validation_rows(X, rng) for rng in generators])
        loss = objective(held, np.full(len(held), self.weight_decay_), pretrained)
        trained = self.train(start, loss, error(held) if held.any() else None)
        if not loss(trained).lt(1e3 * loss(start) + 1).all():
            raise FitError(f"the network's training diverged; lower the learning_rate from {self.learning_rate:g}")
        return trained

    def predict_members(self, X: ArrayLike) -> Array:
        """What each network predicts, shape (members, points): the restarts, side by side."""
        points = self._points(X)
        assert isinstance(self.predictor_, Layers)
        return self.predictor_.members(points)

    def describe(self) -> str:
        networks = "a neural network" if self.members == 1 else f"{self.members} neural networks"
        return f"{networks} (hidden layers: {', '.join(map(str, self.hidden)) or 'none'})"

    def check_options(self) -> None:
        if np.ndim(self.hidden) != 1:
            raise InputError(f"hidden must list the sizes of the layers, as in (16, 16); got {self.hidden!r}")
        for size in self.hidden:
            whole_number("each size in hidden", size)
        for name in ("steps", "members", "patience"):
            whole_number(name, getattr(self, name))
        check_positive("learning_rate", self.learning_rate)
        check_positive("validation_fraction", self.validation_fraction, below=1)
        if self.weight_decay:
            check_positive("weight_decay, unless it is 0 or None,", self.weight_decay)
        if len(self._activations()) != len(self.hidden) + 1:
            raise InputError(f"activation must be one name, or one for each of {len(self.hidden)} hidden layers")
        for name in self._activations():
            look_up("activation", name, ACTIVATIONS)
        if self.output != "identity" and self.scaling == "standard":
            raise InputError(f'output={self.output!r} cannot reach a standardized response; add scaling="range"')

    def _activations(self) -> tuple[str, ...]:
        hidden = [self.activation] * len(self.hidden) if isinstance(self.activation, str) else self.activation
        return (*hidden, self.output)

    def network(self, inputs: int) -> Network:
        try:
            from optiforge.surrogates.network import Network
        except ModuleNotFoundError as error:
            raise MissingExtraError("NeuralNet", "torch") from error
        return Network((inputs, *self.hidden, 1), self._activations(), self.device)

    def _scaling(self, X: Array, y: Array) -> tuple[Encoding, float, float]:
        """The encoding of the inputs, and the offset and scale of the response."""
        standard = self.encoding_
        if look_up("scaling", self.scaling, {"standard": True, "range": False}):
            return standard, float(y.mean()), float(y.std()) or 1.0
        varies = (np.ptp(standard.scaled(X), axis=0) > 0.5) & (standard.levels == 0)
        low, span = np.where(varies, [X.min(axis=0), np.ptp(X, axis=0)], [standard.centre, standard.scale])
        return Encoding(low, span, standard.levels), float(y.min()), float(np.ptp(y)) or 1.0

    def _resume(self, last: Layers, X: Array) -> Encoding:
        shape = (self.members, X.shape[1], [*self.hidden, 1])
        before = (len(last.biases[0]), len(last.encoding.levels), [bias.shape[2] for bias in last.biases])
        if shape != before:
            raise InputError(f"warm_start needs the members, inputs and layers of the last fit, {before}; got {shape}")
        self.encoding_ = last.encoding
        self._check_levels(X)
        return last.encoding

    def _validation_rows(self, X: Array, rng: np.random.Generator) -> Array:
        if not self.early_stopping:
            return np.zeros(len(X), bool)
        index = setting_index(X)
        settings = index.max() + 1
        return rng.permutation(settings)[index] < min(max(round(self.validation_fraction * settings), 1), settings - 1)

    def train(self, start: Tensor, loss: Loss, monitor: Loss | None = None) -> Tensor:
        from optiforge.surrogates.descent import train

        options = {name: getattr(self, name) for name in ("optimizer", "steps", "learning_rate", "patience")}
        return train(start, loss, monitor=monitor, **options)
