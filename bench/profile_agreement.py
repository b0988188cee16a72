"""Checks that a profile's device times agree with the benchmark's, which are taken on the host without a profile.

    python3 bench/profile_agreement.py cuda opencl

For each workload it prints the benchmark's median, and the median over captured runs of the summed durations of a
run's device rows. It exits with 1 if two differ by more than 5%. The captures stay in build/profiles/.
"""

import argparse
import csv
import statistics
import subprocess
import sys
from pathlib import Path

# Those whose time is the device's. In the others it is the host's launching, which no device row holds.
WORKLOADS = ["copy", "axpy", "blackscholes", "dot", "nbody", "jacobi2d"]
TOLERANCE = 0.05


def captured_ms(path: Path) -> float:
    runs = [0.0]
    with path.open(newline="") as stream:
        for row in csv.DictReader(stream):
            if row["label"] == "mark/run":
                runs.append(0.0)
            elif row["kind"] == "device":
                runs[-1] += float(row["duration_us"]) / 1000
    return statistics.median(runs[:-1])


def check(build: Path, device: str, workloads: list[str], scale: str) -> bool:
    folder = build / "profiles" / device
    folder.mkdir(parents=True, exist_ok=True)
    command = [str(build / "bench"), device, *workloads, "--scale", scale, "--profile", str(folder)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    agrees = done.returncode == 0
    for _, workload, median, note in csv.reader(done.stdout.splitlines()):
        if median == "failed":
            print(f"{device},{workload},failed: {note}")
            continue
        captured = captured_ms(folder / f"{workload}.csv")
        difference = captured / float(median) - 1
        agrees &= abs(difference) <= TOLERANCE
        print(f"{device},{workload},{median},{captured:.3f},{difference:+.1%}", flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS)
    parser.add_argument("--scale", default="1", help="as for build/bench")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    options = parser.parse_args()
    print("device,workload,bench_ms,profile_ms,difference")
    agreed = [check(options.build, device, options.workloads, options.scale) for device in options.devices]
    print("The captures agree within 5%." if all(agreed) else "Some captures are missing or differ by more than 5%.")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
