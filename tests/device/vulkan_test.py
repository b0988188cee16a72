"""The vulkan device under the validation layers: the programs with known answers, and the limits of drivers."""

import os
import re
import subprocess
import sys
import unittest

from support.command import BUILD, HONE, ROOT, SLOW, CommandTest

DEVICES = [name for name in os.environ.get("HONE_TEST_DEVICES", "vulkan").split() if name.startswith("vulkan")]
LAYER = "VK_LAYER_KHRONOS_validation"
CAP = "limit of 65535 iterations"

LOOPS = """
fn summed(x: i64[n], turns: i64) -> i64[n] {
  return map(x, v => { var acc = v; for i in 0..turns { acc += i; } return acc; });
}
fn nested(x: i64[n], turns: i64) -> i64[n] {
  return map(x, v => { var acc = v; for i in 0..turns { for j in 0..turns { acc += i * j; } } return acc; });
}
fn checked(x: i64[n], turns: i64) -> i64[n] {
  return map(x, v => { var k = v; while k < turns { k += 1; } assert(k == turns); return k; });
}
"""

LARGE = """
kernel count(hits: mut i32[1]) { if block.x + block.y + block.z >= 65535 { atomic_add(hits[0], 1); } }
fn main() -> (i32, i64, i64) {
  var hits = fill(1, i32(0));
  launch count(hits) grid(65540) block(1);
  launch count(hits) grid(1, 65541) block(1);
  launch count(hits) grid(1, 1, 65542) block(1);
  let sums = scan(iota(17000000), 0, (a, b) => a + b);
  return (hits[0], sums[16999999], sum(sums % 2));
}
"""


class VulkanTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["HONE_DEVICE"] = DEVICES[0]
        self.environment["VK_INSTANCE_LAYERS"] = LAYER
        self.environment["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"

    def run_quietly(self, *words: str | os.PathLike[str]) -> tuple[int, str]:
        done = subprocess.run(words, cwd=ROOT, env=self.environment, capture_output=True, text=True, check=False)
        said = done.stdout + done.stderr
        self.assertNotRegex(said, "Validation|VUID|SYNC-")
        return done.returncode, said

    def test_the_layers_are_loaded(self) -> None:
        self.environment["VK_LOADER_DEBUG"] = "layer"
        self.assertRegex(self.hone("run", "-e", "() => 1").stderr, f"Insert instance layer .?{LAYER}")

    def test_cases(self) -> None:
        cases = ROOT / "tests/cases"
        files = [cases / "run" / f"{name}.hone" for name in ["kernels", "numbers", "values", "widening"]]
        if SLOW:
            files = [*cases.glob("run/*.hone"), *cases.glob("errors/*.hone"), ROOT / "bench/workloads.hone"]
        _, said = self.run_quietly(HONE, "test", *files)
        # In these two, one thread of the program itself takes more turns than lavapipe allows.
        excused = len(re.findall(f"{CAP}.*\n// test: (?:long_loop|growing_rows) ", said))
        self.assertRegex(said, rf"\d\d passed(, {excused} failed)?\n", said)

    def test_a_loop_is_whole_or_an_error(self) -> None:
        program = self.write("loops.hone", LOOPS)
        trials = [("summed", n, n * (n - 1) // 2) for n in [60000, *range(65522, 65538, 1 if SLOW else 5), 131072]]
        trials += [("nested", n, (n * (n - 1) // 2) ** 2) for n in [200, 256]] + [("checked", 70000, 70000)]
        for entry, turns, expected in trials:
            status, said = self.run_quietly(HONE, "run", self.folder / program, entry, "[0]", str(turns))
            if status == 1 and turns not in [200, 60000]:
                self.assertIn(CAP, said)
            else:
                self.assertEqual(said, f"[{expected}]\n")

    def test_arguments_beyond_the_push_constants(self) -> None:
        names = [f"a{i}" for i in range(40)]
        function = f"({', '.join(names)}) => {' + '.join(f'{i} * {name}' for i, name in enumerate(names))}"
        self.assertEqual(self.value(function, *[f"[{i},1]" for i in range(40)]), [20540, 780])

    def test_large_grids_and_arrays(self) -> None:
        lines = self.hone("run", self.write("large.hone", LARGE)).stdout.split()
        self.assertEqual([int(line) for line in lines], [5 + 6 + 7, 16999999 * 17000000 // 2, 8500000])

    def test_subgroups_follow_the_width_of_lavapipe(self) -> None:
        if "llvmpipe" not in self.hone("devices").stdout.split(DEVICES[0])[1].splitlines()[0]:
            self.skipTest("only lavapipe's width can be set, and another GPU comes first")
        self.environment["HONE_TEST_DEVICES"] = DEVICES[0]
        # Four lanes are too few, so Hone emulates its usual subgroups.
        for bits, lanes, schedules in [(128, 32, []), (256, 8, ["privatised"]), (512, 16, ["line"])]:
            self.environment["LP_NATIVE_VECTOR_WIDTH"] = str(bits)
            self.assertEqual(self.value("() => subgroup_size"), lanes)
            runs = [[HONE, "test", ROOT / "tests/cases/run/subgroups.hone"]]
            for words in runs + [[BUILD / "schedules_test", name] for name in schedules]:
                status, said = self.run_quietly(*words)
                self.assertEqual(status, 0, said)

    def test_exact_mode_is_refused(self) -> None:
        self.refused("cannot give exact results", "run", "-e", "(x: f32[n]) => x / 3", "[1.0]", "--exact")

    @unittest.skipUnless(SLOW, "it runs only with HONE_SLOW=1")
    def test_math_functions_are_within_four_places(self) -> None:
        status, said = self.run_quietly(BUILD / "bench_accuracy", "--limit", "4", DEVICES[0])
        self.assertEqual(status, 0, said)

    def test_random_programs(self) -> None:
        self.environment["HONE_TEST_DEVICES"] = DEVICES[0]
        self.environment["HONE_RANDOM_SEEDS"] = "101..121" if SLOW else "101..102"
        status, said = self.run_quietly(BUILD / "random_test")
        self.assertEqual(status, 0, said)


if __name__ == "__main__":
    if not DEVICES or not (BUILD / "libhone_glsl.so").exists():
        print("skipped: Hone was built without Vulkan, or HONE_TEST_DEVICES leaves it out")
        sys.exit(77)
    unittest.main()
