"""`hone synth`: the sketches, the source that it writes, its other outcomes, and the commands that take a sketch."""

import importlib.resources
import importlib.util
import json
import re
import shutil
import subprocess
import sys
import time
import unittest

from support.c_programs import ProgramTest
from support.command import HONE, ROOT, SLOW

SKETCHES = ROOT / "tests/cases/sketch"
LONG = {"average", "bit_count32", "passes", "wide_stencil"}
# Sanitizers and a busy machine must not make a search undecided.
PATIENCE = ["--timeout", "110"]
NINE = "fn nine(x: i32) -> i32 { return 9 * x; }\nfn f(x: i32) -> i32 implements nine { return (x << ??) + x; }\n"


class SynthTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["HONE_CACHE"] = str(self.folder / "cache")

    def filled(self, source: str) -> str:
        self.hone("synth", self.write("a.hone", source), "-o", "filled.hone", *PATIENCE)
        return (self.folder / "filled.hone").read_bytes().decode()

    def fills(self, marked: str) -> None:
        """Each «hole→answer» is the hole in the sketch, and the answer in what is written."""
        sketch, wanted = (re.sub("«(.*?)→(.*?)»", part, marked, flags=re.DOTALL) for part in (r"\1", r"\2"))
        self.assertEqual(self.filled(sketch), wanted)


class Sketches(SynthTest):
    def test_completed_sketches_meet_their_expectations(self) -> None:
        for path in sorted(SKETCHES.glob("*.hone")):
            if path.stem == "impossible" or (path.stem in LONG and not SLOW):
                continue
            with self.subTest(path.stem):
                report = self.hone("synth", str(path), "-o", path.name, *PATIENCE).stdout
                self.assertRegex(report, "\n  (proved|bounded) ")
                source = (self.folder / path.name).read_text()
                self.assertNotRegex(re.sub("//.*", "", source), r"\?\?|\b(hole|choose|generator)\b")
                if path.stem == "time_blocked":
                    bounds = ["s, s, m + -s,", "s, s - 4, s,", "s, m + -s, m + (4 - s),"]
                    self.assertEqual([part for part in bounds if part not in source], [])
                if path.stem == "divide_by_48":
                    self.assertIn("let places = 29;", source)
                self.assertEqual(re.findall("//.*", source), re.findall("//.*", path.read_text()))
                if SLOW:
                    self.hone("check", path.name, *PATIENCE)
                self.assertRegex(self.hone("test", path.name).stdout, r"^[1-9]\d* passed, 0 failed\n$")

    def test_a_helper_answers_to_its_caller(self) -> None:
        source = """
            fn at(x: f32[n], i: i64) -> f32 { return x[i]; }
            fn last(x: f32[n]) -> f32 requires n > 0 { return x[n - 1]; }
            fn main(x: f32[n]) -> f32 requires n > 0 implements last { return at(x, n - ??); }"""
        filled = self.filled(source)
        self.assertIn("the helper `at` fails `bounds`", self.hone("check", "filled.hone").stderr)
        self.assertIn("refuted  bounds", self.hone("check", "filled.hone", "at", status=1).stdout)
        wrong = self.write("wrong.hone", filled.replace("at(x, n - 1)", "at(x, n)"))
        self.assertIn("main\n  refuted  bounds", self.hone("check", wrong, status=1).stdout)

    def test_each_stencil_gets_its_least_offset(self) -> None:
        source = self.filled((SKETCHES / "offset.hone").read_text())
        self.assertEqual(re.findall(r"let offset = (\d+)", source), ["1", "9"])

    def test_the_same_source_gives_the_same_answer(self) -> None:
        source = (SKETCHES / "sorting_network.hone").read_text()
        self.assertEqual(self.filled(source), self.filled(source))

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_variants_of_the_time_blocked_stencil(self) -> None:
        source = (SKETCHES / "time_blocked.hone").read_text()
        mean = "(next[s - 1, x - 1] + next[s - 1, x + 1]) / 2"
        for old, new in [
            ("f64", "i32"),
            ("BLOCK = 4", "BLOCK = 3"),
            (mean, "0.5 * next[s - 1, x + 1] + 0.5 * next[s - 1, x - 1]"),
        ]:
            with self.subTest(new):
                self.assertIn(old, source)
                self.assertNotIn("edge(", self.filled(source.replace(old, new)))
        narrow = source.replace("hole(-5..6) + hole(-1..2)", "hole(-2..3) + hole(0..2)")
        self.refused("no solution", "synth", self.write("a.hone", narrow), *PATIENCE, status=1)


@unittest.skipUnless(importlib.util.find_spec("z3"), "the package z3-solver is not installed")
@unittest.skipIf(sys.platform != "linux", "it asks `ldd` which Z3 is loaded")
class AnotherZ3(SynthTest):
    """The other tests have the Z3 that Hone was built with, and these PyPI's."""

    def setUp(self) -> None:
        super().setUp()
        name, _ = self.loaded_z3()
        (self.folder / name).symlink_to(str(importlib.resources.files("z3") / "lib/libz3.so"))
        self.environment["LD_LIBRARY_PATH"] = f"{self.folder}:{self.environment.get('LD_LIBRARY_PATH', self.folder)}"
        self.assertEqual(self.loaded_z3(), (name, str(self.folder / name)))

    def loaded_z3(self) -> tuple[str, str]:
        listed = subprocess.run(["ldd", HONE], env=self.environment, capture_output=True, text=True, check=True).stdout
        name, path = re.findall(r"(libz3\S*) => (.+) \(0x", listed)[0]
        return name, path

    def test_sketches_are_solved(self) -> None:
        for path in sorted(SKETCHES.glob("*.hone")):
            if SLOW or path.stem in {"tree_sum", "conjugate_gradient", "impossible"}:
                with self.subTest(path.stem):
                    self.hone("test", str(path), "--device", "ref")

    def test_verdicts_are_the_same(self) -> None:
        for name in [
            "kernels/permutations",
            "language/special_values",
            *(["kernels/stencils", "language/safety"] * SLOW),
        ]:
            with self.subTest(name):
                self.hone("test", str(ROOT / f"tests/check/{name}.hone"), "--device", "ref")


class Holes(SynthTest):
    def test_a_hole_that_only_one_input_decides(self) -> None:
        self.fills(
            "fn g(x: i64) -> i64 { return x == 123456789 ? 7 : x; }\n"
            "fn f(x: i64) -> i64 implements g { return x == «hole(0..1000000000)→123456789» ? «??→7» : x; }\n"
        )

    def test_choices_among_functions(self) -> None:
        self.fills(
            "fn g(x: u8[n]) -> u8 requires n > 0 { return minimum(x); }\n"
            "fn f(x: u8[n]) -> u8 requires n > 0 implements g {\n"
            "  return reduce(x, «choose(0, 300, 255)→255», «choose((a, b) => a + b, min, max)→min»);\n"
            "}\n"
        )

    def test_sizes_of_slices(self) -> None:
        self.fills(
            "fn g(x: f32[n]) -> f32[_] requires n >= 4 { return tabulate(n - 3, i => x[i + 3] - x[i + 1]); }\n"
            "fn f(x: f32[n]) -> f32[_] requires n >= 4 implements g {\n"
            "  return x[«??→3»..n - «??→0»] - x[«??→1»..n - «??→2»];\n"
            "}\n"
        )

    def test_candidates_that_never_end_are_passed_over(self) -> None:
        self.fills(
            "fn g(x: u8) -> u8 { return popcount(x); }\n"
            "fn f(x: u8) -> u8 implements g {\n"
            "  var (v, c) = (x, u8(0));\n"
            "  while v != 0 { v &= v - «??→1»; c += «??→1»; }\n"
            "  return c;\n"
            "}\n"
        )

    def test_a_kernel_must_not_race(self) -> None:
        self.fills(
            "kernel k(y: mut i32[n]) { y[global.x * «hole(0..4)→2»] = 1; y[global.x * 2 + «hole(1..3)→1»] = 1; }\n"
            "fn f(x: i32[8]) -> i32[8] { var y = x; launch k(y) over(4); return y; }\n"
        )

    def test_costs_add_up_and_count_only_where_chosen(self) -> None:
        self.fills(
            "fn f() -> i64 {\n"
            "  let (a, b) = («??→0», «??→7»);\n"
            "  minimize(3 * a); minimize(2 * b);\n"
            "  assert(a + b == 7);\n"
            "  return a;\n"
            "}\n"
        )
        priced = "generator fn priced(v: i64, price: i64) -> i64 { minimize(price); return v; }\n"
        source = self.filled(priced + "fn f() -> i64 { return choose(priced(1, 5), priced(2, 3), priced(3, 4)); }")
        self.assertIn("return priced(2, 3);", source)

    def test_a_hole_is_one_unknown_unless_its_function_is_a_generator(self) -> None:
        sketch = "fn k() -> i64 { return ??; }\nfn f() -> i64 { assert(k() == 3 && k() == 4); return 0; }\n"
        self.refused("no solution", "synth", self.write("a.hone", sketch), status=1)
        self.assertIn("assert(3 == 3 && 4 == 4)", self.filled("generator " + sketch))

    def test_a_helper_may_rely_on_its_callers(self) -> None:
        self.fills(
            "fn at(x: f32[n], i: i64) -> f32 { return x[i + «hole(-3..3)→-2»]; }\n"
            "fn f(x: f32[n]) -> f32[n] { return tabulate(n, i => at(x, i + 2)); }\n"
        )

    def test_the_radius_of_a_library_stencil(self) -> None:
        self.fills(
            'import "std:stencil";\n'
            "fn f(u: f32[n]) -> f32[n] { let r = «??→3»; minimize(r);\n"
            "  return sequential(u, 2, r, at => at(-3) + at(2)); }"
        )

    def test_values_that_do_not_compile_or_do_not_matter(self) -> None:
        self.fills(
            "fn g(x: i8) -> i8 { return x + 5; }\n"
            "fn f(x: i8) -> i8 implements g { return x + 10 / «hole(0..8)→2»; }\n"
            "fn h(x: f32) -> f32 { return «x * hole(-100..1000000) + →»«hole(7..1000000)→7»; }\n"
        )

    def test_a_filling_serves_every_choice_of_a_tune(self) -> None:
        self.fills("const K = tune(5, 6);\nfn f() -> i64 { assert(«choose(5, K)→K» == K); return 0; }\n")

    def test_large_inputs_decide_too(self) -> None:
        self.assertIn("let passes = 3;", self.filled((SKETCHES / "passes.hone").read_text()))

    def test_special_values_decide_too(self) -> None:
        self.fills(
            "fn g(x: f32, m: bool) -> f32 { return m ? x : 0; }\n"
            "fn f(x: f32, m: bool) -> f32 implements g {\n"
            "  return «choose(f32(m) * x, select(m, x, 0))→select(m, x, 0)»;\n}\n"
        )

    def test_a_term_with_the_coefficient_zero_is_left_out(self) -> None:
        source = (
            "fn g(x: f32[3]) -> f32 { return x[2] - x[0]; }\n"
            "fn f(x: f32[3]) -> f32 implements g { return hole(-1..2) * x[0] + ?? * x[1] + ?? * x[2]; }\n"
        )
        self.assertNotIn("x[1]", self.filled(source))
        self.assertEqual(self.hone("run", "a.hone", "f", "[1,NaN,5]").stdout, "4\n")


class Source(SynthTest):
    def test_layout_and_precedence(self) -> None:
        self.fills(
            "/* ?? */ fn g(x: i32, y: i32) -> i32 { return (x + y) * 3 + 0xf0; }\r\n\r\n"
            "fn f(x: i32, y: i32) -> i32 implements g {\r\n"
            "\treturn   «choose(x - y, x + y)→(x + y)» * -«hole(-4..0)→(-3)» // choose(1, 2)\r\n"
            "\t\t+ «hole(0..0x100)→0xf0»;\r\n}"
        )

    def test_literals_keep_their_types(self) -> None:
        self.fills(
            "fn g(x: f64) -> f64 { return 3 * x; }\n"
            "«generator →»fn k() -> f64 { return «hole(3..5)→3»; }\n"
            "fn f(x: f64) -> f64 implements g {\n"
            "  let (a, b, c) = («choose(x, 1)→f64(1)», «choose(0.5, 0)→0.0», k());\n"
            "  return 4 * f64(a / 2) * f64(c / 2) * x + (f64((b + 1) / 2) - 0.5);\n"
            "}\n"
        )

    def test_a_generator_is_not_written_where_its_names_mean_something_else(self) -> None:
        self.fills(
            "const K = 2;\n"
            "«generator →»fn scaled(x: i64) -> i64 { return K * x + «??→1»; }\n"
            "fn g(x: i64) -> i64 { return 2 * x + 6; }\n"
            "fn f(x: i64) -> i64 implements g { let K = 5; return scaled(x) + K; }\n"
        )

    def test_generators_of_the_library(self) -> None:
        self.fills(
            'import "std:generators";\n'
            "fn g(a: i32, b: i32) -> i32 { return 3 * (a + 1) - b + 1; }\n"
            "fn f(a: i32, b: i32) -> i32 implements g { return «affine2(a, b, 8)→4 + 3 * a - b»; }\n"
        )
        median = "fn g(a: f32, b: f32, c: f32) -> f32 { return sort([a, b, c])[1]; }\n"
        open_one = "fn f(a: f32, b: f32, c: f32) -> f32 implements g { return arithmetic3(a, b, c); }\n"
        # `min` and `max` give NaN where `sort` puts it last.
        path = self.write("a.hone", 'import "std:generators";\n' + median + open_one)
        self.refused("wrong for NaN", "synth", path, "--timeout", "3", status=3)
        open_one = open_one.replace("implements", "requires a == a && b == b && c == c implements")
        self.write("b.hone", self.filled('import "std:generators";\n' + median + open_one))
        self.assertEqual(self.hone("run", "b.hone", "f", "7", "-1", "2").stdout, "2\n")

    def test_an_imported_generator_is_copied(self) -> None:
        self.write("lib.hone", "generator fn shifted(x: i32) -> i32 {\n  let by_ = ??;\n  return x << by_;\n}\n")
        self.fills(
            'import "lib.hone";\n'
            "fn g(x: i32) -> i32 { return 4 * x; }\n"
            "fn f(x: i32) -> i32 implements g { return «shifted→shifted_1»(x); }\n"
            "«→\nfn shifted_1(x: i32) -> i32 {\n  let by_ = 2;\n  return x << by_;\n}\n»"
        )

    def test_a_file_without_holes_stays_as_it_is(self) -> None:
        self.fills("generator fn k() -> i64 { return ??; }\nfn f(x: i64[n]) -> i64 { return x[0]; }")


class Outcomes(SynthTest):
    def test_no_solution_shows_inputs_that_rule_out_every_filling(self) -> None:
        path = str(SKETCHES / "impossible.hone")
        self.write("out.hone", "kept")
        message = self.hone("synth", path, "-o", "out.hone", status=1).stderr
        self.assertEqual((self.folder / "out.hone").read_text(), "kept")
        inputs = [int(x) for x in re.findall(r"linear with x = (-?\d+)", message)]
        for a in range(32):
            for b in range(32):
                self.assertTrue(any((a * x + b - x * x) % 2**32 for x in inputs), (a, b, message))
        self.assertEqual(self.hone("test", path).stdout, "1 passed, 0 failed\n")
        self.refused("no solution", "run", path, "linear", "1", status=1)
        self.refused("no solution", "check", path, "linear", status=1)
        self.assertIn(
            "there is one", self.hone("test", self.write("a.hone", "// synth: none\n" + NINE), status=1).stderr
        )

    def test_the_time_limit_is_kept_and_is_not_no_solution(self) -> None:
        factors = "u64(hole(2..0x100000000)) * u64(hole(2..0x100000000))"
        path = self.write("a.hone", f"fn f() -> u64 {{ assert({factors} == 9223372036854775783); return 0; }}")
        start = time.monotonic()
        self.refused("time limit of 0.5 s", "synth", path, "--timeout", "0.5", status=3)
        self.refused("time limit of 0.5 s", "check", path, "--timeout", "0.5", status=3)
        self.assertLess(time.monotonic() - start, 60)

    def test_what_the_checker_cannot_confirm_is_no_answer(self) -> None:
        source = (
            "fn g(x: f32) -> f32 { return tanh(x); }\n"
            "fn f(x: f32) -> f32 implements g { return -tanh(hole(-3..4) * x); }\n"
        )
        self.refused("`equal` of `f` is unknown", "synth", self.write("a.hone", source), *PATIENCE, status=3)

    def test_refusals(self) -> None:
        self.write("holed.hone", NINE)
        for cause, source in [
            ("a.hone:1:37: error: nothing decides", "fn f<T>(x: T) -> T { return x + x + ??; }"),
            ("cannot depend on the inputs", "fn f(x: i64) -> i64 { minimize(x + ??); return x; }"),
            ("holed.hone:2:52: error: this hole is in an imported file", 'import "holed.hone";'),
            ("must be constants", 'import "std:generators";\nfn f(x: i64) -> i64 { return affine(x, x); }'),
        ]:
            self.refused(cause, "synth", self.write("a.hone", source))
        self.refused("missing.hone", "synth", "missing.hone")
        self.refused("nowhere", "synth", "holed.hone", "-o", "nowhere/out.hone")


class OtherCommands(SynthTest):
    def test_run_emit_check_and_imports(self) -> None:
        path = self.write("nine.hone", NINE)
        self.assertEqual(self.hone("synth", path).stdout, NINE.replace("??", "3"))
        done = self.hone("run", path, "f", "5")
        self.assertEqual((done.stdout, done.stderr), ("45\n", ""))
        self.assertRegex(self.hone("emit", path, "f", "--target", "ir").stdout, "<< .*3")
        self.assertIn("equal", self.hone("check", path, "f").stdout)
        user = self.write("user.hone", 'import "nine.hone";\nfn main() -> i32 { return f(2); }')
        self.assertEqual(self.hone("run", user).stdout, "18\n")
        self.write(path, NINE.replace("9", "5"))
        self.assertEqual(self.hone("run", user).stdout, "10\n")

    def test_a_bounded_answer_says_so_each_time(self) -> None:
        source = (
            "fn g(x: i64[n]) -> i64 { return reduce(x, 0, (a, b) => a + b); }\n"
            "spmd fn f(x: i64[n]) -> i64 implements g { return ?? + allreduce(g(distribute(x)), (a, b) => a + b); }\n"
        )
        for _ in range(2):
            done = self.hone("run", self.write("a.hone", source), "f", "[1,8,3]")
            self.assertEqual(done.stdout, "12\n")
            self.assertIn("only bounded", done.stderr)

    def test_a_bounded_answer_runs_only_where_it_was_checked(self) -> None:
        source = (
            'fn g(x: i64[n]) -> i64[n] { print("spec"); return scan(x, 0, (a, b) => a + b); }\n'
            "fn f(x: i64[n]) -> i64[n] implements g {\n"
            "  var y = x;\n"
            "  for i in 1..n { y[i] += y[i - ??] + i64(n % 7 + n % 11 + n % 13 + n % 17 == 44); }\n"
            "  return y;\n"
            "}\n"
        )
        path = self.write("a.hone", source)
        for size, is_checked in [(3, True), (7 * 11 * 13 * 17 - 1, False)]:
            for device in ["ref", "cpu"]:
                done = self.hone("run", path, "f", f"repeat:i64[{size}]:[1]", "--device", device, "-o", "y.json")
                self.assertEqual(json.loads((self.folder / "y.json").read_text()), [*range(1, size + 1)])
                self.assertEqual("spec" in done.stderr.splitlines(), not is_checked)

    def test_errors_point_into_the_sketch(self) -> None:
        source = "generator fn k() -> i64 {\n  return ??;\n}\nfn f(x: i64) -> i64 requires x > 0 { return k(); }\n"
        self.refused("a.hone:4:", "run", self.write("a.hone", source), "f", "0", status=1)

    def test_the_cached_answer_needs_no_solver(self) -> None:
        path = self.write("nine.hone", NINE)
        (self.folder / "bin").mkdir()
        alone = [shutil.copy(HONE, self.folder / "bin"), "run", path, "f", "5"]
        before = subprocess.run(alone, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        if before.returncode == 0:
            self.skipTest("Hone is installed on the loader's path")
        self.assertIn("libhone_check", before.stderr)
        self.hone("run", path, "f", "5")
        self.assertEqual(self.output_of(*alone), ["45"])
        for entry in (self.folder / "cache/kernels").iterdir():
            entry.write_bytes(entry.read_bytes()[:-1] + b"4")
        self.assertEqual(self.hone("run", path, "f", "5").stdout, "45\n")

    def test_build(self) -> None:
        self.hone("build", self.write("nine.hone", NINE), "-o", ".")
        caller = '#include "nine.h"\nint main(void) { int32_t y = 0; return nine_f(5, &y, 0) || y != 45; }\n'
        self.compile(self.write("caller.c", caller), "nine.c", "-o", "caller")
        self.output_of("caller")

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_a_gpu_build_holds_the_answer(self) -> None:
        self.hone("build", self.write("nine.hone", NINE), "-o", ".", "--device", "opencl")
        caller = """#include "nine.h"
            int main(void) {
              hone_ctx *ctx = nine_open(0);
              int32_t y = 0;
              int status = hone_read(hone_apply("f", hone_i32(ctx, 5)), &y, sizeof y);
              hone_close(ctx);
              return status || y != 45;
            }
        """
        self.compile_with_library(self.write("caller.c", caller), "nine.c", "-o", "caller")
        self.environment["HONE_CACHE"] = "/dev/null"
        self.output_of("caller")


if __name__ == "__main__":
    if "no prover" in subprocess.run([HONE, "synth", "none.hone"], capture_output=True, text=True).stderr:
        print("skipped: built without Z3")
        sys.exit(77)
    unittest.main()
