import numpy as np
import pytest
from scipy.spatial.distance import cdist

import optiforge as of
from optiforge.model.support import Support


@pytest.mark.parametrize(("factors", "runs"), [(2, 500), (30, 100)])
def test_distances_among_few_factors_and_many(factors, runs):
    space = of.Study(factors={f"x{j}": {"low": 0, "high": 10} for j in range(factors)}).space
    rng = np.random.default_rng(0)
    X, points = rng.uniform(0, 10, (runs, factors)), rng.uniform(-1, 11, (5000, factors))
    support = Support(space, X)
    assert support.distance(points) == pytest.approx(cdist(points, X).min(axis=1) / 10)
    assert not support.distance(X).any()


def test_a_long_table_is_predicted_as_its_rows_are_alone(tmp_path):
    study = of.Study(factors={"x": {"low": 0, "high": 1, "std": 0.05}}, responses={"y": {}})
    x = np.linspace(0, 1, 15)
    model = of.fit(study, study.space.decode(x[:, None]).assign(y=np.sin(4 * x)), seed=0)
    points = study.space.decode(np.linspace(0, 1, 10_001)[:, None])
    for ask in (model.predict, lambda rows: model.interval(rows, of="part")):
        assert ask(points)[::2500].to_numpy() == pytest.approx(ask(points[::2500]).to_numpy(), abs=1e-6)
    model.save(tmp_path / "used.ofm")
    assert of.load(tmp_path / "used.ofm").support(points).equals(model.support(points))


def test_a_crowd_of_runs_takes_no_support_from_the_others():
    space = of.Study(factors={name: {"low": 0, "high": 1} for name in "ab"}).space
    rng = np.random.default_rng(0)
    spread = np.array([[a, b] for a in np.linspace(0, 1, 4) for b in np.linspace(0, 1, 4)])
    runs = np.vstack([spread, 0.5 + 0.001 * rng.random((800, 2))])
    assert not Support(space, runs).extrapolation(rng.random((400, 2))).any()
