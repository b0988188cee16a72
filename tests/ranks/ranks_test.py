"""Runs the command and the C library on one to four real ranks, under Open MPI's mpirun."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
from support.command import BUILD, HONE, ROOT, SLOW, CommandTest

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1"]
ONE_HOST = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]
WORKLOADS = str(ROOT / "bench/workloads.hone")
SPLIT = ROOT / "tests/ranks/split.hone"
DEVICES = os.environ.get("HONE_TEST_DEVICES", "ref cpu opencl").split()
COUNTS = [1, 2, 3, 4] if SLOW else [3]
RANDOM = np.random.default_rng(8)

SPMD_TOTAL = "spmd fn total(x: i64) -> i64 { return allreduce(x, (a, b) => a + b); }\n"

SLOW_RING = """
fn main(u: i64[n], scale: i64, steps: i64) -> (i64[n], i64) {
  var v = u * scale;
  var total = 0;
  for t in 0..steps {
    v = tabulate(n, j => v[mod(j - 1, n)] + 3 * v[mod(j + 2, n)] + t);
    total += i64(sum(v));
  }
  return (v, total);
}
"""


class RanksTest(CommandTest):
    def launch(self, ranks: int, *words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [*MPIRUN, *ONE_HOST, "-n", str(ranks), *words]
        done = subprocess.run(
            command, cwd=self.folder, env=self.launch_environment(), capture_output=True, text=True, timeout=800
        )
        self.assertEqual(done.returncode, status, f"{ranks} ranks of {words}: {done.stdout} {done.stderr}")
        return done

    def launch_environment(self) -> dict[str, str]:
        # Open MPI keeps memory in plug-ins that it has unloaded by the end, so that no suppression can name them.
        return {**self.environment, "ASAN_OPTIONS": self.environment.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}

    def split(self, ranks: int, *words: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        """`hone run --distribute`; one rank goes without a launcher."""
        if ranks == 1:
            return self.hone("run", "--distribute", *words, status=status)
        return self.launch(ranks, HONE, "run", "--distribute", *words, status=status)

    def save(self, name: str, array: np.ndarray) -> str:
        np.save(self.folder / name, array)
        return name

    def assert_same_file(self, name: str, expected: str) -> None:
        self.assertTrue((self.folder / name).read_bytes() == (self.folder / expected).read_bytes(), name)

    def assert_files(self, *names: str) -> None:
        self.assertEqual({path.name for path in self.folder.iterdir()}, set(names))


class Results(RanksTest):
    def test_cases(self) -> None:
        files = [ROOT / "tests/cases/ranks/grids.hone"]
        for ranks in [1, 2, 3, 4]:
            done = self.launch(ranks, HONE, "test", *files, "--distribute", "--device", "cpu" if SLOW else "ref")
            self.assertEqual(done.stdout, "3 passed, 0 failed\n")

    def test_every_kind_of_read_on_the_reference(self) -> None:
        self.compare(4, "ref", "0 1 2 3 5 8 53 790" if SLOW else "0 1 3 8 790")

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_every_kind_of_read_compiled(self) -> None:
        self.compare(2, "cpu", "0 1 3 8 790")

    def test_a_device_with_its_own_memory(self) -> None:
        if not SLOW or "opencl" not in DEVICES:
            self.skipTest("needs HONE_SLOW=1 and opencl")
        self.compare(2, "opencl", "1 790", "fixed_ends", "joined_in_order", "out_of_bounds")

    def compare(self, ranks: int, device: str, rows: str, *functions: str) -> None:
        names = functions or re.findall(r"(?m)^(?:spmd )?fn (\w+)", SPLIT.read_text())
        done = self.launch(ranks, BUILD / "ranks_compare", SPLIT, device, rows, *names)
        self.assertEqual(set(done.stdout.split()), {"out_of_bounds"}, "those that failed at the last size")

    def check_on_all(self, file: str, entry: str, *words: str) -> None:
        """Gives the reference's bits from file to file."""
        self.hone("run", file, entry, *words, "-o", "expected.npy")
        for ranks in COUNTS:
            with self.subTest(entry, ranks=ranks):
                self.split(ranks, file, entry, *words, "-o", "out.npy", "--exact", "--device", "cpu")
                self.assert_same_file("out.npy", "expected.npy")

    def test_workloads(self) -> None:
        plane = self.save("plane.npy", RANDOM.random((1001, 997), np.float32))
        self.check_on_all(WORKLOADS, "jacobi2d", plane, "9" if SLOW else "5")
        self.check_on_all(WORKLOADS, "heat3d", "random:f32[397,11,37]", "7")
        self.check_on_all(WORKLOADS, "cg", plane if SLOW else "random:f32[101,97]", "3")

    def test_derivatives_with_their_tapes(self) -> None:
        file = str(ROOT / "tests/cases/ranks/gradients.hone")
        calls = [["of_a_fit", "random:f64[90,5]", "random:f64[90]"], ["of_heat", "random:f64[200]", "20"]]
        for call in [*calls, ["of_waves", "random:f64[70,9]", "20"]]:
            self.hone("run", file, *call, "-o", "expected.npy")
            self.split(3, file, *call, "-o", "out.npy")
            np.testing.assert_allclose(np.load(self.folder / "out.npy"), np.load(self.folder / "expected.npy"), 1e-12)

    def test_without_exact(self) -> None:
        self.environment["HONE_DEVICE"] = "cpu"
        for entry, steps in [("cg", "10"), *([("jacobi2d", "37")] if SLOW else [])]:
            self.hone("run", WORKLOADS, entry, "random:f32[1001,997]", steps, "-o", "expected.npy")
            self.split(3, WORKLOADS, entry, "random:f32[1001,997]", steps, "-o", "out.npy")
            np.testing.assert_allclose(
                np.load(self.folder / "out.npy"), np.load(self.folder / "expected.npy"), rtol=1e-4
            )

    def test_completed_sketches(self) -> None:
        if not list(BUILD.glob("libhone_check.*")):
            self.skipTest("built without Z3")
        for sketch, entry in [("ghosts", "smooth_ranks"), ("time_blocked", "smooth_blocked")]:
            self.hone("synth", str(ROOT / f"tests/cases/sketch/{sketch}.hone"), "-o", "completed.hone", timeout=800)
            self.hone("run", "completed.hone", "smooth", "random:f64[1001]", "5", "-o", "expected.npy")
            for ranks in COUNTS:
                words = [
                    "completed.hone",
                    entry,
                    "random:f64[1001]",
                    "5",
                    "-o",
                    "out.npy",
                    "--exact",
                    "--device",
                    "cpu",
                ]
                self.launch(ranks, HONE, "run", *words)
                self.assert_same_file("out.npy", "expected.npy")

    def test_c_library(self) -> None:
        self.launch(3, BUILD / "ranks_calls", "ref", *(["cpu"] if SLOW else []))

    def test_ranks_take_the_gpus_in_turn(self) -> None:
        self.environment |= {"LD_LIBRARY_PATH": str(BUILD / "mock"), "MOCK_CUDA_DEVICES": "2"}
        done = self.launch(3, BUILD / "ranks_calls", "--devices", "cuda", "auto", "cuda:1")
        self.assertEqual(
            sorted(done.stdout.splitlines()),
            ["0 cuda:0 cuda:0 cuda:1", "1 cuda:1 cuda:1 cuda:1", "2 cuda:0 cuda:0 cuda:1"],
        )

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_messages_past_2_gib(self) -> None:
        source = """spmd fn main(n: i64) -> i64 {
          let got = shift(tabulate(rank == 0 ? n : 1, i => u8(i ^ i >> 27)), 1);
          return allreduce(sum(tabulate(len(got), i => i64(got[i] == u8(i ^ i >> 27)))), (a, b) => a + b);
        }"""
        done = self.launch(2, HONE, "run", self.write("large.hone", source), str(2**31 + 12345), "--device", "cpu")
        self.assertEqual(int(done.stdout), 2**31 + 12346)

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_benchmark(self) -> None:
        words = [
            "--scale",
            "0.02",
            "--ranks",
            "2",
            "--gpu",
            "cpu",
            "--build",
            str(BUILD),
            "--launcher",
            shlex.join(MPIRUN + ONE_HOST),
        ]
        shown = subprocess.check_output(
            [sys.executable, ROOT / "bench/scaling.py", *words], env=self.launch_environment(), text=True
        )
        self.assertEqual(len(re.findall(r"(?m)^\| (jacobi2d|heat3d) ", shown)), 6)


class Files(RanksTest):
    def test_every_kind_of_file_and_result(self) -> None:
        grid = RANDOM.integers(0, 200, (7, 3, 2))
        names = [
            self.save("swapped.npy", grid.astype(">i4")),
            self.save("fortran.npy", np.asfortranarray(grid.astype(np.float16))),
            self.save("rounded.npy", np.array([1, 2, 0.1, 0.2])),
            self.save("scalar.npy", np.array(3, np.float32)),
            self.write("table.csv", "1,2\n3,4\n"),
            '[{"a":1},{"a":2},{"a":3},{"a":4}]',
        ]
        source = """struct S { a: i32 }
        fn main(a: i32[n, h, w], b: f32[n, h, w], c: f32[_], d: f32, e: f32[_, _], f: S[_])
            -> (f32[n, h, w], f32[_, _], f32[_], S[_], f32) {
          print("d is {}", d);
          return (f32(a) + b, e * d, c, f, d);
        }"""
        program = self.write("files.hone", source)
        expected = self.hone("run", program, *names, "-o", "expected.npy", "-o", "expected.csv")
        done = self.split(3, program, *names, "-o", "out.npy", "-o", "out.csv")
        self.assertEqual((done.stdout, done.stderr), (expected.stdout, expected.stderr))
        self.assertIn("2 of 4 values", done.stderr)
        self.assert_same_file("out.npy", "expected.npy")
        self.assert_same_file("out.csv", "expected.csv")

    def test_a_plain_function_without_distribute_is_a_job_of_its_own(self) -> None:
        self.write("plain.hone", SPMD_TOTAL + "// test: main 1 -> 1\nfn main(x: i64) -> i64 { return x; }")
        hone = shlex.quote(str(HONE))
        script = f"{hone} run plain.hone 1$OMPI_COMM_WORLD_RANK && {hone} run -e sum [2] && {hone} test plain.hone"
        script += f" && if [ $OMPI_COMM_WORLD_RANK = 1 ]; then {hone} run -e sum [3]; fi"
        script += f" && {hone} run plain.hone total 20"
        said = self.launch(2, "sh", "-c", script).stdout.splitlines()
        self.assertEqual(sorted(said), sorted(["10", "11", "2", "2", "3", "40", *["1 passed, 0 failed"] * 2]))

    def test_whatever_reaches_an_spmd_function_joins_the_ranks(self) -> None:
        self.write("total.hone", SPMD_TOTAL)
        self.write("main.hone", 'import "total.hone";\n// test: total 1 -> 2\nfn main() -> i64 { return total(4); }')
        self.assertEqual(self.launch(2, HONE, "run", "main.hone").stdout, "8\n")
        self.assertEqual(self.launch(2, HONE, "run", "-e", "x => total(x)", "main.hone", "3").stdout, "6\n")
        self.assertEqual(self.launch(2, HONE, "test", "main.hone").stdout, "1 passed, 0 failed\n")

    def test_another_mpis_launcher_is_refused(self) -> None:
        self.write("total.hone", SPMD_TOTAL)
        alone = self.launch_environment() | {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self"}
        for variables in [{"PMI_SIZE": "2", "PMI_RANK": "0"}, {"SLURM_STEP_NUM_TASKS": "2"}, {"PALS_RANKID": "1"}]:
            self.environment = alone | variables
            self.refused("sees only one", "run", "-e", "sum", "[1]", "--distribute")
            self.assertEqual(self.value("sum", "[1]"), 1)
        self.refused("sees only one", "run", "total.hone", "total", "1")

    def test_no_rank_holds_the_whole_array(self) -> None:
        """The limit is on the device's memory, through which every array passes."""
        start = self.save("start.npy", RANDOM.random((2000, 500), np.float32))
        source = "spmd fn main(x: f32[h, w]) -> f32[h, w] { return collect(distribute(x) * 2); }"
        self.environment |= {"HONE_MEMORY_LIMIT": "3M", "HONE_DEVICE": "cpu"}
        self.launch(4, HONE, "run", self.write("twice.hone", source), start, "-o", "out.npy")
        np.testing.assert_array_equal(np.load(self.folder / "out.npy"), 2 * np.load(self.folder / start))
        self.split(4, WORKLOADS, "jacobi2d", start, "5", "-o", "out.npy", "--exact")
        self.assertIn("out of memory", self.split(1, WORKLOADS, "jacobi2d", start, "5", status=1).stderr)


class Failures(RanksTest):
    def test_refusals_give_the_line_and_the_reason(self) -> None:
        for body, reason in [
            ("return sort(x);", "`sort` needs the rows of other ranks"),
            ("return scan(x, 0, (a, b) => a + b);", "`scan` needs"),
            ("return tabulate(n, i => x[n - 1 - i]);", "not within a constant distance"),
            ("return tabulate(n, i => x[x[i] % n]);", "not within a constant distance"),
            ("var y = x; for i in 1..n { y[i] *= y[i - 1] + 1; } return y;", "one by one"),
            ("return reshape(x, 2, n / 2)[1];", "cannot distribute"),
            ('print("{}", x); return x;', "`print` needs the whole array"),
            ("var y = x; launch nothing(y) over(n); return y;", "a kernel can touch any row"),
        ]:
            with self.subTest(body):
                self.write("p.hone", f"kernel nothing(y: mut i64[n]) {{}}\nfn main(x: i64[n]) -> i64[_] {{\n{body}\n}}")
                self.assertRegex(self.split(1, "p.hone", "[1,2,3,4]", status=2).stderr, f"^p.hone:3:.*{reason}")
        self.assertEqual(self.split(3, "p.hone", "[1,2,3,4]", status=2).stderr.count("cannot distribute"), 1)

    def test_a_large_argument_is_never_gathered(self) -> None:
        words = ["-e", "(a, b) => i64(sum(tabulate(len(a), i => a[i] ^ b[i])))", "random:i64[70000]"]
        self.assertEqual(self.split(2, *words, words[-1]).stdout, self.hone("run", *words, words[-1]).stdout)
        self.refused("not within a constant distance", "run", "--distribute", *words, "random:i64[70001]")

    def test_an_error_on_one_rank(self) -> None:
        self.write("out.npy", "old")
        done = self.split(4, "-e", "x => 10 / x", "[1,1,1,1,1,0,1,1]", "-o", "out.npy", status=1)
        self.assertRegex(done.stderr, r"(?s)^<expression>:1:.*division of 10 by zero.*\(on rank 2 of 4\)")
        self.assertEqual(done.stderr.count("by zero"), 1)
        self.assertEqual((self.folder / "out.npy").read_text(), "old")

    def test_an_error_ends_ranks_that_would_never_hear_of_it(self) -> None:
        source = (
            "spmd fn main(k: i64) -> i64 { assert(rank == 0); var x = k; while x != 0 { x = x * 3 | 1; } return x; }"
        )
        done = self.launch(2, HONE, "run", self.write("endless.hone", source), "1", status=1)
        self.assertRegex(done.stderr, r"(?s)endless.hone:1:.*assert.*\(on rank 1 of 2\)")

    def test_a_bad_value_in_the_last_slab(self) -> None:
        self.save("x.npy", np.array([[1, 2], [3, 4], [5, 300]]))
        self.assertIn(
            "300 at [2,1] does not fit u8", self.split(2, "-e", "(x: u8[h, w]) => x", "x.npy", status=2).stderr
        )

    def test_different_commands(self) -> None:
        command: list[str | Path] = [HONE, "run", "--distribute", "-e", "sum"]
        done = self.launch(1, *command, "[1]", ":", "-n", "1", *command, "[2]", status=2)
        self.assertIn("not all given the same call", done.stderr)

    def test_a_rank_that_cannot_write(self) -> None:
        self.write("out.npy", "old")
        limited = 'test "$OMPI_COMM_WORLD_RANK" = 0 || ulimit -f 20000; exec "$@"'
        words = [str(HONE), "run", "--distribute", "-e", "x => x", "random:u64[3000000]", "-o", "out.npy"]
        self.assertIn("cannot write out.npy", self.launch(2, "sh", "-c", limited, "sh", *words, status=1).stderr)
        self.assertEqual((self.folder / "out.npy").read_text(), "old")
        self.assert_files("out.npy")

    def test_all_outputs_or_none(self) -> None:
        self.write("first.npy", "old")
        self.split(2, "-e", "x => (x, x)", "random:f32[4,2,2]", "-o", "first.npy", "-o", "second.csv", status=2)
        self.assert_files("first.npy")
        self.assertEqual((self.folder / "first.npy").read_text(), "old")

    def test_a_killed_rank(self) -> None:
        """The ranks do little but write checkpoints when one is killed."""
        words = [self.write("ring.hone", SLOW_RING), "random:i64[1000]", "1"]
        noted = 'test "$OMPI_COMM_WORLD_RANK" != 1 || echo $$ >victim; exec "$@"'
        command = [*MPIRUN, *ONE_HOST, "-n", "3", "sh", "-c", noted, "sh", str(HONE), "run", "--distribute", *words]
        command += [str(10**12), "-o", "out.npy", "--checkpoint", "state", "--every", "1e-9"]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.launch_environment(), stderr=subprocess.DEVNULL
        ) as job:
            self.addCleanup(job.terminate)
            while not (self.folder / "state").exists() and job.poll() is None:
                time.sleep(0.01)
            os.kill(int((self.folder / "victim").read_text()), signal.SIGKILL)
            self.assertNotEqual(job.wait(timeout=60), 0)
        self.assert_files("ring.hone", "victim", "state")
        steps = str(int(np.fromfile(self.folder / "state", np.int64, 6)[5]) + 3)
        self.assertEqual(
            self.split(2, *words, steps, "--resume", "state").stdout, self.hone("run", *words, steps).stdout
        )


class Checkpoints(RanksTest):
    SAVING = ("--checkpoint", "state", "--every", "1e-9")

    def test_a_stencil_resumes_on_other_ranks(self) -> None:
        words = [WORKLOADS, "jacobi2d", "random:f32[801,5]"]
        self.hone("run", *words, "23", "-o", "expected.npy")
        self.split(3, *words, "11", "-o", "out.npy", *self.SAVING)
        for ranks in [1, 4]:
            self.split(ranks, *words, "23", "-o", "out.npy", "--resume", "state")
            self.assert_same_file("out.npy", "expected.npy")

    def test_earlier_turns_are_not_repeated(self) -> None:
        source = """fn main(x: i64[n]) -> i64[n] {
          var v = x;
          for t in 0..2 { v += sum(v); }
          var turn = 0;
          while turn < 4 { print("turn", turn); v = v * 2 + minimum(v); turn += 1; }
          return v;
        }"""
        words = [self.write("two.hone", source), "[1,2,3]"]
        first = self.split(1, *words, *self.SAVING)
        second = self.split(1, *words, "--resume", "state", *self.SAVING)
        self.assertEqual((first.stderr.count("turn"), second.stderr.count("turn"), second.stdout), (4, 0, first.stdout))

    def test_format_1_resumes(self) -> None:
        stored = ROOT / "tests/cases/checkpoint"
        source = self.write("moved.hone", "// Comments do not count.\n" + (stored / "format1.hone").read_text())
        for words in [["wave", "[[1,2],[3,4],[5,7]]", "8"], ["second_loop", "[1,2,3]"]]:
            resumed = self.split(1, source, *words, "--resume", str(stored / f"{words[0]}.state"))
            self.assertEqual(resumed.stdout, self.hone("run", source, *words).stdout)
            self.assertNotIn("turn", resumed.stderr)

    def test_wrong_checkpoints_are_refused(self) -> None:
        run = ["run", "--distribute", self.write("ring.hone", SLOW_RING)]
        self.hone(*run, "[1,2,3]", "1", "5", *self.SAVING)
        good = (self.folder / "state").read_bytes()
        self.refused("other arguments", *run, "[1,2,4]", "1", "5", "--resume", "state")
        self.refused("other arguments", *run, "[1,2,3]", "2", "5", "--resume", "state")
        self.refused("from turn 4, but the loop ends at 2", *run, "[1,2,3]", "1", "2", "--resume", "state", status=1)
        self.refused("another function", "run", "--distribute", WORKLOADS, "cg", "[[1]]", "5", "--resume", "state")
        changed = self.write("changed.hone", SLOW_RING.replace("3 *", "4 *"))
        self.refused("another function", "run", "--distribute", changed, "[1,2,3]", "1", "5", "--resume", "state")
        self.refused("No such file", *run, "[1,2,3]", "1", "5", "--resume", "missing")
        for content, cause in [
            (good[:-1], "cut short"),
            (good[:-1] + bytes([good[-1] ^ 1]), "damaged"),
            (good[:40] + b"\1" + good[41:], "damaged"),
            (good[:8] + b"\2" + good[9:], "version 2"),
            (b"something else", "no checkpoint"),
        ]:
            self.refused(cause, *run, "[1,2,3]", "1", "5", "--resume", self.write("bad", content))
        self.refused("need --distribute", "run", "ring.hone", "[1]", "1", "5", "--checkpoint", "state")
        self.refused("--every needs", *run, "[1]", "1", "5", "--every", "5")
        self.refused("a file of its own", "run", "--distribute", "--checkpoint", "ring.hone", "[1]")
        self.refused("has none", "run", "--distribute", "-e", "sum", "[1]", *self.SAVING)
        self.refused("spmd", "run", "--distribute", str(SPLIT), "reshaped", "[[1]]", *self.SAVING)


class TwoHosts(RanksTest):
    """Two network namespaces of the test's own, joined by a cable, with nothing else to reach."""

    def ip(self, *words: str) -> str:
        return subprocess.check_output(["ip", *words], text=True)

    def test_over_tcp(self) -> None:
        hosts = [f"hone-{os.getpid()}-{side}" for side in "ab"]
        if not shutil.which("ip"):
            self.skipTest("needs iproute2")
        for host in hosts:
            made = subprocess.run(["ip", "netns", "add", host], capture_output=True, text=True)
            if made.returncode:
                self.skipTest(f"cannot make a network namespace: {made.stderr}")
            self.addCleanup(self.ip, "netns", "delete", host)
        self.ip("-n", hosts[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", hosts[1])
        for number, host in enumerate(hosts, 1):
            self.ip("-n", host, "address", "add", f"192.0.2.{number}/24", "dev", "cable")
            for link in ["cable", "lo"]:
                self.ip("-n", host, "link", "set", link, "up")
        words = [WORKLOADS, "jacobi2d", "random:f32[1001,997]", "40", "--exact", "--device", "cpu"]
        self.hone("run", *words, "-o", "expected.npy")
        with tempfile.TemporaryDirectory() as folder:  # mpirun splits its agent's path at spaces
            agent = Path(folder, "enter")
            agent.write_text(
                f'#!/bin/sh\nshift\nexec ip netns exec {hosts[1]} unshare --uts sh -c "hostname second; $*"\n'
            )
            agent.chmod(0o755)
            network = [
                "--host",
                "192.0.2.1:2,192.0.2.2:2",
                "--mca",
                "plm_rsh_agent",
                str(agent),
                "--mca",
                "btl",
                "self,tcp",
            ]
            network += ["--mca", "oob_tcp_if_include", "cable", "--mca", "btl_tcp_if_include", "cable"]
            command = ["ip", "netns", "exec", hosts[0], *MPIRUN, *network, "-n", "4", str(HONE), "run", "--distribute"]
            subprocess.run(
                [*command, *words, "-o", "out.npy"],
                cwd=self.folder,
                env=self.launch_environment(),
                timeout=300,
                check=True,
            )
        self.assert_same_file("out.npy", "expected.npy")
        received = self.ip("netns", "exec", hosts[1], "cat", "/sys/class/net/cable/statistics/rx_bytes")
        self.assertGreater(int(received), 40 * 997 * 4, "a row for each step must have crossed the cable")


if __name__ == "__main__":
    if not (BUILD / "ranks_compare").exists() or not shutil.which("mpirun"):
        print("skipped: needs Open MPI (libopenmpi-dev, openmpi-bin)")
        sys.exit(77)
    unittest.main()
