"""How large a plan may be."""

from optiforge.errors import InputError

MOST_GRID_RUNS = 100_000
MOST_SPREAD_RUNS = 10_000  # spreading compares every run with every other


def check_size(runs: int, what: str) -> None:
    if runs > MOST_GRID_RUNS:
        raise InputError(f"{what} gives {runs:,} runs, and the limit is {MOST_GRID_RUNS:,}; plan fewer")
