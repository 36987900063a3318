"""The memory that frames arrive in. A part is used again once its array and all views are gone."""

import ctypes
import mmap
import os
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

# Two steps of a large rig.
_MOST_SPARE_BUFFERS = 32


class SharedMemory:
    """What a daemon on this host reads sensors into. It lasts as long as any array in it.

    `released` gets the offset of each array that is gone.
    """

    def __init__(self, descriptor: int) -> None:
        # `mmap.mmap` would keep a descriptor open for each lease of which a frame is kept.
        libc = ctypes.CDLL(None, use_errno=True)
        libc.mmap.restype = ctypes.c_void_p
        size = ctypes.c_size_t(os.fstat(descriptor).st_size)
        self.address: int = libc.mmap(
            None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, ctypes.c_long(0)
        )
        if self.address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        weakref.finalize(self, libc.munmap, ctypes.c_void_p(self.address), size).atexit = False
        self.released: deque[int] = deque()

    def array(self, offset: int, size: int) -> NDArray[np.uint8]:
        release = partial(self._release, offset)
        return np.asarray(_Slot(self.address + offset, size, release, read_only=True))

    def _release(self, offset: int) -> None:
        self.released.append(offset)


class Buffers:
    """Memory for frames from a socket. The first write to a new page costs more than the copy."""

    def __init__(self) -> None:
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=_MOST_SPARE_BUFFERS)
        # Once it has freed a block this large, glibc keeps the pages of gRPC's copies of a frame
        # too. Otherwise it gives them back after each message, which halves the rate.
        np.empty(16 << 20, np.uint8)

    def array(self, size: int) -> NDArray[np.uint8]:
        buffer = self._take(size)
        release = partial(_give_back, weakref.ref(self), buffer)
        return np.asarray(_Slot(buffer.ctypes.data, size, release, read_only=False))

    def _take(self, size: int) -> NDArray[np.uint8]:
        for _ in range(len(self._spare)):
            buffer = self._spare.pop()
            # A lidar's frames vary in size.
            if size <= len(buffer) <= size + size // 4:
                return buffer
            self._spare.appendleft(buffer)
        return np.empty(size, np.uint8)


def _give_back(owner: "weakref.ref[Buffers]", buffer: NDArray[np.uint8]) -> None:
    if buffers := owner():
        buffers._spare.append(buffer)


class _Slot:
    """The base of an array, which numpy keeps for as long as any view lives."""

    def __init__(
        self, address: int, size: int, release: Callable[[], None], *, read_only: bool
    ) -> None:
        self._release = release
        data = (address, read_only)
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": data}

    def __del__(self) -> None:
        self._release()
