"""Tests std:random's variates statistically, and that devices agree on their bits."""

import itertools
import os
import unittest

import numpy as np
import scipy.stats
from support.library import NAMED, Array, LibraryTest

COUNT = int(os.environ.get("HONE_VARIATES", 1 << 20))
# The seeds are fixed, so a test that passes always does.
UNLIKELY = 1e-4
DISTRIBUTIONS = {"uniform": scipy.stats.uniform, "normal": scipy.stats.norm, "exponential": scipy.stats.expon}


class RandomTest(LibraryTest):
    source = """import "std:random";
        fn singles(seed: i64, n: i64) -> (f32[n], f32[n], f32[n]) {
          return (uniform(seed, iota(n)), normal(seed, iota(n)), exponential(seed, iota(n)));
        }
        fn doubles(seed: i64, n: i64) -> (f64[n], f64[n], f64[n]) {
          return (uniform(seed, iota(n)), normal(seed, iota(n)), exponential(seed, iota(n)));
        }
        fn others(n: i64) -> (i64[n], i64[n], f32[n]) {
          return (integer(1, iota(n), -5, 1 << 62), permutation(1, n), tabulate(n, i => normal(1, i, 0.3, 1.7)));
        }"""

    def assert_even(self, cells: Array, count: int) -> None:
        chance = scipy.stats.chisquare(np.bincount(cells, minlength=count)).pvalue
        self.assertTrue(UNLIKELY < chance < 1 - UNLIKELY, chance)

    def assert_independent(self, u: Array, v: Array) -> None:
        self.assert_even(np.minimum(u * 32, 31).astype(int) * 32 + np.minimum(v * 32, 31).astype(int), 1024)

    def test_distributions(self) -> None:
        for function in ["singles", "doubles"]:
            first, second = (self.call("cpu", function, seed, COUNT) for seed in [0, 1])
            levels = []
            for (name, law), x, other in zip(DISTRIBUTIONS.items(), first, second, strict=True):
                with self.subTest(f"{name} in {function}"):
                    u = law.cdf(x.astype(float))
                    self.assertGreater(scipy.stats.kstest(u, "uniform").pvalue, UNLIKELY)
                    self.assertLess(abs(x.mean(dtype=float) - law.mean()), 4 * law.std() / COUNT**0.5)
                    self.assert_even(np.minimum(u * 4096, 4095).astype(int), 4096)
                    for tail in [u < 1e-4, u > 1 - 1e-4]:
                        self.assertGreater(scipy.stats.binomtest(int(tail.sum()), COUNT, 1e-4).pvalue, UNLIKELY)
                    self.assert_independent(u[::2], u[1::2])
                    self.assert_independent(u[: COUNT // 2], u[COUNT // 2 :])
                    self.assert_independent(u, law.cdf(other))
                    levels.append(u)
            for u, v in itertools.combinations(levels, 2):
                self.assert_independent(u, v)
            self.assertTrue(first[0].min() >= 0 and first[0].max() < 1 and first[2].min() > 0)

    def test_the_transforms_are_accurate(self) -> None:
        function = "n => (random(0x6a09e667f3bcc908, iota(n)), random(0xbb67ae8584caa73b, iota(n)))"
        for_normal, for_exponential = (bits.astype(np.longdouble) for bits in self.call("ref", function, 4096))
        singles, doubles = (self.call("ref", name, 0, 4096) for name in ["singles", "doubles"])
        np.testing.assert_allclose(doubles[2], -np.log(for_exponential / 2**64), rtol=5e-16, atol=3e-16)
        wanted = np.sqrt(-2 * np.log(for_normal / 2**64)) * -np.cos(np.pi * (for_normal % 2**24 + 0.5) / 2**24)
        np.testing.assert_allclose(doubles[1], wanted, atol=5e-7)
        np.testing.assert_allclose(singles, doubles, atol=1e-5)

    def test_devices_agree(self) -> None:
        calls = [("singles", 7, 999), ("doubles", 7, 999), ("others", 999)]
        for call, device in itertools.product(calls, NAMED or ["cpu"]):
            with self.subTest(f"{call} on {device}"):
                for found, wanted in zip(self.call(device, *call), self.call("ref", *call), strict=True):
                    np.testing.assert_array_equal(found, wanted)

    def test_integers(self) -> None:
        function = "n => (integer(3, iota(n), i8(-100), 100), integer(3, iota(n), u64(0), 3 << 62))"
        narrow, wide = self.call("cpu", function, COUNT)
        self.assert_even(narrow.astype(int) + 100, 200)
        self.assert_even((wide >> 62).astype(int) * 3 + (wide % 3).astype(int), 9)
        self.fails("`low` below `high`", "ref", "n => integer(1, 0, n, n)", 4)

    def test_permutations(self) -> None:
        for n in [0, 1, 62, 63, 1000]:
            np.testing.assert_array_equal(np.sort(self.call("ref", "n => permutation(5, n)", n)), np.arange(n))
        rows = np.arange(12).reshape(6, 2)
        order, moved = self.call("ref", "x => (permutation(5, 6), permutation(5, x))", rows)
        np.testing.assert_array_equal(moved, rows[order])
        function = "(seeds, n) => tabulate(seeds, seed => permutation(seed, n))"
        self.assert_even(np.unique(self.call("cpu", function, 24000, 5), axis=0, return_inverse=True)[1].ravel(), 120)
        many = self.call("cpu", function, 40000, 62)
        for other in [1, 8, 61]:
            self.assert_even(many[:, 0] * 61 + (many[:, other] - many[:, 0]) % 62 - 1, 62 * 61)
        long = self.call("cpu", function, 1, COUNT)[0] / COUNT
        self.assert_independent(long[::2], long[1::2])

    def test_a_range_leaves_out_its_end(self) -> None:
        x = self.call("ref", "n => uniform(1, iota(n), f32(16777216), 16777218)", 100)
        np.testing.assert_array_equal(x, 16777216)


if __name__ == "__main__":
    unittest.main()
