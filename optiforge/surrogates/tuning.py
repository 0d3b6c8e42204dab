"""What the user asks of tuning."""

from dataclasses import dataclass
from numbers import Integral

from optiforge.errors import InputError, whole_number
from optiforge.files import PathLike
from optiforge.surrogates.options import SearchSpace, check_positive

_TRIALS = 30


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """How to search for a surrogate's options. Each response has the whole budget.

    The search ends after `trials` or `seconds`, whichever comes first; with neither, after 30 trials or the whole
    `grid`. `space` replaces the surrogate's own `search_space`. `storage` is an SQLite file to resume from.
    `progress` draws a bar on standard error.
    """

    trials: int | None = None
    seconds: float | None = None
    space: SearchSpace | None = None
    grid: bool = False
    storage: PathLike | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.trials is not None:
            whole_number("trials", self.trials)
        if self.seconds is not None:
            check_positive("seconds", self.seconds)
        if not isinstance(self.grid, bool):
            raise InputError("grid is True or False; give the values to try as space={option: [values]}")

    @property
    def most_trials(self) -> int | None:
        return self.trials or (None if self.grid or self.seconds else _TRIALS)


def as_tuning(tune: Tuning | int | None) -> Tuning | None:
    if tune is None or isinstance(tune, bool):
        return Tuning() if tune else None
    if isinstance(tune, Integral):
        return Tuning(trials=int(tune))
    if not isinstance(tune, Tuning):
        raise InputError(f"tune must be True, a number of trials or a Tuning; got {tune!r}")
    return tune
