"""Active learning beside BoTorch, Optuna's GPSampler and egobox, from the same starting runs."""

import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks.markdown import OURS, compare, table
from benchmarks.measure import Options
from benchmarks.optima import HELD_OUT, TUNED, Problem
from benchmarks.optimizers import CONTENDERS

SEEDS = int(os.environ.get("OPTIFORGE_BENCHMARK_SEEDS", "10"))  # one or two are enough for the times
FLOOR = 1e-4  # a smaller regret counts as this
PROBLEMS = TUNED | HELD_OUT


class Trace(NamedTuple):
    regrets: np.ndarray  # after each run
    seconds: float  # of processor time for each suggestion
    broke: float = 0  # 1 if a peer stopped with an error


Medians = dict[str, dict[str, Trace]]  # by problem, then by contender


def trace(contender: str, problem: Problem, seed: int) -> Trace:
    """One campaign. A contender that stops early keeps its last regret."""
    noise, X = np.random.default_rng(seed), []

    def simulate(x: np.ndarray) -> np.ndarray:
        X.append(np.array(x))
        return np.atleast_1d(problem.function(x)) + problem.noise * noise.standard_normal()

    first = problem.start(seed)
    Y, start = np.array([simulate(x) for x in first]), time.process_time()
    broke = False
    try:
        with warnings.catch_warnings(action="ignore"):
            CONTENDERS[contender](problem, first, Y, simulate, seed)
    except BaseException as error:  # a panic in Rust is no Exception
        if contender == OURS or isinstance(error, KeyboardInterrupt):
            raise
        broke = True
    seconds = (time.process_time() - start) / max(len(X) - len(first), 1)
    regrets = np.maximum(problem.regrets(np.array(X[: problem.budget])), FLOOR)
    return Trace(np.pad(regrets, (0, problem.budget - len(regrets)), mode="edge"), seconds, broke)


@cache
def warm_up(contender: str, name: str) -> None:
    trace(contender, replace(PROBLEMS[name], budget=2 * PROBLEMS[name].inputs + 3), 0)


def case(name: str, contender: str, seed: int) -> Trace:
    warm_up(contender, name)
    return trace(contender, PROBLEMS[name], seed)


def run(options: Options) -> None:
    names, seeds = (["Branin"], 1) if options.quick else (list(PROBLEMS), SEEDS)
    contenders = [name for name in CONTENDERS if find_spec(name.lower())]
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        futures = {key: [pool.submit(case, *key, seed) for seed in range(seeds)] for key in product(names, contenders)}
        traces = {key: [future.result() for future in group] for key, group in futures.items()}
    print(f"Synthetic problems; medians of {seeds} seeds, from a Latin hypercube of 2d + 2 runs that all share.")
    print(f"Regrets below {FLOOR:g} count as {FLOOR:g}. Times here are processor time for the whole loop.")
    for name in CONTENDERS.keys() - contenders:
        print(f"{name} is not installed, and was skipped.")
    for (name, contender), group in traces.items():
        if broken := sum(t.broke for t in group):
            print(f"{contender} stopped with an error on {name} for {broken} seeds; its runs until then count.")
    print()
    report({name: {contender: median(traces[name, contender]) for contender in contenders} for name in names})


def median(traces: list[Trace]) -> Trace:
    return Trace(*(np.median(values, axis=0) for values in zip(*traces, strict=True)))


def report(medians: Medians) -> None:
    single = {name: by for name, by in medians.items() if PROBLEMS[name].objectives == 1}
    several = {name: by for name, by in medians.items() if name not in single}
    headline(medians)
    for title, group, each, overall in [("Regret", single, 2, 0.5), ("Hypervolume gap", several, 1, 0.7)]:
        if group:
            compare(title, figures(group, list(CONTENDERS)), "regret", at_most=each)
            ratios = {name: by[OURS].regrets[-1] / best_peer(by)[1] for name, by in group.items()}
            summary(f"{title} over the best peer's", ratios, overall)
    compare("Seconds a run, one objective", figures(single, [OURS, "BoTorch"]), "seconds", at_most=0.2)
    if several:
        compare("Seconds a run, several", figures(several, [OURS, "BoTorch", "Optuna"]), "seconds", at_most=0.5)


def headline(medians: Medians) -> None:
    rows, shares = [], {}
    for name, by in medians.items():
        (peer, final), budget = best_peer(by), PROBLEMS[name].budget
        if len(reached := np.flatnonzero(by[OURS].regrets <= final)):
            shares[name] = (reached[0] + 1) / budget
            cells = [reached[0] + 1, shares[name], "met" if shares[name] <= 0.5 else "**missed**"]
        else:
            cells = ["not reached", "", "**missed**"]
        rows.append([label(name), peer, final, budget, *cells])
    table(["Problem", "Best peer", "Its result", "Its runs", f"Runs for {OURS}", "Share", "Target ≤ 0.5"], rows)
    print(f"Reached on {len(shares)} of {len(medians)} problems; the geometric mean of those shares is ", end="")
    print(f"{gmean(list(shares.values())):.2f}.\n" if shares else "undefined.\n")


def summary(title: str, ratios: dict[str, float], target: float) -> None:
    rows = []
    for group, problems in {"tuned": TUNED, "held out": HELD_OUT, "all": PROBLEMS}.items():
        if chosen := [ratio for name, ratio in ratios.items() if name in problems]:
            rows.append([group, len(chosen), gmean(chosen), "met" if gmean(chosen) <= target else "**missed**"])
    table([title, "Problems", "Geometric mean", f"Target ≤ {target}"], rows)


def best_peer(by: dict[str, Trace]) -> tuple[str, float]:
    return min(((name, float(t.regrets[-1])) for name, t in by.items() if name != OURS), key=lambda pair: pair[1])


def figures(medians: Medians, contenders: list[str]) -> dict[str, dict[str, dict[str, float]]]:
    return {
        label(name): {c: {"regret": t.regrets[-1], "seconds": t.seconds} for c, t in by.items() if c in contenders}
        for name, by in medians.items()
    }


def label(name: str) -> str:
    return f"{name} ({'tuned' if name in TUNED else 'held out'})"
