"""Tests what outlasts a call: arrays for results, arrays on a device, plans and a notebook's functions."""

import importlib.util
import os
import unittest

import hone
import numpy as np
from numpy.testing import assert_array_equal

DEVICES = os.environ.get("HONE_TEST_DEVICES", "").split() or [device.name for device in hone.devices()]


def aligned(count: int) -> np.ndarray:
    room = np.zeros(count + 16, "f4")
    return room[-room.ctypes.data % 64 // 4 :][:count]


class Outs(unittest.TestCase):
    def test_results_go_where_they_are_asked_to(self) -> None:
        x = np.arange(1000, dtype="f4")
        for device in DEVICES:
            program = hone.Program(device)
            pair = program["(a, b) => (2 * flip(b), a)"]
            for outs in ((aligned(1000), aligned(1000)), tuple(np.zeros((1000, 2), "f4").T)):
                self.assertIs(pair(x, x + 1, out=outs), outs)
                assert_array_equal(outs, [2 * (x + 1)[::-1], x])
            a, b = aligned(1000), aligned(1000)
            a[:], b[:] = x, x + 1
            pair(a, b, out=(a, b))
            assert_array_equal([a, b], [2 * (x + 1)[::-1], x])
            total = np.zeros((), "f4")
            program["x => sum(x)"](x, out=total)
            self.assertEqual(total, x.sum())

    def test_a_kernel_writes_straight_into_it(self) -> None:
        program, out = hone.Program("cpu"), aligned(1 << 16)
        before = program.stats.allocations
        program["x => x + 1"](np.ones(1 << 16, "f4"), out=out)
        self.assertEqual((program.stats.allocations, out[-1]), (before, 2))

    def test_a_wrong_one_is_refused(self) -> None:
        f, x = hone.Program("cpu")["x => x + 1"], np.ones((2, 3))
        for out in (np.ones((3, 2)), np.ones((2, 3), "i8"), np.broadcast_to(x, (2, 3)), (x, x), ()):
            self.assertRaises(ValueError, f, x, out=out)
        self.assertRaises(TypeError, f, x, out=[1])


class Residents(unittest.TestCase):
    def test_arrays_stay_on_the_device(self) -> None:
        for device in DEVICES:
            program, host = hone.Program(device), np.arange(5, dtype="f4")
            u, step = program.put(host), program["(u, k) => roll(u, 1) * k"]
            host[:] = 0
            moved = program.stats.uploads, program.stats.downloads
            for _ in range(3):
                u = step(u, 2.0)
            self.assertEqual((program.stats.uploads, program.stats.downloads), moved)
            self.assertEqual((type(u), u.shape, u.dtype), (hone.Array, (5,), "f4"))
            assert_array_equal(np.asarray(u), [16, 24, 32, 0, 8])
            self.assertEqual(hone.Program("ref")["sum"](u), 80)

    def test_compiled_functions_take_and_change_them(self) -> None:
        @hone.jit
        def bump(u, v):
            u[0] += 1
            return u + v

        for device in DEVICES:
            u = hone.put(np.zeros(2, "f4"), device)
            total = bump(u, bump(u, np.ones(2, "f4")))
            assert_array_equal([np.asarray(u), np.asarray(total)], [[2, 0], [4, 1]])
            self.assertEqual(total.device, u.device)


class Plans(unittest.TestCase):
    def test_a_plan_keeps_its_state(self) -> None:
        source = """struct Voice { level: f32, turns: i64 }
        fn step(v: Voice, x: f32[n], gain: f32) -> (Voice, f32[n], i64) {
          assert(gain >= 0);
          return (Voice(v.level + sum(x), v.turns + 1), gain * x + v.level, v.turns);
        }"""
        for device in ("ref", "cpu"):
            plan = hone.loads(source, device).step.prepare((0, 0), np.ones(2, "f4"), 2)
            self.assertEqual(plan()[0].tolist(), [2, 2])
            plan.set(1, 10)
            out = np.zeros(2, "f4"), np.zeros((), "i8")
            plan([1, 2], out=out)
            self.assertEqual((out[0].tolist(), out[1], plan.state), ([12, 22], 1, {"level": 5, "turns": 2}))
            self.assertRaises(TypeError, plan, np.ones(3, "f4"))
            self.assertRaises(hone.RunError, plan, None, -1)
            plan.state = {"level": 1, "turns": 7}
            self.assertEqual(plan(None, 0)[1], 7)


@unittest.skipUnless(importlib.util.find_spec("IPython"), "needs IPython")
class Notebooks(unittest.TestCase):
    def test_cells(self) -> None:
        shell = importlib.import_module("IPython").InteractiveShell()
        shell.run_line_magic("load_ext", "hone")
        shell.run_cell("%%hone ref\n// Doubles.\nfn twice(x: i64) -> i64 { return 2 * x; }").raise_error()
        cell = "import hone\n@hone.jit(device='ref')\ndef thrice(x):\n    return 3 * x\nfound = twice(4), thrice(4)"
        shell.run_cell(cell).raise_error()
        self.assertEqual(shell.user_ns["found"], (8, 12))
        with self.assertRaises(hone.RefusedError) as caught:
            shell.run_cell_magic("hone", "ref", "fn f( {")
        self.assertEqual(caught.exception.line, 2)


if __name__ == "__main__":
    unittest.main()
