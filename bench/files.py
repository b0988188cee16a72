"""Times the reading of large CSV and JSON files by `hone run` and by pandas, and measures their memory.

usage: python3 bench/files.py [--rows N] [--hone PATH]

Each figure is the least processor time, or the peak memory, of a process that reads the file, less that of one that
reads two rows. The exit status is 1 if Hone is slower than pandas, or takes more than the file and twice the result.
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


def measure(command: list[str]) -> tuple[float, int]:
    """Seconds and bytes."""
    runs = []
    for _ in range(REPEATS):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command} failed")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)))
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
            pandas = [sys.executable, "-c", f"import sys, pandas; path = sys.argv[1]; pandas.{case.read}", path]
            costs = []
            for rows in (2, options.rows):
                subprocess.run([sys.executable, "-c", WRITE + case.write, path, str(rows)], check=True)
                costs.append((*measure(hone), *measure(pandas)))
            seconds, peak, their_seconds, their_peak = (max(b - a, 1e-3) for a, b in zip(*costs, strict=True))
            size = os.path.getsize(path)
            bound = size + 2 * 8 * COLUMNS * options.rows
            figures = [size, size / seconds, size / their_seconds, peak, bound, their_peak]
            print(f"| {case.name} | " + " | ".join(f"{figure / 1e6:.0f}" for figure in figures) + " |", flush=True)
            status |= seconds > their_seconds or peak > bound + SLACK
    return status


if __name__ == "__main__":
    sys.exit(main())
