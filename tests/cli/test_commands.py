"""Every command, run in this process on small synthetic tables."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import optiforge as of
from optiforge.cli import main

STUDY = """
data = "runs.csv"
[factors.T]
low = 0
high = 10
step = 1
column = "Temp (°C)"
[factors."[red]"]
levels = ["NA", "=1+1"]
[responses.y]
goal = "minimize"
"""
QUICK = "--surrogate response-surface --seed 0"
POINT = "--set T=3 --set [red]==1+1"


def truth(temperature, level):
    return (temperature - 4) ** 2 + 5 * (level == "NA") + 1


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY, encoding="utf-8")
    rows = [f"{t},{level},{truth(t, level) + (-1) ** t / 100}" for t in range(11) for level in ("NA", "=1+1")]
    Path("runs.csv").write_text("\n".join(["Temp (°C),[red],y", *rows]), encoding="utf-8")


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        parsed = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(out=out, err=err, json=parsed)

    return run


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_help_loads_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "optiforge", "--help"], capture_output=True)
    loaded = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert b"optimize" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pydantic", "scipy", "sklearn", "pymoo", "plotly", "numba", "bs4"}


def test_the_examples_in_the_manual(run, shrinkage_folder):
    shutil.copytree(shrinkage_folder, "studies/shrinkage")
    manual = (shrinkage_folder.parents[1] / "docs" / "commands.md").read_text(encoding="utf-8")
    *_, last = [run(line) for line in re.findall(r"^optiforge (.*)", manual, re.MULTILINE)]
    assert all(words in last.out for words in ("Recommended", "MPa", "90 % interval", "cross-validated error"))
    assert "P_hold" in Path("report.html").read_text(encoding="utf-8")
    assert of.read_table("next.xlsx")["run"].tolist() == list(range(28, 36))


def test_init_points_at_the_table_from_the_new_file(run):
    Path("sub").mkdir()
    run("init runs.csv -o sub/new.toml")
    study = of.Study.from_file("sub/new.toml")
    assert study.data == Path("sub/../runs.csv")
    assert list(study.responses) == ["y"]


def test_init_says_how_it_read_and_keeps_the_options(run):
    Path("two.csv").write_text("a;b\n1;2\n\nP;y\nbar;mm\n950;0,5\n1.200;0,7\n", encoding="utf-8")
    assert "--part" in run("init two.csv -o new.toml", 2).err
    assert "--decimal" in run("init two.csv -o new.toml --part 2", 2).err
    assert "Read two.csv: 2 rows" in run("init two.csv -o new.toml --part 2 --decimal ,").err
    factor = of.Study.from_file("new.toml").factors["P"]
    assert (factor.bounds, factor.unit) == ((950, 1200), "bar")
    assert "units in row 5" in run("design new.toml --runs 3 --previous two.csv").err


@pytest.mark.parametrize("name", ["plan.csv", "plan.xlsx", "plan.json"])
def test_a_sheet_is_replaced_until_it_is_filled_in(run, name):
    run(f"design study.toml --kind sobol --runs 4 -o {name}")
    run(f"design study.toml --kind full-factorial --levels 6 -o {name}")
    sheet = of.read_table(name)
    assert list(sheet) == ["run", "Temp (°C)", "[red]", "y"]
    of.write_table(sheet.assign(y=truth(sheet["Temp (°C)"], sheet["[red]"])), name)
    assert "may hold results" in run(f"design study.toml --runs 4 -o {name}", 2).err
    assert run(f"predict study.toml {name} {POINT} {QUICK} --json").json[0]["y"] == pytest.approx(2)


def test_design_takes_levels_by_factor_and_a_star_without_centre(run):
    Path("ab.toml").write_text("[factors]\na = {low = 0, high = 1}\nb = {low = 0, high = 1}", encoding="utf-8")
    for options, counts in (("--levels b=4", [2, 4]), ("--levels b=4 --levels 3", [3, 4])):
        assert pd.DataFrame(run(f"design ab.toml --kind full-factorial {options} --json").json).nunique().tolist() == [
            counts[0] * counts[1],
            *counts,
        ]
    assert [len(run(f"design ab.toml --kind star {flag} --json").json) for flag in ("", "--no-centre")] == [5, 4]


def test_set_follows_the_decimal_mark(run):
    line = f"predict study.toml --set T=1,234 --set [red]=NA {QUICK}"
    assert "--decimal" in run(line, 2).err
    assert [run(f"{line} --decimal {mark} --json").json[0]["T"] for mark in ",."] == [1.234, 1234]


def test_a_study_without_goals_is_refused_before_its_runs_are_read(run):
    Path("study.toml").write_text(STUDY.replace('goal = "minimize"', ""), encoding="utf-8")
    assert "nothing to optimize" in run("optimize study.toml gone.csv", 2).err


def test_predictions_are_not_taken_for_measurements(run):
    run(f"predict study.toml --at runs.csv {QUICK} -o predicted.csv")
    for command in ("analyze", "fit", "suggest", "run --budget 30"):
        assert "holds predictions" in run(f"{command} study.toml predicted.csv", 2).err


def test_a_constraint_at_the_end_of_the_file_is_sent_to_the_top(run):
    Path("study.toml").write_text(STUDY + 'constraints = ["T <= 5"]', encoding="utf-8")
    assert "responses.y: constraints belongs at the top" in run("optimize study.toml", 2).err


def test_a_response_cannot_take_the_place_of_the_run_numbers(run):
    Path("study.toml").write_text(STUDY + "[responses.run]", encoding="utf-8")
    assert "another name" in run("design study.toml --runs 4", 2).err


@pytest.mark.parametrize("status", ["FAIL", "failed: short shot", "aborted"])
def test_a_status_that_nearly_says_failed_is_refused(run, status):
    Path("runs.csv").write_text(f"Temp (°C),[red],y,status\n1,NA,5,ok\n2,NA,0,{status}", encoding="utf-8")
    assert f"row 3, column 'status': {status!r} looks like a failure" in run("fit study.toml", 2).err


def test_a_seed_repeats_a_plan(run):
    first, again, other = (run(f"design study.toml --kind sobol --runs 8 --json --seed {n}").json for n in (1, 1, 2))
    assert first == again != other


def test_a_saved_model_predicts_as_the_study_does(run):
    fitted = run(f"fit study.toml {QUICK} -o m.ofm --sensitivity --json").json
    assert fitted["validation"][0]["rmse"] < 0.02
    assert [row["factor"] for row in fitted["sensitivity"]] == ["T", "[red]"]
    [row] = run(f"predict m.ofm {POINT} --json").json
    assert row["y_low"] < 2 < row["y_high"]
    assert [row] == run(f"predict study.toml {POINT} {QUICK} --json").json
    assert run(f"predict m.ofm {POINT} --level 0.5 --json").json[0]["y_high"] < row["y_high"]


def test_extrapolation_is_flagged_and_names_stay_text(run):
    done = run(f"predict study.toml --set 'Temp (°C)=40' --set [red]==1+1 {QUICK}")
    _, header, row = done.out.splitlines()
    assert "[red]" in header
    assert "=1+1" in row
    assert row.endswith("yes")
    assert [line.split()[0] for line in done.err.splitlines()] == ["Read", "warning:"]


def test_a_response_may_be_called_distance(run):
    Path("study.toml").write_text(STUDY.replace(".y]", '.distance]\ncolumn = "y"'), encoding="utf-8")
    [row] = run(f"predict study.toml {POINT} {QUICK} --json").json
    assert (row["distance"], row["distance_"]) == (pytest.approx(2, abs=0.02), 0)


def test_optimize_finds_the_known_minimum(run):
    best = run(f"optimize study.toml {QUICK} --json").json["best"]
    assert best == {"T": 4, "[red]": "=1+1", "y": pytest.approx(1, abs=0.02)}


def test_no_feasible_setting_exits_with_1(run):
    Path("study.toml").write_text(STUDY + "high = -5", encoding="utf-8")
    assert run(f"optimize study.toml {QUICK} --json", 1).json["feasible"] is False


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.json"])
def test_predictions_are_replaced_until_one_is_edited(run, name):
    line = f"predict study.toml --at runs.csv {QUICK} -o {name}"
    run(line)
    run(line)
    table = of.read_table(name)
    table.loc[3, "y"] = 9.01
    of.write_table(table, name)
    assert "may hold results" in run(line, 2).err


@pytest.mark.parametrize(
    "command", ["design study.toml --runs 4", f"predict study.toml {POINT}", "optimize study.toml"]
)
@pytest.mark.parametrize(
    "content",
    ["run,a,z\n1,2,3", '"unreadable', "y was 3\nrun,Temp (°C),[red],y\n1,2,NA,", "run,Temp (°C),[red],y,z\n1,2,NA,,3"],
)
def test_no_command_overwrites_what_may_be_results(run, command, content):
    Path("old.csv").write_text(content, encoding="utf-8")
    before = files()
    for name in ("old.csv", "runs.csv"):
        assert "not overwritten" in run(f"{command} -o {name}", 2).err
    assert files() == before


def test_a_blank_sheet_beside_another_sheet_is_kept(run):
    with pd.ExcelWriter("plan.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"run": [1], "Temp (°C)": 2, "[red]": "NA"}).to_excel(book, sheet_name="plan", index=False)
        pd.DataFrame({"y": [3]}).to_excel(book, sheet_name="results", index=False)
    assert "not overwritten" in run("design study.toml --runs 4 -o plan.xlsx", 2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init runs.csv", "study.toml exists"),
        ("init runs.csv -o new.toml --responses yy", "did you mean 'y'"),
        ("fit runs.csv", "optiforge init runs.csv"),
        ("fit study.toml gone.csv", "cannot read gone.csv"),
        ("fit study.toml gone.csv -o runs.csv", "must end in .ofm"),
        ("fit study.toml --surrogate krigin", "did you mean 'kriging'"),
        ("optimize study.toml gone.csv --report runs.csv", "must end in .html"),
        ("optimize study.toml gone.csv -o no/front.csv", "there is no folder"),
        pytest.param(f"fit study.toml -o {'m' * 300}.ofm", "cannot write", id="a name too long"),
        ("optimize study.toml --probability 95", "between 0.5 and 1"),
        ("optimize m.ofm runs.csv", "fitted already"),
        ("design study.toml --kind sobel", "did you mean 'sobol'"),
        ("predict study.toml", "--at FILE"),
        ("predict study.toml --set T=1", "no value for [red]"),
        ("predict study.toml --set TT=1", "did you mean 'T'"),
        ("predict study.toml --set T", "NAME=VALUE"),
        (f"predict study.toml {POINT} --set T=4", "twice"),
        ("predict study.toml --set T=hot --set [red]=NA", "--set, column 'Temp (°C)': 'hot' is not a number"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, line, message):
    before = files()
    done = run(line, 2)
    assert message in done.err
    said = [line for line in done.err.splitlines() if not line.startswith("Read ")]
    assert (done.out, len(said), files()) == ("", 1, before)
