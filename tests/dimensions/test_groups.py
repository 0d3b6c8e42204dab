"""Π groups against textbook numbers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optiforge as of
from optiforge.formula import parse

FLOW = {"v": "m/s", "D": "mm", "rho": "g/cm³", "mu": "mPa·s"}
CONVECTION = FLOW | {"k": "W/m/°C", "h": "W/(m²·K)", "cp": "kJ/(kg*K)"}
WATER = {"v": 2.0, "D": 25.0, "rho": 0.998, "mu": 1.002, "k": 0.598, "cp": 4.182}
RE, PR = 998 * 2 * 0.025 / 1.002e-3, 4182 * 1.002e-3 / 0.598


def test_the_reynolds_number_from_mixed_units():
    pi = of.PiGroups(FLOW, scale=["D", "rho", "mu"], names={"v": "Re"})
    assert pi.exponents.loc["Re"].to_dict() == {"v": 1, "D": 1, "rho": 1, "mu": -1}
    assert pi.to_groups(WATER)["Re"].item() == pytest.approx(RE, rel=1e-12)
    assert repr(pi) == "PiGroups, scaled by D, rho, mu\n  Re = 1000 * v * D * rho / mu"


def test_a_series_is_one_row_and_a_list_of_variables_is_refused():
    pi = of.PiGroups(FLOW, scale=["D", "rho", "mu"], names={"v": "Re"})
    assert pi.to_groups(pd.Series(WATER))["Re"].item() == pytest.approx(RE)
    assert pi.from_groups({"Re": RE}, at=pd.Series(WATER))["v"].item() == pytest.approx(WATER["v"])
    with pytest.raises(of.InputError, match="units by name"):
        of.PiGroups(list(FLOW), scale="D")


def test_a_correlation_of_nusselt_becomes_one_of_the_heat_transfer_coefficient():
    pi = of.PiGroups(CONVECTION, scale=["D", "rho", "mu", "k"], names={"v": "Re", "h": "Nu", "cp": "Pr"})
    assert pi.to_groups(WATER).to_dict("records") == [pytest.approx({"Re": RE, "Pr": PR})]
    nusselt = 0.023 * RE**0.8 * PR**0.4
    assert pi.expand("0.023 * Re^0.8 * Pr^0.4").evaluate(WATER) == pytest.approx(nusselt)
    h = pi.expand("0.023 * Re^0.8 * Pr^0.4", equals="Nu")
    assert h.evaluate(WATER) == pytest.approx(nusselt * 0.598 / 0.025)
    assert parse(str(h)) == h


def test_the_period_of_a_pendulum_does_not_depend_on_its_mass():
    pi = of.PiGroups({"T": "ms", "L": "cm", "g": "m/s^2", "m": "kg", "swing": "°"}, scale=["L", "g", "m"])
    assert pi.exponents.loc["Pi_T"].to_dict() == {"T": 1, "L": -0.5, "g": 0.5, "m": 0, "swing": 0}
    period = pi.expand("2 * pi * (1 + (swing * pi / 180)^2 / 16)", equals="Pi_T")
    assert period.evaluate({"L": 100, "g": 9.80665, "swing": 0}) == pytest.approx(2006.409)
    assert pi.to_groups({"T": 2006.409, "L": 100}, at={"g": 9.80665})["Pi_T"].item() == pytest.approx(2 * np.pi)


def test_the_radius_of_a_blast_takes_fifth_roots():
    pi = of.PiGroups({"R": "m", "E": "TJ", "t": "ms", "rho": "kg/m^3"}, scale=["E", "t", "rho"])
    radius = pi.from_groups({"Pi_R": 1}, at={"E": 80, "t": 25, "rho": 1.2})["R"].item()
    assert radius == pytest.approx((80e12 * 0.025**2 / 1.2) ** 0.2)


def test_temperatures_count_from_absolute_zero_and_differences_do_not():
    pi = of.PiGroups({"melt": "°C", "mold": "°F", "air": "K", "rise": "Δ°C", "beta": "1/°C"}, scale="melt")
    row = {"melt": 226.85, "mold": 212.0, "air": 300.0, "rise": 50.0, "beta": 1e-4}
    groups = pi.to_groups(row)
    assert groups.iloc[0].tolist() == pytest.approx([373.15 / 500, 0.6, 0.1, 0.05])
    assert pi.from_groups(groups, at={"melt": 226.85}).iloc[0].to_dict() == pytest.approx(row)
    assert pi.expand("Pi_air", equals="Pi_mold").evaluate(row) == pytest.approx(80.33)
    assert pi.to_groups({"melt": -23.15, "air": 500})["Pi_air"].item() == pytest.approx(2)


def test_pure_numbers_stay_as_they_are_but_count_inside_other_units():
    units = {"t": "s", "draft": "°", "fill": "%", "n": "-", "strain": "mm/m", "speed": "rpm", "rate": "%/min"}
    groups = of.PiGroups(units, scale="t").to_groups(dict.fromkeys(units, 30))
    expected = {"draft": 30, "fill": 30, "n": 30, "strain": 30, "Pi_speed": 30 * np.pi, "Pi_rate": 0.15}
    assert groups.iloc[0].to_dict() == pytest.approx(expected)


SIZES = {"m": 1, "mm": 1e-3, "inch": 0.0254}, {"s": 1, "min": 60, "h": 3600}, {"kg": 1, "g": 1e-3, "lb": 0.45359237}


@given(
    st.lists(st.tuples(*(st.sampled_from(list(sizes)) for sizes in SIZES)), min_size=2, max_size=2),
    st.tuples(*[st.integers(-3, 3)] * 3).filter(any),
    st.lists(st.floats(0.01, 100), min_size=4, max_size=4),
)
def test_a_group_is_that_of_si_and_leads_back(systems, powers, values):
    own, scales = systems
    unit = "*".join(f"{base}^{power}" for base, power in zip(own, powers, strict=True) if power)
    pi = of.PiGroups({"x": unit, **dict(zip("LTM", scales, strict=True))}, scale=["L", "T", "M"])
    row = dict(zip("xLTM", values, strict=True))
    ratios = [sizes[a] / (sizes[b] * value) for sizes, a, b, value in zip(SIZES, own, scales, values[1:], strict=True)]
    groups = pi.to_groups(row)
    assert groups["Pi_x"].item() == pytest.approx(row["x"] * np.prod(np.power(ratios, powers)), rel=1e-11, abs=0)
    assert pi.from_groups(groups, at=pd.DataFrame([row]))["x"].item() == pytest.approx(row["x"], rel=1e-11)


def test_a_table_keeps_its_other_columns_its_index_and_its_blanks():
    pi = of.PiGroups({"Wall (mm)": "mm", "R": "m"}, scale="R")
    table = pd.DataFrame({"note": ["=1+1", "NA"], "Wall (mm)": [2, None], "R": [0.1, 0.2]}, index=[7, 3])
    before = table.copy()
    groups = pi.to_groups(table)
    pd.testing.assert_frame_equal(groups, pd.DataFrame({"note": table["note"], "Pi_Wall (mm)": [0.02, np.nan]}))
    pd.testing.assert_frame_equal(pi.from_groups(groups, at=table), before)
    pd.testing.assert_frame_equal(table, before)
    assert str(pi.expand("0.02", equals="Pi_Wall (mm)")) == "1000 * 0.02 * R"


@pytest.mark.parametrize(
    ("units", "options", "message"),
    [
        (FLOW, {"scale": "D"}, r"cannot cancel 'v' \(length time\^-1\).*need 3, not 1. Add from: 'v', 'rho'"),
        ({"T": "s", "L": "m", "g": "m/s²", "m": "kg"}, {"scale": ["L", "g"]}, "one is missing, or 'm' cannot matter"),
        ({"L": "m", "t": "s", "v": "km/h"}, {"scale": ["L", "t", "v"]}, "'v' adds no dimension to 'L', 't'.*need 2"),
        ({"L": "m", "a": "°"}, {"scale": "a"}, "'a' is a pure number"),
        (FLOW, {"scale": "roh"}, "did you mean 'rho'"),
        ({"L": "m", "x": "m", "Pi_x": ""}, {"scale": "L"}, "'Pi_x' is taken"),
        ({"L": "m", "x": "m"}, {"scale": "L", "names": {"L": "a"}}, "unknown variable with a group 'L'"),
        ({"L": "m", "x": None}, {"scale": "L"}, "x: expected a unit"),
        ({"L": "m", "x": "dBm"}, {"scale": "L"}, "x: the unit 'dBm' is logarithmic"),
        *(({"L": "m", "x": unit}, {"scale": "L"}, "x: unknown unit") for unit in ("cm3/s", "€", "(", "10 mm")),
    ],
)
def test_bad_variables_are_refused(units, options, message):
    with pytest.raises(of.InputError, match=message):
        of.PiGroups(units, **options)


@pytest.mark.parametrize(
    "unit",
    [
        "W/m²K",
        "W/m^2 K",
        "J/kg·K",
        "J/kg*K",
        "W/m°C",
        "J/kg °C",
        "Pas",
        "mPas",
        "Nm",
        "C",
        "deg C",
        "pa·s",
        "cps",
        "cp",
        "mil",
        "gr",
        "MM",
        "Min",
        "U/min",
        "pcs",
        "phr",
    ],
)
def test_a_unit_that_pint_would_misread_is_refused(unit):
    with pytest.raises(of.InputError, match="can be read in two ways"):
        of.PiGroups({"x": unit}, scale="x")


@pytest.mark.parametrize(
    ("unit", "same"),
    [("W/m²/K", "W/(m^2 °C)"), ("N / mm**2", "MPa"), ("kg·m/s²", "N"), ("°C/s", "K/s"), ("m/s^-1", "m s")],
)
def test_spellings_of_one_unit_agree(unit, same):
    assert str(of.PiGroups({"x": unit, "y": same}, scale="y").formulas["Pi_x"]) == "x / y"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pi: pi.to_groups({"x": [1, 2]}), "no values for the scale 'L'"),
        (lambda pi: pi.to_groups({"x": [1, 2], "L": [1, 0]}), "row 1: the scale 'L' is 0; it must be above 0"),
        (lambda pi: pi.to_groups({"x": [1, "two"], "L": 1}), "row 1, column 'x': 'two' is not a finite number"),
        (lambda pi: pi.to_groups({"X": [1], "L": 1}), "nothing to convert; its columns are X, L"),
        (lambda pi: pi.to_groups({"x": 1, "Pi_x": 1, "L": 1}), "both 'x' and 'Pi_x'"),
        (lambda pi: pi.from_groups({"Pi_x": [1, 2, 3]}, at={"L": [1, 2]}), "at has 2 rows"),
        (lambda pi: pi.from_groups({"Pi_x": 1, "L": 1}, at={"l": 2}), "did you mean 'L'"),
        (lambda pi: pi.to_groups({"x": [1, 2], "L": [1, 2, 3]}), "columns of one length"),
        (lambda pi: pi.expand("2 * x"), "unknown group 'x'"),
        (lambda pi: pi.expand("2", equals="Pi_y"), "did you mean 'Pi_x'"),
        (lambda pi: pi.study(), "needs ranges"),
    ],
)
def test_bad_tables_and_formulas_are_refused(call, message):
    with pytest.raises(of.InputError, match=message):
        call(of.PiGroups({"x": "mm", "L": "mm"}, scale="L"))


def test_a_variable_may_have_the_name_of_a_constant():
    formula = of.PiGroups({"pi": "bar", "p0": "bar"}, scale="p0").expand("pi * Pi_pi")
    assert formula.evaluate({"pi": 6, "p0": 3}) == pytest.approx(2 * np.pi)


def test_pint_loads_only_with_the_first_unit():
    script = "import sys, optiforge; optiforge.PiGroups; sys.exit('pint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
