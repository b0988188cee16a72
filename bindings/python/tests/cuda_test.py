"""Tests the installed package with PyTorch, CuPy and JAX arrays on an NVIDIA GPU."""

import importlib
import os
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import hone
import numpy as np

WORKLOADS = Path(__file__).resolve().parents[3] / "bench/workloads.hone"
# About a tenth of a second on a GPU: far longer than a call that did not wait would take.
DELAY_CYCLES = 200_000_000
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@unittest.skipUnless(any(device.name.startswith("cuda") for device in hone.devices()), "needs a CUDA device")
class Cuda(unittest.TestCase):
    def setUp(self) -> None:
        self.program = hone.load(WORKLOADS, "cuda")
        self.addCleanup(self.program.close)
        self.double = self.program["x => x + x"]

    def need(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError:
            self.skipTest(f"needs {name}")

    def assert_nothing_moved(self) -> None:
        stats = self.program.stats
        self.assertEqual((stats.uploads, stats.downloads), (0, 0))

    def test_torch_through_jacobi2d(self) -> None:
        torch = self.need("torch")
        start = torch.rand(1024, 1536, device="cuda")
        kept, u = start.clone(), start.clone()
        result = self.program.jacobi2d(start, 10)
        self.assert_nothing_moved()
        for _ in range(10):
            u[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))
        torch.testing.assert_close(result, u)
        self.assertTrue(torch.equal(start, kept))

    def test_torch_views_and_host_tensors(self) -> None:
        torch = self.need("torch")
        m = torch.rand(64, 48, device="cuda")
        for view in (m.T, m[1:, ::3], m.flatten()[1:], m[0].expand(5, 48), m[:0]):
            torch.testing.assert_close(self.double(view), view + view)
        self.assert_nothing_moved()
        torch.testing.assert_close(self.double(m.cpu()), (m + m).cpu())
        torch.testing.assert_close(hone.Program("cpu")["x => x + x"](m.cpu()), (m + m).cpu())
        self.assertRaisesRegex(hone.RefusedError, "cannot reach", hone.Program("cpu")["sum"], m)

    def test_torch_streams(self) -> None:
        torch = self.need("torch")
        x, ones = torch.zeros(1 << 20, device="cuda"), torch.ones(1 << 20, device="cuda")
        self.double(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(DELAY_CYCLES)
            x.fill_(3)
            y = self.double(x)
            torch.cuda._sleep(DELAY_CYCLES)
            late = y.clone()
        # The next call takes y's memory, which the other stream has yet to read.
        del y
        self.double(ones)
        torch.cuda.synchronize()
        self.assertTrue(bool((late == 6).all()))

    def test_a_result_freed_during_another_threads_call(self) -> None:
        torch = self.need("torch")
        program = hone.loads("fn late(x: f32[n]) -> f32[n] { print(1); return x + x; }", "cuda")
        threes, ones = torch.full((1 << 20,), 3.0, device="cuda"), torch.ones(1 << 20, device="cuda")
        copies: list[Any] = []
        results: list[Any] = []

        # The print is inside the call, after its wait for other streams and before its allocation.
        def free_while_it_is_read(_: str) -> None:
            if results:
                with torch.cuda.stream(torch.cuda.Stream()):
                    torch.cuda._sleep(DELAY_CYCLES)
                    copies.append(results.pop().clone())

        with mock.patch("sys.stdout", mock.Mock(write=free_while_it_is_read)):
            results.append(program.late(threes))
            program.late(ones)
        torch.cuda.synchronize()
        self.assertTrue(bool((copies[0] == 6).all()))

    def test_cupy_streams(self) -> None:
        cupy = self.need("cupy")
        slow_fill = cupy.ElementwiseKernel(
            "int64 cycles", "float32 x", "long long t = clock64(); while (clock64() - t < cycles) {} x = i", "slow_fill"
        )
        x = cupy.zeros(256, cupy.float32)
        self.double(x)
        with cupy.cuda.Stream(non_blocking=True):
            slow_fill(DELAY_CYCLES, x)
            y = self.double(x)
            self.assertIsInstance(y, cupy.ndarray)
            self.assertEqual(y.tolist(), list(range(0, 512, 2)))
            self.assertEqual(self.double(x[::-2]).tolist(), list(range(510, 0, -4)))
        self.assert_nothing_moved()

    def test_jax_streams(self) -> None:
        jax = self.need("jax")
        slow_count = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, v: v + 1, x))
        x = jax.numpy.zeros(1 << 22, "float32")
        self.double(x)
        y = self.double(slow_count(x))
        self.assertIsInstance(y, jax.Array)
        self.assertEqual([device.platform for device in y.devices()], ["gpu"])
        self.assert_nothing_moved()
        self.assertTrue((np.asarray(y) == 4000).all())


if __name__ == "__main__":
    unittest.main()
