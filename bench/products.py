#!/usr/bin/env python3
"""Times `a @ b` beside NumPy's on the CPU, for square, thin, transposed and batched operands."""

import argparse
import sys
from functools import partial

import hone
import numpy as np
from library import measure, parse_options

# (batches, rows, depth, columns), and which operand is a transposed view.
SHAPES = [
    ((1, 128, 128, 128), ""),
    ((1, 509, 521, 503), ""),
    ((1, 1536, 1536, 1536), ""),
    ((1, 1000, 1000, 1000), "a"),
    ((1, 1000, 1000, 1000), "b"),
    ((1, 2000, 64, 2000), ""),
    ((1, 4096, 1024, 16), ""),
    ((1, 16, 2048, 2048), ""),
    ((1, 64, 50000, 64), ""),
    ((1, 8, 200000, 8), ""),
    ((1, 2048, 2048, 1), ""),
    ((1, 200000, 3, 3), ""),
    ((50000, 4, 4, 4), ""),
    ((4000, 16, 16, 16), ""),
    ((64, 128, 128, 128), ""),
]


def compare(sizes: tuple[int, int, int, int], turned: str, dtype: str, one_core: bool) -> str:
    batches, n, depth, m = sizes
    draw, lead = np.random.default_rng(0), (batches,) if batches > 1 else ()
    a = np.asarray(draw.random((*lead, n, depth)), dtype, order="F" if turned == "a" else "C")
    b = np.asarray(draw.random((*lead, depth, m)), dtype, order="F" if turned == "b" else "C")
    with hone.Program("cpu") as program:
        ours, our_time, _ = measure(partial(program["(a, b) => a @ b"], a, b), lambda: None, one_core)
    theirs, their_time, _ = measure(partial(np.matmul, a, b), lambda: None, one_core)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4 if dtype == "f4" else 1e-12)
    return f"{our_time:.2f} | {our_time / their_time:.2f}"


def main() -> int:
    options = parse_options(argparse.ArgumentParser(description=__doc__))
    print("| rows × depth × columns | `f64`, ms | ratio | `f32`, ms | ratio |\n|---|---|---|---|---|")
    for sizes, turned in SHAPES:
        name = " × ".join(f"{size:,}" for size in sizes[1:])
        name = f"{sizes[0]:,} of {name}" if sizes[0] > 1 else f"{name}, `{turned}` transposed" if turned else name
        cells = " | ".join(compare(sizes, turned, dtype, options.one_core) for dtype in ("f8", "f4"))
        print(f"| {name} | {cells} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
