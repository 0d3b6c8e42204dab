"""The reference model of shrinkage against closed forms and conservation laws."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import erf

import optiforge as of
from optiforge.physics import MODELS
from optiforge.physics.shrinkage import RELEASE, fields, shrinkage, width_from_fields
from optiforge.physics.slab import Slab, centre, cool
from optiforge.physics.tait import POM

UNIT = Slab(1, 0.5, 1, 0, np.inf, 1, 1, 1, 0, 0.5, 1)
PLATE = Slab(1.5e-3, 46, 215, 95, 3000, 0.23, 1300, 2100, 160e3, 160, 0.08)
T_COOL, P_HOLD = (axis.ravel() for axis in np.meshgrid([84, 99, 114], [20, 50, 80]))


def test_a_slab_converges_to_the_fourier_series_at_second_order():
    exact = [0.772312, 0.370777]  # at the centre, for Fourier numbers of 0.2 and 0.5
    coarse, fine = (centre(cool(UNIT, cells=cells, intervals=5)[0][0])[[2, 5]] - exact for cells in (16, 32))
    assert np.abs(fine).max() < 3e-4
    assert coarse / fine == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(("stefan", "known"), [(1, 0.620063), (0.5, 0.464786)])
def test_a_sharp_front_moves_as_in_stefans_problem(stefan, known):
    assert brentq(lambda x: x * np.exp(x**2) * erf(x) - stefan / np.sqrt(np.pi), 0, 2) == pytest.approx(known, abs=1e-6)
    slab = UNIT._replace(duration=0.4, latent_heat=1 / stefan, transition=1, sharpness=2000)
    T = cool(slab, cells=100, intervals=4)[0][0, 1:]
    frozen = 1 - np.exp(2000 * (T - 1)).mean(axis=1)
    assert frozen == pytest.approx(2 * known * np.sqrt([0.1, 0.2, 0.3, 0.4]), rel=0.01)


def test_the_enthalpy_lost_is_the_heat_through_the_wall():
    T = cool(PLATE, cells=16, intervals=9200)[0][0]
    enthalpy = 1300 * 1.5e-3 * (2100 * T + 160e3 * np.minimum(1, np.exp(0.08 * (T - 160)))).mean(axis=1)
    flux = (T[:-1, -1] - 95) / (1 / 3000 + 1.5e-3 / 32 / 0.23)
    assert enthalpy[0] - enthalpy[-1] == pytest.approx(flux.sum() * 46 / 9200, rel=1e-4)


def test_the_tait_law_gives_its_check_values():
    volumes = POM.volume(np.array([23, 215, 215, 100]), np.array([0.1, 0.1, 80, 50]))
    assert volumes == pytest.approx([7.04217e-4, 8.40186e-4, 8.01140e-4, 7.12284e-4], rel=1e-6)
    P = np.linspace(0, 80, 9)
    assert POM.volume(160 + 0.175 * P - 1e-6, P) == pytest.approx(POM.volume(160 + 0.175 * P + 1e-6, P), rel=3e-3)


def test_the_mass_is_constant_from_sealing_to_release():
    result, field = shrinkage(T_cool=99, P_hold=80), fields(T_cool=99, P_hold=80)
    t, P = field["t"][0], field["P"][0]
    sealed = (t > result["t_seal"]) & (t < result["t_P0"])
    density = np.mean(1 / POM.volume(cool(PLATE, cells=16, intervals=92)[0][0], P[:, None]), axis=1)
    assert sealed.sum() > 10
    assert np.ptp(density[sealed]) < 3e-4 * density.mean()  # the step of one cell at the transition
    assert (P[t <= result["t_seal"]] == 80).all()
    assert (P[sealed] > RELEASE).all()
    assert P[t > result["t_P0"] + 0.05] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("thickness", "gate", "mid_plane", "mean", "slopes"),
    [
        (3, 2, 1, 19.720, [0.003, 0.013]),
        (3, 2, 0, 19.761, [-0.007, 0.014]),
        (2, 1, 1, 19.706, [0.004, 0.024]),
        (2, 1, 0, 19.746, [-0.005, 0.018]),
    ],
)
def test_widths_are_near_those_of_a_separate_implementation(thickness, gate, mid_plane, mean, slopes):
    width = shrinkage(T_cool=T_COOL, P_hold=P_HOLD, thickness=thickness, gate=gate, mid_plane=mid_plane)["width"]
    plane = np.linalg.lstsq(np.c_[np.ones(9), (T_COOL - 99) / 15, (P_HOLD - 50) / 30], width)[0]
    tolerance = 0.0025 if gate == 2 else 0.007  # the thin gate freezes in under 2 s, which magnifies time steps
    assert plane == pytest.approx([mean, *slopes], abs=tolerance)


def test_width_rises_with_pressure_without_a_staircase():
    steps = np.diff(MODELS["shrinkage"](T_cool=99, P_hold=np.linspace(20, 80, 301))["width"])
    assert 0 < steps.max() / 3 < steps.min()


def test_each_setting_is_as_if_computed_alone():
    rng = np.random.default_rng(0)
    given = {"T_cool": rng.choice([84, 99], 300), "P_hold": rng.uniform(20, 80, 300), "gate": rng.choice([1, 2], 300)}
    together = shrinkage(**given)
    for i in (0, 150, 299):
        alone = shrinkage(**{name: values[i] for name, values in given.items()})
        assert {name: values[0] for name, values in alone.items()} == pytest.approx(
            {name: values[i] for name, values in together.items()}
        )


def test_the_hold_time_seals_an_open_gate_and_ejection_ends_the_pressure():
    result = shrinkage(T_cool=114, P_hold=80, hold_time=[16, 3], cooling_time=[30, 1])
    assert result["pressed"].tolist() == [0, 1]
    assert (result["t_seal"][1], result["t_P0"][1]) == pytest.approx((3, 4))


def test_the_strain_integral_matches_a_closed_form():
    def temperature(x, t):
        return 200 - 3 * t

    def pressure(x, t):  # released at t = 10 + x / 2, on average at 15 s and 155 °C
        return RELEASE + 10 + x / 2 - t

    width = width_from_fields(temperature, pressure, T_cool=99, P_hold=50, strain=1e-3, strain_per_MPa=-1e-5)
    assert width == pytest.approx(20 * (1 - 100e-6 * (155 - 23) - 5e-4), abs=1e-9)


def test_reading_the_fields_gives_the_same_width():
    t, T, P = (values[0] for values in fields(T_cool=99, P_hold=50, floor=-20).values())
    width = width_from_fields(lambda x, s: np.interp(s, t, T), lambda x, s: np.interp(s, t, P), T_cool=99, P_hold=50)
    assert width == pytest.approx(shrinkage(T_cool=99, P_hold=50)["width"][0], abs=2e-4)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"P_hold": 5e7}, "P_hold is 5e.07; it must be from 0 to 1000 MPa"),
        ({"T_cool": 372}, "T_cool is 372; it must be below"),
        ({"cavity": -20}, "cavity is -20; it must be above 0"),
        ({"thickness": 0}, "thickness is 0; it must be above 0"),
        ({"thickness": 3e-3}, "check the units"),
        ({"gate": np.nan}, "gate is nan; it must be a finite number"),
    ],
)
def test_impossible_input_is_refused(wrong, message):
    with pytest.raises(of.InputError, match=message):
        shrinkage(**{"T_cool": 99, "P_hold": 50} | wrong)
