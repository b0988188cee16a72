#!/usr/bin/env python3
"""Measures strong and weak scaling under mpirun, beside a stencil in plain C and MPI, and each rank's peak memory."""

import argparse
import math
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MEMORY_TARGET = 1.3  # times the slab's two buffers
TOLERANCE = 1e-5  # of the checksum

# Runs a rank, and prints its peak resident memory in KiB.
WATCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
os.write(1, b"%d\\n" % usage.ru_maxrss)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Workload:
    name: str
    plane: tuple[int, ...]
    strong: int  # planes in all
    weak: int  # planes a rank
    steps: int


WORKLOADS = [Workload("jacobi2d", (16384,), 16384, 2048, 32), Workload("heat3d", (256, 256), 4096, 512, 16)]


@dataclass
class Runner:
    launcher: list[str]
    build: Path
    scale: float
    folder: Path

    def launch(self, ranks: int, *words: object) -> str:
        command = [*self.launcher, "-n", str(ranks), *map(str, words)]
        # One core a rank, as the peer has.
        done = subprocess.run(command, env={**os.environ, "HONE_THREADS": "1"}, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def shape(self, workload: Workload, planes: int) -> list[int]:
        return [max(round(size * self.scale), 3) for size in (planes, *workload.plane)]

    def time(self, ranks: int, who: str, workload: Workload, shape: list[int]) -> list[float]:
        """The median's milliseconds by the clock and of rank 0's processor time, and the checksum."""
        sizes = shape if len(shape) == 3 else [shape[0], 1, shape[1]]
        return [
            float(word)
            for word in self.launch(ranks, self.build / "bench_ranks", who, *sizes, workload.steps).split(",")
        ]

    def memory(self, ranks: int, workload: Workload, shape: list[int]) -> float:
        """The greatest peak of any rank of `hone run`, from file to file, over that of two slabs."""
        start, end = self.folder / "start.npy", self.folder / "end.npy"
        run = [self.build / "hone", "run", "--distribute", "--device", "cpu"]
        program = [FOLDER / "workloads.hone", workload.name]
        self.launch(ranks, *run, *program, f"random:f32[{','.join(map(str, shape))}]", workload.steps, "-o", start)
        peaks = self.launch(ranks, sys.executable, "-c", WATCHER, *run, *program, start, workload.steps, "-o", end)
        return 1024 * max(map(int, peaks.split())) / (2 * 4 * math.ceil(shape[0] / ranks) * math.prod(shape[1:]))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def require_equal(ours: list[float], theirs: list[float], what: str) -> None:
    if not math.isclose(ours[2], theirs[2], rel_tol=TOLERANCE):
        sys.exit(f"{what}: Hone's checksum is {ours[2]}, and that of plain C {theirs[2]}")


def scale_on_cpu(runner: Runner, workloads: list[Workload], counts: list[int]) -> bool:
    heading(
        "workload", "scaling", "grid", "ranks", "Hone ms", "C ms", "ratio", "Hone CPU ms", "C CPU ms", "memory", "met"
    )
    all_met = True
    for workload in workloads:
        for kind in ["strong", "weak"]:
            for ranks in counts:
                shape = runner.shape(workload, workload.strong if kind == "strong" else workload.weak * ranks)
                ours, theirs = (runner.time(ranks, who, workload, shape) for who in ["cpu", "c"])
                require_equal(ours, theirs, f"{workload.name} on {ranks} ranks")
                memory = runner.memory(ranks, workload, shape)
                met = ours[0] <= theirs[0] and memory <= MEMORY_TARGET
                all_met &= met
                times = [f"{ours[0]:.0f}", f"{theirs[0]:.0f}", f"{ours[0] / max(theirs[0], 1e-3):.2f}"]
                times += [f"{ours[1]:.0f}", f"{theirs[1]:.0f}"]
                row(
                    workload.name,
                    kind,
                    " × ".join(map(str, shape)),
                    ranks,
                    *times,
                    f"{memory:.2f}",
                    "yes" if met else "no",
                )
    return all_met


def share_a_gpu(runner: Runner, workloads: list[Workload], device: str) -> None:
    heading("workload", "grid", "device", "1 rank ms", "2 ranks ms")
    for workload in workloads:
        shape = runner.shape(workload, workload.weak * 2)
        expected = runner.time(2, "c", workload, shape)
        results = [runner.time(ranks, device, workload, shape) for ranks in [1, 2]]
        for result in results:
            require_equal(result, expected, f"{workload.name} on {device}")
        row(workload.name, " × ".join(map(str, shape)), device, *(f"{result[0]:.1f}" for result in results))


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    launcher = "mpirun --bind-to none --oversubscribe" + (" --allow-run-as-root" if os.geteuid() == 0 else "")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ranks",
        type=int,
        nargs="*",
        default=[n for n in [1, 2, 4, 8, 16] if n <= cores],
        help="the default is 1, 2, 4, 8 and 16, as far as there are cores",
    )
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--gpu", metavar="DEVICE", help="also run one and two ranks on this device, such as cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each side of the grids")
    parser.add_argument("--launcher", default=launcher, help="what comes before -n; the default is %(default)s")
    parser.add_argument("--build", type=Path, default=FOLDER.parent / "build")
    options = parser.parse_args()
    if not (options.build / "bench_ranks").exists():
        sys.exit(f"{options.build} has no bench_ranks: install libopenmpi-dev and openmpi-bin, and run make")
    with tempfile.TemporaryDirectory(prefix="scaling-", dir=options.build) as folder:
        runner = Runner(shlex.split(options.launcher), options.build.resolve(), options.scale, Path(folder).resolve())
        workloads = [workload for workload in WORKLOADS if workload.name in options.workloads]
        if options.ranks:
            met = scale_on_cpu(runner, workloads, options.ranks)
            print("\nAll targets are met." if met else "\nSome targets are missed.")
        if options.gpu:
            share_a_gpu(runner, workloads, options.gpu)


if __name__ == "__main__":
    main()
