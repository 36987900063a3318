"""Keeps gRPC's calls from hanging the interpreter's exit.

A call takes its lock when it is deleted or cancelled. Once the interpreter shuts down, it stops
gRPC's threads wherever they are, so one may hold that lock for ever. Even a call that has ended is
often deleted only then, as it raises itself and so is part of a reference cycle.
"""

import atexit
import ctypes
import weakref

_calls: set["weakref.ref[object]"] = set()


def protect(call: object) -> None:
    """Makes sure that a call which still exists at exit is never deleted."""
    _calls.add(weakref.ref(call, _calls.discard))


@atexit.register
def _leak_calls() -> None:
    # They are not cancelled, as a later exit handler may still use a lease.
    for reference in _calls.copy():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(reference()))
