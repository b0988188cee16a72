"""Arrays that stay on a device between calls, with no other library."""

import ctypes
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _dlpack, _halves
from ._library import MAX_RANK, Value, library, succeed

if TYPE_CHECKING:
    from ._context import Context


class Array:
    """From `hone.put` or `program.put`, or the result of a call that was given one. `np.asarray` fetches it."""

    def __init__(self, context: "Context", value: Value, dtype: np.dtype[Any], rank: int) -> None:
        sizes = (ctypes.c_int64 * MAX_RANK)()
        succeed(library.hone_sizes(value, sizes, MAX_RANK))
        self.shape: tuple[int, ...] = tuple(sizes[:rank])
        self.ndim, self.dtype, self.device = rank, _halves.for_numpy(np.empty(0, dtype)).dtype, context.device
        self._context, self._held = context, [library.hone_share(value)]
        weakref.finalize(self, lambda held: library.hone_drop(held[0]), self._held).atexit = False

    def __copy__(self) -> "Array":
        return Array(self._context, self._held[0], _halves.own_dtype(self.dtype), self.ndim)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<hone array of {self.dtype}{list(self.shape)} on {self.device.name}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        from ._call import Call

        if copy is False:
            raise ValueError("an array on a device can only be copied")
        with self._context.lock:
            call = Call(self._context)
            try:
                value = call.own(library.hone_share(self._held[0]))
                return np.asarray(call.read(value, library.hone_type_of(value)[0]), dtype)
            finally:
                call.finish()

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.HOST, 0) if self._context.gpu < 0 else (_dlpack.CUDA, self._context.gpu)

    def __dlpack__(self, **options: Any) -> object:
        """A copy."""
        if options.get("copy") is False or options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("an array on a device can only be copied, and only to that device")
        with self._context.lock:
            shared = library.hone_share(self._held[0])
            return _dlpack.Export(self._context.pointer(), shared, self.__dlpack_device__()).__dlpack__(**options)

    def _replace(self, other: "Array") -> None:
        """Takes the elements of a new result."""
        self._held[0], other._held[0] = other._held[0], self._held[0]
        self._context, other._context, self.device = other._context, self._context, other.device
