"""Holds std:segments against NumPy, and its cell grid against a search of all pairs."""

import unittest

import numpy as np
from numpy.testing import assert_array_equal
from support.library import CHOSEN_CASES, EVERY_CASE, LibraryTest, drawn

DRAW = np.random.default_rng(0)


class SegmentsTest(LibraryTest):
    source = """import "std:segments";
        // For each point: how many neighbours, the sum of their places, and that of their offsets.
        fn survey<G, T>(grid: G, points: T[n, d]) -> (i64[n], i64[n], T[n, d]) {
          return tabulate(n, i => {
            let (places, offsets) = fold_neighbours(grid, points[i], (0, fill(d, T(0))),
                (t, j, offset) => (t.0 + j, t.1 + offset));
            return (count_neighbours(grid, points[i]), places, offsets);
          });
        }"""

    def test_reductions(self) -> None:
        ids, x = DRAW.integers(1, 7, 50), DRAW.integers(100, 250, (50, 2), np.uint8)
        calls = "segment_sum(x, s, 8), segment_min(x, s, 8), segment_max(f32(x[.., 0]), s, 8), segment_offsets(s, 8)"
        for device in EVERY_CASE:
            totals, least, greatest, offsets, digits = self.call(
                device, f"(x, s) => ({calls}, segment_reduce(i64(x[.., 1]), s, 8, 1, (a, b) => a * 3 + b))", x, ids
            )
            assert_array_equal(totals, [x[ids == k].sum(0) for k in range(8)])
            assert_array_equal(least, [x[ids == k].min(0, initial=255) for k in range(8)])
            assert_array_equal(greatest, [x[ids == k, 0].astype(float).max(initial=-np.inf) for k in range(8)])
            assert_array_equal(digits, [np.polyval([1, *map(int, x[ids == k, 1])], 3) for k in range(8)])
            found = self.call(device, "(x, o) => (segment_ids(o), reduce_ranges(x, o, 0, max))", x[:, 0], offsets)
            assert_array_equal(found[0], np.sort(ids))
            assert_array_equal(found[1], [part.max(initial=0) for part in np.split(x[:, 0], offsets[1:-1])])
            for values in [x, x[:, 0]]:
                self.fails("out of bounds", device, "(x, s) => segment_sum(x, s, 6)", values, ids)
            self.fails("never fall", device, "o => segment_ids(o)", np.array([0, 3, 2]))

    def test_scans(self) -> None:
        ids, x = np.cumsum(DRAW.random(3000) < 0.01) % 3, DRAW.integers(-9, 9, 3000)
        parts = np.split(x, np.flatnonzero(np.diff(ids)) + 1)
        for device in {*EVERY_CASE, *CHOSEN_CASES}:
            sums, peaks = self.call(device, "(x, s) => (segment_cumsum(x, s), segment_scan(x, s, 2, max))", x, ids)
            assert_array_equal(sums, np.concatenate([np.cumsum(part) for part in parts]))
            assert_array_equal(peaks, np.concatenate([np.maximum.accumulate(np.maximum(part, 2)) for part in parts]))

    def test_unique(self) -> None:
        for device in EVERY_CASE:
            for x in [DRAW.integers(0, 9, (5, 6)), np.array([np.nan, 0, 2, -0.0, np.nan, 2]), np.zeros(0)]:
                found = self.call(device, "x => (unique(x), unique_inverse(x).1, unique_counts(x).1)", x)
                for ours, theirs in zip(found, np.unique(x, return_inverse=True, return_counts=True), strict=True):
                    assert_array_equal(ours.ravel(), theirs.ravel())
            x = DRAW.integers(0, 3, (20, 2))
            found = self.call(device, "x => unique(tabulate(20, i => (x[i, 0], x[i, 1])))", x)
            assert_array_equal(np.transpose(found), np.unique(x, axis=0))

    def test_neighbours(self) -> None:
        far = drawn((120, 3)) + 1e6 * (np.arange(120) < 9)[:, None]
        far[-1, 0] = np.nan
        lattice = np.indices((9, 9)).reshape(2, -1).T * 0.25
        cases = [(drawn((200, 3)), 0.7, 0), (far, 0.7, 0), (lattice, 0.26, 0), (drawn((30, 1)), 9, 0), (far[:0], 1, 0)]
        cases += [(drawn((150, 2)) * 3, 0.5, 4), (drawn((90, 3)), 1, 2), (drawn((40, 3)), 0.2, 1.5)]
        for device, (points, radius, box) in [(d, c) for d in EVERY_CASE for c in cases] + [("cpu", cases[0])]:
            with self.subTest(f"{points.shape} in {box} on {device}"):
                function = f"(p, radius) => survey(cell_grid(p, radius{f', {box}' if box else ''}), p)"
                counts, places, offsets = self.call(device, function, points, float(radius))
                gaps = points[None] - points[:, None]
                gaps -= box * np.round(gaps / box) if box else 0
                near = (gaps**2).sum(2) < radius**2
                assert_array_equal(counts, near.sum(1))
                assert_array_equal(places, near @ np.arange(len(points)))
                np.testing.assert_allclose(offsets, np.where(near[..., None], gaps, 0).sum(1), atol=1e-9)
        self.fails("twice as wide", "ref", "p => cell_grid(p, 1, 1.5).0", drawn((3, 2)))
        self.fails("1 to 3", "ref", "p => cell_grid(p, 1).0", drawn((3, 4)))


if __name__ == "__main__":
    unittest.main()
