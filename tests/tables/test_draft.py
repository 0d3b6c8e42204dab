import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from optiforge import InputError, Study, read_table
from optiforge.tables import draft_study, match


def drafted(table, **options):
    study = Study.from_dict(tomllib.loads(draft_study(table, **options)))
    assert len(match(study, table).X) == len(table)
    return study


def test_the_shrinkage_table(shrinkage_folder):
    study = drafted(read_table(shrinkage_folder / "runs.csv"))
    assert {name: factor.bounds for name, factor in study.factors.items()} == {
        "T_cool": (84, 114),
        "P_hold": (20, 80),
        "V_inj": (10, 50),
    }
    assert {name: r.std_column for name, r in study.responses.items()} == {"width_sim": None, "width": "width_std"}


def test_a_latin_hypercube_is_told_from_its_responses():
    table = pd.DataFrame(qmc.LatinHypercube(2, rng=0).random(30), columns=["a", "b"])
    assert list(drafted(table.assign(p=np.exp(4 * table.a), q=table.a * table.b)).responses) == ["p", "q"]


def test_odd_names_are_quoted():
    table = pd.DataFrame({'a.b "c"\\\n(°C)': [1, 2] * 3, "=m": ["NA", "😀\x7f"] * 3, "<b>": list("aabbab")})
    study = drafted(table, responses=["<B>"], data="my runs.csv")
    assert list(study.factors) == list(table)[:2]
    assert study.responses["<b>"].kind == "class"


def test_a_table_without_factors():
    with pytest.raises(InputError, match="no column that could be a factor"):
        draft_study(pd.DataFrame({"y": [1.0, 2.5]}))


@pytest.mark.parametrize(
    ("name", "responses"),
    [
        ("doe/bhh_molding_16", ["shrinkage"]),
        ("doe/tire_tread_nist", ["abrasion", "modulus", "elongation", "hardness"]),
        ("tables/concrete_strength", ["CompressiveStrength"]),
        ("tables/molding_tensile_bar", ["Ra", "modulus", "tensile_strength", "strain_at_break"]),
        ("messy/molding_warpage_semicolon", ["warpage"]),
    ],
)
def test_public_tables(reference_data, name, responses):
    assert list(drafted(read_table(reference_data / f"{name}.csv")).responses) == responses


@pytest.mark.filterwarnings("ignore:.*invalidated")
@pytest.mark.parametrize(
    ("name", "factors", "responses", "last"),
    [
        ("ansys_DesignPointLog", 5, 6, "fillet_size"),
        ("ansys_design_points_export", 5, 6, "fillet_size"),
        ("minitab_factorial_insulation", 4, 4, "CoolTemp"),
        ("molding_cap_doe_de", 8, 6, "Kühlzeit"),
        ("molding_runsheet_notes", 4, 0, "Umschaltpunkt"),
        ("molding_tensile_3row_header", 1, 14, "Charge"),
    ],
)
def test_files_from_the_shop_floor(reference_data, name, factors, responses, last):
    study = drafted(read_table(reference_data / "messy" / f"{name}.csv"))
    assert (len(study.factors), len(study.responses), list(study.factors)[-1]) == (factors, responses, last)


def test_a_lot_is_offered_as_a_block_if_the_settings_vary_within_it():
    table = pd.DataFrame({"a": [1, 1, 2, 2] * 3, "y": np.sqrt(np.arange(12))})
    assert '# block = "batch"' in draft_study(table.assign(batch=[1] * 6 + [2] * 6))
    assert "block" not in draft_study(table.assign(batch=np.arange(12) // 2))
