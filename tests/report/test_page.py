import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import optiforge as of

HEAT, RESIN, MASS = "Melt temp (°C)", "<b>resin</b>", "</script><i>mass &amp;"
LEVELS = ["=1+1", "<b>", "NA"]


def page_of(folder, model, result=None):
    of.write_report(folder / "report.html", model, result)
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def figures(section):
    return [json.loads(script.string) for script in section.select(".plot script")]


@pytest.fixture(scope="module")
def shrinkage(shrinkage_model, tmp_path_factory):
    result = of.optimize(shrinkage_model, seed=0)
    return result, page_of(tmp_path_factory.mktemp("shrinkage"), shrinkage_model, result)


@pytest.fixture(scope="module")
def awkward_model():
    """Synthetic runs with names that look like markup, a class, and three objectives."""
    heat, level = np.linspace(200, 260, 36), np.arange(36) % 3
    runs = {
        HEAT: heat,
        RESIN: np.array(LEVELS)[level],
        MASS: heat / 10 + level,
        "fill": np.where(heat > 225, "<u>", "no"),
    }
    study = {
        "factors": {HEAT: {"low": 200, "high": 260, "goal": "minimize"}, RESIN: {"levels": LEVELS}},
        "responses": {
            MASS: {"goal": "maximize", "unit": "<g>", "high": 27},
            "fill": {"kind": "class", "target": "<u>", "goal": "maximize"},
            "root": {"formula": f"sqrt(`{HEAT}` - 240)"},
        },
    }
    return of.fit(of.Study.from_dict(study), pd.DataFrame(runs), seed=0)


def test_the_recommendation_comes_first_and_the_page_needs_no_network(shrinkage):
    result, page = shrinkage
    assert [part["id"] for part in page("section")] == [
        "recommendation",
        "front",
        "profiler",
        "accuracy",
        "effects",
        "fits",
    ]
    assert f"{result.best.P_hold:g} MPa" in [value.text for value in page.select(".settings dd")]
    width = page.select("#recommendation tbody tr")[0].get_text(" ").split()
    expected = [result.best.width, *result.interval.loc["width"], result.error["width"]]
    assert [float(width[k]) for k in (1, 3, 5, 6)] == pytest.approx(expected, abs=6e-4)
    assert not page.select("[src], link[href^=http]")


def test_the_figures_show_the_model(shrinkage, shrinkage_model, shrinkage_folder):
    result, page = shrinkage
    assert figures(page.find(id="front"))[0]["data"][0]["y"] == result.front.P_hold.tolist()
    parity = figures(page.find(id="accuracy"))[0]["data"][1]
    assert parity["x"] == pytest.approx(pd.read_csv(shrinkage_folder / "runs.csv").width.tolist())
    assert parity["y"] == pytest.approx(shrinkage_model.fits["width"].validation.predicted)
    low, high, line, _, chosen = figures(page.find(id="effects"))[0]["data"]
    points = {"T_cool": result.best.T_cool, "V_inj": result.best.V_inj, "P_hold": line["x"]}
    assert line["y"] == pytest.approx(shrinkage_model.predict(points).width.tolist())
    assert np.allclose(np.transpose([low["y"], high["y"]]), shrinkage_model.interval(points).iloc[:, :2])
    assert chosen["x"] + chosen["y"] == pytest.approx([result.best.P_hold, result.best.width])


def test_a_model_alone_with_a_class(awkward_model, tmp_path):
    page = page_of(tmp_path, awkward_model)
    assert [part["id"] for part in page("section")] == ["profiler", "accuracy", "effects", "fits"]
    counts = [sum(int(cell.text) for cell in row("td")) for row in page.select("#accuracy tbody tr")]
    assert counts == [21, 15]
    assert "Chance that fill is <u>" in [title.text for title in page("h3")]
    assert not page.select("b, i, u, g")


def test_the_leaderboard_is_shown(shrinkage_model, tmp_path):
    board = pd.DataFrame({"rmse": [0.0171, 0.0312]}, index=pd.Index(["kriging", "<line>"], name="surrogate"))
    model = replace(shrinkage_model, fits={"width": replace(shrinkage_model.fits["width"], leaderboard=board)})
    cells = page_of(tmp_path, model).select_one("#fits table").get_text(" ").split()
    assert cells == ["surrogate", "rmse", "kriging", "0.0171", "<line>", "0.0312"]


def test_no_finding_and_no_feasible_setting_are_said_first(tmp_path):
    study = of.Study.from_dict({"factors": {"x": {"low": 0, "high": 1}}, "responses": {"y": {"low": 50}}})
    noise = np.tile([1, -1], 10) * np.random.default_rng(0).uniform(0.9, 1.1, 20)
    model = of.fit(study, pd.DataFrame({"x": np.repeat(np.linspace(0, 1, 10), 2), "y": noise}), seed=0)
    section = page_of(tmp_path, model, of.optimize(model, seed=0)).section
    first, second = (paragraph.text for paragraph in section("p")[:2])
    assert "no better than the mean" in first and "misses y >= 50" in second
    assert "Recommended" not in section.text


def test_many_factors_and_no_runs(tmp_path):
    factors = {f"x{j}": {"low": 0, "high": 1} for j in range(11)}
    responses = {"y": {"formula": " + ".join(f"{j} * x{j}" for j in range(11))}, "flat": {"formula": "3"}}
    page = page_of(tmp_path, of.fit(of.Study.from_dict({"factors": factors, "responses": responses})))
    assert [caption.text for caption in page("figcaption")] == [f"x{j}" for j in range(10, 2, -1)]
    assert "not drawn: x2, x1." in page.find(id="effects").text


def test_the_result_of_another_study_is_refused(shrinkage, awkward_model, tmp_path):
    with pytest.raises(of.InputError, match="another study"):
        page_of(tmp_path, awkward_model, shrinkage[0])
    assert not list(tmp_path.iterdir())


def test_a_browser_draws_every_figure_and_names_stay_text(awkward_model, browse, tmp_path):
    written = page_of(tmp_path, awkward_model, of.optimize(awkward_model, seed=0))
    page = browse(tmp_path / "report.html")
    assert len(page.select(".plot .scatterlayer")) == len(figures(written)) > 5
    assert {*LEVELS, MASS, f"{MASS} (<g>)"} <= {label.text for label in page.select("svg text")}
    assert [option.text for option in page.select("#profiler option")] == LEVELS
    assert page.select_one("#profiler .card .quiet").text == MASS and not page.select("b, i, u")


@pytest.mark.parametrize(("noise", "plots"), [(0, 0), (0.1, 1)])
def test_round_off_is_not_drawn_as_the_scatter_of_the_runs(tmp_path, noise, plots):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=20)
    runs = pd.DataFrame({"run": range(1, 21), "x": x, "y": 1 + 2 * x + noise * rng.normal(size=20)})
    study = of.Study(factors={"x": {"low": 0, "high": 1}}, responses={"y": {}})
    model = of.fit(study, runs, surrogate="response-surface")
    assert model.fits["y"].run_order
    assert len(page_of(tmp_path, model).select(".run-order .plot")) == plots
