"""What a run-time error tells, `--trap-nan`, `--set`, and complex numbers and small vectors in files."""

import os
import unittest

import numpy as np
from support.command import SLOW, CommandTest

DEVICES = os.environ.get("HONE_TEST_DEVICES", "ref cpu opencl" if SLOW else "ref cpu").split()

NESTED = """fn at(x: f32[n], i: i64) -> f32 { return x[i]; }
fn later(x: f32[n], i: i64, t: i64) -> f32 { return at(x, i + t * i64(i == 2)); }
fn main(var x: f32[n], steps: i64) -> f32[n] {
  for t in 0..steps { x = tabulate(n, i => later(x, i, t)); }
  return x;
}
"""

SETTINGS = """const N = 2;
const RATE =
  0.5;
const TWICE: i32 = 2 * N;
fn main() -> (i64[N], f32, i32) { assert(N < 9); return (iota(N), 1 / RATE, TWICE); }
"""


class Debugging(CommandTest):
    def test_an_error_names_its_calls_element_and_turn(self) -> None:
        self.write("{a}.hone", NESTED)
        for device in DEVICES:
            error = self.hone("run", "{a}.hone", "[1,2,3,4,5]", "9", "--device", device, status=1).stderr
            self.assertEqual(error.splitlines()[0], "{a}.hone:1:42: error: index 5 is out of bounds for size 5", device)
            self.assertEqual(
                error.splitlines()[3:],
                [
                    "  at element [2]",
                    "  in the turn with t = 3",
                    "  in `at`, called at {a}.hone:2:53",
                    "  in `later`, called at {a}.hone:4:44",
                ],
                device,
            )

    def test_trap_nan(self) -> None:
        for device in DEVICES:
            for function, argument, message in [
                ("x => log(x + 1) * 2", "[1.0,-1.5,3]", "1:6: error: `log` makes a NaN or an infinity from -0.5"),
                ("x => 3 / x", "[1.0,0]", "`/` makes a NaN or an infinity from 3 and 0\n"),
                ("x => f32(x)", "[1e300]", "from 1e"),
                ("x => asin(x)", "[0.5,2]", "`asin` makes a NaN or an infinity from 2\n"),
                ("x => sum(x)", "[1e308,1e308]", "from finite terms"),
            ]:
                self.refused(message, "run", "-e", function, argument, "--trap-nan", "--device", device, status=1)
            # What was not finite before is no news, and neither is a branch that is not taken.
            passes = "x => map(x, v => v < 0 ? 0 : sqrt(v) + 1)"
            done = self.hone("run", "-e", passes, "[-1.0,4,Infinity,NaN]", "--trap-nan", "--device", device)
            self.assertEqual(done.stdout, "[0,3,Infinity,NaN]\n")

    def test_a_check_and_a_build_see_settings(self) -> None:
        self.write("at.hone", "const AT = 1;\nfn at(x: f32[4]) -> f32 { return x[AT] * 77; }")
        self.write("by.hone", "const BY = 1;\nfn by_(x: i32) -> i32 { return x * BY; }")
        self.hone("build", "by.hone", "-o", "out", "--set", "BY=98765")
        self.assertIn("98765", (self.folder / "out" / "by.c").read_text())
        self.hone("check", "at.hone", "--set", "AT=3")
        self.assertIn("refuted", self.hone("check", "at.hone", "--set", "AT=4", status=1).stdout)

    def test_setting_consts(self) -> None:
        self.write("a.hone", SETTINGS)
        self.assertEqual(self.hone("run", "a.hone", "--set", "N=1 + 2", "--set=RATE=4").stdout, "[0,1,2]\n0.25\n6\n")
        self.refused("a.hone:5:", "run", "a.hone", "--set", "RATE=1", "--set", "N=9", status=1)
        self.refused("no const `M`", "run", "a.hone", "--set", "M=1")
        self.refused("expected the end", "run", "a.hone", "--set", "N=1; const M = 2")
        self.refused("as in --set N=128", "run", "a.hone", "--set", "N")

    def test_small_vectors_in_json(self) -> None:
        self.write("a.hone", "struct P { at: f32[2] } fn main(var p: P[n]) -> P[n] { p.at *= [1, 2]; return p; }")
        self.assertEqual(self.hone("run", "a.hone", '[{"at":[1,2]}]').stdout, '[{"at":[1,4]}]\n')

    def test_complex_files(self) -> None:
        z = np.arange(6).reshape(2, 3) * (1 - 2j)
        for array in [z, z.astype(">c8"), np.asfortranarray(z), np.array(3j), z[:0]]:
            np.save(self.folder / "z.npy", array)
            self.hone("run", "-e", "z => conj(z) * 2", "z.npy", "-o", "w.npy")
            found = np.load(self.folder / "w.npy")
            np.testing.assert_array_equal(found, array.conj() * 2, strict=array.dtype.isnative)
        np.savez(self.folder / "z.npz", z=z)
        self.assertEqual(self.value("(z: c128[h, w]) => sum(z).im", "z.npz"), -30)

    def test_ten_thousand_updates(self) -> None:
        updates = "".join(f"x[{i}] = v + {i};\n" for i in range(10000))
        self.write("long.hone", f"fn main(v: i64) -> i64 {{ var x = fill(10000, v);\n{updates}return sum(x); }}")
        self.assertEqual(self.hone("run", "long.hone", "1", "--device", "cpu").stdout, "50005000\n")


if __name__ == "__main__":
    unittest.main()
