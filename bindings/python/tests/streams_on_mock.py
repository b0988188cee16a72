"""Tests calls on the caller's stream with the stand-in for CUDA's driver, which LD_LIBRARY_PATH must lead to.

It puts work off until someone waits, and runs no kernel of Hone's. So these functions only pass their arrays on.
"""

import ctypes
import sys
import types
import unittest
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import hone
import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
GLOBAL_CAPTURE = 0


def made(function: Any, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


driver.cuCtxSetCurrent(made(driver.cuDevicePrimaryCtxRetain, 0))
MEMORY = made(driver.cuMemAlloc_v2, c_size_t(1 << 16)).value or 0
addresses = iter(range(-(-MEMORY // 64) * 64, MEMORY + (1 << 16), 64))


class Stream:
    current: "Stream"

    def __init__(self) -> None:
        self.handle = made(driver.cuStreamCreate, 1)
        self.ptr, Stream.current = self.handle.value, self

    def is_capturing(self) -> bool:
        status = ctypes.c_int()
        driver.cuStreamIsCapturing(self.handle, byref(status))
        return bool(status.value)

    def synchronize(self) -> None:
        assert driver.cuStreamSynchronize(self.handle) == 0


class Array:
    """As much of CuPy's as the package uses. `now` is its memory, whatever is still queued."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, value: float = 0) -> None:
        self.shape, self.dtype, self.ndim = shape, np.dtype(dtype), len(shape)
        self.data = types.SimpleNamespace(ptr=next(addresses), device_id=0)
        self.flags = types.SimpleNamespace(c_contiguous=True)
        memory = (ctypes.c_char * 64).from_address(self.data.ptr)
        self.now = np.ndarray(shape, dtype, memoryview(memory))
        self.now[...] = value


runtime = types.SimpleNamespace(getDevice=lambda: 0)
cuda = types.SimpleNamespace(get_current_stream=lambda: Stream.current, runtime=runtime)
sys.modules["cupy"] = types.SimpleNamespace(ndarray=Array, empty=Array, cuda=cuda)  # type: ignore[assignment]


@unittest.skipUnless(any(device.name.startswith("cuda") for device in hone.devices()), "needs NVRTC")
class Streams(unittest.TestCase):
    def setUp(self) -> None:
        self.program = hone.Program("cuda")
        self.swap = self.program["(a, b) => (b, a)"]
        self.a, self.b = Array((4,), "f4", 1), Array((4,), "f4", 2)

    def test_a_call_is_queued_and_never_waits(self) -> None:
        stream, results = Stream(), (self.a, self.b)
        for _ in range(3):
            results = self.swap(*results)
        self.swap(*results, out=results)
        self.assertEqual([x.now[0] for x in results], [0, 0])
        stream.synchronize()
        self.assertEqual([x.now[0] for x in results], [1, 2])
        self.assertEqual(ctypes.c_int.in_dll(driver, "mock_context_waits").value, 0)

    def test_tuples_and_structs_are_queued_too(self) -> None:
        source = """struct Pair { left: f32[_], scale: f32, right: f32[_] }
            fn f(p: Pair, q: (f32[_], f32[_])) -> (f32[_], f32[_], f32) { return (q.1, p.right, p.scale); }"""
        stream, function = Stream(), hone.loads(source, "cuda").f
        first, second, scale = function({"right": self.a, "left": self.b, "scale": 3}, (self.a, self.b))
        self.assertEqual([first.now[0], second.now[0], scale], [0, 0, 3])
        stream.synchronize()
        self.assertEqual([first.now[0], second.now[0]], [2, 1])

    def test_results_follow_the_shapes_of_each_call(self) -> None:
        Stream()
        for other in (self.b, self.b, Array((2, 2), "f4"), Array((2, 2), "i4")):
            first, _ = self.swap(self.a, other)
            self.assertEqual((first.shape, first.dtype), (other.shape, other.dtype))

    def test_another_stream_comes_after_it(self) -> None:
        Stream()
        first = self.swap(self.a, self.b)
        later = Stream()
        second = self.swap(*first)
        later.synchronize()
        self.assertEqual([x.now[0] for x in first + second], [2, 1, 1, 2])

    def test_a_graph_repeats_it(self) -> None:
        stream, graph = Stream(), c_void_p()
        driver.cuStreamBeginCapture_v2(stream.handle, GLOBAL_CAPTURE)
        found = self.swap(self.a, np.full(4, 7, "f4"))
        self.assertEqual(driver.cuStreamEndCapture(stream.handle, byref(graph)), 0)
        self.swap(self.b, np.zeros(4, "f4"))
        for value in (3, 4):
            self.a.now[:] = value
            driver.cuGraphLaunch(graph, stream.handle)
            stream.synchronize()
            self.assertEqual([x.now[0] for x in found], [7, value])

    def test_a_wait_is_refused_in_a_capture(self) -> None:
        stream = Stream()
        driver.cuStreamBeginCapture_v2(stream.handle, GLOBAL_CAPTURE)
        self.assertRaisesRegex(hone.RefusedError, "cannot wait", self.program["x => x"], self.a, out=np.zeros(4, "f4"))
        self.assertEqual(driver.cuStreamEndCapture(stream.handle, byref(c_void_p())), 0)
        self.assertEqual(self.program["x => x"](self.a, out=np.zeros(4, "f4"))[0], 1)


if __name__ == "__main__":
    unittest.main()
