"""Runs the CPU's forms for large arrays, which are too large for the reference, against NumPy and zlib."""

import tempfile
import unittest
import zlib
from pathlib import Path

import hone
import numpy as np

SOURCE = """
fn find(x: i32[m], at: i32[n], wanted: i32) -> i64 {
  for i in 0..n { if x[at[i]] == wanted { return i; } }
  return -1;
}
fn largest(x: f32[n]) -> (f32, i64) {
  var (most, at) = (x[0], 0);
  for i in 1..n { if most >= x[i] { continue; } most = x[i]; at = i; }
  return (most, at);
}
fn crc32(data: u8[n]) -> u32 {
  var crc: u32 = 0xffffffff;
  for i in 0..n {
    crc ^= u32(data[i]);
    for bit in 0..8 { crc = crc & 1 != 0 ? (crc >> 1) ^ 0xedb88320 : crc >> 1; }
  }
  return ~crc;
}
fn there_and_back(a: f64[n, m], x: f64[m]) -> (f64[n], f64[m]) {
  let rows = abs(a @ x) + 1;
  return (rows, transpose(a) @ rows);
}
fn margins(a: f64[n, m]) -> (f64[m], f64[n]) { return (maximum(a, axis=0), sum(a, axis=1)); }
"""


class LargeLoops(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = Path(folder.name) / "large.hone"
        path.write_text(SOURCE)
        self.program = hone.load(path, "cpu")
        self.chance = np.random.default_rng(0)

    def test_a_search_stops_where_the_loop_would(self) -> None:
        n, x = 1_000_003, np.array([0, 7], np.int32)
        for hit in (0, 5, 6552, 6553, 70_001, n - 2):
            at = np.zeros(n, np.int32)
            at[hit], at[hit + 1 :] = 1, 9
            self.assertEqual(self.program.find(x, at, 7), hit)
            at[hit], at[hit + 1] = 5, 1
            with self.assertRaisesRegex(Exception, "index 5 is out of bounds"):
                self.program.find(x, at, 7)
        self.assertEqual(self.program.find(x, np.zeros(n, np.int32), 7), -1)

    def test_an_extreme_forgets_what_came_before_a_nan(self) -> None:
        x = self.chance.integers(0, 500, 5000).astype(np.float32)
        self.assertEqual(self.program.largest(x), (x.max(), x.argmax()))
        x[7], x[4000] = 900, np.nan
        self.assertEqual(self.program.largest(x), (x[4001:].max(), 4001 + x[4001:].argmax()))

    def test_a_crc_by_tables(self) -> None:
        data = self.chance.integers(0, 256, 3000).astype(np.uint8)
        self.assertEqual(self.program.crc32(data), zlib.crc32(data.tobytes()))

    def test_a_matrix_that_is_read_both_ways(self) -> None:
        for n, m in ((20_003, 130), (4096, 700)):
            a, x = (self.chance.integers(-9, 10, shape).astype(float) for shape in ((n, m), m))
            a[-1, 3] = 50
            rows = np.abs(a @ x) + 1
            np.testing.assert_array_equal(np.concatenate(self.program.there_and_back(a, x)), [*rows, *(a.T @ rows)])
            np.testing.assert_array_equal(np.concatenate(self.program.margins(a)), [*a.max(axis=0), *a.sum(axis=1)])


if __name__ == "__main__":
    unittest.main()
