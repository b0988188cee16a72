#!/usr/bin/env python3
"""Tunes a tiled matrix product, with a wrong variant planted in it, and three stencils, and prints each one's gain."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def tune(hone: Path, folder: str, words: list[str]) -> bool:
    """Prints the function's row. False if a planted variant was not rejected."""
    command = [str(hone), "tune", *words, "--json"]
    printed = subprocess.check_output(command, env={**os.environ, "HONE_TUNING": folder}, text=True)
    rows = [json.loads(line) for line in printed.splitlines()]
    default, winner = (next(row for row in rows if row.get(key)) for key in ("default", "saved"))
    outcomes = [row["outcome"] for row in rows]
    print(
        f"| `{words[1]}` | {1e3 * default['seconds']:.3f} | {1e3 * winner['seconds']:.3f} "
        f"| {default['seconds'] / winner['seconds']:.2f} | {winner['variant'] or 'the default'} "
        f"| {' / '.join(str(outcomes.count(outcome)) for outcome in ('timed', 'rejected', 'skipped'))} |",
        flush=True,
    )
    planted = [row["outcome"] for row in rows if "DROPPED=1" in row["variant"]]
    return words[1] != "tiled" or ("rejected" in planted and "timed" not in planted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--budget", default="40", help="seconds for each function")
    parser.add_argument("--functions", nargs="+", help="only these, of tiled, product, jacobi2d, heat3d and wave")
    parser.add_argument("--hone", type=Path, default=ROOT / "build/hone")
    options = parser.parse_args()
    side, plane, cube = (512, 2048, 192) if options.device == "cpu" else (4096, 8192, 512)
    matrix, workloads = f"random:f32[{side},{side}]", str(ROOT / "bench/workloads.hone")
    with tempfile.TemporaryDirectory() as folder:
        source = (ROOT / "examples/matmul.hone").read_text().replace("p in 0..TILE", "p in 0..TILE - DROPPED")
        planted = Path(folder, "matmul.hone")
        planted.write_text(source + "const DROPPED = tune(0, 1);\n")
        speeds = Path(folder, "speeds.npy")
        subprocess.run([options.hone, "run", "-e", "() => fill(1001, 997, f32(0.25))", "-o", speeds], check=True)
        calls = [
            [str(planted), "tiled", matrix, matrix],
            [workloads, "product", matrix, matrix],
            [workloads, "jacobi2d", f"random:f32[{plane},{plane}]", "96"],
            [workloads, "heat3d", f"random:f32[{cube},{cube},{cube}]", "24"],
            [str(ROOT / "bench/siblings.hone"), "wave", "random:f32[1001,997]", str(speeds), "96"],
        ]
        calls = [call for call in calls if not options.functions or call[1] in options.functions]
        print(
            "| function | default, ms | tuned, ms | gain | winner | timed / rejected / skipped |\n" + "|---" * 6 + "|"
        )
        common = ["--device", options.device, "--budget", options.budget]
        sound = [tune(options.hone, folder, [*call, *common]) for call in calls]
    if not all(sound):
        print("the planted variant was not rejected", file=sys.stderr)
    return 0 if all(sound) else 1


if __name__ == "__main__":
    sys.exit(main())
