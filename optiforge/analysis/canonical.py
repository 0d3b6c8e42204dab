"""The stationary point of a quadratic model, and the shape of the surface around it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from optiforge.analysis.inference import ALPHA, Inference
from optiforge.arrays import Array

Kind = Literal["maximum", "minimum", "saddle", "ridge"]

_FLAT = 0.05  # of the largest eigenvalue, below which an axis is a ridge


@dataclass(frozen=True, eq=False)
class Stationary:
    """In the factors that have a square or interact with one that has. Any others are at their middle or averaged."""

    kind: Kind
    point: pd.Series  # in the factors' units; on an exactly flat ridge, its point nearest to the centre
    coded: pd.Series
    value: float
    eigenvalues: Array  # the curvature along each axis, in falling order
    axes: pd.DataFrame  # a coded unit vector in each column
    inside: bool  # of the study's bounds, and of the region that the runs cover
    certain: bool  # whether the sign of every eigenvalue is significant

    def to_dict(self) -> dict[str, Any]:
        tables = {"point": self.point.to_dict(), "coded": self.coded.to_dict(), "axes": self.axes.T.to_dict("records")}
        return vars(self) | tables | {"eigenvalues": self.eigenvalues.tolist()}


def stationary_point(inference: Inference) -> Stationary | None:
    model, layout = inference.model, inference.model.layout
    if layout.mixture or any(source.role != "term" or len(source.terms[0]) > 2 for source in model.effects):
        return None
    numeric = {s.terms[0]: model.places[s][0] for s in model.effects if not layout.levels[list(s.terms[0])].any()}
    squared = {term[0] for term in numeric if len(set(term)) < len(term)}
    linked = {j for term in numeric if squared & set(term) for j in term}
    curved = sorted(j for j in linked if j in squared or len(layout.seen[j]) > 2)
    if not curved:
        return None

    # The model is b @ z + z @ B @ z. These pick b and B from the coefficients.
    picks = np.eye(len(inference.coefficients))
    slope = np.array([picks[numeric[j,]] if (j,) in numeric else 0 * picks[0] for j in curved])
    bend = np.zeros((len(curved), len(curved), len(picks)))
    for term, column in numeric.items():
        if len(term) == 2 and set(term) <= set(curved):
            i, j = map(curved.index, term)
            bend[i, j, column] += 0.5
            bend[j, i, column] += 0.5
    b, B = slope @ inference.coefficients, bend @ inference.coefficients
    eigenvalues, axes = (part[..., ::-1] for part in np.linalg.eigh(B))
    if np.abs(eigenvalues).max() <= 1e-10 * layout.y.std():
        return None
    z = -np.linalg.pinv(B, rcond=1e-10) @ b / 2

    runs, (origin, unit) = layout.Z[:, curved], (part[curved] for part in layout.coding)
    middle = (runs.min(axis=0) + runs.max(axis=0)) / 2
    in_box = ((np.maximum(runs.min(axis=0), -1) <= z + 1e-9) & (z - 1e-9 <= np.minimum(runs.max(axis=0), 1))).all()
    in_ball = np.linalg.norm(z - middle) <= np.linalg.norm(runs - middle, axis=1).max() + 1e-9
    names = [layout.names[j] for j in curved]
    return Stationary(
        kind=_kind(eigenvalues),
        point=pd.Series(origin + unit * z, names),
        coded=pd.Series(z, names),
        value=float(inference.coefficients[0] + b @ z + z @ B @ z),
        eigenvalues=eigenvalues,
        axes=pd.DataFrame(axes, names),
        inside=bool(in_box and in_ball),
        certain=inference.is_noiseless or all(_is_nonzero(inference, axis @ (axis @ bend)) for axis in axes.T),
    )


def _kind(eigenvalues: Array) -> Kind:
    if np.abs(eigenvalues).min() < _FLAT * np.abs(eigenvalues).max():
        return "ridge"
    return "maximum" if eigenvalues.max() < 0 else "minimum" if eigenvalues.min() > 0 else "saddle"


def _is_nonzero(inference: Inference, contrast: Array) -> bool:
    if not inference.has_error[contrast != 0].all() or not contrast.any():
        return False
    return inference.fit.test(contrast).p_value < ALPHA
