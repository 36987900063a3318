"""Keeps Ctrl-C out of the start of a gRPC call.

If KeyboardInterrupt comes after gRPC has made a call and before it has started the thread that
serves it, the channel's later streams and its `close` wait for ever.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[None]:
    """Handles a SIGINT only once the block has ended. The block must not wait."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])
