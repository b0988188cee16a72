"""Times `hone check`, with the process's start, on each function that has a `// check:` line.

usage: python3 bench/check.py [FILE...]
"""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HONE = Path(os.environ.get("HONE_BUILD", ROOT / "build")) / "hone"
MATMUL = ROOT / "bench/check.hone"
RUNS = 5


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(path: Path, entry: str) -> tuple[float, float, dict[str, str]]:
    """The median seconds on the clock and on the processor, and each property's verdict."""
    walls, processors = [], []
    for _ in range(RUNS):
        wall, processor = time.perf_counter(), processor_seconds()
        done = subprocess.run([str(HONE), "check", str(path), entry, "--json"], capture_output=True, text=True)
        walls.append(time.perf_counter() - wall)
        processors.append(processor_seconds() - processor)
    verdicts = {finding["property"]: finding["verdict"] for finding in map(json.loads, done.stdout.splitlines())}
    return statistics.median(walls), statistics.median(processors), verdicts


def main() -> int:
    paths = [Path(word).resolve() for word in sys.argv[1:]] or [*sorted(ROOT.glob("tests/cases/check/*.hone")), MATMUL]
    misses = 0
    print(f"{'function':32} {'clock s':>8} {'cpu s':>8} {'target':>7}")
    for path in paths:
        claims = re.findall(r"// check: (\w+) (\w+) (\w+)", path.read_text())
        target = 1 if path == MATMUL else 2
        for entry in dict.fromkeys(claim[0] for claim in claims):
            wall, processor, verdicts = measure(path, entry)
            holds = all(
                verdicts.get(name) in (verdict, "proved" if verdict == "bounded" else verdict)
                for function, name, verdict in claims
                if function == entry
            )
            note = "  WRONG VERDICT" if not holds else "  TOO SLOW" if wall >= target else ""
            misses += bool(note)
            print(f"{entry:32} {wall:8.3f} {processor:8.3f} {target:7}{note}", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
