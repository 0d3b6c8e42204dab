"""Networks trained on a GPU against the same networks trained on the processor. All data are synthetic."""

import numpy as np
import pytest

from optiforge.hybrid import Bounds, Constrained, Delta, FineTuned, Increasing, Physics, Residual
from optiforge.surrogates import NeuralNet

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA device")

X = np.random.default_rng(0).random((40, 2))
PHYSICS = Physics.of(lambda X: np.sin(2 * X[:, 0]))
y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2

USES = {
    "L-BFGS, choosing the decay": lambda net: net.set_params(weight_decay=None),
    "Adam, stopping early": lambda net: net.set_params(optimizer="adam", early_stopping=True, patience=3),
    "gradient descent, resumed": lambda net: net.set_params(optimizer="gradient-descent", warm_start=True).fit(X, y),
    "bounds and a direction": lambda net: Constrained(net, constraints=[Bounds(0), Increasing("x1")]),
    "a correction's curvature": lambda net: Delta(Constrained(net, constraints=[Residual("u_x1_x1 == 2")]), PHYSICS),
    "a field": lambda net: Constrained(
        net, constraints=[Residual("u_z == x1")], coordinates={"z": (0, 1)}, response=lambda u: u(z=1)
    ),
    "fine-tuning": lambda net: FineTuned(net.set_params(weight_decay=None), PHYSICS),
}


@pytest.mark.parametrize("use", USES)
def test_a_gpu_trains_the_same_network(use):
    """Over few steps, before rounding parts the two paths."""
    on_cpu, on_gpu = (
        USES[use](NeuralNet(steps=10, weight_decay=1e-4, random_state=0, device=device)).fit(X, y).predict(X)
        for device in ("cpu", "cuda")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=1e-3)


def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="cuda:99"):
        NeuralNet(device="cuda:99").fit(X, y)
