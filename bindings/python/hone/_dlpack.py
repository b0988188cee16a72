"""Takes arrays from other libraries and gives results back to them, through DLPack's capsules."""

import ctypes
import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any

import numpy as np

from ._errors import DeviceError
from ._library import Value, failure, library

HOST, CUDA, CUDA_MANAGED = 1, 2, 13
# Hone's stream waits for CUDA's legacy default stream, which DLPack numbers 1.
DEFAULT_STREAM = 1

# A capsule keeps the pointer to its name, and can outlive this module.
PLAIN, VERSIONED = b"dltensor", b"dltensor_versioned"
USED = {name: b"used_" + name for name in (PLAIN, VERSIONED)}
for kept in (*USED, *USED.values()):
    ctypes.pythonapi.Py_IncRef(py_object(kept))


def python_function(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
is_named = python_function("PyCapsule_IsValid", c_int, py_object, c_char_p)
pointer_of = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename = python_function("PyCapsule_SetName", c_int, py_object, c_char_p)


def is_on_cuda(array: Any) -> bool:
    return array.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)


def package_of(array: Any) -> str:
    """The library of the array, or of the PyTorch or CuPy class that it extends."""
    packages = [kind.__module__.partition(".")[0] for kind in type(array).__mro__]
    return next((package for package in packages if package in ("torch", "cupy")), packages[0])


def on_its_device(array: Any) -> AbstractContextManager[object]:
    """PyTorch and CuPy exchange an array on the current stream of the current GPU, which may not be the array's."""
    selectors = {"torch": "device", "cupy": "Device"}
    package = package_of(array)
    if package not in selectors or not is_on_cuda(array):
        return nullcontext()
    selection: AbstractContextManager[object]
    selection = getattr(sys.modules[package].cuda, selectors[package])(array.__dlpack_device__()[1])
    return selection


def consume(context: int, capsule: object) -> Value:
    name = VERSIONED if is_named(capsule, VERSIONED) else PLAIN
    tensor = pointer_of(capsule, name)
    rename(capsule, USED[name])
    value: Value = (library.hone_from_dlpack if name == PLAIN else library.hone_from_dlpack_versioned)(context, tensor)
    return value


def take(context: int, array: Any) -> Value:
    """A value over the array's memory. Its library orders the work that writes it before Hone's."""
    options = {"stream": DEFAULT_STREAM} if is_on_cuda(array) else {}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    return consume(context, capsule)


def would_narrow(package: str, dtype: np.dtype[Any]) -> bool:
    """Whether the library would turn an array of this type into one of a smaller type."""
    return package in ("jax", "jaxlib") and bool(sys.modules["jax"].dtypes.canonicalize_dtype(dtype) != dtype)


def importer_of(array: Any) -> Callable[[Any], Any] | None:
    """The `from_dlpack` of the array's library, if it has one."""
    if hasattr(array, "__array_namespace__"):
        return getattr(array.__array_namespace__(), "from_dlpack", None)
    return getattr(sys.modules.get(package_of(array)), "from_dlpack", None)


class Export:
    """A computed value, on its way into one `from_dlpack`."""

    def __init__(self, context: int, value: Value, device: tuple[int, int]) -> None:
        self.context, self.value, self.device = context, value, device
        self.capsule: object = None
        self.name = PLAIN

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, *, stream: object = None, max_version: tuple[int, int] | None = None, **_: object) -> object:
        # The device has finished the value, so any stream may use it at once.
        if self.capsule is None:
            self.name = VERSIONED if max_version and max_version[0] >= 1 else PLAIN
            tensor = (library.hone_to_dlpack if self.name == PLAIN else library.hone_to_dlpack_versioned)(self.value)
            if not tensor:
                raise failure()
            self.capsule = new_capsule(tensor, self.name, None)
        return self.capsule

    def give_to(self, importer: Callable[[Any], Any]) -> Any:
        try:
            return importer(self)
        finally:
            # A destructor written in Python would run with exceptions pending, so an unused capsule is freed here.
            if self.capsule is not None and is_named(self.capsule, self.name):
                library.hone_drop(consume(self.context, self.capsule))


@functools.cache
def cuda_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def wait_for_all_streams(number: int) -> None:
    """An argument may still be written by a stream that is not its library's current one."""
    driver, card, context = cuda_driver(), c_int(), c_void_p()
    status = driver.cuDeviceGet(ctypes.byref(card), number) or driver.cuDevicePrimaryCtxRetain(
        ctypes.byref(context), card
    )
    if status == 0:
        status = driver.cuCtxPushCurrent_v2(context)
        if status == 0:
            status = driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(card)
    if status != 0:
        raise DeviceError(f"cuda:{number} could not finish its queued work (CUDA error {status})")
