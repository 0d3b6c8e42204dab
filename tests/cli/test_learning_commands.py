"""suggest and run, in this process, on a synthetic function."""

import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import optiforge as of
from optiforge.cli import main

STUDY = """
[factors.T]
low = 0
high = 10
column = "Temp (°C)"
[factors."[red]"]
levels = ["NA", "=1+1"]
[responses."<b>y"]
goal = "minimize"
[responses.twice]
formula = "2 * `<b>y`"
[simulator]
function = "sim.py:f"
"""
SIMULATOR = "def f(s):\n    print('solving')\n    return (s['T'] - 4) ** 2 + (s['[red]'] == 'NA')"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("study.toml").write_text(STUDY, encoding="utf-8")
    Path("sim.py").write_text(SIMULATOR)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_suggested_rows_are_filled_in_and_read_back(run, suffix):
    run(f"suggest study.toml -n 3 -o a.{suffix}")
    run(f"suggest study.toml -n 8 --seed 0 -o a.{suffix}")
    first = of.read_table(f"a.{suffix}")
    first["<b>y"] = (first["Temp (°C)"] - 4) ** 2
    of.write_table(first.rename(columns={"Temp (°C)": "temp (°c)"}), f"a.{suffix}")
    assert "not overwritten" in run(f"suggest study.toml -o a.{suffix}", 2).err
    assert "<b>y_predicted" in run(f"suggest study.toml a.{suffix} -n 2 --seed 0 --merge -o b.{suffix}").out
    both = of.read_table(f"b.{suffix}")
    assert both["run"].tolist() == list(range(1, 11))
    assert both["temp (°c)"].count() == 10
    assert both["<b>y"].dropna().tolist() == pytest.approx(first["<b>y"].tolist())
    assert json.loads(run(f"suggest study.toml b.{suffix} --json").out)[0]["run"] == 11
    assert "not overwritten" in run(f"suggest study.toml -o b.{suffix}", 2).err


def test_pending_runs_are_not_counted_as_made(run):
    run("design study.toml --kind sobol --runs 8 --seed 0 -o plan.csv")
    assert re.match("2 runs: .*; 6 more pending", run("run study.toml --design plan.csv --budget 2").out)


def test_run_logs_resumes_exports_and_reports(run):
    run("design study.toml --kind sobol --runs 8 --seed 0 -o plan.csv")
    assert len(json.loads(run("run study.toml --design plan.csv -o all.xlsx --json").out)) == 8
    done = run("run study.toml --budget 10 --seed 0 -o all.xlsx --report page.html")
    runs = of.read_table("all.xlsx")
    assert done.err.count("solving") == 2
    assert f"10 runs: best <b>y {runs['<b>y'].min():.6g}" in done.out
    assert runs["[red]"].tolist() == of.read_table("study.sqlite")["[red]"].tolist()
    section = Path("page.html").read_text(encoding="utf-8").split('id="convergence"')[1].split("</section>")[0]
    figure = json.loads(re.search(r'json">(.*?)</script>', section)[1])
    assert figure["data"][0]["y"] == pytest.approx(runs["<b>y"].cummin().tolist())
    assert "<b>" not in section
    assert "not overwritten" in run("run study.toml --budget 11 --log other.sqlite -o all.xlsx", 2).err
    of.write_table(runs.assign(note="checked"), "all.xlsx")
    assert "not overwritten" in run("run study.toml --budget 11 -o all.xlsx", 2).err


def test_the_example_in_the_manual(run):
    manual = (Path(__file__).parents[2] / "docs" / "run.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"^`([\w.]+)`:\n\n```\w*\n(.*?)```", manual, re.MULTILINE | re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    runs = json.loads(run("run plate.toml --budget 2 --json").out)
    assert [row["status"] for row in runs] == ["done", "done"]


def test_merging_keeps_a_row_of_units(run):
    Path("a.csv").write_text("T,[red],<b>y\n°C,,mm\n1,NA,3\n2,NA,4\n", encoding="utf-8")
    run("suggest study.toml a.csv --merge -o b.csv")
    assert {"T [°C]", "<b>y [mm]"} <= set(of.read_table("b.csv"))


def test_suggest_prints_and_merges_a_column_that_the_study_knows_by_its_second_header(run):
    Path("a.csv").write_text("Schmelze,[red],Verzug\nTemp (°C),[red],<b>y\n1,NA,3\n2,NA,4\n", encoding="utf-8")
    assert run("suggest study.toml a.csv --merge -o b.csv").out.split()[:3] == ["run", "Schmelze", "[red]"]
    assert json.loads(run("suggest study.toml b.csv --json").out)[0]["run"] == 4


def test_a_budget_that_is_spent_makes_no_run(run):
    run("run study.toml --budget 3")
    again = run("run study.toml --budget 2")
    assert "3/3 runs" in again.err and "solving" not in again.err
