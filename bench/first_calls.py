#!/usr/bin/env python3
"""Times first calls of NPBench's kernels under `hone.jit` and Numba, each in a new process with an empty cache.

It counts processor time, with that of the C compiler, and takes off that of a second call.
"""

import argparse
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

VERSIONS = {"hone": "_numpy", "numba": "_numba_n"}


def seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def first_call(checkout: str, name: str, compiler: str) -> float:
    sys.path.insert(0, checkout)
    info = json.loads(Path(checkout, "bench_info", f"{name}.json").read_text())["benchmark"]
    module = f"npbench.benchmarks.{info['relative_path'].replace('/', '.')}.{info['module_name']}"
    data: dict[str, Any] = dict(info["parameters"]["S"])
    if start := info.get("init"):
        made = getattr(importlib.import_module(module), start["func_name"])(*(data[x] for x in start["input_args"]))
        data.update(zip(start["output_args"], made if start["output_args"][1:] else [made], strict=False))
    kernel = getattr(importlib.import_module(module + VERSIONS[compiler]), info["func_name"])
    if compiler == "hone":
        kernel = importlib.import_module("hone").jit(kernel, device="cpu")
    times = []
    for _ in range(2):
        arguments = [data[x].copy() if isinstance(data[x], np.ndarray) else data[x] for x in info["input_args"]]
        before = seconds()
        kernel(*arguments)
        times.append(seconds() - before)
    return times[0] - times[1]


def in_new_process(checkout: str, name: str, compiler: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"HONE_CACHE": cache, "HONE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, __file__, checkout, name, "--here", compiler]
        return float(subprocess.check_output(command, env=os.environ | settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", help="of NPBench")
    parser.add_argument("kernels", nargs="+")
    parser.add_argument("--here", choices=VERSIONS, help="time one kernel in this process")
    options = parser.parse_args()
    if options.here:
        print(first_call(options.checkout, options.kernels[0], options.here))
        return
    rows = []
    for name in options.kernels:
        rows.append([in_new_process(options.checkout, name, compiler) for compiler in VERSIONS])
        print(f"{name:16} {rows[-1][0]:6.2f} {rows[-1][1]:6.2f}", flush=True)
    hone, numba = map(statistics.median, zip(*rows, strict=True))
    print(f"{'median':16} {hone:6.2f} {numba:6.2f}  ratio {hone / numba:.2f}")


if __name__ == "__main__":
    main()
