"""Formula search, on synthetic data whose law is known."""

import runpy
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import optiforge as of
from optiforge.cli import app
from optiforge.errors import MissingExtraError
from optiforge.formula import Call, Name, parse
from optiforge.surrogates import SymbolicRegressor
from optiforge.surrogates.symbolic import OFFSPRING_SELECTION
from optiforge.surrogates.symbolic.operon import engine, propose
from optiforge.surrogates.symbolic.reshaping import Reshaper, Rules
from optiforge.surrogates.symbolic.sample import LOSSES, Sample
from optiforge.surrogates.symbolic.tape import Tape

pytest.importorskip("pyoperon")


def quick(**options):
    return SymbolicRegressor(**{"max_nodes": 25, "restarts": 1, "evaluations": 3000, "random_state": 0} | options)


def table(rows, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def noise(rows, size):
    return np.random.default_rng(7).normal(scale=size, size=rows)


@pytest.mark.parametrize("loss", LOSSES)
def test_derivatives_agree_with_finite_differences(loss):
    X = table(20, a=(1, 2), b=(1, 2))
    formula = parse("9.1 + 1.3 * a^0.7 / sqrt(b + 0.2) - exp(-(0.4 * a)) * log(1.1 + b)^2 + sin(cos(tanh(0.6 * b)))")
    tape = Tape(formula, Sample({Name(name): x.to_numpy() for name, x in X.items()}, 8 + X["a"].to_numpy(), loss))
    assert tape.values[-1] == pytest.approx(formula.evaluate(X))
    constants, residuals, jacobian = tape.constants, tape.residuals, tape.jacobian()
    for step, slopes in zip(1e-7 * np.eye(len(constants)), jacobian, strict=True):
        tape.set(constants + step)
        assert (tape.residuals - residuals) / 1e-7 == pytest.approx(slopes, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("log", "centred"), [(False, True), (True, False)])
def test_what_operon_finds_comes_back_in_the_users_units(log, centred):
    X = table(50, p=(1e8, 3e8), gap=(1e-6, 4e-6))
    y = -(X["p"] / 1e8 + 1e6 * X["gap"]).to_numpy()
    sample = Sample({Name(name): x.to_numpy() for name, x in X.items()}, y, "absolute")
    operon = engine({}).set_params(max_evaluations=20_000, random_state=0)
    found = propose(operon, sample, ["log"], log=log, centred=centred)
    assert min(np.abs(formula.evaluate(X) / y - 1).max() for formula in found) < 0.05


@pytest.mark.parametrize(
    "law", ["2.5e-7 * p * gap^3 / T", "p / 1e7 - 3 * exp(-gap / 2)", "-40 / (gap + 0.01 * T)", "T + 0 * p"]
)
def test_recovers_a_law_that_holds_beyond_the_runs(law):
    X, far = table(80, p=(1e6, 9e7), gap=(0.5, 4), T=(200, 280)), table(50, p=(1e8, 1e9), gap=(5, 9), T=(300, 500))
    fitted = quick(restarts=2, evaluations=20_000).fit(X, parse(law).evaluate(X))
    assert fitted.predict(far) == pytest.approx(parse(law).evaluate(far), rel=1e-8)
    assert fitted.formula_.nodes <= parse(law).nodes + 2


def test_the_front_is_what_is_printed_and_what_is_predicted():
    X = table(60, a=(-1, 2), b=(0, 3)).rename(columns={"a": "Melt temp (°C)"})
    y = np.sin(2 * X.iloc[:, 0]) * X["b"] + noise(60, 0.01)
    fitted = quick(max_nodes=20).fit(X, y)
    front = fitted.front_
    for row in front.itertuples():
        assert parse(row.formula).nodes == row.nodes <= 20
        assert np.sqrt(np.mean((parse(row.formula).evaluate(X) - y) ** 2)) == pytest.approx(row.training_rmse)
    assert len(front) > 2 and front["nodes"].is_monotonic_increasing
    [chosen] = front[front["chosen"]].itertuples()
    np.testing.assert_array_equal(parse(chosen.formula).evaluate(X), fitted.predict(X))
    assert r"\text{Melt temp (°C)}" in chosen.latex


def test_a_pole_inside_the_domain_is_refused_even_if_it_fits_exactly():
    X, grid = table(40, x=(1, 2)), pd.DataFrame({"x": np.linspace(0, 2, 2001)})
    y = 1 / (X["x"] - 0.5)
    assert np.abs(quick().fit(X, y).predict(grid)).max() > 1e6
    guarded = quick(domain={"x": (0, 2)}).fit(X, y)
    assert guarded.score(X, y) > 0.999
    assert all(np.isfinite(parse(text).evaluate(grid)).all() for text in guarded.front_["formula"])


def test_the_loss_follows_the_noise():
    X = table(150, x=(1, 10))
    truth = X["x"] ** 2
    shares, amounts = (quick().fit(X, y) for y in (truth * (1 + noise(150, 0.03)), truth + noise(150, 0.2)))
    assert (shares.loss_, amounts.loss_) == ("log", "absolute")
    mean, std = shares.predict(X, return_std=True)
    assert std / mean == pytest.approx(0.03, rel=0.25)


def test_noise_alone_gets_a_constant():
    assert quick().fit(table(40, a=(0, 1), b=(1, 2)), noise(40, 1)).formula_.names == set()


def test_the_papers_settings_use_arithmetic_and_whole_powers_only():
    X = table(60, a=(1, 3), b=(1, 3))
    y = np.exp(X["a"]) / np.sqrt(X["b"])
    fitted = quick(operon=OFFSPRING_SELECTION, functions=[], loss="relative").fit(X, y)
    calls = [node for text in fitted.front_["formula"] for node in parse(text).walk() if isinstance(node, Call)]
    assert {call.function for call in calls} <= {*"+-*/^", "negate"}
    assert all(call.arguments[1].value % 1 == 0 for call in calls if call.function == "^")
    assert fitted.score(X, y) > 0.999


def test_levels_go_by_their_labels():
    X = table(45, p=(1, 2)).assign(resin=np.arange(45) % 3)
    y = X["p"] + 2.5 * (X["resin"] == 1)
    fitted = quick(categorical=[1], levels={"resin": ["POM", "NA", "PA6"]}).fit(X, y)
    assert '(resin == "NA")' in str(fitted.formula_)
    assert fitted.predict(X) == pytest.approx(y)
    assert "(resin == -5)" in str(quick(categorical=[1], levels={"resin": [2, -5, 9]}).fit(X, y).formula_)
    assert "levels count from 0" in quick(categorical=[1]).fit(X, y).describe()


def test_a_time_budget_ends_an_endless_search(capsys):
    X = table(60, a=(1, 3), b=(1, 3))
    y = X["a"] * X["b"] + noise(60, 0.1)
    start = time.monotonic()
    fitted = quick(restarts=10**6, evaluations=10**12, seconds=0.5, progress=True).fit(X, y)
    assert time.monotonic() - start < 60
    assert fitted.score(X, y) > 0.9
    out, err = capsys.readouterr()
    assert not out and "nodes, error" in err


def test_a_saved_formula_predicts_without_operon_or_numba(tmp_path):
    study = of.Study.from_dict({"factors": {name: {"low": 1, "high": 3} for name in "ab"}, "responses": {"y": {}}})
    runs = table(20, a=(1, 3), b=(1, 3)).eval("y = 1.5 * a / b")
    model = of.fit(study, runs, surrogate=quick())
    assert "the formula 1.5 * a / b." in model.fits["y"].summary
    assert "1.5 * a / b" in list(model.fits["y"].leaderboard["formula"])
    model.save(tmp_path / "m.ofm")
    script = (
        "import sys; sys.modules['pyoperon'] = sys.modules['numba'] = None; import optiforge as of, pandas as pd;"
        "print(of.load(sys.argv[1]).predict(pd.DataFrame({'a': [2.0], 'b': [2.0]}))['y'].item())"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.ofm"])) == pytest.approx(1.5)


def test_without_operon_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoperon.sklearn", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[symbolic\]"):
        SymbolicRegressor().fit([[1], [2], [3]], [1, 2, 4])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": "log"}, "from -1 to 4"),
        ({"loss": "relative"}, "reaches 0"),
        ({"loss": "relativ"}, "did you mean 'relative'"),
        ({"functions": ["sqr"]}, "did you mean 'sqrt'"),
        ({"functions": "exp"}, "list of names"),
        ({"max_nodes": 5000}, "from 3 to 200"),
        ({"seconds": 0}, "above 0"),
        ({"operon": {"populationsize": 5}}, "did you mean 'population_size'"),
        ({"operon": {"max_time": 5}}, "use .*seconds"),
        ({"domain": {"x0": (0, np.inf)}}, "two finite numbers"),
        ({"domain": {"x_0": (0, 1)}}, "did you mean 'x0'"),
        ({"levels": {"x0": ["a"]}, "categorical": [0]}, "3 levels"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(of.InputError, match=words):
        quick(**options).fit([[0], [1], [2]], [-1, 0, 4])


def reshaper(X, y, box):
    sample = Sample({Name(name): x.to_numpy() for name, x in X.items()}, y.to_numpy(), "absolute")
    return Reshaper(sample, Rules(box, frozenset(["power"]), 30, np.inf))


def test_a_formula_may_run_far_from_the_data_only_where_they_bear_it_out():
    X, steep = table(40, x=(1, 2)), parse("1.1 * x + 0.1 / x^6")
    for size, kept in ((0, False), (3, True)):
        y = X["x"] + size / X["x"] ** 6 + noise(40, 0.03)
        search = reshaper(X, y, {"x": (0.1, 2)})
        [candidate] = search.offer([steep])
        assert abs(candidate.formula.evaluate({"x": 0.1})) > 100
        assert (candidate in search.best.values()) == kept


def test_idle_powers_are_dropped():
    X = table(40, x=(0.1, 0.9))
    search = reshaper(X, 2 * X["x"] + noise(40, 0.01), {"x": (0.1, 0.9)})
    assert not search.offer([parse("2 * x + x^1.29e64")])
    assert str(search.prune(search.fitted(parse("2 * sqrt(x^2)")), 30).formula).endswith(" * x")


@pytest.mark.parametrize(("shift", "size"), [("", 0), ("", 0.01), ("- 270", 0)])
def test_recovers_a_power_law_with_an_arrhenius_or_wlf_factor(shift, size):
    law = parse(f"3.2 * g^-0.65 * exp(2500 / (T {shift}))")
    X, far = table(200, g=(10, 5000), T=(450, 560)), table(50, g=(1, 1e5), T=(350, 700))
    fitted = quick().fit(X, law.evaluate(X) * (1 + noise(200, size)))
    assert fitted.predict(far) == pytest.approx(law.evaluate(far), rel=size or 1e-8)
    assert fitted.formula_.nodes <= law.nodes


def test_the_command_names_levels_and_takes_a_budget(tmp_path):
    (tmp_path / "study.toml").write_text(
        """data = "runs.csv"
        factors.p = { low = 1, high = 3 }
        factors.resin = { levels = ["POM", "PA6"] }
        factors.tube = { levels = ["1'", "2' 3\\""] }
        responses.y = {}"""
    )
    runs = table(40, p=(1, 3)).assign(resin=["POM", "PA6"] * 20, tube=["1'", "1'", "2' 3\"", "2' 3\""] * 10)
    runs["y"] = (runs["p"] ** 2 + 3 * (runs["resin"] == "PA6") + (runs["tube"] == "1'")) * (1 + noise(40, 0.005))
    runs.to_csv(tmp_path / "runs.csv", index=False)
    options = ["--surrogate", "symbolic", "--seconds", "2", "--seed", "0", "-o", str(tmp_path / "m.ofm")]
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "study.toml"), *options])
    assert result.exit_code == 0, result.output
    assert "Formula search" in result.stderr
    assert '(resin == "P' in result.stdout and r"\text{resin} = \text{P" in result.stdout

    model = of.load(tmp_path / "m.ofm")
    assert model.fits["y"].surrogate == "symbolic"  # and not tuned
    assert model.predict(runs)["y"].to_numpy() == pytest.approx(runs["y"], rel=0.1)
    model.export(tmp_path / "part.py")
    exported = runpy.run_path(str(tmp_path / "part.py"))["predict"](**runs[["p", "resin", "tube"]])
    assert exported["y"] == pytest.approx(model.predict(runs)["y"].to_numpy())
