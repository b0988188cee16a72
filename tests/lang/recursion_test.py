"""Recursion whose depth follows from a call's sizes and integers."""

import json
import unittest

import numpy as np
from support.command import CommandTest

PROGRAM = """
fn haar(x: f64[n]) -> f64[n] {
  if n <= 1 { return x; }
  return concat(haar(x[.. by 2] + x[1.. by 2]), x[.. by 2] - x[1.. by 2]);
}
fn repeated(x: f64[n], times: i64) -> f64[n] { var y = x; for t in 0..times { y = haar(y); } return y; }
fn visits(level: i64) -> i64 { return level == 0 ? 1 : visits(level - 1) + visits(level - 1) + 1; }
fn shrinking(x: f64[n]) -> f64[_] { var y = x; for t in 0..2 { y = haar(y)[..len(y) / 2]; } return y; }
fn halvings(x: f32) -> i64 { return x <= 1 ? 0 : 1 + halvings(x / 2); }
// test: haar [1,2] -> [3,-1]
// test: haar [1,2,3,4] -> [10,-4,-1,-1]
// test: haar [5,2] -> [7,3]
// test: visits 2 -> 7
// test: visits 4 -> 31
"""


def haar(x):
    return x if len(x) <= 1 else np.concatenate([haar(x[::2] + x[1::2]), x[::2] - x[1::2]])


class Recursion(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("r.hone", PROGRAM)

    def test_one_context_serves_each_depth(self):
        self.assertIn("5 passed", self.hone("test", "r.hone").stdout)

    def test_sizes_pass_through_a_loop(self):
        x = np.arange(32.0) ** 2
        for device in ("ref", "cpu"):
            done = self.hone("run", "r.hone", "repeated", json.dumps(x.tolist()), "2", "--device", device)
            self.assertEqual(json.loads(done.stdout), haar(haar(x)).tolist())

    def test_explain_takes_the_depth_from_its_sizes(self):
        counts = [
            self.hone("explain", "r.hone", "haar", f"n={n}", "--device", "cpu").stdout.count("kernel ")
            for n in (4, 4096)
        ]
        self.assertLess(*counts)

    def test_a_depth_that_varies_in_a_loop_is_an_error(self):
        self.refused("the depth of this recursion has changed", "run", "r.hone", "shrinking", "[1,2,3,4]", status=1)

    def test_a_depth_that_follows_the_data_is_refused(self):
        self.refused("`halvings` calls itself more than 200 deep", "run", "r.hone", "halvings", "3")


if __name__ == "__main__":
    unittest.main()
