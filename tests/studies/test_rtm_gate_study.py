"""The gate study: its quick mode, its network and its measure of a search."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "studies" / "rtm_gate"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


def test_the_quick_mode_runs_and_says_where_its_data_come_from(run_quick, capsys):
    names = run_quick("rtm_gate/reproduce.py")
    errors = names["scores"]["NRMSE %"].loc["Inj_XYV"]
    assert (errors["default"] < errors[["KNN", "ANN"]].min(axis=1)).all()
    assert names["gates"]["vents"].nunique() >= 4
    assert "optiforge's reference model, not the paper's" in capsys.readouterr().out
    assert Path("gates.png").read_bytes().startswith(b"\x89PNG")


def test_an_epoch_steps_down_the_gradient():
    from paper_network import descend

    rng = np.random.default_rng(0)
    X, y, start = rng.random((3, 20)), rng.random(20), rng.normal(size=17)

    def loss(p):
        return np.mean((1 / (1 + np.exp(-p[12:16] @ np.tanh(p[:12].reshape(4, 3) @ X) - p[16])) - y) ** 2)

    gradient = [(loss(start + step) - loss(start - step)) / 2e-6 for step in 1e-6 * np.eye(17)]
    end = start.astype("f")
    descend(end[:12].reshape(4, 3), end[12:], X.astype("f"), y.astype("f"), np.float32(0.5), 1)
    assert (start - end) / 0.5 == pytest.approx(gradient, abs=1e-4)


def test_the_hypervolume_is_scaled_to_the_true_front():
    from gate_search import runs_needed, shares

    runs = pd.DataFrame({"pressure": [9, 4, 2, 3], "vents": [3, 1, 3, 3]})
    curve = shares(runs, runs[1:3])
    assert curve == pytest.approx([0, 0.11 / 0.21, 1, 1])
    assert (runs_needed(curve, 0.99), runs_needed(curve[:2], 0.99)) == (3, np.inf)
