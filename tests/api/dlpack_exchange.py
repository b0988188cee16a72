"""Exchanges arrays with real DLPack producers and consumers: NumPy, and PyTorch where it has a GPU."""

import ctypes
import importlib
import sys
import unittest
from typing import Any

import numpy as np
from support.command import BUILD

POINTER = ctypes.c_void_p
CAPSULE, USED_CAPSULE = b"dltensor", b"used_dltensor"


class Value(ctypes.Structure):
    _fields_ = [("context", ctypes.c_uint32), ("slot", ctypes.c_uint32), ("generation", ctypes.c_uint64)]


def bind(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


class Exported:
    """What `from_dlpack` takes."""

    def __init__(self, tensor: int, device_type: int) -> None:
        self.tensor, self.device_type = tensor, device_type

    def __dlpack__(self, **_: Any) -> Any:
        new = bind(ctypes.pythonapi, "PyCapsule_New", ctypes.py_object, POINTER, ctypes.c_char_p, POINTER)
        return new(self.tensor, CAPSULE, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device_type, 0


class Exchange(unittest.TestCase):
    def open(self, device: str) -> None:
        self.hone = ctypes.CDLL(str(BUILD / "libhone.so"))
        self.ctx = bind(self.hone, "hone_open", POINTER, ctypes.c_char_p)(device.encode())
        self.addCleanup(bind(self.hone, "hone_close", None, POINTER), self.ctx)
        self.device_type = 2 if device == "cuda" else 1

    def through(self, source: str, array: Any) -> Exported:
        capsule = array.__dlpack__()
        tensor = bind(ctypes.pythonapi, "PyCapsule_GetPointer", POINTER, ctypes.py_object, ctypes.c_char_p)(
            capsule, CAPSULE
        )
        bind(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
            capsule, USED_CAPSULE
        )
        value = bind(self.hone, "hone_from_dlpack", Value, POINTER, POINTER)(self.ctx, tensor)
        call = bind(self.hone, "hone_call", Value, POINTER, ctypes.c_char_p, ctypes.c_int, POINTER)
        result = bind(self.hone, "hone_to_dlpack", POINTER, Value)(
            call(self.ctx, source.encode(), 1, ctypes.byref(value))
        )
        self.assertIsNone(bind(self.hone, "hone_error", ctypes.c_char_p, POINTER)(self.ctx))
        return Exported(result, self.device_type)

    def test_numpy(self) -> None:
        self.open("cpu")
        for dtype in (np.float32, np.int16):
            whole: Any = np.arange(24, dtype=dtype).reshape(4, 6)
            for view in (whole, whole.T, whole[::-1, 1::2], whole[:0]):
                holders = sys.getrefcount(view)
                np.testing.assert_array_equal(
                    np.from_dlpack(self.through("x => x * x", view)), view * view, strict=True
                )
                self.assertEqual(sys.getrefcount(view), holders)
            np.testing.assert_array_equal(whole.ravel(), np.arange(24))

    def test_pytorch_on_cuda(self) -> None:
        try:
            torch = importlib.import_module("torch")
        except ImportError:
            self.skipTest("needs a GPU and PyTorch")
        if not torch.cuda.is_available():
            self.skipTest("needs a GPU")
        self.open("cuda")
        whole = torch.arange(24.0, device="cuda").reshape(4, 6)
        torch.cuda.synchronize()
        for view in (whole, whole.T, whole[1:], whole[2, 3]):
            self.assertTrue(torch.equal(torch.from_dlpack(self.through("x => x * x", view)), view * view))
        self.assertEqual(whole.sum().item(), 276)


if __name__ == "__main__":
    unittest.main()
