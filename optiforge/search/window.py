"""A process window, for scripts and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import listed
from optiforge.search.wording import percent, records, setting_text
from optiforge.study import Study

_REPEATS = 3  # of the recipe among the confirmation runs


@dataclass(frozen=True, repr=False, eq=False)
class Window:
    """Ranges that may be used in any combination, and the yield that they hold."""

    study: Study
    ends: Array  # the lowest and highest settings, shape (2, factors)
    points: pd.DataFrame  # the recipe, then the weakest settings: factors and predicted responses
    yields: Array  # as predicted at those points
    worst_yield: float  # promised for every setting in the window at once
    recipe_yield: float  # promised for the recipe alone
    min_yield: float
    confidence: float
    limits: pd.DataFrame  # by limit: yield and cpk at the recipe, and worst_cpk at the weakest settings
    variation: pd.DataFrame  # by limit and source: the share of the variance at the recipe
    uninformative: tuple[str, ...]  # responses whose model is no better than the mean
    rare_shifts: tuple[str, ...]  # sources of variation that the trial saw too seldom to bound their size
    model_notes: tuple[str, ...]

    @property
    def ranges(self) -> pd.DataFrame:
        """By factor, `low` and `high`. A categorical factor has its one level in both."""
        ranges = self.study.space.decode(self.ends).T.set_axis(["low", "high"], axis=1)
        return ranges.rename_axis("factor").infer_objects()

    @property
    def recipe(self) -> pd.Series:
        """The middle of the window, with the predicted responses."""
        return pd.Series(self.points.head(1).to_dict("records")[0], name="recipe")

    @property
    def X(self) -> Array:
        """The recipe as an array of one row."""
        return self.study.space.encode(self.points.head(1))

    @property
    def reached(self) -> bool:
        return self.worst_yield >= self.min_yield

    def sheet(self) -> pd.DataFrame:
        """The ranges for a machine setter, with the yield that they hold."""
        sheet = self.ranges.assign(unit=[factor.unit for factor in self.study.factors.values()])
        sheet.insert(1, "recipe", self.recipe)
        return sheet.assign(promised_yield=math.floor(1e6 * self.worst_yield) / 1e6).reset_index()

    def confirmation_runs(self) -> pd.DataFrame:
        """A plan with the weakest settings, and the recipe before, among and after them, where it shows any drift."""
        weak = list(range(1, len(self.points)))
        rows = [0, *weak[: len(weak) // 2], *[0] * (_REPEATS - 2), *weak[len(weak) // 2 :], 0]
        plan = self.points.loc[rows, list(self.study.factors)].reset_index(drop=True)
        labels = {"run": np.arange(1, len(rows) + 1), "purpose": ["weak corner" if row else "recipe" for row in rows]}
        return pd.concat([pd.DataFrame(labels).drop(columns=plan.columns, errors="ignore"), plan], axis=1)

    @property
    def title(self) -> str:
        return "Process window" if self.reached else f"Best window, below the yield of {percent(self.min_yield)}"

    @property
    def warnings(self) -> list[str]:
        warnings = [] if self.reached else [self._shortfall]
        for name in self.uninformative:
            warnings.append(f"The runs do not show what moves {name}, so its limits are judged by their values alone.")
        return warnings

    @property
    def remarks(self) -> list[str]:
        factors = zip(self.study.factors.items(), np.ptp(self.ends, axis=0), strict=True)
        held = [name for (name, factor), width in factors if not (width or factor.is_categorical or factor.count == 1)]
        return [
            f"With any combination of these ranges, at least {_down(self.worst_yield)} of the parts are good, "
            f"promised with {percent(self.confidence)} confidence.",
            f"At the recipe, expect {percent(self.yields[0])} good parts; at least {_down(self.recipe_yield)} "
            "is promised.",
            *(
                f"The trial saw too little of one source of variation ({source}) to bound it. The promise assumes "
                "that it is not many times as large as it seemed."
                for source in self.rare_shifts
            ),
            *([f"Keep {listed(held, len(held))} at the recipe: the window has no room there."] if held else []),
            "Confirm the recipe and the weakest corners on the machine before the window is released.",
        ]

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *self.remarks, *self.model_notes]

    @property
    def settings(self) -> pd.DataFrame:
        """By factor, as text: from, recipe, to, and the unit."""
        table = self.study.space.decode(np.vstack([self.ends[0], self.X[0], self.ends[1]]))
        rows = {n: [*(setting_text(f, value) for value in table[n]), f.unit] for n, f in self.study.factors.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["from", "recipe", "to", "unit"])

    @property
    def verdicts(self) -> pd.DataFrame:
        """By limit, as text: the yield and Cpk, and where the variation comes from."""
        table = self.limits[["cpk", "worst_cpk"]].map(lambda cpk: "" if math.isnan(cpk) else f"{cpk:.2f}")
        table = table.set_axis(["Cpk at the recipe", "at the weakest corner"], axis=1)
        table.insert(0, "expected yield", self.limits["yield"].map(percent))
        sources = [row[row >= 0.005].sort_values(ascending=False) for _, row in self.variation.iterrows()]
        return table.assign(variation=[", ".join(f"{n} {100 * s:.0f} %" for n, s in row.items()) for row in sources])

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is undefined."""
        recipe, *weakest = records(self.points)
        low, high = records(self.study.space.decode(self.ends))
        limits = zip(records(self.limits.reset_index()), records(self.variation), strict=False)
        return {
            "reached": self.reached,
            "notes": self.notes,
            "ranges": {name: {"low": low[name], "high": high[name]} for name in low},
            "worst_yield": self.worst_yield,
            "min_yield": self.min_yield,
            "confidence": self.confidence,
            "recipe": recipe,
            "recipe_yield": self.recipe_yield,
            "expected_yield": float(self.yields[0]),
            "weakest": weakest,
            "limits": [limit | {"variation": variation} for limit, variation in limits],
        }

    def __repr__(self) -> str:
        limits = [
            f"  {text}: " + "; ".join(f"{label} {value}" for label, value in row.items() if value)
            for text, row in self.verdicts.iterrows()
        ]
        ranges = ["  " + line.rstrip() for line in self.settings.to_string().splitlines()]
        blocks = [self.warnings, [self.title, *ranges], self.remarks, ["Limits", *limits], list(self.model_notes)]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    @property
    def _shortfall(self) -> str:
        """That the yield is out of reach, and what stands in its way."""
        worst = int(self.limits["yield"].to_numpy().argmin())
        text = f"No window reaches a yield of {percent(self.min_yield)}; this is the best one. "
        if self.yields[0] > self.min_yield:
            text += "The process may be able to, but the runs are too few to promise it"
            return f"{text}: add runs near the recipe."
        text += f"Most parts are lost to {self.limits.index[worst]}"
        if self.limits["yield"].iloc[worst] < 0.5 or not (sources := self.variation.iloc[worst]).any():
            return text + "."
        return f"{text}, where the largest source of variation is {sources.idxmax()}."


def _down(share: float) -> str:
    """A promise is never rounded up."""
    digits = 3 if share < 0.999 else 4
    return f"{min(math.floor(share * 10**digits + 1e-9), 10**digits - 1) / 10 ** (digits - 2):g} %"
