"""Times `hone synth`, with the process's start and the checker's verdict, on the sketches in tests/cases/sketch.

usage: python3 bench/synth.py [NAME...]
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from check import HONE, ROOT, RUNS, processor_seconds

SKETCHES = ROOT / "tests/cases/sketch"
TARGETS = {"offset": 1, "ghosts": 2, "time_blocked": 10, "conjugate_gradient": 2, "bit_count": 5, "impossible": 1}


def measure(path: Path) -> tuple[float, float, str]:
    """The median seconds on the clock and on the processor, and the outcome."""
    walls, processors, outcomes = [], [], set()
    for _ in range(RUNS):
        wall, processor = time.perf_counter(), processor_seconds()
        done = subprocess.run([str(HONE), "synth", str(path)], capture_output=True, text=True)
        walls.append(time.perf_counter() - wall)
        processors.append(processor_seconds() - processor)
        solved = "bounded" if "\n  bounded " in done.stderr else "proved"
        outcomes.add(({0: solved, 1: "none"}.get(done.returncode, "FAILED"), done.stdout))
    return statistics.median(walls), statistics.median(processors), "VARIES" if len(outcomes) > 1 else outcomes.pop()[0]


def main() -> int:
    others = sorted(path.stem for path in SKETCHES.glob("*.hone") if path.stem not in TARGETS)
    names = sys.argv[1:] or [*TARGETS, *others]
    if not set(names) <= {*TARGETS, *others}:
        print(__doc__, "The names are", ", ".join([*TARGETS, *others]))
        return 0 if "--help" in names else 2
    misses = 0
    print(f"{'sketch':20} {'clock s':>8} {'cpu s':>8} {'target':>7}  outcome")
    for name in names:
        path = SKETCHES / f"{name}.hone"
        wall, processor, outcome = measure(path)
        is_right = outcome in (["none"] if "// synth: none" in path.read_text() else ["proved", "bounded"])
        note = "  WRONG" if not is_right else "  TOO SLOW" if name in TARGETS and wall >= TARGETS[name] else ""
        misses += bool(note)
        print(f"{name:20} {wall:8.2f} {processor:8.2f} {TARGETS.get(name, ''):7}  {outcome}{note}", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
