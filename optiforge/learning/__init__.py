"""Active learning: the next runs to make, and the loop that has a simulator make them."""

from optiforge.learning.adviser import Adviser
from optiforge.learning.history import History
from optiforge.learning.loop import run
from optiforge.learning.suggestion import suggest

__all__ = ["Adviser", "History", "run", "suggest"]
