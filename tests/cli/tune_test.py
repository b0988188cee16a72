"""`hone tune`: which variants count, what is saved, and who uses it."""

import json
import re
import shutil
import unittest

from support.c_programs import ProgramTest
from support.command import ROOT, SLOW

# The default repeats its work so often that any other choice wins. `chosen` shows the choice that is in force.
WASTEFUL = """
const REPEATS = tune(300000, 1);
const OTHER = tune(400000, 2);
fn churn(x: u32, repeats: i64) -> u32 {
  var y = x;
  for r in 0..repeats { y = y * y + 1 ^ u32(r); }
  return y == 12345 ? 0 : x;
}
fn main(x: u32) -> u32 { return churn(x, REPEATS); }
fn second(x: u32) -> u32 { return churn(x, OTHER); }
fn chosen() -> (i64, i64) { return (REPEATS, OTHER); }
"""

FAULTY = """
const WIDTH = tune(4, 3, 2048, 0);
kernel double(x: mut f32[n]) { if global.x < n { x[global.x] *= 2; } }
fn main(x: f32[n]) -> f32[n] {
  var y = x;
  launch double(y) grid(max(n / WIDTH, 1)) block(WIDTH);
  return y;
}
"""

STENCIL = """
fn main(u: i32[h, w]) -> i32[h, w] {
  var v = u;
  for t in 0..9 { v = tabulate(h, w, (i, j) => i == 0 || j == w - 1 ? v[i, j] : v[i - 1, j] + 3 * v[i, j + 1]); }
  return v;
}
"""

LOADER = r"""
#include <hone.h>
#include <stdio.h>
int main(int count, char **words) {
  hone_ctx *ctx = hone_open("cpu");
  int64_t repeats = 0;
  if (count < 2 || hone_load(ctx, words[1]) ||
      hone_read(hone_member(hone_call(ctx, "chosen", 0, NULL), 0), &repeats, sizeof repeats))
    puts(hone_error(ctx));
  printf("%d\n", (int)repeats);
  hone_close(ctx);
}
"""

BUILT = r"""
#include <stdio.h>
#include "p.h"
int main(void) {
  int64_t repeats = 0, other = 0;
#ifdef HONE_H
  hone_ctx *ctx = p_open(NULL);
  p_chosen(ctx, &repeats, &other, NULL);
  hone_close(ctx);
#else
  p_chosen(&repeats, &other, NULL);
#endif
  printf("%d\n", (int)repeats);
}
"""


class TuneTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.store = self.folder / "saved" / "tunings"
        self.environment |= {"HONE_DEVICE": "cpu", "HONE_TUNING": str(self.store)}

    def tune(self, source, *words):
        lines = self.hone("tune", self.write("p.hone", source), *words, "--json").stdout.splitlines()
        return {row["variant"]: row for row in map(json.loads, lines)}

    def chosen(self, *words):
        return [int(line) for line in self.hone("run", "p.hone", "chosen", *words).stdout.split()]

    def saved(self):
        (path,) = self.store.iterdir()
        return path

    def test_run_build_and_the_library_use_the_winner(self):
        table = self.hone("tune", self.write("p.hone", WASTEFUL), "7").stdout
        self.assertRegex(table, r"\n +1\* .*% .*REPEATS=1\n +2\* .*% +1\.00  REPEATS=300000 \(default\)\n")
        self.assertIn(f"Saved rank 1 in {self.saved()}", table)
        self.assertEqual(self.chosen(), [1, 400000])
        self.compile_with_library(self.write("loader.c", LOADER), "-o", "loader")
        self.assertEqual(self.output_of("loader", WASTEFUL), ["1"])
        self.assertIn("uses the tuning", self.hone("build", "p.hone", "-o", ".").stderr)
        self.compile(self.write("caller.c", BUILT), "p.c", "-o", "caller")
        self.assertEqual(self.output_of("caller"), ["1"])

    def test_a_tuning_belongs_to_one_program_and_device(self):
        self.tune(WASTEFUL, "7")
        self.assertEqual(self.chosen("--device", "ref"), [300000, 400000])
        self.write("p.hone", "// Comments and layout do not count.\r\n" + WASTEFUL.replace("\n", "\r\n\t"))
        self.assertEqual(self.chosen(), [1, 400000])
        self.write("p.hone", WASTEFUL.replace("12345", "12346"))
        self.assertEqual(self.chosen(), [300000, 400000])
        self.write("p.hone", WASTEFUL)
        self.environment["HONE_TUNING"] = "off"
        self.assertEqual(self.chosen(), [300000, 400000])
        self.refused("HONE_TUNING", "tune", "p.hone", "7")

    def test_another_entry_keeps_what_the_first_found(self):
        self.tune(WASTEFUL, "7")
        self.assertEqual(set(self.tune(WASTEFUL, "second", "7")), {"OTHER=400000", "OTHER=2"})
        self.assertEqual(self.chosen(), [1, 2])

    def test_tunes_of_an_imported_file(self):
        self.write("parts.hone", WASTEFUL.replace("fn main", "fn first"))
        source = 'import "parts.hone";\nfn main(x: u32) -> u32 { return first(x) + u32(tune(0, 1 - 1)); }'
        self.assertIn("tune@2:48=1-1 REPEATS=1", self.tune(source, "7"))
        self.assertEqual(self.chosen(), [1, 400000])

    def test_wrong_and_oversized_variants_do_not_count(self):
        rows = self.tune(FAULTY, "[1,2,3,4,5,6,7,8]")
        self.assertEqual(rows["WIDTH=3"]["outcome"], "rejected")
        self.assertEqual(rows["WIDTH=3"]["reason"], "result[6] is 7, but the default's is 14")
        self.assertEqual(rows["WIDTH=0"]["outcome"], "rejected")
        self.assertIn("by zero", rows["WIDTH=0"]["reason"])
        self.assertEqual(rows["WIDTH=2048"]["outcome"], "skipped")
        self.assertIn("limit of 1024 threads", rows["WIDTH=2048"]["reason"])
        self.assertEqual(self.hone("run", "p.hone", "[1,2,3,4,5,6,7,8]").stdout, "[2,4,6,8,10,12,14,16]\n")

    def test_the_checker_rejects_a_winner_that_is_wrong_on_other_inputs(self):
        source = """
            fn plain(x: i32[n], turns: i64) -> i32[n] { return 2 * x; }
            kernel double(x: mut i32[n]) { if global.x < n { x[global.x] *= 2; } }
            kernel idle(x: mut i32[n]) { if n > 0 { x[0] = -(-x[0]); } }
            fn main(x: i32[n], turns: i64) -> i32[n] implements plain {
              let hasty = tune(false, true);
              var y = x;
              launch double(y) grid(hasty ? n / 4 : cdiv(n, 4)) block(4);
              if !hasty { for turn in 0..turns { launch idle(y) grid(1) block(1); } }
              return y;
            }"""
        row = self.tune(source, "[1,2,3,4]", "100000")["hasty=true"]
        self.assertEqual(row["outcome"], "rejected")
        self.assertIn("the checker refutes `equal`", row["reason"])

    def test_the_fastest_filling_of_a_sketch_is_saved(self):
        source = """
            fn plain(x: i64[n]) -> i64 requires n > 0 { return x[0]; }
            fn main(x: i64[n]) -> i64 requires n > 0 implements plain {
              let way = hole(0..2);
              minimize(way);
              print("way", way);
              return way == 0 ? x[0] + i64(sum(x)) - i64(sum(tabulate(n, i => x[n - 1 - i]))) : x[0];
            }
            fn other(x: i64) -> i64 { return x + tune(0, 0); }"""
        self.write("p.hone", source)
        self.assertIn("way 0", self.hone("run", "p.hone", "[5]").stderr)
        self.assertGreater(len({variant.split("}")[0] for variant in self.tune(source, "random:i64[1000000]")}), 1)
        self.tune(source, "other", "1")
        done = self.hone("run", "p.hone", "[5]")
        self.assertEqual((done.stdout, done.stderr.splitlines()[-1]), ("5\n", "way 1"))

    def test_only_rounding_may_differ(self):
        source = "fn main(x: f32) -> (f32[3], f32) { return ([1e30, x * tune(1.0, 1.000001, 1.001), 1], nan); }"
        outcomes = {
            variant[variant.index("=") + 1 :]: row["outcome"] for variant, row in self.tune(source, "1").items()
        }
        self.assertEqual(outcomes, {"1.0": "timed", "1.000001": "timed", "1.001": "rejected"})
        self.assertEqual([row["outcome"] for row in self.tune(source, "1", "--exact").values()].count("timed"), 1)

    def test_a_variant_that_never_ends_is_stopped(self):
        source = """
            const STEP = tune(1, 3, 2);
            fn main(n: i64) -> i64 { var i = 0; while i * i != n { i += STEP; } return i; }"""
        rows = self.tune(source, "100", "--budget", "15")
        self.assertEqual(rows["STEP=3"]["reason"], "it took far longer than the default")
        self.assertEqual(rows["STEP=2"]["outcome"], "timed")

    def test_a_default_that_cannot_be_timed_saves_nothing(self):
        self.write("p.hone", "fn main(n: i64) -> i64 { var i = 0; while i != 7 { i += 2 / n; } return i; }")
        self.refused("larger --budget", "tune", "p.hone", "1", "--budget", "1", status=3)
        self.refused("by zero", "tune", "p.hone", "0", status=1)
        self.refused("takes 1 argument", "tune", "p.hone")
        self.refused("interpreter", "tune", "p.hone", "2", "--device", "ref")
        self.refused("positive number", "tune", "p.hone", "2", "--budget", "0")
        self.assertEqual(list(self.store.iterdir()), [])

    def test_a_saved_schedule_changes_the_launches_and_not_the_result(self):
        self.environment["HONE_THREADS"] = "1"
        words = ["random:i32[200,300]"]
        rows = self.tune(STENCIL, *words, "--budget", "30" if SLOW else "8")
        self.assertNotIn("rejected", [row["outcome"] for row in rows.values()])
        expected = self.hone("run", "p.hone", *words, "--device", "ref").stdout
        head = "".join(re.findall(r"(?m)^(?:hone|program|device) .*\n", self.saved().read_text()))
        for depth, launches in [(1, 9), (3, 3)]:
            self.saved().write_text(f"{head}schedule main stencil_depth {depth}\nend\n")
            self.assertEqual(self.hone("run", "p.hone", *words, "--profile", "p.csv").stdout, expected)
            self.assertEqual((self.folder / "p.csv").read_text().count(",kernel/"), launches)

    def test_a_damaged_file_is_refused_and_kept(self):
        self.tune(WASTEFUL, "7")
        whole = self.saved().read_text()
        for old, new, cause in [
            ("end\n", "", "stops before its `end`"),
            ("tuning 1", "tuning 2", "format version 2"),
            ("choice 1 2", "choice 1 3", "which the program lacks"),
            ("choice 1 2", "choice one", "line 6: a positive number is missing"),
            ("end", "schedule main stencil_depth 5\nend", "stencil_depth cannot be 5"),
            ("end", "schedule gone stencil_depth 4\nend", "`gone`, which the program lacks"),
        ]:
            self.saved().write_text(whole.replace(old, new))
            self.refused(cause, "run", "p.hone", "7")
        self.saved().write_text(whole.replace("tuning 1", "tuning 2"))
        self.assertIn("format version 2", self.hone("tune", "p.hone", "7", status=2).stderr)
        self.assertIn("tuning 2", self.saved().read_text())

    def test_format_1_still_opens(self):
        """Only the device is replaced, so this also holds the fingerprint and the file's name to what they were."""
        self.tune("fn main() -> i64 { return 0; }")
        suffix, device = self.saved().name[16:], re.search(r"(?m)^device .*", self.saved().read_text())[0]
        stored = (ROOT / "tests/cases/tuning/format1.txt").read_text()
        name = re.search(r"(?m)^program (.*)", stored)[1] + suffix
        (self.store / name).write_text(re.sub(r"(?m)^device .*", device, stored))
        shutil.copy(ROOT / "tests/cases/tuning/format1.hone", self.folder / "p.hone")
        self.assertEqual(self.chosen(), [30, 2])

    @unittest.skipUnless(SLOW, "OpenCL compiles slowly, so it is in the slow set")
    def test_a_build_for_a_device_carries_its_tuning(self):
        self.tune(WASTEFUL.replace("0000", "00000"), "7", "--device", "opencl")
        self.hone("build", "p.hone", "-o", ".", "--device", "opencl")
        self.compile_with_library(self.write("caller.c", BUILT), "p.c", "-o", "caller")
        shutil.rmtree(self.store)
        self.assertEqual(self.output_of("caller"), ["1"])


if __name__ == "__main__":
    unittest.main()
