"""The paper's network: a tanh layer and a sigmoid output, trained on all rows at once by plain gradient descent.

It is the paper's contender, and no part of the library. `NeuralNet` has options for the same network, but the study
trains dozens of them for 100,000 epochs each, so this one is compiled.
"""

from dataclasses import dataclass

import numpy as np
from numba import float32, njit


@dataclass
class PaperNetwork:
    """Inputs and output are scaled from 0 to 1, and the loss is the mean squared error."""

    neurons: int
    rate: float
    epochs: int

    def fit(self, X, y):
        self.low, self.span, self.floor, self.height = X.min(), X.max() - X.min(), y.min(), np.ptp(y)
        rng, inputs = np.random.default_rng(0), X.shape[1]
        self.W = (rng.uniform(-1, 1, (self.neurons, inputs + 1)) / np.sqrt(inputs)).astype("f")
        self.v = (rng.uniform(-1, 1, self.neurons + 1) / np.sqrt(self.neurons)).astype("f")
        targets = np.array((y - self.floor) / self.height, "f")
        descend(self.W, self.v, self._scaled(X), targets, np.float32(self.rate), self.epochs)
        return self

    def predict(self, X):
        sums = self.v[:-1] @ np.tanh(self.W @ self._scaled(X)) + self.v[-1]
        return self.floor + self.height / (1 + np.exp(-sums))

    def _scaled(self, X):
        return np.ascontiguousarray(((X - self.low) / self.span).assign(bias=1).T, "f")


@njit(fastmath=True, error_model="numpy", inline="always")
def tanh(x):
    """Lambert's continued fraction, good to 0.0001, which the compiler can vectorize."""
    x = min(max(x, float32(-4.97)), float32(4.97))
    s = x * x
    above = float32(135135) + s * (float32(17325) + s * (float32(378) + s))
    return x * above / (float32(135135) + s * (float32(62370) + s * (float32(3150) + s * float32(28))))


@njit(cache=True, fastmath=True, error_model="numpy")
def descend(W, v, X, y, rate, epochs):
    """X is (inputs and a row of ones, rows). W and v change in place; the last of v is the output's bias."""
    rows, one, half = len(y), float32(1), float32(0.5)
    hidden, delta = np.empty((len(W), rows), np.float32), np.empty(rows, np.float32)
    for _ in range(epochs):
        delta[:] = v[-1]
        for j in range(len(W)):
            h, weight = hidden[j], v[j]
            h[:] = 0
            for k in range(len(X)):
                w = W[j, k]
                for i in range(rows):
                    h[i] += w * X[k, i]
            for i in range(rows):
                h[i] = tanh(h[i])
                delta[i] += weight * h[i]
        for i in range(rows):
            out = half + half * tanh(half * delta[i])
            delta[i] = (out - y[i]) * out * (one - out) * (rate + rate) / float32(rows)
        for j in range(len(W)):
            h, outer = hidden[j], float32(0)
            for i in range(rows):
                outer += delta[i] * h[i]
                h[i] = delta[i] * (one - h[i] * h[i])
            for k in range(len(X)):
                inner = float32(0)
                for i in range(rows):
                    inner += h[i] * X[k, i]
                W[j, k] -= v[j] * inner
            v[j] -= outer
        v[-1] -= delta.sum()
