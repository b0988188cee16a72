"""What the benchmarks share that time a file of Hone programs beside jitted JAX, from Python."""

import argparse
import importlib
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hone
import jax
from jax import Array

RUNS = 11
SECONDS = 0.5  # after which no more calls of a program are timed
SEEDS = itertools.count()


@dataclass
class Program:
    peer: Callable[..., Array]  # its Python numbers are static arguments
    inputs: Callable[..., list[Any]]
    sizes: dict[str, tuple[int, ...]]  # the arguments of `inputs`, by device


class Programs(dict[str, Program]):
    def add(self, inputs: Callable[..., list[Any]], **sizes: tuple[int, ...]) -> Callable[[Any], Program]:
        """Makes a JAX function the peer of the Hone function of its name."""
        return lambda peer: self.setdefault(peer.__name__, Program(peer, inputs, sizes))


def uniform(*shape: int) -> Array:
    return jax.random.uniform(jax.random.key(next(SEEDS)), shape)


def centred(*shape: int) -> Array:
    return 2 * uniform(*shape) - 1


def measure(call: Callable[[], Any], device: str = "cpu") -> tuple[Any, float, float]:
    """The result, and the milliseconds of the median call and of the first. On cuda each waits for the card."""
    wait = importlib.import_module("cupy").cuda.Device().synchronize if device == "cuda" else lambda: None

    def timed() -> tuple[Any, float]:
        start = time.perf_counter()
        result = call()
        wait()
        return result, time.perf_counter() - start

    result, first = timed()
    times: list[float] = []
    while len(times) < RUNS and sum(times) < SECONDS:
        times.append(timed()[1])
    return result, 1e3 * statistics.median(times), 1e3 * first


def main(
    script: str,
    description: str | None,
    programs: Programs,
    compare: Callable[[str, hone.Program, str, float], float | None],
    last_columns: str,
) -> int:
    """Prints the table for the Hone file beside the script. `compare` prints a row, and gives its ratio or None."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(programs)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the first size of each program")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in programs]:
        parser.error(f"no program named {', '.join(unknown)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the card
    jax.config.update("jax_platforms", options.device)
    jax.config.update("jax_default_matmul_precision", "highest")

    print(f"| program | Hone, ms | JAX, ms | ratio | {last_columns} |")
    print("|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HONE_CACHE"] = cache
        with hone.load(Path(script).with_suffix(".hone"), options.device) as compiled:
            ratios = [compare(name, compiled, options.device, options.scale) for name in options.names or programs]
    if None in ratios:
        return 1
    print(f"| geometric mean | | | {statistics.geometric_mean(filter(None, ratios)):.2f} | | |")
    return 0
