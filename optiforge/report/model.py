"""The page of a model, and of what a search found on it."""

import pandas as pd

from optiforge.errors import InputError, listed
from optiforge.files import PathLike
from optiforge.model import Model
from optiforge.report import sections
from optiforge.report.page import write_page
from optiforge.report.window import window_sections
from optiforge.search import Optimum, Window


def write_report(
    path: PathLike, model: Model, result: Optimum | Window | None = None, *, runs: pd.DataFrame | PathLike | None = None
) -> None:
    """Write one HTML page, which needs no network, about a model and the result of `optimize` or `process_window`.

    With `runs`, the table or the log of a loop, the page shows how the loop converged.
    """
    if result is not None and result.study.to_dict() != model.study.to_dict():
        raise InputError("the result belongs to another study; pass the model that was searched")
    study = model.study
    if isinstance(result, Window):
        opening = window_sections(model, result)
        limited = [name for name, response in study.responses.items() if response.is_limited]
        title = f"Process window for {listed(limited or study.responses)}"
    else:
        opening = [sections.recommendation(result), sections.front(result)]
        title = f"{'Optimization' if result else 'Model'} of {listed(study.objectives or study.responses)}"
    parts = [
        *opening,
        sections.convergence(study, runs),
        sections.profiler(model, result),
        sections.trial(model, result),
        sections.accuracy(model),
        sections.effects(model, result),
        sections.fits(model),
    ]
    write_page(path, parts, title=title, study=study, runs=len(model.X), model=model, result=result)
