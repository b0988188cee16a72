"""Tests that what crosses between Python and Hone keeps its value, or raises."""

import contextlib
import copy
import importlib.util
import inspect
import io
import multiprocessing
import pickle
import sys
import tempfile
import types
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import hone
import numpy as np
import scipy.sparse
from numpy.testing import assert_array_equal

SOURCE = """struct Point { x: f64, y: i64 }
// Scales an array.
// test: scaled 2 [1] -> [2]
// Nothing else.
fn scaled(a: f32, x: f32[n]) -> f32[n] { return a * x; }
fn heights(p: Point[n]) -> i64[n] { return map(p, q => q.y); }
fn loud(lambda: i64, k: i64) -> i64 { print("got", k); return k; }
"""


class Values(unittest.TestCase):
    def setUp(self) -> None:
        self.program = hone.loads(SOURCE, "ref")

    def test_sparse_matrices(self) -> None:
        program = hone.loads('import "std:sparse"; fn times(a: Csr, x: f64[n]) -> f64[_] { return a @ x; }', "ref")
        a, x = np.array([[0, 2, 0], [3, 0, 4]]), np.array([1.0, 10, 100])
        for form in [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array, scipy.sparse.dok_array]:
            assert_array_equal(program.times(form(a), x), a @ x)
        z = scipy.sparse.csr_array(a * 1j, dtype="c8")
        assert_array_equal(program["(a, x) => a @ x"](z, x.astype("c8")), z @ x)
        far = scipy.sparse.csr_array(a)
        far.indices = far.indices.astype("i8") + 2**32
        self.assertRaisesRegex(hone.RunError, "out of bounds", program.times, far, x)
        self.assertRaisesRegex(TypeError, "toarray", program.times, far, far)
        self.assertRaisesRegex(TypeError, "std:sparse", self.program["a => a.data"], z)

    def test_a_float_that_f32_cannot_hold_is_refused(self) -> None:
        x = np.ones(1, "f4")
        for number in [1e300, -3.5e38, 10**40, 1e-60]:
            self.assertRaises(OverflowError, self.program.scaled, number, x)
            self.assertRaises(OverflowError, self.program.scaled, 1, [1, number])
            self.assertRaises(OverflowError, self.program["(a, x) => a * x"], float(number), x)
        kept = [np.inf, -np.inf, np.nan, 0.0, 3.4e38, 1e-45]
        assert_array_equal(self.program.scaled(1, kept), np.array(kept, "f4"))

    def test_a_list_of_integers_never_becomes_floats(self) -> None:
        self.assertRaises(OverflowError, self.program["x => x"], [2**63 + 1, -1])

    def test_a_mask_is_refused(self) -> None:
        masked = np.ma.array([1.0, 2.0], mask=[False, True])
        for given in [masked, np.ma.masked, [masked, masked], (1, masked), [1.0, np.ma.masked]]:
            self.assertRaisesRegex(TypeError, "mask", self.program["x => x"], given)
        self.assertEqual(self.program["sum"](np.ma.array([1.0, 2.0])), 3)

    def test_an_integer_goes_with_the_arrays_where_it_must(self) -> None:
        for code in ["f4", "f8", "i2"]:
            x = np.array([3, 4], code)
            for _ in range(2):
                assert_array_equal(self.program["(a, x) => a * x"](2, x), 2 * x, strict=True)
                self.assertEqual(self.program["(k, a, x) => a * x[k]"](1, 2, x), 8)
        self.assertEqual(self.program["(a, b) => a * b"](3, 0.5), 1.5)
        self.assertEqual(self.program["(a, b) => a / b"](3, 2), 1)
        self.assertRaises(OverflowError, self.program["(a, x) => a * x"], 300, np.ones(1, "u1"))
        self.assertRaisesRegex(hone.RefusedError, "no field", self.program["(a, x) => x[a].y"], 1, np.ones(2))

    @unittest.skipUnless(importlib.util.find_spec("pandas"), "needs pandas")
    def test_pandas(self) -> None:
        pandas = importlib.import_module("pandas")
        frame = pandas.DataFrame({"y": [2**60 + 1, 2], "x": [0.5, 1.5]}, index=[7, 3])
        assert_array_equal(self.program["x => 2 * x"](frame.x), [1, 3])
        assert_array_equal(self.program.heights(frame), frame.y.to_numpy(), strict=True)
        self.assertRaises(TypeError, self.program["x => x"], frame)
        self.assertRaises(TypeError, self.program["sum"], pandas.Series([1, None], dtype="Int64"))

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_jax_gets_whole_64_bit_results(self) -> None:
        jax = importlib.import_module("jax")
        x = jax.device_put(np.array([1, 2], "i4"), jax.devices("cpu")[0])
        wide, fine, narrow = hone.Program("cpu")["x => (i64(x) << 40, f64(x) / 3, x + x)"](x)
        self.assertEqual((wide.tolist(), fine.tolist()), ([1 << 40, 2 << 40], [1 / 3, 2 / 3]))
        self.assertIsInstance(narrow, jax.Array)

    def test_a_tensor_is_exported_with_its_own_gpu_selected(self) -> None:
        current = [0]

        @contextlib.contextmanager
        def select(number: int) -> Iterator[None]:
            current.append(number)
            try:
                yield
            finally:
                current.pop()

        class Tensor:
            def __dlpack_device__(self) -> tuple[int, int]:
                return 2, 1

            def __dlpack__(self, **_: object) -> object:
                if current[-1] != 1:
                    raise BufferError("the tensor is on another GPU")
                return np.ones(3).__dlpack__()

        for package, name in [("torch", "device"), ("cupy", "Device")]:
            Tensor.__module__ = package
            with mock.patch.dict(sys.modules, {package: types.SimpleNamespace(cuda=mock.Mock(**{name: select}))}):
                self.assertEqual(self.program["sum"](Tensor()), 3)
            self.assertEqual(current, [0])

    def test_a_result_that_its_library_refuses_is_freed(self) -> None:
        class Picky:
            def __dlpack_device__(self) -> tuple[int, int]:
                return 1, 0

            def __dlpack__(self, **_: object) -> object:
                return np.ones(1000).__dlpack__()

            def __array_namespace__(self) -> Any:
                return types.SimpleNamespace(from_dlpack=lambda given: (given.__dlpack__(), 1 / 0))

        counts = set()
        for _ in range(3):
            self.assertRaises(ZeroDivisionError, self.program["x => x + x"], Picky())
            counts.add(self.program.stats.allocations)
        self.assertEqual(len(counts), 1)


class Functions(unittest.TestCase):
    def test_signatures_and_docstrings(self) -> None:
        program = hone.loads(SOURCE, "ref")
        self.assertEqual(str(inspect.signature(program.scaled)), "(a: 'f32', x: 'f32[_]')")
        self.assertEqual(
            program.scaled.__doc__, "fn scaled(a: f32, x: f32[n]) -> f32[n]\n\nScales an array.\nNothing else."
        )
        self.assertEqual(program.heights.__name__, "heights")
        self.assertEqual(str(inspect.signature(program.loud)), "(lambda_0: 'i64', /, k: 'i64')")
        self.assertEqual(str(inspect.signature(program["(a, b) => a"])), "(a, b)")
        for builtin in ["sum", "min", "map", "f32"]:
            self.assertEqual(program[builtin].__name__, builtin)

    def test_print_reaches_sys_stdout(self) -> None:
        for device in ["ref", "cpu"]:
            with contextlib.redirect_stdout(io.StringIO()) as said:
                hone.loads(SOURCE, device).loud(0, 7)
            self.assertEqual(said.getvalue(), "got 7\n")

    def test_pickles_keep_the_source_that_was_loaded(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "main.hone")
            Path(folder, "two.hone").write_text("const TWO = 2;")
            path.write_text('import "two.hone";\nfn twice(x: i64) -> i64 { return TWO * x; }')
            program = hone.load(path, "ref")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                self.assertEqual(pool.map(program.twice, [1, 2]), [2, 4])
            path.write_text("fn twice(x: i64) -> i64 { return 0; }")
            self.assertEqual(pickle.loads(pickle.dumps(program)).twice(4), 8)
            self.assertEqual(copy.deepcopy(program["x => twice(x) + 1"])(4), 9)


class Language(unittest.TestCase):
    def test_complex_numbers(self) -> None:
        z = np.arange(24).reshape(2, 3, 4) * (1 - 2j)
        for device in ["ref", "cpu"]:
            program = hone.loads("fn turned(z: c64[n], w: c64) -> c64[n] { return z * w; }", device)
            for array in [z, z.astype(np.complex64), z.T[::-1, 1:], z[:0], z.astype(">c16")[0, 0]]:
                assert_array_equal(program["(z, k) => conj(z) * k"](array, 1j), array.conj() * 1j)
            assert_array_equal(program["conj"](np.complex64(2j)), np.complex64(-2j), strict=True)
            self.assertEqual(program["z => z + 1"](z.astype(np.complex64)).dtype, np.complex64)
            assert_array_equal(program.turned([1, 2j], 1j), np.array([1j, -2], np.complex64), strict=True)

    def test_complex_arrays_are_read_and_written_where_they_lie(self) -> None:
        program, z = hone.Program("cpu"), np.arange(24).reshape(4, 6) * (1 - 2j)
        before = program.stats
        assert_array_equal(program["z => z * conj(z) + z"](z), z * z.conj() + z, strict=True)
        self.assertEqual((program.stats.launches - before.launches, program.stats.copies - before.copies), (1, 0))

    def test_eight_axes(self) -> None:
        x = np.arange(48.0).reshape(1, 2, 1, 3, 2, 1, 2, 2)
        assert_array_equal(hone.Program("cpu")["x => transpose(x) + 1"](x), x.T + 1)

    def test_consts_and_traps(self) -> None:
        source = "const N = 2; const SHIFTS = [0.5]; fn f() -> f64[N] { return log(f64(iota(N)) + SHIFTS[0]); }"
        program = hone.loads(source, "ref", consts={"N": np.int32(1), "SHIFTS": [1.0, 2]})
        assert_array_equal(pickle.loads(pickle.dumps(program)).f(), [0])
        self.assertRaisesRegex(hone.RefusedError, "no const `M`", hone.loads, source, "ref", consts={"M": 1})
        trapping = hone.loads(source, "ref", consts={"SHIFTS": [-1.0]}, trap_nan=True)
        self.assertRaisesRegex(hone.Error, "`log` makes a NaN", trapping.f)


if __name__ == "__main__":
    unittest.main()
