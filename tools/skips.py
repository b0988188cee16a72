"""Lists what the latest CTest run skipped. With CI set, it fails if that was for want of anything but a GPU or a Mac.

usage: python3 tools/skips.py BUILD
"""

import os
import re
import sys
from pathlib import Path

# As unittest, `hone test`, cmocka and the tests' own lines report a skip.
SKIP = re.compile(r"\bskipped(:|,| ['\"])|, \d+ skipped$|^\[  SKIPPED \] \w+$")
EXPECTED = re.compile(r"needs a GPU|(needs a|has no) CUDA device|the device cuda\S* is not available|needs a Mac")


def skips(log: str) -> list[tuple[str, str]]:
    """Each test's name with each line that reports a skip."""
    parts = re.split(r"(?m)^\d+/\d+ Testing: (.*)$", log)
    found = []
    for name, part in zip(parts[1::2], parts[2::2], strict=True):
        output = part.partition("\nOutput:\n")[2].partition("<end of output>")[0]
        lines = [line for line in output.splitlines() if SKIP.search(line)]
        # cmocka's own line has no reason; one that the test has printed stands for it.
        with_reasons = [line for line in lines if not line.startswith("[  SKIPPED ]")]
        is_silent = len({line for line in lines if line not in with_reasons}) > len(with_reasons)
        found += [(name, line) for line in (lines if is_silent else with_reasons)]
        if not lines and re.search(r"(?m)^OK \(.*skipped=", output):
            found.append((name, "skipped without a reason"))
    return list(dict.fromkeys(found))


def main() -> int:
    build = Path(sys.argv[1])
    found = skips((build / "Testing/Temporary/LastTest.log").read_text(errors="replace"))
    unexpected = [(name, line) for name, line in found if not EXPECTED.search(line)]
    for name, line in found:
        print(f"{'UNEXPECTED' if (name, line) in unexpected else 'expected':10} {name}: {line}")
    return 1 if unexpected and os.environ.get("CI") else 0


if __name__ == "__main__":
    sys.exit(main())
