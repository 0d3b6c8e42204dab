"""The corrugated-pipe study: its quick mode, its study file, and a target at the paper's sample counts."""

import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import optiforge as of
from optiforge.surrogates import SymbolicRegressor

FOLDER = Path(__file__).parents[2] / "studies" / "corrugated_pipe"
MOLDS = runpy.run_path(str(FOLDER / "molds.py"))
STUDY = of.Study.from_file(FOLDER / "study.toml")


def test_the_quick_mode_runs_and_says_where_its_data_come_from(run_quick, capsys):
    pytest.importorskip("pyoperon")
    names = run_quick("corrugated_pipe/reproduce.py")
    assert "optiforge's reference model, not the paper's" in capsys.readouterr().out

    found = names["effects"].query("p_value < 0.05")
    assert list(found.index) == ["R_I", "D_1", "B_A", "alpha"]
    assert found["p_value"].to_numpy() == pytest.approx(found["paper"].to_numpy(), rel=0.3)
    assert names["scores"].loc["Pi_valley", "MRE %"] < 0.194
    confirmed = names["molds"]["optimum, confirmed"]
    predicted = names["molds"]["optimum, by the formulas"]
    assert predicted["thinnest"] >= 0.4
    assert confirmed["thinnest"] == pytest.approx(predicted["thinnest"], rel=0.3)
    assert confirmed["material"] == pytest.approx(predicted["material"])
    assert confirmed["pitch"] <= 16 + 1e-6
    assert len(ElementTree.parse("profile.svg").findall("{*}polygon")) == 4


def test_the_study_file_runs_on_its_simulator_and_derives_what_the_model_does():
    runs = of.run(STUDY, budget=4, seed=0)
    model = MOLDS["simulate"](STUDY, runs)
    for name in STUDY.responses:
        values = STUDY.derived[name].evaluate(runs) if name in STUDY.derived else runs[name].to_numpy()
        assert values == pytest.approx(model[name].to_numpy())


def test_the_formula_for_the_crest_reaches_the_papers_error_with_the_default_loss():
    pytest.importorskip("pyoperon")
    groups, factors = of.PiGroups(STUDY, scale="R_A"), list(MOLDS["FIVE_LEVELS"])
    train = MOLDS["factorial"](STUDY, groups, MOLDS["FIVE_LEVELS"], seed=0)[:1375]
    validation = MOLDS["factorial"](STUDY, groups, MOLDS["VALIDATION"], seed=0)[:273]
    search = SymbolicRegressor(restarts=1, random_state=0).fit(train[factors], train["Pi_crest"])
    assert search.loss_ == "log" and search.formula_.nodes <= 100
    assert np.abs(search.formula_.evaluate(validation) / validation["Pi_crest"] - 1).mean() < 0.01232
