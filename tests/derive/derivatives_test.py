"""What users are promised of derivatives: values, refusals, memory, schedules, and the checking of rules."""

import json
import os
import subprocess
import unittest

import numpy as np
from support.command import HONE, ROOT
from support.derivatives import NAMED
from support.library import LibraryTest, drawn

KERNEL = """kernel k(y: mut f32[n]) { y[global.x] *= 2; }
fn g(var y: f32[n]) -> f32 {
  launch k(y) over(n);
  return sum(y);
}
"""
REFUSED = [
    (KERNEL + "fn f(x: f32[n]) -> f32[n] { return grad(g)(x); }", 3, "the kernel `k` has no derivative"),
    (KERNEL + "fn f(x: f32[n]) -> f32 { return jvp(g, x, x).1; }", 3, "the kernel `k` has no derivative"),
    ("fn f(x: f32) -> f32 { return grad(v =>\nfrom_bits(to_bits(v) >> 1))(x); }", 2, "made of a variable's bits"),
    ("fn f(k: i64) -> i64 { return grad(v => f32(v))(k); }", 1, "`grad` needs a float"),
    ("fn f(x: f32[n]) -> f32[n] { return grad(v => v * v)(x); }", 1, "gives one float"),
    ("fn f(x: f32) -> f32 { return grad((a, b) => a * b)(x, x); }", 1, "pass a tuple"),
    ("fn f(x: f32) -> f32 { return grad(x)(x); }", 1, "must be a function"),
    ("fn f(x: f32[n]) -> f32 { return jvp(sum, x, 1.0).1; }", 1, "the tangent of `jvp`"),
    ("fn f(x: f32) -> f32 vjp nowhere { return x; }", 1, "unknown function `nowhere`"),
    ("fn f(x: f32) -> f32 jvp d { return x; }\nfn d(x: f32) -> f32 { return x; }", 1, "that makes 3, not 1"),
    ("fn f(x: f32) -> f32 vjp d { return x; }\nfn d(x: f32, y: f32, dy: f32) -> f64 { return 1; }", 1, "the rule `d`"),
]

LOOPS = """
fn damped(x: f64[n], steps: i64) -> f64[n] {
  return grad(v => { var u = v; for t in 0..steps { u = u - u * u / f64(steps); } return sum(u); })(x);
}
fn damped_forward(x: f64[n], steps: i64) -> f64[n] {
  return jvp(v => { var u = v; for t in 0..steps { u = u - u * u / f64(steps); } return u; }, x, fill(n, 1)).1;
}
fn in_threads(x: f64[n], steps: i64) -> (f64[n], f64[n]) {
  let f = v => map(v, e => { var y = e; for t in 0..steps { y -= y * y / 100; } return y; });
  return (vjp(f, x, x).1, jvp(f, x, x).1);
}
fn linear(x: f32[h, w], steps: i64) -> f32[h, w] {
  return grad(v => {
    var u = v;
    for t in 0..steps { u[1..h - 1, 1..w - 1] = (u[2.., 1..w - 1] + u[..h - 2, 1..w - 1] + u[1..h - 1, 2..]) / 3; }
    return sum(u * u);
  })(x);
}
fn periodic(x: f32[h, w]) -> f32[h, w] {
  let sideways = v => tabulate(h, w, (i, j) => v[i, min(j + 1, w - 1)] * v[i, (j + w - 1) % w]);
  return grad(v => sum(sin(roll(v, 1, axis=0) + sideways(v))))(x);
}
fn recurrence(x: f64[n]) -> f64[n] {
  return grad(v => { var y = v; for i in 1..n { y[i] = sin(y[i - 1] * y[i]) + y[i / 2]; } return y[n - 1]; })(x);
}
fn noisy(x: f64, steps: i64) -> f64 {
  return grad(v => { var y = v; for t in 0..steps { print("turn", t); y = sin(y); } return y; })(x);
}
"""

RULES = """
// check: scaled vjp proved
fn scaled<T>(x: T[n], k: T) -> T[n] vjp scaled_cotangents { return k * x; }
fn scaled_cotangents<T>(x: T[n], k: T, y: T[n], dy: T[n]) -> (T[n], T) { return (k * dy, dot(x, dy)); }
// check: squares jvp refuted
// check: squares vjp proved
fn squares(x: f32[n]) -> f32[n] jvp wrong vjp right { return x * x; }
fn wrong(x: f32[n], y: f32[n], dx: f32[n]) -> f32[n] { return 2 * y * dx; }
fn right(x: f32[n], y: f32[n], dy: f32[n]) -> f32[n] { return 2 * x * dy; }
"""


class DerivativesTest(LibraryTest):
    source = LOOPS

    def test_examples(self) -> None:
        for device in NAMED or ["ref"]:
            self.hone("test", str(ROOT / "tests/derive/examples.hone"), "--device", device)

    def test_refusals_name_their_line(self) -> None:
        for source, line, cause in REFUSED:
            with self.subTest(source):
                message = self.hone("run", self.write("bad.hone", source), "f", "1", status=2).stderr
                self.assertIn(f"bad.hone:{line}:", message)
                self.assertIn(cause, message)

    def test_a_function_prints_once(self) -> None:
        done = self.hone(*self.words("ref", "noisy", (1, 20)))
        self.assertEqual((done.stdout + done.stderr).count("turn"), 20)

    def megabytes(self, function: str, *arguments: object) -> float:
        """The most memory that a run holds, once its kernels are compiled."""
        words = [*self.words("cpu", function, arguments), "-o", "out.npy"]
        self.hone(*words)
        child = subprocess.Popen([HONE, *words], cwd=self.folder, env=self.environment)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(child.returncode, 0)
        return usage.ru_maxrss / (1 << 20 if os.uname().sysname == "Darwin" else 1 << 10)

    def test_a_long_loop_is_checkpointed(self) -> None:
        x = np.linspace(0, 1, 1 << 15)
        # All its states would take 1,000 MB.
        self.assertLess(self.megabytes("damped", x, 4001) - self.megabytes("damped", x, 1), 250)
        self.assert_near(self.call("cpu", "damped", x, 4001), self.call("cpu", "damped_forward", x, 4001), 1000)

    def test_so_is_a_loop_in_each_thread(self) -> None:
        self.assert_near(*self.call("cpu", "in_threads", np.linspace(0, 1, 70_000), 301), 100)

    def test_a_recurrence_saves_what_it_reads(self) -> None:
        self.assertEqual(self.call("ref", "recurrence", drawn(100_000)).shape, (100_000,))

    def schedules(self, function: str, *sizes: str) -> list[str]:
        plan = self.hone("explain", self.write("loops.hone", LOOPS), function, "--device", "cuda", "--json", *sizes)
        return [step["schedule"] for step in json.loads(plan.stdout)["steps"] if step["kind"] == "kernel"]

    def test_the_adjoint_of_a_stencil_is_a_stencil(self) -> None:
        self.assertEqual(set(self.schedules("periodic")), {"map"})
        self.assertEqual(self.schedules("linear", "steps=1000").count("stencil") % 2, 0)
        self.assertIn("stencil", self.schedules("linear", "steps=1000"))

    def test_the_segments_of_a_large_loop_have_no_form_for_one_thread(self) -> None:
        self.assertNotIn("serial", self.schedules("damped", "n=4000000", "steps=1000"))

    def test_nothing_is_saved_for_a_linear_step(self) -> None:
        self.assertNotIn("empty", self.hone("emit", self.write("loops.hone", LOOPS), "linear", "--target", "ir").stdout)

    def test_the_example_recovers_a_medium(self) -> None:
        example = str(ROOT / "examples/inversion.hone")
        self.assertLess(float(self.hone("run", example, "error_left", "40", "30", "--device", "cpu").stdout), 0.25)

    def test_rules_are_checked(self) -> None:
        if "has no prover" in subprocess.run([HONE, "check", "none"], capture_output=True, text=True).stderr:
            self.skipTest("this build has no prover")
        self.assertIn("3 passed", self.hone("test", self.write("rules.hone", RULES)).stdout)
        self.assertIn(
            "but the derivative of `squares` gives", self.hone("check", "rules.hone", "squares", status=1).stdout
        )


if __name__ == "__main__":
    unittest.main()
