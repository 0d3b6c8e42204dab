"""From the physics that a study declares for a response to a surrogate on arrays."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from optiforge import study as declarations
from optiforge.arrays import Array
from optiforge.errors import InputError, look_up, unknown
from optiforge.files import naming
from optiforge.formula import Name, parse
from optiforge.hybrid.auto import AutoHybrid
from optiforge.hybrid.calibrated import Calibrated, Uncalibrated
from optiforge.hybrid.declared_networks import network_for, wants_network
from optiforge.hybrid.multi_fidelity import MultiFidelity
from optiforge.hybrid.networks import FineTuned
from optiforge.hybrid.patterns import Backed, Delta, Hybrid, Preprocessed
from optiforge.hybrid.physics import Constant, Physics, emulator
from optiforge.hybrid.updated import Updated
from optiforge.loading import load_function
from optiforge.physics import MODELS
from optiforge.predictors import Equation, Fixed, Names, Program
from optiforge.study import Response, Study
from optiforge.surrogates import AutoSurrogate, Kriging, Surrogate
from optiforge.tables import match, read_runs

PATTERNS: dict[str, type[Surrogate]] = {
    "auto": AutoHybrid,
    "physics": Uncalibrated,
    "delta": Delta,
    "input": Preprocessed,
    "multi-fidelity": MultiFidelity,
    "update": Updated,
    "fine-tuned": FineTuned,
}
_PROBES = 4
_LEAST_SIMULATIONS = 3


def hybrid_for(study: Study, name: str, backend: Surrogate) -> Surrogate:
    """`backend` in the pattern that the study names for this response; itself, if the response has no physics."""
    declared = study.responses[name].physics
    if wants_network(study.responses[name], backend):
        teacher = physics_for(study, name) if declared else None
        with naming(f"responses.{name}"):
            return network_for(study, name, backend, teacher)
    if declared is None:
        return backend
    with naming(f"responses.{name}.physics"):
        return _in_pattern(study, name, declared, backend)


def physics_for(study: Study, name: str) -> Physics | Calibrated:
    """The physics of a response. Unknown constants are to be calibrated, along with a discrepancy if one is added."""
    declared = study.responses[name].physics
    assert declared is not None
    with naming(f"responses.{name}.physics"):
        return _physics(study, name, declared)


def _in_pattern(study: Study, name: str, declared: declarations.Physics, backend: Surrogate) -> Surrogate:
    pattern, categorical = look_up("pattern", declared.pattern, PATTERNS), study.space.categories
    if pattern in (MultiFidelity, Updated):
        backend = _kriging(backend, declared.pattern)
    if pattern is Updated:
        if declared.table is None or declared.constants:
            raise InputError('the pattern "update" takes a table of simulation runs, and no constants')
        return Updated(backend.fit(*_simulations(study, name, declared)), categorical=categorical)
    physics = _physics(study, name, declared)
    if issubclass(pattern, Hybrid):
        joined: Surrogate = pattern(backend, physics, categorical=categorical)
    else:
        joined = physics if isinstance(physics, Calibrated) else Uncalibrated(physics, categorical=categorical)
    answers_everywhere = pattern is AutoHybrid or declared.table is not None
    return joined if answers_everywhere else Backed(joined, categorical=categorical)


def _kriging(backend: Surrogate, pattern: str) -> Kriging:
    if isinstance(backend, AutoSurrogate):
        return Kriging(noise=backend.noise, categorical=backend.categorical)
    if not isinstance(backend, Kriging):
        raise InputError(
            f'the pattern "{pattern}" takes kriging, untuned, and not {type(backend).__name__}; '
            'choose the surrogate "kriging" or "auto", or a pattern that takes any: "auto", "delta" or "input"'
        )
    return backend


def _physics(study: Study, name: str, declared: declarations.Physics) -> Physics | Calibrated:
    physics = (_computed if declared.table is None else _emulated)(study, name, declared)
    if not physics.constants:
        return physics
    return Calibrated(physics, discrepancy=declared.pattern != "physics", categorical=study.space.categories)


def _computed(study: Study, name: str, declared: declarations.Physics) -> Physics:
    constants = {key: Constant(*ends) for key, ends in declared.unknowns.items()}
    columns = {key: factor.levels or () if factor.is_categorical else () for key, factor in study.factors.items()}
    definitions = {key: str(value) for key, value in (declared.knowns | dict(study.space.derived)).items()}
    names = Names(columns | dict.fromkeys(constants, ()), definitions)
    if declared.formula is not None:
        return Physics(Equation(names, declared.formula), constants)
    code = _code(declared)
    probes = np.empty((0, len(names.columns))) if declared.model else _probes(study, constants)
    arguments, output = arguments_for(code, names, declared), declared.output or name
    program = Program(name, names, arguments, output, declared.model, probes, np.empty(0), code)
    program.expected = program.mean(probes)
    return Physics(program, constants)


def _code(declared: declarations.Physics) -> Callable[..., Any]:
    if declared.model is None:
        function = declared.function
        return load_function(function, declared.home, what="function") if isinstance(function, str) else function
    model = look_up("model", declared.model, MODELS)
    if "part" in inspect.signature(model).parameters:
        raise InputError(
            f"{declared.model} solves a mesh for each setting, too slow for the thousands that a search tries; "
            'run it as the [simulator] of a study, and give its runs here, as in table = "simulated.csv"'
        )
    return model


def _probes(study: Study, constants: dict[str, Constant]) -> Array:
    """A few rows of factors and constants, by whose results `load` recognizes a user's function."""
    factors = len(study.factors)
    shares = qmc.Halton(factors + len(constants), seed=0).random(_PROBES)
    values = map(Constant.at, constants.values(), shares.T[factors:])
    return np.column_stack([study.space.from_unit(shares[:, :factors]), *values])


def arguments_for(code: Callable[..., Any], names: Names, declared: declarations.Physics) -> dict[str, str]:
    """A formula for each argument: the one in `inputs`, or else the factor or constant of that name."""
    parameters = inspect.signature(code).parameters.values()
    named = {one.name: one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters)
    offered = {key: str(Name(key)) for key in (*names.columns, *names.definitions) if takes_all or key in named}
    arguments = offered | {key: str(text) for key, text in declared.inputs.items()}
    used = {key for text in arguments.values() for key in parse(text).names}
    if not takes_all and (idle := (declared.inputs.keys() | (declared.constants.keys() - used)) - named.keys()):
        raise unknown("argument", min(idle), named)
    if missing := [key for key, one in named.items() if one.default is one.empty and key not in arguments]:
        raise InputError(
            f"the argument {missing[0]!r} is neither a factor nor a constant; "
            f'say what it is, as in inputs = {{ {missing[0]} = "{Name(next(iter(names.columns)))}" }}'
        )
    return arguments


def _emulated(study: Study, name: str, declared: declarations.Physics) -> Physics:
    inputs, y = _simulations(study, name, declared)
    for key, given in declared.constants.items():
        low, high = inputs[key].min(), inputs[key].max()
        if low == high or np.any((np.array(given) < low) | (np.array(given) > high)):
            raise InputError(f"the simulations cover {key} from {low:g} to {high:g}; it must vary, and stay in there")
    ranges = {key: ends or (inputs[key].min(), inputs[key].max()) for key, ends in declared.unknowns.items()}
    emulated = Fixed(emulator(inputs, y, study.space.categories), np.array(list(declared.knowns.values())))
    return Physics(emulated, {key: Constant(*ends) for key, ends in ranges.items()})


def _simulations(study: Study, name: str, declared: declarations.Physics) -> tuple[pd.DataFrame, Array]:
    """The finished runs of the table: the factors, the unknown and the known constants, and the response."""
    source = declared.table
    table = read_runs(None, declared.home / source) if isinstance(source, Path) else pd.DataFrame(source)
    columns = {key: Response() for key in (*declared.unknowns, *declared.knowns)}
    result = Response(column=declared.output or study.responses[name].column)
    runs = match(Study(factors=study.factors, responses={name: result} | columns), table)
    rows = np.flatnonzero(np.isfinite(list(runs.y.values())).all(axis=0))
    inputs = pd.DataFrame(runs.X, columns=list(study.factors)).assign(**{key: runs.y[key] for key in columns})
    if (count := len(inputs.iloc[rows].drop_duplicates())) < _LEAST_SIMULATIONS:
        raise InputError(f"the table has results at {count} different settings; it needs {_LEAST_SIMULATIONS} or more")
    return inputs.iloc[rows], runs.y[name][rows]
