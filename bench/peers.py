#!/usr/bin/env python3
"""Times the benchmark's workloads in one other library, and prints `peer,workload,median_ms,first_call_ms`.

Inputs are random and already on the device; a timed call ends when the device is idle. The first four peers run on an
NVIDIA GPU at the GPU sizes, the others at the CPU sizes. `memcpy` measures the host's memory bandwidth, as `copy`.
"""

import argparse
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from libraries import Call, CuPy, Jax, Library, Torch

# For each workload: its size on a GPU and on a CPU, and the power of the size that its work grows by.
STANDARD = {
    **dict.fromkeys(["copy", "axpy", "chain"], (1 << 28, 1 << 26, 1)),
    "chain_small": (65536, 65536, 1),
    "blackscholes": (1 << 26, 1 << 24, 1),
    **dict.fromkeys(["total", "dot", "scan", "select", "histogram"], (1 << 28, 1 << 26, 1)),
    "sort": (1 << 26, 1 << 24, 1),
    "softmax": (65536, 16384, 1),
    "nbody": (32768, 8192, 2),
    "matmul": (4096, 1024, 3),
    "jacobi2d": (16384, 4096, 2),
    "heat3d": (512, 256, 3),
    "cg": (1024, 1024, 2),
}
SIZES = STANDARD | {
    "blur": (16384, 4096, 2),
    "wave": (8192, 4096, 2),
    "layernorm": (1 << 18, 1 << 16, 1),
    "kmeans": (1 << 22, 1 << 20, 1),
    "recurrence": (1 << 27, 1 << 24, 1),
}

GPU_LIBRARIES: dict[str, Callable[[], Library]] = {
    "torch": lambda: Torch(compiled=False),
    "compile": lambda: Torch(compiled=True),
    "jax": lambda: Jax("cuda"),
    "cupy": CuPy,
}
LIBRARIES: dict[str, Callable[[], Library]] = {
    **GPU_LIBRARIES,
    "jax-cpu": lambda: Jax("cpu"),
    **dict.fromkeys(["numpy", "numba", "halide", "memcpy"], Library),
}


def size_of(workload: str, on_gpu: bool, scale: float) -> int:
    gpu_size, cpu_size, power = SIZES[workload]
    return max(int((gpu_size if on_gpu else cpu_size) * scale ** (1 / power) + 0.5), 3)


def threaded_copy(lib: Library, n: int) -> Call:
    """Copies between arrays that exist, on every core."""
    cores = len(os.sched_getaffinity(0))
    sources, targets = (lib.xp.array_split(lib.floats(n), cores) for _ in range(2))
    threads = ThreadPoolExecutor(cores)
    return lambda: list(threads.map(lib.xp.copyto, targets, sources))


def workloads_of(peer: str) -> dict[str, Callable[[Library, int], Call]]:
    if peer == "memcpy":
        return {"copy": threaded_copy}
    module = importlib.import_module(f"{peer if peer in ('numba', 'halide') else 'array'}_peers")
    return {name: getattr(module, name) for name in SIZES if hasattr(module, name)}


def measure(lib: Library, call: Call) -> tuple[float, float]:
    """The median time and the first call's, in milliseconds."""

    def timed() -> float:
        start = time.perf_counter()
        lib.wait(call())
        return 1e3 * (time.perf_counter() - start)

    lib.wait(None)
    first, second = timed(), timed()
    if second > 1000:
        return min(first, second), first
    return statistics.median(timed() for _ in range(3 if second > 100 else 21)), first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LIBRARIES)
    parser.add_argument("workloads", nargs="*", default=list(STANDARD))
    parser.add_argument("--scale", type=float, default=1, help="do this many times the work")
    options = parser.parse_args()
    for name in set(options.workloads) - set(SIZES):
        parser.error(f"there is no workload {name}")
    try:
        lib, workloads = LIBRARIES[options.peer](), workloads_of(options.peer)
    except ImportError as error:
        print(f"{options.peer} is left out: {error}", file=sys.stderr)
        return 1
    for name in filter(workloads.__contains__, options.workloads):
        size = size_of(name, options.peer in GPU_LIBRARIES, options.scale)
        try:
            result = "{:.3f},{:.0f}".format(*measure(lib, workloads[name](lib, size)))
        except Exception as error:  # a peer that cannot run a workload is a result too
            reason = " ".join(str(error).replace('"', "'").split())
            result = f'failed,"{type(error).__name__}: {reason[:160]}"'
        print(f"{options.peer},{name},{result}", flush=True)
        lib.free()
    return 0


if __name__ == "__main__":
    sys.exit(main())
