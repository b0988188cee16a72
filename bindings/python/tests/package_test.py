"""Tests the installed package with NumPy and JAX on the host."""

import gc
import importlib.util
import os
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hone
import numpy as np
from numpy.testing import assert_array_equal

DEVICES = os.environ.get("HONE_TEST_DEVICES", "").split() or [device.name for device in hone.devices()]
SOURCE = """struct Point { x: f32, y: i32 }
fn at(x: f32[n], i: i64) -> f32 { return x[i]; }
fn bump(x: f32[n]) -> f32[n] { var y = x; y[0] += 1; return y; }
fn narrow(a: u8) -> u8 { return a; }
fn moved(p: Point[n], by_: Point) -> Point[n] { return map(p, q => Point(q.x + by_.x, q.y + by_.y)); }
fn spin(n: i64) -> u64 { var s = u64(1); for i in 0..n { s = random(s, i); } return s; }
"""


class Calls(unittest.TestCase):
    def test_views_give_right_answers(self) -> None:
        m = np.arange(48, dtype=np.float32).reshape(6, 8)
        packed = np.zeros(5, "u1,f4")
        packed["f1"] = range(5)
        unaligned = np.frombuffer(b"\0" + m.tobytes(), np.float32, offset=1)
        views = [m, m.T, m[::-1, 1::3], m[2:2], np.broadcast_to(m[1], (3, 8)), m.astype(">f4"), packed["f1"], unaligned]
        for device in DEVICES:
            double = hone.Program(device)["x => x + x"]
            for i, view in enumerate(views):
                with self.subTest(device=device, view=i):
                    assert_array_equal(double(view), (view + view).astype("f4"), strict=True)

    def test_every_type_comes_back(self) -> None:
        same = hone.Program("cpu")["x => x"]
        for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]:
            x = np.array([0, 1, 100]).astype(code)
            assert_array_equal(same(x), x, strict=True)
            self.assertEqual((same(x[2]), same(x[2]).dtype), (x[2], x.dtype))

    def test_inputs_never_change_and_are_released(self) -> None:
        for device in DEVICES:
            program, x = hone.loads(SOURCE, device), np.zeros(100, np.float32)
            before = sys.getrefcount(x)
            self.assertEqual(program.bump(x)[0], 1)
            program["x => x"](x)[:] = 7
            self.assertRaises(hone.RunError, program.at, x, 100)
            self.assertRaises(TypeError, program.at, x, "one")
            self.assertEqual((x.any(), sys.getrefcount(x)), (False, before))

    def test_the_cpu_copies_nothing(self) -> None:
        program, x = hone.Program("cpu"), np.ones(1 << 16)
        y = program["x => x * 2"](x)
        self.assertEqual((program.stats.uploads, program.stats.copies), (0, 0))
        program.close()
        gc.collect()
        assert_array_equal(y, x * 2)
        self.assertRaisesRegex(ValueError, "closed", program.__getitem__, "sum")

    def test_numbers_take_the_parameters_types(self) -> None:
        program = hone.loads(SOURCE, "ref")
        self.assertEqual(program.at([1, 2.5], i=1), 2.5)
        self.assertEqual(program.narrow(255), 255)
        self.assertRaises(OverflowError, program.narrow, 256)
        self.assertRaises(TypeError, program.narrow, 1.5)
        self.assertRaises(TypeError, program.narrow, b=1)
        self.assertRaises(hone.RefusedError, program.narrow, 1, 2)
        self.assertRaises(hone.RefusedError, program.bump, np.zeros(3))
        self.assertRaises(TypeError, program.bump, np.zeros(3, np.longdouble))
        for dtype in (np.float32, np.float64):
            self.assertEqual(program["(a, x) => a * x"](0.1, np.ones(1, dtype))[0], dtype(0.1))

    def test_tuples_and_structs(self) -> None:
        program = hone.loads(SOURCE, "cpu")
        points = program.moved({"y": [1, 2], "x": np.array([3, 4], "f4")}, (0.5, 10))
        self.assertEqual({name: list(member) for name, member in points.items()}, {"x": [3.5, 4.5], "y": [11, 12]})
        self.assertEqual(program["t => { let (a, b) = t; return (b, (a, a)); }"]((1, True)), (True, (1, 1)))
        self.assertRaisesRegex(TypeError, "members", program.moved, {"x": [1]}, (0, 0))

    def test_errors_have_their_place(self) -> None:
        for device in DEVICES:
            program = hone.loads(SOURCE, device, name="mine.hone")
            with self.assertRaises(hone.RunError) as caught:
                program.at([1], 5)
            self.assertEqual((caught.exception.file, caught.exception.line), ("mine.hone", 2))
            self.assertEqual(program.at([1], 0), 1)
        with self.assertRaises(hone.RefusedError) as refused:
            hone.loads("\nfn f( {", "ref")
        self.assertEqual((refused.exception.line, refused.exception.column), (2, 7))
        self.assertRaisesRegex(hone.Error, "nowhere", hone.Program, "nowhere")
        self.assertRaisesRegex(hone.Error, "missing.hone", hone.load, "missing.hone", "ref")
        self.assertFalse(hasattr(program, "absent"))

    def test_python_runs_during_a_call(self) -> None:
        spin = hone.loads(SOURCE, "ref").spin
        inside = threading.Event()
        finished = []

        def work() -> None:
            inside.set()
            finished.append(spin(2_000_000))

        # With this interval, the worker gives the GIL up only by itself.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        worker = threading.Thread(target=work)
        worker.start()
        inside.wait()
        self.assertEqual(finished, [])
        worker.join()

    def test_threads_share_a_program(self) -> None:
        bump = hone.loads(SOURCE, "cpu").bump
        with ThreadPoolExecutor(4) as threads:
            firsts = threads.map(lambda i: bump(bump(np.full(1000, i, np.float32)))[0], range(400))
            self.assertEqual(list(firsts), list(range(2, 402)))

    def test_profile(self) -> None:
        program = hone.Program("cpu")
        with program.profile as profile, tempfile.TemporaryDirectory() as folder:
            program["x => x * x"](np.ones(1000))
            profile.mark("squared")
            profile.dump(Path(folder, "run.csv"))
            self.assertIn("mark/squared", Path(folder, "run.csv").read_text())
        self.assertIn("kernel/", profile.text("csv"))
        self.assertIn("cpu", [device.name for device in hone.devices()])

    def test_explain(self) -> None:
        program = hone.loads("fn square(a: f32[n, n]) -> f32[n, n] { return a @ a; }", "cpu")
        self.assertIn("kernel 1, tiles", program.square.explain(device="cuda", n=1000))
        self.assertIn('"sizes":{"n":3}', program.square.explain(np.eye(3, dtype=np.float32), format="json"))
        with self.assertRaisesRegex(hone.RefusedError, "named `m`"):
            program.square.explain(m=3)

    def test_check(self) -> None:
        try:
            findings = hone.check(source=SOURCE, entry="at", property="bounds")
        except hone.Error as error:
            if "no checker" in str(error):
                self.skipTest(str(error))
            raise
        self.assertEqual([(found.entry, found.verdict) for found in findings], [("at", "refuted")])
        self.assertRaises(hone.RefusedError, hone.check, source="fn")

    def test_synth(self) -> None:
        sketch = "fn nine(x: i32) -> i32 { return 9 * x; }\n"
        sketch += "fn f(x: i32) -> i32 implements nine { return (x << ??) + x; }"
        try:
            filling = hone.synth(source=sketch)
        except hone.Error as error:
            if "no checker" in str(error):
                self.skipTest(str(error))
            raise
        self.assertEqual((filling.source, filling.verdict), (sketch.replace("??", "3"), "proved"))
        self.assertEqual(hone.loads(sketch, "cpu").f(5), 45)
        self.assertRaisesRegex(hone.NoSolutionError, "x = ", hone.synth, source=sketch.replace("9", "11"))
        self.assertRaises(hone.UndecidedError, hone.synth, source=sketch, seconds=1e-9)

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_jax_arrays_come_back_as_such(self) -> None:
        import jax

        x = jax.device_put(np.array([1, 2], "f4"), jax.devices("cpu")[0])
        for device in DEVICES:
            y = hone.loads(SOURCE, device).bump(x)
            self.assertIsInstance(y, jax.Array)
            self.assertEqual((y.tolist(), x.tolist()), ([2, 2], [1, 2]))


if __name__ == "__main__":
    unittest.main()
