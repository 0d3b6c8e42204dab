"""Each kind of factor and response, with each surrogate and hybrid, from plan to export. Runs are synthetic."""

import runpy
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

import optiforge as of
from optiforge.hybrid.declared import PATTERNS
from optiforge.surrogates import SURROGATES, Boosting, ExtraTrees, NeuralNet, RandomForest, SymbolicRegressor

pytestmark = pytest.mark.filterwarnings("ignore::optiforge.errors.OptiforgeWarning", "ignore:.*(outside|breaks|no run)")

FACTORS = {
    "continuous": {"melt (°C)": {"low": 200, "high": 260}},
    "stepped": {"hold": {"low": 0.3, "high": 2.1, "step": 0.25}},
    "integer": {"pins": {"low": 0, "high": 4, "step": 1}},
    "ordered": {"nozzle": {"levels": [8, 2.5, 4]}},
    "text": {"resin": {"levels": ["NA", "=1+1", "PA 6"]}},
    "numbered": {"cavity": {"levels": [7, 2], "categorical": True}},
    "held": {"clamp": {"levels": [500]}},
    "mixture": {name: {"low": 0.1, "high": 0.8} for name in "abc"},
    "loose": {"speed": {"low": -5, "high": 5, "std": 0.1}},
    "hard": {"mold": {"low": 40, "high": 80, "step": 5, "hard_to_change": True}},
    "aimed": {"cooling": {"low": 5, "high": 25, "goal": "minimize"}},
}
RESPONSES = {
    "continuous": {"cycle": {"goal": "minimize"}},
    "count": {"voids": {"kind": "count", "high": 9}},
    "class": {"fill": {"kind": "class", "target": "full"}},
    "derived": {"excess": {"formula": "100 * (y - 10) / x", "high": 90}},
    "scatter": {"width": {"std_column": "width_std", "low": 17, "high": 23}},
    "possible": {"share": {"possible": [0, 1], "high": 0.95}},
    "target": {"depth": {"goal": "target", "target": 3.4, "low": 2.8, "high": 4.1}},
    "blanks": {"gloss": {"low": 0}},
    "failed": {},
    "shots": {},
    "blocks": {},
}
# The slow backends are cut down; which code they reach does not depend on their size.
BACKENDS = {name: {"surrogate": name} for name in SURROGATES} | {
    "neural-net": {"surrogate": NeuralNet(hidden=(4,), steps=20, members=2)},
    "extra-trees": {"surrogate": ExtraTrees(n_estimators=8)},
    "random-forest": {"surrogate": RandomForest(n_estimators=8)},
    "boosting": {"surrogate": Boosting(n_estimators=15, learning_rate=0.3)},
    "symbolic": {"surrogate": SymbolicRegressor(max_nodes=12, restarts=1, evaluations=500)},
    "tuned": {"surrogate": "response-surface", "tune": 2},
    "foreign": {"surrogate": Ridge(alpha=0.01)},
    "opaque": {"surrogate": SVR()},
}


def law(x, k):
    return 10 + k * np.log(x)


class Job:
    """A study in which y rises with x, and its runs. Every other factor has a smaller effect."""

    def __init__(self, factors, responses, backend, source=None, pattern="auto", *, seed):
        self.kinds, self.options, self.seed, self.rng = responses, BACKENDS[backend], seed, np.random.default_rng(seed)
        self.is_opaque, self.source = backend == "opaque", source
        self.study = of.Study(
            factors={"x": {"low": 10, "high": 30}} | {n: f for kind in factors for n, f in FACTORS[kind].items()},
            responses={"y": {"goal": "maximize", "low": 13}}
            | {n: r for k in responses for n, r in RESPONSES[k].items()},
            constraints=["a + b + c == 1", "x + a <= 29"] if "mixture" in factors else ["x <= 29"],
        )
        if source:
            study = self.study.to_dict()
            study["responses"]["y"] |= self._knowledge(source, pattern)
            self.study = of.Study.from_dict(study)

    def _knowledge(self, source, pattern):
        if source == "obeys":
            return {"obeys": {"increasing": ["x"]}}
        simulated = of.design(self.study, "sobol", runs=24, seed=1)
        physics = {
            "formula": {"formula": "10 + k * log(x)", "constants": {"k": [0.5, 4]}},
            "function": {"function": law, "constants": {"k": [0.5, 4]}},
            "model": {"model": "shrinkage", "output": "width", "inputs": {"T_cool": 90, "P_hold": "2 * x"}},
            "table": {"table": simulated.assign(y=law(simulated["x"], 1.8))},
        }
        return {"physics": physics[source] | {"pattern": pattern}}

    @cached_property
    def plan(self):
        options = {"blocks": 2} if "blocks" in self.kinds else {"purpose": "explore"}  # the latter makes whole plots
        return of.design(self.study, runs=12 + 2 * len(self.study.factors), seed=self.seed, **options)

    @cached_property
    def runs(self):
        table = self.plan.loc[self.plan.index.repeat(6 if "shots" in self.kinds else 1)].reset_index(drop=True)
        space, count = self.study.space, len(table)
        others = space.scaled(space.encode(table))[:, 1:]
        u = (table["x"] - 10) / 20 + 0.2 * others @ self.rng.uniform(-1, 1, others.shape[1])
        y = law(table["x"], 2) + 0.5 * u + self.rng.normal(0, 0.03, count) + 0.1 * table.get("block", 0)
        table = table.drop(columns="run").assign(
            y=y,
            cycle=y**2,
            voids=self.rng.poisson(np.exp(1 - u)),
            fill=np.where(u > u.quantile(0.3), "full", "short"),
            width=19 + u + self.rng.normal(0, 0.05, count),
            width_std=self.rng.uniform(0.05, 0.1, count),
            share=np.clip(0.7 - u + self.rng.normal(0, 0.02, count), 0, 1),
            depth=3 + u**2 + self.rng.normal(0, 0.03, count),
            gloss=(5 + u + self.rng.normal(0, 0.05, count)).where(np.arange(count) % 4 > 0),
        )
        if "failed" in self.kinds:
            failed = table["x"].rank(method="first") <= count // 8
            table.loc[failed, list(self.study.measured)] = np.nan
            table["status"] = np.where(failed, "failed", "")
        return table

    @cached_property
    def model(self):
        return of.fit(self.study, self.runs, seed=self.seed, **self.options)

    @cached_property
    def points(self):
        space = self.study.space
        return space.decode(space.from_unit(self.rng.random((40, len(space.factors)))))

    @cached_property
    def optimum(self):
        return of.optimize(self.model, desirability=False, seed=self.seed)

    def assert_allowed(self, table):
        """In bounds, on steps and levels, and within the constraints; worked out here from the study's keys."""
        for name, factor in self.study.factors.items():
            if factor.levels:
                assert table[name].isin(factor.levels).all(), name
            else:
                assert table[name].between(factor.low, factor.high).all(), name
            if factor.step:
                steps = (table[name].to_numpy(float) - factor.low) / factor.step
                np.testing.assert_allclose(steps, np.rint(steps), atol=1e-9, err_msg=name)
        assert (table["x"] + table.get("a", 0) <= 29 + 1e-9).all()
        if "a" in table:
            np.testing.assert_allclose(table[[*"abc"]].sum(axis=1).astype(float), 1, atol=1e-9)


def design(job, folder):
    job.assert_allowed(job.plan)


def analyze(job, folder):
    analysis = of.analyze(job.study, job.runs)["y"]
    assert analysis.coefficients["estimate"]["x:a" if job.study.space.mixture else "x"] > 0 and 0.8 < analysis.r2 <= 1


def predict(job, folder):
    predicted = job.model.predict(job.points)
    assert list(predicted) == list(job.study.responses) and predicted.notna().all(axis=None)
    intervals = {subject: job.model.interval(job.points, of=subject) for subject in ("mean", "row", "part")}
    for name, response in job.study.responses.items():
        if response.kind == "class":
            np.testing.assert_allclose(job.model.probabilities(job.points).sum(axis=1), 1)
            continue
        floor, ceiling = response.physical_range
        for subject, interval in intervals.items():
            low, high = interval[f"{name}_low"], interval[f"{name}_high"]
            slack = 0.5 * (response.kind == "count" and subject == "mean")
            assert np.isfinite([low, high]).all() and (floor <= low).all() and (high <= ceiling).all(), (name, subject)
            assert predicted[name].between(low - slack, high + slack).all(), (name, subject)


def store(job, folder):
    """The later steps use the loaded model."""
    try:
        job.model.save(folder / "model.ofm")
    except of.InputError as error:
        assert job.is_opaque and "cannot save SVR" in str(error)
        return
    loaded = of.load(folder / "model.ofm", physics=law)
    for method in (of.Model.predict, of.Model.interval, of.Model.support):
        pd.testing.assert_frame_equal(method(loaded, job.points), method(job.model, job.points), rtol=1e-9)
    assert repr(loaded) == repr(job.model)
    job.model = loaded


def sensitivity(job, folder):
    assert np.isfinite(job.model.sensitivity(samples=64, seed=job.seed).select_dtypes("number")).all(axis=None)


def optimize(job, folder):
    job.assert_allowed(job.optimum.front)
    best = job.optimum.best
    assert best["y"] == pytest.approx(job.model.predict([best[list(job.study.factors)].to_dict()])["y"][0])
    for name, response in job.study.responses.items():
        if job.optimum.feasible and response.is_limited:
            low, high = response.limits
            assert best[name] == response.target if response.kind == "class" else low <= best[name] <= high, name
    assert job.optimum.title in repr(job.optimum)

    problem = of.as_pymoo(job.model)
    F, G = problem.evaluate(problem.sample(2000, job.rng))
    rivals = F[(G <= 0).all(axis=1)]
    assert job.optimum.feasible or not len(rivals)
    front = problem.evaluate(job.study.space.encode(job.optimum.front))[0]
    slack = 1e-3 * F.std(axis=0)
    assert (front.min(axis=0) <= rivals.min(axis=0, initial=np.inf) + slack * (20 if len(front) > 1 else 1)).all()
    assert not (rivals < front[job.optimum.chosen] - slack).all(axis=1).any()


def desirability(job, folder):
    result = of.optimize(job.model, desirability=True, seed=job.seed)
    job.assert_allowed(result.front)
    assert 0 <= result.desirability <= 1


def window(job, folder):
    if job.study.space.mixture:
        with pytest.raises(of.InputError, match="mixture cannot each have a range"):
            of.process_window(job.model)
        return
    found = of.process_window(job.model, min_yield=0.8, seed=job.seed)
    job.assert_allowed(found.confirmation_runs())
    for name, (low, high) in found.ranges.iterrows():
        factor = job.study.factors[name]
        assert low == high if factor.is_categorical else factor.bounds[0] <= low <= high <= factor.bounds[1], name
        assert factor.is_categorical or low <= found.recipe[name] <= high, name
    job.assert_allowed(found.ranges.T.infer_objects())
    assert 0 <= found.worst_yield <= found.recipe_yield <= 1 and found.title in repr(found)
    corners = job.study.space.snap(np.where(job.rng.random((200, len(job.study.factors))) < 0.5, *found.ends))
    job.assert_allowed(job.study.space.decode(corners))
    parts = job.model.forecast(corners, of="part")
    for name, response in job.study.responses.items():
        assert not response.is_limited or parts.probability(name).min() >= found.worst_yield - 0.01, name
    job.window = found


def suggest(job, folder):
    rows = of.suggest(job.study, job.runs, n=2, seed=job.seed)
    job.assert_allowed(rows)
    assert len(rows) == 2 and rows["y_predicted"].between(rows["y_low"], rows["y_high"]).all()


def report(job, folder):
    of.write_report(folder / "page.html", job.model, getattr(job, "window", None) or job.optimum)
    assert "Try a setting" in (folder / "page.html").read_text("utf-8")


def export(job, folder):
    result = job.model.export(folder / "model.py")
    assert result.exact or job.is_opaque or job.source in ("function", "model"), result
    exported, predicted = runpy.run_path(result.path)["predict"](**job.points), job.model.predict(job.points)
    for name, (largest, span, reason) in result.deviation[["largest", "range", "reason"]].iterrows():
        if job.study.responses[name].kind == "class":
            assert reason or exported[name].tolist() == predicted[name].tolist()
        else:
            allowed = 2 * largest + 1e-3 * span if reason else 1e-6 * span + 1e-12  # a sampled largest is no bound
            np.testing.assert_allclose(exported[name], predicted[name], rtol=0, atol=allowed, err_msg=name)


STEPS = (design, analyze, predict, store, sensitivity, export)
SEARCHES = (optimize, desirability, window, suggest, report)
# Factors, responses, the backend, the source of physics and its pattern; and the searches, which take most of the time.
CASES = {
    ("stepped text held", "count failed target", "response-surface", "formula", "auto"): SEARCHES,
    ("integer numbered hard", "class shots possible", "kriging", "function", "multi-fidelity"): SEARCHES,
    ("ordered loose", "derived scatter blanks blocks", "foreign", None, "auto"): SEARCHES,
    ("mixture continuous aimed", "continuous", "auto", "table", "delta"): SEARCHES,
    ("text loose", "shots failed", "kriging", "table", "update"): (suggest,),
    ("hard ordered", "class blanks", "nearest-neighbors", "model", "input"): (suggest,),
    ("numbered stepped", "blocks", "extra-trees", "formula", "physics"): (optimize,),
    ("mixture text", "count", "random-forest", None, "auto"): (suggest,),
    ("integer held", "derived shots", "boosting", "function", "auto"): (optimize,),
    ("stepped numbered", "possible", "tuned", "formula", "input"): (optimize,),
    ("continuous text", "scatter", "opaque", None, "auto"): (optimize,),
    ("ordered numbered", "failed", "symbolic", None, "auto"): (optimize,),
    ("integer text", "blanks", "neural-net", "formula", "fine-tuned"): (optimize,),
    ("stepped held", "derived", "neural-net", "obeys", "auto"): (optimize, suggest),
}


def test_the_cases_cover_every_kind_backend_and_pattern():
    *_, backends, _, patterns = zip(*CASES, strict=True)
    assert set(backends) == set(BACKENDS) and set(patterns) == set(PATTERNS)
    searched = [case for case, searches in CASES.items() if searches == SEARCHES]
    assert {kind for case in searched for kind in case[0].split()} == set(FACTORS)
    assert {kind for case in searched for kind in case[1].split()} == set(RESPONSES)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)), ids=["-".join(map(str, case[2:])) for case in CASES])
def test_features_work_together(seed, case, tmp_path):
    factors, responses, backend, *physics = case
    if extra := {"neural-net": "torch", "symbolic": "pyoperon"}.get(backend):
        pytest.importorskip(extra)
    job = Job(factors.split(), responses.split(), backend, *physics, seed=seed)
    for step in (*STEPS, *CASES[case]):
        step(job, tmp_path)
