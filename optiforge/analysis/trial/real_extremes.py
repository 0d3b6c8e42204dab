"""How the settings may explain readings that lie far from all others: as a cliff, a peak or a region."""

import numpy as np
import pandas as pd

from optiforge.arrays import Array


def on_an_edge(Z: Array, y: Array, marked: Array, sound: Array) -> bool:
    """Whether the marked runs lie beyond all sound ones in a factor, or in a weighted sum of two.

    A process can fall off a cliff there, unless the sound runs show that y heads the other way. Many a single run is
    in some corner, so there they must show that y heads that way.
    """
    Z = Z / np.maximum(np.ptp(Z, axis=0), 1e-300)
    axes = np.vstack([np.eye(Z.shape[1]), -np.eye(Z.shape[1])])
    directions = np.vstack([(axes[:, None] + weight * axes).reshape(-1, Z.shape[1]) for weight in (1, 0.6)])
    least = np.where((np.count_nonzero(directions, axis=1) > 1) & (marked.sum() == 1), 2, -3)  # standard errors
    along = Z @ directions.T
    beyond = along[marked].min(axis=0) > along[sound].max(axis=0) + 1e-9
    plane = np.column_stack([Z[sound], np.ones(sound.sum())])
    inverse = np.linalg.pinv(plane)
    noise = np.linalg.norm(y[sound] - plane @ (inverse @ y[sound])) / np.sqrt(max(len(plane) - len(inverse), 1))
    slopes = directions[beyond] @ inverse[:-1]
    return bool((slopes @ y[sound] > least[beyond] * noise * np.linalg.norm(slopes, axis=1)).any())


def on_a_peak(offsets: Array, y: Array, misses: Array) -> bool:
    """Whether the response already heads that way: a nearest run stands out with the highest y, or y rises on the way.

    The latter is a rank correlation with the distance, in all factors or in any two, that no plane comes near.
    """
    distances = np.linalg.norm(offsets, axis=1)
    top = y.argmax()
    if distances[top] < np.partition(distances, 1)[1] and misses[top] > 3 * np.median(np.abs(misses)):
        return True
    first, second = np.triu_indices(offsets.shape[1])
    plane = np.column_stack([offsets, np.ones(len(y))])
    ranks = (
        pd.DataFrame(np.column_stack([y, distances, np.hypot(offsets[:, first], offsets[:, second])])).rank().to_numpy()
    )
    ranks = ranks - ranks.mean(axis=0)
    own, others = ranks[:, 0], ranks[:, 1:]
    closeness = np.max(-own @ others / (np.linalg.norm(own) * np.linalg.norm(others, axis=0) + 1e-300))
    left = np.sum((own - plane @ np.linalg.lstsq(plane, own)[0]) ** 2) / (own @ own + 1e-300)
    return bool(closeness > 0.8 and 1 - closeness**2 < left / 3)


def gather(X: Array, marked: Array) -> bool:
    """Whether the marked runs keep to a smaller box of settings than nearly all random choices of as many do.

    A small table cannot give strong evidence, so less is asked of it.
    """
    if marked.sum() < 2:
        return False
    below, upto = pd.DataFrame(X).rank(method="min").to_numpy() - 1, pd.DataFrame(X).rank(method="max").to_numpy()

    def box(rows: Array) -> float:
        return float(np.log(upto[rows].max(axis=0) - below[rows].min(axis=0)).sum())

    rng = np.random.default_rng(0)
    chance = [box(rng.choice(len(X), marked.sum(), replace=False)) for _ in range(300)]
    return bool(np.quantile(chance, np.clip(3 / len(X), 0.02, 0.1)) > box(marked) + 1e-9)
