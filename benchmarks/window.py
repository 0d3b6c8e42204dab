"""Whether a window's promise holds on processes with a known truth, and the time of a whole shop-floor job."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import optiforge as of
from benchmarks.job import optiforge_command, process
from benchmarks.markdown import OURS, compare, table
from benchmarks.measure import Options, isolated, timed
from benchmarks.plants import PLANTS

MIN_YIELD, AMPLE = 0.9, 3000


def promises(options: Options) -> None:
    rows = []
    for name, plant in list(PLANTS.items())[: 1 if options.quick else None]:
        seeds, truth = range(100, 102 if options.quick else 120), plant.largest_volume(MIN_YIELD)
        trials = [(seed, None) for seed in seeds] + [(0, 100 if options.quick else AMPLE)]
        models = [of.fit(plant.study, plant.trial(*trial), seed=trial[0]) for trial in trials]
        windows = [of.process_window(model, min_yield=MIN_YIELD, seed=0) for model in models]
        held = [plant.worst_yield(*window.ends) >= window.worst_yield for window in windows]
        widths = [(np.prod(np.ptp(window.ends, axis=0) / 2) / truth) ** (1 / plant.factors) for window in windows]
        reached = sum(window.reached for window in windows[:-1])
        width = float(np.median(widths[:-1]))
        rows.append([name, f"{sum(held[:-1])} of {len(seeds)}", reached, width, float(widths[-1]), held[-1]])
    table(["Process", "Promise held", "Yield reached", "Width / true", "With ample runs", "Held then"], rows)


def smt_fits(path: Path):
    """Kriging for the two responses, on the median of each setting."""
    import pandas as pd
    from smt.surrogate_models import KRG

    shots = pd.read_csv(path, sep=";", decimal=",", na_values="---")
    runs = shots.groupby(list(shots.columns[2:10]))[["Gewicht", "Durchmesser_innen"]].median()

    def fit() -> None:
        for _, y in runs.items():
            model = KRG(print_global=False)
            model.set_training_values(runs.index.to_frame().to_numpy(float), y.to_numpy())
            model.train()

    return lambda: {"seconds": timed(fit, repeat_for=0)[0]}


def cap_job(options: Options) -> None:
    shots = Path(os.environ.get("OPTIFORGE_REFERENCE_DATA", ""), "messy", "molding_cap_doe_de.csv")
    if options.quick or not shots.exists():
        print("The cap job is left out: it needs a full run, and the tables at OPTIFORGE_REFERENCE_DATA.\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        command = [optiforge_command(), "window", Path(__file__).with_name("cap.toml"), shots, "--seed", "0"]
        ours = process([*command, "--report", Path(folder, "cap.html")], replace(options, cap=120), statuses=(0, 1))
    job = {OURS: ours, "SMT KRG, two fits alone": isolated(smt_fits, shots, cap=300)}
    compare("Seconds", {"`optiforge window --report`, 2,782 shots of a cap": job}, "seconds", at_most=1)


def run(options: Options) -> None:
    cap_job(options)
    promises(options)
