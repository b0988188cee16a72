#!/usr/bin/env python3
"""Smooths a real photograph or elevation grid with `hone run ... jacobi2d`, and compares the result with NumPy's."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent
TOLERANCE = 1e-5  # of the largest value


def sample() -> tuple[str, np.ndarray]:
    """A grid that comes with an installed package, in the element type that it has there."""
    try:
        import skimage.data

        return "scikit-image's photograph of a cameraman", skimage.data.camera()
    except ImportError:
        pass
    try:
        import matplotlib.cbook

        archive = matplotlib.cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)
        return "Matplotlib's elevations of the Jacksboro fault", np.load(archive)["elevation"]
    except ImportError:
        sys.exit("Give a grid with --grid, or install scikit-image or matplotlib for a sample.")


def jacobi2d(start: np.ndarray, steps: int) -> np.ndarray:
    u = start.astype(np.float64)
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def matches(options: argparse.Namespace, device: str, grid: Path, output: Path, expected: np.ndarray) -> bool:
    command = [options.build / "hone", "run", FOLDER / "workloads.hone", "jacobi2d", grid, str(options.steps)]
    start = time.perf_counter()
    if subprocess.run([*command, "-o", output, "--device", device]).returncode != 0:
        print(f"{device}: failed")
        return False
    seconds, result = time.perf_counter() - start, np.load(output)
    difference = np.abs(result - expected).max() if result.shape == expected.shape else np.inf
    right = bool(difference <= TOLERANCE * np.abs(expected).max())
    verdict = "matches" if right else "DIFFERS FROM"
    print(f"{device}: {verdict} NumPy, with a largest difference of {difference:.2g}; the command took {seconds:.2f} s")
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", metavar="DEVICE")
    parser.add_argument("--grid", type=Path, help="a .npy file of two axes")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--build", type=Path, default=FOLDER.parent / "build", help="the folder that holds `hone`")
    options = parser.parse_args()
    name, start = (str(options.grid), np.load(options.grid)) if options.grid else sample()
    if start.ndim != 2 or start.size == 0:
        parser.error(f"{name} has the shape {start.shape}, but must have two axes and some cells")
    print(f"{name}: {start.shape[0]} by {start.shape[1]} of {start.dtype}, {options.steps} steps", flush=True)
    expected = jacobi2d(start, options.steps)
    with tempfile.TemporaryDirectory() as folder:
        saved, output = Path(folder, "grid.npy"), Path(folder, "smooth.npy")
        np.save(saved, start)
        results = [matches(options, device, options.grid or saved, output, expected) for device in options.devices]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
