"""Holds std:signal against SciPy."""

import itertools
import unittest

import numpy as np
import scipy.signal
from support.library import CHOSEN_CASES, EVERY_CASE, LibraryTest, drawn, wide

MODES = ["full", "same", "valid"]


class SignalTest(LibraryTest):
    source = 'import "std:signal";'

    def test_convolutions(self) -> None:
        shapes = [(20, 6), (5, 9), (1, 1), ((6, 7), (3, 2)), ((3, 4, 5), (2, 3, 3))]
        for device, (first, second), method in itertools.product(EVERY_CASE, shapes, ["direct", "fft"]):
            for dtype in [np.float32, np.complex128]:
                with self.subTest(f"{first} by {second} of {dtype.__name__}, {method} on {device}"):
                    x, h = drawn(first, dtype), drawn(second, dtype, 1)
                    calls = ", ".join(f'convolve(x, h, "{mode}", "{method}")' for mode in MODES)
                    for mode, found in zip(MODES, self.call(device, f"(x, h) => ({calls})", x, h), strict=True):
                        self.assert_near(found, scipy.signal.convolve(wide(x), wide(h), mode, "direct"), 8)
        for device in EVERY_CASE:
            x, h = drawn((9, 3)), drawn(4, np.complex128)
            wanted = scipy.signal.correlate(x, h[:, None], "valid")
            self.assert_near(self.call(device, '(x, h) => correlate(x, h, "valid", axis=0)', x, h), wanted, 8)
            x = np.full(3, 200, np.uint8)
            np.testing.assert_array_equal(
                self.call(device, "x => convolve(x, x)", x), 40000 * np.array([1, 2, 3, 2, 1])
            )
            self.fails("not empty", device, "x => convolve(x, x)", np.zeros(0))

    def test_a_long_signal_goes_in_blocks(self) -> None:
        for device, dtype in [*((device, np.float32) for device in EVERY_CASE), ("ref", np.complex64)]:
            x, h = drawn(9001, dtype), drawn(150, dtype, 1)
            found = self.call(device, '(x, h) => convolve(x, h, "same")', x, h)
            self.assert_near(found, np.convolve(wide(x), wide(h), "same"), 8)

    def test_cascades(self) -> None:
        sos, x, state = scipy.signal.ellip(6, 1, 60, 0.2, output="sos"), drawn((3, 90, 2)), drawn((3, 3, 2, 2), seed=1)
        for device in {*EVERY_CASE, *CHOSEN_CASES}:
            found = self.call(device, "(k, x, z) => sosfilt(2 * k, x, 1, z)", sos, x, state)
            for ours, theirs in zip(found, scipy.signal.sosfilt(sos, x, 1, state), strict=True):
                self.assert_near(ours, theirs, 64)
        function = """(k, x) => {
            let (y, state) = sosfilt(k, x[..33], zi=0);
            return (sosfilt(k, x), concat(y, sosfilt(k, x[33..], zi=state).0)); }"""
        for device in EVERY_CASE:
            np.testing.assert_array_equal(*self.call(device, function, sos, drawn(90, np.float32)))

    def test_designs(self) -> None:
        for order, kind in itertools.product([1, 4, 5], ["lowpass", "highpass"]):
            ours = self.call("ref", f'n => butter(n, f64(900), "{kind}", fs=8000)', order)
            theirs = scipy.signal.butter(order, 900, kind, fs=8000, output="sos")
            self.assert_near(scipy.signal.sosfreqz(ours)[1], scipy.signal.sosfreqz(theirs)[1], 64)
        # The gains at 0, at the frequency, and at half the rate.
        gains = {"lowpass": [1, 3, 0], "highpass": [0, 3, 1], "bandpass": [0, 1, 0], "notch": [1, 0, 1]}
        gains |= {"allpass": [1, 1, 1], "peak": [1, 100, 1], "lowshelf": [100, 10, 1], "highshelf": [1, 10, 100]}
        for kind, wanted in gains.items():
            row = self.call("ref", f'f => biquad("{kind}", f, q=3, gain=40)', 0.3)
            np.testing.assert_allclose(
                abs(scipy.signal.freqz(row[:3], row[3:], [0, 0.3, 1], fs=2)[1]), wanted, atol=1e-9
            )
        self.assert_near(self.call("ref", "f => firwin(31, f)", 0.3), scipy.signal.firwin(31, 0.3), 8)
        self.fails("half of `fs`", "ref", "f => butter(2, f)", 1.5)

    def test_windows(self) -> None:
        names = ["hann", "hamming", "blackman", "bartlett"]
        for n, symmetric in itertools.product([1, 8, 9], [True, False]):
            calls = [f"{name}(n, sym=s, scale=f64(1))" for name in names] + ["kaiser(n, f64(8.6), s)"]
            found = self.call("ref", f"(n, s) => ({', '.join(calls)})", n, str(symmetric).lower())
            for name, ours in zip([*names, ("kaiser", 8.6)], found, strict=True):
                self.assert_near(ours, scipy.signal.get_window(name, n, not symmetric), 8)

    def test_short_time_transforms(self) -> None:
        x, window = drawn((2, 100)), scipy.signal.get_window("hann", 16)
        frames = np.lib.stride_tricks.sliding_window_view(x, 16, axis=1)[:, ::6]
        function = "x => { let w = hann(16, false); let z = stft(x, w, 6); return (z, istft(z, w, 6)); }"
        for device in EVERY_CASE:
            spectra, back = self.call(device, function, x)
            self.assert_near(spectra, np.fft.rfft(frames * window), 8)
            self.assert_near(back, x * (np.arange(100) > 0), 32)
            self.assertEqual(self.call(device, function, x[:, :15])[0].shape, (2, 0, 9))

    def test_resampling(self) -> None:
        for device, dtype in itertools.product(EVERY_CASE, [np.float64, np.complex128]):
            for n, num in [(8, 8), (8, 13), (8, 6), (9, 6), (9, 14), (10, 1)]:
                x = drawn((n, 2), dtype)
                found = self.call(device, "(x, num) => resample(x, num, 0)", x, num)
                self.assert_near(found, scipy.signal.resample(x, num), 8)
            for up, down in [(2, 1), (6, 4), (147, 160), (3, 3)]:
                x = drawn(50, dtype)
                found = self.call(device, "(x, up, down) => resample_poly(x, up, down)", x, up, down)
                self.assert_near(found, scipy.signal.resample_poly(x, up, down), 32)


if __name__ == "__main__":
    unittest.main()
