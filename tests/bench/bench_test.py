"""Runs the benchmark and its scripts at small, odd sizes, for their results and not their times."""

import csv
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
from support.command import BUILD, ROOT, SLOW, CommandTest

sys.path.insert(0, str(ROOT / "bench"))
import compare  # noqa: E402
import peers  # noqa: E402

SMALL = ["--scale", "0.00173"]


class Benchmark(CommandTest):
    def run_program(self, *words: str | Path, status: int = 0) -> str:
        done = subprocess.run(words, env=self.environment, capture_output=True, text=True, timeout=800)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def bench(self, *words: str, status: int = 0) -> list[list[str]]:
        return list(csv.reader(self.run_program(BUILD / "bench", *words, status=status).splitlines()))

    def script(self, name: str, *words: str | Path) -> str:
        return self.run_program(sys.executable, ROOT / "bench" / name, *words, "--build", BUILD)

    def test_every_workload_passes_its_check(self) -> None:
        for device in ["cpu", "opencl"] if SLOW else ["cpu"]:
            rows = self.bench(device, "all", "--runs", "1", *SMALL)
            self.assertEqual([row[:2] for row in rows], [["hone", name] for name in peers.SIZES])

    def test_the_siblings_meet_their_expectations(self) -> None:
        self.hone("test", str(ROOT / "bench/siblings.hone"))

    def test_peers_get_the_same_sizes(self) -> None:
        sizes = {name: int(size) for name, size, _ in self.bench("cpu", "all", "--list", *SMALL)[1:]}
        self.assertEqual(sizes, {name: peers.size_of(name, False, float(SMALL[1])) for name in peers.SIZES})
        self.assertEqual((list(compare.GPU_TARGETS), compare.STANDARD), (list(sizes), list(peers.STANDARD)))

    def test_a_failure_does_not_stop_the_rest(self) -> None:
        self.environment["HONE_MEMORY_LIMIT"] = "700K"
        first, second = self.bench("cpu", "axpy", "total", *SMALL, status=1)
        self.assertEqual(first[2], "failed")
        self.assertIn("out of memory", first[3])
        self.assertGreaterEqual(float(second[2]), 0)

    def test_wrong_calls_are_refused(self) -> None:
        for words in [[], ["abacus"], ["cpu", "nothing"], ["cpu", "--scale"], ["cpu", "--runs", "-1"]]:
            self.assertEqual(self.bench(*words, status=2), [])

    def test_the_table_has_ratios_and_verdicts(self) -> None:
        earlier = self.folder / self.write("earlier.csv", "cpu,numpy,copy,1e9,0\ncpu,numpy,total,1e-9,0\n")
        table = self.script(
            "compare.py",
            "cpu",
            "--workloads",
            "copy",
            "total",
            "--peers",
            "none",
            "--reuse",
            earlier,
            "--scale",
            "0.05",
        )
        self.assertRegex(table, r"\| copy .* 1\.1 met")
        self.assertRegex(table, r"\| total .* 1\.1 MISSED")

    def test_a_saved_grid_matches_numpy(self) -> None:
        np.save(self.folder / "grid.npy", np.random.default_rng(0).integers(0, 256, (37, 61), dtype=np.uint8))
        self.assertIn("cpu: matches", self.script("photograph.py", "cpu", "--grid", self.folder / "grid.npy"))


if __name__ == "__main__":
    unittest.main()
