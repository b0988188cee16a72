"""`hone explain`, `hone emit --after`, `// plan:` and a profile's warnings."""

import json
import unittest

from support.command import CommandTest

PROGRAM = """fn gram(a: f32[n, k]) -> f32[n, n] {
  var g = fill(n, n, 0.0);
  for i in 0..n { for j in 0..n { for p in 0..k { g[i, j] += a[i, p] * a[j, p]; } } }
  return g;
}
fn smooth(x: f32[n]) -> f32[n] {
  var y = x;
  for i in 1..n { y[i] = sqrt(y[i - 1] + y[i]); }
  return y;
}
fn gather(x: f32[n], at: i64[m]) -> f32[m] { return map(at, i => x[i]); }
fn rotate(x: f32[n]) -> f32[n] {
  var y = x;
  for i in 0..n { y = tabulate(n, j => y[(j + i) % n] * 0.5); }
  return y;
}
fn lagging(x: f32[n]) -> f32[n] {
  var (y, old) = (x, x);
  for i in 0..n { let seen = old[i]; old = y; y[i] = seen + y[i / 2]; }
  return y + old;
}
fn double<T>(x: T[n]) -> T[n] { return x + x; }
fn one_row(a: f32[n, n]) -> f32[n, n] {
  var b = a + 1;
  b[n / 2] = b[n / 2] * 2;
  return b;
}
"""


class Explain(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("p.hone", PROGRAM)

    def explained(self, *words):
        return json.loads(self.hone("explain", "p.hone", *words, "--json").stdout)

    def test_names_the_schedule_and_its_lines_without_the_device(self) -> None:
        for device in ["cuda", "vulkan", "metal"]:
            (kernel,) = self.explained("gram", "--device", device)["steps"]
            self.assertEqual(kernel["schedule"], "tiles")
            self.assertIn("parallel over n x n", kernel["text"])
            self.assertIn(3, [source["line"] for source in kernel["sources"]])
            self.assertEqual(kernel["checks"], [])

    def test_sizes_choose_the_schedule(self) -> None:
        for sizes in [["n=3", "k=2"], ["random:f32[3,2]"]]:
            found = self.explained("gram", *sizes, "--device", "cuda")
            self.assertEqual(found["sizes"], {"n": 3, "k": 2})
            self.assertNotIn("tiles", [step.get("schedule") for step in found["steps"]])
            self.assertIn("too small", found["notes"][0]["text"])

    def test_says_why_a_loop_is_slow(self) -> None:
        shown = self.hone("explain", "p.hone", "smooth", "--device", "cpu").stdout
        self.assertIn("note: p.hone:8: this loop stays sequential: each turn needs a value from the one before", shown)
        self.assertIn("slow: p.hone:8: this loop runs in one thread", shown)
        self.assertIn("for each element", self.hone("explain", "p.hone", "rotate", "--device", "cuda").stdout)
        self.assertIn("copies a whole array", self.hone("explain", "p.hone", "lagging", "--device", "cpu").stdout)

    def test_lists_the_checks_that_remain(self) -> None:
        (kernel,) = self.explained("gather", "--device", "cpu")["steps"]
        self.assertEqual([(check["line"], check["text"]) for check in kernel["checks"]], [(11, "an index")])

    def test_a_generic_function_takes_its_types_from_arguments(self) -> None:
        self.assertIn("parallel over 3", self.hone("explain", "p.hone", "double", "[1,2,3]", "--device", "cpu").stdout)
        self.assertIn("fixed type", self.hone("explain", "p.hone", "double", "--device", "cpu", status=2).stderr)

    def test_wrong_calls(self) -> None:
        for words, message in [
            (["q=3", "--device", "cpu"], "no size or integer parameter named `q`"),
            (["n=many", "--device", "cpu"], "is no size"),
            (["--device", "ref"], "no device to explain"),
        ]:
            self.assertIn(message, self.hone("explain", "p.hone", "gram", *words, status=2).stderr)

    def test_emit_after_a_pass(self) -> None:
        after = {
            name: self.hone("emit", "p.hone", "gram", "--after", name).stdout for name in ["simplify", "fuse", "host"]
        }
        self.assertNotIn("reduce", after["simplify"])
        self.assertIn("reduce", after["fuse"])
        self.assertIn("[tiles]", after["host"])
        self.assertIn(" simplify, checks, ", self.hone("emit", "p.hone", "gram", "--after", "x", status=2).stderr)

    def test_a_plan_that_is_not_met_fails(self) -> None:
        self.hone("test", self.write("t.hone", PROGRAM + "// plan: gram cuda -> tiles"))
        self.assertIn(
            "got tiles", self.hone("test", self.write("t.hone", PROGRAM + "// plan: gram cuda -> map"), status=1).stderr
        )

    def summary(self, entry, argument):
        words = ["run", "p.hone", entry, argument, "--device", "cpu", "-o", "out.npy", "--profile", "run.csv"]
        return self.hone(*words).stderr

    def test_a_profile_points_out_slow_kernels(self) -> None:
        self.assertRegex(self.summary("smooth", "random:f32[100]"), r"Slow: .*p.hone:8.* runs in one thread")
        self.assertRegex(self.summary("rotate", "random:f32[3000]"), "Slow: .* is launched 3000 times")
        self.assertIn("copies an array in each turn", self.summary("lagging", "random:f32[100]"))
        self.assertNotIn("Slow", self.summary("gram", "random:f32[8,8]"))

    def test_a_row_update_counts_only_its_row(self) -> None:
        self.summary("one_row", "random:f32[500,500]")
        rows = [line.split(",") for line in (self.folder / "run.csv").read_text().splitlines() if ",kernel/" in line]
        self.assertLessEqual(int(rows[-1][4]), 3 * 500 * 4)


if __name__ == "__main__":
    unittest.main()
