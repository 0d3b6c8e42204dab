"""From a study and its runs to a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.analysis.trial.reading import read_trial
from optiforge.arrays import Array, setting_index
from optiforge.errors import InputError, check_seed, look_up
from optiforge.files import PathLike
from optiforge.hybrid.declared import hybrid_for
from optiforge.model.cells import is_complete
from optiforge.model.classification import fit_class
from optiforge.model.fits import Fit, NumberFit
from optiforge.model.folding import Folds, choose_folds
from optiforge.model.hazard import Hazard
from optiforge.model.lesson import Lesson
from optiforge.model.model import Model
from optiforge.model.regression import fit_number
from optiforge.physics import SOURCE
from optiforge.study import Study
from optiforge.surrogates import SURROGATES, Surrogate, Tuned
from optiforge.surrogates.foreign import as_surrogate
from optiforge.surrogates.probit import fit_finishing
from optiforge.surrogates.repeats import Repeats
from optiforge.surrogates.tuning import Tuning, as_tuning
from optiforge.tables import Runs

LEAST_SETTINGS = 3


def fit(
    study: Study,
    runs: pd.DataFrame | PathLike | None = None,
    *,
    surrogate: Any = "auto",
    physics: Any = None,
    folds: int | str | None = None,
    tune: Tuning | int | None = None,
    seed: int | None = None,
) -> Model:
    """Fit each measured response to all the finished runs that have it, and validate it on held-out ones.

    `runs` defaults to the study's `data`. `surrogate` is a name or a scikit-learn regressor. `folds` is a number of
    folds, "time", or a column to hold out by; the default leaves out one setting at a time where that is cheap.
    `tune` is True, a number of trials or a `Tuning`, and searches for the surrogate's options on the same folds.
    `physics` adds to what the study declares; see `Study.with_physics`.
    """
    if not isinstance(study, Study):
        raise InputError(f"fit takes a Study first, as Study.from_file(path) gives; got {type(study).__name__}")
    check_seed(seed)
    study = study if physics is None else study.with_physics(physics)
    backend = look_up("surrogate", surrogate, SURROGATES)() if isinstance(surrogate, str) else as_surrogate(surrogate)
    tuning = as_tuning(tune)
    if not study.responses:
        raise InputError("the study has no responses to fit; add a [responses.NAME] section")
    if not study.measured:
        return Model(study, np.empty((0, len(study.factors))), {}, ())
    trial = read_trial(study, runs)
    fits: dict[str, Fit] = {}
    notes: list[str] = []
    for name, response in study.measured.items():
        table = trial.rows if response.kind == "class" else trial.runs  # one label for a run would lose the shares
        rows = ~pd.isna(table.y[name])
        _check_settings(study, name, table.X[rows], plain=folds is None and not tuning)
        y, exact = table.y[name][rows], study.deterministic
        if exact and response.kind != "class" and Repeats.of(table.X[rows], y).pure_error > 1e-12 * y.var():
            exact = False
            notes.append(f"Repeats differ in {name} although the study is deterministic, so its noise is estimated.")
        template, split = _template(study, backend, seed, exact=exact), choose_folds(study, table, rows, folds)
        if tuning:  # physics may have to be refitted in each fold, and then the tuning is too
            template = _tuned(template, tuning, None if response.physics else split, seed)
        lesson = Lesson(
            study=study,
            name=name,
            X=table.X[rows],
            rows=~pd.isna(trial.runs.y[name])[trial.runs.finished],
            template=hybrid_for(study, name, template),
            exact=exact,
            folds=split,
            refit=folds is not None and (not tuning or response.physics is not None),
        )
        if response.kind == "class":
            fits[name] = fit_class(lesson, y)
        else:
            fits[name] = fit_number(lesson, trial)
            notes += _unidentified(name, fits[name])
    return Model(
        study,
        trial.logged[trial.runs.finished],
        fits,
        (*trial.notes, *_notes(study, trial.runs), *notes),
        _hazard(study, trial.runs),
        trial.set_aside,
    )


def _check_settings(study: Study, name: str, X: Array, *, plain: bool) -> None:
    """Two settings will do if the study has no others, as when two materials are compared, and they are repeated."""
    count = len(np.unique(setting_index(X)))
    if count >= LEAST_SETTINGS:
        return
    if count < 2 or not is_complete(study.space, X):
        raise InputError(
            f"{name} has results at {count} different settings; a model needs {LEAST_SETTINGS} or more. "
            "To compare just two, declare them as a factor's `levels`, and run each twice or more"
        )
    if not plain:
        raise InputError(f"{name} has results at 2 settings, so none can be held out; fit it without folds or tuning")


def _template(study: Study, backend: Surrogate, seed: int | None, *, exact: bool) -> Surrogate:
    """An unfitted surrogate that knows what the study knows. The user's own options stand."""
    template = clone(backend)
    levels = {name: factor.levels for name, factor in study.factors.items() if factor.is_categorical}
    defaults = {"random_state": seed, "noise": 0.0 if exact else None, "domain": study.space.ranges, "levels": levels}
    unset = [key for key, value in template.get_params().items() if value is None]
    template.set_params(**{key: defaults[last] for key in unset if (last := key.rpartition("__")[2]) in defaults})
    return template.set_params(categorical=study.space.categories)


def _tuned(template: Surrogate, tuning: Tuning, folds: Folds | None, seed: int | None) -> Tuned:
    """It validates itself on the folds that it tunes on, so that the search runs only once."""
    tuned = Tuned(template, tuning=tuning, random_state=seed, categorical=template.categorical)
    return tuned.set_params(folds=folds.index, method=folds.method) if folds else tuned


def _hazard(study: Study, table: Runs) -> Hazard | None:
    if not table.failed.any():
        return None
    return Hazard(*fit_finishing(table.X[table.failed], table.X[table.finished], study.space.categories))


def _unidentified(name: str, fit: Fit) -> list[str]:
    if not isinstance(fit, NumberFit) or fit.constants is None:
        return []
    doubts = fit.constants[~fit.constants["identified"]].itertuples()
    return [f"The runs of {name} cannot identify the constant {row.constant}: {row.note}." for row in doubts]


def _notes(study: Study, table: Runs) -> Iterator[str]:
    for source in pd.unique(table.table.filter(regex="^source_?$").to_numpy().ravel()):
        if str(source).startswith(SOURCE):
            yield f"Runs come from {source}, not from measurements."
    if table.pending.any():
        yield f"Runs with no results yet, left out: {table.pending.sum()}."
    if table.failed.any():
        yield f"Failed runs, left out: {table.failed.sum()}. The search keeps away from where they gather."
    X = table.X[table.finished]
    for (name, factor), column in zip(study.factors.items(), X.T, strict=True):
        if factor.count != 1 and not np.ptp(column):
            yield f"{name} is the same in every run, so the model cannot know its effect."
    names, varied = list(study.factors), np.flatnonzero(np.ptp(X, axis=0))
    numeric = [j for j in varied if j not in study.space.categories]
    if len(numeric) > 1:
        for a, b in np.argwhere(np.triu(np.abs(np.corrcoef(X[:, numeric].T)) > 0.995, 1)):
            yield f"{names[numeric[a]]} and {names[numeric[b]]} moved together, so their effects cannot be told apart."
