"""Holds std:fft against SciPy's transforms in long doubles."""

import os
import unittest

import numpy as np
import scipy.fft
from support.library import CHOSEN_CASES, EVERY_CASE, NAMED, Array, LibraryTest, drawn

LONGEST = int(os.environ.get("HONE_FFT_LENGTHS", "18"))
PLANS = """
// plan: power cuda b=1000 n=1024 -> routine
fn power(x: f32[b, n], w: f32[n]) -> f32[b, n] { return abs(fft(x * w)); }
// plan: each cpu b=1000 n=1024 -> routine
fn each(x: f32[b, n], w: f32[n]) -> f32[b, n] { return tabulate(b, i => abs(fft(x[i] * w))); }
// plan: filtered cuda b=1000 n=1024 -> routine routine
fn filtered(x: c64[b, n], h: c64[n]) -> f32[b, n] { return ifft(fft(x) * h).re * 2; }
"""


def exact(x: Array) -> Array:
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


class FftTest(LibraryTest):
    source = 'import "std:fft";'

    def check(self, device: str, x: Array, call: str) -> None:
        """The call is spelled alike in both libraries."""
        with self.subTest(f"{call} of {x.dtype}{x.shape} on {device}"):
            found = self.call(device, f"x => {call}", x)
            self.assertEqual(np.finfo(found.dtype).bits, np.finfo(x.dtype).bits)
            self.assert_near(found, eval(call, {**vars(scipy.fft), "x": exact(x)}), 4)

    def test_every_short_length(self) -> None:
        for device in EVERY_CASE:
            for n in [*range(1, LONGEST + 1), 97, 360, 1024]:
                self.check(device, drawn((2, n), [np.complex64, np.complex128][n % 2]), "fft(x)")
                self.check(device, drawn(n, [np.float32, np.float64][n // 2 % 2]), f"irfft(rfft(x) * 1.5, {n})")

    def test_arguments(self) -> None:
        z, x = drawn((3, 6, 5), np.complex128), drawn((4, 5, 6))
        for device in EVERY_CASE:
            for call in ["ifft(x, axis=0)", "fft(x, 8, 1)", 'ifft(x, n=4, norm="ortho")', 'fft(x, norm="forward")']:
                self.check(device, z, call)
            for call in ["fft2(x)", "ifft2(x, axes=(0, 2))", "fftn(x)", "ifftn(x, s=(4, 7))", "fftshift(x)"]:
                self.check(device, z, call)
            for call in ["irfft(x)", "irfft(x, 7, axis=1)", "irfft(x, 16)", "irfft2(x)", "irfftn(x, (3, 6, 9))"]:
                self.check(device, z, call)
            for call in ["fft(x)", "rfft(x, axis=1)", "rfft(x, 9)", "rfft2(x)", "rfftn(x)", "ifftshift(x, axes=1)"]:
                self.check(device, x, call)

    def test_lengths_that_are_not_known_when_compiling(self) -> None:
        function = "x => { var y = x; for n in 1000..4001 by 3000 { y[..n] = fft(y[..n]); } return y; }"
        x = drawn(4000, np.complex64)
        wanted = scipy.fft.fft(np.concatenate([scipy.fft.fft(exact(x[:1000])), x[1000:]]))
        for device in CHOSEN_CASES:
            self.assert_near(self.call(device, function, x), wanted, 4)

    def test_each_kind_of_kernel(self) -> None:
        for device in CHOSEN_CASES:
            self.check(device, drawn((5, 1024), np.complex64), "fft(x)")
            self.check(device, drawn((37, 12), np.complex128), "ifft(x)")
            self.check(device, drawn(2 * 3 * 5**2 * 7 * 64, np.complex64), "fft(x)")
        for device in set(NAMED) - {"ref"}:
            self.check(device, drawn((2, 1000, 19), np.float64), "rfft(x, axis=1)")
            self.check(device, drawn(127, np.complex64), "ifft(x)")
            for shape in [(1 << 20,), (3, 4096), (2, 8192), (100003,), (10**6,), (3, 11 * 13 * 9)]:
                self.check(device, drawn(shape, np.complex64), "fft(x)")
            self.check(device, drawn((2048, 600), np.complex128), "ifft2(x)")
            self.check(device, drawn((30, 64, 50), np.float32), "irfftn(rfftn(x))")

    def test_a_length_that_is_computed(self) -> None:
        x = drawn((3, 1 << 15), np.complex64)
        for device in EVERY_CASE:
            for n in [840, 1 << 15, 101]:
                found = self.call(device, "(x, sizes) => fft(x[.., ..sizes[0]])", x, np.array([n]))
                self.assert_near(found, scipy.fft.fft(exact(x[:, :n])), 4)

    def test_inside_a_lambda(self) -> None:
        x = drawn(200, np.float32)
        frames = np.lib.stride_tricks.sliding_window_view(x, 24)[::8]
        for device in EVERY_CASE:
            found = self.call(device, "x => tabulate(23, f => abs(rfft(x[8 * f..8 * f + 24])))", x)
            self.assert_near(found, abs(scipy.fft.rfft(exact(frames))), 4)

    def test_what_comes_before_and_after_is_fused(self) -> None:
        x, w = drawn((6, 5, 64), np.float32), drawn(64, np.float32, 1)
        function = "(x, w) => abs(fft(x * w)) + w"
        for device in CHOSEN_CASES:
            self.assert_near(self.call(device, function, x, w), abs(scipy.fft.fft(exact(x) * w)) + w, 4)
        self.write("fused.hone", self.source + PLANS)
        self.hone("test", "fused.hone")

    def test_degenerate_inputs(self) -> None:
        for device in EVERY_CASE:
            self.assertEqual(self.call(device, "x => rfft(x)", np.zeros((0, 8))).shape, (0, 5))
            self.assert_near(self.call(device, "x => fft(x)", np.arange(6)), np.fft.fft(np.arange(6)), 4)
            self.assertTrue(np.isnan(self.call(device, "x => fft(x)", np.array([1, np.nan, 2, 3]))).all())
            self.fails("from 1 to", device, "x => fft(x)", np.zeros(0))
            self.fails("is given -3", device, "x => irfft(x, -3)", np.zeros(4))
        self.fails("takes real numbers", "ref", "x => rfft(x)", np.zeros(4, np.complex64), status=2)
        self.fails("no axis 2", "ref", "x => fft(x, axis=2)", np.zeros(4), status=2)
        self.fails('"ortho"', "ref", 'x => fft(x, norm="unit")', np.zeros(4), status=2)

    def test_frequencies(self) -> None:
        for n in [1, 6, 7]:
            whole, half, fast = self.call("ref", "n => (fftfreq(n, f64(0.1)), rfftfreq(n), next_fast_len(n * 100))", n)
            self.assert_near(whole, np.fft.fftfreq(n, 0.1), 2)
            self.assert_near(half, np.fft.rfftfreq(n), 2)
            self.assertEqual(fast, {1: 100, 6: 640, 7: 768}[n])


if __name__ == "__main__":
    unittest.main()
