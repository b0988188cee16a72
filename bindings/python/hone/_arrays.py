"""What the package asks of an array, whichever library it is from."""

import itertools
import operator
import sys
from typing import Any

import numpy as np

from . import _dlpack
from ._direct import JAX_TRACER, library_of
from ._resident import Array


def is_array(thing: object) -> bool:
    return hasattr(type(thing), "__dlpack__") or hasattr(type(thing), "__array__") or is_traced(thing)


def is_traced(thing: object) -> bool:
    return library_of(type(thing)) is JAX_TRACER


def viewed(thing: Any) -> Any:
    """NumPy's view of what has no DLPack, such as a pandas Series."""
    return thing if hasattr(thing, "__dlpack__") or is_traced(thing) else np.asarray(thing)


def dtype_of(array: Any) -> np.dtype[Any]:
    try:
        return np.dtype(array.dtype).newbyteorder("=")
    except TypeError:
        name = str(array.dtype).rpartition(".")[2]
        return np.dtype(name if name in np.sctypeDict else "V2")


def memory_of(array: Any) -> np.ndarray[Any, Any] | None:
    """An array with the same address, shape and strides, which must not be read. None if it cannot be changed."""
    if isinstance(array, np.ndarray):
        return array
    size = dtype_of(array).itemsize
    if hasattr(array, "data_ptr"):
        if library_of(type(array)).has_no_memory(array):
            return None
        address, strides = array.data_ptr(), tuple(size * stride for stride in array.stride())
    elif _dlpack.package_of(array) == "cupy":
        address, strides = array.data.ptr, array.strides
    else:
        return None
    interface = {
        "version": 3,
        "typestr": f"|V{size}",
        "shape": tuple(array.shape),
        "strides": strides,
        "data": (address, True),
    }
    return np.asarray(Described(interface)) if address else None


class Described:
    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface


def is_row_major(array: Any) -> bool:
    return bool(
        array.is_contiguous()
        if hasattr(array, "is_contiguous")
        else not hasattr(array, "flags") or array.flags.c_contiguous
    )


def are_one(a: Any, b: Any) -> bool:
    x, y = memory_of(a), memory_of(b)
    if x is None or y is None or a is b:
        return a is b
    return (x.ctypes.data, x.shape, x.strides, a.dtype) == (y.ctypes.data, y.shape, y.strides, b.dtype)


def overlap(a: Any, b: Any) -> bool:
    x, y = memory_of(a), memory_of(b)
    return x is not None and y is not None and bool(np.shares_memory(x, y))


def are_apart(written: tuple[Any, ...], others: tuple[Any, ...]) -> bool:
    """Whether each of the written arrays shares no memory with any other."""
    arrays = written + others
    views = [array if type(array) is np.ndarray else memory_of(array) for array in arrays]
    for k, x in enumerate(views[: len(written)]):
        for other, y in zip(arrays[k + 1 :], views[k + 1 :], strict=True):
            if arrays[k] is other or (x is not None and y is not None and np.shares_memory(x, y)):
                return False
    return True


def device_of(arrays: tuple[Any, ...]) -> str | None:
    """That of the first which is on a GPU, or which a framework or Hone has placed."""
    found = None
    for array in arrays:
        if type(array) in (np.ndarray, int, float):
            continue
        if isinstance(array, Array):
            return array.device.name
        if (library := library_of(type(array))) is JAX_TRACER:
            return "cuda" if sys.modules["jax"].default_backend() == "gpu" else "cpu"
        if library:
            gpu, found = library.gpu_of(array), "cpu"
        else:
            gpu = array.__dlpack_device__()[1] if hasattr(array, "__dlpack__") and _dlpack.is_on_cuda(array) else -1
        if gpu >= 0:
            return f"cuda:{gpu}"
    return found


def is_immutable(array: Any) -> bool:
    return _dlpack.package_of(array) in ("jax", "jaxlib")


def require_writable(array: Any) -> None:
    if isinstance(array, np.ndarray):
        if not array.flags.writeable:
            raise ValueError("assignment destination is read-only")
    elif library_of(type(array)) in (None, JAX_TRACER) and not isinstance(array, Array):
        raise TypeError(
            f"an array of NumPy, PyTorch, CuPy or Hone can be changed in place, but no {type(array).__name__}"
        )


def overwrite(array: Any, values: Any) -> None:
    if tuple(array.shape) != tuple(values.shape) or dtype_of(array) != dtype_of(values):
        raise ValueError(
            f"`out` has {array.dtype}{list(array.shape)} where the result has {values.dtype}{list(values.shape)}"
        )
    if isinstance(array, Array):
        array._replace(
            values if isinstance(values, Array) else sys.modules[str(__package__)].put(values, array.device.name)
        )
        return
    if isinstance(array, np.ndarray):
        values = values.get() if hasattr(values, "get") else values.cpu() if hasattr(values, "cpu") else values
    elif type(values) is not type(array) and not library_of(type(values)):
        package = sys.modules[_dlpack.package_of(array)]
        values = package.asarray(np.asarray(values))
    array[...] = values


def strides_of(array: Any) -> tuple[int, ...]:
    """In elements."""
    memory = memory_of(array)
    memory = np.empty(array.shape, "V1") if memory is None else memory
    return tuple(stride // memory.itemsize for stride in memory.strides)


def reshapes_in_place(rank: int, *numbers: int) -> bool:
    """For an array of these sizes and strides, and then the new sizes; with none, as for `ravel`."""
    # Its elements are never read.
    like = np.lib.stride_tricks.as_strided(np.empty(1, "u1"), numbers[:rank], numbers[rank : 2 * rank])
    if like.flags.c_contiguous or not numbers[2 * rank :]:
        return like.flags.c_contiguous
    # Axes can be joined only where the stride of one spans the next.
    axes = [(size, stride) for size, stride in zip(like.shape, like.strides, strict=True) if size != 1]
    cuts = set(itertools.accumulate(numbers[2 * rank :], operator.mul))
    before = itertools.accumulate((size for size, _ in axes), operator.mul)
    return all(a[1] == b[0] * b[1] or count in cuts for count, a, b in zip(before, axes, axes[1:], strict=False))
