"""The daemon's warnings as Python's."""

import sys
import traceback
import warnings
from itertools import takewhile


def warn(message: str) -> None:
    """Gives a `RuntimeWarning` that names the first line outside this package."""
    callers = traceback.walk_stack(sys._getframe())
    ours = takewhile(lambda it: it[0].f_globals.get("__package__") == __package__, callers)
    warnings.warn(message, RuntimeWarning, stacklevel=1 + len(list(ours)))
