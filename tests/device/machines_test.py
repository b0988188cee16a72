"""Machines other than this one, played by stand-ins for their drivers."""

import os
import re
import unittest

from support.command import BUILD, CommandTest

MOCKS = BUILD / "mock"
KINDS = [name.partition(":")[0] for name in os.environ.get("HONE_TEST_DEVICES", "opencl vulkan").split()]
HAS_VULKAN = "vulkan" in KINDS and (MOCKS / "vulkan").exists()

WIDE_TALLY = """
kernel count(total: mut i64[1]) {
  shared own: i64[1];
  if thread.x == 0 { own[0] = 0; }
  barrier();
  atomic_add(own[0], 1);
  barrier();
  if thread.x == 0 { total[0] = own[0]; }
}
fn main() -> i64[1] { var total = [0]; launch count(total) grid(1) block(4); return total; }
"""

STEPS = """
fn shifted(x: f32[n], steps: i64) -> f32[n] {
  var u = x;
  for t in 0..steps { u = tabulate(n, i => u[n - 1 - i] + 1); }
  return u;
}
fn searched(x: f32[n], steps: i64) -> f32[n] {
  var u = x;
  for t in 0..steps { u = tabulate(n, i => { var v = u[n - 1 - i]; while v > 1 { v /= 2; } return v; }); }
  return u;
}
"""

# The check of `at` comes before a barrier, so the block votes on it.
FULL_TILE = """
kernel gather(at: i64[n], out: mut f32[n]) {
  shared tile: f32[SIZE];
  tile[SIZE - 1 - thread.x] = f32(thread.x);
  barrier();
  let v = tile[SIZE - 1 - at[thread.x]];
  barrier();
  out[thread.x] = v;
}
fn main(at: i64[n]) -> f32[n] { var out = fill(n, 0.0); launch gather(at, out) grid(1) block(4); return out; }
"""


class StandInTest(CommandTest):
    def use(self, *folders: str) -> None:
        self.environment["LD_LIBRARY_PATH"] = ":".join(str(MOCKS / folder) for folder in folders)


@unittest.skipUnless("opencl" in KINDS, "HONE_TEST_DEVICES leaves out opencl")
class Auto(StandInTest):
    def setUp(self) -> None:
        super().setUp()
        self.use("vulkan")
        self.environment |= {"HONE_DEVICE": "auto", "CUDA_VISIBLE_DEVICES": ""}
        self.environment["LD_PRELOAD"] = str(MOCKS / "opencl/libstand_in.so")
        self.environment["ASAN_OPTIONS"] = self.environment.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"

    def chosen(self) -> str:
        self.hone("run", "-e", "x => sum(f64(x))", "[1,2]", "--exact", "--profile", "run.csv")
        return re.findall(r"\b(cpu|opencl|vulkan)\b", (self.folder / "run.csv").read_text())[0]

    def test_a_gpu_that_has_everything_is_taken(self) -> None:
        self.assertEqual(self.chosen(), "opencl")

    def test_a_gpu_that_lacks_anything_is_passed_over(self) -> None:
        for lacks in ["cl_khr_fp64", "cl_khr_int64_base_atomics", "exact"]:
            self.environment["STAND_IN_LACKS"] = lacks
            self.assertEqual(self.chosen(), "cpu", lacks)


@unittest.skipUnless(HAS_VULKAN, "Hone was built without Vulkan, or HONE_TEST_DEVICES leaves it out")
class IntegratedGpu(StandInTest):
    def setUp(self) -> None:
        super().setUp()
        self.use("vulkan")
        self.environment["HONE_DEVICE"] = "vulkan"

    def fullest_job(self, entry: str, steps: int) -> int:
        said = self.hone("run", self.write("steps.hone", STEPS), entry, "random:f32[100]", str(steps)).stderr
        return int(re.findall(r"the fullest job had (\d+)", said)[0])

    def test_only_what_it_lacks_is_refused(self) -> None:
        self.assertEqual(self.value("x => histogram(x, 3)", "[0,2,2]"), [1, 0, 2])
        self.refused("no 64-bit atomics in shared arrays", "run", self.write("tally.hone", WIDE_TALLY))
        self.refused("has no f64", "run", "-e", "x => f64(x)", "[1]")

    def test_long_launches_are_jobs_of_their_own(self) -> None:
        self.environment["STAND_IN_SLOW"] = "1"
        self.assertEqual(self.fullest_job("shifted", 10), 1)

    def test_short_launches_share_a_job_unless_data_decides_their_time(self) -> None:
        self.assertGreater(self.fullest_job("shifted", 500), 1)
        self.assertEqual(self.fullest_job("searched", 100), 1)


class SharedMemory(CommandTest):
    def test_all_of_it_can_be_used_and_no_more(self) -> None:
        self.environment["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
        for device in [name for name in os.environ.get("HONE_TEST_DEVICES", "vulkan").split() if name[0] in "cv"]:
            if device == "cpu" or (device.startswith("vulkan") and not HAS_VULKAN):
                continue

            def run(size: int, status: int, device: str = device) -> str:
                program = self.write("tile.hone", FULL_TILE.replace("SIZE", str(size)))
                done = self.hone("run", program, "[3,2,1,0]", "--device", device, status=status)
                return done.stdout + done.stderr

            floats = int(re.findall(r"limit of (\d+) bytes", run(1 << 20, 1))[0]) // 4
            if device.startswith("cuda"):
                self.assertEqual(run(floats, 0), "[3,2,1,0]\n")
            else:
                self.assertIn("and 4 for their alignment and the kernel's run-time checks", run(floats, 1))
                self.assertEqual(run(floats - 1, 0), "[3,2,1,0]\n")


class OlderCard(StandInTest):
    def compiled_by(self, architecture: int) -> str:
        self.environment["MOCK_CUDA_ARCHITECTURE"] = str(architecture)
        return self.hone("run", "-e", "x => x * x", "[1]", "--device", "cuda", status=1).stderr

    def test_the_newest_compiler_that_serves_the_card_is_taken(self) -> None:
        self.environment.pop("HONE_NVRTC", None)
        self.environment["HONE_CACHE"] = os.devnull
        self.use(".", "nvrtc12", "nvrtc13")
        self.assertIn("version 13 with -arch=sm_90", self.compiled_by(90))
        self.assertIn("version 12 with -arch=sm_70", self.compiled_by(70))
        self.assertIn("version 13 with -arch=compute_90", self.compiled_by(120))

    def test_a_card_that_none_serves_is_explained(self) -> None:
        self.use(".")
        self.environment |= {"HONE_NVRTC": str(MOCKS / "nvrtc13/libnvrtc.so"), "MOCK_CUDA_ARCHITECTURE": "70"}
        self.refused("no longer compiles for this GPU (sm_70)", "run", "-e", "() => 1", "--device", "cuda")


if __name__ == "__main__":
    unittest.main()
