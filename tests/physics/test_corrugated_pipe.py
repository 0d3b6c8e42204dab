"""The corrugated-pipe model against closed forms, its own volume, and the trends that Albrecht et al. report."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import optiforge as of
from optiforge.physics.corrugated_pipe import corrugated_pipe, inflate, profile

REFERENCE = {"R_I": 0.879, "D_1": 0.049, "B_A": 0.028, "S": 0.011, "alpha": 7}
LEVELS = {
    "R_I": [0.835, 0.857, 0.879, 0.920, 0.932],
    "D_1": [0.005, 0.024, 0.049, 0.073, 0.097],
    "B_A": [0.007, 0.018, 0.028, 0.038, 0.049],
    "S": [0.009, 0.011, 0.017, 0.024, 0.030],
    "alpha": [1, 3.5, 7, 10.5, 17.5],
}
GRID = dict(zip(LEVELS, np.meshgrid(*LEVELS.values(), indexing="ij"), strict=True))
DEPTH = 0.121
STRAIGHT = REFERENCE | {"R_A": 1e6, "R_I": 1e6 - DEPTH, "D_2": 0, "B_T": 0}  # the limit of a straight, sharp groove
WALLS = ["crest", "lower_flank", "upper_flank", "thinnest"]


def shares(**arguments):
    outputs = corrugated_pipe(**arguments)
    return {name: outputs[name] / outputs["valley"] for name in WALLS}


@pytest.fixture(scope="module")
def grid():
    return corrugated_pipe(**GRID)


def test_the_reference_mold_agrees_with_an_independent_march():
    walls = shares(**REFERENCE, upper_position=0.5)
    assert np.ravel(list(walls.values())) == pytest.approx([0.33426, 0.61543, 0.3968, 0.27673], abs=1e-5)


def test_the_valley_is_that_of_the_papers_mesh_study():
    assert 0.8976 < 102.95 * corrugated_pipe(**REFERENCE)["valley"].item() < 0.8997


def test_free_inflation_keeps_the_cross_section():
    assert inflate(0.011, radius=0.8, to=0.879) == pytest.approx(0.0099994, abs=1e-7)
    assert inflate(inflate(3, radius=5, to=13), radius=13, to=5) == pytest.approx(3)
    assert np.isnan(inflate(3, radius=5, to=4))


def test_parisons_of_one_cross_section_give_one_pipe():
    rescaled = corrugated_pipe(**REFERENCE | {"S": inflate(0.011, radius=0.7, to=0.8), "R_S": 0.8})
    for name in [*WALLS, "valley", "material"]:
        assert rescaled[name] == pytest.approx(corrugated_pipe(**REFERENCE)[name])


@pytest.mark.parametrize("alpha", [7, 30, 60])
def test_a_straight_groove_follows_the_v_groove_and_then_the_corner(alpha):
    theta, fillet, flat = np.radians(90 - alpha), 0.049 / 2, 0.028
    flank = (DEPTH - fillet * (1 - np.cos(theta))) / np.sin(theta)
    first = (flat + fillet * np.sin(theta) + flank * np.cos(theta)) / np.sin(theta)
    landed = fillet + flat / np.tan(theta / 2)
    assert landed < first
    position = (first - landed) * np.tan(theta) / flank / 2  # halfway to the landing

    def v_groove(arc):
        return np.sin(theta) / theta * (arc / first) ** (np.tan(theta) / theta - 1)

    corner = v_groove(landed) * (fillet / landed) ** (2 * np.tan(theta / 2) / theta - 1)
    walls = shares(**STRAIGHT | {"alpha": alpha}, upper_position=position, steps=512)
    expected = [v_groove(landed), v_groove(first), v_groove((first + landed) / 2), corner]
    assert np.ravel(list(walls.values())) == pytest.approx(expected, rel=1e-5)
    if alpha == 7:
        assert [v_groove(landed), corner] == pytest.approx([0.347855, 0.289488], abs=1e-6)


def test_parallel_flanks_thin_exponentially():
    position, half_width = np.array([0, 0.2, 0.6]), 0.028 + 0.049 / 2
    along = position * (DEPTH - 0.049 / 2)
    walls = shares(**STRAIGHT | {"alpha": 0}, lower_position=position, steps=512)
    assert walls["lower_flank"] == pytest.approx(2 / np.pi * np.exp(-2 * along / (np.pi * half_width)), rel=1e-5)


@given(
    R_I=st.floats(0.75, 0.97),
    D_1=st.floats(0.002, 0.1),
    D_2=st.floats(0.002, 0.06),
    B_A=st.floats(0, 0.2),
    alpha=st.floats(0, 60),
)
def test_the_wall_holds_the_volume_that_reached_the_valley(**mold):
    outputs = corrugated_pipe(**mold, S=0.01)
    assume(outputs["impossible"] == 0 and outputs["overdrawn"] == 0)
    z, r, slope, thickness = (values[0] for values in profile(**mold, S=0.01).values())
    length = np.append(0, np.cumsum(np.hypot(np.diff(z), np.diff(r))))
    sheet = outputs["valley"] * mold["R_I"] * outputs["pitch"] / 2
    assert np.trapezoid(thickness * r, length) == pytest.approx(sheet.item(), rel=5e-4)
    assert [z[0], z[-1], r[-1]] == pytest.approx([outputs["pitch"].item() / 2, 0, 1], abs=1e-9)
    assert thickness.min() == pytest.approx(outputs["thinnest"].item(), rel=1e-3)
    assert thickness[-1] == pytest.approx(outputs["crest"].item(), rel=1e-3)
    assert slope.max() == pytest.approx(90 - mold["alpha"])


def test_the_march_converges_at_second_order(grid):
    molds = {name: values[::2, ::2, ::2, 0, ::2] for name, values in GRID.items()}
    exact = corrugated_pipe(**molds, steps=2048)

    def error(**steps):
        outputs = corrugated_pipe(**molds, **steps)
        return max(np.abs(outputs[name] / exact[name] - 1).max() for name in WALLS)

    assert np.diff(np.log2([error(steps=steps) for steps in (16, 32, 64, 128)])) == pytest.approx([-2] * 3, abs=0.2)
    assert error() < 1e-4


@pytest.mark.parametrize(
    ("name", "ends"),
    [("R_I", (0.223, 0.569)), ("D_1", (0.180, 0.460)), ("B_A", (0.166, 0.459)), ("alpha", (0.283, 0.423))],
)
def test_a_wider_or_shallower_groove_is_more_even_everywhere(grid, name, ends):
    assert corrugated_pipe(**REFERENCE | {name: LEVELS[name][::4]})["ratio"] == pytest.approx(ends, abs=1e-3)
    assert (np.diff(grid["ratio"], axis=list(LEVELS).index(name)) > 0).all()


def test_a_shallower_groove_thins_the_valley_and_the_lower_flank():
    outputs = corrugated_pipe(**REFERENCE | {"R_I": LEVELS["R_I"]})
    signs = {name: set(np.sign(np.diff(outputs[name]))) for name in ("valley", "lower_flank", "upper_flank", "crest")}
    assert signs == {"valley": {-1}, "lower_flank": {-1}, "upper_flank": {1}, "crest": {1}}


def test_the_parison_and_the_valleys_flat_leave_the_ratio_alone(grid):
    assert np.ptp(grid["ratio"], axis=3).max() == 0
    assert (np.diff(grid["crest"], axis=3) > 0).all()
    assert np.ptp(corrugated_pipe(**REFERENCE, B_T=[0, 0.015])["ratio"]) == 0


def test_lengths_may_be_in_any_unit():
    in_mm = corrugated_pipe(**{name: 50 * value for name, value in REFERENCE.items()} | {"R_A": 50, "alpha": 7})
    powers = dict.fromkeys([*WALLS, "valley", "pitch"], 1) | {"material": 2}
    for name, values in corrugated_pipe(**REFERENCE).items():
        assert in_mm[name] == pytest.approx(values * 50 ** powers.get(name, 0))


def test_thick_and_overdrawn_walls_are_flagged(grid):
    theta = np.radians(90 - GRID["alpha"])
    flank = (1 - GRID["R_I"] - (GRID["D_1"] + 0.026) / 2 * (1 - np.cos(theta))) / np.sin(theta)
    foot = GRID["B_A"] + GRID["D_1"] / 2 * np.sin(theta) + flank * np.cos(theta)
    narrow, sharp = 2 * GRID["S"] > foot, GRID["D_1"] < 2 * GRID["S"]
    assert (narrow.sum(), sharp.sum(), grid["impossible"].sum()) == (538, 1125, 0)
    assert (grid["too_thick"] == (narrow | sharp)).all()
    assert grid["ratio"][grid["overdrawn"] == 1].max() < 0.1 <= grid["ratio"][grid["overdrawn"] == 0].min()


@pytest.mark.parametrize("change", [{"D_1": 0.3}, {"R_I": 1.1}, {"R_I": 0.6}, {"S": 0.8}])
@pytest.mark.filterwarnings("error")
def test_an_impossible_geometry_is_flagged_and_spares_the_others(change):
    outputs = corrugated_pipe(**REFERENCE | {name: [value, REFERENCE[name]] for name, value in change.items()})
    assert outputs.pop("impossible").tolist() == [1, 0]
    assert all(np.isnan(values).tolist() == [True, False] for values in outputs.values())


@pytest.mark.parametrize(
    "change", [{"S": 0}, {"D_2": -1}, {"alpha": 90}, {"R_A": np.nan}, {"upper_position": 1.5}, {"steps": 10**9}]
)
def test_a_senseless_value_is_refused_by_name(change):
    with pytest.raises(of.InputError, match=f"setting 1: {next(iter(change))} is .*; it must be"):
        corrugated_pipe(**REFERENCE | change)


def test_it_runs_as_a_studys_simulator_and_fails_where_the_mold_is_impossible():
    constants = {name: REFERENCE[name] for name in ("R_I", "B_A", "S", "alpha")}
    study = of.Study(
        factors={"D_1": {"levels": [0.024, 0.049, 0.3]}},
        responses={"ratio": {"goal": "maximize"}},
        simulator={"model": "corrugated-pipe", "constants": constants},
        deterministic=True,
    )
    runs = of.run(study, budget=3, seed=0).set_index("D_1")
    assert runs.loc[0.049, "ratio"] == pytest.approx(0.33426, abs=1e-5)
    assert runs.loc[0.3, "status"] == "failed"
