"""The one rule for best. Every question of rank is answered here, and no other code compares two scores.

- With seeds, settings compete, and two settings are compared on the seeds that they share.
- A trial that timed out or was pruned never outranks a finished one.
- A setting's mean has only those of its trials that came furthest.
"""

from .competitors import Setting
from .contest import in_order
from .endings import Ending, counted, ending, is_ranked, shortfall
from .one_run import Standings
from .outlook import out_of_reach
from .prospects import Finished, best_of, doubt, is_left_behind
from .rungs import Rungs, add_rung, count_better, median_if_ahead, places, rungs_of
from .samplers import best_first, for_search, losses_for_search
from .several_runs import Together

__all__ = [
    "Ending",
    "Finished",
    "Rungs",
    "Setting",
    "Standings",
    "Together",
    "add_rung",
    "best_first",
    "best_of",
    "count_better",
    "counted",
    "doubt",
    "ending",
    "for_search",
    "in_order",
    "is_left_behind",
    "is_ranked",
    "losses_for_search",
    "median_if_ahead",
    "out_of_reach",
    "places",
    "rungs_of",
    "shortfall",
]
