"""A model as a file that predicts without optiforge.

1. Record: `expression` lets numpy code record itself. With it `arithmetic` records predictors, `formulas` the user's
   formulas, `outline` and `uncertainty` a forecast, and `flags` its warnings. `stand_ins` copies what cannot be had.
2. Order: `listing` makes steps of the expressions, and `contents` adds what else a file holds.
3. Print: `python`, `c` and `javascript` through `statements`, and `workbook` through `cells`.
4. `exports` measures the result against the model, and writes it.
"""

from optiforge.model.export.exports import FORMATS, Export, check_replaceable, write_export

__all__ = ["FORMATS", "Export", "check_replaceable", "write_export"]
