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

    def test_a_call_returns_at_once_unless_it_has_a_check(self) -> None:
        torch = self.need("torch")
        x, k = torch.ones(1 << 20, device="cuda"), torch.zeros(8, dtype=torch.int64, device="cuda")
        pick, out = self.program["(x, k) => x[k]"], torch.empty_like(x)
        self.double(x), pick(x, k)
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            stream.wait_stream(torch.cuda.default_stream())
            torch.cuda._sleep(DELAY_CYCLES)
            self.double(self.double(x), out=out)
            self.assertFalse(stream.query())
            self.assertRaisesRegex(hone.RunError, "out of bounds", pick, x, k - 1)
            self.assertEqual(pick(out, k).tolist(), [4] * 8)

    def test_temporaries_pass_from_stream_to_stream_in_order(self) -> None:
        torch = self.need("torch")
        f, xs = self.program["x => flip(cumsum(x)) + 1"], [torch.full((1 << 20,), k, device="cuda") for k in (1, 2)]
        wanted, found = [f(x) for x in xs], []
        torch.cuda.synchronize()
        for x, delay in zip(xs, (DELAY_CYCLES, 1), strict=True):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(delay)
                found.append(f(x))
        torch.cuda.synchronize()
        torch.testing.assert_close(found, wanted)

    def test_graphs(self) -> None:
        torch = self.need("torch")

        @hone.jit
        def relax(u: Any, steps: int) -> Any:
            for _ in range(steps):
                u[1:-1] = (u[:-2] + u[2:]) / 2
            return np.cumsum(u * np.array([1, 2], u.dtype).sum()) / u.sum()

        u, graph = torch.rand(100_000, device="cuda"), torch.cuda.CUDAGraph()
        relax(u, 5)
        with torch.cuda.graph(graph):
            y = self.double(relax(u, 5)) + 1
        for _ in range(2):
            u.uniform_()
            copy = u.clone()
            graph.replay()
            torch.testing.assert_close((y, u), (2 * relax(copy, 5) + 1, copy))
        pick, k = self.program["(x, k) => x[k]"], torch.zeros(8, dtype=torch.int64, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            self.assertRaisesRegex(hone.RefusedError, "captured", pick, u + 1, k)
        torch.testing.assert_close(pick(u, k), u[k])

    def test_cupy_arrays_are_changed_in_place(self) -> None:
        cupy = self.need("cupy")

        @hone.jit
        def update(a: Any, b: Any) -> Any:
            a[0], b[...] = b[1], 2 * a
            return a.T[1], a[a > 3], a.sum()

        for make in (lambda x: x, lambda x: x.T, lambda x: x[1:], lambda x: x * 1j):
            if make(np.ones((3, 3))).dtype.kind == "c":
                update = hone.jit(lambda a, b: (np.multiply(a, b, out=a), b.sum()))
            given = [[make(xp.arange(9.0).reshape(3, 3) + k) for k in (0, 1)] for xp in (np, cupy)]
            wanted, found = update.py_func(*given[0]), update(*given[1])
            for x, y in zip([*found, *given[1]], [*wanted, *given[0]], strict=True):
                np.testing.assert_array_equal(cupy.asnumpy(x), y)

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
