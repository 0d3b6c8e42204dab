"""A study: factors, responses and constraints, and its TOML file."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from optiforge.errors import InputError, look_up, unknown
from optiforge.files import PathLike, naming, read_toml
from optiforge.formula import Call, Formula, Name, Text, conjuncts, is_condition, parse
from optiforge.formula.tree import CONSTANTS
from optiforge.study.factor import Factor
from optiforge.study.mixture import find_mixture
from optiforge.study.physics import Physics
from optiforge.study.reading import Reading
from optiforge.study.response import Response
from optiforge.study.section import one_of
from optiforge.study.simulator import Simulator
from optiforge.study.space import Space


class Study(Reading):
    """Everything that the user declares. The keys are those of the study file."""

    factors: dict[str, Factor] = Field(max_length=1_000)
    responses: dict[str, Response] = Field(default_factory=dict, max_length=1_000)
    constraints: tuple[str, ...] = Field(default=(), max_length=1_000)
    data: Path | None = None
    block: str | None = None
    whole_plot: str | None = None
    order: str | None = None
    rows: Annotated[Literal["runs", "shots"], one_of("value", ("runs", "shots"))] | None = None
    misreadings: Annotated[Literal["set aside", "keep"], one_of("value", ("set aside", "keep"))] = "set aside"
    deterministic: bool = False
    simulator: Simulator | None = None

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any]) -> Study:
        return cls(**keys)

    @classmethod
    def from_file(cls, path: PathLike) -> Study:
        """Read a TOML study file. Its `data` and its simulator's files are relative to the file."""
        keys = read_toml(path)
        with naming(path):
            if isinstance(keys.get("data"), str):
                keys["data"] = Path(path).parent / keys["data"]
            responses = keys["responses"].values() if isinstance(keys.get("responses"), dict) else ()
            for section in (keys.get("simulator"), *(one.get("physics") for one in responses if isinstance(one, dict))):
                if isinstance(section, dict):
                    section["home"] = Path(path).absolute().parent / str(section.get("home", ""))
            return cls(**keys)

    def with_physics(self, physics: Any) -> Study:
        """A copy with a `Physics`, or what `Physics.of` takes, for the one measured response; or a dict by response."""
        if not isinstance(physics, Mapping):
            if len(self.measured) != 1:
                raise InputError("say which response the physics is for, as in physics={'width': ...}")
            physics = dict.fromkeys(self.measured, physics)
        responses: dict[str, Any] = dict(self.responses)
        for name, source in physics.items():
            keys = dict(look_up("response", name, self.responses))
            responses[name] = keys | {"physics": None if source is None else Physics.of(source)}
        return Study.from_dict({key: getattr(self, key) for key in Study.model_fields} | {"responses": responses})

    def to_dict(self) -> dict[str, Any]:
        """The keys that `from_dict` takes, less those at their defaults."""
        return self.model_dump(exclude_defaults=True)

    @cached_property
    def measured(self) -> dict[str, Response]:
        """The responses that come from runs."""
        return {name: response for name, response in self.responses.items() if response.formula is None}

    @cached_property
    def derived(self) -> dict[str, Formula]:
        """The formulas of the other responses, each after those that it uses."""
        formulas = {name: parse(r.formula) for name, r in self.responses.items() if r.formula is not None}
        uses = {name: sorted(formula.names & formulas.keys()) for name, formula in formulas.items()}
        try:
            return {name: formulas[name] for name in TopologicalSorter(uses).static_order()}
        except CycleError as error:
            raise InputError(f"these formulas use each other in a circle: {' -> '.join(error.args[1])}") from None

    @cached_property
    def objectives(self) -> dict[str, Factor | Response]:
        """The responses with a goal, then the factors with one."""
        declared: dict[str, Factor | Response] = {**self.responses, **self.factors}
        return {name: item for name, item in declared.items() if item.goal}

    @cached_property
    def space(self) -> Space:
        return Space(
            self.factors,
            tuple(part for part in self._conditions if not self.sources(part)),
            {name: formula for name, formula in self.derived.items() if not self.sources(formula)},
        )

    @cached_property
    def response_constraints(self) -> tuple[Formula, ...]:
        """The constraints that only a model can judge. The others belong to `space`."""
        return tuple(part for part in self._conditions if self.sources(part))

    @property
    def is_simulated(self) -> bool:
        """Whether the results are computed, and not read from a gauge."""
        return self.deterministic or self.simulator is not None

    def sources(self, formula: Formula) -> list[str]:
        """The measured responses that a formula depends on, directly or through derived ones."""
        names = self._inputs(formula)
        return [name for name in self.measured if name in names]

    def column(self, name: str) -> str:
        """The table header of a factor or response."""
        return (self.factors.get(name) or self.responses[name]).column or name

    @property
    def _conditions(self) -> list[Formula]:
        return [part for text in self.constraints for part in conjuncts(parse(text))]

    def _inputs(self, formula: Formula) -> set[str]:
        names = formula.names
        for name in reversed(self.derived):
            if name in names:
                names |= self.derived[name].names
        return names

    @model_validator(mode="before")
    @classmethod
    def _own_keys_first(cls, keys: Any) -> Any:
        """In TOML, a line added at the end of the file belongs to the last section."""
        for group in ("factors", "responses"):
            sections = keys.get(group) if isinstance(keys, Mapping) else None
            for name, section in sections.items() if isinstance(sections, Mapping) else ():
                if isinstance(section, Mapping) and (stray := section.keys() & cls.model_fields.keys()):
                    raise InputError(f"{group}.{name}: {min(stray)} belongs at the top, above the first [section]")
        return keys

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.factors:
            raise InputError("a study needs at least one [factors.NAME] section")
        if both := self.factors.keys() & self.responses.keys():
            raise InputError(f"{min(both)!r} is both a factor and a response")
        self._check_columns()
        for name, formula in self.derived.items():
            with naming(f"responses.{name}.formula"):
                self._check_names(formula)
        for name, response in self.measured.items():
            if response.physics is not None:
                with naming(f"responses.{name}.physics"):
                    self.check_physics(response.physics)
            if response.obeys is not None:
                with naming(f"responses.{name}.obeys"):
                    response.obeys.check(self.factors)
        with naming("constraints"):
            for text in self.constraints:
                self._check_constraint(parse(text))
            self._check_equalities()
        return self

    def _check_columns(self) -> None:
        owners: dict[str, str] = {}
        for name in [*self.factors, *self.measured]:
            if not name.strip():
                raise InputError("a factor or response has an empty name")
            if (owner := owners.setdefault(self.column(name), name)) != name:
                raise InputError(f"{owner!r} and {name!r} both read the column {self.column(name)!r}")
        for name, response in self.measured.items():
            if response.std_column in {self.column(owner) for owner in (*self.factors, name)}:
                raise InputError(
                    f"responses.{name}.std_column: {response.std_column!r} holds values, not their scatter"
                )

    def check_physics(self, physics: Physics) -> None:
        """Refuse physics that uses a name which is not known before a run."""
        if taken := physics.constants.keys() & (self.factors.keys() | self.responses.keys()):
            raise InputError(f"the constant {min(taken)!r} has the name of a factor or response")
        for formula in physics.formulas:
            self._check_names(formula, tuple(physics.constants))
            if measured := self.sources(formula):
                raise InputError(f"{measured[0]} is measured, but physics can use only what is known before a run")

    def _check_constraint(self, constraint: Formula) -> None:
        self._check_names(constraint)
        if not is_condition(constraint):
            raise InputError(f"'{constraint}' compares nothing; write it as in '{constraint} <= 100'")

    def _check_equalities(self) -> None:
        """Of anything continuous, only the sum of a mixture can be held exactly."""
        smooth = {name for name, factor in self.factors.items() if factor.count is None} | self.measured.keys()
        conditions = self._conditions
        if mixture := find_mixture(self.factors, conditions):
            declared, (least, most) = conditions.pop(mixture.constraint), mixture.bounds.sum(axis=1)
            if declared.names & smooth and not mixture.is_reachable:
                raise InputError(
                    f"'{declared}' leaves no choice, as the lows sum to {least:g} and the highs to {most:g}; "
                    "the total must lie between them"
                )
        for node in (node for condition in conditions for node in condition.walk()):
            if isinstance(node, Call) and node.function == "==" and self._inputs(node) & smooth:
                raise InputError(
                    f"'{node}' cannot hold exactly; give a band, as in '0.99 <= a * b <= 1.01'. The exception is one "
                    "mixture, as in 'a + b + c == 1'"
                )

    def _check_names(self, node: Formula, constants: tuple[str, ...] = ()) -> None:
        match node:
            case Call("==" | "!=", (Name(name), Text(level)) | (Text(level), Name(name))) if self._is_text(name):
                if level not in (levels := self.factors[name].levels or ()):
                    raise unknown(f"{name} level", level, levels)
            case Call(_, arguments):
                for argument in arguments:
                    self._check_names(argument, constants)
            case Text():
                raise InputError(f"{node} is text, which can only be compared with a factor whose levels are text")
            case Name(name) if self._is_text(name):
                raise InputError(f'{node} is text; compare it with a level, as in {node} == "..."')
            case Name(name) if name in self.responses and self.responses[name].kind == "class":
                raise InputError(f"{node} is a class, which formulas cannot use; give it a target instead")
            case Name(name) if name not in (*self.factors, *self.responses, *constants, *CONSTANTS):
                raise unknown("name", name, [*self.factors, *self.responses, *constants])

    def _is_text(self, name: str) -> bool:
        return name in self.factors and self.factors[name].is_text
