"""Compress the reference model's temperature and pressure into networks, and read the width from them.

It needs torch. Add --quick for smaller networks and fewer steps.
"""

import sys
from itertools import product

import numpy as np
from rich.console import Console
from rich.progress import track

from optiforge.physics.shrinkage import fields, shrinkage, width_from_fields
from optiforge.surrogates import NeuralNet

HIDDEN, STEPS = ((20, 20), 300) if "--quick" in sys.argv else ((80,) * 4, 1000)
LEARNT = np.array(list(product([84, 99, 114], [20, 50, 80])))  # T_cool and P_hold of the 27 runs
BETWEEN = np.array(list(product([91.5, 106.5], [35, 65])))

solved = fields(T_cool=LEARNT[:, 0], P_hold=LEARNT[:, 1], floor=-20)
rows = np.column_stack([solved["t"].ravel(), LEARNT.repeat(solved["t"].shape[1], axis=0)])
temperature, pressure = (
    NeuralNet(hidden=HIDDEN, steps=STEPS, weight_decay=0, members=1, random_state=0).fit(rows, solved[name].ravel())
    for name in track(["T", "P"], "Training", console=Console(stderr=True), transient=True)
)


def width(T_cool, P_hold):
    def field(network):  # the reference model is the same at every x
        return lambda x, t: network.predict(np.column_stack(np.broadcast_arrays(t, T_cool, P_hold)))

    return width_from_fields(field(temperature), field(pressure), T_cool=T_cool, P_hold=P_hold)


errors = {}
for label, settings in {"the 9 settings learnt": LEARNT, "4 settings between them": BETWEEN}.items():
    direct = shrinkage(T_cool=settings[:, 0], P_hold=settings[:, 1])["width"]
    errors[label] = np.abs([width(*setting) for setting in settings] - direct).max()
    print(f"At {label}, the networks' width is within {1e3 * errors[label]:.1f} µm of optiforge's reference model.")
