#!/usr/bin/env python3
"""Runs Hone and its peers on the same machine, one after another, and prints a table of their times for each device.

The ratio is Hone's time over the best peer's. The floor is the bytes that must move, at the measured rate of a plain
copy. The exit status is 1 if one of Hone's workloads failed.
"""

import argparse
import csv
import math
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
GPU_PEERS = ["torch", "compile", "jax", "cupy", "cub"]
CPU_PEERS = ["numpy", "jax-cpu", "numba", "halide"]
# These are written for the one workload, and have a target of their own.
SPECIALISTS = ["numba", "halide"]

# For each workload: its target on a GPU, and the peers that `--peers best` runs there.
GPU_TARGETS: dict[str, tuple[float | None, str]] = {
    "copy": (1.05, "torch"),
    "axpy": (1.02, "compile"),
    "chain": (1.02, "compile"),
    "chain_small": (0.15, "jax"),
    "blackscholes": (1.0, "compile"),
    "total": (1.05, "cub"),
    "dot": (1.02, "torch"),
    "scan": (1.1, "cub"),
    "select": (1.1, "cub"),
    "histogram": (0.8, "cub"),
    "sort": (1.5, "cub"),
    "softmax": (1.05, "compile"),
    "nbody": (0.6, "compile"),
    "matmul": (1.3, "torch"),
    "jacobi2d": (0.25, "compile"),
    "heat3d": (0.6, "compile"),
    "cg": (0.8, "jax"),
    "blur": (None, "compile jax"),
    "wave": (None, "compile jax"),
    "layernorm": (None, "torch compile"),
    "kmeans": (None, "compile jax"),
    "recurrence": (None, "cub jax"),
}
STANDARD = [name for name, (target, _) in GPU_TARGETS.items() if target]
STREAMING = ["copy", "axpy", "chain", "total", "dot"]
ONE_KERNEL = ["copy", "axpy", "chain", "blackscholes", "total", "dot"]
CPU_MEAN_TARGET, BANDWIDTH_TARGET, PORTABLE_TARGET, FIRST_CALL_TARGET = 0.4, 0.85, 1.25, 150


@dataclass
class Times:
    """Milliseconds by workload; NaN where it failed."""

    median: dict[str, float] = field(default_factory=dict)
    first: dict[str, float] = field(default_factory=dict)


@dataclass
class Device:
    name: str
    on_gpu: bool
    description: str
    bytes: dict[str, float]
    copy_bytes: float


class Session:
    """Runs programs and keeps their rows, by the kind of device and then by who ran."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.scale = ["--scale", str(options.scale)]
        self.times: dict[bool, dict[str, Times]] = {False: {}, True: {}}

    def note(self, on_gpu: bool, row: Sequence[str]) -> None:
        times = self.times[on_gpu].setdefault(row[0], Times())
        times.median[row[1]] = math.nan if row[2] == "failed" else float(row[2])
        if row[2] != "failed" and len(row) > 3:
            times.first[row[1]] = float(row[3])

    def run(self, on_gpu: bool, command: Sequence[str | Path], label: str | None = None) -> None:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            for row in csv.reader(child.stdout or []):
                if len(row) < 3 or row[1] not in GPU_TARGETS and not label:
                    continue
                row[0] = label or row[0]
                print(",".join(row), file=sys.stderr, flush=True)
                self.note(on_gpu, row)
                if self.options.save:
                    with open(self.options.save, "a", newline="") as file:
                        csv.writer(file).writerow(["gpu" if on_gpu else "cpu", *row])

    def describe(self, name: str) -> Device:
        def listing(workloads: Sequence[str]) -> list[list[str]]:
            command = [self.options.build / "bench", name, "--list", *self.scale, *workloads]
            listed = subprocess.run(command, stdout=subprocess.PIPE, text=True)
            if listed.returncode != 0:
                sys.exit(2)
            return [line.split(",", 2) for line in listed.stdout.splitlines()]

        (name, kind, description), copy, *rows = listing(["copy", *self.options.workloads])
        return Device(name, kind == "gpu", description, {row[0]: float(row[2]) for row in rows}, float(copy[2]))

    def share_of(self, peer: str, device: Device) -> list[str]:
        """The workloads that a peer is asked for."""
        chosen = self.options.peers
        if "best" in chosen and device.on_gpu:
            return [name for name in device.bytes if peer in GPU_TARGETS.get(name, (None, peer))[1].split()]
        return list(device.bytes) if {peer, "all", "best"} & set(chosen) else []

    def run_peers(self, device: Device) -> None:
        if "none" in self.options.peers:
            return
        baselines = self.options.build / "baselines"
        building = build_baselines(baselines) if device.on_gpu else None
        for peer in GPU_PEERS if device.on_gpu else CPU_PEERS:
            workloads = self.share_of(peer, device)
            if workloads and peer != "cub":
                self.run(device.on_gpu, [sys.executable, FOLDER / "peers.py", peer, *workloads, *self.scale])
        if not device.on_gpu:
            self.run(False, [sys.executable, FOLDER / "peers.py", "memcpy", "copy", *self.scale])
        elif (building is None or building.wait() == 0) and baselines.exists():
            self.run(True, [baselines, str(self.options.scale), *self.share_of("cub", device)])


def build_baselines(program: Path) -> "subprocess.Popen[bytes] | None":
    """Starts nvcc if there is work for it, so that it runs beside the other GPU peers."""
    source = FOLDER / "baselines.cu"
    if program.exists() and program.stat().st_mtime >= source.stat().st_mtime:
        return None
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        print("cub is left out: nvcc is not installed", file=sys.stderr)
        return None
    return subprocess.Popen([nvcc, "-O3", "-arch=native", "-std=c++17", source, "-o", program])


def show(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "" if value is None else "failed"
    return f"{value:.3f}" if value < 10 else f"{value:.1f}"


def against(value: float | None, target: float | None, at_least: bool = False) -> str:
    if value is None or target is None:
        return ""
    return f"{target:g} {'met' if (value >= target if at_least else value <= target) else 'MISSED'}"


def print_table(rows: list[list[str]]) -> None:
    """In Markdown, without the columns that are empty."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = list(zip(*columns, strict=True))
    lines.insert(1, tuple("-" * width for width in widths))
    for line in lines:
        cells = [cell.rjust(width) for cell, width in zip(line, widths, strict=True)]
        print("| " + " | ".join([line[0].ljust(widths[0]), *cells[1:]]) + " |")


class Report:
    def __init__(self, device: Device, times: dict[str, Times]) -> None:
        self.device, self.times = device, times
        self.hone = times.get(device.name, Times())
        self.peers = GPU_PEERS if device.on_gpu else CPU_PEERS
        self.rivals = [peer for peer in self.peers if peer not in SPECIALISTS]

    def time(self, who: str, workload: str) -> float | None:
        return self.times.get(who, Times()).median.get(workload)

    def ratio(self, workload: str, peers: Iterable[str]) -> float | None:
        known = [time for peer in peers if (time := self.time(peer, workload)) and time > 0]
        return self.hone.median.get(workload, math.nan) / min(known) if known else None

    def floor(self, workload: str) -> float | None:
        copy, moved = self.time("memcpy", "copy"), self.device.bytes[workload]
        return copy * moved / self.device.copy_bytes if copy and moved else None

    def target(self, workload: str) -> float | None:
        if workload not in STANDARD:
            return None
        if self.device.on_gpu:
            return GPU_TARGETS[workload][0] if self.device.name.startswith("cuda") else None
        return 1.5 if workload in ("sort", "matmul") else 1.1

    def row(self, workload: str) -> dict[str, str]:
        time, floor = self.hone.median.get(workload, math.nan), self.floor(workload)
        ratio, special = self.ratio(workload, self.rivals), self.ratio(workload, SPECIALISTS)
        share = floor / time if floor and time and workload in STREAMING and not self.device.on_gpu else None
        first = self.hone.first.get(workload)
        return {
            "workload": workload,
            "hone": show(time),
            **{peer: show(self.time(peer, workload)) for peer in [*self.peers, "by-hand"]},
            "floor": show(floor),
            "ratio": show(ratio),
            "target": against(ratio, self.target(workload)),
            "over numba, halide": show(special),
            "its target": against(special, 1.0 if workload in STANDARD else None),
            "of bandwidth": f"{show(share)} {against(share, BANDWIDTH_TARGET, at_least=True)}".strip(),
            "first call": "" if first is None else f"{first:.0f}",
        }

    def print_mean(self, what: str, peers: list[str], target: float | None) -> None:
        known = [r for name in self.device.bytes if name in STANDARD and (r := self.ratio(name, peers)) and r > 0]
        if known:
            mean = statistics.geometric_mean(known)
            verdict = f" (target {against(mean, target)})" if target and len(known) == len(STANDARD) else ""
            print(f"Geometric mean over {what}, of {len(known)} standard workloads: {mean:.3f}{verdict}")

    def print(self) -> None:
        device = self.device
        print(f"\n{device.name}: {device.description}; times in ms\n")
        rows = [self.row(workload) for workload in device.bytes]
        print_table([list(rows[0]), *(list(row.values()) for row in rows)])
        print()
        self.print_mean("the best peer", self.rivals, None if device.on_gpu else CPU_MEAN_TARGET)
        if device.on_gpu and not device.name.startswith("cuda"):
            self.print_mean("Hone on CUDA", [name for name in self.times if name.startswith("cuda")], PORTABLE_TARGET)
        firsts = [time for name, time in self.hone.first.items() if name in ONE_KERNEL]
        if firsts:
            verdict = against(max(firsts), FIRST_CALL_TARGET)
            print(f"Slowest first call of a one-kernel program: {max(firsts):.0f} ms (target {verdict})")
        if "chain_small" in device.bytes:
            print("chain_small sets a C caller against peers called from Python.")
        sys.stdout.flush()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", metavar="DEVICE")
    parser.add_argument("--workloads", nargs="+", default=["standard"], help="names, standard, siblings or all")
    parser.add_argument(
        "--peers",
        nargs="+",
        default=["all"],
        choices=["all", "best", "none", *GPU_PEERS, *CPU_PEERS],
        help="`best` runs on a GPU only the peer that is known to win each workload",
    )
    parser.add_argument("--scale", type=float, default=1, help="do this many times the work")
    parser.add_argument("--build", type=Path, default=FOLDER.parent / "build", help="the folder that holds `bench`")
    parser.add_argument("--save", type=Path, help="add each row to this file as it comes")
    parser.add_argument("--reuse", type=Path, help="take the times of peers that do not run from such a file")
    options = parser.parse_args()
    options.build = options.build.resolve()
    if not (options.build / "bench").is_file():
        parser.error(f"{options.build / 'bench'} is missing; run make")
    return options


def main() -> int:
    options = parse_options()
    session = Session(options)
    if options.reuse:
        for kind, *row in csv.reader(options.reuse.read_text().splitlines()):
            if row[0] in [*GPU_PEERS, *CPU_PEERS, "memcpy", "by-hand"]:
                session.note(kind == "gpu", row)
        print(f"Peers that do not run now have their times from an earlier run, in {options.reuse}.")
    devices = [session.describe(name) for name in options.devices]
    failed = False
    for on_gpu in dict.fromkeys(device.on_gpu for device in devices):
        group = [device for device in devices if device.on_gpu == on_gpu]
        for device in group:
            session.run(on_gpu, [options.build / "bench", device.name, *device.bytes, *session.scale], device.name)
        session.run_peers(group[0])
        for device in group:
            report = Report(device, session.times[on_gpu])
            report.print()
            failed |= any(math.isnan(report.hone.median.get(name, math.nan)) for name in device.bytes)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
