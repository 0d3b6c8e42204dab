"""The scripts of the shrinkage study, in their quick modes."""

import pytest

pytest.importorskip("torch")


def test_the_comparison_runs_and_the_default_meets_its_targets(run_quick, capsys):
    results = run_quick("shrinkage/reproduce.py")["results"]
    errors = results.pivot(index="model", columns=["response", "split"], values="validation")
    assert errors.shape == (15, 4)
    assert errors.notna().all(axis=None)
    assert results["paper_validation"].count() == 47
    # The cases are simulated and measured, each on the star and on the corners.
    assert errors.loc["Least squares"].tolist() == pytest.approx([0.0025, 0.0022, 0.0155, 0.0141], abs=5e-5)
    assert (errors.loc["Default"] < [0.0041, 0.0023, 1.05 * 0.0155, 1.05 * 0.0141]).all()
    assert (errors.loc["FL"] < errors.loc["Physics"] / 4).all()
    assert "optiforge's reference model" in capsys.readouterr().out


def test_networks_of_the_fields_give_the_width_to_a_tenth_of_its_range(run_quick):
    errors = run_quick("shrinkage/compress.py")["errors"]
    assert max(errors.values()) < 0.004
