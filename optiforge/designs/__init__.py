"""Plans of runs for a study, and what they can show.

`plan` takes a kind from `kinds`, or has `choice` pick one. The kinds are in `classical`, `optimal` and `spread`, and
`diagnostics` judges a plan. The other modules are what those share.
"""

from optiforge.designs.diagnostics.diagnosis import Diagnosis, diagnose
from optiforge.designs.kinds import KINDS, options_of
from optiforge.designs.layout import Layout
from optiforge.designs.plan import design
from optiforge.designs.spread.latin import space_filling

__all__ = ["KINDS", "Diagnosis", "Layout", "design", "diagnose", "options_of", "space_filling"]
