"""The simulator that makes a study's runs. It is only declared here; `optiforge.learning` calls it."""

import re
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from optiforge.errors import InputError
from optiforge.study.physics import Physics
from optiforge.study.section import Real, Section, check_address

STDOUT, STDERR, SETTINGS = "stdout.txt", "stderr.txt", "settings.json"  # in the folder of every attempt


class Simulator(Section):
    """A Python `function`, an external `command` or a built-in `model`; or only options for a function given to `run`.

    For a command, `inputs` maps each file to write into a run's folder to its template. A model takes `inputs` and
    `constants` as a response's physics does, and may take the description of a `part`. All files are relative to
    `home`, which is the folder of the study file.
    """

    function: str | None = None
    command: tuple[str, ...] | None = None
    model: str | None = None
    inputs: dict[str, Any] = Field(default_factory=dict)
    constants: dict[str, Real] = Field(default_factory=dict)
    part: dict[str, Any] | None = None
    results: str | None = None
    patterns: dict[str, str] = Field(default_factory=dict)
    folder: Path = Path("runs")
    home: Path = Path()
    timeout: Real | None = Field(default=None, gt=0)
    retries: int = Field(default=1, ge=0, strict=True)
    patience: int = Field(default=8, ge=1, strict=True)

    @field_validator("command", mode="before")
    @classmethod
    def _argument_list(cls, command: Any) -> Any:
        if isinstance(command, str) or command in ([], ()):
            raise InputError('no shell is used, so list the program and each argument, as in ["solver", "-t", "{T}"]')
        return command

    @field_validator("inputs", mode="before")
    @classmethod
    def _by_name(cls, inputs: Any) -> Any:
        """Templates in a list keep their names."""
        if not isinstance(inputs, list | tuple):
            return inputs
        named = {Path(str(template)).name: template for template in inputs}
        if len(named) < len(inputs):
            raise InputError('two templates have the same name; name each copy, as in {"a/deck.inp" = "deck.inp"}')
        return named

    @field_validator("inputs")
    @classmethod
    def _templates(cls, inputs: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if info.data.get("model") is not None:
            return inputs
        if odd := [template for template in inputs.values() if not isinstance(template, str | PathLike)]:
            raise InputError(f"expected the file of a template, got {odd[0]!r}")
        return {name: Path(template) for name, template in inputs.items()}

    @field_validator("patterns")
    @classmethod
    def _one_group(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                groups = re.compile(pattern).groups
            except re.error as error:
                raise InputError(f"the pattern for {name!r} is not a regular expression: {error}") from None
            if groups != 1:
                raise InputError(rf"the pattern for {name!r} needs one group around the value, as in 'warp = (\S+)'")
        return patterns

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(source is not None for source in (self.function, self.command, self.model)) > 1:
            raise InputError("give either function or command or model")
        if self.function is not None:
            check_address(self.function)
        if self.physics is None and (self.constants or self.part is not None):
            raise InputError("constants and part go with a model")
        if not self.command and ((self.inputs and self.model is None) or self.results or self.patterns):
            raise InputError("inputs, results and patterns go with a command; a model takes only inputs")
        for name in [*self.inputs, *filter(None, [self.results])]:
            if (path := PureWindowsPath(name)).anchor or ".." in path.parts or not path.parts:
                raise InputError(f"{name!r} must lie inside the folder of the run, or runs would share it")
        taken = {Path(name) for name in (self.results, STDOUT, STDERR, SETTINGS) if name}
        if clash := [name for name in self.inputs if Path(name) in taken]:
            raise InputError(f"the input {clash[0]!r} has the name of a file that the run writes; give it another")
        if self.results and not self.patterns and Path(self.results).suffix.lower() not in (".json", ".csv"):
            raise InputError(f"results is a .json or .csv file; to read {self.results!r}, add [simulator.patterns]")
        return self

    @property
    def physics(self) -> Physics | None:
        """The model with its arguments."""
        return None if self.model is None else Physics(model=self.model, constants=self.constants, inputs=self.inputs)
