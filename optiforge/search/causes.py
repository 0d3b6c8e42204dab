"""Why a setting misses a limit, where its predicted value is not the reason."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtr

from optiforge.arrays import Array
from optiforge.search.goals import Goals
from optiforge.search.margins import margins
from optiforge.search.wording import percent

_ERROR = "the model's own error"


def causes(goals: Goals, x: Array) -> Iterator[str]:
    """A sentence for each missed limit that is too tight for the variation at x, or that rests on too few runs."""
    model, forecast = goals.model, goals.model.forecast(x, of="part")
    for limit in goals.limits:
        if not limit.shortfall(forecast, goals.probability)[0] > 0:
            continue
        if limit.always_met(model):
            yield (
                f"In every run {limit.text}, but the runs are too few to show a chance of "
                f"{percent(goals.probability)}. Add runs, or ask for a lower probability."
            )
        if not (limit.sides and limit.is_informed(model)):
            continue
        with np.errstate(all="ignore"):
            found = margins(model, [limit], x)
        variances = pd.Series([*found.scatter.ravel(), np.sum(found.error**2)], [*found.sources, _ERROR])
        shares = variances.groupby(level=0).sum() / variances.sum()
        if not shares.max() > 0:  # an exact formula
            continue
        low, high = found.low.item(), found.high.item()
        if len(limit.sides) == 2 and 2 * stdtr(found.dof.item(), (high - low) / 2) - 1 < goals.probability:
            text = f"Parts vary too much for {limit.text}, even if they were centred between the two"
        elif low <= 0 <= high:
            text = f"The predicted value meets {limit.text}, but the variation about it leaves too little room"
        else:
            continue
        source, share = shares.idxmax(), shares.max()
        remedy = "Add runs near this setting" if source == _ERROR else "Reduce that, or widen the limit"
        yield f"{text}. The largest source is {source}, with {100 * share:.0f} % of the variance. {remedy}."
