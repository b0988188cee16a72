#!/usr/bin/env python3
"""Draws Hone's time over the best peer's, from the rows that `compare.py --save` wrote, as an SVG file."""

import argparse
import csv
import math
from pathlib import Path

import matplotlib.pyplot as plt
from compare import CPU_PEERS, GPU_PEERS, SPECIALISTS, STANDARD


def read_times(path: Path) -> dict[tuple[str, str], float]:
    """Milliseconds by who ran it and the workload."""
    rows = csv.reader(path.read_text().splitlines())
    return {(row[1], row[2]): float(row[3]) for row in rows if row[3] != "failed"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("chart", type=Path)
    options = parser.parse_args()
    times = read_times(options.rows)
    devices = list(dict.fromkeys(who for who, _ in times if who == "cpu" or ":" in who))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hone"})
    figure, panels = plt.subplots(1, len(devices), figsize=(3.4 * len(devices), 5), sharey=True, squeeze=False)
    for device, panel in zip(devices, panels[0], strict=True):
        peers = [peer for peer in CPU_PEERS if peer not in SPECIALISTS] if device == "cpu" else GPU_PEERS
        for place, name in enumerate(STANDARD):
            best = min((times[peer, name] for peer in peers if (peer, name) in times), default=math.nan)
            ratio = times.get((device, name), math.nan) / best
            panel.barh(place, ratio, color="#2a7ab9" if ratio <= 1 else "#d9822b")
            panel.text(0.02 + ratio, place, f"{ratio:.2f}", va="center", fontsize=8)
        panel.axvline(1, color="#444444", linewidth=0.8)
        panel.set(title=device, xlim=(0, 2.2), yticks=range(len(STANDARD)), yticklabels=STANDARD)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0][0].invert_yaxis()
    figure.supxlabel("Hone's time over the best peer's; shorter is better", fontsize=10)
    figure.tight_layout()
    figure.savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
