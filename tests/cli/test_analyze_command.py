import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import optiforge as of
from optiforge.cli import main

STUDY = """data = "runs.csv"
[factors]
"T, melt" = { low = 200, high = 240, unit = "°C" }
"<b>" = { low = 1, high = 3 }
idle = { low = 0, high = 10 }
material = { levels = ["NA", "=1+1"] }
[responses.width]
"""


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    """Runs the command on a synthetic trial."""
    monkeypatch.chdir(tmp_path)
    settings = product([200, 220, 240], [1, 2, 3], [0, 10], ["NA", "=1+1"])
    runs = pd.DataFrame(settings, columns=["T, melt", "<b>", "idle", "material"]).sample(frac=1, random_state=0)
    heat = (runs["T, melt"] - 220) / 20
    width = 20 + heat * runs["<b>"] + (runs.material == "NA") + np.random.default_rng(1).normal(0, 0.1, 36)
    of.write_table(runs.assign(width=width), "runs.csv")
    (tmp_path / "study.toml").write_text(STUDY, encoding="utf-8")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["analyze", "study.toml", *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def test_it_prints_what_matters_and_the_tables(analyze):
    status, out, _ = analyze()
    assert status == 0
    assert out.startswith("width depends on T, melt, ")
    assert re.search(r"^T, melt:<b> +1\.0", out, re.MULTILINE)


def test_terms_json_and_output_agree_with_python(analyze):
    status, out, _ = analyze("--terms", "T, melt, T, melt:<b>", "--terms", "material", "--json", "-o", "effects.xlsx")
    fit = of.analyze(of.Study.from_file("study.toml"), terms=["T, melt", "T, melt:<b>", "material"])["width"]
    printed, written = json.loads(out)["responses"]["width"], of.read_table("effects.xlsx").set_index("term")
    assert status == 0
    assert {row["term"]: row["estimate"] for row in printed["coefficients"]} == fit.coefficients.estimate.to_dict()
    assert written.sum_sq.dropna().to_dict() == pytest.approx(fit.anova.sum_sq.to_dict())
    assert analyze("--reduce", "-o", "effects.xlsx")[0] == 0


def test_screening_writes_the_next_study(analyze):
    status, out, _ = analyze("--screen", "-o", "next.toml")
    assert status == 0
    assert "Held fixed in the next stage: idle = 5." in out
    assert of.Study.from_file("next.toml").factors["idle"].levels == (5,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "study.toml"], "not overwritten"),
        (["-o", "runs.csv"], "not overwritten"),
        (["--terms", "quadratc"], "did you mean 'quadratic'"),
        (["--terms", "idle, materal"], "did you mean 'material'"),
        (["--screen", "--reduce"], "--reduce"),
    ],
)
def test_bad_input_changes_no_file(analyze, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, error = analyze(*arguments)
    assert (status, message in error) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_report_draws_the_planted_effects(analyze, tmp_path):
    assert analyze("--screen", "--report", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    sections = dict(re.findall(r'<section id="(.+?)">(.+?)</section>', page, re.DOTALL))
    plots = {
        name: [json.loads(plot)["data"] for plot in re.findall(r'application/json">(.+?)</script>', text)]
        for name, text in sections.items()
    }
    assert "Factors that matter" in sections["what-matters"]
    assert not any("<b>" in text for text in sections.values())
    assert [len(plots[name]) for name in ("effect-sizes", "main-effects", "residuals")] == [2, 4, 3]
    slopes = [(line["y"][-1] - line["y"][0]) / 2 for line in plots["interactions"][0]]
    assert slopes == pytest.approx([1, 3], abs=0.1)
    heights = np.array(plots["contours"][0][0]["z"])
    assert heights[[0, -1]][:, [0, -1]].ravel() == pytest.approx([19.5, 21.5, 17.5, 23.5], abs=0.15)


def test_the_residuals_of_a_split_plot_are_drawn_without_the_shifts_of_its_plots(analyze, tmp_path):
    runs = of.read_table("runs.csv")
    runs["whole_plot"] = runs.groupby(["T, melt", "idle", "material"]).ngroup()
    runs["width"] += np.random.default_rng(0).normal(0, 5, 12)[runs.whole_plot]
    runs.to_csv("split.csv", index=False)
    assert analyze("split.csv", "--report", "page.html")[0] == 0
    section = (tmp_path / "page.html").read_text(encoding="utf-8").partition('<section id="residuals">')[2]
    dots = json.loads(re.findall(r'application/json">(.+?)</script>', section)[0])["data"][1]
    assert np.std(dots["y"]) < 0.15


def test_a_class_alone_is_printed_written_and_reported(analyze, tmp_path):
    runs = of.read_table("runs.csv")
    of.write_table(runs.assign(width=np.where(runs["width"] > 20.5, "wide", "good")), "runs.csv")
    (tmp_path / "study.toml").write_text(STUDY + 'kind = "class"\ntarget = "good"', encoding="utf-8")
    chances = of.analyze(of.Study.from_file("study.toml")).classes["width"].anova.p_value.to_dict()
    status, out, _ = analyze("-o", "effects.csv", "--report", "page.html")
    assert (status, "width: log odds of good" in out) == (0, True)
    assert of.read_table("effects.csv").set_index("term").p_value.dropna().to_dict() == pytest.approx(chances)
    printed = json.loads(analyze("--json")[1])["classes"]["width"]["anova"]
    assert {row["term"]: row["p_value"] for row in printed} == chances
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("is good depends on T, melt") == 1
