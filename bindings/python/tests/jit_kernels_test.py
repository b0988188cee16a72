"""Tests SIMT kernels that are written in Python, and `hone.check` of their launchers."""

import linecache
import unittest

import hone
import numpy as np
from jit_support import DEVICE, floats, whole
from numpy.testing import assert_allclose, assert_array_equal


def tree_sum(pads, waits):
    @hone.kernel(device=DEVICE)
    def block_sums(x, parts):
        tile = hone.shared(64, x.dtype)
        t, i = hone.thread.x, hone.global_id.x
        if i < len(x):
            tile[t] = x[i]
        elif pads:
            tile[t] = 0
        hone.barrier()
        s = 32
        while s > 0:
            if t < s:
                tile[t] += tile[t + s]
            if waits:
                hone.barrier()
            s //= 2
        if t == 0:
            parts[hone.block.x] = tile[0]

    def total(x):
        parts = np.zeros((len(x) + 63) // 64, x.dtype)
        block_sums[len(parts), 64](x, parts)
        return parts.sum()

    return total


@hone.kernel(device=DEVICE)
def count(keys, bins):
    if hone.global_id.x >= len(keys):
        return
    hone.atomic_add(bins, keys[hone.global_id.x], 1)


@hone.kernel(device=DEVICE)
def scale(a, out, factor):
    i, j = hone.global_id.y, hone.global_id.x
    out[i, j] = factor * a.T[i, j]


@hone.kernel
def differences(x, out):
    i = hone.global_id.x
    out[i] = x[i] - x[i - 1]


class Kernels(unittest.TestCase):
    def test_launches(self) -> None:
        x = floats(150)
        assert_allclose(hone.jit(tree_sum(True, True), device=DEVICE)(x), x.sum())
        assert_allclose(tree_sum(True, True)(x), x.sum())
        keys, bins = whole(100), np.zeros(10, np.int32)
        count[4, 32](keys, bins)
        assert_array_equal(bins, np.bincount(keys))
        a, out = floats(3, 5), np.zeros((6, 3))
        scale.over(3, 5)(a, out[1:], factor=2)
        assert_array_equal(out, np.vstack([np.zeros(3), 2 * a.T]))

    def test_a_stray_index_is_an_error(self) -> None:
        with self.assertRaisesRegex(hone.RunError, "index -1") as caught:
            hone.jit(lambda x, out: differences.over(len(x))(x, out), device=DEVICE)(floats(4), floats(4))
        self.assertEqual(caught.exception.line, differences.body.__code__.co_firstlineno + 3)
        self.assertRaises(hone.RefusedError, hone.jit(lambda: hone.thread.x))
        self.assertRaises(RuntimeError, hone.barrier)


@unittest.skipUnless((hone._library.FOLDER / "libhone_check.so").exists(), "needs Z3")
class Checks(unittest.TestCase):
    def verdicts(self, *arguments, **named):
        return {finding.property: finding for finding in hone.check(*arguments, **named)}

    def test_a_right_kernel_is_proved(self) -> None:
        found = self.verdicts(tree_sum(True, True), np.sum, np.ones(3, "f4"))
        self.assertEqual({finding.verdict for finding in found.values()}, {"proved"})
        self.assertIn("equal", found)

    def test_faults_come_with_arrays_and_lines(self) -> None:
        launcher = tree_sum(False, True)
        finding = self.verdicts(launcher, np.sum, np.ones(3, "f4"))["init"]
        self.assertEqual((finding.verdict, finding.counterexample["x"].dtype), ("refuted", "f4"))
        self.assertIn("\n    tile[t] += tile[t + s]", finding.text)
        line = finding.details["counterexample"]["line"]
        self.assertIn("tile[t] +=", linecache.getline(__file__, line))
        self.assertRaisesRegex(
            hone.RunError, "uninitialised", hone.jit(launcher, device="ref"), **finding.counterexample
        )
        self.assertEqual(self.verdicts(tree_sum(True, False), None, np.ones(3))["race"].verdict, "refuted")
        whole_blocks = self.verdicts(launcher, np.sum, np.ones(3), requires=lambda x: len(x) % 64 == 0)
        self.assertEqual(whole_blocks["init"].verdict, "proved")

    def test_changed_arguments_are_compared(self) -> None:
        def launcher(a, out, factor):
            scale.over(*a.shape)(a, out, factor)

        def plain(a, out, factor):
            out[...] = factor * a.T

        def wrong(a, out, factor):
            out[...] = a.T + factor

        example = np.ones((2, 3)), np.ones((3, 2)), 1.0
        self.assertEqual(self.verdicts(launcher, plain, *example)["equal"].verdict, "proved")
        found = self.verdicts(launcher, wrong, *example)["equal"].counterexample
        self.assertFalse(np.allclose(found["factor"] * found["a"], found["a"] + found["factor"]))


if __name__ == "__main__":
    unittest.main()
