"""Each export is run by its interpreter, compiler or spreadsheet, and compared with `predict`. Runs are synthetic."""

import json
import re
import runpy
import zipfile
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from typer.testing import CliRunner

import optiforge as of
from optiforge import predictors, surrogates
from optiforge.cli import app
from optiforge.errors import OptiforgeWarning
from optiforge.formula.tree import FUNCTIONS
from optiforge.model.export import FORMATS, cells, flags, uncertainty
from optiforge.model.export.listing import Listing
from optiforge.model.export.outline import Outline
from optiforge.predictors.kernels import PRODUCT, RADIAL
from optiforge.predictors.layers import ACTIVATIONS
from optiforge.surrogates.warped import Warped

pytestmark = pytest.mark.filterwarnings("ignore::optiforge.errors.ExtrapolationWarning")

HEAT, RESIN, MASS = "Melt temp (°C)", 'int */ "resin" ??/', "=1+1\n<b>mass\\"
LEVELS = ["=1+1", "NA", "na", "*", "it's <b> */"]
FACTORS = {
    HEAT: {"low": 200, "high": 260},
    "lambda": {"low": 1, "high": 9, "unit": "*/ µ"},
    RESIN: {"levels": LEVELS},
    "gate": {"levels": [7, 2], "categorical": True},
}
STUDY = of.Study(factors=FACTORS, responses={MASS: {"unit": "g"}})
FORMULAS = {name: f"{name}(lambda / 10)" for name in FUNCTIONS} | {
    "min": "min(lambda, 4, gate)",
    "max": "max(lambda, 4, gate)",
    "signs": "-lambda^2 + 2^-lambda - (-3) + floor(-lambda) + ceil(-lambda) + pi + 0^0",
    "logic": f"(lambda > 3 and gate == 7) / (lambda >= 0 or gate != 2) + (`{RESIN}` == 'NA') + (`{RESIN}` != '*')",
    "odd root": "(lambda - 5)^(1 / 3)",
    "zeroth": "(gate - 2)^(gate - 2) + (-lambda)^gate",
    "hole": "max(log(lambda - 5), 0) / flash",
    "constant": "3",
}


def settings(count, seed):
    return STUDY.space.decode(STUDY.space.from_unit(np.random.default_rng(seed).random((count, 4))))


def runs(count=30):
    table, noise = settings(count, 0), np.random.default_rng(1).normal(size=count)
    mass = np.exp(table[HEAT] / 50) + 20 * np.log(table["lambda"]) + 9 * (table[RESIN] == "NA") + table["gate"]
    return table.assign(**{MASS: mass + 0.3 * noise})


def kinds(part):
    if is_dataclass(part):
        return {type(part)} | kinds(tuple(getattr(part, field.name) for field in fields(part)))
    return set().union(*map(kinds, part)) if isinstance(part, tuple) else set()


def zoo_of_predictors():
    X, y, rng = STUDY.space.encode(table := runs()), table[MASS].to_numpy(), np.random.default_rng(2)

    def fitted(surrogate, X=X):
        return surrogate.set_params(categorical=STUDY.space.categories).fit(X, y).predictor_

    zoo = {name: fitted(surrogates.Kriging(correlation=name, theta=0.1)) for name in RADIAL | PRODUCT}
    zoo["harmonics"] = fitted(surrogates.Kriging(harmonics=2, trend="linear"))
    zoo["polynomial"] = plane = fitted(surrogates.ResponseSurface())
    zoo["logarithms"] = fitted(Warped(surrogates.Kriging(), inputs=0, response=0))
    zoo["roots"] = fitted(Warped(surrogates.ResponseSurface(), inputs=0.5, response=-1))
    zoo["forest"], zoo["boosting"] = fitted(surrogates.RandomForest(random_state=0)), fitted(surrogates.Boosting())
    zoo["neighbours"] = near = fitted(surrogates.Foreign(KNeighborsRegressor(3, weights="distance")))
    tied = replace(near, sites=np.round(near.sites) * (np.arange(near.sites.shape[1]) < 2), by_distance=False)
    zoo["ties"], zoo["shells"] = tied, replace(tied, shells=True)
    weights = tuple(rng.normal(size=(2, *shape)) for shape in [(9, 5), (5, 1)])
    biases = tuple(rng.normal(size=(2, 1, size)) for size in (5, 1))
    for name in ACTIVATIONS:
        zoo[name + " network"] = predictors.Layers(plane.encoding, weights, biases, (name, "identity"), 3.0, 2.0)
    names = predictors.Names({HEAT: (), "lambda": (), RESIN: tuple(LEVELS), "gate": (7, 2), "k": ()}, {"d": "k * gate"})
    physics = predictors.Fixed(predictors.Equation(names, f"sqrt(lambda - 5) + d * (`{RESIN}` == 'na')"), np.ones(1))
    added = predictors.Informed(physics, predictors.Added(plane))
    trees = predictors.Informed(physics, fitted(surrogates.ExtraTrees(random_state=0), np.column_stack([X, y / 99])))
    zoo["guarded"] = predictors.Guarded(predictors.Blend((added, trees), np.array([0.3, 0.7]), 0.0), zoo["gaussian"])
    return zoo


@pytest.fixture(scope="module")
def zoo():
    """The default model with counts and classes, a response for each kind of predictor, and one for each function."""
    table = runs()
    grade = np.array(["<b>", "=A1", "NA"])[np.digitize(table["lambda"], [3, 6])]
    table = table.assign(
        flash=table["lambda"].round() - 1, fill=np.where(table[HEAT] > 230, "full", "short"), grade=grade
    )
    responses = {
        MASS: {"unit": "g", "possible": [0, 230], "low": 120, "high": 170},
        "flash": {"kind": "count"},
        "fill": {"kind": "class", "target": "full"},
        "grade": {"kind": "class"},
    } | {f"{name}()": {"formula": formula} for name, formula in FORMULAS.items()}
    keys = {"factors": FACTORS, "constraints": [f"`{HEAT}` + lambda <= 266"]}
    model, others = of.fit(of.Study(responses=responses, **keys), table, seed=0), zoo_of_predictors()
    fits = {name: replace(model.fits[MASS], predictor=predictor) for name, predictor in others.items()}
    study = of.Study(responses=responses | {name: {} for name in others}, **keys)
    return replace(model, study=study, fits=model.fits | fits)


def assert_equal(exported, model, points):
    expected, ranges = model.predict(points), model.predict(settings(200, 9)[list(model.study.factors)])
    for name, column in expected.items():
        if column.dtype.kind not in "if":
            assert exported[name].tolist() == column.tolist()
        else:
            ours, theirs, span = (
                one.astype(float).where(np.isfinite) for one in (exported[name], column, ranges[name])
            )
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * (span.max() - span.min()), err_msg=name)


def test_the_zoo_has_every_predictor_that_can_be_stored(zoo):
    held = kinds(tuple(zoo.fits.values()))
    assert set(predictors.STORED.values()) - held == {predictors.Program}


def test_the_recorded_moments_of_every_predictor_are_its_own(zoo):
    outline, X = Outline(zoo), STUDY.space.encode(settings(40, 8))
    for name, fit in outline.numbers.items():
        recorded = Listing(outline.at(fit.predictor)).evaluate(X)
        np.testing.assert_allclose(recorded, fit.predictor.moments(X), rtol=1e-6, atol=1e-8, err_msg=name)


def test_recorded_intervals_and_chances_are_those_of_the_model(zoo):
    outline, X = Outline(zoo), STUDY.space.encode(settings(40, 8))
    variances, forecast = {name: uncertainty.variance(outline, name) for name in zoo.fits}, zoo.forecast(X)
    for name in (MASS, "flash", "hole()", "logic()", "constant()"):
        recorded = Listing(uncertainty.interval(outline, name, variances, 0.8)).evaluate(X)
        np.testing.assert_allclose(recorded, forecast.interval(name, 0.8), rtol=1e-6, err_msg=name)
    for name, chances in forecast.chances.items():
        assert pytest.approx(chances) == Listing(uncertainty.chances(outline, name, variances)).evaluate(X).T


def test_each_reason_for_an_extrapolation_has_its_flag():
    table = runs(80).query(f"`{RESIN}` != '*'")
    table = table.assign(**{HEAT: 200 + 7 * table["lambda"]}, z=table[MASS].where(table["lambda"] < 6))
    model = of.fit(of.Study(factors=FACTORS, responses={MASS: {}, "z": {}}), table, surrogate="response-surface")
    outline, X = Outline(model), STUDY.space.encode(settings(500, 8))
    every = [*flags.extrapolations(outline), *flags.gaps(outline)]
    raised, reasons = Listing([flag.raised for flag in every]).evaluate(X) > 0, model.support(X)["reason"]
    texts = np.array([flag.text for flag in every])
    assert all(reason in (texts[row].tolist() or [""]) for reason, row in zip(reasons, raised.T, strict=True))
    assert all(reasons.str.contains(word).any() for word in ("^$", "no run has", "combines", "outside.*with z"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_export_predicts_as_the_model_does_and_flags_bad_settings(zoo, suffix, run, tmp_path):
    result = zoo.export(tmp_path / f"model{suffix}")
    assert result.exact and "equal the model's" in repr(result)
    usual = runs().drop(columns=MASS).to_dict("records")[0]
    changes = [{HEAT: 300}, {HEAT: 259.0, "lambda": 8.5}, {RESIN: "Na"}, {"gate": 1}, {"lambda": "much"}]
    points = [usual, *settings(2 if suffix == ".xlsx" else 60, 3).to_dict("records"), *(usual | c for c in changes)]
    exported = run(result.path, zoo.study, points)
    assert_equal(exported[:-3], zoo, points[:-3])
    assert exported["flag"][0] == "" and exported[MASS][-3:].isna().all()
    words = [f"{HEAT} is outside its range (200 to 260)", "breaks the constraint", "level", "level", "number"]
    assert all(word in flag for word, flag in zip(words, exported["flag"][-5:], strict=True))
    if suffix == ".xlsx":
        limits = np.array(["below the lower limit", "", "above the upper limit"])
        assert exported[f"{MASS} check"][:-3].tolist() == limits[np.digitize(exported[MASS][:-3], [120, 170])].tolist()


def test_the_python_file_takes_arrays_and_names_what_is_missing(zoo, tmp_path):
    predict, points = runpy.run_path(zoo.export(tmp_path / "model.py").path)["predict"], settings(600, 4)
    with pytest.warns(UserWarning, match="constraint"):
        assert_equal(pd.DataFrame(predict(**points)), zoo, points)
    grid = predict(**{HEAT: [[220], [230]], "lambda": [3, 4, 5], RESIN: "NA", "gate": 7})
    assert grid[MASS].shape == (2, 3) and grid["flash"].dtype.kind == "i"
    with pytest.raises(ValueError, match="'gate' is missing"):
        predict(**points.drop(columns="gate"))
    with pytest.raises(ValueError, match="'speed' is unknown"):
        predict(**points, speed=3)


def test_a_workbook_shows_numbers_unopened_and_keeps_to_the_limits_of_excel(zoo, front_sheet, tmp_path):
    path = zoo.export(tmp_path / "model.xlsx").path
    middle = [{HEAT: 230, "lambda": 5, RESIN: "na", "gate": 7}]
    assert_equal(pd.DataFrame([front_sheet(path, zoo.study)]).reindex(columns=list(zoo.study.responses)), zoo, middle)
    with zipfile.ZipFile(path) as book:
        sheets = "".join(book.read(name).decode() for name in book.namelist() if "worksheets/sheet" in name)
    formulas = {re.sub(r"\d+", "99999", formula) for formula in set(re.findall("<f>(.*?)</f>", sheets))}
    assert max(map(len, formulas)) < 8192
    assert max(np.cumsum([(c == "(") - (c == ")") for c in formula]).max() for formula in formulas) <= 64
    assert "_xl" not in sheets and sheets.count("<dataValidation ") == 4


@pytest.mark.parametrize("suffix", FORMATS)
def test_ill_conditioned_kriging_is_exact(suffix, run, tmp_path):
    study = of.Study(
        factors={name: FACTORS[name] for name in (HEAT, "lambda")}, responses={"y": {}}, deterministic=True
    )
    table = settings(150, 5).assign(y=lambda t: 1000 + np.sin(t[HEAT] / 15) * np.log(t["lambda"]))
    model, points = of.fit(study, table, surrogate="kriging"), settings(4, 6)[list(study.factors)]
    kriging = model.fits["y"].predictor
    assert np.linalg.cond(kriging.kernel.matrix(kriging.sites, kriging.sites)) > 1e15
    result = model.export(tmp_path / f"model{suffix}")
    exported = run(result.path, study, points.to_dict("records"))
    assert result.exact
    np.testing.assert_allclose(exported["y"], model.predict(points)["y"], rtol=0, atol=1e-6 * np.ptp(table["y"]))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_count_that_falls_on_a_half_is_rounded_alike(suffix, run, tmp_path):
    study = of.Study(factors={"x": {"low": 0, "high": 1}}, responses={"n": {"kind": "count"}})
    model = of.fit(study, pd.DataFrame({"x": [0, 0.5, 1], "n": [1, 4, 2]}), surrogate="response-surface")
    halves = predictors.Equation(predictors.Names({"x": ()}, {}), "2.5 + x + 1e-13 * (0.5 - x)")
    model, points = replace(model, fits={"n": replace(model.fits["n"], predictor=halves)}), [{"x": 0}, {"x": 1}]
    exported = run(model.export(tmp_path / f"model{suffix}").path, study, points)
    assert exported["n"].tolist() == model.predict(points)["n"].tolist() == [2, 4]


def law(**setting):
    return np.exp(setting[HEAT] / 50) + 20 * np.log(setting["lambda"])


@pytest.mark.parametrize(
    ("options", "suffix", "reason", "share"),
    [
        ({"physics": law}, ".c", "its physics is a program", 1e-3),
        ({"surrogate": SVR(C=100)}, ".py", "its regressor is a program", 0.05),
        ({"surrogate": "extra-trees"}, ".xlsx", "its model is too large", 0.2),
    ],
)
def test_a_stand_in_states_its_deviation(options, suffix, reason, share, run, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_MOST_CELLS", 15_000)
    responses = {"y": {"unit": "g"}, "twice": {"formula": "2 * y"}, "free": {"formula": "2 * lambda"}}
    study = of.Study(factors=FACTORS, responses=responses)
    model = of.fit(study, runs(40).rename(columns={MASS: "y"}), seed=0, **options)
    with pytest.warns(OptiforgeWarning, match=f"y is a stand-in, as {reason}.*twice is computed from the stand-in"):
        result = model.export(tmp_path / f"model{suffix}")
    stated, points = result.deviation.loc["y"], settings(2 if suffix == ".xlsx" else 300, 7)
    misses = (run(result.path, study, points.to_dict("records"))["y"] - model.predict(points)["y"]).abs()
    assert not result.exact and result.deviation["reason"]["free"] == ""
    assert 0 < misses.max() < 1.5 * stated["largest"] and stated["largest"] < share * stated["range"]
    assert len(points) < 100 or 0.1 < np.sqrt(np.mean(misses**2)) / stated["rms"] < 1.5
    text = zipfile.ZipFile(result.path).read("xl/sharedStrings.xml") if suffix == ".xlsx" else result.path.read_bytes()
    assert f"at most {stated['largest']:.2g} g".encode() in text


def test_a_rough_stand_in_is_refused_and_states_how_it_does_where_the_physics_has_a_value(tmp_path):
    study = of.Study(factors={"x": {"low": 0, "high": 4}}, responses={"y": {}})
    table = pd.DataFrame({"x": np.linspace(0, 1.5, 8)}).assign(y=lambda t: t["x"] ** 3)
    physics = of.Physics(function=lambda x: np.where(x < 2, x**3, np.nan), pattern="physics")
    model, path = of.fit(study, table, physics=physics), tmp_path / "model.py"
    with pytest.raises(of.InputError, match=r"not written.*% of its range.*Narrow the factors' ranges"):
        model.export(path)
    assert not path.exists()
    with pytest.warns(OptiforgeWarning, match="Its physics has a value at"):
        result = model.export(path, allow_rough=True)
    count, largest = re.search(r"value at (\d+) of them.*at most (\S+)", result.notes[0]).groups()
    assert 260 < int(count) < 340 and float(largest) < 0.01 < 1 < result.deviation["largest"]["y"]


def test_the_command_writes_a_rough_stand_in_only_on_request(tmp_path):
    (tmp_path / "cube.py").write_text("import numpy as np\ndef f(x): return np.where(x < 2, x**3, np.nan)")
    (tmp_path / "runs.csv").write_text("x,y\n" + "".join(f"{x},{x**3}\n" for x in np.linspace(0, 1.5, 8)))
    (tmp_path / "study.toml").write_text(
        'data = "runs.csv"\nfactors.x = {low = 0, high = 4}\n'
        'responses.y.physics = {function = "cube.py:f", pattern = "physics"}'
    )
    command = ["export", str(tmp_path / "study.toml"), "-o", str(path := tmp_path / "model.py")]
    assert "--allow-rough" in str(CliRunner().invoke(app, command).exception) and not path.exists()
    with pytest.warns(OptiforgeWarning, match="stand-in"):
        assert CliRunner().invoke(app, [*command, "--allow-rough"]).exit_code == 0 and path.exists()


def test_a_model_of_formulas_alone_and_an_unknown_suffix(tmp_path):
    model = of.fit(of.Study(factors={"x": {"low": 0, "high": 1}}, responses={"y": {"formula": "x"}}))
    assert runpy.run_path(model.export(tmp_path / "m.PY").path)["predict"](x=0.25) == {"y": 0.25}
    assert "int model_2_cap__predict(" in model.export(tmp_path / "2 cap°.c").path.read_text("utf-8")
    with pytest.raises(of.InputError, match=r"m\.java: unknown export format"):
        model.export(tmp_path / "m.java")


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_command_replaces_only_an_export(shrinkage_model, suffix, tmp_path):
    shrinkage_model.save(tmp_path / "m.ofm")
    command = ["export", str(tmp_path / "m.ofm"), "-o", str(path := tmp_path / f"m{suffix}")]
    assert "equal the model's" in CliRunner().invoke(app, command).stdout
    printed = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert printed["exact"] and [row["response"] for row in printed["deviation"]] == ["width", "shrinkage"]
    of.write_table(runs(), path) if suffix == ".xlsx" else path.write_text("mine")
    before = path.read_bytes()
    assert "not overwritten" in str(CliRunner().invoke(app, command).exception)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", FORMATS)
def test_python_replaces_only_an_export_or_an_empty_file(shrinkage_model, suffix, tmp_path):
    (path := tmp_path / f"mine{suffix}").touch()
    assert shrinkage_model.export(path).exact and shrinkage_model.export(path).exact
    of.write_table(runs(), path) if suffix == ".xlsx" else path.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(of.InputError, match="more than an export"):
        shrinkage_model.export(path)
    assert path.read_bytes() == before
