"""Metal without a Mac: the emitted source, and the device on the stand-in in tests/device/metal."""

import re
import subprocess
import unittest

from support.command import BUILD, ROOT, SLOW, CommandTest

MOCK = BUILD / "libmock_metal.so"
REFUSAL = "[Mm]etal has no (f64|64-bit atomics)"

PROGRAM = """
fn counts(x: i32[n]) -> i64[4] { return histogram(x, 4); }
fn halved(x: f64[n]) -> f64[n] { return x / 2; }
kernel add(total: mut i64[1], step: i64) { atomic_add(total[0], step); }
fn carried(step: i64) -> i64[1] {
  var total = fill(1, 0);
  launch add(total, step) over(100);
  return total;
}
kernel draw(next: mut i64[1], out: mut i64[n]) { out[global.x] = atomic_add(next[0], 1); }
fn tickets(n: i64) -> i64[n] {
  var next = fill(1, 0);
  var out = fill(n, 0);
  launch draw(next, out) over(n);
  return out;
}
"""


class SourceTest(CommandTest):
    def test_kernels_are_emitted_or_refused_by_name(self) -> None:
        program = self.write("program.hone", PROGRAM)
        self.assertIn("kernel void", self.hone("emit", program, "counts", "--target", "metal").stdout)
        self.refused("Metal has no f64", "emit", program, "halved", "--target", "metal")
        self.refused("Metal has no 64-bit atomics", "emit", program, "tickets", "--target", "metal")

    def test_the_list_of_devices_says_that_it_is_untried(self) -> None:
        self.assertRegex(self.hone("devices").stdout, "metal.*not been run on Apple hardware")


@unittest.skipUnless(SLOW and MOCK.exists(), "it needs clang and HONE_SLOW=1, and a build without sanitizers")
class StandInTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment.update(LD_PRELOAD=str(MOCK), HONE_DEVICE="metal")

    def test_cases_pass_or_are_refused_by_name(self) -> None:
        files = [*ROOT.glob("tests/cases/run/*.hone"), *ROOT.glob("tests/cases/errors/*.hone")]
        said = self.hone("test", *map(str, files), status=1, stderr=subprocess.STDOUT, timeout=600).stdout
        self.assertRegex(said, rf"\n\d\d\d passed, {len(re.findall(REFUSAL, said))} failed\n", said)

    def test_a_sum_carries_between_its_halves(self) -> None:
        program = self.write("program.hone", PROGRAM)
        for step in [3000000000, -7]:
            self.assertEqual(self.hone("run", program, "carried", str(step)).stdout, f"[{100 * step}]\n")

    def test_a_profile_has_the_kernels(self) -> None:
        self.hone("run", self.write("program.hone", PROGRAM), "counts", "[1,2]", "--profile", "times.csv")
        self.assertIn("kernel/counts", (self.folder / "times.csv").read_text())


if __name__ == "__main__":
    unittest.main()
