"""The twelve hybrid models of Wenzel et al. (2024), on optiforge's reference model of shrinkage. It needs torch.

Every model, and the choice of its network, sees the 6 or 8 training runs of its split and nothing else.
Add --quick to barely train the networks, which only checks that all of it runs.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import optiforge as of
from optiforge.hybrid import (
    Calibrated,
    Constrained,
    Delta,
    FineTuned,
    Physics,
    Preprocessed,
    Residual,
    Uncalibrated,
    predict_members,
)
from optiforge.physics.shrinkage import shrinkage
from optiforge.surrogates import NeuralNet, ResponseSurface, Tuned

QUICK = "--quick" in sys.argv
TRIALS, STEPS, RESTARTS, POINTS = (2, 5, 2, 8) if QUICK else (20, 1500, 10, 64)
HERE = Path(__file__).parent
STUDY, RUNS = of.Study.from_file(HERE / "study.toml"), of.read_table(HERE / "runs.csv")
SETTINGS = RUNS[list(STUDY.factors)]
SPLITS = {"star": [5, 11, 13, 15, 17, 23], "corners": [1, 3, 7, 9, 19, 21, 25, 27]}
RESPONSES = {"width_sim": "simulated", "width": "measured"}
TABLE_4 = {
    "hidden": [(5, 5), (10, 10), (20, 20)],
    "weight_decay": [0.05, 0.005, 1e-5],
    "activation": ["relu", "tanh"],
    "optimizer": ["adam", "gradient-descent"],
    "learning_rate": [1e-3, 5e-4, 1e-4, 1e-5],
}
ELASTIC = {"strain": (-0.02, 0.02), "strain_per_MPa": (-5e-4, 5e-4)}  # what FL fits; uncalibrated, both are 0

P = Physics.of(lambda X, **constants: shrinkage(T_cool=X[:, 0], P_hold=X[:, 1], **constants)["width"], ELASTIC)
PD = Calibrated(P)


def strain(at):
    return 1 - at.physics / 20


def table_3(D):
    """The models, around the network D. Under constraints, D predicts the displacement u at x mm across the part."""

    def PC(physics=None):
        """The loss holds a slope, which takes a smooth network, and Table 4's learning rates leave it unconverged."""
        return Constrained(
            clone(D).set_params(weight_decay=0, activation="tanh", optimizer="lbfgs", steps=D.steps // 2),
            physics,
            constraints=[Residual(lambda at: at.d("x") - strain(at), weight=100), Residual("u == 0", at={"x": 0})],
            coordinates={"x": (0, 20)},
            response=lambda u: 20 - (u(x=20) - u(x=0)),
            field_range=(0, 0.4),
            points=POINTS,
        )

    return {
        "Network": D,
        "Physics": Uncalibrated(P),
        "FL": PD,
        "DM": Delta(D, P),
        "FT": FineTuned(D, P),
        "PP": Preprocessed(D, P),
        "PC": PC(P),
        "DM + FL": Delta(D, PD),
        "FT + FL": FineTuned(D, PD),
        "PP + FL": Preprocessed(D, PD),
        "PC + FL": PC(PD),
        "PC + FT + FL": FineTuned(PC(), PD, field=lambda at: at["x"] * strain(at)),
    }


def default(response, runs, physics=None):
    """What `of.fit` predicts with no options."""
    model = of.fit(of.Study(factors=STUDY.factors, responses={response: {"physics": physics}}), runs, seed=0)
    with warnings.catch_warnings(action="ignore", category=of.ExtrapolationWarning):  # the corners, seen from the star
        return model.predict(SETTINGS)[response].to_numpy()[None]


def predictions(response, runs):
    """Each model's name, its network's options, and what each restart predicts at all 27 settings."""
    X, y = runs[SETTINGS.columns], runs[response]
    first = NeuralNet(**{name: values[0] for name, values in TABLE_4.items()}, steps=STEPS, members=1, random_state=0)
    options = Tuned(first, tuning=of.Tuning(trials=TRIALS, space=TABLE_4), random_state=0).fit(X, y).best_options_
    for name, model in table_3(clone(first).set_params(**options, members=RESTARTS)).items():
        yield name, options, predict_members(clone(model).fit(X, y), SETTINGS)
    yield "Least squares", {}, predict_members(ResponseSurface(terms="linear").fit(X, y), SETTINGS)
    yield "Default", {}, default(response, runs)
    yield "Default with physics", {}, default(response, runs, of.Physics(model="shrinkage", output="width"))


def scores():
    for response, split in product(RESPONSES, SPLITS):
        known = RUNS["run"].isin(SPLITS[split]).to_numpy()
        for name, options, predicted in predictions(response, RUNS[known]):
            errors = np.abs(predicted - RUNS[response].to_numpy())
            train, validation = (errors[:, rows].mean(axis=1) for rows in (known, ~known))
            yield response, split, name, options, train.mean(), validation.mean(), validation.std(), errors.mean()


def show(results, measure):
    """A Markdown table in µm, with the paper's figure in brackets."""

    def cell(row):
        spread = f" ± {1e3 * row['spread']:.1f}" if measure == "validation" and row["spread"] else ""
        paper = "" if pd.isna(row[f"paper_{measure}"]) else f" [{1e3 * row[f'paper_{measure}']:.1f}]"
        return f"{1e3 * row[measure]:.1f}{spread}{paper}"

    cases = [f"{RESPONSES[response]}, {split}" for response, split in product(RESPONSES, SPLITS)]
    print(f"\n| {measure.capitalize()} MAE, µm [paper] | {' | '.join(cases)} |\n|{'---|' * 5}")
    for name, rows in results.groupby("model", sort=False):
        print(f"| {name} | {' | '.join(rows.apply(cell, axis=1))} |")


columns = ["response", "split", "model", "options", "train", "validation", "spread", "total"]
with threadpool_limits(1):
    rows = list(track(scores(), "Fitting", total=4 * 15, console=Console(stderr=True), transient=True))
paper = pd.read_csv(HERE / "paper.csv", index_col=columns[:3]).add_prefix("paper_")
results = pd.DataFrame(rows, columns=columns).join(paper, on=columns[:3])

print("The physics is optiforge's reference model, not the paper's solver." + " Quick mode: no result." * QUICK)
for row in results[results["model"] == "Network"].itertuples():
    print(f"{RESPONSES[row.response]}, {row.split}: {row.options}")
for measure in ("validation", "train", "total"):
    show(results, measure)
