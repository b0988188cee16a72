"""Times the reading of large CSV and JSON files by `hone run` and by pandas, and measures their memory.

usage: python3 bench/files.py [--rows N] [--hone PATH]

Speeds come from the least processor time of three runs: for Hone of the whole command, and for pandas of the call
alone. Memory is a process's peak, less that of one that reads two rows.
The exit status is 1 if Hone is more than a tenth slower than pandas,
or takes more than the file and twice the result.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

REPEATS = 3
COLUMNS = 6
SLACK = 4 << 20  # the allocator's own pages
ROW = "struct Row { a: f64, b: f64, c: f64, d: f64, e: f64, f: f64 }"

# Another process writes the file, since a child's peak memory starts at its parent's size.
WRITE = """
import sys, numpy as np, pandas as pd
path, rows = sys.argv[1], int(sys.argv[2])
t = pd.DataFrame(np.random.default_rng(1).normal(size=(rows, 6)) * 100, columns=list("abcdef"))
"""
READ = """
import sys, time, pandas
path, start = sys.argv[1], time.process_time()
pandas.{}
print(time.process_time() - start)
"""


@dataclass
class Case:
    name: str
    file: str
    write: str
    read: str = "read_csv(path)"
    function: str = "t => len(t)"


CASES = [
    Case("floats, 17 digits", "t.csv", "t.to_csv(path, index=False)"),
    Case("floats, 2 decimals", "t.csv", "t.round(2).to_csv(path, index=False)"),
    Case("integers", "t.csv", "t.astype(int).to_csv(path, index=False)"),
    Case("index, gaps, structs", "t.csv", "t.where(t < 150).to_csv(path)", function="(t: Row[n]) => len(t)"),
    Case("quoted", "t.csv", "t.round(2).to_csv(path, index=False, quoting=1)"),
    Case("decimal commas", "t.csv", "t.to_csv(path, sep=';', decimal=',')", "read_csv(path, sep=';', decimal=',')"),
    Case("numpy.savetxt", "t.txt", "np.savetxt(path, t)", "read_csv(path, sep=' ', header=None)"),
    Case("JSON lists", "t.json", "t.to_json(path, orient='values')", "read_json(path, orient='values')"),
    Case("JSON objects", "t.json", "t.to_json(path, orient='records')", "read_json(path)", "(t: Row[n]) => len(t)"),
]


def measure(command: list[str], times_itself: bool) -> tuple[float, int]:
    """Seconds and bytes."""
    runs = []
    for _ in range(REPEATS):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            printed = process.stdout.read() if process.stdout else b""
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command} failed")
        seconds = float(printed) if times_itself else usage.ru_utime + usage.ru_stime
        runs.append((seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)))
    return min(runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--hone", default=str(Path(__file__).resolve().parents[1] / "build/hone"))
    options = parser.parse_args()
    print("| table | file, MB | Hone, MB/s | pandas, MB/s | Hone, MB | file + 2 results, MB | pandas, MB |")
    print("|---|---|---|---|---|---|---|")
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "row.hone"
        program.write_text(ROW)
        for case in CASES:
            path = str(Path(folder) / case.file)
            hone = [options.hone, "run", "--device", "ref", "-e", case.function, str(program), path]
            pandas = [sys.executable, "-c", READ.format(case.read), path]
            costs = []
            for rows in (2, options.rows):
                subprocess.run([sys.executable, "-c", WRITE + case.write, path, str(rows)], check=True)
                costs.append((*measure(hone, False), *measure(pandas, True)))
            seconds, peak, their_seconds, their_peak = costs[1]
            peak, their_peak = peak - costs[0][1], their_peak - costs[0][3]
            size = os.path.getsize(path)
            bound = size + 2 * 8 * COLUMNS * options.rows
            figures = [size, size / seconds, size / their_seconds, peak, bound, their_peak]
            print(f"| {case.name} | " + " | ".join(f"{figure / 1e6:.0f}" for figure in figures) + " |", flush=True)
            status |= seconds > 1.1 * their_seconds or peak > bound + SLACK
    return status


if __name__ == "__main__":
    sys.exit(main())
