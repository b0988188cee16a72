"""Takes arrays from other libraries and gives results back to them, through DLPack's capsules."""

import ctypes
import functools
import importlib
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any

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
# Where each of the two structs holds its deleter, on a 64-bit machine.
DELETER_OFFSET = {PLAIN: 56, VERSIONED: 16}


def python_function(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
is_named = python_function("PyCapsule_IsValid", c_int, py_object, c_char_p)
pointer_of = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename = python_function("PyCapsule_SetName", c_int, py_object, c_char_p)


def is_on_cuda(array: Any) -> bool:
    return array.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)


def take(context: int, array: Any) -> Value:
    """A value over the array's memory. Its library orders the work that writes it before Hone's."""
    options = {"stream": DEFAULT_STREAM} if is_on_cuda(array) else {}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    name = VERSIONED if is_named(capsule, VERSIONED) else PLAIN
    tensor = pointer_of(capsule, name)
    rename(capsule, USED[name])
    value: Value = (library.hone_from_dlpack if name == PLAIN else library.hone_from_dlpack_versioned)(context, tensor)
    return value


def importer_of(array: Any) -> Callable[[Any], Any] | None:
    """The `from_dlpack` of the array's library, if it has one."""
    if hasattr(array, "__array_namespace__"):
        return getattr(array.__array_namespace__(), "from_dlpack", None)
    for kind in type(array).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("torch", "cupy"):
            importer: Callable[[Any], Any] = importlib.import_module(package).from_dlpack
            return importer
    return getattr(sys.modules.get(type(array).__module__.partition(".")[0]), "from_dlpack", None)


class Export:
    """A computed value, on its way into one `from_dlpack`."""

    def __init__(self, value: Value, device: tuple[int, int]) -> None:
        self.value, self.device = value, device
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
                tensor = pointer_of(self.capsule, self.name)
                rename(self.capsule, USED[self.name])
                deleter = c_void_p.from_address(tensor + DELETER_OFFSET[self.name]).value
                ctypes.CFUNCTYPE(None, c_void_p)(deleter or 0)(tensor)


@functools.cache
def cuda_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def wait_for_all_streams(number: int) -> None:
    """Libraries release a result while their streams still read it, and Hone is about to reuse that memory."""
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
